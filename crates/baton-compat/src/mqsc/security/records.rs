//! SET and DISPLAY CHLAUTH.

use std::rc::Rc;

use baton_model::ReasonCode;
use baton_model::admin::{Entry, EntryKind};
use baton_model::attribute::Settings;

use super::profiles::{glob, precedence};
use super::rules;
use crate::mqsc::answer::{Fault, Outcome, done, if_found};
use crate::mqsc::catalogue::attribute::{is_among, items};
use crate::mqsc::catalogue::records::CHLAUTH;
use crate::mqsc::display::{Row, blocks, unless_empty};
use crate::mqsc::export::Exported;
use crate::mqsc::filter::is_named;
use crate::mqsc::interpreter::Interpreter;
use crate::mqsc::objects::links::{put, put_unless_blank};
use crate::mqsc::statement::{Statement, value};
use crate::mqsc::words::quote;

/// With the profile and the type, these tell records apart.
const IDENTITY: [&str; 5] = ["SSLPEER", "SSLCERTI", "CLNTUSER", "QMNAME", "ADDRESS"];
/// All that the entry of a default record has, once that is removed.
const REMOVED: &str = "removed";

#[derive(Clone, PartialEq)]
pub struct Record {
    /// With CHLAUTH for its profile, and without blanks.
    values: Settings,
    /// One of IBM's three that no command has set.
    pub is_default: bool,
}

fn defaults() -> [Record; 3] {
    let record = |pairs: &[(&str, &str)]| Record {
        values: pairs.iter().map(|it| (it.0.to_owned(), it.1.to_owned())).collect(),
        is_default: true,
    };
    let by_address = |profile, source| {
        record(&[
            ("CHLAUTH", profile),
            ("TYPE", "ADDRESSMAP"),
            ("ADDRESS", "*"),
            ("USERSRC", source),
        ])
    };
    [
        by_address("SYSTEM.ADMIN.SVRCONN", "CHANNEL"),
        by_address("SYSTEM.*", "NOACCESS"),
        record(&[("CHLAUTH", "*"), ("TYPE", "BLOCKUSER"), ("USERLIST", "*MQADMIN")]),
    ]
}

/// Those in force, given the entries.
pub fn read_records(entries: Vec<Entry>) -> Vec<Record> {
    let is_untouched = |it: &Record| entries.iter().all(|entry| entry.name != it.entry_name());
    let mut all: Vec<_> = defaults().into_iter().filter(is_untouched).collect();
    let set = entries.into_iter().filter(|it| !it.attributes.contains_key(REMOVED));
    all.extend(set.map(|it| Record { values: it.attributes, is_default: false }));
    all
}

impl Record {
    pub fn profile(&self) -> &str {
        self.get("CHLAUTH")
    }

    pub fn get(&self, keyword: &str) -> &str {
        let usual = || CHLAUTH.iter().find(|it| it.keyword == keyword).map_or("", |it| it.default);
        self.values.get(keyword).map_or_else(usual, String::as_str)
    }

    fn entry_name(&self) -> String {
        let given = IDENTITY
            .iter()
            .filter_map(|it| Some(format!(" {it}({})", quote(self.values.get(*it)?))));
        format!("{} {}{}", self.get("TYPE"), quote(self.profile()), String::from_iter(given))
    }

    fn is_same(&self, other: &Self) -> bool {
        ["CHLAUTH", "TYPE"]
            .iter()
            .chain(&IDENTITY)
            .all(|it| self.values.get(*it) == other.values.get(*it))
    }

