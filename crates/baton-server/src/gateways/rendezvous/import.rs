//! Acting on what the daemon sends.
//!
//! A daemon never sends a message twice, and discards those that wait too long. So an import that
//! is refused goes to the dead-letter queue at once, rather than holding up every subject.

use std::convert::Infallible;

use baton_amqp::{Message, Timestamp};
use baton_engine::{Node, Target};
use baton_model::address::Kind;
use baton_model::clock::wall_clock;
use baton_model::{ReasonCode, Refusal};
use baton_rendezvous::{Event, Publication};

use super::session::Reader;
use super::{Transport, names, to_jms};
use crate::gateways::dead_letter::explain;
use crate::gateways::local::Producer;
use crate::gateways::marks::{Mark, has_too_many};

/// `flow_control` cannot slow a Rendezvous publisher, so past its limit imports go on, with this
/// many unconfirmed.
const WINDOW_PAST_FLOW_CONTROL: usize = 8;

pub struct Import<'a> {
    transport: &'a Transport<'a>,
    target: Producer,
    /// Begins the ids that it gives to messages.
    session: String,
    ids_given: u64,
    uncounted: u64,
}

impl<'a> Import<'a> {
    pub async fn open(transport: &'a Transport<'a>) -> Result<Self, Refusal> {
        let target = Producer::open(transport.agent, Target::Relay).await?;
        let session = transport.session.client.lock().session().to_owned();
        Ok(Self { transport, target, session, ids_given: 0, uncounted: 0 })
    }

    pub async fn run(mut self, mut reader: Reader) -> Result<Infallible, Refusal> {
        let session = &self.transport.session;
        loop {
            while let Some(event) = session.next_event(&mut reader)? {
                tokio::task::coop::consume_budget().await;
                self.act_on(event).await?;
            }
            self.count();
            tokio::select! {
                biased;
                changed = self.target.changed() => changed?,
                read = session.read(&mut reader) => read?,
            }
        }
    }

    fn count(&mut self) {
        if self.uncounted > 0 {
            self.transport.agent.count("received", std::mem::take(&mut self.uncounted));
        }
    }

    async fn act_on(&mut self, event: Event) -> Result<(), Refusal> {
        let Transport { session, imports, replies, troubles, .. } = self.transport;
        match event {
            Event::Connected => {}
            Event::Receipt(number) => session.receipt.send_modify(|it| *it = number.max(*it)),
            Event::Advisory(advisory) => troubles.advised(&advisory),
            Event::Message(publication) => {
                let subject = &publication.subject;
                let kinds =
                    [Kind::Queue, Kind::Topic].map(|it| imports.feeds(it, subject).then_some(it));
                if kinds == [None, None] {
                    return self.stray(publication, "no destination imports its subject").await;
                }
                for kind in kinds.into_iter().flatten() {
                    let node = if kind == Kind::Queue { Node::Queue } else { Node::Topic };
                    self.import(&publication, kind, node(subject.to_string())).await?;
                }
            }
            Event::Reply(number, publication) => {
                let destination = replies.lock().destination(number);
                let Some((kind, name)) = destination else {
                    return self.stray(publication, "it answers a request that is forgotten").await;
                };
                self.import(&publication, kind, Node::Either(name)).await?;
            }
            Event::Unreadable { subject, packet, error } => {
                let why = unreadable(subject.as_ref().map_or("", |it| it.as_str()), error);
                match packet {
                    Some(packet) => self.set_aside(Message::data(packet), why).await?,
                    None => troubles.lost(why.with_remedy("Have its publisher send shorter ones.")),
                }
            }
        }
        Ok(())
    }

    async fn stray(&mut self, publication: Publication, cause: &str) -> Result<(), Refusal> {
        let why = Refusal::new(ReasonCode::UNKNOWN_OBJECT_NAME, &publication.subject, cause);
        self.set_aside(convert(&publication).unwrap_or_else(|_| raw(&publication)), why).await
    }

