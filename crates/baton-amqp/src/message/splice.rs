//! Changing the sections before a message's body without touching the body.

use super::section::{EXPIRY_FIELD, SectionOrder};
use crate::codec::{code, descriptor, writer};
use crate::{DecodeError, Encode, Reader, Value};

const REPLY_TO_FIELD: usize = 4;

/// A changed message: `head`, then the original bytes from `rest_offset` on.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Spliced {
    /// The new sections before the body.
    pub head: Vec<u8>,
    /// Where the untouched rest starts in the original.
    pub rest_offset: usize,
}

/// Sets application properties, replacing those of the same names, and if `clear_expiry` nulls
/// `absolute-expiry-time`. A null value removes its property. Every other value keeps its original
/// encoding.
///
/// `stored` must hold all the sections before the body, and may stop anywhere after them.
pub fn splice(
    stored: &[u8],
    set: &[(&str, Value)],
    clear_expiry: bool,
) -> Result<Spliced, DecodeError> {
    rewrite(stored, set, clear_expiry.then_some((EXPIRY_FIELD, &Value::Null)))
}

/// Replaces the `reply-to` of a message that has one, in the same way.
pub fn with_reply_to(stored: &[u8], address: &str) -> Result<Spliced, DecodeError> {
    rewrite(stored, &[], Some((REPLY_TO_FIELD, &Value::from(address))))
}

/// `field` is an index in the properties section, and its new value.
fn rewrite(
    stored: &[u8],
    set: &[(&str, Value)],
    field: Option<(usize, &Value)>,
) -> Result<Spliced, DecodeError> {
    let reader = &mut Reader::new(stored);
    let mut order = SectionOrder::default();
    let mut head = Vec::with_capacity(256);
    let mut rest_offset = 0;
    let mut old_properties: &[u8] = &[code::NULL];
    loop {
        let section = match order.read(reader) {
            Ok(descriptor::DATA..) | Err(DecodeError::Truncated) => break,
            other => other?,
        };
        let contents = reader.raw_value()?;
        let end = stored.len() - reader.rest().len();
        match section {
            descriptor::PROPERTIES if let Some(field) = field => {
                write_with(&mut head, contents, field)?
            }
            descriptor::APPLICATION_PROPERTIES if !set.is_empty() => old_properties = contents,
            _ => head.extend_from_slice(&stored[rest_offset..end]),
        }
        rest_offset = end;
    }
    if !set.is_empty() {
        write_merged(&mut head, old_properties, set)?;
    }
    Ok(Spliced { head, rest_offset })
}

fn write_with(
    out: &mut Vec<u8>,
    properties: &[u8],
    (at, value): (usize, &Value),
) -> Result<(), DecodeError> {
    writer::descriptor(out, descriptor::PROPERTIES);
    Reader::new(properties).list(|reader, count| {
        let mut result = Ok(());
        writer::compound(out, code::LIST8, |out| {
            result = (0..count).try_for_each(|index| {
                let field = reader.raw_value()?;
                if index == at {
                    value.encode(out)
                } else {
                    out.extend_from_slice(field)
                }
                Ok(())
            });
            count
        });
        result
    })
}

fn write_merged(out: &mut Vec<u8>, old: &[u8], set: &[(&str, Value)]) -> Result<(), DecodeError> {
    writer::descriptor(out, descriptor::APPLICATION_PROPERTIES);
    let mut result = Ok(());
    writer::compound(out, code::MAP8, |out| {
        let mut entries = 0;
        result = Reader::new(old).map(|reader| {
            let (key, value) = (reader.raw_value()?, reader.raw_value()?);
            let name = Reader::new(key).text();
            if !set.iter().any(|(replaced, _)| name == Ok(replaced)) {
                out.extend_from_slice(key);
                out.extend_from_slice(value);
                entries += 1;
            }
            Ok(())
        });
        for (name, value) in set.iter().filter(|(_, value)| *value != Value::Null) {
            entries += 1;
            name.encode(out);
            value.encode(out);
        }
        entries * 2
    });
    result
}
