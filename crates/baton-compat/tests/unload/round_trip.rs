//! What is written is read again, byte for byte.

use std::io::Cursor;

use baton_amqp::{
    Array, Body, Header, Map, MapKey, Message, Properties, Timestamp, Value, ValueType,
};
use baton_compat::messages::Format;
use bytes::Bytes;
use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::select;

use crate::{decoded, encode, read_all, read_one, seeded, write};

const FORMATS: [Format; 2] = [Format::Qload, Format::JsonLines];

fn text() -> impl Strategy<Value = String> {
    let telling = [
        "",
        "MQSTR",
        "MQHRF2",
        "MQDEAD",
        "AMQPBODY",
        "jms_map",
        "jms_none",
        "2053 MQRC_Q_FULL",
        "queue://QM/Q",
        "topic://t",
        "Q",
        " a<b>&\"'~\r\n\0 ",
        "订单é",
        "ID:414d5120514d3120202020202020202034bcb46a02eb0340",
    ];
    prop_oneof![
        select(telling.to_vec()).prop_map(String::from),
        vec(any::<char>(), 0..30).prop_map(String::from_iter),
    ]
}

fn bytes() -> impl Strategy<Value = Bytes> {
    vec(any::<u8>(), 0..60).prop_map(Bytes::from)
}

fn scalar() -> BoxedStrategy<Value> {
    let of_bits = |(kind, bits): (u8, u128)| match kind {
        0 => Value::Null,
        1 => Value::Bool(bits & 1 == 1),
        2 => Value::Ubyte(bits as _),
        3 => Value::Ushort(bits as _),
        4 => Value::Uint(bits as _),
        5 => Value::Ulong(bits as _),
        6 => Value::Byte(bits as _),
        7 => Value::Short(bits as _),
        8 => Value::Int(bits as _),
        9 => Value::Long(bits as _),
        10 => Value::Float(f32::from_bits(bits as _)),
        11 => Value::Double(f64::from_bits(bits as _)),
        12 => Value::Decimal32((bits as u32).to_be_bytes()),
        13 => Value::Decimal64((bits as u64).to_be_bytes()),
        14 => Value::Decimal128(bits.to_be_bytes()),
        15 => Value::Timestamp(Timestamp(bits as _)),
        _ => Value::Uuid(bits.to_be_bytes()),
    };
    prop_oneof![
        4 => (0..17_u8, prop_oneof![any::<u128>(), Just(u128::MAX), 0..6_u128]).prop_map(of_bits),
        1 => select(vec![37, 500, 819, 1386, 930, 273, 0x100]).prop_map(Value::Int),
        1 => any::<char>().prop_map(Value::Char),
        1 => bytes().prop_map(Value::Binary),
        3 => text().prop_map(Value::String),
        1 => text().prop_map(Value::symbol),
    ]
    .boxed()
}

fn value() -> impl Strategy<Value = Value> {
    scalar().prop_recursive(3, 12, 3, |inner| {
        let array = |items: Vec<i32>| {
            Array::new(ValueType::Int, items.into_iter().map(Value::Int).collect()).unwrap().into()
        };
        prop_oneof![
            vec(inner.clone(), 0..3).prop_map(Value::List),
            vec((text().prop_map(Value::String), inner.clone()), 0..3).prop_map(Value::Map),
            vec((inner.clone(), inner.clone()), 0..3).prop_map(Value::Map),
            vec(any::<i32>(), 0..3).prop_map(array),
            (any::<u64>(), inner).prop_map(|(code, value)| Value::described(code, value)),
        ]
    })
}

fn map<K: MapKey + std::fmt::Debug>(most: usize) -> impl Strategy<Value = Map<K>> {
    let telling = [
        "region",
        "a.b.c",
        "usr.x",
        "mcd.Msd",
        "mcd.msgbody",
        "jms.Cid",
        "JMS_IBM_Format",
        "JMS_IBM_Character_Set",
        "JMS_IBM_Encoding",
        "JMS_IBM_MQMD_Version",
        "JMS_IBM_Report_COA",
        "JMSXAppID",
        "BATON_DLQ_REASON",
        "BATON_DLQ_SOURCE",
        "x-opt-jms-msg-type",
        "x-opt-jms-dest",
    ];
    let name = prop_oneof![3 => select(telling.to_vec()).prop_map(String::from), 1 => text()];
    vec((name, scalar()), 0..most).prop_map(|entries| {
        Map(entries.into_iter().map(|(name, value)| (name.as_str().into(), value)).collect())
    })
}

