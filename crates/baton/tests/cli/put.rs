//! `baton put`.

use std::io::Write;

use serde_json::json;

use crate::run::{Run, assert_has, numbers};
use crate::support::{Broker, wait_until};

#[test]
fn bytes_come_back_exactly() {
    let broker = Broker::dev();
    let large: Vec<u8> = (0..700_000u32).map(|n| (n % 251) as u8).collect();
    for body in [&b""[..], b"\xef\xbb\xbfa\r\n\x1b\n", b"\xff\xfe\0", &large] {
        broker.feed("put Q", body).ok();
        assert_eq!(broker.run("get Q").bytes(), body);
    }
    let file = broker.scratch("body");
    std::fs::write(&file, &large).unwrap();
    broker.command("put Q --file").arg(&file).run().ok();
    assert_eq!(broker.run("get Q").bytes(), large);
}

#[test]
fn options_reach_the_message() {
    let broker = Broker::dev();
    broker.ok("put Q plain -5 --count 2");
    broker.ok("put Q urgent --priority 9 --non-persistent --expiry 1h --message-id m \
         --correlation-id c --reply-to R -p s=a=b -p i:int=-3 -p b:bool=true -p d:double=2.5");
    let mut urgent = broker.json("get Q");
    assert!(urgent["ttl_ms"].take().as_u64().unwrap() <= 3_600_000);
    let expected = json!({
        "body": "urgent", "body_encoding": "utf-8", "priority": 9, "persistent": false,
        "properties": { "s": "a=b", "i": -3, "b": true, "d": 2.5 }, "delivery_count": 0,
        "message_id": "m", "correlation_id": "c", "reply_to": "R", "ttl_ms": null,
        "group": null, "content_encoding": null,
    });
    assert_eq!(urgent, expected);
    assert_eq!(broker.json("browse Q")[0]["persistent"], true);
    assert_eq!(broker.ok("get Q --all"), "plain\nplain\n-5\n-5\n");
}

#[tokio::test]
async fn valid_utf8_is_text_unless_binary() {
    let broker = Broker::dev();
    broker.ok("put Q é");
    broker.ok("put Q é --binary");
    let client = baton_client::Client::connect(&broker.url()).await.unwrap();
    let messages = client.browse("Q").await.unwrap().collect().await.unwrap();
    assert_eq!(messages[0].as_value(), Some(&"é".into()));
    assert_eq!(messages[1].as_value(), None);
}

#[test]
fn lines_are_read_however_they_were_saved() {
    let broker = Broker::dev();
    let utf16 = |bytes: fn(u16) -> [u8; 2]| -> Vec<u8> {
        "\u{feff}a\r\né 😀\r\n".encode_utf16().flat_map(bytes).collect()
    };
    let texts = ["a\né 😀\n", "a\r\né 😀", "\u{feff}a\né 😀\n", "\na\n\r\né 😀\n\n", "a\ré 😀\r"];
    let wide = [utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)];
    for input in texts.map(Vec::from).into_iter().chain(wide) {
        assert_eq!(broker.feed("put Q --lines", &input).ok(), "Put 2 messages on Q.\n");
        assert_eq!(broker.ok("get Q --all"), "a\né 😀\n", "{input:?}");
    }
    broker.feed("put Q --lines --keep-empty", "a\n\n b \n").ok();
    broker.feed("put Q --lines --binary", b"\xff\xfe\r\n").ok();
    assert_eq!(broker.run("get Q --all").bytes(), b"a\n\n b \n\xff\xfe\r\n");

    broker.feed("put Q --lines", b"a\0b\0\n\0").fails(&["UTF-16", "Put 0"]);
    broker.feed("put Q --lines", b"\xff\xfea").fails(&["UTF-16"]);
    broker.feed("put Q --lines", b"\xff\xfe\0\0a\0\0\0").fails(&["UTF-32"]);
    assert_eq!(broker.depth("Q"), 0);
}

#[test]
fn a_line_is_put_without_waiting_for_the_next() {
    let broker = Broker::dev();
    broker.ok("queue create Q");
    let (reader, mut writer) = std::io::pipe().unwrap();
    let put = broker.command("put Q --lines").stdin(reader).start();
    writer.write_all(b"1\n").unwrap();
    wait_until("the line is put", || broker.depth("Q") == 1);
    drop(writer);
    put.wait().ok();
}

