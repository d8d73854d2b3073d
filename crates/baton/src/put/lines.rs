//! Splits input into lines, as editors and other systems save them.

use std::io::{self, BufRead, Cursor, Read};

use baton_model::limits::MAX_MESSAGE_LENGTH;

use super::input::within_limit;

const UTF8_MARK: &[u8] = b"\xef\xbb\xbf";

pub struct Lines {
    input: Box<dyn BufRead + Send>,
    /// Only LF is special, and no byte but that is dropped.
    is_binary: bool,
    is_at_start: bool,
    ending: u8,
}

impl Lines {
    pub fn new(input: impl BufRead + Send + 'static, is_binary: bool) -> Self {
        Self { input: Box::new(input), is_binary, is_at_start: true, ending: b'\n' }
    }

    fn read(&mut self) -> io::Result<Option<Vec<u8>>> {
        let mut line = self.read_with_ending()?;
        if std::mem::take(&mut self.is_at_start) && !self.is_binary {
            line = self.settle_format(line)?;
        }
        if line.is_empty() {
            return Ok(None);
        }
        line.pop_if(|last| *last == self.ending);
        line.pop_if(|last| *last == b'\r' && !self.is_binary);
        within_limit(line).map(Some)
    }

    fn read_with_ending(&mut self) -> io::Result<Vec<u8>> {
        let mut line = Vec::new();
        self.input.by_ref().take(MAX_MESSAGE_LENGTH + 2).read_until(self.ending, &mut line)?;
        Ok(line)
    }

    /// Learns the encoding and the line ending from the first line, and returns it decoded.
    fn settle_format(&mut self, first: Vec<u8>) -> io::Result<Vec<u8>> {
        let first = match first[..] {
            [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => return Err(unreadable("is UTF-32")),
            [0xff, 0xfe, ..] => self.decode_utf16(first, u16::from_le_bytes)?,
            [0xfe, 0xff, ..] => self.decode_utf16(first, u16::from_be_bytes)?,
            [0, _, 0, ..] | [_, 0, _, 0, ..] | [_, 0, b'\n'] | [0, b'\n'] => {
                return Err(unreadable("looks like UTF-16 without a byte-order mark"));
            }
            _ => first.strip_prefix(UTF8_MARK).unwrap_or(&first).to_vec(),
        };
        // Input with no LF at all ends its lines, if it has several, with CR.
        if first.ends_with(b"\n") || !first.contains(&b'\r') {
            return Ok(first);
        }
        self.ending = b'\r';
        self.start_again(within_limit(first)?)
    }

    fn decode_utf16(&mut self, mut all: Vec<u8>, unit: fn([u8; 2]) -> u16) -> io::Result<Vec<u8>> {
        self.input.read_to_end(&mut all)?;
        let (pairs, odd_byte) = all[2..].as_chunks();
        let text: Result<String, _> = char::decode_utf16(pairs.iter().copied().map(unit)).collect();
        match text {
            Ok(text) if odd_byte.is_empty() => self.start_again(text.into_bytes()),
            _ => Err(unreadable("is marked as UTF-16, but is not valid UTF-16")),
        }
    }

    fn start_again(&mut self, whole_input: Vec<u8>) -> io::Result<Vec<u8>> {
        self.input = Box::new(Cursor::new(whole_input));
        self.read_with_ending()
    }
}

impl Iterator for Lines {
    type Item = io::Result<Vec<u8>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read().transpose()
    }
}

fn unreadable(why: &str) -> io::Error {
    io::Error::other(format!("it {why}. Save it as UTF-8, or keep its bytes with --binary."))
}
