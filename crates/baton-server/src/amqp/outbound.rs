//! Links on which the client receives: deliveries out, outcomes in.

use std::collections::VecDeque;

use baton_amqp::{
    CallError, DecodeError, DeliveryState, DeliveryUpdate, EncodedHeader, Header, LinkId, Outgoing,
    SenderSettleMode, Spliced, Value, splice,
};
use baton_engine::{
    CONNECTION_WINDOW_BYTES, Command, Delivery, DeliveryId, Lost, Outcome, Stamps, Tag, UnitId,
    WRITE_WINDOW_BYTES,
};
use baton_model::{ReasonCode, Refusal, wire};
use bytes::{Buf, Bytes};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::client::{Client, to_engine};
use super::fields::scan_head;
use super::joining::Joiner;
use super::partner::Packer;

/// Deliveries wait, uncopied, while the socket has this much still to take.
pub const OUTPUT_LIMIT_BYTES: usize = 256 << 10;

pub struct Outbound {
    settled: bool,
    browse: bool,
    default_outcome: Outcome,
    /// A delivery that is partly written.
    current: Option<Box<Sending>>,
    queue: VecDeque<Queued>,
    /// It is in the client's `sendable` line.
    in_line: bool,
    /// The weight of deliveries that were written but not yet reported to the engine.
    written: usize,
    /// Unsettled deliveries whose outcome the engine has, and will settle.
    answered: FxHashMap<Tag, baton_amqp::Outcome>,
    /// The link is to another queue manager.
    pub packer: Option<Box<Packer>>,
}

enum Queued {
    Delivery(Delivery),
    Drained(u32),
}

struct Sending {
    delivery: Delivery,
    begun: bool,
    parts: VecDeque<Bytes>,
    /// The bytes that are still in the store, and the chunk that comes next.
    unfetched: usize,
    next_chunk: u32,
    fetching: bool,
    /// The message has left its queue, so there is nothing more to fetch.
    is_gone: bool,
    joiner: Option<Joiner>,
    wanted: Wanted,
}

/// For how long a consumer wants the rest of a delivery. It may answer before the end.
#[derive(Clone, Copy, PartialEq)]
enum Wanted {
    ToTheEnd,
    UntilDischarged(UnitId),
    /// An aborted delivery could no longer be settled.
    UntilSettled(Tag),
    NoLonger,
}

/// Why a link stopped sending.
#[derive(PartialEq, Eq)]
enum Stop {
    /// It has nothing, or waits for the session window or a chunk.
    Waiting,
    OutputFull,
}

pub fn to_outcome(outcome: &baton_amqp::Outcome) -> Option<Outcome> {
    use baton_amqp::Outcome as Wire;
    Some(match outcome {
        Wire::Accepted => Outcome::Accepted,
        Wire::Released => Outcome::Released,
        Wire::Modified(how) if how.undeliverable_here => {
            Outcome::NotHere { failed: how.delivery_failed }
        }
        Wire::Modified(how) if how.delivery_failed => Outcome::Failed,
        Wire::Modified(_) => Outcome::Released,
        Wire::Rejected(None) => Outcome::Rejected("the consumer gave no reason".into()),
        Wire::Rejected(Some(error)) => {
            Outcome::Rejected(format!("{:.512}", error.to_string()).into())
        }
        Wire::Declared(_) => return None,
    })
}

fn header_of(delivery: &Delivery) -> EncodedHeader {
    let header = Header {
        durable: delivery.durable,
        priority: delivery.priority.get(),
        ttl: delivery.time_to_live.and_then(|left| u32::try_from(left).ok()),
        first_acquirer: false,
        delivery_count: delivery.delivery_count,
    };
    header.encode()
}

fn stamp(head: &[u8], stamps: &Stamps) -> Result<Spliced, DecodeError> {
    let mut properties = SmallVec::<[_; 2]>::new();
    properties.push((wire::SENDER, stamps.sender.as_deref().map_or(Value::Null, Value::from)));
    properties.extend(stamps.fence.map(|fence| (wire::FENCE, Value::from(fence.cast_signed()))));
    properties.extend(stamps.bound_for.as_deref().map(|to| (wire::XMIT_TO, Value::from(to))));
    if let Some(why) = &stamps.dead_letter {
        let dedup_id =
            scan_head(head).and_then(|scan| scan.application_property(wire::DEDUP_ID).ok()?);
        properties.extend(dedup_id.map(|id| (wire::DLQ_DEDUP_ID, id)));
        properties.extend([
            (wire::DEDUP_ID, Value::Null),
            (wire::DLQ_REASON, Value::from(why.reason.to_string())),
            (wire::DLQ_SOURCE, Value::from(why.source.as_str())),
            (wire::DLQ_DETAIL, Value::from(&*why.detail)),
        ]);
    }
    splice(head, &properties, stamps.hides_expiry)
}

