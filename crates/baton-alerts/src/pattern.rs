//! Names with `*`, which stands for any text.

use wildmatch::WildMatchPattern;

/// No name has a NUL, so nothing stands for a single character.
pub type Pattern = WildMatchPattern<'*', '\0'>;

pub fn patterns(texts: &[String]) -> Vec<Pattern> {
    texts.iter().map(|text| Pattern::new(text)).collect()
}

pub fn any_matches(patterns: &[Pattern], name: &str) -> bool {
    patterns.iter().any(|pattern| pattern.matches(name))
}
