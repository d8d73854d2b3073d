//! Whether a file ends inside a message, as it may when its writer was killed.

use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};

use serde::de::IgnoredAny;

use super::Format;
use super::qload::{BEGIN, END};

const BLOCK_BYTES: u64 = 64 << 10;

impl Format {
    /// Where the last message begins, if it is cut short.
    pub fn torn_tail(self, file: &mut (impl Read + Seek)) -> io::Result<Option<u64>> {
        match self {
            Self::Qload => {
                let [begin, end] = [&BEGIN[..END.len()], END].map(|mark| format!("\n{mark}"));
                let last = find_last(file, &[begin.as_bytes(), end.as_bytes()])?;
                Ok(last.filter(|(_, mark)| *mark == begin.as_bytes()).map(|(at, _)| at + 1))
            }
            Self::JsonLines => {
                let start = find_last(file, &[b"\n", b"\r"])?.map_or(0, |(at, _)| at + 1);
                file.seek(SeekFrom::Start(start))?;
                let mut line = BufReader::new(file);
                let is_object = line.fill_buf()?.starts_with(b"{");
                let mut values =
                    serde_json::Deserializer::from_reader(line).into_iter::<IgnoredAny>();
                match values.next() {
                    Some(Err(error)) if error.is_io() => Err(error.into()),
                    Some(Err(_)) if is_object => Ok(Some(start)),
                    _ => Ok(None),
                }
            }
        }
    }
}

/// The last of any of these marks, which are all as long, and where it is.
fn find_last<'a>(
    file: &mut (impl Read + Seek),
    marks: &[&'a [u8]],
) -> io::Result<Option<(u64, &'a [u8])>> {
    let (width, mut end, mut block) = (marks[0].len(), file.seek(SeekFrom::End(0))?, Vec::new());
    while end > 0 {
        let start = end.saturating_sub(BLOCK_BYTES);
        file.seek(SeekFrom::Start(start))?;
        block.clear();
        // A mark may begin in this block and end in the next.
        file.by_ref().take(end - start + width as u64 - 1).read_to_end(&mut block)?;
        let found = block.windows(width).enumerate().rev().find_map(|(at, bytes)| {
            Some((start + at as u64, *marks.iter().find(|mark| **mark == bytes)?))
        });
        if found.is_some() {
            return Ok(found);
        }
        end = start;
    }
    Ok(None)
}
