//! Admin commands for entries, which are only kept.

use std::collections::BTreeMap;

use baton_model::admin::{AdminRequest, Entry, EntryKind, EntryState};
use baton_model::attribute::Settings;
use baton_model::gateway::Family;
use baton_model::record::{ObjectKind, QueueId};
use baton_model::{ReasonCode, Refusal};

use crate::Engine;

#[derive(Default)]
pub struct Entries {
    defined: BTreeMap<EntryKind, BTreeMap<String, (QueueId, Settings)>>,
    /// What the caller has said of those that it runs.
    states: BTreeMap<(EntryKind, String), EntryState>,
}

impl Entries {
    pub fn set(&mut self, id: QueueId, Entry { kind, name, attributes }: Entry) {
        self.defined.entry(kind).or_default().insert(name, (id, attributes));
    }

    fn find(&self, kind: EntryKind, name: &str) -> Option<&(QueueId, Settings)> {
        self.defined.get(&kind)?.get(name)
    }

    pub fn attributes(&self, kind: EntryKind, name: &str) -> Option<&Settings> {
        self.find(kind, name).map(|(_, attributes)| attributes)
    }

    pub fn states_of(&self, kind: EntryKind) -> Vec<EntryState> {
        self.states.iter().filter(|(key, _)| key.0 == kind).map(|(_, it)| it.clone()).collect()
    }
}

fn unknown(kind: EntryKind, name: &str) -> Refusal {
    Refusal::new(ReasonCode::UNKNOWN_OBJECT_NAME, name, format!("no such {kind}"))
        .with_remedy("See what is defined with `baton export`.")
}

/// The extras that go if this command succeeds.
pub fn extras_deleted_by(request: &AdminRequest) -> Option<(EntryKind, String)> {
    use AdminRequest::*;
    let (kind, name) = match request {
        QueueDelete { name, .. } => (EntryKind::QueueExtras, name),
        TopicDelete { name } => (EntryKind::TopicExtras, name),
        StoreDelete { name } => (EntryKind::StoreExtras, name),
        GatewayDelete { family: Family::Route, name, .. } => (EntryKind::RouteExtras, name),
        GatewayDelete { family: Family::Transport, name, .. } => (EntryKind::TransportExtras, name),
        ChannelDelete { name } | GatewayDelete { name, .. } => (EntryKind::ChannelExtras, name),
        _ => return None,
    };
    Some((kind, name.clone()))
}

impl Engine {
    pub(super) fn put_entry(&mut self, entry: Entry) -> Result<(), Refusal> {
        entry.check()?;
        if entry.kind == EntryKind::QueueExtras {
            // Or whoever may create queues could fill the journal with the extras of none.
            self.find_queue(&entry.name)?;
        }
        let id = match self.entries.find(entry.kind, &entry.name) {
            Some((_, attributes)) if *attributes == entry.attributes => return Ok(()),
            Some((id, _)) => *id,
            None => self.check_room_to_define(&entry.name).map(|()| self.new_object())?,
        };
        self.write_object(id, ObjectKind::Entry, entry.stored_name(), entry.attributes.clone());
        if entry.kind == EntryKind::Process {
            self.note_process_defined();
        }
        self.entries.set(id, entry);
        Ok(())
    }

    pub(super) fn delete_entry(&mut self, kind: EntryKind, name: &str) -> Result<(), Refusal> {
        let key = (kind, name.to_owned());
        if self.entries.states.get(&key).is_some_and(|state| state.running) {
            return Err(Refusal::new(ReasonCode::OBJECT_IN_USE, name, "it is running")
                .with_remedy(format!("Stop it first, with `baton {kind} stop`.")));
        }
        self.entries.states.remove(&key);
        let removed = self.entries.defined.get_mut(&kind).and_then(|named| named.remove(name));
        removed.map(|(id, _)| self.erase_object(id)).ok_or_else(|| unknown(kind, name))
    }

    /// Says how a service or a listener is doing. It cannot be deleted while it runs.
    pub fn set_entry_state(&mut self, kind: EntryKind, state: EntryState) {
        if self.entries.find(kind, &state.name).is_some() {
            self.entries.states.insert((kind, state.name.clone()), state);
        }
    }

    pub fn entry(&self, kind: EntryKind, name: &str) -> Result<Entry, Refusal> {
        let attributes = self.entries.attributes(kind, name).ok_or_else(|| unknown(kind, name))?;
        Ok(Entry { kind, name: name.to_owned(), attributes: attributes.clone() })
    }

    /// In name order.
    pub fn entries_of(&self, kind: EntryKind) -> Vec<Entry> {
        let named = self.entries.defined.get(&kind).into_iter().flatten();
        named
            .map(|(name, it)| Entry { kind, name: name.clone(), attributes: it.1.clone() })
            .collect()
    }
}
