//! What nodes say to each other: a head in JSON, and the payloads of entries beside it.
//!
//! These types are ours, so that upgrading the Raft library cannot change the wire. Unknown fields
//! are ignored, which lets a later release add some.

use baton_model::replica::{Lag, MemberState, NodeNumber};
use baton_store::log::Stamp;
use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::group::{Charter, Fork, Lineage, MemberId};
use crate::host::Frame;
use crate::state::Ballot;

/// A request or its answer, which has the same number.
#[derive(Serialize, Deserialize)]
pub struct Numbered<T> {
    pub number: u64,
    pub content: T,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    /// Answered by `Report`, in any lineage.
    Report(Box<Report>),
    /// Answered by `Fork`, in any lineage.
    Fork,
    /// Answered by `Done`, with that chunk of a queued message as the body if it is there.
    Chunk { queue: u64, position: u64, chunk: u32 },
    /// Refused by any other member or lineage.
    Raft { to: MemberId, branch: u64, call: Call },
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Call {
    /// The frame has a body for each stamp.
    Append {
        ballot: Ballot,
        after: Option<Stamp>,
        entries: Vec<Stamp>,
        committed: Option<Stamp>,
    },
    Vote {
        ballot: Ballot,
        last: Option<Stamp>,
        is_trial: bool,
        is_transfer: bool,
    },
    Transfer {
        ballot: Ballot,
        to: MemberId,
        last: Option<Stamp>,
    },
    SnapshotBegin {
        ballot: Ballot,
        snapshot: u64,
        format: u32,
    },
    /// The frame's bodies are records.
    SnapshotPart {
        snapshot: u64,
    },
    SnapshotEnd {
        ballot: Ballot,
        snapshot: u64,
        summary: Box<Summary>,
    },
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Report(Box<Report>),
    Fork(Lineage, Fork),
    Done,
    Conflict,
    /// The receiver's own, after a snapshot or in place of an append.
    Ballot(Ballot),
    Vote {
        ballot: Ballot,
        last: Option<Stamp>,
        granted: bool,
    },
    Refused(String),
}

/// What a snapshot has beside its records.
#[derive(Clone, Serialize, Deserialize)]
pub struct Summary {
    pub end: Stamp,
    pub puts: u64,
    pub charter: Charter,
}

/// A node's account of itself. Answering with one never waits for the disk.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    pub id: MemberId,
    pub lineage: Option<Lineage>,
    pub state: MemberState,
    /// It answers Raft's calls.
    pub takes_part: bool,
    pub client_address: String,
    pub release: String,
    pub newest_format: u32,
    pub seeds: Vec<NodeNumber>,
    pub term: u64,
    pub last: Stamp,
    pub applied: u64,
    pub puts: u64,
    pub is_full: bool,
    pub is_encrypted: bool,
    /// Its disk has left an entry unwritten for a second.
    pub is_stalled: bool,
    /// From the active node: every member, with its lag if that is known.
    pub members: Vec<(MemberId, Option<Lag>)>,
}

impl<T> Numbered<T> {
    pub fn encode(&self, bodies: Vec<Bytes>) -> Frame
    where
        T: Serialize,
    {
        Frame { head: serde_json::to_vec(self).expect("it is plain data").into(), bodies }
    }

    pub fn decode(frame: &Frame) -> Result<Self, String>
    where
        T: DeserializeOwned,
    {
        serde_json::from_slice(&frame.head).map_err(|why| format!("an unreadable message: {why}"))
    }
}
