//! Generic profiles, which stand for many objects' names.

use std::cmp::Reverse;
use std::collections::BTreeSet;

pub fn is_generic(profile: &str) -> bool {
    profile.contains(['*', '?'])
}

/// What every name that an authority record's profile matches begins with.
pub fn stem(profile: &str) -> &str {
    let length = profile.bytes().position(|it| it == b'*' || it == b'?').unwrap_or(profile.len());
    profile[..length].trim_end_matches('.')
}

/// The names that it matches, without a look at those that lack its stem.
pub fn matching<'a>(
    profile: &'a str,
    names: &'a BTreeSet<String>,
) -> impl Iterator<Item = &'a String> {
    let near =
        names.range(stem(profile).to_owned()..).take_while(|it| it.starts_with(stem(profile)));
    near.filter(|it| matches(profile, it))
}

/// `*` stands for any text and `?` for one character.
pub fn glob(pattern: &str, text: &str) -> bool {
    if !is_generic(pattern) {
        return pattern == text;
    }
    let (pattern, text): (Vec<char>, Vec<char>) =
        (pattern.chars().collect(), text.chars().collect());
    let (mut ours, mut theirs, mut star) = (0, 0, None);
    while theirs < text.len() {
        match (pattern.get(ours), star) {
            (Some('*'), _) => (star, ours) = (Some((ours, theirs)), ours + 1),
            (Some(c), _) if *c == '?' || *c == text[theirs] => {
                (ours, theirs) = (ours + 1, theirs + 1)
            }
            (_, Some((at, from))) => {
                (star, ours, theirs) = (Some((at, from + 1)), at + 1, from + 1)
            }
            (_, None) => return false,
        }
    }
    pattern[ours..].iter().all(|c| *c == '*')
}

/// In an authority record, `*` stays within a qualifier, and `**` is any number of them.
pub fn matches(profile: &str, name: &str) -> bool {
    if !name.starts_with(stem(profile)) {
        return false;
    }
    let is_bounded = |qualifier: &&str| *qualifier != "**";
    let (ours, theirs) = (profile.split('.'), name.split('.'));
    let (wanted, found) = (ours.clone().filter(is_bounded).count(), theirs.clone().count());
    let is_open = wanted < ours.clone().count();
    (found == wanted || (is_open && found > wanted))
        && ours.clone().take_while(is_bounded).zip(theirs.clone()).all(|(a, b)| glob(a, b))
        && ours.rev().take_while(is_bounded).zip(theirs.rev()).all(|(a, b)| glob(a, b))
}

/// Whether some name might match both. It errs towards yes.
pub fn may_overlap(a: &str, b: &str) -> bool {
    if !is_generic(b) {
        return matches(a, b);
    }
    let is_bounded = |(a, b): &(&str, &str)| *a != "**" && *b != "**";
    let may_agree = |(a, b): (&str, &str)| match (is_generic(a), is_generic(b)) {
        (true, true) => true,
        (_, false) => glob(a, b),
        (false, true) => glob(b, a),
    };
    a.split('.').zip(b.split('.')).take_while(is_bounded).all(may_agree)
        && a.rsplit('.').zip(b.rsplit('.')).take_while(is_bounded).all(may_agree)
}

/// The most specific sorts first. Profiles compare from the left, and a character beats `?`, which
/// beats `*`, which beats `**`.
pub fn precedence(profile: &str) -> (bool, Reverse<Vec<u8>>) {
    let rank = |c| match c {
        '\0' => 0,
        '*' => 1,
        '?' => 2,
        _ => 3,
    };
    (is_generic(profile), Reverse(profile.replace("**", "\0").chars().map(rank).collect()))
}

/// Baton's pattern for it, if there is one. That leaves out the name in which `**` stands for no
/// qualifier at all.
pub fn as_pattern(profile: &str) -> Option<String> {
    let last = profile.split('.').count() - 1;
    let is_plain = |it: &str| it.chars().all(|c| c.is_alphanumeric() || "_%-".contains(c));
    let level = |(number, qualifier)| match qualifier {
        "**" if number == last => Some(">"),
        "**" => Some("*.#"),
        "*" => Some("*"),
        other => is_plain(other).then_some(other),
    };
    profile.split('.').enumerate().map(level).collect::<Option<Vec<_>>>().map(|all| all.join("."))
}
