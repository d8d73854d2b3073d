//! `baton request`.

use crate::run::assert_has;
use crate::support::{BATON, Broker};

#[test]
fn a_request_prints_its_reply() {
    let broker = Broker::dev();
    let reply = r#"put "$BATON_MESSAGE_REPLY_TO" --correlation-id "$BATON_MESSAGE_ID""#;
    let _server = broker.worker("Q", &format!("tr a-z A-Z | '{BATON}' {reply}"));
    assert_eq!(broker.ok("request Q anvil"), "ANVIL");
    assert_eq!(broker.feed("request Q --wait forever", "two\nlines\n").ok(), "TWO\nLINES\n");
    let printed = broker.ok("request Q x --message-id mine --json");
    assert_has(&printed, &[r#""body":"X""#, r#""correlation_id":"mine""#]);
}

#[test]
fn no_reply_gives_2033() {
    let broker = Broker::dev();
    broker.run("request Q x --wait 50ms").fails(&["2033", "no reply"]);
    broker.run("request Q x --wait 0").ends(2, &["--wait"]);
    broker.ok("queue create SHUT put=disabled");
    broker.run("request SHUT x").fails(&["2051"]);
}
