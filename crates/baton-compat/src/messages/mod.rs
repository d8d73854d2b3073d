//! Files of messages: those of dmpmqmsg and qload, and JSON Lines.
//!
//! Each format has a readable form of a message, which cannot say all that AMQP can. Where reading
//! that form would give other bytes, the file has the exact ones too: see [`view`].

mod events;
mod json;
mod lines;
pub(crate) mod mq;
mod qload;
mod tail;
pub(crate) mod view;

use std::fmt;
use std::io::{self, Read, Write};

use baton_model::Refusal;
use bytes::Bytes;

use crate::Location;
pub use events::render_event;
use lines::Lines;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Qload,
    JsonLines,
}

/// A message from a file.
#[derive(Debug)]
pub struct Loaded {
    /// As AMQP has it.
    pub encoded: Bytes,
    /// Where it begins.
    pub line: usize,
    /// Why some of it stays bytes.
    pub warning: Option<Refusal>,
}

/// What is wrong with a file.
#[derive(Debug, PartialEq, Eq)]
pub struct Fault {
    pub line: usize,
    pub cause: String,
}

impl Fault {
    pub(crate) fn new(line: usize, cause: impl fmt::Display) -> Self {
        Self { line, cause: cause.to_string() }
    }

    pub fn in_file(&self, file: &str) -> String {
        format!("{}: {}", Location { file: file.into(), line: self.line }, self.cause)
    }
}

impl Format {
    /// Writes what comes before the messages. Times are in milliseconds since 1970.
    pub fn begin(
        self,
        out: &mut dyn Write,
        manager: &str,
        queue: &str,
        now: i64,
    ) -> io::Result<()> {
        match self {
            Self::Qload => qload::begin(out, manager, queue, now),
            Self::JsonLines => Ok(()),
        }
    }

    /// Writes one encoded message.
    pub fn write(self, out: &mut dyn Write, encoded: &Bytes, now: i64) -> io::Result<()> {
        let parts = view::Parts::of(encoded).map_err(io::Error::other)?;
        match self {
            Self::Qload => qload::write(out, &parts, now),
            Self::JsonLines => json::write(out, &parts),
        }
    }
}

/// Reads either format, a message at a time.
pub struct Reader<R> {
    lines: Lines<R>,
    format: Option<Format>,
    now: i64,
}

impl<R: Read> Reader<R> {
    pub fn new(input: R, now: i64) -> Self {
        Self { lines: Lines::new(input), format: None, now }
    }

    /// That of the first line that is not blank. An empty file has none.
    pub fn format(&mut self) -> Result<Option<Format>, Fault> {
        if self.format.is_none() {
            self.format = self.lines.peek()?.map(|line| match line[0] {
                b'{' | b'[' => Format::JsonLines,
                _ => Format::Qload,
            });
        }
        Ok(self.format)
    }

    /// Gives `None` at the end of the file.
    pub fn read(&mut self) -> Result<Option<Loaded>, Fault> {
        match self.format()? {
            Some(Format::Qload) => qload::read(&mut self.lines, self.now),
            Some(Format::JsonLines) => json::read(&mut self.lines),
            None => Ok(None),
        }
    }
}

/// Whether an encoded message has a duplicate id.
pub fn has_dedup_id(encoded: &[u8]) -> bool {
    view::scan_head(encoded).is_ok_and(|scan| {
        matches!(scan.application_property(baton_model::wire::DEDUP_ID), Ok(Some(_)))
    })
}

/// What `max_length` limits, of a message of `size` bytes that begins with `head`.
pub fn body_length(head: &[u8], size: u64) -> u64 {
    let start = |scan: baton_amqp::Scan<'_>| {
        scan.first_contents().map_or(scan.body_offset as u64, |contents| contents.start)
    };
    size.saturating_sub(view::scan_head(head).map_or(0, start))
}

/// An encoded message without these application properties. All else keeps its bytes.
pub fn without_properties(encoded: &Bytes, names: &[&str]) -> Bytes {
    let Ok(scan) = view::scan_head(encoded) else { return encoded.clone() };
    let present = names.iter().filter(|name| scan.application_property(name) != Ok(None));
    let unset: Vec<_> = present.map(|name| (*name, baton_amqp::Value::Null)).collect();
    match baton_amqp::splice(encoded, &unset, false) {
        Ok(spliced) if !unset.is_empty() => {
            [&spliced.head, &encoded[spliced.rest_offset..]].concat().into()
        }
        _ => encoded.clone(),
    }
}
