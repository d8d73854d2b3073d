//! Running services and listeners for as long as this instance is the active one.

use std::collections::BTreeMap;
use std::sync::Arc;

use baton_engine::{Engine, Errand};
use baton_model::admin::{AdminReply, EntryKind};
use tokio::sync::{Mutex, mpsc, oneshot};
use tokio::task::JoinSet;

use super::listeners::Listeners;
use super::service::Service;
use super::{Site, has_value};
use crate::amqp::Shared;
use crate::board::Board;

/// The way from an engine to its supervisor. `None` ends it.
pub struct Orders {
    sender: mpsc::UnboundedSender<Option<Errand>>,
    /// The supervisor holds it until its last program has ended.
    receiver: Mutex<mpsc::UnboundedReceiver<Option<Errand>>>,
}

impl Default for Orders {
    fn default() -> Self {
        let (sender, receiver) = mpsc::unbounded_channel();
        Self { sender, receiver: Mutex::new(receiver) }
    }
}

impl Orders {
    pub fn give(&self, errand: Errand) {
        // It has the receiver itself, so this cannot fail.
        let _ = self.sender.send(Some(errand));
    }

    /// Returns once nothing runs for this engine.
    pub async fn end(&self) {
        let _ = self.sender.send(None);
        drop(self.receiver.lock().await);
    }
}

struct Supervisor {
    shared: Arc<Shared>,
    site: Arc<Site>,
    listeners: Listeners,
    services: BTreeMap<String, mpsc::UnboundedSender<Option<Errand>>>,
    tasks: JoinSet<()>,
}

impl Supervisor {
    async fn start_controlled(&mut self) {
        let hub = self.shared.hub.clone();
        let controlled = |kind| {
            let mut all = hub.ask(|engine| engine.entries_of(kind));
            all.retain(|it| {
                has_value(it, "CONTROL", "QMGR") || has_value(it, "CONTROL", "STARTONLY")
            });
            all
        };
        if !hub.ask(Engine::is_running) {
            return;
        }
        for entry in controlled(EntryKind::Listener) {
            // Its state and the log say why not.
            let _ = self.listeners.start(&entry).await;
        }
        for entry in controlled(EntryKind::Service) {
            self.tell_service(entry.name, None);
        }
    }

    fn tell_service(&mut self, name: String, errand: Option<Errand>) {
        let orders = self.services.entry(name).or_insert_with_key(|name| {
            let (sender, orders) = mpsc::unbounded_channel();
            let service = Service::new(self.shared.hub.clone(), self.site.clone(), name.clone());
            self.tasks.spawn(service.run(orders));
            sender
        });
        // Its task lasts as long as this sender.
        let _ = orders.send(errand);
    }

    async fn run_errand(&mut self, errand: Errand) {
        let hub = self.shared.hub.clone();
        // A deleted service's task ends, with whatever its commands left behind.
        self.services.retain(|name, _| hub.ask(|it| it.entry(EntryKind::Service, name).is_ok()));
        while self.tasks.try_join_next().is_some() {}
        let (kind, name) = errand.entry().expect("the hub gives it no other errands");
        if kind == EntryKind::Service {
            return self.tell_service(name.to_owned(), Some(errand));
        }
        let outcome = match hub.ask(|engine| engine.entry(kind, name)) {
            Ok(entry) if errand.starts() => self.listeners.start(&entry).await,
            found => {
                self.listeners.stop(name).await;
                found.map(drop)
            }
        };
        hub.with_engine(|engine, _| {
            engine.finish_errand(errand, outcome.map(|()| AdminReply::Done))
        });
    }

    async fn end(self) {
        self.listeners.close().await;
        drop(self.services);
        self.tasks.join_all().await;
    }
}

/// Returns once the engine has stopped or been replaced, and all its programs have ended.
async fn supervise(shared: &Arc<Shared>, site: Arc<Site>, starting: Option<oneshot::Sender<()>>) {
    let mut orders = shared.hub.orders.receiver.lock().await;
    let (listeners, services) = (Listeners::new(shared.clone(), site.clone()), BTreeMap::new());
    let mut supervisor =
        Supervisor { shared: shared.clone(), site, listeners, services, tasks: JoinSet::new() };
    supervisor.start_controlled().await;
    drop(starting);
    loop {
        let order = tokio::select! {
            order = orders.recv() => order.flatten(),
            () = shared.board.switch_from(shared) => None,
        };
        match order {
            Some(errand) => supervisor.run_errand(errand).await,
            None => return supervisor.end().await,
        }
    }
}

/// Follows the board from one engine to the next. Dropping it kills every program. It drops
/// `starting` once the first engine's listeners are open.
pub async fn run(board: Arc<Board>, site: Site, starting: oneshot::Sender<()>) {
    let (site, mut starting) = (Arc::new(site), Some(starting));
    while let Some(shared) = board.current() {
        match shared.find_active {
            None => supervise(&shared, site.clone(), starting.take()).await,
            Some(_) => starting = None,
        }
        board.switch_from(&shared).await;
    }
}
