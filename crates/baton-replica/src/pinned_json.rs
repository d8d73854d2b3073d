//! Tests that pin the JSON which nodes store, and send to nodes of other releases.
//!
//! Its names come from Rust's identifiers. To rename one of those, keep the old name with
//! `#[serde(rename)]`: the texts here must never change.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::group::Note;
use crate::message::{Answer, Numbered, Request};
use crate::state::State;

/// A later release may write more fields, but must read and write all of these.
#[track_caller]
fn assert_kept<T: Serialize + DeserializeOwned>(old: Value) {
    let read: T = serde_json::from_value(old.clone()).unwrap();
    let written = serde_json::to_value(read).unwrap();
    assert!(includes(&written, &old), "{old} has become {written}");
}

fn includes(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (Value::Object(new), Value::Object(old)) => {
            old.iter().all(|(name, old)| new.get(name).is_some_and(|new| includes(new, old)))
        }
        (Value::Array(new), Value::Array(old)) => {
            new.len() == old.len() && new.iter().zip(old).all(|(new, old)| includes(new, old))
        }
        _ => new == old,
    }
}

fn stamp() -> Value {
    json!({"term": 2, "index": 3})
}

fn ballot() -> Value {
    json!({"term": 2, "candidate": 1, "won": true})
}

fn lineage() -> Value {
    json!({"origin": 1, "generation": 2, "branch": 3, "parent": 4, "least_epoch": 5})
}

fn roster() -> Value {
    let member = |id, duty| json!([id, {"address": "host:5680", "duty": duty}]);
    json!({"voters": [[1]], "members": [member(1, "voter"), member(2, "recovery")]})
}

fn charter() -> Value {
    json!({"roster": roster(), "since": stamp(), "format": 1, "fork": [[1, 2, 3]]})
}

#[test]
fn the_state_file_and_the_journals_notes_keep_their_names() {
    for swap in ["removing", "renaming"] {
        assert_kept::<State>(json!({
            "id": 1, "lineage": lineage(), "superseded_by": lineage(), "ballot": ballot(),
            "charter": charter(), "store": 2, "doubt": stamp(), "swap": swap,
            "heard": [3, {"messages": 4, "ms": 5}],
        }));
    }
    assert_kept::<Note>(json!({"roster": roster()}));
    assert_kept::<Note>(json!({"format": 2}));
}

#[test]
fn reports_keep_their_names() {
    for state in ["active", "standby", "joining", "damaged", "superseded"] {
        let report = json!({"report": {
            "id": 1, "lineage": lineage(), "state": state, "takes_part": true,
            "client_address": "host:5672", "release": "1", "newest_format": 1, "seeds": [1],
            "term": 2, "last": stamp(), "applied": 3, "puts": 4, "is_full": true,
            "is_encrypted": true, "is_stalled": true, "members": [[1, {"messages": 4, "ms": 5}]],
        }});
        assert_kept::<Request>(report.clone());
        assert_kept::<Answer>(report);
    }
}

#[test]
fn requests_and_answers_keep_their_names() {
    let (ballot, stamp) = (ballot(), stamp());
    let summary = json!({"end": stamp, "puts": 1, "charter": charter()});
    for call in [
        json!({"append": {"ballot": ballot, "after": stamp, "entries": [stamp], "committed": stamp}}),
        json!({"vote": {"ballot": ballot, "last": stamp, "is_trial": true, "is_transfer": true}}),
        json!({"transfer": {"ballot": ballot, "to": 1, "last": stamp}}),
        json!({"snapshot_begin": {"ballot": ballot, "snapshot": 1, "format": 1}}),
        json!({"snapshot_part": {"snapshot": 1}}),
        json!({"snapshot_end": {"ballot": ballot, "snapshot": 1, "summary": summary}}),
    ] {
        assert_kept::<Request>(json!({"raft": {"to": 1, "branch": 2, "call": call}}));
    }
    assert_kept::<Request>(json!({"chunk": {"queue": 1, "position": 2, "chunk": 3}}));
    assert_kept::<Numbered<Request>>(json!({"number": 1, "content": "fork"}));
    for answer in [
        json!({"fork": [lineage(), [[1, 2, 3]]]}),
        json!("done"),
        json!("conflict"),
        json!({"ballot": ballot}),
        json!({"vote": {"ballot": ballot, "last": stamp, "granted": true}}),
        json!({"refused": "why"}),
    ] {
        assert_kept::<Answer>(answer);
    }
}
