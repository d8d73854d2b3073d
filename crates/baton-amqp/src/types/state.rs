//! The states of a delivery.

use super::{Error, TxnId};
use crate::codec::composite::{composite, read_fields};
use crate::codec::{descriptor, writer};
use crate::{Annotations, Decode, DecodeError, Encode, Reader};

composite! {
    /// How much of a message has arrived.
    pub struct Received = RECEIVED {
        /// The first section that is incomplete.
        section_number: u32 => required,
        /// The first byte of it that is missing.
        section_offset: u64 => required,
    }
}

composite! {
    /// How a message that is given back should change.
    pub struct Modified = MODIFIED {
        /// Whether this counts as a failed attempt.
        delivery_failed: bool,
        /// Whether the message must not come to this link again.
        undeliverable_here: bool,
        /// Entries to merge into the message's annotations.
        message_annotations: Annotations,
    }
}

/// How a delivery ended.
#[derive(Debug, Clone, PartialEq)]
pub enum Outcome {
    /// The receiver has taken the message.
    Accepted,
    /// The message cannot be processed.
    Rejected(Option<Box<Error>>),
    /// The message is given back untouched.
    Released,
    /// The message is given back with changes.
    Modified(Modified),
    /// A coordinator has started this transaction.
    Declared(TxnId),
}

impl Outcome {
    /// A rejection with a cause.
    pub fn rejected(error: Error) -> Self {
        Self::Rejected(Some(Box::new(error)))
    }

    /// A modification that leaves the annotations alone.
    pub fn modified(delivery_failed: bool, undeliverable_here: bool) -> Self {
        Self::Modified(Modified { delivery_failed, undeliverable_here, ..Modified::default() })
    }

    #[inline]
    fn read_list(reader: &mut Reader<'_>, number: u64) -> Result<Self, DecodeError> {
        if number == descriptor::MODIFIED {
            return Modified::read_list(reader).map(Self::Modified);
        }
        read_fields(reader, |fields| match number {
            descriptor::ACCEPTED => Ok(Self::Accepted),
            descriptor::REJECTED => fields.optional().map(Self::Rejected),
            descriptor::RELEASED => Ok(Self::Released),
            descriptor::DECLARED => fields.required("Declared.txn_id").map(Self::Declared),
            _ => Err(DecodeError::Expected("a delivery state")),
        })
    }
}

impl Encode for Outcome {
    fn encode(&self, out: &mut Vec<u8>) {
        match self {
            Self::Accepted => writer::composite(out, descriptor::ACCEPTED, |_| {}),
            Self::Rejected(error) => {
                writer::composite(out, descriptor::REJECTED, |list| list.optional(error.as_ref()));
            }
            Self::Released => writer::composite(out, descriptor::RELEASED, |_| {}),
            Self::Modified(modified) => modified.encode(out),
            Self::Declared(id) => {
                writer::composite(out, descriptor::DECLARED, |list| list.value(id))
            }
        }
    }
}

impl Decode for Outcome {
    fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        let number = reader.descriptor()?;
        Self::read_list(reader, number)
    }
}

/// The state of a delivery at one end.
#[derive(Debug, Clone, PartialEq)]
pub enum DeliveryState {
    /// Partly received.
    Received(Received),
    /// Ended, outside any transaction.
    Outcome(Outcome),
    /// Part of a transaction.
    Transactional {
        /// The transaction.
        txn_id: TxnId,
        /// What becomes of the delivery if the transaction commits.
        outcome: Option<Outcome>,
    },
}

impl DeliveryState {
    /// Accepted, outside any transaction.
    pub const ACCEPTED: Self = Self::Outcome(Outcome::Accepted);
    /// Released, outside any transaction.
    pub const RELEASED: Self = Self::Outcome(Outcome::Released);

    /// The outcome, whether final or provisional on a transaction.
    pub fn outcome(&self) -> Option<&Outcome> {
        match self {
            Self::Received(_) => None,
            Self::Outcome(outcome) => Some(outcome),
            Self::Transactional { outcome, .. } => outcome.as_ref(),
        }
    }

    /// The transaction that the delivery is part of.
    pub fn txn_id(&self) -> Option<TxnId> {
        match self {
            Self::Transactional { txn_id, .. } => Some(*txn_id),
            _ => None,
        }
    }

    /// Gives up detail, towards saving `excess` bytes.
    pub(crate) fn shorten(&mut self, excess: usize) {
        match self.outcome_mut() {
            Some(Outcome::Rejected(Some(error))) => error.shorten(excess),
            _ => self.drop_details(),
        }
    }

    /// Gives up the parts that can be large.
    pub(crate) fn drop_details(&mut self) {
        match self.outcome_mut() {
            Some(Outcome::Rejected(error)) => *error = None,
            Some(Outcome::Modified(modified)) => modified.message_annotations = Annotations::new(),
            _ => {}
        }
    }

    fn outcome_mut(&mut self) -> Option<&mut Outcome> {
        match self {
            Self::Received(_) => None,
            Self::Outcome(outcome) => Some(outcome),
            Self::Transactional { outcome, .. } => outcome.as_mut(),
        }
    }
}

impl From<Outcome> for DeliveryState {
    fn from(outcome: Outcome) -> Self {
        Self::Outcome(outcome)
    }
}

impl Encode for DeliveryState {
    fn encode(&self, out: &mut Vec<u8>) {
        match self {
            Self::Received(received) => received.encode(out),
            Self::Outcome(outcome) => outcome.encode(out),
            Self::Transactional { txn_id, outcome } => {
                writer::composite(out, descriptor::TRANSACTIONAL_STATE, |fields| {
                    fields.value(txn_id);
                    fields.optional(outcome.as_ref());
                });
            }
        }
    }
}

impl Decode for DeliveryState {
    fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        match reader.descriptor()? {
            descriptor::RECEIVED => Received::read_list(reader).map(Self::Received),
            descriptor::TRANSACTIONAL_STATE => read_fields(reader, |fields| {
                let txn_id = fields.required("TransactionalState.txn_id")?;
                Ok(Self::Transactional { txn_id, outcome: fields.optional()? })
            }),
            number => Outcome::read_list(reader, number).map(Self::Outcome),
        }
    }
}
