use std::net::Ipv4Addr;

use baton_rendezvous::*;
use bytes::Bytes;

use crate::observed;

const MARK: [u8; 4] = [0x99, 0x55, 0xee, 0xaa];

fn one(value: Value) -> Message {
    Message::default().with("n", value)
}

fn framed(fields: &[u8]) -> Bytes {
    [&(fields.len() as u32 + 8).to_be_bytes(), &MARK, fields].concat().into()
}

/// A field without a name, with a length of four bytes.
fn long_field(kind: u8, value: &[u8]) -> Vec<u8> {
    [&[0, kind, 122], &(value.len() as u32 + 4).to_be_bytes()[..], value].concat()
}

/// What the open library's publisher was told to send.
fn every_type() -> Message {
    let time = DateTime::from_bytes([0x65, 0x53, 0xf1, 0, 0, 1, 0xe2, 0x40]).unwrap();
    let mut message = Message::default()
        .with("bool", Value::Bool(true))
        .with("i8", Value::I8(-8))
        .with("u8", Value::U8(200))
        .with("i16", Value::I16(-1600))
        .with("u16", Value::U16(60_000))
        .with("i32", Value::I32(-320_000))
        .with("u32", Value::U32(4_000_000_000))
        .with("i64", Value::I64(-6_400_000_000))
        .with("u64", Value::U64(6_400_000_000))
        .with("f32", Value::F32(1.5))
        .with("f64", Value::F64(-2.25))
        .with("port", Value::Port(7500))
        .with("address", Value::Address(Ipv4Addr::LOCALHOST))
        .with("time", Value::DateTime(time))
        .with("text", "Grüße".into())
        .with("opaque", Value::Opaque(vec![0, 1, 255].into()))
        .with("xml", Value::Xml("<a>b</a>".into()));
    message.fields.push(Field { name: "numbered".to_owned(), id: 513, value: Value::I32(7) });
    let deeper = Value::Message(Message::default().with("level", Value::I32(2)));
    let nested = Message::default().with("name", "inner".into()).with("deeper", deeper);
    message.push("twice", "first".into());
    message.push("twice", "second".into());
    message.push("nested", Value::Message(nested));
    for (name, array) in [
        ("i8s", Array::I8(vec![-1, 2])),
        ("u8s", Array::U8(vec![255, 2])),
        ("i16s", Array::I16(vec![-1, 2])),
        ("u16s", Array::U16(vec![u16::MAX, 2])),
        ("i32s", Array::I32(vec![-1, 2])),
        ("u32s", Array::U32(vec![u32::MAX, 2])),
        ("i64s", Array::I64(vec![-1, 2])),
        ("u64s", Array::U64(vec![1, 2])),
        ("f32s", Array::F32(vec![0.5, 2.0])),
        ("f64s", Array::F64(vec![0.25, 2.0])),
        ("texts", Array::String(vec!["a".to_owned(), "bc".to_owned()])),
        ("messages", Array::Message(vec![one(Value::I32(1)), one(Value::I32(2))])),
    ] {
        message.push(name, Value::Array(array));
    }
    message
}

fn observed_message() -> Bytes {
    let packet = observed("every_type");
    let inner_mark = packet.windows(4).skip(5).position(|it| it == MARK).unwrap() + 5;
    Bytes::from(packet).slice(inner_mark - 4..)
}

#[test]
fn every_type_is_read_and_written_as_the_open_library_does() {
    let theirs = observed_message();
    assert_eq!(Message::decode(&theirs), Ok(every_type()));
    assert_eq!(Message::decode(&every_type().encode().unwrap().into()), Ok(every_type()));
    // Two compressors need not agree, so the XML field is left out of the comparison of bytes.
    let at = |name: &[u8]| theirs.windows(name.len()).position(|it| it == name).unwrap();
    let mut ours = every_type();
    ours.fields.retain(|field| field.name != "xml");
    let theirs = framed(&[&theirs[8..at(b"\x04xml")], &theirs[at(b"\x0bnumbered")..]].concat());
    assert_eq!(ours.encode().unwrap(), theirs);
}

#[test]
fn a_length_takes_one_three_or_five_bytes() {
    for (length, written) in [
        (119, &[119][..]),
        (120, &[121, 0, 122]),
        (29_999, &[121, 0x75, 0x31]),
        (30_000, &[122, 0, 0, 0x75, 0x34]),
    ] {
        let message = one(Value::Opaque(vec![7; length].into()));
        let bytes = framed(&[b"\x02n\0\x07", written, &vec![7; length]].concat());
        assert_eq!(message.encode().unwrap(), bytes);
        assert_eq!(Message::decode(&bytes), Ok(message));
    }
}

