//! One receiver of one session.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use bytes::Bytes;

use crate::reassembly::Reassembly;
use crate::requests::Requests;
use crate::window::Segment;
use crate::{Body, Data, DecodeError, Session, widen};

/// How often a sender that is not heard is asked for an SPM.
const SPM_REQUEST_INTERVAL: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug)]
pub struct ReceiverConfig {
    pub session: Session,
    /// The sequence number to begin at. What was sent since is asked for, as any gap is.
    pub first: u64,
    /// How far past a gap it keeps packets. Later ones are asked for again when there is room.
    pub max_packets: usize,
    /// After this long without a packet, it gives [`Event::Silence`].
    pub patience: Duration,
    /// Receivers must differ in this, or they would all ask at once.
    pub seed: u64,
}

/// Messages and losses cover every sequence number once, in order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    Message {
        sequences: Range<u64>,
        bytes: Bytes,
    },
    /// These left the sender's window, or were parts of a message that did.
    Lost(Range<u64>),
    /// The sender is not heard, so there is no telling what is lost. It comes once for each spell.
    Silence,
}

/// After any call, take its [`event`](Self::event)s and then its datagrams with
/// [`transmit`](Self::transmit), and again at its [`deadline`](Self::deadline).
///
/// It asks for a packet for as long as the sender has it.
pub struct Receiver {
    config: ReceiverConfig,
    /// Events have covered all before this.
    reported: u64,
    /// The next packet to join to a message.
    next: u64,
    /// Each packet before this is held, asked for or given up.
    tracked: u64,
    /// The sender's window, as far as it is known.
    offered: Range<u64>,
    held: BTreeMap<u64, Segment>,
    requests: Requests,
    reassembly: Reassembly,
    /// A message that waits for the report of the loss before it.
    ready: Option<(u64, Bytes)>,
    silent_at: Option<Duration>,
    spm_request_at: Duration,
}

impl Receiver {
    pub fn new(config: ReceiverConfig, now: Duration) -> Self {
        Self {
            config,
            reported: config.first,
            next: config.first,
            tracked: config.first,
            offered: config.first..config.first,
            held: BTreeMap::new(),
            requests: Requests::new(config.seed),
            reassembly: Reassembly::default(),
            ready: None,
            silent_at: Some(now + config.patience),
            spm_request_at: now,
        }
    }

    /// The packets that it holds or asks for, and the bytes of an unfinished message.
    pub fn load(&self) -> (usize, usize) {
        (self.held.len() + self.requests.len(), self.reassembly.held_bytes())
    }

    /// Takes a datagram from the sender. An error only says why it was passed over.
    pub fn receive(&mut self, datagram: &[u8], now: Duration) -> Result<(), DecodeError> {
        let near = self.offered.end;
        match self.config.session.read(datagram)? {
            Body::Data(data) => self.on_data(data, now),
            Body::Spm(spm) => {
                self.note_window(widen(spm.trail, near)..widen(spm.lead.wrapping_add(1), near));
            }
            Body::Ncf(request) => {
                self.track(self.offered.end, now);
                self.requests.confirm(request.sequences.iter().map(|it| widen(*it, near)), now);
            }
            Body::Nak(_) | Body::SpmRequest => return Ok(()),
        }
        self.silent_at = Some(now + self.config.patience);
        self.spm_request_at = now + SPM_REQUEST_INTERVAL;
        Ok(())
    }

    fn note_window(&mut self, window: Range<u64>) {
        if window.start <= window.end {
            self.offered = self.offered.start.max(window.start)..self.offered.end.max(window.end);
            self.requests.remove_before(self.offered.start);
        }
    }

    fn on_data(&mut self, data: Data<'_>, now: Duration) {
        let near = self.offered.end;
        let sequence = widen(data.sequence, near);
        self.note_window(widen(data.trail, near).min(sequence)..sequence.saturating_add(1));
        if (self.next..self.limit()).contains(&sequence) {
            self.track(sequence, now);
            self.tracked = self.tracked.max(sequence + 1);
            self.requests.remove(sequence);
            self.held.entry(sequence).or_insert_with(|| Segment {
                bytes: Bytes::copy_from_slice(data.bytes),
                fragment: data.fragment,
            });
        }
    }

    fn limit(&self) -> u64 {
        self.next.saturating_add(self.config.max_packets as u64)
    }

    /// Of the packets before `end`, those that it has room to ask for and has not seen to.
    fn untracked(&self, end: u64) -> Range<u64> {
        self.tracked.max(self.offered.start)..end.min(self.limit())
    }

    fn track(&mut self, end: u64, now: Duration) {
        let gap = self.untracked(end);
        self.tracked = self.tracked.max(gap.end);
        self.requests.add(gap, now);
    }

    pub fn event(&mut self, now: Duration) -> Option<Event> {
        while self.ready.is_none() {
            if let Some(segment) = self.held.remove(&self.next) {
                self.ready = self.reassembly.add(self.next, segment);
                self.next += 1;
            } else if self.next < self.offered.start {
                let held = self.held.first_key_value().map_or(u64::MAX, |(first, _)| *first);
                self.next = held.min(self.offered.start);
                self.reassembly.abandon();
            } else {
                break;
            }
        }
        let intact = self.ready.as_ref().map(|(first, _)| *first).or(self.reassembly.first());
        let lost = self.reported..intact.unwrap_or(self.next);
        if !lost.is_empty() {
            self.reported = lost.end;
            Some(Event::Lost(lost))
        } else if let Some((first, bytes)) = self.ready.take() {
            self.reported = self.next;
            Some(Event::Message { sequences: first..self.next, bytes })
        } else {
            self.silent_at.take_if(|at| *at <= now).map(|_| Event::Silence)
        }
    }

    /// Writes the next datagram for the sender, if one is due.
    pub fn transmit(&mut self, datagram: &mut Vec<u8>, now: Duration) -> bool {
        self.track(self.offered.end, now);
        let session = self.config.session;
        if self.requests.deadline().is_some_and(|due| due <= now) {
            let sequences = self.requests.ask(now).into_iter().map(|it| it as u32).collect();
            session.write(Body::Nak(session.request(sequences)), datagram);
        } else if self.spm_request_at <= now {
            self.spm_request_at = now + SPM_REQUEST_INTERVAL;
            session.write(Body::SpmRequest, datagram);
        } else {
            return false;
        }
        true
    }

    pub fn deadline(&self) -> Duration {
        let others = self.requests.deadline().into_iter().chain(self.silent_at);
        others.fold(self.spm_request_at, Duration::min)
    }
}
