//! What a broker says about itself when a connection opens.

use baton_model::wire;
use std::time::Duration;

use baton_amqp::{Open, Value};

use super::links::is_temporary;

#[derive(Clone, Default)]
pub struct Peer {
    pub container_id: String,
    pub product: Option<String>,
    /// Tells queue managers apart, since only the one that was sent something can say what
    /// became of it.
    identity: Option<String>,
    /// It remembers numbered puts and commits. Only Baton does.
    pub has_sequences: bool,
    /// For how long.
    pub retention: Duration,
    non_persistent_check: Check,
}

/// `npsend_check_mode`: when to wait for the outcome of a non-persistent put.
#[derive(Clone, Copy, Default)]
enum Check {
    #[default]
    Always,
    Never,
    TemporaryDestinations,
}

impl Peer {
    pub fn new(open: &Open) -> Self {
        let text = |name| open.properties.get(name).and_then(Value::as_str);
        let retention = open.properties.get(wire::OPEN_OUTCOME_RETENTION).and_then(Value::as_u64);
        let mut offered = open.offered_capabilities.iter();
        Self {
            container_id: open.container_id.clone(),
            product: text("product").map(str::to_owned),
            identity: text(wire::OPEN_MANAGER_ID).map(str::to_owned),
            has_sequences: offered.any(|name| name.as_str() == wire::CAPABILITY_SEQUENCES),
            retention: Duration::from_millis(retention.unwrap_or(0)),
            non_persistent_check: match text(wire::OPEN_NPSEND_CHECK) {
                Some("never") => Check::Never,
                Some("temp_dest") => Check::TemporaryDestinations,
                _ => Check::Always,
            },
        }
    }

    /// Whether it can tell what became of the numbers that were sent to `earlier`.
    pub fn succeeds(&self, earlier: &Self) -> bool {
        self.has_sequences && self.identity.is_some() && self.identity == earlier.identity
    }

    pub fn checks_non_persistent(&self, address: &str) -> bool {
        match self.non_persistent_check {
            Check::Always => true,
            Check::Never => false,
            Check::TemporaryDestinations => is_temporary(address),
        }
    }
}
