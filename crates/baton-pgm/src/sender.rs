//! The source of a session.

use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

use bytes::Bytes;

use crate::encode::{FRAGMENT_BYTES, WHOLE_BYTES};
use crate::window::{Segment, Window};
use crate::{Body, Data, DecodeError, Fragment, MAX_MESSAGE_BYTES, Session, Spm, widen};

/// SPMs follow the last data after this, and then at doubling intervals, to reveal a lost tail.
const FIRST_HEARTBEAT: Duration = Duration::from_millis(20);
const LONGEST_HEARTBEAT: Duration = Duration::from_millis(500);
/// How far sending may run ahead of the rate, which makes up for a coarse timer.
const BURST: Duration = Duration::from_millis(5);
/// A NAK this soon after a repair has crossed it.
const REPAIR_HOLD_OFF: Duration = Duration::from_millis(20);
const IP_AND_UDP_BYTES: usize = 28;
const MAX_UNSENT_BYTES: usize = 256 << 10;
const MAX_CONFIRMATIONS: usize = 256;
/// New data goes after so many answers to NAKs, so that one bad receiver cannot stop the rest.
const MAX_ANSWERS_IN_A_ROW: u8 = 3;

#[derive(Clone, Copy, Debug)]
pub struct SenderConfig {
    pub session: Session,
    /// The first sequence number.
    pub first: u64,
    /// Of all packets together, with their IP and UDP headers.
    pub bytes_per_second: u64,
    /// A packet can be repaired for this long, if the newer ones leave it room.
    pub window_time: Duration,
    pub window_bytes: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// Of every packet, with its IP and UDP headers.
    pub bytes: u64,
    pub originals: u64,
    pub repairs: u64,
    pub naks: u64,
    /// Packets that were asked for after they had left the window.
    pub too_late: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refused {
    #[error("the message is longer than {MAX_MESSAGE_BYTES} bytes")]
    TooLong,
    #[error("earlier messages are still waiting to be sent")]
    Full,
}

/// After any call, take its datagrams with [`transmit`](Self::transmit), and again at its
/// [`deadline`](Self::deadline).
pub struct Sender {
    config: SenderConfig,
    unsent: VecDeque<Segment>,
    unsent_weight: usize,
    window: Window,
    confirmations: VecDeque<Vec<u32>>,
    repairs: BTreeSet<u64>,
    answers_in_a_row: u8,
    /// When the rate will have paid for all that was sent: a token bucket, kept as a time.
    paid_at: Duration,
    spm_number: u32,
    last_spm_at: Duration,
    next_spm_at: Duration,
    heartbeat: Duration,
    counts: Counts,
}

impl Sender {
    pub fn new(config: SenderConfig) -> Self {
        Self {
            config,
            unsent: VecDeque::new(),
            unsent_weight: 0,
            window: Window::new(config.first),
            confirmations: VecDeque::new(),
            repairs: BTreeSet::new(),
            answers_in_a_row: 0,
            paid_at: Duration::ZERO,
            spm_number: 0,
            last_spm_at: Duration::ZERO,
            next_spm_at: Duration::ZERO,
            heartbeat: FIRST_HEARTBEAT,
            counts: Counts::default(),
        }
    }

    /// The sequence number at which the next message will begin.
    pub fn next_sequence(&self) -> u64 {
        self.window.end() + self.unsent.len() as u64
    }

    pub fn has_room(&self) -> bool {
        self.unsent_weight < MAX_UNSENT_BYTES
    }

    /// The counts since they were last taken.
    pub fn take_counts(&mut self) -> Counts {
        std::mem::take(&mut self.counts)
    }

    pub fn push(&mut self, message: Bytes) -> Result<(), Refused> {
        if message.len() > MAX_MESSAGE_BYTES {
            return Err(Refused::TooLong);
        } else if !self.has_room() {
            return Err(Refused::Full);
        } else if message.len() <= WHOLE_BYTES {
            self.enqueue(Segment { bytes: message, fragment: None });
            return Ok(());
        }
        let (first, length) = (self.next_sequence() as u32, message.len() as u32);
        for offset in (0..message.len()).step_by(FRAGMENT_BYTES) {
            self.enqueue(Segment {
                bytes: message.slice(offset..message.len().min(offset + FRAGMENT_BYTES)),
                fragment: Some(Fragment { first, offset: offset as u32, length }),
            });
        }
        Ok(())
    }

    fn enqueue(&mut self, segment: Segment) {
        self.unsent_weight += segment.weight();
        self.unsent.push_back(segment);
    }

    /// Takes a datagram from a receiver. An error only says why it was passed over.
    pub fn receive(&mut self, datagram: &[u8], now: Duration) -> Result<(), DecodeError> {
        match self.config.session.read(datagram)? {
            Body::Nak(request) => self.on_nak(request.sequences, now),
            Body::SpmRequest => self.hasten_spm(),
            _ => {}
        }
        Ok(())
    }

