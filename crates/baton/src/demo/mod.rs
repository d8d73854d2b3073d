//! `baton demo`: strict order through crashes, shown on a temporary broker.

mod checks;
mod stage;

use std::time::{Duration, Instant};

use baton_client::token::{self, WorkerState};
use baton_client::{Client, Reconnect};
use serde::Serialize;

use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::output::{self, Table};
use crate::signals::Signals;
use checks::Check;
use stage::Stage;

const INPUT: &str = "DEMO.IN";
const OUTPUT: &str = "DEMO.OUT";
const TOKENS: &str = "DEMO.TOKEN";
const WORKERS: u64 = 3;
const KILLS: u64 = 9;
/// Every third kill is the broker's.
const BROKER_TURN: u64 = 3;
const MESSAGES_PER_KILL: u64 = 20;
const MESSAGES: u64 = (KILLS + 1) * MESSAGES_PER_KILL;
/// The longest that the workers may take from one kill to the next.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Default, Serialize)]
struct Report {
    passed: bool,
    messages: u64,
    workers: u64,
    worker_kills: u64,
    broker_kills: u64,
    elapsed_ms: u64,
    checks: Vec<Check>,
}

pub async fn run(context: &Context) -> Outcome {
    let mut signals = Signals::catch()?;
    let mut stage = Stage::new()?;
    let performed = tokio::select! {
        report = perform(&mut stage, context) => report,
        () = signals.next() => Err(Failure::new("the demo was interrupted")),
    };
    let cleared = stage.clear().await;
    let report = performed?;
    context.print(&report, || describe(&report))?;
    if report.passed { cleared } else { Err(Failure::new("a check of the demo failed")) }
}

async fn perform(stage: &mut Stage, context: &Context) -> Outcome<Report> {
    let narrate = |line: String| if context.json { Ok(()) } else { output::print(&line) };
    let started = Instant::now();
    let mut report = Report { messages: MESSAGES, workers: WORKERS, ..Report::default() };

    let mut client = start_broker(stage).await?;
    fill_queues(&client).await?;
    narrate(format!(
        "A temporary broker at {} has the numbers 1 to {MESSAGES} on {INPUT}.\n\
         {WORKERS} worker processes share one token, and each runs:\n  \
         baton consume {INPUT} --token {TOKENS} --exec cat --to {OUTPUT}\n",
        stage.url()
    ))?;
    for _ in 0..WORKERS {
        stage.add_worker()?;
    }
    for kill in 1..=KILLS {
        let moved = await_progress(stage, &client, kill * MESSAGES_PER_KILL).await?;
        let victim = if kill % BROKER_TURN == 0 {
            client = start_broker(stage).await?;
            report.broker_kills += 1;
            "the broker"
        } else {
            stage.replace_worker(token_holder(&client).await?).await?;
            report.worker_kills += 1;
            "a worker"
        };
        narrate(format!("{moved:>5} moved: kill -9 {victim}, and start it again"))?;
    }
    await_progress(stage, &client, MESSAGES).await?;
    report.checks = checks::run(&client).await?;
    report.passed = report.checks.iter().all(|check| check.passed);
    report.elapsed_ms = started.elapsed().as_millis() as u64;
    Ok(report)
}

async fn start_broker(stage: &mut Stage) -> Outcome<Client> {
    stage.replace_broker().await?;
    Ok(Client::builder(&stage.url()).reconnect(Reconnect::OFF).connect().await?)
}

async fn fill_queues(client: &Client) -> Outcome {
    token::init(client, TOKENS, 1, "").await?;
    let unit = client.begin().await?;
    for number in 1..=MESSAGES {
        unit.put(INPUT, number.to_string()).await?;
    }
    Ok(unit.commit().await.into_result()?)
}

/// Waits until `target` messages have left the input, and tells how many have.
async fn await_progress(stage: &mut Stage, client: &Client, target: u64) -> Outcome<u64> {
    let deadline = Instant::now() + PATIENCE;
    loop {
        let moved = MESSAGES.saturating_sub(client.admin().queue_show(INPUT).await?.depth);
        if moved >= target {
            return Ok(moved);
        } else if Instant::now() > deadline {
            return Err(Failure::new(format_args!("the workers stalled after {moved} messages")));
        }
        stage.check_workers()?;
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

/// The process id of the worker whose death would matter most. Its client id ends with that.
async fn token_holder(client: &Client) -> Outcome<Option<u32>> {
    let workers = token::status(client, TOKENS).await?.workers;
    let holder = workers.iter().find(|worker| worker.state <= WorkerState::HoldingIdle);
    Ok(holder.and_then(|worker| worker.peer.client_id.rsplit('-').next()?.parse().ok()))
}

fn describe(report: &Report) -> String {
    let mut table = Table::new(["CHECK", "RESULT", "FOUND"]);
    for Check { name, passed, found } in &report.checks {
        table.row([name, &if *passed { "ok" } else { "FAILED" }, found]);
    }
    format!(
        "\n{}\n\n{} in {:.1} s, through {} kills of a worker and {} of the broker.",
        table.render(),
        if report.passed { "Passed" } else { "Failed" },
        report.elapsed_ms as f64 / 1000.0,
        report.worker_kills,
        report.broker_kills,
    )
}
