//! Messages on their way to the broker, and its answers.

use std::collections::VecDeque;

use baton_amqp::{Attach, Outcome};
use bytes::Bytes;

use super::links::Link;
use super::sender::{Progress, Queued, Receipt, Sender, Unconfirmed};
use super::{ANOTHER_BROKER, Key, Reply, State};
use crate::{Answer, Error, ReasonCode, Result};

/// What the sender of a message outside any unit of work is told.
pub enum Assurance {
    /// Nothing.
    Reliable,
    /// Of a refusal, by a later call.
    Presettled,
    /// The outcome, if the message is persistent or `npsend_check_mode` says so.
    Usual(Reply),
    /// The outcome.
    Checked(Reply),
}

impl State {
    pub fn add_sender(&mut self, request: Attach, address: &str) -> Key {
        let key = self.new_key();
        self.senders.insert(key, Sender::new(Link::new(request, address)));
        self.attach_if_wanted(key);
        key
    }

    pub(super) fn sender(&mut self, key: Key) -> &mut Sender {
        self.senders.get_mut(&key).expect("a producer's link is kept while it has a handle")
    }

    pub fn max_message_bytes(&mut self, key: Key) -> Option<u64> {
        self.sender(key).max_message_bytes
    }

    /// Whether the producer may queue a message. If not, watchers are woken when it may.
    pub fn has_room(&mut self, key: Key) -> bool {
        self.sender(key).ask_for_room()
    }

    /// Queues a message outside any unit of work.
    pub fn put(&mut self, key: Key, parts: [Bytes; 2], assurance: Assurance) -> Result<()> {
        let is_presettled = matches!(assurance, Assurance::Presettled);
        if is_presettled {
            self.sender(key).unreported.take().map_or(Ok(()), Err)?;
        }
        self.reopen(key)?;
        self.sender(key).has_presettled |= is_presettled;
        let message = match assurance {
            Assurance::Reliable | Assurance::Presettled => Queued::new(parts, Receipt::None),
            Assurance::Usual(reply) => self.answered_put(key, parts, reply, false),
            Assurance::Checked(reply) => self.answered_put(key, parts, reply, true),
        };
        self.enqueue(key, message);
        self.flush.now();
        Ok(())
    }

    fn answered_put(&mut self, key: Key, parts: [Bytes; 2], reply: Reply, checks: bool) -> Queued {
        match baton_amqp::scan_front(&parts[0]) {
            Ok((header, rest_offset)) if header.durable && self.reconnects => {
                let put = Queued::new(parts, Receipt::Put(reply));
                if self.peer.has_sequences { put.resendable(header, rest_offset) } else { put }
            }
            Ok((header, _))
                if !header.durable
                    && !checks
                    && !self.peer.checks_non_persistent(&self.senders[&key].link.address) =>
            {
                let _ = reply.send(Ok(()));
                Queued::new(parts, Receipt::Unchecked)
            }
            _ => Queued::new(parts, Receipt::Put(reply)),
        }
    }

    /// The caller says how soon to flush.
    pub(super) fn enqueue(&mut self, key: Key, message: Queued) {
        let sender = self.sender(key);
        sender.push(message);
        match sender.link.failure_if_detached() {
            Some(error) => self.fail_sends(key, &error, 0),
            None => drop(self.write_queued(key)),
        }
    }

    /// Goes on with a sender whose obstacle may have gone.
    pub(super) fn pump(&mut self, key: Key) {
        if self.write_queued(key) {
            self.flush.now();
        }
        self.review_sender(key);
    }

    pub(super) fn resume_stalled(&mut self) {
        let mut stalled = std::mem::take(&mut self.stalled);
        // The one that went first goes last, so that a long message starves no other link.
        if !stalled.is_empty() {
            stalled.rotate_left(1);
        }
        stalled.into_iter().for_each(|key| self.pump(key));
    }

    /// Moves messages from the queue into the output, and tells whether any bytes moved.
    fn write_queued(&mut self, key: Key) -> bool {
        let mut moved = false;
        while let (Some(sender), Some(wire)) = (self.senders.get_mut(&key), &mut self.wire)
            && let Some(id) = sender.link.attached()
        {
            let before = sender.queued_bytes;
            let progress = sender.write_front(id, wire, &mut self.idle_put_sessions);
            moved |= sender.queued_bytes != before;
            match progress {
                Progress::Idle => break,
                Progress::Hungry => {
                    self.changed();
                    break;
                }
                Progress::Written if sender.queued_bytes == 0 => break,
                Progress::Written => {}
                Progress::WrittenInUnit(unit) => self.unit_put_done(unit),
                Progress::TooLarge(receipt, limit) => {
                    let cause = format!("the broker takes messages of at most {limit} bytes");
                    let code = ReasonCode::MSG_TOO_BIG_FOR_Q_MGR;
                    let error = Error::refused(code, &sender.link.address, cause);
                    if matches!(receipt, Receipt::None) {
                        sender.unreported = Some(error.clone());
                    }
                    self.conclude(receipt, Err(error), false);
                }
                Progress::Stalled => {
                    if !self.stalled.contains(&key) {
                        self.stalled.push(key);
                    }
                    self.flush.now();
                    break;
                }
            }
        }
        moved
    }

    fn review_sender(&mut self, key: Key) {
        let Some(sender) = self.senders.get_mut(&key) else { return };
        let is_idle = sender.is_idle();
        if sender.regained_room() {
            self.changed();
        }
        if is_idle {
            self.advance_link_close(key);
        }
    }

