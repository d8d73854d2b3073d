//! CHLAUTH, MCAUSER and TLS settings, as the rules that they become.

use baton_compat::{Manager, Verdict, ask};
use baton_model::access::{Channel, RuleAction};
use baton_model::admin::{AdminReply, AdminRequest};

use crate::Estate;

impl Estate {
    fn channel(&mut self, name: &str) -> Channel {
        let request = AdminRequest::ChannelShow { name: name.into() };
        ask!(self, request, AdminReply::Channel(it) => it.channel).unwrap()
    }

    /// Given `CHANNEL ADDRESS USER [SUBJECT]`: whom it acts as, or `-` if it is refused.
    #[track_caller]
    pub fn assert_enters(&mut self, cases: &[(&str, &str)]) {
        for (client, expected) in cases {
            let words: Vec<_> = client.split(' ').collect();
            let (channel, subject) = (self.channel(words[0]), words.get(3).copied());
            let rule = channel
                .rules
                .iter()
                .find(|it| it.matches(words[1].parse().ok(), words[2], subject));
            let user = match rule.map(|it| &it.action) {
                Some(RuleAction::Block) => "-",
                Some(RuleAction::Map(user)) => user,
                _ => channel.user.as_deref().unwrap_or(words[2]),
            };
            assert_eq!(user, *expected, "{client}: {:#?}", channel.rules);
        }
    }
}

const RECORDS: &str = "SET CHLAUTH('*') TYPE(ADDRESSMAP) ADDRESS('*') USERSRC(NOACCESS)
SET CHLAUTH('*') TYPE(BLOCKADDR) ADDRLIST('10.9.*', '2001:db8:*')
SET CHLAUTH('APP.*') TYPE(USERMAP) CLNTUSER('ann') MCAUSER('generic')
SET CHLAUTH(APP.A) TYPE(ADDRESSMAP) ADDRESS('10.*') MCAUSER('wide')
SET CHLAUTH(APP.A) TYPE(ADDRESSMAP) ADDRESS('10.*.1.3') MCAUSER('odd')
SET CHLAUTH(APP.A) TYPE(ADDRESSMAP) ADDRESS('10.1.2.3-9') USERSRC(CHANNEL)
SET CHLAUTH(APP.A) TYPE(ADDRESSMAP) ADDRESS('10.1.2.4') USERSRC(NOACCESS) WARN(YES)
SET CHLAUTH(APP.A) TYPE(USERMAP) CLNTUSER('bob') MCAUSER('mqm')
SET CHLAUTH(APP.A) TYPE(SSLPEERMAP) SSLPEER('O=\"Acme, Inc\"') MCAUSER('acme')
SET CHLAUTH(APP.A) TYPE(SSLPEERMAP) SSLPEER('o=Acme\\, Inc; CN=old*') USERSRC(NOACCESS)
";

#[test]
fn records_decide_in_mqs_order_whenever_the_channel_is_defined() {
    let (channel, records) = ("DEFINE CHL(APP.A) CHLTYPE(SVRCONN) MCAUSER('own')\n", RECORDS);
    for script in [format!("{records}{channel}"), format!("{channel}{records}")] {
        let mut estate = Estate::with(&script);
        estate.assert_enters(&[
            ("APP.A 10.1.2.3 cy", "own"),
            ("APP.A 10.1.2.4 cy", "own"),
            ("APP.A 10.1.2.9 cy", "own"),
            ("APP.A 10.1.2.10 cy", "wide"),
            ("APP.A 10.7.1.3 cy", "odd"),
            ("APP.A 10.1.1.1 ann", "wide"),
            ("APP.A 11.0.0.1 ann", "generic"),
            ("APP.A 11.0.0.1 cy", "-"),
            ("APP.A 10.9.0.1 ann", "-"),
            ("APP.A 2001:db8::1 ann", "-"),
            ("APP.A 10.1.1.1 bob", "-"),
            ("APP.A 10.1.1.1 admin", "-"),
            ("DEFAULT 10.1.1.1 ann", "-"),
            ("DEFAULT 127.0.0.1 anonymous", "-"),
            ("DEFAULT 10.1.1.1 admin", "admin"),
        ]);
        let rules = estate.channel("APP.A").rules;
        let decide = |subject| {
            rules
                .iter()
                .find(|it| it.matches(None, "cy", Some(subject)))
                .map(|it| it.action.clone())
        };
        assert_eq!(decide(r"CN=new,O=Acme\, Inc,C=US"), Some(RuleAction::Map("acme".into())));
        assert_eq!(decide(r"CN=old1,OU=x,O=Acme\, Inc"), Some(RuleAction::Block));
        let deciding = estate
            .shown("CHLAUTH(APP.A) MATCH(RUNCHECK) ADDRESS('11.0.0.1') CLNTUSER('ann') MCAUSER");
        assert_eq!(deciding, "CHLAUTH(APP.*) TYPE(USERMAP) MCAUSER(generic)");
        estate.load("ALTER QMGR CHLAUTH(DISABLED)");
        assert_eq!(
            (estate.channel("APP.A").rules, estate.channel("DEFAULT").rules),
            (vec![], vec![])
        );
    }
}

