//! What the exported records of a queue manager's stores add up to.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use baton_model::attribute::{FAILSAFE_STORE, StoreSpec};
use baton_model::gateway::GatewayAttributes;
use baton_model::record::{
    BodyId, Change, Content, Definition, ObjectKind, Place, QueueId, Record,
};
use baton_model::xa::{BranchState, StoredBranch, Xid};
use serde::Serialize;

use crate::ServerError;

#[derive(Serialize)]
pub struct Contents {
    pub queues: u64,
    pub messages: u64,
    pub stores: Vec<StoreContents>,
    /// Their transaction managers may have ended these since.
    pub prepared_branches: Vec<PreparedBranch>,
}

#[derive(Serialize)]
pub struct StoreContents {
    pub name: String,
    pub messages: u64,
}

#[derive(Serialize)]
pub struct PreparedBranch {
    pub xid: Xid,
    pub user: String,
    pub client_id: String,
    pub gets: u64,
    pub puts: u64,
}

/// The journal must be noted first.
#[derive(Default)]
pub struct Survey {
    pub epoch: u64,
    pub definitions: BTreeMap<QueueId, Definition>,
    pub decided: BTreeMap<QueueId, u64>,
    pub branches: BTreeMap<Xid, Arc<StoredBranch>>,
    /// The messages that branches have taken, but that no store has shown yet.
    pub awaited: BTreeSet<Place>,
    /// By every number that a store knows.
    pub depths: BTreeMap<QueueId, u64>,
    pub stores: BTreeMap<String, Tally>,
}

#[derive(Default)]
pub struct Tally {
    messages: u64,
    pub settled: u64,
    /// The length of each staged body.
    pub staged: BTreeMap<BodyId, u64>,
}

impl Survey {
    /// The sender and receiver channels and the routes, whose far ends have gone on since.
    pub fn links(&self) -> Vec<String> {
        let gateways = self.definitions.values().filter(|it| it.kind == ObjectKind::Gateway);
        let link = |it: &Definition| {
            let kind = GatewayAttributes::type_in(&it.settings)?;
            ["sender", "receiver", "route"].contains(&kind).then(|| format!("{kind} {}", it.name))
        };
        gateways.filter_map(link).collect()
    }

    pub fn note(&mut self, store: &str, records: &[Record]) {
        let mut tally = self.stores.remove(store).unwrap_or_default();
        for record in records {
            match record {
                Record::Epoch(epoch) => self.epoch = self.epoch.max(*epoch),
                Record::Define { queue, definition } => {
                    self.definitions.insert(*queue, definition.clone());
                }
                Record::Chunk { body, bytes } => {
                    *tally.staged.entry(*body).or_default() += bytes.len() as u64;
                }
                Record::Settle(number) => tally.settled = *number,
                Record::Commit(changes) => {
                    changes.iter().for_each(|it| self.change(&mut tally, it))
                }
                Record::Prepare { number, changes } if *number <= self.decided_for(store) => {
                    changes.iter().for_each(|it| self.committed_change(&mut tally, it))
                }
                _ => {}
            }
        }
        self.stores.insert(store.to_owned(), tally);
    }

    fn decided_for(&self, store: &str) -> u64 {
        let is_it = |it: &Definition| it.kind == ObjectKind::Store && it.name == store;
        let object = self.definitions.iter().find(|(_, definition)| is_it(definition));
        object.and_then(|(id, _)| self.decided.get(id)).copied().unwrap_or(0)
    }

    /// A part of a unit that had committed, though a crash kept its store from hearing so.
    fn committed_change(&mut self, tally: &mut Tally, change: &Change) {
        if let Change::Remove { at, .. } | Change::Move { from: at, .. } = change {
            tally.messages = tally.messages.saturating_sub(1);
            self.depths.entry(at.queue).and_modify(|depth| *depth = depth.saturating_sub(1));
        }
        if let Change::Move { to, .. } = change {
            tally.messages += 1;
            *self.depths.entry(to.queue).or_default() += 1;
        }
        self.change(tally, change);
    }