#[test]
fn a_refusal_midway_leaves_exactly_the_messages_before_it() {
    let broker = Broker::dev();
    broker.ok("queue create FULL max_depth=2500");
    broker.feed("put FULL --lines", numbers(5000)).fails(&["2053", "Put 2500 messages"]);
    assert_eq!(broker.ok("get FULL --all"), numbers(2500));

    broker.ok("queue create SHORT max_length=20");
    let words = format!("put SHORT a b {} c", "x".repeat(100));
    broker.run(&words).fails(&["2030", "Put 2 messages"]);
    assert_eq!(broker.ok("get SHORT --all"), "a\nb\n");
}

#[test]
fn one_refused_message_of_a_few_is_counted_once() {
    let broker = Broker::dev();
    broker.ok("queue create Q max_depth=2");
    broker.run("put Q a b c d").fails(&["2053", "Put 2 messages"]);
    let diagnosis = broker.run("diagnose --interval 50ms");
    diagnosis.ends(1, &[]);
    assert_has(&String::from_utf8_lossy(&diagnosis.stdout), &["It has refused 1 put "]);
}

#[test]
fn an_atomic_put_is_all_or_nothing() {
    let broker = Broker::dev();
    broker.ok("queue create Q max_depth=2");
    broker.run("put Q a b c --atomic").fails(&["2053", "Put 0 messages"]);
    assert_eq!(broker.depth("Q"), 0);
    assert_eq!(broker.json("put Q a b --atomic")["put"], 2);
}

#[test]
fn mistakes_name_their_cause() {
    let broker = Broker::dev();
    let missing = broker.scratch("missing");
    broker.command("put Q --file").arg(missing).run().fails(&["cannot read", "missing"]);
    for (options, cause) in [
        ("--priority 10", "0..=9"),
        ("--ttl 0", "1ms"),
        ("--ttl 50d", "49d"),
        ("-p n", "KEY=VALUE"),
        ("-p n:int=x", "whole number"),
        ("-p n:itn=1", "double"),
        ("--count 0", "1 or more"),
        ("--lines", "cannot be used"),
    ] {
        broker.run(&format!("put Q x {options}")).ends(2, &[cause]);
    }
}

#[test]
fn a_put_with_a_duplicate_id_can_be_repeated() {
    let broker = Broker::dev();
    broker.ok("queue create Q dedup_window=1h");
    for count in [2, 3] {
        broker.ok("put Q single --dedup-id one");
        broker.feed("put Q --lines --dedup-id batch", numbers(count)).ok();
    }
    assert_eq!(broker.json("browse Q")[3]["properties"]["BATON_DEDUP_ID"], "batch.3");
    assert_eq!(broker.ok("get Q --all"), "single\n1\n2\n3\n");
}

#[test]
fn a_compressed_message_is_stored_small_and_got_whole() {
    let (broker, body) = (Broker::dev(), "anvil ".repeat(10_000));
    broker.feed("put Q --compress --group tools", &body).ok();
    assert!(broker.json("queue show Q")["bytes"].as_u64().unwrap() < 1000);
    let got = broker.json("get Q");
    assert!(got["body"] == body && got["group"] == "tools" && got["content_encoding"].is_null());
}

#[test]
fn a_reliable_put_is_never_refused() {
    let broker = Broker::dev();
    broker.ok("queue create Q max_depth=1");
    broker.ok("put Q a b c --reliable");
    assert_eq!(broker.json("status")["unreported_refusals"], 2);
    assert_eq!(broker.json("get Q")["persistent"], false);
}

#[test]
fn lines_are_put_once_each_through_kills_of_the_broker() {
    let mut broker = Broker::dev();
    let (reader, mut writer) = std::io::pipe().unwrap();
    let put = broker.command("put Q --lines").stdin(reader).start();
    let lines = numbers(30_000);
    for part in lines.as_bytes().chunks(lines.len().div_ceil(3)) {
        let depth = || broker.json("status")["messages"].as_u64();
        let before = depth();
        writer.write_all(part).unwrap();
        wait_until("some are put", || depth() > before);
        broker.kill_and_restart();
    }
    drop(writer);
    assert_eq!(put.wait().ok(), "Put 30000 messages on Q.\n");
    assert!(broker.ok("get Q --all") == lines);
}
