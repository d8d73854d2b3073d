//! Sessions: channels, handles and transfer windows.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::link::LinkEnd;
use super::output::Output;
use super::unsettled::Unsettled;
use super::{
    CallError, Config, Connection, Event, LinkId, Outbound, ProtocolError, SessionId, serial,
};
use crate::{Begin, End, Error, Flow, Role, Transfer, condition};

#[derive(Debug)]
pub struct Session {
    pub id: SessionId,
    peer_begun: bool,
    ending: bool,

    initial_outgoing_id: u32,
    next_outgoing_id: u32,
    pub next_delivery_id: u32,
    /// How many more transfer frames the peer will take.
    pub peer_window: u32,
    /// Aborts that found the window closed. While any waits, the window stays closed.
    pub waiting_aborts: Vec<Transfer>,

    next_incoming_id: u32,
    incoming_window: u32,
    received_since_flow: u32,
    /// Only the caller renews the window, and `incoming_window` is what is left of it.
    is_metered: bool,

    pub links: BTreeSet<LinkId>,
    pub by_peer_handle: FxHashMap<u32, LinkId>,
    /// Links that we attached and the peer has not, by our role and their name.
    pub unanswered: BTreeMap<(Role, String), LinkId>,
    /// Handles below `links.len() + free_handles.len()` that are not in use.
    pub free_handles: Vec<u32>,
    peer_handle_max: u32,

    pub sent: Unsettled,
    pub received: Unsettled,
}

impl Session {
    fn new(id: SessionId, config: &Config) -> Self {
        Self {
            id,
            peer_begun: false,
            ending: false,
            initial_outgoing_id: config.initial_transfer_id,
            next_outgoing_id: config.initial_transfer_id,
            next_delivery_id: config.initial_delivery_id,
            peer_window: 0,
            waiting_aborts: Vec::new(),
            next_incoming_id: 0,
            incoming_window: config.incoming_window,
            received_since_flow: 0,
            is_metered: false,
            links: BTreeSet::new(),
            by_peer_handle: FxHashMap::default(),
            unanswered: BTreeMap::new(),
            free_handles: Vec::new(),
            peer_handle_max: u32::MAX,
            sent: Unsettled::default(),
            received: Unsettled::default(),
        }
    }

    #[inline]
    pub fn channel(&self) -> u16 {
        self.id.channel()
    }

    #[inline]
    pub fn is_ending(&self) -> bool {
        self.ending
    }

    #[inline]
    pub fn link_by_peer_handle(&self, handle: u32) -> Result<LinkId, ProtocolError> {
        self.by_peer_handle.get(&handle).copied().ok_or_else(|| {
            ProtocolError::new(condition::UNATTACHED_HANDLE, format!("no link has handle {handle}"))
        })
    }

    /// The handle that the next link will get, if the peer allows another.
    pub fn next_handle(&self) -> Option<u32> {
        let handle = self.free_handles.last().copied().unwrap_or(self.links.len() as u32);
        (handle <= self.peer_handle_max).then_some(handle)
    }

    /// A flow with this session's state, which renews our window when it is sent.
    pub fn flow(&mut self) -> Flow {
        self.received_since_flow = 0;
        Flow {
            next_incoming_id: self.peer_begun.then_some(self.next_incoming_id),
            incoming_window: self.incoming_window,
            next_outgoing_id: self.next_outgoing_id,
            outgoing_window: serial::MAX_DISTANCE,
            ..Flow::default()
        }
    }

    #[inline]
    pub fn count_received_frame(&mut self, output: &mut Output) {
        self.next_incoming_id = self.next_incoming_id.wrapping_add(1);
        if self.is_metered {
            self.incoming_window = self.incoming_window.saturating_sub(1);
            return;
        }
        self.received_since_flow += 1;
        if self.received_since_flow >= self.incoming_window.div_ceil(2) {
            output.small_frame(self.channel(), &self.flow());
        }
    }

    #[inline]
    pub fn count_sent_frame(&mut self) {
        self.next_outgoing_id = self.next_outgoing_id.wrapping_add(1);
        self.peer_window -= 1;
    }