prop_compose! {
    fn standard()(
        ids in vec(option::of(scalar()), 2),
        texts in vec(option::of(text()), 7),
        times in vec(option::of(prop_oneof![any::<i64>(), 0..4_000_000_000_000_i64]), 2),
        user_id in option::of(bytes()),
        group_sequence in any::<Option<u32>>(),
    ) -> Properties {
        Properties {
            message_id: ids[0].clone(),
            correlation_id: ids[1].clone(),
            to: texts[0].clone(),
            subject: texts[1].clone(),
            reply_to: texts[2].clone(),
            content_type: texts[3].clone().map(Into::into),
            content_encoding: texts[4].clone().map(Into::into),
            group_id: texts[5].clone(),
            reply_to_group_id: texts[6].clone(),
            absolute_expiry_time: times[0].map(Timestamp),
            creation_time: times[1].map(Timestamp),
            user_id,
            group_sequence,
        }
    }
}

prop_compose! {
    fn message()(
        (durable, priority, ttl, delivery_count) in any::<(bool, u8, Option<u32>, u32)>(),
        properties in option::of(standard()),
        message_annotations in map(3),
        application_properties in map(6),
        footer in prop_oneof![4 => map(1), 1 => map(3)],
        body in prop_oneof![
            Just(Body::None),
            text().prop_map(|text| Body::Value(text.into())),
            vec(bytes(), 1..3).prop_map(Body::Data),
            vec(vec(value(), 0..3), 1..3).prop_map(Body::Sequence),
            value().prop_map(Body::Value),
        ],
    ) -> Message {
        let header = Some(Header { durable, priority, ttl, delivery_count, first_acquirer: false });
        let delivery_annotations = Map::new();
        Message {
            header, delivery_annotations, message_annotations, properties, application_properties,
            body, footer,
        }
    }
}

fn assert_survives(encoded: &Bytes) {
    for format in FORMATS {
        let file = write(format, encoded);
        assert!(read_one(&file).encoded == encoded, "{file:.4000}");
    }
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn any_message_survives(message in message()) {
        assert_survives(&encode(&message));
    }

    #[test]
    fn any_encoding_that_a_broker_takes_survives(
        message in message(),
        at in any::<prop::sample::Index>(),
        byte in any::<u8>(),
    ) {
        let mut encoded = encode(&message).to_vec();
        *at.get_mut(&mut encoded) = byte;
        if baton_amqp::scan(&encoded, true).is_ok() {
            assert_survives(&encoded.into());
        }
    }
}

fn order() -> Message {
    let mut order = Message::value("one anvil");
    order.header = Some(Header { durable: true, ..Header::default() });
    order.application_properties = Map::new().with("region", "EU").with("quantity", 3);
    order
}

#[test]
fn an_ordinary_message_is_readable_and_needs_no_exact_bytes() {
    assert_eq!(
        write(Format::JsonLines, &encode(&order())),
        "{\"persistent\":true,\"priority\":4,\"properties\":{\"region\":\"EU\",\"quantity\":\
         {\"int\":3}},\"body_encoding\":\"utf-8\",\"body\":\"one anvil\"}\n"
    );
    let file = write(Format::Qload, &encode(&order()));
    assert!(file.contains("\nA FMT MQHRF2  \n") && !file.contains("Baton amqp"), "{file}");
}

#[test]
fn long_and_deep_bodies_survive() {
    let long = "é".repeat(600_000);
    let mut signed = Message::value(long.as_str());
    signed.footer.insert("signature", "x");
    let mut disguised = Message::data(long.clone());
    disguised.application_properties.insert("JMS_IBM_Format", "MQSTR");
    // It reads back as the header's own statement of the body's type.
    let mut mislabelled = signed.clone();
    mislabelled.application_properties.insert("usr.mcd.Msd", "jms_bytes");
    let deep = (0..60).fold(Value::Null, |inner, _| Value::Map(vec![("k".into(), inner)]));
    for message in [signed, disguised, mislabelled, Message::value(deep)] {
        assert_survives(&encode(&Message { header: order().header, ..message }));
    }
}

