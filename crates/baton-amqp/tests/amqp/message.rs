use baton_amqp::*;
use bytes::Bytes;

use crate::support::*;

fn spliced(stored: &[u8], visible: usize, set: &[(&str, Value)], clear_expiry: bool) -> Message {
    let Spliced { head, rest_offset } = splice(&stored[..visible], set, clear_expiry).unwrap();
    Message::decode(&[&head, &stored[rest_offset..]].concat().into()).unwrap()
}

#[test]
fn every_kind_of_body_round_trips() {
    let sequence = Body::Sequence(vec![vec![1.into()], vec![]]);
    for body in [Body::None, Body::Value(Value::Null), sequence, full_message().body] {
        let message = Message { body, ..full_message() };
        let bytes = encoded(&message);
        assert!(scan(&bytes, true).is_ok());
        assert_eq!(Message::decode(&bytes.into()), Ok(message));
    }
    assert_eq!(scan(&[], true).unwrap().header, Header::default());
}

#[test]
fn binary_contents_are_slices_of_the_input() {
    for message in [Message::data("abc"), Message::value(Bytes::from("abc"))] {
        let bytes = Bytes::from(encoded(&message));
        let contents = match Message::decode(&bytes).unwrap().body {
            Body::Data(mut parts) => parts.remove(0),
            Body::Value(Value::Binary(contents)) => contents,
            other => panic!("{other:?}"),
        };
        assert!(bytes.as_ptr_range().contains(&contents.as_ptr()));
    }
}

#[test]
fn headers_encode_inline() {
    assert_eq!(*Header::default().encode(), hex("005370 c0 07 05 42 5004 40 42 43"));
    let widest = Header { ttl: Some(u32::MAX), delivery_count: u32::MAX, ..Header::default() };
    assert_eq!(scan(&widest.encode(), true).unwrap().header, widest);
}

#[test]
fn scan_finds_what_the_broker_needs() {
    let message = full_message();
    let bytes = encoded(&message);
    let found = scan(&bytes, true).unwrap();
    assert_eq!(Some(found.header), message.header);
    assert_eq!((found.to, found.reply_to), (Some("ORDERS"), Some("REPLIES")));
    assert_eq!(found.absolute_expiry_time, Some(Timestamp(1_800_000_005_000)));
    assert_eq!(found.application_property("size"), Ok(Some(42.into())));
    assert_eq!(found.application_property("weight"), Ok(None));
    assert_eq!(found.message_annotation("x-opt-jms-msg-type"), Ok(Some(3_i8.into())));
    assert_eq!(Properties::decode(&bytes[found.properties.unwrap()]).ok(), message.properties);
    assert!(bytes[found.body_offset..].starts_with(&hex("005375")));
    let stored = Message { header: None, delivery_annotations: Map::new(), ..message };
    assert_eq!(bytes[found.stored_offset..], encoded(&stored));
}

#[test]
fn section_descriptors_may_be_names() {
    let bytes = [
        symbolic_descriptor("amqp:header:list"),
        hex("c0 02 01 41"),
        symbolic_descriptor("amqp:amqp-value:*"),
        hex("41"),
    ]
    .concat();
    assert!(scan(&bytes, true).unwrap().header.durable);
    assert_eq!(Message::decode(&bytes.into()).unwrap().body, Body::Value(true.into()));
}

#[test]
fn a_partial_scan_needs_everything_before_the_body() {
    let nested = Body::Value(Value::List(vec![Value::List(vec!["x".repeat(300).into()])]));
    for body in [full_message().body, nested] {
        let bytes = encoded(&Message { body, ..full_message() });
        let whole = scan(&bytes, true).unwrap();
        for cut in 0..bytes.len() {
            let body_offset = scan(&bytes[..cut], false).map(|partial| partial.body_offset);
            assert_eq!(body_offset.ok(), (cut >= whole.body_offset).then_some(whole.body_offset));
        }
        assert_eq!(scan(&bytes[..bytes.len() - 1], true), Err(DecodeError::Truncated));
    }
    assert!(scan(&encoded(&Message::data(vec![0; 1000]))[..3], false).is_ok());
}

#[test]
fn malformed_messages_are_refused() {
    for text in [
        "00537345 00537045",
        "00537045 00537045",
        "00537740 00537740",
        "005375a000 00537645",
        "005378c10100 005375a000",
        "005375 a100",
        "005374 45",
        "005379 40",
        "a1 00",
    ] {
        assert!(scan(&hex(text), true).is_err() && scan(&hex(text), false).is_err(), "{text}");
        assert!(Message::decode(&hex(text).into()).is_err(), "{text}");
    }
    assert!(scan(&encoded(&Message::value(nested_lists(64))), true).is_ok());
    let too_deep = encoded(&Message::value(nested_lists(65)));
    assert_eq!(scan(&too_deep, true), Err(DecodeError::TooDeep));
    assert_eq!(scan(&too_deep[..too_deep.len() - 1], false), Err(DecodeError::TooDeep));
}

#[test]
fn splice_sets_properties_and_clears_the_expiry() {
    let mut message = Message { header: None, delivery_annotations: Map::new(), ..full_message() };
    let stored = encoded(&message);
    assert_eq!(spliced(&stored, stored.len(), &[], false), message);

    message.application_properties =
        Map::new().with("size", 42).with("colour", "blue").with("n", 1);
    message.properties.as_mut().unwrap().absolute_expiry_time = None;
    for visible in scan(&stored, true).unwrap().body_offset..=stored.len() {
        let set = [("colour", "blue".into()), ("n", 1.into())];
        assert_eq!(spliced(&stored, visible, &set, true), message);
    }
}

#[test]
fn splice_adds_a_missing_section() {
    let footer_only = Message { footer: Map::new().with("x", 1), ..Message::default() };
    for message in [Message::default(), Message::data("x"), footer_only] {
        let stored = encoded(&message);
        let expected = Message { application_properties: Map::new().with("n", 1), ..message };
        assert_eq!(spliced(&stored, stored.len(), &[("n", 1.into())], true), expected);
    }
}
