//! Rules tables.

use baton_compat::dlq::{Action, Letter, Table, Target, Wait};
use proptest::prelude::*;
use proptest::sample::{select, subsequence};

use crate::{read_one, seeded};

fn letter(source: &str) -> Letter {
    let line = format!(
        r#"{{"reply_to":"queue://FAR.1/Replies","user":"ann","body":"x","properties":{{"JMSXAppID":"it's",
        "BATON_DLQ_REASON":"2053 MQRC_Q_FULL","BATON_DLQ_SOURCE":"{source}"}}}}"#
    );
    Letter::of(&read_one(line.replace('\n', "")).encoded).unwrap()
}

#[test]
fn continuations_comments_case_and_defaults() {
    let text = "* control\ninputqm(' ')\tInputQ ( dead.q ), wait(30)\n\nreason(mqrc_q_+\n* between\n   full) \
                applname('a-\n b') action(retry) retry(5)\naction(fwd) fwdq(&destq) fwdqm('far') header(no)";
    let table = Table::parse(text).unwrap();
    assert_eq!((table.wait, table.rules[0].line, table.rules[1].line), (Wait::Seconds(30), 4, 8));
    assert_eq!(
        table.to_string(),
        "INPUTQ('DEAD.Q') INPUTQM(' ') RETRYINT(60) WAIT(30)\n\
         REASON('2053') APPLNAME('a b') ACTION(RETRY) RETRY(5)\n\
         ACTION(FWD) FWDQ(&DESTQ) FWDQM('far') HEADER(NO) RETRY(1)"
    );
}

#[test]
fn each_pattern_matches_its_own_field() {
    let matches = |pattern: &str| {
        let table = Table::parse(&format!("{pattern} ACTION(DISCARD)")).unwrap();
        table.rules[0].matches(&letter("ORDERS.EU"), "QM1")
    };
    for (yes, no) in [
        ("REASON(2053)", "REASON(MQRC_PUT_INHIBITED)"),
        ("REASON(*) DESTQ(orders.??)", "REASON(*) DESTQ('orders.*')"),
        ("DESTQM(QM1)", "DESTQM(QM)"),
        ("REPLYQ(?*)", "REPLYQ(' ')"),
        ("REPLYQM(FAR.*)", "REPLYQM(QM1)"),
        ("USERID('ann  ')", "USERID(ann)"),
        ("APPLNAME('it''s')", "APPLNAME(X*)"),
        ("APPLIDAT(' ')", "APPLIDAT(?*)"),
        ("APPLTYPE(MQAT_NO_CONTEXT)", "APPLTYPE(MQAT_JAVA)"),
        ("FORMAT(MQFMT_STRING)", "FORMAT(MQFMT_NONE)"),
        ("MSGTYPE(MQMT_REQUEST)", "MSGTYPE(8)"),
        ("PERSIST(MQPER_PERSISTENT)", "PERSIST(0)"),
        ("FEEDBACK(MQFB_NONE)", "FEEDBACK(MQFB_COA)"),
    ] {
        assert!(matches(yes) && !matches(no), "{yes} {no}");
    }
}

#[test]
fn a_forwarding_rule_finds_its_target() {
    let target = |keywords: &str, source| {
        let table = Table::parse(&format!("ACTION(FWD) {keywords}")).unwrap();
        let Action::Forward { queue, manager, .. } = &table.rules[0].action else { panic!() };
        letter(source).forwarding(queue, manager, "QM1").ok().as_ref().map(Target::to_string)
    };
    for (keywords, source, expected) in [
        ("FWDQ(&DESTQ)", "queue://QM2/Q", Some("Q")),
        ("FWDQ(&DESTQ) FWDQM(&DESTQM)", "queue://QM2/Q", Some("queue://QM2/Q")),
        ("FWDQ(OTHER) FWDQM(&DESTQM)", "Q", Some("OTHER")),
        ("FWDQ(&REPLYQ) FWDQM(&REPLYQM)", "Q", Some("queue://FAR.1/Replies")),
        ("FWDQ('topic://alarms')", "Q", Some("topic://alarms")),
        ("FWDQ(&DESTQ)", "topic://news", None),
        ("FWDQ(&DESTQ)", "subscription://client/Q", None),
    ] {
        assert_eq!(target(keywords, source).as_deref(), expected, "{keywords}");
    }
}

#[test]
fn every_mistake_is_named_with_its_line() {
    let long = format!("DESTQ({}) ACTION(RETRY)", "Q".repeat(9000));
    let mistakes = [
        ("WAIT(MAYBE)", "WAIT must be"),
        ("REASON(2053)", "no ACTION"),
        ("ACTION(FWD)", "needs FWDQ"),
        ("ACTION(RETRY) FWDQ(Q)", "only with ACTION(FWD)"),
        ("ACTION(FWD) FWDQ(Q*)", "must be a name"),
        ("ACTION(RETRY) RETRY(0)", "from 1"),
        ("ACTION(RETRY) action(retry)", "given twice"),
        ("REASON(20*) ACTION(DISCARD)", "no number"),
        ("DESTQ() ACTION(DISCARD)", "has no value"),
        ("DESTQ('Q) ACTION(DISCARD)", "no closing quote"),
        ("DSTQ(Q) ACTION(DISCARD)", "no keyword DSTQ"),
        ("ACTION(RETRY) PUTAUT(CTX)", "must be DEF"),
        ("RETRYINT(5)", "first entry"),
        (&long, "longer than"),
        ("ACTION(RETRY) +", "no line follows"),
    ];
    let faults = Table::parse(&mistakes.map(|(entry, _)| entry).join("\n")).unwrap_err();
    assert_eq!(faults.len(), mistakes.len());
    for ((line, (_, cause)), fault) in (1..).zip(mistakes).zip(faults) {
        assert!(fault.line == line && fault.cause.contains(cause), "{fault:?}");
    }
    assert!(Table::parse("WAIT(NO)").unwrap_err()[0].cause.contains("no rule"));
    assert!(
        Table::parse(&"ACTION(IGNORE)\n".repeat(10_001)).unwrap_err()[0].cause.contains("10000")
    );
}

fn rule() -> impl Strategy<Value = String> {
    let keywords = subsequence(vec!["DESTQ", "destqm", "ApplName", "FORMAT", "USERID"], 0..4);
    let values = prop::collection::vec("[a-cA-C*?'(), +订-]{1,8}", 4);
    let actions =
        ["action(ignore)", "ACTION(RETRY)", "ACTION(FWD) FWDQ('q''') FWDQM(&REPLYQM) HEADER(NO)"];
    (keywords, values, any::<i32>(), select(actions.to_vec()), 1..999_u32).prop_map(
        |(keywords, values, reason, action, attempts)| {
            let pattern = |(keyword, value): (&&str, &String)| {
                format!("{keyword}('{}'),", value.replace('\'', "''"))
            };
            let patterns: String = keywords.iter().zip(&values).map(pattern).collect();
            format!("{patterns} REASON({reason}) {action} RETRY({attempts})")
        },
    )
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn a_printed_table_parses_the_same(seconds in 0..99_u32, rules in prop::collection::vec(rule(), 1..5)) {
        let table = Table::parse(&format!("WAIT({seconds}) INPUTQ('d q')\n{}", rules.join("\n"))).unwrap();
        assert_eq!(Table::parse(&table.to_string()), Ok(table));
    }
}
