//! Request and reply on the `$admin` address.

use baton_amqp::{Body, LinkId, Message, Properties, Value};
use baton_engine::{Command, Node};
use baton_model::address::PutOverrides;
use baton_model::admin::{AdminReply, AdminRequest};
use baton_model::refusal::Printable;
use baton_model::{ReasonCode, Refusal, wire};
use bytes::Bytes;
use rustc_hash::FxHashMap;

use super::assembler::{Assembler, Origin};
use super::client::{Client, to_engine};
use super::inbound::{Inbound, Purpose, PutContext};

/// The requests on one link that the engine has yet to answer.
#[derive(Default)]
pub struct Requests {
    last: u64,
    waiting: FxHashMap<u64, ReturnPath>,
}

struct ReturnPath {
    /// The request is confirmed as the put of its reply is.
    context: PutContext,
    reply_to: Node,
    correlation_id: Option<Value>,
}

fn parse(body: &Body) -> Result<AdminRequest, Refusal> {
    let json: &[u8] = match body {
        Body::Value(Value::String(text)) => text.as_bytes(),
        Body::Value(Value::Binary(bytes)) => bytes,
        Body::Data(parts) if parts.len() == 1 => &parts[0],
        _ => b"",
    };
    serde_json::from_slice(json).map_err(|error| {
        let cause =
            format!("the body is not an admin command in JSON: {:.1000}", error.to_string());
        Refusal::new(ReasonCode::FORMAT_ERROR, wire::ADMIN_ADDRESS, cause)
    })
}

impl Client {
    pub(super) fn admin_request(
        &mut self,
        context: PutContext,
        bytes: &Bytes,
    ) -> Result<(), Refusal> {
        let refuse = |code, cause: String| Refusal::new(code, wire::ADMIN_ADDRESS, cause);
        if context.unit.is_some() {
            let cause = "an admin command cannot be part of a unit of work".to_owned();
            return Err(refuse(ReasonCode::OPTIONS_ERROR, cause));
        }
        let message =
            Message::decode(bytes).map_err(|e| refuse(ReasonCode::FORMAT_ERROR, e.to_string()))?;
        let Properties { reply_to, message_id, correlation_id, .. } =
            message.properties.unwrap_or_default();
        let reply_to = reply_to.ok_or_else(|| {
            refuse(ReasonCode::MISSING_REPLY_TO_Q, "the request has no reply-to".into())
        })?;
        let reply_to = self.node(&reply_to, None)?.0;
        let path = ReturnPath { context, reply_to, correlation_id: message_id.or(correlation_id) };
        match parse(&message.body) {
            Ok(request) => {
                self.log_request(&request);
                let requests = self.requests(context.link).expect("it came on an admin link");
                requests.last += 1;
                let tag = requests.last;
                requests.waiting.insert(tag, path);
                let (link, request) = (to_engine(context.link), Box::new(request));
                self.commands.push(Command::Admin { link, tag, request });
            }
            Err(refusal) => self.reply(path, &AdminReply::Refused(refusal)),
        }
        Ok(())
    }

    fn log_request(&self, request: &AdminRequest) {
        let what = match request {
            AdminRequest::Stop { immediate: true, .. } => "stop at once".to_owned(),
            AdminRequest::Stop { .. } => "quiesce and stop".to_owned(),
            AdminRequest::ConnectionStop { id } => format!("stop connection {id}"),
            AdminRequest::QueuePurge { name } => format!("purge {name:.256}"),
            AdminRequest::QueueDelete { name, .. } => format!("delete {name:.256}"),
            AdminRequest::StoreCreate { name, .. } => format!("create store {name:.256}"),
            AdminRequest::StoreDelete { name } => format!("delete store {name:.256}"),
            AdminRequest::QueueResume { name, action, .. } => {
                format!("resume {name:.256} ({action:?})")
            }
            _ => return,
        };
        let user = Printable(&self.peer.user);
        tracing::info!("{user} on {} asked to {}", self.describe(), Printable(&what));
    }

    fn requests(&mut self, link: LinkId) -> Option<&mut Requests> {
        match self.inbound.get_mut(&link)? {
            Inbound { purpose: Purpose::Admin(requests), .. } => Some(requests),
            _ => None,
        }
    }

    pub(super) fn on_admin_reply(&mut self, link: LinkId, tag: u64, reply: &AdminReply) {
        if let Some(path) = self.requests(link).and_then(|requests| requests.waiting.remove(&tag)) {
            self.reply(path, reply);
        }
    }

    fn reply(
        &mut self,
        ReturnPath { context, reply_to, correlation_id }: ReturnPath,
        reply: &AdminReply,
    ) {
        let json = serde_json::to_string(reply).expect("replies are plain data");
        let properties = Some(Properties { correlation_id, ..Properties::default() });
        let mut bytes = Vec::new();
        Message { properties, ..Message::value(json) }.encode(&mut bytes);
        let cut = Assembler::default().push(&bytes, false, Origin::default(), |envelope, piece| {
            let to = Some(reply_to.clone());
            self.commands.push(context.put(envelope, piece, to, PutOverrides::default()));
        });
        self.commands.extend(cut.err().map(|refusal| context.refuse(refusal)));
    }
}
