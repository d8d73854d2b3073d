//! The task that moves one connection's bytes.

use std::future::{pending, poll_fn};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use baton_client::bare::Bare;
use baton_engine::{Command, ConnectionId};
use baton_model::record::QueueId;
use baton_model::{ReasonCode, Refusal};
use bytes::BytesMut;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::time::{Instant, Sleep};

use super::Shared;
use super::client::Client;
use super::outbound::OUTPUT_LIMIT_BYTES;
use crate::hub::Hub;
use crate::listener::Arrival;
use crate::mailbox::{Addressee, Mail, Mailbox};
use crate::security::Ticket;

/// Reads start small, for the sake of many idle connections, and grow while they come back full.
const LEAST_READ_BYTES: usize = 2 << 10;
const MOST_READ_BYTES: usize = 256 << 10;
/// Until a client is let in. No frame of the handshake is longer.
const MOST_EARLY_BYTES: usize = 32 << 10;
/// A client that leaves this much unread is not read either, since each request adds an answer.
const STALLED_OUTPUT_BYTES: usize = 16 * OUTPUT_LIMIT_BYTES;
/// How long a closing connection waits for its last words to be taken.
const LINGER: Duration = Duration::from_secs(1);

struct Task<S> {
    socket: S,
    client: Client,
    mailbox: Arc<Mailbox>,
    mail: Mail,
    input: BytesMut,
    read_bytes: usize,
    /// The stores are behind, and this connection is one that puts.
    paused: bool,
    ended: bool,
    /// TLS may hold back some of what it has taken.
    is_flushed: bool,
    /// Until it is let in.
    ticket: Option<Ticket>,
    started: Instant,
    timer: Pin<Box<Sleep>>,
}

/// How one round of work ended.
enum Round {
    /// Something happened, so more may follow.
    Progress,
    /// The same, but other connections should have a turn first.
    Busy,
    Ended,
}

pub async fn serve<S>(socket: S, arrival: Arrival, ticket: Ticket, shared: Arc<Shared>)
where
    S: AsyncRead + AsyncWrite + Unpin + Send + 'static,
{
    let (id, mailbox) = shared.hub.register();
    run(socket, (Client::new(id, arrival, shared), mailbox), Some(ticket), Instant::now()).await;
}

/// Runs a connection that a gateway has dialled, and says why it ended.
pub async fn serve_dialled(
    bare: Bare,
    gateway: QueueId,
    arrival: Arrival,
    shared: Arc<Shared>,
) -> Refusal {
    let (id, mailbox) = shared.hub.register();
    let mut client = Client::new(id, arrival, shared);
    (client.wire, client.is_open) = (bare.amqp, true);
    (client.peer.client_id, client.peer.login.tls) = (bare.name, bare.is_tls);
    client.peer.product = "Baton".to_owned();
    let partner = client.partner.get_or_insert_default();
    (partner.is_dialled, partner.session) = (true, Some(bare.session));
    client.commands.push(Command::ConnectGateway { gateway, peer: client.peer.clone().into() });
    let farewell = run(bare.stream, (client, mailbox), None, bare.started).await;
    farewell.map_or_else(
        || Refusal::new(ReasonCode::CONNECTION_BROKEN, bare.address, "the connection was lost"),
        |farewell| *farewell,
    )
}

/// Takes a connection out of the hub even if its task is dropped.
struct Registration(Arc<Hub>, ConnectionId, Vec<Command>);

impl Drop for Registration {
    fn drop(&mut self) {
        self.0.unregister(self.1, &mut self.2);
        tracing::debug!(name: "BTN0107", "connection {} has ended", self.1.0);
    }
}

async fn run<S>(
    socket: S,
    (client, mailbox): (Client, Arc<Mailbox>),
    ticket: Option<Ticket>,
    started: Instant,
) -> Option<Box<Refusal>>
where
    S: AsyncRead + AsyncWrite + Unpin + Send + 'static,
{
    let mut registration = Registration(client.shared.hub.clone(), client.id, Vec::new());
    let task = Task {
        socket,
        client,
        mailbox: mailbox.clone(),
        ended: false,
        is_flushed: true,
        ticket,
        mail: Mail::default(),
        input: BytesMut::new(),
        read_bytes: LEAST_READ_BYTES,
        paused: false,
        started,
        timer: Box::pin(tokio::time::sleep_until(started)),
    };
    let shared = Arc::new(Mutex::new(Some(task)));
    mailbox.addressee.get_or_init(|| Arc::downgrade(&shared) as _);
    loop {
        match poll_fn(|context| shared.lock().as_mut().expect("taken below").poll(context)).await {
            Round::Progress => {}
            Round::Busy => tokio::task::yield_now().await,
            Round::Ended => break,
        }
    }
    let mut task = shared.lock().take().expect("taken once");
    // Its messages go back before anything that could wait.
    registration.2 = std::mem::take(&mut task.client.commands);
    drop(registration);
    // One that never got in counts against the lobby until it has gone.
    let ticket = task.ticket.take();
    let turned_out = async {
        match ticket {
            Some(mut ticket) if !ticket.turned_out.is_terminated() => {
                drop((&mut ticket.turned_out).await)
            }
            Some(_) => {}
            None => pending().await,
        }
    };
    tokio::select! {
        biased;
        _ = tokio::time::timeout(LINGER, task.say_goodbye()) => {}
        () = turned_out => {}
    }
    task.client.farewell
}

