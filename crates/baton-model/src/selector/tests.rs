use super::like::Pattern;
use super::*;

fn read(field: &Field) -> Operand<'static> {
    match field {
        Field::Priority => Operand::Exact(4),
        Field::Property(name) => match &**name {
            "n" => Operand::Exact(10),
            "huge" => Operand::Exact(u64::MAX.into()),
            "x" => Operand::Approximate(2.5),
            "single" => Operand::Approximate(0.1_f32.into()),
            "s" | "trace-id" | "名" => Operand::Text("it's 50%".into()),
            "yes" => Operand::Bool(true),
            "uuid" => Operand::Opaque,
            _ => Operand::Null,
        },
        _ => Operand::Null,
    }
}

/// Unknown is what neither the selector nor its negation selects.
fn truth(text: &str) -> Option<bool> {
    let selects = |text: &str| Selector::parse(text).unwrap().matches(&|field| read(field));
    match (selects(text), selects(&format!("NOT ({text})"))) {
        (false, false) => None,
        (selected, _) => Some(selected),
    }
}

#[test]
fn true_conditions() {
    for text in [
        "n = 10 and JMSPriority = 4",
        "n = 10.0 AND x > 2 AND x <= 25e-1 AND single = 0.1f AND .5 < 1. AND n = 1E1d",
        "n = 012 AND n = 0xA AND n = 10L AND 0xFFFFFFFFFFFFFFFFL = -1",
        "-9223372036854775808 < 0 AND huge > 9223372036854775807",
        "2 + 3 * 4 = 14 AND (2 + 3) * 4 = 20 AND 10 - 2 - 3 = 5 AND 7 / 2 = 3 AND - -n = +10",
        "n BETWEEN 10 AND 5 + 5 AND x NOT BETWEEN 3 AND 4",
        "s = 'it''s 50%' AND s <> 'IT''S 50%' AND \"trace-id\" = 名",
        "s IN ('a', 'it''s 50%') AND s NOT IN ('a')",
        "s LIKE 'it_s%' AND s LIKE '%50!%' ESCAPE '!' AND s NOT LIKE 'it'",
        "missing IS NULL AND N IS NULL AND uuid IS NOT NULL",
        "yes AND yes = TRUE AND (n > 1) = yes AND NOT NOT yes",
        "TRUE OR FALSE AND FALSE",
        "missing = 1 OR n = 10",
    ] {
        assert_eq!(truth(text), Some(true), "{text}");
    }
    assert!(Selector::parse(" \n").unwrap().matches(&|field| read(field)));
}

#[test]
fn false_conditions() {
    for text in [
        "NOT n = 10 OR n > 10",
        "missing = 1 AND n = 9",
        "s = 10",
        "s <> 10",
        "s > 1",
        "n = '10'",
        "n LIKE '10'",
        "s >= \"trace-id\"",
        "uuid = uuid",
        "n BETWEEN 11 AND missing",
    ] {
        assert_eq!(truth(text), Some(false), "{text}");
    }
}

#[test]
fn unknown_conditions() {
    for text in [
        "missing",
        "n",
        "missing = missing",
        "missing <> 1",
        "missing + 1 > 0",
        "s + 1 > 0",
        "n / 0 = 1",
        "huge * huge * huge > 0",
        "missing NOT IN ('a')",
        "missing NOT LIKE 'a'",
        "missing NOT BETWEEN 1 AND 2",
        "missing = 1 OR n = 9",
        "missing = 1 AND n = 10",
    ] {
        assert_eq!(truth(text), None, "{text}");
    }
}