/// A delivery's first chunk as a client receives it, and what the later ones must go through.
pub fn first_parts(delivery: Delivery) -> (Delivery, VecDeque<Bytes>, Option<Joiner>) {
    let Sending { delivery, parts, joiner, .. } = Sending::new(delivery, None);
    (delivery, parts, joiner)
}

impl Sending {
    fn new(delivery: Delivery, packer: Option<&mut Packer>) -> Self {
        let (header, mut head) = (header_of(&delivery), delivery.head.clone());
        // Another queue manager stores the sections as they are.
        let is_joinable = delivery.rest.is_some() && packer.is_none();
        let joiner =
            is_joinable.then(|| Joiner::begin(&mut head, delivery.size as usize)).flatten();
        // It was scanned when it was put. Were it unreadable now, its own bytes serve best.
        let spliced = delivery.stamps.as_ref().and_then(|stamps| stamp(&head, stamps).ok());
        let front = spliced.map(|spliced| {
            head.advance(spliced.rest_offset);
            Bytes::from(spliced.head)
        });
        let parts = match (packer.zip(delivery.transit()), front) {
            (Some((packer, transit)), None) => packer.pack(&header, transit, head),
            (Some((packer, transit)), Some(front)) => {
                packer.pack(&header, transit, [front, head].concat().into())
            }
            (None, front) => {
                [Bytes::copy_from_slice(&header)].into_iter().chain(front).chain([head]).collect()
            }
        };
        let unfetched = delivery.size as usize - delivery.head.len();
        Self {
            delivery,
            begun: false,
            parts,
            unfetched,
            next_chunk: 1,
            fetching: false,
            is_gone: false,
            joiner,
            wanted: Wanted::ToTheEnd,
        }
    }

    fn advance(&mut self, mut taken: usize) {
        self.begun = true;
        while let Some(part) = self.parts.pop_front_if(|part| part.len() <= taken) {
            taken -= part.len();
        }
        self.parts.front_mut().into_iter().for_each(|part| part.advance(taken));
    }
}

impl Outbound {
    pub fn new(default_outcome: Outcome) -> Self {
        let (queue, answered) = Default::default();
        Self {
            settled: false,
            browse: false,
            default_outcome,
            current: None,
            queue,
            in_line: false,
            written: 0,
            answered,
            packer: None,
        }
    }

    /// Called before the first delivery, once it is known whether the link browses.
    pub fn open(&mut self, mode: SenderSettleMode, browse: bool) {
        self.settled =
            mode == SenderSettleMode::Settled || (browse && mode == SenderSettleMode::Mixed);
        self.browse = browse;
    }

    fn outgoing(&self, delivery: &Delivery) -> Outgoing {
        Outgoing { cookie: delivery.id.0, settled: self.settled, state: None }
    }

    fn finish(
        &mut self,
        link: LinkId,
        delivery: &Delivery,
        commands: &mut Vec<Command>,
        unreported: &mut usize,
    ) {
        let link = to_engine(link);
        if self.settled && !self.browse && delivery.rest.is_some() {
            let (delivery, outcome) = (delivery.id, Outcome::Accepted);
            commands.push(Command::Settle { link, delivery, outcome, unit: None, tag: None });
        }
        self.written += delivery.weight();
        *unreported += delivery.weight();
        if self.written >= WRITE_WINDOW_BYTES / 4 {
            *unreported -= self.written;
            commands.push(Command::Written { link, weight: std::mem::take(&mut self.written) });
        }
    }
}

impl Client {
    pub(super) fn on_deliver(&mut self, link: LinkId, delivery: Delivery) {
        self.enqueue(link, Queued::Delivery(delivery));
    }

    pub(super) fn on_drained(&mut self, link: LinkId, count: u32) {
        self.enqueue(link, Queued::Drained(count));
    }

    fn enqueue(&mut self, link: LinkId, item: Queued) {
        if let Some(outbound) = self.outbound.get_mut(&link) {
            outbound.queue.push_back(item);
            if !std::mem::replace(&mut outbound.in_line, true) {
                self.sendable.push_back(link);
            }
        }
    }

    fn line_up(&mut self, link: LinkId) {
        if self.outbound.get_mut(&link).is_some_and(|o| !std::mem::replace(&mut o.in_line, true)) {
            self.sendable.push_back(link);
        }
    }

