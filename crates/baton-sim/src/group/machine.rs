//! One node's machine: its disk, and the process that runs on it from time to time.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use baton_engine::ConnectionId;
use baton_model::replica::NodeNumber;
use baton_replica::{Host, Replica, ReplicaError, Settings};
use fastrand::Rng;
use parking_lot::Mutex;
use tokio::sync::mpsc;

use super::host::SimHost;
use super::network::{Network, address};
use super::runtime::{Process, Stage};
use super::server::{Connection, Door, Input, Server};
use crate::{Crash, Setup, SimDisk, Witness};

/// What the machines of a simulation have in common.
pub struct Site {
    pub network: Arc<Network>,
    setup: Setup,
    /// Numbers tenures and connections.
    serial: AtomicU64,
}

impl Site {
    pub fn new(setup: Setup, rng: Rng) -> Arc<Self> {
        Arc::new(Self { network: Network::new(rng), setup, serial: AtomicU64::new(0) })
    }

    fn serial(&self) -> u64 {
        self.serial.fetch_add(1, Ordering::Relaxed)
    }
}

/// One run of the program.
struct Life {
    process: Arc<Process>,
    replica: Mutex<Option<Replica>>,
    /// To its latest engine.
    door: Mutex<Option<Door>>,
    error: Mutex<Option<ReplicaError>>,
    is_stopping: AtomicBool,
}

pub struct Machine {
    pub node: NodeNumber,
    /// For its next start.
    pub settings: Mutex<Settings>,
    site: Arc<Site>,
    host: SimHost,
    disk: Mutex<SimDisk>,
    witness: Witness,
    life: Mutex<Option<Arc<Life>>>,
}

impl Machine {
    /// It has an empty disk, and is not running.
    pub fn new(
        site: Arc<Site>,
        node: NodeNumber,
        seeds: impl Iterator<Item = NodeNumber>,
        (rng, witness): (Rng, Witness),
    ) -> Arc<Self> {
        let seeds: BTreeMap<_, _> = seeds.chain([node]).map(|it| (it, address(it))).collect();
        let settings = Settings::new(node, seeds, format!("node{node}:5672"), site.setup.store);
        let settings = Settings { keys: site.setup.keys.clone(), ..settings };
        let machine = Self {
            node,
            settings: Mutex::new(settings),
            host: SimHost::new(node, site.network.clone(), rng),
            site,
            disk: Mutex::new(SimDisk::new(0)),
            witness,
            life: Mutex::default(),
        };
        machine.wipe();
        Arc::new(machine)
    }

    pub fn disk(&self) -> SimDisk {
        self.disk.lock().clone()
    }

    fn life(&self) -> Option<Arc<Life>> {
        self.life.lock().clone().filter(|life| life.process.stage() != Stage::Dead)
    }

    pub fn is_up(&self) -> bool {
        self.life().is_some()
    }

    /// While it runs and is not paused.
    pub fn replica(&self) -> Option<Replica> {
        self.life().filter(|life| life.process.stage() == Stage::Running)?.replica.lock().clone()
    }

    fn door(&self) -> Option<Door> {
        self.life()?.door.lock().clone().filter(|door| !door.is_closed())
    }

    /// Whether it has an engine, even one that is paused or has yet to learn that it is deposed.
    pub fn is_active(&self) -> bool {
        self.door().is_some()
    }

    pub fn connect(&self) -> Option<Connection> {
        Connection::open(self.node, ConnectionId(self.site.serial()), self.door()?)
    }

    /// The error with which it last ended by itself.
    pub fn take_error(&self) -> Option<ReplicaError> {
        self.life.lock().as_ref()?.error.lock().take()
    }

    /// In its last run.
    pub fn was_asked_to_stop(&self) -> bool {
        self.life.lock().as_ref().is_some_and(|life| life.is_stopping.load(Ordering::Relaxed))
    }

    /// Does nothing if it is up.
    pub fn start(&self) {
        if self.is_up() {
            return;
        }
        let (replica, door, error, is_stopping) = Default::default();
        let life =
            Arc::new(Life { process: Process::new(self.node), replica, door, error, is_stopping });
        *self.life.lock() = Some(life.clone());
        let (site, host, disk) = (self.site.clone(), self.host.clone(), Arc::new(self.disk()));
        let (settings, links) = (self.settings.lock().clone(), site.network.listen(self.node));
        life.process.clone().spawn(async move {
            let run = async {
                let (replica, run) = baton_replica::start(host.clone(), disk, settings, links)?;
                *life.replica.lock() = Some(replica.clone());
                life.process.spawn(life.clone().change_roles(replica, site, host));
                run.await
            };
            let error = run.await.err();
            // After a crash, the rest of its last step was on a disk that no longer counts.
            *life.error.lock() = error.filter(|_| life.process.stage() != Stage::Dead);
            life.process.enter(Stage::Dead);
        });
    }

    /// As `baton stop`.
    pub fn stop(&self) {
        self.life().iter().for_each(|life| life.is_stopping.store(true, Ordering::Relaxed));
        if let Some(door) = self.door() {
            let _ = door.send(Input::Quiesce(None));
        }
        if !self.is_active() {
            self.replica().iter().for_each(Replica::stop);
        }
    }

    /// As `baton replica transfer`. Says whether it began.
    pub async fn transfer(&self, to: Vec<NodeNumber>) -> bool {
        let Some((replica, door)) = self.replica().zip(self.door()) else { return false };
        replica.check_transfer(to.clone()).await.is_ok()
            && door.send(Input::Quiesce(Some(to))).is_ok()
    }

    pub fn pause(&self) {
        self.life().iter().for_each(|life| life.process.enter(Stage::Paused));
    }

    pub fn resume(&self) {
        self.life().iter().for_each(|life| life.process.enter(Stage::Running));
    }

    pub fn crash(&self, crash: Crash) {
        self.end(crash, self.disk().after(crash));
    }

    /// Crashes in the midst of its work, after so many more changes to its disk.
    pub fn crash_after(self: &Arc<Self>, changes: u32, crash: Crash) {
        let machine = Arc::downgrade(self);
        self.disk().set_fuse(changes, crash, move |left| {
            machine.upgrade().inspect(|machine| machine.end(crash, left));
        });
    }

    /// Kills it, and gives it an empty disk.
    pub fn wipe(&self) {
        let disk = SimDisk::new(self.host.random());
        disk.set_witness(self.witness.clone());
        self.end(Crash::Kill, disk);
    }

    fn end(&self, crash: Crash, left: SimDisk) {
        self.life().iter().for_each(|life| life.process.enter(Stage::Dead));
        *self.disk.lock() = left;
        if crash == Crash::PowerCut {
            self.site.network.darken(self.node);
        }
    }

    /// Each piece of work on its disk may take this long. `None` for the usual.
    pub fn slow_disk(&self, delay: Option<Duration>) {
        *self.host.disk_delay.lock() = delay.unwrap_or(SimHost::USUAL_DISK_DELAY);
    }
}

impl Life {
    async fn change_roles(self: Arc<Self>, replica: Replica, site: Arc<Site>, host: SimHost) {
        while let Some(tenure) = replica.next_tenure().await {
            let (door, inputs) = mpsc::unbounded_channel();
            *self.door.lock() = Some(door);
            let server =
                Server::new(site.setup.engine.clone(), tenure, host.clone(), site.serial());
            match server.run(inputs).await {
                Ok(Some(successors)) => replica.transfer(successors).await.unwrap_or_default(),
                Ok(None) => return replica.stop(),
                Err(baton_replica::Deposed) => {}
            }
        }
    }
}
