//! Messages that are sent while their bodies are still being read.

use std::num::NonZeroU64;

use bytes::Bytes;

use super::sender::{Queued, Receipt};
use super::{Key, Reply, State, UnitId};
use crate::{Error, Result};

#[derive(Clone, Copy, PartialEq)]
pub struct UploadId(NonZeroU64);

/// The next part of a message's encoding.
pub struct Piece {
    pub parts: [Bytes; 2],
    pub is_last: bool,
}

impl State {
    /// Queues a message that has more pieces to come. It is never sent again, since they are not
    /// kept.
    pub fn begin_upload(
        &mut self,
        key: Key,
        unit: Option<UnitId>,
        first: [Bytes; 2],
        reply: Reply,
    ) -> Result<UploadId> {
        let id = UploadId(NonZeroU64::new(self.serial()).expect("serials start at 1"));
        let queued = |receipt| Queued::new(first, receipt).continued_by(id);
        if let Some(unit) = unit {
            self.enqueue_in_unit(unit, key, queued(Receipt::UnitPut { unit, reply: Some(reply) }))?;
        } else {
            self.reopen(key)?;
            self.enqueue(key, queued(Receipt::Put(reply)));
        }
        self.flush.now();
        Ok(id)
    }

    /// Takes the piece if the last one has been written. If not, watchers are woken when it has.
    pub fn feed_upload(&mut self, key: Key, id: UploadId, piece: &mut Piece) -> bool {
        let is_taken = self.sender(key).feed(id, piece);
        if is_taken {
            self.flush.now();
            self.pump(key);
        }
        is_taken
    }

    /// Does nothing if the upload has failed already, or has had its last piece.
    pub fn abort_upload(&mut self, key: Key, id: UploadId, cause: impl FnOnce() -> Error) {
        let Some(sender) = self.senders.get_mut(&key) else { return };
        if let Some(receipt) = sender.take_upload(id, self.wire.as_mut()) {
            self.conclude(receipt, Err(cause()), false);
            self.flush.now();
            self.pump(key);
        }
    }
}
