//! An HTTP connection's login. It is an engine connection, which lasts while the requests bring the
//! same credentials and those are still good.

use std::net::SocketAddr;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::time::Duration;

use axum::body::HttpBody;
use axum::http::StatusCode;
use axum::response::Response;
use baton_engine::Command;
use baton_model::{ReasonCode, Refusal};
use baton_tls::Certificate;
use parking_lot::Mutex;
use ring::digest::{SHA256, digest};
use tokio::sync::{Notify, OwnedSemaphorePermit};
use tokio::time::{Instant, timeout};

use super::content::random;
use super::failure::Answer;
use super::{BUDGET_BYTES, Failure, Site};
use crate::amqp::{Direct, Proof, Shared};
use crate::listener::Arrival;

/// How long the word of LDAP, a callout or a token's signature is taken before asking again.
const OUTSIDE_WORD_LASTS: Duration = Duration::from_secs(60);
/// What a request may hold without drawing on the listener's budget.
pub const FREE_BYTES: usize = 64 << 10;

/// What a request says of its client.
pub struct Claim {
    pub proof: Proof,
    pub channel: String,
    pub product: String,
}

impl Claim {
    fn fingerprint(&self) -> Vec<u8> {
        let proof = match &self.proof {
            Proof::Transport => [None, None],
            Proof::Password { user, password } => [Some(user), Some(password)],
            Proof::Token(token) => [None, Some(token)],
        };
        digest(&SHA256, format!("{:?}", (&self.channel, proof)).as_bytes()).as_ref().to_vec()
    }

    /// What a built-in user's password is checked against.
    fn verifier(&self, shared: &Shared) -> Option<String> {
        let Proof::Password { user, .. } = &self.proof else { return None };
        shared.hub.ask(|engine| engine.verifier_of(user).map(str::to_owned))
    }
}

struct Login {
    direct: Direct,
    fingerprint: Vec<u8>,
    /// As it was before the password was checked.
    verifier: Option<String>,
    since: Instant,
    /// It consumes the message in the answer, once that has been written.
    receipt: Option<Command>,
}

impl Login {
    fn serves(&mut self, claim: &Claim) -> bool {
        let source = self.direct.peer().login.source.as_deref();
        let is_from_outside = !matches!(source, None | Some("password" | "certificate"));
        self.fingerprint == claim.fingerprint()
            && !(is_from_outside && self.since.elapsed() >= OUTSIDE_WORD_LASTS)
            && self.verifier == claim.verifier(self.direct.shared())
            && self.direct.is_usable()
    }
}

/// One HTTP connection.
pub struct Visit {
    pub site: Arc<Site>,
    /// It may leave the lobby.
    pub seated: Notify,
    address: SocketAddr,
    certificate: Option<Certificate>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// While no request is using it.
    login: Option<Login>,
    seat: Option<OwnedSemaphorePermit>,
    /// The bytes of this request and its answer, and what those have drawn on the budget.
    bytes: usize,
    drawn: Vec<OwnedSemaphorePermit>,
    is_body_unread: bool,
    is_answer_buffered: bool,
}

impl Visit {
    pub fn new(
        site: Arc<Site>,
        address: SocketAddr,
        certificate: Option<Certificate>,
    ) -> Arc<Self> {
        Arc::new(Self {
            site,
            seated: Notify::new(),
            address,
            certificate,
            state: Mutex::default(),
        })
    }

    pub fn begin_request(&self, has_body: bool) {
        let mut state = self.state.lock();
        (state.bytes, state.is_body_unread, state.is_answer_buffered) = (0, has_body, false);
        // The last answer is not known to have been written, so its message goes back.
        state.login.take_if(|login| login.receipt.is_some());
    }

    /// Counts bytes that the request or its answer will hold.
    pub fn reserve(&self, bytes: usize) -> Result<(), Failure> {
        let mut state = self.state.lock();
        state.bytes += bytes;
        if state.bytes > FREE_BYTES {
            let count = u32::try_from(bytes).unwrap_or(u32::MAX);
            let drawn = self.site.budget.clone().try_acquire_many_owned(count).map_err(|_| {
                let cause = "too many long requests and answers are under way";
                Failure::of(StatusCode::SERVICE_UNAVAILABLE, cause).with_remedy("Try again.")
            })?;
            match state.drawn.first_mut() {
                Some(earlier) => earlier.merge(drawn),
                None => state.drawn.push(drawn),
            }
        }
        Ok(())
    }

    /// Counts an answer, which a slow client may hold for long. It may be refused, so its request
    /// must have changed nothing yet. One that is longer than the budget takes all of it.
    pub fn hold(&self, response: Response) -> Answer {
        let length = response.body().size_hint().lower().min(BUDGET_BYTES as u64) as usize;
        let counted = self.state.lock().bytes;
        self.reserve(length.saturating_sub(counted)).map(|()| response)
    }

