//! Request and reply on the `$admin` address.

use baton_amqp::{Body, LinkId, Message, Properties, Value};
use baton_engine::{Command, Effect, Node, Tag};
use baton_model::access::{Object, PASSWORD, Right, VERIFIER};
use baton_model::address::PutOverrides;
use baton_model::admin::{AdminReply, AdminRequest};
use baton_model::attribute::Settings;
use baton_model::gateway::Family;
use baton_model::refusal::Printable;
use baton_model::{ReasonCode, Refusal, wire};
use bytes::Bytes;
use rustc_hash::FxHashMap;

use super::assembler::{Assembler, Origin, Piece};
use super::client::{Client, to_engine};
use super::inbound::{Inbound, Purpose, PutContext};
use super::xa::recoverable;
use crate::gateways;
use crate::stores::placing::check_url;
use crate::watching::as_standby;

/// An administrator may send whole estates. Others' requests must fit one chunk.
pub const MAX_REQUEST_BYTES: usize = 16 << 20;

/// The requests on one link that the engine has yet to answer.
#[derive(Default)]
pub struct Requests {
    last: u64,
    waiting: FxHashMap<u64, ReturnPath>,
    /// The chunks so far of the long request that has this delivery id.
    begun: Option<(Tag, Vec<u8>)>,
}

pub struct ReturnPath {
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
    let request = serde_json::from_slice(json).map_err(|error| {
        let cause =
            format!("the body is not an admin command in JSON: {:.2000}", error.to_string());
        Refusal::new(ReasonCode::FORMAT_ERROR, wire::ADMIN_ADDRESS, cause)
    })?;
    check_urls(&request).map(|()| request)
}

pub fn check_urls(request: &AdminRequest) -> Result<(), Refusal> {
    match request {
        AdminRequest::StoreAlter { name, attributes } => check_url(name, attributes),
        AdminRequest::GatewayCreate { name, attributes, .. }
        | AdminRequest::GatewayAlter { name, attributes, .. } => {
            gateways::check_url(name, attributes)
        }
        AdminRequest::Apply { commands } => commands.iter().try_for_each(check_urls),
        _ => Ok(()),
    }
}

pub fn attributes_of_user(request: &mut AdminRequest) -> Option<&mut Settings> {
    match request {
        AdminRequest::UserCreate { attributes, .. }
        | AdminRequest::UserAlter { attributes, .. } => Some(attributes),
        _ => None,
    }
}

/// The engine sees only its hash.
pub fn take_password(request: &mut AdminRequest) -> Option<String> {
    let attributes = attributes_of_user(request)?;
    let given = attributes.extract_if(.., |name, _| name.trim().eq_ignore_ascii_case(PASSWORD));
    given.last().map(|(_, password)| password)
}

fn to_json(reply: &AdminReply) -> String {
    serde_json::to_string(reply).expect("replies are plain data")
}

impl Client {
    /// Takes a chunk of a request, and carries that out once it is whole.
    pub(super) fn admin_chunk(
        &mut self,
        context: PutContext,
        tag: Tag,
        piece: Piece,
    ) -> Result<(), Refusal> {
        let requests = self.requests(context.link).expect("it came on an admin link");
        let mut whole = match requests.begun.take().filter(|(begun, _)| *begun == tag) {
            Some((_, earlier)) => earlier,
            None if piece.more => Vec::new(),
            None => return self.admin_request(context, &piece.bytes),
        };
        whole.extend(&piece.bytes);
        if whole.len() > MAX_REQUEST_BYTES {
            let cause = format!("a request may not be longer than {} MiB", MAX_REQUEST_BYTES >> 20);
            return Err(Refusal::new(ReasonCode::MSG_TOO_BIG_FOR_Q_MGR, "", cause)
                .with_remedy("Send less."));
        } else if !piece.more {
            return self.admin_request(context, &whole.into());
        }
        requests.begun = Some((tag, whole));
        Ok(())
    }

