//! Making a connection: the list of addresses, the pauses between attempts, SASL and open.

use baton_model::wire;
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use baton_amqp::{Config, Connection, Event, IdleTimeout, Open, SaslCode, SaslInit, Symbol};
use bytes::BytesMut;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::net::tcp::OwnedReadHalf;
use tokio::time::{Instant, sleep, timeout};

use crate::builder::Settings;
use crate::state::{Peer, Wire};
use crate::url::{Endpoint, Url};
use crate::{Error, ErrorKind, ReasonCode, Refusal, Result, random};

/// A connection that ends sooner counts as a failed attempt, so a broker that accepts and hangs up
/// is not hammered.
const STABLE_AFTER: Duration = Duration::from_secs(1);
/// Marks an open that only makes way for the close that says why.
const ESTABLISHMENT_FAILED: &str = "amqp:connection-establishment-failed";

/// The connection, its broker, its reading end, and what has been read past the open.
type Dialled = (Wire, Peer, OwnedReadHalf, BytesMut);

pub struct Dialler<'a> {
    url: Url,
    settings: &'a Settings,
    /// The same on every connection, so that the broker ends one that this client has given up.
    instance: String,
    /// The address to try first.
    next: usize,
    pause: Duration,
    connected_at: Option<Instant>,
}

impl<'a> Dialler<'a> {
    pub fn new(url: Url, settings: &'a Settings) -> Self {
        let (instance, pause) = (format!("{:032x}", random::id()), settings.reconnect.first_pause);
        Self { url, settings, instance, next: 0, pause, connected_at: None }
    }

    /// Connects, trying for as long as the policy allows. With `has_doubts` the lost address
    /// comes first, since no other broker can resolve them.
    pub async fn connect(&mut self, has_doubts: bool) -> Result<Dialled> {
        if has_doubts {
            self.next = self.next.checked_sub(1).unwrap_or(self.url.endpoints.len() - 1);
        }
        let policy = self.settings.reconnect;
        let retries =
            policy.enabled && (self.connected_at.is_some() || self.settings.retry_first_connect);
        let began = Instant::now();
        match self.connected_at {
            Some(time) if time.elapsed() < STABLE_AFTER => self.back_off().await,
            _ => self.pause = policy.first_pause,
        }
        loop {
            let error = match self.try_each_address().await {
                Ok(dialled) => return Ok(dialled),
                Err(error) => error,
            };
            let is_late = policy.limit.is_some_and(|limit| began.elapsed() >= limit);
            if !retries || is_late || error.forbids_reconnecting() {
                return Err(error);
            }
            tracing::debug!("cannot connect: {error}");
            self.back_off().await;
        }
    }

    async fn back_off(&mut self) {
        // Jitter keeps the clients of a restarted broker from all arriving at once.
        let percent = 50 + (RandomState::new().hash_one(()) % 51) as u32;
        sleep(self.pause / 100 * percent).await;
        self.pause = self.pause.saturating_mul(2).min(self.settings.reconnect.longest_pause);
    }

    async fn try_each_address(&mut self) -> Result<Dialled> {
        let mut failures = Vec::new();
        for _ in 0..self.url.endpoints.len() {
            let endpoint = &self.url.endpoints[self.next];
            // After a loss the others usually come first: this one may be hung, and slow to fail.
            self.next = (self.next + 1) % self.url.endpoints.len();
            let limit = self.settings.connect_timeout;
            let refusal = match timeout(limit, self.dial(endpoint)).await {
                Ok(Ok(dialled)) => {
                    tracing::debug!("connected to {endpoint}");
                    self.connected_at = Some(Instant::now());
                    return Ok(dialled);
                }
                Ok(Err(error)) if error.forbids_reconnecting() => return Err(error),
                Ok(Err(error)) => error.refusal().clone(),
                Err(_) => no_answer(format_args!("no answer within {limit:?}")).refusal().clone(),
            };
            failures.push(Refusal { object: endpoint.to_string(), ..refusal });
        }
        let mut refusal = failures.remove(0);
        for Refusal { object, cause, .. } in failures {
            refusal.cause += &format!("; {object}: {cause}");
        }
        Err(Error::new(ErrorKind::Disconnected, refusal))
    }

