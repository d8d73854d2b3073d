//! `baton key`.

use clap::Subcommand;

use crate::context::Context;
use crate::failure::Outcome;

#[derive(Subcommand)]
pub enum Key {}

impl Key {
    pub fn run(self, _: &Context) -> Outcome {
        match self {}
    }
}
