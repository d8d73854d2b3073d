//! What the word at the cursor could become.

use super::catalogue::Noun;
use super::catalogue::attribute::{Attribute, Form};
use super::{grammar, words};

/// Given the line up to the cursor: where its last word begins, and the keywords that begin so.
pub fn complete(line: &str) -> (usize, Vec<String>) {
    let start = line.rfind([' ', '\t', ',', '(', ')']).map_or(0, |at| at + 1);
    let (before, typed) = (&line[..start], line[start..].to_ascii_uppercase());
    let is_value = before.ends_with('(');
    let earlier = words::split(before.trim_end_matches('(')).unwrap_or_default();
    let earlier: Vec<&str> = earlier.iter().map(|it| it.keyword.as_str()).collect();
    let mut known: Vec<String> = match earlier[..] {
        [] if before.trim().is_empty() => owned(grammar::verbs().into_iter().chain(["END"])),
        [verb] => owned(grammar::objects_of(grammar::in_full(verb))),
        [verb, object, ref rest @ ..] => {
            let (verb, object) = (grammar::in_full(verb), grammar::in_full(object));
            match rest.last() {
                Some(keyword) if is_value => values(verb, object, keyword),
                _ if is_value => Vec::new(),
                _ => parameters(verb, object),
            }
        }
        _ => Vec::new(),
    };
    known.retain(|word| word.starts_with(&typed));
    known.sort_unstable();
    known.dedup();
    (start, known)
}

fn owned<'a>(words: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    words.into_iter().filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

fn attributes(verb: &str, object: &str) -> Vec<&'static Attribute> {
    let Some(production) = grammar::find(verb, object) else { return Vec::new() };
    let noun = Noun::of(object).filter(|_| matches!(verb, "DEFINE" | "ALTER"));
    let kinds = noun.into_iter().flat_map(Noun::kinds).filter(|kind| kind.object() == object);
    let own = kinds.flat_map(|kind| kind.attributes()).filter(|it| it.form != Form::Status);
    own.chain(production.options).collect()
}

fn type_keyword(verb: &str, object: &str) -> Option<(Noun, &'static str)> {
    let noun = Noun::of(object).filter(|_| matches!(verb, "DEFINE" | "ALTER"))?;
    Some((noun, noun.kinds().next()?.type_parameter()?.0))
}

fn parameters(verb: &str, object: &str) -> Vec<String> {
    let mut known = Vec::from_iter(type_keyword(verb, object).map(|it| format!("{}(", it.1)));
    for Attribute { keyword, form, .. } in attributes(verb, object) {
        match form {
            Form::Flag => known.extend([keyword.to_string(), format!("NO{keyword}")]),
            _ => known.push(format!("{keyword}(")),
        }
    }
    if verb == "DISPLAY" && grammar::find(verb, object).is_some() {
        known.extend(owned(grammar::displayable(object).into_iter().chain(["ALL", "WHERE("])));
    }
    known
}

fn values(verb: &str, object: &str, keyword: &str) -> Vec<String> {
    if let Some((noun, _)) = type_keyword(verb, object).filter(|it| it.1 == keyword) {
        return owned(noun.kinds().map(|kind| kind.subtype));
    }
    match attributes(verb, object).iter().find(|it| it.keyword == keyword).map(|it| it.form) {
        Some(Form::Choice(words) | Form::Choices(words) | Form::Number(_, _, words)) => {
            owned(words.split('|'))
        }
        _ if keyword == "WHERE" => owned(grammar::displayable(object)),
        _ => Vec::new(),
    }
}
