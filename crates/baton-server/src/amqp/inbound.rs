//! Links on which the client sends: puts, transaction control and admin requests.

use baton_amqp::{Control, DeliveryState, IncomingTransfer, LinkId, Outcome};
use baton_engine::{Command, Lost, Node, Pace, Put, Tag, UnitId};
use baton_model::address::PutOverrides;
use baton_model::message::Traits;
use baton_model::{Priority, ReasonCode, Refusal, wire};
use bytes::Bytes;
use smallvec::SmallVec;

use super::admin::Requests;
use super::assembler::{Assembler, Envelope, Origin, Piece};
use super::client::{Client, to_engine};
use super::partner::Unpacker;

/// Wide enough for one producer to fill a group commit. Bytes are bounded elsewhere.
const PUT_CREDIT: u32 = 8192;
/// So many messages may follow the one that reaches the limit of `flow_control`.
const LIMITED_CREDIT: u32 = 32;
const REQUEST_CREDIT: u32 = 64;
/// The most that one connection may have in half-received messages, at under 400 KiB a link.
const MAX_ASSEMBLING_BYTES: usize = 32 << 20;

pub enum Purpose {
    Put(PutOverrides),
    Relay,
    Admin(Requests),
    Coordinator,
    /// The `$unit` address.
    Resolution,
    Xa(Requests),
    /// Another queue manager's messages. `None` once one has been unreadable.
    Link(Option<Box<Unpacker>>),
    /// With as much of an advert as has come.
    Adverts(Vec<u8>),
}

pub struct Inbound {
    pub purpose: Purpose,
    pub assembler: Assembler,
    /// The unit of work of a message whose last frame has not come.
    pub unfinished_in: Option<UnitId>,
    /// The receiver settle mode is `second`.
    sender_settles_first: bool,
    /// The rest of the current delivery is ignored: it has been refused.
    skipping: bool,
    /// Deliveries since credit was last granted, and those that await their outcome.
    arrived: u32,
    unconfirmed: u32,
    granted: u32,
    pace: Pace,
}

impl Inbound {
    pub fn new(purpose: Purpose, sender_settles_first: bool) -> Self {
        let assembler = Assembler::default();
        Self {
            purpose,
            assembler,
            unfinished_in: None,
            sender_settles_first,
            skipping: false,
            arrived: 0,
            unconfirmed: 0,
            granted: 0,
            pace: Pace::Free,
        }
    }
}

/// A unit of work whose discharge is with the engine. Its client is waiting for that answer, so
/// the answers to its puts go in the same write instead of waking the client early.
pub struct Committing {
    unit: UnitId,
    discharge: (LinkId, Tag),
    puts: SmallVec<[(LinkId, Tag); 4]>,
}

/// What is the same for every piece of a put.
#[derive(Clone, Copy)]
pub struct PutContext {
    pub link: LinkId,
    pub tag: Option<Tag>,
    pub unit: Option<UnitId>,
}

impl PutContext {
    pub fn put(
        self,
        envelope: &Envelope,
        piece: Piece,
        to: Option<Node>,
        imposed: PutOverrides,
    ) -> Command {
        Command::Put(self.describe(envelope, piece, to, imposed))
    }

    pub fn describe(
        self,
        envelope: &Envelope,
        piece: Piece,
        to: Option<Node>,
        imposed: PutOverrides,
    ) -> Put {
        let mut facts = envelope.facts.clone();
        if imposed.time_to_live.is_some() {
            facts.traits.set(Traits::WRONG_EXPIRY, true);
        }
        Put {
            link: to_engine(self.link),
            tag: self.tag,
            unit: self.unit,
            to,
            durable: imposed.persistent.unwrap_or(envelope.header.durable),
            priority: imposed.priority.unwrap_or(Priority::capped(envelope.header.priority)),
            time_to_live: match imposed.time_to_live {
                Some(imposed) => Some(imposed).filter(|lifetime| *lifetime > 0),
                None => envelope.time_to_live,
            },
            delayed_until: envelope.delayed_until,
            length: piece.length,
            bytes: piece.bytes,
            more: piece.more,
            facts,
        }
    }

    /// Goes through the engine, to keep its place among the link's outcomes and to doom its unit.
    pub fn refuse(self, refusal: Refusal) -> Command {
        self.refuse_as(refusal, false)
    }

    fn refuse_as(self, refusal: Refusal, unreported: bool) -> Command {
        let Self { link, tag, unit } = self;
        let (link, refusal) = (to_engine(link), Box::new(refusal));
        Command::RefusePut { link, tag, unit, unreported, refusal }
    }
}

