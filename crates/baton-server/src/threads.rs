//! The threads that run the connections.
//!
//! With more than two cores, Tokio's workers do, and one core is left to the journal. With fewer,
//! a network thread and a store's thread would only take turns, at two context switches a commit.
//! So a store whose syncs are quick may take the helm: between syncs, it runs the connections itself.

use std::io;
use std::num::NonZero;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use parking_lot::{Condvar, Mutex, RwLock};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::Notify;

const MOST_WORKERS: usize = 8;
/// The network thread takes the helm back from a store that has been idle or at its disk for this
/// long. It finds out within twice that.
const PATIENCE: Duration = Duration::from_micros(1500);

static HELM: OnceLock<Weak<Helm>> = OnceLock::new();

/// Runs `main` on this thread, and the tasks that it spawns on others. Call it once in a process.
pub fn run_threads<T>(main: impl Future<Output = T>) -> io::Result<T> {
    run_on(std::thread::available_parallelism().map_or(2, NonZero::get), main)
}

fn run_on<T>(cores: usize, main: impl Future<Output = T>) -> io::Result<T> {
    let workers = cores - 1;
    let build = |builder: &mut Builder| {
        builder.thread_name("network").on_thread_park(baton_memory::release_if_asked);
        builder.enable_all().build()
    };
    if workers > 1 {
        let runtime = build(Builder::new_multi_thread().worker_threads(workers.min(MOST_WORKERS)))?;
        return Ok(runtime.block_on(main));
    }
    let runtime = build(&mut Builder::new_current_thread())?;
    let (handle, helm) = (runtime.handle().clone(), Helm::new(runtime, workers > 0));
    HELM.get_or_init(|| Arc::downgrade(&helm));
    helm.keep_during(|| handle.block_on(main))
}

/// A runtime that one thread at a time runs.
struct Helm {
    /// Whoever runs it holds a read lock.
    runtime: RwLock<Option<Runtime>>,
    holder: Mutex<Holder>,
    given_back: Condvar,
    /// These end the network thread's run, and a store's.
    relieved: Notify,
    recalled: Notify,
    /// Rises whenever a store takes the helm, or begins or ends a run.
    progress: AtomicU64,
    has_second_core: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Holder {
    Network,
    Store { turn: u64 },
    Ended,
}

/// Stops the network thread and drops every task, even if `main` panics.
struct Ending<'a>(&'a Helm);

impl Drop for Ending<'_> {
    fn drop(&mut self) {
        *self.0.holder.lock() = Holder::Ended;
        self.0.given_back.notify_one();
        self.0.relieved.notify_one();
        self.0.recalled.notify_waiters();
        let runtime = self.0.runtime.write().take();
        drop(runtime);
    }
}

impl Helm {
    fn new(runtime: Runtime, has_second_core: bool) -> Arc<Self> {
        let (given_back, relieved, recalled, progress) = Default::default();
        let (runtime, holder) = (RwLock::new(Some(runtime)), Mutex::new(Holder::Network));
        Arc::new(Self {
            runtime,
            holder,
            given_back,
            relieved,
            recalled,
            progress,
            has_second_core,
        })
    }

    fn keep_during<T>(&self, work: impl FnOnce() -> T) -> io::Result<T> {
        std::thread::scope(|scope| {
            let _ending = Ending(self);
            std::thread::Builder::new()
                .name("network".into())
                .spawn_scoped(scope, || self.keep())?;
            Ok(work())
        })
    }

    /// Should two threads come at once, Tokio has the second wait while the first runs the tasks.
    fn run_until(&self, end: impl Future<Output = ()>) {
        if let Some(runtime) = &*self.runtime.read() {
            runtime.block_on(end);
        }
    }

    /// The network thread's life.
    fn keep(&self) {
        loop {
            self.run_until(self.relieved.notified());
            let mut holder = self.holder.lock();
            while let Holder::Store { .. } = *holder {
                let seen = self.progress.load(Ordering::Relaxed);
                let is_late = self.given_back.wait_for(&mut holder, PATIENCE).timed_out();
                let is_stuck = is_late && self.progress.load(Ordering::Relaxed) == seen;
                if is_stuck && *holder != Holder::Ended {
                    *holder = Holder::Network;
                    self.recalled.notify_waiters();
                }
            }
            if *holder == Holder::Ended {
                return;
            }
        }
    }

    fn advance(&self) -> u64 {
        self.progress.fetch_add(1, Ordering::Relaxed)
    }

