//! One attempt at one address: TCP, TLS, SASL and open.

use std::io;
use std::time::Duration;

use baton_amqp::{Config, Connection, Event, IdleTimeout, Open, Value, condition};
use baton_model::wire;
use baton_tls::{ClientSession, Connector, TlsError};
use bytes::BytesMut;
use tokio::net::TcpStream;
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout};

use super::login::Login;
use crate::builder::Settings;
use crate::socket::{self, Reader};
use crate::state::{Peer, Wire};
use crate::url::{Credentials, Endpoint};
use crate::{Error, ReasonCode, Refusal, Result, random};

/// Marks an open that only makes way for the close that says why.
const ESTABLISHMENT_FAILED: &str = "amqp:connection-establishment-failed";
/// How long an open waits for the answer to another address's.
const LONGEST_TURN: Duration = Duration::from_millis(500);
const MOST_REDIRECTS: u8 = 3;
/// How a TLS alert begins.
const TLS_ALERT: [u8; 2] = [0x15, 3];
pub const TLS_REFUSED: ReasonCode = ReasonCode::SSL_INITIALIZATION_ERROR;

/// The connection, its broker, its reading end, and what has been read past the open.
pub type Dialled = (Wire, Peer, Reader, BytesMut);

/// An address to try, and how the client came by it.
#[derive(Clone)]
pub struct Lead {
    pub endpoint: Endpoint,
    /// The place in the URL's list of this address, or of the one that led to it.
    pub origin: usize,
    pub redirects: u8,
    /// A broker on another host must not have the password sent to a port of this one.
    may_be_local: bool,
}

pub struct Failure {
    pub error: Error,
    pub redirect: Option<Lead>,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { error, redirect: None }
    }
}

impl Lead {
    pub fn listed(endpoint: Endpoint, origin: usize) -> Self {
        Self { endpoint, origin, redirects: 0, may_be_local: true }
    }

    /// Where a close sends the client next, if it may go there. The scheme never changes.
    fn follow(&self, close: &baton_amqp::Error, is_local: bool, scheme: &str) -> Option<Self> {
        let text = |key| close.info.get(key).and_then(Value::as_str);
        let host = text("network-host").filter(|host| !host.is_empty())?;
        let host = host.trim_matches(['[', ']']).to_owned();
        let port = close.info.get("port")?.as_u64()?.try_into().ok()?;
        let is_followed = close.condition == condition::CONNECTION_REDIRECT
            && self.redirects < MOST_REDIRECTS
            && text("scheme").is_none_or(|theirs| theirs == scheme);
        is_followed.then(|| Self {
            endpoint: Endpoint { host, port },
            origin: self.origin,
            redirects: self.redirects + 1,
            may_be_local: is_local,
        })
    }
}

pub struct Handshake<'a> {
    pub settings: &'a Settings,
    credentials: Option<Credentials>,
    tls: Option<Connector>,
    /// The same on every connection, so that the broker ends one that this client has given up.
    instance: String,
    /// Two addresses may reach one broker, where a second open would end the first connection.
    turn_to_open: Mutex<()>,
}

impl<'a> Handshake<'a> {
    pub fn new(
        credentials: Option<Credentials>,
        tls: Option<Connector>,
        settings: &'a Settings,
    ) -> Self {
        let instance = format!("{:032x}", random::id());
        Self { settings, credentials, tls, instance, turn_to_open: Mutex::new(()) }
    }

    pub async fn attempt(&self, lead: &Lead) -> Result<Dialled, Failure> {
        let limit = self.settings.connect_timeout;
        let late = |_| Err(no_answer(format_args!("no answer within {limit:?}")).into());
        timeout(limit, self.dial(lead)).await.unwrap_or_else(late)
    }

    async fn dial(&self, lead: &Lead) -> Result<Dialled, Failure> {
        let endpoint = &lead.endpoint;
        let address = (endpoint.host.as_str(), endpoint.port);
        let mut socket = TcpStream::connect(address).await.map_err(|error| {
            Error::refused(ReasonCode::HOST_NOT_AVAILABLE, "", error.to_string())
        })?;
        let is_local = socket.peer_addr().map_err(no_answer)?.ip().to_canonical().is_loopback();
        if is_local && !lead.may_be_local {
            return Err(no_answer("another host may not redirect a client to loopback").into());
        }
        socket.set_nodelay(true).map_err(no_answer)?;
        let session = self.secure(&endpoint.host, &mut socket).await?;
        let is_protected = is_local || session.is_some();
        let mut login =
            Login::new(self.credentials.as_ref(), &self.settings.security, is_protected);
        let (mut reader, mut writer) = socket::split(socket, session);
        let started = Instant::now();
        let config = Config { handshake_timeout: None, ..Config::default() };
        let mut amqp = Connection::client(config, true, Duration::ZERO);
        let mut input = BytesMut::with_capacity(4096);
        reader.decrypt(&mut input).map_err(failed)?;
        let (mut _turn, mut is_logging_in) = (None, false);
        loop {
            match amqp.poll_event(&mut input, started.elapsed()).map_err(no_answer)? {
                Some(Event::SaslMechanisms(offer)) => {
                    amqp.sasl_init(login.begin(&offer)?).map_err(no_answer)?;
                    is_logging_in = true;
                }
                Some(Event::SaslChallenge(challenge)) => {
                    amqp.sasl_response(login.answer(&challenge)?).map_err(no_answer)?;
                }
                Some(Event::SaslOutcome(outcome)) => {
                    login.finish(&outcome)?;
                    is_logging_in = false;
                    _turn = timeout(LONGEST_TURN, self.turn_to_open.lock()).await.ok();
                    let idle = IdleTimeout::after(self.settings.idle_timeout);
                    amqp.open(self.open(endpoint), idle, started.elapsed()).map_err(no_answer)?;
                }
                Some(Event::Opened(open))
                    if open.properties.get(ESTABLISHMENT_FAILED).is_none() =>
                {
                    self.check_name(&open.container_id)?;
                    let session = amqp.begin().map_err(no_answer)?;
                    let wire = Wire::new(amqp, session, writer, started);
                    return Ok((wire, Peer::new(&open), reader, input));
                }
                Some(Event::Closed { error }) => {
                    let close = error.as_ref().filter(|_| !self.settings.any_role);
                    let scheme = if self.tls.is_some() { "amqps" } else { "amqp" };
                    let redirect = close.and_then(|close| lead.follow(close, is_local, scheme));
                    return Err(Failure { error: Error::from_close(error.as_ref()), redirect });
                }
                Some(_) => {}
                None => {
                    // If writing fails, reading gives whatever the broker said before it went.
                    let _ = writer.write_all(amqp.output()).await;
                    amqp.advance_output(amqp.output_len());
                    let read = reader.read(&mut input).await;
                    if is_logging_in && !matches!(read, Ok(1..)) {
                        return Err(Error::broken("it hung up during the login").into());
                    } else if read.map_err(failed)? == 0 {
                        return Err(hung_up(&input).into());
                    }
                }
            }
        }
    }

