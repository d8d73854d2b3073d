//! A message between queue managers: its own bytes, behind a delivery annotation with its number
//! and, when that changes, its heading.

use std::collections::VecDeque;
use std::sync::Arc;

use baton_amqp::{IncomingTransfer, Keyed, Scan, with_reply_to};
use baton_engine::{Command, Requests};
use baton_model::address::{Address, Kind, PutOverrides};
use baton_model::gateway::{Heading, Transit};
use baton_model::limits::CHUNK_BYTES;
use baton_model::{ReasonCode, Refusal};
use bytes::Bytes;

use super::deflation::{Deflater, Inflater};
use crate::amqp::assembler::{Assembler, Origin};
use crate::amqp::client::Client;
use crate::amqp::facts::annotated_kind;
use crate::amqp::fields::scan_head;
use crate::amqp::inbound::{Purpose, PutContext};

const ANNOTATION: &str = "x-baton-transit";
/// A longer envelope might not be taken with a queue manager's name added.
const MAX_ENVELOPE_BYTES: usize = CHUNK_BYTES - 4096;

pub struct Packer {
    heading: Option<Arc<Heading>>,
    deflater: Option<Deflater>,
    /// Kept from one message to the next, to spare an allocation.
    front: Vec<u8>,
}

pub struct Unpacker {
    heading: Option<Arc<Heading>>,
    inflater: Option<Inflater>,
}

/// What the annotation says.
#[derive(Clone)]
pub struct Waybill {
    number: u64,
    seen: bool,
    /// Absent if it is that of the message before.
    heading: Option<Arc<Heading>>,
}

fn malformed(cause: &str) -> Refusal {
    Refusal::new(ReasonCode::FORMAT_ERROR, "", cause)
        .with_remedy("Only another queue manager may send to this address.")
}

/// Names the queue manager in a message's reply-to, so that a reply can find its way back.
fn qualify_reply_to(head: &Bytes, manager: &str) -> Option<[Bytes; 2]> {
    let scan = scan_head(head).filter(|scan| scan.body_offset < MAX_ENVELOPE_BYTES)?;
    let text = scan.reply_to?;
    let address =
        Address::parse(text).ok().filter(|it| it.queue_manager.is_none() && !it.name.is_empty())?;
    if address.kind.or_else(|| annotated_kind(&scan, "x-opt-jms-reply-to")) == Some(Kind::Topic) {
        return None;
    }
    let options = text.find('?').filter(|_| address.kind.is_some()).map_or("", |at| &text[at..]);
    let qualified = format!("queue://{manager}/{}{options}", address.name);
    // A bare name may have a `?`, which the longer form cannot say.
    Address::parse(&qualified).ok().filter(|it| it.name == address.name)?;
    let spliced = with_reply_to(head, &qualified).ok()?;
    Some([spliced.head.into(), head.slice(spliced.rest_offset..)])
}

impl Packer {
    pub fn new(compresses: bool) -> Self {
        Self { heading: None, deflater: compresses.then(Deflater::new), front: Vec::new() }
    }

    /// The header and the annotation, which go before a message's own bytes.
    fn front(&mut self, header: &[u8], transit: &Transit) -> &[u8] {
        let Transit { number, seen, heading } = transit;
        let is_same =
            self.heading.as_ref().is_some_and(|last| Arc::ptr_eq(last, heading) || last == heading);
        let json = match is_same {
            true => Vec::new(),
            false => serde_json::to_vec(&**self.heading.insert(heading.clone()))
                .expect("it is plain data"),
        };
        // A delivery-annotations section: a map32 of one sym8 and one vbin32.
        let value_bytes = 9 + json.len() as u32;
        let map_bytes = 4 + 2 + ANNOTATION.len() as u32 + 5 + value_bytes;
        let front: &[&[u8]] = &[
            header,
            &[0x00, 0x53, 0x71, 0xd1],
            &map_bytes.to_be_bytes(),
            &[0, 0, 0, 2, 0xa3, ANNOTATION.len() as u8],
            ANNOTATION.as_bytes(),
            &[0xb0],
            &value_bytes.to_be_bytes(),
            &number.to_be_bytes(),
            &[u8::from(*seen)],
            &json,
        ];
        self.front.clear();
        front.iter().for_each(|part| self.front.extend_from_slice(part));
        &self.front
    }

