//! A command's text as keywords, each with or without values in parentheses.

use super::answer::{Fault, Outcome, SYNTAX};

const SECRETS: [&str; 5] = ["PASSWORD", "LDAPPWD", "KEYRPWD", "INITKEY", "SSLKEYP"];
pub const HIDDEN: &str = "********";

#[derive(Debug)]
pub struct Word {
    pub keyword: String,
    /// In upper case unless quoted, and without trailing blanks.
    pub items: Option<Vec<String>>,
    /// Where it ends in the text.
    pub end: usize,
}

struct Scanner<'a> {
    text: &'a str,
    rest: &'a str,
}

fn is_blank(c: char) -> bool {
    c.is_whitespace() || c == ','
}

impl Scanner<'_> {
    fn position(&self) -> usize {
        self.text.len() - self.rest.len()
    }

    fn fault(&self, cause: &str) -> Fault {
        let next = self.rest.chars().next().map_or(0, char::len_utf8);
        Fault::syntax(SYNTAX, &self.text[..self.position() + next], cause)
    }

    /// Skips blanks, and then `wanted` if that is next.
    fn takes(&mut self, wanted: char) -> bool {
        self.rest = self.rest.trim_start_matches(is_blank);
        self.rest.strip_prefix(wanted).map(|rest| self.rest = rest).is_some()
    }

    fn bare(&mut self) -> Outcome<String> {
        let end = self.rest.find(|c| is_blank(c) || "()';".contains(c)).unwrap_or(self.rest.len());
        let (word, rest) = self.rest.split_at(end);
        self.rest = rest;
        match rest.chars().next() {
            _ if word.contains(['‘', '’', '“', '”', '（', '）']) => {
                Err(self.fault("quotes and parentheses must be the plain ASCII ones"))
            }
            Some('\'') => Err(self.fault("a quote must enclose a whole value, in parentheses")),
            None if word.is_empty() => Err(self.fault("a closing parenthesis is missing")),
            Some(c) if word.is_empty() => {
                Err(self
                    .fault(&format!("`{c}` is out of place; a value that has one needs quotes")))
            }
            _ => Ok(word.to_ascii_uppercase()),
        }
    }

    fn quoted(&mut self) -> Outcome<String> {
        let mut value = String::new();
        loop {
            let Some((part, rest)) = self.rest.split_once('\'') else {
                self.rest = "";
                return Err(self.fault("a closing quote is missing"));
            };
            value.push_str(part);
            self.rest = rest;
            match rest.strip_prefix('\'') {
                Some(rest) => self.rest = rest,
                None if rest.starts_with(|c| !is_blank(c) && c != ')') => {
                    return Err(self.fault("a quote within a value must be doubled"));
                }
                None => return Ok(value),
            }
            value.push('\'');
        }
    }

    fn items(&mut self) -> Outcome<Vec<String>> {
        let mut items = Vec::new();
        while !self.takes(')') {
            let item = if self.takes('\'') { self.quoted()? } else { self.bare()? };
            items.push(plain(&item));
        }
        Ok(items)
    }
}

pub fn split(text: &str) -> Outcome<Vec<Word>> {
    let (mut scanner, mut words) = (Scanner { text, rest: text }, Vec::new());
    while !scanner.takes(';') && !scanner.rest.is_empty() {
        let (keyword, end) = (scanner.bare()?, scanner.position());
        words.push(match scanner.takes('(') {
            true => Word { keyword, items: Some(scanner.items()?), end: scanner.position() },
            false => Word { keyword, items: None, end },
        });
    }
    match scanner.takes('*') || scanner.rest.is_empty() {
        true => Ok(words),
        false => Err(scanner.fault("a command after `;` needs a line of its own")),
    }
}

/// As MQSC can write it: on one line, and without the blanks that MQ pads values with.
pub fn plain(value: &str) -> String {
    value.replace(char::is_control, " ").trim_end().to_owned()
}

pub fn quote(value: &str) -> String {
    format!("'{}'", if value.is_empty() { " ".to_owned() } else { value.replace('\'', "''") })
}

/// For echoes and errors. It also takes text that does not parse.
pub fn without_secrets(text: &str) -> String {
    let upper = text.to_ascii_uppercase();
    let (mut shown, mut from) = (String::new(), 0);
    for (open, _) in text.match_indices('(') {
        let keyword = upper[..open].trim_end_matches(is_blank);
        if open < from || !SECRETS.iter().any(|secret| keyword.ends_with(secret)) {
            continue;
        }
        let (rest, mut is_quoted) = (&text[open + 1..], false);
        let close = rest.find(|c| {
            is_quoted ^= c == '\'';
            c == ')' && !is_quoted
        });
        let value = &rest[..close.unwrap_or(rest.len())];
        if value.contains(|c| c != ' ' && c != '\'') {
            shown.extend([&text[from..=open], HIDDEN]);
            from = open + 1 + value.len();
        }
    }
    shown + &text[from..]
}
