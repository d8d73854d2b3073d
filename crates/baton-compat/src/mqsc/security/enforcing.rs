//! Giving each channel the rules and the user that MQSC's security settings come to.

use std::rc::Rc;

use baton_model::access::{ADMINISTRATOR, ChannelStatus, DEFAULT_CHANNEL, Rule, RuleAction};
use baton_model::admin::{AdminReply, AdminRequest, EntryKind};
use baton_model::attribute::Settings;
use baton_model::limits::MAX_CHANNEL_RULES;

use super::records::{Record, read_records};
use super::rules::{self, matches_all, rule};
use super::{profiles, subjects};
use crate::mqsc::answer::{Fault, Outcome};
use crate::mqsc::catalogue::Noun;
use crate::mqsc::interpreter::Interpreter;
use crate::mqsc::objects::Object;
use crate::mqsc::objects::channels::{
    GIVEN_USER, Role, is_of_mqsc, is_ordinary_user, read_client, role,
};
use crate::mqsc::objects::links::put_unless_blank;
use crate::mqsc::statement::value;
use crate::{Verdict, ask};

/// In a channel's extras: the fingerprints of the rules that were derived.
const DERIVED: &str = "rules";
const LOOPBACK: [&str; 2] = ["127.0.0.0/8", "::1"];

/// The queue manager's settings that bear on every channel.
#[derive(Clone)]
pub struct Policy {
    pub is_enabled: bool,
    pub records: Vec<Record>,
    pub requires_login: bool,
    /// A client acts as the user that it logs in as, whatever MCAUSER says.
    pub adopts_login: bool,
    pub closes_tls: bool,
}

/// FNV-1a. An entry has no room for a thousand rules in full.
fn fingerprint(rule: &Rule) -> String {
    let step = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    let text = serde_json::json!([rule.action, rule.address, rule.user, rule.subject]).to_string();
    format!("{:016x}", text.bytes().fold(0xcbf2_9ce4_8422_2325, step))
}

/// Those of a channel's rules that `baton channel rule` made.
pub fn native_rules(rules: &[Rule], extras: &Settings) -> Vec<Rule> {
    let derived = value(extras, DERIVED);
    rules.iter().filter(|it| !derived.contains(&fingerprint(it))).cloned().collect()
}

/// Whether it is a client channel of MQSC's that has been given no rules.
pub fn may_lack_rules(channel: &Object) -> bool {
    role(channel) == Role::Client && is_of_mqsc(channel) && !channel.kept.contains_key(DERIVED)
}

