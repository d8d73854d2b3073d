//! The two ends of a link.

use super::Outcome;
use crate::codec::composite::{choices, composite};
use crate::codec::descriptor;
use crate::{Decode, DecodeError, Encode, Fields, Reader, Symbol, Value};

choices! {
    /// What a terminus keeps durably.
    pub enum Durability: u32 {
        /// Nothing.
        #[default]
        None = 0_u32,
        /// Its existence and configuration.
        Configuration = 1_u32,
        /// Also the state of unsettled deliveries.
        UnsettledState = 2_u32,
    }
}

choices! {
    /// When a terminus starts to expire.
    pub enum ExpiryPolicy: Symbol {
        /// When its link detaches.
        LinkDetach = "link-detach",
        /// When its session ends.
        #[default]
        SessionEnd = "session-end",
        /// When its connection closes.
        ConnectionClose = "connection-close",
        /// Never.
        Never = "never",
    }
}

composite! {
    /// Where a link's messages come from.
    pub struct Source = SOURCE {
        /// The node's address.
        address: Option<String>,
        /// What the terminus keeps durably.
        durable: Durability,
        /// When the terminus starts to expire.
        expiry_policy: ExpiryPolicy,
        /// How long expiring takes, in seconds.
        timeout: u32,
        /// Asks for, or reports, a node made for this link.
        dynamic: bool,
        /// The properties of that node.
        dynamic_node_properties: Fields,
        /// `move` to take messages, `copy` to leave them for other links.
        distribution_mode: Option<Symbol>,
        /// Described values that select messages; see [`Described::is`](crate::Described::is).
        filter: Fields,
        /// The outcome of a delivery that is settled without one.
        default_outcome: Option<Outcome>,
        /// The descriptors of the outcomes that may be used.
        outcomes: Vec<Symbol>,
        /// Extensions supported or wanted, such as the kind of node.
        capabilities: Vec<Symbol>,
    }
}

impl Source {
    /// A source with only an address.
    pub fn new(address: impl Into<String>) -> Self {
        Self { address: Some(address.into()), ..Self::default() }
    }
}

composite! {
    /// Where a link's messages go.
    pub struct Target = TARGET {
        /// The node's address. Without one, each message names its own.
        address: Option<String>,
        /// What the terminus keeps durably.
        durable: Durability,
        /// When the terminus starts to expire.
        expiry_policy: ExpiryPolicy,
        /// How long expiring takes, in seconds.
        timeout: u32,
        /// Asks for, or reports, a node made for this link.
        dynamic: bool,
        /// The properties of that node.
        dynamic_node_properties: Fields,
        /// Extensions supported or wanted, such as the kind of node.
        capabilities: Vec<Symbol>,
    }
}

impl Target {
    /// A target with only an address.
    pub fn new(address: impl Into<String>) -> Self {
        Self { address: Some(address.into()), ..Self::default() }
    }
}

composite! {
    /// The target that declares and discharges transactions.
    pub struct Coordinator = COORDINATOR {
        /// The kinds of transaction supported or wanted.
        capabilities: Vec<Symbol>,
    }
}

impl Coordinator {
    /// The capability for transactions within one container.
    pub const LOCAL_TRANSACTIONS: &str = "amqp:local-transactions";
    /// The capability for several open transactions on one session.
    pub const MULTI_TXNS_PER_SESSION: &str = "amqp:multi-txns-per-ssn";
    /// The capability for one transaction over several sessions.
    pub const MULTI_SESSIONS_PER_TXN: &str = "amqp:multi-ssns-per-txn";

    /// A coordinator of local transactions.
    pub fn local() -> Self {
        Self { capabilities: vec![Self::LOCAL_TRANSACTIONS.into()] }
    }
}

/// What an attach may name as its target.
#[derive(Debug, Clone, PartialEq)]
pub enum AnyTarget {
    /// A node.
    Target(Target),
    /// The transaction coordinator.
    Coordinator(Coordinator),
}

impl From<Target> for AnyTarget {
    fn from(target: Target) -> Self {
        Self::Target(target)
    }
}

impl From<Coordinator> for AnyTarget {
    fn from(coordinator: Coordinator) -> Self {
        Self::Coordinator(coordinator)
    }
}

impl Encode for AnyTarget {
    fn encode(&self, out: &mut Vec<u8>) {
        match self {
            Self::Target(target) => target.encode(out),
            Self::Coordinator(coordinator) => coordinator.encode(out),
        }
    }
}

impl Decode for AnyTarget {
    fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        match reader.descriptor()? {
            descriptor::TARGET => Target::read_list(reader).map(Self::Target),
            descriptor::COORDINATOR => Coordinator::read_list(reader).map(Self::Coordinator),
            _ => Err(DecodeError::Expected("a target or a coordinator")),
        }
    }
}

/// When a dynamic node is deleted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(u64)]
pub enum LifetimePolicy {
    /// When the link that made it closes.
    OnClose = descriptor::DELETE_ON_CLOSE,
    /// When no link is attached.
    OnNoLinks = descriptor::DELETE_ON_NO_LINKS,
    /// When that link has closed and no message is left.
    OnNoMessages = descriptor::DELETE_ON_NO_MESSAGES,
    /// When neither links nor messages are left.
    OnNoLinksOrMessages = descriptor::DELETE_ON_NO_LINKS_OR_MESSAGES,
}

impl LifetimePolicy {
    /// The policy's key among the dynamic node properties.
    pub const KEY: &str = "lifetime-policy";

    /// The policy that dynamic node properties name.
    pub fn of(node_properties: &Fields) -> Option<Self> {
        let number = node_properties.get(Self::KEY)?.as_described()?.number()?;
        [Self::OnClose, Self::OnNoLinks, Self::OnNoMessages, Self::OnNoLinksOrMessages]
            .into_iter()
            .find(|policy| *policy as u64 == number)
    }
}

impl From<LifetimePolicy> for Value {
    fn from(policy: LifetimePolicy) -> Self {
        Self::described(policy as u64, Self::List(Vec::new()))
    }
}
