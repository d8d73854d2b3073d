//! Numbers every message, and checks that each arrives exactly once.

use std::cell::{Cell, RefCell};
use std::time::Instant;

use baton_client::Message;

use super::Result;
use super::stopwatch::Stopwatch;

const NUMBER_BYTES: usize = size_of::<u64>();

pub struct Ledger {
    body: Vec<u8>,
    persistent: bool,
    issued: Cell<u64>,
    received: Cell<u64>,
    overtakes: Cell<u64>,
    /// One bit for each number.
    seen: RefCell<Vec<u64>>,
    pub stopwatch: Option<RefCell<Stopwatch>>,
}

impl Ledger {
    pub fn new(size: usize, persistent: bool) -> Self {
        Self {
            body: noise(size),
            persistent,
            issued: Cell::new(0),
            received: Cell::new(0),
            overtakes: Cell::new(0),
            seen: RefCell::default(),
            stopwatch: None,
        }
    }

    /// Does nothing unless messages are being timed.
    pub fn with_stopwatch(&self, act: impl FnOnce(&mut Stopwatch, Instant)) {
        if let Some(watch) = &self.stopwatch {
            act(&mut watch.borrow_mut(), Instant::now());
        }
    }

    pub fn issued(&self) -> u64 {
        self.issued.get()
    }

    pub fn received(&self) -> u64 {
        self.received.get()
    }

    pub fn outstanding(&self) -> u64 {
        self.issued() - self.received()
    }

    /// The next message to send. Its body starts with its number.
    pub fn issue(&self) -> Message {
        let number = self.issued.replace(self.issued() + 1);
        if number.is_multiple_of(64) {
            self.seen.borrow_mut().push(0);
        }
        self.with_stopwatch(|watch, now| watch.start_below(number + 1, now));
        let mut body = self.body.clone();
        body[..NUMBER_BYTES].copy_from_slice(&number.to_le_bytes());
        let message = Message::bytes(body);
        if self.persistent { message } else { message.with_persistence(false) }
    }

    /// The number of a message that was issued here and is unchanged.
    pub fn number_of(&self, message: &Message) -> Result<u64> {
        (message.as_bytes().and_then(<[u8]>::split_first_chunk))
            .filter(|(_, rest)| **rest == self.body[NUMBER_BYTES..])
            .map(|(number, _)| u64::from_le_bytes(*number))
            .filter(|number| *number < self.issued())
            .ok_or_else(|| {
                "a message arrived that this run did not send, or that was altered".into()
            })
    }

    /// Crosses a message off, and gives its number.
    pub fn receive(&self, message: &Message) -> Result<u64> {
        self.cross_off(self.number_of(message)?)
    }

    pub fn cross_off(&self, number: u64) -> Result<u64> {
        let (word, bit) = (&mut self.seen.borrow_mut()[(number / 64) as usize], 1 << (number % 64));
        if *word & bit != 0 {
            return Err(format!("message {number} arrived twice").into());
        }
        *word |= bit;
        self.with_stopwatch(|watch, now| watch.stop(number, now));
        self.received.set(self.received() + 1);
        Ok(number)
    }

    /// Crosses off a message that should be the oldest outstanding one, and counts it if it is not.
    pub fn receive_in_order(&self, message: &Message) -> Result<()> {
        let expected = self.received();
        let is_early = self.receive(message)? > expected;
        self.overtakes.set(self.overtakes() + u64::from(is_early));
        Ok(())
    }

    pub fn overtakes(&self) -> u64 {
        self.overtakes.get()
    }
}

/// Bytes that no broker or virtual disk can compress away.
pub fn noise(size: usize) -> Vec<u8> {
    let mut state = 1_u64;
    let mut next = || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        state.to_be_bytes()[0]
    };
    (0..size).map(|_| next()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repeat_is_caught_and_a_loss_stays_outstanding() {
        let ledger = Ledger::new(16, true);
        let messages: Vec<_> = (0..130).map(|_| ledger.issue()).collect();
        for message in &messages[1..] {
            ledger.receive(message).unwrap();
        }
        let error = ledger.receive(&messages[129]).unwrap_err();
        assert_eq!(error.to_string(), "message 129 arrived twice");
        assert_eq!(ledger.outstanding(), 1);
    }

    #[test]
    fn overtaking_is_caught() {
        let ledger = Ledger::new(8, true);
        let [first, second, third] = [(); 3].map(|()| ledger.issue());
        [second, first, third].iter().for_each(|next| ledger.receive_in_order(next).unwrap());
        assert_eq!(ledger.overtakes(), 1);
    }

    #[test]
    fn a_foreign_or_altered_message_is_caught() {
        let ledger = Ledger::new(16, true);
        let mut altered = ledger.issue().as_bytes().unwrap().to_vec();
        altered[15] ^= 1;
        for message in [Message::text("stray"), Message::bytes(altered), Message::bytes(noise(16))]
        {
            assert!(ledger.receive(&message).is_err());
        }
    }
}
