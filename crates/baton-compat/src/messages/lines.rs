//! The lines of a file that may be too long to hold, and whose bytes may be in any character set.

use std::io::{BufRead, BufReader, ErrorKind, Read};

use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};

use super::Fault;

/// Has room for the longest message in base64.
pub const MAX_LINE_BYTES: usize = 768 << 20;
const BUFFER_BYTES: usize = 64 << 10;
/// DOS editors end a file with it.
const CONTROL_Z: &[u8] = b"\x1a";

pub struct Lines<R> {
    input: BufReader<DecodeReaderBytes<R, Vec<u8>>>,
    /// Empty once it has been consumed.
    line: Vec<u8>,
    number: usize,
    ended_with_return: bool,
}

impl<R: Read> Lines<R> {
    pub fn new(input: R) -> Self {
        let input =
            DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input);
        let input = BufReader::with_capacity(BUFFER_BYTES, input);
        Self { input, line: Vec::new(), number: 0, ended_with_return: false }
    }

    /// That of the line that was last seen.
    pub fn number(&self) -> usize {
        self.number
    }

    /// The next line that is not blank, without its indentation and its ending.
    pub fn peek(&mut self) -> Result<Option<&[u8]>, Fault> {
        while matches!(self.line.trim_ascii(), b"" | CONTROL_Z) {
            self.consume();
            if !self.read_line()? {
                return Ok(None);
            }
        }
        Ok(Some(self.line.trim_ascii_start()))
    }

    pub fn consume(&mut self) {
        self.line.clear();
        self.line.shrink_to(BUFFER_BYTES);
    }

    /// Gives false at the end of the file.
    fn read_line(&mut self) -> Result<bool, Fault> {
        let number = self.number + 1;
        loop {
            let buffer = match self.input.fill_buf() {
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                Err(error) => return Err(Fault::new(0, format!("it cannot be read: {error}"))),
                Ok([]) if self.line.is_empty() => return Ok(false),
                Ok([]) => break,
                Ok(buffer) => buffer,
            };
            if std::mem::take(&mut self.ended_with_return) && buffer[0] == b'\n' {
                self.input.consume(1);
                continue;
            }
            let end = buffer.iter().position(|byte| matches!(byte, b'\n' | b'\r' | 0));
            let (length, ending) = end.map_or((buffer.len(), None), |at| (at, Some(buffer[at])));
            if ending == Some(0) {
                let cause = "it has a NUL, so it is no file of messages, or it is UTF-16 without \
                             a byte-order mark";
                return Err(Fault::new(number, cause));
            } else if self.line.len() + length > MAX_LINE_BYTES {
                let cause = format!("the line is longer than {} MiB", MAX_LINE_BYTES >> 20);
                return Err(Fault::new(number, cause));
            }
            self.line.extend_from_slice(&buffer[..length]);
            self.input.consume(length + usize::from(ending.is_some()));
            if ending.is_some() {
                self.ended_with_return = ending == Some(b'\r');
                break;
            }
        }
        self.number = number;
        Ok(true)
    }
}
