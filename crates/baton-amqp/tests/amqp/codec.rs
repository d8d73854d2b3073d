use baton_amqp::*;
use fastrand::Rng;

use crate::support::{hex, nested_lists};

fn array(item_type: ValueType, items: Vec<Value>) -> Array {
    Array::new(item_type, items).unwrap()
}

#[test]
fn values_have_the_specified_encodings() {
    let vectors: Vec<(&str, Value)> = vec![
        ("40", Value::Null),
        ("41", true.into()),
        ("42", false.into()),
        ("50 ff", 255_u8.into()),
        ("60 0102", 258_u16.into()),
        ("43", 0_u32.into()),
        ("52 ff", 255_u32.into()),
        ("70 00000100", 256_u32.into()),
        ("44", 0_u64.into()),
        ("53 01", 1_u64.into()),
        ("80 0000000000000100", 256_u64.into()),
        ("51 ff", (-1_i8).into()),
        ("61 fffe", (-2_i16).into()),
        ("54 80", (-128_i32).into()),
        ("71 00000080", 128_i32.into()),
        ("55 7f", 127_i64.into()),
        ("81 ffffffffffffff7f", (-129_i64).into()),
        ("72 3fc00000", 1.5_f32.into()),
        ("82 3ff8000000000000", 1.5_f64.into()),
        ("74 01010101", Value::Decimal32([1; 4])),
        ("84 0202020202020202", Value::Decimal64([2; 8])),
        ("94 03030303030303030303030303030303", Value::Decimal128([3; 16])),
        ("73 0001f600", '\u{1f600}'.into()),
        ("83 0000013167adb8a1", Timestamp(1_311_704_463_521).into()),
        ("98 04040404040404040404040404040404", Value::Uuid([4; 16])),
        ("a0 02 6869", Value::Binary("hi".into())),
        ("a1 02 c3a9", "é".into()),
        ("a3 02 6869", Value::symbol("hi")),
        ("45", Value::List(vec![])),
        ("c0 03 02 40 41", Value::List(vec![Value::Null, true.into()])),
        ("c1 01 00", Value::Map(vec![])),
        ("c1 05 02 a1016b 41", Value::Map(vec![("k".into(), true.into())])),
        ("e0 02 00 71", array(ValueType::Int, vec![]).into()),
        ("e0 04 02 50 01 02", array(ValueType::Ubyte, vec![1_u8.into(), 2_u8.into()]).into()),
        (
            "e0 06 01 005307 50 01",
            array(ValueType::Ubyte, vec![1_u8.into()]).described_by(7_u64).into(),
        ),
        ("00 a30355524c a10178", Value::described(Value::symbol("URL"), "x")),
    ];
    for (text, value) in vectors {
        let bytes = hex(text);
        assert_eq!(value.encode_to_vec(), bytes, "{value:?}");
        assert_eq!(Value::decode(&bytes), Ok(value));
        assert_eq!(skip_value(&bytes), Ok(bytes.len()));
    }
}

#[test]
fn other_encodings_of_a_value_are_understood() {
    let vectors: Vec<(&str, Value)> = vec![
        ("56 01", true.into()),
        ("70 00000000", 0_u32.into()),
        ("b1 00000001 78", "x".into()),
        ("d0 00000005 00000001 40", Value::List(vec![Value::Null])),
        ("d1 00000004 00000000", Value::Map(vec![])),
        ("e0 02 02 41", array(ValueType::Bool, vec![true.into(); 2]).into()),
        ("f0 00000007 00000001 a3 0178", array(ValueType::Symbol, vec![Value::symbol("x")]).into()),
        ("e0 01 00", array(ValueType::Null, vec![]).into()),
    ];
    for (text, value) in vectors {
        assert_eq!(Value::decode(&hex(text)), Ok(value));
    }
}

