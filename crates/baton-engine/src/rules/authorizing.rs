//! Holding links and puts to their connection's rights, also when those are taken away.

use baton_model::access::{Denial, Object, Right};
use baton_model::address::Kind;
use baton_model::attribute::Settings;
use baton_model::{QueueName, ReasonCode, Refusal, TopicName};

use super::deciding::Basis;
use super::links::Ending;
use crate::access::{Need, Who};
use crate::connection::Connection;
use crate::link::LinkKey;
use crate::{ConnectionId, ConsumerOptions, Engine, Node, queue};

const REPRIEVE_MS: u64 = 1000;

pub fn object(kind: Kind, name: &str) -> Object {
    // No valid name is as long, and the refusal keeps it.
    let name = format!("{name:.1024}");
    match kind {
        Kind::Queue => Object::Queue(name),
        Kind::Topic => Object::Topic(name),
    }
}

pub fn right_to_put(kind: Kind) -> Right {
    if kind == Kind::Queue { Right::Send } else { Right::Publish }
}

/// The least that a consumer needs. Making a durable subscription needs more.
pub fn right_to_get(kind: Kind, options: &ConsumerOptions) -> Right {
    match kind {
        Kind::Queue if options.browse => Right::Browse,
        Kind::Queue => Right::Receive,
        Kind::Topic if options.subscription.as_ref().is_some_and(|it| it.durable) => {
            Right::UseDurable
        }
        Kind::Topic => Right::Subscribe,
    }
}

impl Engine {
    /// Refuses, and logs why, unless the connection has the right.
    pub fn require(&mut self, id: ConnectionId, right: Right, on: Object) -> Result<(), Refusal> {
        self.find_basis(id, &(right, on)).map(drop)
    }

    fn find_basis(&mut self, id: ConnectionId, need: &Need) -> Result<Basis, Refusal> {
        let who = self.connections.get(&id).map(|connection| Who::on(id, &connection.peer));
        let basis = who.and_then(|who| self.basis(who, need.0, &need.1));
        self.access.relies_on_insecure |= matches!(basis, Some(Basis::Insecure));
        basis.ok_or_else(|| self.refuse_for_lack(id, need))
    }

    /// The same for what is checked at every put.
    #[inline]
    pub(crate) fn require_to_put(
        &mut self,
        id: ConnectionId,
        kind: Kind,
        name: &str,
    ) -> Result<(), Refusal> {
        self.require_often(id, right_to_put(kind), (kind, name))
    }

    #[inline]
    pub(crate) fn require_often(
        &mut self,
        id: ConnectionId,
        right: Right,
        (kind, name): (Kind, &str),
    ) -> Result<(), Refusal> {
        let is_known = |it: &Connection| it.pass.is_known_to_allow(right, name);
        if !self.config.authorizes || self.connections.get(&id).is_some_and(is_known) {
            return Ok(());
        }
        // Someone else may yet make that one.
        if !matches!(self.find_basis(id, &(right, object(kind, name)))?, Basis::NoSuchTemporary) {
            let connection = self.connections.get_mut(&id).expect("found above");
            connection.pass.remember(right, &format!("{name:.1024}"));
        }
        Ok(())
    }

    /// The same for a queue that is put to later. By then another user may have that temporary name.
    pub fn require_to_reply(&mut self, id: ConnectionId, queue: &str) -> Result<(), Refusal> {
        self.require_to_put(id, Kind::Queue, queue)?;
        match self.connections.get(&id) {
            Some(it)
                if self.config.authorizes && !it.pass.is_known_to_allow(Right::Send, queue) =>
            {
                Err(self.refuse_for_lack(id, &(Right::Send, object(Kind::Queue, queue))))
            }
            _ => Ok(()),
        }
    }

    /// The same for a link that is being opened, and is closed if the right is taken away.
    pub(crate) fn require_for_link(
        &mut self,
        link: LinkKey,
        right: Right,
        (kind, name): (Kind, &str),
    ) -> Result<(), Refusal> {
        self.require_while_open(link, (right, object(kind, name)))
    }

    pub(crate) fn require_while_open(
        &mut self,
        (id, link): LinkKey,
        need: Need,
    ) -> Result<(), Refusal> {
        if self.config.authorizes {
            self.find_basis(id, &need)?;
            let needs = &mut self.connections.get_mut(&id).expect("it has a right").pass.needs;
            needs.entry(link).or_default().push(need);
        }
        Ok(())
    }

