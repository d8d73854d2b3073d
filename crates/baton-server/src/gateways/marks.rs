//! The marks by which a message's return is noticed.
//!
//! They are in an application property, which other brokers, JMS included, pass on. Each reads
//! `MANAGER/TRANSPORT#KEY`, and only the key is compared: two queue managers may share a name.

use baton_amqp::{Message, Value};
use baton_model::Selector;
use baton_model::address::Kind;
use baton_model::gateway::MAX_HOPS;
use baton_model::keys::wide_key;
use baton_model::wire::VIA;

use crate::gateways::Agent;

/// A queue manager marks a message as it comes and as it goes.
const MAX_MARKS: usize = 2 * MAX_HOPS as usize;

pub struct Mark {
    label: String,
    key: String,
}

impl Mark {
    pub fn new(agent: &Agent, identity: &str, kind: Kind, name: &str) -> Self {
        let transport = &agent.assignment.name;
        // A publication has reached a topic's subscribers, whichever way it came. But a message
        // may pass through a queue from one transport to another.
        let place = match kind {
            Kind::Topic => format!("{identity}\ntopic\n{}", name.replace('/', ".")),
            Kind::Queue => format!("{identity}\nqueue\n{name}\n{transport}"),
        };
        let key = format!("#{:016x}", wide_key(place.as_bytes()) as u64);
        Self { label: format!("{}/{transport}", agent.shared.name), key }
    }

    pub fn is_on(&self, message: &Message) -> bool {
        marks_of(message).contains(&self.key)
    }

    pub fn add_to(&self, message: &mut Message) {
        let (Self { label, key }, earlier) = (self, marks_of(message));
        let marks = format!("{earlier}{}{label}{key}", if earlier.is_empty() { "" } else { "," });
        message.application_properties.insert(VIA, marks);
    }

    /// Chooses the messages that do not have it.
    pub fn absence(&self) -> Selector {
        let text = format!("{VIA} IS NULL OR {VIA} NOT LIKE '%{}%'", self.key);
        Selector::parse(&text).expect("a key needs no quoting")
    }
}

fn marks_of(message: &Message) -> &str {
    message.application_properties.get(VIA).and_then(Value::as_str).unwrap_or_default()
}

pub fn has_too_many(message: &Message) -> bool {
    marks_of(message).split(',').count() >= MAX_MARKS
}
