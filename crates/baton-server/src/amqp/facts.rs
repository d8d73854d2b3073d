//! Reading what a message's annotations and properties ask of the queue manager.

use std::sync::Arc;

use baton_amqp::{Encode, Encoded, Id, Keyed, Scan, Value};
use baton_engine::{Facts, Requests, Sequence};
use baton_model::address::{Address, Kind};
use baton_model::keys::{Keys, group_key, id_key, session_key, wide_key};
use baton_model::limits::{MAX_NAME_CHARS, MAX_SESSION_BYTES};
use baton_model::message::Traits;
use baton_model::report::{ReportOptions, ReportRequest};
use baton_model::{ReasonCode, Refusal, wire};

use super::fields::jms_id;

fn key_of(id: Option<Id<'_>>) -> u32 {
    id.and_then(|id| jms_id(id, "").map(|text| id_key(&text))).unwrap_or(0)
}

fn is_true(value: Encoded<'_>) -> bool {
    let value = value.decode();
    value == Value::Bool(true) || value.as_str().is_some_and(|it| it.eq_ignore_ascii_case("true"))
}

/// A client's number for a put or a unit of work, if it is well formed.
pub fn sequence(user: &str, session: &[u8], number: u64) -> Option<Sequence> {
    let is_valid =
        (1..=MAX_SESSION_BYTES).contains(&session.len()) && (1..u64::MAX).contains(&number);
    is_valid.then(|| Sequence { session: session_key(user, session), number })
}

fn annotated_sequence(user: &str, value: Encoded<'_>) -> Result<Sequence, Refusal> {
    let parts = value.binary().and_then(<[u8]>::split_last_chunk);
    parts.and_then(|(session, number)| sequence(user, session, u64::from_be_bytes(*number))).ok_or_else(|| {
        let cause = format!(
            "{} must be binary: a session of 1 to {MAX_SESSION_BYTES} bytes, then an 8-byte number from 1",
            wire::SEQUENCE
        );
        Refusal::new(ReasonCode::FORMAT_ERROR, "", cause)
    })
}

fn dedup_key(value: &Value) -> Option<u128> {
    match (value, value.as_str()) {
        (Value::Null, _) | (_, Some("")) => None,
        (_, Some(text)) => Some(wide_key(text.as_bytes())),
        (other, None) => {
            let mut encoded = Vec::new();
            other.encode(&mut encoded);
            Some(wide_key(&encoded))
        }
    }
}

/// What a JMS annotation says that an address is.
pub fn annotated_kind(scan: &Scan<'_>, annotation: &str) -> Option<Kind> {
    match scan.message_annotation(annotation).ok()??.as_i64()? {
        0 | 2 => Some(Kind::Queue),
        1 | 3 => Some(Kind::Topic),
        _ => None,
    }
}

fn report_request(
    scan: &Scan<'_>,
    options: ReportOptions,
) -> Result<Option<ReportRequest>, Refusal> {
    if !options.asks_for_any() {
        return Ok(options.discards().then(|| ReportRequest {
            options,
            reply_to: String::new(),
            manager: None,
        }));
    }
    let address = Address::parse(scan.reply_to.unwrap_or_default())?;
    if !(1..=MAX_NAME_CHARS).contains(&address.name.chars().count())
        || address.kind.or_else(|| annotated_kind(scan, "x-opt-jms-reply-to")) == Some(Kind::Topic)
    {
        let cause = "the message asks for reports, but its reply-to names no queue";
        return Err(Refusal::new(ReasonCode::MISSING_REPLY_TO_Q, "", cause));
    }
    let manager = address.queue_manager.map(|name| format!("{name:.256}"));
    Ok(Some(ReportRequest { options, reply_to: address.name.to_owned(), manager }))
}

/// `user` sent the message.
pub fn read(scan: &Scan<'_>, user: &str) -> Result<Facts, Refusal> {
    let keys = Keys {
        message_id: key_of(scan.message_id()),
        correlation_id: key_of(scan.correlation_id()),
        group: scan.group_id.filter(|group| !group.is_empty()).map_or(0, group_key),
    };
    let (mut facts, mut numbered) = (Facts { keys, ..Facts::default() }, None);
    for section in [Keyed::MessageAnnotations, Keyed::DeliveryAnnotations] {
        scan.visit(section, |name, value| match name {
            wire::SEQUENCE => numbered = Some(value),
            wire::RELIABLE => facts.unreported = is_true(value),
            _ => {}
        });
    }
    facts.sequence = numbered.map(|value| annotated_sequence(user, value)).transpose()?;

    let (traits, mut dedup_id, mut reports) = (&mut facts.traits, None, 0);
    scan.visit(Keyed::ApplicationProperties, |name, value| match name {
        wire::DEDUP_ID => dedup_id = dedup_key(&value.decode()),
        wire::SENDER => traits.set(Traits::CLAIMS_SENDER, true),
        wire::DISABLE_SENDER => traits.set(Traits::DISABLE_SENDER, is_true(value)),
        wire::PRESERVE_UNDELIVERED => traits.set(Traits::PRESERVE_UNDELIVERED, is_true(value)),
        wire::MSG_TRACE => {
            traits.set(Traits::TRACE, true);
            traits.set(Traits::TRACE_BODY, value.decode().as_str() == Some("body"));
        }
        _ if name.starts_with(wire::REPORT_PREFIX) => {
            reports |= value.decode().as_i64().unwrap_or(0) as u32;
        }
        _ => {}
    });
    if dedup_id.is_some() || reports != 0 {
        let reports = report_request(scan, ReportOptions(reports))?;
        facts.requests = Some(Arc::new(Requests { dedup_id, reports, transit: None }));
    }
    Ok(facts)
}
