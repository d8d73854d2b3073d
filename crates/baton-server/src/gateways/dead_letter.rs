//! What an import says of itself on the dead-letter queue.

use baton_amqp::Message;
use baton_model::{Refusal, wire};

pub fn explain(head: &mut Message, source: &str, why: &Refusal) {
    let header = head.header.get_or_insert_default();
    (header.durable, header.ttl) = (true, None);
    head.properties.iter_mut().for_each(|it| it.absolute_expiry_time = None);
    let properties = &mut head.application_properties;
    properties.0.retain(|(name, _)| !name.starts_with(wire::REPORT_PREFIX));
    if let Some(id) = properties.remove(wire::DEDUP_ID) {
        properties.insert(wire::DLQ_DEDUP_ID, id);
    }
    properties.insert(wire::IMPORTED, true);
    properties.insert(wire::DLQ_REASON, why.code.to_string());
    properties.insert(wire::DLQ_SOURCE, source);
    properties.insert(wire::DLQ_DETAIL, format!("{:.256}", why.cause));
}
