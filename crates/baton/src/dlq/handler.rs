//! `baton dlq run`: the handler of a rules table.

use std::collections::{HashMap, VecDeque};
use std::path::PathBuf;
use std::time::Duration;

use baton_client::{Browser, Client, Error, ErrorKind, ReasonCode, Refusal};
use baton_compat::dlq::{Action, Letter, Rule, Table, Target, Wait, reason_text};
use baton_model::refusal::Printable;
use clap::Args;
use serde::Serialize;
use serde_json::json;
use tokio::time::{Instant, sleep, sleep_until};

use super::dead_letter_queues;
use super::sweep::{Sweep, Wanted, survey};
use crate::context::Context;
use crate::estate::Encoding;
use crate::failure::{Failure, Outcome};
use crate::output;
use crate::signals::Signals;

/// A browser misses letters that come back from another consumer, so the queue is read again.
const RESCAN: Duration = Duration::from_secs(60);
/// The pause before looking again for a letter that could not be got.
const UNMET_PAUSE: Duration = Duration::from_secs(5);

#[derive(Args)]
pub struct Run {
    /// The queue to handle [default: the table's INPUTQ, or the dead-letter queue]
    queue: Option<String>,
    /// The queue manager's name [default: the table's INPUTQM]
    manager: Option<String>,
    /// Read the rules table from this file instead of standard input
    #[arg(long, short, alias = "rules", value_name = "FILE")]
    file: Option<PathBuf>,
    /// Only check the table, and print it with its defaults
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    encoding: Encoding,
}

/// How far one message has come through the table.
#[derive(Clone, Copy)]
struct Progress {
    rule: usize,
    /// The failed attempts under that rule.
    attempts: u32,
    /// When it is next tried, if ever.
    due: Option<Instant>,
    /// It was due, but could not be got.
    is_unmet: bool,
}

#[derive(Default, Serialize)]
struct Totals {
    retried: u64,
    forwarded: u64,
    discarded: u64,
    left: usize,
}

struct Handler<'a> {
    client: &'a Client,
    table: &'a Table,
    queue: String,
    local: String,
    prints_json: bool,
    signals: Signals,
    is_stopped: bool,
    /// By fingerprint, and then in the queue's order.
    known: HashMap<u64, VecDeque<Progress>>,
    totals: Totals,
}

impl Run {
    pub async fn run(self, context: &Context) -> Outcome {
        let source = self.encoding.read(self.file.as_deref())?;
        let table = Table::parse(&source.text).map_err(|faults| {
            faults.iter().for_each(|it| _ = Failure::new(it.in_file(&source.name)).report());
            Failure::new("the rules table is not valid, so no message was handled")
        })?;
        if self.check {
            let text = table.to_string();
            let lines: Vec<_> = text.lines().map(|line| Printable(line).to_string()).collect();
            return context.print(&lines, || lines.join("\n"));
        }
        let given = |name: &Option<String>| name.clone().filter(|name| !name.trim().is_empty());
        let manager = given(&self.manager).or(given(&table.manager));
        // A table must not lead away from the queue manager that --qmgr names.
        let to_find = manager.as_deref().filter(|_| !context.target.has_manager_name());
        let context = context.for_manager(to_find, false);
        let handling = context.with_reconnecting_client(async |client| {
            let local = client.manager_name();
            if let Some(name) = manager.as_ref().filter(|it| **it != local) {
                let cause = format!("the queue manager that answered is {local}");
                let refusal = Refusal::new(ReasonCode::Q_MGR_NAME_ERROR, name, cause);
                return Err(refusal.with_remedy("Name its address with --url.").into());
            }
            let queue = match given(&self.queue).or(given(&table.queue)) {
                Some(queue) => queue,
                None => dead_letter_queues(client).await?.remove(0),
            };
            let (signals, prints_json, table) = (Signals::catch()?, context.json, &table);
            let (is_stopped, known, totals) = Default::default();
            let handler = Handler {
                client,
                table,
                queue,
                local,
                prints_json,
                signals,
                is_stopped,
                known,
                totals,
            };
            handler.run().await
        });
        handling.await
    }
}

