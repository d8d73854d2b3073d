//! What is stored of a password: enough to check it, too little to log in.

use std::borrow::Cow;
use std::num::NonZeroU32;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use ring::{digest, hmac, pbkdf2};
use subtle::ConstantTimeEq;

/// A SCRAM client pays this at every connection, and Cyrus SASL refuses more than 65,536.
pub const ITERATIONS: NonZeroU32 = NonZeroU32::new(15_000).unwrap();
/// The least that RFC 7677 allows.
pub const MIN_ITERATIONS: NonZeroU32 = NonZeroU32::new(4096).unwrap();
/// So that a verifier made elsewhere cannot occupy a worker for long.
const MAX_ITERATIONS: u32 = 1_000_000;
pub const SALT_BYTES: usize = 16;
const PREFIX: &str = "SCRAM-SHA-256$";

pub type Key = [u8; digest::SHA256_OUTPUT_LEN];

#[derive(Clone)]
pub struct Verifier {
    pub iterations: NonZeroU32,
    pub salt: Vec<u8>,
    stored_key: Key,
    server_key: Key,
}

impl Verifier {
    /// Slow on purpose, so call it on a worker.
    pub fn derive(password: &str, salt: Vec<u8>, iterations: NonZeroU32) -> Self {
        // As in PostgreSQL, a password that SASLprep refuses is taken as it is.
        let prepared = stringprep::saslprep(password).unwrap_or(Cow::Borrowed(password));
        let mut salted = Key::default();
        let algorithm = pbkdf2::PBKDF2_HMAC_SHA256;
        pbkdf2::derive(algorithm, iterations, &salt, prepared.as_bytes(), &mut salted);
        let stored_key = hash(&sign(&salted, "Client Key"));
        Self { iterations, salt, stored_key, server_key: sign(&salted, "Server Key") }
    }

    /// One that costs as much as any other to check, and that no known password matches.
    pub fn decoy(salt: Vec<u8>) -> Self {
        Self {
            iterations: ITERATIONS,
            salt,
            stored_key: Key::default(),
            server_key: Key::default(),
        }
    }

    pub fn parse(text: &str) -> Option<Self> {
        let (parameters, keys) = text.strip_prefix(PREFIX)?.split_once('$')?;
        let (iterations, salt) = parameters.split_once(':')?;
        let (stored_key, server_key) = keys.split_once(':')?;
        let key = |text| STANDARD.decode(text).ok()?.try_into().ok();
        Some(Self {
            iterations: iterations
                .parse()
                .ok()
                .filter(|it: &NonZeroU32| it.get() <= MAX_ITERATIONS)?,
            salt: STANDARD.decode(salt).ok()?,
            stored_key: key(stored_key)?,
            server_key: key(server_key)?,
        })
    }

    /// The form of RFC 5803.
    pub fn to_text(&self) -> String {
        let [salt, stored_key, server_key] =
            [&self.salt[..], &self.stored_key, &self.server_key].map(|it| STANDARD.encode(it));
        format!("{PREFIX}{}:{salt}${stored_key}:{server_key}", self.iterations)
    }

    /// As slow as [`Self::derive`].
    pub fn matches(&self, password: &str) -> bool {
        let derived = Self::derive(password, self.salt.clone(), self.iterations);
        derived.stored_key.ct_eq(&self.stored_key).into()
    }

    /// The server's signature of the transcript, if the client's proof is right.
    pub(super) fn countersign(&self, transcript: &str, proof: &Key) -> Option<Key> {
        let signature = sign(&self.stored_key, transcript);
        let client_key: Key = std::array::from_fn(|at| proof[at] ^ signature[at]);
        let is_right = bool::from(hash(&client_key).ct_eq(&self.stored_key));
        is_right.then(|| sign(&self.server_key, transcript))
    }
}

fn sign(key: &Key, message: &str) -> Key {
    let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), message.as_bytes());
    tag.as_ref().try_into().expect("the length of SHA-256")
}

fn hash(key: &Key) -> Key {
    digest::digest(&digest::SHA256, key).as_ref().try_into().expect("the length of SHA-256")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verifier(password: &str) -> Verifier {
        Verifier::derive(password, b"salt".to_vec(), NonZeroU32::MIN)
    }

    #[test]
    fn a_verifier_reads_back() {
        let read = Verifier::parse(&verifier("pencil").to_text()).unwrap();
        assert!(read.matches("pencil"));
        assert!(!read.matches("Pencil"));
    }

    #[test]
    fn a_password_is_the_same_however_its_accents_are_composed() {
        assert!(verifier("caf\u{e9}").matches("cafe\u{301}"));
    }

    #[test]
    fn a_damaged_or_too_costly_verifier_is_not_read() {
        let text = verifier("pencil").to_text();
        for cost in ["$0:", "$1000001:", "$:"] {
            assert!(Verifier::parse(&text.replace("$1:", cost)).is_none(), "{cost}");
        }
        assert!((0..text.len()).all(|end| Verifier::parse(&text[..end]).is_none()));
    }
}
