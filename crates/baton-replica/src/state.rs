//! What a node must remember beside its journal, in one small file.

use std::io;

use baton_model::Timestamp;
use baton_model::replica::Lag;
use baton_store::log::Stamp;
use baton_store::{Disk, StoreError};
use serde::{Deserialize, Serialize};

use crate::error::io_error;
use crate::group::{Charter, Lineage, MemberId};

pub const STATE_FILE: &str = "replica.state";
const UNFINISHED_FILE: &str = "replica.state.new";
const MAGIC: &[u8; 8] = b"BATONREP";
const VERSION: u32 = 1;
const BLOCK: usize = 4096;

/// A vote, and whether a majority is known to have given the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ballot {
    pub term: u64,
    pub candidate: MemberId,
    pub won: bool,
}

/// How far the store's files have been replaced by the incoming ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Swap {
    Removing,
    Renaming,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct State {
    pub id: MemberId,
    pub lineage: Option<Lineage>,
    /// The later generation that it has heard of.
    pub superseded_by: Option<Lineage>,
    pub ballot: Option<Ballot>,
    /// As last applied. A node has none until it has a copy of the group's store.
    pub charter: Option<Charter>,
    /// That copy's identity.
    pub store: u64,
    /// It cut a torn entry, which it may have acknowledged, and which was no later than this.
    pub doubt: Option<Stamp>,
    pub swap: Option<Swap>,
    /// When a recovery replica last heard from an active node, and its lag then.
    pub heard: Option<(Timestamp, Lag)>,
}

/// Whether a journal's directory belongs to a member of a group.
pub fn is_replicated(disk: &dyn Disk) -> Result<bool, StoreError> {
    Ok(State::read(disk)?.is_some_and(|state| state.lineage.is_some()))
}

impl State {
    pub fn new(id: MemberId, lineage: Option<Lineage>) -> Self {
        Self {
            id,
            lineage,
            superseded_by: None,
            ballot: None,
            charter: None,
            store: 0,
            doubt: None,
            swap: None,
            heard: None,
        }
    }

    pub fn term(&self) -> u64 {
        self.ballot.map_or(0, |ballot| ballot.term)
    }

    pub fn read(disk: &dyn Disk) -> Result<Option<Self>, StoreError> {
        let read = || {
            // The last process may have died between a rename and its sync.
            disk.sync()?;
            let file = disk.open(STATE_FILE)?;
            let mut bytes = vec![0; file.size()? as usize];
            file.read_exact_at(&mut bytes, 0).map(|()| bytes)
        };
        let bytes = match read() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            read => read.map_err(io_error(disk, "read", STATE_FILE))?,
        };
        let path = disk.path(STATE_FILE);
        let mut copies = (0..bytes.len()).step_by(BLOCK).filter_map(|at| unwrap(&bytes[at..]));
        let state = match copies.next() {
            Some((found, _)) if found > VERSION => {
                return Err(StoreError::NewerFormat { path, found, supported: VERSION });
            }
            copy => copy.and_then(|(_, text)| serde_json::from_slice(text).ok()),
        };
        let what = "both its copies are unreadable; empty the data directory, and the node will \
                    be filled again from the others";
        state.map(Some).ok_or(StoreError::Damaged { path, offset: 0, what: what.to_owned() })
    }

    /// Writes it twice over, since no other node could repair it.
    pub fn write(&self, disk: &dyn Disk) -> Result<(), StoreError> {
        let text = serde_json::to_vec(self).expect("it is plain data");
        let length = (text.len() as u32).to_le_bytes();
        let mut copy = [MAGIC, &VERSION.to_le_bytes()[..], &length, &text].concat();
        copy.extend(crc32fast::hash(&copy).to_le_bytes());
        copy.resize(copy.len().next_multiple_of(BLOCK), 0);
        let write = || {
            let file = disk.create(UNFINISHED_FILE)?;
            file.write_all_at(&copy.repeat(2), 0)?;
            file.sync()?;
            disk.rename(UNFINISHED_FILE, STATE_FILE)?;
            disk.sync()
        };
        write().map_err(io_error(disk, "write", STATE_FILE))
    }
}

/// The version and text of the copy that `bytes` begin with, if it is intact.
fn unwrap(bytes: &[u8]) -> Option<(u32, &[u8])> {
    let (version, rest) = bytes.strip_prefix(MAGIC)?.split_first_chunk()?;
    let (length, rest) = rest.split_first_chunk()?;
    let (text, rest) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
    let covered = &bytes[..bytes.len() - rest.len()];
    (*rest.first_chunk()? == crc32fast::hash(covered).to_le_bytes())
        .then_some((u32::from_le_bytes(*version), text))
}
