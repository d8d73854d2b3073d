//! Attaching and detaching links.

use super::output::Output;
use super::receive::Receiver;
use super::send::Sender;
use super::session::Session;
use super::{CallError, Connection, Event, LinkId, ProtocolError, SessionId};
use crate::{Attach, Detach, Error, Flow, Role, condition};

/// The most that a refusing attach needs besides the link's name.
const REFUSAL_OVERHEAD: usize = 48;

#[derive(Debug)]
pub struct Link {
    pub session: SessionId,
    pub handle: u32,
    pub end: LinkEnd,
    /// The link's name, while the peer waits for our attach.
    unanswered_name: Option<String>,
    pub we_detached: bool,
    peer_detached: bool,
    pub echo_owed: bool,
}

#[derive(Debug)]
pub enum LinkEnd {
    Sender(Sender),
    Receiver(Receiver),
}

impl Link {
    fn new(session: SessionId, handle: u32, role: Role) -> Self {
        let end = match role {
            Role::Sender => LinkEnd::Sender(Sender::default()),
            Role::Receiver => LinkEnd::Receiver(Receiver::default()),
        };
        Self {
            session,
            handle,
            end,
            unanswered_name: None,
            we_detached: false,
            peer_detached: false,
            echo_owed: false,
        }
    }

    fn role(&self) -> Role {
        match self.end {
            LinkEnd::Sender(_) => Role::Sender,
            LinkEnd::Receiver(_) => Role::Receiver,
        }
    }

    /// Whether we may send flows and transfers.
    #[inline]
    fn check_active(&self) -> Result<(), CallError> {
        if self.we_detached || self.peer_detached {
            Err(CallError::Gone)
        } else if self.unanswered_name.is_some() {
            Err(CallError::WrongState("the link has not been accepted"))
        } else {
            Ok(())
        }
    }

    pub fn write_flow(&self, echo: bool, session: &mut Session, output: &mut Output) {
        let (delivery_count, credit, drain) = match &self.end {
            LinkEnd::Sender(sender) => (Some(sender.delivery_count), sender.credit(), sender.drain),
            LinkEnd::Receiver(receiver) => {
                (receiver.delivery_count, receiver.credit, receiver.draining)
            }
        };
        let (handle, link_credit) = (Some(self.handle), Some(credit));
        let flow = Flow { handle, delivery_count, link_credit, drain, echo, ..session.flow() };
        output.small_frame(session.channel(), &flow);
    }

    pub fn write_owed_echo(&mut self, session: &mut Session, output: &mut Output) {
        if self.echo_owed && self.check_active().is_ok() {
            self.echo_owed = false;
            self.write_flow(false, session, output);
        }
    }

    fn write_attach(&self, attach: &mut Attach, output: &mut Output) -> Result<(), CallError> {
        attach.handle = self.handle;
        attach.role = self.role();
        attach.initial_delivery_count = (attach.role == Role::Sender).then_some(0);
        output.frame(self.session.channel(), attach)
    }

    fn learn_from(&mut self, attach: &Attach) {
        if let LinkEnd::Receiver(receiver) = &mut self.end {
            receiver.delivery_count = Some(attach.initial_delivery_count.unwrap_or(0));
        }
    }
}

impl Connection {
    /// Attaches a link in the role that `attach` names. Its handle and initial-delivery-count are
    /// filled in here. Credit may be granted without waiting for [`Event::Attached`].
    pub fn attach(&mut self, session: SessionId, mut attach: Attach) -> Result<LinkId, CallError> {
        let session = self.sessions.live(session)?;
        if self.links.len() >= self.config.max_links {
            return Err(CallError::LimitReached("links per connection"));
        }
        let key = (attach.role, attach.name.clone());
        if session.unanswered.contains_key(&key) {
            return Err(CallError::WrongState("a link of that name is already being attached"));
        }
        let handle = session.next_handle().ok_or(CallError::LimitReached("handle-max"))?;
        let link = Link::new(session.id, handle, attach.role);
        link.write_attach(&mut attach, &mut self.output)?;
        let id = register(session, &mut self.next_link_id);
        session.unanswered.insert(key, id);
        self.links.insert(id, link);
        Ok(id)
    }

    /// Answers [`Event::AttachRequested`], usually with a changed [`Attach::answer`]. The name,
    /// handle, role and initial-delivery-count are filled in here.
    ///
    /// After [`CallError::FrameTooLarge`] the answer is still owed, and a refusal always fits.
    pub fn accept(&mut self, link: LinkId, mut answer: Attach) -> Result<(), CallError> {
        let link = self.links.get_mut(&link).filter(|link| !link.we_detached);
        let link = link.ok_or(CallError::Gone)?;
        let name = link.unanswered_name.as_ref();
        answer.name.clone_from(name.ok_or(CallError::WrongState("no attach awaits an answer"))?);
        link.write_attach(&mut answer, &mut self.output)?;
        link.unanswered_name = None;
        link.write_owed_echo(self.sessions.live(link.session)?, &mut self.output);
        Ok(())
    }

    /// Answers [`Event::AttachRequested`] with an attach without termini, and closes the link.
    pub fn refuse(&mut self, link: LinkId, error: Error) {
        self.detach(link, true, Some(error));
    }

