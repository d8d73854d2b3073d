//! A message with every section decoded.

use bytes::Bytes;

use super::Header;
use super::section::SectionOrder;
use crate::codec::composite::composite;
use crate::codec::{descriptor, writer};
use crate::{
    Annotations, ApplicationProperties, Decode, DecodeError, Encode, Map, MapKey, Reader, Symbol,
    Timestamp, Value,
};

composite! {
    /// The standard properties of a message.
    pub struct Properties = PROPERTIES {
        /// Identifies the message: an unsigned long, a UUID, a binary or a string.
        message_id: Option<Value>,
        /// The user who produced it.
        user_id: Option<Bytes>,
        /// The address it is meant for.
        to: Option<String>,
        /// What it is about.
        subject: Option<String>,
        /// The address for replies.
        reply_to: Option<String>,
        /// Ties it to another message. Of the same types as the id.
        correlation_id: Option<Value>,
        /// The MIME type of a data body.
        content_type: Option<Symbol>,
        /// A further encoding of a data body, such as `gzip`.
        content_encoding: Option<Symbol>,
        /// When it expires.
        absolute_expiry_time: Option<Timestamp>,
        /// When it was made.
        creation_time: Option<Timestamp>,
        /// The group it belongs to.
        group_id: Option<String>,
        /// Its position in that group.
        group_sequence: Option<u32>,
        /// The group for replies.
        reply_to_group_id: Option<String>,
    }
}

/// The body of a message.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum Body {
    /// No body section.
    #[default]
    None,
    /// Opaque bytes, one item for each data section.
    Data(Vec<Bytes>),
    /// Lists of values, one for each amqp-sequence section.
    Sequence(Vec<Vec<Value>>),
    /// One amqp-value section.
    Value(Value),
}

/// A message. An empty map stands for an absent section.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Message {
    /// How it is to be delivered.
    pub header: Option<Header>,
    /// Annotations for the next hop only.
    pub delivery_annotations: Annotations,
    /// Annotations for every hop.
    pub message_annotations: Annotations,
    /// The standard properties.
    pub properties: Option<Properties>,
    /// The application's own properties.
    pub application_properties: ApplicationProperties,
    /// The contents.
    pub body: Body,
    /// Annotations that follow the body, such as a signature.
    pub footer: Annotations,
}

impl Message {
    /// A message with only a data body.
    pub fn data(bytes: impl Into<Bytes>) -> Self {
        Self { body: Body::Data(vec![bytes.into()]), ..Self::default() }
    }

    /// A message with only an amqp-value body.
    pub fn value(value: impl Into<Value>) -> Self {
        Self { body: Body::Value(value.into()), ..Self::default() }
    }

    /// Appends the message to `out`.
    ///
    /// # Panics
    ///
    /// If one value takes 4 GiB or more, which AMQP cannot express.
    pub fn encode(&self, out: &mut Vec<u8>) {
        if let Some(header) = &self.header {
            out.extend_from_slice(&header.encode());
        }
        write_map(out, descriptor::DELIVERY_ANNOTATIONS, &self.delivery_annotations);
        write_map(out, descriptor::MESSAGE_ANNOTATIONS, &self.message_annotations);
        if let Some(properties) = &self.properties {
            properties.encode(out);
        }
        write_map(out, descriptor::APPLICATION_PROPERTIES, &self.application_properties);
        match &self.body {
            Body::None => {}
            Body::Data(parts) => {
                parts.iter().for_each(|part| write_section(out, descriptor::DATA, part));
            }
            Body::Sequence(lists) => {
                lists.iter().for_each(|list| write_section(out, descriptor::AMQP_SEQUENCE, list));
            }
            Body::Value(value) => write_section(out, descriptor::AMQP_VALUE, value),
        }
        write_map(out, descriptor::FOOTER, &self.footer);
    }

    /// Decodes a whole message. Data sections and binary values are slices of `bytes`.
    pub fn decode(bytes: &Bytes) -> Result<Self, DecodeError> {
        let reader = &mut Reader::sharing(bytes);
        let mut order = SectionOrder::default();
        let mut message = Self::default();
        while !reader.rest().is_empty() {
            match order.read(reader)? {
                descriptor::HEADER => message.header = Some(Header::read_list(reader)?),
                descriptor::DELIVERY_ANNOTATIONS => {
                    message.delivery_annotations = Map::read(reader)?;
                }
                descriptor::MESSAGE_ANNOTATIONS => message.message_annotations = Map::read(reader)?,
                descriptor::PROPERTIES => message.properties = Some(Properties::read_list(reader)?),
                descriptor::APPLICATION_PROPERTIES => {
                    message.application_properties = Map::read(reader)?;
                }
                descriptor::DATA => {
                    let part = Option::<Bytes>::read(reader)?.unwrap_or_default();
                    match &mut message.body {
                        Body::Data(parts) => parts.push(part),
                        body => *body = Body::Data(vec![part]),
                    }
                }
                descriptor::AMQP_SEQUENCE => match &mut message.body {
                    Body::Sequence(lists) => lists.push(Vec::read(reader)?),
                    body => *body = Body::Sequence(vec![Vec::read(reader)?]),
                },
                descriptor::AMQP_VALUE => message.body = Body::Value(Value::read(reader)?),
                _ => message.footer = Map::read(reader)?,
            }
        }
        Ok(message)
    }
}

fn write_section(out: &mut Vec<u8>, section: u64, contents: &impl Encode) {
    writer::descriptor(out, section);
    contents.encode(out);
}

fn write_map(out: &mut Vec<u8>, section: u64, map: &Map<impl MapKey>) {
    if !map.is_empty() {
        write_section(out, section, map);
    }
}
