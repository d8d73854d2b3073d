//! Taking messages from a far queue or durable subscription.
//!
//! Each is acknowledged once it is durable here. One that is refused stays in hand, with all behind
//! it, and is tried again: giving it back would count against the far broker's delivery limit.

use std::collections::VecDeque;
use std::convert::Infallible;

use baton_client::{Client, ConsumerOptions, Subscription, Wait};
use baton_engine::{Node, Target};
use baton_model::address::Kind;
use baton_model::topic::Level;
use baton_model::{ReasonCode, Refusal, TopicName};
use tokio::time::sleep;

use super::arrival::{Arrival, Held, Setback};
use super::flow::{Flow, from_far};
use super::setting_aside::{is_about_the_message, set_aside};
use crate::gateways::local::Producer;
use crate::gateways::marks::{Mark, has_too_many};

const MAX_PREFETCH: u32 = 1000;

pub async fn run(mut flow: Flow<'_>, kind: Kind, name: &str) -> Infallible {
    let mut condemned = None;
    loop {
        let Err(problem) = Import::open_and_run(&mut flow, kind, name, &mut condemned).await;
        flow.report_and_pause(problem).await;
    }
}

/// The fingerprint of a long message that was found wanting too late to be set aside, and why.
type Condemned = Option<(u128, Refusal)>;

struct Import<'i, 'a> {
    flow: &'i mut Flow<'a>,
    kind: Kind,
    name: &'i str,
    /// The name, if it has wildcards.
    pattern: Option<TopicName>,
    condemned: &'i mut Condemned,
    client: Client,
    target: Producer,
    /// One for each put that `target` has not confirmed.
    unconfirmed: VecDeque<Held>,
}

/// In the wildcards that Artemis, RabbitMQ and Baton all know.
fn common_form(pattern: &TopicName) -> String {
    let word = |level| match level {
        Level::Literal(word) => word,
        Level::One => "*",
        Level::Any => "#",
    };
    pattern.levels().map(word).collect::<Vec<_>>().join(".")
}

impl<'i, 'a> Import<'i, 'a> {
    async fn open_and_run(
        flow: &'i mut Flow<'a>,
        kind: Kind,
        name: &'i str,
        condemned: &'i mut Condemned,
    ) -> Result<Infallible, Refusal> {
        let pattern = TopicName::new(name).ok().filter(TopicName::has_wildcard);
        let (pattern, target) = match kind {
            Kind::Queue => (None, Target::Node(Node::Queue(name.to_owned()))),
            Kind::Topic if pattern.is_some() => (pattern, Target::Relay),
            Kind::Topic => (None, Target::Node(Node::Topic(name.to_owned()))),
        };
        let target = Producer::open(flow.agent, target).await?;
        let (client, unconfirmed) = (flow.connect().await?, VecDeque::new());
        let mut import = Self { flow, kind, name, pattern, condemned, client, target, unconfirmed };
        let source = import.open_source().await?;
        let Err(problem) = import.run(&source).await;
        // Whatever stays unconfirmed will come again.
        let _ = import.await_confirmations().await;
        Err(problem)
    }

    async fn open_source(&mut self) -> Result<baton_client::Consumer, Refusal> {
        let attributes = self.flow.attributes();
        let options =
            ConsumerOptions::new().prefetch(attributes.window.min(MAX_PREFETCH)).streaming(true);
        let (rules, name) = (&attributes.transport, self.name);
        let far_queue = match self.kind {
            Kind::Queue => Some(&rules.queue_address),
            Kind::Topic => rules.subscription_address.as_ref(),
        };
        let address = match (far_queue, &self.pattern) {
            (Some(template), _) => template.address_of(name),
            (None, Some(pattern)) => rules.topic_address.address_of(&common_form(pattern)),
            (None, None) => rules.topic_address.address_of(name),
        };
        let opened = match far_queue {
            Some(_) => self.client.consumer_with(&address, options).await,
            None => {
                self.client.subscribe_with(Subscription::durable(&address, name), options).await
            }
        };
        opened.map_err(|error| Refusal { object: address, ..from_far(error) })
    }