    /// Detaches a link, or answers the peer's detach; `closed` should then match the peer's.
    /// An attach that is still unanswered is refused first.
    ///
    /// If we go first, transfers and flows that cross the detach are dropped, dispositions are
    /// still reported, and [`Event::Detached`] follows.
    pub fn detach(&mut self, id: LinkId, closed: bool, error: Option<Error>) {
        let Some(link) = self.links.get_mut(&id).filter(|link| !link.we_detached) else { return };
        let Ok(session) = self.sessions.live(link.session) else { return };
        if let Some(name) = link.unanswered_name.take() {
            let written =
                link.write_attach(&mut Attach { name, ..Attach::default() }, &mut self.output);
            debug_assert!(written.is_ok(), "the name's length was checked when it arrived");
        }
        link.we_detached = true;
        session.waiting_aborts.retain(|abort| abort.handle != link.handle);
        let detach = Detach { handle: link.handle, closed, error };
        self.output.frame_with_error(session.channel(), detach, |detach| &mut detach.error);
        if link.peer_detached {
            self.forget_link(id);
        }
    }

    /// The session that a link is on.
    pub fn session_of(&self, link: LinkId) -> Option<SessionId> {
        self.links.get(&link).map(|link| link.session)
    }

    /// How many more deliveries the receiver has asked for, whichever end we are. Zero for a link
    /// that either end has detached.
    pub fn credit(&self, link: LinkId) -> u32 {
        let link = self.links.get(&link).filter(|link| !link.we_detached && !link.peer_detached);
        match link.map(|link| &link.end) {
            Some(LinkEnd::Sender(sender)) => sender.credit(),
            Some(LinkEnd::Receiver(receiver)) => receiver.credit,
            None => 0,
        }
    }

    /// A link on which we may send flows and transfers, with what that takes.
    #[inline]
    pub(super) fn active_link(
        &mut self,
        id: LinkId,
    ) -> Result<(&mut Link, &mut Session, &mut Output), CallError> {
        let link = self.links.get_mut(&id).ok_or(CallError::Gone)?;
        link.check_active()?;
        let session = self.sessions.live(link.session)?;
        Ok((link, session, &mut self.output))
    }

    pub(super) fn on_attach(
        &mut self,
        channel: u16,
        attach: Box<Attach>,
    ) -> Result<Option<Event>, ProtocolError> {
        let session = self.sessions.by_peer_channel(channel)?;
        let (peer_handle, handle_max) = (attach.handle, self.config.handle_max);
        if peer_handle > handle_max {
            return Err(ProtocolError::framing(format!(
                "handle {peer_handle} exceeds the handle-max of {handle_max}"
            )));
        }
        if session.by_peer_handle.contains_key(&peer_handle) {
            let description = format!("handle {peer_handle} already has a link");
            return Err(ProtocolError::new(condition::HANDLE_IN_USE, description));
        }
        let key = (attach.role.opposite(), attach.name.clone());
        if let Some(id) = session.unanswered.remove(&key)
            && let Some(link) = self.links.get_mut(&id)
        {
            session.by_peer_handle.insert(peer_handle, id);
            link.learn_from(&attach);
            let event = Event::Attached { link: id, session: session.id, attach };
            return Ok((!link.we_detached).then_some(event));
        }

        let (role, name) = key;
        let max_links = self.config.max_links;
        if self.links.len() >= max_links {
            return Err(ProtocolError::limit(format!(
                "the limit of {max_links} links per connection is reached"
            )));
        }
        check_name(&name, self.config.max_link_name_bytes, self.output.frame_limit)?;
        let handle = session.next_handle().ok_or_else(|| {
            ProtocolError::limit("the peer's own handle-max leaves no handle to answer its attach")
        })?;
        let mut link = Link { unanswered_name: Some(name), ..Link::new(session.id, handle, role) };
        link.learn_from(&attach);
        let id = register(session, &mut self.next_link_id);
        session.by_peer_handle.insert(peer_handle, id);
        self.links.insert(id, link);
        Ok(Some(Event::AttachRequested { link: id, session: session.id, attach }))
    }

    pub(super) fn on_detach(
        &mut self,
        channel: u16,
        detach: Detach,
    ) -> Result<Event, ProtocolError> {
        let session = self.sessions.by_peer_channel(channel)?;
        let id = session.link_by_peer_handle(detach.handle)?;
        // The peer may use its handle again before we answer.
        session.by_peer_handle.remove(&detach.handle);
        let waiting = self.links.get_mut(&id).filter(|link| !link.we_detached);
        let answer_owed = waiting.is_some();
        match waiting {
            Some(link) => link.peer_detached = true,
            None => self.forget_link(id),
        }
        Ok(Event::Detached { link: id, closed: detach.closed, error: detach.error, answer_owed })
    }

    fn forget_link(&mut self, id: LinkId) {
        let Some(link) = self.links.remove(&id) else { return };
        let Ok(session) = self.sessions.live(link.session) else { return };
        session.links.remove(&id);
        session.free_handles.push(link.handle);
        match link.role() {
            Role::Sender => session.sent.forget_link(id),
            Role::Receiver => session.received.forget_link(id),
        }
    }
}

/// Gives a new link an id and the handle that [`Session::next_handle`] promised.
fn register(session: &mut Session, next_link_id: &mut u64) -> LinkId {
    let id = LinkId(*next_link_id);
    *next_link_id += 1;
    session.free_handles.pop();
    session.links.insert(id);
    id
}

fn check_name(name: &str, name_limit: usize, frame_limit: usize) -> Result<(), ProtocolError> {
    if name.len() > name_limit {
        return Err(ProtocolError::limit(format!(
            "a link name is longer than the limit of {name_limit} bytes"
        )));
    }
    // Even a refusal repeats the name, so it must fit the frames that the peer accepts.
    if name.len() + REFUSAL_OVERHEAD <= frame_limit {
        return Ok(());
    }
    let description = format!(
        "a link name of {} bytes cannot be answered within the peer's max-frame-size of \
         {frame_limit}",
        name.len()
    );
    Err(ProtocolError::new(condition::FRAME_SIZE_TOO_SMALL, description))
}
