//! Lines into commands: comments and continuations.

use super::answer::{Fault, Outcome, SYNTAX, TOO_LONG};

pub const MAX_COMMAND_BYTES: usize = 64 << 10;

/// A command that is being read.
#[derive(Default)]
pub struct Pending {
    text: String,
    keeps_indent: bool,
    is_begun: bool,
    is_too_long: bool,
}

/// Such lines are dropped even within a continued command.
pub fn is_comment(line: &str) -> bool {
    line.starts_with('*') || line.trim().is_empty()
}

impl Pending {
    pub fn is_begun(&self) -> bool {
        self.is_begun
    }

    /// Gives the command, if this line ends it.
    pub fn push(&mut self, line: &str) -> Option<Outcome<String>> {
        if is_comment(line) {
            return None;
        }
        let line = if self.keeps_indent { line.trim_end() } else { line.trim() };
        let continued = line.strip_suffix(['+', '-']);
        let part = continued.unwrap_or(line);
        self.is_too_long |= self.text.len() + part.len() > MAX_COMMAND_BYTES;
        if !self.is_too_long {
            self.text.push_str(part);
        }
        (self.is_begun, self.keeps_indent) = (true, line.ends_with('-'));
        if continued.is_some() {
            return None;
        }
        let Self { text, is_too_long, .. } = std::mem::take(self);
        let cause = || format!("a command may have {MAX_COMMAND_BYTES} bytes");
        Some(if is_too_long { Err(Fault::syntax(TOO_LONG, "", cause())) } else { Ok(text) })
    }

    /// At the end of input. Half a definition is not run, since the file may have been cut short.
    pub fn unfinished(&mut self) -> Option<Fault> {
        let Self { text, is_begun, .. } = std::mem::take(self);
        is_begun.then(|| Fault::syntax(SYNTAX, &text, "the input ends after a + or -"))
    }
}

pub fn only_command(text: &str) -> Outcome<String> {
    let mut pending = Pending::default();
    let commands: Vec<_> = text.lines().filter_map(|line| pending.push(line)).take(2).collect();
    match (<[_; 1]>::try_from(commands), pending.unfinished()) {
        (_, Some(fault)) => Err(fault),
        (Ok([command]), None) => command,
        (Err(_), None) => Err(Fault::syntax(SYNTAX, "", "expected exactly one command")),
    }
}
