//! Sending a queue's messages, or the publications that wait on the transport's own queue.
//!
//! A message is consumed once the daemon has returned a receipt that was asked for after it.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::time::Duration;

use baton_amqp::{Message, Value};
use baton_engine::{ConsumerOptions, DeliveryId, Node, Outcome};
use baton_model::address::{Address, Kind};
use baton_model::{ReasonCode, Refusal};
use baton_rendezvous::{FormatError, MAX_MESSAGE_BYTES, Publication, Subject};
use bytes::Bytes;

use super::subjects::subject_of;
use super::{Transport, from_jms, names};
use crate::gateways::local::{Consumer, Delivered};
use crate::gateways::marks::Mark;

/// Nothing more is sent from a queue while this much of it waits for a receipt.
const WINDOW_BYTES: usize = 1 << 20;
const WINDOW: u32 = 1024;
/// Room for what an AMQP message has that is not exported.
const SPARE_BYTES: usize = 1 << 20;
const TEMPORARY_PREFIX: &str = "$tmp.";

/// `kind` is what the messages on `queue` were sent to. A queue that cannot be read is tried again,
/// while the others go on.
pub async fn run(transport: &Transport<'_>, kind: Kind, queue: &str) -> Infallible {
    let pause = Duration::from_millis(transport.agent.assignment.attributes.short_interval);
    loop {
        let Err(problem) = Export::open_and_run(transport, kind, queue).await;
        let cause = format!("it cannot be exported: {}", problem.cause);
        transport.troubles.show(Refusal { object: queue.to_owned(), cause, ..problem });
        tokio::time::sleep(pause).await;
    }
}

struct Sent {
    delivery: DeliveryId,
    receipt: u64,
    bytes: usize,
}

struct Export<'a> {
    transport: &'a Transport<'a>,
    kind: Kind,
    queue: &'a str,
    source: Consumer,
    unconfirmed: VecDeque<Sent>,
    unconfirmed_bytes: usize,
}

/// What a queue imports stays for its other consumers.
async fn open_source(
    transport: &Transport<'_>,
    kind: Kind,
    queue: &str,
) -> Result<Consumer, Refusal> {
    let open = |selector| {
        let options = ConsumerOptions { selector, ..ConsumerOptions::default() };
        Consumer::open(transport.agent, Node::Queue(queue.to_owned()), options, WINDOW)
    };
    let plain = open(None).await?;
    let is_fed = |subject| transport.imports.feeds(Kind::Queue, &subject);
    if kind == Kind::Topic || !subject_of(kind, queue).is_ok_and(is_fed) {
        return Ok(plain);
    }
    let selector = Mark::new(transport.agent, plain.manager_identity(), kind, queue).absence();
    drop(plain);
    open(Some(selector)).await.map_err(|refusal| match refusal.code {
        ReasonCode::OPTIONS_ERROR => {
            let cause = "it is ordered, so what it imports could not be passed over";
            Refusal::new(refusal.code, queue, cause).with_remedy("Remove its `import` or `export`.")
        }
        _ => refusal,
    })
}

impl<'a> Export<'a> {
    async fn open_and_run(
        transport: &'a Transport<'a>,
        kind: Kind,
        queue: &'a str,
    ) -> Result<Infallible, Refusal> {
        if kind == Kind::Queue {
            // Its messages had better stay than all be dead-lettered.
            subject_of(kind, queue).map_err(|cause| {
                Refusal::new(ReasonCode::OBJECT_NAME_ERROR, queue, cause)
                    .with_remedy("Export a queue whose name is a valid subject.")
            })?;
        }
        let (source, unconfirmed) = (open_source(transport, kind, queue).await?, VecDeque::new());
        transport.troubles.clear(queue);
        let mut export = Self { transport, kind, queue, source, unconfirmed, unconfirmed_bytes: 0 };
        let mut receipts = transport.session.receipt.subscribe();
        loop {
            tokio::select! {
                biased;
                _ = receipts.changed() => export.confirm(*receipts.borrow_and_update()),
                message = export.source.next(), if export.unconfirmed_bytes < WINDOW_BYTES => {
                    export.send(message?).await?;
                }
            }
        }
    }