    pub fn on_body_read(&self) {
        self.state.lock().is_body_unread = false;
    }

    pub fn on_buffered(&self) {
        self.state.lock().is_answer_buffered = true;
    }

    pub fn on_flushed(&self) {
        let mut state = self.state.lock();
        if !std::mem::take(&mut state.is_answer_buffered) {
            return;
        }
        state.drawn.clear();
        if let Some(Login { direct, receipt: receipt @ Some(_), .. }) = &mut state.login {
            direct.send(receipt.take());
            direct.close_link();
        }
    }

    /// Whether this answer is the connection's last.
    pub fn must_close(&self) -> bool {
        let state = self.state.lock();
        // It would keep its seat, with no limit on connections counting it.
        let has_lost_login = state.seat.is_some() && state.login.is_none();
        // Hyper gives up on an unread body that has not all arrived, but only after the answer.
        has_lost_login || state.is_body_unread
    }

    /// A message whose answer was not written goes back.
    pub fn log_out(&self) {
        let mut state = self.state.lock();
        state.login = None;
        state.drawn.clear();
    }

    pub fn has_certificate(&self) -> bool {
        self.certificate.is_some()
    }

    pub fn is_anonymous(&self) -> bool {
        let state = self.state.lock();
        let is_checked = self.site.board.auth.secret().is_some();
        is_checked && state.login.as_ref().is_some_and(|it| it.direct.peer().login.source.is_none())
    }

    pub async fn log_in(self: &Arc<Self>, claim: &Claim) -> Result<Session, Failure> {
        let mut kept = self.state.lock().login.take();
        kept.take_if(|login| !login.serves(claim));
        let login = match kept {
            Some(login) => login,
            None => {
                let fresh = Box::pin(self.log_in_afresh(claim));
                timeout(self.site.entrance.handshake_timeout, fresh).await.map_err(|_| {
                    let cause = "the login was not checked within the handshake timeout";
                    Refusal::new(ReasonCode::Q_MGR_NOT_AVAILABLE, "", cause)
                        .with_remedy("Try again.")
                })??
            }
        };
        Ok(Session { visit: self.clone(), login: Some(login) })
    }

    async fn log_in_afresh(&self, claim: &Claim) -> Result<Login, Failure> {
        let Site { board, entrance, .. } = &*self.site;
        let stopped = || Refusal::new(ReasonCode::Q_MGR_STOPPING, &board.name, "it has stopped");
        let shared = board.current().ok_or_else(stopped)?;
        let (verifier, since) = (claim.verifier(&shared), Instant::now());
        let arrival = Arrival {
            address: self.address,
            entrance: entrance.clone(),
            certificate: self.certificate.clone(),
            time_left: entrance.handshake_timeout,
        };
        let mut direct = Direct::new(arrival, shared);
        direct.prove(&claim.proof).await.map_err(|it| Failure::from(it).asking_for_login())?;
        // No other client can guess it, and so hold it against this one.
        let client_id = format!("http-{}", hex::encode(random::<8>()?));
        if let Err(refusal) = direct.connect(client_id, &claim.channel, &claim.product).await {
            let failure = Failure::from(refusal);
            let has_proved = direct.peer().login.source.is_some();
            return Err(if has_proved { failure } else { failure.asking_for_login() });
        }
        self.take_seat()?;
        Ok(Login { direct, fingerprint: claim.fingerprint(), verifier, since, receipt: None })
    }

    fn take_seat(&self) -> Result<(), Refusal> {
        let seat = &mut self.state.lock().seat;
        if seat.is_none() {
            *seat = Some(self.site.seats.clone().try_acquire_owned().map_err(|_| {
                Refusal::new(
                    ReasonCode::MAX_CONNS_LIMIT_REACHED,
                    "",
                    "there are too many connections",
                )
                .with_remedy("Raise the queue manager's limit on open files.")
            })?);
            self.seated.notify_one();
        }
        Ok(())
    }
}

/// A request's use of its connection's login. Dropping it closes any link.
pub struct Session {
    pub visit: Arc<Visit>,
    /// Until it is dropped.
    login: Option<Login>,
}

impl Session {
    /// Keeps the link open, and gives it this command once the whole answer has been written.
    pub fn when_written(mut self, receipt: Command) {
        self.login.as_mut().expect("it is not yet dropped").receipt = Some(receipt);
    }
}

impl Deref for Session {
    type Target = Direct;

    fn deref(&self) -> &Direct {
        &self.login.as_ref().expect("it is not yet dropped").direct
    }
}

impl DerefMut for Session {
    fn deref_mut(&mut self) -> &mut Direct {
        &mut self.login.as_mut().expect("it is not yet dropped").direct
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if let Some(Login { direct, receipt: None, .. }) = &mut self.login {
            direct.close_link();
        }
        self.visit.state.lock().login = self.login.take();
    }
}