    pub(super) fn on_outcome(&mut self, key: Key, cookie: u64, outcome: Option<&Outcome>) {
        let (Some(sender), Some(wire)) = (self.senders.get_mut(&key), &mut self.wire) else {
            return;
        };
        let (receipt, was_written) = match sender.take_answered(cookie) {
            Some(receipt) => (receipt, true),
            None => match sender.take_unfinished(cookie, wire) {
                Some(receipt) => (receipt, false),
                None => return,
            },
        };
        let address = &sender.link.address;
        let result = match outcome {
            Some(Outcome::Declared(id)) if matches!(receipt, Receipt::Declare) => {
                return self.on_declared(Ok(*id));
            }
            Some(Outcome::Accepted) => Ok(()),
            Some(Outcome::Rejected(error)) => {
                let answer = if error.is_some() { Answer::Rejected } else { Answer::Unexplained };
                Err(Error::from_wire(error.as_deref(), address).answering(answer))
            }
            Some(other) => {
                let cause = "the broker did not take the message";
                let is_released = *other == Outcome::Released;
                let answer = if is_released { Answer::Released } else { Answer::Unexplained };
                Err(Error::refused(ReasonCode::UNEXPECTED_ERROR, address, cause).answering(answer))
            }
            None => Err(Error::broken("the broker gave no outcome").in_doubt("put", address)),
        };
        self.conclude(receipt, result, was_written);
        if was_written {
            self.review_sender(key);
        } else {
            self.flush.now();
            self.pump(key);
        }
    }

    /// Fails everything that the link was sending. See [`link_ended`](Self::link_ended).
    pub(super) fn fail_sends(&mut self, key: Key, error: &Error, doubtful_bytes: u64) {
        let Some(sender) = self.senders.get_mut(&key) else { return };
        // The broker expects consecutive numbers, and may not have seen these.
        if !sender.is_idle() {
            sender.session = None;
        }
        let failed = sender.take_all();
        self.fail(key, failed, error, doubtful_bytes);
    }

    /// Fails what the link was sending, except the puts that the next connection can send again.
    pub(super) fn interrupt_sends(&mut self, key: Key, error: &Error, written_bytes: u64) {
        let failed = self.sender(key).take_all_but_resendable(error);
        self.fail(key, failed, error, written_bytes);
    }

    /// Before a new connection sends anything: fails the puts that its broker might duplicate.
    pub(super) fn give_up_unsafe_resends(&mut self, is_same_broker: bool) {
        if !is_same_broker {
            self.idle_put_sessions.clear();
        }
        // The margin is for the time that a put takes to reach the broker again.
        let remembered_for = self.peer.retention.saturating_sub(self.idle_timeout);
        for key in self.link_keys() {
            let Some(sender) = self.senders.get_mut(&key) else { continue };
            let Some((since, loss)) = &sender.interruption else { continue };
            let error = loss.with_cause_added(match is_same_broker {
                false => ANOTHER_BROKER,
                true if since.elapsed() < remembered_for => continue,
                true => "it was sent too long ago for the queue manager's outcome_retention",
            });
            let doubtful = sender.take_doubtful().into();
            self.fail(key, (VecDeque::new(), doubtful), &error, 0);
            self.review_sender(key);
        }
    }

    fn fail(
        &mut self,
        key: Key,
        (unconfirmed, unwritten): (VecDeque<Unconfirmed>, VecDeque<Queued>),
        error: &Error,
        doubtful_bytes: u64,
    ) {
        let in_doubt = error.in_doubt("put", &self.link(key).address);
        let written = unconfirmed.into_iter().map(|sent| (sent.message, Some(sent.output_end)));
        for (message, end) in written.chain(unwritten.into_iter().map(|message| (message, None))) {
            let may_have_arrived =
                message.is_in_doubt() || end.is_some_and(|end| end <= doubtful_bytes);
            match message.receipt {
                Receipt::Discharge(unit) if may_have_arrived => self.on_discharge_lost(unit, error),
                Receipt::Put(reply) if may_have_arrived => drop(reply.send(Err(in_doubt.clone()))),
                receipt => self.abandon(receipt, error, end.is_some()),
            }
        }
    }

    /// Concludes a message that is known to have had no effect.
    fn abandon(&mut self, receipt: Receipt, error: &Error, was_written: bool) {
        let error = match receipt {
            Receipt::Discharge(_) => error.backed_out(),
            _ => error.clone(),
        };
        self.conclude(receipt, Err(error), was_written);
    }

    pub(super) fn conclude(&mut self, receipt: Receipt, result: Result<()>, was_written: bool) {
        match receipt {
            Receipt::None => {}
            Receipt::Unchecked => {
                if let Some(error) = result.err().filter(|_| self.is_connected()) {
                    tracing::warn!(name: "BTN1108", "a non-persistent message was lost: {error}");
                }
            }
            Receipt::Put(reply) => drop(reply.send(result.map_err(Error::outside_any_unit))),
            Receipt::UnitPut { unit, reply } => {
                let result = result.map_err(|error| self.on_unit_put_failed(unit, error));
                if let Some(reply) = reply {
                    let _ = reply.send(result);
                }
                if !was_written {
                    self.unit_put_done(unit);
                }
            }
            Receipt::Declare => self.on_declared(Err(result.err().unwrap_or_else(|| {
                Error::refused(ReasonCode::UNEXPECTED_ERROR, "", "the broker began no transaction")
            }))),
            Receipt::Discharge(unit) => self.on_discharged(unit, result),
            Receipt::Question(unit) => self.on_answered(unit, result),
        }
    }
}
