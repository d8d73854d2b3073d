//! Gateways' definitions, states and connections.

use std::collections::BTreeMap;

use baton_model::access::{ANONYMOUS, DEFAULT_CHANNEL};
use baton_model::admin::Peer;
use baton_model::attribute::Settings;
use baton_model::gateway::{Family, GatewayAttributes, GatewayState, GatewayType};
use baton_model::record::{ObjectKind, QueueId};
use baton_model::{ReasonCode, Refusal, Timestamp, epoch};

use crate::rules::Ending;
use crate::{ConnectionId, Engine};

// Stored beside the attributes.
const STOPPED: &str = "stopped";
const REASON: [&str; 4] = ["reason.code", "reason.object", "reason.cause", "reason.remedy"];

/// The same problem is logged at most this often.
const REPEAT_NOTICE_MS: u64 = 60_000;

pub struct Gateway {
    pub name: String,
    pub attributes: GatewayAttributes,
    pub own: Settings,
    pub state: GatewayState,
    /// Its state when events last told of it.
    pub announced: GatewayState,
    pub since: Timestamp,
    pub problem: Option<Refusal>,
    pub partner: Option<String>,
    pub run: u64,
    /// Attempts since it last ran.
    pub(super) failures: u64,
    logged: Option<(ReasonCode, Timestamp)>,
    /// Its own connections, and those that the far end of a route has made.
    pub connections: Vec<ConnectionId>,
    /// Those of a route on which the far end has spoken, the newest last.
    pub joined: Vec<ConnectionId>,
    /// When a sender that dials on demand last had a message. `None` while it rests.
    pub busy_at: Option<Timestamp>,
    pub sent: u64,
    pub received: u64,
    pub counts: BTreeMap<&'static str, u64>,
}

#[derive(Default)]
pub struct Gateways {
    pub by_id: BTreeMap<QueueId, Gateway>,
    by_name: BTreeMap<Family, BTreeMap<String, QueueId>>,
    /// By the name of its transmission queue.
    senders: BTreeMap<String, QueueId>,
    /// Rises with every change that may alter the assignments.
    pub revision: u64,
}

impl Gateway {
    pub fn new(name: &str, (attributes, own): (GatewayAttributes, Settings), now: u64) -> Self {
        Self {
            name: name.to_owned(),
            attributes,
            own,
            state: GatewayState::Inactive,
            announced: GatewayState::Inactive,
            since: now,
            problem: None,
            partner: None,
            run: 0,
            failures: 0,
            logged: None,
            connections: Vec::new(),
            joined: Vec::new(),
            busy_at: None,
            sent: 0,
            received: 0,
            counts: BTreeMap::new(),
        }
    }

    pub fn recovered(name: &str, stored: &Settings, now: Timestamp) -> Option<Self> {
        let mut own = stored.clone();
        let is_stopped = own.remove(STOPPED).is_some();
        let [code, object, cause, remedy] = REASON.map(|part| own.remove(part).unwrap_or_default());
        let family = GatewayAttributes::type_in(&own)?.parse::<GatewayType>().ok()?.family();
        let defined = GatewayAttributes::amend((family, name), &own, &Settings::new()).ok()?;
        let state = if is_stopped { GatewayState::Stopped } else { GatewayState::Inactive };
        Some(Self {
            state,
            announced: state,
            problem: code.parse().ok().map(|it| Refusal {
                code: ReasonCode(it),
                object,
                cause,
                remedy,
            }),
            ..Self::new(name, defined, now)
        })
    }

    fn settings(&self) -> Settings {
        let mut all = self.own.clone();
        if self.is_stopped() {
            all.insert(STOPPED.to_owned(), true.to_string());
            if let Some(Refusal { code, object, cause, remedy }) = self.problem.clone() {
                let parts = [code.0.to_string(), object, cause, remedy];
                all.extend(REASON.map(str::to_owned).into_iter().zip(parts));
            }
        }
        all
    }

    pub fn family(&self) -> Family {
        self.attributes.kind.family()
    }

