//! Search filters (RFC 4515) with placeholders.
//!
//! A placeholder is filled in only after the text around it has been parsed, straight into the
//! encoded value. So nothing that a client sends is ever read as filter syntax.

use super::ber::{OCTETS, SEQUENCE, element};

const AND: u8 = 0xa0;
const OR: u8 = 0xa1;
const NOT: u8 = 0xa2;
const EQUAL: u8 = 0xa3;
const SUBSTRINGS: u8 = 0xa4;
const AT_LEAST: u8 = 0xa5;
const AT_MOST: u8 = 0xa6;
const PRESENT: u8 = 0x87;
const APPROXIMATE: u8 = 0xa8;
const EXTENSIBLE: u8 = 0xa9;

/// Each placeholder, such as `{user}`, and its value.
pub type Values<'a> = [(&'a str, &'a str)];

/// `None` if the template is not a filter, whatever the values are.
pub fn encode(template: &str, values: &Values) -> Option<Vec<u8>> {
    let (encoded, rest) = filter(template, values)?;
    rest.is_empty().then_some(encoded)
}

fn filter<'a>(text: &'a str, values: &Values) -> Option<(Vec<u8>, &'a str)> {
    let text = text.strip_prefix('(')?;
    let tag = match text.bytes().next()? {
        b'&' => AND,
        b'|' => OR,
        b'!' => NOT,
        _ => {
            let (item, rest) = text.split_once(')')?;
            return Some((comparison(item, values)?, rest));
        }
    };
    let (mut operands, mut rest) = filter(&text[1..], values)?;
    while tag != NOT && rest.starts_with('(') {
        let (operand, after) = filter(rest, values)?;
        operands.extend(operand);
        rest = after;
    }
    Some((element(tag, operands), rest.strip_prefix(')')?))
}

fn comparison(item: &str, values: &Values) -> Option<Vec<u8>> {
    let (left, right) = item.split_once('=')?;
    if let Some(left) = left.strip_suffix(':') {
        return extensible(left, &value(right, values)?);
    }
    let operators = [('>', AT_LEAST), ('<', AT_MOST), ('~', APPROXIMATE)];
    let operator = operators.iter().find_map(|&(sign, tag)| Some((left.strip_suffix(sign)?, tag)));
    let (attribute, tag) = operator.unwrap_or((left, EQUAL));
    let attribute = name(attribute)?;
    let (tag, operand) = match (tag, right) {
        (EQUAL, "*") => return Some(element(PRESENT, attribute)),
        (EQUAL, _) if right.contains('*') => (SUBSTRINGS, substrings(right, values)?),
        _ => (tag, element(OCTETS, value(right, values)?)),
    };
    Some(element(tag, [element(OCTETS, attribute), operand].concat()))
}

fn substrings(pattern: &str, values: &Values) -> Option<Vec<u8>> {
    let [initial, any, last] = [0x80, 0x81, 0x82];
    let stars = pattern.matches('*').count();
    let mut parts = Vec::new();
    for (at, part) in pattern.split('*').enumerate().filter(|(_, part)| !part.is_empty()) {
        let tag = match at {
            0 => initial,
            _ if at == stars => last,
            _ => any,
        };
        parts.extend(element(tag, value(part, values)?));
    }
    (!parts.is_empty()).then(|| element(SEQUENCE, parts))
}

/// `left` is `[attribute][:dn][:rule]`.
fn extensible(left: &str, value: &[u8]) -> Option<Vec<u8>> {
    let [rule_tag, attribute_tag, value_tag, dn_tag] = [0x81, 0x82, 0x83, 0x84];
    let mut parts = left.split(':').peekable();
    let attribute = parts.next().filter(|it| !it.is_empty());
    let searches_dn = parts.next_if(|it| it.eq_ignore_ascii_case("dn")).is_some();
    let rule = parts.next();
    if parts.next().is_some() || attribute.or(rule).is_none() {
        return None;
    }
    let mut content = Vec::new();
    for (tag, text) in [(rule_tag, rule), (attribute_tag, attribute)] {
        if let Some(text) = text {
            content.extend(element(tag, name(text)?));
        }
    }
    content.extend(element(value_tag, value));
    if searches_dn {
        content.extend(element(dn_tag, [0xff]));
    }
    Some(element(EXTENSIBLE, content))
}

pub fn name(text: &str) -> Option<&str> {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-.;".contains(&byte);
    (!text.is_empty() && text.bytes().all(is_allowed)).then_some(text)
}

fn value(mut text: &str, values: &Values) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    while let Some(at) = text.find(['\\', '{', '(', '*']) {
        let (literal, special) = text.split_at(at);
        bytes.extend(literal.as_bytes());
        if let Some(escaped) = special.strip_prefix('\\') {
            let (digits, rest) = escaped.split_at_checked(2)?;
            bytes.push(u8::from_str_radix(digits, 16).ok()?);
            text = rest;
        } else {
            let (placeholder, filling) = values.iter().find(|(it, _)| special.starts_with(it))?;
            bytes.extend(filling.as_bytes());
            text = &special[placeholder.len()..];
        }
    }
    bytes.extend(text.as_bytes());
    Some(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_of_filter_is_encoded() {
        let cases: [(&str, &[u8]); 8] = [
            (r"(a=\2a{user}!)", b"\xa3\x0a\x04\x01a\x04\x05*ann!"),
            ("(a=*)", b"\x87\x01a"),
            ("(a>=1)", b"\xa5\x06\x04\x01a\x04\x011"),
            ("(a=b*c*d)", b"\xa4\x0e\x04\x01a\x30\x09\x80\x01b\x81\x01c\x82\x01d"),
            ("(a=*c*)", b"\xa4\x08\x04\x01a\x30\x03\x81\x01c"),
            ("(a:1.2:=b)", b"\xa9\x0b\x81\x031.2\x82\x01a\x83\x01b"),
            ("(a:dn:=b)", b"\xa9\x09\x82\x01a\x83\x01b\x84\x01\xff"),
            ("(&(a=*)(!(|(b=*))))", b"\xa0\x0a\x87\x01a\xa2\x05\xa1\x03\x87\x01b"),
        ];
        for (template, encoded) in cases {
            assert_eq!(encode(template, &[("{user}", "ann")]).unwrap(), encoded, "{template}");
        }
    }

    #[test]
    fn a_value_is_never_syntax() {
        for user in ["*", "a)(uid=*", r"\2a", "{dn}", "a\0"] {
            let literal = element(EQUAL, [element(OCTETS, "uid"), element(OCTETS, user)].concat());
            assert_eq!(encode("(uid={user})", &[("{user}", user), ("{dn}", "x")]), Some(literal));
        }
    }

    #[test]
    fn a_malformed_template_is_refused() {
        let templates =
            r"a=b (a=b (a=b)) (=b) (&) (!(a=b)(c=d)) (a=\2) (a={usr}) ({user}=b) (a=**) (:=b)";
        for template in templates.split(' ') {
            assert_eq!(encode(template, &[("{user}", "ann")]), None, "{template}");
        }
    }
}
