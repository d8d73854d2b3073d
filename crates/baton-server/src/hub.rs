//! The engine behind a lock, and the routing of its output.
//!
//! Whoever has input for the engine runs it, on their own thread and a batch at a time, so a
//! message pays no hop to an engine thread.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use baton_engine::{Command, ConnectionId, Effect, Engine, Put, StoreId, StoreRequest};
use baton_model::access::Denial;
use baton_model::admin::{Figures, Peer};
use baton_model::clock::wall_clock;
use baton_model::{ReasonCode, Refusal, Timestamp};
use baton_store::Store;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tokio::sync::{Notify, mpsc};

use crate::mailbox::{Dismissal, Knock, Mailbox};
use crate::programs::Orders;
use crate::security::Audit;
use crate::stores::{Inbox, StoreEvent, Visit};
use crate::watching::ErrandDesk;

/// The engine's deadlines are on the wall clock, which may be stepped during a long sleep.
const LONGEST_SLEEP: Duration = Duration::from_secs(10);

pub struct Hub {
    core: Mutex<Core>,
    /// By [`StoreId::index`].
    pub inboxes: [Inbox; StoreId::COUNT],
    store_events: mpsc::UnboundedSender<StoreEvent>,
    deadline_moved: Notify,
    pub assignments_changed: Notify,
    pub orders: Orders,
    pub errand_desk: OnceLock<ErrandDesk>,
    pub audit: OnceLock<Option<Arc<Audit>>>,
}

struct Core {
    engine: Engine,
    routes: FxHashMap<ConnectionId, Route>,
    last_connection: u64,
    backlogs: [Backlog; StoreId::COUNT],
    /// By cut: what to do there, and on how many stores still.
    visits: FxHashMap<u64, (Visit, usize)>,
    last_cut: u64,
    /// When the timer task will next step the engine.
    timer_at: Timestamp,
    assignments_revision: u64,
    dismissal: Option<Dismissal>,
}

/// What a store has still to write.
struct Backlog {
    bytes: usize,
    /// Past this, its producers are not read.
    limit: usize,
    paused: Vec<ConnectionId>,
}

struct Route {
    mailbox: Arc<Mailbox>,
    /// One step's effects, gathered so that the mailbox is locked once.
    gathered: Vec<Effect>,
}

pub type Knocks = SmallVec<[Knock; 8]>;

impl Hub {
    pub fn new(
        engine: Engine,
        backlog_limit: usize,
        store_events: mpsc::UnboundedSender<StoreEvent>,
    ) -> Self {
        let core = Core {
            engine,
            routes: FxHashMap::default(),
            last_connection: 0,
            backlogs: std::array::from_fn(|_| Backlog {
                bytes: 0,
                limit: backlog_limit,
                paused: Vec::new(),
            }),
            visits: FxHashMap::default(),
            last_cut: 0,
            timer_at: Timestamp::MAX,
            assignments_revision: 0,
            dismissal: None,
        };
        let (inboxes, deadline_moved) = (std::array::from_fn(|_| Inbox::default()), Notify::new());
        Self {
            core: Mutex::new(core),
            inboxes,
            store_events,
            deadline_moved,
            assignments_changed: Notify::new(),
            orders: Orders::default(),
            errand_desk: OnceLock::new(),
            audit: OnceLock::new(),
        }
    }

    pub fn limit_backlog(&self, store: StoreId, bytes: usize) {
        self.core.lock().backlogs[store.index()].limit = bytes;
    }

    pub fn register(&self) -> (ConnectionId, Arc<Mailbox>) {
        let mut core = self.core.lock();
        core.last_connection += 1;
        let (id, mailbox) = (ConnectionId(core.last_connection), Arc::<Mailbox>::default());
        mailbox.post(|mail| mail.dismissal = core.dismissal).into_iter().for_each(Knock::wake);
        core.routes.insert(id, Route { mailbox: mailbox.clone(), gathered: Vec::new() });
        (id, mailbox)
    }

    /// Forgets a connection. If it did not close in good order first, it counts as lost.
    pub fn unregister(&self, id: ConnectionId, last_commands: &mut Vec<Command>) {
        last_commands.push(Command::Disconnect { lost: true });
        self.submit(id, last_commands);
        self.core.lock().routes.remove(&id);
    }

