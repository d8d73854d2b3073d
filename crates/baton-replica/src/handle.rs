//! A running node, as its owner sees it.

use std::sync::Arc;

use baton_model::load::Recovered;
use baton_model::replica::{Duty, GroupStatus, NodeNumber, Promotion};
use baton_model::{ReasonCode, Refusal};
use baton_store::Export;
use baton_store::encryption::Keyring;
use tokio::sync::{mpsc, oneshot};

use crate::node::{Node, Signal};
use crate::{Host, Tenure};

type Reply<T> = oneshot::Sender<Result<T, Refusal>>;

/// What can be told without waiting.
pub trait Observe: Send + Sync {
    fn status(&self) -> GroupStatus;
    fn active_address(&self) -> Option<String>;
    fn is_full(&self) -> bool;
}

pub enum Request {
    Tenure(oneshot::Sender<(Tenure, Recovered)>),
    Add(NodeNumber, String, Duty, Reply<()>),
    Remove(NodeNumber, Reply<()>),
    CheckTransfer(Vec<NodeNumber>, Reply<()>),
    Transfer(Vec<NodeNumber>, Reply<()>),
    Finalize(Reply<()>),
    Promote(bool, Reply<Promotion>),
    Unreplicated(Reply<Box<dyn Export>>),
    Rejoin(Reply<()>),
    Rekey(Keyring, oneshot::Sender<Result<(), String>>),
}

/// It works on any runtime.
#[derive(Clone)]
pub struct Replica {
    node: Arc<dyn Observe>,
    requests: mpsc::UnboundedSender<Request>,
    stopping: Signal,
}

impl Replica {
    pub(crate) fn new<H: Host>(node: Arc<Node<H>>) -> (Self, mpsc::UnboundedReceiver<Request>) {
        let (requests, taken) = mpsc::unbounded_channel();
        (Self { stopping: node.stopping.clone(), node, requests }, taken)
    }

    /// Waits until this node may be active, and any earlier tenure has ended. Returns what the
    /// store then holds. `None` if the node stops first. It may be dropped at any point.
    pub async fn next_tenure(&self) -> Option<(Tenure, Recovered)> {
        let (reply, tenure) = oneshot::channel();
        self.requests.send(Request::Tenure(reply)).ok()?;
        tenure.await.ok()
    }

    pub fn status(&self) -> GroupStatus {
        self.node.status()
    }

    /// Where clients find the active node, if that is another and is known.
    pub fn active_address(&self) -> Option<String> {
        self.node.active_address()
    }

    /// Ends any tenure, hands over the lead, and closes the store.
    pub fn stop(&self) {
        self.stopping.raise();
    }

    /// Makes a running node a member, or changes a member. A voter gets its vote once it has
    /// caught up.
    pub async fn add(&self, node: NodeNumber, address: String, duty: Duty) -> Result<(), Refusal> {
        self.ask(|reply| Request::Add(node, address, duty, reply)).await
    }

    pub async fn remove(&self, node: NodeNumber) -> Result<(), Refusal> {
        self.ask(|reply| Request::Remove(node, reply)).await
    }

    /// Whether [`Self::transfer`] could begin. Ask before quiescing the engine for it.
    pub async fn check_transfer(&self, to: Vec<NodeNumber>) -> Result<(), Refusal> {
        self.ask(|reply| Request::CheckTransfer(to, reply)).await
    }

    /// Ends any tenure, and makes the first of `to` active, or else the best standby. Recovery
    /// replicas become the only voters, and the voters recovery replicas.
    pub async fn transfer(&self, to: Vec<NodeNumber>) -> Result<(), Refusal> {
        self.ask(|reply| Request::Transfer(to, reply)).await
    }

    pub async fn finalize(&self) -> Result<(), Refusal> {
        self.ask(Request::Finalize).await
    }

    /// Makes this node the only voter of a new generation.
    pub async fn promote(&self, force: bool) -> Result<Promotion, Refusal> {
        self.ask(|reply| Request::Promote(force, reply)).await
    }

    /// Of a superseded node: its definitions, and the queued messages that the promoted replica
    /// never had. Reading it blocks.
    pub async fn unreplicated(&self) -> Result<Box<dyn Export>, Refusal> {
        self.ask(Request::Unreplicated).await
    }

    /// Erases a superseded node, which then joins the later generation.
    pub async fn rejoin(&self) -> Result<(), Refusal> {
        self.ask(Request::Rejoin).await
    }

    /// Puts this node's copy under the current one of `keys`, or says why that must wait.
    pub async fn rekey(&self, keys: Keyring) -> Result<(), String> {
        let (reply, answer) = oneshot::channel();
        drop(self.requests.send(Request::Rekey(keys, reply)));
        answer.await.map_err(|_| "its store has closed")?
    }

    async fn ask<T>(&self, request: impl FnOnce(Reply<T>) -> Request) -> Result<T, Refusal> {
        let (reply, answer) = oneshot::channel();
        drop(self.requests.send(request(reply)));
        let stopping = |_| Refusal::new(ReasonCode::Q_MGR_STOPPING, "", "this node is stopping");
        answer.await.map_err(stopping)?
    }
}

impl<H: Host> Node<H> {
    pub(crate) async fn take_requests(
        self: Arc<Self>,
        mut requests: mpsc::UnboundedReceiver<Request>,
    ) {
        let one_tenure = Arc::new(tokio::sync::Mutex::new(()));
        while let Some(request) = requests.recv().await {
            let (node, one_tenure) = (self.clone(), one_tenure.clone());
            self.spawn(async move {
                match request {
                    Request::Tenure(reply) => {
                        let _only = one_tenure.lock().await;
                        node.serve_tenure(reply).await;
                    }
                    Request::Add(number, address, duty, reply) => {
                        drop(reply.send(node.add(number, address, duty).await));
                    }
                    Request::Remove(number, reply) => drop(reply.send(node.remove(number).await)),
                    Request::CheckTransfer(to, reply) => {
                        drop(reply.send(node.successors(&to).map(drop)))
                    }
                    Request::Transfer(to, reply) => drop(reply.send(node.transfer(&to).await)),
                    Request::Finalize(reply) => drop(reply.send(node.finalize().await)),
                    Request::Promote(force, reply) => drop(reply.send(node.promote(force).await)),
                    Request::Unreplicated(reply) => drop(reply.send(node.unreplicated().await)),
                    Request::Rejoin(reply) => drop(reply.send(node.rejoin().await)),
                    Request::Rekey(keys, reply) => {
                        if let Ok(outcome) = node.desk.call(|keeper| keeper.rekey(keys)).await {
                            drop(reply.send(outcome));
                        }
                    }
                }
            });
        }
    }
}