#[test]
fn an_edit_takes_effect_and_keeps_what_the_format_cannot_show() {
    let mut original = order();
    original.message_annotations.0.push((baton_amqp::AnnotationKey::Number(7), "kept".into()));
    let edits = [
        (Format::Qload, [("A PRI 4", "A PRI 9"), ("* Baton end", "S \"!\"\n* Baton end")]),
        (Format::JsonLines, [("\"priority\":4", "\"priority\":9"), ("anvil", "anvil!")]),
    ];
    let mut expected = Message { body: Body::Value("one anvil!".into()), ..original.clone() };
    expected.header.as_mut().unwrap().priority = 9;
    for (format, edits) in edits {
        let file = write(format, &encode(&original));
        let edited = edits.iter().fold(file, |file, (old, new)| file.replace(old, new));
        assert_eq!(decoded(edited), expected);
    }
}

#[test]
fn a_file_that_is_cut_anywhere_gives_no_part_of_a_message() {
    let encoded = encode(&order());
    for format in FORMATS {
        let file = write(format, &encoded);
        let mut refused = 0;
        for length in 0..file.len() {
            match read_all(&file[..length]) {
                Ok(loaded) => assert!(loaded.iter().all(|it| it.encoded == encoded), "{length}"),
                Err(_) => refused += 1,
            }
        }
        assert!(refused > file.len() - 20);
    }
}

#[test]
fn what_is_added_to_a_cut_file_loads_once_its_torn_tail_is_gone() {
    let mut message = order();
    message.application_properties.insert("balance", -1);
    for format in FORMATS {
        let one = write(format, &encode(&message));
        let file = one.repeat(2);
        for length in one.len()..=file.len() {
            let cut = &file[..length];
            let torn = format.torn_tail(&mut Cursor::new(cut)).unwrap();
            assert!(torn.is_none_or(|start| start == one.len() as u64), "{cut}");
            let kept = &cut[..torn.map_or(length, |start| start as usize)];
            let whole = read_all(cut).map_or(1, |loaded| loaded.len());
            assert_eq!(read_all(format!("{kept}\n{one}")).unwrap().len(), whole + 1, "{cut}");
        }
    }
}

#[test]
fn files_as_people_save_them_read_alike() {
    let encoded = encode(&Message { body: Body::Value("订单".into()), ..order() });
    for format in FORMATS {
        let clean = write(format, &encoded).repeat(2);
        let windows = format!("\u{feff}{}", clean.replace('\n', " \r\n"));
        let wide: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let old_mac = clean.trim_end().replace('\n', "\r");
        for file in [windows.as_bytes(), &wide, old_mac.as_bytes()] {
            let loaded: Vec<_> = read_all(file).unwrap().into_iter().map(|it| it.encoded).collect();
            assert_eq!(loaded, [encoded.clone(), encoded.clone()]);
        }
        assert!(read_all(&wide[2..]).unwrap_err().cause.contains("UTF-16"));
    }
}

#[test]
fn a_mistake_is_named_with_its_line() {
    for (file, line, cause) in [
        ("A PRI high\nX 00", 1, "PRI must be a whole number"),
        ("* c\r\n\r\nA XYZ 1", 3, "no field `XYZ`"),
        ("A MSI 123\nX", 1, "pairs of hexadecimal"),
        ("N\nX 41 42", 2, "hexadecimal"),
        ("* Baton begin 1\nN\nX 414", 1, "cut short"),
        ("N\nS \"open", 2, "no closing quote"),
        ("N\nS \"~n\"", 2, "`~` must be followed"),
        ("X 00", 1, "must begin with `A`"),
        ("N\nX 00\n\nA PRI 1\n", 4, "no `X`, `S` or `T` line"),
        ("A PRI 1\n\nA PRI 2\nX", 3, "given twice"),
        ("AMQSBCG0 - starts here", 1, "begins no line"),
        ("{}\n{\"bdy\":\"x\"}", 2, "unknown field `bdy`"),
        ("{\"properties\":{\"n\":{\"int\":3000000000}}}", 1, "n: `3000000000` is no int"),
        ("{\"body\":{\"a\":1}}", 1, "body: it must be a string"),
        ("[\n{}\n]", 1, "one object on each line"),
    ] {
        let fault = read_all(file).unwrap_err();
        assert!(fault.line == line && fault.cause.contains(cause), "{file}: {fault:?}");
    }
}
