//! The patterns of `LIKE`.

/// Keeps the cost of a match to this many steps for each character of the text.
const MAX_PATTERN_CHARS: usize = 1024;

#[derive(Clone, Copy, PartialEq)]
enum Piece {
    Character(char),
    AnyOne,
    AnyRun,
}

pub struct Pattern(Vec<Piece>);

impl Pattern {
    pub fn new(text: &str, escape: Option<char>) -> Result<Self, String> {
        let mut pieces = Vec::new();
        let mut characters = text.chars();
        while let Some(c) = characters.next() {
            pieces.push(match c {
                _ if Some(c) == escape => Piece::Character(
                    characters.next().ok_or("the pattern ends with its escape character")?,
                ),
                '_' => Piece::AnyOne,
                '%' => Piece::AnyRun,
                _ => Piece::Character(c),
            });
        }
        match pieces.len() {
            ..=MAX_PATTERN_CHARS => Ok(Self(pieces)),
            _ => Err(format!("a pattern may have {MAX_PATTERN_CHARS} characters")),
        }
    }

    /// Only the latest `%` is ever retried, so no pattern takes exponential time.
    pub fn matches(&self, text: &str) -> bool {
        let (mut pieces, mut text) = (&self.0[..], text.chars());
        let mut retry = None;
        loop {
            match pieces.split_off_first() {
                Some(Piece::AnyRun) if pieces.is_empty() => return true,
                Some(Piece::AnyRun) => retry = Some((pieces, text.clone())),
                piece => match (piece, text.next(), &mut retry) {
                    (None, None, _) => return true,
                    (Some(Piece::AnyOne), Some(_), _) => {}
                    (Some(Piece::Character(wanted)), Some(c), _) if *wanted == c => {}
                    (_, Some(_), Some((after_run, run_end))) => {
                        run_end.next();
                        (pieces, text) = (*after_run, run_end.clone());
                    }
                    _ => return false,
                },
            }
        }
    }
}
