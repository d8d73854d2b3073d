//! A map whose keys arrive in order, and mostly leave in order.

use std::collections::VecDeque;

/// Unlike a hash table, it touches memory in sequence.
pub struct Ascending<K, V> {
    /// One that is removed from the middle leaves a gap, until gaps are the greater part.
    slots: VecDeque<(K, Option<V>)>,
    len: usize,
}

impl<K, V> Default for Ascending<K, V> {
    fn default() -> Self {
        Self { slots: VecDeque::new(), len: 0 }
    }
}

impl<K: Ord, V> Ascending<K, V> {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn values(&self) -> impl Iterator<Item = &V> {
        self.slots.iter().filter_map(|(_, value)| value.as_ref())
    }

    pub fn push(&mut self, key: K, value: V) {
        debug_assert!(self.slots.back().is_none_or(|(last, _)| *last < key));
        self.slots.push_back((key, Some(value)));
        self.len += 1;
    }

    pub fn remove(&mut self, key: &K) -> Option<V> {
        let index = match self.slots.front()? {
            (first, _) if first == key => 0,
            _ => self.slots.binary_search_by(|(other, _)| other.cmp(key)).ok()?,
        };
        let value = self.slots[index].1.take()?;
        self.len -= 1;
        while self.slots.pop_front_if(|(_, value)| value.is_none()).is_some() {}
        if self.slots.len() > 2 * self.len {
            self.slots.retain(|(_, value)| value.is_some());
        }
        Some(value)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn it_agrees_with_a_plain_map_and_stays_small() {
        for stride in [1, 7, 31, 96] {
            let (mut ascending, mut plain) = (Ascending::default(), BTreeMap::new());
            for key in 100..3000_u64 {
                ascending.push(key, -key.cast_signed());
                plain.insert(key, -key.cast_signed());
                for back in [key * stride % 97, key / 3 * stride % 89] {
                    assert_eq!(ascending.remove(&(key - back)), plain.remove(&(key - back)));
                }
                assert!(ascending.values().eq(plain.values()) && ascending.len() == plain.len());
                assert!(ascending.slots.len() <= 2 * plain.len());
            }
        }
    }
}
