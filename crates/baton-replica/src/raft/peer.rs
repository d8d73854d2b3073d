//! Another member, as Raft calls it.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use openraft::errors::{RPCError, ReplicationClosed, StreamingError, Unreachable};
use openraft::network::RPCOption;
use openraft::raft::{
    AppendEntriesRequest, AppendEntriesResponse, SnapshotResponse, TransferLeaderRequest,
    TransferLeaderResponse, VoteRequest, VoteResponse,
};
use openraft::{AsyncRuntime, RaftNetworkFactory, RaftNetworkV2};

use super::machine::{Image, Snapshot};
use super::{Types, Vote, ballot, from_raft, log_id, stamp, vote};
use crate::group::{Member, MemberId};
use crate::line::Line;
use crate::message::{Answer, Call, Request};
use crate::node::Node;
use crate::{Host, PATIENCE, TICK};

/// A node that still sends reports may take this long to answer, as when its disk stalls.
const LONGEST_CALL: Duration = Duration::from_secs(60);
const SNAPSHOT_RETRY: Duration = Duration::from_secs(2);

pub struct Peers<H: Host>(pub Arc<Node<H>>);

pub struct Peer<H: Host> {
    pub node: Arc<Node<H>>,
    pub id: MemberId,
    line: Line<H>,
}

impl<H: Host> RaftNetworkFactory<Types<H>> for Peers<H> {
    type Network = Peer<H>;

    async fn new_client(&mut self, id: MemberId, member: &Member) -> Peer<H> {
        Peer {
            node: self.0.clone(),
            id,
            line: Line::new(self.0.host.clone(), member.address.clone()),
        }
    }
}

pub fn unreachable<H: Host>(cause: impl ToString) -> Unreachable<Types<H>> {
    Unreachable::from_string(cause)
}

pub fn unexpected<H: Host>() -> Unreachable<Types<H>> {
    unreachable("its answer does not fit the call")
}

impl<H: Host> Peer<H> {
    /// Gives up once the member's reports stop, and does not begin without them.
    pub async fn call(
        &mut self,
        call: Call,
        bodies: Vec<Bytes>,
    ) -> Result<Answer, Unreachable<Types<H>>> {
        let (node, to) = (&self.node, self.id);
        let is_there = || node.survey.lock().takes_part(to, node.now());
        if !is_there() {
            self.line.hang_up();
            return Err(unreachable("it is silent"));
        }
        let silence = async {
            let give_up_at = node.now() + LONGEST_CALL;
            while is_there() && node.now() < give_up_at {
                H::Runtime::sleep(PATIENCE / 4 + TICK).await;
            }
        };
        let branch = node.desk.view().state.lineage.map_or(0, |lineage| lineage.branch);
        let answer = tokio::select! {
            biased;
            answer = self.line.call(Request::Raft { to, branch, call }, bodies) => Some(answer),
            () = silence => None,
        };
        answer.map_or_else(
            || {
                self.line.hang_up();
                Err(unreachable("it fell silent"))
            },
            |answer| answer.map_err(unreachable),
        )
    }

    async fn ask_for_vote(
        &mut self,
        request: VoteRequest<Types<H>>,
        is_trial: bool,
    ) -> Result<VoteResponse<Types<H>>, RPCError<Types<H>>> {
        let (last, is_transfer) =
            (request.last_log_id.as_ref().map(stamp), request.leadership_transfer);
        let call = Call::Vote { ballot: ballot(&request.vote), last, is_trial, is_transfer };
        match self.call(call, Vec::new()).await? {
            Answer::Vote { ballot, last, granted } => {
                Ok(VoteResponse::new(vote(ballot), last.map(log_id), granted))
            }
            _ => Err(unexpected().into()),
        }
    }
}

impl<H: Host> RaftNetworkV2<Types<H>> for Peer<H> {
    type SnapshotData = Image;

    async fn append_entries(
        &mut self,
        request: AppendEntriesRequest<Types<H>>,
        _: RPCOption,
    ) -> Result<AppendEntriesResponse<Types<H>>, RPCError<Types<H>>> {
        let (entries, bodies) = request.entries.into_iter().map(from_raft).unzip();
        let call = Call::Append {
            ballot: ballot(&request.vote),
            after: request.prev_log_id.as_ref().map(stamp),
            entries,
            committed: request.leader_commit.as_ref().map(stamp),
        };
        match self.call(call, bodies).await? {
            Answer::Done => Ok(AppendEntriesResponse::Success),
            Answer::Conflict if request.prev_log_id.is_some() => {
                Ok(AppendEntriesResponse::Conflict)
            }
            Answer::Ballot(higher) => Ok(AppendEntriesResponse::HigherVote(vote(higher))),
            _ => Err(unexpected().into()),
        }
    }

    async fn vote(
        &mut self,
        request: VoteRequest<Types<H>>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types<H>>, RPCError<Types<H>>> {
        self.ask_for_vote(request, false).await
    }

    async fn pre_vote(
        &mut self,
        request: VoteRequest<Types<H>>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types<H>>, RPCError<Types<H>>> {
        self.ask_for_vote(request, true).await
    }

    async fn full_snapshot(
        &mut self,
        leader: Vote,
        snapshot: Snapshot,
        cancel: impl Future<Output = ReplicationClosed> + Send + 'static,
        _: RPCOption,
    ) -> Result<SnapshotResponse<Types<H>>, StreamingError<Types<H>>> {
        let Image::Outgoing(summary, export) = snapshot.snapshot else {
            return Err(unreachable("there is no snapshot to send").into());
        };
        let sending = async {
            let sent = self.send_snapshot(ballot(&leader), summary, export).await;
            // A node that is there and refuses has no room, and will have none in a moment.
            if sent.is_err() && self.node.survey.lock().takes_part(self.id, self.node.now()) {
                H::Runtime::sleep(SNAPSHOT_RETRY).await;
            }
            sent
        };
        tokio::select! {
            biased;
            closed = cancel => Err(closed.into()),
            sent = sending => Ok(SnapshotResponse { vote: vote(sent?) }),
        }
    }

    async fn transfer_leader(
        &mut self,
        request: TransferLeaderRequest<Types<H>>,
        _: RPCOption,
    ) -> Result<TransferLeaderResponse<Types<H>>, RPCError<Types<H>>> {
        let (to, last) = (*request.to_node_id(), request.last_log_id().map(stamp));
        self.call(Call::Transfer { ballot: ballot(request.from_leader()), to, last }, Vec::new())
            .await?;
        Ok(Ok(()))
    }
}
