//! Cutting a selector into tokens.

use super::{Mistake, Operand};

#[derive(Clone, Debug, PartialEq)]
pub enum Token {
    /// An operator or punctuation, or a keyword in upper case.
    Symbol(&'static str),
    Identifier(String),
    Literal(Operand<'static>),
    End,
}

const KEYWORDS: [&str; 9] = ["AND", "BETWEEN", "ESCAPE", "IN", "IS", "LIKE", "NOT", "NULL", "OR"];
/// Longer ones first.
const OPERATORS: [&str; 13] = ["<>", "<=", ">=", "<", ">", "=", "+", "-", "*", "/", "(", ")", ","];

/// Each token with its byte offset. The last is [`Token::End`].
pub fn tokens(text: &str) -> Result<Vec<(usize, Token)>, Mistake> {
    let mut tokens = Vec::new();
    let mut rest = text.trim_start();
    while let Some(first) = rest.chars().next() {
        let offset = text.len() - rest.len();
        let (token, length) = token(rest, first).map_err(|cause| (offset, cause))?;
        tokens.push((offset, token));
        rest = rest[length..].trim_start();
    }
    tokens.push((text.len(), Token::End));
    Ok(tokens)
}

fn is_identifier_part(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '$'
}

fn token(rest: &str, first: char) -> Result<(Token, usize), String> {
    let begins_number =
        rest.strip_prefix('.').unwrap_or(rest).starts_with(|c: char| c.is_ascii_digit());
    if begins_number {
        number(rest)
    } else if first == '\'' {
        quoted(rest, first)
            .map(|(text, length)| (Token::Literal(Operand::Text(text.into())), length))
    } else if first == '"' {
        // SQL's way to write a name that is no Java identifier, as many AMQP properties are not.
        quoted(rest, first).map(|(name, length)| (Token::Identifier(name), length))
    } else if is_identifier_part(first) {
        let word = &rest[..rest.find(|c| !is_identifier_part(c)).unwrap_or(rest.len())];
        let is = |known: &str| word.eq_ignore_ascii_case(known);
        let token = match KEYWORDS.into_iter().find(|keyword| is(keyword)) {
            Some(keyword) => Token::Symbol(keyword),
            None if is("TRUE") || is("FALSE") => Token::Literal(Operand::Bool(is("TRUE"))),
            None => Token::Identifier(word.to_owned()),
        };
        Ok((token, word.len()))
    } else if let Some(operator) = OPERATORS.into_iter().find(|known| rest.starts_with(known)) {
        Ok((Token::Symbol(operator), operator.len()))
    } else if rest.starts_with("!=") {
        Err("write <> for \"not equal\"".to_owned())
    } else {
        Err(format!("{first:?} has no meaning here"))
    }
}

/// A doubled quote stands for one.
fn quoted(rest: &str, quote: char) -> Result<(String, usize), String> {
    let (mut text, mut length) = (String::new(), 1);
    loop {
        let part =
            rest[length..].find(quote).ok_or_else(|| format!("the closing {quote} is missing"))?;
        text.push_str(&rest[length..length + part]);
        length += part + 1;
        if !rest[length..].starts_with(quote) {
            return Ok((text, length));
        }
        text.push(quote);
        length += 1;
    }
}

/// Java's literals: decimal, octal and hexadecimal integers, and floating point, with suffixes.
fn number(rest: &str) -> Result<(Token, usize), String> {
    let is_hex = rest.starts_with("0x") || rest.starts_with("0X");
    let mut previous = ' ';
    let ends = |c: char| {
        let signs_exponent = !is_hex && "+-".contains(c) && "eE".contains(previous);
        previous = c;
        !(is_identifier_part(c) || c == '.' || signs_exponent)
    };
    let word = &rest[..rest.find(ends).unwrap_or(rest.len())];
    let digits = word.strip_suffix(['l', 'L']).unwrap_or(word);
    // The minus sign is an operator, so the least long arrives here as 2^63.
    let exact = |digits, radix| u64::from_str_radix(digits, radix).ok().filter(|n| *n <= 1 << 63);
    let value = if is_hex {
        u64::from_str_radix(&digits[2..], 16)
            .ok()
            .map(|bits| Operand::Exact(bits.cast_signed().into()))
    } else if digits.bytes().all(|byte| byte.is_ascii_digit()) {
        exact(digits, if digits.starts_with('0') { 8 } else { 10 })
            .map(|n| Operand::Exact(n.into()))
    } else {
        let value = match word.strip_suffix(['f', 'F']) {
            Some(single) => single.parse::<f32>().map(f64::from),
            None => word.strip_suffix(['d', 'D']).unwrap_or(word).parse(),
        };
        value.ok().filter(|value| value.is_finite()).map(Operand::Approximate)
    };
    let value = value.ok_or_else(|| format!("{word:.40} is not a number, or is out of range"))?;
    Ok((Token::Literal(value), word.len()))
}
