//! One node: what its tasks share, and starting them.

mod founding;
mod life;
mod membership;
mod probes;
mod repair;
mod retention;
mod signal;
mod status;
mod trouble;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use baton_store::Disk;
use baton_store::log::Stamp;
pub use membership::Change;
use openraft::async_runtime::WatchReceiver;
use openraft::{AsyncRuntime, Instant};
use parking_lot::Mutex;
pub use signal::Signal;
use tokio::sync::{Semaphore, mpsc};

use crate::group::{MemberId, Roster};
use crate::keeper::{Desk, Keeper};
use crate::raft::{self, Raft};
use crate::survey::Survey;
use crate::{Host, Link, Replica, ReplicaError, Settings};

const MOST_CALLS: usize = 256;

pub struct Node<H: Host> {
    pub host: Arc<H>,
    pub settings: Arc<Settings>,
    pub desk: Arc<Desk>,
    pub survey: Mutex<Survey>,
    /// Absent while it has no group, or no copy that the group can use.
    raft: Mutex<Option<Raft<H>>>,
    /// Raised when the last tenure ended.
    pub tenure: Mutex<Signal>,
    /// It is giving up the lead, and must not begin a tenure.
    pub is_leaving: AtomicBool,
    damage: Mutex<Option<repair::Damage>>,
    /// When its journal last grew or had nothing to write, and where it ended then.
    progress: Mutex<(Duration, Stamp)>,
    /// Calls that wait for a stalled disk must not pile up.
    pub seats: Semaphore,
    /// Held to start or stop Raft.
    pub changing_life: tokio::sync::Mutex<()>,
    pub changing_members: Arc<tokio::sync::Mutex<()>>,
    pub installing: tokio::sync::Mutex<()>,
    pub stopping: Signal,
    pub stopped: Signal,
    started: <H::Runtime as AsyncRuntime>::Instant,
}

/// Recovers the node on `disk`, which blocks, and returns it with the future that runs it. That
/// ends after [`Replica::stop`], or with an error after which the process must end.
///
/// `links` are the connections that other nodes make. It must be called on the host's runtime.
pub fn start<H: Host>(
    host: H,
    disk: Arc<dyn Disk>,
    settings: Settings,
    links: mpsc::Receiver<Link>,
) -> Result<(Replica, impl Future<Output = Result<(), ReplicaError>> + Send), ReplicaError> {
    let (host, settings) = (Arc::new(host), Arc::new(settings));
    let keeper = Keeper::open(disk, settings.clone(), host.random())?;
    let node = Arc::new(Node {
        host: host.clone(),
        settings,
        desk: keeper.desk(),
        survey: Mutex::default(),
        raft: Mutex::default(),
        tenure: Mutex::new(Signal::raised()),
        is_leaving: AtomicBool::new(false),
        damage: Mutex::default(),
        progress: Mutex::default(),
        seats: Semaphore::new(MOST_CALLS),
        changing_life: Default::default(),
        changing_members: Default::default(),
        installing: Default::default(),
        stopping: Signal::default(),
        stopped: Signal::default(),
        started: Instant::now(),
    });
    let (replica, requests) = Replica::new(node.clone());
    let run = async move {
        host.run_apart("keeper", Box::pin(keeper.run(host.clone())));
        node.spawn(node.clone().accept(links));
        node.spawn(node.clone().take_requests(requests));
        node.live().await
    };
    Ok((replica, run))
}

impl<H: Host> Node<H> {
    pub fn now(&self) -> Duration {
        self.started.elapsed()
    }

    pub fn id(&self) -> MemberId {
        self.desk.view().state.id
    }

    pub fn raft(&self) -> Option<Raft<H>> {
        self.raft.lock().clone()
    }

    /// The task ends with the node, at the latest.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        let stopped = self.stopped.clone();
        drop(H::Runtime::spawn(async move { stopped.unless(task).await.unwrap_or_default() }));
    }

    async fn accept(self: Arc<Self>, mut links: mpsc::Receiver<Link>) {
        while let Some(link) = links.recv().await {
            self.spawn(raft::serve(self.clone(), link));
        }
    }

    /// How long entries have waited for its disk, without one being written.
    pub fn stalled_for(&self) -> Duration {
        let (last, now, mut progress) = (self.desk.view().last, self.now(), self.progress.lock());
        if self.desk.unwritten_bytes() == 0 || last != progress.1 {
            *progress = (now, last);
        }
        now - progress.0
    }

    /// The newest in its log.
    pub fn roster(&self) -> Roster {
        match self.raft() {
            Some(raft) => {
                raft::roster(raft.server_metrics().borrow_watched().membership_config.membership())
            }
            None => self
                .desk
                .view()
                .state
                .charter
                .as_ref()
                .map(|it| it.roster.clone())
                .unwrap_or_default(),
        }
    }

    /// The term in which Raft takes it for the leader.
    pub fn leading_term(&self) -> Option<u64> {
        self.raft()?.as_leader().ok().map(|leader| leader.term())
    }

    pub fn leads_in(&self, term: u64) -> bool {
        self.leading_term() == Some(term)
    }

    /// Whether it, and a majority with it, could commit in `term`. Unlike Raft's own lease, this
    /// does not lapse while their disks stall.
    pub fn is_backed(&self, term: u64) -> bool {
        let (roster, own, now, survey) = (self.roster(), self.id(), self.now(), self.survey.lock());
        let is_behind_it = |id| {
            survey.takes_part(id, now) && survey.of(id).is_some_and(|it| it.report.term <= term)
        };
        roster.has_majority(|id| id == own || is_behind_it(id))
    }
}
