//! What changes in a message as it crosses. Its body never does.

use baton_amqp::{Message, Properties, Value, scan};
use baton_model::address::{Address, Kind};
use baton_model::gateway::TransportAttributes;
use baton_model::{ReasonCode, Refusal, TopicName, wire};
use bytes::Bytes;

const JMS_DESTINATION: &str = "x-opt-jms-dest";
const JMS_REPLY_TO: &str = "x-opt-jms-reply-to";
/// RabbitMQ's annotation of the topic that a message was published on.
const ROUTING_KEY: &str = "x-routing-key";

/// The first bytes of a message, with the sections before its body decoded.
#[derive(Clone)]
pub struct Front {
    pub head: Message,
    body: Bytes,
}

impl Front {
    pub fn read(bytes: &Bytes, is_whole: bool) -> Result<Self, Refusal> {
        let read = scan(bytes, is_whole).and_then(|scan| {
            let mut head = Message::decode(&bytes.slice(..scan.body_offset))?;
            // These speak to one broker only.
            head.delivery_annotations = Default::default();
            head.message_annotations.remove(wire::SEQUENCE);
            head.message_annotations.remove(wire::RELIABLE);
            // A report would be put with the transport's rights, wherever the publisher chose.
            head.application_properties.0.retain(|it| !it.0.starts_with(wire::REPORT_PREFIX));
            Ok(Self { head, body: bytes.slice(scan.body_offset..) })
        });
        read.map_err(|error| {
            Refusal::new(ReasonCode::FORMAT_ERROR, "", format!("the message is malformed: {error}"))
        })
    }

    pub fn encode(&self) -> Bytes {
        let mut bytes = Vec::with_capacity(self.body.len() + 256);
        self.head.encode(&mut bytes);
        bytes.extend_from_slice(&self.body);
        bytes.into()
    }

    pub fn prepare_export(&mut self, rules: &TransportAttributes, kind: Kind, name: &str) {
        let reply_kind = self.reply_kind();
        let is_kept = |name: &str| match name {
            wire::VIA => true,
            wire::FENCE | wire::IMPORTED | wire::XMIT_TO => false,
            _ => rules.export_properties,
        };
        self.head.application_properties.0.retain(|(name, _)| is_kept(name));
        let properties = self.head.properties.get_or_insert_default();
        if !rules.export_headers {
            // The body cannot be read without these.
            let Properties { content_type, content_encoding, .. } = std::mem::take(properties);
            *properties = Properties { content_type, content_encoding, ..Properties::default() };
        }
        // RabbitMQ closes a link whose message names any user but the one who logged in.
        properties.user_id = None;
        if let Some(reply_to) = &mut properties.reply_to
            && let Ok(Address { name, kind, queue_manager: None, .. }) = Address::parse(reply_to)
        {
            let address = rules.address(kind.unwrap_or(reply_kind)).address_of(name);
            // An address that says its kind is worth more than the bare name.
            if address != name {
                *reply_to = address;
            }
        }
        self.address_to(kind, rules.address(kind).address_of(name));
    }

    pub fn prepare_import(&mut self, rules: &TransportAttributes, kind: Kind, name: &str) {
        if let Some(is_persistent) = rules.imposed_persistence(kind) {
            self.head.header.get_or_insert_default().durable = is_persistent;
        }
        self.head.application_properties.remove(wire::FENCE);
        self.head.application_properties.insert(wire::IMPORTED, true);
        let template = rules.address(self.reply_kind());
        if let Some(reply_to) = self.head.properties.as_mut().and_then(|it| it.reply_to.as_mut())
            && let Some(name) = template.name_in(reply_to)
        {
            *reply_to = name;
        }
        self.address_to(kind, name.to_owned());
    }

    /// Which of a pattern's topics it was published on.
    pub fn topic(
        &self,
        rules: &TransportAttributes,
        pattern: &TopicName,
    ) -> Result<String, Refusal> {
        let routing_key = self.head.message_annotations.get(ROUTING_KEY).and_then(Value::as_str);
        let to = self.head.properties.as_ref().and_then(|it| it.to.as_deref());
        let to = to.and_then(|to| {
            let bare = || Some(to.strip_prefix("topic://")?.to_owned());
            bare().or_else(|| rules.topic_address.name_in(to))
        });
        let fits = |name: &String| {
            TopicName::new(name).is_ok_and(|it| !it.has_wildcard() && pattern.covers(&it))
        };
        routing_key.map(str::to_owned).into_iter().chain(to).find(fits).ok_or_else(|| {
            let cause = "the message's `to` does not say which of these topics it is for";
            Refusal::new(ReasonCode::OBJECT_NAME_ERROR, pattern, cause)
                .with_remedy("Have the publisher set it, or import each topic by name.")
        })
    }

    fn reply_kind(&self) -> Kind {
        match self.head.message_annotations.get(JMS_REPLY_TO).and_then(Value::as_i64) {
            Some(1 | 3) => Kind::Topic,
            _ => Kind::Queue,
        }
    }

    fn address_to(&mut self, kind: Kind, address: String) {
        self.head.properties.get_or_insert_default().to = Some(address);
        self.head.message_annotations.insert(JMS_DESTINATION, i8::from(kind == Kind::Topic));
    }
}
