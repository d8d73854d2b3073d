//! `baton bench`: a load generator for any AMQP 1.0 broker, and the machine's physical limits.

mod backlog;
mod fan_out;
mod ledger;
mod limits;
mod pacer;
mod probe;
mod queues;
mod run;
mod scenario;
mod stopwatch;
mod stream;
mod units;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use baton_client::Client;
use clap::ValueEnum;
use tokio::task::LocalSet;

use crate::arguments::parse_count;
use crate::context::Context;
use backlog::{Fill, First};
use queues::Queues;
use run::{Measurement, Settings};
use scenario::Scenario;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

#[derive(clap::Args)]
pub struct Bench {
    #[command(subcommand)]
    command: Option<Command>,

    /// What to run [default: every scenario]
    #[arg(value_name = "SCENARIO", ignore_case = true)]
    scenarios: Vec<Scenario>,

    #[command(flatten)]
    context: Context,

    /// The length of the timed window
    #[arg(long, value_name = "SECONDS", default_value = "3", value_parser = window_length)]
    duration: Duration,

    /// How long the load runs before the timed window
    #[arg(long, value_name = "SECONDS", default_value = "1", value_parser = seconds)]
    warmup: Duration,

    /// The size of a message's body
    #[arg(long, global = true, value_name = "BYTES", default_value_t = 1024)]
    #[arg(value_parser = clap::value_parser!(u32).range(8..=1 << 20))]
    size: u32,

    /// Use these queues instead of creating some, as other brokers need
    ///
    /// `{}` stands for `work`, `token`, `strict` or `topic`, as in `/queues/bench.{}`. The queues
    /// must be empty, and must exist unless the broker creates them on first use. The one for S
    /// needs order=strict and turn=100.
    #[arg(long, value_name = "TEMPLATE", value_parser = template)]
    address: Option<String>,

    /// In D, read from these queues, which the broker fills from the topic, instead of subscribing
    ///
    /// `{}` stands for 0 to 9.
    #[arg(long, value_name = "TEMPLATE", value_parser = template, requires = "address")]
    subscriber_address: Option<String>,

    /// In A, B and C, consume on this other broker, which the producers' messages travel to
    #[arg(long, value_name = "URL", requires = "address")]
    consumer_url: Option<String>,

    /// In A and B, pause the producers while so many messages are sent and not yet consumed
    #[arg(long, value_name = "N", value_parser = parse_count)]
    max_gap: Option<u64>,

    /// In A and B, put so many messages a second, and time each from when it is due
    #[arg(long, value_name = "N", value_parser = parse_count, conflicts_with = "max_gap")]
    rate: Option<u64>,

    /// Also time each message from its put to its receipt
    #[arg(long)]
    latency: bool,

    /// Say on standard error when each timed window opens and closes, for a harness or profiler
    #[arg(long)]
    marks: bool,

    /// Count messages that come out of order, instead of failing
    #[arg(long)]
    allow_overtaking: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Measure the disk and the loopback network, and the rates that they allow
    Limits {
        /// A directory on the file system that holds the broker's data
        #[arg(long)]
        dir: PathBuf,
    },
    /// Build a backlog, and print how many messages have been confirmed
    Fill(Fill),
    /// Wait for a broker to start and deliver a message of that backlog, which stays queued
    First(First),
}

impl Bench {
    pub fn run(self) -> ExitCode {
        let size = self.size as usize;
        let result = match &self.command {
            Some(Command::Limits { dir }) => limits::report(dir, size, self.context.json),
            Some(Command::Fill(fill)) => {
                on_one_thread(async { fill.run(&self.context.builder()?, size).await })
            }
            Some(Command::First(first)) => {
                on_one_thread(async { first.run(&self.context.builder()?, size).await })
            }
            None => on_one_thread(self.run_scenarios()),
        };
        match result {
            Ok(()) => ExitCode::SUCCESS,
            Err(error) => {
                eprintln!("baton bench: {error}");
                ExitCode::FAILURE
            }
        }
    }

