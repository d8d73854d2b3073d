//! Channel authentication records as a channel's rules, in MQ's order.
//!
//! A record with a condition that no rule can test refuses everyone who meets its others.

use baton_model::access::{
    ADMINISTRATOR, ANONYMOUS, DEFAULT_CHANNEL, Rule, RuleAction, check_name,
};
use baton_model::attribute::Settings;

use super::records::Record;
use super::{Policy, addresses, profiles, subjects};
use crate::Verdict;
use crate::mqsc::catalogue::attribute::items;
use crate::mqsc::objects::Object;
use crate::mqsc::objects::channels::{is_of_mqsc, is_ordinary_user};
use crate::mqsc::statement::value;

/// Whom `*MQADMIN` stands for.
const PRIVILEGED: [&str; 3] = [ADMINISTRATOR, "mqm", "MUSR_MQADMIN"];
const FOR_CLIENTS: [&str; 3] = ["SSLPEERMAP", "USERMAP", "ADDRESSMAP"];
const FOR_RECEIVERS: [&str; 3] = ["SSLPEERMAP", "QMGRMAP", "ADDRESSMAP"];

pub fn rule(action: RuleAction, user: Option<&str>) -> Rule {
    Rule { action, address: None, user: user.map(str::to_owned), subject: None }
}

pub fn matches_all(rule: &Rule) -> bool {
    rule.address.is_none() && rule.user.is_none() && rule.subject.is_none()
}

pub fn refuses_any(rules: &[Rule]) -> bool {
    rules.iter().any(|it| it.action == RuleAction::Block)
}

fn subject(parts: &[String]) -> String {
    if parts.is_empty() { "*".to_owned() } else { format!("has:{}", parts.join(",")) }
}

/// What a record asks of a connection, as far as rules can test it.
struct Conditions {
    addresses: Vec<Option<String>>,
    user: Option<String>,
    /// What its certificate must have, if it needs one.
    parts: Option<Vec<String>>,
    is_whole: bool,
}

fn conditions(record: &Record) -> Conditions {
    let networks = addresses::networks(record.get("ADDRESS"));
    let user = Some(record.get("CLNTUSER")).filter(|it| !it.is_empty());
    let (parts, has_all_parts) = subjects::parts(record.get("SSLPEER"));
    let needs_certificate = record.get("TYPE") == "SSLPEERMAP";
    let needs_password_too = needs_certificate && record.get("CHCKCLNT") == "REQUIRED";
    Conditions {
        is_whole: networks.is_some()
            && has_all_parts
            && !needs_password_too
            && record.get("SSLCERTI").is_empty()
            && user.is_none_or(|it| check_name(it).is_ok()),
        addresses: networks.unwrap_or(vec![None]),
        user: user.filter(|it| check_name(it).is_ok()).map(str::to_owned),
        parts: needs_certificate.then_some(parts),
    }
}

impl Conditions {
    /// `gate` is what the channel itself asks of a certificate.
    fn rules(&self, action: &RuleAction, gate: Option<&[String]>) -> Vec<Rule> {
        let gate = gate.filter(|_| *action != RuleAction::Block);
        let parts = match (self.parts.as_deref(), gate) {
            (None, None) => None,
            (own, gate) => Some([own.unwrap_or_default(), gate.unwrap_or_default()].concat()),
        };
        let rule = |address: &Option<String>| Rule {
            action: action.clone(),
            address: address.clone(),
            user: self.user.clone(),
            subject: parts.as_deref().map(subject),
        };
        self.addresses.iter().map(rule).collect()
    }
}

fn may_map(record: &Record) -> bool {
    let user = record.get("MCAUSER");
    is_ordinary_user(user) || (user == ADMINISTRATOR && record.get("CLNTUSER") == ADMINISTRATOR)
}

