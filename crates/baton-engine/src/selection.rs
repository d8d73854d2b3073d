//! Reading a queue selectively: what a selector sees, and where a reader has got to.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use baton_model::admin::EventMessage;
use baton_model::keys::IdKey;
use baton_model::message::Traits;
use baton_model::position::{DELAYED_LANE, LANES};
use baton_model::report::Report;
use baton_model::selector::{Field, Operand};
use baton_model::{MessageInfo, Position, Priority, Selector, wire};
use bytes::Bytes;

use crate::backlog::{Backlog, Next};
use crate::{ConsumerOptions, TriggerMessage};

/// All that the engine needs done with a message's first chunk. It knows no encoding itself.
#[derive(Clone, Copy, Debug)]
pub struct Encoding {
    pub read_field: for<'a> fn(&'a [u8], &Field) -> Operand<'a>,
    /// Makes the original's first chunk into the report's. Only with full data do others follow.
    pub render_report: fn(&[u8], &Report) -> Bytes,
    pub render_trigger: fn(&TriggerMessage<'_>) -> Bytes,
    pub render_event: fn(&EventMessage<'_>) -> Bytes,
    /// Makes a dead letter's first chunk into what is put again. It may change its length.
    pub for_retry: fn(&Bytes) -> Bytes,
    /// Of a message of that size, for `max_length`.
    pub body_length: fn(&[u8], u64) -> u64,
    /// The bytes of a message that has nothing in it.
    pub empty_message: &'static [u8],
}

/// Messages have no fields, a report is a copy, a trigger message is its queue's name, and an event
/// is its kind.
impl Default for Encoding {
    fn default() -> Self {
        Self {
            read_field: |_, _| Operand::Null,
            render_report: |head, _| Bytes::copy_from_slice(head),
            render_trigger: |trigger| Bytes::copy_from_slice(trigger.queue.as_bytes()),
            render_event: |message| Bytes::copy_from_slice(message.event.kind.as_bytes()),
            for_retry: Bytes::clone,
            body_length: |_, size| size,
            empty_message: &[0],
        }
    }
}

/// A message as a consumer would be given it now.
pub struct Candidate<'a> {
    pub priority: Priority,
    pub info: &'a MessageInfo,
    pub sender: Option<&'a str>,
    pub head: &'a [u8],
}

impl Candidate<'_> {
    pub fn passes(&self, selector: Option<&Selector>, encoding: &Encoding) -> bool {
        let Some(selector) = selector else { return true };
        let view = self.view(encoding);
        selector.matches(&|field: &Field| view.field(field))
    }

    pub(crate) fn view<'a>(&'a self, encoding: &'a Encoding) -> View<'a> {
        View { message: self, encoding, rendered: OnceCell::new() }
    }
}

/// What selectors see of a message.
pub struct View<'a> {
    message: &'a Candidate<'a>,
    encoding: &'a Encoding,
    /// A report's own first chunk.
    rendered: OnceCell<Bytes>,
}

impl View<'_> {
    pub fn field(&self, field: &Field) -> Operand<'_> {
        let Candidate { priority, info, sender, .. } = self.message;
        let count = info.attempts.delivery_count();
        match (field, &info.dead_letter) {
            (Field::Priority, _) => Operand::Exact(priority.get().into()),
            (Field::DeliveryCount, _) => Operand::Exact(i128::from(count) + 1),
            (Field::Redelivered, _) => Operand::Bool(count > 0),
            (Field::DeliveryMode, _) => {
                Operand::Text(if info.durable { "PERSISTENT" } else { "NON_PERSISTENT" }.into())
            }
            (Field::Expiration, Some(_)) => Operand::Exact(0),
            (Field::Expiration, _) if info.traits.has(Traits::IMPOSED_EXPIRY) => Operand::Exact(0),
            (Field::Property(name), _) if &**name == wire::SENDER => {
                sender.map_or(Operand::Null, |user| Operand::Text(user.into()))
            }
            (Field::Property(name), Some(why)) => match &**name {
                wire::DLQ_REASON => Operand::Text(why.reason.to_string().into()),
                wire::DEDUP_ID => Operand::Null,
                wire::DLQ_DEDUP_ID => self.read(&Field::Property(wire::DEDUP_ID.into())),
                wire::DLQ_SOURCE => Operand::Text(why.source.as_str().into()),
                wire::DLQ_DETAIL => Operand::Text(why.detail.as_str().into()),
                _ => self.read(field),
            },
            _ => self.read(field),
        }
    }

    fn read(&self, field: &Field) -> Operand<'_> {
        let (head, Encoding { read_field, render_report, .. }) = (self.message.head, self.encoding);
        match self.message.info.report() {
            Some(it) => read_field(self.rendered.get_or_init(|| render_report(head, it)), field),
            None => read_field(head, field),
        }
    }
}