#[test]
fn what_cannot_be_enforced_fails_closed_and_says_so() {
    for (setting, words) in [
        ("ALTER CHL(C) CHLTYPE(SVRCONN) SCYEXIT('check(x)')", "SCYEXIT"),
        ("ALTER CHL(C) CHLTYPE(SVRCONN) SSLPEER('SERIALNUMBER=01')", "SSLPEER"),
        ("ALTER CHL(C) CHLTYPE(SVRCONN) MCAUSER('*NOACCESS')", "MCAUSER"),
        ("ALTER QMGR SSLCRLNL(LISTS)", "SSLCRLNL"),
        (
            "SET CHLAUTH(C) TYPE(ADDRESSMAP) ADDRESS('*.example.com') USERSRC(CHANNEL)",
            "host's name",
        ),
        ("SET CHLAUTH(C) TYPE(ADDRESSMAP) ADDRESS('*.*.*.1') USERSRC(NOACCESS)", "256 networks"),
        (
            "SET CHLAUTH(C) TYPE(SSLPEERMAP) SSLPEER('CN=u') SSLCERTI('CN=ca') MCAUSER('u')",
            "SSLCERTI",
        ),
        ("SET CHLAUTH(C) TYPE(USERMAP) CLNTUSER('u') MCAUSER('admin')", "maps to admin"),
    ] {
        let mut estate = Estate::with("DEFINE CHL(C) CHLTYPE(SVRCONN) SSLCIPH(ANY)");
        estate.assert_enters(&[("C 10.0.0.2 u CN=u", "u"), ("C 10.0.0.2 u", "-")]);
        estate.load(setting).assert_says(Verdict::FailsClosed, words);
        estate.assert_enters(&[("C 10.0.0.2 u CN=u", "-")]);
    }
}

#[test]
fn mcauser_yields_to_adoptctx_and_is_never_admin() {
    let mut estate = Estate::with("DEFINE CHL(C) CHLTYPE(SVRCONN) MCAUSER('app')");
    estate.assert_enters(&[("C ::1 u", "app")]);
    estate.load("ALTER AUTHINFO(SYSTEM.DEFAULT.AUTHINFO.IDPWOS) AUTHTYPE(IDPWOS) ADOPTCTX(YES)");
    estate.assert_enters(&[("C ::1 u", "u")]);
    estate.load("ALTER QMGR CONNAUTH(' ') CHLAUTH(DISABLED)");
    estate.assert_enters(&[("C ::1 u", "app")]);
    estate
        .load("ALTER CHL(C) CHLTYPE(SVRCONN) MCAUSER('admin')")
        .assert_says(Verdict::FailsClosed, "admin");
    estate.assert_enters(&[("C ::1 u", "u")]);
    assert_eq!(estate.shown("CHL(C) MCAUSER"), "CHANNEL(C) CHLTYPE(SVRCONN) MCAUSER(admin)");
}

