//! Producers and consumers on one queue: scenarios A, B and C.

use std::collections::VecDeque;
use std::rc::Rc;
use std::time::Duration;

use baton_client::{Client, Consumer, ConsumerOptions, Producer};
use tokio::sync::Notify;

use super::Result;
use super::pacer::Pacer;
use super::run::{Run, Tasks, Window, join};

pub const PREFETCH: u32 = 1024;
/// How far pre-settled sends may run ahead of receipts, so that no backlog flatters the rate.
pub const MAX_GAP: u64 = 4096;
/// A producer that met that bound resumes at this gap, so that it still writes in batches.
pub const RESUME_GAP: u64 = MAX_GAP * 3 / 4;
/// RabbitMQ's quorum queues redeliver what was acknowledged just before a close.
const ACKNOWLEDGEMENT_GRACE: Duration = Duration::from_millis(200);

struct Stream {
    run: Rc<Run>,
    /// The producers pause at the first gap, and resume at the second.
    gaps: (u64, u64),
    /// Tells that the gap has fallen to that or to nothing.
    gap_narrowed: Notify,
}

/// Durable messages between this many producers and as many consumers.
pub async fn confirmed(run: &Rc<Run>, pairs: usize, in_flight: usize) -> Result<Window> {
    if let Some(rate) = run.settings.rate {
        return paced(run, pairs, in_flight, rate).await;
    }
    let produce = move |stream: Rc<Stream>, producer| async move {
        stream.put_confirmed(&producer, in_flight).await
    };
    let max_gap = run.settings.max_gap.unwrap_or(u64::MAX);
    drive(run, pairs, (max_gap, max_gap / 4 * 3), ConsumerOptions::new(), produce).await
}

async fn paced(run: &Rc<Run>, pairs: usize, in_flight: usize, rate: u64) -> Result<Window> {
    let pacer = Rc::new(Pacer::default());
    let produce = |stream: Rc<Stream>, producer| {
        let pacer = pacer.clone();
        async move { pacer.produce(&stream.run, &producer, in_flight).await }
    };
    tokio::select! {
        window = drive(run, pairs, (u64::MAX, 0), ConsumerOptions::new(), produce) => window,
        error = pacer.tick(run, rate) => Err(error),
    }
}

/// Non-persistent messages from one producer to one consumer, neither acknowledged.
pub async fn presettled(run: &Rc<Run>) -> Result<Window> {
    let produce =
        |stream: Rc<Stream>, producer| async move { stream.send_presettled(&producer).await };
    drive(run, 1, (MAX_GAP, RESUME_GAP), ConsumerOptions::new().presettled(true), produce).await
}

async fn drive<Producing: Future<Output = Result<()>> + 'static>(
    run: &Rc<Run>,
    pairs: usize,
    gaps: (u64, u64),
    options: ConsumerOptions,
    produce: impl Fn(Rc<Stream>, Producer) -> Producing,
) -> Result<Window> {
    let stream = Rc::new(Stream { run: run.clone(), gaps, gap_narrowed: Notify::new() });
    let (queue, options) = (&run.queues.work, options.prefetch(PREFETCH));
    let mut clients: Vec<Client> = Vec::new();
    let mut links = Vec::new();
    for _ in 0..pairs {
        let (sending, receiving) = (run.connect().await?, run.connect_consumer().await?);
        let producer = sending.producer(queue).await?;
        links.push((producer, receiving.consumer_with(queue, options.clone()).await?));
        clients.extend([sending, receiving]);
    }

    let (mut producers, mut consumers) = (Tasks::new(), Tasks::new());
    for (producer, consumer) in &links {
        producers.spawn_local(produce(stream.clone(), producer.clone()));
        consumers.spawn_local(stream.clone().consume(consumer.clone()));
    }
    let timed = async {
        let window = run.time(producers).await?;
        stream.until_gap_is_at_most(0).await;
        Result::Ok(window)
    };
    let window = tokio::select! {
        window = timed => window?,
        Err(error) = join(&mut consumers) => return Err(error),
    };

    consumers.shutdown().await;
    tokio::time::sleep(ACKNOWLEDGEMENT_GRACE).await;
    for client in clients {
        client.close().await?;
    }
    run.sweep(queue, &run.ledger, false).await?;
    Ok(window)
}

impl Stream {
    async fn put_confirmed(&self, producer: &Producer, in_flight: usize) -> Result<()> {
        let mut pending = VecDeque::with_capacity(in_flight);
        loop {
            while pending.len() < in_flight && !self.run.is_stopping() && !self.is_far_ahead() {
                pending.push_back(producer.start_put(self.run.ledger.issue()).await?);
            }
            match pending.pop_front() {
                Some(oldest) => oldest.await.map(|_| self.run.count_confirmed())?,
                None if self.run.is_stopping() => return Ok(()),
                None => self.until_gap_is_at_most(self.gaps.1).await,
            }
        }
    }

    async fn send_presettled(&self, producer: &Producer) -> Result<()> {
        while !self.run.is_stopping() {
            if self.is_far_ahead() {
                self.until_gap_is_at_most(self.gaps.1).await;
            }
            producer.send_presettled(self.run.ledger.issue()).await?;
            self.run.count_confirmed();
        }
        Ok(())
    }

    async fn consume(self: Rc<Self>, consumer: Consumer) -> Result<()> {
        loop {
            let delivery = consumer.next().await?;
            self.run.ledger.receive(&delivery)?;
            delivery.ack();
            if [0, self.gaps.1].contains(&self.run.ledger.outstanding()) {
                self.gap_narrowed.notify_waiters();
            }
        }
    }

    fn is_far_ahead(&self) -> bool {
        self.run.ledger.outstanding() >= self.gaps.0
    }

    async fn until_gap_is_at_most(&self, gap: u64) {
        while self.run.ledger.outstanding() > gap {
            self.gap_narrowed.notified().await;
        }
    }
}
