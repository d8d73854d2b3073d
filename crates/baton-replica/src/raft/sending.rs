//! Streaming a snapshot to a node that is new, or too far behind.

use std::sync::Arc;

use baton_store::log::payload;
use baton_store::{Export, StoreError};
use bytes::Bytes;
use openraft::errors::Unreachable;
use tokio::sync::mpsc;

use super::Types;
use super::peer::{Peer, unexpected, unreachable};
use crate::Host;
use crate::message::{Answer, Call, Summary};
use crate::state::Ballot;

/// Each part waits for the answer to the last, so on a long line small ones would crawl.
const PART_BYTES: usize = 2 << 20;

/// Reads ahead by one part. The last is empty.
fn read_apart<H: Host>(
    host: &Arc<H>,
    mut export: Box<dyn Export>,
) -> mpsc::Receiver<Result<Vec<Bytes>, StoreError>> {
    let ((sender, parts), delays) = (mpsc::channel(1), host.clone());
    let mut next_part = move || {
        let (mut part, mut bytes) = (Vec::new(), 0);
        while bytes < PART_BYTES
            && let records = export.next()?
            && !records.is_empty()
        {
            let (body, _) = payload::encode(&records, usize::MAX);
            bytes += body.len();
            part.push(body);
        }
        Ok(part)
    };
    let work = async move {
        loop {
            delays.disk_delay().await;
            let part = next_part();
            let has_more = part.as_ref().is_ok_and(|part| !part.is_empty());
            if sender.send(part).await.is_err() || !has_more {
                return;
            }
        }
    };
    host.run_apart("snapshot", Box::pin(work));
    parts
}

impl<H: Host> Peer<H> {
    /// Returns the receiver's ballot.
    pub(super) async fn send_snapshot(
        &mut self,
        ballot: Ballot,
        summary: Summary,
        export: Box<dyn Export>,
    ) -> Result<Ballot, Unreachable<Types<H>>> {
        let (snapshot, format) = (self.node.host.random(), summary.charter.format);
        if let Answer::Ballot(higher) =
            self.call(Call::SnapshotBegin { ballot, snapshot, format }, Vec::new()).await?
        {
            return Ok(higher);
        }
        tracing::info!(name: "BTN0510", "sending node {} a copy of the store", self.id.node());
        let mut parts = read_apart(&self.node.host, export);
        loop {
            match parts.recv().await.unwrap_or(Err(StoreError::Stopped)) {
                Ok(part) if part.is_empty() => break,
                Ok(part) => drop(self.call(Call::SnapshotPart { snapshot }, part).await?),
                Err(error) => {
                    let cause = unreachable(&error);
                    // Otherwise the files that it read may have been replaced since.
                    if self.node.leads_in(ballot.term) {
                        self.node.desk.report(error);
                    }
                    return Err(cause);
                }
            }
        }
        let summary = Box::new(summary);
        match self.call(Call::SnapshotEnd { ballot, snapshot, summary }, Vec::new()).await? {
            Answer::Ballot(theirs) => Ok(theirs),
            _ => Err(unexpected()),
        }
    }
}
