//! `baton unload`, and `baton load`.

mod file;
mod load;

use std::io::{self, Write};
use std::path::PathBuf;

use baton_client::{Browser, Bytes, Client, Consumer, ConsumerOptions, Download, Wait};
use baton_compat::messages::Format;
use baton_model::clock::wall_clock;
use baton_model::refusal::Printable;
use clap::{Args, ValueEnum};
use serde_json::json;

use crate::arguments::{Selection, parse_count, parse_wait};
use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::output::counted;
use crate::signals::Signals;
use crate::take::{BATCH_BYTES, BATCH_MESSAGES};
use file::{Existing, MessageFile};
pub use load::Load;

#[derive(Clone, Copy, ValueEnum)]
enum FormatName {
    /// That of IBM's dmpmqmsg and qload
    #[value(alias = "dmpmqmsg")]
    Qload,
    /// JSON Lines
    Jsonl,
}

#[derive(Args)]
#[command(after_help = "Either format keeps every field and byte. \
With --consume, a message leaves its queue only once it is synced in the file.

Examples:
  baton unload ORDERS --file orders.txt
  baton unload ORDERS --file eu.jsonl --selector \"region = 'EU'\" --consume
  baton unload ORDERS | baton load COPY")]
pub struct Unload {
    /// The queue to read
    queue: String,
    /// Write to this file instead of standard output
    #[arg(long, short, alias = "output", short_alias = 'o', value_name = "FILE")]
    file: Option<PathBuf>,
    /// [default: jsonl for a file named *.jsonl, *.ndjson or *.json, and otherwise qload]
    #[arg(long, value_enum, ignore_case = true)]
    format: Option<FormatName>,
    /// Take the messages off the queue
    #[arg(long)]
    consume: bool,
    /// Replace the file if it exists
    #[arg(long, requires = "file")]
    force: bool,
    /// Add to the file if it exists
    #[arg(long, requires = "file", conflicts_with = "force")]
    append: bool,
    #[command(flatten)]
    selection: Selection,
    /// Only the first N messages
    #[arg(long, short = 'n', value_name = "N", value_parser = parse_count)]
    count: Option<u64>,
    /// How long to wait for each message, or `forever` [default: not at all]
    #[arg(long, short, value_name = "TIME", value_parser = parse_wait)]
    wait: Option<Wait>,
}

enum Origin {
    Browsing(Browser),
    Consuming(Consumer),
}

/// Messages that are to be written together. Any that are dropped go back unchanged.
#[derive(Default)]
struct Batch {
    encoded: Vec<Bytes>,
    held: Vec<Download>,
}

impl Drop for Batch {
    fn drop(&mut self) {
        self.held.drain(..).for_each(Download::release);
    }
}

/// In milliseconds since 1970.
fn now() -> i64 {
    wall_clock().cast_signed()
}

/// A whole encoded message, of which `front` has been read.
pub async fn rest_of(download: &mut Download, front: Bytes) -> baton_client::Result<Bytes> {
    let Some(second) = download.next_encoding().await? else { return Ok(front) };
    let mut whole = [front, second].concat();
    while let Some(more) = download.next_encoding().await? {
        whole.extend_from_slice(&more);
    }
    Ok(whole.into())
}

impl Unload {
    pub async fn run(mut self, context: &Context) -> Outcome {
        self.file.take_if(|path| path.as_os_str() == "-");
        let unloading = context.with_client(async |client| self.unload(client, context).await);
        let count = match unloading.await {
            Ok(count) => count,
            Err(failure) if self.consume => return Err(failure),
            Err(failure) => return failure.unless_reader_left(),
        };
        let (messages, queue) = (counted(count, "message"), Printable(&self.queue));
        let verb = if self.consume { "Moved" } else { "Copied" };
        let Some(path) = &self.file else {
            let _ = writeln!(io::stderr(), "{verb} {messages} from {queue}.");
            return Ok(());
        };
        let file = path.display().to_string();
        let report = json!({ "queue": self.queue, "file": file, "unloaded": count, "consumed": self.consume });
        context
            .print(&report, || format!("{verb} {messages} from {queue} to {}.", Printable(&file)))
    }

