//! JSON Web Tokens (RFC 7519), sent in place of a password.

mod key;
mod key_set;
mod token;

use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde_json::Value;
use tokio::time::Instant;

use self::key::ALGORITHMS;
use self::key_set::{KeySet, Keys, Origin};
pub use self::token::Token;
use crate::config::JwtConfig;
use crate::endpoint::{Endpoint, Settings};
use crate::http::HTTP;
use crate::identity::{Failure, Identity, shortened};
use crate::workers::Workers;

/// How far the issuer's clock may be ahead. Expiry has no such grace, as it ends the connection.
const CLOCK_SKEW_SECONDS: f64 = 60.0;

pub struct Tokens {
    issuer: String,
    audience: String,
    user_claim: String,
    groups_claim: String,
    keys: KeySet,
    workers: Arc<Workers>,
}

impl Tokens {
    pub fn new(config: &JwtConfig, workers: Arc<Workers>) -> Result<Self, String> {
        if config.issuer.is_empty() || config.audience.is_empty() {
            return Err("issuer and audience may not be empty".to_owned());
        }
        let origin = match (&config.keys_file, &config.keys_url) {
            (Some(path), None) => Origin::File(path.clone()),
            (None, Some(url)) => {
                let settings = Settings {
                    url,
                    start_tls: false,
                    ca_file: config.ca_file.as_deref(),
                    allow_plaintext: config.allow_plaintext,
                    timeout_seconds: config.timeout_seconds,
                };
                Origin::Url(Endpoint::new(&HTTP, &settings)?.into())
            }
            _ => return Err("set either keys_file or keys_url".to_owned()),
        };
        Ok(Self {
            issuer: config.issuer.clone(),
            audience: config.audience.clone(),
            user_claim: config.user_claim.as_deref().unwrap_or("sub").to_owned(),
            groups_claim: config.groups_claim.as_deref().unwrap_or("groups").to_owned(),
            keys: KeySet::new(origin, Arc::clone(&workers))?,
            workers,
        })
    }

    pub async fn check(&self, token: Token) -> Result<Identity, Failure> {
        if !ALGORITHMS.contains(&token.algorithm.as_str()) {
            let algorithm = shortened(&token.algorithm);
            return Err(Failure::Wrong(format!("the token's algorithm {algorithm:?} is refused")));
        }
        if token.has_critical_extensions {
            return Err(Failure::wrong("the token has critical extensions"));
        }
        let (token, asked) = (Arc::new(token), Instant::now());
        if !self.is_signed(&token, self.keys.current(asked).await?).await?
            && !self.is_signed(&token, self.keys.loaded_since(asked).await?).await?
        {
            return Err(Failure::wrong("no key in the set has signed the token"));
        }
        let claims = serde_json::from_slice(&token.payload)
            .map_err(|_| Failure::wrong("the token's claims are not JSON"))?;
        self.identify(&claims, SystemTime::now()).map_err(Failure::Wrong)
    }

    async fn is_signed(&self, token: &Arc<Token>, keys: Keys) -> Result<bool, Failure> {
        let token = Arc::clone(token);
        self.workers.run(move || keys.iter().any(|key| key.has_signed(&token))).await
    }

    fn identify(&self, claims: &Value, now: SystemTime) -> Result<Identity, String> {
        if claims["iss"] != self.issuer {
            return Err(format!("the token's issuer is not {:?}", self.issuer));
        }
        if !texts(&claims["aud"]).any(|audience| audience == self.audience) {
            return Err(format!("the token's audience is not {:?}", self.audience));
        }
        let now_seconds = now.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64();
        let seconds_until = |time: &Value| time.as_f64().map(|seconds| seconds - now_seconds);
        let seconds_left = seconds_until(&claims["exp"]).ok_or("the token has no expiry")?;
        if seconds_left <= 0.0 {
            return Err(format!("the token expired {:.0} s ago", seconds_left.abs()));
        }
        if let Some(start) = claims.get("nbf")
            && seconds_until(start).is_none_or(|seconds| seconds > CLOCK_SKEW_SECONDS)
        {
            return Err("the token is not valid yet".to_owned());
        }
        let user = claim(claims, &self.user_claim).as_str();
        let user = user.ok_or_else(|| format!("the token has no text in {:?}", self.user_claim))?;
        let groups = texts(claim(claims, &self.groups_claim)).map(str::to_owned).collect();
        let lifetime = Duration::try_from_secs_f64(seconds_left).unwrap_or(Duration::MAX);
        Ok(Identity::new(user, "jwt").in_groups(groups).lasting(lifetime, now))
    }
}

/// The claim of that name, or else the nested one that its dots lead to.
fn claim<'a>(claims: &'a Value, name: &str) -> &'a Value {
    claims.get(name).unwrap_or_else(|| name.split('.').fold(claims, |outer, part| &outer[part]))
}

/// One string, or those in an array.
fn texts(claim: &Value) -> impl Iterator<Item = &str> {
    claim
        .as_array()
        .map_or(std::slice::from_ref(claim), Vec::as_slice)
        .iter()
        .filter_map(Value::as_str)
}
