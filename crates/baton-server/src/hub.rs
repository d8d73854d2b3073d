//! The engine behind a lock, and the routing of its output.
//!
//! Whoever has input for the engine runs it, on their own thread and a batch at a time, so a
//! message pays no hop to an engine thread.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use baton_engine::{Command, ConnectionId, Effect, Engine, StoreId};
use baton_model::Timestamp;
use baton_model::record::Record;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tokio::sync::Notify;

use crate::mailbox::{Knock, Mailbox};
use crate::store_thread::Inbox;

/// The engine's deadlines are on the wall clock, which may be stepped during a long sleep.
const LONGEST_SLEEP: Duration = Duration::from_secs(10);

pub struct Hub {
    core: Mutex<Core>,
    pub inboxes: [Inbox; 2],
    /// Producers are not read while the stores have this many bytes still to write.
    backlog_limit: usize,
    deadline_moved: Notify,
}

struct Core {
    engine: Engine,
    routes: FxHashMap<ConnectionId, Route>,
    last_connection: u64,
    backlog: usize,
    paused: Vec<ConnectionId>,
    /// When the timer task will next step the engine.
    timer_at: Timestamp,
}

struct Route {
    mailbox: Arc<Mailbox>,
    /// One step's effects, gathered so that the mailbox is locked once.
    gathered: Vec<Effect>,
}

pub type Knocks = SmallVec<[Knock; 8]>;

pub fn wall_clock() -> Timestamp {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as Timestamp)
}

impl Hub {
    pub fn new(engine: Engine, backlog_limit: usize) -> Self {
        let core = Core {
            engine,
            routes: FxHashMap::default(),
            last_connection: 0,
            backlog: 0,
            paused: Vec::new(),
            timer_at: Timestamp::MAX,
        };
        let (inboxes, deadline_moved) = Default::default();
        Self { core: Mutex::new(core), inboxes, backlog_limit, deadline_moved }
    }

    pub fn register(&self) -> (ConnectionId, Arc<Mailbox>) {
        let mut core = self.core.lock();
        core.last_connection += 1;
        let (id, mailbox) = (ConnectionId(core.last_connection), Arc::<Mailbox>::default());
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

    /// Gives the engine some other input, and steps it.
    pub fn with_engine(&self, input: impl FnOnce(&mut Engine, Timestamp)) {
        let (_, knocks) = self.run(None, |core, now, _| input(&mut core.engine, now));
        knocks.into_iter().for_each(Knock::wake);
    }

    /// A store has taken records of this weight, and has `total` records in all.
    pub fn stored(&self, store: StoreId, total: u64, weight: usize) -> Knocks {
        let (_, knocks) = self.run(None, |core, _, knocks| {
            if store == StoreId::Journal {
                core.engine.durable(total);
            }
            core.backlog -= weight;
            if core.backlog <= self.backlog_limit / 2 {
                let routes = core.paused.drain(..).filter_map(|id| core.routes.get(&id));
                knocks.extend(
                    routes.filter_map(|route| route.mailbox.post(|mail| mail.resume = true)),
                );
            }
        });
        knocks
    }

    /// Tells every connection that the process is ending.
    pub fn dismiss_connections(&self) {
        for route in self.core.lock().routes.values() {
            route.mailbox.post(|mail| mail.exit = true).into_iter().for_each(Knock::wake);
        }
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
        input(core, now, &mut knocks);
        let backlog_before = core.backlog;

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
        let mut rouse = [false; 2];
        for (index, work) in output.stores.iter_mut().enumerate() {
            let weight: usize = work.records.iter().map(Record::weight).sum();
            core.backlog += weight;
            rouse[index] = self.inboxes[index].add(work, weight);
        }
        let pause = producer.filter(|_| core.backlog > backlog_before.max(self.backlog_limit));
        core.paused.extend(pause);
        let stopped = core.engine.is_stopped();
        let deadline = core.engine.next_deadline().unwrap_or(Timestamp::MAX);
        let is_sooner = deadline < core.timer_at;
        core.timer_at = core.timer_at.min(deadline);
        drop(guard);

        for (inbox, rouse) in self.inboxes.iter().zip(rouse) {
            if stopped {
                inbox.close();
            } else if rouse {
                inbox.rouse();
            }
        }
        if is_sooner {
            self.deadline_moved.notify_one();
        }
        notices.into_iter().for_each(crate::amqp::log);
        (pause.is_some(), knocks)
    }
}
