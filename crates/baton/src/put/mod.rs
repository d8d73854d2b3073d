//! `baton put`.

mod lines;
mod sender;
mod template;

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufReader, IsTerminal, Read, Write};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use baton_client::Message;
use baton_model::limits::MAX_MESSAGE_LENGTH;
use baton_model::refusal::Printable;
use clap::Args;
use serde_json::json;
use tokio::sync::mpsc;

use crate::arguments::parse_count;
use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::output::counted;
use lines::Lines;
use template::Template;
pub use template::text_or_bytes;

type Bodies = Box<dyn Iterator<Item = io::Result<Vec<u8>>> + Send>;

#[derive(Args)]
#[command(after_help = "Messages are persistent, and on disk when the command returns. \
If one is refused, those before it stay, none after it is put, and the error says how many.

Examples:
  baton put ORDERS 'one anvil' 'two rockets'
  baton put SCANS --file page.png
  seq 1000 | baton put NUMBERS --lines
  baton put ORDERS urgent --priority 9 --ttl 5m -p region=EU -p quantity:int=3")]
pub struct Put {
    /// The queue to put on
    queue: String,
    /// A message each; with none, standard input is read
    #[arg(value_name = "MESSAGE", allow_negative_numbers = true)]
    #[arg(conflicts_with_all = ["file", "lines"])]
    messages: Vec<OsString>,
    /// Read this file; - is standard input
    #[arg(long, short)]
    file: Option<PathBuf>,
    /// Put each line that is not empty as a message, without its line ending
    #[arg(long, short)]
    lines: bool,
    /// Put empty lines too
    #[arg(long, requires = "lines")]
    keep_empty: bool,
    /// Put each message this many times
    #[arg(long, short = 'n', value_name = "N", default_value_t = 1, value_parser = parse_count)]
    count: u64,
    /// Put everything in one unit of work: all or nothing
    #[arg(long, visible_alias = "syncpoint")]
    atomic: bool,
    #[command(flatten)]
    template: Template,
}

impl Put {
    pub async fn run(self, context: &Context) -> Outcome {
        let (queue, atomic) = (self.queue.clone(), self.atomic);
        let bodies = self.bodies()?;
        let sent = context.with_client(async |client| {
            let producer = client.producer(&queue).await?;
            let messages = self.read_ahead(bodies);
            match atomic {
                true => sender::put_atomically(client, &producer, messages).await,
                false => sender::put_in_order(client, &producer, messages).await,
            }
        });
        let put = sent.await?;
        context.print(&json!({ "queue": queue, "put": put }), || {
            format!("Put {} on {}.", counted(put, "message"), Printable(&queue))
        })
    }

    fn path(&self) -> Option<&PathBuf> {
        self.file.as_ref().filter(|path| path.as_os_str() != "-")
    }

    fn reading(&self) -> String {
        self.path().map_or("read standard input".into(), |path| format!("read {}", path.display()))
    }

    fn bodies(&self) -> Outcome<Bodies> {
        if !self.messages.is_empty() {
            return Ok(Box::new(self.messages.clone().into_iter().map(|text| Ok(text.into_vec()))));
        }
        let input: Box<dyn Read + Send> = match self.path() {
            Some(path) => Box::new(File::open(path).map_err(Failure::cannot(self.reading()))?),
            None => Box::new(io::stdin()),
        };
        if self.path().is_none() && io::stdin().is_terminal() {
            let _ = writeln!(io::stderr(), "Reading standard input; end it with Ctrl-D.");
        }
        if !self.lines {
            return Ok(Box::new(std::iter::once_with(|| read_whole(input))));
        }
        let keep_empty = self.keep_empty;
        let lines = Lines::new(BufReader::with_capacity(64 << 10, input), self.template.binary);
        Ok(Box::new(
            lines.filter(move |line| keep_empty || !line.as_ref().is_ok_and(Vec::is_empty)),
        ))
    }

    /// Reads on a thread, so that a slow writer's lines are put as they come.
    fn read_ahead(self, bodies: Bodies) -> mpsc::Receiver<Outcome<Message>> {
        let (sender, receiver) = mpsc::channel(sender::BATCH_MESSAGES);
        std::thread::spawn(move || {
            for body in bodies {
                let message = match body {
                    Ok(body) => self.template.message(body),
                    Err(error) => {
                        return sender.blocking_send(Err(Failure::cannot(self.reading())(error)));
                    }
                };
                (0..self.count).try_for_each(|_| sender.blocking_send(Ok(message.clone())))?;
            }
            Ok(())
        });
        receiver
    }
}

fn read_whole(input: impl Read) -> io::Result<Vec<u8>> {
    let mut body = Vec::new();
    input.take(MAX_MESSAGE_LENGTH + 1).read_to_end(&mut body)?;
    within_limit(body)
}

fn within_limit(body: Vec<u8>) -> io::Result<Vec<u8>> {
    if body.len() as u64 <= MAX_MESSAGE_LENGTH {
        return Ok(body);
    }
    let code = baton_client::ReasonCode::MSG_TOO_BIG_FOR_Q_MGR;
    Err(io::Error::other(format!("{code}: a message may be at most 512 MiB")))
}
