//! The passwords of built-in users. A name that has none looks and costs the same as one that has.

use std::sync::Arc;

use parking_lot::Mutex;
use ring::hmac;
use ring::rand::{SecureRandom, SystemRandom};
use subtle::ConstantTimeEq;

use crate::identity::{ADMINISTRATOR, Account, Accounts, Failure};
use crate::recent::Recent;
use crate::scram::{ITERATIONS, MIN_ITERATIONS, SALT_BYTES, Verifier};
use crate::workers::Workers;

const MAX_PASSWORD_BYTES: usize = 1024;
/// A shorter secret was not made by Baton, and a salt derived from it could help to guess it.
const MIN_RANDOM_SECRET_BYTES: usize = 32;
const WRONG_PASSWORD: &str = "the password is wrong";

pub struct BuiltIn {
    workers: Arc<Workers>,
    spare_salt_key: [u8; 32],
    /// The administrator's secret and its verifier, so that each command does not derive it again.
    derived: Mutex<Option<(String, Verifier)>>,
    recent: Recent,
}

/// What a password or a proof is checked against.
pub struct Expected {
    pub verifier: Verifier,
    /// What the log says if it does not match.
    pub mismatch: &'static str,
}

impl BuiltIn {
    pub fn new(workers: Arc<Workers>) -> Result<Self, String> {
        let recent = Recent::new(random()?);
        Ok(Self { workers, spare_salt_key: random()?, derived: Mutex::new(None), recent })
    }

    pub async fn hash(&self, password: String) -> Result<String, String> {
        if !(1..=MAX_PASSWORD_BYTES).contains(&password.len()) || password.contains('\0') {
            return Err(format!("a password needs 1 to {MAX_PASSWORD_BYTES} bytes, and no NUL"));
        }
        let salt = random::<SALT_BYTES>()?.to_vec();
        let hashing = move || Verifier::derive(&password, salt, ITERATIONS).to_text();
        self.workers.run(hashing).await.map_err(Failure::into_cause)
    }

    pub async fn expected(&self, user: &str, accounts: &dyn Accounts) -> Result<Expected, Failure> {
        let salt = self.steady_salt(user, accounts);
        let real = |verifier| Ok(Expected { verifier, mismatch: WRONG_PASSWORD });
        let mismatch = match accounts.account(user) {
            Account::Unavailable => return Err(Failure::standby()),
            Account::Unknown => "no built-in user has that name",
            Account::Secret(text) | Account::Verifier(text) if text.is_empty() => {
                "the user has no password"
            }
            Account::Secret(secret) => return real(self.derive(secret, salt).await?),
            Account::Verifier(text) => match Verifier::parse(&text) {
                Some(verifier) => return real(verifier),
                None => "the user's stored password is unreadable; set it again",
            },
        };
        Ok(Expected { verifier: Verifier::decoy(salt), mismatch })
    }

    pub async fn check(
        &self,
        user: &str,
        password: &str,
        accounts: &dyn Accounts,
    ) -> Result<(), Failure> {
        let (is_right, mismatch) = match accounts.account(user) {
            Account::Secret(secret) => (is_same(&secret, password), WRONG_PASSWORD),
            _ => {
                let Expected { verifier, mismatch } = self.expected(user, accounts).await?;
                (self.matches(verifier, password).await?, mismatch)
            }
        };
        is_right.then_some(()).ok_or_else(|| Failure::wrong(mismatch))
    }

    /// HTTP clients log in again and again, so a password that was right lately is not hashed. The
    /// caller has waited its turn, so this is no quicker way to guess.
    async fn matches(&self, verifier: Verifier, password: &str) -> Result<bool, Failure> {
        let mark = self.recent.mark(&verifier.to_text(), password);
        if self.recent.has(&mark) {
            return Ok(true);
        }
        let password = password.to_owned();
        let is_right = self.workers.run(move || verifier.matches(&password)).await?;
        if is_right {
            self.recent.add(mark);
        }
        Ok(is_right)
    }

    /// A random secret gains nothing from more iterations, and the command line would wait for them.
    async fn derive(&self, secret: String, salt: Vec<u8>) -> Result<Verifier, Failure> {
        let cached = self.derived.lock().clone().filter(|(known, _)| is_same(known, &secret));
        if let Some((_, verifier)) = cached {
            return Ok(verifier);
        }
        let deriving = move || (Verifier::derive(&secret, salt, MIN_ITERATIONS), secret);
        let (verifier, secret) = self.workers.run(deriving).await?;
        *self.derived.lock() = Some((secret, verifier.clone()));
        Ok(verifier)
    }

    /// A real salt stays the same through restarts and failovers, so an invented one must too.
    fn steady_salt(&self, user: &str, accounts: &dyn Accounts) -> Vec<u8> {
        let administrator = accounts.account(ADMINISTRATOR);
        let key = match &administrator {
            Account::Secret(secret) if secret.len() >= MIN_RANDOM_SECRET_BYTES => secret.as_bytes(),
            _ => &self.spare_salt_key,
        };
        let key = hmac::Key::new(hmac::HMAC_SHA256, key);
        hmac::sign(&key, format!("salt of {user}").as_bytes()).as_ref()[..SALT_BYTES].to_vec()
    }
}

pub fn random<const BYTES: usize>() -> Result<[u8; BYTES], String> {
    let mut bytes = [0; BYTES];
    SystemRandom::new().fill(&mut bytes).map_err(|_| "cannot get random numbers")?;
    Ok(bytes)
}

fn is_same(one: &str, other: &str) -> bool {
    one.as_bytes().ct_eq(other.as_bytes()).into()
}
