//! The reports of `backup`, `restore` and `check`, as text.

use baton_model::clock::wall_clock;
use baton_model::refusal::Printable;
use baton_server::encryption::KeyId;
use baton_server::offline::{Backup, Checked, Contents, Rebuilt};

use crate::output::{Table, counted, elapsed};

pub fn backup(backup: &Backup) -> String {
    let age = elapsed(wall_clock().saturating_sub(backup.taken_at_ms));
    let unread =
        || "Its checksums hold; `baton check --backup` with --key-file reads it.".to_owned();
    format!(
        "The backup has {} bytes, as of {age} ago. {}{}",
        backup.bytes,
        encryption(backup.key),
        backup.contents.as_ref().map_or_else(unread, contents)
    )
}

fn encryption(key: Option<KeyId>) -> String {
    key.map(|key| format!("It is encrypted under key {key}. ")).unwrap_or_default()
}

fn contents(contents: &Contents) -> String {
    let mut stores = Table::new(["STORE", ">MESSAGES"]);
    contents.stores.iter().for_each(|store| stores.row([&store.name, &store.messages]));
    let (queues, messages) =
        (counted(contents.queues, "queue"), counted(contents.messages, "message"));
    format!("It holds {queues} and {messages}.\n\n{}", stores.render())
}

/// Where a new directory's stores are, and what is left to do.
pub fn settling(rebuilt: &Rebuilt) -> String {
    let mut lines = vec![String::new()];
    let place = |(store, place): (&String, &String)| {
        format!("The store {store} is in {}.", Printable(place))
    };
    lines.extend(rebuilt.places.iter().map(place));
    lines.extend(rebuilt.key.map(|key| format!("The stores are encrypted under key {key}.")));
    lines.push(format!("The epoch is now {}.", rebuilt.epoch));
    if !rebuilt.links.is_empty() {
        lines.push(format!(
            "These lead to other queue managers: {}. What they had already sent is not sent again. \
             What they had received since is missing: a channel's sender stops and says how much, \
             until `baton channel reset`, and a route goes on.",
            Printable(&rebuilt.links.join(", "))
        ));
    }
    if rebuilt.prepared_branches.is_empty() {
        lines.push("No transaction branch is in doubt.".to_owned());
        return lines.join("\n");
    }
    let mut branches = Table::new(["XID", "USER", "CLIENT_ID", ">GETS", ">PUTS"]);
    for it in &rebuilt.prepared_branches {
        branches.row([&it.xid, &it.user, &it.client_id, &it.gets, &it.puts]);
    }
    lines.push(format!(
        "These branches are prepared. A transaction manager that has ended one since has forgotten \
         it, and would roll it back. Before letting it connect, end each as its other resources did, \
         with `baton transaction commit XID` or `rollback XID`.\n\n{}",
        branches.render()
    ));
    lines.join("\n")
}

pub fn checked(checked: &Checked) -> String {
    let data = Printable(&checked.data);
    let mut parts = vec![match checked.damage.is_empty() {
        true => {
            format!("{data} is sound. {}{}", encryption(checked.key), contents(&checked.contents))
        }
        false => format!(
            "{data} is damaged. Only what is intact is counted. {}",
            contents(&checked.contents)
        ),
    }];
    let lines = |lines: Vec<String>| {
        lines.iter().map(|it| Printable(it).to_string()).collect::<Vec<_>>().join("\n")
    };
    parts.push(lines(checked.damage.iter().map(ToString::to_string).collect()));
    if !checked.losses.is_empty() {
        let mut table =
            Table::new(["QUEUE", "STORE", "PRIORITY", ">FIRST", ">LAST", ">MESSAGES", "FATE"]);
        for it in &checked.losses {
            let priority = it.priority.map_or("delayed".to_owned(), |it| it.to_string());
            table.row([
                &it.queue,
                &it.store,
                &priority,
                &it.first,
                &it.last,
                &it.messages,
                &it.fate,
            ]);
        }
        parts.push(table.render());
    }
    parts.push(lines(checked.doubts.clone()));
    if let Some(rebuilt) = &checked.salvaged {
        parts.push(format!("Salvaged to {}.{}", Printable(&rebuilt.data), settling(rebuilt)));
    }
    parts.retain(|part| !part.is_empty());
    parts.join("\n\n")
}
