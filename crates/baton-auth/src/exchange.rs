//! One client's login, from its choice of mechanism to the outcome.

use std::mem;
use std::net::SocketAddr;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use tokio::time::sleep_until;

use crate::built_in::{Expected, random};
use crate::identity::{Account, Accounts, Failure, Identity, check_acting_as, shortened};
use crate::jwt::Token;
use crate::kerberos::Negotiation;
use crate::logins::Logins;
use crate::scram::{Challenged, ClientFirst};
use crate::throttle::Turn;

pub const EXTERNAL: &str = "EXTERNAL";
pub const GSSAPI: &str = "GSSAPI";
pub const PLAIN: &str = "PLAIN";
pub const SCRAM: &str = "SCRAM-SHA-256";

/// No refusal comes sooner, so that its timing does not tell which source knew the name.
const REFUSAL_TIME: Duration = Duration::from_millis(200);

/// How a client is connected.
#[derive(Clone, Debug)]
pub struct Transport {
    pub address: SocketAddr,
    pub is_encrypted: bool,
    /// Whether this is the listener for the command line of the data directory's owner.
    pub is_local: bool,
    /// Whether the client showed a certificate that TLS accepted.
    pub has_certificate: bool,
    pub common_name: Option<String>,
}

/// What to answer a client.
#[derive(Debug)]
pub enum Step {
    Challenge(Bytes),
    Proven {
        identity: Identity,
        /// The outcome's additional data.
        data: Option<Bytes>,
    },
    Refused {
        /// As claimed, so any text at all.
        user: Option<String>,
        /// For the log only: it tells an unknown user from a wrong password.
        cause: String,
        is_temporary: bool,
    },
}

/// A login in progress.
pub struct Exchange {
    logins: Arc<Logins>,
    transport: Transport,
    accounts: Arc<dyn Accounts>,
    claimed_user: Option<String>,
    state: State,
}

enum State {
    External,
    Plain,
    ScramFirst,
    ScramFinal { challenged: Box<Challenged>, user: String, mismatch: &'static str },
    Kerberos(Negotiation),
    Unusable(String),
    Ended,
}

impl Exchange {
    pub(crate) fn new(
        logins: Arc<Logins>,
        mechanism: &str,
        transport: Transport,
        accounts: Arc<dyn Accounts>,
    ) -> Self {
        let state = match (mechanism, &logins.kerberos) {
            (EXTERNAL, _) => State::External,
            (GSSAPI, Some(kerberos)) => State::Kerberos(kerberos.begin()),
            (SCRAM, _) => State::ScramFirst,
            (PLAIN, _) if logins.allows_plain(&transport) => State::Plain,
            (PLAIN, _) => State::Unusable(
                "it used PLAIN without TLS; use TLS, or set allow_plaintext_passwords in [auth]"
                    .to_owned(),
            ),
            _ => {
                State::Unusable(format!("the mechanism {:?} is not offered", shortened(mechanism)))
            }
        };
        Self { logins, transport, accounts, claimed_user: None, state }
    }

    /// Takes the client's initial response, or its answer to the last challenge.
    ///
    /// After many failures this may wait for long, so bound it by the handshake's time limit.
    /// Dropping the future ends the exchange.
    pub async fn step(&mut self, response: Option<Bytes>) -> Step {
        if response.is_none()
            && matches!(self.state, State::Plain | State::ScramFirst | State::Kerberos(_))
        {
            return Step::Challenge(Bytes::new());
        }
        let mut turn = None;
        // Boxed, so that a connection does not carry room for every source all its life.
        let outcome = Box::pin(self.advance(response.unwrap_or_default(), &mut turn)).await;
        match (&outcome, turn) {
            (Ok(_), Some(turn)) => {
                self.logins.throttle.trust(self.transport.address.ip(), self.claimed_name());
                turn.excuse();
            }
            (Err(Failure::Unavailable(_)), Some(turn)) => turn.excuse(),
            (Err(Failure::Wrong(_)), turn) => Box::pin(self.count_failure(turn)).await,
            (_, None) => {}
        }
        outcome.unwrap_or_else(|failure| Step::Refused {
            user: self.claimed_user.clone(),
            is_temporary: matches!(failure, Failure::Unavailable(_)),
            cause: failure.into_cause(),
        })
    }

