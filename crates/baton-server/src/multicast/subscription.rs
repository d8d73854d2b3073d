//! One subscriber's link to the daemon, and its twin to the queue manager.

use std::collections::BTreeMap;
use std::sync::Arc;

use baton_amqp::{
    Attach, Connection, Durability, ExpiryPolicy, IncomingTransfer, LinkId, Outgoing, Role,
    SenderSettleMode, Source, Value,
};
use baton_engine::ConsumerOptions;
use baton_model::address::{Address, Kind};
use baton_model::multicast::Carrier;
use baton_model::{ReasonCode, Refusal, TopicName, wire};
use bytes::{Buf, Bytes};
use tokio::sync::Notify;

use super::OnLoss;
use super::daemon::Host;
use super::inbox::{Inbox, Item, Loss, Received};
use super::station::{Audience, Tuning};
use crate::amqp::filters;

/// Messages stay in the inbox while the socket has this much still to take.
pub const OUTPUT_LIMIT_BYTES: usize = 256 << 10;

pub struct Subscription {
    audience: Arc<Audience>,
    source: Source,
    /// Until the queue manager has agreed.
    answer: Option<Attach>,
    pub twin: Option<LinkId>,
    /// By channel: the session that it last heard, and how far.
    places: BTreeMap<String, Option<(u64, Place)>>,
    /// The parts of a message from the queue manager. `None` once it is too long to keep.
    arriving: Option<Vec<u8>>,
    /// The rest of the message that is being written, and whether any of it has been.
    leaving: Option<(Bytes, bool)>,
    pub drain: Option<u32>,
}

enum Place {
    Tuned(Tuning),
    Left(u64),
}

/// The topic and the source of a link that the daemon can serve.
fn check(attach: &Attach) -> Result<(TopicName, &Source), Refusal> {
    let refuse = |object: &str, cause: &str, remedy| {
        Refusal::new(ReasonCode::OPTIONS_ERROR, object, format!("a multicast daemon {cause}"))
            .with_remedy(remedy)
    };
    let elsewhere = "Connect to the queue manager for that.";
    if attach.role == Role::Sender {
        return Err(refuse("", "takes no messages, requests or transactions", elsewhere));
    }
    let source = attach.source.as_ref().filter(|source| !source.dynamic);
    let (source, text) = (source.and_then(|source| Some((source, source.address.as_deref()?))))
        .ok_or_else(|| refuse("", "serves only topics that are named", elsewhere))?;
    let has = |capability| source.capabilities.iter().any(|it| it.as_str() == capability);
    let address = Address::parse(text)?;
    let is_durable =
        source.durable != Durability::None && source.expiry_policy == ExpiryPolicy::Never;
    if address.kind.map_or(has("queue") || has("temporary-queue"), |kind| kind == Kind::Queue) {
        Err(refuse(text, "serves no queues", elsewhere))
    } else if is_durable || has("shared") {
        Err(refuse(text, "serves no durable or shared subscriptions", elsewhere))
    } else if attach.snd_settle_mode != SenderSettleMode::Settled {
        let remedy =
            "Use NO_ACKNOWLEDGE, or a pre-settled receiver, or connect to the queue manager.";
        Err(refuse(text, "takes no acknowledgements", remedy))
    } else {
        Ok((TopicName::new(address.name)?, source))
    }
}

impl Subscription {
    pub fn new(attach: &Attach, max_backlog: usize, bell: Arc<Notify>) -> Result<Self, Refusal> {
        let ((topic, source), mut options) = (check(attach)?, ConsumerOptions::default());
        // No-local leaves nothing out, since nothing is published on this connection.
        filters::apply(&source.filter, topic.as_str(), &mut options)?;
        let inbox = Inbox::new(max_backlog, bell);
        let mut answer = attach.answer();
        answer.source.iter_mut().for_each(|it| it.distribution_mode = Some("copy".into()));
        Ok(Self {
            audience: Arc::new(Audience { topic, selector: options.selector, inbox }),
            source: Source { capabilities: vec!["topic".into()], ..source.clone() },
            answer: Some(answer),
            twin: None,
            places: BTreeMap::new(),
            arriving: None,
            leaving: None,
            drain: None,
        })
    }

    /// What asks the queue manager for the twin.
    pub fn request(&self, name: String) -> Attach {
        let mut attach = Attach::receiver(name, self.source.clone());
        attach.snd_settle_mode = SenderSettleMode::Settled;
        attach.properties.insert(wire::LINK_MULTICAST, true);
        attach
    }

