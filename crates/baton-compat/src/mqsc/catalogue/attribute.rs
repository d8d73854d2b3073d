//! One attribute: the values that it takes, and what it does here.

use crate::Verdict;
use crate::mqsc::answer::{BAD_VALUE, SYNTAX, TOO_LONG};
use crate::mqsc::words::quote;

/// MQ's largest number, which often stands for no limit.
pub const MOST: u64 = 999_999_999;

/// Words are separated by `|`.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    /// Of at most so many characters.
    Text(usize),
    /// In that range, or one of those words.
    Number(u64, u64, &'static str),
    Choice(&'static str),
    Choices(&'static str),
    /// Texts of at most so many characters each.
    List(usize),
    /// The keyword, or the same after `NO`. Either is its value.
    Flag,
    /// Never kept, shown or echoed.
    Secret,
    /// Only displayed.
    Status,
}

#[derive(Clone, Copy)]
pub struct Attribute {
    pub keyword: &'static str,
    pub form: Form,
    /// IBM's.
    pub default: &'static str,
    /// The letters of the kinds that have it; all of them if empty.
    pub holders: &'static str,
    pub has_effect: bool,
    /// Said of any value but the default.
    pub remark: Option<(Verdict, &'static str)>,
    /// Of another platform, so that it is displayed only once it is set.
    pub is_rare: bool,
}

const fn attribute(keyword: &'static str, form: Form, default: &'static str) -> Attribute {
    let (holders, has_effect, remark, is_rare) = ("", false, None, false);
    Attribute { keyword, form, default, holders, has_effect, remark, is_rare }
}

pub const fn text(keyword: &'static str, length: usize) -> Attribute {
    attribute(keyword, Form::Text(length), "")
}

pub const fn name(keyword: &'static str) -> Attribute {
    text(keyword, 48)
}

pub const fn number(keyword: &'static str, default: &'static str, from: u64, to: u64) -> Attribute {
    attribute(keyword, Form::Number(from, to, ""), default)
}

pub const fn count(keyword: &'static str, default: &'static str) -> Attribute {
    number(keyword, default, 0, MOST)
}

/// The word is its default.
pub const fn count_or(keyword: &'static str, word: &'static str) -> Attribute {
    attribute(keyword, Form::Number(0, MOST, word), word)
}

/// The first is its default.
pub const fn choice(keyword: &'static str, words: &'static str) -> Attribute {
    attribute(keyword, Form::Choice(words), first(words))
}

pub const fn choices(keyword: &'static str, words: &'static str) -> Attribute {
    attribute(keyword, Form::Choices(words), first(words))
}

pub const fn list(keyword: &'static str, length: usize) -> Attribute {
    attribute(keyword, Form::List(length), "")
}

pub const fn flag(keyword: &'static str, default: &'static str) -> Attribute {
    attribute(keyword, Form::Flag, default)
}

pub const fn secret(keyword: &'static str) -> Attribute {
    attribute(keyword, Form::Secret, "")
}

pub const fn status(keyword: &'static str) -> Attribute {
    attribute(keyword, Form::Status, "")
}

const fn first(words: &'static str) -> &'static str {
    let mut end = 0;
    while end < words.len() && words.as_bytes()[end] != b'|' {
        end += 1;
    }
    words.split_at(end).0
}

pub fn is_among(words: &str, word: &str) -> bool {
    !word.is_empty() && words.split('|').any(|it| it == word)
}

/// The items of a list's value.
pub fn items(value: &str) -> impl Iterator<Item = &str> {
    value.split(',').filter(|item| !item.is_empty())
}

/// The AMQ line, and the cause.
pub type Mistake = (&'static str, String);

impl Attribute {
    pub const fn of(self, holders: &'static str) -> Self {
        Self { holders, ..self }
    }

    pub const fn or(self, default: &'static str) -> Self {
        Self { default, ..self }
    }

    pub const fn acts(self) -> Self {
        Self { has_effect: true, ..self }
    }

    pub const fn differs(self, how: &'static str) -> Self {
        Self { remark: Some((Verdict::Differs, how)), ..self.acts() }
    }

    pub const fn fails_closed(self, how: &'static str) -> Self {
        Self { remark: Some((Verdict::FailsClosed, how)), ..self.acts() }
    }

    pub const fn unsupported(self, why: &'static str) -> Self {
        Self { remark: Some((Verdict::Unsupported, why)), ..self }
    }

    /// Says why it has no effect.
    pub const fn idle(self, why: &'static str) -> Self {
        Self { remark: Some((Verdict::WithoutEffect, why)), ..self }
    }

    pub const fn rare(self) -> Self {
        Self { is_rare: true, ..self }
    }

    pub fn is_kept(&self) -> bool {
        !matches!(self.form, Form::Secret | Form::Status)
    }

    pub fn is_called(&self, keyword: &str) -> bool {
        self.keyword == keyword
            || (self.form == Form::Flag && keyword.strip_prefix("NO") == Some(self.keyword))
            || (self.keyword, keyword) == ("TARGET", "TARGQ")
    }

    /// The value as it is kept, whatever its size.
    pub fn read(&self, keyword: &str, given: Option<&[String]>) -> Result<String, Mistake> {
        let wrong = |expected: String| Err((SYNTAX, format!("{keyword} {expected}")));
        let one_of = |words: &str| format!("takes {}", words.replace('|', ", "));
        let upper = |item: &String| item.to_ascii_uppercase();
        match (self.form, given) {
            (Form::Status, _) => wrong("can only be displayed".into()),
            (Form::Flag, None) => Ok(keyword.to_owned()),
            (Form::Flag, Some(_)) => wrong("takes no value".into()),
            (_, None) => wrong("needs a value in parentheses".into()),
            (Form::Text(_) | Form::Secret, Some(all @ ([] | [_]))) => Ok(all.concat()),
            (Form::Text(_) | Form::Secret, _) => {
                wrong("takes one value; one with blanks or commas needs quotes".into())
            }
            (Form::List(_), Some(all)) => Ok(Vec::from_iter(items(&all.join(","))).join(",")),
            (Form::Choice(words) | Form::Number(_, _, words), Some([it]))
                if is_among(words, &upper(it)) =>
            {
                Ok(upper(it))
            }
            (Form::Choices(words), Some(all @ [_, ..]))
                if all.iter().all(|it| is_among(words, &upper(it))) =>
            {
                Ok(upper(&all.join(",")))
            }
            (Form::Choice(words) | Form::Choices(words), _) => wrong(one_of(words)),
            (Form::Number(from, to, _), Some(all)) => match all.join(" ").parse::<u64>() {
                Ok(number) => Ok(number.to_string()),
                Err(_) => wrong(format!("takes a whole number from {from} to {to}")),
            },
        }
    }

    /// Whether MQ would take a value of that size.
    pub fn check_size(&self, value: &str) -> Result<(), Mistake> {
        let longest = match self.form {
            Form::List(_) => items(value).map(|it| it.chars().count()).max().unwrap_or(0),
            _ => value.chars().count(),
        };
        match self.form {
            Form::Text(most) | Form::List(most) if longest > most => {
                Err((TOO_LONG, format!("{} takes at most {most} characters", self.keyword)))
            }
            Form::Number(from, to, _) if value.parse().is_ok_and(|n| !(from..=to).contains(&n)) => {
                Err((BAD_VALUE, format!("{} takes {from} to {to}", self.keyword)))
            }
            _ => Ok(()),
        }
    }

    /// As a command gives it.
    pub fn written(&self, value: &str) -> String {
        let value = match self.form {
            Form::Flag => return value.to_owned(),
            Form::List(_) if !value.is_empty() => Vec::from_iter(items(value).map(quote)).join(","),
            Form::Text(_) | Form::List(_) => quote(value),
            _ => value.to_owned(),
        };
        format!("{}({value})", self.keyword)
    }
}
