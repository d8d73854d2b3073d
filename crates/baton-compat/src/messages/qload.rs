//! The lines of a dmpmqmsg or qload file.
//!
//! What Baton adds is in comments, which IBM's tools skip.

use std::io::{self, Read, Write};

use baton_model::limits::MAX_MESSAGE_LENGTH;
use baton_model::refusal::Printable;
use time::OffsetDateTime;

use super::lines::Lines;
use super::mq::{self, Descriptor, MqMessage};
use super::view::{Parts, View};
use super::{Fault, Loaded};

/// As dmpmqmsg has it.
const LINE_BYTES: usize = 25;
/// Leaves room for headers, and for text that is longer in its own character set.
const MAX_DATA_BYTES: usize = MAX_MESSAGE_LENGTH as usize + (16 << 20);
/// Followed by the time of writing. With [`END`], it shows that a message is whole.
pub(super) const BEGIN: &str = "* Baton begin";
const EXACT: &str = "* Baton amqp";
pub(super) const END: &str = "* Baton end";

pub fn begin(out: &mut dyn Write, manager: &str, queue: &str, now: i64) -> io::Result<()> {
    let at = OffsetDateTime::from_unix_timestamp(now / 1000).map_err(io::Error::other)?;
    let (weekday, month) = (at.weekday().to_string(), at.month().to_string());
    let ((hour, minute, second), day, year) = (at.to_hms(), at.day(), at.year());
    let created =
        format!("{weekday:.3} {month:.3} {day:2} {hour:02}:{minute:02}:{second:02} {year}");
    writeln!(out, "* DMPMQMSG Version:Baton-{} Created:{created}", env!("CARGO_PKG_VERSION"))?;
    writeln!(out, "* Qmgr  = {}\n* Queue = {}\n", Printable(manager), Printable(queue))
}

pub fn write(out: &mut dyn Write, parts: &Parts, now: i64) -> io::Result<()> {
    let (message, exact) = parts.show(|view| mq::export(view, now), |it| mq::import(it, now).0);
    writeln!(out, "{BEGIN} {now}")?;
    if let Some(exact) = exact {
        write_hex(out, EXACT, &exact)?;
    }
    for (key, value) in message.descriptor.lines() {
        writeln!(out, "A {key} {value}")?;
    }
    write_hex(out, "X", &message.data)?;
    writeln!(out, "{END}\n")
}

/// Writes at least one line.
fn write_hex(out: &mut dyn Write, prefix: &str, bytes: &[u8]) -> io::Result<()> {
    let mut digits = [0; 2 * LINE_BYTES];
    for run in bytes.chunks(LINE_BYTES).chain(bytes.is_empty().then_some(bytes)) {
        let digits = &mut digits[..2 * run.len()];
        hex::encode_to_slice(run, digits).map_err(io::Error::other)?;
        digits.make_ascii_uppercase();
        [prefix.as_bytes(), b" ", digits, b"\n"].iter().try_for_each(|it| out.write_all(it))?;
    }
    Ok(())
}

/// A message as far as it has been read.
#[derive(Default)]
struct Draft {
    /// Where it begins, or 0.
    line: usize,
    /// Present if Baton wrote it.
    written_at: Option<i64>,
    exact: Option<Vec<u8>>,
    descriptor: Option<Descriptor>,
    keys: Vec<&'static str>,
    data: Option<Vec<u8>>,
}

/// What a line means for the message before it.
#[derive(PartialEq)]
enum Step {
    Continues,
    Ends,
    BeginsAnother,
}

pub fn read(lines: &mut Lines<impl Read>, now: i64) -> Result<Option<Loaded>, Fault> {
    let mut draft = Draft::default();
    while let Some(line) = lines.peek()? {
        let step = match draft.take(line) {
            Ok(step) => step,
            Err(cause) => {
                let fault = Fault::new(lines.number(), cause);
                lines.consume();
                // A file that was cut short mostly ends in half a line.
                if draft.written_at.is_some() && lines.peek() == Ok(None) {
                    break;
                }
                return Err(fault);
            }
        };
        if draft.line == 0 && (draft.written_at.is_some() || draft.descriptor.is_some()) {
            draft.line = lines.number();
        }
        if step == Step::BeginsAnother {
            break;
        }
        lines.consume();
        if step == Step::Ends && draft.descriptor.is_some() {
            return draft.finish(now).map(Some);
        } else if step == Step::Ends {
            // Someone has deleted a message and left its comments.
            draft = Draft::default();
        }
    }
    if draft.written_at.is_some() {
        let cause = format!(
            "the message has no `{END}` line, so it was cut short while it was written or copied; \
             delete its lines to load the others"
        );
        return Err(Fault::new(draft.line, cause));
    }
    (draft.line > 0).then(|| draft.finish(now)).transpose()
}

