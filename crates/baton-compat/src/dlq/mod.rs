//! Dead letters, and the rules tables of runmqdlq.

mod constants;
mod entries;
mod letter;
mod rule;
mod table;

pub use constants::{find_reason, reason_text};
pub(crate) use letter::reason_in;
pub use letter::{Letter, Target, fingerprint, for_another_queue, for_retry};
pub use rule::{Action, Name, Rule};
pub use table::{Table, Wait};
