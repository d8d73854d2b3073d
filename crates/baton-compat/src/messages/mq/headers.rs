//! The headers that may come before a body: MQDLH and MQRFH2.

use baton_amqp::{ApplicationProperties, Value};
use baton_model::address::Address;
use baton_model::{ReasonCode, wire};

use super::charset::{Charset, UTF_8};
use super::descriptor::{Descriptor, Field, fitted};

pub const DEAD_LETTER: &str = "MQDEAD";
pub const RFH2: &str = "MQHRF2";
const RFH2_FIXED_BYTES: usize = 36;
/// In a header's character set: that of the header itself.
const INHERIT: i32 = -2;
const NAME_BYTES: usize = 48;

const PUT_BY_TYPE: &str = "BATON_DLQ_PUT_APPL_TYPE";
/// The last fields of a dead-letter header, and their lengths.
const PUT_BY: [(&str, usize); 3] =
    [("BATON_DLQ_PUT_APPL_NAME", 28), ("BATON_DLQ_PUT_DATE", 8), ("BATON_DLQ_PUT_TIME", 8)];
/// All that stands for a dead-letter header.
pub const DEAD_LETTER_PROPERTIES: [&str; 7] = [
    wire::DLQ_REASON,
    wire::DLQ_SOURCE,
    wire::DLQ_DETAIL,
    PUT_BY_TYPE,
    PUT_BY[0].0,
    PUT_BY[1].0,
    PUT_BY[2].0,
];

fn is_little_endian(descriptor: &Descriptor) -> bool {
    descriptor.number(Field::Encoding) & 0xf == 2
}

/// Reads a header that a descriptor describes.
struct Cursor<'a> {
    rest: &'a [u8],
    is_little_endian: bool,
    charset: Charset,
}

impl<'a> Cursor<'a> {
    fn new(
        descriptor: &Descriptor,
        data: &'a [u8],
        id: &str,
        version: i32,
    ) -> Result<Self, String> {
        // A header's own text is plain, so any character set of ASCII's family will do.
        let charset = Charset::of(descriptor.number(Field::CharacterSet)).unwrap_or_else(|| {
            let is_ebcdic = data.first().is_some_and(|byte| !byte.is_ascii());
            Charset::of(500).filter(|_| is_ebcdic).unwrap_or(Charset::Latin1)
        });
        let mut cursor =
            Self { rest: data, is_little_endian: is_little_endian(descriptor), charset };
        match cursor.text(4)? == id && cursor.number()? == version {
            true => Ok(cursor),
            false => Err(format!("it does not begin with `{id} ` and version {version}")),
        }
    }

    fn bytes(&mut self, length: usize) -> Result<&'a [u8], String> {
        self.rest.split_off(..length).ok_or_else(|| "it is cut short".into())
    }

    fn number(&mut self) -> Result<i32, String> {
        let bytes = self.bytes(4)?;
        let number = i32::from_be_bytes([bytes[0], bytes[1], bytes[2], bytes[3]]);
        Ok(if self.is_little_endian { number.swap_bytes() } else { number })
    }

    fn length(&mut self) -> Result<usize, String> {
        self.number()?.try_into().map_err(|_| "it has a negative length".into())
    }

    fn text(&mut self, length: usize) -> Result<String, String> {
        let text = self.charset.decode(self.bytes(length)?).ok_or("its text is malformed")?;
        Ok(text.split('\0').next().unwrap_or_default().trim_end().to_owned())
    }

    /// Makes the descriptor describe what follows the header.
    fn describe_next(&mut self, descriptor: &mut Descriptor) -> Result<(), String> {
        descriptor.set_number(Field::Encoding, self.number()?);
        let ccsid = self.number()?;
        if ![0, INHERIT].contains(&ccsid) {
            descriptor.set_number(Field::CharacterSet, ccsid);
        }
        descriptor.set_text(Field::Format, &self.text(8)?);
        Ok(())
    }

    fn folder(&mut self, ccsid: i32) -> Result<String, String> {
        let length = self.length()?;
        let bytes = self.bytes(length)?;
        let text = match ccsid {
            1200 | 13488 | 17584 => {
                let units = bytes.chunks_exact(2).map(|it| u16::from_be_bytes([it[0], it[1]]));
                let units =
                    units.map(|it| if self.is_little_endian { it.swap_bytes() } else { it });
                char::decode_utf16(units).collect::<Result<_, _>>().ok()
            }
            _ => Charset::of(ccsid).and_then(|charset| charset.decode(bytes)),
        };
        text.ok_or_else(|| format!("a folder cannot be read in CCSID {ccsid}"))
    }
}