impl Interpreter<'_> {
    pub fn policy(&mut self) -> Outcome<Rc<Policy>> {
        if let Some(policy) = &self.known.policy {
            return Ok(policy.clone());
        }
        let manager = self.read_manager()?;
        let (requires_login, adopts_login) = match manager.get("CONNAUTH") {
            "" => (false, false),
            // One that is not defined yet counts as the strictest.
            name => self.find(Noun::Authinfo, name)?.map_or((true, true), |it| {
                (it.get("CHCKCLNT") == "REQUIRED", it.get("ADOPTCTX") == "YES")
            }),
        };
        let policy = Rc::new(Policy {
            is_enabled: manager.get("CHLAUTH") == "ENABLED",
            records: read_records(self.manager.entries(EntryKind::Chlauth)?),
            requires_login,
            adopts_login,
            closes_tls: !manager.get("SSLCRLNL").is_empty()
                || manager.get("SSLFIPS") == "YES"
                || manager.get("SUITEB") != "NONE",
        });
        Ok(self.known.policy.insert(policy).clone())
    }

    pub fn renew_policy(&mut self) -> Outcome<()> {
        self.known.policy = None;
        self.enforce_under("*")?;
        if self.policy()?.closes_tls {
            for channel in self.list(Noun::Channel, "*")? {
                if role(&channel) == Role::Sender
                    && is_of_mqsc(&channel)
                    && self.obstacle(&channel)?.is_some()
                {
                    self.stop_sender(&channel, true)?;
                }
            }
        }
        Ok(())
    }

    /// On every channel that a profile matches.
    pub fn enforce_under(&mut self, profile: &str) -> Outcome<()> {
        let statuses = match profiles::is_generic(profile) {
            true => self.client_statuses()?,
            false => Vec::from_iter(self.client_status(profile)?),
        };
        let is_named =
            |it: &&ChannelStatus| it.name != DEFAULT_CHANNEL && profiles::glob(profile, &it.name);
        for status in statuses.iter().filter(is_named) {
            let extras = self.channel_extras(&status.name)?;
            self.enforce_on(status, extras)?;
        }
        let is_of_one_other =
            !profiles::is_generic(profile) && statuses.iter().any(|it| is_named(&it));
        if is_of_one_other { Ok(()) } else { self.enforce_on_default() }
    }

    /// That is where senders enter, and so where receivers' rules are.
    pub fn enforce_on_default(&mut self) -> Outcome<()> {
        let (status, extras) =
            (self.client_status(DEFAULT_CHANNEL)?, self.channel_extras(DEFAULT_CHANNEL)?);
        status.map_or(Ok(()), |status| self.enforce_on(&status, extras))
    }

    pub fn enforce_on(&mut self, status: &ChannelStatus, extras: Settings) -> Outcome<()> {
        let (policy, name) = (self.policy()?, status.name.as_str());
        let channel = read_client(status, extras.clone());
        let actual_user = status.channel.user.as_deref().unwrap_or_default();
        let is_ours = actual_user == value(&extras, GIVEN_USER);
        let user = if is_ours && !policy.adopts_login { channel.get("MCAUSER") } else { "" };
        self.remark_on_client(&channel, is_ours && policy.adopts_login);
        let mut derived = rules::for_clients(&policy, &channel, user);
        if name == DEFAULT_CHANNEL {
            derived = self.with_partners(derived)?;
        } else if is_of_mqsc(&channel)
            && rules::is_choosy(&channel, &derived)
            && !rules::has_back_stop(&policy)
        {
            let text = "A channel's TLS settings and records bind only clients that name it. The \
                        others enter by DEFAULT, until that is closed, as by SET CHLAUTH('*') \
                        TYPE(ADDRESSMAP) ADDRESS('*') USERSRC(NOACCESS)";
            self.note(Verdict::Differs, name, text);
        }
        let (all, marks) = self.joined(name, native_rules(&status.channel.rules, &extras), derived);
        let mut kept = extras.clone();
        if all != status.channel.rules {
            // Both are noted meanwhile, so that no failure leaves a rule that passes for native.
            let both = format!("{} {marks}", value(&extras, DERIVED));
            put_unless_blank(&mut kept, DERIVED, both.trim());
            self.keep(EntryKind::ChannelExtras, name, &extras, kept.clone())?;
            self.tell(AdminRequest::ChannelRulesSet { name: name.into(), rules: all })?;
        }
        let before = kept.clone();
        put_unless_blank(&mut kept, DERIVED, &marks);
        let user = if is_ordinary_user(user) { user } else { "" };
        if is_ours && user != actual_user {
            let attributes = Settings::from([("user".to_owned(), user.to_owned())]);
            self.tell(AdminRequest::ChannelAlter { name: name.into(), attributes })?;
            put_unless_blank(&mut kept, GIVEN_USER, user);
        }
        self.keep(EntryKind::ChannelExtras, name, &before, kept)
    }

    /// Makes a client channel if need be, and closes it unless it has native rules.
    pub fn guard(&mut self, channel: &Object) -> Outcome<()> {
        let name = || channel.name.clone();
        if role(channel) != Role::Client {
            return Err(Fault::invalid(&channel.name, "GUARDED is only for a SVRCONN"));
        }
        let Some(status) = self.client_status(&channel.name)? else {
            self.tell(AdminRequest::ChannelCreate { name: name(), attributes: Settings::new() })?;
            return self.close_natively(name());
        };
        let native = native_rules(&status.channel.rules, &self.channel_extras(&channel.name)?);
        if native.is_empty() { self.close_natively(name()) } else { Ok(()) }
    }

    fn close_natively(&mut self, name: String) -> Outcome<()> {
        let text = "GUARDED: the channel's native rules are not in the script, so it is closed; \
                    give them with `baton channel rule`";
        self.note(Verdict::FailsClosed, &name, text);
        let extras = self.channel_extras(&name)?;
        let mut kept = extras.clone();
        kept.remove(DERIVED);
        let rules = vec![rule(RuleAction::Block, None)];
        self.tell(AdminRequest::ChannelRulesSet { name: name.clone(), rules })?;
        self.keep(EntryKind::ChannelExtras, &name, &extras, kept)
    }

    /// Whether it has a native rule that refuses someone.
    pub fn is_guarded(&mut self, channel: &Object) -> Outcome<bool> {
        // Closing DEFAULT would shut out whoever is running the script.
        let may_be = role(channel) == Role::Client && channel.name != DEFAULT_CHANNEL;
        let status = if may_be { self.client_status(&channel.name)? } else { None };
        let native = status.map(|it| native_rules(&it.channel.rules, &channel.kept));
        Ok(native.is_some_and(|it| rules::refuses_any(&it)))
    }

    /// Gives the native rules and then the derived ones, and the latter's fingerprints.
    fn joined(
        &mut self,
        channel: &str,
        native: Vec<Rule>,
        derived: Vec<Rule>,
    ) -> (Vec<Rule>, String) {
        if !native.is_empty() && !derived.is_empty() {
            let text = "Rules that `baton channel rule` made come before those that MQSC derives";
            self.note(Verdict::Differs, channel, text);
        }
        let checked: Result<Vec<_>, _> =
            derived.into_iter().map(|it| it.checked(channel)).collect();
        let fitting = checked.ok().filter(|it| native.len() + it.len() <= MAX_CHANNEL_RULES);
        let mut derived = fitting.unwrap_or_else(|| {
            let text = "A channel whose records need over 1000 rules, or a subject of over 1024 \
                        bytes, is closed";
            self.note(Verdict::FailsClosed, channel, text);
            vec![rule(RuleAction::Block, None)]
        });
        derived.retain(|it| !native.contains(it) && !native.iter().any(matches_all));
        let marks = Vec::from_iter(derived.iter().map(fingerprint)).join(" ");
        ([native, derived].concat(), marks)
    }

    fn remark_on_client(&mut self, channel: &Object, is_adopting: bool) {
        let (user, peer) = (channel.get("MCAUSER"), channel.get("SSLPEER"));
        let is_given = channel.kept.contains_key("MCAUSER") && !user.is_empty();
        #[rustfmt::skip]
        let remarks = [
            (is_given && is_adopting, Verdict::WithoutEffect,
                "MCAUSER: under ADOPTCTX(YES), or a CONNAUTH that is not defined, clients act as themselves"),
            (is_given && user == ADMINISTRATOR, Verdict::FailsClosed,
                "MCAUSER: nobody is made admin; clients act as themselves"),
            (is_given && user != ADMINISTRATOR && !is_ordinary_user(user), Verdict::FailsClosed,
                "MCAUSER: anonymous, or no user's name, refuses the clients that no record maps"),
            (!subjects::parts(peer).1, Verdict::FailsClosed,
                "SSLPEER: no rule can test SERIALNUMBER or an unknown part, so the channel is closed"),
        ];
        for (_, verdict, text) in remarks.into_iter().filter(|it| it.0) {
            self.note(verdict, &channel.name, text);
        }
    }

    /// The default channel's own rules, after those for administrators and for receivers' senders.
    fn with_partners(&mut self, own: Vec<Rule>) -> Outcome<Vec<Rule>> {
        let all = self.take_partners()?;
        let needed = all.rules.values().filter(|it| !own.is_empty() || rules::refuses_any(it));
        let partners = Vec::from_iter(needed.flatten().cloned());
        self.known.partners = Some(all);
        if own.is_empty() && partners.is_empty() {
            return Ok(own);
        }
        if !own.is_empty() {
            let text = "CHLAUTH: records that match DEFAULT bind whoever names no client channel, \
                        routes included, but not admin";
            self.note(Verdict::Differs, "", text);
        }
        let mut exempt = vec![rule(RuleAction::Allow, Some(ADMINISTRATOR))];
        if self.is_dev()? {
            // Nobody can log in as admin there, so nobody could undo a rule.
            let allow =
                |it: &str| Rule { address: Some(it.into()), ..rule(RuleAction::Allow, None) };
            exempt.extend(LOOPBACK.map(allow));
            let text = "CHLAUTH: under --dev the channel DEFAULT stays open to this host, until \
                        REFRESH SECURITY is run without --dev";
            self.note(Verdict::Differs, "", text);
        }
        Ok([exempt, partners, own].concat())
    }

    fn is_dev(&mut self) -> Outcome<bool> {
        if self.known.is_dev.is_none() {
            let request = AdminRequest::Definitions;
            self.known.is_dev =
                Some(ask!(self.manager, request, AdminReply::Definitions(it) => it.dev)?);
        }
        Ok(self.known.is_dev == Some(true))
    }
}
