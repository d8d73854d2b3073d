//! The `$backup` address: a link that receives a backup file, in pieces, at the pace of its credit.

use std::task::{Context, Poll};

use baton_amqp::{Attach, Body, CallError, LinkId, Message, Outgoing, SenderSettleMode};
use baton_model::refusal::Printable;
use baton_model::{ReasonCode, Refusal, wire};
use bytes::{Buf, Bytes};

use super::client::Client;
use super::outbound::OUTPUT_LIMIT_BYTES;
use crate::backup::{self, Pieces};

/// Small enough that a client's prefetch holds little.
const MESSAGE_BYTES: usize = 128 << 10;

pub struct Backup {
    pub link: LinkId,
    pieces: Pieces,
    /// The rest of the last piece, and of the message that is being written.
    piece: Bytes,
    message: Bytes,
    is_begun: bool,
    has_ended: bool,
    /// The limit of a drain that is yet to be answered.
    drain: Option<u32>,
}

pub fn is_backup(attach: &Attach) -> bool {
    let address = attach.source.as_ref().and_then(|source| source.address.as_deref());
    attach.role == baton_amqp::Role::Receiver && address == Some(wire::BACKUP_ADDRESS)
}

impl Client {
    pub(super) fn open_backup(&mut self, link: LinkId, attach: &Attach) {
        match self.accept_backup(link, attach) {
            Ok(pieces) => {
                let (piece, message, is_begun, has_ended, drain) = Default::default();
                let backup = Backup { link, pieces, piece, message, is_begun, has_ended, drain };
                self.backup = Some(Box::new(backup));
            }
            Err(refusal) => self.detach(link, Some(&refusal)),
        }
    }

    fn accept_backup(&mut self, link: LinkId, attach: &Attach) -> Result<Pieces, Refusal> {
        let refuse = |code, cause: &str| Refusal::new(code, wire::BACKUP_ADDRESS, cause);
        self.require_administer()?;
        if self.backup.is_some() {
            return Err(refuse(ReasonCode::OBJECT_IN_USE, "this connection is taking one already"));
        }
        let asker = format!("{} on {}", Printable(&self.peer.user), self.describe());
        let pieces = backup::begin(self.shared.clone(), asker)?;
        let answer = Attach { snd_settle_mode: SenderSettleMode::Settled, ..attach.answer() };
        let accepted = self.wire.accept(link, answer);
        accepted.map(|()| pieces).map_err(|it| refuse(ReasonCode::OPTIONS_ERROR, &it.to_string()))
    }

    pub(super) fn is_backup_link(&self, link: LinkId) -> bool {
        self.backup.as_ref().is_some_and(|backup| backup.link == link)
    }

    pub(super) fn on_backup_flow(&mut self, limit: u32, drain: bool) {
        self.backup.iter_mut().for_each(|backup| backup.drain = drain.then_some(limit));
    }

    /// Writes as much of the backup as is ready and wanted, and says whether there was any.
    pub fn send_backup(&mut self, context: &mut Context<'_>) -> bool {
        let Some(mut backup) = self.backup.take() else { return false };
        let before = self.wire.output_len();
        match self.write_backup(&mut backup, context) {
            Ok(()) => self.backup = Some(backup),
            Err(refusal) => self.detach(backup.link, Some(&refusal)),
        }
        self.wire.output_len() > before
    }

    fn write_backup(
        &mut self,
        backup: &mut Backup,
        context: &mut Context<'_>,
    ) -> Result<(), Refusal> {
        let failed =
            |cause: String| Refusal::new(ReasonCode::RESOURCE_PROBLEM, wire::BACKUP_ADDRESS, cause);
        let link = backup.link;
        while self.wire.output_len() < OUTPUT_LIMIT_BYTES {
            if backup.message.is_empty() {
                if backup.has_ended || self.wire.credit(link) == 0 {
                    // A link that is gone needs no answer.
                    let _ = backup.drain.take().map(|limit| self.wire.finish_drain(link, limit));
                    break;
                } else if backup.piece.is_empty() {
                    let Poll::Ready(piece) = backup.pieces.poll_recv(context) else { break };
                    // The right may have been taken away since the last piece.
                    self.require_administer()?;
                    backup.piece = piece.ok_or_else(|| failed("it was cut short".to_owned()))??;
                    backup.has_ended = backup.piece.is_empty();
                }
                let part = backup.piece.split_to(backup.piece.len().min(MESSAGE_BYTES));
                let mut encoded = Vec::new();
                Message { body: Body::Data([part].into_iter().collect()), ..Message::default() }
                    .encode(&mut encoded);
                (backup.message, backup.is_begun) = (encoded.into(), false);
            }
            let sent = match backup.is_begun {
                true => self.wire.send_more(link, &[&backup.message], true),
                false => self.wire.send(link, Outgoing::settled(0), &[&backup.message], true),
            };
            match sent {
                Ok(sent) => backup.message.advance(sent.taken),
                Err(CallError::WindowClosed) => break,
                Err(error) => return Err(failed(error.to_string())),
            }
            backup.is_begun = true;
        }
        Ok(())
    }
}
