//! One run of one scenario: the warm-up, the timed window and the final check.

use std::cell::Cell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use baton_client::{Client, ClientBuilder, ConsumerOptions, Reconnect};
use serde::Serialize;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::ledger::Ledger;
use super::queues::Queues;
use super::scenario::Scenario;
use super::stopwatch::Latency;
use super::{Result, fan_out, stream, units};

/// A run fails once no message has been sent or received for this long.
const PATIENCE: Duration = Duration::from_secs(15);
/// A queue counts as empty after this silence, since not every broker answers a drain.
const SILENCE: Duration = Duration::from_millis(100);

pub struct Settings {
    pub broker: ClientBuilder,
    pub consumers_broker: ClientBuilder,
    pub max_gap: Option<u64>,
    pub size: usize,
    pub warmup: Duration,
    pub duration: Duration,
    pub marks: bool,
    pub times_messages: bool,
    /// Messages a second, if the producers are paced.
    pub rate: Option<u64>,
    pub allows_overtaking: bool,
}

#[derive(Serialize)]
pub struct Measurement {
    pub scenario: Scenario,
    /// Messages a second.
    pub rate: f64,
    /// Messages completed within the timed window.
    pub messages: u64,
    /// The timed window's real length.
    pub seconds: f64,
    /// Messages of the whole run, each of which arrived exactly once.
    pub checked: u64,
    /// Those that came before an earlier one, where the scenario is about order.
    pub overtakes: u64,
    pub size: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub latency: Option<Latency>,
}

pub struct Window {
    messages: u64,
    length: Duration,
}

/// What a run's clients share.
pub struct Run {
    pub settings: Settings,
    pub queues: Queues,
    pub ledger: Ledger,
    /// Puts or commits that the broker has confirmed. Pre-settled puts count when sent.
    confirmed: Cell<u64>,
    is_stopping: Cell<bool>,
}

pub type Tasks = JoinSet<Result<()>>;

pub async fn measure(
    scenario: Scenario,
    settings: Settings,
    queues: Queues,
) -> Result<Measurement> {
    let mut ledger = Ledger::new(settings.size, !matches!(scenario, Scenario::C | Scenario::D));
    ledger.stopwatch = settings.times_messages.then(Default::default);
    let (confirmed, is_stopping) = Default::default();
    let run = Rc::new(Run { settings, queues, ledger, confirmed, is_stopping });
    let load = async {
        match scenario {
            Scenario::A => stream::confirmed(&run, 1, 1).await,
            Scenario::B => stream::confirmed(&run, 4, 256).await,
            Scenario::C => stream::presettled(&run).await,
            Scenario::D => fan_out::publish_to(&run, 10).await,
            Scenario::E1 => units::get_put_commit(&run, 1).await,
            Scenario::E8 => units::get_put_commit(&run, 8).await,
            Scenario::T => units::token_pattern(&run, 3).await,
            Scenario::S => units::strict_order(&run, 3).await,
        }
    };
    let Window { messages, length } = tokio::select! {
        window = load => window?,
        stall = run.until_stalled() => return Err(stall.into()),
    };
    let (seconds, checked) = (length.as_secs_f64(), run.ledger.received());
    let (rate, size) = (messages as f64 / seconds, run.settings.size);
    let overtakes = run.ledger.overtakes();
    if overtakes > 0 && !run.settings.allows_overtaking {
        return Err(format!("{overtakes} of {checked} messages overtook an earlier one").into());
    }
    let latency = run.ledger.stopwatch.as_ref().and_then(|watch| watch.borrow().latency());
    Ok(Measurement { scenario, rate, messages, seconds, checked, overtakes, size, latency })
}

/// A connection on this thread, which waits out no outage.
pub async fn connect(broker: &ClientBuilder) -> Result<Client> {
    // A client that never reconnects would not number its puts and commits, as applications do.
    let once = Reconnect::for_at_most(Duration::ZERO);
    let builder = broker.clone().on_current_runtime(true).reconnect(once);
    Ok(builder.idle_timeout(PATIENCE * 2).connect().await?)
}

/// Waits for every task, or for the first to fail.
pub async fn join(tasks: &mut Tasks) -> Result<()> {
    while let Some(ended) = tasks.join_next().await {
        ended??;
    }
    Ok(())
}

impl Run {
    pub async fn connect(&self) -> Result<Client> {
        connect(&self.settings.broker).await
    }

    pub async fn connect_consumer(&self) -> Result<Client> {
        connect(&self.settings.consumers_broker).await
    }

    pub fn count_confirmed(&self) {
        self.confirmed.set(self.confirmed.get() + 1);
    }

    pub fn is_stopping(&self) -> bool {
        self.is_stopping.get()
    }

    /// Times the window while the tasks work, then stops them and waits for them.
    pub async fn time(&self, mut tasks: Tasks) -> Result<Window> {
        let timing = async {
            sleep(self.settings.warmup).await;
            let (opened, before) = self.mark("window opens");
            sleep(self.settings.duration).await;
            let (closed, after) = self.mark("window closes");
            self.is_stopping.set(true);
            Ok(Window { messages: after - before, length: closed - opened })
        };
        Ok(tokio::try_join!(timing, join(&mut tasks))?.0)
    }

    /// The time, and how many messages have been both confirmed and consumed.
    fn mark(&self, event: &str) -> (Instant, u64) {
        if self.settings.marks {
            eprintln!("{event}");
        }
        self.ledger.with_stopwatch(|watch, now| watch.mark(now));
        (Instant::now(), self.confirmed.get().min(self.ledger.received()))
    }

    /// Takes what the ledger says is left on a queue, and checks that there is nothing more.
    ///
    /// The run's other connections have closed, so a lost acknowledgement shows as a repeat.
    pub async fn sweep(&self, queue: &str, ledger: &Ledger, in_order: bool) -> Result<()> {
        let client = self.connect_consumer().await?;
        let consumer = client.consumer_with(queue, ConsumerOptions::new().prefetch(256)).await?;
        loop {
            let next = consumer.next();
            let delivery = match ledger.outstanding() {
                0 => match timeout(SILENCE, next).await {
                    Ok(unexpected) => unexpected?,
                    Err(_) => break,
                },
                _ => next.await?,
            };
            match in_order {
                true => ledger.receive_in_order(&delivery)?,
                false => ledger.receive(&delivery).map(drop)?,
            }
            delivery.ack();
        }
        Ok(client.close().await?)
    }

    async fn until_stalled(&self) -> String {
        let progress = || (self.ledger.issued(), self.ledger.received());
        loop {
            let before = progress();
            sleep(PATIENCE).await;
            if progress() == before {
                let (sent, received) = before;
                return format!(
                    "messages were lost or the broker stalled: nothing moved for {PATIENCE:?}, \
                     with {sent} sent and {received} received"
                );
            }
        }
    }
}
