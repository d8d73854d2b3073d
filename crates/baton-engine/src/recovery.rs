//! Rebuilding the engine's objects from what the stores hold.

use std::collections::BTreeMap;

use baton_model::access::{Channel, Grant, Group, User};
use baton_model::address;
use baton_model::admin::Entry;
use baton_model::attribute::{FAILSAFE_STORE, ManagerAttributes, Settings, StoreSpec, amend};
use baton_model::load::{Recovered, RecoveredQueue};
use baton_model::record::{Change, Definition, ObjectKind, QueueId, Record};
use baton_model::{ReasonCode, Refusal, TopicName};

use crate::bridges::Bridge;
use crate::dates::Dates;
use crate::network::Gateway;
use crate::queue::{Kind, Queue};
use crate::stores::{Stage, Store};
use crate::topics::{Subscription, Topic};
use crate::{Engine, StoreId, StoreRequest};

/// What each store knows of one object, the journal first.
pub type Parts<'a> = [(StoreId, &'a RecoveredQueue)];

pub fn object_of_store(journal: &Recovered, name: &str) -> Option<QueueId> {
    let defines_it = |it: &Definition| it.kind == ObjectKind::Store && it.name == name;
    journal.queues.iter().find(|it| it.definition.as_ref().is_some_and(defines_it)).map(|it| it.id)
}

impl Engine {
    pub(crate) fn recover(
        &mut self,
        journal: &Recovered,
        named: &[(StoreSpec, Recovered)],
    ) -> Result<(), Refusal> {
        let named = || StoreId::named().zip(named);
        let others = named().map(|(id, (_, recovered))| (id, recovered));
        let mut objects: BTreeMap<QueueId, Vec<_>> = BTreeMap::new();
        for (store, recovered) in [(StoreId::JOURNAL, journal)].into_iter().chain(others) {
            self.sessions.recover(store, recovered);
            for part in &recovered.queues {
                objects.entry(part.id).or_default().push((store, part));
            }
        }
        let last_with_ledger = self.network.ledgers.recover(journal).0;
        self.last_object = objects.last_key_value().map_or(0, |(id, _)| id.0).max(last_with_ledger);
        for (id, (spec, recovered)) in named() {
            let placed = StoreSpec { is_label: false, ..spec.clone() };
            self.stores.by_id.insert(id, Store::new(placed, Stage::Open));
            let stored = object_of_store(journal, &spec.name);
            let object = stored.unwrap_or_else(|| self.new_object());
            self.open_store(id, object);
            if spec.is_label {
                // It may have had a place before, and the new one numbers its parts afresh.
                self.outbox.change(StoreId::JOURNAL, Change::Decide { store: object, number: 0 });
            }
            if stored.is_none() || spec.is_label {
                self.write_store(id);
            } else if recovered.epoch > 0 {
                self.outbox.greet(id);
            }
        }
        if self.config.replicated {
            self.recover_labels(journal)?;
        }
        objects.iter().try_for_each(|(id, parts)| self.recover_object(*id, parts))
    }

    fn recover_object(&mut self, id: QueueId, parts: &Parts<'_>) -> Result<(), Refusal> {
        let Some(definition @ Definition { kind, name, settings }) = &parts[0].1.definition else {
            // It was temporary, or its deletion had not reached every store.
            parts
                .iter()
                .for_each(|(store, _)| self.outbox.record(*store, Record::Delete { queue: id }));
            return Ok(());
        };
        self.controls_flow |= settings.contains_key("flow_control");
        let own = |kind| amend((kind, name), &Settings::new(), settings);
        let unreadable = || Refusal::new(ReasonCode::FORMAT_ERROR, name, "its settings are wrong");
        let mut dates = Dates::default();
        let (own, kind) = match kind {
            ObjectKind::User => {
                self.access.set_user(id, name, User::default().with(name, settings)?);
                return Ok(());
            }
            ObjectKind::Group => {
                self.access.set_group(id, name, Group::default().with(name, settings)?);
                return Ok(());
            }
            ObjectKind::Grant => {
                self.access.grants.set(id, Grant::from_settings(settings).ok_or_else(unreadable)?);
                return Ok(());
            }
            ObjectKind::Channel => {
                let channel = Channel::from_settings(name, settings).ok_or_else(unreadable)?;
                self.access.set_channel(Some(id), name, channel);
                return Ok(());
            }
            ObjectKind::Gateway => {
                let gateway =
                    Gateway::recovered(name, settings, self.now).ok_or_else(unreadable)?;
                self.network.gateways.add(id, gateway);
                return Ok(());
            }
            ObjectKind::Advert => {
                return self.network.atlas.recover(id, name, settings).ok_or_else(unreadable);
            }
            ObjectKind::Entry => {
                self.entries.set(id, Entry::from_stored(name, settings).ok_or_else(unreadable)?);
                return Ok(());
            }
            ObjectKind::Topic => {
                let (name, own) = (TopicName::new(name)?, own(address::Kind::Topic)?);
                self.topics.define(id, Topic { name, own, creator: None });
                return Ok(());
            }
            ObjectKind::Bridge => {
                self.bridges.add(id, Bridge::from_settings(name, settings)?);
                return Ok(());
            }
            ObjectKind::Manager => {
                self.identity.clone_from(name);
                self.set_manager(ManagerAttributes::default().with(settings)?);
                return Ok(());
            }
            ObjectKind::Store if name == FAILSAFE_STORE => {
                let journal = self.stores.get_mut(StoreId::JOURNAL);
                (journal.object, journal.spec) = (Some(id), StoreSpec::read(definition)?);
                let attributes = Box::new(journal.spec.attributes.clone());
                self.outbox
                    .output
                    .requests
                    .push(StoreRequest::Configure(StoreId::JOURNAL, attributes));
                return Ok(());
            }
            ObjectKind::Store => return Ok(()),
            ObjectKind::Queue => {
                let mut settings = settings.clone();
                dates = Dates::take_from(&mut settings);
                (amend((address::Kind::Queue, name), &Settings::new(), &settings)?, Kind::Local)
            }
            ObjectKind::DynamicQueue => (Settings::new(), Kind::Dynamic { idle_until: 0 }),
            ObjectKind::Subscription => {
                let subscription = Subscription::from_settings(settings).ok_or_else(unreadable)?;
                (Settings::new(), Kind::Subscription(Box::new(subscription)))
            }
        };
        self.register(Queue { dates, ..Queue::recovered(parts, name, own, kind) });
        let oldest_ids = parts.iter().filter_map(|(_, part)| part.seen_ids.first());
        oldest_ids.for_each(|oldest| self.review_by(id, oldest.until));
        Ok(())
    }
}
