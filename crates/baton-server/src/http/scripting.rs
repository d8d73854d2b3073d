//! Running MQSC's and EMS's interpreters, which wait for each answer, as a request's user.

use baton_compat::Manager;
use baton_model::{ReasonCode, Refusal};
use tokio::runtime::Handle;
use tokio::sync::Semaphore;

use super::session::Session;

/// Each command has a thread while it runs.
static THREADS: Semaphore = Semaphore::const_new(8);

/// It goes on without its client, since one command may take several steps.
pub async fn interpret<T: Send + 'static>(
    mut session: Session,
    run: impl FnOnce(&mut dyn Manager) -> T + Send + 'static,
) -> Result<T, Refusal> {
    session.require_active()?;
    let (thread, runtime) = (THREADS.acquire().await, Handle::current());
    let running = tokio::task::spawn_blocking(move || {
        let outcome = run(&mut |request| runtime.block_on(session.ask(request)));
        drop(thread);
        outcome
    });
    let cut_short = |_| Refusal::new(ReasonCode::Q_MGR_STOPPING, "", "the command was cut short");
    running.await.map_err(cut_short)
}
