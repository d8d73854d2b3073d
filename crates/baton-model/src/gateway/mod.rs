//! Gateways: the ways to other systems. Each is a message channel, a multicast channel, a route or
//! a transport.

mod advert;
mod attributes;
mod daemon;
mod multicast;
mod status;
mod transit;
mod transport;

use std::fmt;

pub use advert::{Advert, Interest, Neighbour};
pub use attributes::{GatewayAttribute, GatewayAttributes, TopicFilter, is_type};
pub use daemon::DaemonAddress;
pub use multicast::MulticastAttributes;
use serde::{Deserialize, Serialize};
pub use status::{GatewayState, GatewayStatus, Reach, RemoteInterest, Resolution};
pub use transit::{Cargo, Heading, Hello, LANE_COUNT, MAX_HOPS, Marks, Standing, Transit};
pub use transport::{AddressTemplate, TransportAttributes};

pub use crate::attribute::{GatewayType, ZoneType};
use crate::{QueueName, ReasonCode, Refusal};

const MAX_NAME_CHARS: usize = 64;
const DIALLING_PREFIX: &str = "$link.";

/// Gateways of one family share a set of names, and a command.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Family {
    Channel,
    Route,
    Transport,
}

impl fmt::Display for Family {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Channel => "channel",
            Self::Route => "route",
            Self::Transport => "transport",
        })
    }
}

impl GatewayType {
    pub fn family(self) -> Family {
        match self {
            Self::Sender | Self::Receiver | Self::Multicast => Family::Channel,
            Self::Route => Family::Route,
            Self::Amqp | Self::Tibrv => Family::Transport,
        }
    }
}

/// What a queue manager dials under, which no application can have claimed beforehand.
pub fn dialling_id(manager: &str, random: u64) -> String {
    format!("{DIALLING_PREFIX}{random:016x}/{manager}")
}

pub fn is_dialling_id(client_id: &str) -> bool {
    client_id.starts_with(DIALLING_PREFIX)
}

/// The queue manager that a client id stands for.
pub fn manager_in(client_id: &str) -> &str {
    let parts = client_id.strip_prefix(DIALLING_PREFIX).and_then(|rest| rest.split_once('/'));
    parts.map_or(client_id, |(_, manager)| manager)
}

/// Checks the name of a gateway, or of another queue manager. It becomes part of queues' names.
pub fn check_name(name: &str) -> Result<(), Refusal> {
    QueueName::new(name)?;
    let cause = match name.chars().find(|c| ",@".contains(*c)) {
        Some(c) => format!("the name contains {c:?}"),
        None if name.chars().count() <= MAX_NAME_CHARS => return Ok(()),
        None => format!("the name is longer than {MAX_NAME_CHARS} characters"),
    };
    Err(Refusal::new(ReasonCode::OBJECT_NAME_ERROR, name, cause)
        .with_remedy("Choose another name."))
}