    fn confirm(&mut self, receipt: u64) {
        let count = self.unconfirmed.partition_point(|sent| sent.receipt <= receipt);
        if count > 0 {
            self.source.settle(self.unconfirmed.drain(..count).map(|sent| {
                self.unconfirmed_bytes -= sent.bytes;
                (sent.delivery, Outcome::Accepted)
            }));
            self.transport.agent.count("sent", count as u64);
        }
    }

    async fn send(&mut self, mut message: Delivered) -> Result<(), Refusal> {
        let topic = message.delivery.transit().filter(|_| self.kind == Kind::Topic);
        let name = topic.map_or(self.queue, |it| &it.heading.name).to_owned();
        let delivery = message.delivery.id;
        let encoded = self.read_whole(&mut message).await?;
        let sent = encoded.ok_or_else(|| FormatError::TooLong.to_string()).and_then(|encoded| {
            let publication = self.convert(from_jms::decode(&encoded)?, &name)?;
            let receipt =
                self.transport.session.publish(&publication).map_err(|it| it.to_string())?;
            Ok(Sent { delivery, receipt, bytes: publication.data.len() })
        });
        match sent {
            Ok(sent) => {
                self.unconfirmed_bytes += sent.bytes;
                self.unconfirmed.push_back(sent);
            }
            Err(why) => {
                let cause = format!("it has no Rendezvous form: {why:.200}");
                if message.delivery.delivery_count > 1 {
                    self.transport.agent.pause_for_reject().await;
                }
                let outcome = Outcome::Rejected(cause.as_str().into());
                self.transport.troubles.unfit(Refusal::new(ReasonCode::FORMAT_ERROR, name, cause));
                self.source.settle([(delivery, outcome)]);
            }
        }
        Ok(())
    }

    /// `None` if it is too long.
    async fn read_whole(&mut self, message: &mut Delivered) -> Result<Option<Bytes>, Refusal> {
        if !message.has_more() {
            return Ok(Some(message.front.clone()));
        } else if message.unfetched() > MAX_MESSAGE_BYTES + SPARE_BYTES {
            return Ok(None);
        }
        let mut whole = Vec::with_capacity(message.front.len() + message.unfetched());
        whole.extend_from_slice(&message.front);
        while let Some(bytes) = self.source.more(message).await? {
            whole.extend_from_slice(&bytes);
        }
        Ok(Some(whole.into()))
    }

    fn convert(&self, mut message: Message, name: &str) -> Result<Publication, String> {
        let agent = self.transport.agent;
        if self.kind == Kind::Topic {
            Mark::new(agent, self.source.manager_identity(), self.kind, name).add_to(&mut message);
        }
        let rules = &agent.assignment.attributes.transport;
        let fields = from_jms::convert(&message, rules.export_headers, rules.export_properties)?;
        let reply = self.reply_subject(&message).map_err(|why| format!("its reply-to: {why}"))?;
        Publication::new(subject_of(self.kind, name)?, reply.as_ref(), &fields)
            .map_err(|why| why.to_string())
    }

    /// Only a temporary destination gets an inbox. Were any other to, a producer could have replies
    /// put where it may not put itself.
    fn reply_subject(&self, message: &Message) -> Result<Option<Subject>, String> {
        let reply_to = message.properties.as_ref().and_then(|it| it.reply_to.as_deref());
        let Some(reply_to) = reply_to.filter(|it| !it.is_empty()) else { return Ok(None) };
        let address = Address::parse(reply_to).map_err(|why| why.cause)?;
        let annotation = message.message_annotations.get(names::REPLY_KIND).and_then(Value::as_i64);
        let annotated = if matches!(annotation, Some(1 | 3)) { Kind::Topic } else { Kind::Queue };
        let kind = address.kind.unwrap_or(annotated);
        // That also bounds the length of a name that is kept.
        let subject = subject_of(kind, address.name)?;
        if !address.name.starts_with(TEMPORARY_PREFIX) || address.queue_manager.is_some() {
            return Ok(Some(subject));
        }
        let number = self.transport.replies.lock().number_for(kind, address.name);
        self.transport
            .session
            .client
            .lock()
            .reply_inbox(number)
            .map(Some)
            .map_err(|it| it.to_string())
    }
}
