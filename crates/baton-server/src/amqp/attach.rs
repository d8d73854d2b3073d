//! What an attach asks for, and its answer.

use baton_amqp::{
    AnyTarget, Attach, Coordinator, Durability, ExpiryPolicy, LinkId, ReceiverSettleMode, Role,
    SenderSettleMode, Source, Symbol, Value,
};
use baton_engine::{Command, ConsumerOptions, Node, Opened, Outcome, SubscriptionName, Target};
use baton_model::address::{Address, Kind};
use baton_model::{ReasonCode, Refusal, wire};

use super::client::{Client, to_engine};
use super::inbound::{Inbound, Purpose};
use super::outbound::{Outbound, to_outcome};
use super::{filters, partner};

const LONGEST_HEADER_BYTES: u64 = 20;

fn has(capabilities: &[Symbol], name: &str) -> bool {
    capabilities.iter().any(|capability| capability.as_str() == name)
}

fn kind_of(capabilities: &[Symbol]) -> Option<Kind> {
    capabilities.iter().find_map(|capability| match capability.as_str() {
        "queue" | "temporary-queue" => Some(Kind::Queue),
        "topic" | "temporary-topic" => Some(Kind::Topic),
        _ => None,
    })
}

fn temporary(capabilities: &[Symbol]) -> Node {
    match kind_of(capabilities) {
        Some(Kind::Topic) => Node::TemporaryTopic,
        _ => Node::TemporaryQueue,
    }
}

/// Qpid JMS tells the links of one subscription apart by what follows a bar in their names.
fn subscription_name(
    link_name: &str,
    capabilities: &[Symbol],
    durable: bool,
) -> Option<SubscriptionName> {
    let shared = has(capabilities, "shared");
    let name = link_name.split_once('|').filter(|_| shared).map_or(link_name, |(name, _)| name);
    let global = has(capabilities, "global");
    (shared || durable).then(|| SubscriptionName { name: name.to_owned(), global, durable, shared })
}

impl Client {
    pub(super) fn on_attach(&mut self, link: LinkId, attach: &Attach) {
        let mut answer = Box::new(attach.answer());
        let address = match &attach.target {
            Some(AnyTarget::Target(target)) if attach.role == Role::Sender => {
                target.address.as_deref()
            }
            _ => None,
        };
        let command = match attach.role {
            _ if self.is_dialled()
                && !matches!(address, Some(wire::LINK_ADDRESS | wire::ROUTE_ADDRESS)) =>
            {
                Err(Refusal::new(ReasonCode::NOT_AUTHORIZED, "", "this connection is a gateway's")
                    .with_remedy("Connect as a client."))
            }
            Role::Sender => self.open_inbound(link, attach, &mut answer),
            Role::Receiver => self.open_outbound(link, attach),
        };
        match command {
            Ok(command) => {
                self.answers.insert(link, answer);
                self.commands.push(command);
            }
            Err(refusal) => {
                self.shared.hub.note_refusal(self.id, &refusal);
                self.detach(link, Some(&refusal));
            }
        }
    }