/// Where a browser or a choosy consumer has got to, so that it looks at no message twice.
#[derive(Default)]
pub struct Cursor {
    /// In each lane, the first sequence number that it has not passed.
    next: [u64; LANES],
    /// Messages that came back to a place that it had passed, or that a lookout pointed out.
    returned: BTreeSet<Position>,
    /// It stops only at messages that may have this id.
    pub id: Option<IdKey>,
    /// It leaves the reading to its queue's lookout, and counts everything as passed.
    pub is_following: bool,
}

impl Cursor {
    pub fn new(options: &ConsumerOptions) -> Self {
        let id = options.selector.as_ref().and_then(Selector::required_id);
        let mut cursor = Self { id, ..Self::default() };
        if let Some(from) = options.browse_from.filter(|_| options.browse) {
            cursor.next[..from.lane()].fill(u64::MAX);
            cursor.next[from.lane()] = from.sequence();
        }
        cursor
    }

    /// Moves up to the next message to look at, so that no page is needed twice either.
    pub fn seek(&mut self, backlog: &Backlog, ends: &[u64; LANES]) -> Next {
        for (lane, &end) in ends.iter().enumerate().take(DELAYED_LANE) {
            while let Some(&returned) = self.returned.first().filter(|at| at.lane() == lane) {
                match backlog.next(returned) {
                    next @ (Next::Ready(at) | Next::NeedsLoad(at)) if at == returned => {
                        return next;
                    }
                    _ => drop(self.returned.remove(&returned)),
                }
            }
            if self.next[lane] >= end {
                continue;
            }
            let rest = Position::new(lane, self.next[lane])..=Position::new(lane, end - 1);
            match backlog.find(rest, self.id, None) {
                next @ (Next::Ready(at) | Next::NeedsLoad(at)) => {
                    self.next[lane] = at.sequence();
                    return next;
                }
                Next::Nothing => self.next[lane] = end,
            }
        }
        Next::Nothing
    }

    pub fn pass(&mut self, position: Position) {
        if !self.returned.remove(&position) {
            self.next[position.lane()] = position.sequence() + 1;
        }
    }

    pub fn note_return(&mut self, position: Position) {
        if position.sequence() < self.next[position.lane()] {
            self.returned.insert(position);
        }
    }

    pub fn forget(&mut self, position: Position) {
        self.returned.remove(&position);
    }

    /// One that has passed all that a queue has.
    pub fn at(mut ends: [u64; LANES]) -> Self {
        ends[DELAYED_LANE..].fill(0);
        Self { next: ends, ..Self::default() }
    }

    /// How many of the messages behind it are yet to be looked at.
    pub fn noted(&self) -> usize {
        self.returned.len()
    }

    pub fn follow(&mut self) {
        (self.next, self.is_following) = ([u64::MAX; LANES], true);
    }

    /// Reads for itself again, from where the one that it followed is.
    pub fn take_over(&mut self, from: &Self) {
        (self.next, self.is_following) = (from.next, false);
        self.returned.extend(&from.returned);
    }
}
