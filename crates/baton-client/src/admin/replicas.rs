//! Admin commands for a replicated group.

use baton_model::replica::{Duty, GroupStatus, NodeNumber, Promotion};

use super::*;

#[doc(hidden)]
impl Admin {
    /// The members of a replicated group, as the connected node sees them.
    pub async fn replica_status(&self) -> Result<GroupStatus> {
        ask!(self, AdminRequest::ReplicaStatus, AdminReply::Group(group) => group)
    }

    /// Adds a running node by its replication address, or changes a member's address or duty.
    pub async fn replica_add(
        &self,
        node: NodeNumber,
        address: &str,
        duty: Duty,
    ) -> Result<GroupStatus> {
        let request = AdminRequest::ReplicaAdd { node, address: address.to_owned(), duty };
        ask!(self, request, AdminReply::Group(group) => group)
    }

    /// Takes a node out of the group.
    pub async fn replica_remove(&self, node: NodeNumber) -> Result<GroupStatus> {
        ask!(self, AdminRequest::ReplicaRemove { node }, AdminReply::Group(group) => group)
    }

    /// Asks the active node to hand over to the first of `to`, or else to the best standby, and
    /// returns once it has begun to. Units of work get `timeout`, or else its `stop_timeout`.
    pub async fn replica_transfer(
        &self,
        to: &[NodeNumber],
        timeout: Option<Duration>,
    ) -> Result<()> {
        let timeout_ms = timeout.map(|time| time.as_millis().try_into().unwrap_or(u64::MAX));
        let request = AdminRequest::ReplicaTransfer { to: to.to_vec(), timeout_ms };
        ask!(self, request, AdminReply::Done => ())
    }

    /// Raises the group's format version to the newest that every member can write.
    pub async fn replica_finalize(&self) -> Result<GroupStatus> {
        ask!(self, AdminRequest::ReplicaFinalize, AdminReply::Group(group) => group)
    }

    /// Makes the connected node active by itself, and tells what it may lack. Connect with
    /// [`any_role`](crate::ClientBuilder::any_role).
    pub async fn replica_promote(&self, force: bool) -> Result<Promotion> {
        ask!(self, AdminRequest::ReplicaPromote { force }, AdminReply::Promoted(it) => it)
    }

    /// Has the connected node, which a promotion superseded, save what it alone has and
    /// resynchronise. Gives the backup's path on that node's host, and how many messages it has.
    pub async fn replica_rejoin(&self) -> Result<(String, u64)> {
        let request = AdminRequest::ReplicaRejoin;
        ask!(self, request, AdminReply::Rejoined { file, messages } => (file, messages))
    }
}
