//! A route's adverts on the wire: each a settled message of JSON.

use std::collections::BTreeMap;
use std::sync::Arc;

use baton_amqp::{Body, IncomingTransfer, LinkId, Message, Outgoing, Value};
use baton_engine::Command;
use baton_model::attribute::Settings;
use baton_model::gateway::Advert;
use baton_model::{ReasonCode, Refusal, wire};
use bytes::{Buf, Bytes};

use super::attach_to_partner;
use crate::amqp::client::Client;
use crate::amqp::inbound::Purpose;
use crate::amqp::outbound::OUTPUT_LIMIT_BYTES;

const MAX_ADVERT_BYTES: usize = 4 << 20;

#[derive(Default)]
pub struct Sender {
    pub link: Option<LinkId>,
    /// The latest of each server, so a far end that does not read costs little.
    waiting: BTreeMap<String, Arc<Advert>>,
    /// What is left of one, and whether any of it has been sent.
    current: Option<(Bytes, bool)>,
}

fn encode(server: &str, advert: &Advert) -> Bytes {
    let (text, mut bytes) = (serde_json::to_string(&(server, advert.settings())), Vec::new());
    Message::value(text.expect("it is plain data")).encode(&mut bytes);
    bytes.into()
}

fn decode(bytes: Vec<u8>) -> Option<Command> {
    let Body::Value(Value::String(text)) = Message::decode(&bytes.into()).ok()?.body else {
        return None;
    };
    let (server, settings): (String, Settings) = serde_json::from_str(&text).ok()?;
    Some(Command::Advert { server, advert: Arc::new(Advert::from_settings(&settings)?) })
}

impl Client {
    pub(in crate::amqp) fn on_advert(&mut self, server: String, advert: Arc<Advert>) {
        let known = self.partner.get_or_insert_default().adverts.link;
        let link =
            known.or_else(|| self.attach_to_partner(attach_to_partner("adverts".to_owned(), None)));
        let sender = &mut self.partner.get_or_insert_default().adverts;
        sender.link = link;
        sender.waiting.insert(server, advert);
    }

    pub(in crate::amqp) fn send_adverts(&mut self) {
        let Some(Sender { link: Some(link), waiting, current }) =
            self.partner.as_mut().map(|it| &mut it.adverts)
        else {
            return;
        };
        // They may pass the limit that holds deliveries back, or a backlog would starve them.
        while self.wire.output_len() < 2 * OUTPUT_LIMIT_BYTES {
            let may_begin = self.wire.credit(*link) > 0;
            let next =
                || waiting.pop_first().map(|(server, advert)| (encode(&server, &advert), false));
            let Some((mut rest, is_begun)) = current.take().or_else(|| may_begin.then(next)?)
            else {
                return;
            };
            let sent = match is_begun {
                true => self.wire.send_more(*link, &[&rest], true),
                false => self.wire.send(*link, Outgoing::settled(0), &[&rest], true),
            };
            if !sent.is_ok_and(|sent| sent.complete) {
                rest.advance(sent.map_or(0, |sent| sent.taken));
                *current = Some((rest, is_begun || sent.is_ok()));
                return;
            }
        }
    }

    pub(in crate::amqp) fn take_advert(
        &mut self,
        transfer: &IncomingTransfer,
    ) -> Result<(), Refusal> {
        let is_open = !self.answers.contains_key(&transfer.link);
        let Some(Purpose::Adverts(so_far)) =
            self.inbound.get_mut(&transfer.link).map(|it| &mut it.purpose)
        else {
            return Ok(());
        };
        let malformed = || {
            Refusal::new(
                ReasonCode::FORMAT_ERROR,
                wire::ROUTE_ADDRESS,
                "an advert is malformed or too long",
            )
        };
        if transfer.first {
            so_far.clear();
        }
        if !is_open || so_far.len() + transfer.payload.len() > MAX_ADVERT_BYTES {
            return Err(malformed());
        }
        so_far.extend_from_slice(&transfer.payload);
        if !transfer.more {
            self.commands.push(decode(std::mem::take(so_far)).ok_or_else(malformed)?);
        }
        Ok(())
    }
}