    async fn run_scenarios(&self) -> Result<()> {
        let scenarios = match self.scenarios.as_slice() {
            [] => Scenario::value_variants(),
            chosen => chosen,
        };
        let is_stream = |it: &Scenario| matches!(it, Scenario::A | Scenario::B | Scenario::C);
        if self.consumer_url.is_some() && !scenarios.iter().all(is_stream) {
            return Err("--consumer-url is only for scenarios A, B and C".into());
        }
        let is_paceable = |it: &Scenario| matches!(it, Scenario::A | Scenario::B);
        if self.rate.is_some() && !scenarios.iter().all(is_paceable) {
            return Err("--rate is only for scenarios A and B".into());
        }
        let mut measurements = Vec::new();
        for &scenario in scenarios {
            let measurement = self.measure(scenario).await;
            let measurement = measurement.map_err(|error| format!("{scenario}: {error}"))?;
            if !self.context.json {
                print_row(&measurement, measurements.is_empty())?;
            }
            measurements.push(measurement);
        }
        if self.context.json {
            writeln!(io::stdout(), "{}", serde_json::to_string_pretty(&measurements)?)?;
        }
        Ok(())
    }

    async fn measure(&self, scenario: Scenario) -> Result<Measurement> {
        let broker = self.context.builder()?;
        let settings = Settings {
            broker: broker.clone(),
            consumers_broker: self.consumer_url.as_deref().map_or(broker.clone(), Client::builder),
            max_gap: self.max_gap,
            size: self.size as usize,
            warmup: self.warmup,
            duration: self.duration,
            marks: self.marks,
            times_messages: self.latency || self.rate.is_some(),
            rate: self.rate,
            allows_overtaking: self.allow_overtaking,
        };
        if let Some(template) = &self.address {
            let subscribers = self.subscriber_address.clone();
            let queues = Queues { subscribers, ..Queues::from_template(template) };
            return run::measure(scenario, settings, queues).await;
        }
        let queues = Queues::unique();
        queues.create(&broker).await?;
        let measured = tokio::select! {
            measured = run::measure(scenario, settings, queues.clone()) => measured,
            Ok(()) = tokio::signal::ctrl_c() => Err("interrupted".into()),
        };
        let deleted = queues.delete(&broker).await;
        measured.and_then(|measurement| deleted.map(|()| measurement))
    }
}

/// One thread runs every client and connection, which leaves the other cores to the broker.
fn on_one_thread(load: impl Future<Output = Result<()>>) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    LocalSet::new().block_on(&runtime, load)
}

fn print_row(measurement: &Measurement, is_first: bool) -> io::Result<()> {
    let mut out = io::stdout();
    if is_first {
        writeln!(out, "{:<8}  {:>10}  {:>10}  LOAD", "SCENARIO", "MESSAGES/S", "CHECKED")?;
    }
    let Measurement { scenario, rate, checked, .. } = measurement;
    writeln!(out, "{scenario:<8}  {rate:>10.0}  {checked:>10}  {}", scenario.description())?;
    let Some(it) = &measurement.latency else { return Ok(()) };
    let [p50, p99, p999, worst] = [it.p50, it.p99, it.p999, it.worst].map(|seconds| seconds * 1e3);
    writeln!(out, "{:34}p50 {p50:.2} ms, p99 {p99:.2}, p99.9 {p999:.2}, worst {worst:.2}", "")
}

fn seconds(text: &str) -> std::result::Result<Duration, &'static str> {
    let number = text.parse().ok().filter(|number| (0.0..=86_400.0).contains(number));
    number.map(Duration::from_secs_f64).ok_or("expected a number of seconds, up to 86400")
}

fn window_length(text: &str) -> std::result::Result<Duration, &'static str> {
    let length = seconds(text)?;
    if length.is_zero() { Err("the window must be longer than zero") } else { Ok(length) }
}

fn template(text: &str) -> std::result::Result<String, &'static str> {
    if text.contains("{}") { Ok(text.to_owned()) } else { Err("the template must contain {}") }
}
