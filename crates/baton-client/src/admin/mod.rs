//! Admin commands, and the types of their answers. Start at [`Admin`].

use std::time::Duration;

pub use baton_model::access::{
    Decision, Grant, GroupMembers, Object, Principal, Right, Rights, UserStatus,
};
use baton_model::admin::{AdminReply, AdminRequest};
pub use baton_model::admin::{
    BranchState, BranchStatus, BridgeStatus, ConnectionStatus, HaltStatus, Login, Peer,
    QueueStatus, ResumeAction, Role, RunState, Status, SubscriptionStatus, TopicStatus, UnitStatus,
};
pub use baton_model::attribute::Settings;
pub use baton_model::record::Removed;
use baton_model::wire::ADMIN_ADDRESS;
use serde::Deserialize;

use crate::token::TokenStatus;
use crate::{Client, Error, ReasonCode, Refusal, Result, Xid};

/// For a queue or topic that is to have every attribute's default.
pub const NO_ATTRIBUTES: [(&str, &str); 0] = [];

/// How a queue manager treats units of work in flight when it stops.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum StopMode {
    /// They may finish, within the queue manager's `stop_timeout`.
    Quiesce,
    /// They may finish within this time.
    QuiesceWithin(Duration),
    /// They are backed out.
    Immediate,
}

/// The admin commands of a [`Client`]. A command whose answer is lost fails with 2549.
///
/// Those that applications need have a method each. [`command`](Self::command) sends any other.
#[derive(Clone, Debug)]
pub struct Admin {
    client: Client,
}

/// Sends a request, and gives the contents of the one kind of reply that answers it.
macro_rules! ask {
    ($admin:expr, $request:expr, $reply:pat => $contents:expr) => {
        match $admin.request(&$request).await? {
            $reply => Ok($contents),
            _ => Err(unreadable("it answers another command")),
        }
    };
}

// They come after the macro so that they can use it.
mod access;
mod channels;
mod destinations;
mod gateways;
mod line;
mod replicas;
mod stores;
mod watching;

pub use destinations::DeleteOptions;
pub(crate) use line::Line;

impl Admin {
    pub(crate) fn new(client: Client) -> Self {
        Self { client }
    }

    /// Sends any command in its JSON form, such as `{"command": "store_list"}`, and gives the JSON
    /// of its reply. A refusal is an error.
    pub async fn command(&self, json: &str) -> Result<String> {
        #[derive(Deserialize)]
        struct Refused {
            refused: Refusal,
        }
        let reply = self.call(json.to_owned()).await?;
        match serde_json::from_str(&reply) {
            Ok(Refused { refused }) => Err(refused.into()),
            Err(_) => Ok(reply),
        }
    }

    /// [`command`](Self::command) with the broker's own types.
    #[doc(hidden)]
    pub async fn request(&self, request: &AdminRequest) -> Result<AdminReply> {
        match serde_json::from_str(&self.call(request.to_json()).await?).map_err(unreadable)? {
            AdminReply::Refused(refusal) => Err(refusal.into()),
            reply => Ok(reply),
        }
    }

    async fn call(&self, json: String) -> Result<String> {
        let mut line = self.client.0.admin.lock().await;
        line.get_or_insert_with(|| Line::attach(&self.client)).call(json).await
    }

    /// The queue manager's state and totals.
    pub async fn status(&self) -> Result<Status> {
        ask!(self, AdminRequest::Status, AdminReply::Status(status) => status)
    }

    /// Asks the queue manager to stop, and returns once it has begun to.
    pub async fn stop(&self, mode: StopMode) -> Result<()> {
        let timeout_ms = match mode {
            StopMode::QuiesceWithin(time) => Some(time.as_millis().try_into().unwrap_or(u64::MAX)),
            _ => None,
        };
        let request = AdminRequest::Stop { immediate: mode == StopMode::Immediate, timeout_ms };
        ask!(self, request, AdminReply::Done => ())
    }

    /// Stops the queue manager and waits until it has closed the connection. That ends the client.
    pub async fn stop_and_wait(&self, mode: StopMode) -> Result<()> {
        let owner = self.client.owner();
        self.client.connected().await?;
        owner.lock().reconnects = false;
        // A node that loses its majority meanwhile stops without a reply.
        if let Err(error) = self.stop(mode).await
            && error.reason_code() != ReasonCode::Q_MGR_STOPPING
        {
            owner.lock().reconnects = owner.settings.reconnect.enabled;
            return Err(error);
        }
        owner.until(|state| state.has_ended().then_some(Ok(()))).await
    }

    /// The queue manager's own attributes.
    pub async fn manager_show(&self) -> Result<Settings> {
        ask!(self, AdminRequest::ManagerShow, AdminReply::Manager(all) => all)
    }

    /// Changes some of them, such as `[("outcome_retention", "2h")]`, and gives them all.
    pub async fn manager_alter(
        &self,
        attributes: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Result<Settings> {
        let request = AdminRequest::ManagerAlter { attributes: settings(attributes) };
        ask!(self, request, AdminReply::Manager(all) => all)
    }

    /// Every connection, with its units of work.
    pub async fn connection_list(&self) -> Result<Vec<ConnectionStatus>> {
        ask!(self, AdminRequest::ConnectionList, AdminReply::Connections(all) => all)
    }

    /// Ends a connection and backs out its work.
    pub async fn connection_stop(&self, id: u64) -> Result<()> {
        ask!(self, AdminRequest::ConnectionStop { id }, AdminReply::Done => ())
    }

    /// Every branch of a global transaction, oldest first.
    pub async fn transaction_list(&self) -> Result<Vec<BranchStatus>> {
        ask!(self, AdminRequest::TransactionList, AdminReply::Transactions(all) => all)
    }

    /// Commits a prepared branch by hand. Its transaction manager is told so.
    pub async fn transaction_commit(&self, xid: &Xid) -> Result<()> {
        ask!(self, AdminRequest::TransactionCommit { xid: xid.clone() }, AdminReply::Done => ())
    }

    /// Rolls a branch back by hand. Its transaction manager is told so.
    pub async fn transaction_rollback(&self, xid: &Xid) -> Result<()> {
        ask!(self, AdminRequest::TransactionRollback { xid: xid.clone() }, AdminReply::Done => ())
    }

    /// Drops what is remembered of a branch that was settled by hand.
    pub async fn transaction_forget(&self, xid: &Xid) -> Result<()> {
        ask!(self, AdminRequest::TransactionForget { xid: xid.clone() }, AdminReply::Done => ())
    }

    /// Who holds a token queue's tokens, and who waits for them.
    pub(crate) async fn token_status(&self, queue: &str) -> Result<TokenStatus> {
        let request = AdminRequest::TokenStatus { queue: queue.to_owned() };
        ask!(self, request, AdminReply::Token(status) => status)
    }
}

fn settings(pairs: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>) -> Settings {
    pairs.into_iter().map(|(name, value)| (name.into(), value.into())).collect()
}

fn unreadable(why: impl std::fmt::Display) -> Error {
    let cause = format!("the reply cannot be read: {why}");
    let remedy = "Use a client of the same release as the queue manager.";
    Error::invalid(ReasonCode::FORMAT_ERROR, ADMIN_ADDRESS, &cause, remedy)
}
