//! One sending link's queue: messages not yet written, and those not yet confirmed.

use std::collections::VecDeque;

use baton_amqp::{DeliveryState, Header, LinkId, Outgoing, TxnId};
use bytes::Bytes;

use super::checkpoints::Checkpoints;
use super::links::Link;
use super::session::{Moment, Session};
use super::{Piece, Reply, UnitId, UploadId, Wire};
use crate::Error;

/// Messages are copied into the output until it holds this much, which also sizes a write.
const OUTPUT_BYTES: usize = 256 << 10;
/// A producer waits while this much is queued behind the output.
const QUEUED_BYTES: usize = 256 << 10;
/// A producer also waits while this many of its puts are unconfirmed,
const MAX_UNCONFIRMED: usize = 65_536;
/// or while this much is kept in case it has to be sent again.
const KEPT_BYTES: usize = 32 << 20;

/// What a message is for, and so who learns how it ended.
pub enum Receipt {
    /// Presettled: no one.
    None,
    /// A put that no one waits for. A refusal is logged.
    Unchecked,
    Put(Reply),
    UnitPut {
        unit: UnitId,
        reply: Option<Reply>,
    },
    Declare,
    Discharge(UnitId),
    Question(UnitId),
}

pub struct Sender {
    pub link: Link,
    queue: VecDeque<Queued>,
    pub queued_bytes: usize,
    /// How much of the front message is in the output, once it is begun.
    front_written: Option<usize>,
    /// In the order of their cookies.
    unconfirmed: VecDeque<Unconfirmed>,
    kept_bytes: usize,
    next_cookie: u64,
    /// Numbers the puts that can be sent again.
    pub session: Option<Session>,
    checkpoints: Checkpoints,
    /// A time no later than the sending of the oldest put in doubt, and the loss that left it so.
    pub interruption: Option<(Moment, Error)>,
    pub max_message_bytes: Option<u64>,
    /// The broker can refuse a presettled message only by ending the link.
    pub has_presettled: bool,
    /// Such a refusal, for the next presettled send or the close to report.
    pub unreported: Option<Error>,
    someone_needs_room: bool,
}

pub struct Queued {
    parts: [Bytes; 2],
    transaction: Option<TxnId>,
    resend: Option<Resend>,
    /// Present while more pieces are to come. Each replaces the parts, once those are written.
    upload: Option<UploadId>,
    pub receipt: Receipt,
}

/// What a persistent put needs to be sent again without being duplicated.
#[derive(Clone, Copy)]
struct Resend {
    /// The number goes after the header, in place of any delivery annotations.
    header: Header,
    rest_offset: usize,
    /// Given when it is first written.
    sequence: Option<u64>,
    /// An earlier connection may have carried it.
    is_in_doubt: bool,
}

pub struct Unconfirmed {
    cookie: u64,
    /// Where its last frame ends in the connection's output.
    pub output_end: u64,
    /// Without its bytes, unless it can be sent again.
    pub message: Queued,
}

/// How far the message at the front of a queue has come.
pub enum Progress {
    Written,
    /// The unit to tell.
    WrittenInUnit(UnitId),
    TooLarge(Receipt, u64),
    /// It needs room in the output or the session's window.
    Stalled,
    /// It has just become ready for its next piece.
    Hungry,
    /// The queue is empty, the link lacks credit, or the next piece has not come.
    Idle,
}

impl Queued {
    pub fn new(parts: [Bytes; 2], receipt: Receipt) -> Self {
        Self { parts, transaction: None, resend: None, upload: None, receipt }
    }

    /// Makes the parts only the first piece.
    pub fn continued_by(self, upload: UploadId) -> Self {
        Self { upload: Some(upload), ..self }
    }

    pub fn in_transaction(self, transaction: TxnId) -> Self {
        Self { transaction: Some(transaction), ..self }
    }

    /// `rest_offset` is where the sections after the delivery annotations begin.
    pub fn resendable(self, header: Header, rest_offset: usize) -> Self {
        let resend = Resend { header, rest_offset, sequence: None, is_in_doubt: false };
        Self { resend: Some(resend), ..self }
    }

    pub fn is_in_doubt(&self) -> bool {
        self.resend.is_some_and(|resend| resend.is_in_doubt)
    }

    fn sequence(&self) -> Option<u64> {
        self.resend?.sequence
    }

