//! Checking an encoded message and finding its sections, without allocating.

use std::ops::Range;

use super::section::SectionOrder;
use super::{Header, Properties};
use crate::codec::composite::read_fields;
use crate::codec::{code, descriptor};
use crate::{Decode, DecodeError, Reader, Timestamp, Value};

/// What a broker needs to know about an encoded message.
///
/// Offsets count from the start of the scanned bytes. A section's range includes its descriptor.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Scan<'a> {
    /// The header, or its defaults if there is none.
    pub header: Header,
    /// Where the header and delivery-annotations end. The rest travels on unchanged.
    pub stored_offset: usize,
    /// The delivery-annotations section.
    pub delivery_annotations: Option<Range<usize>>,
    /// The message-annotations section.
    pub message_annotations: Option<Range<usize>>,
    /// The properties section.
    pub properties: Option<Range<usize>>,
    /// The application-properties section.
    pub application_properties: Option<Range<usize>>,
    /// Where those sections end and the body, if any, starts.
    pub body_offset: usize,
    /// The `to` property.
    pub to: Option<&'a str>,
    /// The `reply-to` property.
    pub reply_to: Option<&'a str>,
    /// The `absolute-expiry-time` property.
    pub absolute_expiry_time: Option<Timestamp>,
    /// The `group-id` property, if it is text.
    pub group_id: Option<&'a str>,
    /// The `message-id` and `correlation-id` properties, still encoded.
    ids: [Option<&'a [u8]>; 2],
    bytes: &'a [u8],
}

/// A message id or correlation id.
#[derive(Debug, Clone, PartialEq)]
pub enum Id<'a> {
    /// A string.
    Text(&'a str),
    /// An unsigned long, a UUID or a binary, if the sender keeps to the standard.
    Other(Value),
}

/// A value that has not been decoded.
#[derive(Debug, Clone, Copy)]
pub struct Encoded<'a>(&'a [u8]);

impl<'a> Encoded<'a> {
    /// The value, or null if it is malformed.
    pub fn decode(self) -> Value {
        Value::read(&mut Reader::new(self.0)).unwrap_or(Value::Null)
    }

    /// Its bytes, if it is a binary.
    pub fn binary(self) -> Option<&'a [u8]> {
        Reader::new(self.0).binary().ok()
    }
}

/// The sections that are maps with names as keys.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Keyed {
    /// For the next hop only.
    DeliveryAnnotations,
    /// For every hop.
    MessageAnnotations,
    /// The application's own.
    ApplicationProperties,
}

/// Checks the order and structure of a message's sections and finds those before the body.
///
/// Unless `complete`, `bytes` is only the start of the message. It may then stop anywhere after
/// the application-properties or after the descriptor of the first body section. Stopping earlier
/// is an error, since a section that the caller relies on might follow.
#[inline]
pub fn scan(bytes: &[u8], complete: bool) -> Result<Scan<'_>, DecodeError> {
    let mut scan = Scan { bytes, ..Scan::default() };
    let mut order = SectionOrder::default();
    let result = scan.read_sections(&mut order);
    if !complete && matches!(result, Ok(()) | Err(DecodeError::Truncated)) {
        if order.last() >= descriptor::DATA || scan.application_properties.is_some() {
            return Ok(scan);
        }
        return Err(DecodeError::BodyNotReached);
    }
    result.map(|()| scan)
}

/// The part of a [`scan`] that reads only the header and any delivery-annotations: the header, and
/// where they end.
#[inline]
pub fn scan_front(bytes: &[u8]) -> Result<(Header, usize), DecodeError> {
    let (mut header, mut reader) = (Header::default(), Reader::new(bytes));
    let mut order = SectionOrder::default();
    while !reader.rest().is_empty() {
        let start = bytes.len() - reader.rest().len();
        match order.read(&mut reader)? {
            descriptor::HEADER => header = Header::read_list(&mut reader)?,
            descriptor::DELIVERY_ANNOTATIONS => reader.map(|reader| reader.skip_many(2))?,
            _ => return Ok((header, start)),
        }
    }
    Ok((header, bytes.len()))
}

impl<'a> Scan<'a> {
    /// For a body that begins with binary or a string: where those bytes lie, going by their
    /// announced length. They may reach past the end of an incomplete message.
    pub fn first_contents(&self) -> Option<Range<u64>> {
        let mut reader = Reader::new(self.bytes.get(self.body_offset..)?);
        reader.descriptor().ok()?;
        let (preamble, length) = match *reader.rest() {
            [code::BINARY8 | code::STRING8, length, ..] => (2, length.into()),
            [code::BINARY32 | code::STRING32, a, b, c, d, ..] => {
                (5, u32::from_be_bytes([a, b, c, d]))
            }
            _ => return None,
        };
        let start = (self.bytes.len() - reader.rest().len() + preamble) as u64;
        Some(start..start + u64::from(length))
    }

