//! SET, DELETE and DISPLAY AUTHREC.

use std::collections::{BTreeMap, BTreeSet};

use baton_model::ReasonCode;
use baton_model::access::{Grant, Principal, check_name};
use baton_model::admin::{AdminReply, AdminRequest, EntryKind};
use baton_model::attribute::Settings;

use super::holder::{Holder, is_grantable};
use super::profiles::{self, is_generic};
use crate::mqsc::answer::{Fault, Outcome, done};
use crate::mqsc::catalogue::attribute::{is_among, items};
use crate::mqsc::display::{Row, blocks, unless_empty};
use crate::mqsc::export::Exported;
use crate::mqsc::interpreter::Interpreter;
use crate::mqsc::statement::{Statement, value};
use crate::mqsc::words::quote;
use crate::{Verdict, ask};

/// The profile of the authority to create objects of a type.
pub const CLASS: &str = "@class";
/// The profile of the queue manager.
pub const OWN: &str = "self";

/// What one record gives, such as PUT and GET.
pub type Held = BTreeSet<String>;
/// A record's object type and profile.
pub type Key = (String, String);
pub type Authorities = BTreeMap<Principal, Holder>;

fn parts(who: &Principal) -> (&'static str, &str) {
    match who {
        Principal::User(name) => ("PRINCIPAL", name),
        Principal::Group(name) => ("GROUP", name),
    }
}

fn listed(held: &Held) -> String {
    match held.is_empty() {
        true => "NONE".to_owned(),
        false => Vec::from_iter(held.iter().map(String::as_str)).join(","),
    }
}

/// With ALL, ALLADM and ALLMQI spelt out for that type of object.
fn expanded(object_type: &str, list: &str) -> Held {
    let (using, managing) = match object_type {
        "QUEUE" => ("BROWSE,GET,INQ,PUT,SET,PASSALL,PASSID,SETALL,SETID", "CHG,CLR,DLT,DSP"),
        "TOPIC" => ("PUB,SUB,RESUME,PASSALL,PASSID,SETALL,SETID", "CHG,CLR,DLT,DSP,CTRL"),
        "QMGR" => ("ALTUSR,CONNECT,INQ,SET,SETALL,SETID", "CHG,DLT,DSP,CTRL,SYSTEM"),
        "RQMNAME" => ("PUT,PASSALL,PASSID,SETALL,SETID", ""),
        "PROCESS" | "NAMELIST" | "AUTHINFO" => ("INQ", "CHG,DLT,DSP"),
        "CHANNEL" => ("", "CHG,DLT,DSP,CTRL,CTRLX"),
        "LISTENER" | "SERVICE" => ("", "CHG,DLT,DSP,CTRL"),
        _ => ("", "CHG,DLT,DSP"),
    };
    let spelt = items(list).flat_map(|word| match word {
        "NONE" => ["", ""],
        "ALL" => [using, managing],
        "ALLMQI" => [using, ""],
        "ALLADM" => [managing, ""],
        other => [other, ""],
    });
    spelt.flat_map(items).map(str::to_owned).collect()
}

/// Where AUTHADD and AUTHRMV overlap, the narrower word decides: `AUTHADD(ALL) AUTHRMV(PUT)`
/// withholds PUT, and `AUTHRMV(ALL) AUTHADD(PUT)` gives it.
fn additions((object_type, profile): &Key, statement: &Statement) -> Outcome<Held> {
    let breadth = |word: &str| u8::from(word.starts_with("ALL")) + u8::from(word == "ALL");
    let narrowest = |list: &str, authority: &str| {
        let words = items(statement.option(list));
        words.filter(|it| expanded(object_type, it).contains(authority)).map(breadth).min()
    };
    let mut added = Held::new();
    for authority in expanded(object_type, statement.option("AUTHADD")) {
        match narrowest("AUTHRMV", &authority).map(|it| (it, narrowest("AUTHADD", &authority))) {
            Some((0, Some(0))) => {
                let cause = format!("{authority} is in both AUTHADD and AUTHRMV");
                return Err(Fault::invalid(profile, cause));
            }
            Some((removal, Some(addition))) if removal < addition => {}
            _ => drop(added.insert(authority)),
        }
    }
    Ok(added)
}

fn entry_name(who: &Principal, (object_type, profile): &Key) -> String {
    let (entity_type, entity) = parts(who);
    format!("{object_type} {} {entity_type} {}", quote(profile), quote(entity))
}