    fn is_hungry(&self) -> bool {
        self.upload.is_some() && self.len() == 0
    }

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
            front_written: None,
            unconfirmed: VecDeque::new(),
            kept_bytes: 0,
            next_cookie: 0,
            session: None,
            checkpoints: Checkpoints::default(),
            interruption: None,
            max_message_bytes: None,
            has_presettled: false,
            unreported: None,
            someone_needs_room: false,
        }
    }

    pub fn push(&mut self, message: Queued) {
        self.queued_bytes += message.len();
        self.queue.push_back(message);
    }

    /// Empties the sender, giving what was written and what was not.
    pub fn take_all(&mut self) -> (VecDeque<Unconfirmed>, VecDeque<Queued>) {
        (self.queued_bytes, self.kept_bytes, self.front_written) = (0, 0, None);
        (std::mem::take(&mut self.unconfirmed), std::mem::take(&mut self.queue))
    }

    /// Queues the puts that can be sent again for the next connection, and gives all else as
    /// [`take_all`](Self::take_all) does.
    pub fn take_all_but_resendable(
        &mut self,
        loss: &Error,
    ) -> (VecDeque<Unconfirmed>, VecDeque<Queued>) {
        let (written, unwritten) = self.take_all();
        let (resent, written): (VecDeque<_>, _) =
            written.into_iter().partition(|sent| sent.message.resend.is_some());
        let (waiting, unwritten): (VecDeque<_>, _) =
            unwritten.into_iter().partition(|message| message.resend.is_some());
        let mut kept = resent.into_iter().map(|sent| sent.message).chain(waiting).peekable();
        if !kept.peek().is_some_and(Queued::is_in_doubt) {
            let oldest = kept.peek().and_then(Queued::sequence);
            let sent_at = oldest.and_then(|sequence| self.checkpoints.before(sequence));
            self.interruption = Some((sent_at.unwrap_or_else(Moment::now), loss.clone()));
        }
        for mut message in kept {
            if let Some(resend) = &mut message.resend {
                resend.is_in_doubt = resend.sequence.is_some();
            }
            self.push(message);
        }
        (written, unwritten)
    }

    /// While it is not attached: whether an earlier connection may have carried any of its puts.
    pub fn has_doubts(&self) -> bool {
        self.queue.front().is_some_and(Queued::is_in_doubt)
    }

    /// Between connections: takes the puts that an earlier one may have carried.
    pub fn take_doubtful(&mut self) -> Vec<Queued> {
        self.session = None;
        let count = self.queue.iter().take_while(|message| message.is_in_doubt()).count();
        let doubtful: Vec<_> = self.queue.drain(..count).collect();
        self.queued_bytes -= doubtful.iter().map(Queued::len).sum::<usize>();
        doubtful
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
        self.queued_bytes < QUEUED_BYTES
            && self.unconfirmed.len() < MAX_UNCONFIRMED
            && self.kept_bytes < KEPT_BYTES
    }

    /// Whether a waiting producer should be woken.
    pub fn regained_room(&mut self) -> bool {
        self.has_room() && std::mem::take(&mut self.someone_needs_room)
    }

    /// A sender that has no session yet takes an idle one, so that the broker has few to remember.
    pub fn write_front(
        &mut self,
        id: LinkId,
        wire: &mut Wire,
        idle_sessions: &mut Vec<Session>,
    ) -> Progress {
        let Some(front) = self.queue.front_mut() else { return Progress::Idle };
        if self.front_written.is_none() {
            let limit = self.max_message_bytes.filter(|limit| front.len() as u64 > *limit);
            if let Some(limit) = limit.filter(|_| !front.is_in_doubt()) {
                return Progress::TooLarge(self.pop_front().receipt, limit);
            } else if wire.amqp.credit(id) == 0 {
                return Progress::Idle;
            }
        }
        if front.is_hungry() {
            return Progress::Idle;
        } else if wire.amqp.output_len() >= OUTPUT_BYTES {
            return Progress::Stalled;
        }
        front.resend.take_if(|_| !wire.has_sequences);
        let (head, body) = (&front.parts[0][..], &front.parts[1][..]);
        let header;
        let mut slices = match &mut front.resend {
            None => [&[][..], &[], head, body],
            Some(resend) => {
                let fresh = || idle_sessions.pop().unwrap_or_else(Session::new);
                let session = self.session.get_or_insert_with(fresh);
                let sequence = *resend.sequence.get_or_insert_with(|| {
                    let sequence = session.advance();
                    let oldest = || self.unconfirmed.iter().find_map(|it| it.message.sequence());
                    match self.kept_bytes {
                        0 => self.checkpoints.restart(sequence),
                        _ => self.checkpoints.advance(sequence, oldest),
                    }
                    sequence
                });
                header = resend.header.encode();
                [&header[..], session.annotation(sequence), &head[resend.rest_offset..], body]
            }
        };
        let before = self.front_written.unwrap_or(0);
        let last = narrow(&mut slices, before, OUTPUT_BYTES) && front.upload.is_none();
        let (cookie, settled) = (self.next_cookie, matches!(front.receipt, Receipt::None));
        let sent = if self.front_written.is_some() {
            wire.amqp.send_more(id, &slices, last)
        } else {
            let in_transaction = |txn_id| DeliveryState::Transactional { txn_id, outcome: None };
            let state = front.transaction.map(in_transaction);
            wire.amqp.send(id, Outgoing { cookie, settled, state }, &slices, last)
        };
        let Ok(sent) = sent else { return Progress::Stalled };
        if front.upload.is_some() && before + sent.taken == front.len() {
            self.queued_bytes -= front.len();
            (front.parts, self.front_written) = (Default::default(), Some(0));
            return Progress::Hungry;
        } else if !sent.complete {
            self.front_written = Some(before + sent.taken);
            return Progress::Stalled;
        }
        self.next_cookie += 1;
        let mut message = self.pop_front();
        let progress = match message.receipt {
            Receipt::UnitPut { unit, .. } => Progress::WrittenInUnit(unit),
            _ => Progress::Written,
        };
        if !settled {
            match message.resend {
                Some(_) => self.kept_bytes += message.len(),
                None => message.parts = Default::default(),
            }
            let output_end = wire.output_end();
            self.unconfirmed.push_back(Unconfirmed { cookie, output_end, message });
        }
        progress
    }

    /// Takes an upload's next piece if it is ready for it, and tells whether it did.
    pub fn feed(&mut self, upload: UploadId, piece: &mut Piece) -> bool {
        let is_ready = |front: &&mut Queued| front.upload == Some(upload) && front.is_hungry();
        let Some(front) = self.queue.front_mut().filter(is_ready) else { return false };
        front.parts = std::mem::take(&mut piece.parts);
        front.upload.take_if(|_| piece.is_last);
        self.queued_bytes += front.len();
        true
    }

    /// Gives up an upload that lacks its last piece. The broker drops what it has of it.
    pub fn take_upload(&mut self, upload: UploadId, wire: Option<&mut Wire>) -> Option<Receipt> {
        let index = self.queue.iter().position(|message| message.upload == Some(upload))?;
        if index == 0 && self.front_written.take().is_some() {
            self.next_cookie += 1;
            if let Some((id, wire)) = self.link.attached().zip(wire) {
                // A link that is gone has nothing to abort.
                let _ = wire.amqp.abort(id);
            }
        }
        let message = self.queue.remove(index)?;
        self.queued_bytes -= message.len();
        Some(message.receipt)
    }

    fn pop_front(&mut self) -> Queued {
        let message = self.queue.pop_front().expect("the caller has seen it");
        self.queued_bytes -= message.len();
        self.front_written = None;
        message
    }

    /// The receipt of a delivery that the broker has answered.
    pub fn take_answered(&mut self, cookie: u64) -> Option<Receipt> {
        let index = match self.unconfirmed.front() {
            Some(oldest) if oldest.cookie == cookie => 0,
            _ => self.unconfirmed.binary_search_by_key(&cookie, |sent| sent.cookie).ok()?,
        };
        let message = self.unconfirmed.remove(index)?.message;
        self.kept_bytes -= message.len();
        Some(message.receipt)
    }

    /// Gives up a message that the broker answered before its end.
    pub fn take_unfinished(&mut self, cookie: u64, wire: &mut Wire) -> Option<Receipt> {
        self.front_written.filter(|_| cookie == self.next_cookie)?;
        wire.amqp.abort(self.link.attached()?).ok()?;
        self.next_cookie += 1;
        Some(self.pop_front().receipt)
    }
}

/// Cuts the slices, read as one, to at most `length` bytes from `start`. Tells whether that reaches
/// their end.
fn narrow(slices: &mut [&[u8]], mut start: usize, mut length: usize) -> bool {
    let mut reaches_end = true;
    for slice in slices {
        let rest = &slice[start.min(slice.len())..];
        start -= slice.len() - rest.len();
        reaches_end &= rest.len() <= length;
        *slice = &rest[..length.min(rest.len())];
        length -= slice.len();
    }
    reaches_end
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn narrowing_reads_the_slices_as_one() {
        for start in 0..=6 {
            for length in 0..=7 {
                let mut slices = [&b"ab"[..], b"", b"cde", b"f"];
                assert_eq!(narrow(&mut slices, start, length), start + length >= 6);
                assert_eq!(slices.concat(), b"abcdef"[start..(start + length).min(6)]);
            }
        }
    }
}
