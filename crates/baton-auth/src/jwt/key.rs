//! Public keys (RFC 7517), and the signatures that each may make (RFC 7518 and RFC 8037).

use ring::signature::{self, RsaPublicKeyComponents, UnparsedPublicKey, VerificationAlgorithm};
use serde::Deserialize;
use serde_json::Value;

use super::token::{Token, decode};
use crate::http::parse_json;

/// Neither `none` nor an HMAC is here, so a public key can never be taken for a shared secret.
pub const ALGORITHMS: [&str; 10] =
    ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "EdDSA", "Ed25519"];

pub struct Key {
    id: Option<String>,
    /// The only one that it may be used with, if the set says so.
    algorithm: Option<String>,
    material: Material,
}

enum Material {
    Rsa(RsaPublicKeyComponents<Vec<u8>>),
    P256(Vec<u8>),
    P384(Vec<u8>),
    Ed25519(Vec<u8>),
}

/// Keys of other kinds or for other uses are passed over, as RFC 7517 asks.
pub fn parse_set(json: &[u8]) -> Result<Vec<Key>, String> {
    #[derive(Deserialize)]
    struct Set {
        keys: Vec<Value>,
    }
    Ok(parse_json::<Set>(json)?.keys.iter().filter_map(Key::parse).collect())
}

impl Key {
    fn parse(key: &Value) -> Option<Self> {
        let text = |name: &str| key[name].as_str();
        let bytes = |name| decode(text(name)?);
        // Some issuers keep the sign byte of Java's big integers.
        let number = |name| Some(bytes(name)?.into_iter().skip_while(|byte| *byte == 0).collect());
        let point = || Some([vec![4], bytes("x")?, bytes("y")?].concat());
        let operations = key["key_ops"].as_array();
        if text("use").is_some_and(|it| it != "sig")
            || operations.is_some_and(|all| !all.iter().any(|it| it == "verify"))
        {
            return None;
        }
        let material = match (text("kty")?, text("crv")) {
            ("RSA", _) => {
                Material::Rsa(RsaPublicKeyComponents { n: number("n")?, e: number("e")? })
            }
            ("EC", Some("P-256")) => Material::P256(point()?),
            ("EC", Some("P-384")) => Material::P384(point()?),
            ("OKP", Some("Ed25519")) => Material::Ed25519(bytes("x")?),
            _ => return None,
        };
        let owned = |name| text(name).map(str::to_owned);
        Some(Self { id: owned("kid"), algorithm: owned("alg"), material })
    }

    pub fn has_signed(&self, token: &Token) -> bool {
        if token.key_id.as_ref().zip(self.id.as_ref()).is_some_and(|(named, own)| named != own)
            || self.algorithm.as_ref().is_some_and(|own| *own != token.algorithm)
        {
            return false;
        }
        let (message, signature) = (token.signed.as_bytes(), &token.signature);
        let on_curve = |algorithm: &'static dyn VerificationAlgorithm, point: &[u8]| {
            UnparsedPublicKey::new(algorithm, point).verify(message, signature).is_ok()
        };
        match (&self.material, token.algorithm.as_str()) {
            (Material::Rsa(key), algorithm) => rsa_parameters(algorithm)
                .is_some_and(|parameters| key.verify(parameters, message, signature).is_ok()),
            (Material::P256(point), "ES256") => {
                on_curve(&signature::ECDSA_P256_SHA256_FIXED, point)
            }
            (Material::P384(point), "ES384") => {
                on_curve(&signature::ECDSA_P384_SHA384_FIXED, point)
            }
            (Material::Ed25519(point), "EdDSA" | "Ed25519") => on_curve(&signature::ED25519, point),
            _ => false,
        }
    }
}

fn rsa_parameters(algorithm: &str) -> Option<&'static signature::RsaParameters> {
    Some(match algorithm {
        "RS256" => &signature::RSA_PKCS1_2048_8192_SHA256,
        "RS384" => &signature::RSA_PKCS1_2048_8192_SHA384,
        "RS512" => &signature::RSA_PKCS1_2048_8192_SHA512,
        "PS256" => &signature::RSA_PSS_2048_8192_SHA256,
        "PS384" => &signature::RSA_PSS_2048_8192_SHA384,
        "PS512" => &signature::RSA_PSS_2048_8192_SHA512,
        _ => return None,
    })
}
