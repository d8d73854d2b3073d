//! What waits for one subscriber.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use baton_amqp::Message;
use baton_model::{ReasonCode, Refusal, TopicName, wire};
use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::amqp::fields::scan_head;

const TOO_SLOW: &str = "this subscriber is further behind than the daemon's --max-backlog";

#[derive(Clone, Debug, PartialEq)]
pub struct Loss {
    /// The most messages that are missing, if that is known.
    pub at_most: Option<u64>,
    pub cause: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Received {
    pub bytes: Bytes,
    expires_at: Option<Instant>,
}

#[derive(Debug, PartialEq)]
pub enum Item {
    Message(Received),
    Loss(Loss),
}

pub struct Inbox {
    max_bytes: usize,
    backlog: Mutex<Backlog>,
    /// Wakes the subscriber's connection.
    bell: Arc<Notify>,
}

#[derive(Default)]
struct Backlog {
    items: VecDeque<Item>,
    bytes: usize,
}

impl Received {
    /// Its time to live counts from now, so the hosts' clocks need not agree.
    pub fn now(bytes: Bytes) -> Self {
        let ttl = scan_head(&bytes).and_then(|scan| scan.header.ttl);
        Self { bytes, expires_at: ttl.map(|it| Instant::now() + Duration::from_millis(it.into())) }
    }

    /// With room for its place in the backlog, and for a loss behind it.
    fn weight(&self) -> usize {
        self.bytes.len() + 256
    }
}

impl Backlog {
    /// From the front only. An expired message is no loss.
    fn drop_expired(&mut self) {
        while let Some(Item::Message(first)) = self.items.front()
            && first.expires_at.is_some_and(|at| at <= Instant::now())
        {
            self.bytes -= first.weight();
            self.items.pop_front();
        }
    }
}

impl Loss {
    pub fn new(at_most: Option<u64>, cause: impl Into<String>) -> Self {
        Self { at_most, cause: cause.into() }
    }

    pub fn refusal(&self, topic: &TopicName) -> Refusal {
        let extent = match self.at_most {
            Some(1) => "a message is missing".to_owned(),
            Some(count) => format!("up to {count} messages are missing"),
            None => "messages may be missing".to_owned(),
        };
        Refusal::new(ReasonCode::MESSAGES_LOST, topic, format!("{extent}: {}", self.cause))
    }

    /// The message that stands in for those that are missing.
    pub fn notice(&self, topic: &TopicName) -> Bytes {
        let mut message = Message::value(self.refusal(topic).to_string());
        let count = self.at_most.and_then(|count| i64::try_from(count).ok());
        message.application_properties.insert(wire::LOST, count.unwrap_or(-1));
        let mut encoded = Vec::new();
        message.encode(&mut encoded);
        encoded.into()
    }
}

impl Inbox {
    pub fn new(max_bytes: usize, bell: Arc<Notify>) -> Self {
        Self { max_bytes, backlog: Mutex::default(), bell }
    }

    pub fn max_bytes(&self) -> usize {
        self.max_bytes
    }

    pub fn add(&self, message: Received) {
        let mut backlog = self.backlog.lock();
        backlog.drop_expired();
        if backlog.bytes + message.weight() > self.max_bytes {
            drop(backlog);
            return self.lose(Loss::new(Some(1), TOO_SLOW));
        }
        backlog.bytes += message.weight();
        backlog.items.push_back(Item::Message(message));
        self.bell.notify_one();
    }

    /// Losses with no message between them become one, under the first's cause.
    pub fn lose(&self, loss: Loss) {
        let items = &mut self.backlog.lock().items;
        match items.back_mut() {
            Some(Item::Loss(last)) => {
                last.at_most = last.at_most.zip(loss.at_most).map(|(a, b)| a.saturating_add(b));
            }
            _ => items.push_back(Item::Loss(loss)),
        }
        self.bell.notify_one();
    }

    pub fn take_if(&self, is_wanted: impl FnOnce(&Item) -> bool) -> Option<Item> {
        let mut backlog = self.backlog.lock();
        backlog.drop_expired();
        let item = backlog.items.pop_front_if(|item| is_wanted(item))?;
        if let Item::Message(message) = &item {
            backlog.bytes -= message.weight();
        }
        Some(item)
    }
}
