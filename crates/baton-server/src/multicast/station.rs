//! Receiving one PGM session for all the subscribers of a daemon.

use std::collections::{BTreeMap, VecDeque};
use std::hash::{BuildHasher, RandomState};
use std::net::SocketAddr;
use std::ops::Range;
use std::sync::{Arc, Weak};
use std::time::Duration;

use baton_engine::{Candidate, Tree};
use baton_model::multicast::Broadcast;
use baton_model::refusal::Printable;
use baton_model::{MessageInfo, Priority, ReasonCode, Refusal, Selector, TopicName, wire};
use baton_pgm::{Event, MAX_PACKET_BYTES, Receiver, ReceiverConfig};
use parking_lot::Mutex;
use tokio::net::UdpSocket;
use tokio::task::JoinHandle;
use tokio::time::{Instant, timeout_at};

use super::envelope::Envelope;
use super::inbox::{Inbox, Loss, Received};
use super::{session_of, sockets};
use crate::amqp::ENCODING;
use crate::amqp::fields::scan_head;

/// The packets that are kept behind a gap: at most 47 MiB.
const MAX_PACKETS: usize = 32_768;
/// Subscribers learn of a session one by one, and this is kept for the later ones.
const HISTORY_BYTES: usize = 4 << 20;
/// Ten of the sender's heartbeats.
const LEAST_PATIENCE: Duration = Duration::from_secs(5);
/// Subscribers have a turn after so many datagrams, or messages.
const BATCH: usize = 128;
const WARNING_INTERVAL: Duration = Duration::from_secs(10);

/// What a subscriber wants, and where that goes.
pub struct Audience {
    pub topic: TopicName,
    pub selector: Option<Selector>,
    pub inbox: Inbox,
}

/// A daemon's stations, by session. Each lasts as long as someone is tuned to it.
#[derive(Default)]
pub struct Tuner {
    stations: Mutex<BTreeMap<u64, Weak<Station>>>,
}

struct Station {
    listeners: Arc<Mutex<Listeners>>,
    task: JoinHandle<()>,
}

/// One subscriber's place at one station.
pub struct Tuning {
    station: Arc<Station>,
    number: u64,
}

/// A message or a loss, and the packets that it stands for.
struct Heard {
    sequences: Range<u64>,
    /// Absent if there is no telling.
    topic: Option<TopicName>,
    content: Result<Received, Loss>,
}

#[derive(Default)]
struct Listeners {
    by_topic: Tree<u64>,
    /// Each with the first sequence number that it wants.
    by_number: BTreeMap<u64, (Arc<Audience>, u64)>,
    joined: u64,
    history: VecDeque<Heard>,
    history_bytes: usize,
    /// The first sequence number that has not been given out.
    next: u64,
    is_silent: bool,
}

impl Tuner {
    /// Gives `audience` all from `resume_at`, or tells it what is gone. Without that, it begins now.
    pub fn tune(
        &self,
        (channel, broadcast): (&str, &Broadcast),
        interface: &str,
        audience: &Arc<Audience>,
        resume_at: Option<u64>,
    ) -> Result<Tuning, Refusal> {
        let from = resume_at.unwrap_or(broadcast.next);
        let mut stations = self.stations.lock();
        stations.retain(|_, station| station.strong_count() > 0);
        let station = match stations.get(&broadcast.id).and_then(Weak::upgrade) {
            Some(station) => station,
            None => Arc::new(Station::open(channel, *broadcast, interface, from)?),
        };
        stations.insert(broadcast.id, Arc::downgrade(&station));
        let mut listeners = station.listeners.lock();
        let oldest = listeners.history.front().map_or(listeners.next, |it| it.sequences.start);
        if resume_at.is_some() && from < oldest {
            let cause = format!("channel {channel} sent them while this subscriber was cut off");
            audience.inbox.lose(Loss::new(Some(oldest - from), cause));
        }
        if listeners.is_silent {
            audience.inbox.lose(silence(channel, broadcast));
        }
        let number = listeners.add(audience.clone(), from);
        drop(listeners);
        Ok(Tuning { station, number })
    }
}

impl Tuning {
    /// The first sequence number that its subscriber has had no word of.
    pub fn position(&self) -> u64 {
        let listeners = self.station.listeners.lock();
        listeners.next.max(listeners.by_number[&self.number].1)
    }
}

impl Drop for Tuning {
    fn drop(&mut self) {
        let mut listeners = self.station.listeners.lock();
        if let Some((audience, _)) = listeners.by_number.remove(&self.number) {
            listeners.by_topic.remove(&audience.topic, &self.number);
        }
    }
}

impl Audience {
    fn selects(&self, message: &[u8]) -> bool {
        let Some(selector) = &self.selector else { return true };
        let Some(scan) = scan_head(message) else { return false };
        let info = MessageInfo { durable: scan.header.durable, ..MessageInfo::default() };
        let sender = scan.application_property(wire::SENDER).ok().flatten();
        let (priority, sender) =
            (Priority::capped(scan.header.priority), sender.as_ref().and_then(|it| it.as_str()));
        Candidate { priority, info: &info, sender, head: message }.passes(Some(selector), &ENCODING)
    }
}

impl Heard {
    fn weight(&self) -> usize {
        let topic = self.topic.as_ref().map_or(0, |topic| 2 * topic.as_str().len());
        2 * size_of::<Self>() + topic + self.content.as_ref().map_or(0, |it| it.bytes.len())
    }
}

impl Listeners {
    fn add(&mut self, audience: Arc<Audience>, from: u64) -> u64 {
        self.joined += 1;
        self.by_topic.insert(&audience.topic, self.joined);
        self.by_number.insert(self.joined, (audience, from));
        for heard in self.history.iter().filter(|heard| heard.sequences.end > from) {
            self.offer(heard, Some(self.joined));
        }
        self.joined
    }