    /// The parameters of its type. The first is needed.
    fn keywords(&self) -> Vec<&'static str> {
        let own: &[&str] = match self.get("TYPE") {
            "BLOCKUSER" => return vec!["USERLIST", "WARN", "DESCR", "CUSTOM"],
            "BLOCKADDR" => return vec!["ADDRLIST", "WARN", "DESCR", "CUSTOM"],
            "SSLPEERMAP" => &["SSLPEER", "SSLCERTI", "ADDRESS"],
            "USERMAP" => &["CLNTUSER", "ADDRESS"],
            "QMGRMAP" => &["QMNAME", "ADDRESS"],
            _ => &["ADDRESS"],
        };
        [own, &["MCAUSER", "USERSRC", "CHCKCLNT", "WARN", "DESCR", "CUSTOM"]].concat()
    }

    fn list_keyword(&self) -> Option<&'static str> {
        self.get("TYPE").starts_with("BLOCK").then(|| self.keywords()[0])
    }

    fn given_by(statement: &Statement) -> Result<Self, String> {
        let mut record = Self { values: Settings::new(), is_default: false };
        put(&mut record.values, "CHLAUTH", &statement.name);
        put(&mut record.values, "TYPE", statement.option("TYPE"));
        let (keywords, action) = (record.keywords(), statement.option("ACTION"));
        for parameter in CHLAUTH.iter().filter(|it| !is_among("TYPE|ACTION|IGNSTATE", it.keyword)) {
            let (keyword, given) = (parameter.keyword, statement.option(parameter.keyword));
            if given.is_empty() || given == parameter.default {
                continue;
            } else if !keywords.contains(&keyword) {
                return Err(format!("TYPE({}) has no {keyword}", record.get("TYPE")));
            }
            put(&mut record.values, keyword, given);
        }
        let has = |keyword| !record.get(keyword).is_empty();
        let is_mapping = record.list_keyword().is_none() && !action.starts_with("REMOVE");
        let may_lack =
            action == "REMOVEALL" || (action == "REPLACE" && record.list_keyword().is_some());
        match (record.get("TYPE"), record.get("USERSRC")) {
            ("ALL", _) => Err("TYPE(ALL) can only be displayed".to_owned()),
            ("BLOCKADDR", _) if record.profile() != "*" => {
                Err("BLOCKADDR is only for '*'".to_owned())
            }
            _ if !has(keywords[0]) && !may_lack => Err(format!("{} is needed", keywords[0])),
            (_, "MAP") if is_mapping && !has("MCAUSER") => {
                Err("USERSRC(MAP) needs MCAUSER".to_owned())
            }
            (_, "CHANNEL" | "NOACCESS") if has("MCAUSER") => {
                Err("MCAUSER needs USERSRC(MAP)".to_owned())
            }
            (_, "MAP" | "CHANNEL") if is_mapping && record.get("WARN") == "YES" => {
                Err("WARN(YES) needs USERSRC(NOACCESS)".to_owned())
            }
            _ => Ok(record),
        }
    }

    /// What an action makes of the record that is there, if any.
    fn applied(&self, action: &str, old: Option<&Self>) -> Outcome<Option<Self>> {
        let Some(keyword) = self.list_keyword() else {
            return match (action, old) {
                ("REMOVE", None) => Err(no_record(self.profile())),
                ("REMOVE", _) => Ok(None),
                ("ADD", Some(_)) => Err(Fault::new(
                    "AMQ8883E: Channel authentication record already exists.",
                    ReasonCode::OBJECT_ALREADY_EXISTS,
                    self.profile(),
                    "that record exists; give ACTION(REPLACE)",
                )),
                _ => Ok(Some(self.clone())),
            };
        };
        let base = old.filter(|_| action != "REPLACE");
        let before: Vec<_> = items(base.map_or("", |it| it.get(keyword))).collect();
        let is_given = |item: &&str| items(self.get(keyword)).any(|it| it == *item);
        let mut list: Vec<_> = before.iter().copied().filter(|it| !is_given(it)).collect();
        if action != "REMOVE" {
            list.extend(items(self.get(keyword)));
        } else if list == before {
            return Err(no_record(self.profile()));
        }
        let mut values = base.map(|it| it.values.clone()).unwrap_or_default();
        values.extend(self.values.clone());
        put_unless_blank(&mut values, keyword, &list.join(","));
        Ok((!list.is_empty()).then_some(Self { values, is_default: false }))
    }

    fn row(&self) -> Row {
        let source = self.list_keyword().map_or(self.get("USERSRC"), |_| "NOACCESS");
        let is_shown = |keyword: &&str| match *keyword {
            "MCAUSER" => source == "MAP",
            "WARN" => source == "NOACCESS",
            "CHCKCLNT" => source != "NOACCESS",
            _ => true,
        };
        let mut keywords = self.keywords();
        keywords.rotate_right(2);
        let heads = Row::new([("CHLAUTH", self.profile()), ("TYPE", self.get("TYPE"))]);
        let row =
            keywords.into_iter().filter(is_shown).fold(heads, |row, it| row.with(it, self.get(it)));
        row.with_blanks(&["ALTDATE", "ALTTIME"])
    }

    fn exported(&self, ending: &[&str]) -> Exported {
        let given = CHLAUTH.iter().filter_map(|it| Some(it.written(self.values.get(it.keyword)?)));
        Exported {
            object: "CHLAUTH",
            name: self.profile().to_owned(),
            head: format!("SET CHLAUTH({})", quote(self.profile())),
            parameters: given.chain(ending.iter().map(ToString::to_string)).collect(),
        }
    }
}

