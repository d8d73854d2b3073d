//! The grammar, by recursive descent, with the type checks that literals allow.
//!
//! A run of `AND`s, `OR`s or arithmetic is one flat node, so the tree is no deeper than the
//! nesting limit and nothing that walks it can overflow the stack.

use std::collections::BTreeSet;

use super::lexer::{Token, tokens};
use super::like::Pattern;
use super::{Field, MAX_SELECTOR_DEPTH, Mistake, Operand};

pub enum Expression {
    Literal(Operand<'static>),
    Field(Field),
    Not(Box<Self>),
    All(Vec<Self>),
    Any(Vec<Self>),
    /// Left to right.
    Arithmetic(Box<Self>, Vec<(Operator, Self)>),
    Compare(Box<[Self; 2]>, Comparison),
    /// The value, then its bounds. `true` for `NOT BETWEEN`.
    Between(Box<[Self; 3]>, bool),
    /// `true` for `NOT IN`. Both are false of a value that is not a string.
    In(Box<Self>, BTreeSet<String>, bool),
    Like(Box<Self>, Pattern, bool),
    IsNull(Box<Self>),
}

#[derive(Clone, Copy)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

const SUMS: [(&str, Operator); 2] = [("+", Operator::Add), ("-", Operator::Subtract)];
const PRODUCTS: [(&str, Operator); 2] = [("*", Operator::Multiply), ("/", Operator::Divide)];
const COMPARISONS: [(&str, Comparison); 6] = [
    ("=", Comparison::Equal),
    ("<>", Comparison::NotEqual),
    ("<", Comparison::Less),
    ("<=", Comparison::LessOrEqual),
    (">", Comparison::Greater),
    (">=", Comparison::GreaterOrEqual),
];

const CONDITION: &str = "a condition";
const NUMBER: &str = "a number";
const STRING: &str = "a string";

impl Expression {
    /// Its type, unless that depends on the message.
    fn kind(&self) -> Option<&'static str> {
        match self {
            Self::Field(_) | Self::Literal(Operand::Null) => None,
            Self::Literal(Operand::Text(_)) => Some(STRING),
            Self::Literal(Operand::Exact(_) | Operand::Approximate(_)) | Self::Arithmetic(..) => {
                Some(NUMBER)
            }
            _ => Some(CONDITION),
        }
    }

    fn expect(self, wanted: &str, offset: usize) -> Parsed {
        match self.kind() {
            Some(found) if found != wanted => {
                Err((offset, format!("expected {wanted}, not {found}")))
            }
            _ => Ok(self),
        }
    }

    fn negated_if(self, negated: bool) -> Self {
        if negated { Self::Not(Box::new(self)) } else { self }
    }
}

type Parsed = Result<Expression, Mistake>;

struct Parser {
    /// Reversed, so that the next is the last.
    tokens: Vec<(usize, Token)>,
    depth: usize,
}

pub fn parse(text: &str) -> Parsed {
    let mut parser = Parser { tokens: tokens(text)?.into_iter().rev().collect(), depth: 0 };
    if parser.peek() == &Token::End {
        return Ok(Expression::Literal(Operand::Bool(true)));
    }
    let condition = parser.typed(CONDITION, Parser::any)?;
    match parser.peek() {
        Token::End => Ok(condition),
        _ => Err(parser.expected("AND, OR or the end")),
    }
}

impl Parser {
    fn offset(&self) -> usize {
        self.tokens.last().map_or(0, |(offset, _)| *offset)
    }

    fn peek(&self) -> &Token {
        self.tokens.last().map_or(&Token::End, |(_, token)| token)
    }

    fn take(&mut self, symbol: &'static str) -> bool {
        self.tokens.pop_if(|(_, token)| *token == Token::Symbol(symbol)).is_some()
    }