    fn take(self: Arc<Self>) -> Option<Turn> {
        let mut holder = Some(self.holder.lock()).filter(|it| **it == Holder::Network)?;
        let mine = Holder::Store { turn: self.advance() };
        *holder = mine;
        drop(holder);
        self.relieved.notify_one();
        Some(Turn { helm: self, mine })
    }
}

/// A store's time at the helm. Dropping it gives the helm back.
pub struct Turn {
    helm: Arc<Helm>,
    mine: Holder,
}

impl Turn {
    /// `None` if there is no helm, or another store has it.
    pub fn take() -> Option<Self> {
        HELM.get()?.upgrade()?.take()
    }

    pub fn is_possible() -> bool {
        HELM.get().is_some()
    }

    /// On a single core, staying awake would only keep the client waiting.
    pub fn may_spin(&self) -> bool {
        self.helm.has_second_core
    }

    /// Whether the network thread has taken the helm back.
    pub fn is_over(&self) -> bool {
        *self.helm.holder.lock() != self.mine
    }

    /// Runs the connections on this thread until `end`, or perhaps not that long.
    pub fn run_until(&self, end: impl Future<Output = ()>) {
        let recalled = self.helm.recalled.notified();
        if self.is_over() {
            return;
        }
        self.helm.advance();
        self.helm.run_until(async {
            tokio::select! {
                biased;
                () = end => {}
                () = recalled => {}
            }
        });
        self.helm.advance();
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let mut holder = self.helm.holder.lock();
        if *holder == self.mine {
            *holder = Holder::Network;
            self.helm.given_back.notify_one();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::future::pending;
    use std::sync::mpsc;
    use std::thread::current;

    use tokio::runtime::Handle;

    use super::*;

    fn with_helm(test: impl FnOnce(&Arc<Helm>, Handle)) {
        let runtime = Builder::new_current_thread().enable_all().build().unwrap();
        let (handle, helm) = (runtime.handle().clone(), Helm::new(runtime, true));
        helm.keep_during(|| test(&helm, handle)).unwrap();
    }

    #[test]
    fn on_any_number_of_cores_tasks_and_timers_run_beside_main() {
        for cores in [1, 2, 3, 64] {
            let task = async {
                tokio::time::timeout(Duration::ZERO, pending::<()>()).await.unwrap_err();
                (current().name().map(String::from), Handle::current().metrics().num_workers())
            };
            let (thread, workers) =
                run_on(cores, async { tokio::spawn(task).await }).unwrap().unwrap();
            assert_eq!((thread.as_deref(), workers), (Some("network"), (cores - 1).clamp(1, 8)));
        }
    }

    #[test]
    fn a_store_at_the_helm_runs_the_tasks() {
        with_helm(|helm, handle| {
            // The network thread may be slow to let go, or quick to take it back.
            let ran_here = (0..10_000).any(|_| {
                let (turn, mut ran_on) = (helm.clone().take().unwrap(), None);
                let task = async { current().id() };
                turn.run_until(async { ran_on = handle.spawn(task).await.ok() });
                ran_on == Some(current().id())
            });
            assert!(ran_here);
        });
    }

    #[test]
    fn tasks_go_on_while_that_store_is_stuck_at_its_disk() {
        with_helm(|helm, handle| {
            let (turn, (done, is_done)) = (helm.clone().take().unwrap(), mpsc::channel());
            loop {
                let done = done.clone();
                let was_over = turn.is_over();
                handle.spawn(async move { done.send(current().name().map(String::from)) });
                let ran_on = is_done.recv_timeout(Duration::from_secs(60)).unwrap();
                assert_eq!(ran_on.as_deref(), Some("network"));
                if was_over {
                    break;
                }
            }
        });
    }

    #[test]
    fn an_idle_store_is_recalled() {
        with_helm(|helm, _| {
            let turn = helm.clone().take().unwrap();
            turn.run_until(pending());
            assert!(turn.is_over());
        });
    }

    #[test]
    fn one_store_has_it_at_a_time_and_an_old_turn_ends_no_later_one() {
        let helm = Helm::new(Builder::new_current_thread().build().unwrap(), true);
        let old = helm.clone().take().unwrap();
        assert!(helm.clone().take().is_none());
        *helm.holder.lock() = Holder::Network;
        let later = helm.clone().take().unwrap();
        drop(old);
        assert!(!later.is_over());
    }

    #[test]
    fn the_end_drops_every_task_though_a_store_has_the_helm() {
        let (held, mut turn) = (Arc::new(()), None);
        with_helm(|helm, handle| {
            let held = held.clone();
            handle.spawn(async move { (pending::<()>().await, held) });
            turn = helm.clone().take();
        });
        assert_eq!(Arc::strong_count(&held), 1);
        assert!(turn.unwrap().is_over());
    }
}
