//! A rules table's text, as entries of keywords and values.

use crate::messages::Fault;

const MAX_ENTRY_BYTES: usize = 8 << 10;

pub struct Entry {
    /// Where it begins.
    pub line: usize,
    /// Each keyword in upper case, and its value without quotes or trailing blanks.
    pub keywords: Vec<(String, String)>,
}

/// Joins continued lines, and skips comments.
pub fn entries(text: &str) -> impl Iterator<Item = Result<Entry, Fault>> {
    let is_significant =
        |line: &str| !line.trim().is_empty() && !line.trim_start().starts_with('*');
    let mut lines = (1..).zip(text.lines()).filter(move |(_, line)| is_significant(line));
    std::iter::from_fn(move || {
        let (line, first) = lines.next()?;
        let mut joined = first.trim_end().to_owned();
        while joined.ends_with(['+', '-']) {
            let skips_blanks = joined.pop() == Some('+');
            let Some((_, next)) = lines.next() else {
                return Some(Err(Fault::new(line, "the entry is continued, but no line follows")));
            };
            joined.push_str(if skips_blanks { next.trim() } else { next.trim_end() });
        }
        let keywords = split(&joined).map_err(|cause| Fault::new(line, cause));
        Some(keywords.map(|keywords| Entry { line, keywords }))
    })
}

fn split(mut rest: &str) -> Result<Vec<(String, String)>, String> {
    if rest.len() > MAX_ENTRY_BYTES {
        return Err(format!("the entry is longer than {MAX_ENTRY_BYTES} bytes"));
    }
    let mut keywords: Vec<(String, String)> = Vec::new();
    loop {
        rest = rest.trim_start_matches(|it: char| it.is_whitespace() || it == ',');
        if rest.is_empty() {
            return Ok(keywords);
        }
        let end = rest.find(|it: char| !it.is_ascii_alphabetic()).unwrap_or(rest.len());
        let keyword = rest[..end].to_ascii_uppercase();
        let inside = rest[end..].trim_start().strip_prefix('(').filter(|_| end > 0);
        let inside = inside.ok_or_else(|| format!("expected KEYWORD(value) at `{rest:.32}`"))?;
        let (value, after) =
            value(inside.trim_start()).map_err(|why| format!("{keyword:.16} {why}"))?;
        if keywords.iter().any(|(earlier, _)| *earlier == keyword) {
            return Err(format!("{keyword:.16} is given twice"));
        }
        keywords.push((keyword, value));
        rest = after;
    }
}

/// Gives the value, and what follows its closing parenthesis.
fn value(text: &str) -> Result<(String, &str), &'static str> {
    let (value, rest) = match text.strip_prefix('\'') {
        Some(quoted) => unquote(quoted).ok_or("has no closing quote")?,
        None => {
            let end = text.find(|it: char| it.is_whitespace() || "()',".contains(it));
            let (word, rest) = text.split_at(end.unwrap_or(text.len()));
            (word.to_ascii_uppercase(), rest)
        }
    };
    let rest = (rest.trim_start().strip_prefix(')'))
        .ok_or("has no closing parenthesis, or a value that needs quotes")?;
    match value.is_empty() {
        true => Err("has no value; a blank one is ' '"),
        false => Ok((value.trim_end().to_owned(), rest)),
    }
}

fn unquote(mut rest: &str) -> Option<(String, &str)> {
    let mut value = String::new();
    loop {
        let (run, after) = rest.split_once('\'')?;
        value.push_str(run);
        let Some(more) = after.strip_prefix('\'') else { return Some((value, after)) };
        value.push('\'');
        rest = more;
    }
}
