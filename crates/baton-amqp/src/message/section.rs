//! The order of a message's sections.

use crate::codec::descriptor::{AMQP_SEQUENCE, AMQP_VALUE, DATA, FOOTER, HEADER};
use crate::{DecodeError, Reader};

/// The position of `absolute-expiry-time` among the properties.
pub const EXPIRY_FIELD: usize = 8;

/// Checks that sections come in order. Their descriptors are numbered in that same order.
#[derive(Default)]
pub struct SectionOrder {
    last: u64,
}

impl SectionOrder {
    /// The descriptor of the latest section, or zero.
    pub fn last(&self) -> u64 {
        self.last
    }

    /// Reads the descriptor of the next section.
    #[inline]
    pub fn read(&mut self, reader: &mut Reader<'_>) -> Result<u64, DecodeError> {
        let section = reader.descriptor()?;
        if !(HEADER..=FOOTER).contains(&section) {
            return Err(DecodeError::Expected("a message section"));
        }
        let in_order = match self.last {
            DATA | AMQP_SEQUENCE => section == self.last || section == FOOTER,
            AMQP_VALUE => section == FOOTER,
            _ => section > self.last,
        };
        if !in_order {
            return Err(DecodeError::Invalid("message sections are repeated or out of order"));
        }
        self.last = section;
        Ok(section)
    }
}