    fn take_any<T: Copy>(&mut self, choices: &[(&'static str, T)]) -> Option<T> {
        choices.iter().find(|(symbol, _)| self.take(symbol)).map(|(_, meaning)| *meaning)
    }

    fn require(&mut self, symbol: &'static str) -> Result<(), Mistake> {
        if self.take(symbol) { Ok(()) } else { Err(self.expected(symbol)) }
    }

    fn expected(&self, wanted: &str) -> Mistake {
        let found = match self.peek() {
            Token::Symbol(symbol) => (*symbol).to_owned(),
            Token::Identifier(name) => format!("{name:.40}"),
            Token::Literal(_) => "a literal".to_owned(),
            Token::End => "the end".to_owned(),
        };
        (self.offset(), format!("expected {wanted}, but found {found}"))
    }

    fn typed(&mut self, kind: &str, rule: fn(&mut Self) -> Parsed) -> Parsed {
        let offset = self.offset();
        rule(self)?.expect(kind, offset)
    }

    fn nested(&mut self, rule: impl FnOnce(&mut Self) -> Parsed) -> Parsed {
        if self.depth == MAX_SELECTOR_DEPTH {
            return Err((
                self.offset(),
                format!("it nests deeper than {MAX_SELECTOR_DEPTH} levels"),
            ));
        }
        self.depth += 1;
        rule(self).inspect(|_| self.depth -= 1)
    }

    fn any(&mut self) -> Parsed {
        self.joined("OR", Self::all, Expression::Any)
    }

    fn all(&mut self) -> Parsed {
        self.joined("AND", Self::negation, Expression::All)
    }

    fn joined(
        &mut self,
        keyword: &'static str,
        rule: fn(&mut Self) -> Parsed,
        join: fn(Vec<Expression>) -> Expression,
    ) -> Parsed {
        let (offset, first) = (self.offset(), rule(self)?);
        if self.peek() != &Token::Symbol(keyword) {
            return Ok(first);
        }
        let mut parts = vec![first.expect(CONDITION, offset)?];
        while self.take(keyword) {
            parts.push(self.typed(CONDITION, rule)?);
        }
        Ok(join(parts))
    }

    fn negation(&mut self) -> Parsed {
        if !self.take("NOT") {
            return self.predicate();
        }
        Ok(self.nested(|parser| parser.typed(CONDITION, Self::negation))?.negated_if(true))
    }

    fn predicate(&mut self) -> Parsed {
        let (offset, left) = (self.offset(), self.sum()?);
        if let Some(comparison) = self.take_any(&COMPARISONS) {
            let sides = match (comparison, left.kind()) {
                (Comparison::Equal | Comparison::NotEqual, None) => [left, self.sum()?],
                (Comparison::Equal | Comparison::NotEqual, Some(kind)) => {
                    [left, self.typed(kind, Self::sum)?]
                }
                _ => [left.expect(NUMBER, offset)?, self.typed(NUMBER, Self::sum)?],
            };
            return Ok(Expression::Compare(Box::new(sides), comparison));
        } else if self.take("IS") {
            let negated = self.take("NOT");
            self.require("NULL")?;
            return Ok(Expression::IsNull(Box::new(left)).negated_if(negated));
        }
        let negated = self.take("NOT");
        if self.take("BETWEEN") {
            let (value, low) = (left.expect(NUMBER, offset)?, self.typed(NUMBER, Self::sum)?);
            self.require("AND")?;
            Ok(Expression::Between(Box::new([value, low, self.typed(NUMBER, Self::sum)?]), negated))
        } else if self.take("IN") {
            Ok(Expression::In(Box::new(left.expect(STRING, offset)?), self.strings()?, negated))
        } else if self.take("LIKE") {
            Ok(Expression::Like(Box::new(left.expect(STRING, offset)?), self.pattern()?, negated))
        } else if negated {
            Err(self.expected("BETWEEN, IN or LIKE"))
        } else {
            Ok(left)
        }
    }

    fn string(&mut self) -> Result<String, Mistake> {
        let Token::Literal(Operand::Text(text)) = self.peek() else {
            return Err(self.expected("a string in single quotes"));
        };
        let text = text.to_string();
        self.tokens.pop();
        Ok(text)
    }

    fn strings(&mut self) -> Result<BTreeSet<String>, Mistake> {
        self.require("(")?;
        let mut strings = BTreeSet::from([self.string()?]);
        while self.take(",") {
            strings.insert(self.string()?);
        }
        self.require(")").map(|()| strings)
    }

    fn pattern(&mut self) -> Result<Pattern, Mistake> {
        let (offset, text) = (self.offset(), self.string()?);
        let mut escape = None;
        if self.take("ESCAPE") {
            let offset = self.offset();
            let character = self.string()?.parse();
            escape = Some(
                character.map_err(|_| (offset, "the escape must be one character".to_owned()))?,
            );
        }
        Pattern::new(&text, escape).map_err(|cause| (offset, cause))
    }

    fn sum(&mut self) -> Parsed {
        self.chain(&SUMS, Self::product)
    }

    fn product(&mut self) -> Parsed {
        self.chain(&PRODUCTS, Self::signed)
    }

    fn chain(
        &mut self,
        operators: &[(&'static str, Operator)],
        rule: fn(&mut Self) -> Parsed,
    ) -> Parsed {
        let (offset, first) = (self.offset(), rule(self)?);
        let mut rest = Vec::new();
        while let Some(operator) = self.take_any(operators) {
            rest.push((operator, self.typed(NUMBER, rule)?));
        }
        if rest.is_empty() {
            return Ok(first);
        }
        Ok(Expression::Arithmetic(Box::new(first.expect(NUMBER, offset)?), rest))
    }

    fn signed(&mut self) -> Parsed {
        let Some(sign) = self.take_any(&SUMS) else { return self.primary() };
        let value = self.nested(|parser| parser.typed(NUMBER, Self::signed))?;
        Ok(Expression::Arithmetic(
            Box::new(Expression::Literal(Operand::Exact(0))),
            vec![(sign, value)],
        ))
    }

    fn primary(&mut self) -> Parsed {
        if self.take("(") {
            let inner = self.nested(Self::any)?;
            return self.require(")").map(|()| inner);
        }
        let value = match self.peek() {
            Token::Literal(value) => Expression::Literal(value.clone()),
            Token::Identifier(name) => Expression::Field(Field::named(name)),
            Token::Symbol("NULL") => {
                return Err((self.offset(), "write IS NULL to test for NULL".to_owned()));
            }
            _ => return Err(self.expected("a name or a value")),
        };
        self.tokens.pop();
        Ok(value)
    }
}
