//! The open exchange.

use std::time::Duration;

use baton_amqp::{Open, Value};
use baton_engine::{Command, Welcome};
use baton_model::access::ADMINISTRATOR;
use baton_model::{ReasonCode, Refusal, wire};

use super::client::Client;
use crate::config::MIN_IDLE_TIMEOUT;

/// The most of a client's description of itself that is kept.
const MAX_LABEL_CHARS: usize = 256;

const SOLE_CONNECTION: &str = "sole-connection-for-container";
const CAPABILITIES: [&str; 5] = [
    "ANONYMOUS-RELAY",
    "DELAYED_DELIVERY",
    "SHARED-SUBS",
    SOLE_CONNECTION,
    wire::CAPABILITY_SEQUENCES,
];

pub fn label(text: &str) -> String {
    text.chars().take(MAX_LABEL_CHARS).collect()
}

impl Client {
    /// A standby knows no grants, and so serves only such a client.
    pub(super) fn needs_no_grant(&self) -> bool {
        self.shared.auth.secret().is_none() || self.peer.user == ADMINISTRATOR
    }

    pub(super) fn on_open(&mut self, theirs: &Open) {
        self.peer.user.clone_from(&self.peer.login.user);
        let needs_no_grant = self.needs_no_grant();
        let takes_any_role = theirs.properties.get(wire::OPEN_ANY_ROLE) == Some(&Value::Bool(true));
        if self.sasl.arrival.entrance.is_local && !needs_no_grant {
            // Or it would be a way round TLS for whoever else is on this host.
            let cause = format!("this listener is for {ADMINISTRATOR} alone");
            self.shared.hub.note_failed_login(self.id, self.peer.clone(), cause.clone());
            let refusal = Refusal::new(ReasonCode::NOT_AUTHORIZED, &self.shared.name, cause);
            return self.close(Some(&refusal.with_remedy("Connect to an address of --listen.")));
        } else if self.is_standby() && !(takes_any_role && needs_no_grant) {
            return self.turn_away();
        }
        self.peer.channel = theirs.hostname.as_deref().map(label).unwrap_or_default();
        let property = |name| theirs.properties.get(name).and_then(Value::as_str);
        let product: Vec<&str> = ["product", "version"].into_iter().filter_map(property).collect();
        self.peer.product = label(&product.join(" "));
        self.peer.client_id = theirs.container_id.clone();
        if let Some(asked) = theirs.properties.get(wire::OPEN_IDLE_TIMEOUT).and_then(Value::as_u64)
        {
            self.idle_timeout =
                Duration::from_millis(asked).clamp(MIN_IDLE_TIMEOUT, self.idle_timeout);
        }
        let sole = theirs.desired_capabilities.iter().any(|it| it.as_str() == SOLE_CONNECTION);
        let instance = property(wire::OPEN_INSTANCE).map(str::to_owned);
        self.pulse.is_sole = sole;
        self.is_plain_qpid_jms = self.is_qpid_jms() && instance.is_none();
        self.peer.fault_tolerant = match theirs.properties.get(wire::OPEN_FAULT_TOLERANT) {
            Some(stated) => *stated == Value::Bool(true),
            // Nothing on the wire tells whether it was given a `failover:` URL.
            None => self.is_plain_qpid_jms && self.shared.board.group.is_some(),
        };
        self.commands.push(Command::Connect { peer: self.peer.clone().into(), sole, instance });
    }

    pub(super) fn on_connected(&mut self, welcome: Welcome, now: Duration) {
        self.peer.user = welcome.user;
        self.watch_login();
        let mut ours = Open::new(&*self.shared.name);
        ours.offered_capabilities = CAPABILITIES.map(Into::into).into();
        ours.properties.insert("product", "Baton");
        ours.properties.insert("version", env!("CARGO_PKG_VERSION"));
        ours.properties.insert(wire::OPEN_NPSEND_CHECK, welcome.npsend_check.to_string());
        ours.properties.insert(wire::OPEN_MANAGER_ID, welcome.identity);
        ours.properties.insert(wire::OPEN_OUTCOME_RETENTION, welcome.outcome_retention);
        self.is_open =
            self.wire.open(ours, self.pulse.idle_timeout(self.idle_timeout), now).is_ok();
        let (user, product) = (&self.peer.user, &self.peer.product);
        tracing::debug!(
            name: "BTN0106",
            "opened {} for {user}, using {product:?}",
            self.describe()
        );
    }
}
