//! The words and properties of one line.

pub const MAX_LINE_BYTES: usize = 64 << 10;

/// The error says what is wrong with the line.
pub type Parsed<T> = Result<T, String>;

/// `name`, or `name=value`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Property {
    pub name: String,
    pub value: Option<String>,
}

impl Property {
    pub fn new(name: impl Into<String>, value: impl Into<String>) -> Self {
        Self { name: name.into(), value: Some(value.into()) }
    }

    /// EMS's files and its JSON differ in letter case and underscores.
    pub fn is(&self, name: &str) -> bool {
        let letters = |name| str::bytes(name).filter(|it| *it != b'_');
        let lower = |byte: u8| byte.to_ascii_lowercase();
        letters(&self.name).map(lower).eq(letters(name).map(lower))
    }

    pub fn key(&self) -> String {
        self.name.to_ascii_lowercase()
    }

    pub fn text(&self) -> &str {
        self.value.as_deref().unwrap_or_default()
    }

    /// Whether it must be neither kept nor shown.
    pub fn may_be_secret(&self) -> bool {
        sets_secret(&format!("{}={}", self.name, self.text()))
    }
}

/// Whether it has a URL with a login, or a word such as `password` before an `=`.
pub fn sets_secret(text: &str) -> bool {
    let names = text.rsplit_once('=').map_or("", |(names, _)| names).to_lowercase();
    ["passw", "credential", "secret"].iter().any(|word| names.contains(word))
        || (text.contains("://") && text.contains('@'))
}

/// The value of the last property of that name.
pub fn value_of<'a>(properties: &'a [Property], name: &str) -> Option<&'a str> {
    properties.iter().rfind(|it| it.is(name)).map(Property::text)
}

/// As one word that reads back the same.
pub fn quoted(text: &str) -> String {
    match text.is_empty() || text.contains(|c: char| c.is_whitespace() || "\",=#“”".contains(c))
    {
        true => format!("\"{}\"", text.replace('"', "\"\"")),
        false => text.to_owned(),
    }
}

/// A name may begin with `#`. Where one may follow a blank, `is_wary` asks for a blank after it too.
pub fn without_comment(line: &str, is_wary: bool) -> &str {
    let (line, mut is_quoted, mut follows_blank) = (line.trim(), false, true);
    for (at, c) in line.char_indices() {
        if c == '#' && follows_blank && !is_quoted {
            let next = line[at..].trim_start_matches('#').chars().next();
            if at == 0 || !is_wary || next.is_none_or(char::is_whitespace) {
                return line[..at].trim_end();
            }
        }
        is_quoted ^= c == '"';
        follows_blank = c.is_whitespace();
    }
    line
}

/// A value that takes the rest of its line, without the quotes around it.
pub fn unquoted(text: &str) -> Parsed<String> {
    let text = text.trim();
    match text.starts_with(['"', '“']) {
        true => Words::new(text)?.token(|_, _| false),
        false => Ok(text.to_owned()),
    }
}

/// Whether a comma in a value without quotes ends it.
#[derive(Clone, Copy, PartialEq)]
pub enum Commas {
    Separate,
    /// As in a list of URLs. It still does before a blank or another `name=`.
    MayJoin,
}

fn begins_with_setting(text: &str) -> bool {
    let rest = text.trim_start_matches(|c: char| c.is_ascii_alphabetic() || c == '_');
    rest.len() < text.len() && rest.starts_with('=')
}

fn is_separator(c: char) -> bool {
    c.is_whitespace() || c == ','
}

/// What is left of a line.
#[derive(Clone)]
pub struct Words<'a>(&'a str);

impl<'a> Words<'a> {
    pub fn new(line: &'a str) -> Parsed<Self> {
        match line.len() {
            ..=MAX_LINE_BYTES => Ok(Self(line)),
            _ => Err(format!("The line is longer than {} KiB", MAX_LINE_BYTES >> 10)),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.trim_start().is_empty()
    }

    /// Whether the next word is `name=…`.
    pub fn is_at_setting(&self, name: &str) -> bool {
        let parts = self.0.trim_start().split_at_checked(name.len());
        parts.is_some_and(|(word, rest)| {
            word.eq_ignore_ascii_case(name) && rest.trim_start().starts_with('=')
        })
    }

    /// Up to the first character outside quotes that `ends` it, given what follows that.
    fn token(&mut self, ends: impl Fn(char, &str) -> bool) -> Parsed<String> {
        let (mut token, mut is_quoted) = (String::new(), false);
        while let Some(c) = self.0.chars().next() {
            let mut rest = &self.0[c.len_utf8()..];
            match c {
                '"' if is_quoted && rest.starts_with('"') => {
                    token.push('"');
                    rest = &rest[1..];
                }
                '"' => is_quoted = !is_quoted,
                _ if is_quoted => token.push(c),
                '“' | '”' => return Err("It has curly quotes; use straight ones".to_owned()),
                _ if ends(c, rest) => break,
                _ => token.push(c),
            }
            self.0 = rest;
        }
        if is_quoted { Err("A closing quote is missing".to_owned()) } else { Ok(token) }
    }

    pub fn optional(&mut self) -> Parsed<Option<String>> {
        self.0 = self.0.trim_start();
        (!self.is_empty()).then(|| self.token(|c, _| c.is_whitespace())).transpose()
    }

    pub fn word(&mut self, what: &str) -> Parsed<String> {
        self.optional()?.ok_or_else(|| format!("The {what} is missing"))
    }

    pub fn keyword(&mut self, what: &str) -> Parsed<String> {
        self.word(what).map(|word| word.to_lowercase())
    }

    /// The rest, between blanks or commas.
    pub fn list(&mut self) -> Parsed<Vec<String>> {
        let mut items = Vec::new();
        while self.skip_separators() {
            items.push(self.token(|c, _| is_separator(c))?);
        }
        Ok(items)
    }

    /// Tells whether anything is left.
    fn skip_separators(&mut self) -> bool {
        self.0 = self.0.trim_start_matches(is_separator);
        !self.0.is_empty()
    }

    pub fn property(&mut self, commas: Commas) -> Parsed<Option<Property>> {
        if !self.skip_separators() {
            return Ok(None);
        }
        let name = self.token(|c, _| is_separator(c) || c == '=')?;
        let Some(rest) = self.0.trim_start().strip_prefix('=') else {
            return Ok(Some(Property { name, value: None }));
        };
        if name.is_empty() {
            return Err("An = has no name before it".to_owned());
        }
        self.0 = if begins_with_setting(rest.trim_start()) { rest } else { rest.trim_start() };
        let is_password = name.to_ascii_lowercase().ends_with("password");
        let ends_at_comma = |rest: &str| {
            commas == Commas::Separate
                || rest.chars().next().is_none_or(char::is_whitespace)
                || begins_with_setting(rest)
        };
        let value = self.token(|c, rest| {
            c.is_whitespace() || (c == ',' && !is_password && ends_at_comma(rest))
        });
        Ok(Some(Property::new(name, value?)))
    }

    pub fn properties(&mut self, commas: Commas) -> Parsed<Vec<Property>> {
        std::iter::from_fn(|| self.property(commas).transpose()).collect()
    }

    /// What is left over is not repeated, since it may be part of a password.
    pub fn end(&self) -> Parsed<()> {
        match self.is_empty() {
            true => Ok(()),
            false => Err("It has too many words; put quotes around text with blanks".to_owned()),
        }
    }
}
