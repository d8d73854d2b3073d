//! Signals, for a command.

use std::io;

use baton_platform::signals::Signals as Caught;

use crate::failure::{Failure, Outcome};

pub struct Signals(Caught);

impl Signals {
    /// From now on, neither SIGTERM nor SIGINT ends the process.
    pub fn catch() -> Outcome<Self> {
        Self::of(Caught::stop())
    }

    pub fn catch_hang_up() -> Outcome<Self> {
        Self::of(Caught::hang_up())
    }

    pub fn catch_resize() -> Outcome<Self> {
        Self::of(Caught::resize())
    }

    fn of(caught: io::Result<Caught>) -> Outcome<Self> {
        caught.map(Self).map_err(Failure::cannot("catch signals"))
    }

    pub async fn next(&mut self) {
        self.0.next().await;
    }
}
