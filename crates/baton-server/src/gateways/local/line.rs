//! A connection to the engine that has one link.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use baton_engine::{Command, ConnectionId, Effect, LinkId, Put};
use baton_model::admin::Peer;
use baton_model::{ReasonCode, Refusal};

use crate::gateways::Agent;
use crate::hub::Hub;
use crate::mailbox::{Mail, Mailbox};

pub const LINK: LinkId = LinkId(1);

pub struct Line {
    hub: Arc<Hub>,
    id: ConnectionId,
    mailbox: Arc<Mailbox>,
    mail: Mail,
    /// The link's effects, for its owner to take.
    pub effects: VecDeque<Effect>,
    /// To be sent with the next [`submit`](Self::submit), or on drop.
    pub commands: Vec<Command>,
    /// A store is behind with its puts.
    pub is_paused: bool,
    pub user: String,
    pub manager_identity: String,
    is_open: bool,
    ended: Option<Refusal>,
}

impl Line {
    /// `opening` is the command that opens [`LINK`].
    pub async fn open(agent: &Agent, opening: Command) -> Result<Self, Refusal> {
        let (hub, assignment) = (agent.shared.hub.clone(), &agent.assignment);
        let (id, mailbox) = hub.register();
        let family = assignment.attributes.kind.family();
        let peer = Peer {
            client_id: format!("${family}.{}", assignment.name),
            address: "internal".to_owned(),
            product: format!("Baton {family}"),
            ..Peer::default()
        };
        let connect = Command::ConnectGateway { gateway: assignment.id, peer: Box::new(peer) };
        let mut line = Self {
            hub,
            id,
            mailbox,
            mail: Mail::default(),
            effects: VecDeque::new(),
            commands: vec![connect, opening],
            is_paused: false,
            user: String::new(),
            manager_identity: String::new(),
            is_open: false,
            ended: None,
        };
        line.submit();
        while !line.is_open {
            line.collect().await?;
        }
        Ok(line)
    }

    pub fn submit(&mut self) {
        if !self.commands.is_empty() {
            self.hub.submit(self.id, &mut self.commands);
        }
    }

    pub fn put(&mut self, put: Put) -> Result<(), Refusal> {
        let (is_paused, verdict) = self.hub.put_at_once(self.id, put);
        self.is_paused |= is_paused;
        verdict
    }

    /// Waits for mail. The link's end is an error only of the next call, so that what came before
    /// it is seen first.
    pub async fn collect(&mut self) -> Result<(), Refusal> {
        self.check()?;
        poll_fn(|context| self.poll_mail(context)).await;
        Ok(())
    }

    /// Takes any mail that has come, without waiting.
    pub fn take_mail(&mut self) {
        let _ = self.poll_mail(&Context::from_waker(Waker::noop()));
    }

    fn poll_mail(&mut self, context: &Context<'_>) -> Poll<()> {
        if !self.mailbox.collect(&mut self.mail, context) {
            return Poll::Pending;
        }
        self.is_paused &= !std::mem::take(&mut self.mail.resume);
        let closed = |cause: &str| Refusal::new(ReasonCode::CONNECTION_BROKEN, "", cause);
        for effect in self.mail.effects.drain(..) {
            match effect {
                Effect::Connected(welcome) => {
                    (self.user, self.manager_identity) = (welcome.user, welcome.identity);
                }
                Effect::Opened { .. } => self.is_open = true,
                Effect::Closed { refusal, .. } | Effect::Disconnected { refusal } => {
                    let unexplained = || closed("the queue manager closed the link");
                    self.ended.get_or_insert(refusal.map_or_else(unexplained, |it| *it));
                }
                other => self.effects.push_back(other),
            }
        }
        if self.mail.dismissal.take().is_some() {
            self.ended.get_or_insert(closed("this instance is no longer active"));
        }
        Poll::Ready(())
    }

    pub fn check(&self) -> Result<(), Refusal> {
        self.ended.clone().map_or(Ok(()), Err)
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        // Were it lost, its messages would come under suspicion.
        self.commands.push(Command::Disconnect { lost: false });
        self.hub.unregister(self.id, &mut self.commands);
    }
}
