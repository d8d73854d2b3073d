//! Turning a message's frames into the pieces that the engine takes: the whole, or its chunks.

use baton_amqp::{DecodeError, Header, Scan, SectionWalk, Value, scan};
use baton_engine::Facts;
use baton_model::address::Kind;
use baton_model::clock::wall_clock;
use baton_model::limits::CHUNK_BYTES;
use baton_model::message::Traits;
use baton_model::{ReasonCode, Refusal, Timestamp};
use bytes::{Buf, Bytes, BytesMut};

use super::facts::{self, annotated_kind};
use super::fields::DELIVERY_TIME;
use super::joining::{self, Layout};
use super::partner::Waybill;

/// The longest that a body section's descriptor and length can be.
const BODY_PREAMBLE_BYTES: usize = 64;

/// An expiry time further than this from what the time to live gives comes from a wrong clock.
const CLOCK_TOLERANCE_MS: u64 = 5000;

/// What decides how a message is read.
#[derive(Clone, Copy, Default)]
pub struct Origin<'a> {
    pub user: &'a str,
    /// The link does not say where the message goes.
    pub wants_to: bool,
    /// It is from another queue manager.
    pub is_partner: bool,
}

/// What the sections before the body say.
#[derive(Clone)]
pub struct Envelope {
    pub header: Header,
    /// In milliseconds.
    pub time_to_live: Option<u64>,
    pub delayed_until: Option<Timestamp>,
    /// The address, and what JMS says that it is.
    pub to: Option<(String, Option<Kind>)>,
    pub facts: Facts,
    pub waybill: Option<Waybill>,
    /// The stored bytes that come before the body's own.
    overhead: u64,
    /// The length that the first body section announces.
    announced: u64,
    is_to_be_joined: bool,
}

pub struct Piece {
    pub bytes: Bytes,
    /// The body's length, as far as it is known.
    pub length: u64,
    pub more: bool,
}

#[derive(Default)]
pub struct Assembler {
    buffer: BytesMut,
    /// Known once the first chunk has been cut, with the bytes handed on so far.
    started: Option<(Envelope, u64)>,
    walk: SectionWalk,
    layout: Layout,
}

fn malformed(cause: impl std::fmt::Display) -> Refusal {
    Refusal::new(ReasonCode::FORMAT_ERROR, "", format!("the message is malformed: {cause}"))
}

fn envelope_too_large() -> Refusal {
    let cause = format!("the sections before the body are longer than {CHUNK_BYTES} bytes");
    Refusal::new(ReasonCode::MSG_TOO_BIG_FOR_Q_MGR, "", cause)
}

impl Envelope {
    /// Also returns where the stored bytes begin.
    fn read(bytes: &[u8], complete: bool, origin: Origin<'_>) -> Result<(Self, usize), Refusal> {
        let scan = scan(bytes, complete).map_err(|error| match error {
            DecodeError::BodyNotReached => envelope_too_large(),
            error => malformed(error),
        })?;
        let before_body = scan.body_offset - scan.stored_offset;
        if before_body + BODY_PREAMBLE_BYTES > CHUNK_BYTES {
            return Err(envelope_too_large());
        }
        let body_offset = scan.body_offset as u64;
        let contents = scan.first_contents().unwrap_or(body_offset..body_offset);
        let mut facts = facts::read(&scan, origin.user)?;
        facts.traits.set(Traits::WRONG_EXPIRY, has_wrong_clock(&scan));
        let to = scan.to.filter(|_| origin.wants_to);
        let envelope = Self {
            header: scan.header,
            time_to_live: time_to_live(&scan),
            delayed_until: delivery_time(&scan),
            to: to.map(|to| (to.to_owned(), annotated_kind(&scan, "x-opt-jms-dest"))),
            facts,
            waybill: origin.is_partner.then(|| Waybill::read(&scan)).transpose()?,
            overhead: contents.start - scan.stored_offset as u64,
            announced: contents.end - contents.start,
            is_to_be_joined: joining::is_asked(bytes, &scan),
        };
        Ok((envelope, scan.stored_offset))
    }