impl Client {
    pub(super) fn on_transfer(&mut self, transfer: IncomingTransfer) {
        let link = transfer.link;
        let unit =
            transfer.state.as_ref().and_then(DeliveryState::txn_id).map(|id| self.unit_of(id));
        let context =
            PutContext { link, tag: (!transfer.settled).then_some(transfer.delivery_id), unit };
        let Some(inbound) = self.inbound.get_mut(&link) else { return };
        inbound.skipping &= !transfer.first;
        let mut assembler = std::mem::take(&mut inbound.assembler);
        self.assembling -= assembler.buffered();

        let taken = match (inbound.skipping, transfer.aborted) {
            (true, _) => Ok(()),
            // The next would take its place in the order.
            (_, true) if matches!(inbound.purpose, Purpose::Link(_)) => {
                Err(Refusal::new(ReasonCode::FORMAT_ERROR, "", "a link's message was aborted"))
            }
            (_, true) => {
                self.commands.push(Command::AbortPut { link: to_engine(link) });
                Ok(())
            }
            _ => self.take_frame(&mut assembler, &transfer, context),
        };
        let inbound = self.inbound.get_mut(&link).expect("found above");
        if let Err(refusal) = taken {
            inbound.skipping = true;
            self.commands.push(context.refuse(refusal));
        } else if transfer.more {
            self.assembling += assembler.buffered();
            inbound.assembler = assembler;
        }
        inbound.unfinished_in = unit.filter(|_| transfer.more);
        inbound.arrived += u32::from(transfer.first);
        if !transfer.more {
            inbound.unconfirmed =
                inbound.unconfirmed.wrapping_add(u32::from(context.tag.is_some()));
            self.renew_credit(link);
        }
    }

    fn take_frame(
        &mut self,
        assembler: &mut Assembler,
        transfer: &IncomingTransfer,
        context: PutContext,
    ) -> Result<(), Refusal> {
        let (payload, more) = (&transfer.payload[..], transfer.more);
        if transfer.message_format != 0 {
            let cause = format!("message-format {} is not supported", transfer.message_format);
            return Err(Refusal::new(ReasonCode::FORMAT_ERROR, "", cause));
        } else if more && self.assembling > MAX_ASSEMBLING_BYTES {
            let cause = "too many large messages are being sent at once on this connection";
            return Err(Refusal::new(ReasonCode::RESOURCE_PROBLEM, "", cause)
                .with_remedy("Send fewer at a time."));
        }
        let origin = Origin { user: &self.peer.user, ..Origin::default() };
        match self.inbound[&context.link].purpose {
            Purpose::Put(imposed) => {
                let put = |envelope: &Envelope, piece| {
                    self.commands.push(context.put(envelope, piece, None, imposed))
                };
                return assembler.push(payload, more, origin, put);
            }
            Purpose::Link(_) => return self.take_cargo(assembler, transfer, context),
            Purpose::Adverts(_) => return self.take_advert(transfer),
            _ => {}
        }
        let (mut pieces, origin) = (SmallVec::<[_; 1]>::new(), Origin { wants_to: true, ..origin });
        assembler.push(payload, more, origin, |envelope, piece| {
            pieces.push((envelope.clone(), piece))
        })?;
        pieces.into_iter().try_for_each(|(envelope, piece)| {
            let is_about_unit =
                envelope.to.as_ref().is_some_and(|(to, _)| to == wire::UNIT_ADDRESS);
            match self.inbound[&context.link].purpose {
                Purpose::Relay if !is_about_unit => self.relay(context, &envelope, piece),
                Purpose::Admin(_) if piece.more && self.may_administer() => {
                    self.admin_chunk(context, transfer.delivery_id, piece)
                }
                _ if piece.more => {
                    let cause = "a request may not be longer than 256 KiB";
                    Err(Refusal::new(ReasonCode::MSG_TOO_BIG_FOR_Q_MGR, "", cause)
                        .with_remedy("Send less."))
                }
                Purpose::Coordinator => {
                    self.control(context.link, transfer.delivery_id, &envelope, &piece.bytes)
                }
                Purpose::Relay | Purpose::Resolution => self.unit_request(context, &piece.bytes),
                Purpose::Xa(_) => self.xa_request(context, &piece.bytes),
                _ => self.admin_chunk(context, transfer.delivery_id, piece),
            }
        })
    }

    fn relay(
        &mut self,
        context: PutContext,
        envelope: &Envelope,
        piece: Piece,
    ) -> Result<(), Refusal> {
        if envelope.to.as_ref().is_some_and(|(to, _)| to == wire::ADMIN_ADDRESS) {
            let cause = "admin commands do not go through the anonymous relay";
            return Err(Refusal::new(ReasonCode::OPTIONS_ERROR, wire::ADMIN_ADDRESS, cause)
                .with_remedy("Open a producer on that address."));
        }
        let command = match envelope.to.as_ref().map(|(to, kind)| self.node(to, *kind)) {
            None => context.put(envelope, piece, None, PutOverrides::default()),
            Some(Ok((to, address))) => context.put(envelope, piece, Some(to), address.overrides),
            Some(Err(refusal)) if !envelope.facts.unreported => return Err(refusal),
            Some(Err(_)) if piece.more => return Ok(()),
            Some(Err(refusal)) => context.refuse_as(refusal, true),
        };
        self.commands.push(command);
        Ok(())
    }

