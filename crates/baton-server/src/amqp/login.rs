//! SASL: from a client's proof to its login, which lasts as long as that proof is good.

use std::future::pending;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, SystemTime};

use baton_amqp::{SaslCode, SaslOffer};
use baton_auth::{Account, Accounts, Exchange, Identity, Step, Transport};
use baton_model::access::{ADMINISTRATOR, ANONYMOUS};
use baton_model::admin::Login;
use baton_model::{ReasonCode, Refusal};
use bytes::Bytes;
use tokio::task::JoinHandle;

use super::Shared;
use super::client::Client;
use super::handshake::label;
use crate::listener::Arrival;

const PLAIN: &str = "PLAIN";
const EXTERNAL: &str = "EXTERNAL";
const NO_PROOF: &str = "ANONYMOUS";
/// The wall clock may be stepped during a long sleep.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);

/// A task that ends with its connection.
pub struct Errand<T>(JoinHandle<T>);

impl<T> Drop for Errand<T> {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// What a client shows where there is no SASL.
#[derive(Clone)]
pub enum Proof {
    /// Its certificate, if it has one.
    Transport,
    Password {
        user: String,
        password: String,
    },
    Token(String),
}

pub struct Sasl {
    pub arrival: Arrival,
    mechanism: String,
    /// While it is the client's turn, and while it is ours.
    exchange: Option<Exchange>,
    check: Option<Errand<(Exchange, Step)>>,
    expires_at: Option<SystemTime>,
    watch: Option<Errand<()>>,
}

struct BuiltIn {
    shared: Arc<Shared>,
    subject: Option<String>,
}

impl Accounts for BuiltIn {
    fn account(&self, user: &str) -> Account {
        match self.shared.auth.secret() {
            Some(secret) if user == ADMINISTRATOR => Account::Secret(secret.to_owned()),
            _ if self.shared.find_active.is_some() => Account::Unavailable,
            _ => (self.shared.hub.ask(|engine| engine.verifier_of(user).map(str::to_owned)))
                .map_or(Account::Unknown, Account::Verifier),
        }
    }

    fn certificate_user(&self) -> Option<String> {
        let subject = self.subject.as_deref()?;
        self.shared.hub.ask(|engine| engine.user_with_subject(subject).map(str::to_owned))
    }
}

impl Sasl {
    pub fn new(arrival: Arrival) -> Box<Self> {
        let (mechanism, exchange, check, expires_at, watch) = Default::default();
        Box::new(Self { arrival, mechanism, exchange, check, expires_at, watch })
    }

    fn transport(&self) -> Transport {
        let Arrival { address, entrance, certificate, .. } = &self.arrival;
        Transport {
            address: *address,
            is_encrypted: entrance.tls.is_some(),
            is_local: entrance.is_local,
            has_certificate: certificate.is_some(),
            common_name: certificate.as_ref().and_then(|it| it.common_name.clone()),
        }
    }

    /// What a client is before it has proved anything.
    pub fn anonymous(&self) -> Login {
        let Arrival { entrance, certificate, .. } = &self.arrival;
        let subject = certificate.as_ref().map(|it| it.subject.clone());
        let (tls, common_name) = (entrance.tls.is_some(), self.transport().common_name);
        Login { user: ANONYMOUS.into(), tls, subject, common_name, ..Login::default() }
    }

    /// An anonymous client is let as far as its open, where it can be told why it is refused.
    pub fn offer(&self, shared: &Shared) -> SaslOffer {
        let proofs = match (shared.auth.secret(), &self.arrival.certificate) {
            (Some(_), _) => self.arrival.entrance.logins.mechanisms(&self.transport()),
            (None, Some(_)) => vec![EXTERNAL, PLAIN],
            (None, None) => vec![PLAIN],
        };
        let mechanisms = proofs.into_iter().chain([NO_PROOF]).map(Into::into).collect();
        SaslOffer { mechanisms, required: false }
    }
}

impl Client {
    // The wire's calls fail only once it is closed, which the socket's loop finds out by itself.