#[test]
fn odd_fields_come_back() {
    let mut message = one(Value::Xml(Bytes::new()))
        .with("", Value::Opaque(Bytes::new()))
        .with(&"n".repeat(254), "".into())
        .with("own", Value::Custom(200, "anything".into()))
        .with("none", Value::Array(Array::Message(Vec::new())))
        .with("document", Value::Xml("<a/>".repeat(9000).into()));
    for (name, id) in [("", 1), ("", 256), ("n", 0xff00)] {
        message.fields.push(Field { name: name.to_owned(), id, value: Value::Bool(false) });
    }
    assert_eq!(Message::decode(&message.encode().unwrap().into()), Ok(message));
}

#[test]
fn date_times_are_read_in_both_layouts() {
    let millis = |bits: i64| DateTime::from_bytes(bits.to_be_bytes()).map(DateTime::millis);
    for seconds in [1_700_000_000, 1_700_000_001, 86_400 * 365, 4_000_000_000] {
        assert_eq!(millis(seconds << 32 | 123_456), Ok(seconds * 1000 + 123));
        assert_eq!(millis(seconds << 24 | 123_456), Ok(seconds * 1000 + 123));
    }
    assert_eq!(millis(-256 << 24 | 500_000), Ok(-255_500));
    assert_eq!(millis(1_000_000), Err(FormatError::DateTime));
}

#[test]
fn text_that_is_not_utf_8_is_latin_1() {
    assert_eq!(Message::decode(&framed(b"\x02n\0\x08\x03\xfc\xdf\0")), Ok(one("üß".into())));
}

#[test]
fn malformed_fields_are_told_apart() {
    for (fields, error) in [
        (&b"\x05n"[..], FormatError::Length),
        (b"\0\x07\x79\0\x01", FormatError::Length),
        (b"\0\x01\x7a\0\0\0\x08junk", FormatError::NotAMessage),
        (b"\0\x31\x08\0\0\0\x01\0\0\0\0", FormatError::NotAMessage),
        (b"\0\x30\x06\0\0\0\x02a\0", FormatError::Length),
        (b"\0\x0b\x03abc", FormatError::Width { kind: 11, length: 3 }),
        (b"\0\x26\x03abc", FormatError::Width { kind: 38, length: 3 }),
        (b"\0\x2f\x03\x02ab", FormatError::Xml),
        (b"\0\x63\0", FormatError::UnknownType(99)),
    ] {
        assert_eq!(Message::decode(&framed(fields)), Err(error), "{fields:?}");
    }
    assert_eq!(one("a\0b".into()).encode(), Err(FormatError::Nul));
    let long_name = Message::default().with(&"n".repeat(255), Value::Bool(true));
    assert_eq!(long_name.encode(), Err(FormatError::LongName));
}

#[test]
fn each_limit_holds_exactly_for_reading_and_writing() {
    type Maker = fn(usize) -> Bytes;
    let cases: [(Maker, _, _); 4] = [
        (|n| framed(&long_field(7, &vec![0; n - 15])), MAX_MESSAGE_BYTES, FormatError::TooLong),
        (|n| framed(&b"\0\x07\0".repeat(n)), MAX_FIELDS, FormatError::TooManyFields),
        (|n| framed(&long_field(35, &vec![0; n])), MAX_ITEMS, FormatError::TooManyItems),
        (
            |n| (0..n).fold(framed(&[]), |inner, _| framed(&[&[0, 1, 122], &inner[..]].concat())),
            MAX_DEPTH,
            FormatError::TooDeep,
        ),
    ];
    for (make, limit, error) in cases {
        let fullest = Message::decode(&make(limit)).unwrap();
        assert!(fullest.encode().unwrap() == make(limit), "{error}");
        assert_eq!(Message::decode(&make(limit + 1)).err(), Some(error.clone()));
        let more = one(Value::Message(fullest)).with("n", Value::Array(Array::U8(vec![0])));
        assert_eq!(more.encode().err(), Some(error));
    }
}

#[test]
fn declared_sizes_count_before_anything_is_made() {
    let document = [&[122], &(MAX_MESSAGE_BYTES as u32).to_be_bytes()[..]].concat();
    assert_eq!(Message::decode(&framed(&long_field(47, &document))), Err(FormatError::TooLong));
    let strings = framed(&long_field(48, &[0xff; 4]));
    assert_eq!(Message::decode(&strings), Err(FormatError::TooManyFields));
}

#[test]
fn what_survives_damage_is_written_stably() {
    let (mut random, mut survivors) = (fastrand::Rng::with_seed(7), 0);
    let original = observed_message();
    for _ in 0..1000 {
        let mut bytes = original.to_vec();
        for _ in 0..random.usize(1..4) {
            bytes[random.usize(..original.len())] = random.u8(..);
        }
        if let Ok(written) = Message::decode(&bytes.into()).and_then(|it| it.encode()) {
            assert_eq!(Message::decode(&written.clone().into()).unwrap().encode(), Ok(written));
            survivors += 1;
        }
    }
    assert!((100..900).contains(&survivors), "{survivors}");
}