fn random_value(rng: &mut Rng, kind: u8, depth: u8) -> Value {
    let child = |rng: &mut Rng| {
        let kind = rng.u8(..if depth == 0 { 21 } else { 25 });
        random_value(rng, kind, depth.saturating_sub(1))
    };
    let number = rng.i64(..) >> rng.u8(..64);
    let text = "é".repeat(rng.usize(..140));
    match kind {
        0 => Value::Null,
        1 => rng.bool().into(),
        2 => (number as u8).into(),
        3 => (number as u16).into(),
        4 => (number as u32).into(),
        5 => (number as u64).into(),
        6 => (number as i8).into(),
        7 => (number as i16).into(),
        8 => (number as i32).into(),
        9 => number.into(),
        10 => rng.f32().into(),
        11 => rng.f64().into(),
        12 => Value::Decimal32(rng.u32(..).to_be_bytes()),
        13 => Value::Decimal64(rng.u64(..).to_be_bytes()),
        14 => Value::Decimal128(rng.u128(..).to_be_bytes()),
        15 => rng.char(..).into(),
        16 => Timestamp(number).into(),
        17 => Value::Uuid(rng.u128(..).to_be_bytes()),
        18 => Value::Binary(text.into()),
        19 => text.into(),
        20 => Value::symbol(text),
        21 => Value::List((0..rng.u8(..5)).map(|_| child(rng)).collect()),
        22 => Value::Map((0..rng.u8(..4)).map(|_| (child(rng), child(rng))).collect()),
        23 => {
            let kind = rng.u8(..if depth == 0 { 21 } else { 24 });
            let item = |rng: &mut Rng| random_value(rng, kind, depth.saturating_sub(1));
            let plain =
                array(item(rng).value_type(), (0..rng.u8(..4)).map(|_| item(rng)).collect());
            (0..rng.u8(..3)).fold(plain, |array, _| array.described_by(child(rng))).into()
        }
        _ => Value::described(child(rng), child(rng)),
    }
}

#[test]
fn random_values_round_trip_and_every_prefix_is_truncated() {
    let mut rng = Rng::with_seed(1);
    for round in 0..5000_u32 {
        let value = random_value(&mut rng, (round % 25) as u8, 3);
        let bytes = value.encode_to_vec();
        assert_eq!(Value::decode(&bytes), Ok(value));
        assert_eq!(skip_value(&bytes), Ok(bytes.len()));
        let prefix = &bytes[..rng.usize(..bytes.len())];
        assert_eq!(skip_value(prefix), Err(DecodeError::Truncated));
        assert_eq!(Value::decode(prefix), Err(DecodeError::Truncated));
    }
}

#[test]
fn nesting_stops_at_64_levels() {
    let deepest = nested_lists(64).encode_to_vec();
    assert!(Value::decode(&deepest).is_ok() && skip_value(&deepest).is_ok());

    let arrays = (0..65).fold(Value::Null, |item, _| array(item.value_type(), vec![item]).into());
    let descriptors = vec![0; 100_000];
    for bytes in [nested_lists(65).encode_to_vec(), arrays.encode_to_vec(), descriptors] {
        assert_eq!(Value::decode(&bytes), Err(DecodeError::TooDeep));
        assert_eq!(skip_value(&bytes), Err(DecodeError::TooDeep));
    }
}

#[test]
fn values_are_counted_at_every_level() {
    // A null, then a list of a map of one entry and an array of 255 zeros that take no bytes.
    assert_eq!(count_values(&hex("40 c0 0a 02 c1 03 02 41 42 e0 02 ff 43")), Ok(261));
    assert_eq!(count_values(&hex("40 c0 0a")), Err(DecodeError::Truncated));
}

#[test]
fn declared_sizes_and_counts_are_not_trusted() {
    for text in [
        "b0 ffffffff 00",
        "d0 ffffffff ffffffff 40",
        "d0 00000005 ffffffff 40",
        "f0 00000005 ffffffff 98",
        "c0 03 01 40 40",
        "c0 00",
        "c1 02 01 40",
        "99",
    ] {
        assert!(Value::decode(&hex(text)).is_err() && skip_value(&hex(text)).is_err(), "{text}");
    }
    assert!(Value::decode(&hex("a1 01 ff")).is_err());
    assert!(Value::decode(&hex("73 0000d800")).is_err());
}

#[test]
fn elements_of_zero_width_cannot_amplify_the_input() {
    let four_billion_nulls = hex("f0 00000005 ffffffff 40");
    assert_eq!(skip_value(&four_billion_nulls), Ok(10));
    assert!(Value::decode(&four_billion_nulls).is_err());

    let many_modest_arrays = [hex("c0 f1 3c"), hex("e0 02 ff 40").repeat(60)].concat();
    assert!(skip_value(&many_modest_arrays).is_ok());
    assert!(Value::decode(&many_modest_arrays).is_err());
}

#[test]
fn an_array_holds_one_type() {
    assert_eq!(Array::new(ValueType::Int, vec![1.into(), "x".into()]), None);
    assert_eq!(Array::new(ValueType::Described, vec![]), None);
}