    pub(super) fn on_window_opened(&mut self) {
        let has_work =
            |outbound: &Outbound| outbound.current.is_some() || !outbound.queue.is_empty();
        let links: Vec<LinkId> =
            self.outbound.iter().filter(|(_, o)| has_work(o)).map(|(l, _)| *l).collect();
        links.into_iter().for_each(|link| self.line_up(link));
    }

    pub(super) fn on_chunk(&mut self, link: LinkId, bytes: Option<Bytes>) {
        let Some(Outbound { current: Some(sending), packer, .. }) = self.outbound.get_mut(&link)
        else {
            return;
        };
        sending.fetching = false;
        match (bytes, sending.wanted) {
            (Some(bytes), _) => {
                sending.unfetched -= bytes.len();
                match (&mut sending.joiner, packer) {
                    (Some(joiner), _) => joiner.push(bytes, &mut sending.parts),
                    (_, Some(packer)) => sending.parts.push_back(packer.pack_more(bytes)),
                    _ => sending.parts.push_back(bytes),
                }
            }
            (None, Wanted::ToTheEnd) => {
                // Qpid JMS cannot take an aborted transfer, so the link has to go.
                let cause = "the message left its queue while it was being sent";
                return self.fail_link(
                    link,
                    &Refusal::new(ReasonCode::NO_MSG_AVAILABLE, "", cause)
                        .with_remedy("Open the queue again."),
                );
            }
            (None, Wanted::UntilSettled(_)) => sending.is_gone = true,
            (None, _) => sending.wanted = Wanted::NoLonger,
        }
        self.line_up(link);
    }

    /// Cuts short the deliveries that were answered in a unit of work before their end.
    pub(super) fn stop_sending_for(&mut self, unit: UnitId) {
        if !std::mem::take(&mut self.has_unfinished_gets) {
            return;
        }
        let mut stopped = Vec::new();
        for (link, outbound) in &mut self.outbound {
            let Some(sending) = &mut outbound.current else { continue };
            if sending.wanted == Wanted::UntilDischarged(unit) {
                sending.wanted = Wanted::NoLonger;
                stopped.push(*link);
            }
            self.has_unfinished_gets |= matches!(sending.wanted, Wanted::UntilDischarged(_));
        }
        stopped.into_iter().for_each(|link| self.line_up(link));
    }

    /// Moves deliveries into the output, link by link in turn, until it is full.
    pub fn send_deliveries(&mut self) {
        self.send_adverts();
        while self.wire.output_len() < OUTPUT_LIMIT_BYTES
            && let Some(link) = self.sendable.pop_front()
        {
            let Some(outbound) = self.outbound.get_mut(&link) else { continue };
            outbound.in_line = false;
            if self.send_on(link, OUTPUT_LIMIT_BYTES) == Stop::OutputFull {
                self.line_up(link);
            }
        }
        // What many links each sit on must not add up to the connection's window.
        if self.unreported >= CONNECTION_WINDOW_BYTES / 4 {
            self.unreported = 0;
            for (link, outbound) in self.outbound.iter_mut().filter(|(_, it)| it.written > 0) {
                let weight = std::mem::take(&mut outbound.written);
                self.commands.push(Command::Written { link: to_engine(*link), weight });
            }
        }
    }

    /// Writes what a link has before it ends: a presettled message is already off its queue.
    pub(super) fn send_now(&mut self, link: LinkId) {
        if self.outbound.get(&link).is_some_and(|outbound| outbound.settled) {
            self.send_on(link, usize::MAX);
        }
    }

