//! What is done with each message, inside its unit of work.

use std::ffi::OsString;
use std::fmt::Display;
use std::time::Duration;

use baton_client::{Client, Consumer, Error, ErrorKind, Message, Producer, UnitOfWork, Wait};
use tokio::time::sleep;

use super::command::Invocation;
use super::{Consume, Shutdown};
use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::output::{Layout, Printer};
use crate::put::text_or_bytes;

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// A command that ends sooner than this is not worth watching over.
const WATCH_AFTER: Duration = Duration::from_millis(50);

pub struct Handler {
    queue: String,
    action: Action,
    output: Option<Producer>,
    shutdown: Shutdown,
    failures_in_a_row: u32,
    /// A failure that is this worker's and not the message's, so that going on cannot help.
    fatal: Option<Failure>,
}

enum Action {
    Print(Layout),
    Forward,
    Run {
        command: OsString,
        /// An empty temporary queue: a get on it ends only when its unit of work is lost.
        tripwire: Consumer,
    },
}

impl Handler {
    pub async fn open(
        options: &Consume,
        client: &Client,
        context: &Context,
        shutdown: &Shutdown,
    ) -> Result<Self, Error> {
        let output = match &options.output {
            Some(queue) => Some(client.producer(queue).await?),
            None => None,
        };
        let action = match options.exec.clone() {
            Some(command) => Action::Run { command, tripwire: client.temporary_queue().await? },
            None if output.is_some() => Action::Forward,
            None => Action::Print(if context.json { Layout::JsonLines } else { Layout::Lines }),
        };
        let (queue, shutdown) = (options.queue.clone(), shutdown.clone());
        Ok(Self { queue, action, output, shutdown, failures_in_a_row: 0, fatal: None })
    }

    /// After a failure, the unit is to be backed out.
    pub async fn handle(
        &mut self,
        unit: &UnitOfWork,
        message: &Message,
        token_data: Option<&str>,
    ) -> Outcome {
        let outcome = match self.act(unit, message, token_data).await {
            Ok(verdict) => verdict,
            Err(fatal) => {
                self.fatal = Some(fatal);
                self.shutdown.request();
                Err(Failure::new("the worker cannot go on"))
            }
        };
        self.failures_in_a_row =
            if outcome.is_ok() { 0 } else { self.failures_in_a_row.saturating_add(1) };
        outcome
    }

    /// Waits after repeated failures, so that a poison message does not spin.
    pub async fn pause(&self) {
        if let Some(doublings) = self.failures_in_a_row.checked_sub(2) {
            let time = FIRST_PAUSE.saturating_mul(2u32.saturating_pow(doublings));
            self.shutdown.or(sleep(time.min(LONGEST_PAUSE))).await;
        }
    }

    pub fn finish(self) -> Outcome {
        self.fatal.map_or(Ok(()), Err)
    }

    /// The outer failure is the worker's, and the inner one the message's.
    async fn act(
        &self,
        unit: &UnitOfWork,
        message: &Message,
        token_data: Option<&str>,
    ) -> Outcome<Outcome> {
        let result = match &self.action {
            Action::Print(layout) => return print(*layout, message.clone()).await.map(Ok),
            Action::Forward => message.clone(),
            Action::Run { command, tripwire } => {
                let invocation = Invocation { command, queue: &self.queue, message, token_data };
                let ran = tokio::select! {
                    ran = invocation.run(self.output.is_some()) => ran,
                    error = loss_of(unit, tripwire) => {
                        return Ok(Err(Failure::from(error).noting("The command was killed.")));
                    }
                };
                match ran.map_err(Failure::cannot("run the command"))? {
                    Ok(output) => message.clone().with_body(text_or_bytes(output).body().clone()),
                    Err(failure) => return Ok(Err(failure)),
                }
            }
        };
        Ok(match &self.output {
            Some(output) => unit.put_checked(output, result).await.map_err(Failure::from),
            None => Ok(()),
        })
    }
}

/// Prints on another thread, so that signals are heard while a reader stalls.
async fn print(layout: Layout, message: Message) -> Outcome {
    let printing = tokio::task::spawn_blocking(move || {
        let mut printer = Printer::new(layout, None);
        printer.write(&message)?;
        printer.finish()
    });
    printing.await.map_err(Failure::new)?
}

async fn loss_of(unit: &UnitOfWork, tripwire: &Consumer) -> Error {
    loop {
        sleep(WATCH_AFTER).await;
        // A quiescing broker refuses the get, but still lets the unit commit.
        if let Err(error) = unit.get(tripwire, Wait::Forever).await
            && error.kind() == ErrorKind::BackedOut
        {
            return error;
        }
    }
}

pub fn log_backout(why: &dyn Display) {
    tracing::warn!("backed out: {why}");
}

pub fn log_doubt(why: &Error) {
    tracing::warn!("the message comes again unless it was committed: {why}");
}
