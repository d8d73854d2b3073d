//! The shell at a terminal.

use std::io::{self, Write};

use baton_compat::Report;
use baton_compat::ems::{Dialogue, Options, Shell, complete};
use console::Term;

use super::link::Link;
use crate::estate::Prompt;
use crate::failure::{Failure, Outcome};

/// Its answers stay out of the history.
struct Keyboard;

impl Dialogue for Keyboard {
    fn confirm(&mut self) -> bool {
        let answer = self.ask("Are you sure (yes,no)? ", false).unwrap_or_default();
        ["y", "yes"].iter().any(|it| answer.trim().eq_ignore_ascii_case(it))
    }

    fn ask(&mut self, prompt: &str, is_secret: bool) -> Option<String> {
        write!(io::stderr(), "{prompt}").ok()?;
        match is_secret {
            true => Term::stderr().read_secure_line().ok(),
            false => io::stdin().lines().next()?.ok(),
        }
    }
}

pub fn converse(link: &mut Link<'_>, options: Options) -> Outcome<bool> {
    let cannot_write = || Failure::cannot("write to standard output");
    if link.lacks_password() {
        link.password = Keyboard.ask("Password: ", true);
    }
    let (mut prompt, mut out, mut report) =
        (Prompt::new("ems", complete)?, io::stdout(), Report::default());
    writeln!(out, "Type 'help' for commands help, 'exit' to exit:").map_err(cannot_write())?;
    let mut shell = Shell::new(link, options, &mut out, &mut report);
    shell.start().map_err(cannot_write())?;
    while !shell.has_exited()
        && let Some(line) = prompt.read(&shell.prompt())?
    {
        shell.typed(&line, &mut Keyboard).map_err(cannot_write())?;
    }
    Ok(true)
}
