//! Printing definitions, and reading them again.

use baton_compat::Verdict;
use baton_compat::mqsc::{export, export_commands};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::Estate;

/// Gives the export, having checked that it changes nothing.
#[track_caller]
fn reloaded(estate: &mut Estate) -> String {
    let (script, before) = (export(estate).unwrap(), estate.definitions());
    estate.load(&script);
    assert_eq!(estate.definitions(), before);
    script
}

#[test]
fn an_export_changes_nothing_here_and_defines_the_same_elsewhere() {
    let mut estate = Estate::with(include_str!("estate.mqsc"));
    let script = reloaded(&mut estate);
    assert!(!script.contains("cannot express"), "{script}");
    assert_eq!(export(&mut Estate::with(&script)).unwrap(), script);
}

#[test]
fn native_objects_are_exported_too() {
    let mut estate = Estate::with("");
    estate.natively(
        r#"[{"command":"queue_create","name":"my-订单","attributes":{"order":"strict","description":"a\nb "}},
        {"command":"queue_create","name":"q.>","attributes":{"max_depth":"3"}},
        {"command":"queue_create","name":"q.a"},
        {"command":"queue_create","name":"A","attributes":{"type":"alias","target":"topic://t.a"}},
        {"command":"queue_create","name":"R","attributes":{"type":"remote","remote_manager":"B,C"}},
        {"command":"topic_create","name":"t.>","attributes":{"put":"disabled"}},
        {"command":"bridge_create","source":"topic:t.a","target":"queue:q.a"},
        {"command":"subscription_create","name":"s","client_id":"c","topic":"t.a"},
        {"command":"user_create","name":"app"},
        {"command":"grant","grant":{"to":{"user":"app"},"on":"manager","rights":["connect"]}},
        {"command":"channel_create","name":"C","attributes":{"user":"admin","require_tls":"true"}},
        {"command":"channel_rule_add","name":"C","rule":{"action":"block"}},
        {"command":"channel_stop","name":"C"},
        {"command":"gateway_create","family":"channel","name":"IN","attributes":{"type":"receiver","message_retry":"1500ms"}},
        {"command":"gateway_create","family":"channel","name":"OUT","attributes":
            {"type":"sender","xmit_queue":"X","url":"amqps://127.0.0.1?ca=x","password":"hunter2"}}]"#,
    );
    let script = reloaded(&mut estate);
    for comment in [
        "my-订单: order=strict",
        "q.>",
        "bridge_create",
        "baton grant connect --user app",
        "C: block",
        "?ca=x",
    ] {
        assert!(
            script.lines().any(|it| it.starts_with('*') && it.contains(comment)),
            "{comment}: {script}"
        );
    }
    assert!(!script.contains("hunter2"));
    let mut copy = Estate::with(&script);
    assert_eq!(copy.queue("A").attributes, estate.queue("A").attributes);
    assert_eq!(copy.queue("q.a").attributes, estate.queue("q.a").attributes);
    for what in
        ["TOPIC('t.>')", "CHANNEL(OUT) CONNAME SSLCIPH XMITQ", "CHANNEL(IN)", "QUEUE('my-订单')"]
    {
        assert_eq!(copy.shown(what), estate.shown(what));
    }
}

#[test]
fn a_channel_is_closed_where_it_lacks_its_native_rules() {
    let mut estate = Estate::with("");
    estate.natively(
        r#"[{"command":"channel_create","name":"N","attributes":{"user":"payroll"}},
            {"command":"channel_rule_add","name":"N","rule":{"action":"allow","user":"ann"}},
            {"command":"channel_rule_add","name":"N","rule":{"action":"block"}}]"#,
    );
    let script = reloaded(&mut estate);
    for start in ["", "DEFINE CHL(N) CHLTYPE(SVRCONN) SCYEXIT(X)"] {
        let mut copy = Estate::with(start);
        copy.load(&script).assert_says(Verdict::FailsClosed, "GUARDED");
        copy.load("REFRESH SECURITY");
        copy.assert_enters(&[("N ::1 bob", "-")]);
    }
    assert_eq!(estate.number("DEFINE QL(Q) GUARDED"), "8425");
}

#[test]
fn a_short_export_overrides_altered_default_objects() {
    let mut estate = Estate::with(
        "DEFINE QL(Z)\nDEFINE CHL(Z) CHLTYPE(SVRCONN)\n\
         ALTER QL(SYSTEM.DEFAULT.LOCAL.QUEUE) MAXDEPTH(9)\n\
         ALTER CHL(SYSTEM.DEF.SVRCONN) CHLTYPE(SVRCONN) MCAUSER('app')",
    );
    let (before, commands) = (estate.definitions(), export_commands(&mut estate, false).unwrap());
    let script = String::from_iter(commands.iter().map(|it| format!("{it}\n")));
    estate.load(&script);
    assert_eq!(estate.definitions(), before);
    assert_eq!(export(&mut Estate::with(&script)).unwrap(), export(&mut estate).unwrap());
}

proptest! {
    #![proptest_config(Config { cases: 40, rng_seed: RngSeed::Fixed(8), failure_persistence: None, ..Config::default() })]

    #[test]
    fn whatever_is_printed_reads_back(
        name in "[A-Za-z0-9._/%]{1,48}",
        text in "[ a-zA-Z'(),;*+订-]{0,63}[a-z'+;-]",
        depth in 0..=999_999_999u32,
    ) {
        let quoted = text.replace('\'', "''");
        let mut estate = Estate::with(&format!(
            "DEFINE QL('{name}') DESCR('{quoted}') MAXDEPTH({depth})\nDEFINE PROCESS('{name}') USERDATA('{quoted}')"
        ));
        let mut copy = Estate::with(&reloaded(&mut estate));
        prop_assert_eq!(&copy.queue(&name).attributes.description, &text);
        prop_assert_eq!(copy.definitions(), estate.definitions());
    }

    #[test]
    fn no_mangled_script_panics_or_spoils_the_export(cuts in prop::collection::vec((0..3000usize, "[ (),'*+\n?A0订]{0,2}"), 1..30)) {
        let mut script: Vec<String> = include_str!("estate.mqsc").chars().map(String::from).collect();
        for (place, text) in cuts {
            script[place] = text;
        }
        let mut estate = Estate::with("");
        estate.run(&script.concat());
        reloaded(&mut estate);
    }
}