fn no_record(profile: &str) -> Fault {
    let message = "AMQ8884E: Channel authentication record not found.";
    Fault::new(message, ReasonCode::UNKNOWN_OBJECT_NAME, profile, "there is no such record")
}

impl Interpreter<'_> {
    pub fn set_channel_record(&mut self, statement: &Statement) -> Outcome {
        let given =
            Record::given_by(statement).map_err(|it| Fault::invalid(&statement.name, it))?;
        let action = Some(statement.option("ACTION")).filter(|it| !it.is_empty()).unwrap_or("ADD");
        let mut policy = (*self.policy()?).clone();
        let is_meant = |it: &Record| match action {
            "REMOVEALL" => (it.profile(), it.get("TYPE")) == (given.profile(), given.get("TYPE")),
            _ => it.is_same(&given),
        };
        let old: Vec<_> = policy.records.iter().filter(|it| is_meant(it)).cloned().collect();
        let new = match given.applied(action, old.first()) {
            _ if action == "REMOVEALL" => None,
            Err(_) if statement.ignores_state() => old.first().cloned(),
            applied => applied?,
        };
        if old != Vec::from_iter(new.clone()) {
            policy.records.retain(|it| !is_meant(it));
            policy.records.extend(new.clone());
            self.known.policy = Some(Rc::new(policy));
            // The entry changes last, so that a command that was cut short can be run again.
            self.enforce_under(given.profile())?;
            match &new {
                Some(new) => self.manager.put_entry(
                    EntryKind::Chlauth,
                    &new.entry_name(),
                    new.values.clone(),
                )?,
                None => old.iter().try_for_each(|it| self.forget_record(it))?,
            }
        }
        for (verdict, text) in new.iter().flat_map(rules::remarks) {
            self.note(verdict, given.profile(), text);
        }
        done("AMQ8877I: IBM MQ channel authentication record set.")
    }

    fn forget_record(&mut self, record: &Record) -> Outcome<()> {
        let name = record.entry_name();
        if defaults().iter().any(|it| it.is_same(record)) {
            let attributes = Settings::from([(REMOVED.to_owned(), true.to_string())]);
            return Ok(self.manager.put_entry(EntryKind::Chlauth, &name, attributes)?);
        }
        Ok(if_found(self.manager.delete_entry(EntryKind::Chlauth, &name)).map(drop)?)
    }

    pub fn display_channel_records(&mut self, statement: &Statement) -> Outcome {
        let (policy, name) = (self.policy()?, statement.name.as_str());
        let mut found: Vec<&Record> = match statement.option("MATCH") {
            "RUNCHECK" => {
                let all = Vec::from_iter(policy.records.iter().filter(|_| policy.is_enabled));
                match rules::deciding(&all, name, &statement.options) {
                    Some(record) => vec![record],
                    None => return done("AMQ9783I: Channel will run using its own MCAUSER."),
                }
            }
            "EXACT" => policy.records.iter().filter(|it| it.profile() == name).collect(),
            "ALL" => policy.records.iter().filter(|it| glob(it.profile(), name)).collect(),
            _ => policy.records.iter().filter(|it| is_named(name, it.profile())).collect(),
        };
        found.retain(|it| ["", "ALL", it.get("TYPE")].contains(&value(&statement.options, "TYPE")));
        found.sort_by_cached_key(|it| (precedence(it.profile()), it.entry_name()));
        let message = "AMQ8878I: Display channel authentication record details.";
        let shown = blocks(found.into_iter().map(Record::row).collect(), statement, message, true);
        unless_empty(shown, || no_record(name))
    }

    pub fn export_channel_records(&mut self) -> Outcome<Vec<Exported>> {
        let records = &self.policy()?.records;
        let removed =
            defaults().into_iter().filter(|it| !records.iter().any(|set| set.is_same(it)));
        let removals = removed.map(|it| it.exported(&["ACTION(REMOVE)", "IGNSTATE(YES)"]));
        let set = records.iter().filter(|it| !it.is_default);
        Ok(removals.chain(set.map(|it| it.exported(&["ACTION(REPLACE)"]))).collect())
    }
}
