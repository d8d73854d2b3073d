//! Encryption at rest. `docs/encryption.md` gives the scheme and the formats.
//!
//! The operator has a [`Keyring`]. Each store has a keychain of random data keys, which it keeps
//! sealed under the keyring's current key. So a rotation rewrites the keychain, and no message.

mod cipher;
pub(crate) mod copies;
mod keychain;
mod keyring;

pub(crate) use cipher::{Binding, Cipher, OVERHEAD, Sealer};
pub(crate) use keychain::{Keychain, Wrapped};
pub use keyring::{Key, KeyId, Keyring};

use crate::StoreError;

/// What a store shows of its encryption to someone without a key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Protection {
    /// How messages refer to the store.
    pub place: String,
    /// `None` if it is not encrypted.
    pub key: Option<KeyId>,
    /// A rotation from this key was cut short.
    pub older_key: Option<KeyId>,
}

impl Protection {
    /// Refuses just as opening the store with `keys` would.
    pub fn admit(self, keys: Option<&Keyring>) -> Result<(), StoreError> {
        match (self.key, keys) {
            (Some(key), keys) => Keyring::find(keys, key, &self.place).map(drop),
            (None, Some(_)) => Err(StoreError::NotEncrypted { path: self.place }),
            (None, None) => Ok(()),
        }
    }
}

fn random<const N: usize>() -> Result<[u8; N], StoreError> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(StoreError::NoRandomness).map(|()| bytes)
}
