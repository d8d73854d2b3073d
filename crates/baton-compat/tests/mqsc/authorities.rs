//! AUTHREC against a plain model of MQ's rules.

use std::time::Instant;

use baton_compat::{Manager, Verdict, ask};
use baton_model::access::{Grant, Object, Right};
use baton_model::admin::{AdminReply, AdminRequest};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::Estate;

impl Estate {
    fn grants(&mut self) -> Vec<Grant> {
        ask!(self, AdminRequest::GrantList, AdminReply::Grants(it) => it).unwrap()
    }

    fn granted(&mut self) -> Vec<String> {
        self.grants().iter().map(ToString::to_string).collect()
    }
}

const QUEUES: [&str; 7] = ["A", "A.B", "A.BC", "A.B.C", "A/B", "AB.C", "X.C"];
/// Each with the queues that it matches. The most specific comes first.
const PROFILES: [(&str, &str); 9] = [
    ("A.B", "A.B"),
    ("A.B?", "A.BC"),
    ("A.B*", "A.B A.BC"),
    ("A.*.C", "A.B.C"),
    ("A.*", "A.B A.BC"),
    ("A.**", "A A.B A.BC A.B.C"),
    ("*", "A A/B"),
    ("**.C", "A.B.C AB.C X.C"),
    ("**", "A A.B A.BC A.B.C A/B AB.C X.C"),
];

proptest! {
    #![proptest_config(Config { cases: 150, rng_seed: RngSeed::Fixed(8), failure_persistence: None, ..Config::default() })]

    #[test]
    fn the_most_specific_profile_decides(
        steps in prop::collection::vec((0..PROFILES.len(), 0..5usize), 1..20),
        late in 0..QUEUES.len(),
    ) {
        let define = |names: &[&str]| String::from_iter(names.iter().map(|it| format!("DEFINE QL('{it}')\n")));
        let (mut script, mut model) = (define(&QUEUES[..late]), [None; PROFILES.len()]);
        for (profile, choice) in steps {
            let record = format!("AUTHREC PROFILE('{}') OBJTYPE(QUEUE) GROUP('g')", PROFILES[profile].0);
            model[profile] = ["NONE", "PUT", "GET", "PUT,GET"].get(choice).copied();
            script += &match model[profile] {
                Some(list) => format!("SET {record} AUTHRMV(ALL) AUTHADD({list})\n"),
                None => format!("DELETE {record} IGNSTATE(YES)\n"),
            };
        }
        let mut estate = Estate::with(&(script + &define(&QUEUES[late..])));
        let grants = estate.grants();
        estate.load("REFRESH SECURITY");
        prop_assert_eq!(&estate.grants(), &grants);
        for name in QUEUES {
            let matching = PROFILES.iter().zip(model).filter(|it| it.0.1.split(' ').any(|it| it == name));
            let expected = matching.filter_map(|it| it.1).next().unwrap_or_default();
            let on = Object::Queue(name.into());
            for (authority, right) in [("PUT", Right::Send), ("GET", Right::Receive)] {
                let gives = |it: &Grant| {
                    it.rights.contains(right) && (it.on == on || (it.on.is_pattern() && it.on.covers(&on)))
                };
                prop_assert_eq!(grants.iter().any(gives), expected.contains(authority), "{} {}", name, right);
            }
        }
    }
}

#[test]
fn native_grants_outlast_records() {
    let mut estate = Estate::with("DEFINE QL(Q)");
    estate.natively(
        r#"[{"command":"grant","grant":{"to":{"user":"u"},"on":{"queue":"Q"},"rights":["send"]}}]"#,
    );
    estate.load("SET AUTHREC PROFILE(Q) OBJTYPE(QUEUE) PRINCIPAL('u') AUTHADD(ALLMQI)");
    assert_eq!(estate.granted(), ["send,receive,browse,view on queue Q to user u"]);
    assert!(
        estate
            .shown("AUTHREC PROFILE(Q)")
            .contains("ENTITY(u) ENTTYPE(PRINCIPAL) OBJTYPE(QUEUE) AUTHLIST(BROWSE,GET,")
    );
    estate.load("DELETE QL(Q)");
    assert_eq!(estate.granted(), ["send on queue Q to user u"]);
    assert_eq!(estate.number("DISPLAY AUTHREC"), "8459");
}

