//! Scripts, whose lines also answer their commands' questions.

use std::io;
use std::iter::Zip;
use std::ops::RangeFrom;
use std::str::Lines;

use super::{Dialogue, Ending, Shell};
use crate::Location;
use crate::ems::words::without_comment;

struct Script<'a> {
    lines: Zip<Lines<'a>, RangeFrom<usize>>,
    answers_prompts: bool,
}

fn answer_in(line: &str) -> Option<bool> {
    match without_comment(line, true).to_ascii_lowercase().as_str() {
        "y" | "yes" => Some(true),
        "n" | "no" => Some(false),
        _ => None,
    }
}

impl Dialogue for Script<'_> {
    /// A script that does not answer means yes.
    fn confirm(&mut self) -> bool {
        let mut lines = self.lines.clone().map(|(line, _)| line);
        lines.find(|line| !without_comment(line, true).is_empty()).and_then(answer_in)
            != Some(false)
    }

    fn ask(&mut self, _: &str, _: bool) -> Option<String> {
        self.answers_prompts.then(|| self.lines.next()).flatten().map(|(line, _)| line.to_owned())
    }
}

impl Shell<'_> {
    /// Gives the worst ending of its commands.
    pub fn script(&mut self, file: &str, text: &str) -> io::Result<Ending> {
        let answers_prompts = self.options.answers_prompts;
        let mut script = Script { lines: text.lines().zip(1..), answers_prompts };
        let (mut at, mut worst) = (Location { file: file.to_owned(), line: 0 }, Ending::Done);
        while let Some((line, number)) = script.lines.next() {
            if answer_in(line).is_some() {
                continue;
            }
            at.line = number;
            let ending = self.line(&at, line, &mut script)?;
            worst = worst.max(ending);
            let goes_on = match ending {
                Ending::Done => !self.has_exited,
                Ending::Failed => self.options.ignores_failures,
                Ending::BadSyntax => self.options.ignores_syntax,
                Ending::Disconnected => false,
            };
            if !goes_on {
                break;
            }
        }
        Ok(worst)
    }
}
