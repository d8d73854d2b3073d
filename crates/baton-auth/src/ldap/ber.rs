//! As much of BER as LDAP uses: tags of one byte, and definite lengths.

pub const BOOLEAN: u8 = 0x01;
pub const INTEGER: u8 = 0x02;
pub const OCTETS: u8 = 0x04;
pub const ENUMERATED: u8 = 0x0a;
pub const SEQUENCE: u8 = 0x30;
pub const SET: u8 = 0x31;

const LONG_FORM: u8 = 0x80;

pub fn element(tag: u8, content: impl AsRef<[u8]>) -> Vec<u8> {
    let content = content.as_ref();
    let mut encoded = vec![tag];
    if content.len() < usize::from(LONG_FORM) {
        encoded.push(content.len() as u8);
    } else {
        let length = &content.len().to_be_bytes()[content.len().leading_zeros() as usize / 8..];
        encoded.push(LONG_FORM | length.len() as u8);
        encoded.extend(length);
    }
    encoded.extend(content);
    encoded
}

/// How many more bytes a length has, given its first.
pub fn length_tail(first: u8) -> Option<usize> {
    match first.checked_sub(LONG_FORM) {
        None => Some(0),
        Some(count @ 1..=4) => Some(count.into()),
        Some(_) => None,
    }
}

pub fn length(first: u8, tail: &[u8]) -> usize {
    match tail {
        [] => first.into(),
        _ => tail.iter().fold(0, |length, byte| length << 8 | usize::from(*byte)),
    }
}

/// Takes elements from the front of some content. `None` means that it is malformed.
pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    pub fn any(&mut self) -> Option<(u8, &'a [u8])> {
        let (&[tag, first], rest) = self.0.split_first_chunk()?;
        let (tail, rest) = rest.split_at_checked(length_tail(first)?)?;
        let (content, rest) = rest.split_at_checked(length(first, tail))?;
        self.0 = rest;
        Some((tag, content))
    }

    pub fn take(&mut self, expected: u8) -> Option<&'a [u8]> {
        self.any().and_then(|(tag, content)| (tag == expected).then_some(content))
    }

    pub fn number(&mut self, tag: u8) -> Option<u32> {
        let digits = self.take(tag).filter(|digits| (1..=4).contains(&digits.len()))?;
        Some(digits.iter().fold(0, |number, byte| number << 8 | u32::from(*byte)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lengths_read_back_and_a_cut_element_does_not() {
        for length in [0, 1, 127, 128, 255, 256, 65_535, 65_536] {
            let encoded = element(OCTETS, vec![7; length]);
            assert_eq!(Reader(&encoded).take(OCTETS).map(<[u8]>::len), Some(length));
            assert_eq!(Reader(&encoded[..encoded.len() - 1]).any(), None);
        }
    }

    #[test]
    fn the_padded_lengths_of_active_directory_are_read() {
        assert_eq!(Reader(&[INTEGER, 0x84, 0, 0, 0, 1, 49]).number(INTEGER), Some(49));
        assert_eq!(Reader(&[SEQUENCE, 0x80, 0, 0]).any(), None);
    }
}
