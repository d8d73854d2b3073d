//! Accepting AMQP connections.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use baton_auth::Logins;
use baton_engine::ConnectionId;
use baton_model::access::ANONYMOUS;
use baton_model::admin::Peer;
use baton_model::{ReasonCode, Refusal};
use baton_platform::process::raise_open_file_limit;
use baton_tls::Certificate;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::Instant;

use crate::amqp::{self, Shared};
use crate::board::Board;
use crate::security::{Lobby, Ticket, Tls};
use crate::{Config, Listener, ServerError};

/// File descriptors that clients may not take: a store that cannot open a file must stop.
const RESERVED_DESCRIPTORS: u64 = 256;
/// So many of those the owner of the data directory may take, when the others are gone.
pub const LOCAL_SEATS: usize = 32;
const MAX_CONNECTIONS: u64 = 1 << 20;
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

/// Raises the process's limit on open files as far as it may, and says how many clients that fits.
pub fn connection_limit() -> u32 {
    let files = raise_open_file_limit().unwrap_or(u64::MAX);
    files.saturating_sub(RESERVED_DESCRIPTORS).clamp(files.min(64) / 4, MAX_CONNECTIONS) as u32
}

pub async fn next_connection(listener: &TcpListener) -> (TcpStream, SocketAddr) {
    loop {
        match listener.accept().await {
            Ok(accepted) => return accepted,
            Err(error) => tracing::warn!(name: "BTN0101", "cannot accept a connection: {error}"),
        }
        tokio::time::sleep(ACCEPT_RETRY).await;
    }
}

/// What the connections of one listener have in common.
#[derive(Clone)]
pub struct Entrance {
    pub idle_timeout: Duration,
    pub handshake_timeout: Duration,
    pub tls: Option<Arc<Tls>>,
    pub logins: Arc<Logins>,
    pub lobby: Arc<Lobby>,
    /// It is for the owner of the data directory.
    pub is_local: bool,
}

impl Entrance {
    /// That of the first listener, but with TLS if any has it.
    pub fn new(Config { security, listeners, .. }: &Config) -> Result<Self, ServerError> {
        Ok(Self {
            idle_timeout: listeners[0].idle_timeout,
            handshake_timeout: security.handshake_timeout,
            tls: security.tls.as_ref().map(Tls::load).transpose()?,
            logins: Arc::new(Logins::new(&security.auth).map_err(ServerError::Setting)?),
            lobby: Lobby::new(security.max_handshakes),
            is_local: false,
        })
    }

    pub fn of(&self, listener: &Listener) -> Self {
        let tls = self.tls.clone().filter(|_| listener.tls);
        Self { idle_timeout: listener.idle_timeout, tls, ..self.clone() }
    }

    /// It has its own lobby, so that no crowd elsewhere holds the owner up.
    pub fn local(&self) -> Self {
        Self { tls: None, lobby: Lobby::new(LOCAL_SEATS / 2), is_local: true, ..self.clone() }
    }
}

/// A connection that is about to speak AMQP.
pub struct Arrival {
    pub address: SocketAddr,
    pub entrance: Arc<Entrance>,
    pub certificate: Option<Certificate>,
    /// What TLS has left of the handshake timeout.
    pub time_left: Duration,
}

/// Each connection holds a seat, from the first of `seats` that has one, for as long as it lasts.
pub async fn accept(
    listener: TcpListener,
    entrance: Entrance,
    board: Arc<Board>,
    seats: Vec<Arc<Semaphore>>,
) {
    let entrance = Arc::new(entrance);
    loop {
        let (socket, address) = next_connection(&listener).await;
        let ticket = entrance.lobby.enter(address.ip()).await;
        let Some(seat) = seats.iter().find_map(|it| it.clone().try_acquire_owned().ok()) else {
            tracing::warn!(
                name: "BTN0102",
                "refused {address}: too many connections; raise the limit on open files"
            );
            let cause = "there is no file descriptor for another connection";
            let refusal = Refusal::new(ReasonCode::MAX_CONNS_LIMIT_REACHED, "", cause)
                .with_remedy("Raise the queue manager's limit on open files.");
            board.current().iter().for_each(|it| it.hub.note_refusal(ConnectionId(0), &refusal));
            continue;
        };
        // It fails only on a socket that is already dead, which the first read will find.
        let _ = socket.set_nodelay(true);
        let Some(shared) = board.current() else { return };
        let (entrance, time_left) = (entrance.clone(), entrance.handshake_timeout);
        let arrival = Arrival { address, entrance, certificate: None, time_left };
        // Two kinds of task, or every connection would take the memory that TLS does.
        match arrival.entrance.tls.clone() {
            None => tokio::spawn(holding(seat, amqp::serve(socket, arrival, ticket, shared))),
            Some(tls) => tokio::spawn(holding(seat, secure(tls, socket, arrival, ticket, shared))),
        };
    }
}

async fn holding(seat: OwnedSemaphorePermit, connection: impl Future<Output = ()>) {
    connection.await;
    drop(seat);
}

async fn secure(
    tls: Arc<Tls>,
    socket: TcpStream,
    arrival: Arrival,
    mut ticket: Ticket,
    shared: Arc<Shared>,
) {
    let deadline = Instant::now() + arrival.time_left;
    match Box::pin(tls.accept((socket, arrival.address), &mut ticket, deadline)).await {
        Ok((stream, certificate)) => {
            let time_left = deadline.saturating_duration_since(Instant::now());
            let arrival = Arrival { certificate, time_left, ..arrival };
            amqp::serve(Box::new(stream), arrival, ticket, shared).await;
        }
        Err(Some(cause)) => {
            let (user, address) = (ANONYMOUS.to_owned(), arrival.address.to_string());
            let peer = Peer { user, address, ..Peer::default() };
            shared.hub.note_failed_login(ConnectionId(0), peer, format!("TLS failed: {cause}"));
        }
        Err(None) => {}
    }
}
