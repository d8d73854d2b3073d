//! Recovering the engine from its stores, and giving each store a thread.

mod inbox;
mod meter;
mod opening;
mod pace;
pub mod placing;
mod thread;

use std::sync::Arc;
use std::time::Duration;

use baton_engine::{Engine, StoreId};
use baton_model::attribute::{FAILSAFE_STORE, StoreSpec};
use baton_model::clock::wall_clock;
use baton_model::load::Recovered;
use baton_store::{Opened, Store, StoreConfig, TornTail};
pub use inbox::{Inbox, Visit};
pub use opening::{Tenancy, await_database, open_named};
use placing::Placements;
use thread::{End, StoreThread};
use tokio::sync::mpsc;

use crate::ServerError;
use crate::data_dir::DataDir;
use crate::encryption::KeyFile;
use crate::encryption::rotation::{Rotation, rekey_stores};
use crate::hub::Hub;

/// How often a store that is full or out of reach is tried again.
const RETRY_INTERVAL: Duration = Duration::from_millis(200);

pub enum StoreEvent {
    Create(StoreId, Box<StoreSpec>),
    Ended(Result<(), ServerError>),
}

/// The stores' threads.
pub struct Stores {
    pub hub: Arc<Hub>,
    pub epoch: u64,
    /// Absent if nothing is to be stored.
    data: Option<Arc<DataDir>>,
    running: usize,
    report: mpsc::UnboundedSender<StoreEvent>,
    events: mpsc::UnboundedReceiver<StoreEvent>,
    rotation: Rotation,
}

fn log_cut(torn_tail: Option<TornTail>) {
    if let Some(torn) = torn_tail {
        tracing::warn!(name: "BTN0301", "{torn}");
    }
}

/// What is on its way when a store's disk fills must fit its reserve.
fn backlog_limit(config: StoreConfig) -> usize {
    config.segment_bytes as usize / 2
}

impl Stores {
    pub fn start(
        settings: baton_engine::Config,
        data: DataDir,
        moved: &Placements,
    ) -> Result<Self, ServerError> {
        let Opened { store: mut journal, recovered, torn_tail } = match data.open_journal() {
            // A keychain that is lost or damaged is better explained by that.
            Err(error) if data.database().is_none() => return data.check_keys().and(Err(error)),
            opened => opened?,
        };
        // The engine sends others only if `$sys.failsafe` has been altered.
        journal.configure(&Default::default());
        log_cut(torn_tail);
        let (mut named, mut stores) = (Vec::new(), Vec::new());
        let defined =
            StoreSpec::all(&recovered, settings.fresh_id).map_err(ServerError::Definition)?;
        let mut specs = defined.clone();
        placing::redirect(&mut specs, moved, "--store")?;
        for spec in specs {
            let (opened, tenancy) =
                open_named(&data, &spec).map_err(|it| placing::unopened(&spec, "--store", it))?;
            log_cut(opened.torn_tail);
            stores.push((spec.name.clone(), opened.store, tenancy));
            named.push((spec, opened.recovered));
        }
        data.claim()?;
        let engine = Engine::new(settings, &recovered, &named, wall_clock());
        let mut engine = engine.map_err(ServerError::Definition)?;
        // Each has proved its identity in its new place, so backups and later starts look there.
        for (id, (old, (new, _))) in StoreId::named().zip(defined.iter().zip(&named)) {
            if old.attributes != new.attributes {
                engine.write_store(id);
            }
        }
        let mut this = Self::around(engine, Some(Arc::new(data)), journal)?;
        for (id, (name, store, tenancy)) in StoreId::named().zip(stores) {
            this.spawn("store", move |hub| drive(hub, id, &name, store, tenancy))?;
        }
        let hub = this.hub.clone();
        this.rotation =
            Rotation::start(this.key_file(), move |keys| rekey_stores(hub.clone(), keys));
        Ok(this)
    }

    pub fn key_file(&self) -> Option<KeyFile> {
        self.data.as_ref()?.key_file.clone()
    }

    /// With no durable store but `journal`.
    pub fn with_journal(
        settings: baton_engine::Config,
        data: Option<Arc<DataDir>>,
        journal: Box<dyn Store>,
        recovered: &Recovered,
    ) -> Result<Self, ServerError> {
        let engine = Engine::new(settings, recovered, &[], wall_clock());
        Self::around(engine.map_err(ServerError::Definition)?, data, journal)
    }