#[test]
fn authority_over_a_topic_object_covers_its_subtree() {
    let mut estate = Estate::with(
        "SET AUTHREC PROFILE('T.*') OBJTYPE(TOPIC) GROUP('g') AUTHADD(PUB)\n\
         SET AUTHREC PROFILE(T.B) OBJTYPE(TOPIC) GROUP('g') AUTHADD(RESUME)\n\
         DEFINE TOPIC(T.A) TOPICSTR('dev/')\nDEFINE TOPIC(T.B) TOPICSTR('b')\nDEFINE TOPIC(U) TOPICSTR('u')",
    );
    assert_eq!(
        estate.granted(),
        ["use_durable on topic b.# to group g", "publish on topic dev.> to group g"]
    );
    estate.load("DELETE TOPIC(T.A)\nDELETE TOPIC(T.B)");
    assert_eq!(estate.granted(), [""; 0]);
}

#[test]
fn no_record_makes_an_administrator_or_lets_strangers_in() {
    let mut estate = Estate::with("");
    let run = estate.load(
        "SET AUTHREC OBJTYPE(QMGR) GROUP('mqm','all','nobody') PRINCIPAL('anonymous') AUTHADD(ALL)\n\
         SET AUTHREC PROFILE('**') OBJTYPE(CHANNEL) GROUP('mqm') AUTHADD(ALL)\n\
         SET AUTHREC PROFILE('**') OBJTYPE(QUEUE) GROUP('all') PRINCIPAL('anonymous') AUTHADD(ALL)\n\
         SET AUTHREC PROFILE('A.>') OBJTYPE(QUEUE) GROUP('mqm') AUTHADD(GET)\n\
         SET AUTHREC PROFILE(Q) OBJTYPE(QUEUE) GROUP('ops') AUTHADD(ALLADM)",
    );
    assert_eq!(
        estate.granted(),
        ["connect on the queue manager to group mqm", "view on queue Q to group ops"]
    );
    for words in ["only CONNECT", "anonymous", "other than queues", "only together"] {
        run.assert_says(Verdict::FailsClosed, words);
    }
}

#[test]
fn the_narrower_of_an_addition_and_a_removal_decides() {
    let set = "SET AUTHREC PROFILE(Q) OBJTYPE(QUEUE) GROUP('g')";
    for (lists, rights) in [
        ("AUTHADD(ALL) AUTHRMV(PUT,GET)", "browse,view"),
        ("AUTHADD(ALL) AUTHRMV(ALLMQI)", "view"),
        ("AUTHRMV(ALL) AUTHADD(PUT)", "send"),
        ("AUTHRMV(ALL) AUTHADD(ALL)", "send,receive,browse,view"),
    ] {
        let granted = Estate::with(&format!("{set} {lists}")).granted();
        assert_eq!(granted, [format!("{rights} on queue Q to group g")], "{lists}");
    }
    assert_eq!(Estate::with("").number(&format!("{set} AUTHADD(PUT) AUTHRMV(PUT)")), "8425");
}

#[test]
fn a_generic_records_grants_go_with_it_even_from_a_queue_that_has_gone() {
    let record = "AUTHREC PROFILE('A?') OBJTYPE(QUEUE) GROUP('g')";
    let mut estate =
        Estate::with(&format!("DEFINE QL(A1)\nDEFINE QL(A2)\nSET {record} AUTHADD(PUT)"));
    estate.natively(r#"[{"command":"queue_delete","name":"A1"}]"#);
    estate.load("DELETE QL(A2)");
    assert_eq!(estate.granted(), ["send on queue A1 to group g"]);
    estate.load(&format!("DELETE {record}"));
    assert_eq!(estate.granted(), [""; 0]);
}

/// Defining the queues is the yardstick, so that the machine's speed does not matter.
#[test]
fn records_take_about_as_long_as_their_objects() {
    let mut estate = Estate::with("");
    let mut time = |count: usize, line: &dyn Fn(usize) -> String| {
        let (script, start) = (String::from_iter((0..count).map(line)), Instant::now());
        estate.load(&script);
        start.elapsed()
    };
    let set = |kind: &str, profile: String, list: &str| {
        format!("SET AUTHREC PROFILE('{profile}') OBJTYPE({kind}) GROUP('g') AUTHADD({list})\n")
    };
    let yardstick = time(1000, &|n| format!("DEFINE QL(A{}.Q{n})\n", n % 50));
    for (what, took) in [
        ("generic", time(50, &|n| set("QUEUE", format!("A{n}.**"), "PUT,GET"))),
        ("narrower", time(1000, &|n| set("QUEUE", format!("A{}.Q{n}", n % 50), "PUT"))),
        (
            "topics",
            time(300, &|n| {
                format!("DEFINE TOPIC(T{n}) TOPICSTR('t/{n}')\n")
                    + &set("TOPIC", format!("T{n}"), "PUB")
            }),
        ),
    ] {
        assert!(took < 8 * yardstick, "{what}: {took:?} against {yardstick:?}");
    }
    assert_eq!(estate.grants().len(), 50 + 1000 + 300);
}
