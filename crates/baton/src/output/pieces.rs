//! A long body in the form that it is printed in, a piece at a time.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use baton_model::utf8::Aligner;

use super::message::{for_terminal, json_for_terminal};

/// The pieces together come out as the whole body would.
pub enum Form {
    Exact {
        ends_line: bool,
    },
    Terminal {
        text: Aligner,
        has_ended_line: bool,
    },
    /// The inside of a JSON string, for valid UTF-8.
    JsonText {
        text: Aligner,
        is_terminal: bool,
    },
    /// With the bytes that do not yet make a group of three.
    Base64(Vec<u8>),
}

impl Form {
    pub fn plain(is_terminal: bool, ends_line: bool) -> Self {
        match is_terminal {
            true => Self::Terminal { text: Aligner::default(), has_ended_line: false },
            false => Self::Exact { ends_line },
        }
    }

    pub fn json(is_terminal: bool, is_text: bool) -> Self {
        match is_text {
            true => Self::JsonText { text: Aligner::default(), is_terminal },
            false => Self::Base64(Vec::new()),
        }
    }

    pub fn render<'a>(&mut self, piece: &'a [u8]) -> Cow<'a, [u8]> {
        let rendered = match self {
            Self::Exact { .. } => return piece.into(),
            Self::Terminal { text, has_ended_line } => {
                *has_ended_line = piece.ends_with(b"\n");
                for_terminal(&text.align(piece))
            }
            Self::JsonText { text, is_terminal } => {
                let quoted = serde_json::to_string(&String::from_utf8_lossy(&text.align(piece)));
                let quoted = quoted.expect("any string has a JSON form");
                let inside = &quoted[1..quoted.len() - 1];
                if *is_terminal { json_for_terminal(inside) } else { inside.to_owned() }
            }
            Self::Base64(held) => {
                held.extend_from_slice(piece);
                BASE64.encode(held.drain(..held.len() / 3 * 3))
            }
        };
        rendered.into_bytes().into()
    }

    /// What follows the last piece.
    pub fn end(self) -> String {
        match self {
            Self::Exact { ends_line: true } => "\n".to_owned(),
            Self::Terminal { text, has_ended_line: false } => for_terminal(text.held()) + "\n",
            Self::Base64(held) => BASE64.encode(held),
            _ => String::new(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_come_out_as_the_whole_would() {
        let printed = |mut form: Form, body: &[u8], size| {
            let all: Vec<u8> = body.chunks(size).flat_map(|it| form.render(it).to_vec()).collect();
            String::from_utf8(all).unwrap() + &form.end()
        };
        for size in 1..6 {
            let odd = b"\xc3\xa9\x1b\xff\xe2\x82";
            assert_eq!(printed(Form::plain(true, false), odd, size), for_terminal(odd) + "\n");
            assert_eq!(printed(Form::plain(true, true), b"line\n", size), "line\n");
            assert_eq!(
                printed(Form::json(false, false), &odd[1..], size),
                BASE64.encode(&odd[1..])
            );
            assert_eq!(
                printed(Form::json(true, true), "€\"\u{9b}".as_bytes(), size),
                "€\\\"\\u009b"
            );
        }
    }
}
