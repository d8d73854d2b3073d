//! One client's connection, without its socket.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use baton_amqp::{
    Attach, Config, Connection, Error, Event, LinkId, ProtocolError, TxnId, condition,
};
use baton_client::bare::refusal_in;
use baton_engine::{Command, ConnectionId, Effect, Lost, UnitId};
use baton_model::admin::Peer;
use baton_model::gateway::is_dialling_id;
use baton_model::refusal::Printable;
use baton_model::{ReasonCode, Refusal};
use bytes::BytesMut;
use rustc_hash::FxHashMap;

use super::Shared;
use super::backup::{Backup, is_backup};
use super::challenge::Pulse;
use super::errors::{Scope, to_error};
use super::inbound::{Committing, Inbound};
use super::login::Sasl;
use super::outbound::Outbound;
use super::partner::Partner;
use crate::listener::Arrival;
use crate::mailbox::Dismissal;

/// Decoding pauses past this, so that a little input cannot become a great deal at once.
const MAX_INFLATED_BYTES: usize = 1 << 20;

/// Translates between the wire and the engine. Its owner feeds it bytes and effects, and carries
/// away `commands` and the wire's output.
pub struct Client {
    pub wire: Connection,
    pub commands: Vec<Command>,
    pub(super) id: ConnectionId,
    pub(super) shared: Arc<Shared>,
    pub(super) peer: Peer,
    pub(super) sasl: Box<Sasl>,
    pub(super) idle_timeout: Duration,
    pub(super) pulse: Pulse,
    /// Qpid JMS by itself, not under our own client.
    pub(super) is_plain_qpid_jms: bool,
    /// Its owner speaks for it, and its wire is unused.
    pub(super) is_direct: bool,
    pub(super) is_open: bool,
    /// We have sent our close, and the engine has nothing more to say.
    pub is_closed: bool,
    /// Links on which the client sends, and receives.
    pub(super) inbound: FxHashMap<LinkId, Inbound>,
    pub(super) outbound: FxHashMap<LinkId, Outbound>,
    /// Answers to attaches that the engine has yet to decide.
    pub(super) answers: FxHashMap<LinkId, Box<Attach>>,
    /// Links that the client has detached, and whether it closed them.
    detached: FxHashMap<LinkId, bool>,
    /// Links with something to send that wait only for room in the output.
    pub(super) sendable: VecDeque<LinkId>,
    /// At least the weight of the deliveries that were written but not reported to the engine.
    pub(super) unreported: usize,
    /// The bytes of half-received messages.
    pub(super) assembling: usize,
    /// A unit of work may have a delivery that is still being sent.
    pub(super) has_unfinished_gets: bool,
    pub(super) committing: Option<Committing>,
    pub(super) backup: Option<Box<Backup>>,
    pub(super) partner: Option<Box<Partner>>,
    /// The bytes that compressed input has come to since its commands were last carried away.
    pub(super) inflated: usize,
    /// Why it ended, if either end said.
    pub(super) farewell: Option<Box<Refusal>>,
}

pub(super) fn to_engine(link: LinkId) -> baton_engine::LinkId {
    baton_engine::LinkId(link.0)
}

fn to_wire(link: baton_engine::LinkId) -> LinkId {
    LinkId(link.0)
}

impl Client {
    pub fn new(id: ConnectionId, arrival: Arrival, shared: Arc<Shared>) -> Self {
        let config = Config { handshake_timeout: Some(arrival.time_left), ..Config::default() };
        let (address, idle_timeout) = (arrival.address.to_string(), arrival.entrance.idle_timeout);
        let sasl = Sasl::new(arrival);
        Self {
            wire: Connection::server(config, sasl.offer(&shared), Duration::ZERO),
            commands: Vec::new(),
            id,
            shared,
            peer: Peer { address, login: sasl.anonymous(), ..Peer::default() },
            sasl,
            idle_timeout,
            pulse: Pulse::default(),
            is_plain_qpid_jms: false,
            is_direct: false,
            is_open: false,
            is_closed: false,
            inbound: FxHashMap::default(),
            outbound: FxHashMap::default(),
            answers: FxHashMap::default(),
            detached: FxHashMap::default(),
            sendable: VecDeque::new(),
            unreported: 0,
            assembling: 0,
            has_unfinished_gets: false,
            committing: None,
            backup: None,
            partner: None,
            inflated: 0,
            farewell: None,
        }
    }

    /// Whether the last input was left partly undecoded.
    pub fn is_gorged(&self) -> bool {
        self.inflated >= MAX_INFLATED_BYTES
    }

