//! Admin commands for stores.

use baton_model::admin::{AdminReply, StoreState, StoreStatus};
use baton_model::attribute::{
    FAILSAFE_STORE, META_STORE, Settings, StoreAttributes, StoreMode, StoreSpec, StoreType,
    check_store_name,
};
use baton_model::name::closest;
use baton_model::record::{ObjectKind, QueueId, Record};
use baton_model::{ReasonCode, Refusal};

use crate::connection::Route;
use crate::link::{LinkKey, Upload};
use crate::outbox::Barrier;
use crate::store_id::StoreSet;
use crate::stores::{Stage, Store};
use crate::{Engine, StoreId, StoreRequest};

fn is_system(name: &str) -> bool {
    name.starts_with('$')
}

impl Engine {
    fn find_store(&self, name: &str) -> Result<StoreId, Refusal> {
        let wanted = if name == META_STORE { FAILSAFE_STORE } else { name };
        let found = self.stores.defined().find(|(_, store)| store.spec.name == wanted);
        found.map(|(id, _)| id).ok_or_else(|| {
            let names = self.stores.defined().map(|(_, store)| store.spec.name.as_str());
            let remedy = match closest(name, names) {
                Some(meant) => format!("Did you mean {meant}?"),
                None => "See those that exist with `baton store list`.".to_owned(),
            };
            Refusal::new(ReasonCode::UNKNOWN_OBJECT_NAME, name, "no such store").with_remedy(remedy)
        })
    }

    /// Refuses a destination's settings if they name a store that does not exist.
    pub(super) fn check_store_of(&self, own: &Settings) -> Result<(), Refusal> {
        own.get("store").map_or(Ok(()), |name| self.find_store(name).map(drop))
    }

    /// Asks the caller to make the store. It is defined, and the request answered, once it exists.
    /// A label is answered for at once.
    pub(super) fn create_store(
        &mut self,
        (link, tag): (LinkKey, u64),
        name: &str,
        settings: &Settings,
    ) -> Result<Option<AdminReply>, Refusal> {
        check_store_name(name).map_err(|cause| {
            Refusal::new(ReasonCode::OBJECT_NAME_ERROR, name, cause)
                .with_remedy("Choose another name.")
        })?;
        // Some file systems would give both the same directory.
        let is_taken = |store: &Store| store.spec.name.eq_ignore_ascii_case(name);
        if is_system(name) || self.stores.by_id.values().any(is_taken) {
            return Err(Refusal::new(ReasonCode::OBJECT_ALREADY_EXISTS, name, "the store exists")
                .with_remedy("Choose another name, or change it with `baton store alter`."));
        }
        self.check_placeless(name, settings)?;
        let attributes = StoreAttributes::default().with(name, settings)?;
        self.quiescing_refusal(name).map_or(Ok(()), Err)?;
        self.check_room_to_define(name)?;
        let id =
            StoreId::named().find(|id| !self.stores.by_id.contains_key(id)).ok_or_else(|| {
                let cause = format!(
                    "a queue manager may have {} stores of its own",
                    StoreId::named().count() - 1
                );
                Refusal::new(ReasonCode::RESOURCE_PROBLEM, name, cause)
                    .with_remedy("Delete one first.")
            })?;
        let spec =
            StoreSpec::new(name, self.config.fresh_id.wrapping_add(self.serial()), attributes);
        if self.config.replicated {
            self.define_label(id, spec);
            return Ok(Some(AdminReply::Store(Box::new(self.store_status(id, name)))));
        }
        self.stores.by_id.insert(id, Store::new(spec.clone(), Stage::Creating(link, tag)));
        self.outbox.output.requests.push(StoreRequest::Create(id, Box::new(spec)));
        Ok(None)
    }

