//! The temporary destinations that exports have named for replies, each under an inbox's number.

use std::collections::{HashMap, VecDeque};

use baton_model::address::Kind;

/// The oldest is then forgotten.
const MAX_DESTINATIONS: usize = 16_384;

#[derive(Default)]
pub struct Replies {
    numbers: HashMap<String, u64>,
    /// In order of number, from `forgotten`.
    destinations: VecDeque<(Kind, String)>,
    forgotten: u64,
}

impl Replies {
    pub fn number_for(&mut self, kind: Kind, name: &str) -> u64 {
        if let Some(number) = self.numbers.get(name) {
            return *number;
        }
        let number = self.forgotten + self.destinations.len() as u64;
        if self.destinations.len() == MAX_DESTINATIONS
            && let Some((_, oldest)) = self.destinations.pop_front()
        {
            self.numbers.remove(&oldest);
            self.forgotten += 1;
        }
        self.numbers.insert(name.to_owned(), number);
        self.destinations.push_back((kind, name.to_owned()));
        number
    }

    pub fn destination(&self, number: u64) -> Option<(Kind, String)> {
        self.destinations.get(usize::try_from(number.checked_sub(self.forgotten)?).ok()?).cloned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_forgotten_number_is_never_given_to_another() {
        let mut replies = Replies::default();
        for number in 0..=MAX_DESTINATIONS as u64 {
            assert_eq!(replies.number_for(Kind::Queue, &number.to_string()), number);
        }
        assert_eq!(replies.destination(0), None);
        assert_eq!(replies.destination(1), Some((Kind::Queue, "1".to_owned())));
        assert_eq!(replies.number_for(Kind::Queue, "1"), 1);
        assert_eq!(replies.number_for(Kind::Queue, "0"), MAX_DESTINATIONS as u64 + 1);
    }
}
