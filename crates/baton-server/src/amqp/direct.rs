//! A client's connection that has no wire: its owner, an HTTP connection, calls it. It logs in, and
//! has its admin commands carried out, by the same code as any other.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use baton_engine::{Command, Effect, LinkId, Node, Target};
use baton_model::access::Right;
use baton_model::admin::{AdminReply, AdminRequest, Peer};
use baton_model::{ReasonCode, Refusal};
use tokio::time::{Instant, timeout_at};

use super::admin::check_urls;
use super::client::Client;
use super::handshake::label;
use super::{Proof, Shared};
use crate::listener::Arrival;
use crate::mailbox::{Mail, Mailbox};

/// How long the engine has for any one answer.
const PATIENCE: Duration = Duration::from_secs(60);

/// It has one link at a time. Dropping it closes it in good order.
pub struct Direct {
    client: Box<Client>,
    mailbox: Arc<Mailbox>,
    mail: Mail,
    effects: VecDeque<Effect>,
    /// The latest. The effects of earlier ones are passed over.
    link: LinkId,
    is_link_open: bool,
    /// A store is behind with its puts.
    is_paused: bool,
}

fn link_of(effect: &Effect) -> Option<LinkId> {
    match effect {
        Effect::Opened { link, .. }
        | Effect::Closed { link, .. }
        | Effect::Confirmed { link, .. }
        | Effect::Pace { link, .. }
        | Effect::Deliver { link, .. }
        | Effect::Chunk { link, .. }
        | Effect::Drained { link, .. }
        | Effect::AdminReply { link, .. } => Some(*link),
        _ => None,
    }
}

fn unanswered() -> Refusal {
    let cause = format!("the queue manager gave no answer within {} s", PATIENCE.as_secs());
    Refusal::new(ReasonCode::CALL_INTERRUPTED, "", cause)
        .with_remedy("The request may still take effect. Look before repeating it.")
}

impl Direct {
    pub fn new(arrival: Arrival, shared: Arc<Shared>) -> Self {
        let (id, mailbox) = shared.hub.register();
        let mut client = Box::new(Client::new(id, arrival, shared));
        client.is_direct = true;
        let (mail, effects) = Default::default();
        let link = LinkId(0);
        Self { client, mailbox, mail, effects, link, is_link_open: false, is_paused: false }
    }

    pub fn shared(&self) -> &Shared {
        &self.client.shared
    }

    pub fn peer(&self) -> &Peer {
        &self.client.peer
    }

    pub fn is_standby(&self) -> bool {
        self.client.is_standby()
    }

    pub fn require_active(&self) -> Result<(), Refusal> {
        if self.is_standby() { Err(self.client.standby_refusal()) } else { Ok(()) }
    }

    pub fn may_administer(&self) -> bool {
        self.client.may_administer()
    }

    pub async fn prove(&mut self, proof: &Proof) -> Result<(), Refusal> {
        self.client.prove(proof).await
    }

    /// Asks to be let in as whoever it has proved to be.
    pub async fn connect(
        &mut self,
        client_id: String,
        channel: &str,
        product: &str,
    ) -> Result<(), Refusal> {
        let peer = &mut self.client.peer;
        peer.user.clone_from(&peer.login.user);
        (peer.client_id, peer.channel, peer.product) = (client_id, label(channel), label(product));
        let peer = Box::new(peer.clone());
        if self.is_standby() && !self.client.needs_no_grant() {
            return Err(self.client.standby_refusal());
        }
        self.send([Command::Connect { peer, sole: false, instance: None }]);
        self.until(|it| it.client.is_open.then_some(())).await
    }

    /// Whether it is still let in, by the engine that new connections go to.
    pub fn is_usable(&mut self) -> bool {
        self.take_mail(&Context::from_waker(Waker::noop()));
        !self.client.is_closed && self.shared().board.is_current(&self.client.shared)
    }

    pub async fn ask(&mut self, request: AdminRequest) -> Result<AdminReply, Refusal> {
        check_urls(&request)?;
        let link = self.new_link();
        self.send([Command::OpenProducer { link, target: Target::Admin }]);
        self.opened().await?;
        self.client.carry_out(baton_amqp::LinkId(self.link.0), 0, request);
        self.send([]);
        loop {
            if let Effect::AdminReply { mut reply, .. } = self.next().await? {
                self.client.complete(&mut reply);
                return match *reply {
                    AdminReply::Refused(refusal) => Err(refusal),
                    reply => Ok(reply),
                };
            }
        }
    }

