//! What an attach asks for, and its answer.

use baton_amqp::{
    AnyTarget, Attach, Coordinator, LinkId, ReceiverSettleMode, Role, SenderSettleMode, Source,
    Symbol, Value,
};
use baton_engine::{Command, ConsumerOptions, Node, Outcome, Target};
use baton_model::address::Address;
use baton_model::{QueueName, ReasonCode, Refusal, wire};

use super::client::{Client, to_engine};
use super::inbound::{Inbound, Purpose};
use super::outbound::{Outbound, to_outcome};

fn has(capabilities: &[Symbol], name: &str) -> bool {
    capabilities.iter().any(|capability| capability.as_str() == name)
}

fn unsupported(object: &str, cause: &str, remedy: &str) -> Refusal {
    Refusal::new(ReasonCode::OPTIONS_ERROR, object, cause).with_remedy(remedy)
}

impl Client {
    pub(super) fn on_attach(&mut self, link: LinkId, attach: &Attach) {
        let mut answer = Box::new(attach.answer());
        let command = match attach.role {
            Role::Sender => self.open_inbound(link, attach, &mut answer),
            Role::Receiver => self.open_outbound(link, attach, &mut answer),
        };
        match command {
            Ok(command) => {
                self.answers.insert(link, answer);
                self.commands.push(command);
            }
            Err(refusal) => self.detach(link, Some(&refusal)),
        }
    }

    /// Parses an address, and checks that it names a queue of this queue manager.
    pub(super) fn queue_address<'a>(
        &self,
        text: &'a str,
        capabilities: &[Symbol],
    ) -> Result<Address<'a>, Refusal> {
        let address = Address::parse(text)?;
        if address.is_topic || has(capabilities, "topic") {
            let refusal =
                Refusal::new(ReasonCode::UNKNOWN_OBJECT_NAME, address.name, "there are no topics");
            return Err(refusal.with_remedy("Use a queue."));
        }
        match address.queue_manager {
            Some(other) if other != self.shared.name => {
                let cause = format!("this queue manager is {}", self.shared.name);
                Err(Refusal::new(ReasonCode::UNKNOWN_REMOTE_Q_MGR, other, cause))
            }
            _ => Ok(address),
        }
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
                _ if target.dynamic => {
                    (Target::Node(Node::Temporary), Purpose::Queue(Default::default()))
                }
                None | Some("") => (Target::Relay, Purpose::Relay),
                Some(wire::ADMIN_ADDRESS) => (Target::Admin, Purpose::Admin(Default::default())),
                Some(text) => {
                    let address = self.queue_address(text, &target.capabilities)?;
                    (
                        Target::Node(Node::Queue(address.name.to_owned())),
                        Purpose::Queue(address.overrides),
                    )
                }
            },
            None => return Err(unsupported("", "the link has no target", "Name a queue.")),
        };
        let sender_settles_first = attach.rcv_settle_mode == ReceiverSettleMode::Second;
        self.inbound.insert(link, Inbound::new(purpose, sender_settles_first));
        Ok(Command::OpenProducer { link: to_engine(link), target })
    }

    fn open_outbound(
        &mut self,
        link: LinkId,
        attach: &Attach,
        answer: &mut Attach,
    ) -> Result<Command, Refusal> {
        let no_source = || {
            Refusal::new(ReasonCode::UNKNOWN_OBJECT_NAME, "", "the link has no source address")
                .with_remedy("Name a queue.")
        };
        let source = attach.source.as_ref().ok_or_else(no_source)?;
        let mut options = ConsumerOptions {
            browse: !source.dynamic && source.distribution_mode.as_deref() == Some("copy"),
            exclusive: has(&source.capabilities, wire::CAPABILITY_EXCLUSIVE),
            presettled: attach.snd_settle_mode == SenderSettleMode::Settled,
            on_close: self.outcome_on_close(source),
            controls: None,
        };
        let node = if source.dynamic {
            let token_queue = attach.properties.get(wire::LINK_TOKEN_QUEUE).and_then(Value::as_str);
            options.controls = token_queue.map(str::to_owned);
            Node::Temporary
        } else {
            let text = source.address.as_deref().ok_or_else(no_source)?;
            let address = self.queue_address(text, &source.capabilities)?;
            options.exclusive |= address.exclusive;
            Node::Queue(address.name.to_owned())
        };
        // Clients do not check that a filter was echoed, so ignoring one would mislead them.
        if source.filter.iter().any(|(_, filter)| *filter != Value::Null) {
            let name = source.address.as_deref().unwrap_or_default();
            return Err(unsupported(
                name,
                "selectors and filters are not supported",
                "Leave it out.",
            ));
        }
        if let Some(source) = answer.source.as_mut().filter(|_| !options.browse) {
            source.distribution_mode = Some("move".into());
        }
        let settled = options.presettled
            || (options.browse && attach.snd_settle_mode == SenderSettleMode::Mixed);
        self.outbound
            .insert(link, Outbound::new(settled, options.browse, options.on_close.clone()));
        Ok(Command::OpenConsumer { link: to_engine(link), node, options })
    }

    fn outcome_on_close(&self, source: &Source) -> Outcome {
        // Qpid JMS fails what its application saw before it closes; the rest was only prefetched.
        if self.is_qpid_jms() {
            return Outcome::Released;
        }
        source.default_outcome.as_ref().and_then(to_outcome).unwrap_or(Outcome::Abandoned)
    }

    pub(super) fn on_opened(&mut self, link: LinkId, queue: Option<QueueName>) {
        let Some(mut answer) = self.answers.remove(&link) else { return };
        let name = queue.map(|name| name.to_string());
        match (answer.role, &mut answer.source, &mut answer.target) {
            (Role::Sender, Some(source), _) if source.dynamic => source.address = name,
            (Role::Receiver, _, Some(AnyTarget::Target(target))) if target.dynamic => {
                target.address = name
            }
            _ => {}
        }
        match self.wire.accept(link, *answer) {
            Ok(()) => self.renew_credit(link),
            Err(error) => {
                let refusal =
                    unsupported("", &error.to_string(), "Raise the client's max-frame-size.");
                self.fail_link(link, &refusal);
            }
        }
    }
}
