//! Granting and revoking, so that the grants stay what the authority records come to.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use baton_model::ReasonCode;
use baton_model::access::{Grant, Object, Principal, Rights};
use baton_model::admin::{AdminRequest, EntryKind};

use super::authorities::{CLASS, Held, Key};
use super::holder::{Holder, QUEUE, is_grantable, is_stranger, subtree_of};
use super::profiles::{is_generic, matches, matching};
use crate::Verdict;
use crate::mqsc::answer::{Outcome, if_found};
use crate::mqsc::catalogue::Noun;
use crate::mqsc::interpreter::Interpreter;
use crate::mqsc::objects;

fn queues_with_grants(holder: &Holder) -> impl Iterator<Item = &str> {
    holder.derived.keys().filter(|it| matches!(it, Object::Queue(_))).map(Object::name)
}

fn patterns(holder: &Holder) -> impl Iterator<Item = &str> {
    holder.generics.iter().flatten().filter_map(|it| Some(it.pattern.as_ref()?.0.name()))
}

impl Interpreter<'_> {
    /// Works out a holder's generic profiles, and gives the queues that they might match.
    fn plan(&mut self, holder: &mut Holder) -> Outcome<Rc<BTreeSet<String>>> {
        let mut queues = Rc::default();
        if holder.profiles(QUEUE).any(|it| is_generic(it.0)) {
            if self.known.queues.is_none() {
                let all = self.queue_statuses("*")?.into_iter();
                self.known.queues = Some(Rc::new(all.map(|it| it.name).collect()));
            }
            queues = self.known.queues.clone().unwrap_or_default();
        }
        holder.generics = Some(holder.plan(&queues));
        Ok(queues)
    }

    fn remark_on_plan(&mut self, holder: &Holder) {
        for it in holder.generics.iter().flatten() {
            if it.rights != it.pattern.as_ref().map(|it| it.1).unwrap_or_default() {
                let text = "AUTHREC: a profile with `?` or part of a qualifier, or one that a more \
                            specific profile narrows, is granted queue by queue; a queue that is made \
                            natively needs REFRESH SECURITY";
                self.note(Verdict::Differs, &it.profile, text);
            }
        }
    }

    pub(super) fn derive_all(&mut self, who: &Principal, holder: &mut Holder) -> Outcome<()> {
        let queues = self.plan(holder)?;
        self.remark_on_plan(holder);
        let generics = holder.generics.iter().flatten();
        let matched = generics.flat_map(|it| matching(&it.profile, &queues)).map(String::as_str);
        let named = holder.profiles(QUEUE).chain(holder.profiles("RQMNAME")).map(|it| it.0);
        let names: BTreeSet<_> =
            matched.chain(named).chain(patterns(holder)).chain([">"]).collect();
        let mut all: Vec<_> = names.into_iter().map(|it| holder.wanted_on(it)).collect();
        all.push(holder.wanted_on_manager());
        if holder.profiles("TOPIC").next().is_some() {
            let topics = self.list(Noun::Topic, "*")?;
            all.extend(topics.iter().filter_map(|it| holder.wanted_on_topic(it)));
        }
        all.extend(holder.derived.keys().map(|on| (on.clone(), Rights::default())));
        self.settle(who, holder, all)?;
        holder.is_settled = true;
        Ok(())
    }

    /// After one record has changed. It looks only at the objects that the record may bear on, so
    /// that a dump's time grows with its length and not with the square of that.
    pub(super) fn derive_after(
        &mut self,
        who: &Principal,
        holder: &mut Holder,
        key: &Key,
        old: Option<&Held>,
    ) -> Outcome<()> {
        let (object_type, profile) = (key.0.as_str(), key.1.as_str());
        let wanted = match object_type {
            "QMGR" | QUEUE | "TOPIC" | "RQMNAME" if !holder.is_settled || profile == CLASS => {
                return self.derive_all(who, holder);
            }
            QUEUE if is_generic(profile) || !holder.keeps_plan(profile, old) => {
                self.wanted_after_planning(holder, profile)?
            }
            QUEUE | "RQMNAME" => vec![holder.wanted_on(profile)],
            "QMGR" => vec![holder.wanted_on_manager()],
            "TOPIC" => match self.find(Noun::Topic, profile)? {
                Some(topic) if !is_generic(profile) => {
                    Vec::from_iter(holder.wanted_on_topic(&topic))
                }
                None if !is_generic(profile) && old.is_none() => Vec::new(),
                _ => return self.derive_all(who, holder),
            },
            _ => Vec::new(),
        };
        self.settle(who, holder, wanted)
    }

    /// For that profile, and for whatever lies under the generic ones that have changed with it.
    fn wanted_after_planning(
        &mut self,
        holder: &mut Holder,
        profile: &str,
    ) -> Outcome<Vec<(Object, Rights)>> {
        let before = holder.generics.take().unwrap_or_default();
        let queues = self.plan(holder)?;
        self.remark_on_plan(holder);
        let (after, mut names) =
            (holder.generics.as_deref().unwrap_or_default(), BTreeSet::from([profile]));
        let gone = before.iter().filter(|it| !after.contains(it));
        for changed in gone.chain(after.iter().filter(|it| !before.contains(it))) {
            names.extend(changed.pattern.as_ref().map(|it| it.0.name()));
            names.extend(matching(&changed.profile, &queues).map(String::as_str));
            // A grant outlasts a queue that is deleted natively.
            names.extend(queues_with_grants(holder).filter(|it| matches(&changed.profile, it)));
        }
        Ok(names.into_iter().map(|it| holder.wanted_on(it)).collect())
    }

    /// Gives each of those objects just the rights that are listed for it.
    fn settle(
        &mut self,
        who: &Principal,
        holder: &mut Holder,
        all: impl IntoIterator<Item = (Object, Rights)>,
    ) -> Outcome<()> {
        let mut wanted = BTreeMap::<Object, Rights>::new();
        for (on, rights) in all {
            let sum = wanted.entry(on).or_default();
            *sum = sum.with(if is_grantable(who) { rights } else { Rights::default() });
        }
        // Granting first spares the links that keep their right under another name.
        wanted.iter().try_for_each(|(on, rights)| self.add_rights(who, holder, on, *rights))?;
        wanted.iter().try_for_each(|(on, rights)| self.limit_rights(who, holder, on, *rights))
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

    /// Whether a queue of that name keeps one of its profiles from being a pattern.
    fn spoils_pattern(&mut self, holder: &mut Holder, name: &str) -> Outcome<bool> {
        if holder.generics.is_none() {
            self.plan(holder)?;
        }
        Ok(holder.generics.iter().flatten().any(|it| is_stranger(&it.profile, name)))
    }

    pub fn follow_new_queue(&mut self, name: &str) -> Outcome<()> {
        self.known.queues.iter_mut().for_each(|all| Rc::make_mut(all).extend([name.to_owned()]));
        self.for_each_holder(|this, who, holder| match this.spoils_pattern(holder, name)? {
            true => this.derive_all(who, holder),
            false => this.settle(who, holder, [holder.wanted_on(name)]),
        })
    }

    pub fn follow_new_topic(&mut self, topic: &objects::Object) -> Outcome<()> {
        self.for_each_holder(|this, who, holder| {
            this.settle(who, holder, holder.wanted_on_topic(topic))
        })
    }

    /// An object's own records go with it, unless they are to be kept.
    pub fn follow_deletion(&mut self, old: &objects::Object, drops_records: bool) -> Outcome<()> {
        let (noun, name) = (old.kind.noun, old.name.as_str());
        if let Some(all) = self.known.queues.as_mut().filter(|_| noun == Noun::Queue) {
            Rc::make_mut(all).remove(name);
        }
        let object_type =
            if old.kind.subtype == "CLNTCONN" { "CLNTCONN" } else { noun.class().keyword };
        let key = (object_type.to_owned(), name.to_owned());
        self.for_each_holder(|this, who, holder| {
            if drops_records && holder.records.contains_key(&key) {
                this.replace_record(who, holder, &key, None)?;
            }
            let is_named = holder.record(QUEUE, name).or(holder.record("RQMNAME", name)).is_some();
            let gone = match noun {
                Noun::Queue if name.contains('/') && this.spoils_pattern(holder, name)? => {
                    return this.derive_all(who, holder);
                }
                Noun::Queue if !is_named => Some(Object::Queue(name.to_owned())),
                Noun::Topic => subtree_of(old),
                _ => None,
            };
            this.settle(who, holder, gone.map(|on| (on, Rights::default())))
        })
    }
}
