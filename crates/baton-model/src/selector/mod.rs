//! JMS message selectors: a subset of SQL-92 conditions over headers and properties.
//!
//! ```
//! use baton_model::selector::{Field, Operand, Selector};
//!
//! let selector = Selector::parse("region IN ('EU', 'UK') AND amount > 100")?;
//! let matches = selector.matches(&|field: &Field| match field {
//!     Field::Property(name) if &**name == "region" => Operand::Text("EU".into()),
//!     Field::Property(name) if &**name == "amount" => Operand::Exact(250),
//!     _ => Operand::Null,
//! });
//! assert!(matches);
//! # Ok::<(), baton_model::selector::SyntaxError>(())
//! ```

mod evaluate;
mod field;
mod index;
mod lexer;
mod like;
mod parser;
#[cfg(test)]
mod tests;

use std::fmt;
use std::sync::Arc;

pub use field::{Field, Operand};
pub use index::SelectorIndex;
use parser::{Comparison, Expression};

use crate::keys::{IdKey, id_key};
use crate::{ReasonCode, Refusal};

/// The longest selector, in bytes.
pub(crate) const MAX_SELECTOR_BYTES: usize = 32 << 10;
/// How deeply parentheses, signs and `NOT` may nest.
pub(crate) const MAX_SELECTOR_DEPTH: usize = 64;

/// A parsed selector. It is cheap to clone, and equal to another with the same text.
#[derive(Clone)]
pub struct Selector(Arc<(String, Expression)>);

/// Why some text is not a selector.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SyntaxError {
    /// In characters, from 1.
    pub position: usize,
    pub cause: String,
}

/// A mistake at a byte offset.
type Mistake = (usize, String);

impl Selector {
    /// Text that is empty or blank selects everything, as in JMS.
    pub fn parse(text: &str) -> Result<Self, SyntaxError> {
        let parsed = match text.len() {
            ..=MAX_SELECTOR_BYTES => parser::parse(text),
            _ => Err((MAX_SELECTOR_BYTES, format!("it is longer than {MAX_SELECTOR_BYTES} bytes"))),
        };
        match parsed {
            Ok(expression) => Ok(Self(Arc::new((text.trim().to_owned(), expression)))),
            Err((offset, cause)) => {
                let before = text.char_indices().take_while(|(at, _)| *at < offset).count();
                Err(SyntaxError { position: before + 1, cause })
            }
        }
    }

    /// Whether the condition is true, rather than false or unknown, of the message that `read`
    /// reads. Only the fields that decide it are asked for.
    pub fn matches<'a>(&'a self, read: &impl Fn(&Field) -> Operand<'a>) -> bool {
        self.0.1.truth(read) == Some(true)
    }

    /// The message id or correlation id that every match has, if the condition demands one.
    pub fn required_id(&self) -> Option<IdKey> {
        required_id(&self.0.1)
    }

    pub fn as_str(&self) -> &str {
        &self.0.0
    }
}

fn required_id(condition: &Expression) -> Option<IdKey> {
    use Expression::Literal;
    let (field, id) = match condition {
        Expression::All(parts) => return parts.iter().find_map(required_id),
        Expression::Compare(sides, Comparison::Equal) => match &**sides {
            [Expression::Field(field), Literal(Operand::Text(id))]
            | [Literal(Operand::Text(id)), Expression::Field(field)] => (field, id),
            _ => return None,
        },
        _ => return None,
    };
    match field {
        Field::MessageId => Some(IdKey::Message(id_key(id))),
        Field::CorrelationId => Some(IdKey::Correlation(id_key(id))),
        _ => None,
    }
}

impl PartialEq for Selector {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

impl Eq for Selector {}

impl fmt::Debug for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Selector").field(&self.as_str()).finish()
    }
}

impl SyntaxError {
    /// As the refusal to open `object` with this selector.
    pub fn refusal(&self, object: &str) -> Refusal {
        Refusal::new(ReasonCode::SELECTOR_SYNTAX_ERROR, object, self.to_string())
    }
}

impl fmt::Display for SyntaxError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the selector is wrong at position {}: {}", self.position, self.cause)
    }
}

impl std::error::Error for SyntaxError {}
