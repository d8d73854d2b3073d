//! Scenarios C and D on core NATS, by the rules of `baton bench` and with its output: one thread, a
//! connection each, a bounded gap, and every message checked by every subscriber.

use std::cell::Cell;
use std::net::SocketAddr;
use std::rc::Rc;

use clap::value_parser;
use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::Result;
use crate::connection::{Connection, SUBJECT};
use crate::timing::{PATIENCE, Timing};

/// How far the publisher may run ahead of the slowest subscriber.
const MAX_GAP: u64 = 4096;
const WRITE_BYTES: usize = 256 << 10;
const NUMBER_BYTES: usize = size_of::<u64>();

#[derive(clap::Args)]
pub struct Options {
    #[arg(long, value_parser = value_parser!(u16).range(1..))]
    subscribers: u16,
    #[command(flatten)]
    timing: Timing,
}

struct Load {
    /// What follows a message's number.
    filler: Vec<u8>,
    published: Cell<u64>,
    /// How many messages each subscriber has had.
    counts: Vec<Cell<u64>>,
    progress: Notify,
    is_stopping: Cell<bool>,
}

pub async fn measure(server: SocketAddr, size: u32, options: Options) -> Result<Value> {
    let load = Rc::new(Load {
        filler: (0..=u8::MAX).cycle().take(size as usize - NUMBER_BYTES).collect(),
        published: Cell::new(0),
        counts: vec![Cell::new(0); options.subscribers.into()],
        progress: Notify::new(),
        is_stopping: Cell::new(false),
    });
    let mut subscribers = JoinSet::new();
    for index in 0..load.counts.len() {
        let connection = Connection::open(server, &format!("SUB {SUBJECT} 1\r\n")).await?;
        subscribers.spawn_local(load.clone().consume(index, connection));
    }
    let publisher = Connection::open(server, "").await?;
    let timing = async {
        let window = options.timing.window(|| load.received()).await;
        load.is_stopping.set(true);
        Ok(window)
    };
    let run = async { tokio::try_join!(timing, load.publish(publisher)) };
    let ((messages, seconds), ()) = tokio::select! {
        done = run => done?,
        Some(ended) = subscribers.join_next() => return Err(ended?),
    };
    Ok(json!([{ "messages": messages, "seconds": seconds, "checked": load.received() }]))
}

impl Load {
    /// How many messages every subscriber has had.
    fn received(&self) -> u64 {
        self.counts.iter().map(Cell::get).min().unwrap_or(0)
    }

    /// Returns once the window has closed and every message has arrived.
    async fn publish(&self, mut connection: Connection) -> Result<()> {
        let line = format!("PUB {SUBJECT} {}\r\n", NUMBER_BYTES + self.filler.len());
        let frame = [line.as_bytes(), &[0; NUMBER_BYTES], &self.filler, b"\r\n"].concat();
        let count = (WRITE_BYTES / frame.len()).clamp(1, MAX_GAP as usize / 4);
        let mut batch = frame.repeat(count);
        while !self.is_stopping.get() {
            self.until_gap_is_at_most(MAX_GAP - count as u64).await?;
            for frame in batch.chunks_exact_mut(frame.len()) {
                let number = self.published.replace(self.published.get() + 1);
                frame[line.len()..][..NUMBER_BYTES].copy_from_slice(&number.to_le_bytes());
            }
            connection.write(&batch).await?;
        }
        self.until_gap_is_at_most(0).await
    }

    async fn until_gap_is_at_most(&self, gap: u64) -> Result<()> {
        while self.published.get() - self.received() > gap {
            let progress = timeout(PATIENCE, self.progress.notified()).await;
            progress.map_err(|_| "messages were lost or the server stalled")?;
        }
        Ok(())
    }

    /// Ends only by failing.
    async fn consume(
        self: Rc<Self>,
        index: usize,
        mut connection: Connection,
    ) -> Box<dyn std::error::Error> {
        let check = |body: &[u8], _: &[u8]| {
            let due = self.counts[index].replace(self.counts[index].get() + 1);
            match body.strip_prefix(&due.to_le_bytes()) == Some(&self.filler) {
                true => Ok(()),
                false => Err(format!("subscriber {index} did not get message {due}").into()),
            }
        };
        loop {
            match connection.read(check).await {
                Ok(_) => self.progress.notify_one(),
                Err(error) => return error,
            }
        }
    }
}