    pub fn on_input(&mut self, input: &mut BytesMut, now: Duration) {
        self.inflated = 0;
        while !self.is_gorged() {
            match self.wire.poll_event(input, now) {
                Ok(Some(event)) => self.on_event(event),
                Ok(None) => return,
                Err(error) => return self.give_up(&error, ""),
            }
        }
    }

    pub fn on_timer(&mut self, now: Duration) {
        self.yield_if_silent(now);
        if let Err(error) = self.wire.handle_timeout(now) {
            let remedy = ", so its units of work are backed out. A client that blocks while it \
                          works, as blocking Proton code does, sends no heartbeats: run the \
                          handler on another thread, or raise the listener's idle_timeout";
            let is_program =
                self.is_open && !self.is_dialled() && !is_dialling_id(&self.peer.client_id);
            self.give_up(&error, if is_program { remedy } else { "" });
        }
    }

    fn give_up(&mut self, error: &ProtocolError, more: &str) {
        if std::mem::replace(&mut self.is_closed, true) {
            // It has been told already.
        } else if self.is_dialled() {
            self.farewell = Some(
                Refusal::new(
                    ReasonCode::CONNECTION_BROKEN,
                    &self.peer.address,
                    &*error.description,
                )
                .into(),
            );
        } else {
            tracing::warn!(
                name: "BTN0104",
                "closed {}: {}{more}",
                self.describe(),
                Printable(&error.description)
            );
            // A port scanner's nonsense is no sign of a program at fault.
            if self.is_open {
                let code = match error.condition {
                    condition::DECODE_ERROR => ReasonCode::FORMAT_ERROR,
                    _ => ReasonCode::CONNECTION_BROKEN,
                };
                self.shared.hub.note_refusal(self.id, &Refusal::new(code, "", &*error.description));
            }
        }
    }

    pub(super) fn describe(&self) -> String {
        let Peer { address, client_id, .. } = &self.peer;
        match self.is_open {
            true => format!("connection {} ({} at {address})", self.id.0, Printable(client_id)),
            false => format!("a connection from {address}"),
        }
    }

    fn on_event(&mut self, event: Event) {
        match event {
            Event::Transfer(transfer) => self.on_transfer(transfer),
            Event::TransferDropped { txn_id } => self.doom(self.unit_of(txn_id), Lost::Put),
            Event::SentUpdated(update) => self.on_outcome(update),
            Event::Flow { link, limit, drain } if self.is_backup_link(link) => {
                self.on_backup_flow(limit, drain);
            }
            Event::Flow { link, limit, drain } => {
                self.commands.push(Command::Credit { link: to_engine(link), limit, drain });
            }
            Event::WindowOpened { .. } => self.on_window_opened(),
            Event::SaslInit(init) => self.on_sasl_init(&init.mechanism, init.initial_response),
            Event::SaslResponse(response) => self.on_sasl_response(Some(response)),
            Event::Opened(open) => self.on_open(&open),
            Event::AttachRequested { link, attach, .. } if self.standby_refuses(&attach) => {
                self.detach(link, Some(&self.standby_refusal()));
            }
            Event::AttachRequested { link, attach, .. }
                if is_backup(&attach) && !self.is_dialled() =>
            {
                self.open_backup(link, &attach);
            }
            Event::AttachRequested { link, attach, .. } => self.on_attach(link, &attach),
            Event::Attached { link, attach, .. } => self.on_attached(link, &attach),
            Event::Detached { link, error, answer_owed: true, .. }
                if self.on_severed(link, error.as_ref()) => {}
            Event::Detached { link, closed, answer_owed: true, .. } => {
                // Answered once the engine has made the link's outcomes durable.
                self.detached.insert(link, closed);
                match self.is_backup_link(link) {
                    true => self.detach(link, None),
                    false => self
                        .commands
                        .push(Command::Close { link: to_engine(link), for_good: closed }),
                }
            }
            Event::SessionEnded { session, .. }
                if self.partner.as_ref().is_some_and(|it| it.session == Some(session)) =>
            {
                self.close(Some(&Refusal::new(
                    ReasonCode::CONNECTION_BROKEN,
                    "",
                    "the far end ended the session",
                )));
            }
            Event::SessionEnded { links, .. } => links.into_iter().for_each(|link| {
                self.forget(link);
                self.commands.push(Command::Close { link: to_engine(link), for_good: false });
            }),
            Event::Closed { error } if !self.is_closed => {
                self.commands.push(Command::Disconnect { lost: error.is_some() });
                self.farewell = error.map(|error| Box::new(refusal_in(&error)));
            }
            _ => {}
        }
    }