    /// Opens a link that needs `right` on a queue or topic, in place of any other.
    pub async fn open(
        &mut self,
        (node, right): (Node, Right),
        opening: impl FnOnce(LinkId, Node) -> Command,
    ) -> Result<LinkId, Refusal> {
        self.require_active()?;
        let (link, id, mut checked) = (self.new_link(), self.client.id, Ok(()));
        self.shared().hub.with_engine(|engine, now| {
            checked = engine.refuse_model(id, &node, right);
            if checked.is_ok() {
                engine.handle(id, opening(link, node), now);
            }
        });
        self.is_link_open = checked.is_ok();
        checked?;
        self.opened().await.map(|()| link)
    }

    fn new_link(&mut self) -> LinkId {
        self.close_link();
        (self.link, self.is_link_open) = (LinkId(self.link.0 + 1), true);
        self.link
    }

    async fn opened(&mut self) -> Result<(), Refusal> {
        while !matches!(self.next().await?, Effect::Opened { .. }) {}
        Ok(())
    }

    pub fn close_link(&mut self) {
        self.effects.clear();
        if std::mem::take(&mut self.is_link_open) {
            self.send([Command::Close { link: self.link, for_good: false }]);
        }
    }

    pub fn send(&mut self, commands: impl IntoIterator<Item = Command>) {
        let Client { commands: all, shared, id, .. } = &mut *self.client;
        all.extend(commands);
        if !all.is_empty() {
            self.is_paused |= shared.hub.submit(*id, all);
        }
    }

    /// Waits until the stores have room for more puts.
    pub async fn ready(&mut self) -> Result<(), Refusal> {
        self.until(|it| (!it.is_paused).then_some(())).await
    }

    /// The link's next effect. Its end, or the connection's, is an error.
    pub async fn next(&mut self) -> Result<Effect, Refusal> {
        self.next_by(Instant::now() + PATIENCE).await?.ok_or_else(unanswered)
    }

    /// The same, or `None` at the deadline.
    pub async fn next_by(&mut self, deadline: Instant) -> Result<Option<Effect>, Refusal> {
        match self.until_by(deadline, |it| it.effects.pop_front()).await? {
            Some(Effect::Closed { refusal, .. }) => Err(self.ending(refusal)),
            other => Ok(other),
        }
    }

    async fn until<T>(&mut self, look: impl Fn(&mut Self) -> Option<T>) -> Result<T, Refusal> {
        self.until_by(Instant::now() + PATIENCE, look).await?.ok_or_else(unanswered)
    }

    /// What came before the connection's end is seen first.
    async fn until_by<T>(
        &mut self,
        deadline: Instant,
        look: impl Fn(&mut Self) -> Option<T>,
    ) -> Result<Option<T>, Refusal> {
        let waiting = poll_fn(|context| {
            self.take_mail(context);
            match look(self) {
                Some(found) => Poll::Ready(Ok(found)),
                None if self.client.is_closed => {
                    Poll::Ready(Err(self.ending(self.client.farewell.clone())))
                }
                None => Poll::Pending,
            }
        });
        timeout_at(deadline, waiting).await.ok().transpose()
    }

    fn ending(&self, refusal: Option<Box<Refusal>>) -> Refusal {
        let cause = "the queue manager ended the request";
        let unexplained =
            || Refusal::new(ReasonCode::CONNECTION_BROKEN, &self.shared().name, cause);
        refusal.map_or_else(unexplained, |it| *it)
    }

    fn take_mail(&mut self, context: &Context<'_>) {
        while self.mailbox.collect(&mut self.mail, context) {
            self.is_paused &= !std::mem::take(&mut self.mail.resume);
            for effect in self.mail.effects.drain(..) {
                match effect {
                    Effect::Connected(welcome) => {
                        (self.client.peer.user, self.client.is_open) = (welcome.user, true);
                        self.client.watch_login();
                    }
                    Effect::Disconnected { refusal } => self.client.close(refusal.as_deref()),
                    _ if self.is_link_open && link_of(&effect) == Some(self.link) => {
                        self.effects.push_back(effect);
                    }
                    _ => {}
                }
            }
            self.mail.dismissal.take().into_iter().for_each(|it| self.client.dismiss(it));
        }
    }
}

impl Drop for Direct {
    fn drop(&mut self) {
        let Client { commands, shared, id, .. } = &mut *self.client;
        // Were it lost, a message that it holds would count as having killed its consumer.
        commands.push(Command::Disconnect { lost: false });
        shared.hub.unregister(*id, commands);
    }
}