    async fn import(
        &mut self,
        original: &Publication,
        kind: Kind,
        to: Node,
    ) -> Result<(), Refusal> {
        let (agent, name) = (self.transport.agent, to.name());
        let mut message = match convert(original) {
            Ok(message) => message,
            Err(why) => return self.set_aside(raw(original), why).await,
        };
        let mark = Mark::new(agent, self.target.manager_identity(), kind, name);
        if kind == Kind::Topic && mark.is_on(&message) {
            agent.count("returned", 1);
            return Ok(());
        }
        let is_in_a_loop = has_too_many(&message);
        mark.add_to(&mut message);
        self.complete(&mut message, kind, &to);
        let refusal = if is_in_a_loop {
            Refusal::new(ReasonCode::TOO_MANY_HOPS, name, "it has crossed too many transports")
        } else if original.subject.as_str().starts_with('$') {
            let cause = "names that start with `$` belong to the queue manager";
            Refusal::new(ReasonCode::OBJECT_NAME_ERROR, name, cause)
        } else if let Err(refusal) = self.put(&to, &message).await? {
            Refusal { object: name.to_owned(), ..refusal }
        } else {
            self.uncounted += 1;
            return Ok(());
        };
        self.set_aside(message, refusal).await
    }

    /// Adds what a JMS producer would have set.
    fn complete(&mut self, message: &mut Message, kind: Kind, to: &Node) {
        let rules = &self.transport.agent.assignment.attributes.transport;
        message.header.get_or_insert_default().durable =
            rules.imposed_persistence(kind) == Some(true);
        let properties = message.properties.get_or_insert_default();
        properties.to = Some(to.name().to_owned());
        properties.message_id.get_or_insert_with(|| {
            self.ids_given += 1;
            format!("ID:{}.{}", self.session, self.ids_given).into()
        });
        properties.creation_time.get_or_insert_with(|| Timestamp(wall_clock().cast_signed()));
        let is_temporary = matches!(to, Node::Either(_));
        message.message_annotations.insert(names::DESTINATION_KIND, jms_kind(kind, is_temporary));
    }

    /// The outer error is the link's end.
    async fn put(&mut self, to: &Node, message: &Message) -> Result<Result<(), Refusal>, Refusal> {
        let target = &mut self.target;
        while !(target.is_ready()
            || target.is_stopped() && target.unconfirmed() < WINDOW_PAST_FLOW_CONTROL)
        {
            target.changed().await?;
        }
        let mut encoded = Vec::new();
        message.encode(&mut encoded);
        Ok(target.push(Some(to), &encoded, false))
    }

    async fn set_aside(&mut self, mut message: Message, why: Refusal) -> Result<(), Refusal> {
        explain(&mut message, &why.object, &why);
        match self.put(&Node::Queue(self.transport.agent.dead_letter_queue()), &message).await? {
            Ok(()) => self.transport.troubles.dead_lettered(why),
            Err(obstacle) => self.transport.troubles.lost(Refusal {
                cause: format!("{}, and it cannot be dead-lettered: {}", why.cause, obstacle.cause),
                remedy: obstacle.remedy,
                ..why
            }),
        }
        Ok(())
    }
}

impl Drop for Import<'_> {
    fn drop(&mut self) {
        self.count();
    }
}

/// The value of Qpid JMS's annotations for an address.
fn jms_kind(kind: Kind, is_temporary: bool) -> i8 {
    i8::from(kind == Kind::Topic) + 2 * i8::from(is_temporary)
}

fn unreadable(subject: &str, why: impl std::fmt::Display) -> Refusal {
    Refusal::new(ReasonCode::FORMAT_ERROR, subject, format!("it cannot be read: {why}"))
}

fn convert(publication: &Publication) -> Result<Message, Refusal> {
    let fields = publication.message().map_err(|why| why.to_string());
    let converted = fields.and_then(to_jms::convert);
    let message = converted.map_err(|why| unreadable(publication.subject.as_str(), why))?;
    Ok(with_reply_to(message, publication))
}

/// With the Rendezvous message's own bytes as its body.
fn raw(publication: &Publication) -> Message {
    with_reply_to(Message::data(publication.data.clone()), publication)
}

fn with_reply_to(mut message: Message, publication: &Publication) -> Message {
    if let Some(reply) = &publication.reply {
        message.properties.get_or_insert_default().reply_to = Some(reply.clone());
        message.message_annotations.insert(names::REPLY_KIND, jms_kind(Kind::Topic, false));
    }
    message
}
