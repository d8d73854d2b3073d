//! What operators see of this instance: its figures, its readiness and its alerts.

mod errands;
mod machine;
mod process;

use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use baton_alerts::{Source, Watch};
use baton_engine::{Engine, StoreId};
use baton_model::admin::{CertificateFigures, Event, Figures, Role, Status};
pub use errands::ErrandDesk;
use machine::Machine;

use crate::amqp::Shared;
use crate::board::Board;
use crate::security::Tls;
use crate::{Config, ServerError};

/// A journal that has taken this long over one write takes no work worth sending.
const STALL: Duration = Duration::from_secs(10);

/// It lasts through every change of role.
pub struct Watching {
    pub alerts: Arc<Watch>,
    pub errands: ErrandDesk,
    pub tls: OnceLock<Arc<Tls>>,
    lookout: Arc<Lookout>,
    machine: Arc<Machine>,
}

/// The alerts' way to whichever engine is current.
#[derive(Default)]
struct Lookout(OnceLock<Weak<Board>>);

impl Lookout {
    fn board(&self) -> Option<Arc<Board>> {
        self.0.get()?.upgrade()
    }
}

impl Source for Lookout {
    fn figures(&self) -> Option<Figures> {
        self.board()?.figures(false)
    }

    fn take_events(&self) -> Vec<Event> {
        let mut events = Vec::new();
        if let Some(shared) = self.board().and_then(|board| board.current()) {
            shared.hub.with_engine(|engine, _| events = engine.take_events());
        }
        events
    }
}

impl Watching {
    pub fn new(config: &Config) -> Result<Self, ServerError> {
        let (alerts, snmp) = (config.alerts.clone(), config.snmp.clone());
        let lookout = Arc::<Lookout>::default();
        let alerts = Watch::new(alerts, snmp, &config.name, &config.data, lookout.clone());
        let alerts = alerts.map_err(ServerError::system("set up alerts"))?;
        Ok(Self {
            errands: ErrandDesk::open(alerts.clone(), config.log.level.clone()),
            alerts,
            tls: OnceLock::new(),
            lookout,
            machine: Machine::new(&config.data),
        })
    }

    pub fn follow(&self, board: &Arc<Board>) {
        self.lookout.0.get_or_init(|| Arc::downgrade(board));
    }

    fn certificates(&self) -> Vec<CertificateFigures> {
        let certificates = self.tls.get().into_iter().flat_map(|tls| tls.certificates());
        Vec::from_iter(
            certificates.map(|it| CertificateFigures {
                expires_at: it.expires_at_ms(),
                subject: it.subject,
            }),
        )
    }
}

/// What a standby says in place of its front desk's status.
pub fn as_standby(status: &mut Status) {
    (status.role, status.disk_full) = (Role::Standby, false);
    (status.epoch, status.queues, status.syncs) = (0, 0, 0);
}

impl Shared {
    /// Adds what the engine cannot know. It must not be called under the engine's lock.
    pub fn complete(&self, figures: &mut Figures) {
        let Board { watching, group, .. } = &*self.board;
        // The engine shows the stores only to those who may view the queue manager.
        let may_view = !figures.stores.is_empty();
        if self.find_active.is_some() {
            as_standby(&mut figures.status);
            // The front desk has the defaults of a new queue manager, which are not the real one's.
            figures.queues.clear();
            figures.topics.clear();
            figures.channels.clear();
            figures.gateways.clear();
            figures.stores.clear();
        }
        if !may_view {
            return;
        }
        let readings = Vec::from_iter(self.hub.inboxes.iter().filter_map(|it| it.meter.read()));
        let journal = self.hub.inboxes[StoreId::JOURNAL.index()].meter.read();
        for store in &mut figures.stores {
            // In a group, stores are labels on the one journal.
            let reading = match group.is_some() {
                true => journal.as_ref(),
                false => readings.iter().rfind(|it| it.store == store.name),
            };
            if let Some(reading) = reading {
                store.syncs = reading.syncs.clone();
                store.writing_ms = reading.writing_for().as_millis() as u64;
            }
        }
        let mut host = watching.machine.figures();
        host.certificates = watching.certificates();
        figures.host = Some(host);
        figures.group = group.as_ref().map(|group| group.status());
    }
}

impl Board {
    /// Everything, whoever may view it. `None` once it has stopped.
    pub fn figures(&self, latency: bool) -> Option<Figures> {
        let shared = self.current()?;
        let mut figures = shared.hub.figures(latency);
        shared.complete(&mut figures);
        Some(figures)
    }

    /// Whether clients should be sent here, or why not. A full disk needs its consumers, so it
    /// does not count.
    pub fn readiness(&self) -> Result<(), String> {
        let shared = self.current().ok_or("it has stopped")?;
        let journal = shared.hub.inboxes[StoreId::JOURNAL.index()].meter.read().unwrap_or_default();
        let writing_for = journal.writing_for();
        if shared.find_active.is_some() {
            Err("it is a standby".to_owned())
        } else if self.is_stopping() || !shared.hub.ask(Engine::is_running) {
            Err("it is quiescing".to_owned())
        } else if journal.is_unavailable {
            Err("its journal is unavailable".to_owned())
        } else if writing_for >= STALL {
            Err(format!("a write to its journal has taken {} s so far", writing_for.as_secs()))
        } else {
            Ok(())
        }
    }
}