#[test]
fn native_rules_and_users_are_left_alone() {
    let mut estate = Estate::with("");
    estate.natively(
        r#"[{"command":"channel_create","name":"N","attributes":{"user":"fixed"}},
            {"command":"channel_rule_add","name":"N","rule":{"action":"allow","user":"friend"}}]"#,
    );
    let before = estate.definitions();
    estate.load(
        "SET CHLAUTH('N*') TYPE(ADDRESSMAP) ADDRESS('*') USERSRC(NOACCESS)\nREFRESH SECURITY",
    );
    estate.assert_enters(&[("N ::1 friend", "fixed"), ("N ::1 other", "-")]);
    estate.load("SET CHLAUTH('N*') TYPE(ADDRESSMAP) ACTION(REMOVEALL)");
    assert_eq!(estate.definitions(), before);
}

#[test]
fn a_receivers_records_bind_its_senders_user() {
    let mut estate = Estate::with(
        "SET CHLAUTH('*') TYPE(ADDRESSMAP) ADDRESS('*') USERSRC(NOACCESS)\n\
         SET CHLAUTH(IN) TYPE(QMGRMAP) QMNAME(FAR) ADDRESS('10.0.0.1') MCAUSER('far')\n\
         DEFINE CHL(IN) CHLTYPE(RCVR) MCAUSER('far')\nDEFINE CHL(SHUT) CHLTYPE(RCVR)",
    );
    estate.assert_enters(&[
        ("DEFAULT 10.0.0.1 far", "far"),
        ("DEFAULT 10.0.0.2 far", "-"),
        ("DEFAULT 10.0.0.1 SHUT", "-"),
    ]);
    estate
        .load("DEFINE CHL(IN2) CHLTYPE(RCVR) MCAUSER('far')")
        .assert_says(Verdict::FailsClosed, "share");
    estate.assert_enters(&[("DEFAULT 10.0.0.1 far", "-")]);
    estate.load("DELETE CHL(IN2)");
    estate.assert_enters(&[("DEFAULT 10.0.0.1 far", "far")]);
}

#[test]
fn a_receiver_is_bound_to_default_only_while_it_has_records() {
    let mut estate = Estate::with("DEFINE CHL(IN) CHLTYPE(RCVR)");
    let before = estate.definitions();
    let record = "SET CHLAUTH(IN) TYPE(ADDRESSMAP) ADDRESS('10.*') USERSRC(NOACCESS)";
    estate.load(record);
    assert_eq!(estate.gateway("IN").attributes["client_channel"], "DEFAULT");
    estate.load(&format!("{record} ACTION(REMOVE)"));
    assert_eq!(estate.definitions(), before);

    estate.natively(
        r#"[{"command":"gateway_alter","family":"channel","name":"IN","attributes":{"client_channel":"P"}}]"#,
    );
    estate.load(record).assert_says(Verdict::Differs, "native client_channel");
    estate.load(&format!("{record} ACTION(REMOVE)"));
    assert_eq!(estate.gateway("IN").attributes["client_channel"], "P");
}

#[test]
fn a_channel_that_allows_no_instances_is_closed() {
    for limit in ["MAXINST", "MAXINSTC"] {
        let mut estate = Estate::with(&format!("DEFINE CHL(C) CHLTYPE(SVRCONN) {limit}(0)"));
        estate.assert_enters(&[("C ::1 u", "-")]);
    }
}

#[test]
fn the_way_round_a_guarded_channel_is_pointed_out() {
    let (define, words) = ("DEFINE CHL(C) CHLTYPE(SVRCONN)", "enter by DEFAULT");
    let back_stop = "SET CHLAUTH(DEFAULT) TYPE(ADDRESSMAP) ADDRESS('*') USERSRC(NOACCESS)";
    for (script, is_open) in [
        (define.to_owned(), false),
        (format!("{define} SSLCIPH(ANY)"), true),
        (format!("{define}\nSET CHLAUTH(C) TYPE(BLOCKUSER) USERLIST('bob')"), true),
        (format!("{back_stop}\n{define} SSLCIPH(ANY)"), false),
    ] {
        let report = Estate::with("").load(&script).report.to_string();
        assert_eq!(report.contains(words), is_open, "{script}");
    }
}
