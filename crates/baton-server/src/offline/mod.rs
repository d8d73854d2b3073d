//! What is done to a data directory while no queue manager runs on it.

mod check;
mod mend;
mod rebuild;
mod restore;
mod survey;

pub use check::{Checked, Damage, Loss, check};
pub use rebuild::{Rebuilt, Storage};
pub use restore::{Backup, restore, verify};
pub use survey::{Contents, PreparedBranch, StoreContents};

pub use crate::stores::placing::Placements;
