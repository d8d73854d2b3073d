//! The messages that `put` and `publish` are asked to send.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufReader};

use baton_client::{Destination, Message};
use baton_platform::process::argument_bytes;
use clap::Args;
use tokio::sync::mpsc;

use super::lines::Lines;
use super::long::{Body, Needs};
use super::{Input, Template, sender};
use crate::arguments::parse_count;
use crate::context::Context;
use crate::failure::Outcome;

type Bodies = Box<dyn Iterator<Item = io::Result<Vec<u8>>> + Send>;

enum Source {
    Several(Bodies),
    /// One body, which may be long.
    Whole(File),
}

#[derive(Args)]
pub struct Outgoing {
    /// A message each; with none, standard input is read
    #[arg(value_name = "MESSAGE", allow_negative_numbers = true)]
    #[arg(conflicts_with_all = ["file", "lines"])]
    messages: Vec<OsString>,
    #[command(flatten)]
    input: Input,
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
    /// Send as EMS's RELIABLE_DELIVERY: non-persistent, and never confirmed or refused
    #[arg(long, conflicts_with = "atomic")]
    reliable: bool,
    #[command(flatten)]
    template: Template,
    /// Name the queue for replies
    #[arg(long, value_name = "QUEUE", help_heading = "Message options")]
    reply_to: Option<String>,
}

impl Outgoing {
    /// Sends them all to a queue or topic, and tells how many.
    pub async fn send(self, context: &Context, to: Destination<'_>) -> Outcome<u64> {
        let (source, atomic) = (self.source()?, self.atomic);
        let sent = context.with_reconnecting_client(async |client| {
            let producer = match to {
                _ if self.reliable => None,
                Destination::Topic(topic) => Some(client.publisher(topic).await?),
                Destination::Queue(queue) => Some(client.producer(queue).await?),
                _ => unreachable!("commands name their destinations"),
            };
            let bodies = match source {
                Source::Several(bodies) => bodies,
                Source::Whole(file) => match Body::read(file, &self.input, self.needs()).await? {
                    Body::Short(body) => Box::new(std::iter::once(Ok(body))),
                    Body::Long(body) => {
                        let to = producer.as_ref().map_or(to, Destination::Producer);
                        let head = self.head();
                        let head = |number| self.numbered(head.clone(), number);
                        return body.put(client, to, (self.count, atomic), head).await;
                    }
                },
            };
            let messages = self.read_ahead(bodies);
            match producer {
                None => sender::send_reliably(client, to, messages).await,
                Some(producer) if atomic => {
                    sender::put_atomically(client, &producer, messages).await
                }
                Some(producer) => sender::put_in_order(client, &producer, messages).await,
            }
        });
        sent.await
    }

    fn source(&self) -> Outcome<Source> {
        if !self.messages.is_empty() {
            let texts = self.messages.clone().into_iter().map(|text| Ok(argument_bytes(text)));
            return Ok(Source::Several(Box::new(texts)));
        } else if !self.lines {
            return self.input.open_body().map(Source::Whole);
        }
        let (input, keep_empty) = (self.input.open()?, self.keep_empty);
        let lines = Lines::new(BufReader::with_capacity(64 << 10, input), self.template.binary);
        Ok(Source::Several(Box::new(
            lines.filter(move |line| keep_empty || !line.as_ref().is_ok_and(Vec::is_empty)),
        )))
    }

    fn needs(&self) -> Needs {
        let needs_file = self.count > 1 || self.template.compress;
        Needs { is_binary: self.template.binary, needs_file }
    }

    /// All of a long message but its body.
    fn head(&self) -> Message {
        let head = self.message(Vec::new());
        if self.reliable { head.with_persistence(false) } else { head }
    }

    fn message(&self, body: Vec<u8>) -> Message {
        let message = self.template.message(body);
        match &self.reply_to {
            Some(queue) => message.with_reply_to(queue),
            None => message,
        }
    }

    /// With one duplicate id for all, only the first would be kept.
    fn numbered(&self, message: Message, number: u64) -> Message {
        let is_single = !self.lines && self.messages.len() <= 1 && self.count == 1;
        match self.template.dedup_id.as_ref().filter(|_| !is_single) {
            Some(stem) => message.with_dedup_id(format!("{stem}.{number}")),
            None => message,
        }
    }

    /// Reads on a thread, so that a slow writer's lines are put as they come.
    fn read_ahead(self, bodies: Bodies) -> mpsc::Receiver<Outcome<Message>> {
        let (sender, receiver) = mpsc::channel(sender::BATCH_MESSAGES);
        std::thread::spawn(move || {
            let mut number = 0_u64;
            for body in bodies {
                let message = match body {
                    Ok(body) => self.message(body),
                    Err(error) => return sender.blocking_send(Err(self.input.failure(error))),
                };
                for _ in 0..self.count {
                    number += 1;
                    sender.blocking_send(Ok(self.numbered(message.clone(), number)))?;
                }
            }
            Ok(())
        });
        receiver
    }
}
