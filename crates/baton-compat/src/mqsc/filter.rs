//! Generic names, and WHERE.

use std::cmp::Ordering;

use super::answer::SYNTAX;
use super::catalogue::attribute::{Mistake, is_among, items};

const OPERATORS: &str = "EQ|NE|LT|LE|GT|GE|LK|NL|CT|EX|CTG|EXG";
/// A default queue has none until it is defined.
const DATES: &str = "CRDATE|CRTIME|ALTDATE|ALTTIME";

pub struct Filter {
    pub keyword: String,
    operator: String,
    operand: String,
}

/// Whether a name is that one, or begins as a generic name does.
pub fn is_named(generic: &str, name: &str) -> bool {
    generic.strip_suffix('*').map_or(generic == name, |stem| name.starts_with(stem))
}

impl Filter {
    pub fn parse(words: &[String], known: &[&str]) -> Result<Self, Mistake> {
        let [keyword, operator, operand] = words else {
            return Err((SYNTAX, "WHERE takes an attribute, an operator and a value".to_owned()));
        };
        let keyword = if keyword == "TARGQ" { "TARGET" } else { keyword };
        if !known.contains(&keyword) {
            Err((SYNTAX, format!("WHERE cannot test {keyword:.64}, which is not displayed")))
        } else if !is_among(OPERATORS, operator) {
            Err((SYNTAX, format!("the operators are {}", OPERATORS.replace('|', ", "))))
        } else {
            let (operator, operand) = (operator.clone(), operand.clone());
            Ok(Self { keyword: keyword.to_owned(), operator, operand })
        }
    }

    pub fn passes(&self, value: &str) -> bool {
        let operand = self.operand.as_str();
        let order = match (value.parse::<i128>(), operand.parse::<i128>()) {
            (Ok(ours), Ok(theirs)) => Some(ours.cmp(&theirs)),
            // What is not measured is neither more nor less than a number.
            (Err(_), Ok(_)) if value.is_empty() => None,
            _ if value.is_empty() && !operand.is_empty() && is_among(DATES, &self.keyword) => None,
            _ => Some(value.cmp(operand)),
        };
        match self.operator.as_str() {
            "EQ" => order.is_some_and(Ordering::is_eq),
            "NE" => order.is_none_or(Ordering::is_ne),
            "LT" => order.is_some_and(Ordering::is_lt),
            "LE" => order.is_some_and(Ordering::is_le),
            "GT" => order.is_some_and(Ordering::is_gt),
            "GE" => order.is_some_and(Ordering::is_ge),
            "LK" => is_named(operand, value),
            "NL" => !is_named(operand, value),
            "CT" => items(value).any(|it| it == operand),
            "EX" => items(value).all(|it| it != operand),
            "CTG" => items(value).any(|it| is_named(operand, it)),
            _ => !items(value).any(|it| is_named(operand, it)),
        }
    }
}