/// What is to be said of a record as it is set.
pub fn remarks(record: &Record) -> Vec<(Verdict, &'static str)> {
    let is_mapping = record.get("TYPE").ends_with("MAP");
    let is_unreadable = |it| addresses::networks(it).is_none();
    #[rustfmt::skip]
    let all = [
        (record.get("WARN") == "YES", Verdict::WithoutEffect, "CHLAUTH: a record with WARN(YES)"),
        (!conditions(record).is_whole || items(record.get("ADDRLIST")).any(is_unreadable), Verdict::FailsClosed,
            "CHLAUTH: no rule can test a host's name, an address pattern of over 256 networks, SSLCERTI, \
             SERIALNUMBER, or a password beside a certificate, so the record refuses all who meet its \
             other conditions"),
        (is_mapping && record.get("USERSRC") == "MAP" && !may_map(record), Verdict::FailsClosed,
            "CHLAUTH: a record that maps to admin, anonymous or no user's name refuses instead"),
        (record.get("TYPE") == "USERMAP", Verdict::Differs,
            "CHLAUTH: CLNTUSER is the user that the client logs in as"),
        (record.get("TYPE") == "QMGRMAP", Verdict::Differs,
            "CHLAUTH: the sender's login stands in for QMNAME, so NOACCESS refuses any name"),
        (items(record.get("USERLIST")).any(|it| it == "*MQADMIN"), Verdict::Differs,
            "CHLAUTH: *MQADMIN is the users admin, mqm and MUSR_MQADMIN, and no members of a group"),
    ];
    all.into_iter().filter(|it| it.0).map(|it| (it.1, it.2)).collect()
}

/// The records of those types that bear on a channel, the one that MQ tries first first.
fn in_order<'a>(records: &[&'a Record], channel: &str, types: &[&str]) -> Vec<&'a Record> {
    let place = |it: &Record| types.iter().position(|wanted| *wanted == it.get("TYPE"));
    let bears = |it: &&Record| {
        place(it).is_some() && it.get("WARN") != "YES" && profiles::glob(it.profile(), channel)
    };
    let mut found: Vec<_> = records.iter().copied().filter(bears).collect();
    found.sort_by_cached_key(|it| {
        let by_subject = (subjects::precedence(it.get("SSLPEER")), it.get("SSLCERTI").is_empty());
        let by_name = profiles::precedence(it.get("QMNAME"));
        let by_address = addresses::precedence(it.get("ADDRESS"));
        // Of two that are equally specific, the refusal comes first.
        let allows = it.get("USERSRC") != "NOACCESS";
        (profiles::precedence(it.profile()), place(it), by_subject, by_name.0, by_address, allows)
    });
    found
}

fn blocked_addresses(record: &Record) -> Vec<Rule> {
    let networks =
        items(record.get("ADDRLIST")).flat_map(|it| addresses::networks(it).unwrap_or(vec![None]));
    networks.map(|address| Rule { address, ..rule(RuleAction::Block, None) }).collect()
}

fn blocked_users(record: &Record) -> Vec<&str> {
    let users = items(record.get("USERLIST")).flat_map(|it| match it {
        "*MQADMIN" => PRIVILEGED.to_vec(),
        user => vec![user],
    });
    users.filter(|it| check_name(it).is_ok()).collect()
}

/// For MATCH(RUNCHECK): the record that decides about a connection.
pub fn deciding<'a>(records: &[&'a Record], channel: &str, about: &Settings) -> Option<&'a Record> {
    let (address, user) = (value(about, "ADDRESS").parse().ok(), value(about, "CLNTUSER"));
    let peer = subjects::parts(value(about, "SSLPEER")).0.join(",");
    let meets = |rules: Vec<Rule>| {
        rules.iter().any(|it| it.matches(address, user, Some(&*peer).filter(|it| !it.is_empty())))
    };
    let is_client = value(about, "QMNAME").is_empty();
    let first = |types: &[&str]| in_order(records, channel, types).into_iter();
    let by_user = || first(&["BLOCKUSER"]).next().filter(|it| blocked_users(it).contains(&user));
    let mut mappings = first(if is_client { &FOR_CLIENTS } else { &FOR_RECEIVERS });
    (first(&["BLOCKADDR"]).find(|it| meets(blocked_addresses(it))))
        .or_else(by_user)
        .or_else(|| mappings.find(|it| meets(conditions(it).rules(&RuleAction::Block, None))))
}

fn in_force<'a>(policy: &'a Policy, channel: &Object) -> Vec<&'a Record> {
    let holds = |it: &&Record| policy.is_enabled && (!it.is_default || is_of_mqsc(channel));
    policy.records.iter().filter(holds).collect()
}

