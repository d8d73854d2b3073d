//! Handing a message to a consumer.

use baton_model::message::{Attempts, NEVER, Traits};
use baton_model::record::{Change, Place};
use baton_model::report::ReportData;
use baton_model::{MessageInfo, Position};

use crate::backlog::Next;
use crate::link::{LinkKey, Unanswered};
use crate::outbox::Barrier;
use crate::watch::Step;
use crate::{Delivery, DeliveryId, Effect, Engine, Rest, Stamps, StoreId};

fn stamps(info: &MessageInfo, is_for_link: bool) -> Option<Box<Stamps>> {
    let hides_expiry = info.traits.has(Traits::WRONG_EXPIRY) || info.dead_letter.is_some();
    let bound_for = info.transit().filter(|_| !is_for_link).map(|it| it.heading.address());
    let names_sender = info.traits.has(Traits::CLAIMS_SENDER) || info.sender().is_some();
    (hides_expiry || names_sender || bound_for.is_some()).then(|| {
        let (sender, dead_letter) = (info.sender().map(Into::into), info.dead_letter.clone());
        Box::new(Stamps { fence: None, sender, dead_letter, hides_expiry, bound_for })
    })
}

impl Engine {
    pub(crate) fn deliver(&mut self, at: Place, key: LinkKey) {
        let id = DeliveryId(self.serial());
        let queue = self.queues.get_mut(&at.queue).expect("the queue exists");
        let consumer = self.consumers.get_mut(&key).expect("the link is open");
        consumer.cursor.iter_mut().for_each(|cursor| cursor.pass(at.position));
        let entry = queue.backlog.entry(at.position);
        let info = &entry.info;
        let expires = info.expires_at != NEVER
            && !queue.attributes.token
            && (consumer.outlet.is_some() || !info.traits.has(Traits::IMPOSED_EXPIRY));
        let maybe_seen = queue.marks[at.position.lane()].may_have_been_delivered(at.position);
        let is_for_gateway = queue.is_xmit() && self.connections[&key.0].gateway.is_some();
        let mut delivery = Delivery {
            id,
            position: at.position,
            durable: info.durable,
            priority: at.position.priority(),
            time_to_live: expires.then(|| info.expires_at - self.now),
            delivery_count: info.attempts.delivery_count().max(maybe_seen.into()),
            stamps: stamps(info, consumer.outlet.is_some() || is_for_gateway),
            head: entry.head.clone().expect("checked by the caller"),
            size: info.size,
            rest: entry.store.filter(|_| info.is_chunked()).map(|store| Rest { store, at }),
            in_transit: info.transit().and_then(|_| info.extras.clone()),
        };
        if let Some(report) = info.report() {
            delivery.rest.take_if(|_| report.data() != ReportData::Full);
            let unread = delivery.rest.map_or(0, |_| delivery.size - delivery.head.len() as u32);
            delivery.head = (self.config.encoding.render_report)(&delivery.head, report);
            delivery.size = delivery.head.len() as u32 + unread;
        }
        let store = entry.store.filter(|store| store.is_durable());
        let mut after = self.outbox.join(entry.visible_after, consumer.channel.barrier);

        // A browser leaves the message as it is.
        if !consumer.options.browse {
            let is_consumed = consumer.options.presettled && delivery.rest.is_none();
            let takes_turn = queue.turns.is_some() && consumer.cursor.is_none();
            let is_work =
                !queue.attributes.token && !queue.is_temporary() && info.dead_letter.is_none();
            if is_work && delivery.delivery_count == 0 {
                let waited_us = self.now.saturating_sub(info.put_at).saturating_mul(1000);
                queue.latency.get_or_insert_default().record(waited_us);
                self.watch.latency.record(waited_us);
            }
            if self.topics.monitors.follows(queue, info) {
                let (info, count) = (info.clone(), u64::from(delivery.delivery_count) + 1);
                let (step, detail) = (Step::Delivered, format!("delivery {count}"));
                self.note_step(step, (at, &info, Some(&delivery.head)), key.0, detail);
            }
            if takes_turn {
                let turn = self.take_turn(at, key, &mut delivery, !is_consumed);
                after = self.outbox.join(after, turn);
            }
            after = match is_consumed {
                true => self.consume_at_once(at, key, after, store.is_some()),
                false => self.hold(at, (key, id), after, store),
            };
        }
        let consumer = self.consumers.get_mut(&key).expect("the link is open");
        consumer.count_delivery(delivery.weight());
        self.connections.get_mut(&key.0).expect("a link has a connection").unwritten +=
            delivery.weight();
        consumer.channel.emit(&mut self.outbox, after, Effect::Deliver { link: key.1, delivery });
    }

    /// At most once: the message must be gone for good before the client has it.
    fn consume_at_once(
        &mut self,
        at: Place,
        by: LinkKey,
        after: Barrier,
        is_persistent: bool,
    ) -> Barrier {
        self.consume(at, by.0);
        if is_persistent {
            self.outbox.insist();
        }
        let after =
            if is_persistent { self.outbox.join(after, self.outbox.latest()) } else { after };
        self.queues
            .get_mut(&at.queue)
            .expect("the queue exists")
            .in_order_after(after, &self.outbox)
    }

    /// Returns the record that the delivery waits for, which makes a crash flag it.
    fn hold(
        &mut self,
        at: Place,
        (key, id): (LinkKey, DeliveryId),
        mut after: Barrier,
        store: Option<StoreId>,
    ) -> Barrier {
        let queue = self.queues.get_mut(&at.queue).expect("the queue exists");
        let consumer = self.consumers.get_mut(&key).expect("the link is open");
        let lane = at.position.lane();
        let is_first = || {
            let first = queue.backlog.next(Position::new(lane, 0));
            matches!(first, Next::Ready(first) if first == at.position)
        };
        let is_in_order = (queue.choosy.is_empty() && queue.turns.is_none()) || is_first();
        if let Some(store) = store.filter(|_| is_in_order) {
            queue.delivered_from.insert(store);
            let covered =
                queue.marks[lane].cover(at, queue.home, consumer.credit(), &mut self.outbox);
            after = self.outbox.join(after, covered);
        } else if let Some(store) = store {
            // A mark this far ahead would flag everything that was passed over.
            let attempts =
                Attempts { seen: true, ..queue.backlog.entry(at.position).info.attempts };
            self.outbox.change(store, Change::Retry { at, attempts });
            self.outbox.insist();
            queue.flagged.insert(at.position);
            after = self.outbox.join(after, self.outbox.latest());
        }
        after = queue.in_order_after(after, &self.outbox);
        queue.backlog.hold(at.position, &mut self.pages);
        let unanswered = Unanswered { position: at.position, sent_after: after, sent_at: self.now };
        consumer.unanswered.push(id, unanswered);
        after
    }
}
