//! Duplicate ids, kept as entries without content in the pages of a shadow queue. A checkpoint
//! thus writes only the ids that changed.

use baton_model::keys::Keys;
use baton_model::message::NEVER;
use baton_model::record::{Place, QueueId, SeenId};
use baton_model::{MessageInfo, PageId, Position};

use super::{Chunks, Entry};

pub fn shadow(queue: QueueId) -> QueueId {
    QueueId(queue.0 | 1 << 63)
}

/// The queue whose shadow this is, if it is one.
pub fn owner(queue: QueueId) -> Option<QueueId> {
    (shadow(queue) == queue).then_some(QueueId(queue.0 & !(1 << 63)))
}

pub fn place(queue: QueueId, number: u64) -> Place {
    Place { queue: shadow(queue), position: Position::new(0, number) }
}

pub fn to_entry(SeenId { number, id, until }: SeenId) -> Entry {
    let keys =
        Keys { message_id: id as u32, correlation_id: (id >> 32) as u32, group: (id >> 64) as u64 };
    let info = MessageInfo { put_at: until, expires_at: NEVER, keys, ..MessageInfo::default() };
    Entry { slot: Position::new(0, number).slot() as u16, info, chunks: Chunks::new() }
}

pub fn from_entry(page: PageId, entry: &Entry) -> SeenId {
    let Keys { message_id, correlation_id, group } = entry.info.keys;
    SeenId {
        number: page.position(entry.slot.into()).sequence(),
        id: u128::from(message_id) | u128::from(correlation_id) << 32 | u128::from(group) << 64,
        until: entry.info.put_at,
    }
}
