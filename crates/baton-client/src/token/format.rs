//! What a token looks like.

use crate::Message;

/// The first line of a token's body. Application data follows the newline.
///
/// It is in the body so that a worker that copies nothing else keeps the token recognisable.
pub const MARKER: &str = "BATON-TOKEN";

/// A token that carries `data`.
pub fn message(data: &str) -> Message {
    Message::text(format!("{MARKER}\n{data}"))
}

/// A token's application data, or `None` if the message is not a token.
pub fn data_of(message: &Message) -> Option<&str> {
    match message.as_text()?.strip_prefix(MARKER)? {
        "" => Some(""),
        rest => rest.strip_prefix('\n').or_else(|| rest.strip_prefix("\r\n")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_whole_first_line_marks_a_token() {
        assert_eq!(data_of(&message("a\nb")), Some("a\nb"));
        assert_eq!(data_of(&Message::text("BATON-TOKEN")), Some(""));
        assert_eq!(data_of(&Message::bytes("BATON-TOKEN\r\nx")), Some("x"));
        for stray in ["", "BATON-TOKENS", " BATON-TOKEN\n"] {
            assert_eq!(data_of(&Message::text(stray)), None);
        }
    }
}
