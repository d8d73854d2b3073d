//! Refusals that carry a reference to the log, and the records of the audit log.

use baton_model::access::{ANONYMOUS, AuditEvent, AuditRecord, Decision, Denial, Object, Right};
use baton_model::admin::{AdminRequest, Peer};
use baton_model::keys::group_key;
use baton_model::{ReasonCode, Refusal};

use crate::access::{Need, Reference, Who};
use crate::{ConnectionId, Engine, Notice};

impl Engine {
    /// It tells a client nothing of how many refusals others have had.
    fn new_reference(&mut self) -> String {
        self.access.refusals += 1;
        let source = format!("{}.{}.{}", self.config.fresh_id, self.epoch, self.access.refusals);
        format!("{:010X}", group_key(&source) >> 24)
    }

    fn note(&mut self, id: ConnectionId, mut peer: Peer, event: AuditEvent) {
        peer.client_id = format!("{:.256}", peer.client_id);
        let record = AuditRecord { event, connection: id.0, peer };
        self.outbox.output.notices.push(Notice::Audit(Box::new(record)));
    }

    fn audit(&mut self, id: ConnectionId, event: impl FnOnce() -> AuditEvent) {
        if let Some(connection) = self.connections.get(&id).filter(|_| self.config.audits) {
            self.note(id, connection.peer.clone(), event());
        }
    }

    pub(crate) fn audit_login(&mut self, id: ConnectionId) {
        self.audit(id, || AuditEvent::Login);
    }

    pub(crate) fn audit_implied(&mut self, id: ConnectionId, change: impl FnOnce() -> String) {
        self.audit(id, || AuditEvent::ImpliedChange { change: change() });
    }

    /// Records a command that changes something, for a connection that it may have ended.
    pub(crate) fn audit_change(
        &mut self,
        (id, peer): (ConnectionId, Peer),
        request: AdminRequest,
        failure: Option<&Refusal>,
    ) {
        if failure.is_none() {
            self.monitor_change((id, &peer), &request);
        }
        if self.config.audits {
            // The cause may repeat a value that is secret.
            let failure = failure.map(|refusal| refusal.code.to_string());
            self.note(id, peer, AuditEvent::Change { request: Box::new(request), failure });
        }
    }

    /// Logs why someone is refused, and gives the refusal a reference to that.
    pub fn deny(
        &mut self,
        (id, peer): (ConnectionId, Peer),
        mut refusal: Refusal,
        denial: Denial,
    ) -> Refusal {
        let reference = self.new_reference();
        let denial = Denial { reference, code: refusal.code.0, ..denial };
        self.note_denial((id, &peer), &refusal, &denial);
        refusal.cause += &format!(" (reference {})", denial.reference);
        self.note(id, peer, AuditEvent::Refusal(denial));
        refusal
    }

    /// For a refusal that no grant would lift, whose cause says it all.
    pub(crate) fn deny_outright(&mut self, id: ConnectionId, refusal: Refusal) -> Refusal {
        let rule = format!("{}: {}", refusal.object, refusal.cause);
        let about = (Right::Connect, Object::Queue(rule.clone()));
        self.deny_once(id, &about, refusal, |_, _| Denial { rule, ..Denial::default() })
    }

    pub(crate) fn lack_denial(&self, who: Who<'_>, (right, on): &Need) -> Denial {
        let Decision { rule, command, .. } = self.refusing_decision(who, *right, on);
        Denial { right: Some(*right), object: Some(on.clone()), rule, command, ..Denial::default() }
    }

    pub(crate) fn lack_refusal(&self, user: &str, (right, on): &Need) -> Refusal {
        let name = Some(on.name()).filter(|name| !name.is_empty()).unwrap_or(&self.config.name);
        let cause = format!("{user} lacks the right `{right}`");
        let refusal = Refusal::new(ReasonCode::NOT_AUTHORIZED, name, cause);
        match user {
            ANONYMOUS => refusal.with_remedy("Log in, as with amqp://USER:PASSWORD@HOST:PORT."),
            _ => refusal.with_remedy(LOOK_IT_UP),
        }
    }

    pub(crate) fn refuse_for_lack(&mut self, id: ConnectionId, need: &Need) -> Refusal {
        let user = self.connections.get(&id).map_or("", |it| &it.peer.user);
        let refusal = self.lack_refusal(user, need);
        self.deny_once(id, need, refusal, |engine, peer| {
            engine.lack_denial(Who::on(id, peer), need)
        })
    }

    /// As [`Self::deny`], but repeats `about` the same thing are logged only once.
    fn deny_once(
        &mut self,
        id: ConnectionId,
        about: &Need,
        mut refusal: Refusal,
        denial: impl FnOnce(&Self, &Peer) -> Denial,
    ) -> Refusal {
        let fresh = self.new_reference();
        let Some(connection) = self.connections.get_mut(&id) else {
            return Refusal::new(ReasonCode::CONNECTION_BROKEN, "", "the connection has ended");
        };
        let reference = connection.pass.reference(about, fresh, self.now);
        let (Reference::Old(text) | Reference::New(text) | Reference::Last(text)) = &reference;
        if matches!(reference, Reference::Old(_)) {
            self.watch.refusals.note_again(self.now, &connection.peer, &refusal);
        } else {
            let peer = connection.peer.clone();
            let mut denial = denial(self, &peer);
            (denial.reference, denial.code) = (text.clone(), refusal.code.0);
            if matches!(reference, Reference::Last(_)) {
                denial.rule += "; its further refusals in this minute have this reference too";
            }
            self.note_denial((id, &peer), &refusal, &denial);
            self.note(id, peer, AuditEvent::Refusal(denial));
        }
        refusal.cause += &format!(" (reference {text})");
        refusal
    }
}

pub const LOOK_IT_UP: &str = "Ask an administrator: the queue manager's log has the reason and the remedy, under the reference.";
