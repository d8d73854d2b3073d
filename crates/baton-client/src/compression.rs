//! Compressed bodies, in the form that Baton's Java library uses too. The broker has no part in it.

use baton_amqp::{Body, Message as Sections, Scan, Value};
use baton_model::limits::MAX_MESSAGE_LENGTH;
use baton_model::wire::{DEFLATE_ENCODING, ORIGINAL_TYPE};
use miniz_oxide::deflate::compress_to_vec_zlib;
use miniz_oxide::inflate::decompress_to_vec_zlib_with_limit;

use crate::Message;

const WANTED: &str = "JMS_TIBCO_COMPRESS";
const JMS_TYPE: &str = "x-opt-jms-msg-type";
const JMS_BYTES: i8 = 3;
/// zlib's default.
pub const LEVEL: u8 = 6;
/// The longest body that could have been sent as it is, and room for its section's first bytes.
pub const MAX_INFLATED_BYTES: usize = MAX_MESSAGE_LENGTH as usize + 16;

impl Message {
    /// Has the body travel and be stored compressed, by setting `JMS_TIBCO_COMPRESS`. Baton's Rust
    /// and Java clients inflate it unasked; any other client sees zlib data.
    ///
    /// A body that already has a content encoding is left as it is.
    #[must_use]
    pub fn with_compression(self, compressed: bool) -> Self {
        if compressed { self.with_property(WANTED, true) } else { self.without_property(WANTED) }
    }
}

pub fn is_wanted(sections: &Sections) -> bool {
    sections.application_properties.get(WANTED).and_then(Value::as_bool) == Some(true)
        && encoding(sections).is_none()
}

pub fn deflate(original: &Sections) -> Sections {
    let mut sections = original.clone();
    let mut plain = Vec::new();
    Sections { body: std::mem::take(&mut sections.body), ..Sections::default() }.encode(&mut plain);
    sections.body = Body::Data(vec![compress_to_vec_zlib(&plain, LEVEL).into()]);
    mark(&mut sections);
    sections
}

/// Adds the marks of a compressed body.
pub fn mark(sections: &mut Sections) {
    sections.properties.get_or_insert_default().content_encoding = Some(DEFLATE_ENCODING.into());
    if let Some(kind) = sections.message_annotations.remove(JMS_TYPE) {
        sections.message_annotations.insert(ORIGINAL_TYPE, kind);
    }
    sections.message_annotations.insert(JMS_TYPE, JMS_BYTES);
}

pub fn is_marked(scan: &Scan<'_>) -> bool {
    let properties = scan.properties.as_ref().and_then(|_| scan.decode_properties().ok());
    properties.is_some_and(|all| all.content_encoding.as_deref() == Some(DEFLATE_ENCODING))
}

/// A body that is damaged or too large stays as it came, with its content encoding.
pub fn inflate(mut sections: Sections) -> Sections {
    if encoding(&sections) == Some(DEFLATE_ENCODING) {
        match inflated(&sections.body, MAX_INFLATED_BYTES) {
            Ok(body) => {
                sections.body = body;
                forget(&mut sections);
            }
            Err(why) => tracing::warn!(name: "BTN1106", "a message's body stays compressed: {why}"),
        }
    }
    sections
}

/// Removes the marks of a compressed body.
pub fn forget(sections: &mut Sections) {
    if encoding(sections) == Some(DEFLATE_ENCODING) {
        sections.properties.get_or_insert_default().content_encoding = None;
        sections.message_annotations.remove(JMS_TYPE);
        if let Some(kind) = sections.message_annotations.remove(ORIGINAL_TYPE) {
            sections.message_annotations.insert(JMS_TYPE, kind);
        }
    }
}

fn encoding(sections: &Sections) -> Option<&str> {
    sections.properties.as_ref()?.content_encoding.as_deref()
}

fn inflated(body: &Body, limit: usize) -> Result<Body, String> {
    let Body::Data(parts) = body else { return Err("it is not bytes".to_owned()) };
    let plain = decompress_to_vec_zlib_with_limit(&parts.concat(), limit);
    let plain = plain.map_err(|why| format!("{why} (the limit is {limit} bytes)"))?;
    Ok(Sections::decode(&plain.into()).map_err(|why| why.to_string())?.body)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_body_and_its_jms_type_come_back() {
        let mut original = Sections::value("anvil ".repeat(100));
        original.message_annotations.insert(JMS_TYPE, 5_i8);
        original.properties.get_or_insert_default().subject = Some("orders".to_owned());
        let compressed = deflate(&original);
        assert_eq!(compressed.message_annotations.get(JMS_TYPE), Some(&Value::Byte(3)));
        assert_eq!(compressed.message_annotations.get(ORIGINAL_TYPE), Some(&Value::Byte(5)));
        assert_eq!(inflate(compressed), original);
    }

    #[test]
    fn inflation_stops_at_the_limit() {
        let body = deflate(&Sections::data(vec![0; 1 << 20])).body;
        assert!(inflated(&body, 1 << 20).is_err());
        assert!(inflated(&body, 2 << 20).is_ok());
    }

    #[test]
    fn a_damaged_body_is_kept_as_it_came() {
        let mut damaged = deflate(&Sections::value("anvil"));
        damaged.body = Body::Data(vec!["not zlib".into()]);
        assert_eq!(inflate(damaged.clone()), damaged);
    }
}
