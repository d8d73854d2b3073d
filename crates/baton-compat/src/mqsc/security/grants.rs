//! Granting and revoking, so that the grants stay what the authority records come to.

use std::collections::{BTreeMap, BTreeSet};

use baton_model::ReasonCode;
use baton_model::access::{Grant, Object, Principal, Right, Rights};
use baton_model::admin::{AdminRequest, EntryKind};

use super::authorities::{CLASS, Held, Key, OWN};
use super::holder::{Generic, Holder, QUEUE, is_grantable, rights};
use super::profiles::{is_generic, matches};
use crate::Verdict;
use crate::mqsc::answer::{Outcome, if_found};
use crate::mqsc::catalogue::Noun;
use crate::mqsc::interpreter::Interpreter;
use crate::mqsc::objects;

impl Interpreter<'_> {
    /// Works out a holder's generic profiles, and gives the queues that they might match.
    fn plan(&mut self, holder: &mut Holder) -> Outcome<BTreeSet<String>> {
        let mut queues = BTreeSet::new();
        if holder.profiles(QUEUE).any(|it| is_generic(it.0)) {
            if self.known.queues.is_none() {
                let all = self.queue_statuses("*")?.into_iter();
                self.known.queues = Some(all.map(|it| it.name).collect());
            }
            queues = self.known.queues.clone().unwrap_or_default();
        }
        holder.generics = Some(holder.plan(&queues));
        Ok(queues)
    }

    pub(super) fn derive_all(&mut self, who: &Principal, holder: &mut Holder) -> Outcome<()> {
        let mut names = self.plan(holder)?;
        names.extend(
            holder.profiles(QUEUE).chain(holder.profiles("RQMNAME")).map(|it| it.0.to_owned()),
        );
        let mut all: Vec<_> =
            names.iter().map(|it| (Object::Queue(it.clone()), holder.wanted_on(it))).collect();
        let generics = holder.generics.iter().flatten();
        all.extend(generics.clone().filter_map(|it| it.pattern.clone()));
        all.extend(
            holder.creates_queues().then(|| (Object::Queue(">".into()), Right::Create.into())),
        );
        let connecting = |held| (Object::Manager, rights(held, &[("CONNECT", Right::Connect)]));
        all.extend(holder.record("QMGR", OWN).map(connecting));
        if holder.profiles("TOPIC").next().is_some() {
            let topics = self.list(Noun::Topic, "*")?;
            all.extend(topics.iter().filter_map(|it| holder.wanted_on_topic(it)));
        }
        for it in generics
            .filter(|it| it.rights != it.pattern.as_ref().map(|it| it.1).unwrap_or_default())
        {
            let text = "AUTHREC: a profile with `?` or part of a qualifier, or one that a more \
                        specific profile narrows, is granted queue by queue; a queue that is made \
                        natively needs REFRESH SECURITY";
            self.note(Verdict::Differs, &it.profile, text);
        }
        let mut wanted = BTreeMap::<Object, Rights>::new();
        for (on, rights) in all.into_iter().filter(|it| !it.1.is_empty() && is_grantable(who)) {
            wanted.entry(on).and_modify(|it| *it = it.with(rights)).or_insert(rights);
        }
        // Granting first spares the links that keep their right under another name.
        wanted.iter().try_for_each(|(on, rights)| self.add_rights(who, holder, on, *rights))?;
        for on in Vec::from_iter(holder.derived.keys().cloned()) {
            self.limit_rights(who, holder, &on, wanted.get(&on).copied().unwrap_or_default())?;
        }
        Ok(())
    }

    /// After one record has changed. Most are of one queue, and bear on no other.
    pub(super) fn derive_after(
        &mut self,
        who: &Principal,
        holder: &mut Holder,
        key: &Key,
        old: Option<&Held>,
    ) -> Outcome<()> {
        let (object_type, profile) = (key.0.as_str(), key.1.as_str());
        if !["QMGR", QUEUE, "TOPIC", "RQMNAME"].contains(&object_type) {
            return Ok(());
        }
        let narrows = |generic: &Generic| {
            let lacks = |held: &Held| !generic.rights.without(holder.queue_rights(held)).is_empty();
            matches(&generic.profile, profile)
                && (old.is_some_and(lacks) || holder.records.get(key).is_none_or(lacks))
        };
        let is_of_one = object_type == QUEUE && profile != CLASS && !is_generic(profile);
        match is_of_one && holder.generics.as_ref().is_some_and(|all| !all.iter().any(narrows)) {
            true => self.derive_one(who, holder, profile),
            false => self.derive_all(who, holder),
        }
    }

    fn derive_one(&mut self, who: &Principal, holder: &mut Holder, name: &str) -> Outcome<()> {
        let wanted = if is_grantable(who) { holder.wanted_on(name) } else { Rights::default() };
        let on = Object::Queue(name.to_owned());
        self.add_rights(who, holder, &on, wanted)?;
        self.limit_rights(who, holder, &on, wanted)
    }

    /// A right that was granted natively stays native.
    fn add_rights(
        &mut self,
        who: &Principal,
        holder: &mut Holder,
        on: &Object,
        wanted: Rights,
    ) -> Outcome<()> {
        let rights = wanted.without(holder.rights_on(on));
        if rights.is_empty() {
            return Ok(());
        }
        let grant = Grant { to: who.clone(), on: on.clone(), rights }.checked()?;
        // Noted first, so that no failure leaves a right that nothing would take back.
        let derived = holder.derived.get(on).copied().unwrap_or_default().with(rights);
        self.note_derived(who, holder, on, derived)?;
        self.tell(AdminRequest::Grant { grant })?;
        holder.granted.insert(on.clone(), holder.rights_on(on).with(rights));
        Ok(())
    }

    fn limit_rights(
        &mut self,
        who: &Principal,
        holder: &mut Holder,
        on: &Object,
        wanted: Rights,
    ) -> Outcome<()> {
        let derived = holder.derived.get(on).copied().unwrap_or_default();
        let rights = derived.without(wanted);
        if rights.is_empty() {
            return Ok(());
        }
        let grant = Grant { to: who.clone(), on: on.clone(), rights };
        if_found(self.manager.ask(AdminRequest::Revoke { grant }))?;
        holder.granted.insert(on.clone(), holder.rights_on(on).without(rights));
        self.note_derived(who, holder, on, derived.without(rights))
    }

    fn note_derived(
        &mut self,
        who: &Principal,
        holder: &mut Holder,
        on: &Object,
        rights: Rights,
    ) -> Outcome<()> {
        let name = format!("granted {}", serde_json::json!([who, on]));
        if rights.is_empty() {
            holder.derived.remove(on);
            return Ok(self.manager.delete_entry(EntryKind::Authrec, &name)?);
        }
        holder.derived.insert(on.clone(), rights);
        let grant = Grant { to: who.clone(), on: on.clone(), rights };
        Ok(self.manager.put_entry(EntryKind::Authrec, &name, grant.settings())?)
    }

    /// Does it for each user and group that has records. One who may only manage some queues
    /// cannot, and says so.
    fn for_each_holder(
        &mut self,
        mut action: impl FnMut(&mut Self, &Principal, &mut Holder) -> Outcome<()>,
    ) -> Outcome<()> {
        let outcome = self.with_authorities(|this, all| {
            let mut holders = all.iter_mut().filter(|it| !it.1.records.is_empty());
            holders.try_for_each(|(who, holder)| action(this, who, holder))
        });
        match outcome {
            Err(fault) if fault.refusal.code == ReasonCode::NOT_AUTHORIZED => {
                let text = "Authority records are not brought up to date for a user who may not \
                            administer the queue manager";
                self.note(Verdict::Differs, "", text);
                Ok(())
            }
            outcome => outcome,
        }
    }

    pub fn refresh_grants(&mut self) -> Outcome<()> {
        self.for_each_holder(Self::derive_all)
    }

    pub fn follow_new_queue(&mut self, name: &str) -> Outcome<()> {
        self.known.queues.iter_mut().for_each(|all| all.extend([name.to_owned()]));
        self.for_each_holder(|this, who, holder| {
            if holder.generics.is_none() {
                this.plan(holder)?;
            }
            match name.contains('/') && holder.generics.iter().flatten().next().is_some() {
                true => this.derive_all(who, holder),
                false => this.derive_one(who, holder, name),
            }
        })
    }

    pub fn follow_topics(&mut self) -> Outcome<()> {
        self.for_each_holder(|this, who, holder| {
            let has_any = holder.profiles("TOPIC").next().is_some();
            if has_any { this.derive_all(who, holder) } else { Ok(()) }
        })
    }

    /// An object's own records go with it, unless they are to be kept.
    pub fn follow_deletion(&mut self, old: &objects::Object, drops_records: bool) -> Outcome<()> {
        let noun = old.kind.noun;
        if let Some(all) = self.known.queues.as_mut().filter(|_| noun == Noun::Queue) {
            all.remove(&old.name);
        }
        let object_type =
            if old.kind.subtype == "CLNTCONN" { "CLNTCONN" } else { noun.class().keyword };
        let key = (object_type.to_owned(), old.name.clone());
        self.for_each_holder(|this, who, holder| {
            let was_expanded = holder.derived.contains_key(&Object::Queue(old.name.clone()));
            match holder.records.contains_key(&key) {
                true if drops_records => this.replace_record(who, holder, &key, None),
                false if was_expanded && noun == Noun::Queue => this.derive_all(who, holder),
                _ => Ok(()),
            }
        })?;
        if noun == Noun::Topic { self.follow_topics() } else { Ok(()) }
    }
}