    /// Runs a connection's commands as one step. Returns whether it must stop reading until its
    /// mailbox says otherwise.
    pub fn submit(&self, id: ConnectionId, commands: &mut Vec<Command>) -> bool {
        let puts = commands.iter().any(|command| matches!(command, Command::Put(_)));
        let (paused, knocks) = self.run(puts.then_some(id), |core, now, _| {
            commands.drain(..).for_each(|command| core.engine.handle(id, command, now));
        });
        knocks.into_iter().for_each(Knock::wake);
        paused
    }

    /// [`submit`](Self::submit) for one put, which also tells whether it was refused.
    pub fn put_at_once(&self, id: ConnectionId, put: Put) -> (bool, Result<(), Refusal>) {
        let mut verdict = Ok(());
        let (paused, knocks) =
            self.run(Some(id), |core, now, _| verdict = core.engine.put_at_once(id, put, now));
        knocks.into_iter().for_each(Knock::wake);
        (paused, verdict)
    }

    /// Gives the engine some other input, and steps it.
    pub fn with_engine(&self, input: impl FnOnce(&mut Engine, Timestamp)) {
        let (_, knocks) = self.run(None, |core, now, _| input(&mut core.engine, now));
        knocks.into_iter().for_each(Knock::wake);
    }

    /// Looks at the engine.
    pub fn ask<T>(&self, question: impl FnOnce(&Engine) -> T) -> T {
        question(&self.core.lock().engine)
    }

    /// The engine's part of them.
    pub fn figures(&self, latency: bool) -> Figures {
        let engine = &mut self.core.lock().engine;
        engine.set_time(wall_clock());
        engine.figures(latency)
    }

    /// Has the engine check a right, and log any refusal.
    pub fn check(
        &self,
        check: impl FnOnce(&mut Engine) -> Result<(), Refusal>,
    ) -> Result<(), Refusal> {
        let mut checked = Ok(());
        self.with_engine(|engine, _| checked = check(engine));
        checked
    }

    /// Neither TLS nor SASL has a way to give the client the reference.
    pub fn note_failed_login(&self, id: ConnectionId, peer: Peer, rule: String) {
        let refusal = Refusal::new(ReasonCode::NOT_AUTHORIZED, "", "");
        let denial = Denial { rule, ..Denial::default() };
        self.with_engine(|engine, _| drop(engine.deny((id, peer), refusal, denial)));
    }

    /// Counts a refusal that the engine has no part in.
    pub fn note_refusal(&self, id: ConnectionId, refusal: &Refusal) {
        self.with_engine(|engine, _| engine.note_refusal(id, refusal));
    }

    /// A store has taken records of this weight, and has `total` records in all. Also returns how
    /// many commands the engine has been given.
    pub fn stored(&self, store: StoreId, total: u64, weight: usize) -> (Knocks, u64) {
        let mut commands = 0;
        let (_, knocks) = self.run(None, |core, _, knocks| {
            commands = core.engine.commands();
            core.engine.durable(store, total);
            let backlog = &mut core.backlogs[store.index()];
            backlog.bytes -= weight;
            if backlog.bytes <= backlog.limit / 2 {
                let routes = backlog.paused.drain(..).filter_map(|id| core.routes.get(&id));
                knocks.extend(
                    routes.filter_map(|route| route.mailbox.post(|mail| mail.resume = true)),
                );
            }
        });
        (knocks, commands)
    }

    /// Runs `visit` on every durable store, all at one point between units of work, and returns
    /// their names. The journal comes first.
    pub fn cut(&self, visit: impl Fn(&str, &mut dyn Store) + Send + Sync + 'static) -> Vec<String> {
        let mut names = Vec::new();
        let (_, knocks) = self.run(None, |core, _, _| {
            core.last_cut += 1;
            names = core.engine.cut(core.last_cut);
            core.visits.insert(core.last_cut, (Arc::new(visit), names.len()));
        });
        knocks.into_iter().for_each(Knock::wake);
        names
    }

    /// Ends every connection, and any that comes later.
    pub fn dismiss_connections(&self, dismissal: Dismissal) {
        let mut core = self.core.lock();
        core.dismissal = Some(dismissal);
        for route in core.routes.values() {
            let knock = route.mailbox.post(|mail| mail.dismissal = Some(dismissal));
            knock.into_iter().for_each(Knock::wake);
        }
    }

