//! A daemon gives a client its own publications back, if it listens to their subjects, with nothing
//! to say whose they are.
//!
//! So each is remembered until the receipt that follows it, and one arrival with the same bytes is
//! taken for it. If that was really another client's twin, the echo then stands in for the twin.
//! A marker field would do too, but applications would see it, and copy it into what they send.

use std::collections::VecDeque;

use xxhash_rust::xxh3::Xxh3Default;

use crate::Publication;

#[derive(Debug, Default)]
pub struct Echoes {
    /// The next receipt's number, and a hash of the publication.
    expected: VecDeque<(u64, u128)>,
}

impl Echoes {
    pub fn expect(&mut self, publication: &Publication, before_receipt: u64) {
        self.expected.push_back((before_receipt, hash(publication)));
    }

    /// Whether this is an echo, which is then no longer expected.
    pub fn take(&mut self, publication: &Publication) -> bool {
        if self.expected.is_empty() {
            return false;
        }
        let heard = hash(publication);
        let index = self.expected.iter().position(|(_, sent)| *sent == heard);
        index.and_then(|index| self.expected.remove(index)).is_some()
    }

    pub fn forget_up_to(&mut self, receipt: u64) {
        self.expected.retain(|(before, _)| *before > receipt);
    }
}

fn hash(Publication { subject, reply, data }: &Publication) -> u128 {
    let mut hasher = Xxh3Default::new();
    let reply = reply.as_deref().unwrap_or_default();
    for part in [subject.as_str().as_bytes(), &[0], reply.as_bytes(), &[0], data] {
        hasher.update(part);
    }
    hasher.digest128()
}