impl Draft {
    fn take(&mut self, line: &[u8]) -> Result<Step, String> {
        let (kind, rest) = (line[0].to_ascii_uppercase(), &line[1..]);
        if kind == b'*' {
            return self.take_comment(line);
        } else if !b"ANXST".contains(&kind) || !rest.first().is_none_or(u8::is_ascii_whitespace) {
            let start = String::from_utf8_lossy(&line[..line.len().min(20)]);
            return Err(format!(
                "`{start}` begins no line of a dmpmqmsg file, which are `*`, `A`, `N`, `X`, `S` \
                 and `T`, and no JSON object"
            ));
        }
        match kind {
            b'A' | b'N' if self.data.is_some() => return Ok(Step::BeginsAnother),
            b'N' if self.descriptor.is_some() => return Ok(Step::BeginsAnother),
            b'N' => self.descriptor = Some(Descriptor::default()),
            b'A' => self.take_attribute(rest.trim_ascii_start())?,
            _ if self.descriptor.is_none() => {
                return Err("a message must begin with `A` lines, or with `N`".into());
            }
            _ => {
                let data = self.data.get_or_insert_default();
                match kind {
                    b'X' => read_hex(rest, data)?,
                    b'S' => read_string(rest.trim_ascii(), data)?,
                    _ => data.extend(rest.iter().skip(1).chain(b"\n")),
                }
                check_length(data)?;
            }
        }
        Ok(Step::Continues)
    }

    fn take_comment(&mut self, line: &[u8]) -> Result<Step, String> {
        let after = |marker: &str| {
            let (start, rest) = line.split_at_checked(marker.len())?;
            let is_word = rest.first().is_none_or(u8::is_ascii_whitespace);
            (is_word && start.eq_ignore_ascii_case(marker.as_bytes())).then_some(rest)
        };
        if let Some(time) = after(BEGIN) {
            if self.line > 0 {
                return Ok(Step::BeginsAnother);
            }
            let time = String::from_utf8_lossy(time).trim().parse();
            self.written_at = Some(time.map_err(|_| format!("`{BEGIN}` needs a number"))?);
        } else if let Some(digits) = after(EXACT) {
            if self.written_at.is_none() {
                return Err(format!("`{EXACT}` must follow `{BEGIN}`"));
            }
            let exact = self.exact.get_or_insert_default();
            read_hex(digits, exact)?;
            check_length(exact)?;
        } else if after(END).is_some() {
            return Ok(Step::Ends);
        }
        Ok(Step::Continues)
    }

    fn take_attribute(&mut self, line: &[u8]) -> Result<(), String> {
        let end = line.iter().position(u8::is_ascii_whitespace).unwrap_or(line.len());
        let (key, value) = (&line[..end], line.get(end + 1..).unwrap_or_default());
        let key = self.descriptor.get_or_insert_default().read(key, value)?;
        if self.keys.contains(&key) {
            return Err(format!("{key} is given twice, or the message above has no body"));
        }
        self.keys.push(key);
        Ok(())
    }

    fn finish(self, now: i64) -> Result<Loaded, Fault> {
        let Self { line, written_at, exact, descriptor, data, .. } = self;
        let Some((descriptor, data)) = descriptor.zip(data) else {
            return Err(Fault::new(line, "the message has no `X`, `S` or `T` line for its body"));
        };
        let now = written_at.unwrap_or(now);
        let (view, warning) = mq::import(&MqMessage { descriptor, data: data.into() }, now);
        let trip = |view: &View| mq::import(&mq::export(view, now), now).0;
        let encoded = (view.restore(exact.map(Into::into), trip))
            .map_err(|why| Fault::new(line, format!("its `{EXACT}` lines are damaged: {why}")))?;
        Ok(Loaded { encoded, line, warning })
    }
}

fn check_length(data: &[u8]) -> Result<(), String> {
    match data.len() > MAX_DATA_BYTES {
        true => Err(format!("the message is longer than {} MiB", MAX_MESSAGE_LENGTH >> 20)),
        false => Ok(()),
    }
}

/// A preview of the text, in angle brackets, may follow the digits.
fn read_hex(line: &[u8], out: &mut Vec<u8>) -> Result<(), String> {
    let digits = line.split(|byte| *byte == b'<').next().unwrap_or_default().trim_ascii();
    let start = out.len();
    out.resize(start + digits.len() / 2, 0);
    hex::decode_to_slice(digits, &mut out[start..])
        .map_err(|why| format!("the line is not pairs of hexadecimal digits: {why}"))
}

fn read_string(line: &[u8], out: &mut Vec<u8>) -> Result<(), String> {
    let Some(quoted) = line.strip_prefix(b"\"") else {
        out.extend_from_slice(line);
        return Ok(());
    };
    let mut bytes = quoted.iter().copied();
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' if bytes.len() == 0 => return Ok(()),
            b'"' => return Err("text follows the closing quote; write ~\" for a quote".into()),
            b'~' => out.push(
                (bytes.next().filter(|next| b"\"~".contains(next)))
                    .ok_or("`~` must be followed by `\"` or `~`")?,
            ),
            _ => out.push(byte),
        }
    }
    Err("the text has no closing quote".into())
}
