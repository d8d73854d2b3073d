//! Runs slow computation away from the threads that move messages.

use std::sync::Arc;
use std::thread;

use tokio::sync::Semaphore;

use crate::identity::Failure;

const MAX_WORKERS: usize = 4;

/// However many clients log in, these take at most half of the cores. An idle one has no thread.
pub struct Workers(Arc<Semaphore>);

impl Workers {
    pub fn new() -> Self {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        Self(Arc::new(Semaphore::new((cores / 2).clamp(1, MAX_WORKERS))))
    }

    pub async fn run<T: Send + 'static>(
        &self,
        job: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Failure> {
        // The job keeps its place, so that a client cannot free one by hanging up.
        let place = Arc::clone(&self.0).acquire_owned().await;
        let running = tokio::task::spawn_blocking(move || {
            let _place = place;
            job()
        });
        running.await.map_err(|_| Failure::Unavailable("the server is stopping".to_owned()))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use tokio::sync::oneshot;

    use super::*;

    #[tokio::test]
    async fn a_job_leaves_the_runtime_free_and_keeps_its_place_when_abandoned() {
        let workers = Workers(Arc::new(Semaphore::new(1)));
        let (start, started) = oneshot::channel();
        let (finish, finished) = mpsc::channel();
        tokio::select! {
            _ = workers.run(move || (start.send(()), finished.recv())) => panic!("it cannot end yet"),
            _ = started => {}
        }
        assert_eq!(workers.0.available_permits(), 0);
        finish.send(()).unwrap();
        assert_eq!(workers.run(|| 7).await, Ok(7));
    }
}