    pub(super) fn on_sasl_init(&mut self, mechanism: &str, response: Option<Bytes>) {
        self.sasl.mechanism = label(mechanism);
        if mechanism == NO_PROOF {
            let _ = self.wire.sasl_outcome(SaslCode::Ok, None);
            return;
        } else if self.shared.auth.secret().is_some() {
            self.sasl.exchange = Some(self.begin_exchange(mechanism));
        }
        self.on_sasl_response(response);
    }

    fn begin_exchange(&self, mechanism: &str) -> Exchange {
        let (shared, subject) = (self.shared.clone(), self.peer.login.subject.clone());
        let accounts = Arc::new(BuiltIn { shared, subject });
        self.sasl.arrival.entrance.logins.begin(mechanism, self.sasl.transport(), accounts)
    }

    /// A whole login, as the mechanism that carries such a proof would go.
    pub(super) async fn prove(&mut self, proof: &Proof) -> Result<(), Refusal> {
        // One TLS connection may carry many of these, and outlast its certificate.
        let Arrival { entrance, certificate, .. } = &self.sasl.arrival;
        if let Some((tls, certificate)) = entrance.tls.as_ref().zip(certificate.as_ref())
            && let Err(distrust) = tls.recheck(certificate)
        {
            let cause = distrust.to_string();
            self.note_refused(None, &cause);
            return Err(Refusal::new(ReasonCode::NOT_AUTHORIZED, &self.shared.name, cause));
        }
        let is_checked = self.shared.auth.secret().is_some();
        let (mechanism, response) = match proof {
            Proof::Password { user, password } => (PLAIN, format!("\0{user}\0{password}")),
            Proof::Token(token) if is_checked => (PLAIN, format!("\0\0{token}")),
            Proof::Transport if self.sasl.arrival.certificate.is_some() => {
                (EXTERNAL, String::new())
            }
            Proof::Token(_) | Proof::Transport => return Ok(()),
        };
        mechanism.clone_into(&mut self.sasl.mechanism);
        let step = if is_checked {
            let mut exchange = self.begin_exchange(mechanism);
            exchange.step(Some(response.into())).await
        } else {
            self.believe(Some(response.into()))
        };
        let is_temporary = matches!(step, Step::Refused { is_temporary: true, .. });
        match step {
            Step::Proven { identity, .. } => {
                self.adopt(identity);
                return Ok(());
            }
            _ if is_temporary && self.is_standby() => return Err(self.standby_refusal()),
            Step::Refused { user, cause, .. } => self.note_refused(user.as_deref(), &cause),
            Step::Challenge(_) => {}
        }
        let (code, cause, remedy) = match is_temporary {
            true => (ReasonCode::Q_MGR_NOT_AVAILABLE, "the login cannot be checked", "Try again."),
            false => (ReasonCode::NOT_AUTHORIZED, "the login failed", "The log has the cause."),
        };
        Err(Refusal::new(code, &self.shared.name, cause).with_remedy(remedy))
    }

    fn adopt(&mut self, Identity { user, groups, source, expires_at }: Identity) {
        let source = Some(source.to_owned()).filter(|source| !source.is_empty());
        self.peer.login = Login { user, groups, source, ..self.sasl.anonymous() };
        self.sasl.expires_at = expires_at;
    }

    fn note_refused(&mut self, user: Option<&str>, cause: &str) {
        self.peer.user = user.map_or(ANONYMOUS.to_owned(), label);
        self.peer.login.user.clone_from(&self.peer.user);
        let way = if self.is_direct { "HTTP" } else { &self.sasl.mechanism };
        let cause = format!("its login by {way} failed: {cause}");
        self.shared.hub.note_failed_login(self.id, self.peer.clone(), cause);
    }

