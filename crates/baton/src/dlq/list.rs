//! `baton dlq list`.

use std::collections::BTreeMap;

use baton_client::ReasonCode;
use baton_compat::dlq::reason_text;
use serde::Serialize;

use super::Choice;
use super::sweep::survey;
use crate::context::Context;
use crate::failure::Outcome;
use crate::output::Table;

#[derive(Serialize)]
struct Group {
    queue: String,
    /// Absent for messages that are not dead letters.
    reason: Option<ReasonCode>,
    reason_name: Option<String>,
    source: String,
    count: u64,
    /// That of the first.
    detail: String,
}

pub async fn run(choice: &Choice, context: &Context) -> Outcome {
    let surveying = context.with_client(async |client| {
        let mut groups = BTreeMap::new();
        for (index, queue) in choice.queues(client).await?.into_iter().enumerate() {
            survey(client, &queue, choice.selection.text(), |_, letter| {
                if !choice.includes(letter.as_ref()) {
                    return;
                }
                let (reason, source, detail) =
                    letter.map(|it| (Some(it.reason), it.source, it.detail)).unwrap_or_default();
                let group = groups.entry((index, reason, source.clone())).or_insert_with(|| {
                    let name = |code| Some(reason_text(code).split_once(' ')?.1.to_owned());
                    let (queue, reason_name) = (queue.clone(), reason.and_then(name));
                    Group { queue, reason, reason_name, source, count: 0, detail }
                });
                group.count += 1;
            })
            .await?;
        }
        Ok(groups.into_values().collect::<Vec<_>>())
    });
    let groups = surveying.await?;
    context.print(&groups, || {
        if groups.is_empty() {
            return "No dead letters.".to_owned();
        }
        let mut table = Table::new(["QUEUE", "REASON", "SOURCE", ">COUNT", "FIRST DETAIL"]);
        for Group { queue, reason, source, count, detail, .. } in &groups {
            let reason = reason.map_or("not a dead letter".to_owned(), reason_text);
            table.row([queue, &reason, source, count, detail]);
        }
        table.render()
    })
}
