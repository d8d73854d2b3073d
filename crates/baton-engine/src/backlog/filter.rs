//! The index of message and correlation ids: a Bloom filter for each page.

use baton_model::keys::{IdKey, Keys};

/// With both ids on every message, about one page in 7,000 is read in vain.
const WORDS: usize = 320;
const PROBES: u64 = 8;

pub struct IdFilter([u64; WORDS]);

fn bits(id: IdKey) -> impl Iterator<Item = (usize, u64)> {
    let seed = match id {
        IdKey::Message(key) => u64::from(key),
        IdKey::Correlation(key) => u64::from(key) << 32,
    };
    (1..=PROBES).map(move |probe| {
        let mixed = (seed ^ seed >> 29).wrapping_add(probe).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let mixed = (mixed ^ mixed >> 32).wrapping_mul(0xD6E8_FEB8_6659_FD93) >> 32;
        let bit = (mixed * (WORDS as u64 * 64)) >> 32;
        (bit as usize / 64, 1 << (bit % 64))
    })
}

impl IdFilter {
    pub fn new() -> Self {
        Self([0; WORDS])
    }

    pub fn add(&mut self, keys: Keys) {
        keys.ids().into_iter().flat_map(bits).for_each(|(word, bit)| self.0[word] |= bit);
    }

    pub fn may_have(&self, id: IdKey) -> bool {
        bits(id).all(|(word, bit)| self.0[word] & bit != 0)
    }
}

#[cfg(test)]
mod tests {
    use baton_model::keys::id_key;

    use super::*;

    #[test]
    fn a_full_page_admits_all_its_ids_and_hardly_any_other() {
        let key = |n: u32| id_key(&n.to_string());
        let mut filter = IdFilter::new();
        (0..512).for_each(|n| {
            filter.add(Keys { message_id: key(n), correlation_id: key(n + 512), group: 0 });
        });
        assert!((0..512).all(|n| filter.may_have(IdKey::Message(key(n)))));
        assert!((512..1024).all(|n| filter.may_have(IdKey::Correlation(key(n)))));
        let mistakes = (1024..101_024).filter(|n| filter.may_have(IdKey::Correlation(key(*n))));
        assert!(mistakes.count() < 30);
    }
}