    fn admin_request(&mut self, context: PutContext, bytes: &Bytes) -> Result<(), Refusal> {
        let refuse = |code, cause: String| Refusal::new(code, wire::ADMIN_ADDRESS, cause);
        if context.unit.is_some() {
            let cause = "an admin command cannot be part of a unit of work".to_owned();
            return Err(refuse(ReasonCode::OPTIONS_ERROR, cause));
        }
        let message =
            Message::decode(bytes).map_err(|e| refuse(ReasonCode::FORMAT_ERROR, e.to_string()))?;
        let path = self.return_path(context, message.properties, wire::ADMIN_ADDRESS)?;
        match parse(&message.body) {
            Ok(request) => self.ask(path, request),
            Err(refusal) => {
                // Its own cause may quote a password, and the figures go into support bundles.
                let cause = "an admin command could not be read";
                let noted = Refusal::new(refusal.code, &refusal.object, cause);
                self.shared.hub.note_refusal(self.id, &noted);
                self.reply(path, to_json(&AdminReply::Refused(refusal)));
            }
        }
        Ok(())
    }

    pub(super) fn return_path(
        &self,
        context: PutContext,
        properties: Option<Properties>,
        address: &str,
    ) -> Result<ReturnPath, Refusal> {
        let Properties { reply_to, message_id, correlation_id, .. } =
            properties.unwrap_or_default();
        let reply_to = reply_to.ok_or_else(|| {
            Refusal::new(ReasonCode::MISSING_REPLY_TO_Q, address, "the request has no reply-to")
        })?;
        let reply_to = self.node(&reply_to, None)?.0;
        // Or the command would be carried out, and yet rejected.
        self.shared.hub.check(|engine| engine.require_to_reply(self.id, reply_to.name()))?;
        Ok(ReturnPath { context, reply_to, correlation_id: message_id.or(correlation_id) })
    }

    pub(super) fn ask(&mut self, path: ReturnPath, request: AdminRequest) {
        let link = path.context.link;
        let requests = self.requests(link).expect("it came on an admin link");
        requests.last += 1;
        let tag = requests.last;
        requests.waiting.insert(tag, path);
        self.carry_out(link, tag, request);
    }

    /// Gives a request to whoever answers it.
    pub(super) fn carry_out(&mut self, link: LinkId, tag: u64, request: AdminRequest) {
        self.log_request(&request);
        let Some(mut request) = self.unless_about_role(link, tag, request) else { return };
        if let AdminRequest::GatewayPing { family, name } = &request {
            return self.ping((link, tag), &request, (*family, name));
        }
        // The engine refuses the others, whose passwords are not worth hashing.
        match take_password(&mut request).filter(|_| self.may_administer()) {
            Some(password) => self.ask_with_hash(link, tag, request, password),
            None => {
                let (link, request) = (to_engine(link), Box::new(request));
                self.commands.push(Command::Admin { link, tag, request });
            }
        }
    }

    fn ping(
        &self,
        (link, tag): (LinkId, u64),
        request: &AdminRequest,
        (family, name): (Family, &str),
    ) {
        let (shared, id, link) = (self.shared.clone(), self.id, to_engine(link));
        let permitted = shared.hub.check(|engine| engine.permit_elsewhere(id, request));
        let found = permitted.and_then(|()| shared.hub.ask(|engine| engine.ping_of(family, name)));
        self.shared.board.runtime.spawn(async move {
            let reply = match found {
                Ok((assignment, hello)) => gateways::ping(shared.clone(), assignment, hello).await,
                Err(refusal) => Err(refusal),
            };
            let reply = Box::new(reply.unwrap_or_else(AdminReply::Refused));
            shared.hub.post(id, Effect::AdminReply { link, tag, reply });
        });
    }