    pub fn is_stopped(&self) -> bool {
        self.state == GatewayState::Stopped
    }

    /// Whether an agent runs it, rather than the far end.
    pub fn has_agent(&self) -> bool {
        match self.attributes.kind {
            GatewayType::Receiver => false,
            GatewayType::Route => !self.attributes.url.is_empty(),
            _ => true,
        }
    }

    pub(super) fn is_resting(&self) -> bool {
        self.attributes.disconnect_interval > 0 && self.busy_at.is_none()
    }

    pub fn partner_user(&self) -> &str {
        Some(&self.attributes.partner_user).filter(|it| !it.is_empty()).unwrap_or(&self.name)
    }

    pub fn set_state(&mut self, state: GatewayState, now: Timestamp) {
        if std::mem::replace(&mut self.state, state) != state {
            self.since = now;
        }
    }

    pub fn forget_failures(&mut self) {
        (self.failures, self.problem) = (0, None);
    }

    /// Forgets its failures, and is tried again at once.
    pub fn restart(&mut self, now: Timestamp) {
        (self.run, self.logged) = (self.run + 1, None);
        self.forget_failures();
        self.set_state(GatewayState::Inactive, now);
    }

    pub fn count(&mut self, what: &'static str, more: u64) {
        *self.counts.entry(what).or_default() += more;
    }

    pub fn refusal_if_stopped(&self) -> Result<(), Refusal> {
        let family = self.family();
        let refusal = || {
            let cause = format!("the {family} is stopped");
            Refusal::new(ReasonCode::CHANNEL_NOT_AVAILABLE, &self.name, cause)
                .with_remedy(format!("Start it with `baton {family} start`."))
        };
        if self.is_stopped() { Err(refusal()) } else { Ok(()) }
    }
}

impl Gateways {
    pub fn find(&self, family: Family, name: &str) -> Option<QueueId> {
        self.by_name.get(&family)?.get(name).copied()
    }

    pub fn of(&self, family: Family) -> impl Iterator<Item = QueueId> {
        self.by_name.get(&family).into_iter().flat_map(|names| names.values().copied())
    }

    pub fn sender_of(&self, xmit_queue: &str) -> Option<QueueId> {
        self.senders.get(xmit_queue).copied()
    }

    pub fn get_mut(&mut self, id: QueueId) -> &mut Gateway {
        self.by_id.get_mut(&id).expect("the gateway exists")
    }

    pub fn add(&mut self, id: QueueId, gateway: Gateway) {
        self.by_name.entry(gateway.family()).or_default().insert(gateway.name.clone(), id);
        self.senders.extend(gateway.attributes.xmit_queue.clone().map(|queue| (queue, id)));
        self.by_id.insert(id, gateway);
        self.revision += 1;
    }

    pub fn remove(&mut self, id: QueueId) -> Gateway {
        let gateway = self.by_id.remove(&id).expect("the gateway exists");
        self.by_name.entry(gateway.family()).or_default().remove(&gateway.name);
        if let Some(queue) = &gateway.attributes.xmit_queue {
            self.senders.remove(queue);
        }
        self.revision += 1;
        gateway
    }
}

impl Engine {
    pub(super) fn note_running(&mut self, id: QueueId, partner: Option<String>) {
        let gateway = self.network.gateways.get_mut(id);
        gateway.forget_failures();
        gateway.partner = partner;
        gateway.set_state(GatewayState::Running, self.now);
        self.announce_gateway(id);
    }

    pub(super) fn note_problem(&mut self, id: QueueId, problem: Refusal) {
        let Some(gateway) = self.network.gateways.by_id.get_mut(&id) else { return };
        let is_news = gateway.logged.is_none_or(|it| it.0 != problem.code || it.1 <= self.now);
        let notice = format!("{} {}: {problem}", gateway.family(), gateway.name);
        gateway.logged = gateway.logged.filter(|_| !is_news);
        gateway.logged.get_or_insert((problem.code, self.now + REPEAT_NOTICE_MS));
        if !gateway.is_stopped() {
            gateway.problem = Some(problem);
        }
        if is_news {
            self.warn("BTN0801", notice);
        }
    }

