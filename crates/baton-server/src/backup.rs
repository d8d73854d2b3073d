//! Taking a backup of a running queue manager, as a stream of pieces.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use baton_model::clock::wall_clock;
use baton_model::{ReasonCode, Refusal, wire};
use baton_store::backup::{Origin, Writer};
use baton_store::{Export, StoreError};
use bytes::Bytes;
use tokio::sync::{Semaphore, mpsc};

use crate::amqp::Shared;
use crate::encryption::KeyFile;
use crate::stores::Stores;

const MOST_AT_ONCE: usize = 4;
/// While a backup lasts the stores free no file that it needs, so one that is not read is ended.
const LONGEST_STALL: Duration = Duration::from_secs(600);
/// A store that is unavailable or full never comes to the backup's moment, and the others hold
/// their files and snapshots meanwhile.
const LONGEST_WAIT: Duration = Duration::from_secs(15);
const ABANDONED: &str = "it was abandoned";

/// An empty piece is the last. Dropping the receiver abandons the backup.
pub type Pieces = mpsc::Receiver<Result<Bytes, Refusal>>;

/// What the backups of one engine have in common.
pub struct Backups {
    /// Bounds the memory that they take.
    seats: Arc<Semaphore>,
    key_file: Option<KeyFile>,
}

impl Backups {
    pub fn of(stores: &Stores) -> Self {
        Self { seats: Arc::new(Semaphore::new(MOST_AT_ONCE)), key_file: stores.key_file() }
    }
}

pub fn begin(shared: Arc<Shared>, asker: String) -> Result<Pieces, Refusal> {
    let seat = shared.backups.seats.clone().try_acquire_owned().map_err(|_| {
        let cause = format!("{MOST_AT_ONCE} backups are being taken already");
        Refusal::new(ReasonCode::OBJECT_IN_USE, wire::BACKUP_ADDRESS, cause)
            .with_remedy("Wait for one to end.")
    })?;
    let (sender, pieces) = mpsc::channel(1);
    tokio::spawn(async move {
        tracing::info!(name: "BTN0320", "{asker} began a backup");
        let ended = tokio::select! {
            biased;
            ended = send(&shared, &sender) => ended,
            () = sender.closed() => Err(ABANDONED.to_owned()),
        };
        drop(seat);
        match ended {
            Ok(bytes) => tracing::info!(name: "BTN0321", "sent {asker} a backup of {bytes} bytes"),
            Err(cause) => {
                tracing::warn!(name: "BTN0322", "the backup for {asker} did not finish: {cause}");
                let refusal =
                    Refusal::new(ReasonCode::RESOURCE_PROBLEM, wire::BACKUP_ADDRESS, cause);
                drop(sender.send(Err(refusal.with_remedy("Take another backup."))).await);
            }
        }
    });
    Ok(pieces)
}

async fn send(
    shared: &Shared,
    sender: &mpsc::Sender<Result<Bytes, Refusal>>,
) -> Result<u64, String> {
    let exports = exports(shared).await?;
    let origin = Origin {
        queue_manager: shared.name.clone(),
        release: env!("CARGO_PKG_VERSION").to_owned(),
        taken_at: wall_clock(),
    };
    let keys = shared.backups.key_file.as_ref().map(KeyFile::keys);
    let (writer, mut piece) = Writer::begin(&origin, keys.as_ref());
    let (mut rest, mut bytes) = (Rest { writer: Some(writer), exports }, 0);
    loop {
        let length = piece.len() as u64;
        match sender.send_timeout(Ok(piece.into()), LONGEST_STALL).await {
            Ok(()) if length == 0 => return Ok(bytes),
            Ok(()) => bytes += length,
            Err(_) if sender.is_closed() => return Err(ABANDONED.to_owned()),
            Err(_) => return Err(format!("nothing was read for {} s", LONGEST_STALL.as_secs())),
        }
        let read = tokio::task::spawn_blocking(move || rest.next().map(|piece| (rest, piece)));
        (rest, piece) = read.await.map_err(|it| it.to_string())?.map_err(|it| it.to_string())?;
    }
}

/// The journal comes first, for it defines the others.
async fn exports(shared: &Shared) -> Result<VecDeque<(String, Box<dyn Export>)>, String> {
    let (sender, mut made) = mpsc::unbounded_channel();
    let names = shared.hub.cut(move |name, store| {
        if !sender.is_closed() {
            drop(sender.send((name.to_owned(), store.export())));
        }
    });
    let mut exports = VecDeque::<(String, _)>::new();
    while exports.len() < names.len() {
        let Ok(next) = tokio::time::timeout(LONGEST_WAIT, made.recv()).await else {
            let missing = names.iter().filter(|name| exports.iter().all(|(it, _)| it != *name));
            let missing: Vec<_> = missing.map(|name| format!("store {name}")).collect();
            return Err(format!(
                "{} did not answer within {} s; `baton store list` shows which is unavailable or full",
                missing.join(" and "),
                LONGEST_WAIT.as_secs()
            ));
        };
        let (name, export) = next.ok_or("the queue manager is stopping")?;
        let export = export.map_err(|error| format!("store {name}: {error}"))?;
        exports.insert(if name == names[0] { 0 } else { exports.len() }, (name, export));
    }
    Ok(exports)
}

/// What has yet to be read.
struct Rest {
    writer: Option<Writer>,
    exports: VecDeque<(String, Box<dyn Export>)>,
}

impl Rest {
    fn next(&mut self) -> Result<Vec<u8>, StoreError> {
        while let (Some(writer), Some((store, export))) =
            (&mut self.writer, self.exports.front_mut())
        {
            let records = export.next()?;
            if !records.is_empty() {
                return writer.records(store, &records);
            }
            self.exports.pop_front();
        }
        self.writer.take().map_or(Ok(Vec::new()), Writer::end)
    }
}
