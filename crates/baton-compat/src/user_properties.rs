//! The header `ibm-mq-usr` of IBM's REST API: `name;value;type`, with commas between properties.

const MAX_PROPERTIES: usize = 1000;
const STRING: &str = "string";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Property {
    pub name: String,
    pub value: String,
    /// In lower case.
    pub kind: String,
}

/// A property without a type is a string. Within double quotes, a backslash keeps what follows it.
pub fn parse(text: &str) -> Result<Vec<Property>, String> {
    let (mut rest, mut properties) = (text.trim(), Vec::new());
    while !rest.is_empty() {
        let mut parts = vec![part(&mut rest)?];
        while let Some(after) = rest.strip_prefix(';').filter(|_| parts.len() < 3) {
            rest = after;
            parts.push(part(&mut rest)?);
        }
        let (name, value, kind) = match &parts[..] {
            _ if !rest.is_empty() && !rest.starts_with(',') => None,
            [name, value] => Some((name, value, STRING)),
            [name, value, kind] => Some((name, value, kind.as_str())),
            _ => None,
        }
        .filter(|(name, ..)| !name.is_empty())
        .ok_or_else(|| format!("expected name;value;type at `{:.64}`", parts[0]))?;
        if properties.len() == MAX_PROPERTIES {
            return Err(format!("there are more than {MAX_PROPERTIES} properties"));
        }
        let (name, value, kind) = (name.clone(), value.clone(), kind.to_ascii_lowercase());
        properties.push(Property { name, value, kind });
        rest = rest.strip_prefix(',').unwrap_or(rest);
    }
    Ok(properties)
}

fn part(rest: &mut &str) -> Result<String, String> {
    let Some(quoted) = rest.trim_start().strip_prefix('"') else {
        let (bare, after) = rest.split_at(rest.find([';', ',']).unwrap_or(rest.len()));
        *rest = after;
        return Ok(bare.trim().to_owned());
    };
    let (mut text, mut characters) = (String::new(), quoted.chars());
    loop {
        match characters.next().ok_or("a quote is not closed")? {
            '"' => break,
            '\\' => text.extend(characters.next()),
            other => text.push(other),
        }
    }
    *rest = characters.as_str().trim_start();
    Ok(text)
}

pub fn print(properties: &[Property]) -> String {
    let quoted = |text: &str| format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\""));
    let word = |text: &str| match text.contains(|c: char| c.is_whitespace() || ";,\"".contains(c)) {
        true => quoted(text),
        false => text.to_owned(),
    };
    let each = properties.iter().map(|Property { name, value, kind }| {
        let value = if kind == STRING { quoted(value) } else { word(value) };
        format!("{};{value};{}", word(name), word(kind))
    });
    Vec::from_iter(each).join(",")
}
