//! A signed token in compact form (RFC 7515), of which nothing is believed yet.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::Value;

pub struct Token {
    pub algorithm: String,
    pub key_id: Option<String>,
    pub has_critical_extensions: bool,
    pub signed: String,
    pub signature: Vec<u8>,
    pub payload: Vec<u8>,
}

impl Token {
    /// `None` for an ordinary password. A token that is damaged after its header is still a token,
    /// and must not be passed on to a directory.
    pub fn recognise(password: &str) -> Option<Self> {
        let (signed, signature) = password.rsplit_once('.')?;
        let (header, payload) = signed.split_once('.')?;
        let header: Value = serde_json::from_slice(&decode(header)?).ok()?;
        Some(Self {
            algorithm: header["alg"].as_str()?.to_owned(),
            key_id: header["kid"].as_str().map(str::to_owned),
            has_critical_extensions: header.get("crit").is_some(),
            signed: signed.to_owned(),
            signature: decode(signature).unwrap_or_default(),
            payload: decode(payload).unwrap_or_default(),
        })
    }
}

pub fn decode(text: &str) -> Option<Vec<u8>> {
    URL_SAFE_NO_PAD.decode(text.trim_end_matches('=')).ok()
}
