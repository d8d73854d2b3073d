//! Entries and chunks, and the checksums that tie each to its key. Those are of the bytes as they
//! are stored, so in an encrypted store they tell nothing.

use baton_model::message::NEVER;
use baton_model::record::SeenId;
use baton_model::{MessageInfo, Position, Timestamp};
use bytes::Bytes;
use tokio_postgres::Row;

use super::session::Session;
use crate::StoreError;
use crate::encryption::{Binding, Sealer};
use crate::format::fields::{Field, fields};
use crate::index::{self, Chunks, seen};

/// Holds a queue's entries. A purge gives the queue a new one, and so need not touch them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Shelf(pub u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub shelf: Shelf,
    pub position: Position,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Body {
    pub id: u64,
    pub chunks: u32,
}

pub struct Chunk {
    pub body: u64,
    pub number: u32,
    pub bytes: Bytes,
}

/// A message, or a duplicate id.
#[derive(Clone)]
pub struct Entry {
    pub info: MessageInfo,
    pub body: Body,
}

fields!(Shelf { 0 });
fields!(Key { shelf, position });
fields!(Body { id, chunks });

impl Key {
    pub fn columns(self) -> (i64, i64) {
        (self.shelf.0.cast_signed(), self.position.bits().cast_signed())
    }

    /// From the first two columns.
    pub fn read(session: &Session, table: &str, row: &Row) -> Result<Self, StoreError> {
        let (shelf, position): (i64, i64) = (session.get(row, 0)?, session.get(row, 1)?);
        match Position::from_bits(position.cast_unsigned()) {
            Some(position) => Ok(Self { shelf: Shelf(shelf.cast_unsigned()), position }),
            None => Err(session.damaged(format!("table {table} has the position {position}"))),
        }
    }

    /// The key of its page.
    pub fn page(self) -> Self {
        Self { position: self.position.page().position(0), ..self }
    }
}

impl Body {
    pub const NONE: Self = Self { id: 0, chunks: 0 };

    pub fn extend(&mut self, bytes: &Bytes) -> Chunk {
        self.chunks += 1;
        Chunk { body: self.id, number: self.chunks - 1, bytes: bytes.clone() }
    }
}

impl Chunk {
    pub fn binding(&self) -> Binding {
        Binding::Chunk { body: self.body, number: self.number }
    }

    pub fn stored(&self, sealer: Option<&mut Sealer>) -> Self {
        let seal = |sealer: &mut Sealer| sealer.seal(self.binding(), &self.bytes).into();
        Self { bytes: sealer.map_or_else(|| self.bytes.clone(), seal), ..*self }
    }

    pub fn checksum(&self) -> i32 {
        let mut hasher = crc32fast::Hasher::new();
        hasher.update(&self.body.to_le_bytes());
        hasher.update(&self.number.to_le_bytes());
        hasher.update(&self.bytes);
        hasher.finalize().cast_signed()
    }
}

impl Entry {
    /// Its encoded metadata, and its checksum.
    pub fn encode(&self, key: Key, sealer: Option<&mut Sealer>) -> (Vec<u8>, i32) {
        let mut info = Vec::with_capacity(32);
        self.info.put(&mut info);
        sealer.into_iter().for_each(|it| it.seal_tail(binding(key, self.body), &mut info, 0));
        let checksum = checksum(key, self.body, &info);
        (info, checksum)
    }

    /// From the columns shelf, position, body, chunks, checksum and info.
    pub fn read(session: &Session, row: &Row) -> Result<(Key, Self), StoreError> {
        let key = Key::read(session, "entries", row)?;
        let id = session.get::<i64>(row, 2)?.cast_unsigned();
        let body = Body { id, chunks: session.get::<i32>(row, 3)?.cast_unsigned() };
        let (expected, info): (i32, Vec<u8>) = (session.get(row, 4)?, session.get(row, 5)?);
        let sound = Some(info).filter(|info| checksum(key, body, info) == expected);
        let opened = sound.and_then(|info| session.unseal(binding(key, body), info));
        match opened.and_then(|info| MessageInfo::get_all(&info)) {
            Some(info) => Ok((key, Self { info, body })),
            None => {
                let key = key.columns();
                Err(session.damaged(format!("row {key:?} of table entries fails its checksum")))
            }
        }
    }

    pub fn into_seen_id(self, Key { position, .. }: Key) -> SeenId {
        let (slot, chunks) = (position.slot() as u16, Chunks::new());
        seen::from_entry(position.page(), &index::Entry { slot, info: self.info, chunks })
    }

    /// Null, which SQL's minimum passes over, stands for never.
    pub fn due(&self) -> Option<i64> {
        self.info.due_at().try_into().ok()
    }
}

pub fn timestamp(due: Option<i64>) -> Timestamp {
    due.map_or(NEVER, i64::cast_unsigned)
}

fn binding(key: Key, body: Body) -> Binding {
    Binding::Entry { shelf: key.shelf.0, position: key.position.bits(), body: body.id }
}

fn checksum(key: Key, body: Body, info: &[u8]) -> i32 {
    let mut bytes = Vec::with_capacity(32 + info.len());
    (key, body).put(&mut bytes);
    bytes.extend_from_slice(info);
    crc32fast::hash(&bytes).cast_signed()
}
