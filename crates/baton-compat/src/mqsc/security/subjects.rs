//! SSLPEER, as the parts that a certificate's subject must have.

/// MQ's names and Baton's, the one that decides precedence first. SERIALNUMBER is left out, since
/// to MQ it is the certificate's and no part of the subject.
#[rustfmt::skip]
const NAMES: [(&str, &str); 14] = [
    ("MAIL|E|EMAIL", "emailAddress"), ("CN", "CN"), ("UID|USERID", "UID"), ("T", "title"), ("OU", "OU"),
    ("DC", "DC"), ("O", "O"), ("STREET", "STREET"), ("L", "L"), ("ST|S|SP", "ST"), ("PC", "postalCode"),
    ("C", "C"), ("DNQ", "dnQualifier"), ("SN", "SN"),
];

/// Each part as it is written, but with the special characters of its value escaped.
fn split(peer: &str) -> Option<Vec<String>> {
    let (mut parts, mut is_quoted, mut chars) = (vec![String::new()], false, peer.chars());
    while let Some(c) = chars.next() {
        let literal = match c {
            '"' => {
                is_quoted = !is_quoted;
                continue;
            }
            ',' | ';' if !is_quoted => {
                parts.push(String::new());
                continue;
            }
            // A rule has no way to match a star itself.
            '\\' => chars.next().filter(|it| *it != '*')?,
            other => other,
        };
        let part = parts.last_mut()?;
        part.extend(",+\"\\<>;".contains(literal).then_some('\\').into_iter().chain([literal]));
    }
    (!is_quoted).then_some(parts)
}

/// Those that a rule can test, and whether that is all of them.
pub fn parts(peer: &str) -> (Vec<String>, bool) {
    let part = |text: &String| {
        let (name, value) = text.split_once('=')?;
        let is_it =
            |it: &&(&str, &str)| it.0.split('|').any(|it| it.eq_ignore_ascii_case(name.trim()));
        Some(format!("{}={}", NAMES.iter().find(is_it)?.1, value.trim()))
    };
    let Some(given) = split(peer) else { return (Vec::new(), false) };
    let given: Vec<_> = given.iter().filter(|it| !it.trim().is_empty()).collect();
    let known: Vec<_> = given.iter().filter_map(|it| part(it)).collect();
    let is_whole = known.len() == given.len();
    (known, is_whole)
}

/// The most specific sorts first: name by name, a whole value beats one with `*`, which beats none.
pub fn precedence(peer: &str) -> Vec<(u8, isize)> {
    let (parts, _) = parts(peer);
    let rank = |(_, name): &(&str, &str)| {
        let values: Vec<_> =
            parts.iter().filter_map(|it| it.strip_prefix(name)?.strip_prefix('=')).collect();
        let length = -(values.iter().map(|it| it.len()).sum::<usize>() as isize);
        match values.iter().any(|it| it.contains('*')) {
            _ if values.is_empty() => (2, 0),
            true => (1, length),
            false => (0, -(values.len() as isize)),
        }
    };
    NAMES.iter().map(rank).collect()
}
