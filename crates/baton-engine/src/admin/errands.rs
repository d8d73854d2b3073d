//! Commands about services, listeners, alerts and the log. The engine checks, audits and answers;
//! its caller does the work.

use baton_model::admin::{AdminReply, AdminRequest, EntryKind, Peer};
use baton_model::{ReasonCode, Refusal};

use crate::link::LinkKey;
use crate::outbox::Barrier;
use crate::{ConnectionId, Engine};

/// To be given back to [`Engine::finish_errand`].
#[derive(Debug)]
pub struct Errand {
    pub request: AdminRequest,
    pub user: String,
    asked_on: (LinkKey, u64),
    change: Box<Option<((ConnectionId, Peer), AdminRequest)>>,
}

impl Errand {
    /// The service or listener to start or stop. Without one, it is about alerts or the log.
    pub fn entry(&self) -> Option<(EntryKind, &str)> {
        match &self.request {
            AdminRequest::EntryStart { kind, name } | AdminRequest::EntryStop { kind, name } => {
                Some((*kind, name))
            }
            _ => None,
        }
    }

    pub fn starts(&self) -> bool {
        matches!(self.request, AdminRequest::EntryStart { .. })
    }
}

impl Engine {
    /// Says whether the request, which is permitted, is an errand.
    pub(super) fn hand_out(&mut self, key: LinkKey, tag: u64, request: &AdminRequest) -> bool {
        use AdminRequest::*;
        let checked = match request {
            EntryStart { kind, name } => self
                .check_runnable(*kind, name)
                .and_then(|()| self.quiescing_refusal(name).map_or(Ok(()), Err)),
            EntryStop { kind, name } => self.check_runnable(*kind, name),
            AlertList | AlertAcknowledge { .. } | AlertSilence { .. } | LogLevel { .. } => Ok(()),
            _ => return false,
        };
        let errand = Errand {
            request: request.clone(),
            user: self.connections[&key.0].peer.user.clone(),
            asked_on: (key, tag),
            change: Box::new(self.change_to_audit(key.0, request)),
        };
        match checked {
            Ok(()) => self.outbox.output.errands.push(errand),
            Err(refusal) => self.finish_errand(errand, Err(refusal)),
        }
        true
    }

    fn check_runnable(&self, kind: EntryKind, name: &str) -> Result<(), Refusal> {
        if matches!(kind, EntryKind::Service | EntryKind::Listener) {
            return self.entry(kind, name).map(drop);
        }
        let cause = format!("a {kind} is not started or stopped");
        Err(Refusal::new(ReasonCode::OPTION_NOT_VALID_FOR_TYPE, name, cause)
            .with_remedy("Name a service or a listener."))
    }

    pub fn finish_errand(&mut self, errand: Errand, outcome: Result<AdminReply, Refusal>) {
        // An answer about alerts or the log must come also while the disk stalls.
        let after = errand.entry().map_or(Barrier::NONE, |_| self.outbox.last_definition);
        if let Some((by, request)) = *errand.change {
            self.audit_change(by, request, outcome.as_ref().err());
        }
        let (key, tag) = errand.asked_on;
        let outcome = outcome.inspect_err(|refusal| self.note_refused_command(key.0, refusal));
        self.reply(key, tag, after, outcome.unwrap_or_else(AdminReply::Refused));
    }
}
