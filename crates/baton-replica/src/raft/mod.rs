//! Our side of openraft: its types, its log, its state machine and its network.

mod log;
mod machine;
mod peer;
mod sending;
mod service;

use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use baton_store::log::Stamp;
use bytes::Bytes;
use openraft::impls::{BoxedErrorSource, InlineBatch, OneshotResponder};
use openraft::vote::leader_id_std::{CommittedLeaderId, LeaderId};
use openraft::{EntryPayload, OptionalSend, RaftTypeConfig, SnapshotPolicy};
pub use service::serve;

use crate::group::{Charter, Member, MemberId, Note, Roster};
use crate::keeper::Entry;
use crate::node::Node;
use crate::state::Ballot;
use crate::{Host, ReplicaError};

/// A follower stands for election once it has heard nothing for the longest timeout and then a
/// random one: after 750 to 1,000 ms.
const ELECTION_TIMEOUT_MS: (u64, u64) = (250, 500);
const HEARTBEAT_MS: u64 = 75;

pub type Raft<H> = openraft::Raft<Types<H>, machine::Machine>;
pub type LogId = openraft::LogId<CommittedLeaderId<u64>>;
type Vote = openraft::Vote<LeaderId<u64, MemberId>>;
type Payload = EntryPayload<Batch, MemberId, Member>;
type RaftEntry = openraft::Entry<CommittedLeaderId<u64>, Payload>;
type Membership = openraft::Membership<MemberId, Member>;
type StoredMembership = openraft::StoredMembership<CommittedLeaderId<u64>, MemberId, Member>;

/// An entry's payload, as the journal holds it.
#[derive(Clone)]
pub struct Batch(pub Bytes);

impl fmt::Display for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes", self.0.len())
    }
}

/// Messages must not reach a log.
impl fmt::Debug for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Deriving its traits would ask the same of `H`.
pub struct Types<H>(PhantomData<fn() -> H>);

impl<H> fmt::Debug for Types<H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Types")
    }
}

impl<H> Clone for Types<H> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<H> Copy for Types<H> {}

impl<H> Default for Types<H> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<H> PartialEq for Types<H> {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl<H> Eq for Types<H> {}

impl<H> PartialOrd for Types<H> {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl<H> Ord for Types<H> {
    fn cmp(&self, _: &Self) -> std::cmp::Ordering {
        std::cmp::Ordering::Equal
    }
}

impl<H: Host> RaftTypeConfig for Types<H> {
    type D = Batch;
    type R = ();
    type NodeId = MemberId;
    type Node = Member;
    type Term = u64;
    type LeaderId = LeaderId<u64, MemberId>;
    type Vote = Vote;
    type Payload = Payload;
    type Entry = RaftEntry;
    type AsyncRuntime = H::Runtime;
    type Responder<T: OptionalSend + 'static> = OneshotResponder<Self, T>;
    type Batch<T: OptionalSend + 'static> = InlineBatch<T>;
    type ErrorSource = BoxedErrorSource;
}

pub async fn start<H: Host>(node: &Arc<Node<H>>) -> Result<Raft<H>, ReplicaError> {
    let view = node.desk.view();
    let config = openraft::Config {
        heartbeat_interval: HEARTBEAT_MS,
        election_timeout_min: ELECTION_TIMEOUT_MS.0,
        election_timeout_max: ELECTION_TIMEOUT_MS.1,
        enable_pre_vote: Some(true),
        enable_elect: view.state.doubt.is_none(),
        enable_leader_restore: Some(false),
        // A follower may have cut a torn entry. It then withholds its vote; see `State::doubt`.
        allow_log_reversion: Some(true),
        broadcast_submitted_on_append: Some(true),
        // The node decides how much log to keep, by bytes.
        snapshot_policy: SnapshotPolicy::Never,
        max_in_snapshot_log_to_keep: u64::MAX,
        backoff: "50ms 100ms ...200ms".to_owned(),
        ..Default::default()
    };
    let stopped = |cause: &dyn fmt::Display| ReplicaError::Consensus(cause.to_string());
    let config = Arc::new(config.validate().map_err(|it| stopped(&it))?);
    let (log, machine) = (log::Log(node.desk.clone()), machine::Machine::new(node.desk.clone()));
    let started = Raft::<H>::new(view.state.id, config, peer::Peers(node.clone()), log, machine);
    started.await.map_err(|it| stopped(&it))
}

pub fn log_id(stamp: Stamp) -> LogId {
    LogId::new(CommittedLeaderId::new(stamp.term), stamp.index)
}

fn stamp(id: &LogId) -> Stamp {
    Stamp { term: id.leader_id.term, index: id.index }
}

fn vote(Ballot { term, candidate, won }: Ballot) -> Vote {
    Vote { leader_id: LeaderId { term, voted_for: candidate }, committed: won }
}

fn ballot(vote: &Vote) -> Ballot {
    Ballot { term: vote.leader_id.term, candidate: vote.leader_id.voted_for, won: vote.committed }
}

pub fn roster(membership: &Membership) -> Roster {
    let members = membership.nodes().map(|(id, member)| (*id, member.clone())).collect();
    Roster { voters: membership.get_joint_config().clone(), members }
}

/// `None` if a voter is no member.
fn membership(roster: &Roster) -> Option<Membership> {
    let members: BTreeMap<_, _> = roster.members.iter().cloned().collect();
    Membership::new(roster.voters.clone(), members).ok()
}

fn stored_membership(charter: &Charter) -> StoredMembership {
    StoredMembership::new(
        Some(log_id(charter.since)),
        membership(&charter.roster).unwrap_or_default(),
    )
}

fn from_raft(entry: RaftEntry) -> Entry {
    let payload = match entry.payload {
        Payload::Blank => Bytes::new(),
        Payload::Normal(Batch(bytes)) => bytes,
        Payload::Membership(membership) => Note::Roster(roster(&membership)).encode(),
    };
    (stamp(&entry.log_id), payload)
}

fn to_raft((stamp, bytes): Entry) -> RaftEntry {
    let payload = match Note::decode(&bytes) {
        Some(Note::Roster(roster)) => Payload::Membership(membership(&roster).unwrap_or_default()),
        _ if bytes.is_empty() => Payload::Blank,
        _ => Payload::Normal(Batch(bytes)),
    };
    RaftEntry { log_id: log_id(stamp), payload }
}
