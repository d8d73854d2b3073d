//! The key file: reading it, changing it, and keeping a running queue manager in step with it.

mod changes;
mod key_file;
pub(crate) mod rotation;

pub use baton_store::encryption::{KeyId, Keyring};
pub use changes::{init, key_of, retire, rotate};
pub use key_file::KeyFile;
