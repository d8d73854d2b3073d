//! Letting a connection in: its channel, whom it acts as, and the limits on connections.

use std::net::SocketAddr;

use baton_model::access::{
    ADMINISTRATOR, ANONYMOUS, DEFAULT_CHANNEL, Denial, Object, Right, RuleAction,
};
use baton_model::admin::Peer;
use baton_model::{ReasonCode, Refusal};

use super::auditing::LOOK_IT_UP;
use crate::access::{NamedChannel, Who};
use crate::{ConnectionId, Engine};

/// What the client is told, and what the log is.
type Turndown = Box<(Refusal, Denial)>;

fn turndown(refusal: Refusal, rule: String) -> Turndown {
    Box::new((refusal, Denial { rule, ..Denial::default() }))
}

/// A refusal whose cause is no secret.
fn openly(refusal: Refusal) -> Turndown {
    let rule = refusal.cause.clone();
    turndown(refusal, rule)
}

fn address_of(peer: &Peer) -> Option<std::net::IpAddr> {
    peer.address.parse().ok().map(|address: SocketAddr| address.ip().to_canonical())
}

/// No definition may lock the administrator out of the queue manager's own host.
fn is_exempt(peer: &Peer) -> bool {
    peer.login.user == ADMINISTRATOR
        && peer.channel == DEFAULT_CHANNEL
        && address_of(peer).is_some_and(|address| address.is_loopback())
}

impl Engine {
    /// The stored hash of a built-in user's password, which is empty if it has none.
    pub fn verifier_of(&self, user: &str) -> Option<&str> {
        self.access.user(user).map(|user| &*user.verifier)
    }

    /// The built-in user whom a certificate stands for.
    pub fn user_with_subject(&self, subject: &str) -> Option<&str> {
        self.access.user_with_subject(subject).map(String::as_str)
    }

    /// Settles a newcomer's channel and user, unless it is refused.
    pub(super) fn admit_peer(&mut self, id: ConnectionId, peer: &mut Peer) -> Result<(), Refusal> {
        let named = self.access.channel(&peer.channel);
        peer.channel = named.map_or(DEFAULT_CHANNEL, |named| &named.name).to_owned();
        if peer.login.user.is_empty() {
            peer.login.user.clone_from(&peer.user);
        }
        let checked = self.check_entry(id, peer);
        checked.map_err(|why| self.deny((id, peer.clone()), why.0, why.1))
    }

    /// Whether a connection would still be let in, and as the same user.
    pub(super) fn check_again(&self, id: ConnectionId, before: &Peer) -> Result<(), Turndown> {
        let mut peer = before.clone();
        self.check_entry(id, &mut peer)?;
        match peer.user == before.user {
            true => Ok(()),
            false => Err(self.unexplained(format!("it is now mapped to {}", peer.user))),
        }
    }

    fn unexplained(&self, rule: String) -> Turndown {
        let cause = "this client may not connect";
        let refusal = Refusal::new(ReasonCode::NOT_AUTHORIZED, &self.config.name, cause);
        turndown(refusal.with_remedy(LOOK_IT_UP), rule)
    }

    fn check_entry(&self, id: ConnectionId, peer: &mut Peer) -> Result<(), Turndown> {
        if is_exempt(peer) {
            return Ok(());
        }
        let Some(named) = self.access.channel(&peer.channel) else {
            let cause = "the channel was deleted";
            return Err(openly(Refusal::new(
                ReasonCode::CHANNEL_NOT_AVAILABLE,
                &peer.channel,
                cause,
            )));
        };
        peer.user = self.pass_through(named, peer)?;
        if let Some(rule) = self.fault_of_account(peer) {
            return Err(self.unexplained(rule));
        }
        let (who, need) = (Who::on(id, peer), (Right::Connect, Object::Manager));
        match self.basis(who, need.0, &need.1) {
            Some(_) => Ok(()),
            None => {
                Err(Box::new((self.lack_refusal(who.user, &need), self.lack_denial(who, &need))))
            }
        }
    }