    /// All that goes before a message, if its own bytes can follow as they are.
    pub fn plain_front(&mut self, header: &[u8], transit: &Transit, head: &Bytes) -> Option<&[u8]> {
        let may_change =
            || transit.heading.hops == 0 && scan_head(head).is_some_and(|it| it.reply_to.is_some());
        (self.deflater.is_none() && !may_change()).then(|| self.front(header, transit))
    }

    /// A message from its header to the end of its first chunk.
    pub fn pack(&mut self, header: &[u8], transit: &Transit, head: Bytes) -> VecDeque<Bytes> {
        let mut parts = VecDeque::from([Bytes::copy_from_slice(self.front(header, transit))]);
        let heading = &transit.heading;
        match (heading.hops == 0).then(|| qualify_reply_to(&head, &heading.origin)).flatten() {
            Some(changed) => parts.extend(changed),
            None => parts.push_back(head),
        }
        match &mut self.deflater {
            Some(deflater) => VecDeque::from([deflater.deflate(parts)]),
            None => parts,
        }
    }

    /// One of its further chunks.
    pub fn pack_more(&mut self, chunk: Bytes) -> Bytes {
        match &mut self.deflater {
            Some(deflater) => deflater.deflate([chunk]),
            None => chunk,
        }
    }
}

impl Waybill {
    pub fn read(scan: &Scan<'_>) -> Result<Self, Refusal> {
        let mut found = None;
        scan.visit(Keyed::DeliveryAnnotations, |name, value| {
            found = found.or(value.binary().filter(|_| name == ANNOTATION));
        });
        let Some((number, [seen, json @ ..])) = found.and_then(<[u8]>::split_first_chunk) else {
            return Err(malformed("a link's message has no number"));
        };
        let heading =
            (!json.is_empty()).then(|| serde_json::from_slice::<Heading>(json)).transpose();
        let heading = heading.map_err(|_| malformed("a link's message has an unknown heading"))?;
        heading.iter().try_for_each(Heading::check)?;
        Ok(Self {
            number: u64::from_be_bytes(*number),
            seen: *seen != 0,
            heading: heading.map(Arc::new),
        })
    }
}

impl Unpacker {
    pub fn new(is_deflated: bool) -> Self {
        Self { heading: None, inflater: is_deflated.then(Inflater::new) }
    }
}

impl Client {
    /// After an error the link ends, and what was on its way is ignored.
    pub(in crate::amqp) fn take_cargo(
        &mut self,
        assembler: &mut Assembler,
        transfer: &IncomingTransfer,
        context: PutContext,
    ) -> Result<(), Refusal> {
        let Some(Purpose::Link(slot)) =
            self.inbound.get_mut(&context.link).map(|it| &mut it.purpose)
        else {
            return Ok(());
        };
        let Some(mut unpacker) = slot.take() else { return Ok(()) };
        let inflated =
            unpacker.inflater.as_mut().map(|inflater| inflater.inflate(&transfer.payload));
        let inflated = inflated
            .map(|it| it.ok_or_else(|| malformed("a link's frame does not inflate")))
            .transpose()?;
        self.inflated += inflated.as_ref().map_or(0, Vec::len);
        let origin = Origin { user: &self.peer.user, is_partner: true, ..Origin::default() };
        let payload = inflated.as_deref().unwrap_or(&transfer.payload);
        assembler.push(payload, transfer.more, origin, |envelope, piece| {
            let Waybill { number, seen, heading } =
                envelope.waybill.clone().expect("it was asked for");
            unpacker.heading = heading.or(unpacker.heading.take());
            let mut command = context.put(envelope, piece, None, PutOverrides::default());
            if let Command::Put(put) = &mut command {
                let requests: &mut Requests =
                    Arc::make_mut(put.facts.requests.get_or_insert_default());
                requests.transit =
                    unpacker.heading.clone().map(|heading| Transit { number, seen, heading });
            }
            self.commands.push(command);
        })?;
        *slot = Some(unpacker);
        Ok(())
    }
}
