//! The messages sent to a transaction coordinator.

use crate::codec::composite::read_fields;
use crate::codec::{descriptor, writer};
use crate::{DecodeError, Reader, ShortBinary, Value};

/// Identifies a transaction.
pub type TxnId = ShortBinary;

/// A request to a transaction coordinator.
#[derive(Debug, Clone, PartialEq)]
pub enum Control {
    /// Starts a transaction.
    Declare {
        /// Identifies a distributed transaction; absent for a local one.
        global_id: Option<Value>,
    },
    /// Ends a transaction.
    Discharge {
        /// The transaction.
        txn_id: TxnId,
        /// Whether to roll back rather than commit.
        fail: bool,
    },
}

impl Control {
    /// Starts a local transaction.
    pub const DECLARE: Self = Self::Declare { global_id: None };

    /// Appends a whole message: a lone amqp-value section.
    pub fn encode(&self, out: &mut Vec<u8>) {
        writer::descriptor(out, descriptor::AMQP_VALUE);
        match self {
            Self::Declare { global_id } => writer::composite(out, descriptor::DECLARE, |fields| {
                fields.optional(global_id.as_ref());
            }),
            Self::Discharge { txn_id, fail } => {
                writer::composite(out, descriptor::DISCHARGE, |fields| {
                    fields.value(txn_id);
                    fields.value(fail);
                });
            }
        }
    }

    /// Decodes the body of a whole message, passing over any sections before it.
    pub fn decode(message: &[u8]) -> Result<Self, DecodeError> {
        const EXPECTED: DecodeError = DecodeError::Expected("a declare or discharge message");
        let reader = &mut Reader::new(message);
        loop {
            if reader.rest().is_empty() {
                return Err(EXPECTED);
            }
            match reader.descriptor()? {
                descriptor::HEADER..=descriptor::APPLICATION_PROPERTIES => reader.skip()?,
                descriptor::AMQP_VALUE => break,
                _ => return Err(EXPECTED),
            }
        }
        let number = reader.descriptor().map_err(|_| EXPECTED)?;
        read_fields(reader, |fields| match number {
            descriptor::DECLARE => Ok(Self::Declare { global_id: fields.optional()? }),
            descriptor::DISCHARGE => Ok(Self::Discharge {
                txn_id: fields.required("Discharge.txn_id")?,
                fail: fields.optional()?.unwrap_or(false),
            }),
            _ => Err(EXPECTED),
        })
    }
}