    pub fn on_effect(&mut self, effect: Effect, now: Duration) {
        match effect {
            Effect::Deliver { link, delivery } => self.on_deliver(to_wire(link), delivery),
            Effect::Confirmed { link, tag, unit, refusal } => {
                self.on_confirmed(to_wire(link), tag, unit, refusal.as_deref());
            }
            Effect::Declared { link, tag, unit } => self.on_declared(to_wire(link), tag, unit),
            Effect::Settled { link, tag, applied } => self.on_settled(to_wire(link), tag, applied),
            Effect::Drained { link, count } => self.on_drained(to_wire(link), count),
            Effect::Chunk { link, bytes } => self.on_chunk(to_wire(link), bytes),
            Effect::AdminReply { link, tag, reply } => {
                self.on_admin_reply(to_wire(link), tag, reply)
            }
            Effect::Opened { link, to } => self.on_opened(to_wire(link), to),
            Effect::Pace { link, pace } => self.on_pace(to_wire(link), pace),
            Effect::Offer { ticket, hello, compresses } => {
                self.on_offer(ticket, &hello, compresses)
            }
            Effect::Standing { link, standing } => self.on_standing(to_wire(link), &standing),
            Effect::Advert { server, advert } => self.on_advert(server, advert),
            Effect::Connected(_) if self.is_dialled() => {}
            Effect::Connected(welcome) => self.on_connected(*welcome, now),
            Effect::Challenge => self.pulse.is_challenged = true,
            Effect::Closed { link, refusal } => self.detach(to_wire(link), refusal.as_deref()),
            Effect::Disconnected { refusal } => self.close(refusal.as_deref()),
        }
    }

    pub(super) fn error(&self, refusal: &Refusal) -> Error {
        tracing::debug!(name: "BTN0108", "told {}: {refusal}", self.describe());
        to_error(refusal, Scope::LinkOrDelivery, self.is_qpid_jms())
    }

    pub(super) fn is_qpid_jms(&self) -> bool {
        self.peer.product.starts_with("QpidJMS")
    }

    pub(super) fn doom(&mut self, unit: UnitId, lost: Lost) {
        self.commands.push(Command::Doom { unit, lost });
    }

    /// Ends a link that the engine thinks is well.
    pub(super) fn fail_link(&mut self, link: LinkId, refusal: &Refusal) {
        self.detach(link, Some(refusal));
        self.commands.push(Command::Close { link: to_engine(link), for_good: false });
    }

    pub(super) fn detach(&mut self, link: LinkId, refusal: Option<&Refusal>) {
        self.send_now(link);
        self.answer_held_puts();
        let closed = self.detached.get(&link).is_none_or(|closed| *closed);
        // A link that the client ended needs no reason, but an attach must never be left unanswered.
        self.wire.detach(link, closed, refusal.map(|refusal| self.error(refusal)));
        self.forget(link);
    }

    fn forget(&mut self, link: LinkId) {
        self.answer_held_puts();
        if let Some(inbound) = self.inbound.remove(&link) {
            self.assembling -= inbound.assembler.buffered();
            inbound.unfinished_in.into_iter().for_each(|unit| self.doom(unit, Lost::Put));
        }
        self.outbound.remove(&link);
        self.backup.take_if(|backup| backup.link == link);
        self.answers.remove(&link);
        self.detached.remove(&link);
    }

    pub fn close(&mut self, refusal: Option<&Refusal>) {
        for link in std::mem::take(&mut self.sendable) {
            self.send_now(link);
        }
        self.wire.close(refusal.map(|refusal| to_error(refusal, Scope::Connection, false)));
        self.farewell = self.farewell.take().or(refusal.cloned().map(Box::new));
        self.is_closed = true;
    }

    pub fn dismiss(&mut self, dismissal: Dismissal) {
        let (code, cause) = match dismissal {
            Dismissal::Exiting => (ReasonCode::Q_MGR_STOPPING, "the queue manager has stopped"),
            Dismissal::NoLongerActive => {
                (ReasonCode::CONNECTION_BROKEN, "this instance has changed its role")
            }
        };
        self.close(Some(&Refusal::new(code, &self.shared.name, cause)));
    }

    /// With the epoch in it, an id from before a restart never names a later unit.
    pub(super) fn transaction_id(&self, unit: UnitId) -> TxnId {
        let id = u128::from(self.shared.epoch) << 64 | u128::from(unit.0);
        TxnId::new(&id.to_be_bytes()).expect("16 bytes fit")
    }

    /// An id that we did not make gives a unit that does not exist.
    pub(super) fn unit_of(&self, id: TxnId) -> UnitId {
        let id = <[u8; 16]>::try_from(&id[..]).map_or(0, u128::from_be_bytes);
        UnitId(if (id >> 64) as u64 == self.shared.epoch { id as u64 } else { 0 })
    }
}