impl<S: AsyncRead + AsyncWrite + Unpin + Send> Addressee for Mutex<Option<Task<S>>> {
    fn stand_in(&self, context: &mut Context<'_>) -> bool {
        let Some(mut task) = self.try_lock() else { return false };
        let Some(task) = task.as_mut() else { return true };
        // A round also reads, and what it finds may start a task or a timer.
        let runtime = task.client.shared.board.runtime.clone();
        let _entered = runtime.enter();
        // One round sends the mail, and a second finds nothing more and goes back to sleep.
        matches!(task.poll(context), Poll::Ready(Round::Progress))
            && task.poll(context).is_pending()
    }
}

impl<S: AsyncRead + AsyncWrite + Unpin> Task<S> {
    fn poll(&mut self, context: &mut Context<'_>) -> Poll<Round> {
        let round = if self.ended { Poll::Ready(Round::Ended) } else { self.round(context) };
        self.ended = matches!(round, Poll::Ready(Round::Ended));
        round
    }

    /// Gives each source of work one chance, so that none can starve another.
    fn round(&mut self, context: &mut Context<'_>) -> Poll<Round> {
        let Ok(read) = self.read(context) else { return Poll::Ready(Round::Ended) };
        let mut progress = read > 0;
        if let Some(ticket) = &mut self.ticket {
            if Pin::new(&mut ticket.turned_out).poll(context).is_ready() {
                return Poll::Ready(Round::Ended);
            } else if self.client.poll_login(context) {
                // What came behind its proof has waited for the verdict.
                self.client.on_input(&mut self.input, self.started.elapsed());
                progress = true;
            }
        }
        self.submit();
        if self.mailbox.collect(&mut self.mail, context) {
            progress = true;
            let (now, was_open) = (self.started.elapsed(), self.client.is_open);
            self.mail.effects.drain(..).for_each(|effect| self.client.on_effect(effect, now));
            if self.client.is_open && !was_open {
                self.ticket = None;
                // Frames that came straight behind the client's open have waited for ours.
                self.client.on_input(&mut self.input, now);
            }
            self.paused &= !std::mem::take(&mut self.mail.resume);
            if let Some(dismissal) = self.mail.dismissal {
                // An admin reply is a put to the client's own queue, so it takes one more step.
                if self.submit() && self.mailbox.collect(&mut self.mail, context) {
                    self.mail.effects.drain(..).for_each(|it| self.client.on_effect(it, now));
                }
                self.client.dismiss(dismissal);
            }
        }
        self.client.send_deliveries();
        progress |= self.client.send_backup(context);
        progress |= self.submit();
        progress |= self.keep_time(context);
        if self.client.is_closed || self.client.wire.is_finished() {
            return Poll::Ready(Round::Ended);
        }
        let output = self.client.wire.output();
        let mut written = 0;
        if !output.is_empty() {
            match Pin::new(&mut self.socket).poll_write(context, output) {
                Poll::Ready(Ok(count @ 1..)) => written = count,
                Poll::Ready(_) => return Poll::Ready(Round::Ended),
                Poll::Pending => {}
            }
            self.client.wire.advance_output(written);
            self.is_flushed = false;
        }
        if !self.is_flushed && self.client.wire.output_len() == 0 {
            match Pin::new(&mut self.socket).poll_flush(context) {
                Poll::Ready(Err(_)) => return Poll::Ready(Round::Ended),
                flushed => self.is_flushed = flushed.is_ready(),
            }
        }
        if read + written >= MOST_READ_BYTES / 4 {
            Poll::Ready(Round::Busy)
        } else if progress || written > 0 {
            Poll::Ready(Round::Progress)
        } else {
            Poll::Pending
        }
    }