    /// `so_far` counts the stored bytes, without the preambles of further data sections.
    fn piece(&self, bytes: Bytes, so_far: u64, more: bool) -> Piece {
        let length = so_far.saturating_sub(self.overhead).max(self.announced);
        Piece { bytes, length, more }
    }
}

/// The `ttl` is preferred because it does not depend on the client's clock.
fn time_to_live(scan: &Scan<'_>) -> Option<u64> {
    let until = |at: u64| at.saturating_sub(wall_clock());
    let absolute =
        || u64::try_from(scan.absolute_expiry_time?.0).ok().filter(|at| *at > 0).map(until);
    scan.header.ttl.filter(|ttl| *ttl > 0).map(u64::from).or_else(absolute)
}

/// The time is absolute, so a message that is forwarded after its delay is not delayed again.
fn delivery_time(scan: &Scan<'_>) -> Option<Timestamp> {
    let at = match scan.message_annotation(DELIVERY_TIME).ok()?? {
        Value::Timestamp(at) => at.0,
        other => other.as_i64()?,
    };
    u64::try_from(at).ok().filter(|at| *at > wall_clock())
}

/// Consumers that check the expiry time themselves would then drop a live message.
fn has_wrong_clock(scan: &Scan<'_>) -> bool {
    scan.header.ttl.zip(scan.absolute_expiry_time).is_some_and(|(ttl, at)| {
        let expected = (wall_clock() + u64::from(ttl)).cast_signed();
        ttl > 0 && at.0.abs_diff(expected) > CLOCK_TOLERANCE_MS
    })
}

impl Assembler {
    pub fn buffered(&self) -> usize {
        self.buffer.len()
    }