impl Handler<'_> {
    async fn run(mut self) -> Outcome {
        let mut busy_at = Instant::now();
        let outcome = loop {
            match self.round(&mut busy_at).await {
                Ok(true) if !self.is_stopped => {}
                Ok(_) => break Ok(()),
                Err(error) if is_outage(&error) => {
                    // Until the old queue manager has gone, it would only refuse again.
                    tokio::select! {
                        () = sleep(Duration::from_millis(200)) => {}
                        () = self.signals.next() => break Ok(()),
                    }
                    if let Err(error) = self.client.connected().await {
                        break Err(error);
                    }
                }
                Err(error) => break Err(error),
            }
        };
        self.totals.left = self.known.values().map(VecDeque::len).sum();
        let Totals { retried, forwarded, discarded, left } = self.totals;
        let queue = Printable(&self.queue);
        let summary = format!(
            "Retried {retried}, forwarded {forwarded} and discarded {discarded}; {left} left on {queue}."
        );
        outcome.map_err(|error| Failure::from(error).noting(&summary))?;
        output::print(&if self.prints_json { json!(self.totals).to_string() } else { summary })
    }

    /// Handles what is due, or else waits. Gives false when the table says to end.
    async fn round(&mut self, busy_at: &mut Instant) -> Result<bool, Error> {
        let started = Instant::now();
        let mut browser = self.survey().await?;
        let (now, cost) = (Instant::now(), started.elapsed());
        let is_due = |it: &Progress| it.due.is_some_and(|due| due <= now);
        let due = self.known.iter().filter(|(_, all)| all.iter().any(is_due));
        let wanted: Wanted = due.map(|(print, all)| (*print, all.len())).collect();
        if !wanted.is_empty() {
            browser.close().await?;
            if self.sweep(wanted, now).await? {
                *busy_at = Instant::now();
            }
            return Ok(true);
        }
        let all = || self.known.values().flatten();
        let has_work = all().any(|it| it.due.is_some() && !it.is_unmet);
        let end = match self.table.wait {
            Wait::Seconds(seconds) if !has_work => {
                Some(*busy_at + Duration::from_secs(seconds.into()))
            }
            _ => None,
        };
        if end.is_some_and(|end| end <= now) {
            return Ok(false);
        }
        let wake = all().filter_map(|it| it.due).chain(end).fold(now + RESCAN, Instant::min);
        tokio::select! {
            () = self.signals.next() => self.is_stopped = true,
            () = sleep_until(wake) => {}
            arrival = browser.get_stream(baton_client::Wait::Forever) => {
                drop(arrival?);
                // A long queue is not read without pause while letters trickle in.
                sleep(cost).await;
                *busy_at = Instant::now();
            }
        }
        Ok(true)
    }

    /// Brings what is known into line with the queue.
    async fn survey(&mut self) -> Result<Browser, Error> {
        let (mut present, now) = (HashMap::<u64, (usize, Progress)>::new(), Instant::now());
        let surveying = survey(self.client, &self.queue, "", |print, letter| {
            let fresh = || {
                let rule = letter.and_then(|letter| self.next_rule(&letter, 0));
                let due = rule.map(|_| now);
                (0, Progress { rule: rule.unwrap_or(0), attempts: 0, due, is_unmet: false })
            };
            present.entry(print).or_insert_with(fresh).0 += 1;
        });
        let browser = surveying.await?;
        self.known.retain(|print, _| present.contains_key(print));
        for (print, (count, fresh)) in present {
            let all = self.known.entry(print).or_default();
            all.drain(..all.len().saturating_sub(count));
            all.resize(count, fresh);
        }
        Ok(browser)
    }

    /// The first rule from `start` on that matches, unless it says to ignore the letter.
    fn next_rule(&self, letter: &Letter, start: usize) -> Option<usize> {
        let rules = &self.table.rules;
        let found = (start..rules.len()).find(|index| rules[*index].matches(letter, &self.local));
        found.filter(|index| rules[*index].action != Action::Ignore)
    }

    /// Tries the letters that are due by `now`. Gives false if it could get none.
    async fn sweep(&mut self, wanted: Wanted, now: Instant) -> Result<bool, Error> {
        let mut sweep = Sweep::begin(self.client, &self.queue, "", wanted).await?;
        let mut has_tried = false;
        loop {
            let next = tokio::select! {
                biased;
                () = self.signals.next() => {
                    self.is_stopped = true;
                    None
                }
                next = sweep.next() => next?,
            };
            let Some((print, letter)) = next else { break };
            let Some(progress) = self.known.get_mut(&print).and_then(VecDeque::pop_front) else {
                continue;
            };
            let is_due = progress.due.is_some_and(|due| due <= now);
            has_tried |= is_due;
            let stays = if is_due {
                self.apply(&mut sweep, &letter, progress).await?
            } else {
                Some(progress)
            };
            self.known.entry(print).or_default().extend(stays);
        }
        for progress in self.known.values_mut().flatten() {
            if progress.due.is_some_and(|due| due <= now) {
                (progress.due, progress.is_unmet) = (Some(Instant::now() + UNMET_PAUSE), true);
            }
        }
        sweep.end().await.map(|()| has_tried)
    }

    /// Goes down the table until a rule succeeds or must wait. Gives the progress of a letter that
    /// stays.
    async fn apply(
        &mut self,
        sweep: &mut Sweep<'_>,
        letter: &Letter,
        progress: Progress,
    ) -> Result<Option<Progress>, Error> {
        let (mut index, mut attempts) = (progress.rule, progress.attempts);
        let due = loop {
            let rule = &self.table.rules[index];
            attempts += 1;
            if self.attempt(sweep, letter, rule, attempts).await? {
                return Ok(None);
            } else if attempts < rule.attempts {
                break Some(Instant::now() + Duration::from_secs(self.table.retry_interval.into()));
            }
            match self.next_rule(letter, index + 1) {
                Some(next) => (index, attempts) = (next, 0),
                None => break None,
            }
        };
        Ok(Some(Progress { rule: index, attempts, due, is_unmet: false }))
    }

    async fn attempt(
        &mut self,
        sweep: &mut Sweep<'_>,
        letter: &Letter,
        rule: &Rule,
        number: u32,
    ) -> Result<bool, Error> {
        let (verb, total, target) = match &rule.action {
            Action::Forward { queue, manager, .. } => {
                let target = letter.forwarding(queue, manager, &self.local);
                ("forward", &mut self.totals.forwarded, target.map(Some))
            }
            Action::Retry => {
                ("retry", &mut self.totals.retried, letter.origin(&self.local).map(Some))
            }
            _ => ("discard", &mut self.totals.discarded, Ok(None)),
        };
        // The next rule may discard the letter, and must not for another letter's fault.
        if number == rule.attempts
            && let Ok(Some(target)) = &target
        {
            sweep.forget_refusal(target);
        }
        let outcome = match (&rule.action, &target) {
            (_, Err(refusal)) => Err(refusal.clone()),
            (Action::Forward { keeps_header, .. }, Ok(Some(to))) => {
                sweep.move_to(to, *keeps_header).await?
            }
            (_, Ok(Some(source))) => sweep.move_to(source, false).await?,
            (_, Ok(None)) => sweep.discard().await?,
        };
        *total += u64::from(outcome.is_ok());
        let to = target.ok().flatten().as_ref().map(Target::to_string);
        let line = if self.prints_json {
            let (reason, refusal) = (letter.reason, outcome.as_ref().err());
            json!({
                "line": rule.line, "action": verb, "attempt": number, "reason": reason,
                "source": letter.source, "to": to, "refusal": refusal,
            })
            .to_string()
        } else {
            let to = to.map(|to| format!(" to {to}")).unwrap_or_default();
            let result = outcome.as_ref().map_or_else(
                |refusal| format!("attempt {number} of {} failed: {refusal}", rule.attempts),
                |()| "done".to_owned(),
            );
            let (line, reason, source) = (rule.line, reason_text(letter.reason), &letter.source);
            Printable(&format!("Line {line}: {reason} from {source}: {verb}{to}: {result}"))
                .to_string()
        };
        // The letters matter more than the log.
        let _ = output::print(&line);
        Ok(outcome.is_ok())
    }
}

fn is_outage(error: &Error) -> bool {
    let stopping = [ReasonCode::Q_MGR_QUIESCING, ReasonCode::Q_MGR_STOPPING];
    stopping.contains(&error.reason_code())
        || matches!(error.kind(), ErrorKind::Disconnected | ErrorKind::BackedOut)
}
