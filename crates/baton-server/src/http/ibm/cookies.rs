//! The logins that cookies stand for.
//!
//! A cookie is the key to its user's password, which is checked as if it had been sent. So it stops
//! working when that does, whatever the source, and what is kept here is of no use without it.

use std::time::{Duration, Instant};

use baton_model::Refusal;
use parking_lot::Mutex;
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, Nonce, UnboundKey};
use ring::digest::{SHA256, digest};

use crate::amqp::Proof;
use crate::http::content::{from_hex, hex, random};

/// As IBM's.
pub const LIFETIME: Duration = Duration::from_secs(2 * 3600);
const MOST: usize = 1024;

#[derive(Default)]
pub struct Cookies(Mutex<Vec<Issued>>);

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
    let key = UnboundKey::new(&CHACHA20_POLY1305, &from_hex(cookie)?).ok()?;
    Some((LessSafeKey::new(key), Nonce::assume_unique_for_key([0; 12])))
}

impl Cookies {
    pub fn issue(&self, user: String, password: String) -> Result<String, Refusal> {
        let cookie = hex(&random::<32>()?);
        let (key, nonce) = cipher(&cookie).expect("it has a key's length");
        let mut sealed_password = password.into_bytes();
        key.seal_in_place_append_tag(nonce, Aad::empty(), &mut sealed_password)
            .expect("a password is short");
        let mut all = self.0.lock();
        all.retain(|issued| issued.since.elapsed() < LIFETIME);
        if all.len() >= MOST {
            let oldest = oldest_of_the_busiest(&all);
            all.remove(oldest);
        }
        all.push(Issued { id: id_of(&cookie), user, sealed_password, since: Instant::now() });
        Ok(cookie)
    }

    pub fn proof(&self, cookie: &str) -> Option<Proof> {
        let (id, all) = (id_of(cookie), self.0.lock());
        let issued = all.iter().find(|it| it.id == id && it.since.elapsed() < LIFETIME)?;
        let ((key, nonce), mut sealed) = (cipher(cookie)?, issued.sealed_password.clone());
        let password = key.open_in_place(nonce, Aad::empty(), &mut sealed).ok()?;
        let password = str::from_utf8(password).ok()?.to_owned();
        Some(Proof::Password { user: issued.user.clone(), password })
    }

    pub fn withdraw(&self, cookie: &str) {
        let id = id_of(cookie);
        self.0.lock().retain(|issued| issued.id != id);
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