    pub fn write_waiting_aborts(&mut self, output: &mut Output) {
        while self.peer_window > 0
            && let Some(abort) = self.waiting_aborts.pop()
        {
            output.small_frame(self.channel(), &abort);
            self.count_sent_frame();
        }
    }

    /// Applies the peer's window, and tells whether that reopened it.
    fn update_window(&mut self, flow: &Flow, output: &mut Output) -> bool {
        let was_closed = self.peer_window == 0;
        let seen = flow.next_incoming_id.unwrap_or(self.initial_outgoing_id);
        let in_flight = serial::ahead(seen, self.next_outgoing_id);
        self.peer_window = flow.incoming_window.saturating_sub(in_flight);
        self.write_waiting_aborts(output);
        was_closed && self.peer_window > 0
    }

    fn write_begin(&self, remote_channel: Option<u16>, config: &Config, output: &mut Output) {
        let begin = Begin {
            remote_channel,
            next_outgoing_id: self.next_outgoing_id,
            incoming_window: self.incoming_window,
            outgoing_window: serial::MAX_DISTANCE,
            handle_max: config.handle_max,
            ..Begin::default()
        };
        output.small_frame(self.channel(), &begin);
    }
}

/// The sessions of a connection, by our channel and by the peer's.
#[derive(Debug)]
pub struct Sessions {
    by_channel: Vec<Option<Box<Session>>>,
    peer_channels: FxHashMap<u16, u16>,
    next_serial: u64,
    pub peer_channel_max: u16,
}

impl Sessions {
    pub fn new() -> Self {
        let peer_channels = FxHashMap::default();
        Self { by_channel: Vec::new(), peer_channels, next_serial: 0, peer_channel_max: u16::MAX }
    }

    pub fn clear(&mut self) {
        self.by_channel.clear();
        self.peer_channels.clear();
    }

    /// A session that we have not ended.
    #[inline]
    pub fn live(&mut self, id: SessionId) -> Result<&mut Session, CallError> {
        let session = self.on_channel(id.channel());
        session.filter(|session| session.id == id && !session.ending).ok_or(CallError::Gone)
    }

    #[inline]
    pub fn by_peer_channel(&mut self, channel: u16) -> Result<&mut Session, ProtocolError> {
        let ours = self.peer_channels.get(&channel).copied();
        ours.and_then(|ours| self.on_channel(ours))
            .ok_or_else(|| ProtocolError::illegal(format!("no session is on channel {channel}")))
    }

    #[inline]
    fn on_channel(&mut self, channel: u16) -> Option<&mut Session> {
        self.by_channel.get_mut(usize::from(channel))?.as_deref_mut()
    }

    fn add(&mut self, config: &Config) -> Option<&mut Session> {
        let free = self.by_channel.iter().position(Option::is_none);
        let index = free.unwrap_or(self.by_channel.len());
        if index > usize::from(self.peer_channel_max.min(config.channel_max)) {
            return None;
        }
        if free.is_none() {
            self.by_channel.push(None);
        }
        let id = SessionId::new(self.next_serial, index as u16);
        self.next_serial += 1;
        Some(self.by_channel[index].insert(Box::new(Session::new(id, config))))
    }
}

impl Connection {
    /// Begins a session. Links may be attached without waiting for the peer's answer.
    pub fn begin(&mut self) -> Result<SessionId, CallError> {
        self.begin_with(None)
    }

    /// Begins a session that takes `frames` transfer frames, and more only after
    /// [`set_window`](Self::set_window). That holds up a long delivery, and no other session's.
    pub fn begin_metered(&mut self, frames: u32) -> Result<SessionId, CallError> {
        self.begin_with(Some(frames))
    }

    /// How many more transfer frames the peer may send on a metered session.
    pub fn window(&mut self, session: SessionId) -> u32 {
        self.sessions.live(session).map_or(0, |session| session.incoming_window)
    }

    /// Replaces a metered session's window. Frames that are already on their way still arrive.
    pub fn set_window(&mut self, session: SessionId, frames: u32) -> Result<(), CallError> {
        let session = self.sessions.live(session)?;
        session.incoming_window = frames.min(serial::MAX_DISTANCE);
        self.output.small_frame(session.channel(), &session.flow());
        Ok(())
    }