    /// Decodes the properties section, or gives its defaults if there is none.
    pub fn decode_properties(&self) -> Result<Properties, DecodeError> {
        let section = self.properties.clone().and_then(|range| self.bytes.get(range));
        section
            .map_or_else(|| Ok(Properties::default()), |it| Properties::read(&mut Reader::new(it)))
    }

    /// The `message-id` property.
    pub fn message_id(&self) -> Option<Id<'a>> {
        self.ids[0].and_then(read_id)
    }

    /// The `correlation-id` property.
    pub fn correlation_id(&self) -> Option<Id<'a>> {
        self.ids[1].and_then(read_id)
    }

    /// Goes through the entries of a section that have text as their key.
    #[inline]
    pub fn visit(&self, section: Keyed, mut each: impl FnMut(&str, Encoded<'a>)) {
        let range = match section {
            Keyed::DeliveryAnnotations => &self.delivery_annotations,
            Keyed::MessageAnnotations => &self.message_annotations,
            Keyed::ApplicationProperties => &self.application_properties,
        };
        let Some(section) = range.clone().and_then(|range| self.bytes.get(range)) else { return };
        let mut reader = Reader::new(section);
        // The scan has checked the section's structure.
        let _ = reader.descriptor().and_then(|_| {
            reader.map(|reader| {
                let (key, value) = (reader.raw_value()?, reader.raw_value()?);
                if let Ok(name) = Reader::new(key).text() {
                    each(name, Encoded(value));
                }
                Ok(())
            })
        });
    }

    /// Decodes one application property.
    pub fn application_property(&self, name: &str) -> Result<Option<Value>, DecodeError> {
        self.find(&self.application_properties, name)
    }

    /// Decodes one message annotation.
    pub fn message_annotation(&self, name: &str) -> Result<Option<Value>, DecodeError> {
        self.find(&self.message_annotations, name)
    }

    fn find(
        &self,
        section: &Option<Range<usize>>,
        name: &str,
    ) -> Result<Option<Value>, DecodeError> {
        let Some(section) = section.clone().and_then(|range| self.bytes.get(range)) else {
            return Ok(None);
        };
        let mut reader = Reader::new(section);
        reader.descriptor()?;
        let mut found = None;
        reader.map(|reader| {
            if Reader::new(reader.raw_value()?).text() == Ok(name) && found.is_none() {
                Value::read(reader).map(|value| found = Some(value))
            } else {
                reader.skip()
            }
        })?;
        Ok(found)
    }

    fn read_sections(&mut self, order: &mut SectionOrder) -> Result<(), DecodeError> {
        let reader = &mut Reader::new(self.bytes);
        while !reader.rest().is_empty() {
            let start = self.bytes.len() - reader.rest().len();
            let section = order.read(reader)?;
            match section {
                descriptor::HEADER => self.header = Header::read_list(reader)?,
                descriptor::PROPERTIES => self.read_properties(reader)?,
                descriptor::DATA if reader.take_code(code::NULL) => {}
                descriptor::DATA => reader.binary().map(drop)?,
                descriptor::AMQP_SEQUENCE => reader.list(Reader::skip_many)?,
                descriptor::AMQP_VALUE => reader.skip()?,
                _ => reader.map(|reader| reader.skip_many(2))?,
            }
            let end = self.bytes.len() - reader.rest().len();
            match section {
                descriptor::HEADER => self.stored_offset = end,
                descriptor::DELIVERY_ANNOTATIONS => {
                    (self.delivery_annotations, self.stored_offset) = (Some(start..end), end);
                }
                descriptor::MESSAGE_ANNOTATIONS => self.message_annotations = Some(start..end),
                descriptor::PROPERTIES => self.properties = Some(start..end),
                descriptor::APPLICATION_PROPERTIES => {
                    self.application_properties = Some(start..end)
                }
                _ => continue,
            }
            self.body_offset = end;
        }
        Ok(())
    }

    fn read_properties(&mut self, reader: &mut Reader<'a>) -> Result<(), DecodeError> {
        read_fields(reader, |fields| {
            self.ids[0] = fields.present().map(Reader::raw_value).transpose()?;
            fields.skip(1)?; // user-id
            self.to = fields.present().map(Reader::text).transpose()?;
            fields.skip(1)?; // subject
            self.reply_to = fields.present().map(Reader::text).transpose()?;
            self.ids[1] = fields.present().map(Reader::raw_value).transpose()?;
            fields.skip(2)?; // content-type, content-encoding
            self.absolute_expiry_time = fields.optional()?;
            fields.skip(1)?; // creation-time
            let group_id = fields.present().map(Reader::raw_value).transpose()?;
            self.group_id = group_id.and_then(|raw| Reader::new(raw).text().ok());
            Ok(())
        })
    }
}

fn read_id(encoded: &[u8]) -> Option<Id<'_>> {
    let other = || Value::read(&mut Reader::new(encoded)).map(Id::Other);
    Reader::new(encoded).text().map(Id::Text).or_else(|_| other()).ok()
}
