//! A connection's links to and from another queue manager.

mod adverts;
mod cargo;
mod deflation;

use baton_amqp::{Attach, Error, LinkId, SenderSettleMode, SessionId, Target, Value};
use baton_client::bare::refusal_in;
use baton_engine::{Command, Outcome};
use baton_model::gateway::{Hello, Standing};
use baton_model::{ReasonCode, Refusal, wire};
pub use cargo::{Packer, Unpacker, Waybill};
use rustc_hash::FxHashMap;

use super::client::{Client, to_engine};
use super::inbound::Purpose;
use super::outbound::Outbound;

/// What a connection has once it sends to another queue manager.
#[derive(Default)]
pub struct Partner {
    /// This end dialled, so the far end has logged in as nobody.
    pub is_dialled: bool,
    /// The one that this end's links are on.
    pub session: Option<SessionId>,
    /// Attaches that await their answer, each with its ticket.
    offers: FxHashMap<LinkId, (u64, Packer)>,
    adverts: adverts::Sender,
}

/// The attach of a link for messages, or without `hello` for adverts.
pub fn attach_to_partner(name: String, hello: Option<&Hello>) -> Attach {
    let address = if hello.is_some() { wire::LINK_ADDRESS } else { wire::ROUTE_ADDRESS };
    let mut attach = Attach::sender(name, Target::new(address));
    if let Some(hello) = hello {
        attach
            .properties
            .insert(wire::LINK_HELLO, serde_json::to_string(hello).expect("it is plain data"));
    }
    attach
}

fn json_in<T: serde::de::DeserializeOwned>(attach: &Attach, property: &str) -> Result<T, Refusal> {
    let text = attach.properties.get(property).and_then(Value::as_str).unwrap_or_default();
    serde_json::from_str(text).map_err(|_| {
        Refusal::new(ReasonCode::FORMAT_ERROR, "", format!("the far end's attach has no valid {property}"))
            .with_remedy("Channels and routes join only Baton queue managers. For other brokers, use a transport.")
    })
}

fn is_set(attach: &Attach, property: &str) -> bool {
    attach.properties.get(property) == Some(&Value::Bool(true))
}

/// What an attach to [`wire::LINK_ADDRESS`] or [`wire::ROUTE_ADDRESS`] asks for.
pub fn read_attach(
    attach: &Attach,
    address: &str,
) -> Result<(baton_engine::Target, Purpose), Refusal> {
    let is_ping = is_set(attach, wire::LINK_PING);
    if address == wire::ROUTE_ADDRESS {
        return Ok((baton_engine::Target::Route { is_ping }, Purpose::Adverts(Vec::new())));
    }
    let (hello, unpacker) =
        (json_in(attach, wire::LINK_HELLO)?, Unpacker::new(is_set(attach, wire::LINK_DEFLATE)));
    Ok((baton_engine::Target::Link { hello, is_ping }, Purpose::Link(Some(Box::new(unpacker)))))
}

impl Client {
    pub(super) fn is_dialled(&self) -> bool {
        self.partner.as_ref().is_some_and(|partner| partner.is_dialled)
    }

    /// A connection that can open no link is of no use, so it ends.
    fn attach_to_partner(&mut self, attach: Attach) -> Option<LinkId> {
        let partner = self.partner.get_or_insert_default();
        let session = partner.session.map_or_else(|| self.wire.begin(), Ok);
        partner.session = session.ok();
        let attached = session.and_then(|session| self.wire.attach(session, attach));
        let failed = |error| {
            Refusal::new(ReasonCode::CONNECTION_BROKEN, "", format!("it can open no link: {error}"))
        };
        attached.map_err(|error| self.close(Some(&failed(error)))).ok()
    }

    pub(super) fn on_offer(&mut self, ticket: u64, hello: &Hello, compresses: bool) {
        let mut attach = attach_to_partner(format!("{}.{ticket}", self.shared.epoch), Some(hello));
        attach.snd_settle_mode = SenderSettleMode::Unsettled;
        attach.properties.insert(wire::LINK_DEFLATE, compresses);
        if let Some(link) = self.attach_to_partner(attach) {
            self.partner
                .get_or_insert_default()
                .offers
                .insert(link, (ticket, Packer::new(compresses)));
        }
    }

    pub(super) fn on_attached(&mut self, link: LinkId, attach: &Attach) {
        // A refusal's cause comes with its detach.
        let partner = self.partner.as_mut().filter(|_| !attach.is_refusal());
        if let Some((ticket, packer)) = partner.and_then(|partner| partner.offers.remove(&link)) {
            let mut outbound = Outbound::new(Outcome::Released);
            outbound.packer = Some(Box::new(packer));
            self.outbound.insert(link, outbound);
            let answer = Box::new(json_in(attach, wire::LINK_STANDING));
            self.commands.push(Command::Answer { link: to_engine(link), ticket, answer });
        }
    }

    pub(super) fn on_standing(&mut self, link: LinkId, standing: &Standing) {
        if let Some(answer) = self.answers.get_mut(&link) {
            let text = serde_json::to_string(standing).expect("it is plain data");
            answer.properties.insert(wire::LINK_STANDING, text);
        }
    }

    /// Says whether it is one of this end's links to a partner, and tells the engine why it ended.
    pub(super) fn on_severed(&mut self, link: LinkId, error: Option<&Error>) -> bool {
        let Some(partner) = &mut self.partner else { return false };
        let unexplained =
            || Refusal::new(ReasonCode::CONNECTION_BROKEN, "", "the far end closed the link");
        let (refusal, id) = (error.map_or_else(unexplained, refusal_in), to_engine(link));
        if let Some((ticket, _)) = partner.offers.remove(&link) {
            self.commands.push(Command::Answer {
                link: id,
                ticket,
                answer: Box::new(Err(refusal)),
            });
        } else if self.outbound.get(&link).is_some_and(|outbound| outbound.packer.is_some()) {
            self.commands.push(Command::Sever { link: id, refusal: Box::new(refusal) });
        } else if partner.adverts.link == Some(link) {
            self.close(Some(&refusal));
        } else {
            return false;
        }
        true
    }
}
