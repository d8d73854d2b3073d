//! The admin requests that are about the group rather than the engine.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::Path;

use baton_model::admin::{AdminReply, AdminRequest};
use baton_model::attribute::FAILSAFE_STORE;
use baton_model::clock::wall_clock;
use baton_model::record::{Change, Record};
use baton_model::replica::{GroupStatus, check_address};
use baton_model::{ReasonCode, Refusal};
use baton_platform::files::{OpenOptionsExt, sync_directory};
use baton_store::Export;
use baton_store::backup::{Origin, Writer};

use super::Group;
use crate::encryption::{KeyFile, Keyring};

/// What is left to do about a request.
pub enum Outcome {
    Reply(AdminReply),
    /// The engine must quiesce, with this timeout, and then the node hands over.
    Quiesce(Option<u64>),
}

pub fn is_about_group(request: &AdminRequest) -> bool {
    use AdminRequest::*;
    matches!(
        request,
        ReplicaStatus
            | ReplicaAdd { .. }
            | ReplicaRemove { .. }
            | ReplicaTransfer { .. }
            | ReplicaFinalize
            | ReplicaPromote { .. }
            | ReplicaRejoin
    )
}

impl Group {
    pub fn status(&self) -> GroupStatus {
        self.replica.status()
    }

    pub async fn execute(&self, request: AdminRequest, name: &str) -> Result<Outcome, Refusal> {
        let replica = &self.replica;
        match request {
            AdminRequest::ReplicaAdd { node, address, duty } => {
                let wrong =
                    |cause| Refusal::new(ReasonCode::OPTIONS_ERROR, format!("node {node}"), cause);
                check_address(&address).map_err(wrong)?;
                replica.add(node, address, duty).await?;
            }
            AdminRequest::ReplicaRemove { node } => replica.remove(node).await?,
            AdminRequest::ReplicaFinalize => replica.finalize().await?,
            AdminRequest::ReplicaTransfer { to, timeout_ms } => {
                replica.check_transfer(to.clone()).await?;
                *self.transfer.lock() = Some(to);
                return Ok(Outcome::Quiesce(timeout_ms));
            }
            AdminRequest::ReplicaPromote { force } => {
                return Ok(Outcome::Reply(AdminReply::Promoted(replica.promote(force).await?)));
            }
            AdminRequest::ReplicaRejoin => return self.rejoin(name).await.map(Outcome::Reply),
            _ => {}
        }
        Ok(Outcome::Reply(AdminReply::Group(replica.status())))
    }

    /// Nothing is erased before the file is durable.
    async fn rejoin(&self, name: &str) -> Result<AdminReply, Refusal> {
        let _only = self.rejoining.lock().await;
        let export = self.replica.unreplicated().await?;
        let (release, taken_at) = (env!("CARGO_PKG_VERSION").to_owned(), wall_clock());
        let origin = Origin { queue_manager: name.to_owned(), release, taken_at };
        let path = self.directory.join(format!("unreplicated-{taken_at}.backup"));
        let file = path.display().to_string();
        let keys = self.key_file.as_ref().map(KeyFile::keys);
        let saved = tokio::task::spawn_blocking(move || save(export, &origin, keys, &path)).await;
        let messages = saved.map_err(io::Error::other).flatten().map_err(|error| {
            Refusal::new(
                ReasonCode::RESOURCE_PROBLEM,
                &file,
                format!("it was not written: {error}"),
            )
            .with_remedy("Nothing was erased. Mend that, and rejoin again.")
        })?;
        tracing::info!(name: "BTN0522", "saved {messages} unreplicated messages in {file}");
        self.replica.rejoin().await?;
        Ok(AdminReply::Rejoined { file, messages })
    }
}

/// Writes a backup, and counts its messages.
fn save(
    mut export: Box<dyn Export>,
    origin: &Origin,
    keys: Option<Keyring>,
    path: &Path,
) -> io::Result<u64> {
    let unfinished = path.with_extension("tmp");
    let mut write = || {
        let mut file =
            OpenOptions::new().write(true).create_new(true).mode(0o600).open(&unfinished)?;
        let ((mut writer, start), mut messages) = (Writer::begin(origin, keys.as_ref()), 0);
        file.write_all(&start)?;
        loop {
            let records = export.next().map_err(io::Error::other)?;
            if records.is_empty() {
                break;
            }
            messages += records.iter().map(net_puts).sum::<u64>();
            file.write_all(&writer.records(FAILSAFE_STORE, &records).map_err(io::Error::other)?)?;
        }
        file.write_all(&writer.end().map_err(io::Error::other)?)?;
        file.sync_all()?;
        fs::rename(&unfinished, path)?;
        path.parent().map_or(Ok(()), sync_directory).map(|()| messages)
    };
    write().inspect_err(|_| drop(fs::remove_file(&unfinished)))
}

/// An export sets a queue's sequence numbers with messages that it removes in the same record.
fn net_puts(record: &Record) -> u64 {
    let Record::Commit(changes) = record else { return 0 };
    let count = |is_it: fn(&&Change) -> bool| changes.iter().filter(is_it).count() as u64;
    count(|it| matches!(it, Change::Put { .. })) - count(|it| matches!(it, Change::Remove { .. }))
}