    pub(crate) fn write_gateway(&mut self, id: QueueId) {
        if self.network.gateways.by_id.len() == 1 {
            // See `least_epoch`.
            self.fence.raise_to(epoch::of_clock(self.now / 1000), &mut self.outbox);
        }
        let gateway = &self.network.gateways.by_id[&id];
        self.write_object(id, ObjectKind::Gateway, gateway.name.clone(), gateway.settings());
        self.network.gateways.revision += 1;
    }

    /// Without a reason, an operator asked for it.
    pub(crate) fn stop_gateway(&mut self, id: QueueId, why: Option<Refusal>) {
        let gateway = self.network.gateways.get_mut(id);
        gateway.set_state(GatewayState::Stopped, self.now);
        let name = format!("{} {}", gateway.family(), gateway.name);
        gateway.problem = why.clone();
        let refusal = gateway.refusal_if_stopped().expect_err("it is stopped");
        why.into_iter().for_each(|why| self.warn("BTN0802", format!("{name} has stopped: {why}")));
        self.announce_gateway(id);
        self.hang_up(id, &refusal);
        self.write_gateway(id);
    }

    /// Ends all of a gateway's connections and links.
    pub(crate) fn hang_up(&mut self, id: QueueId, refusal: &Refusal) {
        for connection in self.network.gateways.get_mut(id).connections.clone() {
            self.end_connection(connection, Ending::BrokerClosed, Some(Box::new(refusal.clone())));
        }
        self.close_inlets_of(id, refusal);
    }

    /// Lets in an agent's own connection. `peer` says whom it has dialled, if anyone.
    pub(crate) fn connect_gateway(&mut self, from: ConnectionId, id: QueueId, mut peer: Peer) {
        let refusal = match self.network.gateways.by_id.get(&id) {
            None => Some(Refusal::new(ReasonCode::UNKNOWN_OBJECT_NAME, "", "it was deleted")),
            Some(gateway) => {
                peer.user = match gateway.attributes.kind {
                    GatewayType::Sender => ANONYMOUS,
                    GatewayType::Route => gateway.partner_user(),
                    _ => &gateway.attributes.local_user,
                }
                .to_owned();
                let is_stranger =
                    gateway.family() == Family::Route && peer.client_id != gateway.name;
                let stranger = is_stranger.then(|| {
                    let cause = format!("its url leads to {:.256}", peer.client_id);
                    Refusal::new(ReasonCode::UNKNOWN_REMOTE_Q_MGR, &gateway.name, cause)
                        .with_remedy("A route has the --name of the server at its far end.")
                });
                gateway.refusal_if_stopped().err().or(stranger).or(self.quiescing_refusal(""))
            }
        };
        if let Some(refusal) = refusal {
            return self.turn_down(from, refusal);
        }
        (peer.login.user, peer.channel) = (peer.user.clone(), DEFAULT_CHANNEL.to_owned());
        self.seat_agent(from, peer, id);
        let gateway = self.network.gateways.get_mut(id);
        gateway.connections.push(from);
        match gateway.attributes.kind {
            GatewayType::Sender => self.offer_channel(from, id),
            GatewayType::Route => self.greet(from),
            _ => {}
        }
    }

    /// One of a gateway's connections has ended.
    pub(crate) fn gateway_lost(&mut self, id: QueueId, connection: ConnectionId) {
        self.withdraw_offers(connection);
        let Some(gateway) = self.network.gateways.by_id.get_mut(&id) else { return };
        gateway.connections.retain(|other| *other != connection);
        gateway.joined.retain(|other| *other != connection);
        if gateway.connections.is_empty() {
            gateway.partner = None;
        }
        if gateway.family() == Family::Route {
            if gateway.joined.is_empty() && gateway.state == GatewayState::Running {
                let waits =
                    if gateway.has_agent() { GatewayState::Retrying } else { Default::default() };
                gateway.set_state(waits, self.now);
                self.announce_gateway(id);
            }
            self.note_routes_changed();
        }
    }
}
