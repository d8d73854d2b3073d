//! Signals. Once one is caught, it no longer ends the process.

use std::future::poll_fn;
use std::io;
use std::task::Poll;

use tokio::signal::unix::{Signal, SignalKind, signal};

pub struct Signals(Vec<Signal>);

impl Signals {
    /// Requests to stop.
    pub fn stop() -> io::Result<Self> {
        Self::catch(&[SignalKind::terminate(), SignalKind::interrupt()])
    }

    /// The other ways in which a terminal ends a program.
    pub fn hang_up() -> io::Result<Self> {
        Self::catch(&[SignalKind::hangup(), SignalKind::quit()])
    }

    /// Changes of the terminal's size.
    pub fn resize() -> io::Result<Self> {
        Self::catch(&[SignalKind::window_change()])
    }

    fn catch(kinds: &[SignalKind]) -> io::Result<Self> {
        kinds.iter().map(|kind| signal(*kind)).collect::<io::Result<_>>().map(Self)
    }

    pub async fn next(&mut self) {
        poll_fn(|task| match self.0.iter_mut().any(|signal| signal.poll_recv(task).is_ready()) {
            true => Poll::Ready(()),
            false => Poll::Pending,
        })
        .await
    }
}