fn principals(statement: &Statement) -> Vec<Principal> {
    let users = items(statement.option("PRINCIPAL")).map(|it| Principal::User(it.to_owned()));
    let groups = items(statement.option("GROUP")).map(|it| Principal::Group(it.to_owned()));
    users.chain(groups).collect()
}

fn key_in(statement: &Statement) -> Key {
    let object_type = statement.option("OBJTYPE");
    let profile = match statement.option("PROFILE") {
        class if class.eq_ignore_ascii_case(CLASS) => CLASS,
        _ if object_type == "QMGR" => OWN,
        profile => profile,
    };
    (object_type.to_owned(), profile.to_owned())
}

fn no_record(profile: &str) -> Fault {
    let message = "AMQ8459E: Authority record not found.";
    Fault::new(message, ReasonCode::UNKNOWN_OBJECT_NAME, profile, "there is no such record")
}

impl Interpreter<'_> {
    /// Lends what is known of the records and grants. After a failure they are read afresh.
    pub(super) fn with_authorities<T>(
        &mut self,
        action: impl FnOnce(&mut Self, &mut Authorities) -> Outcome<T>,
    ) -> Outcome<T> {
        let mut all = match self.known.authorities.take() {
            Some(all) => all,
            None => self.read_authorities()?,
        };
        let outcome = action(self, &mut all)?;
        self.known.authorities = Some(all);
        Ok(outcome)
    }

    fn read_authorities(&mut self) -> Outcome<Authorities> {
        let mut all = Authorities::new();
        for entry in self.manager.entries(EntryKind::Authrec)? {
            if let Some(Grant { to, on, rights }) = Grant::from_settings(&entry.attributes) {
                all.entry(to).or_default().derived.insert(on, rights);
                continue;
            }
            let get = |keyword| value(&entry.attributes, keyword).to_owned();
            let who = match get("ENTTYPE").as_str() {
                "GROUP" => Principal::Group(get("ENTITY")),
                _ => Principal::User(get("ENTITY")),
            };
            let held = expanded(&get("OBJTYPE"), &get("AUTHLIST"));
            all.entry(who).or_default().records.insert((get("OBJTYPE"), get("PROFILE")), held);
        }
        for grant in ask!(self.manager, AdminRequest::GrantList, AdminReply::Grants(it) => it)? {
            all.entry(grant.to).or_default().granted.insert(grant.on, grant.rights);
        }
        Ok(all)
    }

    pub fn set_authority(&mut self, statement: &Statement) -> Outcome {
        let (key, whom) = (key_in(statement), principals(statement));
        whom.iter().try_for_each(|who| check_name(parts(who).1))?;
        if key.1.matches("**").count() > usize::from(key.1.split('.').any(|it| it == "**")) {
            return Err(Fault::invalid(&key.1, "`**` may come once, as a whole qualifier"));
        }
        let added = additions(&key, statement)?;
        let removed = expanded(&key.0, statement.option("AUTHRMV"));
        let is_deletion = statement.verb == "DELETE";
        self.with_authorities(|this, all| {
            for who in &whom {
                let holder = all.entry(who.clone()).or_default();
                let old = holder.records.get(&key);
                if is_deletion && old.is_none() && !statement.ignores_state() {
                    return Err(no_record(&key.1));
                }
                let left = old.into_iter().flatten().filter(|it| !removed.contains(*it));
                let new = (!is_deletion).then(|| left.chain(&added).cloned().collect());
                this.replace_record(who, holder, &key, new)?;
                this.remark_on_authority(who, holder, &key);
            }
            Ok(())
        })?;
        done(match is_deletion {
            true => "AMQ8863I: IBM MQ authority record deleted.",
            false => "AMQ8862I: IBM MQ authority record set.",
        })
    }

    /// The entry changes last, so that a command that was cut short can be run again.
    pub(super) fn replace_record(
        &mut self,
        who: &Principal,
        holder: &mut Holder,
        key: &Key,
        new: Option<Held>,
    ) -> Outcome<()> {
        let old = match new.clone() {
            Some(held) => holder.records.insert(key.clone(), held),
            None => holder.records.remove(key),
        };
        if old == new {
            return if holder.check_intact() { Ok(()) } else { self.derive_all(who, holder) };
        }
        self.derive_after(who, holder, key, old.as_ref())?;
        let name = entry_name(who, key);
        let Some(held) = new else {
            return Ok(self.manager.delete_entry(EntryKind::Authrec, &name)?);
        };
        let ((entity_type, entity), list) = (parts(who), listed(&held));
        let pairs = [
            ("PROFILE", key.1.as_str()),
            ("OBJTYPE", key.0.as_str()),
            ("ENTTYPE", entity_type),
            ("ENTITY", entity),
            ("AUTHLIST", list.as_str()),
        ];
        let attributes = Settings::from(pairs.map(|(name, it)| (name.to_owned(), it.to_owned())));
        Ok(self.manager.put_entry(EntryKind::Authrec, &name, attributes)?)
    }

    fn remark_on_authority(&mut self, who: &Principal, holder: &Holder, key: &Key) {
        let Some(held) = holder.records.get(key) else { return };
        let has = |any: &str| held.iter().any(|it| is_among(any, it));
        let text = match key.0.as_str() {
            _ if !is_grantable(who) => {
                "AUTHREC: nothing is granted to the user anonymous, nor to the groups all and nobody"
            }
            "QMGR" if has("CHG|DLT|DSP|CTRL|SYSTEM|SET") => {
                "AUTHREC: of the queue manager's authorities only CONNECT is granted, since `view` \
                 and `administer` here cover every object; give those with `baton grant`"
            }
            "QUEUE" if has("CHG|DLT|CLR") && !holder.administers(held) => {
                "AUTHREC: CHG, CLR and DLT on a queue are granted only together, and with BROWSE, \
                 CRT, DSP and GET"
            }
            "RQMNAME" if is_generic(&key.1) => "AUTHREC: a generic RQMNAME profile grants nothing",
            "TOPIC" if !has("CHG|CLR|CRT|CTRL|DLT|DSP") => "",
            "QMGR" | "QUEUE" | "RQMNAME" => "",
            _ if held.is_empty() => "",
            _ => {
                "AUTHREC: to display or manage objects other than queues takes `view` or \
                 `administer` on the queue manager, which no record grants"
            }
        };
        if !text.is_empty() {
            self.note(Verdict::FailsClosed, parts(who).1, text);
        }
        if has("ALTUSR|PASSALL|PASSID|SETALL|SETID") {
            let text = "AUTHREC: ALTUSR, PASSALL, PASSID, SETALL and SETID";
            self.note(Verdict::WithoutEffect, parts(who).1, text);
        }
    }

    fn authority_rows(&mut self) -> Outcome<Vec<(Principal, Key, String)>> {
        self.with_authorities(|_, all| {
            let records = all.iter().flat_map(|(who, holder)| {
                holder.records.iter().map(|(key, held)| (who.clone(), key.clone(), listed(held)))
            });
            Ok(records.collect())
        })
    }

    pub fn display_authorities(&mut self, statement: &Statement) -> Outcome {
        let ((wanted_type, wanted), whom) = (key_in(statement), principals(statement));
        let is_exact = statement.option("MATCH") == "EXACT" || is_generic(&wanted);
        let mut rows = Vec::new();
        for (who, (object_type, profile), list) in self.authority_rows()? {
            let bears = profile == wanted || (!is_exact && profiles::matches(&profile, &wanted));
            if (wanted.is_empty() || bears)
                && (wanted_type.is_empty() || wanted_type == object_type)
                && (whom.is_empty() || whom.contains(&who))
            {
                let (entity_type, entity) = parts(&who);
                let heads = [("PROFILE", &*profile), ("ENTITY", entity), ("ENTTYPE", entity_type)];
                rows.push(Row::new(heads).with("OBJTYPE", object_type).with("AUTHLIST", list));
            }
        }
        let found = blocks(rows, statement, "AMQ8864I: Display authority record details.", true);
        unless_empty(found, || no_record(&wanted))
    }

    pub fn export_authorities(&mut self) -> Outcome<Vec<Exported>> {
        let command = |(who, (object_type, profile), list): (Principal, Key, String)| Exported {
            object: "AUTHREC",
            head: "SET AUTHREC".to_owned(),
            parameters: vec![
                format!("PROFILE({})", quote(&profile)),
                format!("{}({})", parts(&who).0, quote(parts(&who).1)),
                format!("OBJTYPE({object_type})"),
                format!("AUTHADD({list})"),
            ],
            name: profile,
        };
        Ok(self.authority_rows()?.into_iter().map(command).collect())
    }

    /// The grants that stand for records.
    pub fn derived_grants(&mut self) -> Outcome<Authorities> {
        self.with_authorities(|_, all| Ok(all.clone()))
    }
}