    fn control(
        &mut self,
        link: LinkId,
        tag: Tag,
        envelope: &Envelope,
        message: &Bytes,
    ) -> Result<(), Refusal> {
        let (discharge, link) = ((link, tag), to_engine(link));
        let control = Control::decode(message)
            .map_err(|error| Refusal::new(ReasonCode::FORMAT_ERROR, "", error.to_string()))?;
        let command = match control {
            Control::Declare { global_id: None } => Command::Declare { link, tag },
            Control::Declare { .. } => {
                let cause = "AMQP's distributed transactions are not supported";
                return Err(Refusal::new(ReasonCode::OPTIONS_ERROR, "", cause)
                    .with_remedy("Declare a local one, and bind it to a branch on `$xa`."));
            }
            Control::Discharge { txn_id, fail } => {
                let unit = self.unit_of(txn_id);
                // The engine has not yet heard of a message shorter than a chunk.
                let has_unfinished = |inbound: &Inbound| inbound.unfinished_in == Some(unit);
                if self.assembling > 0 && self.inbound.values().any(has_unfinished) {
                    self.doom(unit, Lost::Put);
                }
                self.stop_sending_for(unit);
                if let Some(name) = envelope.facts.sequence {
                    self.commands.push(Command::NameUnit { link, tag: None, unit, name });
                }
                self.committing.get_or_insert(Committing {
                    unit,
                    discharge,
                    puts: SmallVec::new(),
                });
                Command::Discharge { link, tag, unit, commit: !fail }
            }
        };
        self.commands.push(command);
        Ok(())
    }

    /// Tops credit up once half of it is spent and answered, so that an unanswered producer stalls.
    pub(super) fn renew_credit(&mut self, link: LinkId) {
        let Some(inbound) = self.inbound.get_mut(&link) else { return };
        let window = match (&inbound.purpose, inbound.pace) {
            (
                Purpose::Admin(_)
                | Purpose::Coordinator
                | Purpose::Resolution
                | Purpose::Xa(_)
                | Purpose::Adverts(_),
                _,
            ) => REQUEST_CREDIT,
            (_, Pace::Free) => PUT_CREDIT,
            (_, Pace::Limited) => LIMITED_CREDIT,
            (_, Pace::Stopped) => return,
        };
        // An early refusal is answered before its last frame is counted, hence the sign.
        let unconfirmed = inbound.unconfirmed.cast_signed().max(0).cast_unsigned();
        let left = inbound.granted.saturating_sub(inbound.arrived);
        if left + unconfirmed <= window / 2
            && self.wire.set_credit(link, window - unconfirmed).is_ok()
        {
            (inbound.granted, inbound.arrived) = (window - unconfirmed, 0);
        }
    }

    pub(super) fn on_pace(&mut self, link: LinkId, pace: Pace) {
        let Some(inbound) = self.inbound.get_mut(&link) else { return };
        inbound.pace = pace;
        if std::mem::take(&mut inbound.granted) > 0 {
            // A link that is gone has no credit to take back.
            let _ = self.wire.set_credit(link, 0);
        }
        self.renew_credit(link);
    }

    pub(super) fn on_confirmed(
        &mut self,
        link: LinkId,
        tag: Option<Tag>,
        unit: Option<UnitId>,
        refusal: Option<&Refusal>,
    ) {
        if let (Some(committing), Some(tag)) = (&mut self.committing, tag) {
            if unit == Some(committing.unit) && refusal.is_none() {
                return committing.puts.push((link, tag));
            } else if committing.discharge == (link, tag) {
                self.answer_held_puts();
            }
        }
        let outcome =
            refusal.map_or(Outcome::Accepted, |refusal| Outcome::rejected(self.error(refusal)));
        match (tag, unit, refusal) {
            (Some(tag), None, _) => self.answer(link, tag, outcome.into()),
            (Some(tag), Some(unit), _) => {
                let txn_id = self.transaction_id(unit);
                self.answer(
                    link,
                    tag,
                    DeliveryState::Transactional { txn_id, outcome: Some(outcome) },
                );
            }
            // A settled transfer has no outcome; this is the only way to tell its sender.
            (None, None, Some(refusal)) => self.fail_link(link, refusal),
            // In a unit of work, the commit will.
            (None, ..) => {}
        }
    }

    pub(super) fn answer_held_puts(&mut self) {
        if let Some(Committing { unit, puts, .. }) = self.committing.take() {
            puts.into_iter()
                .for_each(|(link, tag)| self.on_confirmed(link, Some(tag), Some(unit), None));
        }
    }

    pub(super) fn on_declared(&mut self, link: LinkId, tag: Tag, unit: UnitId) {
        self.answer(link, tag, Outcome::Declared(self.transaction_id(unit)).into());
    }

    fn answer(&mut self, link: LinkId, tag: Tag, state: DeliveryState) {
        let Some(inbound) = self.inbound.get_mut(&link) else { return };
        inbound.unconfirmed = inbound.unconfirmed.wrapping_sub(1);
        self.wire.dispose(link, tag, state, !inbound.sender_settles_first);
        self.renew_credit(link);
    }
}