    /// Gives a connection an effect that does not come from the engine.
    pub fn post(&self, id: ConnectionId, effect: Effect) {
        let mailbox = self.core.lock().routes.get(&id).map(|route| route.mailbox.clone());
        let knock = mailbox.and_then(|mailbox| mailbox.post(|mail| mail.effects.push(effect)));
        knock.into_iter().for_each(Knock::wake);
    }

    /// Steps the engine at its deadlines, for ever.
    pub async fn keep_time(&self) {
        loop {
            self.with_engine(|_, _| {});
            let timer_at = {
                let mut core = self.core.lock();
                core.timer_at = core.engine.next_deadline().unwrap_or(Timestamp::MAX);
                core.timer_at
            };
            let wait = Duration::from_millis(timer_at.saturating_sub(wall_clock()));
            tokio::select! {
                () = tokio::time::sleep(wait.min(LONGEST_SLEEP)), if timer_at != Timestamp::MAX => {}
                () = self.deadline_moved.notified() => {}
            }
        }
    }

    /// Returns whether `producer` has added to a backlog that is over its limit, and is paused;
    /// and the connections that now have mail.
    fn run(
        &self,
        producer: Option<ConnectionId>,
        input: impl FnOnce(&mut Core, Timestamp, &mut Knocks),
    ) -> (bool, Knocks) {
        let mut knocks = Knocks::new();
        let mut guard = self.core.lock();
        let (core, now) = (&mut *guard, wall_clock());
        core.engine.set_time(now);
        input(core, now, &mut knocks);

        let output = core.engine.step(now);
        let mut addressed = SmallVec::<[ConnectionId; 16]>::new();
        for (id, effect) in output.effects.drain(..) {
            if let Some(route) = core.routes.get_mut(&id) {
                addressed.extend(route.gathered.is_empty().then_some(id));
                route.gathered.push(effect);
            }
        }
        for id in addressed {
            let Route { mailbox, gathered } = core.routes.get_mut(&id).expect("found above");
            knocks.extend(mailbox.post(|mail| match mail.effects.is_empty() {
                true => std::mem::swap(&mut mail.effects, gathered),
                false => mail.effects.append(gathered),
            }));
        }
        let notices = std::mem::take(&mut output.notices);
        let mut visit_of = |cut| {
            let (visit, left) = core.visits.remove(&cut).expect("a store is cut only once");
            core.visits.extend((left > 1).then(|| (cut, (visit.clone(), left - 1))));
            visit
        };
        let (mut rouse, mut paused) = (SmallVec::<[&Inbox; 4]>::new(), false);
        let stores = self.inboxes.iter().zip(&mut core.backlogs);
        for (work, (inbox, backlog)) in output.stores.iter_mut().zip(stores) {
            let weight = std::mem::take(&mut work.weight);
            backlog.bytes += weight;
            if let Some(producer) = producer.filter(|_| weight > 0 && backlog.bytes > backlog.limit)
            {
                backlog.paused.push(producer);
                paused = true;
            }
            rouse.extend(inbox.add(work, &mut visit_of).then_some(inbox));
        }
        for request in output.requests.drain(..) {
            match request {
                StoreRequest::Configure(id, attributes) => {
                    self.inboxes[id.index()].configure(attributes)
                }
                // If nobody listens, the process is ending.
                StoreRequest::Create(id, spec) => {
                    drop(self.store_events.send(StoreEvent::Create(id, spec)))
                }
            }
        }
        for errand in output.errands.drain(..) {
            match errand.entry() {
                Some(_) => self.orders.give(errand),
                None => self
                    .errand_desk
                    .get()
                    .expect("it is set before any client is let in")
                    .give(errand),
            }
        }
        let (stopped, finished) = (core.engine.is_stopped(), core.engine.is_finished());
        let deadline = core.engine.next_deadline().unwrap_or(Timestamp::MAX);
        let is_sooner = deadline < core.timer_at;
        core.timer_at = core.timer_at.min(deadline);
        let revision = core.engine.assignments_revision();
        let is_reassigned = std::mem::replace(&mut core.assignments_revision, revision) != revision;
        drop(guard);

        rouse.into_iter().for_each(Inbox::rouse);
        if stopped {
            self.inboxes.iter().for_each(|inbox| inbox.stop(finished));
        }
        if is_sooner {
            self.deadline_moved.notify_one();
        }
        if is_reassigned {
            self.assignments_changed.notify_one();
        }
        for notice in notices {
            crate::amqp::log(notice, self.audit.get().and_then(Option::as_deref));
        }
        (paused, knocks)
    }
}
