//! What a salvage adds, so that all it saved can be reached and nothing refers to what is lost.

use std::collections::BTreeSet;
use std::sync::Arc;

use baton_model::attribute::FAILSAFE_STORE;
use baton_model::record::{Change, Definition, ObjectKind, QueueId, Record};
use baton_model::xa::StoredBranch;

use super::survey::Survey;

/// Defines the queues whose definitions were lost, and renames those whose deletions were.
pub fn orphans(survey: &Survey, doubts: &mut Vec<String>) -> Vec<Record> {
    let mut names = BTreeSet::new();
    let is_orphan = |(id, depth): &(&QueueId, &u64)| match survey.definitions.get(id) {
        Some(Definition { kind, name, .. }) => {
            matches!(kind, ObjectKind::Queue | ObjectKind::DynamicQueue) && !names.insert(name)
        }
        None => **depth > 0,
    };
    let define = |(&queue, _): (&QueueId, _)| {
        let name = Survey::orphan_name(queue);
        doubts.push(format!("{name} has the messages of a queue that is no longer defined."));
        let definition = Definition { kind: ObjectKind::Queue, name, settings: Default::default() };
        Record::Define { queue, definition }
    };
    survey.depths.iter().rev().filter(is_orphan).map(define).collect()
}

/// Takes lost messages out of prepared branches.
pub fn branches(survey: &Survey, doubts: &mut Vec<String>) -> Vec<Record> {
    let staged_in = |store: Option<QueueId>| {
        let name =
            store.map_or(Some(FAILSAFE_STORE), |id| Some(&survey.definitions.get(&id)?.name));
        survey.stores.get(name?).map(|tally| &tally.staged)
    };
    let mut records = Vec::new();
    for (xid, whole) in &survey.branches {
        let mut branch = StoredBranch::clone(whole);
        branch.gets.retain(|get| !survey.awaited.contains(&get.at));
        for put in &mut branch.puts {
            let size = u64::from(put.info.size);
            put.routes
                .retain(|it| staged_in(it.store).and_then(|it| it.get(&put.body)) == Some(&size));
        }
        branch.puts.retain(|put| !put.routes.is_empty());
        if let lost @ 1.. = whole.messages() - branch.messages() {
            doubts.push(format!(
                "The prepared branch {xid} is partial: {lost} of its messages are lost."
            ));
            let (xid, branch) = (Box::new(xid.clone()), Some(Arc::new(branch)));
            records.push(Record::Commit(vec![Change::Branch { xid, branch }]));
        }
    }
    records
}

/// A lost record may be the one that took a right away.
pub fn access(survey: &Survey) -> Option<String> {
    let lets_in = |it: &Definition| matches!(it.kind, ObjectKind::Grant | ObjectKind::Channel);
    survey.definitions.values().any(lets_in).then(|| {
        "Users, groups, grants and channels may be as they once were; review them.".to_owned()
    })
}
