//! IBM MQ's messages, as AMQP's and back.

mod charset;
mod descriptor;
mod export;
mod folders;
mod headers;
mod import;
mod jms;

use bytes::Bytes;

pub use descriptor::{Descriptor, Field};
pub use export::{describe, export};
pub use headers::DEAD_LETTER_PROPERTIES;
pub use import::import;

/// The descriptor's format of text.
const STRING: &str = "MQSTR";
/// The format of a body that only AMQP can express: its sections, as they are encoded.
const AMQP_BODY: &str = "AMQPBODY";

pub struct MqMessage {
    pub descriptor: Descriptor,
    /// Any headers, then the body.
    pub data: Bytes,
}
