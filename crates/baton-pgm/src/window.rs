//! What a sender keeps for repairs.

use std::collections::VecDeque;
use std::time::Duration;

use bytes::Bytes;

use crate::Fragment;

/// One packet's part of a message.
pub struct Segment {
    pub bytes: Bytes,
    pub fragment: Option<Fragment>,
}

impl Segment {
    /// With what keeping it costs, so that empty messages are bounded too.
    pub fn weight(&self) -> usize {
        self.bytes.len() + size_of::<Sent>()
    }
}

pub struct Sent {
    pub segment: Segment,
    at: Duration,
    pub repaired_at: Option<Duration>,
}

pub struct Window {
    /// The sequence number of the oldest.
    pub trail: u64,
    sent: VecDeque<Sent>,
    weight: usize,
}

impl Window {
    pub fn new(first: u64) -> Self {
        Self { trail: first, sent: VecDeque::new(), weight: 0 }
    }

    /// The sequence number after the newest.
    pub fn end(&self) -> u64 {
        self.trail + self.sent.len() as u64
    }

    pub fn push(&mut self, segment: Segment, now: Duration) {
        self.weight += segment.weight();
        self.sent.push_back(Sent { segment, at: now, repaired_at: None });
    }

    pub fn get(&mut self, sequence: u64) -> Option<&mut Sent> {
        self.sent.get_mut(usize::try_from(sequence.checked_sub(self.trail)?).ok()?)
    }

    /// Forgets what was sent before `since`, and the oldest beyond `most_bytes`.
    pub fn trim(&mut self, since: Duration, most_bytes: usize) {
        while let Some(old) = self.sent.pop_front_if(|it| it.at < since || self.weight > most_bytes)
        {
            self.weight -= old.segment.weight();
            self.trail += 1;
        }
        if self.sent.len() < self.sent.capacity() / 8 {
            self.sent.shrink_to(2 * self.sent.len());
        }
    }
}
