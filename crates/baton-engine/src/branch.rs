//! Branches of global transactions: work that has left its connection, and awaits a decision.

use std::collections::{BTreeMap, BTreeSet};

use baton_model::Timestamp;
use baton_model::xa::{BranchState, Xid};

use crate::connection::Unit;
use crate::outbox::Barrier;
use crate::{Command, ConnectionId, LinkId, UnitId};

/// In place of a connection from before the restart, and of a link on another connection.
pub const NO_CONNECTION: ConnectionId = ConnectionId(u64::MAX);
pub const NO_LINK: LinkId = LinkId(u64::MAX);

/// Tells branches apart where an XID would be too large. It is never stored.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct BranchId(pub u64);

pub struct Branch {
    pub id: BranchId,
    pub state: BranchState,
    /// The connection that started it. Until it is prepared, it ends with that.
    pub owner: ConnectionId,
    pub user: String,
    pub client_id: String,
    pub began_at: Timestamp,
    pub deadline: Timestamp,
    /// The units that are bound to it and still open.
    pub bound: Vec<(ConnectionId, UnitId)>,
    pub work: Unit,
    /// What its work counts against the limit.
    pub messages: usize,
}

#[derive(Default)]
pub struct Branches {
    pub by_xid: BTreeMap<Xid, Branch>,
    /// Of those that are not prepared.
    pub deadlines: BTreeSet<(Timestamp, Xid)>,
    pub messages: usize,
    /// The latest change to a stored branch. No answer about any may come before it.
    pub written: Barrier,
    pub relocking: Option<Relocking>,
}

/// After a start, until every message that a prepared branch got has been loaded and locked.
pub struct Relocking {
    /// Each with how many of its gets are done.
    pub left: Vec<(Xid, usize)>,
    /// What clients have asked meanwhile.
    pub commands: Vec<(ConnectionId, Command)>,
}

impl Branches {
    pub fn add(&mut self, xid: Xid, branch: Branch) {
        if branch.state == BranchState::Active {
            self.deadlines.insert((branch.deadline, xid.clone()));
        }
        self.messages += branch.messages;
        self.by_xid.insert(xid, branch);
    }

    pub fn remove(&mut self, xid: &Xid) -> Branch {
        let (xid, branch) = self.by_xid.remove_entry(xid).expect("the branch exists");
        self.deadlines.remove(&(branch.deadline, xid));
        self.messages -= branch.messages;
        branch
    }

    /// Those that end with this connection.
    pub fn active_of(&self, owner: ConnectionId) -> impl Iterator<Item = (&Xid, &Branch)> {
        let active = self.deadlines.iter().map(|(_, xid)| (xid, &self.by_xid[xid]));
        active.filter(move |(_, branch)| branch.owner == owner)
    }
}
