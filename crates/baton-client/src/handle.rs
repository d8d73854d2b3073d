//! Ownership: what keeps the connection and its links open.

use std::future::poll_fn;
use std::ops::Deref;
use std::sync::{Arc, OnceLock};
use std::task::Poll;

use parking_lot::{Mutex, MutexGuard};

use crate::Result;
use crate::builder::Settings;
use crate::state::{Key, State};

/// What the handles share with the connection's task.
pub struct Shared {
    state: Mutex<State>,
    pub settings: Settings,
    /// Where the connection's task runs. Set before it connects.
    pub runtime: OnceLock<tokio::runtime::Handle>,
}

impl Shared {
    pub fn new(settings: Settings) -> Self {
        Self { state: Mutex::new(State::new(&settings)), settings, runtime: OnceLock::new() }
    }

    pub fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// Waits until `check` gives a value. It runs again whenever the connection, a link or a unit
    /// of work changes phase, or a producer gains room.
    pub async fn until<T>(&self, mut check: impl FnMut(&mut State) -> Option<T>) -> T {
        poll_fn(|context| {
            let mut state = self.lock();
            let Some(value) = check(&mut state) else {
                state.watch(context.waker());
                return Poll::Pending;
            };
            Poll::Ready(value)
        })
        .await
    }
}

/// The application's hold on the connection, which closes when this is dropped.
pub struct Owner(pub Arc<Shared>);

impl Deref for Owner {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        let mut state = self.lock();
        state.begin_close();
        // The process may be about to exit, and the last acknowledgements should still leave.
        state.write();
    }
}

/// The application's hold on a link, which closes when this is dropped.
pub struct LinkHandle {
    pub owner: Arc<Owner>,
    pub key: Key,
}

impl LinkHandle {
    pub fn new(owner: &Arc<Owner>, key: Key) -> Arc<Self> {
        Arc::new(Self { owner: owner.clone(), key })
    }

    /// Waits until the broker has attached the link, and tells on which connection.
    pub async fn opened(&self) -> Result<u64> {
        self.owner.lock().reopen(self.key)?;
        self.owner.until(|state| state.opened(self.key)).await
    }

    pub async fn close(&self) -> Result<()> {
        self.owner.lock().close_link(self.key);
        self.owner.until(|state| state.link_closed(self.key)).await
    }

    pub fn address(&self) -> String {
        self.owner.lock().link(self.key).address.clone()
    }
}

impl Drop for LinkHandle {
    fn drop(&mut self) {
        self.owner.lock().drop_link(self.key);
    }
}
