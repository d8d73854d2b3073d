//! IBM's arguments: flags of one or more letters after one dash, with values apart or attached.

use std::ffi::OsString;
use std::fmt::Display;
use std::io::{self, Write};
use std::str::FromStr;

use baton_model::refusal::Printable;

use super::exit::{Ending, Exit};

/// Each list of flags reads like `"-q -p="`, where `=` marks one that takes a value.
pub struct Syntax {
    pub usage: &'static str,
    /// The exit status for wrong usage.
    pub misuse: u8,
    pub most_operands: usize,
    pub working: &'static str,
    /// Flags that may be left out without harm, each list with the reason.
    pub without_effect: &'static [(&'static str, &'static str)],
    /// Flags without which the command would do something else, each list with the remedy.
    pub refused: &'static [(&'static str, &'static str)],
}

pub struct Arguments {
    syntax: &'static Syntax,
    flags: Vec<(&'static str, String)>,
    pub operands: Vec<String>,
}

impl Syntax {
    pub fn parse(&'static self, words: Vec<OsString>) -> Ending<Arguments> {
        let words: Result<Vec<_>, _> = words.into_iter().map(OsString::into_string).collect();
        let mut words = words.map_err(|_| self.misused("an argument is not UTF-8"))?.into_iter();
        let mut found = Arguments { syntax: self, flags: Vec::new(), operands: Vec::new() };
        while let Some(word) = words.next() {
            if !word.starts_with('-') {
                found.operands.push(word);
                continue;
            }
            let flag = self.flag_of(&word)?;
            let name = flag.trim_end_matches('=');
            let reason_in = |lists: &[(&str, &'static str)]| {
                lists.iter().find(|(list, _)| list.split(' ').any(|it| it == flag)).map(|it| it.1)
            };
            if let Some(remedy) = reason_in(self.refused) {
                return Err(self.misused(format_args!("{name} is not supported: {remedy}")));
            }
            let value = match &word[name.len()..] {
                "" if flag != name => words.next(),
                attached => Some(attached.to_owned()),
            };
            let value = value.ok_or_else(|| self.misused(format_args!("{name} needs a value")))?;
            match reason_in(self.without_effect) {
                Some(reason) => self.note(format_args!("{name} has no effect: {reason}")),
                None => found.flags.push((name, value)),
            }
        }
        match found.operands.get(self.most_operands) {
            Some(extra) => Err(self.misused(format_args!("`{extra}` is one argument too many"))),
            None => Ok(found),
        }
    }

    /// The longest that fits, so that `-lf8` is not taken for `-l f8`.
    fn flag_of(&self, word: &str) -> Ending<&'static str> {
        let others = self.without_effect.iter().chain(self.refused).map(|(list, _)| *list);
        let all = others.chain([self.working]).flat_map(|list| list.split(' '));
        let fits = |flag: &&str| match flag.strip_suffix('=') {
            Some(name) => word.starts_with(name),
            None => word == *flag,
        };
        let flag = all.filter(fits).max_by_key(|flag| flag.trim_end_matches('=').len());
        flag.ok_or_else(|| match word {
            "-?" | "--help" => Exit::new(self.misuse, format_args!("Usage: {}", self.usage)),
            _ => self.misused(format_args!("{word} is not one of its flags")),
        })
    }

    fn command(&self) -> &'static str {
        self.usage.split(' ').next().unwrap_or_default()
    }

    pub fn misused(&self, cause: impl Display) -> Exit {
        Exit::new(self.misuse, format_args!("{}: {cause}.", self.command()))
            .with_line(format_args!("Usage: {}", self.usage))
    }

    pub fn note(&self, remark: impl Display) {
        let _ = writeln!(io::stderr(), "{}: {}.", self.command(), Printable(&remark.to_string()));
    }
}

impl Arguments {
    pub fn has(&self, flag: &str) -> bool {
        self.values(flag).next().is_some()
    }

    pub fn values(&self, flag: &str) -> impl Iterator<Item = &str> {
        self.flags.iter().filter(move |(name, _)| *name == flag).map(|(_, value)| value.as_str())
    }

    pub fn value(&self, flag: &str) -> Ending<Option<&str>> {
        match self.values(flag).count() {
            0 | 1 => Ok(self.values(flag).next()),
            _ => Err(self.syntax.misused(format_args!("{flag} is given more than once"))),
        }
    }

    pub fn number<T: FromStr>(&self, flag: &str) -> Ending<Option<T>> {
        let wrong = |_| self.syntax.misused(format_args!("{flag} takes a whole number in range"));
        self.value(flag)?.map(|text| text.parse().map_err(wrong)).transpose()
    }

    /// Which of these was given. They exclude each other.
    pub fn one_of(&self, flags: &[&'static str]) -> Ending<Option<&'static str>> {
        match Vec::from_iter(flags.iter().filter(|flag| self.has(flag)))[..] {
            [one, other, ..] => Err(self.syntax.misused(format_args!("give {one} or {other}"))),
            [only] => Ok(Some(only)),
            [] => Ok(None),
        }
    }

    pub fn manager(&self) -> Ending<&str> {
        let missing = || self.syntax.misused("the queue manager's name is missing");
        self.operands.first().map(String::as_str).ok_or_else(missing)
    }

    /// Tells of progress, unless `-z` asks for silence.
    pub fn say(&self, line: impl Display) {
        if !self.has("-z") {
            // The work goes on whether or not anyone reads of it.
            let _ = writeln!(io::stdout(), "{line}");
        }
    }
}
