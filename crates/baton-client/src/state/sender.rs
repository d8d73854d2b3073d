//! One sending link's queue: messages not yet written, and those not yet confirmed.

use std::collections::VecDeque;

use baton_amqp::{DeliveryState, LinkId, Outgoing, TxnId};
use bytes::{Buf, Bytes};

use super::links::Link;
use super::{Reply, UnitId, Wire};
use crate::Error;

/// Messages are copied into the output until it holds this much, which also sizes a write.
const OUTPUT_BYTES: usize = 256 << 10;
/// A producer waits while this much is queued behind the output.
const QUEUED_BYTES: usize = 256 << 10;
/// A producer also waits while this many of its puts are unconfirmed.
const MAX_UNCONFIRMED: usize = 65_536;

/// What a message is for, and so who learns how it ended.
pub enum Receipt {
    /// Presettled: no one.
    None,
    Put(Reply),
    UnitPut {
        unit: UnitId,
        reply: Option<Reply>,
    },
    Declare,
    Discharge(UnitId),
}

pub struct Sender {
    pub link: Link,
    queue: VecDeque<Queued>,
    pub queued_bytes: usize,
    /// In the order of their cookies.
    unconfirmed: VecDeque<Unconfirmed>,
    next_cookie: u64,
    pub max_message_bytes: Option<u64>,
    /// The broker can refuse a presettled message only by ending the link.
    pub has_presettled: bool,
    /// Such a refusal, for the next presettled send or the close to report.
    pub unreported: Option<Error>,
    someone_needs_room: bool,
}

struct Queued {
    /// What is not yet in the output.
    parts: [Bytes; 2],
    begun: bool,
    transaction: Option<TxnId>,
    receipt: Receipt,
}

pub struct Unconfirmed {
    cookie: u64,
    /// Where its last frame ends in the connection's output.
    pub output_end: u64,
    pub receipt: Receipt,
}

/// How far the message at the front of a queue has come.
pub enum Progress {
    Written,
    /// The unit to tell.
    WrittenInUnit(UnitId),
    TooLarge(Receipt, u64),
    /// It needs room in the output or the session's window.
    Stalled,
    /// The queue is empty, or the link lacks credit.
    Idle,
}

impl Queued {
    fn len(&self) -> usize {
        self.parts[0].len() + self.parts[1].len()
    }
}

impl Sender {
    pub fn new(link: Link) -> Self {
        Self {
            link,
            queue: VecDeque::new(),
            queued_bytes: 0,
            unconfirmed: VecDeque::new(),
            next_cookie: 0,
            max_message_bytes: None,
            has_presettled: false,
            unreported: None,
            someone_needs_room: false,
        }
    }

    pub fn push(&mut self, parts: [Bytes; 2], transaction: Option<TxnId>, receipt: Receipt) {
        let queued = Queued { parts, begun: false, transaction, receipt };
        self.queued_bytes += queued.len();
        self.queue.push_back(queued);
    }

    /// Empties the sender, giving what was written and what was not.
    pub fn take_all(&mut self) -> (VecDeque<Unconfirmed>, Vec<Receipt>) {
        self.queued_bytes = 0;
        let unwritten = self.queue.drain(..).map(|queued| queued.receipt).collect();
        (std::mem::take(&mut self.unconfirmed), unwritten)
    }

    /// Whether a producer may queue a message. If not, it is remembered as waiting.
    pub fn ask_for_room(&mut self) -> bool {
        self.someone_needs_room |= !self.has_room();
        self.has_room()
    }

    pub fn is_idle(&self) -> bool {
        self.queue.is_empty() && self.unconfirmed.is_empty()
    }

    fn has_room(&self) -> bool {
        self.queued_bytes < QUEUED_BYTES && self.unconfirmed.len() < MAX_UNCONFIRMED
    }

    /// Whether a waiting producer should be woken.
    pub fn regained_room(&mut self) -> bool {
        self.has_room() && std::mem::take(&mut self.someone_needs_room)
    }

    pub fn write_front(&mut self, id: LinkId, wire: &mut Wire) -> Progress {
        let Some(front) = self.queue.front_mut() else { return Progress::Idle };
        let size = front.len();
        if !front.begun {
            if let Some(limit) = self.max_message_bytes.filter(|limit| size as u64 > *limit) {
                self.queued_bytes -= size;
                return Progress::TooLarge(self.pop_receipt(), limit);
            } else if wire.amqp.credit(id) == 0 {
                return Progress::Idle;
            }
        }
        if wire.amqp.output_len() >= OUTPUT_BYTES {
            return Progress::Stalled;
        }
        let [head, body] = &mut front.parts;
        let head_slice = &head[..head.len().min(OUTPUT_BYTES)];
        let slices = [head_slice, &body[..body.len().min(OUTPUT_BYTES - head_slice.len())]];
        let (cookie, last) = (self.next_cookie, size <= OUTPUT_BYTES);
        let settled = matches!(front.receipt, Receipt::None);
        let sent = if front.begun {
            wire.amqp.send_more(id, &slices, last)
        } else {
            let in_transaction = |txn_id| DeliveryState::Transactional { txn_id, outcome: None };
            let state = front.transaction.map(in_transaction);
            wire.amqp.send(id, Outgoing { cookie, settled, state }, &slices, last)
        };
        let Ok(sent) = sent else { return Progress::Stalled };
        self.queued_bytes -= sent.taken;
        if !sent.complete {
            let from_head = sent.taken.min(head.len());
            head.advance(from_head);
            body.advance(sent.taken - from_head);
            front.begun = true;
            return Progress::Stalled;
        }
        self.next_cookie += 1;
        let receipt = self.pop_receipt();
        let progress = match receipt {
            Receipt::UnitPut { unit, .. } => Progress::WrittenInUnit(unit),
            _ => Progress::Written,
        };
        if !settled {
            let output_end = wire.output_end();
            self.unconfirmed.push_back(Unconfirmed { cookie, output_end, receipt });
        }
        progress
    }

    fn pop_receipt(&mut self) -> Receipt {
        self.queue.pop_front().map_or(Receipt::None, |queued| queued.receipt)
    }

    /// The receipt of a delivery that the broker has answered.
    pub fn take_answered(&mut self, cookie: u64) -> Option<Receipt> {
        let index = match self.unconfirmed.front() {
            Some(oldest) if oldest.cookie == cookie => 0,
            _ => self.unconfirmed.binary_search_by_key(&cookie, |sent| sent.cookie).ok()?,
        };
        self.unconfirmed.remove(index).map(|sent| sent.receipt)
    }

    /// Gives up a message that the broker refused before its end.
    pub fn take_unfinished(&mut self, cookie: u64, wire: &mut Wire) -> Option<Receipt> {
        let front = self.queue.front().filter(|front| front.begun && cookie == self.next_cookie)?;
        wire.amqp.abort(self.link.attached()?).ok()?;
        self.queued_bytes -= front.len();
        self.next_cookie += 1;
        Some(self.pop_receipt())
    }
}