    fn send_on(&mut self, link: LinkId, output_limit: usize) -> Stop {
        let outbound = self.outbound.get_mut(&link).expect("checked by the caller");
        while self.wire.output_len() < output_limit {
            let mut sending = match outbound.current.take() {
                Some(sending) => sending,
                None => match outbound.queue.pop_front() {
                    None => return Stop::Waiting,
                    Some(Queued::Drained(count)) => {
                        // A link that is gone needs no answer.
                        let _ = self.wire.finish_drain(link, count);
                        continue;
                    }
                    Some(Queued::Delivery(delivery)) => {
                        let (header, outgoing) =
                            (header_of(&delivery), outbound.outgoing(&delivery));
                        let front = match outbound.packer.as_deref_mut().zip(delivery.transit()) {
                            _ if delivery.rest.is_some() || delivery.stamps.is_some() => None,
                            Some((packer, transit)) => {
                                packer.plain_front(&header, transit, &delivery.head)
                            }
                            None => Some(&header[..]),
                        };
                        match front {
                            None => {
                                Box::new(Sending::new(delivery, outbound.packer.as_deref_mut()))
                            }
                            // The usual message goes in one call, and allocates nothing.
                            Some(front) => {
                                let sent =
                                    self.wire.send(link, outgoing, &[front, &delivery.head], true);
                                if sent.is_ok_and(|sent| sent.complete) {
                                    outbound.finish(
                                        link,
                                        &delivery,
                                        &mut self.commands,
                                        &mut self.unreported,
                                    );
                                    continue;
                                }
                                let mut sending = Box::new(Sending::new(delivery, None));
                                sending.parts[0] = Bytes::copy_from_slice(front);
                                sent.into_iter().for_each(|sent| sending.advance(sent.taken));
                                sending
                            }
                        }
                    }
                },
            };
            // A chunk that is on its way must not be taken for one of the next delivery.
            if sending.wanted == Wanted::NoLonger && sending.unfetched > 0 && !sending.fetching {
                // A link that is gone has nothing to abort.
                let _ = self.wire.abort(link);
                outbound.finish(link, &sending.delivery, &mut self.commands, &mut self.unreported);
                continue;
            }
            let parts: SmallVec<[&[u8]; 4]> = sending.parts.iter().map(|part| &part[..]).collect();
            let last = sending.unfetched == 0;
            let sent = match sending.begun {
                _ if parts.is_empty() && !last => Err(CallError::WindowClosed),
                true => self.wire.send_more(link, &parts, last),
                false => self.wire.send(link, outbound.outgoing(&sending.delivery), &parts, last),
            };
            drop(parts);
            if sent.is_ok_and(|sent| sent.complete) {
                outbound.finish(link, &sending.delivery, &mut self.commands, &mut self.unreported);
                continue;
            }
            sent.into_iter().for_each(|sent| sending.advance(sent.taken));
            if let Some(rest) = sending.delivery.rest
                && !last
                && !sending.is_gone
                && sending.parts.is_empty()
                && !std::mem::replace(&mut sending.fetching, true)
            {
                self.commands.push(Command::FetchChunk {
                    link: to_engine(link),
                    rest,
                    index: sending.next_chunk,
                });
                sending.next_chunk += 1;
            }
            outbound.current = Some(sending);
            return Stop::Waiting;
        }
        Stop::OutputFull
    }

    pub(super) fn on_outcome(&mut self, update: DeliveryUpdate) {
        let unit = update.state.as_ref().and_then(DeliveryState::txn_id).map(|id| self.unit_of(id));
        let given = update.state.as_ref().and_then(DeliveryState::outcome);
        let outcome = given.and_then(to_outcome);
        if let Some(unit) = unit.filter(|_| update.unmatched > 0 && outcome.is_some()) {
            self.doom(unit, Lost::Get);
        }
        for delivery in update.deliveries {
            let Some(outbound) = self.outbound.get_mut(&delivery.link) else {
                unit.into_iter().for_each(|unit| self.doom(unit, Lost::Get));
                continue;
            };
            // The first outcome stands, however often it is repeated.
            if !outbound.answered.is_empty() && outbound.answered.contains_key(&delivery.id) {
                continue;
            }
            let outcome = match &outcome {
                Some(outcome) => outcome.clone(),
                None if update.settled => outbound.default_outcome.clone(),
                None => continue,
            };
            if outbound.browse {
                self.wire.settle_sent(delivery.link, delivery.id, update.state.clone());
                continue;
            }
            let tag = (!update.settled).then_some(delivery.id);
            outbound.answered.extend(tag.and_then(|tag| Some((tag, given?.clone()))));
            if let Some(sending) = &mut outbound.current
                && sending.delivery.id.0 == delivery.cookie
            {
                sending.wanted = match (tag, unit) {
                    (Some(tag), _) => Wanted::UntilSettled(tag),
                    (None, Some(unit)) => Wanted::UntilDischarged(unit),
                    (None, None) => Wanted::NoLonger,
                };
                self.has_unfinished_gets |= unit.is_some();
                self.line_up(delivery.link);
            }
            let (link, delivery) = (to_engine(delivery.link), DeliveryId(delivery.cookie));
            self.commands.push(Command::Settle { link, delivery, outcome, unit, tag });
        }
    }

    pub(super) fn on_settled(&mut self, link: LinkId, tag: Tag, applied: bool) {
        if let Some(given) = self.outbound.get_mut(&link).and_then(|o| o.answered.remove(&tag)) {
            let outcome = if applied { given } else { baton_amqp::Outcome::modified(true, false) };
            self.wire.settle_sent(link, tag, DeliveryState::Outcome(outcome));
        }
        if let Some(sending) = self.outbound.get_mut(&link).and_then(|o| o.current.as_mut())
            && sending.wanted == Wanted::UntilSettled(tag)
        {
            sending.wanted = Wanted::NoLonger;
            self.line_up(link);
        }
    }
}
