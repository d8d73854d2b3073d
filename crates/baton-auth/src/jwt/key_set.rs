//! The issuer's keys, kept current as it rotates them.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use hyper::StatusCode;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};

use super::key::{Key, parse_set};
use crate::endpoint::Endpoint;
use crate::http::{self, MAX_BODY_BYTES};
use crate::identity::Failure;
use crate::workers::Workers;

/// How long a key that the issuer has withdrawn may still be believed.
const REFRESH_AFTER: Duration = Duration::from_secs(300);
/// The same while the issuer cannot be reached.
const DISCARD_AFTER: Duration = Duration::from_secs(3600);
/// How often the holders of good tokens wait to see whether the issuer is back.
const RETRY_AFTER: Duration = Duration::from_secs(30);
/// Forged tokens cannot make loads more frequent than this.
const MIN_INTERVAL: Duration = Duration::from_secs(1);

pub type Keys = Arc<[Key]>;

pub enum Origin {
    File(PathBuf),
    Url(Box<Endpoint>),
}

pub struct KeySet {
    origin: Origin,
    workers: Arc<Workers>,
    held: Mutex<Option<Held>>,
    /// Locked during a load, which those who wait then share.
    last_load: tokio::sync::Mutex<Option<Load>>,
}

struct Held {
    keys: Keys,
    loaded_at: Instant,
    refresh_at: Instant,
    /// A refresh was seen to fail. One that a client only cut short excuses no old key.
    has_failed: bool,
}

struct Load {
    began: Instant,
    /// `None` if its login was dropped meanwhile.
    outcome: Option<Result<Keys, Failure>>,
}

impl KeySet {
    pub fn new(origin: Origin, workers: Arc<Workers>) -> Result<Self, String> {
        if let Origin::File(path) = &origin
            && read(path)?.is_empty()
        {
            let path = path.display();
            return Err(format!("{path} holds no RSA, P-256, P-384 or Ed25519 key for signatures"));
        }
        Ok(Self { origin, workers, held: Mutex::default(), last_load: Default::default() })
    }

    /// The keys that are good enough to admit a token.
    pub async fn current(&self, asked: Instant) -> Result<Keys, Failure> {
        let held = self.held.lock().as_mut().filter(|it| asked < it.loaded_at + DISCARD_AFTER).map(
            |held| {
                let is_due = asked >= held.refresh_at;
                if is_due && held.has_failed {
                    // This login tries again, and the others need not wait for it.
                    held.refresh_at = asked + RETRY_AFTER;
                }
                (Arc::clone(&held.keys), is_due)
            },
        );
        match held {
            Some((keys, false)) => Ok(keys),
            Some((keys, true)) => self.loaded_since(asked).await.or_else(|failure| {
                if let Some(held) = &mut *self.held.lock() {
                    (held.has_failed, held.refresh_at) = (true, Instant::now() + RETRY_AFTER);
                }
                tracing::warn!(name: "BTN0207", "kept the old JWT keys: {}", failure.into_cause());
                Ok(keys)
            }),
            None => self.loaded_since(asked).await,
        }
    }

    /// The keys that are good enough to refuse a token: it may have been signed with a new one.
    pub async fn loaded_since(&self, asked: Instant) -> Result<Keys, Failure> {
        let mut last_load = self.last_load.lock().await;
        match &*last_load {
            Some(Load { began, outcome: Some(outcome) }) if *began >= asked => {
                return outcome.clone();
            }
            Some(Load { began, .. }) => sleep_until(*began + MIN_INTERVAL).await,
            None => {}
        }
        let began = Instant::now();
        let load = last_load.insert(Load { began, outcome: None });
        let outcome = self.load().await.map(Keys::from);
        if let Ok(keys) = &outcome {
            let refresh_at = began + REFRESH_AFTER;
            let keys = Arc::clone(keys);
            *self.held.lock() =
                Some(Held { keys, loaded_at: began, refresh_at, has_failed: false });
        }
        load.outcome.insert(outcome).clone()
    }

    async fn load(&self) -> Result<Vec<Key>, Failure> {
        match &self.origin {
            Origin::File(path) => {
                let path = path.clone();
                self.workers.run(move || read(&path)).await?.map_err(Failure::Unavailable)
            }
            Origin::Url(endpoint) => {
                let keys = match http::send(endpoint, http::request(endpoint), Bytes::new()).await?
                {
                    (StatusCode::OK, body) => parse_set(&body),
                    (status, _) => Err(format!("it answered {status}")),
                };
                keys.map_err(|problem| endpoint.unavailable(&problem))
            }
        }
    }
}

fn read(path: &Path) -> Result<Vec<Key>, String> {
    let mut json = Vec::new();
    let limit = MAX_BODY_BYTES as u64 + 1;
    let keys = match File::open(path).and_then(|file| file.take(limit).read_to_end(&mut json)) {
        Ok(0..=MAX_BODY_BYTES) => parse_set(&json),
        Ok(_) => Err(format!("it is longer than {MAX_BODY_BYTES} bytes")),
        Err(error) => Err(error.to_string()),
    };
    keys.map_err(|problem| format!("cannot read the keys in {}: {problem}", path.display()))
}
