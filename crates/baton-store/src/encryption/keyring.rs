//! The operator's keys, and the text of the file that holds them.

use std::fmt::{self, Write};
use std::str::FromStr;
use std::sync::Arc;

use ring::hmac;
use serde::{Serialize, Serializer};

use super::cipher::Secret;
use super::{Cipher, random};
use crate::StoreError;
use crate::format::fields::fields;
use crate::shared::text::{after_heading, heading};

const KIND: &str = "keys";

/// A key's fingerprint, which is no secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KeyId(u32);

fields!(KeyId { 0 });

impl fmt::Display for KeyId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:08x}", self.0)
    }
}

impl FromStr for KeyId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let bytes = from_hex(text).ok_or("a key's id is eight hexadecimal digits")?;
        Ok(Self(u32::from_be_bytes(bytes)))
    }
}

impl Serialize for KeyId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

fn from_hex<const N: usize>(text: &str) -> Option<[u8; N]> {
    let digits: Vec<u32> = text.chars().map(|it| it.to_digit(16)).collect::<Option<_>>()?;
    let byte = |at: usize| (digits[2 * at] << 4 | digits[2 * at + 1]) as u8;
    (digits.len() == 2 * N).then(|| std::array::from_fn(byte))
}

#[derive(Clone)]
pub struct Key {
    id: KeyId,
    made_at: u64,
    secret: Secret,
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "key {}", self.id)
    }
}

impl Key {
    fn new(made_at: u64, secret: Secret) -> Self {
        let print = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &secret), b"baton key id");
        let id = KeyId(u32::from_be_bytes(*print.as_ref().first_chunk().expect("it has 32")));
        Self { id, made_at, secret }
    }

    pub fn id(&self) -> KeyId {
        self.id
    }

    /// In seconds since 1970.
    pub fn made_at(&self) -> u64 {
        self.made_at
    }

    pub(crate) fn cipher(&self, purpose: &[u8]) -> Cipher {
        Cipher::new(purpose, &[self.secret])
    }

    fn parse(line: &str) -> Result<Self, &'static str> {
        let [id, made_at, secret] = line.split_whitespace().collect::<Vec<_>>()[..] else {
            return Err("expected an id, a time and a key");
        };
        let made_at = made_at.parse::<u32>().map_err(|_| "the time is not seconds since 1970")?;
        let secret = from_hex(secret).ok_or("the key is not 64 hexadecimal digits")?;
        let key = Self::new(made_at.into(), secret);
        if key.id == id.parse()? { Ok(key) } else { Err("the key does not match its id") }
    }
}

/// At least one key, oldest first. Whatever is sealed now is sealed under the newest.
#[derive(Clone, Debug)]
pub struct Keyring(Arc<[Key]>);

impl Keyring {
    /// With one random key. `now` is in seconds since 1970.
    pub fn generate(now: u64) -> Result<Self, StoreError> {
        Ok(Self([Key::new(now, random()?)].into()))
    }

    /// With a further key, which is the newest whatever the clock says.
    pub fn rotated(&self, now: u64) -> Result<Self, StoreError> {
        loop {
            let made_at = now.max(self.current().made_at + 1).min(u32::MAX.into());
            let key = Key::new(made_at, random()?);
            if self.get(key.id).is_none() {
                return Ok(Self(self.0.iter().cloned().chain([key]).collect()));
            }
        }
    }

    /// The current key always stays.
    pub fn without(&self, id: KeyId) -> Self {
        let stays = |key: &&Key| key.id != id || id == self.current().id;
        Self(self.0.iter().filter(stays).cloned().collect())
    }

    pub fn keys(&self) -> &[Key] {
        &self.0
    }

    pub fn current(&self) -> &Key {
        self.0.last().expect("it is never empty")
    }

    pub fn get(&self, id: KeyId) -> Option<&Key> {
        self.0.iter().find(|key| key.id == id)
    }

