//! Everything a client knows, under one lock.
//!
//! Handles call into [`State`] from the application's tasks, and encode their frames straight into
//! the connection's output. The connection's task feeds it input and writes that output. So no
//! message crosses a channel, and a dropped future can undo itself on the spot.

mod checkpoints;
mod doubts;
mod events;
mod inflow;
mod links;
mod peer;
mod receiver;
mod receiving;
mod sender;
mod sending;
mod session;
mod units;
mod uploads;
mod wire;

use std::task::Waker;
use std::time::Duration;

use rustc_hash::FxHashMap;
use tokio::sync::oneshot;
use tokio::time::Instant;

pub use inflow::{FRONT_BYTES, Inflow, Rest};
pub use links::Key;
pub use peer::Peer;
pub use receiver::{Arrival, DeliveryRef, Mode};
pub use sending::Assurance;
pub use units::UnitId;
pub use uploads::{Piece, UploadId};
pub use wire::Wire;

use crate::builder::Settings;
use crate::{Error, Result};
use doubts::Doubts;
use receiver::Receiver;
use sender::Sender;
use session::Session;
use units::Units;
use wire::Flush;

/// How long a closing client waits for its last puts to be confirmed and its close answered.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(30);
const ANOTHER_BROKER: &str = "the next connection reached another queue manager";

/// Takes the broker's answer to whoever waits for it.
pub type Reply = oneshot::Sender<Result<()>>;

pub struct State {
    /// The current connection, if any.
    wire: Option<Wire>,
    /// The broker of the current connection, or else of the latest.
    peer: Peer,
    /// How many connections have been lost. It names the current one, or the next.
    pub generation: u64,
    /// Not every connection so far reached the same queue manager.
    pub has_changed_broker: bool,
    last_loss: Option<Error>,
    pub reconnects: bool,
    is_fault_tolerant: bool,
    closing: Option<Closing>,
    /// Why the client has ended for good.
    ended: Option<Error>,

    client_id: String,
    idle_timeout: Duration,
    next_serial: u64,
    senders: FxHashMap<Key, Sender>,
    receivers: FxHashMap<Key, Receiver>,
    /// Senders that wait for room in the output or in the session's window.
    stalled: Vec<Key>,
    /// The sessions of producers that have gone.
    idle_put_sessions: Vec<Session>,
    units: Units,
    doubts: Doubts,

    flush: Flush,
    watchers: Vec<Waker>,
}

struct Closing {
    deadline: Instant,
    close_sent: bool,
    /// Set if the connection was lost before the broker answered.
    failure: Option<Error>,
}

impl State {
    pub fn new(settings: &Settings) -> Self {
        Self {
            wire: None,
            peer: Peer::default(),
            generation: 0,
            has_changed_broker: false,
            last_loss: None,
            reconnects: settings.reconnect.enabled,
            is_fault_tolerant: settings.is_fault_tolerant(),
            closing: None,
            ended: None,
            client_id: settings.client_id.clone(),
            idle_timeout: settings.idle_timeout,
            next_serial: 0,
            senders: FxHashMap::default(),
            receivers: FxHashMap::default(),
            stalled: Vec::new(),
            idle_put_sessions: Vec::new(),
            units: Units::default(),
            doubts: Doubts::default(),
            flush: Flush::default(),
            watchers: Vec::new(),
        }
    }

    pub fn is_connected(&self) -> bool {
        self.wire.is_some()
    }

    pub fn manager_name(&self) -> String {
        self.peer.container_id.clone()
    }

    pub fn broker_product(&self) -> Option<String> {
        self.peer.product.clone()
    }

    /// `None` while the client is connecting.
    pub fn connected(&self) -> Result<Option<()>> {
        self.check_usable().map(|()| self.is_connected().then_some(()))
    }

    pub fn check_usable(&self) -> Result<()> {
        match (&self.ended, &self.closing) {
            (None, None) => Ok(()),
            (_, Some(_)) => Err(Error::client_closed()),
            (Some(error), None) => Err(error.clone()),
        }
    }

    pub fn has_ended(&self) -> bool {
        self.ended.is_some()
    }

    /// Why the latest connection ended.
    pub fn last_loss(&self) -> Error {
        self.last_loss.clone().unwrap_or_else(|| Error::broken("there is no connection"))
    }

