//! `baton load`.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::PathBuf;

use baton_client::{Client, Confirmation, Error, ErrorKind, Producer, ReasonCode, UnitOfWork};
use baton_compat::messages::{Fault, Loaded, Reader, has_dedup_id, without_properties};
use baton_model::attribute::QueueType;
use baton_model::limits::MAX_UNIT_MESSAGES;
use baton_model::refusal::Printable;
use baton_model::wire;
use clap::Args;
use serde_json::json;
use tokio::sync::mpsc;

use super::now;
use crate::arguments::parse_count;
use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::output::counted;
use crate::signals::Signals;

const MAX_UNCONFIRMED: usize = 1024;
const MAX_WARNINGS: u64 = 20;

#[derive(Args)]
#[command(after_help = "The format is told from the file. It is loaded all or not at all if it \
fits in one unit of work; otherwise a failure says how many messages were loaded.

Examples:
  baton load ORDERS --file orders.txt
  baton load ORDERS --file orders.jsonl --batch 1000 --skip 52000")]
pub struct Load {
    /// The queue to put on
    queue: String,
    /// Read this file instead of standard input
    #[arg(long, short, value_name = "FILE")]
    file: Option<PathBuf>,
    /// Commit after every N messages [default: as many as a unit of work may have]
    #[arg(long, value_name = "N", value_parser = parse_count)]
    batch: Option<u64>,
    /// Leave out the file's first N messages
    #[arg(long, value_name = "N", default_value_t = 0)]
    skip: u64,
    /// Load at most N messages
    #[arg(long, short = 'n', value_name = "N", value_parser = parse_count)]
    count: Option<u64>,
    /// Remove each BATON_DEDUP_ID, so that a queue that has seen it keeps the message
    #[arg(long)]
    no_dedup: bool,
}

type Messages = mpsc::Receiver<Result<Option<Loaded>, Fault>>;

/// A load under way.
struct Loading<'a> {
    client: &'a Client,
    producer: Producer,
    file: &'a str,
    unit: Option<UnitOfWork>,
    /// Each with its message's line.
    unconfirmed: VecDeque<(usize, Confirmation)>,
    committed: u64,
    uncommitted: u64,
    /// The answer to the last commit was lost.
    is_in_doubt: bool,
    warnings: u64,
    /// The duplicates that the queue had dropped before the first message with a duplicate id.
    earlier_duplicates: Option<Option<u64>>,
}

fn warn(text: std::fmt::Arguments<'_>) {
    let _ = writeln!(io::stderr(), "baton: warning: {}", Printable(&text.to_string()));
}

impl Load {
    pub async fn run(self, context: &Context) -> Outcome {
        let path = self.file.as_ref().filter(|path| path.as_os_str() != "-");
        let name = path.map_or("standard input".to_owned(), |path| path.display().to_string());
        let input: Box<dyn Read + Send> = match path {
            Some(path) => {
                Box::new(File::open(path).map_err(Failure::cannot(format!("read {name}")))?)
            }
            None => Box::new(io::stdin()),
        };
        let loading = context.with_reconnecting_client(async |client| {
            let mut loading = Loading::new(client, client.producer(&self.queue).await?, &name);
            let loaded = self.load(&mut loading, self.read_apart(input)).await;
            loaded.map_err(|failure| failure.noting(loading.account(self.skip)))?;
            Ok((loading.committed, loading.warnings, loading.dropped().await))
        });
        let (count, warnings, dropped) = loading.await?;
        let loaded = count - dropped;
        let report = json!({
            "queue": self.queue, "loaded": loaded, "duplicates": dropped, "warnings": warnings,
        });
        context.print(&report, || {
            let mut text =
                format!("Loaded {} on {}", counted(loaded, "message"), Printable(&self.queue));
            if warnings > 0 {
                text += &format!(", with {}", counted(warnings, "warning"));
            }
            text + "."
        })
    }

    /// Reads on a thread of its own, so that a slow pipe does not stop the heartbeats.
    fn read_apart(&self, input: Box<dyn Read + Send>) -> Messages {
        let (sender, receiver) = mpsc::channel(1);
        let (skip, end) =
            (self.skip, self.count.map_or(u64::MAX, |it| it.saturating_add(self.skip)));
        std::thread::spawn(move || {
            let mut reader = Reader::new(input, now());
            for index in 0.. {
                let next = match if index < end { reader.read() } else { Ok(None) } {
                    Ok(None) if index < skip => Err(Fault {
                        line: 0,
                        cause: format!("it has {}, fewer than --skip", counted(index, "message")),
                    }),
                    next => next,
                };
                let is_last = !matches!(next, Ok(Some(_)));
                let is_skipped = index < skip && !is_last;
                if (!is_skipped && sender.blocking_send(next).is_err()) || is_last {
                    break;
                }
            }
        });
        receiver
    }

