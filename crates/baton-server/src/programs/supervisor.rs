//! Running services and listeners for as long as this instance is the active one.

use std::collections::BTreeMap;
use std::sync::Arc;

use baton_engine::{Engine, Errand};
use baton_model::admin::EntryKind;
use tokio::sync::{Mutex, mpsc};
use tokio::task::JoinSet;

use super::listeners::Listeners;
use super::service::Service;
use super::{Site, has_value};
use crate::amqp::Shared;
use crate::board::Board;

pub enum Order {
    Errand(Errand),
    /// Starts those with CONTROL(QMGR) or CONTROL(STARTONLY) that have not been.
    StartControlled,
    End,
}

/// The way from an engine to its supervisor.
pub struct Orders {
    sender: mpsc::UnboundedSender<Order>,
    /// The supervisor holds it until its last program has ended.
    receiver: Mutex<mpsc::UnboundedReceiver<Order>>,
}

impl Default for Orders {
    fn default() -> Self {
        let (sender, receiver) = mpsc::unbounded_channel();
        Self { sender, receiver: Mutex::new(receiver) }
    }
}

impl Orders {
    pub fn give(&self, order: Order) {
        // It has the receiver itself, so this cannot fail.
        let _ = self.sender.send(order);
    }

    /// Returns once nothing runs for this engine.
    pub async fn end(&self) {
        self.give(Order::End);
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
            if !self.listeners.has_started(&entry.name) {
                // Its state and the log say why not.
                let _ = self.listeners.start(&entry).await;
            }
        }
        for entry in controlled(EntryKind::Service) {
            if !self.services.contains_key(&entry.name) {
                self.tell_service(entry.name, None);
            }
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
        if errand.kind == EntryKind::Service {
            return self.tell_service(errand.name.clone(), Some(errand));
        }
        let outcome = match hub.ask(|engine| engine.entry(errand.kind, &errand.name)) {
            Ok(entry) if errand.starts => self.listeners.start(&entry).await,
            found => {
                self.listeners.stop(&errand.name).await;
                found.map(drop)
            }
        };
        hub.with_engine(|engine, _| engine.finish_errand(errand, outcome));
    }

    async fn end(self) {
        self.listeners.close().await;
        drop(self.services);
        self.tasks.join_all().await;
    }
}

/// Returns once the engine has stopped, or `deposed` has come, and all its programs have ended.
async fn supervise(shared: Arc<Shared>, site: Arc<Site>, deposed: impl Future) {
    let hub = shared.hub.clone();
    let mut orders = hub.orders.receiver.lock().await;
    let listeners = Listeners::new(shared.clone(), site.clone());
    let mut supervisor =
        Supervisor { shared, site, listeners, services: BTreeMap::new(), tasks: JoinSet::new() };
    supervisor.start_controlled().await;
    let mut deposed = std::pin::pin!(deposed);
    loop {
        match tokio::select! { order = orders.recv() => order, _ = &mut deposed => None } {
            Some(Order::Errand(errand)) => supervisor.run_errand(errand).await,
            Some(Order::StartControlled) => supervisor.start_controlled().await,
            Some(Order::End) | None => return supervisor.end().await,
        }
    }
}

/// Follows the board from one engine to the next. Dropping it kills every program.
pub async fn run(board: Arc<Board>, site: Site) {
    let site = Arc::new(site);
    while let Some(shared) = board.current() {
        if shared.find_active.is_none() {
            supervise(shared.clone(), site.clone(), board.switch_from(&shared)).await;
        }
        board.switch_from(&shared).await;
    }
}
