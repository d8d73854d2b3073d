//! What a script may do when it runs again at every start, with messages on its queues.

use baton_compat::{Manager, ask};
use baton_model::admin::{AdminReply, AdminRequest};
use baton_model::refusal::Printable;
use baton_model::{ReasonCode, Refusal};

use crate::amqp::{check_urls, take_password};

pub struct Guard<'a> {
    manager: &'a mut dyn Manager,
    pub is_rehearsal: bool,
    /// The starts and stops of services and listeners, which cannot run yet.
    pub put_off: Vec<AdminRequest>,
}

impl<'a> Guard<'a> {
    pub fn new(manager: &'a mut dyn Manager, is_rehearsal: bool) -> Self {
        Self { manager, is_rehearsal, put_off: Vec::new() }
    }

    /// The name of what holds messages that the request would discard.
    fn endangered(&mut self, request: &AdminRequest) -> Option<String> {
        use AdminRequest::*;
        let (name, depth) = match request {
            QueuePurge { name } | QueueDelete { name, .. } => {
                let show = QueueShow { name: name.clone() };
                (name, ask!(self.manager, show, AdminReply::Queue(it) => it.depth).ok()?)
            }
            SubscriptionDelete { name, client_id } => {
                let all = ask!(self.manager, SubscriptionList, AdminReply::Subscriptions(it) => it);
                let mut all = all.ok()?.into_iter();
                let found =
                    all.find(|it| it.name.as_ref() == Some(name) && it.client_id == *client_id);
                (name, found?.depth)
            }
            _ => return None,
        };
        (depth > 0).then(|| name.clone())
    }
}

impl Manager for Guard<'_> {
    fn ask(&mut self, mut request: AdminRequest) -> Result<AdminReply, Refusal> {
        use AdminRequest::*;
        check_urls(&request)?;
        if let Some(name) = self.endangered(&request) {
            tracing::warn!(
                name: "BTN0025",
                "--init leaves {} as it is, because it holds messages",
                Printable(&name)
            );
            return Err(Refusal::new(ReasonCode::Q_NOT_EMPTY, name, "--init discards no messages"));
        }
        match &mut request {
            EntryStart { kind, name } | EntryStop { kind, name } => {
                self.manager.ask(EntryShow { kind: *kind, name: name.clone() })?;
                self.put_off.push(request);
                return Ok(AdminReply::Done);
            }
            Stop { .. } | GatewayPing { .. } | ChannelReset { .. } | ChannelResolve { .. } => {
                let cause = "--init would repeat it at every start";
                let refusal = Refusal::new(ReasonCode::OPTIONS_ERROR, "", cause);
                return Err(refusal.with_remedy("Run it once, by hand."));
            }
            GatewayDelete { purge, .. } => *purge = false,
            _ => {}
        }
        if self.is_rehearsal {
            // It is not worth hashing.
            take_password(&mut request);
        }
        self.manager.ask(request)
    }
}
