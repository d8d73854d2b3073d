//! What a dead letter says of itself.

use std::fmt;
use std::hash::{DefaultHasher, Hasher};

use baton_amqp::{ApplicationProperties, Contents, Spliced, Value, splice};
use baton_model::address::{Address, Kind, SubscriptionAddress};
use baton_model::{ReasonCode, wire};
use bytes::Bytes;

use crate::messages::mq::{self, DEAD_LETTER_PROPERTIES, Descriptor, Field};
use crate::messages::view::{Parts, scan_head};
use crate::messages::without_properties;

/// Of a body. The first piece of any download has more.
const FINGERPRINTED_BYTES: usize = 64 << 10;

pub struct Letter {
    pub reason: ReasonCode,
    /// Where it was, or was going, as an address.
    pub source: String,
    pub detail: String,
    pub(super) subscription: Option<SubscriptionAddress>,
    /// The descriptor may have only the start of its name.
    reply_queue: String,
    pub(super) descriptor: Descriptor,
}

/// Where a letter is to go.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    /// A name, `queue://MANAGER/QUEUE`, or a subscription's address.
    Queue(String),
    Topic(String),
}

impl Target {
    /// `local` is this queue manager's name.
    pub fn of(address: &str, local: &str) -> Self {
        match Address::parse(address) {
            Ok(it) if it.kind == Some(Kind::Topic) => Self::Topic(it.name.to_owned()),
            Ok(it)
                if it.queue_manager.is_none_or(|name| name == local) && !address.contains('?') =>
            {
                Self::Queue(it.name.to_owned())
            }
            _ => Self::Queue(address.to_owned()),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Queue(address) => f.write_str(address),
            Self::Topic(name) => write!(f, "topic://{name}"),
        }
    }
}

pub fn reason_in(properties: &ApplicationProperties) -> Option<ReasonCode> {
    let text = properties.get(wire::DLQ_REASON)?.as_str()?;
    text.split(' ').next()?.parse().ok().map(ReasonCode)
}

impl Letter {
    /// Reads the start of an encoded message. Gives `None` if that is no dead letter.
    pub fn of(front: &Bytes) -> Option<Self> {
        let parts = Parts::of(front).ok()?;
        let head = parts.head();
        let (mut descriptor, properties) = mq::describe(&head, 0);
        let reply_to = head.properties.as_ref().and_then(|it| it.reply_to.as_deref());
        let reply_to = reply_to.filter(|_| !descriptor.text(Field::ReplyQueue).is_empty());
        let reply_queue =
            Address::parse(reply_to.unwrap_or_default()).unwrap_or_default().name.into();
        let mut contents = Contents::default();
        let is_text = contents.next(&mut parts.body().clone()).is_err()
            || contents.first().is_some_and(|preamble| preamble.is_text);
        if is_text {
            descriptor.set_text(Field::Format, "MQSTR");
        }
        let text =
            |name| properties.get(name).and_then(Value::as_str).unwrap_or_default().to_owned();
        let (source, detail) = (text(wire::DLQ_SOURCE), text(wire::DLQ_DETAIL));
        let (reason, subscription) = (reason_in(&properties)?, SubscriptionAddress::parse(&source));
        Some(Self { reason, source, detail, subscription, reply_queue, descriptor })
    }

    /// Its source's queue, topic or subscription, and queue manager.
    pub fn destination<'a>(&'a self, local: &'a str) -> (&'a str, &'a str) {
        let address = Address::parse(&self.source).unwrap_or_default();
        let name = self.subscription.as_ref().map_or(address.name, SubscriptionAddress::label);
        (name, address.queue_manager.unwrap_or(local))
    }

    /// Its reply-to queue and queue manager.
    pub(super) fn reply_to<'a>(&'a self, local: &'a str) -> (&'a str, &'a str) {
        let manager = self.descriptor.text(Field::ReplyManager);
        (&self.reply_queue, if manager.is_empty() { local } else { manager })
    }
}

/// Knows a message again from its start, whenever it is read. Equal messages have the same one.
pub fn fingerprint(front: &Bytes) -> u64 {
    let (offset, is_persistent) =
        scan_head(front).map_or((0, false), |scan| (scan.stored_offset, scan.header.durable));
    let stored = &front[offset..];
    // An ordered queue stamps what it gives a consumer, but not a browser.
    let Spliced { head, rest_offset } = splice(stored, &[(wire::FENCE, Value::Null)], false)
        .unwrap_or(Spliced { head: Vec::new(), rest_offset: 0 });
    let (body, mut hasher) = (&stored[rest_offset..], DefaultHasher::new());
    // Of the header, a rule can ask only this.
    hasher.write_u8(is_persistent.into());
    hasher.write(&head);
    hasher.write(&body[..body.len().min(FINGERPRINTED_BYTES)]);
    hasher.finish()
}

/// A letter as it is put again. Its duplicate id goes, or the queue that has seen it would drop it.
pub fn for_another_queue(encoded: &Bytes, keeps_header: bool) -> Bytes {
    let header: &[&str] = if keeps_header { &[] } else { &DEAD_LETTER_PROPERTIES };
    without_properties(encoded, &[header, &[wire::DEDUP_ID, wire::FENCE]].concat())
}

/// The same for a letter's first chunk as it is stored, where its duplicate id is not renamed yet.
pub fn for_retry(head: &Bytes) -> Bytes {
    let id =
        scan_head(head).ok().and_then(|scan| scan.application_property(wire::DEDUP_ID).ok()?);
    let renamed = id.and_then(|id| splice(head, &[(wire::DLQ_DEDUP_ID, id)], false).ok());
    let renamed = renamed.map(|it| Bytes::from([&it.head, &head[it.rest_offset..]].concat()));
    for_another_queue(renamed.as_ref().unwrap_or(head), false)
}
