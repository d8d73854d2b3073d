//! What admin commands tell of a store.

use serde::{Deserialize, Serialize};

use crate::attribute::Settings;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoreStatus {
    pub name: String,
    pub state: StoreState,
    /// Why it is unavailable.
    pub trouble: Option<String>,
    /// Committed persistent messages. A publication counts for each subscription that has it.
    pub messages: u64,
    pub bytes: u64,
    /// Those of them whose destination now has another store.
    pub moving_out: u64,
    /// What its files or tables take. `$sys.meta` and `$sys.failsafe` have the same ones.
    pub disk_bytes: u64,
    /// Without any password.
    #[serde(flatten)]
    pub attributes: Settings,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum StoreState {
    Ready,
    /// Puts are being refused with 2056.
    Full,
    /// Work that needs it is waiting.
    Unavailable,
}