    /// Tunes in as the queue manager says. The first time, gives the answer for the subscriber.
    pub fn on_granted(&mut self, grant: &Attach, host: &Host) -> Result<Option<Attach>, Refusal> {
        let carriers = grant.properties.get(wire::LINK_MULTICAST).and_then(Value::as_str);
        let carriers: Vec<Carrier> =
            serde_json::from_str(carriers.unwrap_or("[]")).map_err(|error| {
                let cause = format!("the daemon cannot read the queue manager's answer: {error}");
                Refusal::new(ReasonCode::FORMAT_ERROR, &self.audience.topic, cause)
                    .with_remedy("Run the same release of both.")
            })?;
        let before = std::mem::take(&mut self.places);
        for Carrier { channel, broadcast } in carriers {
            let tune = |broadcast: baton_model::multicast::Broadcast| {
                let resume_at = before.get(&channel).map(|place| match place {
                    Some((id, Place::Left(at))) if *id == broadcast.id => *at,
                    _ => broadcast.first,
                });
                let (heard, interface) = ((&*channel, &broadcast), &host.config.interface);
                let tuning = host.tuner.tune(heard, interface, &self.audience, resume_at)?;
                Ok::<_, Refusal>((broadcast.id, Place::Tuned(tuning)))
            };
            let place = broadcast.map(tune).transpose()?;
            self.places.insert(channel, place);
        }
        let mut answer = self.answer.take();
        if let Some((answer, prefetch)) =
            answer.as_mut().zip(grant.properties.get(wire::LINK_PREFETCH))
        {
            answer.properties.insert(wire::LINK_PREFETCH, prefetch.clone());
        }
        Ok(answer)
    }

    /// The twin has gone. Until there is another, nothing vouches for this subscriber.
    pub fn interrupt(&mut self, cause: &str) {
        for (_, place) in self.places.values_mut().flatten() {
            if let Place::Tuned(tuning) = place {
                *place = Place::Left(tuning.position());
            }
        }
        if self.twin.take().is_some() && self.answer.is_none() {
            self.audience.inbox.lose(Loss::new(None, cause));
        }
    }

    /// Takes part of a message that no channel carries.
    pub fn on_transfer(&mut self, transfer: &IncomingTransfer) {
        let inbox = &self.audience.inbox;
        if transfer.first {
            self.arriving = Some(Vec::new());
        }
        self.arriving.take_if(|it| it.len() + transfer.payload.len() > inbox.max_bytes());
        self.arriving.iter_mut().for_each(|it| it.extend_from_slice(&transfer.payload));
        if !transfer.more {
            let cause = "it is longer than the daemon's --max-backlog, or did not arrive whole";
            match self.arriving.take().filter(|_| !transfer.aborted) {
                Some(message) => inbox.add(Received::now(message.into_boxed_slice().into())),
                None => inbox.lose(Loss::new(Some(1), cause)),
            }
        }
    }

    /// Writes one message if there are credit and room, and says whether it did. An error ends it.
    pub fn send(
        &mut self,
        wire: &mut Connection,
        link: LinkId,
        on_loss: OnLoss,
    ) -> Result<bool, Refusal> {
        let Audience { topic, inbox, .. } = &*self.audience;
        if self.answer.is_some() || wire.output_len() >= OUTPUT_LIMIT_BYTES {
            return Ok(false);
        }
        let ends_link = |item: &Item| on_loss == OnLoss::Close && matches!(item, Item::Loss(_));
        let (mut message, is_begun) = match self.leaving.take() {
            Some(leaving) => leaving,
            None => match inbox.take_if(|item| wire.credit(link) > 0 || ends_link(item)) {
                Some(Item::Message(message)) => (message.bytes, false),
                Some(Item::Loss(loss)) if on_loss == OnLoss::Close => {
                    return Err(loss.refusal(topic));
                }
                Some(Item::Loss(loss)) => (loss.notice(topic), false),
                None => {
                    // A link that is gone needs no answer.
                    let _ = self.drain.take().map(|limit| wire.finish_drain(link, limit));
                    return Ok(false);
                }
            },
        };
        let sent = match is_begun {
            true => wire.send_more(link, &[&message], true),
            false => wire.send(link, Outgoing::settled(0), &[&message], true),
        };
        let is_complete = sent.is_ok_and(|sent| sent.complete);
        // Otherwise the session's window is closed, and the subscriber will open it.
        if !is_complete {
            message.advance(sent.map_or(0, |sent| sent.taken));
            self.leaving = Some((message, is_begun || sent.is_ok()));
        }
        Ok(is_complete)
    }
}
