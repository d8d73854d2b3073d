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
    pub kind: EntryKind,
    pub name: String,
    /// Otherwise it stops.
    pub starts: bool,
    asked_on: (LinkKey, u64),
    change: Box<Option<((ConnectionId, Peer), AdminRequest)>>,
}

/// A command about alerts or the log, to be given back to [`Engine::finish_host_errand`].
#[derive(Debug)]
pub struct HostErrand {
    pub request: AdminRequest,
    pub user: String,
    asked_on: (LinkKey, u64),
    change: Box<Option<((ConnectionId, Peer), AdminRequest)>>,
}

impl Engine {
    /// Says whether the request, which is permitted, is an errand.
    pub(super) fn hand_out(&mut self, key: LinkKey, tag: u64, request: &AdminRequest) -> bool {
        let (kind, name, starts) = match request {
            AdminRequest::EntryStart { kind, name } => (*kind, name.clone(), true),
            AdminRequest::EntryStop { kind, name } => (*kind, name.clone(), false),
            _ => return false,
        };
        let refusal = if !matches!(kind, EntryKind::Service | EntryKind::Listener) {
            let cause = format!("a {kind} is not started or stopped");
            let refusal = Refusal::new(ReasonCode::OPTION_NOT_VALID_FOR_TYPE, &name, cause);
            Some(refusal.with_remedy("Name a service or a listener."))
        } else {
            self.entry(kind, &name).err().or(self.quiescing_refusal(&name).filter(|_| starts))
        };
        let change = Box::new(self.change_to_audit(key.0, request));
        let errand = Errand { kind, name, starts, asked_on: (key, tag), change };
        match refusal {
            Some(refusal) => self.finish_errand(errand, Err(refusal)),
            None => self.outbox.output.errands.push(errand),
        }
        true
    }

    pub fn finish_errand(&mut self, errand: Errand, outcome: Result<(), Refusal>) {
        if let Some((by, request)) = *errand.change {
            self.audit_change(by, request, outcome.as_ref().err());
        }
        let reply = outcome.map_or_else(AdminReply::Refused, |()| AdminReply::Done);
        let (key, tag) = errand.asked_on;
        if let AdminReply::Refused(refusal) = &reply {
            self.note_refused_command(key.0, refusal);
        }
        self.reply(key, tag, self.outbox.last_definition, reply);
    }

    /// Says whether the request, which is permitted, is the host's.
    pub(super) fn hand_to_host(&mut self, key: LinkKey, tag: u64, request: &AdminRequest) -> bool {
        use AdminRequest::*;
        if !matches!(
            request,
            AlertList | AlertAcknowledge { .. } | AlertSilence { .. } | LogLevel { .. }
        ) {
            return false;
        }
        let errand = HostErrand {
            request: request.clone(),
            user: self.connections[&key.0].peer.user.clone(),
            asked_on: (key, tag),
            change: Box::new(self.change_to_audit(key.0, request)),
        };
        self.outbox.output.host_errands.push(errand);
        true
    }

    /// The answer waits for no disk.
    pub fn finish_host_errand(&mut self, errand: HostErrand, outcome: Result<AdminReply, Refusal>) {
        if let Some((by, request)) = *errand.change {
            self.audit_change(by, request, outcome.as_ref().err());
        }
        let (key, tag) = errand.asked_on;
        let outcome = outcome.inspect_err(|refusal| self.note_refused_command(key.0, refusal));
        self.reply(key, tag, Barrier::NONE, outcome.unwrap_or_else(AdminReply::Refused));
    }
}
