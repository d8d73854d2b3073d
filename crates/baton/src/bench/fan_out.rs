//! One publisher and many subscribers: scenario D.

use std::cell::Cell;
use std::rc::Rc;

use baton_client::{Client, Consumer, ConsumerOptions, Producer};
use tokio::sync::Notify;

use super::Result;
use super::run::{Run, Tasks, Window, join};
use super::stream::{MAX_GAP, PREFETCH, RESUME_GAP};

struct FanOut {
    run: Rc<Run>,
    /// How many publications each subscriber has had. The ledger counts those that all have.
    counts: Vec<Cell<u64>>,
    /// Tells its one waiter that the slowest is [`RESUME_GAP`] behind, or not at all.
    gap_narrowed: Notify,
}

/// Non-persistent publications, which nobody acknowledges.
pub async fn publish_to(run: &Rc<Run>, subscribers: usize) -> Result<Window> {
    let counts = vec![Cell::new(0); subscribers];
    let fan_out = Rc::new(FanOut { run: run.clone(), counts, gap_narrowed: Notify::new() });
    let (mut clients, mut consumers) = (Vec::new(), Tasks::new());
    for index in 0..subscribers {
        let client = run.connect().await?;
        let consumer = subscribe(run, &client, index).await?;
        consumers.spawn_local(fan_out.clone().consume(index, consumer));
        clients.push(client);
    }
    let client = run.connect().await?;
    let mut publishers = Tasks::new();
    publishers.spawn_local(fan_out.clone().publish(client.publisher(&run.queues.topic).await?));
    clients.push(client);

    let timed = async {
        let window = run.time(publishers).await?;
        fan_out.until_gap_is_at_most(0).await;
        Result::Ok(window)
    };
    let window = tokio::select! {
        window = timed => window?,
        Err(error) = join(&mut consumers) => return Err(error),
    };
    consumers.shutdown().await;
    for client in clients {
        client.close().await?;
    }
    Ok(window)
}

async fn subscribe(run: &Run, client: &Client, index: usize) -> baton_client::Result<Consumer> {
    let options = ConsumerOptions::new().presettled(true).prefetch(PREFETCH);
    match &run.queues.subscribers {
        Some(queues) => {
            client.consumer_with(&queues.replace("{}", &index.to_string()), options).await
        }
        None => client.subscribe_with(&run.queues.topic, options).await,
    }
}

impl FanOut {
    async fn publish(self: Rc<Self>, publisher: Producer) -> Result<()> {
        while !self.run.is_stopping() {
            if self.run.ledger.outstanding() >= MAX_GAP {
                self.until_gap_is_at_most(RESUME_GAP).await;
            }
            publisher.send_presettled(self.run.ledger.issue()).await?;
            self.run.count_confirmed();
        }
        Ok(())
    }

    async fn consume(self: Rc<Self>, index: usize, consumer: Consumer) -> Result<()> {
        let ledger = &self.run.ledger;
        loop {
            let delivery = consumer.next().await?;
            let (number, due) = (ledger.number_of(&delivery)?, self.counts[index].get());
            if number != due {
                return Err(format!("subscriber {index} got message {number}, not {due}").into());
            }
            self.counts[index].set(due + 1);
            if number == ledger.received() && self.counts.iter().all(|count| count.get() > number) {
                ledger.cross_off(number)?;
                if matches!(ledger.outstanding(), 0 | RESUME_GAP) {
                    self.gap_narrowed.notify_one();
                }
            }
        }
    }

    async fn until_gap_is_at_most(&self, gap: u64) {
        while self.run.ledger.outstanding() > gap {
            self.gap_narrowed.notified().await;
        }
    }
}
