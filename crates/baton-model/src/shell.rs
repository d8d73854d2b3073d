//! Commands for an operator to paste.

/// The text as one word of a shell's command line.
pub fn quote(text: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "._-/@%:,=".contains(c);
    // To zsh, a word that begins with `=` is a program's path.
    match text.chars().all(is_plain) && !text.is_empty() && !text.starts_with('=') {
        true => text.to_owned(),
        false => format!("'{}'", text.replace('\'', r"'\''")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_a_shell_would_change_is_quoted() {
        let words = ["A.B", "a=1,b", "", "=ls", "a.>", "{a,b}", "it's"].map(quote);
        assert_eq!(words.join(" "), r"A.B a=1,b '' '=ls' 'a.>' '{a,b}' 'it'\''s'");
    }
}
