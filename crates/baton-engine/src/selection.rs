//! Reading a queue selectively: what a selector sees, and where a reader has got to.

use std::collections::BTreeSet;

use baton_model::position::{DELAYED_LANE, LANES};
use baton_model::selector::{Field, Operand};
use baton_model::{MessageInfo, Position, Priority, Selector, wire};

use crate::backlog::{Backlog, Next};

/// Reads a field from a message's stored bytes. The engine itself knows no encoding.
pub type FieldReader = for<'a> fn(&'a [u8], &Field) -> Operand<'a>;

/// A message as a consumer would be given it now.
pub struct Candidate<'a> {
    pub priority: Priority,
    pub info: &'a MessageInfo,
    pub head: &'a [u8],
}

impl Candidate<'_> {
    pub fn passes(&self, selector: Option<&Selector>, read: FieldReader) -> bool {
        let count = self.info.attempts.delivery_count();
        let field = |field: &Field| match (field, &self.info.dead_letter) {
            (Field::Priority, _) => Operand::Exact(self.priority.get().into()),
            (Field::DeliveryCount, _) => Operand::Exact(i128::from(count) + 1),
            (Field::Redelivered, _) => Operand::Bool(count > 0),
            (Field::DeliveryMode, _) => Operand::Text(
                if self.info.durable { "PERSISTENT" } else { "NON_PERSISTENT" }.into(),
            ),
            (Field::Expiration, Some(_)) => Operand::Exact(0),
            (Field::Property(name), Some(why)) => match &**name {
                wire::DLQ_REASON => Operand::Text(why.reason.to_string().into()),
                wire::DLQ_SOURCE => Operand::Text(why.source.as_str().into()),
                wire::DLQ_DETAIL => Operand::Text(why.detail.as_str().into()),
                _ => read(self.head, field),
            },
            _ => read(self.head, field),
        };
        selector.is_none_or(|selector| selector.matches(&field))
    }
}

/// Where a browser or a choosy consumer has got to, so that it looks at no message twice.
#[derive(Default)]
pub struct Cursor {
    /// In each lane, the first sequence number that it has not passed.
    next: [u64; LANES],
    /// Messages that came back to a place that it had passed.
    returned: BTreeSet<Position>,
}

impl Cursor {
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
            match backlog.next(Position::new(lane, self.next[lane])) {
                next @ (Next::Ready(at) | Next::NeedsLoad(at)) if at.lane() == lane => {
                    self.next[lane] = at.sequence();
                    return next;
                }
                _ => self.next[lane] = end,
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
}