    fn change(&mut self, tally: &mut Tally, change: &Change) {
        match change {
            // What only sets a next sequence number is not durable.
            Change::Put { at, info, content } if info.durable => {
                tally.messages += 1;
                *self.depths.entry(at.queue).or_default() += 1;
                self.awaited.remove(at);
                if let Content::Staged(body) = content {
                    tally.staged.remove(body);
                }
            }
            Change::Count { queue, .. } => drop(self.depths.entry(*queue).or_default()),
            Change::Decide { store, number } => drop(self.decided.insert(*store, *number)),
            Change::Branch { xid, branch: Some(branch) } => {
                self.awaited.extend(branch.gets.iter().map(|get| get.at));
                self.branches.insert((**xid).clone(), branch.clone());
            }
            _ => {}
        }
    }

    /// The stores that are defined besides the journal, by their numbers.
    pub fn specs(&self) -> Result<Vec<(QueueId, StoreSpec)>, ServerError> {
        let is_named = |it: &Definition| it.kind == ObjectKind::Store && it.name != FAILSAFE_STORE;
        let spec = |(&id, definition)| {
            let decided = self.decided.get(&id).copied().or(Some(0));
            Ok((
                id,
                StoreSpec {
                    decided,
                    ..StoreSpec::read(definition).map_err(ServerError::Definition)?
                },
            ))
        };
        self.definitions.iter().filter(|(_, it)| is_named(it)).map(spec).collect()
    }

    pub fn contents(&self) -> Contents {
        use ObjectKind::{DynamicQueue, Queue};
        let queues = self.definitions.values().filter(|it| matches!(it.kind, Queue | DynamicQueue));
        let stores = self
            .stores
            .iter()
            .map(|(name, tally)| StoreContents { name: name.clone(), messages: tally.messages });
        Contents {
            queues: queues.count() as u64,
            messages: self.depths.values().sum(),
            stores: stores.collect(),
            prepared_branches: self.prepared_branches(),
        }
    }

    pub fn prepared_branches(&self) -> Vec<PreparedBranch> {
        let prepared = self.branches.iter().filter(|(_, it)| it.state == BranchState::Prepared);
        let prepared = prepared.map(|(xid, branch)| PreparedBranch {
            xid: xid.clone(),
            user: branch.user.clone(),
            client_id: branch.client_id.clone(),
            gets: branch.gets.len() as u64,
            puts: branch.puts.len() as u64,
        });
        prepared.collect()
    }

    /// What to call a queue that has no definition, or shares its name.
    pub fn orphan_name(queue: QueueId) -> String {
        format!("SALVAGED.{}", queue.0)
    }
}

#[cfg(test)]
mod tests {
    use baton_model::{MessageInfo, Position};

    use super::*;

    #[test]
    fn a_prepared_part_counts_only_if_the_journal_decided_it() {
        let store = QueueId(1);
        let at = |sequence| Place { queue: QueueId(2), position: Position::new(0, sequence) };
        let put = |sequence| Change::Put {
            at: at(sequence),
            info: MessageInfo { durable: true, ..MessageInfo::default() },
            content: Content::Staged(BodyId(sequence)),
        };
        for (decided, messages) in [(6, 1), (7, 2)] {
            let definition =
                Definition { kind: ObjectKind::Store, name: "s".into(), settings: BTreeMap::new() };
            let decision = Record::Commit(vec![Change::Decide { store, number: decided }]);
            let mut survey = Survey::default();
            survey.note(FAILSAFE_STORE, &[Record::Define { queue: store, definition }, decision]);
            let changes = vec![Change::Remove { at: at(0), size: None }, put(1), put(2)];
            survey
                .note("s", &[Record::Commit(vec![put(0)]), Record::Prepare { number: 7, changes }]);
            assert_eq!(
                (survey.contents().messages, survey.stores["s"].messages),
                (messages, messages)
            );
        }
    }
}
