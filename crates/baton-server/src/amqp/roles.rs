//! What a connection meets because of this instance's role: a standby's refusals, and the admin
//! requests that the engine does not answer.

use baton_amqp::{AnyTarget, Attach, LinkId, Role, condition};
use baton_engine::{Command, Effect};
use baton_model::admin::{AdminReply, AdminRequest};
use baton_model::{ReasonCode, Refusal, wire};

use super::client::{Client, to_engine};
use super::errors::{Scope, to_error};
use crate::group::{Outcome, is_about_group};
use crate::mailbox::Dismissal;

impl Client {
    pub(super) fn is_standby(&self) -> bool {
        self.shared.find_active.is_some()
    }

    fn active_address(&self) -> Option<String> {
        self.shared.find_active.as_ref().and_then(|find| find())
    }

    pub(super) fn standby_refusal(&self) -> Refusal {
        let cause = match self.active_address() {
            Some(address) => format!("this instance is a standby; the active one is at {address}"),
            None => "this instance is a standby, and knows of no active one".to_owned(),
        };
        Refusal::new(ReasonCode::STANDBY_Q_MGR, &self.shared.name, cause)
    }

    /// Refuses the connection, with a redirection if there is an active instance.
    pub(super) fn turn_away(&mut self) {
        let mut error = to_error(&self.standby_refusal(), Scope::Connection, false);
        if let Some((host, port)) =
            self.active_address().as_ref().and_then(|it| it.rsplit_once(':'))
            && let Ok(port) = port.parse::<u16>()
        {
            let host = host.trim_matches(['[', ']']);
            error.condition = condition::CONNECTION_REDIRECT.into();
            error = error
                .with_info("network-host", host)
                .with_info("hostname", host)
                .with_info("port", port);
        }
        self.wire.close(Some(error));
        self.is_closed = true;
    }

    /// A standby has only `$admin`, and temporary queues for the replies.
    pub(super) fn standby_refuses(&self, attach: &Attach) -> bool {
        self.is_standby()
            && !match (attach.role, &attach.source, &attach.target) {
                (Role::Sender, _, Some(AnyTarget::Target(target))) => {
                    !target.dynamic && target.address.as_deref() == Some(wire::ADMIN_ADDRESS)
                }
                (Role::Receiver, Some(source), _) => source.dynamic,
                _ => false,
            }
    }

    /// Returns a request that is the engine's to answer.
    pub(super) fn unless_about_role(
        &mut self,
        link: LinkId,
        tag: u64,
        request: AdminRequest,
    ) -> Option<AdminRequest> {
        use AdminRequest::*;
        let board = self.shared.board.clone();
        let suits_standby = matches!(
            request,
            Status
                | Stop { .. }
                | ReplicaStatus
                | ReplicaPromote { .. }
                | ReplicaRejoin
                | Figures { .. }
                | AlertList
                | AlertAcknowledge { .. }
                | AlertSilence { .. }
                | LogLevel { .. }
        );
        let refusal = match request {
            // The front desk keeps its connections, so that it can answer a promotion.
            _ if self.is_standby() && !board.is_current(&self.shared) => {
                self.dismiss(Dismissal::NoLongerActive);
                return None;
            }
            _ if self.is_standby() && !suits_standby => self.standby_refusal(),
            Stop { immediate, .. } => {
                if self.may_administer() {
                    board.note_stop(immediate);
                }
                return Some(request);
            }
            _ if !is_about_group(&request) => return Some(request),
            _ => match self.shared.hub.check(|it| it.permit_elsewhere(self.id, &request)) {
                Err(refusal) => refusal,
                Ok(()) if board.group.is_some() => {
                    self.ask_group(link, tag, request);
                    return None;
                }
                Ok(()) => Refusal::new(
                    ReasonCode::OPTIONS_ERROR,
                    &self.shared.name,
                    "it is not replicated",
                )
                .with_remedy("Start it with --node and --replicas."),
            },
        };
        self.on_admin_reply(link, tag, AdminReply::Refused(refusal).into());
        None
    }

    fn ask_group(&self, link: LinkId, tag: u64, request: AdminRequest) {
        let (shared, id, link) = (self.shared.clone(), self.id, to_engine(link));
        self.shared.board.runtime.spawn(async move {
            let Some(group) = &shared.board.group else { return };
            let outcome = group.execute(request, &shared.name).await;
            match outcome.unwrap_or_else(|refusal| Outcome::Reply(AdminReply::Refused(refusal))) {
                Outcome::Reply(reply) => {
                    shared.hub.post(id, Effect::AdminReply { link, tag, reply: Box::new(reply) });
                }
                Outcome::Quiesce(timeout_ms) => shared.hub.with_engine(|engine, now| {
                    // The engine answers, and keeps that link. If it has gone, it stops all the same.
                    let request = Box::new(AdminRequest::Stop { immediate: false, timeout_ms });
                    engine.handle(id, Command::Admin { link, tag, request }, now);
                    engine.stop(false, timeout_ms, now);
                }),
            }
        });
    }
}
