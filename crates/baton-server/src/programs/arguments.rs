//! A program's arguments: splitting them, MQ's inserts, and the patterns that a host allows.

use baton_model::{ReasonCode, Refusal};
use serde::Deserialize;

pub const SERVER_PID: &str = "+MQ_SERVER_PID+";
pub const MQTMC2: &str = "+MQTMC2+";
const ANY_REST: &str = "**";

/// Splits at blanks, with POSIX quoting. Nothing is expanded or redirected.
pub fn words(attribute: &str, text: &str) -> Result<Vec<String>, Refusal> {
    shell_words::split(text).map_err(|_| {
        Refusal::new(ReasonCode::OPTIONS_ERROR, attribute, "it ends inside a quotation")
            .with_remedy("Close it.")
    })
}

/// Such as `+QMNAME+`, with their values.
#[derive(Clone, Default)]
pub struct Inserts(pub Vec<(&'static str, String)>);

impl Inserts {
    pub fn expand(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, (insert, value)| text.replace(insert, value))
    }
}

/// One list of arguments that a program may have.
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Pattern(Vec<String>);

impl TryFrom<String> for Pattern {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let words =
            shell_words::split(&text).map_err(|_| "the arguments end inside a quotation")?;
        let fixed = words.strip_suffix(&[ANY_REST.to_owned()]).unwrap_or(&words);
        match fixed.iter().any(|word| word.strip_suffix('*').unwrap_or(word).contains('*')) {
            true => Err("* may only end an argument, and ** may only be the last argument"),
            false => Ok(Self(words)),
        }
    }
}

impl Pattern {
    pub fn matches(&self, arguments: &[String], inserts: &Inserts) -> bool {
        all_fit(&self.0, arguments, inserts)
    }

    /// The same for the arguments on either side of an MQTMC2. Whoever forges a trigger message
    /// writes that, so only the host may say where it stands: after `sh -c` it would be a script.
    pub fn matches_around(&self, before: &[String], after: &[String]) -> bool {
        let fit = |words, arguments| all_fit(words, arguments, &Inserts::default());
        match self.0.iter().position(|word| word == MQTMC2) {
            Some(at) => fit(&self.0[..at], before) && fit(&self.0[at + 1..], after),
            None => {
                let is_open = self.0.last().is_some_and(|last| last == ANY_REST);
                fit(&self.0, before) && (is_open || after.is_empty())
            }
        }
    }
}

fn all_fit(words: &[String], arguments: &[String], inserts: &Inserts) -> bool {
    let (fixed, is_open) = match words.split_last() {
        Some((last, fixed)) if last == ANY_REST => (fixed, true),
        _ => (words, false),
    };
    let fits = |(word, argument): (&String, &String)| match word.strip_suffix('*') {
        Some(start) => argument.strip_prefix(&inserts.expand(start)).is_some_and(is_name),
        None => *argument == inserts.expand(word),
    };
    (arguments.len() == fixed.len() || (is_open && arguments.len() > fixed.len()))
        && fixed.iter().zip(arguments).all(fits)
}

/// It cannot pass for an option, a path, a URL or a script.
fn is_name(text: &str) -> bool {
    text.starts_with(char::is_alphanumeric)
        && text.chars().all(|c| c.is_alphanumeric() || "._-%".contains(c))
}