    /// Whom the channel has a client act as.
    fn pass_through(&self, named: &NamedChannel, peer: &Peer) -> Result<String, Turndown> {
        let (NamedChannel { name, channel, .. }, login) = (named, &peer.login);
        if channel.stopped {
            let cause = "the channel is stopped";
            return Err(openly(Refusal::new(ReasonCode::CHANNEL_NOT_AVAILABLE, name, cause)));
        } else if channel.require_tls && !login.tls {
            let refusal = Refusal::new(ReasonCode::NOT_AUTHORIZED, name, "the channel needs TLS");
            return Err(openly(refusal.with_remedy("Connect with amqps://.")));
        }
        let (address, subject) = (address_of(peer), login.subject.as_deref());
        let mut rules = channel.rules.iter().zip(1..);
        let mapped = match rules.find(|(rule, _)| rule.matches(address, &login.user, subject)) {
            Some((rule, number)) => match &rule.action {
                RuleAction::Allow => None,
                // A certificate that TLS has verified is proof enough.
                RuleAction::Map(user) if rule.subject.is_some() => return Ok(user.clone()),
                RuleAction::Map(user) => Some(user),
                _ => {
                    return Err(
                        self.unexplained(format!("rule {number} of channel {name}: {rule}"))
                    );
                }
            },
            None => None,
        };
        let is_mappable = login.user != ANONYMOUS || channel.map_anonymous;
        let user = mapped.or(channel.user.as_ref()).filter(|_| is_mappable);
        Ok(user.unwrap_or(&login.user).clone())
    }

    fn fault_of_account(&self, Peer { user, login, .. }: &Peer) -> Option<String> {
        let is_disabled = |name: &&String| self.access.user(name).is_some_and(|it| it.is_disabled);
        if let Some(name) = [&login.user, user].into_iter().find(is_disabled) {
            return Some(format!("user {name} is disabled"));
        }
        let (name, built_in) = (&login.user, self.access.user(&login.user));
        let owner = login.subject.as_deref().and_then(|it| self.access.user_with_subject(it));
        // What made the login good must still hold.
        let holds = match login.source.as_deref()? {
            "password" => built_in.is_some() || name == ADMINISTRATOR,
            "certificate" if owner.is_some() => owner == Some(name),
            "certificate" => built_in.is_none() && login.common_name.as_ref() == Some(name),
            _ => built_in.is_none(),
        };
        let source = login.source.as_ref().filter(|_| !holds)?;
        Some(format!("by the built-in users as they are now, that {source} login is not {name}'s"))
    }

    /// Counts a newcomer's connection, if the limits have room for it.
    pub(super) fn take_seat(&mut self, id: ConnectionId, peer: &Peer) -> Result<(), Refusal> {
        let (access, manager) = (&self.access, &self.manager);
        let of_channel = access.channel(&peer.channel).map_or(0, |it| it.channel.max_connections);
        let limits = [
            (self.connections.len() as u64, manager.max_connections, "max_connections"),
            (
                access.connections_by_user.of(&peer.user),
                manager.max_connections_per_user,
                "max_connections_per_user",
            ),
        ];
        let is_full = |count, limit| limit > 0 && count >= limit && !is_exempt(peer);
        let refusal = match limits.into_iter().find(|(count, limit, _)| is_full(*count, *limit)) {
            Some((_, limit, setting)) => Refusal::new(
                ReasonCode::MAX_CONNS_LIMIT_REACHED,
                &self.config.name,
                format!("{setting} is {limit}, and that many are open"),
            ),
            None if is_full(access.connections_by_channel.of(&peer.channel), of_channel) => {
                let cause = format!("the channel has its max_connections of {of_channel}");
                Refusal::new(ReasonCode::CHANNEL_NOT_AVAILABLE, &peer.channel, cause)
            }
            None => {
                self.access.connections_by_user.add(&peer.user);
                self.access.connections_by_channel.add(&peer.channel);
                return Ok(());
            }
        };
        let (refusal, denial) = *openly(refusal);
        Err(self.deny((id, peer.clone()), refusal, denial))
    }

    pub(super) fn leave_seat(&mut self, peer: &Peer) {
        self.access.connections_by_user.remove(&peer.user);
        self.access.connections_by_channel.remove(&peer.channel);
    }
}