    fn begin_with(&mut self, window: Option<u32>) -> Result<SessionId, CallError> {
        match self.outbound {
            Outbound::Open => {}
            Outbound::Closed => return Err(CallError::Gone),
            _ => return Err(CallError::WrongState("the connection is not open")),
        }
        let session =
            self.sessions.add(&self.config).ok_or(CallError::LimitReached("channel-max"))?;
        if let Some(frames) = window {
            (session.is_metered, session.incoming_window) =
                (true, frames.min(serial::MAX_DISTANCE));
        }
        session.write_begin(None, &self.config, &mut self.output);
        Ok(session.id)
    }

    /// Ends a session. Its links are gone at once; [`Event::SessionEnded`] lists them when the peer
    /// answers.
    pub fn end(&mut self, session: SessionId, error: Option<Error>) {
        let Ok(session) = self.sessions.live(session) else { return };
        session.ending = true;
        for link in &session.links {
            self.links.remove(link);
        }
        self.output.frame_with_error(session.channel(), End { error }, |end| &mut end.error);
    }

    pub(super) fn on_begin(&mut self, channel: u16, begin: &Begin) -> Result<(), ProtocolError> {
        let channel_max = self.config.channel_max;
        if channel > channel_max {
            return Err(ProtocolError::framing(format!(
                "channel {channel} exceeds the channel-max of {channel_max}"
            )));
        }
        if self.sessions.peer_channels.contains_key(&channel) {
            return Err(ProtocolError::illegal(format!("channel {channel} already has a session")));
        }
        let session = match begin.remote_channel {
            Some(ours) => (self.sessions.on_channel(ours).filter(|session| !session.peer_begun))
                .ok_or_else(|| {
                    ProtocolError::illegal(format!("no begin on channel {ours} awaits an answer"))
                })?,
            None => {
                let limit = channel_max.min(self.sessions.peer_channel_max);
                let session = self.sessions.add(&self.config).ok_or_else(|| {
                    ProtocolError::limit(format!(
                        "the channel-max of {limit} allows no more sessions"
                    ))
                })?;
                session.write_begin(Some(channel), &self.config, &mut self.output);
                session
            }
        };
        session.peer_begun = true;
        session.next_incoming_id = begin.next_outgoing_id;
        session.peer_window = begin.incoming_window;
        session.peer_handle_max = begin.handle_max;
        let ours = session.channel();
        self.sessions.peer_channels.insert(channel, ours);
        Ok(())
    }

    pub(super) fn on_end(&mut self, channel: u16, end: End) -> Result<Event, ProtocolError> {
        let session = self.sessions.by_peer_channel(channel)?;
        let (id, links) = (session.id, session.links.iter().copied().collect());
        self.end(id, None);
        self.sessions.peer_channels.remove(&channel);
        self.sessions.by_channel[usize::from(id.channel())] = None;
        Ok(Event::SessionEnded { session: id, links, error: end.error })
    }

    pub(super) fn on_flow(
        &mut self,
        channel: u16,
        flow: &Flow,
    ) -> Result<Option<Event>, ProtocolError> {
        let session = self.sessions.by_peer_channel(channel)?;
        let reopened = session.update_window(flow, &mut self.output);
        let window_event = reopened.then_some(Event::WindowOpened { session: session.id });
        let Some(handle) = flow.handle else {
            if flow.echo {
                self.output.small_frame(session.channel(), &session.flow());
            }
            return Ok(window_event);
        };
        let id = session.link_by_peer_handle(handle)?;
        let Some(link) = self.links.get_mut(&id).filter(|link| !link.we_detached) else {
            return Ok(window_event);
        };
        let link_event = match &mut link.end {
            LinkEnd::Sender(sender) => sender.on_flow(id, flow),
            LinkEnd::Receiver(receiver) => receiver.on_flow(id, flow),
        };
        link.echo_owed |= flow.echo;
        link.write_owed_echo(session, &mut self.output);
        if link_event.is_none() {
            return Ok(window_event);
        }
        // The new credit comes first, so that the open window is not used against an old limit.
        self.deferred_event = window_event;
        Ok(link_event)
    }
}
