//! SCRAM-SHA-256 (RFC 5802 and RFC 7677), without channel binding.

mod messages;
mod verifier;

pub use messages::{Challenged, ClientFirst};
pub use verifier::{ITERATIONS, MIN_ITERATIONS, SALT_BYTES, Verifier};
