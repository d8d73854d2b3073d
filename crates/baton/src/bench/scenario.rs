//! The scenarios.

use std::fmt;

use clap::ValueEnum;
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, ValueEnum)]
#[value(rename_all = "verbatim")]
pub enum Scenario {
    /// Durable, one producer waiting for each confirm
    A,
    /// Durable, 4 producers with 256 in flight each, 4 consumers
    B,
    /// Non-persistent and pre-settled, one to one
    C,
    /// Non-persistent topic, one to ten; counts publications
    D,
    /// Get, put and commit, one client
    E1,
    /// Get, put and commit, eight clients
    E8,
    /// The token pattern, three workers
    T,
    /// Strict order, three workers, 100 messages a turn and a commit
    S,
}

impl Scenario {
    pub fn description(self) -> String {
        let value = self.to_possible_value().unwrap_or_default();
        value.get_help().map(ToString::to_string).unwrap_or_default()
    }
}

impl fmt::Display for Scenario {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}"))
    }
}