    async fn run(&mut self, source: &baton_client::Consumer) -> Result<Infallible, Refusal> {
        let window = self.flow.attributes().window as usize;
        loop {
            let has_room = self.target.is_ready() && self.unconfirmed.len() < window;
            if self.target.is_stopped() && self.unconfirmed.is_empty() {
                let cause = "it waits at the limit of flow_control";
                let waiting = Refusal::new(ReasonCode::Q_FULL, self.name, cause);
                self.flow.report(waiting.with_remedy("Have its consumers catch up."));
            }
            tokio::select! {
                biased;
                changed = self.target.changed() => changed.map(|()| self.acknowledge())?,
                got = source.get_stream(Wait::Forever), if has_room => {
                    if let Some(download) = got.map_err(from_far)? {
                        self.take(Arrival::new(download)?).await?;
                    }
                }
                () = self.flow.calm(), if has_room => self.flow.clear_problem(),
            }
        }
    }

    async fn take(&mut self, mut arrival: Arrival) -> Result<(), Refusal> {
        let mut condemned = self.condemned.take().filter(|it| it.0 == arrival.fingerprint());
        loop {
            if arrival.is_long() {
                self.await_confirmations().await?;
            }
            let put = match condemned.take() {
                Some((_, refusal)) => Err(Setback::Refused(refusal)),
                None => self.put(&mut arrival).await,
            };
            let refusal = match put {
                Ok(is_put) => {
                    match is_put {
                        true => self.unconfirmed.push_back(arrival.held),
                        false => self.discard(arrival.held),
                    }
                    return Ok(());
                }
                Err(Setback::RefusedLate(refusal)) if is_about_the_message(&refusal) => {
                    *self.condemned = Some((arrival.fingerprint(), refusal.clone()));
                    return Err(refusal);
                }
                Err(Setback::RefusedLate(refusal) | Setback::Broken(refusal)) => {
                    return Err(refusal);
                }
                Err(Setback::Refused(refusal)) => refusal,
            };
            self.await_confirmations().await?;
            let obstacle = match is_about_the_message(&refusal) {
                false => refusal,
                true => match set_aside(self.flow, &mut arrival, self.name, &refusal).await? {
                    Ok(()) => {
                        arrival.held.acknowledge();
                        return Ok(());
                    }
                    Err(obstacle) => obstacle,
                },
            };
            self.flow.report(obstacle);
            tokio::select! {
                () = sleep(self.flow.next_pause()) => {}
                error = self.client.ended() => return Err(from_far(error)),
            }
        }
    }

    /// Gives `false` for a publication that has been here before.
    async fn put(&mut self, arrival: &mut Arrival) -> Result<bool, Setback> {
        let (rules, kind) = (&self.flow.attributes().transport, self.kind);
        let mut front = arrival.front().map_err(Setback::Refused)?;
        let topic = self.pattern.as_ref().map(|pattern| front.topic(rules, pattern));
        let topic = topic.transpose().map_err(Setback::Refused)?;
        let name = topic.as_deref().unwrap_or(self.name);
        let mark = Mark::new(self.flow.agent, self.target.manager_identity(), kind, name);
        if kind == Kind::Topic && mark.is_on(&front.head) {
            return Ok(false);
        } else if has_too_many(&front.head) {
            let cause = "it has crossed too many transports";
            return Err(Setback::Refused(Refusal::new(ReasonCode::TOO_MANY_HOPS, name, cause)));
        }
        mark.add_to(&mut front.head);
        front.prepare_import(rules, kind, name);
        let to = topic.map(Node::Topic);
        arrival.put(&mut self.target, to.as_ref(), &front.encode(), |rest| rest).await?;
        Ok(true)
    }

    fn discard(&self, returned: Held) {
        returned.acknowledge();
        self.flow.agent.count("returned", 1);
    }

    fn acknowledge(&mut self) {
        let confirmed = self.unconfirmed.len() - self.target.unconfirmed();
        if confirmed > 0 {
            self.unconfirmed.drain(..confirmed).for_each(Held::acknowledge);
            self.flow.agent.count("received", confirmed as u64);
            if !self.target.is_stopped() {
                self.flow.clear_problem();
            }
        }
    }

    async fn await_confirmations(&mut self) -> Result<(), Refusal> {
        self.acknowledge();
        while !self.unconfirmed.is_empty() {
            self.target.changed().await?;
            self.acknowledge();
        }
        Ok(())
    }
}