    fn around(
        engine: Engine,
        data: Option<Arc<DataDir>>,
        journal: Box<dyn Store>,
    ) -> Result<Self, ServerError> {
        let (epoch, (report, events)) = (engine.epoch(), mpsc::unbounded_channel());
        let config = data.as_ref().map_or_else(StoreConfig::default, |data| data.store_config);
        let hub = Arc::new(Hub::new(engine, backlog_limit(config), report.clone()));
        let rotation = Rotation::default();
        let mut this =
            Self { hub, epoch, data: data.clone(), running: 0, report, events, rotation };
        this.spawn("journal", move |hub| {
            drive(hub, StoreId::JOURNAL, FAILSAFE_STORE, journal, Tenancy::default())
        })?;
        if let Some(data) = data {
            this.spawn("scratch", move |hub| match open_scratch(hub, &data)? {
                Some(store) => drive(hub, StoreId::SCRATCH, "scratch", store, Tenancy::default()),
                None => Ok(()),
            })?;
        }
        Ok(this)
    }

    /// Waits for the threads to end, whatever they had left to write.
    pub async fn abandon(mut self) {
        self.hub.inboxes.iter().for_each(|inbox| inbox.stop(true));
        while self.run().await.is_err() {}
    }

    /// Makes the stores that are asked for, until all have closed or one has failed.
    pub async fn run(&mut self) -> Result<(), ServerError> {
        while self.running > 0 {
            match self.events.recv().await.expect("it has a sender itself") {
                StoreEvent::Ended(outcome) => {
                    self.running -= 1;
                    outcome?;
                }
                StoreEvent::Create(id, spec) => {
                    let data = self.data.clone().expect("a standby is asked for no store");
                    if let Err(error) =
                        self.spawn("store", move |hub| create(hub, &data, id, &spec))
                    {
                        self.hub.with_engine(|engine, _| {
                            engine.store_created(id, Err(error.to_string()))
                        });
                    }
                }
            }
        }
        Ok(())
    }

    fn spawn(
        &mut self,
        name: &str,
        work: impl FnOnce(&Arc<Hub>) -> Result<(), ServerError> + Send + 'static,
    ) -> Result<(), ServerError> {
        let (hub, data, report) = (self.hub.clone(), self.data.clone(), self.report.clone());
        let run = move || {
            let crashed = || ServerError::system("go on")("a store's thread crashed");
            let ended = std::panic::catch_unwind(std::panic::AssertUnwindSafe(move || {
                // The directory stays locked for as long as any store is open.
                let _data = data;
                work(&hub)
            }));
            drop(report.send(StoreEvent::Ended(ended.unwrap_or_else(|_| Err(crashed())))));
        };
        let spawned = std::thread::Builder::new().name(name.to_owned()).spawn(run);
        spawned.map(|_| self.running += 1).map_err(ServerError::system("start a thread"))
    }
}

fn create(
    hub: &Arc<Hub>,
    data: &DataDir,
    id: StoreId,
    spec: &StoreSpec,
) -> Result<(), ServerError> {
    let opened = open_named(data, spec);
    hub.with_engine(|engine, _| {
        opened.iter().for_each(|(it, _)| engine.set_condition(id, it.store.disk_bytes(), None));
        engine.store_created(id, opened.as_ref().map(drop).map_err(ToString::to_string));
    });
    let Ok((Opened { mut store, .. }, tenancy)) = opened else { return Ok(()) };
    // A rotation that began while it was being made did not know of it.
    data.keys().iter().try_for_each(|keys| store.rekey(keys))?;
    drive(hub, id, &spec.name, store, tenancy)
}

fn drive(
    hub: &Arc<Hub>,
    id: StoreId,
    name: &str,
    store: Box<dyn Store>,
    tenancy: Tenancy,
) -> Result<(), ServerError> {
    tenancy.config.into_iter().for_each(|config| hub.limit_backlog(id, backlog_limit(config)));
    if StoreThread::new(id, name, store, hub.clone()).run()? == End::Destroyed {
        tenancy.vacate();
        hub.inboxes[id.index()].clear();
        hub.with_engine(|engine, _| engine.store_destroyed(id));
    }
    Ok(())
}

/// Most queue managers never spill, so this waits for the first record. It also waits for room if
/// the disk is full: that is no reason to stop the queue manager. `None` if it stops first.
fn open_scratch(hub: &Hub, data: &DataDir) -> Result<Option<Box<dyn Store>>, ServerError> {
    let inbox = &hub.inboxes[StoreId::SCRATCH.index()];
    while inbox.wait_for_work() {
        let opened = data.open_scratch();
        let full = opened.as_ref().is_err_and(ServerError::is_disk_full);
        hub.with_engine(|engine, _| engine.set_full(StoreId::SCRATCH, full));
        if !full {
            return opened.map(|opened| Some(opened.store));
        } else if inbox.stops_within(RETRY_INTERVAL) {
            break;
        }
    }
    Ok(None)
}