    /// What [`Self::resolve`] would take a name for. Rights are checked first, so that a refusal
    /// makes nothing and does not tell whether a queue exists.
    pub(crate) fn kind_of(&self, node: &Node) -> Option<Kind> {
        match node {
            _ if !self.config.authorizes => None,
            Node::Queue(_) | Node::Remote(_) => Some(Kind::Queue),
            Node::Topic(_) => Some(Kind::Topic),
            Node::Either(name) => {
                let is_queue = self.names.contains_key(&**name) && !QueueName::is_pattern(name);
                let is_topic = !is_queue && self.existing_topic(name).is_some();
                Some(if is_topic { Kind::Topic } else { Kind::Queue })
            }
            Node::TemporaryQueue | Node::TemporaryTopic | Node::Subscription => None,
        }
    }

    /// Makes a destination that is missing, for a user who was granted `create` on it by name.
    pub(crate) fn create_if_granted(&mut self, id: ConnectionId, kind: Kind, node: &Node) {
        let name = node.name();
        let is_missing = match kind {
            _ if matches!(node, Node::Remote(_)) => false,
            Kind::Queue => !self.names.contains_key(name) && self.patterns_over(name).is_empty(),
            Kind::Topic => self.existing_topic(name).is_none(),
        };
        if !is_missing || name.starts_with('$') || self.check_room_to_define(name).is_err() {
            return;
        }
        let on = object(kind, name).canonical();
        let holders = self.access.principals(Who::on(id, &self.connections[&id].peer));
        if self.access.grants.find(&holders, Right::Create.into(), &on).is_none() {
            return;
        }
        let is_made = match kind {
            Kind::Queue => QueueName::new(name)
                .map(|name| self.create_queue(name, Settings::new(), queue::Kind::Local))
                .is_ok(),
            Kind::Topic => TopicName::new(name)
                .and_then(|name| self.define_topic(name.as_str(), &Settings::new()))
                .is_ok(),
        };
        if is_made {
            self.audit_implied(id, || format!("created {on} on first use"));
        }
    }

    /// Ends a connection whose certificate or token is no longer good.
    pub fn end_login(&mut self, id: ConnectionId, cause: &str) {
        let writes = self.outbox.writes;
        self.end_for_cause(id, cause);
        self.note_answers(writes);
        self.outbox.boundary();
    }

    /// The end of one connection may have brought about that of this one already.
    pub(crate) fn end_for_cause(&mut self, id: ConnectionId, cause: &str) {
        if let Some(peer) = self.connections.get(&id).map(|it| it.peer.clone()) {
            let refusal = Refusal::new(ReasonCode::NOT_AUTHORIZED, &self.config.name, cause)
                .with_remedy("Connect with new credentials.");
            let denial = Denial { rule: cause.to_owned(), ..Denial::default() };
            let refusal = self.deny((id, peer), refusal, denial);
            self.end_connection(id, Ending::BrokerClosed, Some(Box::new(refusal)));
        }
    }

    pub(crate) fn end_reprieves(&mut self) {
        if self.access.reprieve_ends.take_if(|at| *at <= self.now).is_some() {
            let writes = self.outbox.writes;
            self.enforce_access(None);
            self.note_answers(writes);
            self.outbox.boundary();
        }
    }

    /// Ends the connections and links that definitions no longer allow. The connection whose
    /// command did that has a moment to take its answer.
    pub(crate) fn enforce_access(&mut self, asker: Option<ConnectionId>) {
        let mut ids: Vec<ConnectionId> = self.connections.keys().copied().collect();
        ids.sort_unstable();
        for id in ids {
            let Some(connection) = self.connections.get_mut(&id) else { continue };
            connection.pass.forget_allowed();
            let (peer, needs) = (connection.peer.clone(), connection.pass.needs.clone());
            let is_agent = connection.is_agent;
            match self.check_again(id, &peer) {
                Ok(()) => {}
                Err(_) if is_agent => {}
                Err(_) if asker == Some(id) => {
                    self.access.reprieve_ends.get_or_insert(self.now + REPRIEVE_MS);
                }
                Err(why) => {
                    let refusal = self.deny((id, peer), why.0, why.1);
                    self.end_connection(id, Ending::BrokerClosed, Some(Box::new(refusal)));
                    continue;
                }
            }
            for (link, needs) in needs {
                let kept = needs.iter().try_for_each(|need| self.find_basis(id, need).map(drop));
                kept.unwrap_or_else(|refusal| self.close_link((id, link), refusal));
            }
        }
    }
}