    /// Answers [`StoreRequest::Create`], with the cause if it failed.
    pub fn store_created(&mut self, id: StoreId, outcome: Result<(), String>) {
        let store = self.stores.get_mut(id);
        let Stage::Creating(link, tag) = store.stage else { unreachable!("it was not asked for") };
        let name = store.spec.name.clone();
        let reply = match outcome {
            Ok(()) => {
                let object = self.new_object();
                self.open_store(id, object);
                self.write_store(id);
                self.outbox.greet(id);
                AdminReply::Store(Box::new(self.store_status(id, &name)))
            }
            Err(cause) => {
                self.stores.by_id.remove(&id);
                let refusal = Refusal::new(ReasonCode::RESOURCE_PROBLEM, name, cause);
                AdminReply::Refused(refusal.with_remedy("Mend that, and create the store again."))
            }
        };
        self.reply(link, tag, self.outbox.latest(), reply);
        self.outbox.boundary();
    }

    pub(crate) fn open_store(&mut self, id: StoreId, object: QueueId) {
        let store = self.stores.get_mut(id);
        (store.stage, store.object) = (Stage::Open, Some(object));
        self.outbox.open_store(id, object, store.spec.decided.unwrap_or(0), self.epoch);
        self.outbox.set_async(id, store.spec.attributes.mode == StoreMode::Async);
    }

    /// Keeps an open store's attributes in its definition.
    pub fn write_store(&mut self, id: StoreId) {
        let object = self.stores.by_id[&id].object.unwrap_or_else(|| self.new_object());
        let store = self.stores.get_mut(id);
        store.object = Some(object);
        let (name, settings) = (store.spec.name.clone(), store.spec.settings());
        self.write_object(object, ObjectKind::Store, name, settings);
    }

    pub(super) fn alter_store(
        &mut self,
        name: &str,
        changes: &Settings,
    ) -> Result<StoreStatus, Refusal> {
        let id = self.find_store(name)?;
        self.check_placeless(name, changes)?;
        let old = &mut self.stores.get_mut(id).spec.attributes;
        let new = old.with(name, changes)?;
        let is_database = |it: &StoreAttributes| it.kind == StoreType::Dbstore;
        let fixed = if new.path != old.path || is_database(&new) != is_database(old) {
            Some("a store cannot move to another place")
        } else {
            (is_system(name) && new.mode != old.mode)
                .then_some("the mode of a `$sys` store is fixed")
        };
        if let Some(cause) = fixed {
            return Err(Refusal::new(ReasonCode::OPTIONS_ERROR, name, cause)
                .with_remedy("Create another store, and alter the destinations to use it."));
        }
        old.clone_from(&new);
        self.write_store(id);
        if self.stores.is_open(id) {
            self.outbox.set_async(id, new.mode == StoreMode::Async);
            self.outbox.output.requests.push(StoreRequest::Configure(id, Box::new(new)));
        }
        Ok(self.store_status(id, name))
    }

    /// Why the store is still needed.
    fn store_use(&self, id: StoreId, name: &str) -> Option<String> {
        let names_it = |own: &Settings| own.get("store").is_some_and(|store| store == name);
        let queues = self.queues.values().filter(|it| names_it(&it.own)).map(|it| it.name.as_str());
        let topics = self.topics.defined.values().filter(|it| names_it(&it.own));
        let user = queues.chain(topics.map(|it| it.name.as_str())).min();
        let holder = self.queues.values().find(|queue| queue.backlog.stores().contains(id));
        let leads_to_it = |route: &Route| route.store == id;
        let open = self.connections.values().flat_map(|connection| connection.units.values());
        let mut units = open.chain(self.branches.by_xid.values().map(|branch| &branch.work));
        let is_uploading = self.producers.values().any(|producer| {
            matches!(&producer.upload, Upload::Staging(it) if it.routes.iter().any(leads_to_it))
        });
        if is_system(name) {
            Some("the queue manager needs it".to_owned())
        } else if let Some(user) = user {
            Some(format!("{user} has it as its store"))
        } else if let Some(queue) = holder {
            Some(format!("it still holds messages of {}", queue.label()))
        } else {
            let is_busy = is_uploading
                || self.relocations.is_copying_to(id)
                || self.chores.iter().any(|chore| chore.is_copying_to(id))
                || units.any(|unit| unit.routes().any(leads_to_it));
            is_busy.then(|| "messages are on their way to it".to_owned())
        }
    }