    /// Has `waker` woken at the next change of phase.
    pub fn watch(&mut self, waker: &Waker) {
        if !self.watchers.iter().any(|known| known.will_wake(waker)) {
            self.watchers.push(waker.clone());
        }
        self.hurry();
    }

    fn changed(&mut self) {
        self.watchers.drain(..).for_each(Waker::wake);
    }

    /// A number that this client has not used before.
    pub fn serial(&mut self) -> u64 {
        self.next_serial += 1;
        self.next_serial
    }

    pub fn connect(&mut self, mut wire: Wire, peer: Peer) {
        if self.has_ended() {
            return;
        }
        let is_same_broker = peer.succeeds(&self.peer);
        self.has_changed_broker |= !is_same_broker && self.peer.has_sequences;
        wire.has_sequences = peer.has_sequences;
        self.peer = peer;
        if !is_same_broker {
            self.give_up_doubts(ANOTHER_BROKER);
        }
        self.give_up_unsafe_resends(is_same_broker);
        self.wire = Some(wire);
        for key in self.link_keys() {
            self.attach_if_wanted(key);
        }
        self.ask_about_doubts();
        self.flush.now();
        self.changed();
    }

    /// Ends everything that depended on the connection, except what the next can resolve.
    pub fn disconnect(&mut self, error: Error) {
        let Some(wire) = self.wire.take() else { return };
        self.generation += 1;
        self.last_loss = Some(error.clone());
        self.stalled.clear();
        self.forget_units(&error);
        for key in self.link_keys() {
            self.link_lost(key, &error, wire.written_bytes);
        }
        for (_, reply) in wire.acknowledgements.into_values() {
            let _ = reply.send(Err(error.in_doubt("acknowledgement", "")));
        }
        if wire.closed_in_order {
            self.receivers.values_mut().for_each(|receiver| receiver.has_acknowledged = false);
        }
        if let Some(closing) = &mut self.closing {
            closing.failure = (!wire.closed_in_order).then(|| error.clone());
        }
        if self.closing.is_some() || !self.reconnects || error.forbids_reconnecting() {
            self.end(error);
        }
        self.flush.now();
        self.changed();
    }

    /// Fails whatever still waits. There will be no other connection.
    pub fn end(&mut self, error: Error) {
        if self.has_ended() {
            return;
        }
        self.ended = Some(error.clone());
        self.disconnect(error.clone());
        let error = self.check_usable().err().unwrap_or(error);
        for key in self.link_keys() {
            self.link_ended(key, Some(error.clone()), 0);
        }
        self.give_up_doubts("the client ended before it could ask");
        self.changed();
    }

    /// Refuses new work, and closes the connection once what was put is confirmed.
    pub fn begin_close(&mut self) {
        if self.closing.is_some() {
            return;
        }
        let deadline = Instant::now() + CLOSE_TIMEOUT;
        let failure = if self.is_connected() { None } else { self.loss_by_closing() };
        self.closing = Some(Closing { deadline, close_sent: false, failure });
        match self.wire {
            Some(_) => self.advance_close(),
            None => self.end(Error::client_closed()),
        }
        self.changed();
    }

    /// What closing in an outage gives up, if anything.
    fn loss_by_closing(&self) -> Option<Error> {
        let loss = self.last_loss().with_cause_added("the client was closed before it reconnected");
        if self.has_doubts() {
            return Some(loss.in_doubt("last put or commit", ""));
        }
        (!self.senders.values().all(Sender::is_idle)).then_some(loss)
    }

    /// How closing went, once it is over.
    pub fn closed(&self) -> Option<Result<()>> {
        let failure = self.closing.as_ref().and_then(|closing| closing.failure.clone());
        self.has_ended().then(|| failure.map_or(Ok(()), Err))
    }

    fn advance_close(&mut self) {
        let Some(closing) = self.closing.as_mut().filter(|closing| !closing.close_sent) else {
            return;
        };
        let Some(wire) = &mut self.wire else { return };
        if self.senders.values().all(Sender::is_idle) {
            closing.close_sent = true;
            if self.units.is_empty() {
                self.receivers.values_mut().for_each(|receiver| receiver.release_unseen(wire));
            }
            wire.amqp.close(None);
            self.flush.now();
        }
    }
}