    async fn dial(&self, endpoint: &Endpoint) -> Result<Dialled> {
        let address = (endpoint.host.as_str(), endpoint.port);
        let mut socket = TcpStream::connect(address).await.map_err(|error| {
            Error::refused(ReasonCode::HOST_NOT_AVAILABLE, "", error.to_string())
        })?;
        socket.set_nodelay(true).map_err(no_answer)?;
        let started = Instant::now();
        let config = Config { handshake_timeout: None, ..Config::default() };
        let mut amqp = Connection::client(config, true, Duration::ZERO);
        let mut input = BytesMut::with_capacity(4096);
        loop {
            match amqp.poll_event(&mut input, started.elapsed()).map_err(no_answer)? {
                Some(Event::SaslMechanisms(offer)) => {
                    amqp.sasl_init(self.choose_mechanism(&offer)?).map_err(no_answer)?;
                }
                Some(Event::SaslOutcome(outcome)) => {
                    self.check_verdict(outcome.code)?;
                    let idle = IdleTimeout::after(self.settings.idle_timeout);
                    amqp.open(self.open(endpoint), idle, started.elapsed()).map_err(no_answer)?;
                }
                Some(Event::Opened(open))
                    if open.properties.get(ESTABLISHMENT_FAILED).is_none() =>
                {
                    let session = amqp.begin().map_err(no_answer)?;
                    let (reader, writer) = socket.into_split();
                    let wire = Wire::new(amqp, session, writer, started);
                    return Ok((wire, Peer::new(&open), reader, input));
                }
                Some(Event::Closed { error }) => return Err(Error::from_close(error.as_ref())),
                Some(_) => {}
                None => {
                    socket.write_all(amqp.output()).await.map_err(no_answer)?;
                    amqp.advance_output(amqp.output_len());
                    if socket.read_buf(&mut input).await.map_err(no_answer)? == 0 {
                        return Err(no_answer("it hung up before the connection was open"));
                    }
                }
            }
        }
    }

    fn choose_mechanism(&self, offer: &[Symbol]) -> Result<SaslInit> {
        let (init, cause) = match &self.url.credentials {
            Some(known) => (
                SaslInit::plain(&known.user, &known.password),
                "the broker does not take a user and password",
            ),
            None => (SaslInit::anonymous(), "the broker does not take anonymous clients"),
        };
        match offer.contains(&init.mechanism) {
            true => Ok(init),
            false => Err(Error::refused(ReasonCode::NOT_AUTHORIZED, "", cause)),
        }
    }

    fn check_verdict(&self, code: SaslCode) -> Result<()> {
        let cause = match (code, &self.url.credentials) {
            (SaslCode::Ok, _) => return Ok(()),
            (SaslCode::Auth, Some(_)) => "the user or password is wrong",
            (SaslCode::Auth, None) => "the broker does not take anonymous clients",
            _ => return Err(no_answer("it could not check the credentials")),
        };
        Err(Error::refused(ReasonCode::NOT_AUTHORIZED, "", cause))
    }

    fn open(&self, endpoint: &Endpoint) -> Open {
        let mut open = Open::new(&self.settings.client_id);
        open.hostname = Some(endpoint.host.clone());
        let idle_millis = u32::try_from(self.settings.idle_timeout.as_millis()).unwrap_or(u32::MAX);
        open.properties.insert(wire::OPEN_IDLE_TIMEOUT, idle_millis);
        open.properties.insert(wire::OPEN_INSTANCE, self.instance.as_str());
        open.properties.insert("product", env!("CARGO_PKG_NAME"));
        open.properties.insert("version", env!("CARGO_PKG_VERSION"));
        open
    }
}

fn no_answer(cause: impl std::fmt::Display) -> Error {
    Error::refused(ReasonCode::Q_MGR_NOT_AVAILABLE, "", cause.to_string())
}