    /// The request is answered once the caller has removed the store, or at once for a label.
    pub(super) fn delete_store(
        &mut self,
        (link, tag): (LinkKey, u64),
        name: &str,
    ) -> Result<Option<AdminReply>, Refusal> {
        let id = self.find_store(name)?;
        if let Some(cause) = self.store_use(id, name) {
            return Err(Refusal::new(ReasonCode::OBJECT_IN_USE, name, cause).with_remedy(
                "Give its destinations another store, and wait until `baton store show` says it is empty.",
            ));
        }
        if self.config.replicated {
            let label = self.stores.by_id.remove(&id).and_then(|label| label.object);
            let queue = label.expect("a label has a definition");
            self.outbox.record(StoreId::JOURNAL, Record::Delete { queue });
            return Ok(Some(AdminReply::Done));
        }
        // What else it remembers must be safe elsewhere before it goes.
        let mut heirs = StoreSet::EMPTY;
        for queue in self.names.values().copied().collect::<Vec<_>>() {
            let delivered_from = &mut self.queue_mut(queue).delivered_from;
            *delivered_from = delivered_from.without(id);
            let known = &mut self.queue_mut(queue).backlog.known_to;
            if std::mem::replace(known, known.without(id)).contains(id) {
                self.write_counts(queue);
                let queue = self.queues.get_mut(&queue).expect("the queue exists");
                queue.seen_ids.rescue(queue.id, (id, queue.home), &mut self.outbox);
                heirs.insert(queue.home);
                self.outbox.boundary();
            }
        }
        self.sessions.rescue(id, &mut self.outbox);
        self.outbox.order_after(heirs, StoreId::JOURNAL);
        let store = self.stores.get_mut(id);
        store.stage = Stage::Deleting(link, tag);
        let object = store.object.expect("a named store has a definition");
        self.outbox.record(StoreId::JOURNAL, Record::Delete { queue: object });
        self.outbox.destroy_store(id);
        Ok(None)
    }

    /// Answers [`StoreWork::destroy`](crate::StoreWork::destroy), after the store's last record.
    pub fn store_destroyed(&mut self, id: StoreId) {
        self.stores.full = self.stores.full.without(id);
        self.stores.troubled = self.stores.troubled.without(id);
        if let Some(Store { stage: Stage::Deleting(link, tag), .. }) = self.stores.by_id.remove(&id)
        {
            self.reply(link, tag, Barrier::NONE, AdminReply::Done);
        }
    }

    /// Stands in for a caller that has removed them.
    pub(super) fn forget_deleted_stores(&mut self) {
        self.stores.by_id.retain(|_, store| !matches!(store.stage, Stage::Deleting(..)));
    }

    pub(super) fn show_store(&self, name: &str) -> Result<StoreStatus, Refusal> {
        Ok(self.store_status(self.find_store(name)?, name))
    }

    pub(super) fn list_stores(&self) -> Vec<StoreStatus> {
        let names = self.stores.defined().map(|(id, store)| (id, store.spec.name.as_str()));
        let mut list: Vec<_> = names
            .chain([(StoreId::JOURNAL, META_STORE)])
            .map(|(id, name)| self.store_status(id, name))
            .collect();
        list.sort_unstable_by(|one, other| one.name.cmp(&other.name));
        list
    }

    pub(super) fn store_state(&self, id: StoreId) -> StoreState {
        match (&self.stores.by_id[&id].trouble, self.stores.is_full(id)) {
            (Some(_), _) => StoreState::Unavailable,
            (None, true) => StoreState::Full,
            (None, false) => StoreState::Ready,
        }
    }

    fn store_status(&self, id: StoreId, name: &str) -> StoreStatus {
        let store = &self.stores.by_id[&id];
        let mut status = StoreStatus {
            name: name.to_owned(),
            state: self.store_state(id),
            trouble: store.trouble.clone(),
            messages: 0,
            bytes: 0,
            moving_out: 0,
            disk_bytes: store.disk_bytes,
            attributes: store.spec.attributes.shown(),
        };
        if self.config.replicated {
            self.count_label(&mut status);
            return status;
        }
        for queue in self.queues.values().filter(|_| name != META_STORE) {
            let (messages, bytes) = queue.backlog.in_store(id);
            status.messages += messages;
            status.bytes += bytes;
            status.moving_out += if queue.is_stray(Some(id)) { messages } else { 0 };
        }
        status
    }
}
