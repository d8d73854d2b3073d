//! The logins that cookies stand for.
//!
//! A cookie is the key to its user's password, which is checked as if it had been sent. So it stops
//! working when that does, whatever the source, and what is kept here is of no use without it.

use std::time::{Duration, Instant};

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use baton_model::Refusal;
use parking_lot::Mutex;
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, Nonce, UnboundKey};
use ring::digest::{SHA256, digest};

use super::call::Call;
use super::content::random;
use super::failure::{Answer, Failure};
use super::session::Session;
use crate::amqp::Proof;

/// The password may be a token.
pub const MAX_LOGIN_BYTES: usize = 16 << 10;
const MOST: usize = 1024;

/// Those of one API.
pub struct Cookies {
    path: &'static str,
    lifetime: Duration,
    name: fn(&Call) -> String,
    issued: Mutex<Vec<Issued>>,
}

struct Issued {
    /// The cookie's hash.
    id: Vec<u8>,
    user: String,
    sealed_password: Vec<u8>,
    since: Instant,
}

fn id_of(cookie: &str) -> Vec<u8> {
    digest(&SHA256, cookie.as_bytes()).as_ref().to_vec()
}

/// Each key seals only once.
fn cipher(cookie: &str) -> Option<(LessSafeKey, Nonce)> {
    let key = UnboundKey::new(&CHACHA20_POLY1305, &hex::decode(cookie).ok()?).ok()?;
    Some((LessSafeKey::new(key), Nonce::assume_unique_for_key([0; 12])))
}

impl Cookies {
    pub fn new(path: &'static str, lifetime: Duration, name: fn(&Call) -> String) -> Self {
        Self { path, lifetime, name, issued: Mutex::default() }
    }

    pub fn sent_with<'a>(&self, call: &'a Call) -> Option<&'a str> {
        let lines = call.headers(header::COOKIE.as_str()).unwrap_or_default();
        let (name, mut pairs) = ((self.name)(call), lines.into_iter().flat_map(|it| it.split(';')));
        pairs.find_map(|pair| pair.trim().strip_prefix(&name)?.strip_prefix('='))
    }

    /// The Authorization header comes first, then the cookie, then any certificate.
    pub async fn session(&self, call: &Call) -> Result<Session, Failure> {
        let (None, Some(cookie)) = (call.proof()?, self.sent_with(call)) else {
            return call.log_in().await;
        };
        let proof = self.proof(cookie).ok_or_else(|| {
            let cause = "the cookie's login has ended, or is another node's";
            Failure::of(StatusCode::UNAUTHORIZED, cause).with_remedy("Log in again.")
        })?;
        call.log_in_by(proof).await.inspect_err(|failure| {
            if failure.is_failed_login() {
                self.withdraw(cookie);
            }
        })
    }

    pub async fn log_in(&self, call: &Call, user: String, password: String) -> Answer {
        call.log_in_by(Proof::Password { user: user.clone(), password: password.clone() }).await?;
        Ok(self.setting(call, &self.issue(user, password)?, self.lifetime.as_secs()))
    }

    pub fn log_out(&self, call: &Call) -> Response {
        self.sent_with(call).into_iter().for_each(|cookie| self.withdraw(cookie));
        self.setting(call, "", 0)
    }

    fn setting(&self, call: &Call, cookie: &str, seconds: u64) -> Response {
        // A proxy may speak TLS for us.
        let origin = call.header(header::ORIGIN.as_str()).ok().flatten().unwrap_or_default();
        let has_tls = call.visit.site.has_tls() || origin.starts_with("https://");
        let secure = if has_tls { "; Secure" } else { "" };
        let (name, path) = ((self.name)(call), self.path);
        let line = format!(
            "{name}={cookie}; Path={path}; Max-Age={seconds}; HttpOnly; SameSite=Strict{secure}"
        );
        (StatusCode::NO_CONTENT, [(header::SET_COOKIE, line)]).into_response()
    }

    fn issue(&self, user: String, password: String) -> Result<String, Refusal> {
        let cookie = hex::encode(random::<32>()?);
        let (key, nonce) = cipher(&cookie).expect("it has a key's length");
        let mut sealed_password = password.into_bytes();
        key.seal_in_place_append_tag(nonce, Aad::empty(), &mut sealed_password)
            .expect("a password is short");
        let mut all = self.issued.lock();
        all.retain(|issued| issued.since.elapsed() < self.lifetime);
        if all.len() >= MOST {
            let oldest = oldest_of_the_busiest(&all);
            all.remove(oldest);
        }
        all.push(Issued { id: id_of(&cookie), user, sealed_password, since: Instant::now() });
        Ok(cookie)
    }

    fn proof(&self, cookie: &str) -> Option<Proof> {
        let (id, all) = (id_of(cookie), self.issued.lock());
        let issued = all.iter().find(|it| it.id == id && it.since.elapsed() < self.lifetime)?;
        let ((key, nonce), mut sealed) = (cipher(cookie)?, issued.sealed_password.clone());
        let password = key.open_in_place(nonce, Aad::empty(), &mut sealed).ok()?;
        let password = str::from_utf8(password).ok()?.to_owned();
        Some(Proof::Password { user: issued.user.clone(), password })
    }

    fn withdraw(&self, cookie: &str) {
        let id = id_of(cookie);
        self.issued.lock().retain(|issued| issued.id != id);
    }
}

/// A user who never logs out must not end the logins of others.
fn oldest_of_the_busiest(all: &[Issued]) -> usize {
    let mut users = std::collections::BTreeMap::new();
    for (at, issued) in all.iter().enumerate() {
        users.entry(&issued.user).or_insert((0, std::cmp::Reverse(at))).0 += 1;
    }
    users.into_values().max().map_or(0, |(_, first)| first.0)
}
