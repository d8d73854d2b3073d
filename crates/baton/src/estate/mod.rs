//! What the commands for other products' scripts and files share.

mod prompt;
mod remote;
mod source;

pub use prompt::Prompt;
pub use remote::{Remote, rehearsal};
pub use source::{Encoding, Source};
