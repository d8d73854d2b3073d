//! Taking secrets and message bodies out of what goes into the archive.

use serde_json::Value;

const HIDDEN: &str = "(hidden)";
/// A shorter secret would be found in every other word.
const SHORTEST_SOUGHT: usize = 6;

/// A key that has one of these hides all that is under it, wherever it is.
const SECRET_PARTS: &[&str] = &[
    "password",
    "passphrase",
    "secret",
    "verifier",
    "credential",
    "community",
    "headers",
    "environment",
    "arguments",
    "startarg",
    "stoparg",
    "applicid",
    "envrdata",
    "userdata",
    "trigger_data",
    "trigdata",
    "scydata",
    "msgdata",
    "senddata",
    "rcvdata",
    "mrdata",
    "ldappwd",
    "keyrpwd",
];

/// In the configuration, text is kept only under a key that ends so. A setting that is added later
/// is thus hidden until it is known to be harmless.
const OPEN_ENDINGS: &[&str] = &[
    "name",
    "data",
    "listen",
    "http",
    "hosts",
    "address",
    "timeout",
    "limit",
    "init",
    "advertise",
    "node",
    "replicas",
    "lease",
    "file",
    "files",
    "log",
    "directory",
    "certificate",
    "_ca",
    "revoked",
    "path",
    "output",
    "url",
    "level",
    "format",
    "size",
    "severity",
    "figure",
    "event",
    "objects",
    "except",
    "unless",
    "within",
    "server",
    "for",
    "interval",
    "after",
    "above",
    "below",
    "type",
    "version",
    "issuer",
    "audience",
    "realm",
    "service",
    "_base",
    "_claim",
    "database",
];

/// Addresses within a queue manager, whose paths are names.
const OWN_SCHEMES: [&str; 4] = ["queue", "topic", "subscription", "subscriber"];

#[derive(Default)]
pub struct Redactor {
    /// Those of the configuration, which an error or the log may quote.
    secrets: Vec<String>,
}

impl Redactor {
    pub fn settings(&mut self, mut settings: Value) -> Value {
        self.hide_settings("", false, &mut settings);
        self.secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        settings
    }

    fn hide_settings(&mut self, key: &str, is_secret: bool, value: &mut Value) {
        let is_open = OPEN_ENDINGS.iter().any(|ending| key.ends_with(ending));
        match value {
            Value::Object(table) => table.iter_mut().for_each(|(key, value)| {
                self.hide_settings(key, is_secret || names_a_secret(key) || key == "token", value);
            }),
            Value::Array(all) => {
                all.iter_mut().for_each(|it| self.hide_settings(key, is_secret, it))
            }
            Value::String(_) | Value::Number(_) if is_secret => {
                let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
                self.seek_quoted(&text);
                self.secrets.extend((text.len() >= SHORTEST_SOUGHT).then_some(text));
                *value = HIDDEN.into();
            }
            // Anything else there may be a connection string with a password.
            Value::String(text) if key.ends_with("url") || key == "database" => {
                let is_url = text.contains("://") && !text.contains(char::is_whitespace);
                self.secrets
                    .extend((!is_url && text.len() >= SHORTEST_SOUGHT).then(|| text.clone()));
                *text = if is_url { cut_url(text) } else { HIDDEN.to_owned() };
            }
            Value::String(text) if !is_open => {
                self.seek_quoted(text);
                *value = HIDDEN.into();
            }
            _ => {}
        }
    }

    /// An error quotes the value that it refuses, however short, and escapes it.
    fn seek_quoted(&mut self, text: &str) {
        if !text.is_empty() {
            self.secrets.extend([format!("{text:?}"), format!("`{text}`")]);
        }
    }

    pub fn report(&self, value: Value) -> Value {
        match value {
            Value::String(text) => self.text(&text).into(),
            Value::Array(all) => all.into_iter().map(|it| self.report(it)).collect(),
            Value::Object(table) => {
                let hide = |(key, value): (String, Value)| match value {
                    Value::String(_) if names_a_secret(&key) => (key, HIDDEN.into()),
                    _ => (key, self.report(value)),
                };
                Value::Object(table.into_iter().map(hide).collect())
            }
            other => other,
        }
    }

    pub fn text(&self, text: &str) -> String {
        let text = self.secrets.iter().fold(text.to_owned(), |text, it| text.replace(it, HIDDEN));
        text.split_inclusive(char::is_whitespace).map(cut_url).collect()
    }

    /// The log escapes line ends, and a traced body is last on its line.
    pub fn log(&self, log: &str) -> String {
        let cut = |line: &str| {
            let marks = ["body: ", "body=", "\"body\""];
            match marks.iter().filter_map(|mark| line.find(mark)).min() {
                Some(at) => format!("{}body: {HIDDEN}\n", &line[..at]),
                None => format!("{line}\n"),
            }
        };
        self.text(&String::from_iter(log.lines().map(cut)))
    }
}

fn names_a_secret(key: &str) -> bool {
    let key = key.to_ascii_lowercase();
    !key.ends_with("_file") && SECRET_PARTS.iter().any(|part| key.contains(part))
}

/// Leaves a URL its scheme and hosts. A webhook's path, or an option, is often a secret too.
fn cut_url(word: &str) -> String {
    let Some((before, rest)) = word.split_once("://") else { return word.to_owned() };
    if OWN_SCHEMES.iter().any(|scheme| before.ends_with(scheme)) && !rest.contains("://") {
        return word.to_owned();
    }
    let bare = rest.trim_end_matches(|c: char| c.is_whitespace() || "\"'`),.;:}".contains(c));
    let (after, (login, place)) =
        (&rest[bare.len()..], bare.rsplit_once('@').unwrap_or(("", bare)));
    // With an `@` in a path or an option, there is no telling where the hosts are.
    if login.contains(['/', '?', '#']) {
        return format!("{before}://{HIDDEN}{after}");
    }
    let (hosts, path) = place.split_at(place.find(['/', '?', '#']).unwrap_or(place.len()));
    let login = if login.is_empty() { "" } else { "(hidden)@" };
    let path = if path.len() > 1 { "/(hidden)" } else { path };
    format!("{before}://{login}{hosts}{path}{after}")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_url_keeps_only_its_hosts() {
        for (given, kept) in [
            ("at amqp://u:s3@cret@a:1,b:2.", "at amqp://(hidden)@a:1,b:2."),
            ("'https://hooks.example/T0/s3cret'", "'https://hooks.example/(hidden)'"),
            ("postgresql://db?password=s@3cret", "postgresql://(hidden)"),
            ("from queue://QM/ORDERS", "from queue://QM/ORDERS"),
        ] {
            assert_eq!(Redactor::default().text(given), kept);
        }
    }

    #[test]
    fn a_setting_is_hidden_unless_it_is_known_to_be_harmless() {
        let mut redactor = Redactor::default();
        let settings = json!({ "name": "QM1", "new": "x", "mail": [{ "password": 12345678 }] });
        let expected = json!({ "name": "QM1", "new": HIDDEN, "mail": [{ "password": HIDDEN }] });
        assert_eq!(redactor.settings(settings), expected);
        assert_eq!(redactor.text("integer `12345678`"), "integer (hidden)");
    }
}
