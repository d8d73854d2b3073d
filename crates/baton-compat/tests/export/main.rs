//! The JSON export.

use baton_compat::Manager;
use baton_compat::export::{from_json, to_json};
use baton_engine::Rehearsal;
use baton_model::admin::AdminRequest;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use serde_json::{Value, json};

fn export(manager: &mut Rehearsal) -> String {
    to_json(&mut |request| manager.ask(request)).unwrap()
}

fn import(manager: &mut Rehearsal, text: &str) {
    let commands = from_json("f", text).unwrap();
    <dyn Manager>::apply(&mut |request| manager.ask(request), commands).unwrap();
}

/// Few names, so that definitions refer to each other, in either order.
fn command() -> impl Strategy<Value = Value> {
    (0..15usize, "[A-C]", "[A-C]", "\\PC{0,12}", 1..999u32).prop_map(|(kind, a, b, text, number)| {
        let named = |command: &str, attributes: Value| {
            json!({ "command": command, "name": a, "attributes": attributes })
        };
        let (topic, queue) = (format!("topic:{a}"), format!("queue:{b}"));
        let grant = json!({ "to": { "user": a }, "on": { "queue": b }, "rights": ["send"] });
        let entry = json!({ "kind": "process", "name": text, "attributes": { text.clone(): text } });
        let sender = json!({ "type": "sender", "xmit_queue": b, "url": "amqp://127.0.0.1:1" });
        match kind {
            0 => named("store_create", json!({ "mode": "async" })),
            1 => named("queue_create", json!({ "description": text, "maxdepth": number.to_string() })),
            2 => named("queue_create", json!({ "type": "alias", "target": b })),
            3 => named("queue_create", json!({ "store": b, "backout_queue": b })),
            4 => named("queue_create", json!({ "usage": "xmit" })),
            5 => named("topic_create", json!({ "description": text })),
            6 => named("user_create", json!({ "description": text })),
            7 => named("group_create", json!({ "members": b })),
            8 => named("channel_create", json!({ "user": b })),
            9 => json!({ "command": "bridge_create", "source": topic, "target": queue }),
            10 => json!({ "command": "subscription_create", "name": a, "client_id": b, "topic": b }),
            11 => json!({ "command": "grant", "grant": grant }),
            12 => json!({ "command": "entry_put", "entry": entry }),
            13 => json!({ "command": "gateway_create", "family": "channel", "name": a, "attributes": sender }),
            _ => json!({ "command": "manager_alter", "attributes": { "default_xmit_queue": b } }),
        }
    })
}

#[test]
fn an_export_loads_into_the_same_or_a_new_queue_manager_and_gives_the_same_export() {
    let config = Config { cases: 96, failure_persistence: None, ..Config::default() };
    let random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    let kinds = std::cell::RefCell::new(std::collections::BTreeSet::new());
    let property = |commands: Vec<Value>| {
        let mut original = Rehearsal::new("OLD", 0);
        for command in commands {
            let request: AdminRequest = serde_json::from_value(command.clone()).unwrap();
            if original.ask(request).is_ok() {
                kinds.borrow_mut().insert(command["command"].to_string());
            }
        }
        let (text, mut new) = (export(&mut original), Rehearsal::new("NEW", 7));
        for manager in [&mut original, &mut new] {
            import(manager, &text);
            prop_assert_eq!(&export(manager), &text);
        }
        Ok(())
    };
    TestRunner::new_with_rng(config, random).run(&vec(command(), 0..30), property).unwrap();
    assert_eq!(kinds.borrow().len(), 12, "some kind was always refused: {kinds:?}");
}

#[test]
fn version_1_stays_readable() {
    let text = r#"{"format": "baton-definitions", "version": 1, "definitions": [
        {"command": "queue_create", "name": "Q", "attributes": {"max_depth": "7"}}]}"#;
    let attributes = [("max_depth".to_owned(), "7".to_owned())].into();
    let expected = AdminRequest::QueueCreate { name: "Q".to_owned(), attributes };
    assert_eq!(from_json("f", text), Ok(vec![expected]));
}

#[test]
fn each_mistake_is_named() {
    let file = |version: u32, command: &str| {
        format!(
            "{{\"format\":\"baton-definitions\",\"version\":{version},\n\"definitions\":[{command}]}}"
        )
    };
    for (text, expected) in [
        (file(2, r#"{"command":"from_the_future"}"#), "f: it has version 2"),
        (file(1, r#"{"command":"queue_create","nmae":"Q"}"#), "f:2: unknown field `nmae`"),
        (file(1, r#"{"command":"queue_purge","name":"Q"}"#), "f: command 1 does not define"),
        (file(1, "{"), "f:2: "),
        (r#"{"tibemsd":{}}"#.to_owned(), "f: it lacks \"format\""),
        ("DEFINE QLOCAL(Q)".to_owned(), "f:1: it is not valid JSON"),
    ] {
        let error = from_json("f", &text).unwrap_err();
        assert!(error.starts_with(expected), "{error}");
    }
}