    fn check_name(&self, theirs: &str) -> Result<()> {
        match &self.settings.queue_manager {
            Some(wanted) if wanted != theirs => {
                let cause = format!("the queue manager there is {theirs:.256}, not {wanted}");
                Err(Error::refused(ReasonCode::Q_MGR_NAME_ERROR, "", cause))
            }
            _ => Ok(()),
        }
    }

    async fn secure(&self, host: &str, socket: &mut TcpStream) -> Result<Option<ClientSession>> {
        let Some(tls) = &self.tls else { return Ok(None) };
        if let Err(error) = tls.reload() {
            tracing::warn!(name: "BTN1105", "keeping the certificates that were read before: {error}");
        }
        tls.connect(host, socket).await.map(Some).map_err(|error| tls_failed(&error))
    }

    fn open(&self, endpoint: &Endpoint) -> Open {
        let mut open = Open::new(&self.settings.client_id);
        let channel = self.settings.security.channel.as_ref();
        open.hostname = Some(channel.unwrap_or(&endpoint.host).clone());
        let idle_millis = u32::try_from(self.settings.idle_timeout.as_millis()).unwrap_or(u32::MAX);
        open.properties.insert(wire::OPEN_IDLE_TIMEOUT, idle_millis);
        open.properties.insert(wire::OPEN_INSTANCE, self.instance.as_str());
        if self.settings.is_fault_tolerant() {
            open.properties.insert(wire::OPEN_FAULT_TOLERANT, true);
        }
        if self.settings.any_role {
            open.properties.insert(wire::OPEN_ANY_ROLE, true);
        }
        open.properties.insert("product", env!("CARGO_PKG_NAME"));
        open.properties.insert("version", env!("CARGO_PKG_VERSION"));
        open
    }
}

fn no_answer(cause: impl std::fmt::Display) -> Error {
    Error::refused(ReasonCode::Q_MGR_NOT_AVAILABLE, "", cause.to_string())
}

fn tls_failed(error: &TlsError) -> Error {
    match error.is_lasting() {
        true => Error::refused(TLS_REFUSED, "", error.to_string()),
        false => no_answer(error),
    }
}

fn failed(error: io::Error) -> Error {
    error.downcast().map_or_else(no_answer, |error| tls_failed(&error))
}

fn hung_up(last_words: &[u8]) -> Error {
    if last_words.starts_with(&TLS_ALERT) {
        let refusal = Refusal::new(TLS_REFUSED, "", "the broker speaks TLS on this port");
        return refusal.with_remedy("Use amqps://.").into();
    }
    no_answer("it hung up before the connection was open")
}

#[cfg(test)]
mod tests {
    use tokio::io::AsyncReadExt;

    use super::*;

    fn redirect(port: u32) -> baton_amqp::Error {
        let close = baton_amqp::Error::new(condition::CONNECTION_REDIRECT, "");
        close.with_info("network-host", "127.0.0.1").with_info("port", port)
    }

    fn listed() -> Lead {
        Lead::listed(Endpoint { host: "first".into(), port: 1 }, 0)
    }

    #[test]
    fn redirects_are_few_and_keep_the_scheme() {
        let chain =
            std::iter::successors(Some(listed()), |lead| lead.follow(&redirect(7), true, "amqp"));
        assert_eq!(chain.take(9).count(), 1 + usize::from(MOST_REDIRECTS));
        assert!(listed().follow(&redirect(70_000), true, "amqp").is_none());
        let follows = |theirs: &str, ours| {
            listed().follow(&redirect(7).with_info("scheme", theirs), true, ours).is_some()
        };
        assert!(follows("amqps", "amqps") && !follows("amqp", "amqps") && !follows("ws", "amqp"));
    }

    #[tokio::test]
    async fn another_host_cannot_redirect_to_loopback() {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let close = redirect(listener.local_addr().unwrap().port().into());
        let (lead, settings) = (listed().follow(&close, false, "amqp").unwrap(), Settings::new(1));
        let failure = Handshake::new(None, None, &settings).attempt(&lead).await.err().unwrap();
        assert!(failure.error.refusal().cause.contains("loopback"));
        assert_eq!(listener.accept().await.unwrap().0.read(&mut [0; 8]).await.unwrap(), 0);
    }
}