    fn on_nak(&mut self, sequences: Vec<u32>, now: Duration) {
        self.counts.naks += 1;
        let mut is_any_kept = false;
        for &sequence in &sequences {
            let sequence = widen(sequence, self.window.end());
            if let Some(sent) = self.window.get(sequence) {
                is_any_kept = true;
                if sent.repaired_at.is_none_or(|at| now >= at + REPAIR_HOLD_OFF) {
                    self.repairs.insert(sequence);
                }
            } else if sequence < self.window.trail {
                self.counts.too_late += 1;
                self.hasten_spm();
            }
        }
        if is_any_kept && self.confirmations.len() < MAX_CONFIRMATIONS {
            self.confirmations.push_back(sequences);
        }
    }

    fn hasten_spm(&mut self) {
        self.next_spm_at = self.next_spm_at.min(self.last_spm_at + FIRST_HEARTBEAT);
    }

    pub fn deadline(&self) -> Duration {
        let is_idle =
            self.unsent.is_empty() && self.repairs.is_empty() && self.confirmations.is_empty();
        let allowed_at = self.paid_at.saturating_sub(BURST);
        if is_idle { allowed_at.max(self.next_spm_at) } else { allowed_at }
    }

    /// Writes the next datagram for the group, if there is one and the rate allows it.
    pub fn transmit(&mut self, datagram: &mut Vec<u8>, now: Duration) -> bool {
        self.window.trim(now.saturating_sub(self.config.window_time), self.config.window_bytes);
        while self.repairs.first().is_some_and(|oldest| *oldest < self.window.trail) {
            self.repairs.pop_first();
        }
        if now < self.deadline() {
            return false;
        }
        let may_answer = self.unsent.is_empty() || self.answers_in_a_row < MAX_ANSWERS_IN_A_ROW;
        if now >= self.next_spm_at {
            self.write_spm(datagram, now);
        } else if may_answer && self.write_answer(datagram, now) {
            self.answers_in_a_row = self.answers_in_a_row.saturating_add(1);
        } else if let Some(segment) = self.unsent.pop_front() {
            self.write_original(segment, datagram, now);
        } else {
            return false;
        }
        let bytes = (datagram.len() + IP_AND_UDP_BYTES) as u64;
        let cost = (bytes * 1_000_000_000).div_ceil(self.config.bytes_per_second.max(1));
        self.paid_at = self.paid_at.max(now) + Duration::from_nanos(cost);
        self.counts.bytes += bytes;
        true
    }

    fn write_spm(&mut self, datagram: &mut Vec<u8>, now: Duration) {
        let (trail, lead) = (self.window.trail as u32, (self.window.end() as u32).wrapping_sub(1));
        let spm = Spm { number: self.spm_number, trail, lead, path: self.config.session.source };
        self.config.session.write(Body::Spm(spm), datagram);
        self.spm_number = self.spm_number.wrapping_add(1);
        self.heartbeat = LONGEST_HEARTBEAT.min(2 * self.heartbeat);
        (self.last_spm_at, self.next_spm_at) = (now, now + self.heartbeat);
    }

    /// Confirmations go first, since they keep other receivers from asking.
    fn write_answer(&mut self, datagram: &mut Vec<u8>, now: Duration) -> bool {
        let (session, trail) = (self.config.session, self.window.trail);
        if let Some(sequences) = self.confirmations.pop_front() {
            session.write(Body::Ncf(session.request(sequences)), datagram);
            return true;
        }
        let Some(sequence) = self.repairs.pop_first() else { return false };
        let Some(sent) = self.window.get(sequence) else { return false };
        sent.repaired_at = Some(now);
        session.write(data(&sent.segment, sequence, trail, true), datagram);
        self.counts.repairs += 1;
        true
    }

    fn write_original(&mut self, segment: Segment, datagram: &mut Vec<u8>, now: Duration) {
        let body = data(&segment, self.window.end(), self.window.trail, false);
        self.config.session.write(body, datagram);
        self.unsent_weight -= segment.weight();
        self.window.push(segment, now);
        self.counts.originals += 1;
        (self.answers_in_a_row, self.heartbeat) = (0, FIRST_HEARTBEAT);
        let ambient = self.last_spm_at + LONGEST_HEARTBEAT;
        self.next_spm_at =
            if self.unsent.is_empty() { ambient.min(now + FIRST_HEARTBEAT) } else { ambient };
    }
}

fn data(segment: &Segment, sequence: u64, trail: u64, is_repair: bool) -> Body<'_> {
    let Segment { bytes, fragment } = segment;
    let (sequence, trail) = (sequence as u32, trail as u32);
    Body::Data(Data { is_repair, sequence, trail, fragment: *fragment, bytes })
}