    fn format(&self, context: &Context) -> Format {
        let extension = self.file.as_ref().and_then(|path| path.extension()?.to_str());
        match (self.format, extension.map(str::to_ascii_lowercase).as_deref()) {
            (Some(FormatName::Jsonl), _) | (None, Some("jsonl" | "ndjson" | "json")) => {
                Format::JsonLines
            }
            (None, _) if context.json && self.file.is_none() => Format::JsonLines,
            _ => Format::Qload,
        }
    }

    async fn unload(&self, client: &Client, context: &Context) -> Outcome<u64> {
        let existing = match (self.force, self.append) {
            (true, _) => Existing::Replace,
            (_, true) => Existing::Append,
            _ => Existing::Refuse,
        };
        // The queue comes first, so that a wrong name leaves the file alone.
        let mut origin = self.open(client).await?;
        let mut file = MessageFile::open(self.file.as_deref(), self.format(context), existing)?;
        if self.consume && !file.is_on_disk() {
            return Err(Failure::usage(
                "--consume needs a regular file, since only that can be synced; name one with \
                 --file, or use `baton move` between queues",
            ));
        }
        file.begin(client.manager_name(), self.queue.clone()).await?;
        let mut count = 0;
        let copied = self.copy(&mut origin, &mut file, &mut count).await;
        if let Origin::Consuming(consumer) = origin {
            // Every acknowledgement has had its answer.
            let _ = consumer.close().await;
        }
        copied.map(|()| count).map_err(|failure| {
            let rest = if self.consume { "the rest stay queued" } else { "all stay queued" };
            failure.noting(format_args!("Wrote {}; {rest}.", counted(count, "message")))
        })
    }

    async fn open(&self, client: &Client) -> Outcome<Origin> {
        let selector = self.selection.text();
        if !self.consume {
            return Ok(Origin::Browsing(client.browse_matching(&self.queue, selector).await?));
        }
        // Prefetching for a count would hold messages that were not asked for.
        let prefetch = if self.count.is_some() { 0 } else { BATCH_MESSAGES };
        let options = ConsumerOptions::new().prefetch(prefetch).streaming(true).selector(selector);
        Ok(Origin::Consuming(client.consumer_with(&self.queue, options.releasing(true)).await?))
    }

    async fn copy(&self, origin: &mut Origin, file: &mut MessageFile, count: &mut u64) -> Outcome {
        // A pipe may stall for ever, and then a signal must still end the process.
        let mut signals = file.is_on_disk().then(Signals::catch).transpose()?;
        let limit = self.count.unwrap_or(u64::MAX);
        while *count < limit {
            let mut batch = Batch::default();
            let stopped = async {
                match &mut signals {
                    Some(signals) => signals.next().await,
                    None => std::future::pending().await,
                }
            };
            tokio::select! {
                biased;
                () = stopped => match self.wait {
                    Some(_) => break,
                    None => return Err(Failure::new("stopped by a signal")),
                },
                filled = self.fill(&mut batch, origin, limit - *count) => filled?,
            }
            if batch.held.is_empty() {
                break;
            }
            file.write(std::mem::take(&mut batch.encoded), self.consume).await?;
            *count += batch.held.len() as u64;
            // An ordered queue gives its next turn only once these are durable.
            let confirmations: Vec<_> = batch.held.drain(..).map(Download::ack_confirmed).collect();
            for confirmation in confirmations {
                confirmation.await.map_err(|error| {
                    Failure::from(error)
                        .noting("The last messages written may still be queued too.")
                })?;
            }
        }
        file.write(Vec::new(), true).await
    }

    /// Waits for one message, then adds those that are there already.
    async fn fill(&self, batch: &mut Batch, origin: &mut Origin, wanted: u64) -> Outcome {
        let (mut wait, mut bytes) = (self.wait.unwrap_or(Wait::No), 0);
        while (batch.held.len() as u64) < wanted.min(BATCH_MESSAGES.into()) && bytes < BATCH_BYTES {
            let next = match origin {
                Origin::Browsing(browser) => browser.get_stream(wait).await?,
                Origin::Consuming(consumer) => consumer.get_stream(wait).await?,
            };
            let Some(download) = next else { break };
            let download = batch.held.push_mut(download);
            let (front, _) = download.begin_encoding()?;
            let encoded = rest_of(download, front).await?;
            download.forget_contents();
            (wait, bytes) = (Wait::No, bytes + encoded.len());
            batch.encoded.push(encoded);
        }
        Ok(())
    }
}