/// All the rules, of which the last matches everyone. `decide` is given the user that a record
/// maps to, or `None` where the channel's own applies.
fn compile(
    policy: &Policy,
    channel: &Object,
    (types, mut rules): (&[&str], Vec<Rule>),
    decide: impl Fn(Option<&str>) -> RuleAction,
) -> Vec<Rule> {
    let (records, has_tls) = (in_force(policy, channel), !channel.get("SSLCIPH").is_empty());
    let (parts, has_all_parts) = subjects::parts(channel.get("SSLPEER"));
    let is_gated = has_tls && (!parts.is_empty() || channel.get("SSLCAUTH") == "REQUIRED");
    let gate = is_gated.then_some(&parts[..]);
    if !channel.get("SCYEXIT").is_empty()
        || [channel.get("MAXINST"), channel.get("MAXINSTC")].contains(&"0")
        || (has_tls && (!has_all_parts || (policy.closes_tls && is_of_mqsc(channel))))
    {
        return vec![rule(RuleAction::Block, None)];
    }
    rules.extend(
        in_order(&records, &channel.name, &["BLOCKADDR"]).into_iter().flat_map(blocked_addresses),
    );
    for record in in_order(&records, &channel.name, types) {
        let conditions = conditions(record);
        let action = match record.get("USERSRC") {
            "CHANNEL" if conditions.is_whole => decide(None),
            "MAP" if conditions.is_whole && may_map(record) => decide(Some(record.get("MCAUSER"))),
            _ => RuleAction::Block,
        };
        if record.get("CHCKCLNT") == "REQUIRED" && conditions.user.is_none() && types == FOR_CLIENTS
        {
            let strangers = conditions.rules(&RuleAction::Block, None).into_iter();
            rules.extend(strangers.map(|it| Rule { user: Some(ANONYMOUS.to_owned()), ..it }));
        }
        rules.extend(conditions.rules(&action, gate));
    }
    rules.push(Rule { subject: gate.map(subject), ..rule(decide(None), None) });
    rules.push(rule(RuleAction::Block, None));
    rules.truncate(rules.iter().position(matches_all).map_or(rules.len(), |last| last + 1));
    rules
}

/// `user` is the MCAUSER that is in force, if any.
pub fn for_clients(policy: &Policy, channel: &Object, user: &str) -> Vec<Rule> {
    let lists = in_order(&in_force(policy, channel), &channel.name, &["BLOCKUSER"]);
    let mut blocked = lists.first().map(|it| blocked_users(it)).unwrap_or_default();
    blocked.extend((policy.requires_login && is_of_mqsc(channel)).then_some(ANONYMOUS));
    let first = blocked.iter().map(|it| rule(RuleAction::Block, Some(it))).collect();
    let is_nobody = !user.is_empty() && user != ADMINISTRATOR && !is_ordinary_user(user);
    let mut rules = compile(policy, channel, (&FOR_CLIENTS, first), |mapped| match mapped {
        _ if blocked.contains(&mapped.unwrap_or(user)) => RuleAction::Block,
        Some(mapped) => RuleAction::Map(mapped.to_owned()),
        None if is_nobody => RuleAction::Block,
        None => RuleAction::Allow,
    });
    // Whoever meets no rule passes anyway.
    rules.pop_if(|last| last.action == RuleAction::Allow);
    rules
}

/// Whether a client channel turns anyone away whom one with only IBM's defaults would let in.
pub fn is_choosy(channel: &Object, rules: &[Rule]) -> bool {
    let is_usual = |user: &str| user == ANONYMOUS || PRIVILEGED.contains(&user);
    let mut refusals = rules.iter().filter(|it| it.action == RuleAction::Block);
    !channel.get("SSLCIPH").is_empty()
        || refusals.any(|it| !it.user.as_deref().is_some_and(is_usual))
}

/// Whether a record refuses all who name no channel and meet no other.
pub fn has_back_stop(policy: &Policy) -> bool {
    let is_one = |it: &Record| {
        [it.get("TYPE"), it.get("ADDRESS"), it.get("USERSRC"), it.get("WARN")]
            == ["ADDRESSMAP", "*", "NOACCESS", "NO"]
            && profiles::glob(it.profile(), DEFAULT_CHANNEL)
    };
    policy.is_enabled && policy.records.iter().any(is_one)
}

/// Rules about the user that a receiver's sender logs in as.
pub fn for_receiver(policy: &Policy, channel: &Object, partner: &str) -> Vec<Rule> {
    let rules = compile(policy, channel, (&FOR_RECEIVERS, Vec::new()), |mapped| {
        if mapped.is_none_or(|it| it == partner) { RuleAction::Allow } else { RuleAction::Block }
    });
    rules.into_iter().map(|it| Rule { user: Some(partner.to_owned()), ..it }).collect()
}

/// Whether a record maps a receiver's sender to someone else, which only a refusal can stand for.
pub fn maps_elsewhere(policy: &Policy, channel: &Object, partner: &str) -> bool {
    let records = in_order(&in_force(policy, channel), &channel.name, &FOR_RECEIVERS);
    records.iter().any(|it| it.get("USERSRC") == "MAP" && it.get("MCAUSER") != partner)
}