    fn offer(&self, heard: &Heard, only: Option<u64>) {
        let give = |number: &u64| {
            let (audience, from) = &self.by_number[number];
            match &heard.content {
                _ if heard.sequences.end <= *from || only.is_some_and(|it| it != *number) => {}
                Ok(message) if audience.selects(&message.bytes) => {
                    audience.inbox.add(message.clone())
                }
                Ok(_) => {}
                Err(loss) => audience.inbox.lose(loss.clone()),
            }
        };
        match &heard.topic {
            Some(topic) => self.by_topic.matching(topic).for_each(give),
            None => self.by_number.keys().for_each(give),
        }
    }

    fn publish(&mut self, heard: Heard) {
        self.offer(&heard, None);
        self.next = heard.sequences.end;
        self.history_bytes += heard.weight();
        self.history.push_back(heard);
        while let Some(old) = self.history.pop_front_if(|_| self.history_bytes > HISTORY_BYTES) {
            self.history_bytes -= old.weight();
        }
    }
}

impl Station {
    fn open(
        channel: &str,
        broadcast: Broadcast,
        interface: &str,
        first: u64,
    ) -> Result<Self, Refusal> {
        let Broadcast { group, source, .. } = broadcast;
        let socket = sockets::receiving(&broadcast, interface).map_err(|error| {
            let cause = format!("the daemon cannot join {group} to hear {source}: {error}");
            Refusal::new(ReasonCode::MULTICAST_INTERFACE_ERROR, channel, cause)
        })?;
        tracing::info!(
            name: "BTN1004",
            "receiving channel {} on {group} from {source}",
            Printable(channel)
        );
        let listeners = Arc::new(Mutex::new(Listeners { next: first, ..Listeners::default() }));
        let config = ReceiverConfig {
            session: session_of(&broadcast),
            first,
            max_packets: MAX_PACKETS,
            // A shorter outage is repaired.
            patience: Duration::from_millis(broadcast.window_ms).max(LEAST_PATIENCE),
            seed: RandomState::new().hash_one(()),
        };
        let reception = Reception {
            channel: channel.to_owned(),
            broadcast,
            receiver: Receiver::new(config, Duration::ZERO),
            listeners: listeners.clone(),
            next_warning_at: Duration::ZERO,
        };
        Ok(Self { listeners, task: tokio::spawn(reception.run(socket)) })
    }
}

impl Drop for Station {
    fn drop(&mut self) {
        self.task.abort();
    }
}

fn silence(channel: &str, Broadcast { group, source, .. }: &Broadcast) -> Loss {
    Loss::new(None, format!("the daemon hears nothing of channel {channel}, {source} to {group}"))
}

struct Reception {
    channel: String,
    broadcast: Broadcast,
    receiver: Receiver,
    listeners: Arc<Mutex<Listeners>>,
    next_warning_at: Duration,
}

impl Reception {
    async fn run(mut self, socket: UdpSocket) {
        let (started, source) = (Instant::now(), SocketAddr::from(self.broadcast.source));
        // With a byte to spare, one that is too long does not pass for whole.
        let (mut input, mut output) = ([0; MAX_PACKET_BYTES + 1], Vec::new());
        loop {
            let (now, mut is_heard) = (started.elapsed(), false);
            for _ in 0..BATCH {
                let Ok((length, from)) = socket.try_recv_from(&mut input) else { break };
                is_heard |= from == source && self.receiver.receive(&input[..length], now).is_ok();
            }
            self.listeners.lock().is_silent &= !is_heard;
            let mut count = 0;
            while count < BATCH
                && let Some(event) = self.receiver.event(now)
            {
                self.on_event(event, now);
                count += 1;
            }
            while self.receiver.transmit(&mut output, now) {
                // A NAK that is not sent is as one that is lost: it is repeated.
                let _ = socket.send_to(&output, source).await;
            }
            tokio::task::yield_now().await;
            if count < BATCH {
                let _ = timeout_at(started + self.receiver.deadline(), socket.readable()).await;
            }
        }
    }

    fn on_event(&mut self, event: Event, now: Duration) {
        let channel = &self.channel;
        let (sequences, topic, content) = match event {
            Event::Message { sequences, bytes } => match Envelope::open(bytes) {
                Some(Envelope { topic, message }) => {
                    let cause = || format!("one on {topic} is too long for multicast");
                    let content =
                        message.map(Received::now).ok_or_else(|| Loss::new(Some(1), cause()));
                    (sequences, Some(topic), content)
                }
                None => {
                    let cause = format!("channel {channel} sent what the daemon cannot read");
                    (sequences, None, Err(Loss::new(Some(1), cause)))
                }
            },
            Event::Lost(sequences) => {
                let cause = format!("channel {channel} no longer had them to send again");
                let loss = Loss::new(Some(sequences.end - sequences.start), cause);
                (sequences, None, Err(loss))
            }
            Event::Silence => {
                let (loss, listeners) =
                    (silence(channel, &self.broadcast), &mut self.listeners.lock());
                tracing::warn!(name: "BTN1005", "{}", Printable(&loss.cause));
                listeners.is_silent = true;
                return listeners.by_number.values().for_each(|it| it.0.inbox.lose(loss.clone()));
            }
        };
        if let Some(loss) = content.as_ref().err().filter(|_| now >= self.next_warning_at) {
            self.next_warning_at = now + WARNING_INTERVAL;
            tracing::warn!(name: "BTN1006", "messages are lost: {}", Printable(&loss.cause));
        }
        self.listeners.lock().publish(Heard { sequences, topic, content });
    }
}
