//! `baton cert`.

use clap::Subcommand;

use crate::context::Context;
use crate::failure::Outcome;

#[derive(Subcommand)]
pub enum Cert {}

impl Cert {
    pub fn run(self, _: &Context) -> Outcome {
        match self {}
    }
}
