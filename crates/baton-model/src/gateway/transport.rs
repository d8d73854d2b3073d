//! The attributes that only transports have.

use std::fmt;

use super::attributes::catalogue;
use super::{DaemonAddress, GatewayAttribute};
use crate::address::Kind;
use crate::attribute::ImportMode;
use crate::attribute::values::*;
use crate::units::parse_switch;

/// [`GatewayAttribute::all`] describes each field.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TransportAttributes {
    pub queue_import_dm: ImportMode,
    pub topic_import_dm: ImportMode,
    pub export_headers: bool,
    pub export_properties: bool,
    pub queue_address: AddressTemplate,
    pub topic_address: AddressTemplate,
    pub subscription_address: Option<AddressTemplate>,
    pub service: String,
    pub network: String,
    pub daemon: DaemonAddress,
}

impl Default for TransportAttributes {
    fn default() -> Self {
        Self {
            queue_import_dm: ImportMode::AsSent,
            topic_import_dm: ImportMode::AsSent,
            export_headers: true,
            export_properties: true,
            queue_address: AddressTemplate::default(),
            topic_address: AddressTemplate::default(),
            subscription_address: None,
            service: "7500".to_owned(),
            network: String::new(),
            daemon: DaemonAddress::default(),
        }
    }
}

pub(super) const CATALOGUE: &[GatewayAttribute] = catalogue! {
    transport.queue_import_dm [] (Amqp Tibrv) "as_sent|persistent|non_persistent",
        str::parse, plain, "The delivery mode of what it imports to queues.";
    transport.topic_import_dm [] (Amqp Tibrv) "as_sent|persistent|non_persistent",
        str::parse, plain, "Likewise for topics.";
    transport.export_headers [] (Amqp Tibrv) "true|false", parse_switch, plain,
        "Whether exports keep their JMS headers, such as the correlation id.";
    transport.export_properties [] (Amqp Tibrv) "true|false", parse_switch, plain,
        "Whether exports keep their properties.";
    transport.queue_address [] (Amqp) "TEMPLATE", AddressTemplate::parse, plain,
        "A queue's address at the far broker. {name} stands for its name, and {escaped} for that percent-encoded.";
    transport.topic_address [] (Amqp) "TEMPLATE", AddressTemplate::parse, plain,
        "Likewise for a topic.";
    transport.subscription_address [] (Amqp) "TEMPLATE", parse_optional, print_optional,
        "For a broker without durable subscriptions: the far queue that collects an imported topic.";
    transport.service [] (Tibrv) "PORT", parse_text, plain, "The Rendezvous service.";
    transport.network [] (Tibrv) "NETWORK", parse_text, plain, "The Rendezvous network.";
    transport.daemon [] (Tibrv) "[tcp:][HOST:]PORT", DaemonAddress::parse, plain,
        "The Rendezvous daemon.";
};

impl TransportAttributes {
    /// Whether an import is persistent, if that is not left to the message.
    pub fn imposed_persistence(&self, kind: Kind) -> Option<bool> {
        let mode = if kind == Kind::Queue { self.queue_import_dm } else { self.topic_import_dm };
        (mode != ImportMode::AsSent).then_some(mode == ImportMode::Persistent)
    }

    pub fn address(&self, kind: Kind) -> &AddressTemplate {
        if kind == Kind::Queue { &self.queue_address } else { &self.topic_address }
    }
}

fn parse_optional(text: &str) -> Result<Option<AddressTemplate>, String> {
    (!text.trim().is_empty()).then(|| AddressTemplate::parse(text)).transpose()
}

fn print_optional(template: &Option<AddressTemplate>) -> String {
    template.as_ref().map(ToString::to_string).unwrap_or_default()
}

/// Turns a local name into a far broker's address, and back.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AddressTemplate {
    prefix: String,
    is_escaped: bool,
    suffix: String,
}

impl AddressTemplate {
    fn parse(text: &str) -> Result<Self, String> {
        let text = parse_text(text)?;
        let around = |word, is_escaped| {
            let (prefix, suffix) = text.split_once(word)?;
            Some(Self { prefix: prefix.to_owned(), is_escaped, suffix: suffix.to_owned() })
        };
        let template = around("{name}", false).or_else(|| around("{escaped}", true));
        let has_braces = |part: &String| part.contains(['{', '}']);
        template
            .filter(|it| !has_braces(&it.prefix) && !has_braces(&it.suffix))
            .ok_or("expected one {name} or {escaped}, as in /queues/{escaped}".to_owned())
    }

    pub fn address_of(&self, name: &str) -> String {
        let Self { prefix, suffix, .. } = self;
        let escape = |byte: u8| match byte.is_ascii_alphanumeric() || b"-._~".contains(&byte) {
            true => char::from(byte).to_string(),
            false => format!("%{byte:02X}"),
        };
        match self.is_escaped {
            true => format!("{prefix}{}{suffix}", name.bytes().map(escape).collect::<String>()),
            false => format!("{prefix}{name}{suffix}"),
        }
    }

    /// `None` if the address does not have this form.
    pub fn name_in(&self, address: &str) -> Option<String> {
        let name = address.strip_prefix(&self.prefix)?.strip_suffix(&self.suffix)?;
        if !self.is_escaped {
            return Some(name.to_owned());
        }
        let mut parts = name.split('%');
        let mut bytes = parts.next()?.as_bytes().to_vec();
        for part in parts {
            let (digits, rest) = part.split_at_checked(2)?;
            bytes.push(u8::from_str_radix(digits, 16).ok()?);
            bytes.extend(rest.as_bytes());
        }
        String::from_utf8(bytes).ok()
    }
}

impl fmt::Display for AddressTemplate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let word = if self.is_escaped { "escaped" } else { "name" };
        write!(f, "{}{{{word}}}{}", self.prefix, self.suffix)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_template_maps_names_to_addresses_and_back() {
        for (text, address) in
            [("{name}", "a/é 1%"), ("/queues/{escaped}.in", "/queues/a%2F%C3%A9%201%25.in")]
        {
            let template = AddressTemplate::parse(text).unwrap();
            assert_eq!(template.to_string(), text);
            assert_eq!(template.address_of("a/é 1%"), address);
            assert_eq!(template.name_in(address).unwrap(), "a/é 1%");
        }
        let escaped = AddressTemplate::parse("/q/{escaped}").unwrap();
        for foreign in ["/x/a", "/q/%", "/q/%zz", "/q/%FF", "/q/%aé"] {
            assert_eq!(escaped.name_in(foreign), None, "{foreign}");
        }
        for wrong in ["", "ORDERS", "{name}{name}", "{nmae}", "{name}/{escaped}"] {
            assert!(AddressTemplate::parse(wrong).is_err(), "{wrong}");
        }
    }
}