    fn ask_with_hash(&self, link: LinkId, tag: u64, mut request: AdminRequest, password: String) {
        let (hub, id, link) = (self.shared.hub.clone(), self.id, to_engine(link));
        let logins = self.sasl.arrival.entrance.logins.clone();
        self.shared.board.runtime.spawn(async move {
            let hashed =
                if password.is_empty() { Ok(password) } else { logins.hash(password).await };
            match hashed {
                Ok(verifier) => {
                    attributes_of_user(&mut request).map(|it| it.insert(VERIFIER.into(), verifier));
                    hub.submit(
                        id,
                        &mut vec![Command::Admin { link, tag, request: request.into() }],
                    );
                }
                Err(why) => {
                    let refusal = Refusal::new(ReasonCode::OPTIONS_ERROR, PASSWORD, why);
                    let reply = AdminReply::Refused(refusal.with_remedy("Choose another."));
                    hub.post(id, Effect::AdminReply { link, tag, reply: Box::new(reply) });
                }
            }
        });
    }

    pub(super) fn may_administer(&self) -> bool {
        self.shared.hub.ask(|engine| engine.may(self.id, Right::Administer, &Object::Manager))
    }

    pub(super) fn require_administer(&self) -> Result<(), Refusal> {
        self.shared.hub.check(|engine| engine.require(self.id, Right::Administer, Object::Manager))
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
            AdminRequest::TransactionCommit { xid } => format!("commit branch {xid} by hand"),
            AdminRequest::TransactionRollback { xid } => format!("roll branch {xid} back by hand"),
            AdminRequest::TransactionForget { xid } => format!("forget branch {xid}"),
            AdminRequest::ReplicaAdd { node, address, duty } => {
                format!("add node {node} at {address:.256} ({duty:?})")
            }
            AdminRequest::ReplicaRemove { node } => format!("remove node {node}"),
            AdminRequest::ReplicaTransfer { .. } => "make another node active".to_owned(),
            AdminRequest::ReplicaFinalize => "finalize the format".to_owned(),
            AdminRequest::ReplicaPromote { .. } => "promote this node".to_owned(),
            AdminRequest::ReplicaRejoin => "rejoin".to_owned(),
            _ => return,
        };
        let user = Printable(&self.peer.user);
        tracing::info!(
            name: "BTN0110",
            "{user} on {} asked to {}",
            self.describe(),
            Printable(&what)
        );
    }

    fn requests(&mut self, link: LinkId) -> Option<&mut Requests> {
        match self.inbound.get_mut(&link)? {
            Inbound { purpose: Purpose::Admin(requests) | Purpose::Xa(requests), .. } => {
                Some(requests)
            }
            _ => None,
        }
    }

    pub(super) fn on_admin_reply(&mut self, link: LinkId, tag: u64, mut reply: Box<AdminReply>) {
        if self.is_direct {
            let link = to_engine(link);
            self.shared.hub.post(self.id, Effect::AdminReply { link, tag, reply });
        } else if let Some(path) =
            self.requests(link).and_then(|requests| requests.waiting.remove(&tag))
        {
            self.complete(&mut reply);
            let text = match (&self.inbound[&link].purpose, &*reply) {
                (Purpose::Xa(_), AdminReply::Transactions(branches)) => {
                    // One who may only view others' branches could not settle them.
                    recoverable(branches, Some(&*self.peer.user).filter(|_| !self.may_administer()))
                }
                _ => to_json(&reply),
            };
            self.reply(path, text);
        }
    }

    /// Adds to an engine's reply what only the server knows.
    pub(super) fn complete(&self, reply: &mut AdminReply) {
        match reply {
            AdminReply::Status(status) if self.is_standby() => as_standby(status),
            AdminReply::Figures(figures) => self.shared.complete(figures),
            _ => {}
        }
    }

    fn reply(
        &mut self,
        ReturnPath { context, reply_to, correlation_id }: ReturnPath,
        text: String,
    ) {
        let properties = Some(Properties { correlation_id, ..Properties::default() });
        let mut bytes = Vec::new();
        Message { properties, ..Message::value(text) }.encode(&mut bytes);
        let cut = Assembler::default().push(&bytes, false, Origin::default(), |envelope, piece| {
            let to = Some(reply_to.clone());
            self.commands.push(context.put(envelope, piece, to, PutOverrides::default()));
        });
        self.commands.extend(cut.err().map(|refusal| context.refuse(refusal)));
    }
}