    async fn load(&self, loading: &mut Loading<'_>, mut messages: Messages) -> Outcome {
        let mut signals = Signals::catch()?;
        let batch = match self.batch {
            Some(batch) => batch,
            None => largest_unit(loading.client).await,
        };
        loop {
            let step = async {
                let next = messages.recv().await.ok_or_else(|| Failure::new("reading failed"))?;
                let Some(mut message) =
                    next.map_err(|it| Failure::new(it.in_file(loading.file)))?
                else {
                    return loading.confirm(0).await.map(|()| true);
                };
                if self.no_dedup {
                    message.encoded = without_properties(&message.encoded, &[wire::DEDUP_ID]);
                }
                loading.put(message).await.map(|()| false)
            };
            let is_last = tokio::select! {
                is_last = step => is_last?,
                () = signals.next() => return Err(Failure::new("stopped by a signal")),
            };
            // A commit is never interrupted, so that the count is exact.
            if is_last || loading.uncommitted == batch {
                loading.commit().await?;
            }
            if is_last {
                return Ok(());
            }
        }
    }
}

/// A user who may not see the queue manager's limit is held to the general one.
async fn largest_unit(client: &Client) -> u64 {
    let settings = client.admin().manager_show().await.unwrap_or_default();
    let limit = settings.get("max_unit_messages").and_then(|limit| limit.parse().ok());
    limit.unwrap_or(MAX_UNIT_MESSAGES as u64)
}

impl<'a> Loading<'a> {
    fn new(client: &'a Client, producer: Producer, file: &'a str) -> Self {
        Self {
            client,
            producer,
            file,
            unit: None,
            unconfirmed: VecDeque::new(),
            committed: 0,
            uncommitted: 0,
            is_in_doubt: false,
            warnings: 0,
            earlier_duplicates: None,
        }
    }

    async fn put(&mut self, Loaded { encoded, line, warning }: Loaded) -> Outcome {
        if let Some(warning) = warning {
            self.warnings += 1;
            if self.warnings <= MAX_WARNINGS {
                warn(format_args!("{}:{line}: {warning}", self.file));
            }
        }
        if self.earlier_duplicates.is_none() && has_dedup_id(&encoded) {
            self.earlier_duplicates = Some(self.duplicates().await);
        }
        let unit = match &mut self.unit {
            Some(unit) => unit,
            none => none.insert(self.client.begin().await?),
        };
        match unit.start_put_encoded(&self.producer, encoded).await {
            Ok(confirmation) => self.unconfirmed.push_back((line, confirmation)),
            // The cause is most likely the refusal of an earlier one.
            Err(error) => return self.confirm(0).await.and(Err(self.refused(line, &error))),
        }
        self.uncommitted += 1;
        self.confirm(MAX_UNCONFIRMED).await
    }

    /// Waits until at most `left` puts are unanswered.
    async fn confirm(&mut self, left: usize) -> Outcome {
        while self.unconfirmed.len() > left
            && let Some((line, confirmation)) = self.unconfirmed.pop_front()
        {
            confirmation.await.map_err(|error| self.refused(line, &error))?;
        }
        Ok(())
    }

    fn refused(&self, line: usize, error: &Error) -> Failure {
        let error = error.underlying().unwrap_or(error);
        let failure = Failure::new(format_args!("{}:{line}: {error}", self.file));
        match error.reason_code() {
            ReasonCode::SYNCPOINT_LIMIT_REACHED => failure.noting("Give a lower --batch."),
            _ => failure,
        }
    }

    async fn commit(&mut self) -> Outcome {
        self.confirm(0).await?;
        let Some(unit) = self.unit.take() else { return Ok(()) };
        let outcome = unit.commit().await.into_result();
        outcome
            .inspect_err(|error| self.is_in_doubt = error.kind() == ErrorKind::OutcomeUnknown)?;
        self.committed += std::mem::take(&mut self.uncommitted);
        Ok(())
    }

    /// Where a failure leaves things.
    fn account(&self, skipped: u64) -> String {
        let (loaded, next) = (counted(self.committed, "message"), skipped + self.committed);
        match (self.committed, self.is_in_doubt) {
            (_, true) => {
                format!("Loaded {loaded}, and all or none of the next {}.", self.uncommitted)
            }
            (0, _) => "Nothing was loaded.".to_owned(),
            _ => format!("Loaded {loaded}; go on with --skip {next}."),
        }
    }

    async fn duplicates(&self) -> Option<u64> {
        let status = self.client.admin().queue_show(&self.producer.address()).await.ok()?;
        (status.attributes.kind == QueueType::Local).then_some(status.removed.duplicates)
    }

    /// A queue confirms a duplicate like any other put, so only its count can tell.
    async fn dropped(&self) -> u64 {
        let Some(earlier) = self.earlier_duplicates else { return 0 };
        let remedy = "--no-dedup loads messages without their ids";
        let Some((earlier, now)) = earlier.zip(self.duplicates().await) else {
            warn(format_args!(
                "the queue drops those whose {} it has seen; {remedy}",
                wire::DEDUP_ID
            ));
            return 0;
        };
        let dropped = now.saturating_sub(earlier).min(self.committed);
        if dropped > 0 {
            let messages = counted(dropped, "message");
            warn(format_args!(
                "the queue dropped {messages} whose {} it had seen; {remedy}",
                wire::DEDUP_ID
            ));
        }
        dropped
    }
}
