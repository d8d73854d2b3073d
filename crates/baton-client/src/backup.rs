//! Taking a backup of a running queue manager.

use baton_model::wire::BACKUP_ADDRESS;
use bytes::Bytes;

use crate::{Browser, Client, Result, Wait};

/// The bytes of a backup file as they arrive. Dropping it abandons the backup.
#[derive(Debug)]
pub struct Backup {
    /// Absent once the last piece has come.
    pieces: Option<Browser>,
}

impl Client {
    /// Begins a consistent copy of the queue manager's definitions and persistent messages.
    pub async fn backup(&self) -> Result<Backup> {
        Ok(Backup { pieces: Some(self.browse(BACKUP_ADDRESS).await?) })
    }
}

impl Backup {
    /// The next piece of the file, or `None` once it is whole.
    pub async fn next(&mut self) -> Result<Option<Bytes>> {
        let Some(pieces) = &mut self.pieces else { return Ok(None) };
        let message = pieces.get(Wait::Forever).await?;
        let piece = message.as_ref().and_then(|it| it.as_bytes()).filter(|it| !it.is_empty());
        if piece.is_none() {
            self.pieces = None;
        }
        Ok(piece.map(Bytes::copy_from_slice))
    }
}
