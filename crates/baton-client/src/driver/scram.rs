//! The client's messages of SCRAM-SHA-256 (RFC 5802 and RFC 7677), without channel binding.

use std::num::NonZeroU32;
use std::ops::RangeInclusive;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use ring::{digest, hmac, pbkdf2};

const HEADER: &str = "n,,";
/// Fewer would let an impostor guess the password cheaply, and more would let it stall the client.
const ITERATIONS: RangeInclusive<u32> = 4096..=2_000_000;

/// An error here is what the broker did wrong.
pub struct Scram {
    nonce: String,
    first_without_header: String,
    stage: Stage,
}

enum Stage {
    Begun { password: String },
    Answered { server_key: hmac::Key, transcript: String },
    Verified,
}

impl Scram {
    pub fn new(user: &str, password: &str, nonce: String) -> Self {
        let user = user.replace('=', "=3D").replace(',', "=2C");
        // A password that SASLprep forbids can only have been stored as it is.
        let password = stringprep::saslprep(password).unwrap_or(password.into()).into_owned();
        let first_without_header = format!("n={user},r={nonce}");
        Self { nonce, first_without_header, stage: Stage::Begun { password } }
    }

    pub fn first(&self) -> String {
        format!("{HEADER}{}", self.first_without_header)
    }

    /// The answer to either of the server's messages. That to its last is empty.
    pub fn answer(&mut self, message: &[u8]) -> Result<String, &'static str> {
        let message = str::from_utf8(message).map_err(|_| "its message is not text")?;
        let (answer, stage) = match &self.stage {
            Stage::Begun { password } => self.prove(password, message)?,
            Stage::Answered { server_key, transcript } => {
                let signature = message.split(',').next().and_then(|it| it.strip_prefix("v="));
                let signature = signature.and_then(|it| BASE64.decode(it).ok()).unwrap_or_default();
                hmac::verify(server_key, transcript.as_bytes(), &signature)
                    .map_err(|_| "its signature is wrong")?;
                (String::new(), Stage::Verified)
            }
            Stage::Verified => return Err("it went on after the end"),
        };
        self.stage = stage;
        Ok(answer)
    }

    /// Whether the server has proven that it knows the password.
    pub fn is_verified(&self) -> bool {
        matches!(self.stage, Stage::Verified)
    }

    fn prove(&self, password: &str, challenge: &str) -> Result<(String, Stage), &'static str> {
        let (nonce, salt, iterations) = parse(challenge).ok_or("its challenge is malformed")?;
        if nonce.strip_prefix(&self.nonce).is_none_or(str::is_empty) {
            return Err("its nonce does not extend ours");
        } else if !ITERATIONS.contains(&iterations.get()) {
            return Err("its count of iterations is not from 4,096 to 2,000,000");
        }
        let mut salted = [0; digest::SHA256_OUTPUT_LEN];
        let algorithm = pbkdf2::PBKDF2_HMAC_SHA256;
        pbkdf2::derive(algorithm, iterations, &salt, password.as_bytes(), &mut salted);
        let key = |bytes: &[u8]| hmac::Key::new(hmac::HMAC_SHA256, bytes);
        let client_key = hmac::sign(&key(&salted), b"Client Key");
        let server_key = key(hmac::sign(&key(&salted), b"Server Key").as_ref());
        let stored_key = key(digest::digest(&digest::SHA256, client_key.as_ref()).as_ref());

        let without_proof = format!("c={},r={nonce}", BASE64.encode(HEADER));
        let transcript = format!("{},{challenge},{without_proof}", self.first_without_header);
        let signature = hmac::sign(&stored_key, transcript.as_bytes());
        let proof: Vec<u8> =
            client_key.as_ref().iter().zip(signature.as_ref()).map(|(a, b)| a ^ b).collect();
        let answer = format!("{without_proof},p={}", BASE64.encode(proof));
        Ok((answer, Stage::Answered { server_key, transcript }))
    }
}

fn parse(challenge: &str) -> Option<(&str, Vec<u8>, NonZeroU32)> {
    let mut fields = challenge.split(',');
    let mut next = |name| fields.next()?.strip_prefix(name);
    Some((next("r=")?, BASE64.decode(next("s=")?).ok()?, next("i=")?.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    const NONCE: &str = "rOprNGfwEbeRWgbNEkqO%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0";

    fn begun(password: &str) -> Scram {
        Scram::new("user", password, NONCE[..20].to_owned())
    }

    fn challenge(nonce: &str, iterations: u64) -> Vec<u8> {
        format!("r={nonce},s=W22ZaJ0SNY7soEsUEjb6gQ==,i={iterations}").into()
    }

    #[test]
    fn the_example_of_rfc_7677_holds_also_after_saslprep() {
        for password in ["pencil", "pen\u{ad}cil"] {
            let mut scram = begun(password);
            assert_eq!(scram.first(), "n,,n=user,r=rOprNGfwEbeRWgbNEkqO");
            let proof = "dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ=";
            assert_eq!(
                scram.answer(&challenge(NONCE, 4096)),
                Ok(format!("c=biws,r={NONCE},p={proof}"))
            );
            let signature = b"v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=";
            for forged in [&b"v="[..], b"", b"e=invalid-proof", &signature.to_ascii_lowercase()] {
                assert!(scram.answer(forged).is_err() && !scram.is_verified());
            }
            assert_eq!(scram.answer(signature), Ok(String::new()));
            assert!(scram.is_verified());
        }
    }

    #[test]
    fn a_bad_challenge_gets_no_proof() {
        for (challenge, fault) in [
            (challenge(NONCE, 4095), "iterations"),
            (challenge(NONCE, 2_000_001), "iterations"),
            (challenge(NONCE, 1 << 40), "malformed"),
            (challenge(&NONCE[..20], 4096), "nonce"),
            (challenge(&NONCE[1..], 4096), "nonce"),
            ([b"m=extension,", &challenge(NONCE, 4096)[..]].concat(), "malformed"),
        ] {
            assert!(begun("pencil").answer(&challenge).unwrap_err().contains(fault));
        }
    }

    #[test]
    fn a_users_name_is_escaped() {
        assert_eq!(Scram::new("a=b,c", "", "x".into()).first(), "n,,n=a=3Db=2Cc,r=x");
    }
}