/// Gives the header's length and its folders. The descriptor then describes what follows.
pub fn read_rfh2(descriptor: &mut Descriptor, data: &[u8]) -> Result<(usize, Vec<String>), String> {
    let mut cursor = Cursor::new(descriptor, data, "RFH", 2)?;
    let length = cursor.length()?;
    cursor.describe_next(descriptor)?;
    let (_flags, ccsid) = (cursor.number()?, cursor.number()?);
    cursor.rest = data.get(RFH2_FIXED_BYTES..length).ok_or("its length is wrong")?;
    let mut folders = Vec::new();
    while !cursor.rest.is_empty() {
        folders.push(cursor.folder(ccsid)?);
    }
    Ok((length, folders))
}

/// Gives the header's length and its fields, likewise.
pub fn read_dead_letter(
    descriptor: &mut Descriptor,
    data: &[u8],
) -> Result<(usize, ApplicationProperties), String> {
    let mut cursor = Cursor::new(descriptor, data, "DLH", 1)?;
    let reason = ReasonCode(cursor.number()?.cast_unsigned());
    let source = match (cursor.text(NAME_BYTES)?, cursor.text(NAME_BYTES)?) {
        (queue, manager) if manager.is_empty() => queue,
        (queue, manager) => format!("queue://{manager}/{queue}"),
    };
    cursor.describe_next(descriptor)?;
    let mut fields = ApplicationProperties::new()
        .with(wire::DLQ_REASON, crate::dlq::reason_text(reason))
        .with(wire::DLQ_SOURCE, source);
    match cursor.number()? {
        0 => {}
        kind => fields.insert(PUT_BY_TYPE, kind),
    }
    for (name, length) in PUT_BY {
        let text = cursor.text(length)?;
        if !text.is_empty() {
            fields.insert(name, text);
        }
    }
    Ok((data.len() - cursor.rest.len(), fields))
}

/// Writes a header in UTF-8, and in the byte order of what follows it.
struct Writer {
    bytes: Vec<u8>,
    is_little_endian: bool,
}

impl Writer {
    fn new(descriptor: &Descriptor, id: &str, version: i32) -> Self {
        let mut writer = Self { bytes: Vec::new(), is_little_endian: is_little_endian(descriptor) };
        writer.text(id, 4);
        writer.number(version);
        writer
    }

    fn number(&mut self, number: i32) {
        let number = if self.is_little_endian { number.swap_bytes() } else { number };
        self.bytes.extend(number.to_be_bytes());
    }

    fn text(&mut self, text: &str, length: usize) {
        self.padded(&fitted(text, length), length);
    }

    fn padded(&mut self, text: &str, length: usize) {
        self.bytes.extend(text.bytes().chain(std::iter::repeat(b' ')).take(length));
    }

    /// Takes over what the descriptor says of the data, and has it describe this header.
    fn describe_next(&mut self, descriptor: &mut Descriptor, format: &str) {
        self.number(descriptor.number(Field::Encoding));
        self.number(descriptor.number(Field::CharacterSet));
        self.text(descriptor.text(Field::Format), 8);
        descriptor.set_number(Field::CharacterSet, UTF_8);
        descriptor.set_text(Field::Format, format);
    }
}

pub fn write_rfh2(descriptor: &mut Descriptor, folders: &[String]) -> Vec<u8> {
    let padded = |folder: &String| folder.len().next_multiple_of(4);
    let length: usize = folders.iter().map(|folder| 4 + padded(folder)).sum();
    let mut writer = Writer::new(descriptor, "RFH", 2);
    writer.number((RFH2_FIXED_BYTES + length) as i32);
    writer.describe_next(descriptor, RFH2);
    writer.number(0);
    writer.number(UTF_8);
    for folder in folders {
        writer.number(padded(folder) as i32);
        writer.padded(folder, padded(folder));
    }
    writer.bytes
}

/// Takes out of a dead letter's properties those that its header has.
pub fn take_dead_letter(properties: &mut ApplicationProperties) -> Option<ApplicationProperties> {
    crate::dlq::reason_in(properties)?;
    let names = DEAD_LETTER_PROPERTIES.into_iter().filter(|name| *name != wire::DLQ_DETAIL);
    let taken = names.filter_map(|name| Some((name.to_owned(), properties.remove(name)?)));
    Some(baton_amqp::Map(taken.collect()))
}

pub fn write_dead_letter(descriptor: &mut Descriptor, fields: &ApplicationProperties) -> Vec<u8> {
    let text = |name| fields.get(name).and_then(Value::as_str).unwrap_or_default();
    let source = Address::parse(text(wire::DLQ_SOURCE)).unwrap_or_default();
    let mut writer = Writer::new(descriptor, "DLH", 1);
    writer.number(crate::dlq::reason_in(fields).map_or(0, |reason| reason.0.cast_signed()));
    writer.text(source.name, NAME_BYTES);
    writer.text(source.queue_manager.unwrap_or_default(), NAME_BYTES);
    writer.describe_next(descriptor, DEAD_LETTER);
    writer.number(fields.get(PUT_BY_TYPE).and_then(Value::as_i64).unwrap_or(0) as i32);
    PUT_BY.into_iter().for_each(|(name, length)| writer.text(text(name), length));
    writer.bytes
}