#[test]
fn a_mistake_is_reported_at_its_position() {
    for (text, position, cause) in [
        ("名 = 'open", 5, "closing '"),
        ("a != 1", 3, "write <>"),
        ("a == 1", 4, "but found ="),
        ("a = NULL", 5, "IS NULL"),
        ("a = 1 b", 7, "AND, OR or the end"),
        ("(a = 1", 7, "expected )"),
        ("a AND", 6, "but found the end"),
        ("a NOT 1", 7, "BETWEEN, IN or LIKE"),
        ("a IN (1)", 7, "single quotes"),
        ("a LIKE 'x' ESCAPE 'ab'", 19, "one character"),
        ("a LIKE 'x!' ESCAPE '!'", 8, "ends with its escape"),
        ("a > 'x'", 5, "expected a number, not a string"),
        ("a BETWEEN 'x' AND 'y'", 11, "expected a number"),
        ("1 + 2", 1, "expected a condition"),
        ("'a' = 1", 7, "expected a string"),
        ("a = 09", 5, "not a number"),
        ("a = 9223372036854775809", 5, "out of range"),
        ("like = 1", 1, "but found LIKE"),
    ] {
        let error = Selector::parse(text).unwrap_err();
        assert!(error.position == position && error.cause.contains(cause), "{text}: {error}");
    }
}

#[test]
fn depth_and_length_are_limited_but_long_lists_are_fine() {
    let nested = |depth| format!("{}yes{}", "(".repeat(depth), ")".repeat(depth));
    assert!(Selector::parse(&nested(MAX_SELECTOR_DEPTH)).is_ok());
    for text in [nested(MAX_SELECTOR_DEPTH + 1), "NOT ".repeat(8000), "-".repeat(30_000)] {
        assert!(Selector::parse(&text).unwrap_err().cause.contains("nests deeper"));
    }
    assert!(Selector::parse(&"é".repeat(MAX_SELECTOR_BYTES)).unwrap_err().cause.contains("longer"));
    assert_eq!(truth(&format!("{}yes", "n=1 OR ".repeat(4000))), Some(true));
    assert_eq!(truth(&format!("{}0 = 15000", "1+".repeat(15_000))), Some(true));
}

#[test]
fn every_short_pattern_matches_as_its_definition_says() {
    fn defined(pattern: &[u8], text: &[u8]) -> bool {
        match pattern.split_first() {
            None => text.is_empty(),
            Some((b'%', rest)) => (0..=text.len()).any(|skip| defined(rest, &text[skip..])),
            Some((c, rest)) => {
                !text.is_empty() && [text[0], b'_'].contains(c) && defined(rest, &text[1..])
            }
        }
    }
    let words = |alphabet: &str| {
        let mut all = vec![String::new()];
        for index in 0.. {
            if all[index].len() == 5 {
                break;
            }
            let longer: Vec<_> = alphabet.chars().map(|c| format!("{}{c}", all[index])).collect();
            all.extend(longer);
        }
        all
    };
    for pattern in words("ab_%") {
        let compiled = Pattern::new(&pattern, None).unwrap();
        for text in words("ab") {
            let expected = defined(pattern.as_bytes(), text.as_bytes());
            assert_eq!(compiled.matches(&text), expected, "{text:?} LIKE {pattern:?}");
        }
    }
}

#[test]
fn only_a_condition_that_demands_an_id_uses_the_index() {
    use crate::keys::{IdKey, id_key};
    let required = |text| Selector::parse(text).unwrap().required_id();
    assert_eq!(required("JMSMessageID = 'ID:1'"), Some(IdKey::Message(id_key("ID:1"))));
    assert_eq!(
        required("a > 1 AND ('x' = JMSCorrelationID)"),
        Some(IdKey::Correlation(id_key("x")))
    );
    for text in ["JMSMessageID <> 'x'", "JMSMessageID = 'x' OR a", "NOT JMSMessageID = 'x'"] {
        assert_eq!(required(text), None, "{text}");
    }
}

#[test]
fn a_number_is_neither_in_a_list_of_strings_nor_not_in_it() {
    let holds = |text| Selector::parse(text).unwrap().matches(&|_| Operand::Exact(0));
    assert!(!holds("n IN ('0') OR n NOT IN ('0') OR n LIKE '0' OR n NOT LIKE '0'"));
    assert!(holds("NOT (n IN ('0')) AND NOT (n NOT IN ('0'))"));
}
