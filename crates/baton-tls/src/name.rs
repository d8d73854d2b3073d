//! Distinguished names as text, by RFC 4514.

use std::fmt::Write;

use x509_parser::asn1_rs::{Tag, ToDer};
use x509_parser::x509::{AttributeTypeAndValue, RelativeDistinguishedName, X509Name};

/// The RFC's own, and the common others as `openssl x509 -subject -nameopt RFC2253` prints them.
const SHORT_NAMES: [(&str, &str); 22] = [
    ("2.5.4.3", "CN"),
    ("2.5.4.4", "SN"),
    ("2.5.4.5", "serialNumber"),
    ("2.5.4.6", "C"),
    ("2.5.4.7", "L"),
    ("2.5.4.8", "ST"),
    ("2.5.4.9", "STREET"),
    ("2.5.4.10", "O"),
    ("2.5.4.11", "OU"),
    ("2.5.4.12", "title"),
    ("2.5.4.13", "description"),
    ("2.5.4.15", "businessCategory"),
    ("2.5.4.17", "postalCode"),
    ("2.5.4.42", "GN"),
    ("2.5.4.46", "dnQualifier"),
    ("2.5.4.97", "organizationIdentifier"),
    ("1.3.6.1.4.1.311.60.2.1.1", "jurisdictionL"),
    ("1.3.6.1.4.1.311.60.2.1.2", "jurisdictionST"),
    ("1.3.6.1.4.1.311.60.2.1.3", "jurisdictionC"),
    ("0.9.2342.19200300.100.1.1", "UID"),
    ("0.9.2342.19200300.100.1.25", "DC"),
    ("1.2.840.113549.1.9.1", "emailAddress"),
];

/// The most specific part comes first. Values are escaped, so none can pass for another part.
pub fn to_text(name: &X509Name<'_>) -> String {
    let part_text =
        |part: &RelativeDistinguishedName<'_>| backwards(part.iter().map(attribute_text), "+");
    backwards(name.iter().map(part_text), ",")
}

fn backwards(texts: impl Iterator<Item = String>, between: &str) -> String {
    let mut texts = Vec::from_iter(texts);
    texts.reverse();
    texts.join(between)
}

/// The most specific one: a directory's names have several, as in `CN=app,CN=Users,DC=acme`.
pub fn common_name(name: &X509Name<'_>) -> Option<String> {
    name.iter_common_name().last().and_then(value_text)
}

fn attribute_text(attribute: &AttributeTypeAndValue<'_>) -> String {
    let oid = attribute.attr_type().to_id_string();
    let short = SHORT_NAMES.iter().find(|(known, _)| *known == oid).map(|(_, short)| *short);
    match (short, value_text(attribute)) {
        (Some(short), Some(value)) => format!("{short}={}", escape(&value)),
        _ => {
            let mut text = format!("{}=#", short.unwrap_or(&oid));
            for byte in attribute.attr_value().to_der_vec().unwrap_or_default() {
                let _ = write!(text, "{byte:02X}");
            }
            text
        }
    }
}

fn value_text(attribute: &AttributeTypeAndValue<'_>) -> Option<String> {
    let bytes = attribute.as_slice();
    match attribute.attr_value().tag() {
        Tag::BmpString => {
            let (units, []) = bytes.as_chunks() else { return None };
            char::decode_utf16(units.iter().copied().map(u16::from_be_bytes))
                .collect::<Result<_, _>>()
                .ok()
        }
        Tag::TeletexString => Some(bytes.iter().copied().map(char::from).collect()),
        _ => attribute.as_str().ok().map(str::to_owned),
    }
}

fn escape(value: &str) -> String {
    let mut escaped = String::new();
    for (at, c) in value.char_indices() {
        let is_at_edge = at == 0 || at + 1 == value.len();
        if c.is_control() {
            for byte in c.encode_utf8(&mut [0; 4]).bytes() {
                let _ = write!(escaped, "\\{byte:02X}");
            }
            continue;
        }
        if "\"+,;<>\\".contains(c) || c == ' ' && is_at_edge || c == '#' && at == 0 {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}

#[cfg(test)]
mod tests {
    use rcgen::{CertificateParams, DistinguishedName, DnType, DnValue, KeyPair};

    use crate::Certificate;

    fn named(parts: Vec<(DnType, DnValue)>) -> Certificate {
        let mut params = CertificateParams::default();
        params.distinguished_name = DistinguishedName::new();
        parts.into_iter().for_each(|(kind, value)| params.distinguished_name.push(kind, value));
        let made = params.self_signed(&KeyPair::generate().unwrap()).unwrap();
        Certificate::from_chain(std::slice::from_ref(made.der())).unwrap()
    }

    #[test]
    fn the_most_specific_part_comes_first() {
        let certificate = named(vec![
            (DnType::CustomDnType(vec![1, 2, 3]), "x".into()),
            (DnType::OrganizationName, DnValue::BmpString("Äcme".try_into().unwrap())),
            (DnType::CommonName, "app".into()),
        ]);
        assert_eq!(certificate.subject, "CN=app,O=Äcme,1.2.3=#0C0178");
        assert_eq!(certificate.common_name.as_deref(), Some("app"));
    }

    #[test]
    fn a_value_cannot_pass_for_another_part_or_another_line() {
        let subject = |name: &str| named(vec![(DnType::CommonName, name.into())]).subject;
        assert_eq!(subject("app,O=Acme"), r"CN=app\,O=Acme");
        assert_eq!(subject("#a+b\\\n\0 "), r"CN=\#a\+b\\\0A\00\ ");
    }
}
