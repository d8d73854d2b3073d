//! What is done with each message, inside its unit of work.

use std::ffi::OsString;
use std::fmt::Display;
use std::time::Duration;

use baton_client::{BodyKind, Client, Download, Error, Message, Producer, ReasonCode, UnitOfWork};

use super::command::{Invocation, Output};
use super::{Consume, Shutdown};
use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::output::{Layout, Printer};
use crate::progress::Progress;
use crate::put::text_or_bytes;
use crate::spool::Spool;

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
        mut message: Download,
        token_data: Option<&str>,
    ) -> Outcome {
        match self.act(unit, &mut message, token_data).await {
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
        download: &mut Download,
        token_data: Option<&str>,
    ) -> Outcome<Outcome> {
        if !matches!(self.action, Action::Forward)
            && download.kind() == BodyKind::Other
            && let Err(error) = download.gather().await
        {
            return Ok(Err(error.into()));
        }
        let put = match (&self.action, &self.output) {
            (Action::Print(layout), _) => return print(*layout, download).await,
            (Action::Forward, None) => unreachable!("forwarding is chosen by having an output"),
            (Action::Forward, Some(to)) => {
                if download.whole().is_none() {
                    let length = download.expected_length();
                    download.on_progress(Progress::new("Moving").observer(length));
                }
                unit.forward(to, download).await
            }
            (Action::Run(command), to) => {
                let message = download.head().clone();
                let invocation =
                    Invocation { command, queue: &self.queue, message: &message, token_data };
                let ran = tokio::select! {
                    ran = invocation.run(download, to.is_some()) => ran?,
                    error = unit.lost() => {
                        return Ok(Err(Failure::from(error).noting("The command was killed.")));
                    }
                };
                match (ran, to) {
                    (Err(failure), _) => return Ok(Err(failure)),
                    (Ok(_), None) => return Ok(Ok(())),
                    (Ok(Output::Short(output)), Some(to)) => {
                        let body = text_or_bytes(output).body().clone();
                        unit.put_checked(to, message.with_body(body)).await
                    }
                    (Ok(Output::Long(output)), Some(to)) => {
                        unit.put_stream(to, output.upload()?.with_head(message)).await
                    }
                }
            }
        };
        match put {
            // Trying again would run up a healthy message's backouts, and dead-letter it.
            Err(error) if OUTPUT_FAULTS.contains(&error.reason_code()) => Err(error.into()),
            put => Ok(put.map_err(Failure::from)),
        }
    }
}

/// A long body is printed only once all of it has come: the worker outlives a lost connection,
/// so nothing would tell the reader of a part.
async fn print(layout: Layout, download: &mut Download) -> Outcome<Outcome> {
    let spool = match download.whole() {
        Some(_) => None,
        None => match Spool::of_download(download).await? {
            Ok(spool) => Some(spool),
            Err(error) => return Ok(Err(error.into())),
        },
    };
    print_whole(layout, download.head().clone(), spool).await.map(Ok)
}

/// Prints on another thread, so that signals are heard while a reader stalls.
async fn print_whole(layout: Layout, message: Message, long_body: Option<Spool>) -> Outcome {
    let printing = tokio::task::spawn_blocking(move || {
        let mut printer = Printer::new(layout, None);
        match long_body {
            Some(body) => printer.write_spooled(&message, &body)?,
            None => printer.write(&message)?,
        }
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
    tracing::warn!(name: "BTN1121", "backed out: {why}");
}

pub fn log_doubt(why: &dyn Display) {
    tracing::warn!(name: "BTN1122", "the message comes again unless it was committed: {why}");
}
