//! A store's data keys, and the form in which it keeps them.

use super::cipher::Secret;
use super::{Binding, Cipher, KeyId, Keyring, random};
use crate::StoreError;
use crate::format::fields::{Field, get_bytes, put_bytes};

const MAGIC: &[u8; 8] = b"BATONKEY";
const VERSION: u32 = 1;
const WRAPPING: &[u8] = b"baton keychain";
const DATA: &[u8] = b"baton store";

/// Each rotation adds a data key, so that an old key and an old copy of the keychain open nothing
/// that is written afterwards.
#[derive(Clone)]
pub struct Keychain {
    secrets: Vec<Secret>,
    pub wrapped: Wrapped,
}

/// Data keys, sealed under one of the operator's keys.
#[derive(Clone, PartialEq, Eq)]
pub struct Wrapped {
    pub key: KeyId,
    sealed: Vec<u8>,
}

impl Keychain {
    pub fn new(keys: &Keyring) -> Result<Self, StoreError> {
        Self::after(&[], keys)
    }

    fn after(earlier: &[Secret], keys: &Keyring) -> Result<Self, StoreError> {
        let (secrets, key) = ([earlier, &[random()?]].concat(), keys.current());
        let sealed = key.cipher(WRAPPING).sealer()?.seal(Binding::Keychain, secrets.as_flattened());
        Ok(Self { secrets, wrapped: Wrapped { key: key.id(), sealed } })
    }

    /// What replaces it, unless it is under the current key already.
    pub fn rotated(&self, keys: &Keyring) -> Result<Option<Self>, StoreError> {
        let is_behind = self.wrapped.key != keys.current().id();
        is_behind.then(|| Self::after(&self.secrets, keys)).transpose()
    }

    pub fn cipher(&self) -> Cipher {
        Cipher::new(DATA, &self.secrets)
    }
}

impl Wrapped {
    /// `path` is how errors refer to its store.
    pub fn open(self, keys: Option<&Keyring>, path: &str) -> Result<Keychain, StoreError> {
        let cipher = Keyring::find(keys, self.key, path)?.cipher(WRAPPING);
        match cipher.open(Binding::Keychain, self.sealed.clone()).as_deref().map(<[u8]>::as_chunks)
        {
            Some((secrets @ [_, ..], [])) => {
                Ok(Keychain { secrets: secrets.to_vec(), wrapped: self })
            }
            // Its checksum held, so this is another key with the same id.
            _ => Err(StoreError::WrongKey { path: path.to_owned(), key: self.key }),
        }
    }

    /// Whether it has more data keys.
    pub fn is_later_than(&self, other: &Self) -> bool {
        self.sealed.len() > other.sealed.len()
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = MAGIC.to_vec();
        (VERSION, self.key).put(&mut bytes);
        put_bytes(&self.sealed, &mut bytes);
        crc32fast::hash(&bytes).put(&mut bytes);
        bytes
    }

    /// `None` if the bytes, which are at `path`, are damaged.
    pub fn decode(bytes: &[u8], path: &str) -> Result<Option<Self>, StoreError> {
        let Some((covered, checksum)) = bytes.split_last_chunk() else { return Ok(None) };
        let is_sound = crc32fast::hash(covered) == u32::from_le_bytes(*checksum);
        let Some(mut input) = covered.strip_prefix(MAGIC).filter(|_| is_sound) else {
            return Ok(None);
        };
        if let Some(found) = u32::get(&mut input).filter(|found| *found > VERSION) {
            return Err(StoreError::NewerFormat { path: path.into(), found, supported: VERSION });
        }
        let fields = KeyId::get(&mut input).zip(get_bytes(&mut input));
        Ok(fields.map(|(key, sealed)| Self { key, sealed: sealed.to_vec() }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn after_a_rotation_the_new_key_opens_everything_and_the_old_one_nothing_new() {
        let old_keys = Keyring::generate(0).unwrap();
        let new_keys = old_keys.rotated(0).unwrap().without(old_keys.current().id());
        let old = Keychain::new(&old_keys).unwrap();
        assert!(old.rotated(&old_keys).unwrap().is_none());
        let new = old.rotated(&new_keys).unwrap().unwrap();
        let place = Binding::Frame { number: 0 };
        let [before, after] =
            [&old, &new].map(|it| it.cipher().sealer().unwrap().seal(place, b"x"));

        let stored = Wrapped::decode(&new.wrapped.encode(), "").unwrap().unwrap();
        assert!(stored.is_later_than(&old.wrapped));
        let refused = stored.clone().open(Some(&old_keys), "");
        assert!(matches!(refused, Err(StoreError::WrongKey { .. })));
        let reopened = stored.open(Some(&new_keys), "").unwrap().cipher();
        assert_eq!(reopened.open(place, before).unwrap(), b"x");
        assert_eq!(reopened.open(place, after.clone()).unwrap(), b"x");
        assert_eq!(old.cipher().open(place, after), None);
    }

    #[test]
    fn a_newer_keychain_is_refused() {
        let mut bytes = [&MAGIC[..], &(VERSION + 1).to_le_bytes()].concat();
        crc32fast::hash(&bytes).put(&mut bytes);
        let refused = Wrapped::decode(&bytes, "");
        assert!(matches!(refused, Err(StoreError::NewerFormat { found: 2, .. })));
    }
}
