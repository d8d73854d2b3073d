//! Two-phase commit: preparing a unit of work, and settling it later.

use baton_model::wire;
pub use baton_model::xa::Xid;

use crate::admin::BranchState;
use crate::{Client, CommitOutcome, Message, ReasonCode, Result, UnitOfWork};

/// What a successful [`UnitOfWork::prepare`] says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use = "a prepared branch locks its messages until it is committed or rolled back"]
pub enum Vote {
    /// The branch can commit, whatever happens to the client or the broker meanwhile.
    Prepared,
    /// The unit did nothing, so there is no branch to settle.
    ReadOnly,
}

fn request(operation: &str, xid: &Xid) -> Message {
    (Message::bytes(Vec::new()).with_persistence(false))
        .with_property(wire::XA_OPERATION, operation)
        .with_property(wire::XA_XID, xid.to_string())
}

impl UnitOfWork {
    /// Ends the unit as a prepared branch of a global transaction. Its gets stay locked and its puts
    /// unseen, also through a restart, until [`Branches`] settles it from any client.
    ///
    /// After an error of the kind `OutcomeUnknown` it may have been prepared, so roll it back.
    /// After any other, it was backed out.
    pub async fn prepare(self, xid: &Xid) -> Result<Vote> {
        let branches = self.client().branches();
        // Only now is the commit below sure to hand the work to the branch, and do no more.
        self.put_checked(wire::XA_ADDRESS, request("start", xid)).await?;
        match self.commit().await {
            CommitOutcome::Committed => {}
            CommitOutcome::BackedOut(error) => return Err(error),
            // A branch that is not prepared goes with its connection.
            CommitOutcome::Unknown(error) => {
                return Err(error.underlying().unwrap_or(&error).backed_out());
            }
        }
        match branches.ask("prepare", xid).await {
            Ok(()) => Ok(Vote::Prepared),
            Err(error) => match error.reason_code() {
                ReasonCode::XA_READ_ONLY => Ok(Vote::ReadOnly),
                ReasonCode::XA_UNKNOWN_BRANCH => Err(error.backed_out()),
                _ => Err(error),
            },
        }
    }
}

/// A transaction manager's calls on prepared branches. One whose answer is lost fails with 2549,
/// and may be repeated: `XA_UNKNOWN_BRANCH` then means that the first took effect. A client that has
/// reached more than one queue manager cannot know that, and says 2549 instead.
#[derive(Clone, Debug)]
pub struct Branches {
    client: Client,
}

impl Client {
    /// Settles what [`UnitOfWork::prepare`] has prepared.
    pub fn branches(&self) -> Branches {
        Branches { client: self.clone() }
    }
}

impl Branches {
    /// Commits a prepared branch. If an administrator has settled it, this fails with
    /// `XA_COMMITTED_BY_HAND` or `XA_ROLLED_BACK_BY_HAND` until it is forgotten.
    pub async fn commit(&self, xid: &Xid) -> Result<()> {
        self.ask("commit", xid).await
    }

    /// Rolls a branch back. It fails as [`commit`](Self::commit) does.
    pub async fn rollback(&self, xid: &Xid) -> Result<()> {
        self.ask("rollback", xid).await
    }

    /// Drops what is remembered of a branch that was settled by hand.
    pub async fn forget(&self, xid: &Xid) -> Result<()> {
        self.ask("forget", xid).await
    }

    /// The branches that are prepared or were settled by hand: this user's, or with the right
    /// `view` on the queue manager, everyone's.
    pub async fn recover(&self) -> Result<Vec<Xid>> {
        let all = self.client.admin().transaction_list().await?.into_iter();
        Ok(all.filter(|it| it.state != BranchState::Active).map(|it| it.xid).collect())
    }

    async fn ask(&self, operation: &str, xid: &Xid) -> Result<()> {
        let producer = self.client.cached_producer(wire::XA_ADDRESS);
        producer.put_checked(request(operation, xid)).await.map_err(|error| {
            let is_unknown = error.reason_code() == ReasonCode::XA_UNKNOWN_BRANCH;
            // An unprepared branch went with its connection, wherever that led.
            if is_unknown && operation != "prepare" && self.client.owner().lock().has_changed_broker
            {
                let error =
                    error.with_cause_added("this client has also used another queue manager");
                return error.in_doubt(operation, &xid.to_string());
            }
            error
        })
    }
}
