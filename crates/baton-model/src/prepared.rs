//! What is stored of a branch of a global transaction, once it is prepared.

use std::sync::Arc;

use crate::attribute::Settings;
use crate::gateway::Heading;
use crate::record::{BodyId, Place, QueueId};
use crate::xa::BranchState;
use crate::{MessageInfo, Priority, Timestamp};

/// A branch as `$sys.meta` has it: only its persistent work, and none once it is settled by hand.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StoredBranch {
    pub state: BranchState,
    /// Who started it, and when.
    pub user: String,
    pub client_id: String,
    pub began_at: Timestamp,
    pub gets: Vec<PreparedGet>,
    pub puts: Vec<PreparedPut>,
    /// The attributes of the topics that it published on, as they were then.
    pub topics: Vec<Settings>,
}

/// A locked message, and what a commit does with it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PreparedGet {
    pub at: Place,
    pub answer: Answer,
    /// With [`Answer::Rejected`], the consumer's words.
    pub words: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    Accepted,
    Released,
    Failed,
    Rejected,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PreparedPut {
    /// Staged and kept in the store of every route.
    pub body: BodyId,
    pub priority: Priority,
    pub info: MessageInfo,
    pub dedup_id: Option<u128>,
    pub routes: Vec<PreparedRoute>,
}

/// One of the queues that a prepared put goes to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PreparedRoute {
    pub queue: QueueId,
    /// A named store's object; `None` for the journal.
    pub store: Option<QueueId>,
    pub is_subscription: bool,
    /// It came by a topic or a bridge.
    pub is_copy: bool,
    /// Its duplicate id had been seen when it was put.
    pub is_repeat: bool,
    /// What its duplicate id is mixed with.
    pub source_key: u64,
    pub heading: Option<Arc<Heading>>,
    /// An index into [`StoredBranch::topics`].
    pub topic: Option<u32>,
}

impl StoredBranch {
    /// Its gets, and its puts once for each route.
    pub fn messages(&self) -> usize {
        self.gets.len() + self.puts.iter().map(|put| put.routes.len()).sum::<usize>()
    }
}
