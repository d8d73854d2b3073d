//! The four messages of an exchange.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::verifier::{Key, Verifier};
use crate::identity::{Failure, check_acting_as};

const MAX_MESSAGE_BYTES: usize = 4096;

pub struct ClientFirst<'a> {
    pub user: String,
    header: &'a str,
    bare: &'a str,
    nonce: &'a str,
}

/// An exchange that waits for the client's proof.
pub struct Challenged {
    verifier: Verifier,
    /// The attributes that the client's final message must begin with.
    echo: String,
    transcript: String,
}

impl<'a> ClientFirst<'a> {
    pub fn parse(message: &'a [u8]) -> Result<Self, Failure> {
        if message.starts_with(b"p=") {
            return Err(Failure::wrong("it asked for channel binding, which is not offered"));
        }
        let (first, acting_as) = Self::split(message).ok_or_else(malformed)?;
        check_acting_as(&acting_as, &first.user)?;
        Ok(first)
    }

    fn split(message: &'a [u8]) -> Option<(Self, String)> {
        let message = as_text(message)?;
        let rest = message.strip_prefix("n,").or_else(|| message.strip_prefix("y,"))?;
        let (acting_as, bare) = rest.split_once(',')?;
        let acting_as = match acting_as {
            "" => String::new(),
            attribute => unescape(attribute.strip_prefix("a=")?)?,
        };
        let mut attributes = bare.split(',');
        let user = unescape(attributes.next()?.strip_prefix("n=")?)?;
        let nonce = attributes.next()?.strip_prefix("r=")?;
        let is_sound = !nonce.is_empty() && nonce.bytes().all(|byte| byte.is_ascii_graphic());
        let header = message.strip_suffix(bare)?;
        is_sound.then_some((Self { user, header, bare, nonce }, acting_as))
    }

    /// Returns the server's first message too.
    pub fn challenge(&self, verifier: Verifier, server_nonce: &str) -> (Challenged, String) {
        let nonce = format!("r={}{server_nonce}", self.nonce);
        let salt = STANDARD.encode(&verifier.salt);
        let challenge = format!("{nonce},s={salt},i={}", verifier.iterations);
        let echo = format!("c={},{nonce},", STANDARD.encode(self.header));
        (Challenged { verifier, echo, transcript: format!("{},{challenge}", self.bare) }, challenge)
    }
}

impl Challenged {
    /// The server's final message, or `None` if the proof is of another password.
    pub fn finish(&self, message: &[u8]) -> Result<Option<String>, Failure> {
        let message = as_text(message).ok_or_else(malformed)?;
        let (signed, proof) = message.rsplit_once(",p=").ok_or_else(malformed)?;
        let proof = STANDARD.decode(proof).ok().and_then(|bytes| Key::try_from(bytes).ok());
        let proof = proof.ok_or_else(malformed)?;
        if !message.starts_with(&self.echo) {
            return Err(Failure::wrong("its SCRAM proof belongs to another exchange"));
        }
        let signature = self.verifier.countersign(&format!("{},{signed}", self.transcript), &proof);
        Ok(signature.map(|it| format!("v={}", STANDARD.encode(it))))
    }
}

fn malformed() -> Failure {
    Failure::wrong("its SCRAM message is malformed")
}

fn as_text(message: &[u8]) -> Option<&str> {
    str::from_utf8(message).ok().filter(|text| text.len() <= MAX_MESSAGE_BYTES)
}

fn unescape(name: &str) -> Option<String> {
    let mut parts = name.split('=');
    let mut plain = parts.next()?.to_owned();
    for part in parts {
        let (character, rest) = match part.split_at_checked(2)? {
            ("2C", rest) => (',', rest),
            ("3D", rest) => ('=', rest),
            _ => return None,
        };
        plain.push(character);
        plain.push_str(rest);
    }
    Some(plain)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scram::MIN_ITERATIONS;

    const FIRST: &str = "n,,n=user,r=rOprNGfwEbeRWgbNEkqO";
    const NONCE: &str = "%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0";
    const FINAL: &str = "c=biws,r=rOprNGfwEbeRWgbNEkqO%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0,\
        p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ=";

    fn challenge(first: &str, password: &str, nonce: &str) -> (Challenged, String) {
        let salt = STANDARD.decode("W22ZaJ0SNY7soEsUEjb6gQ==").unwrap();
        let verifier = Verifier::derive(password, salt, MIN_ITERATIONS);
        ClientFirst::parse(first.as_bytes()).unwrap().challenge(verifier, nonce)
    }

    #[test]
    fn the_example_of_rfc_7677_passes() {
        let (challenged, sent) = challenge(FIRST, "pencil", NONCE);
        assert_eq!(
            sent,
            format!("r=rOprNGfwEbeRWgbNEkqO{NONCE},s=W22ZaJ0SNY7soEsUEjb6gQ==,i=4096")
        );
        let last = challenged.finish(FINAL.as_bytes()).unwrap();
        assert_eq!(last.unwrap(), "v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=");
    }

    #[test]
    fn a_proof_fits_only_its_password_nonce_and_header() {
        assert_eq!(challenge(FIRST, "pen", NONCE).0.finish(FINAL.as_bytes()), Ok(None));
        let replayed = Err(Failure::wrong("its SCRAM proof belongs to another exchange"));
        assert_eq!(challenge(FIRST, "pencil", "fresh").0.finish(FINAL.as_bytes()), replayed);
        let altered = FIRST.replacen('n', "y", 1);
        assert_eq!(challenge(&altered, "pencil", NONCE).0.finish(FINAL.as_bytes()), replayed);
    }

    #[test]
    fn no_damaged_final_message_passes() {
        let (challenged, _) = challenge(FIRST, "pencil", NONCE);
        for at in 0..FINAL.len() {
            let mut damaged = FINAL.as_bytes().to_vec();
            damaged[at] ^= 0x10;
            assert!(!matches!(challenged.finish(&damaged), Ok(Some(_))), "{at}");
            assert!(challenged.finish(&damaged[..at]).is_err(), "{at}");
        }
    }

    #[test]
    fn names_are_unescaped() {
        assert_eq!(ClientFirst::parse(b"y,a=a=2Cb=3D,n=a=2Cb=3D,r=x,e=1").unwrap().user, "a,b=");
    }

    #[test]
    fn what_is_not_supported_is_refused() {
        for first in [
            "p=tls-unique,,n=user,r=x",
            "n,a=other,n=user,r=x",
            "n,,m=must,n=user,r=x",
            "n,,n=a=2,r=x",
            "n,,n=a=\u{20ac},r=x",
            "n,,n=user,r=",
            "n,,n=user,r=a b",
        ] {
            assert!(ClientFirst::parse(first.as_bytes()).is_err(), "{first}");
        }
    }
}
