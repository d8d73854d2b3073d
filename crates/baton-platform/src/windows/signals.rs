//! The console's events, in place of signals.

use std::future::poll_fn;
use std::io;
use std::task::{Context, Poll};

use tokio::signal::windows::{ctrl_break, ctrl_c, ctrl_close, ctrl_shutdown};

type HasCome = Box<dyn FnMut(&mut Context<'_>) -> bool + Send + Sync>;

/// Tokio's listeners share no trait.
macro_rules! catch {
    ($($event:ident),*) => {
        Ok(Signals(vec![$({
            let mut listener = $event()?;
            Box::new(move |task| listener.poll_recv(task).is_ready())
        }),*]))
    };
}

pub struct Signals(Vec<HasCome>);

impl Signals {
    pub fn stop() -> io::Result<Self> {
        catch!(ctrl_c, ctrl_break, ctrl_shutdown)
    }

    pub fn hang_up() -> io::Result<Self> {
        catch!(ctrl_close)
    }

    /// None comes, so a screen learns its size only as it is next painted.
    pub fn resize() -> io::Result<Self> {
        catch!()
    }

    pub async fn next(&mut self) {
        poll_fn(|task| match self.0.iter_mut().any(|has_come| has_come(task)) {
            true => Poll::Ready(()),
            false => Poll::Pending,
        })
        .await
    }
}