    /// Parses an address. Its prefix, or else `kind`, says what it names.
    pub(super) fn node<'a>(
        &self,
        text: &'a str,
        kind: Option<Kind>,
    ) -> Result<(Node, Address<'a>), Refusal> {
        let address = Address::parse(text)?;
        if let Some(other) = address.queue_manager.filter(|other| *other != self.shared.name) {
            return Ok((Node::remote(other, address.name), address));
        }
        let node = match address.kind.or(kind) {
            Some(Kind::Queue) => Node::Queue,
            Some(Kind::Topic) => Node::Topic,
            None => Node::Either,
        };
        Ok((node(address.name.to_owned()), address))
    }

    fn open_inbound(
        &mut self,
        link: LinkId,
        attach: &Attach,
        answer: &mut Attach,
    ) -> Result<Command, Refusal> {
        let (target, purpose) = match &attach.target {
            Some(AnyTarget::Coordinator(_)) => {
                let offered = [
                    Coordinator::LOCAL_TRANSACTIONS,
                    Coordinator::MULTI_TXNS_PER_SESSION,
                    Coordinator::MULTI_SESSIONS_PER_TXN,
                ];
                answer.target =
                    Some(Coordinator { capabilities: offered.map(Symbol::from).into() }.into());
                (Target::Coordinator, Purpose::Coordinator)
            }
            Some(AnyTarget::Target(target)) => match target.address.as_deref() {
                _ if target.dynamic => (
                    Target::Node(temporary(&target.capabilities)),
                    Purpose::Put(Default::default()),
                ),
                None | Some("") => (Target::Relay, Purpose::Relay),
                Some(wire::ADMIN_ADDRESS) => (Target::Admin, Purpose::Admin(Default::default())),
                // It is an admin link so that it can relay the reply to `recover`.
                Some(wire::XA_ADDRESS) => (Target::Admin, Purpose::Xa(Default::default())),
                Some(wire::UNIT_ADDRESS) => (Target::Coordinator, Purpose::Resolution),
                Some(address @ (wire::LINK_ADDRESS | wire::ROUTE_ADDRESS)) => {
                    partner::read_attach(attach, address)?
                }
                Some(text) => {
                    let (node, address) = self.node(text, kind_of(&target.capabilities))?;
                    (Target::Node(node), Purpose::Put(address.overrides))
                }
            },
            None => return Err(nothing_named("target")),
        };
        let sender_settles_first = attach.rcv_settle_mode == ReceiverSettleMode::Second;
        self.inbound.insert(link, Inbound::new(purpose, sender_settles_first));
        Ok(Command::OpenProducer { link: to_engine(link), target })
    }

    fn open_outbound(&mut self, link: LinkId, attach: &Attach) -> Result<Command, Refusal> {
        let presettled = attach.snd_settle_mode == SenderSettleMode::Settled;
        // The header that each delivery is given counts too.
        let max_size = attach
            .max_message_size
            .filter(|size| *size > 0)
            .map(|size| size.saturating_sub(LONGEST_HEADER_BYTES));
        let mut options = ConsumerOptions { presettled, max_size, ..ConsumerOptions::default() };
        let node = match &attach.source {
            Some(source) => self.read_source(attach, source, &mut options)?,
            // That is how a client finds a durable subscription, usually to end it.
            None => {
                options.subscription =
                    subscription_name(&attach.name, &attach.desired_capabilities, true);
                Node::Subscription
            }
        };
        if self.is_qpid_jms() {
            // It fails what its application saw before it closes; the rest was only prefetched.
            options.on_close = Outcome::Released;
        }
        options.link_name = self.peer.fault_tolerant.then(|| attach.name.clone());
        options.irreplaceable = self.is_plain_qpid_jms;
        if attach.properties.get(wire::LINK_MULTICAST).is_some() {
            // A daemon's subscription never waits for it: nothing of a channel would be kept there.
            (options.multicast, options.link_name, options.subscription) = (true, None, None);
            if matches!(node, Node::Subscription) {
                return Err(nothing_named("source"));
            }
        }
        self.outbound.insert(link, Outbound::new(options.on_close.clone()));
        Ok(Command::OpenConsumer { link: to_engine(link), node, options })
    }

    fn read_source(
        &self,
        attach: &Attach,
        source: &Source,
        options: &mut ConsumerOptions,
    ) -> Result<Node, Refusal> {
        options.exclusive = has(&source.capabilities, wire::CAPABILITY_EXCLUSIVE);
        options.on_close =
            source.default_outcome.as_ref().and_then(to_outcome).unwrap_or(Outcome::Abandoned);
        filters::apply(&source.filter, source.address.as_deref().unwrap_or_default(), options)?;
        if source.dynamic {
            let token_queue = attach.properties.get(wire::LINK_TOKEN_QUEUE).and_then(Value::as_str);
            options.controls = token_queue.map(str::to_owned);
            return Ok(temporary(&source.capabilities));
        }
        let text = source.address.as_deref().ok_or_else(|| nothing_named("source address"))?;
        let (node, address) = self.node(text, kind_of(&source.capabilities))?;
        options.exclusive |= address.exclusive;
        options.browse = asks_for_copies(source);
        let durable =
            source.durable != Durability::None && source.expiry_policy == ExpiryPolicy::Never;
        options.subscription = subscription_name(&attach.name, &source.capabilities, durable);
        Ok(node)
    }

    pub(super) fn on_opened(&mut self, link: LinkId, to: Option<Box<Opened>>) {
        let Some(mut answer) = self.answers.remove(&link) else { return };
        match (to, self.outbound.get_mut(&link), &mut answer.target) {
            (Some(to), Some(outbound), _) => {
                let source = answer.source.get_or_insert_with(|| stored_source(&to));
                let browses = !to.is_topic && !source.dynamic && asks_for_copies(source);
                source.distribution_mode =
                    Some(if browses || to.is_topic { "copy" } else { "move" }.into());
                if source.dynamic || to.is_new {
                    source.address = Some(to.name);
                }
                if let Some(prefetch) = to.prefetch {
                    answer.properties.insert(wire::LINK_PREFETCH, prefetch);
                }
                if let Some(Ok(carriers)) = to.carriers.as_ref().map(serde_json::to_string) {
                    answer.properties.insert(wire::LINK_MULTICAST, carriers);
                }
                outbound.open(answer.snd_settle_mode, browses);
            }
            (Some(to), None, Some(AnyTarget::Target(target))) if target.dynamic || to.is_new => {
                target.address = Some(to.name)
            }
            _ => {}
        }
        match self.wire.accept(link, *answer) {
            Ok(()) => self.renew_credit(link),
            Err(error) => {
                let refusal = Refusal::new(ReasonCode::OPTIONS_ERROR, "", error.to_string());
                self.fail_link(link, &refusal.with_remedy("Raise the client's max-frame-size."));
            }
        }
    }
}

fn asks_for_copies(source: &Source) -> bool {
    source.distribution_mode.as_deref() == Some("copy")
}

fn nothing_named(part: &str) -> Refusal {
    Refusal::new(ReasonCode::UNKNOWN_OBJECT_NAME, "", format!("the link has no {part}"))
        .with_remedy("Name a queue or topic.")
}

fn stored_source(subscription: &Opened) -> Source {
    Source {
        durable: Durability::UnsettledState,
        expiry_policy: ExpiryPolicy::Never,
        filter: filters::describe(subscription.selector.as_ref(), subscription.no_local),
        capabilities: vec!["topic".into()],
        ..Source::new(&*subscription.name)
    }
}
