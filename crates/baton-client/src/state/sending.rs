//! Messages on their way to the broker, and its answers.

use baton_amqp::{Attach, Outcome, TxnId};
use bytes::Bytes;

use super::links::Link;
use super::sender::{Progress, Receipt, Sender, Unconfirmed};
use super::{Key, Reply, State};
use crate::{Error, ReasonCode, Result};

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

    /// Whether the producer may queue a message. If not, watchers are woken when it may.
    pub fn has_room(&mut self, key: Key) -> bool {
        self.sender(key).ask_for_room()
    }

    /// Queues a message outside any unit of work; presettled, if no one is to have the reply.
    pub fn put(&mut self, key: Key, parts: [Bytes; 2], reply: Option<Reply>) -> Result<()> {
        if reply.is_none() {
            self.sender(key).unreported.take().map_or(Ok(()), Err)?;
        }
        self.reopen(key)?;
        self.sender(key).has_presettled |= reply.is_none();
        self.enqueue(key, parts, None, reply.map_or(Receipt::None, Receipt::Put));
        self.flush.now();
        Ok(())
    }

    /// The caller says how soon to flush.
    pub(super) fn enqueue(
        &mut self,
        key: Key,
        parts: [Bytes; 2],
        transaction: Option<TxnId>,
        receipt: Receipt,
    ) {
        let sender = self.sender(key);
        sender.push(parts, transaction, receipt);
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
            let progress = sender.write_front(id, wire);
            moved |= sender.queued_bytes != before;
            match progress {
                Progress::Idle => break,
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
            Some(Outcome::Rejected(error)) => Err(Error::from_wire(error.as_deref(), address)),
            Some(_) => {
                let cause = "the broker did not take the message";
                Err(Error::refused(ReasonCode::UNEXPECTED_ERROR, address, cause))
            }
            None => Err(Error::broken("the broker gave no outcome").in_doubt("put", address)),
        };
        self.conclude(receipt, result, was_written);
        if was_written { self.review_sender(key) } else { self.pump(key) }
    }

    /// Fails everything that the link was sending. See [`link_ended`](Self::link_ended).
    pub(super) fn fail_sends(&mut self, key: Key, error: &Error, doubtful_bytes: u64) {
        let Some(sender) = self.senders.get_mut(&key) else { return };
        let (unconfirmed, unwritten) = sender.take_all();
        let in_doubt = error.in_doubt("put", &sender.link.address);
        for Unconfirmed { output_end, receipt, .. } in unconfirmed {
            let may_have_arrived = output_end <= doubtful_bytes;
            match receipt {
                Receipt::Discharge(unit) if may_have_arrived => self.on_discharge_lost(unit, error),
                Receipt::Put(_) if may_have_arrived => {
                    self.conclude(receipt, Err(in_doubt.clone()), true);
                }
                _ => self.abandon(receipt, error, true),
            }
        }
        unwritten.into_iter().for_each(|receipt| self.abandon(receipt, error, false));
    }

    /// Concludes a message that is known to have had no effect.
    fn abandon(&mut self, receipt: Receipt, error: &Error, was_written: bool) {
        let error = match receipt {
            Receipt::Discharge(_) => error.backed_out(),
            _ => error.clone(),
        };
        self.conclude(receipt, Err(error), was_written);
    }

    fn conclude(&mut self, receipt: Receipt, result: Result<()>, was_written: bool) {
        match receipt {
            Receipt::None => {}
            Receipt::Put(reply) => drop(reply.send(result)),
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
        }
    }
}