    /// The key that what is at `path` needs.
    pub(crate) fn find<'a>(
        keys: Option<&'a Self>,
        key: KeyId,
        path: &str,
    ) -> Result<&'a Key, StoreError> {
        let keys = keys.ok_or_else(|| StoreError::NoKey { path: path.to_owned(), key })?;
        keys.get(key).ok_or_else(|| StoreError::WrongKey { path: path.to_owned(), key })
    }

    /// Reads the text of the key file at `path`. No error quotes any of it.
    pub fn parse(text: &str, path: &str) -> Result<Self, StoreError> {
        let refuse = |what: String| StoreError::KeyFile { path: path.to_owned(), what };
        let lines = after_heading(KIND, text, path)?.ok_or_else(|| {
            refuse("its first line is not `baton keys 1`; `baton key init` makes such files".into())
        })?;
        let mut keys = Vec::<Key>::new();
        for (number, line) in (2..).zip(lines.lines().map(str::trim)) {
            if line.is_empty() || line.starts_with('#') {
                continue;
            }
            let key = Key::parse(line).map_err(|why| refuse(format!("line {number}: {why}")))?;
            if keys.iter().any(|other| other.id == key.id) {
                return Err(refuse(format!("line {number}: key {} is there twice", key.id)));
            }
            keys.push(key);
        }
        keys.sort_by_key(|key| key.made_at);
        if keys.is_empty() { Err(refuse("it has no key".into())) } else { Ok(Self(keys.into())) }
    }

    /// The text of a key file, secrets and all.
    pub fn reveal(&self) -> String {
        let mut text = heading(KIND);
        for Key { id, made_at, secret } in self.keys() {
            let digits: String = secret.iter().map(|byte| format!("{byte:02x}")).collect();
            writeln!(text, "{id} {made_at} {digits}").expect("a string takes any text");
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ids(keys: &Keyring) -> Vec<KeyId> {
        keys.keys().iter().map(Key::id).collect()
    }

    #[test]
    fn the_newest_key_is_current_however_the_file_was_saved_or_the_clock_was_set() {
        let first = Keyring::generate(1000).unwrap();
        let keys = first.rotated(7).unwrap();
        assert_eq!(ids(&keys)[0], first.current().id());
        let text = keys.reveal();
        let [head, old, new] = text.lines().collect::<Vec<_>>()[..] else { panic!() };
        for saved in [
            text.clone(),
            format!("\u{feff}{}", text.replace('\n', "\r\n")),
            format!("{head}\n\n# ours\n  {}\n{}", new.to_uppercase(), old.replace(' ', "\t")),
        ] {
            assert_eq!(Keyring::parse(&saved, "").unwrap().reveal(), text);
        }
        assert_eq!(ids(&keys.without(ids(&keys)[0])), ids(&keys)[1..]);
        assert_eq!(ids(&keys.without(ids(&keys)[1])), ids(&keys));
    }

    #[test]
    fn a_bad_file_is_refused_by_line_and_no_secret_is_shown() {
        let keys = Keyring::generate(1000).unwrap();
        let text = keys.reveal();
        let line = text.lines().last().unwrap();
        let (start, secret) = line.rsplit_once(' ').unwrap();
        let mistyped = if secret.ends_with('0') { '1' } else { '0' };
        for (bad, cause) in [
            (secret.to_owned(), "its first line is not"),
            ("baton keys 1\n".to_owned(), "it has no key"),
            (text.replace("keys 1", "keys 2"), "format version 2"),
            (format!("baton keys 1\n{secret}"), "line 2: expected an id"),
            (format!("baton keys 1\n{start} {}", &secret[..63]), "line 2: the key is not 64"),
            (format!("baton keys 1\n{start} {}{mistyped}", &secret[..63]), "does not match its id"),
            (format!("baton keys 1\n{secret} {secret} {secret}"), "line 2: the time is not"),
            (format!("{text}{line}"), "is there twice"),
        ] {
            let error = Keyring::parse(&bad, "file").unwrap_err().to_string();
            assert!(error.contains(cause) && !error.contains(&secret[..16]), "{error}");
        }
        assert_eq!(format!("{keys:?}"), format!("Keyring([key {}])", keys.current().id()));
    }
}
