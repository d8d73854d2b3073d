//! A catalog as records.

use baton_model::position::LANES;
use baton_model::record::{Change, Content, Place, QueueId, Record};
use baton_model::{MessageInfo, Position};
use bytes::Bytes;

use crate::index::{Catalog, QueueState};

/// What comes before the messages.
pub fn first_records(catalog: &Catalog) -> Vec<Record> {
    let Catalog {
        epoch,
        queues,
        sessions,
        forgotten_age,
        decided,
        branches,
        // These come after the messages.
        staged: _,
        kept: _,
        prepared: _,
        settled: _,
        puts: _,
    } = catalog;
    let forgotten = forgotten_age.map(|age| Change::ForgetSessions { keys: Vec::new(), age });
    let sessions = sessions.iter().map(|(&key, it)| Change::Session { key, progress: it.clone() });
    let decided = decided.iter().map(|(&store, &number)| Change::Decide { store, number });
    let branches = branches
        .iter()
        .map(|(xid, it)| Change::Branch { xid: Box::new(xid.clone()), branch: Some(it.clone()) });
    let changes = forgotten.into_iter().chain(sessions).chain(decided).chain(branches);

    let mut records = vec![Record::Epoch(*epoch)];
    records.extend(queues.iter().flat_map(|(queue, state)| queue_records(*queue, state)));
    records.extend(changes.map(|change| Record::Commit(vec![change])));
    records
}

/// What comes after the messages and the staged bodies.
pub fn last_records(catalog: &Catalog) -> impl Iterator<Item = Record> {
    let settled = (catalog.settled > 0).then_some(Record::Settle(catalog.settled));
    settled.into_iter().chain(catalog.prepared.as_deref().cloned())
}

fn queue_records(queue: QueueId, state: &QueueState) -> impl Iterator<Item = Record> {
    let QueueState { definition, removed, next_sequence, marks, halts } = state;
    let define =
        definition.as_deref().cloned().map(|definition| Record::Define { queue, definition });
    let mut changes = vec![Change::Count { queue, removed: *removed }];
    changes.extend(lane_changes(queue, next_sequence, marks));
    let halts = halts.iter().map(move |(&group, halt)| {
        Record::Commit(vec![Change::Halt { queue, group, halt: Some(Box::new(halt.clone())) }])
    });
    define.into_iter().chain([Record::Commit(changes)]).chain(halts)
}

/// Sets a queue's next sequence numbers and delivery marks. It must have no messages yet.
fn lane_changes(queue: QueueId, next_sequence: &[u64; LANES], marks: &[u64; LANES]) -> Vec<Change> {
    let mut changes = Vec::new();
    for lane in 0..LANES {
        let place = |sequence| Place { queue, position: Position::new(lane, sequence) };
        // Only a put raises the next sequence number, so an empty message comes and goes.
        if let Some(at) = next_sequence[lane].checked_sub(1).map(place) {
            let (info, content) = (MessageInfo::default(), Content::Inline(Bytes::new()));
            changes.extend([Change::Put { at, info, content }, Change::Remove { at, size: None }]);
        }
        changes.extend((marks[lane] > 0).then(|| Change::Mark { at: place(marks[lane]) }));
    }
    changes
}
