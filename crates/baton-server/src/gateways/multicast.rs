//! The agent of a multicast channel: from its queue to a PGM session.

use std::io::{self, ErrorKind};
use std::net::SocketAddrV4;
use std::time::Duration;

use baton_engine::{ConsumerOptions, Node, Outcome};
use baton_model::gateway::MulticastAttributes;
use baton_model::multicast::Broadcast;
use baton_model::{ReasonCode, Refusal};
use baton_pgm::{Counts, MAX_PACKET_BYTES, Sender, SenderConfig};
use baton_platform::host::dropped_datagram;
use tokio::net::UdpSocket;
use tokio::time::{Instant, sleep, sleep_until};

use super::Agent;
use super::local::{Consumer, Delivered};
use crate::multicast::envelope::Envelope;
use crate::multicast::{session_of, sockets};

const FIRST_SEQUENCE: u64 = 1;
const WINDOW: u32 = 512;
/// The most datagrams that are read, or sent, before the other has a turn.
const BATCH: usize = 64;
/// How far the engine's counts, and its idea of where a new subscriber begins, may lag.
const REPORT_DELAY: Duration = Duration::from_millis(5);
/// The agent that this one replaces may not yet have let go of the port.
const PORT_PATIENCE: Duration = Duration::from_millis(100);

/// While it exists, the engine sends the channel's topics its way.
struct OnAir<'a> {
    agent: &'a Agent,
    broadcast: Broadcast,
    socket: UdpSocket,
    sender: Sender,
    started: Instant,
    datagram: Vec<u8>,
    sent: u64,
    report_at: Option<Duration>,
}

pub async fn attempt(agent: &Agent) -> Refusal {
    let Err(refusal) = run(agent).await;
    refusal
}

async fn run(agent: &Agent) -> Result<std::convert::Infallible, Refusal> {
    let queue = Node::Queue(agent.assignment.queue.clone().unwrap_or_default());
    let options = ConsumerOptions { presettled: true, ..ConsumerOptions::default() };
    let mut consumer = Consumer::open(agent, queue, options, WINDOW).await?;
    let failed = |error: io::Error| {
        let cause = format!("it cannot send to its group: {error}");
        Refusal::new(ReasonCode::MULTICAST_INTERFACE_ERROR, &agent.assignment.name, cause)
    };
    let mut air = OnAir::open(agent).await.map_err(failed)?;
    // Daemons are called only once an SPM has gone out.
    air.transmit().await.map_err(failed)?;
    air.report();
    agent.running();
    loop {
        let deadline = air.report_at.into_iter().fold(air.sender.deadline(), Duration::min);
        tokio::select! {
            message = consumer.next(), if air.sender.has_room() => {
                air.push(&message?, &mut consumer);
            }
            _ = air.socket.readable() => air.read_naks(),
            () = sleep_until(air.started + deadline) => {}
        }
        air.transmit().await.map_err(failed)?;
        if air.report_at.is_some_and(|at| at <= air.started.elapsed()) {
            air.report();
        }
    }
}

/// Other PGM receivers send their NAKs to the group's port, so that is taken if it can be.
async fn bind(
    group: SocketAddrV4,
    channel: &MulticastAttributes,
) -> io::Result<(UdpSocket, SocketAddrV4)> {
    for _ in 0..2 {
        match sockets::sending(group, group.port(), channel) {
            Err(error) if error.kind() == ErrorKind::AddrInUse => sleep(PORT_PATIENCE).await,
            bound => return bound,
        }
    }
    tracing::warn!(
        name: "BTN0702",
        "the port of {group} is in use, so only Baton's daemons can ask for repairs"
    );
    sockets::sending(group, 0, channel)
}

impl<'a> OnAir<'a> {
    async fn open(agent: &'a Agent) -> io::Result<Self> {
        let channel = &agent.assignment.attributes.multicast;
        let group = channel.address.ok_or(ErrorKind::AddrNotAvailable)?;
        let (socket, source) = bind(group, channel).await?;
        // Its low bits are a port, which may not be zero.
        let id = getrandom::u64().map_err(|error| io::Error::other(error.to_string()))? | 1 << 15;
        let (first, window_ms) = (FIRST_SEQUENCE, channel.maxtime);
        let broadcast = Broadcast { id, group, source, first, next: first, window_ms };
        let sender = Sender::new(SenderConfig {
            session: session_of(&broadcast),
            first,
            bytes_per_second: channel.maxrate,
            window_time: Duration::from_millis(window_ms),
            window_bytes: usize::try_from(channel.maxbytes).unwrap_or(usize::MAX),
        });
        let (started, datagram) = (Instant::now(), Vec::new());
        Ok(Self { agent, broadcast, socket, sender, started, datagram, sent: 0, report_at: None })
    }

    fn push(&mut self, message: &Delivered, consumer: &mut Consumer) {
        let topic = message.delivery.transit().map_or("", |transit| &transit.heading.name);
        let whole = (!message.has_more()).then_some(&message.front[..]);
        let pushed = self.sender.push(Envelope::seal(topic, whole));
        pushed.expect("it has room, and one chunk is far below its limit");
        self.sent += u64::from(whole.is_some());
        if message.delivery.rest.is_some() {
            consumer.settle([(message.delivery.id, Outcome::Accepted)]);
        }
        if whole.is_none() {
            let size = message.delivery.size;
            let cause = format!("a message of {size} bytes is too long for multicast");
            let remedy = "Keep messages under 256 KiB, or subscribe at the queue manager.";
            let problem = Refusal::new(ReasonCode::MSG_TOO_BIG_FOR_Q, topic, cause);
            self.agent.note(Some(problem.with_remedy(remedy)));
            self.agent.count("too_long", 1);
        }
    }

    fn read_naks(&mut self) {
        let (mut input, now) = ([0; MAX_PACKET_BYTES + 1], self.started.elapsed());
        for _ in 0..BATCH {
            let Ok(length) = self.socket.try_recv(&mut input) else { break };
            // Anyone can send anything here.
            let _ = self.sender.receive(&input[..length], now);
        }
    }

    async fn transmit(&mut self) -> io::Result<()> {
        let now = self.started.elapsed();
        for _ in 0..BATCH {
            if !self.sender.transmit(&mut self.datagram, now) {
                break;
            }
            self.report_at.get_or_insert(now + REPORT_DELAY);
            if let Err(error) = self.socket.send_to(&self.datagram, self.broadcast.group).await
                // This host may drop one, as a network might.
                && !dropped_datagram(&error)
            {
                return Err(error);
            }
        }
        Ok(())
    }

    fn report(&mut self) {
        (self.broadcast.next, self.report_at) = (self.sender.next_sequence(), None);
        let Counts { bytes, originals, repairs, naks, too_late } = self.sender.take_counts();
        let counts = [
            ("sent", std::mem::take(&mut self.sent)),
            ("bytes", bytes),
            ("packets", originals),
            ("repairs", repairs),
            ("naks", naks),
            ("too_late", too_late),
        ];
        let Agent { shared, assignment, .. } = self.agent;
        shared.hub.with_engine(|engine, _| {
            engine.multicast_sending(assignment, self.broadcast);
            counts
                .into_iter()
                .for_each(|(what, more)| engine.gateway_counted(assignment, what, more));
        });
    }
}

impl Drop for OnAir<'_> {
    fn drop(&mut self) {
        let Agent { shared, assignment, .. } = self.agent;
        shared
            .hub
            .with_engine(|engine, _| engine.multicast_ended(&assignment.name, self.broadcast.id));
    }
}
