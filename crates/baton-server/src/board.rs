//! Which engine new connections are put through to: the active one, or the front desk's.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::Notify;

use crate::amqp::Shared;
use crate::auth::Authenticator;
use crate::front_desk::FindActive;
use crate::group::Group;
use crate::init::{Init, Occasion};
use crate::security::Audit;
use crate::stores::Stores;
use crate::tidying::keep_tidy;
use crate::watching::Watching;
use crate::{Config, ServerError};

/// What lasts through every change of role.
pub struct Board {
    pub auth: Arc<Authenticator>,
    pub audit: Option<Arc<Audit>>,
    pub name: String,
    pub group: Option<Group>,
    pub watching: Watching,
    init: Option<Arc<Init>>,
    /// A connection may be run by a store's thread, which is outside it.
    pub runtime: Handle,
    /// Another engine has been put through to.
    switched: Notify,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    current: Option<Arc<Shared>>,
    /// Whether a stop was asked for, and an immediate one.
    stop: Option<bool>,
}

/// Stops a queue manager from outside, as a signal handler does.
#[derive(Clone)]
pub struct Stopper(pub(crate) Arc<Board>);

impl Stopper {
    /// Lets units of work in flight finish, within the configured `stop_timeout`.
    pub fn quiesce(&self) {
        self.0.stop(false);
    }

    /// Backs them out.
    pub fn stop_now(&self) {
        self.0.stop(true);
    }
}

impl Board {
    pub fn new(
        auth: Authenticator,
        config: &Config,
        group: Option<Group>,
    ) -> Result<Arc<Self>, ServerError> {
        let audit = config.security.audit_log.as_deref().map(Audit::start).transpose()?;
        let board = Arc::new(Self {
            auth: Arc::new(auth),
            audit: audit.map(Arc::new),
            name: config.name.clone(),
            group,
            init: Init::read(config)?,
            watching: Watching::new(config)?,
            runtime: Handle::current(),
            switched: Notify::new(),
            state: Mutex::default(),
        });
        board.watching.follow(&board);
        Ok(board)
    }

    /// What the connections to one engine have in common. A standby's has `find_active`.
    pub fn share(
        self: &Arc<Self>,
        stores: &Stores,
        find_active: Option<FindActive>,
    ) -> Arc<Shared> {
        stores.hub.audit.get_or_init(|| self.audit.clone());
        stores.hub.errand_desk.get_or_init(|| self.watching.errands.serving(&stores.hub));
        Arc::new(Shared {
            hub: stores.hub.clone(),
            auth: self.auth.clone(),
            name: self.name.clone(),
            epoch: stores.epoch,
            backups: crate::backup::Backups::of(stores),
            board: self.clone(),
            find_active,
        })
    }

    /// Puts clients through to an engine that has just become active, once any scripts have run.
    pub async fn open(
        self: &Arc<Self>,
        stores: &mut Stores,
        occasion: Occasion,
    ) -> Result<(), ServerError> {
        let shared = self.share(stores, None);
        if let Some(init) = self.init.clone() {
            init.run(stores, occasion).await?;
        }
        self.put_through(&shared);
        Ok(())
    }

    pub fn put_through(&self, to: &Arc<Shared>) {
        let mut state = self.state.lock();
        state.current = Some(to.clone());
        let stop = state.stop;
        drop(state);
        self.switched.notify_waiters();
        stop.into_iter().for_each(|immediate| self.stop(immediate));
    }

    pub fn current(&self) -> Option<Arc<Shared>> {
        self.state.lock().current.clone()
    }

    pub fn is_current(&self, shared: &Arc<Shared>) -> bool {
        self.current().is_some_and(|current| Arc::ptr_eq(&current, shared))
    }

    /// Returns once `shared` is not the current engine.
    pub async fn switch_from(&self, shared: &Arc<Shared>) {
        loop {
            let switched = self.switched.notified();
            if !self.is_current(shared) {
                return;
            }
            switched.await;
        }
    }

    /// Takes no more connections, and returns the last engine to have had them.
    pub fn close(&self) -> Option<Arc<Shared>> {
        self.state.lock().current.take()
    }

    /// The stop holds for any engine that comes later too.
    pub fn note_stop(&self, immediate: bool) {
        let mut state = self.state.lock();
        state.stop = state.stop.max(Some(immediate));
    }

    pub fn is_stopping(&self) -> bool {
        self.state.lock().stop.is_some()
    }

    fn stop(&self, immediate: bool) {
        self.note_stop(immediate);
        if let Some(current) = self.current() {
            current.hub.with_engine(|engine, now| engine.stop(immediate, None, now));
        }
    }
}

/// Runs an engine's timers and stores, until those have closed or one has failed. After a close
/// it waits for the services to end, so that the next instance's do not overlap them.
pub async fn attend(stores: &mut Stores) -> Result<(), ServerError> {
    let (hub, mut timer) = (stores.hub.clone(), tokio::task::JoinSet::new());
    timer.spawn({
        let hub = hub.clone();
        async move { hub.keep_time().await }
    });
    tokio::select! {
        ended = stores.run() => ended?,
        // Here rather than in a task, because this thread's heap has what recovery left.
        never = keep_tidy(hub.clone()) => never,
    }
    hub.orders.end().await;
    Ok(())
}
