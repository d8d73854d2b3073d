//! Text that comes in pieces, which may be cut inside a character.

use std::borrow::Cow;

/// Moves the cuts between pieces to the ends of characters.
#[derive(Default)]
pub struct Aligner {
    /// The start of a character that the next piece may finish.
    held: Vec<u8>,
}

impl Aligner {
    /// What was held back and then `piece`, without an unfinished last character.
    pub fn align<'a>(&mut self, piece: &'a [u8]) -> Cow<'a, [u8]> {
        let mut joined = match self.held.is_empty() {
            true => Cow::Borrowed(piece),
            false => Cow::Owned([&std::mem::take(&mut self.held), piece].concat()),
        };
        let is_unfinished = |start: &usize| {
            str::from_utf8(&joined[*start..])
                .is_err_and(|error| error.valid_up_to() == 0 && error.error_len().is_none())
        };
        if let Some(start) = (joined.len().saturating_sub(3)..joined.len()).find(is_unfinished) {
            self.held = joined[start..].to_vec();
            match &mut joined {
                Cow::Borrowed(bytes) => *bytes = &bytes[..start],
                Cow::Owned(bytes) => bytes.truncate(start),
            }
        }
        joined
    }

    /// What is held back. At the end of valid text, that is nothing.
    pub fn held(&self) -> &[u8] {
        &self.held
    }
}

/// Tells whether pieces make valid UTF-8.
#[derive(Default)]
pub struct Validator {
    aligner: Aligner,
    has_failed: bool,
}

impl Validator {
    /// Takes the next piece, and tells whether the text may still turn out valid.
    pub fn push(&mut self, piece: &[u8]) -> bool {
        self.has_failed = self.has_failed || str::from_utf8(&self.aligner.align(piece)).is_err();
        !self.has_failed
    }

    /// Whether the text is valid if it ends here.
    pub fn is_valid(&self) -> bool {
        !self.has_failed && self.aligner.held.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cuts_change_neither_the_bytes_nor_the_verdict() {
        let text = "aé€𝄞z𝄞".as_bytes();
        for bytes in [text, &text[..text.len() - 1], &text[2..], b"a\xe2\x82z", b"\xff\xf0"] {
            for size in 1..=bytes.len() {
                let (mut aligner, mut validator) = (Aligner::default(), Validator::default());
                let mut aligned = Vec::new();
                for piece in bytes.chunks(size) {
                    aligned.extend_from_slice(&aligner.align(piece));
                    validator.push(piece);
                }
                assert_eq!([&aligned, aligner.held()].concat(), bytes);
                assert_eq!(validator.is_valid(), str::from_utf8(bytes).is_ok());
            }
        }
    }
}