    /// Reads and decodes what has arrived. An error means that the client has gone.
    fn read(&mut self, context: &mut Context<'_>) -> Result<usize, ()> {
        let now = self.started.elapsed();
        self.client.wire.set_reading(!self.paused, now);
        if self.paused {
            self.client.pulse.heard_at = now;
        }
        // Such a client still counts as silent, or it could hold its messages for ever.
        if self.paused || self.client.wire.output_len() > STALLED_OUTPUT_BYTES {
            return Ok(0);
        }
        if self.client.is_gorged() {
            self.client.on_input(&mut self.input, now);
            return Ok(MOST_READ_BYTES);
        }
        // While it waits for a verdict or its client id, nothing that it sends is decoded.
        if !self.client.is_open && self.input.len() >= MOST_EARLY_BYTES {
            return Ok(0);
        }
        if self.input.capacity() - self.input.len() < self.read_bytes / 2 {
            self.input.reserve(self.read_bytes);
        }
        let room = self.input.capacity() - self.input.len();
        // TLS gives a record at a time, and the engine does best with all that has come.
        let mut count = 0;
        while count < room {
            match pin!(self.socket.read_buf(&mut self.input)).poll(context) {
                Poll::Ready(Ok(more @ 1..)) => count += more,
                Poll::Pending if count == 0 => return Ok(0),
                _ if count == 0 => return Err(()),
                // The next round finds an end again.
                _ => break,
            }
        }
        if count == room && self.client.is_open {
            self.read_bytes = MOST_READ_BYTES.min(4 * self.read_bytes);
        }
        self.client.on_input(&mut self.input, now);
        self.client.on_heard(now);
        Ok(count)
    }

    fn submit(&mut self) -> bool {
        let any = !self.client.commands.is_empty();
        if any {
            self.paused |= self.client.shared.hub.submit(self.client.id, &mut self.client.commands);
        }
        any
    }

    /// Traffic only moves the deadline later, so the timer is reset when it fires, not per message.
    fn keep_time(&mut self, context: &mut Context<'_>) -> bool {
        let deadline = |Self { client, started, .. }: &Self| {
            let deadlines = client.wire.next_deadline().into_iter().chain(client.pulse.deadline());
            deadlines.min().map(|at| *started + at)
        };
        if let Some(sooner) = deadline(self).filter(|at| *at < self.timer.deadline()) {
            self.timer.as_mut().reset(sooner);
        }
        if self.timer.as_mut().poll(context).is_pending() {
            return false;
        }
        self.client.on_timer(self.started.elapsed());
        if self.input.is_empty() {
            (self.input, self.read_bytes) = (BytesMut::new(), LEAST_READ_BYTES);
        }
        let next = deadline(self).unwrap_or_else(|| Instant::now() + self.client.idle_timeout);
        self.timer.as_mut().reset(next);
        true
    }

    /// Closing a socket with unread input resets it, which could destroy the error on its way.
    async fn say_goodbye(&mut self) -> std::io::Result<u64> {
        self.socket.write_all(self.client.wire.output()).await?;
        self.socket.shutdown().await?;
        tokio::io::copy(&mut self.socket, &mut tokio::io::sink()).await
    }
}

#[cfg(test)]
mod tests {
    use tokio::net::TcpListener;

    use super::*;
    use crate::auth::Authenticator;
    use crate::board::Board;
    use crate::front_desk::FrontDesk;
    use crate::listener::Entrance;
    use crate::mailbox::Dismissal;
    use crate::{Config, Overrides};

    /// On one thread, the request and the dismissal reach the connection in the same round.
    #[tokio::test]
    async fn an_admin_request_that_the_engine_has_answered_gets_its_reply_before_a_dismissal() {
        let config = Config::load(Overrides { dev: true, ..Overrides::default() }).unwrap();
        let board = Board::new(Authenticator::Anyone, &config, None).unwrap();
        let desk = FrontDesk::open(&board, Default::default(), Box::new(|| None)).unwrap();
        board.put_through(&desk.shared);
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("amqp://{}", listener.local_addr().unwrap());
        let shared = desk.shared.clone();
        tokio::spawn(async move {
            let (socket, address) = listener.accept().await.unwrap();
            let (mut from_client, to_client) = socket.into_split();
            let (requests, mut to_broker) = tokio::io::duplex(1 << 16);
            let socket = tokio::io::join(requests, to_client);
            let entrance = Arc::new(Entrance::new(&config).unwrap());
            let (ticket, time_left) =
                (entrance.lobby.enter(address.ip()).await, entrance.handshake_timeout);
            let arrival = Arrival { address, entrance, certificate: None, time_left };
            tokio::spawn(serve(socket, arrival, ticket, shared.clone()));
            let mut bytes = BytesMut::with_capacity(1 << 16);
            while from_client.read_buf(&mut bytes).await.unwrap() > 0 {
                to_broker.write_all(&bytes).await.unwrap();
                if String::from_utf8_lossy(&bytes.split()).contains(r#""command":"status""#) {
                    shared.hub.dismiss_connections(Dismissal::NoLongerActive);
                }
            }
        });
        let client = baton_client::Client::builder(&url).any_role(true).connect().await.unwrap();
        assert_eq!(client.admin().status().await.unwrap().name, "QM1");
    }
}
