//! `baton dlq retry` and `baton dlq forward`.

use std::collections::BTreeMap;

use baton_client::Client;
use baton_compat::dlq::Target;
use clap::Args;
use serde_json::json;

use super::Choice;
use super::sweep::{Sweep, Wanted, survey};
use crate::arguments::{parse_count, parse_not_blank};
use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::output::counted;
use crate::signals::Signals;

#[derive(Args)]
pub struct Retry {
    #[command(flatten)]
    choice: Choice,
    /// Only the first N letters
    #[arg(long, short = 'n', value_name = "N", value_parser = parse_count)]
    count: Option<u64>,
}

#[derive(Args)]
pub struct Forward {
    /// A queue, queue://MANAGER/QUEUE or topic://NAME
    #[arg(long, value_name = "TARGET", value_parser = parse_not_blank)]
    to: String,
    /// Remove the properties that give the reason and source
    #[arg(long)]
    no_header: bool,
    #[command(flatten)]
    letters: Retry,
}

#[derive(Default)]
struct Tally {
    chosen: u64,
    moved: u64,
    /// How many stay for each cause.
    left: BTreeMap<String, u64>,
}

impl Forward {
    pub async fn run(self, context: &Context) -> Outcome {
        self.letters.resend(context, Some(&self)).await
    }
}

impl Retry {
    pub async fn run(self, context: &Context) -> Outcome {
        self.resend(context, None).await
    }

    async fn resend(&self, context: &Context, forward: Option<&Forward>) -> Outcome {
        let mut tally = Tally::default();
        let verb = if forward.is_some() { "Forwarded" } else { "Retried" };
        let moving = context.with_reconnecting_client(async |client| {
            let (mut queues, local) = (self.choice.queues(client).await?, client.manager_name());
            // Letters may be gathered from one dead-letter queue on the other.
            if let Some(forward) = forward.filter(|_| queues.len() > 1) {
                queues.retain(|it| Target::Queue(it.clone()) != Target::of(&forward.to, &local));
            }
            for queue in queues {
                self.resend_from(client, &queue, forward, &mut tally).await?;
            }
            Ok(())
        });
        let outcome = moving.await;
        let summary = format!("{verb} {}.", counted(tally.moved, "dead letter"));
        outcome.map_err(|failure| failure.noting(&summary))?;

        let stayed: u64 = tally.left.values().sum();
        let causes: Vec<_> = tally
            .left
            .iter()
            .map(|(cause, count)| json!({ "count": count, "cause": cause }))
            .collect();
        let report = json!({ "moved": tally.moved, "left": stayed, "causes": causes });
        context.print(&report, || summary)?;
        let mut failures = tally.left.iter().map(|(cause, count)| {
            Failure::new(format_args!("left {}: {cause}", counted(*count, "dead letter")))
        });
        let last = failures.next_back();
        failures.for_each(|failure| _ = failure.report());
        last.map_or(Ok(()), Err)
    }

    async fn resend_from(
        &self,
        client: &Client,
        queue: &str,
        forward: Option<&Forward>,
        tally: &mut Tally,
    ) -> Outcome {
        let (selector, local) = (self.choice.selection.text(), client.manager_name());
        let mut wanted = Wanted::new();
        let browser = survey(client, queue, selector, |print, letter| {
            if letter.is_some()
                && self.choice.includes(letter.as_ref())
                && Some(tally.chosen) != self.count
            {
                tally.chosen += 1;
                *wanted.entry(print).or_default() += 1;
            }
        });
        browser.await?.close().await?;
        if wanted.is_empty() {
            return Ok(());
        }
        let mut sweep = Sweep::begin(client, queue, selector, wanted).await?;
        let mut signals = Signals::catch()?;
        loop {
            let next = tokio::select! {
                biased;
                () = signals.next() => return Err(Failure::new("stopped by a signal")),
                next = sweep.next() => next?,
            };
            let Some((_, letter)) = next else { break };
            let attempt = match (forward, letter.origin(&local)) {
                (Some(Forward { to, no_header, .. }), _) => {
                    sweep.move_to(&Target::of(to, &local), !no_header).await?
                }
                (None, Ok(source)) => sweep.move_to(&source, false).await?,
                (None, Err(refusal)) => Err(refusal),
            };
            match attempt {
                Ok(()) => tally.moved += 1,
                Err(refusal) => *tally.left.entry(refusal.to_string()).or_default() += 1,
            }
        }
        if sweep.unmet() > 0 {
            let cause = format!(
                "{queue} did not give them: another consumer has them, or they lie behind more \
                 messages than one consumer may hold"
            );
            tally.left.insert(cause, sweep.unmet());
        }
        Ok(sweep.end().await?)
    }
}
