//! MQ's reports as AMQP messages.

use baton_amqp::{Body, Message, Properties, Value};
use baton_model::report::{Report, ReportData};
use baton_model::wire;
use bytes::Bytes;

use super::fields::{BODY_TYPE, body_start, scan_head};

/// MQ's message type for a report.
const MQMT_REPORT: i32 = 4;

/// Makes a message's first chunk into that of a report about it.
pub fn render_report(head: &[u8], report: &Report) -> Bytes {
    let scan = scan_head(head).unwrap_or_default();
    let (before_body, body) = head.split_at(scan.body_offset);
    let original = Message::decode(&Bytes::copy_from_slice(before_body)).unwrap_or_default();
    let theirs = original.properties.unwrap_or_default();
    let mut properties = Properties {
        message_id: report.message_id().map(Value::from).or_else(|| theirs.message_id.clone()),
        correlation_id: match report.options.passes_correlation_id() {
            true => theirs.correlation_id,
            false => theirs.message_id,
        },
        ..Properties::default()
    };
    let mut message = Message::default();
    match report.data() {
        ReportData::None => message.message_annotations.insert(BODY_TYPE, 0_i8),
        ReportData::Start => {
            let start = body_start(head, &scan, ReportData::START_BYTES);
            message.body = Body::Data(vec![Bytes::copy_from_slice(start)]);
        }
        ReportData::Full => {
            (properties.content_type, properties.content_encoding) =
                (theirs.content_type, theirs.content_encoding);
            for name in [BODY_TYPE, wire::ORIGINAL_TYPE] {
                if let Some(value) = original.message_annotations.get(name) {
                    message.message_annotations.insert(name, value.clone());
                }
            }
            // Its requests to the queue manager must not be made again by whoever forwards it.
            let is_own = |name: &str| !name.starts_with("JMS_") && !name.starts_with("BATON_");
            for (name, value) in
                original.application_properties.iter().filter(|(name, _)| is_own(name))
            {
                message.application_properties.insert(name, value.clone());
            }
        }
    }
    message.properties = Some(properties);
    message.application_properties.insert(wire::FEEDBACK, report.feedback.0.cast_signed());
    message.application_properties.insert(wire::MSG_TYPE, MQMT_REPORT);
    let mut bytes = Vec::new();
    message.encode(&mut bytes);
    if report.data() == ReportData::Full {
        bytes.extend_from_slice(body);
    }
    bytes.into()
}
