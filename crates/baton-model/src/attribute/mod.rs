//! The attributes of queues, topics, stores and the queue manager.

mod catalogue;
mod choices;
mod manager;
mod queue;
mod settings;
mod store;
mod store_spec;
pub(crate) mod values;

use std::collections::BTreeMap;

pub use catalogue::{Attribute, CATALOGUE};
pub use choices::{
    ChannelEvents, DefinitionType, GatewayType, ImportMode, NpsendCheck, OnPoison, Order,
    OverflowPolicy, QueueType, StoreMode, StoreType, Trace, TriggerType, Usage, ZoneType,
};
pub use manager::{MANAGER_CATALOGUE, ManagerAttribute, ManagerAttributes};
pub use queue::QueueAttributes;
pub use settings::{INHERIT, amend};
pub use store::{FAILSAFE_STORE, META_STORE, NONFAILSAFE_STORE, StoreAttributes, check_store_name};
pub use store_spec::StoreSpec;
pub(crate) use values::{parse_count, parse_description};

/// Attribute values as text, by name.
pub type Settings = BTreeMap<String, String>;
