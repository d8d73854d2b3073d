//! Counting refusals by reason code, and keeping the last few of each.

use std::collections::BTreeMap;

use baton_model::access::{ANONYMOUS, Denial};
use baton_model::admin::{Peer, RecentRefusal, RefusalFigures};
use baton_model::wire::MANAGER_EVENT_QUEUE;
use baton_model::{ReasonCode, Refusal, Timestamp};

use super::clipped;
use super::events::{Address, Detailed};
use super::monitoring::with_peer;
use crate::link::{Destination, LinkKey};
use crate::store_id::StoreSet;
use crate::{ConnectionId, Engine};

const MAX_RECENT: usize = 8;
/// The far end of a link may give any number as a code.
const MAX_CODES: usize = 256;

#[derive(Default)]
pub struct Refusals {
    by_code: BTreeMap<u32, RefusalFigures>,
    pub failed_logins: u64,
}

/// A client that tries again comes from another port.
fn host_of(address: &str) -> &str {
    address.rsplit_once(':').map_or(address, |(host, _)| host)
}

impl Refusals {
    pub fn figures(&self) -> Vec<RefusalFigures> {
        self.by_code.values().cloned().collect()
    }

    /// Counts it, and moves the entry of one that was the same to the front. Says if there was one.
    pub fn note_again(&mut self, now: Timestamp, peer: &Peer, refusal: &Refusal) -> bool {
        let code = refusal.code;
        if self.by_code.len() >= MAX_CODES && !self.by_code.contains_key(&code.0) {
            return true;
        }
        let blank = || RefusalFigures { code, count: 0, recent: Vec::new() };
        let figures = self.by_code.entry(code.0).or_insert_with(blank);
        figures.count += 1;
        let same = figures.recent.iter().position(|it| {
            (&it.refusal.object, &it.refusal.cause, &it.user, host_of(&it.address))
                == (&refusal.object, &refusal.cause, &peer.user, host_of(&peer.address))
        });
        let Some(index) = same else { return false };
        figures.recent[..=index].rotate_right(1);
        let recent = &mut figures.recent[0];
        (recent.at, recent.count) = (now, recent.count + 1);
        recent.address.clone_from(&peer.address);
        true
    }

    /// `denial` is what the log has of it, and whether it was a login that failed.
    pub fn note(
        &mut self,
        now: Timestamp,
        peer: Option<&Peer>,
        refusal: &Refusal,
        denial: Option<(&Denial, bool)>,
    ) {
        let nobody = Peer::default();
        let peer = peer.unwrap_or(&nobody);
        if self.note_again(now, peer, refusal) {
            return;
        }
        let lacked = denial.and_then(|(it, _)| it.right.zip(it.object.as_ref()));
        let remedy = denial.and_then(|(it, _)| it.command.as_ref()).unwrap_or(&refusal.remedy);
        let (object, cause) = (clipped(&refusal.object), clipped(&refusal.cause));
        let entry = RecentRefusal {
            at: now,
            count: 1,
            refusal: Refusal { code: refusal.code, object, cause, remedy: clipped(remedy) },
            user: clipped(&peer.user),
            address: peer.address.clone(),
            is_login: denial.is_some_and(|(_, is_login)| is_login),
            lacked: lacked.map(|(right, on)| (right.to_string(), on.canonical().as_option())),
        };
        let recent = &mut self.by_code.get_mut(&refusal.code.0).expect("it was counted").recent;
        recent.truncate(MAX_RECENT - 1);
        recent.insert(0, entry);
    }
}

impl Engine {
    /// Counts a refusal, for [`Self::figures`]. The caller reports those that the engine does not
    /// see. One with 2035 is ignored: [`Self::deny`] counts it, with what was lacking.
    pub fn note_refusal(&mut self, id: ConnectionId, refusal: &Refusal) {
        if refusal.code != ReasonCode::NOT_AUTHORIZED {
            let peer = self.connections.get(&id).map(|connection| &connection.peer);
            self.watch.refusals.note(self.now, peer, refusal, None);
        }
    }

    /// Whoever found a message malformed did not know where it was going.
    pub(crate) fn note_refused_put(&mut self, key: LinkKey, refusal: &Refusal) {
        let producer = self.producers.get(&key).filter(|_| refusal.object.is_empty());
        let object = match producer.map(|producer| &producer.destination) {
            Some(Destination::Queue(id)) if let Some(queue) = self.queues.get(id) => queue.label(),
            Some(Destination::Topic(topic)) => topic.as_str(),
            _ => return self.note_refusal(key.0, refusal),
        };
        self.note_refusal(key.0, &Refusal { object: object.to_owned(), ..refusal.clone() });
    }

    /// The cause of a command's refusal may repeat a value that is secret, so it is not kept.
    pub(crate) fn note_refused_command(&mut self, id: ConnectionId, refusal: &Refusal) {
        let cause = "an admin command was refused";
        self.note_refusal(id, &Refusal::new(refusal.code, &refusal.object, cause));
    }

    /// A refusal that the log explains. Its cause does not have the reference yet.
    pub(crate) fn note_denial(
        &mut self,
        (id, peer): (ConnectionId, &Peer),
        refusal: &Refusal,
        denial: &Denial,
    ) {
        let (is_newcomer, is_unauthorized) =
            (!self.connections.contains_key(&id), refusal.code == ReasonCode::NOT_AUTHORIZED);
        let is_login =
            is_newcomer && is_unauthorized && (denial.right.is_none() || peer.user == ANONYMOUS);
        self.watch.refusals.failed_logins += u64::from(is_login);
        // A newcomer is told less than the log is.
        let cause =
            if is_newcomer && denial.right.is_none() { &denial.rule } else { &refusal.cause };
        let whole = Refusal { cause: cause.clone(), ..refusal.clone() };
        self.watch.refusals.note(self.now, Some(peer), &whole, Some((denial, is_login)));

        if is_newcomer {
            let is_at_limit = refusal.code == ReasonCode::MAX_CONNS_LIMIT_REACHED;
            self.monitor(
                if is_at_limit { "limits.connection" } else { "connection.error" },
                |engine| {
                    let event = with_peer(engine.event("", &peer.user), (id, peer));
                    event.with("reason_code", refusal.code.0).with("event_reason", cause)
                },
            );
        }
        if is_unauthorized {
            let event = with_peer(self.event("not_authorized", &peer.user), (id, peer))
                .with("reason_code", refusal.code.0)
                .with("qualifier", if is_newcomer { "connect" } else { "use" })
                .with("cause", cause)
                .with("reference", &denial.reference)
                .with("right", denial.right.map(|right| right.to_string()).unwrap_or_default())
                .with("target_dest_name", denial.object.as_ref().map_or("", |on| on.name()));
            if self.manager.authority_events {
                let to = Address::Queue(MANAGER_EVENT_QUEUE, None);
                self.send_event(event.clone(), to, StoreSet::EMPTY);
            }
            self.keep_event(event);
        }
    }
}
