//! What is done with each message, inside its unit of work.

use std::ffi::OsString;
use std::fmt::Display;
use std::time::Duration;

use baton_client::{Client, Error, Message, Producer, ReasonCode, UnitOfWork};

use super::command::Invocation;
use super::{Consume, Shutdown};
use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::output::{Layout, Printer};
use crate::put::text_or_bytes;

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// Refusals that any message would get.
const OUTPUT_FAULTS: [ReasonCode; 5] = [
    ReasonCode::PUT_INHIBITED,
    ReasonCode::Q_DELETED,
    ReasonCode::Q_FULL,
    ReasonCode::Q_SPACE_NOT_AVAILABLE,
    ReasonCode::UNKNOWN_OBJECT_NAME,
];

pub struct Handler {
    queue: String,
    action: Action,
    output: Option<Producer>,
    shutdown: Shutdown,
    /// A failure that is this worker's and not the message's, so that going on cannot help.
    fatal: Option<Failure>,
}

enum Action {
    Print(Layout),
    Forward,
    Run(OsString),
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
            Some(command) => Action::Run(command),
            None if output.is_some() => Action::Forward,
            None => Action::Print(if context.json { Layout::JsonLines } else { Layout::Lines }),
        };
        let (queue, shutdown) = (options.queue.clone(), shutdown.clone());
        Ok(Self { queue, action, output, shutdown, fatal: None })
    }

    /// After a failure, the unit is to be backed out.
    pub async fn handle(
        &mut self,
        unit: &UnitOfWork,
        message: &Message,
        token_data: Option<&str>,
    ) -> Outcome {
        match self.act(unit, message, token_data).await {
            Ok(verdict) => verdict,
            Err(fatal) => {
                self.fatal = Some(fatal);
                self.shutdown.request();
                Err(Failure::new("the worker cannot go on"))
            }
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
            Action::Run(command) => {
                let invocation = Invocation { command, queue: &self.queue, message, token_data };
                let ran = tokio::select! {
                    ran = invocation.run(self.output.is_some()) => ran,
                    error = unit.lost() => {
                        return Ok(Err(Failure::from(error).noting("The command was killed.")));
                    }
                };
                match ran.map_err(Failure::cannot("run the command"))? {
                    Ok(output) => message.clone().with_body(text_or_bytes(output).body().clone()),
                    Err(failure) => return Ok(Err(failure)),
                }
            }
        };
        let Some(output) = &self.output else { return Ok(Ok(())) };
        match unit.put_checked(output, result).await {
            // Trying again would run up a healthy message's backouts, and dead-letter it.
            Err(error) if OUTPUT_FAULTS.contains(&error.reason_code()) => Err(error.into()),
            put => Ok(put.map_err(Failure::from)),
        }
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

/// Grows with repeated failures, so that a poison message does not spin.
pub fn pause_after(failures_in_a_row: u32) -> Duration {
    failures_in_a_row.checked_sub(2).map_or(Duration::ZERO, |doublings| {
        FIRST_PAUSE.saturating_mul(2u32.saturating_pow(doublings)).min(LONGEST_PAUSE)
    })
}

pub fn log_backout(why: &dyn Display) {
    tracing::warn!("backed out: {why}");
}

pub fn log_doubt(why: &dyn Display) {
    tracing::warn!("the message comes again unless it was committed: {why}");
}
