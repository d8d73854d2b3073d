//! Every grant, arranged for finding the one that allows something.

use std::collections::BTreeMap;

use baton_model::access::{Grant, Object, Principal, Rights};
use baton_model::record::QueueId;

type OnObjects = BTreeMap<Object, (QueueId, Rights)>;

#[derive(Default)]
pub struct Grants(BTreeMap<Principal, Held>);

#[derive(Default)]
struct Held {
    exact: OnObjects,
    patterns: OnObjects,
}

impl Held {
    fn all(&self) -> impl Iterator<Item = (&Object, &(QueueId, Rights))> {
        self.exact.iter().chain(&self.patterns)
    }
}

impl Grants {
    /// What was granted on that very name.
    pub fn get(&self, to: &Principal, on: &Object) -> Option<(QueueId, Rights)> {
        let held = self.0.get(to)?;
        held.exact.get(on).or_else(|| held.patterns.get(on)).copied()
    }

    /// A grant of no rights is forgotten.
    pub fn set(&mut self, id: QueueId, Grant { to, on, rights }: Grant) {
        let held = self.0.entry(to.clone()).or_default();
        let part = if on.is_pattern() { &mut held.patterns } else { &mut held.exact };
        match rights.is_empty() {
            true => part.remove(&on),
            false => part.insert(on, (id, rights)),
        };
        if held.all().next().is_none() {
            self.0.remove(&to);
        }
    }

    /// Returns the objects in which they were stored.
    pub fn remove_all(&mut self, to: &Principal) -> Vec<QueueId> {
        self.0.remove(to).iter().flat_map(Held::all).map(|(_, (id, _))| *id).collect()
    }

    /// A grant to one of `holders` of one of `wanted`, on a canonical name or a pattern over it.
    pub fn find(&self, holders: &[Principal], wanted: Rights, object: &Object) -> Option<Grant> {
        holders.iter().find_map(|to| {
            let held = self.0.get(to)?;
            let gives = |(_, (_, rights)): &(&Object, &(QueueId, Rights))| rights.meets(wanted);
            let exact = held.exact.get_key_value(object).filter(gives);
            let covering = || held.patterns.iter().filter(gives).find(|(on, _)| on.covers(object));
            let (on, (_, rights)) = exact.or_else(covering)?;
            Some(Grant { to: to.clone(), on: on.clone(), rights: *rights })
        })
    }

    pub fn give_anywhere(&self, holders: &[Principal], wanted: Rights) -> bool {
        let mut all = holders.iter().filter_map(|to| self.0.get(to)).flat_map(Held::all);
        all.any(|(_, (_, rights))| rights.meets(wanted))
    }

    pub fn list(&self) -> Vec<Grant> {
        let mut all = Vec::new();
        for (to, held) in &self.0 {
            let grants = held.all().map(|(on, (_, rights))| (on.clone(), *rights));
            all.extend(grants.map(|(on, rights)| Grant { to: to.clone(), on, rights }));
        }
        all.sort_by(|a, b| (&a.to, &a.on).cmp(&(&b.to, &b.on)));
        all
    }
}