    /// Takes a frame's payload, and hands `sink` every piece that is ready. After an error, the
    /// caller starts afresh.
    pub fn push(
        &mut self,
        payload: &[u8],
        more: bool,
        origin: Origin<'_>,
        mut sink: impl FnMut(&Envelope, Piece),
    ) -> Result<(), Refusal> {
        if self.started.is_none() && self.buffer.is_empty() && !more && payload.len() <= CHUNK_BYTES
        {
            let (envelope, start) = Envelope::read(payload, true, origin)?;
            // A copy, so that one queued message cannot pin a whole read buffer.
            let bytes = Bytes::copy_from_slice(&payload[start..]);
            sink(&envelope, envelope.piece(bytes, (payload.len() - start) as u64, false));
            return Ok(());
        }
        self.buffer.extend_from_slice(payload);
        let held_back = if more { SectionWalk::PREAMBLE_BYTES } else { 0 };
        if more && self.buffer.len() <= CHUNK_BYTES + held_back {
            return Ok(());
        }
        let (envelope, mut handed_on) = match self.started.take() {
            Some(started) => started,
            None => {
                let (envelope, start) = Envelope::read(&self.buffer, !more, origin)?;
                self.buffer.advance(start);
                (envelope, 0)
            }
        };
        let note = |section| self.layout.note(section);
        self.walk.advance(&self.buffer, handed_on, !more, note).map_err(malformed)?;
        if envelope.is_to_be_joined && self.layout.is_uneven {
            return Err(malformed("the sections to be joined are not all data of 256 KiB"));
        }
        let framing = self.layout.framing;
        while self.buffer.len() > CHUNK_BYTES + held_back {
            handed_on += CHUNK_BYTES as u64;
            let chunk = self.buffer.split_to(CHUNK_BYTES).freeze();
            sink(&envelope, envelope.piece(chunk, handed_on.saturating_sub(framing), true));
        }
        if more {
            self.started = Some((envelope, handed_on));
        } else {
            let last = Bytes::copy_from_slice(&std::mem::take(&mut self.buffer));
            handed_on += last.len() as u64;
            sink(&envelope, envelope.piece(last, handed_on - framing, false));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use baton_amqp::Message;

    use super::*;

    #[test]
    fn any_framing_gives_full_chunks_the_same_bytes_and_the_exact_length() {
        for length in [0, 300, CHUNK_BYTES - 8, CHUNK_BYTES - 7, CHUNK_BYTES, 3 * CHUNK_BYTES - 8] {
            let body: Vec<u8> = (0..length).map(|i| (i % 251) as u8).collect();
            let (mut stored, mut sent) = (Vec::new(), Header::default().encode().to_vec());
            Message::data(body).encode(&mut stored);
            sent.extend(&stored);
            for frame in [500, 100_000, usize::MAX] {
                let (mut assembler, mut pieces) = (Assembler::default(), Vec::new());
                let frames: Vec<_> = sent.chunks(frame).collect();
                for (index, payload) in frames.iter().enumerate() {
                    let more = index + 1 < frames.len();
                    assembler
                        .push(payload, more, Origin::default(), |_, piece| pieces.push(piece))
                        .unwrap();
                }
                let (last, earlier) = pieces.split_last().unwrap();
                assert!(earlier.iter().all(|piece| piece.more && piece.bytes.len() == CHUNK_BYTES));
                assert!(!last.more && (1..=CHUNK_BYTES).contains(&last.bytes.len()));
                assert!(pieces.iter().all(|piece| piece.length == length as u64));
                assert_eq!(
                    pieces.iter().flat_map(|p| p.bytes.to_vec()).collect::<Vec<_>>(),
                    stored
                );
            }
        }
    }

    #[test]
    fn a_large_message_must_end_where_its_last_section_does() {
        let parts = vec![Bytes::from(vec![7; 100_000]); 9];
        let mut whole = Vec::new();
        Message { body: baton_amqp::Body::Data(parts), ..Message::default() }.encode(&mut whole);
        let outcome = |bytes: &[u8]| {
            let mut assembler = Assembler::default();
            bytes
                .chunks(50_000)
                .try_for_each(|part| assembler.push(part, true, Origin::default(), |_, _| {}))?;
            assembler.push(&[], false, Origin::default(), |_, _| {})
        };
        assert_eq!(outcome(&whole), Ok(()));
        for broken in [&whole[..whole.len() - 1], &[&whole[..], b"junk"].concat()] {
            assert_eq!(outcome(broken).unwrap_err().code, ReasonCode::FORMAT_ERROR);
        }
    }

    #[test]
    fn sections_count_by_their_contents_and_must_be_even_to_be_joined() {
        let length = |sections: &[usize]| {
            let parts = sections.iter().map(|length| vec![7; *length].into()).collect();
            let mut message = Message { body: baton_amqp::Body::Data(parts), ..Message::default() };
            message.message_annotations.insert(baton_model::wire::JOIN_SECTIONS, true);
            let (mut bytes, mut length) = (Vec::new(), 0);
            message.encode(&mut bytes);
            let note = |_: &Envelope, piece: Piece| length = piece.length as usize;
            Assembler::default().push(&bytes, false, Origin::default(), note).map(|()| length)
        };
        assert_eq!(length(&[CHUNK_BYTES, CHUNK_BYTES, 300]), Ok(2 * CHUNK_BYTES + 300));
        for uneven in [[CHUNK_BYTES, 300, 300], [CHUNK_BYTES, CHUNK_BYTES, CHUNK_BYTES + 1]] {
            assert_eq!(length(&uneven).unwrap_err().code, ReasonCode::FORMAT_ERROR);
        }
    }

    #[test]
    fn properties_longer_than_a_chunk_are_refused_as_too_big() {
        let mut message = Message::value("x");
        message.application_properties.insert("big", "y".repeat(2 * CHUNK_BYTES));
        let mut bytes = Vec::new();
        message.encode(&mut bytes);
        for (payload, more) in [(&bytes[..], false), (&bytes[..CHUNK_BYTES + 2000], true)] {
            let refusal = Assembler::default()
                .push(payload, more, Origin::default(), |_, _| panic!())
                .unwrap_err();
            assert_eq!(refusal.code, ReasonCode::MSG_TOO_BIG_FOR_Q_MGR);
        }
    }
}
