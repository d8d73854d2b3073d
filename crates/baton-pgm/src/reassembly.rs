//! Joining packets, taken in order, into messages.

use bytes::Bytes;

use crate::Fragment;
use crate::window::Segment;

/// The message whose fragments are arriving.
#[derive(Default)]
pub struct Reassembly {
    /// Its first sequence number, and its length.
    begun: Option<(u64, u32)>,
    bytes: Vec<u8>,
}

impl Reassembly {
    pub fn first(&self) -> Option<u64> {
        self.begun.map(|(first, _)| first)
    }

    pub fn held_bytes(&self) -> usize {
        self.bytes.len()
    }

    pub fn abandon(&mut self) {
        *self = Self::default();
    }

    /// Gives a whole message and its first sequence number. What does not fit together is dropped.
    pub fn add(&mut self, sequence: u64, segment: Segment) -> Option<(u64, Bytes)> {
        let Some(Fragment { first, offset, length }) = segment.fragment else {
            self.abandon();
            return Some((sequence, segment.bytes));
        };
        if offset == 0 {
            *self = Self { begun: Some((sequence, length)), bytes: Vec::new() };
        }
        let expected = self.begun.map(|(first, length)| (first as u32, self.bytes.len(), length));
        if expected != Some((first, offset as usize, length)) {
            self.abandon();
            return None;
        }
        self.bytes.reserve_exact(length as usize - self.bytes.len());
        self.bytes.extend_from_slice(&segment.bytes);
        let (first, _) = self.begun.take_if(|_| self.bytes.len() == length as usize)?;
        Some((first, std::mem::take(&mut self.bytes).into()))
    }
}