    pub(super) fn on_sasl_response(&mut self, response: Option<Bytes>) {
        match self.sasl.exchange.take() {
            Some(mut exchange) => {
                self.sasl.check = Some(Errand(self.shared.board.runtime.spawn(async move {
                    let step = exchange.step(response).await;
                    (exchange, step)
                })));
            }
            None if self.shared.auth.secret().is_none() => self.on_step(self.believe(response)),
            None => self.on_step(refused("it spoke out of turn")),
        }
    }

    /// Under `--dev`, a client is whoever it says.
    fn believe(&self, response: Option<Bytes>) -> Step {
        let user = match (&*self.sasl.mechanism, &response) {
            (PLAIN, None) => return Step::Challenge(Bytes::new()),
            (PLAIN, Some(response)) => {
                let fields = str::from_utf8(response).map(|it| Vec::from_iter(it.splitn(3, '\0')));
                match fields.as_deref() {
                    Ok(&[acting_as, user, _]) if ["", user].contains(&acting_as) => {
                        Some(label(user))
                    }
                    _ => None,
                }
            }
            (EXTERNAL, _) => self.sasl.transport().common_name.as_deref().map(label),
            _ => None,
        };
        user.map_or(refused("it gave no user"), |user| Step::Proven {
            identity: Identity { user, groups: Vec::new(), source: "", expires_at: None },
            data: None,
        })
    }

    /// Acts on a check that has ended, and says whether one has.
    #[inline]
    pub fn poll_login(&mut self, context: &mut Context<'_>) -> bool {
        let Some(Errand(check)) = &mut self.sasl.check else { return false };
        let Poll::Ready(checked) = Pin::new(check).poll(context) else { return false };
        self.sasl.check = None;
        match checked {
            Ok((exchange, step)) => {
                self.sasl.exchange = matches!(step, Step::Challenge(_)).then_some(exchange);
                self.on_step(step);
            }
            Err(_) => self.close(None),
        }
        true
    }

    fn on_step(&mut self, step: Step) {
        let _ = match step {
            Step::Challenge(challenge) => self.wire.sasl_challenge(challenge),
            Step::Proven { identity, data } => {
                self.adopt(identity);
                self.wire.sasl_outcome(SaslCode::Ok, data)
            }
            // It stays anonymous, and is sent to the active instance, which knows the users.
            Step::Refused { is_temporary: true, .. } if self.is_standby() => {
                let is_silent = [PLAIN, EXTERNAL].contains(&&*self.sasl.mechanism);
                self.wire
                    .sasl_outcome(if is_silent { SaslCode::Ok } else { SaslCode::SysTemp }, None)
            }
            Step::Refused { user, cause, is_temporary } => {
                self.note_refused(user.as_deref(), &cause);
                let code = if is_temporary { SaslCode::SysTemp } else { SaslCode::Auth };
                self.wire.sasl_outcome(code, None)
            }
        };
    }

    /// Has the connection ended when its token expires, or its certificate is no longer good.
    pub(super) fn watch_login(&mut self) {
        let Arrival { entrance, certificate, .. } = &self.sasl.arrival;
        let (trust, expires_at) =
            (entrance.tls.clone().zip(certificate.clone()), self.sasl.expires_at);
        if trust.is_none() && expires_at.is_none() {
            return;
        }
        let (hub, id) = (self.shared.hub.clone(), self.id);
        self.sasl.watch = Some(Errand(self.shared.board.runtime.spawn(async move {
            let distrust = async {
                let Some((tls, certificate)) = trust else { return pending().await };
                tls.loss_of_trust(&certificate).await.to_string()
            };
            let cause = tokio::select! {
                cause = distrust => cause,
                () = expiry(expires_at) => "its credentials have expired".to_owned(),
            };
            hub.with_engine(|engine, _| engine.end_login(id, &cause));
        })));
    }
}

fn refused(cause: &str) -> Step {
    Step::Refused { user: None, cause: cause.to_owned(), is_temporary: false }
}

async fn expiry(at: Option<SystemTime>) {
    let Some(at) = at else { return pending().await };
    while let Ok(left) = at.duration_since(SystemTime::now()) {
        tokio::time::sleep(left.min(LONGEST_SLEEP)).await;
    }
}