    async fn advance(&mut self, response: Bytes, turn: &mut Option<Turn>) -> Result<Step, Failure> {
        let proven = |identity| Step::Proven { identity, data: None };
        match mem::replace(&mut self.state, State::Ended) {
            State::External => self.external(&response).map(proven),
            State::Plain => self.plain(&response, turn).await.map(proven),
            State::ScramFirst => self.scram_first(&response).await.map(Step::Challenge),
            State::ScramFinal { challenged, user, mismatch } => {
                *turn = self.turn_to_guess(&user).await;
                let last = challenged.finish(&response)?.ok_or_else(|| Failure::wrong(mismatch))?;
                Ok(Step::Proven {
                    identity: Identity::new(user, "password"),
                    data: Some(last.into()),
                })
            }
            State::Kerberos(negotiation) => {
                match negotiation.step(response, self.logins.directory.as_ref()).await? {
                    ControlFlow::Continue((next, challenge)) => {
                        self.state = State::Kerberos(next);
                        Ok(Step::Challenge(challenge))
                    }
                    ControlFlow::Break(identity) => {
                        self.claimed_user = Some(shortened(&identity.user));
                        identity.vetted(&*self.accounts).map(proven)
                    }
                }
            }
            State::Unusable(cause) => Err(Failure::Wrong(cause)),
            State::Ended => Err(Failure::wrong("its login was already over")),
        }
    }

    fn external(&mut self, acting_as: &[u8]) -> Result<Identity, Failure> {
        if !self.transport.has_certificate {
            return Err(Failure::wrong("it used EXTERNAL without a client certificate"));
        }
        self.claimed_user = self.transport.common_name.as_deref().map(shortened);
        let identity = match (self.accounts.certificate_user(), &self.transport.common_name) {
            (Some(user), _) => Identity::new(user, "certificate"),
            (None, Some(name)) => Identity::new(name, "certificate").vetted(&*self.accounts)?,
            // No user has the empty name, so only a standby would be unsure of it.
            (None, None) if matches!(self.accounts.account(""), Account::Unavailable) => {
                return Err(Failure::standby());
            }
            (None, None) => {
                return Err(Failure::wrong(
                    "its certificate has no common name, and no user has its subject",
                ));
            }
        };
        check_acting_as(&String::from_utf8_lossy(acting_as), &identity.user)?;
        Ok(identity)
    }

    async fn plain(
        &mut self,
        message: &[u8],
        turn: &mut Option<Turn>,
    ) -> Result<Identity, Failure> {
        let fields: Vec<&str> = str::from_utf8(message).unwrap_or("").splitn(4, '\0').collect();
        let &[acting_as, user, password] = &fields[..] else {
            return Err(Failure::wrong("its PLAIN message is malformed"));
        };
        self.claimed_user = Some(shortened(user));
        check_acting_as(acting_as, user)?;
        // A directory would take it for an anonymous bind, and say yes.
        if password.is_empty() {
            return Err(Failure::wrong("the password is empty"));
        }
        let (logins, accounts) = (&self.logins, &*self.accounts);
        let is_outsider = match accounts.account(user) {
            Account::Unavailable => return Err(Failure::standby()),
            Account::Unknown => true,
            Account::Verifier(_) | Account::Secret(_) => false,
        };
        if is_outsider
            && let Some(tokens) = &logins.tokens
            && let Some(token) = Token::recognise(password)
        {
            return tokens.check(token).await?.vetted(accounts);
        }
        *turn = self.turn_to_guess(user).await;
        if is_outsider && logins.checks_passwords_outside() {
            let identity = logins.check_outside(user, password, &self.transport).await?;
            return identity.vetted(accounts);
        }
        logins.built_in.check(user, password, accounts).await?;
        Ok(Identity::new(user, "password"))
    }

    async fn scram_first(&mut self, message: &[u8]) -> Result<Bytes, Failure> {
        let first = ClientFirst::parse(message)?;
        self.claimed_user = Some(shortened(&first.user));
        let Expected { verifier, mismatch } =
            self.logins.built_in.expected(&first.user, &*self.accounts).await?;
        let nonce = STANDARD.encode(random::<18>().map_err(Failure::Unavailable)?);
        let (challenged, challenge) = first.challenge(verifier, &nonce);
        self.state =
            State::ScramFinal { challenged: challenged.into(), user: first.user, mismatch };
        Ok(challenge.into())
    }

    /// The owner's command line never waits. Its secret is random, and so cannot be guessed.
    async fn turn_to_guess(&self, user: &str) -> Option<Turn> {
        if self.transport.is_local && matches!(self.accounts.account(user), Account::Secret(_)) {
            return None;
        }
        Some(self.turn().await)
    }

    /// What cannot be guessed was checked without a turn, and waits for one only to be refused.
    async fn count_failure(&self, turn: Option<Turn>) {
        let turn = match turn {
            Some(turn) => turn,
            None => self.turn().await,
        };
        let answer_at = turn.began + REFUSAL_TIME;
        drop(turn);
        sleep_until(answer_at).await;
    }

    async fn turn(&self) -> Turn {
        self.logins.throttle.turn(self.transport.address.ip(), self.claimed_name()).await
    }

    fn claimed_name(&self) -> &str {
        self.claimed_user.as_deref().unwrap_or_default()
    }
}
