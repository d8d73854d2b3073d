//! The socket to the daemon.

use std::convert::Infallible;
use std::fmt::Display;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use baton_model::gateway::GatewayAttributes;
use baton_model::{ReasonCode, Refusal};
use baton_rendezvous::{Client, Event, Failure, FormatError, Login, Publication, Subject};
use bytes::BytesMut;
use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::sync::{Notify, watch};
use tokio::time::timeout;

const READ_BYTES: usize = 64 << 10;
/// What the daemon's monitors show as the client's user.
const USER: &str = "baton";

pub struct Session<'a> {
    attributes: &'a GatewayAttributes,
    pub client: Mutex<Client>,
    has_output: Notify,
    /// A long write has got further, which shows a daemon to be alive while it has nothing to say.
    is_draining: AtomicBool,
    /// The highest so far.
    pub receipt: watch::Sender<u64>,
}

pub struct Reader {
    socket: OwnedReadHalf,
    /// At most one packet and one read.
    input: BytesMut,
}

impl<'a> Session<'a> {
    pub async fn open(
        attributes: &'a GatewayAttributes,
        subjects: &[Subject],
    ) -> Result<(Self, Reader, OwnedWriteHalf), Refusal> {
        let nonce = getrandom::u64().map_err(|error| {
            Refusal::new(ReasonCode::RESOURCE_PROBLEM, "", format!("no random numbers: {error}"))
        })?;
        let rules = &attributes.transport;
        let (service, network) = (rules.service.clone(), rules.network.clone());
        let session = Self {
            attributes,
            client: Client::new(Login { user: USER.to_owned(), service, network, nonce }).into(),
            has_output: Notify::new(),
            is_draining: AtomicBool::new(false),
            receipt: watch::Sender::new(0),
        };
        let begun = timeout(session.patience(), session.begin()).await;
        let (reader, writer) = begun.map_err(|_| session.unreachable("it does not answer"))??;
        for subject in subjects {
            session.client.lock().listen(subject).map_err(|error| session.failed(error.into()))?;
        }
        Ok((session, reader, writer))
    }

    async fn begin(&self) -> Result<(Reader, OwnedWriteHalf), Refusal> {
        let daemon = &self.attributes.transport.daemon;
        let socket = TcpStream::connect((daemon.host.as_str(), daemon.port)).await;
        let socket = socket.map_err(|error| self.unreachable(error))?;
        socket.set_nodelay(true).map_err(|error| self.broken(error))?;
        let (socket, mut writer) = socket.into_split();
        let mut reader = Reader { socket, input: BytesMut::new() };
        loop {
            match self.next_event(&mut reader)? {
                Some(Event::Connected) => return Ok((reader, writer)),
                Some(_) => {}
                None => {
                    self.flush(&mut writer).await?;
                    self.read(&mut reader).await?;
                }
            }
        }
    }

    /// Waits until the daemon has read what is listened to, and has shown that it gives receipts.
    pub async fn first_receipt(&self) -> Result<(), Refusal> {
        let mut receipts = self.receipt.subscribe();
        let first = timeout(self.patience(), receipts.wait_for(|number| *number > 0)).await;
        first
            .map(drop)
            .map_err(|_| self.broken("a message to the session's own inbox did not return"))
    }

    /// Gives the number of the receipt to wait for.
    pub fn publish(&self, publication: &Publication) -> Result<u64, FormatError> {
        self.has_output.notify_one();
        self.client.lock().publish(publication)
    }

    /// Each write ends by asking for a receipt. With nothing to send, that is the heartbeat.
    pub async fn keep_writing(&self, mut socket: OwnedWriteHalf) -> Result<Infallible, Refusal> {
        loop {
            self.client.lock().ask_receipt().map_err(|error| self.failed(error.into()))?;
            self.flush(&mut socket).await?;
            let _ = timeout(self.patience() / 3, self.has_output.notified()).await;
        }
    }

    async fn flush(&self, socket: &mut OwnedWriteHalf) -> Result<(), Refusal> {
        let mut output = std::mem::take(self.client.lock().output());
        while !output.is_empty() {
            socket.write_buf(&mut output).await.map_err(|error| self.broken(error))?;
            self.is_draining.fetch_or(!output.is_empty(), Ordering::Relaxed);
        }
        Ok(())
    }

    /// The next event in what has been read.
    pub fn next_event(&self, reader: &mut Reader) -> Result<Option<Event>, Refusal> {
        self.client.lock().next_event(&mut reader.input).map_err(|failure| self.failed(failure))
    }

    pub async fn read(&self, reader: &mut Reader) -> Result<(), Refusal> {
        if reader.input.is_empty() {
            // A long message's buffer is not kept.
            reader.input = BytesMut::new();
        }
        reader.input.reserve(READ_BYTES);
        loop {
            match timeout(self.patience(), reader.socket.read_buf(&mut reader.input)).await {
                Ok(Ok(0)) => return Err(self.broken("it closed the connection")),
                Ok(read) => return read.map(drop).map_err(|error| self.broken(error)),
                Err(_) if self.is_draining.swap(false, Ordering::Relaxed) => {}
                Err(_) => return Err(self.broken("it has been silent for a whole heartbeat")),
            }
        }
    }

    fn patience(&self) -> Duration {
        Duration::from_millis(self.attributes.heartbeat)
    }

    fn refusal(&self, code: ReasonCode, cause: impl Display, remedy: &str) -> Refusal {
        let cause = format!("the Rendezvous daemon: {cause}");
        Refusal::new(code, &self.attributes.transport.daemon, cause).with_remedy(remedy)
    }

    fn unreachable(&self, cause: impl Display) -> Refusal {
        let remedy = "Start the daemon, or correct the transport's `daemon`.";
        self.refusal(ReasonCode::HOST_NOT_AVAILABLE, cause, remedy)
    }

    fn broken(&self, cause: impl Display) -> Refusal {
        let remedy = "See the daemon's log. What is published until it is back is not imported.";
        self.refusal(ReasonCode::CONNECTION_BROKEN, cause, remedy)
    }

    fn failed(&self, failure: Failure) -> Refusal {
        if matches!(failure, Failure::Protocol(_)) {
            return self.refusal(
                ReasonCode::FORMAT_ERROR,
                failure,
                "Check the transport's `daemon`.",
            );
        }
        let remedy = "Check the transport's `service` and `network`.";
        self.refusal(ReasonCode::OPTIONS_ERROR, failure, remedy)
    }
}
