//! One line of the log, as text or JSON.

use std::fmt::{Debug, Write};
use std::time::SystemTime;

use baton_server::LogFormat;
use tracing::field::{Field, Visit};
use tracing::{Event, Level};

const MAX_MESSAGE_BYTES: usize = 32 << 10;

pub struct Line {
    at: SystemTime,
    level: Level,
    id: String,
    message: String,
}

impl Line {
    pub fn new(level: Level, id: &str, message: String) -> Self {
        Self { at: SystemTime::now(), level, id: id.to_owned(), message }
    }

    /// Its id is its name, or its field `id` if it passes on a notice of the engine's.
    pub fn of(event: &Event<'_>) -> Self {
        let mut line = Self::new(*event.metadata().level(), event.metadata().name(), String::new());
        event.record(&mut line);
        line
    }

    /// With its line break, and no other.
    pub fn render(self, format: LogFormat) -> String {
        let Self { at, level, id, mut message } = self;
        if message.len() > MAX_MESSAGE_BYTES {
            message.truncate(message.floor_char_boundary(MAX_MESSAGE_BYTES));
            message.push('…');
        }
        let time = humantime::format_rfc3339_micros(at);
        let plain = match format {
            LogFormat::Text => format!("{time} {level:>5} {id} {message}"),
            LogFormat::Json => {
                let (level, message) =
                    (level.as_str().to_ascii_lowercase(), serde_json::Value::from(message));
                format!(r#"{{"time":"{time}","level":"{level}","id":"{id}","message":{message}}}"#)
            }
        };
        let mut line = String::with_capacity(plain.len() + 1);
        for c in plain.chars() {
            let _ = match format {
                _ if !is_misleading(c) => line.write_char(c),
                LogFormat::Text => write!(line, "{}", c.escape_default()),
                LogFormat::Json => write!(line, "\\u{:04x}", u32::from(c)),
            };
        }
        line + "\n"
    }
}

/// Whether some reader would begin a line at it, obey it, or turn the text after it around.
fn is_misleading(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

impl Visit for Line {
    fn record_str(&mut self, field: &Field, value: &str) {
        match field.name() {
            "id" => value.clone_into(&mut self.id),
            _ => self.record_debug(field, &value),
        }
    }

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        let _ = match field.name() {
            "message" => write!(self.message, "{value:?}"),
            name => write!(self.message, " {name}={value:?}"),
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn render(message: &str, format: LogFormat) -> String {
        let line = Line::new(Level::WARN, "ID", message.to_owned());
        Line { at: SystemTime::UNIX_EPOCH, ..line }.render(format)
    }

    #[test]
    fn no_text_begins_another_line_and_json_reads_back() {
        let text = "a\r\n\"\u{1b}[2J\u{85}\u{2028}\u{202e}é";
        assert_eq!(
            render(text, LogFormat::Text),
            "1970-01-01T00:00:00.000000Z  WARN ID a\\r\\n\"\\u{1b}[2J\\u{85}\\u{2028}\\u{202e}é\n"
        );
        let json = render(text, LogFormat::Json);
        assert!(!json.trim_end().contains(is_misleading), "{json}");
        assert_eq!(serde_json::from_str::<serde_json::Value>(&json).unwrap()["message"], text);
    }

    #[test]
    fn a_long_message_is_cut_between_characters() {
        let line = render(&"€".repeat(MAX_MESSAGE_BYTES), LogFormat::Text);
        assert!(line.ends_with("€…\n") && line.len() < MAX_MESSAGE_BYTES + 50);
    }
}
