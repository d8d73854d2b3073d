//! Evaluation, in SQL's three-valued logic: `None` is "unknown".

use std::borrow::Cow;
use std::cmp::Ordering;

use super::parser::{Comparison, Expression, Operator};
use super::{Field, Operand};

type Truth = Option<bool>;

/// `decisive` is the value that settles the matter: `false` for AND, `true` for OR.
fn combine(decisive: bool, parts: impl Iterator<Item = Truth>) -> Truth {
    let mut result = Some(!decisive);
    for part in parts {
        match part {
            Some(value) if value == decisive => return part,
            Some(_) => {}
            None => result = None,
        }
    }
    result
}

impl Expression {
    pub fn truth<'a>(&'a self, read: &impl Fn(&Field) -> Operand<'a>) -> Truth {
        let text = |value: &'a Self, test: &dyn Fn(&str) -> bool| match value.value(read) {
            Operand::Null => None,
            Operand::Text(text) => Some(test(&text)),
            _ => Some(false),
        };
        match self {
            Self::Not(inner) => inner.truth(read).map(|truth| !truth),
            Self::All(parts) => combine(false, parts.iter().map(|part| part.truth(read))),
            Self::Any(parts) => combine(true, parts.iter().map(|part| part.truth(read))),
            Self::Compare(sides, how) => {
                compare(&sides[0].value(read), *how, &sides[1].value(read))
            }
            Self::Between(parts, negated) => {
                let [value, low, high] = parts.each_ref().map(|part| part.value(read));
                let tests = match negated {
                    true => [(Comparison::Less, low), (Comparison::Greater, high)],
                    false => [(Comparison::GreaterOrEqual, low), (Comparison::LessOrEqual, high)],
                };
                combine(*negated, tests.iter().map(|(how, bound)| compare(&value, *how, bound)))
            }
            Self::In(value, strings, not) => text(value, &|text| strings.contains(text) != *not),
            Self::Like(value, pattern, not) => text(value, &|text| pattern.matches(text) != *not),
            Self::IsNull(value) => Some(value.value(read) == Operand::Null),
            Self::Literal(_) | Self::Field(_) | Self::Arithmetic(..) => match self.value(read) {
                Operand::Bool(truth) => Some(truth),
                _ => None,
            },
        }
    }

    fn value<'a>(&'a self, read: &impl Fn(&Field) -> Operand<'a>) -> Operand<'a> {
        match self {
            Self::Literal(Operand::Text(text)) => Operand::Text(Cow::Borrowed(text)),
            Self::Literal(value) => value.clone(),
            Self::Field(field) => read(field),
            Self::Arithmetic(first, rest) => {
                rest.iter().fold(first.value(read), |left, (operator, right)| {
                    calculate(&left, *operator, &right.value(read)).unwrap_or(Operand::Null)
                })
            }
            _ => self.truth(read).map_or(Operand::Null, Operand::Bool),
        }
    }
}

fn approximate(value: &Operand<'_>) -> Option<f64> {
    match value {
        Operand::Exact(number) => Some(*number as f64),
        Operand::Approximate(number) => Some(*number),
        _ => None,
    }
}

/// Unknown unless both are numbers, and for an exact division by zero or overflow.
fn calculate(
    left: &Operand<'_>,
    operator: Operator,
    right: &Operand<'_>,
) -> Option<Operand<'static>> {
    if let (Operand::Exact(left), Operand::Exact(right)) = (left, right) {
        return match operator {
            Operator::Add => left.checked_add(*right),
            Operator::Subtract => left.checked_sub(*right),
            Operator::Multiply => left.checked_mul(*right),
            Operator::Divide => left.checked_div(*right),
        }
        .map(Operand::Exact);
    }
    let (left, right) = (approximate(left)?, approximate(right)?);
    Some(Operand::Approximate(match operator {
        Operator::Add => left + right,
        Operator::Subtract => left - right,
        Operator::Multiply => left * right,
        Operator::Divide => left / right,
    }))
}

/// JMS makes any comparison of unlike types false, `<>` included.
fn compare(left: &Operand<'_>, how: Comparison, right: &Operand<'_>) -> Truth {
    let is_equality = matches!(how, Comparison::Equal | Comparison::NotEqual);
    let order = match (left, right) {
        (Operand::Null, _) | (_, Operand::Null) => return None,
        (Operand::Exact(left), Operand::Exact(right)) => Some(left.cmp(right)),
        (Operand::Text(left), Operand::Text(right)) if is_equality => Some(left.cmp(right)),
        (Operand::Bool(left), Operand::Bool(right)) if is_equality => Some(left.cmp(right)),
        _ => match approximate(left).zip(approximate(right)) {
            Some((left, right)) => left.partial_cmp(&right),
            None => return Some(false),
        },
    };
    Some(match how {
        Comparison::Equal => order.is_some_and(Ordering::is_eq),
        Comparison::NotEqual => order.is_none_or(Ordering::is_ne),
        Comparison::Less => order.is_some_and(Ordering::is_lt),
        Comparison::LessOrEqual => order.is_some_and(Ordering::is_le),
        Comparison::Greater => order.is_some_and(Ordering::is_gt),
        Comparison::GreaterOrEqual => order.is_some_and(Ordering::is_ge),
    })
}
