//! Sealing bytes with AES-256-GCM, and opening them again.
//!
//! No nonce comes from a file, an offset or a stored counter, since crashes, recycled segments and
//! copied directories repeat all of those. Each [`Sealer`] derives a key of its own from a random
//! salt, and counts nonces under that key in memory.

use std::sync::Arc;

use ring::aead::{AES_256_GCM, Aad, LessSafeKey, MAX_TAG_LEN, NONCE_LEN, Nonce, UnboundKey};
use ring::hkdf::{HKDF_SHA256, Prk, Salt};

use super::random;
use crate::StoreError;
use crate::format::fields::{Field, fields};

/// The key's number, the salt and the count.
const TRAILER_BYTES: usize = 4 + 16 + 4;
/// How much longer sealing makes anything.
pub const OVERHEAD: usize = MAX_TAG_LEN + TRAILER_BYTES;

pub type Secret = [u8; 32];

/// Where sealed bytes belong. They open nowhere else.
#[derive(Clone, Copy)]
pub enum Binding {
    Keychain,
    File { file: u64, offset: u64 },
    Frame { number: u64 },
    Catalog { batch: u64, is_whole: bool },
    Entry { shelf: u64, position: u64, body: u64 },
    Chunk { body: u64, number: u32 },
}

impl Binding {
    fn associated_data(self) -> Aad<[u8; 32]> {
        let words = match self {
            Self::Keychain => [1, 0, 0, 0],
            Self::File { file, offset } => [2, file, offset, 0],
            Self::Frame { number } => [3, number, 0, 0],
            Self::Catalog { batch, is_whole } => [4, batch, is_whole.into(), 0],
            Self::Entry { shelf, position, body } => [5, shelf, position, body],
            Self::Chunk { body, number } => [6, body, number.into(), 0],
        };
        Aad::from(words.map(u64::to_le_bytes).as_flattened().try_into().expect("four words"))
    }
}

/// Names the key that one sealer derived.
#[derive(Clone, Copy, PartialEq)]
struct Derivation {
    key: u32,
    salt: u128,
}

fields!(Derivation { key, salt });

fn nonce(count: u32) -> Nonce {
    let mut bytes = [0; NONCE_LEN];
    bytes[..4].copy_from_slice(&count.to_le_bytes());
    Nonce::assume_unique_for_key(bytes)
}

/// It seals under its last key, and opens what any of them sealed.
#[derive(Clone)]
pub struct Cipher(Arc<[Prk]>);

impl Cipher {
    /// Ciphers for different purposes have nothing in common, though their secrets do.
    pub(super) fn new(purpose: &[u8], secrets: &[Secret]) -> Self {
        let salt = Salt::new(HKDF_SHA256, purpose);
        Self(secrets.iter().map(|secret| salt.extract(secret)).collect())
    }

    fn derive(&self, Derivation { key, salt }: Derivation) -> Option<LessSafeKey> {
        let info = [&salt.to_le_bytes()[..]];
        let derived = self.0.get(key as usize)?.expand(&info, &AES_256_GCM).ok()?;
        Some(LessSafeKey::new(UnboundKey::from(derived)))
    }

    /// For one batch, pack or frame.
    pub fn sealer(&self) -> Result<Sealer, StoreError> {
        let derivation =
            Derivation { key: self.0.len() as u32 - 1, salt: u128::from_le_bytes(random()?) };
        let key = self.derive(derivation).expect("it has a last key");
        Ok(Sealer { derivation, key, count: 0 })
    }

    pub fn opener(&self) -> Opener<'_> {
        Opener { cipher: self, last: None }
    }

    /// `None` unless `sealed` is just what was sealed for that place.
    pub fn open(&self, binding: Binding, mut sealed: Vec<u8>) -> Option<Vec<u8>> {
        self.opener().open_tail(binding, &mut sealed, 0).map(|()| sealed)
    }
}

/// It is not `Clone`, since a copy would repeat its nonces.
pub struct Sealer {
    derivation: Derivation,
    key: LessSafeKey,
    count: u32,
}

impl Sealer {
    /// Seals the bytes of `buffer` from `start` on, in place.
    pub fn seal_tail(&mut self, binding: Binding, buffer: &mut Vec<u8>, start: usize) {
        let (nonce, bound) = (nonce(self.count), binding.associated_data());
        let tag = self.key.seal_in_place_separate_tag(nonce, bound, &mut buffer[start..]);
        buffer.extend_from_slice(tag.expect("nothing has 64 GiB").as_ref());
        (self.derivation, self.count).put(buffer);
        self.count = self.count.checked_add(1).expect("no write has four billion pieces");
    }

    pub fn seal(&mut self, binding: Binding, plain: &[u8]) -> Vec<u8> {
        let mut buffer = Vec::with_capacity(plain.len() + OVERHEAD);
        buffer.extend_from_slice(plain);
        self.seal_tail(binding, &mut buffer, 0);
        buffer
    }
}

/// Neighbours mostly had one sealer, so it keeps the key that it derived last.
pub struct Opener<'a> {
    cipher: &'a Cipher,
    last: Option<(Derivation, LessSafeKey)>,
}

impl Opener<'_> {
    /// Opens the bytes of `buffer` from `start` on, in place. After a failure they mean nothing.
    pub fn open_tail(
        &mut self,
        binding: Binding,
        buffer: &mut Vec<u8>,
        start: usize,
    ) -> Option<()> {
        let (sealed, trailer) = buffer[start..].split_last_chunk_mut::<TRAILER_BYTES>()?;
        let (derivation, count) = <(Derivation, u32)>::get_all(trailer)?;
        let key = match &mut self.last {
            Some((last, key)) if *last == derivation => key,
            last => &mut last.insert((derivation, self.cipher.derive(derivation)?)).1,
        };
        let length = key.open_in_place(nonce(count), binding.associated_data(), sealed).ok()?.len();
        buffer.truncate(start + length);
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    const HERE: Binding = Binding::File { file: 1, offset: 4096 };

    fn cipher(secrets: &[u8]) -> Cipher {
        Cipher::new(b"test", &secrets.iter().map(|byte| [*byte; 32]).collect::<Vec<_>>())
    }

    #[test]
    fn only_the_very_bytes_open_and_only_in_their_place_under_their_key() {
        for plain in [&b""[..], b"payment"] {
            let sealed = cipher(&[1]).sealer().unwrap().seal(HERE, plain);
            assert_eq!(sealed.len(), plain.len() + OVERHEAD);
            assert_eq!(cipher(&[1, 2]).open(HERE, sealed.clone()).unwrap(), plain);

            assert_eq!(cipher(&[2, 1]).open(HERE, sealed.clone()), None);
            assert_eq!(Cipher::new(b"other", &[[1; 32]]).open(HERE, sealed.clone()), None);
            let elsewhere = Binding::File { file: 1, offset: 4097 };
            assert_eq!(cipher(&[1]).open(elsewhere, sealed.clone()), None);
            for at in 0..sealed.len() {
                let mut flipped = sealed.clone();
                flipped[at] ^= 1;
                assert_eq!(cipher(&[1, 2]).open(HERE, flipped), None);
                assert_eq!(cipher(&[1]).open(HERE, sealed[..at].to_vec()), None);
            }
        }
    }

    #[test]
    fn writing_the_same_place_again_never_repeats_a_key_stream() {
        let mut streams = BTreeSet::new();
        for _restart in 0..20 {
            let mut sealer = cipher(&[1]).sealer().unwrap();
            for _ in 0..20 {
                assert!(streams.insert(sealer.seal(HERE, &[0; 16])[..16].to_vec()));
            }
        }
    }
}
