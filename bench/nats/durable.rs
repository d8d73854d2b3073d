//! Scenarios A and B on JetStream, by the rules of `baton bench` and with its output: a work queue
//! in files, whose consumers share its messages and acknowledge each.

use std::cell::{Cell, RefCell};
use std::net::SocketAddr;
use std::rc::Rc;

use clap::value_parser;
use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::Result;
use crate::connection::Connection;
use crate::jetstream::{self, ask, check, request};
use crate::timing::{PATIENCE, Timing};

const STREAM: &str = "durable";
const DELIVERIES: &str = "deliveries";
const PREFETCH: u64 = 1024;
const NUMBER_BYTES: usize = size_of::<u64>();

#[derive(clap::Args)]
pub struct Options {
    /// Producers, and as many consumers
    #[arg(long, value_parser = value_parser!(u64).range(1..=100))]
    pairs: u64,
    /// Unconfirmed messages of each producer
    #[arg(long, value_parser = value_parser!(u64).range(1..))]
    in_flight: u64,
    #[command(flatten)]
    timing: Timing,
}

#[derive(Default)]
struct Load {
    /// What follows a message's number.
    filler: Vec<u8>,
    /// For each message that was sent, whether it has arrived.
    seen: RefCell<Vec<bool>>,
    confirmed: Cell<u64>,
    received: Cell<u64>,
    progress: Notify,
    is_stopping: Cell<bool>,
}

pub async fn measure(server: SocketAddr, size: u32, options: Options) -> Result<Value> {
    let filler = jetstream::body(size).split_off(NUMBER_BYTES);
    let load = Rc::new(Load { filler, ..Load::default() });
    let mut admin = jetstream::open(server, "admin").await?;
    make_queue(&mut admin, options.pairs * PREFETCH).await?;
    let (mut producers, mut consumers) = (JoinSet::new(), JoinSet::new());
    for _ in 0..options.pairs {
        let connection = Connection::open(server, &format!("SUB {DELIVERIES} all 1\r\n")).await?;
        consumers.spawn_local(load.clone().consume(connection));
    }
    for number in 0..options.pairs {
        let inbox = format!("producer{number}");
        let connection = jetstream::open(server, &inbox).await?;
        producers.spawn_local(load.clone().produce(connection, inbox, options.in_flight));
    }
    let run = async {
        let window = options.timing.window(|| load.confirmed.get().min(load.received.get())).await;
        load.is_stopping.set(true);
        while let Some(ended) = producers.join_next().await {
            ended??;
        }
        while load.received.get() < load.confirmed.get() {
            timeout(PATIENCE, load.progress.notified()).await.map_err(|_| "messages were lost")?;
        }
        Result::Ok(window)
    };
    let (messages, seconds) = tokio::select! {
        window = run => window?,
        Some(ended) = consumers.join_next() => return Err(ended?),
    };
    check(&ask(&mut admin, "admin", &format!("$JS.API.STREAM.DELETE.{STREAM}"), "").await?)?;
    Ok(json!([{ "messages": messages, "seconds": seconds, "checked": load.received.get() }]))
}

async fn make_queue(admin: &mut Connection, most_unacknowledged: u64) -> Result<()> {
    let stream =
        json!({"name": STREAM, "subjects": [STREAM], "storage": "file", "retention": "workqueue"});
    let config = json!({
        "durable_name": "all", "deliver_group": "all", "deliver_subject": DELIVERIES,
        "ack_policy": "explicit", "max_ack_pending": most_unacknowledged,
    });
    for (subject, definition) in [
        (format!("STREAM.CREATE.{STREAM}"), stream),
        (format!("CONSUMER.CREATE.{STREAM}.all"), json!({"stream_name": STREAM, "config": config})),
    ] {
        check(&ask(admin, "admin", &format!("$JS.API.{subject}"), &definition.to_string()).await?)?;
    }
    Ok(())
}

impl Load {
    async fn produce(
        self: Rc<Self>,
        mut connection: Connection,
        inbox: String,
        in_flight: u64,
    ) -> Result<()> {
        let mut pending = 0;
        while !self.is_stopping.get() || pending > 0 {
            let room = if self.is_stopping.get() { 0 } else { in_flight - pending };
            let batch = Vec::from_iter((0..room).map(|_| request(STREAM, &inbox, &self.issue())));
            connection.write(&batch.concat()).await?;
            pending += room;
            let confirm = |answer: &[u8], _: &[u8]| {
                pending -= 1;
                self.confirmed.set(self.confirmed.get() + 1);
                check(answer)
            };
            timeout(PATIENCE, connection.read(confirm))
                .await
                .map_err(|_| "the server stalled")??;
        }
        Ok(())
    }

    /// Ends only by failing.
    async fn consume(self: Rc<Self>, mut connection: Connection) -> Box<dyn std::error::Error> {
        loop {
            let mut acknowledgements = Vec::new();
            let receive = |body: &[u8], reply_to: &[u8]| {
                acknowledgements.extend([b"PUB ", reply_to, b" 0\r\n\r\n"].concat());
                self.cross_off(body)
            };
            let read = connection.read(receive).await;
            if let Err(error) = read.and(connection.write(&acknowledgements).await) {
                return error;
            }
            self.progress.notify_one();
        }
    }

    fn issue(&self) -> Vec<u8> {
        let mut seen = self.seen.borrow_mut();
        seen.push(false);
        [&(seen.len() as u64 - 1).to_le_bytes()[..], &self.filler].concat()
    }

    fn cross_off(&self, body: &[u8]) -> Result<()> {
        let mut seen = self.seen.borrow_mut();
        let number = body.split_first_chunk().filter(|(_, rest)| **rest == self.filler);
        match number.and_then(|(number, _)| seen.get_mut(u64::from_le_bytes(*number) as usize)) {
            Some(has_arrived @ false) => *has_arrived = true,
            _ => return Err("a message arrived twice, was altered or was not sent".into()),
        }
        self.received.set(self.received.get() + 1);
        Ok(())
    }
}
