//! The passwords that were right lately.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use ring::hmac;

const LIFETIME: Duration = Duration::from_secs(300);
const MOST: usize = 1024;

/// A keyed hash of a password with its verifier. A new password has a new salt, and so no old mark.
#[derive(PartialEq, Eq, Hash)]
pub struct Mark(Vec<u8>);

pub struct Recent {
    secret: [u8; 32],
    marks: Mutex<HashMap<Mark, Instant>>,
}

impl Recent {
    pub fn new(secret: [u8; 32]) -> Self {
        Self { secret, marks: Mutex::default() }
    }

    pub fn mark(&self, verifier: &str, password: &str) -> Mark {
        let key = hmac::Key::new(hmac::HMAC_SHA256, &self.secret);
        Mark(hmac::sign(&key, format!("{verifier}\0{password}").as_bytes()).as_ref().to_vec())
    }

    pub fn has(&self, mark: &Mark) -> bool {
        self.marks.lock().get(mark).is_some_and(|since| since.elapsed() < LIFETIME)
    }

    pub fn add(&self, mark: Mark) {
        let mut marks = self.marks.lock();
        marks.retain(|_, since| since.elapsed() < LIFETIME);
        if marks.len() < MOST {
            marks.insert(mark, Instant::now());
        }
    }
}
