//! What travels with a message between queue managers, and what the ends of a link tell each other.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::position::DELAYED_LANE;
use crate::{ReasonCode, Refusal};

/// A message that has passed this many queue managers is going in circles.
pub const MAX_HOPS: u8 = 32;

/// One for each priority.
pub const LANE_COUNT: usize = DELAYED_LANE;

/// A message's number in each lane. A link carries each lane in order, so these say what it has
/// carried.
pub type Marks = [u64; LANE_COUNT];

/// What a message on a transmission queue has beside its bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Transit {
    /// Higher than that of any message that its queue manager put on such a queue before.
    pub number: u64,
    /// A consumer may have had it before it set out.
    pub seen: bool,
    pub heading: Arc<Heading>,
}

/// Where a message is going.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Heading {
    pub cargo: Cargo,
    /// The queue or topic.
    pub name: String,
    /// The queue managers that it is for. Only a publication has several.
    pub managers: Vec<String>,
    /// The queue manager that it set out from.
    pub origin: String,
    /// How many have stored it since.
    pub hops: u8,
    /// A bridge made it, so no bridge copies it again.
    #[serde(default)]
    pub is_copy: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cargo {
    Put,
    Publication,
    /// Asks a queue's owner to move messages to the routed queue `into`: so many more, or else so
    /// many in all.
    Demand {
        into: String,
        count: u32,
        is_more: bool,
    },
    /// One of those.
    Supply,
    /// The owner has none just now, or refuses.
    Dry {
        refusal: Option<(ReasonCode, String)>,
    },
    /// A supply that no consumer took.
    Return,
}

impl Cargo {
    /// It is the queue managers' own talk, and no user's message.
    pub fn is_control(&self) -> bool {
        matches!(self, Self::Demand { .. } | Self::Dry { .. })
    }
}

impl Heading {
    /// Its destination, as a client would name it.
    pub fn address(&self) -> String {
        match (&self.cargo, self.managers.first()) {
            (Cargo::Publication, _) => format!("topic://{}", self.name),
            (_, manager) => format!("queue://{}/{}", manager.map_or("", |it| it), self.name),
        }
    }

    /// Checks one that came from another queue manager.
    pub fn check(&self) -> Result<(), Refusal> {
        let into = if let Cargo::Demand { into, .. } = &self.cargo { into } else { &self.name };
        let names = self.managers.iter().chain([&self.name, &self.origin, into]);
        let is_sound = names.into_iter().all(|name| (1..=1024).contains(&name.len()))
            && (self.managers.len() == 1
                || (self.cargo == Cargo::Publication && self.managers.len() <= 1024));
        let malformed = || Refusal::new(ReasonCode::FORMAT_ERROR, "", "its heading is malformed");
        is_sound.then_some(()).ok_or_else(malformed)
    }
}

/// How the sending end of a link introduces itself.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hello {
    /// Absent on a route.
    pub channel: Option<String>,
    /// The queue manager that numbered the messages.
    pub origin: String,
    /// Tells their series of numbers from any other.
    pub source: u64,
    /// The servers that the receiver must pass them on to, in order.
    pub onward: Vec<String>,
    /// The sequence number that an operator has reset the channel to.
    pub reset: Option<u64>,
}

/// The receiving end's answer: what it has stored.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Standing {
    pub manager: String,
    /// Tells this receiver from any other.
    pub identity: u64,
    pub sequence: u64,
    pub marks: Marks,
}

#[cfg(test)]
mod tests {
    use serde::de::DeserializeOwned;
    use serde_json::{Value, json};

    use super::*;

    fn survives<T: Serialize + DeserializeOwned>(sent: &Value) {
        let read: T = serde_json::from_value(sent.clone()).unwrap();
        assert_eq!(&serde_json::to_value(read).unwrap(), sent);
    }

    /// The two ends of a link may be of different releases.
    #[test]
    fn the_names_on_the_wire_do_not_change() {
        survives::<Hello>(
            &json!({"channel": "C", "origin": "A", "source": 7, "onward": ["B"], "reset": 1}),
        );
        let marks = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9];
        survives::<Standing>(
            &json!({"manager": "B", "identity": 7, "sequence": 2, "marks": marks}),
        );
        let demand = json!({"demand": {"into": "Q", "count": 2, "is_more": true}});
        let dry = json!({"dry": {"refusal": [2016, "gets are disabled"]}});
        let plain = ["put", "publication", "supply", "return"].map(Value::from);
        for cargo in plain.into_iter().chain([demand, dry]) {
            survives::<Heading>(&json!({
                "cargo": cargo, "name": "Q", "managers": ["B"], "origin": "A", "hops": 1,
                "is_copy": false,
            }));
        }
    }
}
