//! The administrator's connection to an engine that has no clients yet. Its calls block.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;

use baton_auth::{AuthConfig, Logins};
use baton_compat::Manager;
use baton_engine::{Command, ConnectionId, Effect, LinkId, Target};
use baton_model::access::{ADMINISTRATOR, PASSWORD, VERIFIER};
use baton_model::admin::{AdminReply, AdminRequest, Peer};
use baton_model::{ReasonCode, Refusal};
use tokio::runtime::Handle;

use crate::amqp::{attributes_of_user, take_password};
use crate::hub::Hub;
use crate::mailbox::{Mail, Mailbox};

const LINK: LinkId = LinkId(1);

pub struct Line {
    hub: Arc<Hub>,
    id: ConnectionId,
    mailbox: Arc<Mailbox>,
    runtime: Handle,
    last_tag: u64,
    ended: Option<Refusal>,
}

/// Fails the line's calls when it is dropped, so that none waits for an engine that has gone.
pub struct HangUp(Arc<Hub>, ConnectionId);

impl Drop for HangUp {
    fn drop(&mut self) {
        self.0.post(self.1, Effect::Disconnected { refusal: None });
    }
}

impl Line {
    pub fn open(hub: Arc<Hub>) -> (Self, HangUp) {
        let (id, mailbox) = hub.register();
        let peer = Peer {
            user: ADMINISTRATOR.to_owned(),
            client_id: "$init".to_owned(),
            address: "internal".to_owned(),
            product: "Baton --init".to_owned(),
            ..Peer::default()
        };
        let connect = Command::Connect { peer: peer.into(), sole: false, instance: None };
        let open = Command::OpenProducer { link: LINK, target: Target::Admin };
        hub.submit(id, &mut vec![connect, open]);
        let (hang_up, runtime) = (HangUp(hub.clone(), id), Handle::current());
        (Self { hub, id, mailbox, runtime, last_tag: 0, ended: None }, hang_up)
    }

    /// Does not wait for the answer.
    pub fn send(&mut self, request: AdminRequest) {
        self.last_tag += 1;
        let command = Command::Admin { link: LINK, tag: self.last_tag, request: request.into() };
        self.hub.submit(self.id, &mut vec![command]);
    }

    fn hash(&self, password: String) -> Result<String, String> {
        match password.is_empty() {
            true => Ok(password),
            false => self
                .runtime
                .block_on(async { Logins::new(&AuthConfig::default())?.hash(password).await }),
        }
    }

    fn next_reply(&mut self) -> Option<AdminReply> {
        let mut mail = Mail::default();
        self.runtime.block_on(poll_fn(|context| match self.mailbox.collect(&mut mail, context) {
            true => Poll::Ready(()),
            false => Poll::Pending,
        }));
        let mut answer = None;
        for effect in mail.effects {
            match effect {
                Effect::AdminReply { tag, reply, .. } if tag == self.last_tag => {
                    answer = Some(*reply)
                }
                Effect::Closed { refusal, .. } | Effect::Disconnected { refusal } => {
                    let cause = "this instance is no longer active";
                    let unexplained = || Refusal::new(ReasonCode::CONNECTION_BROKEN, "", cause);
                    self.ended.get_or_insert(refusal.map_or_else(unexplained, |it| *it));
                }
                _ => {}
            }
        }
        answer
    }
}

impl Manager for Line {
    fn ask(&mut self, mut request: AdminRequest) -> Result<AdminReply, Refusal> {
        self.ended.clone().map_or(Ok(()), Err)?;
        if let Some(password) = take_password(&mut request) {
            let verifier = self.hash(password).map_err(|why| {
                Refusal::new(ReasonCode::OPTIONS_ERROR, PASSWORD, why)
                    .with_remedy("Choose another.")
            })?;
            attributes_of_user(&mut request).map(|it| it.insert(VERIFIER.into(), verifier));
        }
        self.send(request);
        loop {
            match self.next_reply() {
                Some(AdminReply::Refused(refusal)) => return Err(refusal),
                Some(reply) => return Ok(reply),
                None => self.ended.clone().map_or(Ok(()), Err)?,
            }
        }
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        self.hub.unregister(self.id, &mut vec![Command::Disconnect { lost: false }]);
    }
}
