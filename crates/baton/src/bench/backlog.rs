//! The two halves of scenario F that a client plays: building a backlog, and asking a broker that
//! is starting for its first message.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::time::{Duration, Instant};

use baton_client::{ClientBuilder, ConsumerOptions, Message};

use super::Result;
use super::ledger::noise;
use super::run::connect;

const IN_FLIGHT: usize = 4096;
const REPORT_EVERY: u64 = 10_000;
/// Expiry times and delays are scattered over this long.
const SCATTER_MILLIS: u64 = 3_600_000;

#[derive(clap::Args)]
pub struct Fill {
    /// The queue; with several, `{}` stands for 0, 1 and so on
    address: String,
    /// How many persistent messages to put
    #[arg(long)]
    count: u64,
    /// How many queues to deal them to
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..=10_000))]
    queues: u16,
    /// Give them any priority; a third expire and a tenth are delayed, at any time within an hour
    #[arg(long)]
    mixed: bool,
    /// Put non-persistent ones instead
    #[arg(long)]
    non_persistent: bool,
}

#[derive(clap::Args)]
pub struct First {
    /// The queue
    address: String,
    /// How long to keep trying
    #[arg(long, value_name = "SECONDS", default_value = "300", value_parser = super::seconds)]
    within: Duration,
}

impl Fill {
    /// Prints how many have been confirmed, as it goes and at the end.
    pub async fn run(&self, broker: &ClientBuilder, size: usize) -> Result<()> {
        if self.queues > 1 && !self.address.contains("{}") {
            return Err("with several queues, the address must contain {}".into());
        }
        let client = connect(broker).await?;
        let mut producers = Vec::new();
        for number in 0..self.queues {
            producers
                .push(client.producer(&self.address.replace("{}", &number.to_string())).await?);
        }
        let plain = Message::bytes(noise(size)).with_persistence(!self.non_persistent).encoded();
        let mut rng = fastrand::Rng::with_seed(self.count);
        let mut turns = producers.iter().cycle().take(self.count as usize);
        let mut pending = VecDeque::with_capacity(IN_FLIGHT);
        for confirmed in 1..=self.count {
            for producer in turns.by_ref().take(IN_FLIGHT - pending.len()) {
                let message = if self.mixed { mixed(&plain, &mut rng) } else { plain.clone() };
                pending.push_back(producer.start_put(message).await?);
            }
            pending.pop_front().expect("one was put for each turn").await?;
            if confirmed % REPORT_EVERY == 0 || confirmed == self.count {
                writeln!(io::stdout(), "{confirmed}")?;
            }
        }
        Ok(client.close().await?)
    }
}

fn mixed(plain: &Message, rng: &mut fastrand::Rng) -> Message {
    let message = plain.clone().with_priority(rng.u8(..10));
    let time = Duration::from_millis(rng.u64(1..=SCATTER_MILLIS));
    match rng.u8(..30) {
        0..10 => message.with_time_to_live(time),
        10..13 => message.with_delay(time),
        _ => message,
    }
}

impl First {
    /// Prints a line the moment a message has come, and leaves it on the queue.
    pub async fn run(&self, broker: &ClientBuilder, size: usize) -> Result<()> {
        let began = Instant::now();
        let mut failure = "the queue gave no message".to_owned();
        let attempts = async {
            loop {
                match self.attempt(broker).await {
                    Ok(message) => return message,
                    Err(error) => failure = error.to_string(),
                }
                // Trying more often would take the processor from a broker that starts slowly.
                tokio::time::sleep(began.elapsed() / 50).await;
            }
        };
        let message = tokio::time::timeout(self.within, attempts).await;
        if message.map_err(|_| failure)?.as_bytes() != Some(&noise(size)) {
            return Err(
                "a message arrived that `bench fill` did not put, or that was altered".into()
            );
        }
        Ok(writeln!(io::stdout(), "delivered")?)
    }

    async fn attempt(&self, broker: &ClientBuilder) -> Result<Message> {
        let client = connect(broker).await?;
        let consumer = client.consumer_with(&self.address, ConsumerOptions::new().prefetch(1));
        Ok(Message::clone(&*consumer.await?.next().await?))
    }
}
