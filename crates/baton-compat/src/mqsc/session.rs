//! A run of `runmqsc`: its banner, echoes, answers and closing lines.

use std::io::{self, Write};

use baton_model::refusal::Printable;

use super::answer::{Fault, Outcome};
use super::catalogue::attribute::is_among;
use super::interpreter::Interpreter;
use super::lines::{Pending, is_comment};
use super::statement::Statement;
use super::words::without_secrets;
use crate::{Location, Manager, Report, Verdict};

const SOME_FAILED: u8 = 10;
/// The exit status when the script was not run, or not to its end.
pub const NOT_RUN: u8 = 20;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Commands are not copied to the output.
    pub is_quiet: bool,
    /// The queue manager is a likeness, on which nothing is ever running.
    pub is_rehearsal: bool,
    /// Others may change the queue manager between commands, so nothing about it is remembered.
    pub is_interactive: bool,
    /// The name that the queue manager must have.
    pub manager: Option<String>,
}

/// Call [`Self::run`]; or [`Self::begin`], [`Self::line`] while that gives true, and [`Self::end`].
pub struct Session<'a> {
    /// Without one, only syntax is checked.
    interpreter: Option<Interpreter<'a>>,
    options: Options,
    out: &'a mut dyn Write,
    report: &'a mut Report,
    pending: Pending,
    /// The pending command's lines, which are echoed once it is known to have no secret.
    echo: Vec<String>,
    lines_read: usize,
    /// Of the pending command's first line.
    at: Location,
    commands: usize,
    syntax_errors: usize,
    failures: usize,
    is_cut_short: bool,
}

impl<'a> Session<'a> {
    pub fn new<'m: 'a>(
        manager: Option<&'a mut (dyn Manager + 'm)>,
        file: &str,
        options: Options,
        out: &'a mut dyn Write,
        report: &'a mut Report,
    ) -> Self {
        let interpreter = manager.map(|manager| {
            let mut interpreter = Interpreter::new(manager);
            interpreter.is_rehearsal = options.is_rehearsal;
            interpreter
        });
        Self {
            interpreter,
            options,
            out,
            report,
            pending: Pending::default(),
            echo: Vec::new(),
            lines_read: 0,
            at: Location { file: file.to_owned(), line: 0 },
            commands: 0,
            syntax_errors: 0,
            failures: 0,
            is_cut_short: false,
        }
    }

    pub fn report(&self) -> &Report {
        self.report
    }

    pub fn run(mut self, text: &str) -> io::Result<u8> {
        if self.begin()? {
            for line in text.lines() {
                if !self.line(line)? {
                    break;
                }
            }
        }
        self.end()
    }

    /// Says whether commands may follow.
    pub fn begin(&mut self) -> io::Result<bool> {
        writeln!(self.out, "Baton {} MQSC", env!("CARGO_PKG_VERSION"))?;
        let wanted = self.options.manager.clone();
        let name = match self.interpreter.as_mut().map(|it| it.name_or(wanted.as_deref())) {
            Some(Err(fault)) => {
                self.is_cut_short = true;
                return self.fail(&fault).map(|()| false);
            }
            Some(Ok(name)) => name,
            None => wanted.unwrap_or_default(),
        };
        let whose = if name.is_empty() { "" } else { " for queue manager " };
        writeln!(self.out, "Starting MQSC{whose}{}.\n\n", Printable(&name))?;
        self.out.flush().map(|()| true)
    }

    /// Says whether more may follow.
    pub fn line(&mut self, line: &str) -> io::Result<bool> {
        self.lines_read += 1;
        if !self.pending.is_begun() {
            self.at.line = self.lines_read;
        }
        if !self.options.is_quiet {
            self.echo.push(if is_comment(line) { without_secrets(line) } else { line.to_owned() });
        }
        let goes_on = match self.pending.push(line) {
            Some(command) => self.command(command)?,
            None if self.pending.is_begun() => true,
            None => self.print_echo("").map(|()| true)?,
        };
        self.out.flush().map(|()| goes_on)
    }

    /// Gives the exit status.
    pub fn end(mut self) -> io::Result<u8> {
        if let Some(fault) = self.pending.unfinished() {
            self.command(Err(fault))?;
        }
        let counted = |count, none: &str, one: &str, many: &str| match count {
            0 => none.to_owned(),
            1 => format!("One {one}"),
            _ => format!("{count} {many}"),
        };
        let lines = [
            counted(self.commands, "No MQSC commands", "MQSC command", "MQSC commands") + " read.",
            counted(self.syntax_errors, "No commands have", "command has", "commands have")
                + " a syntax error.",
            counted(
                self.failures,
                "All valid MQSC commands were processed.",
                "valid MQSC command could not be processed.",
                "valid MQSC commands could not be processed.",
            ),
        ];
        let shown = if self.interpreter.is_some() { &lines[..] } else { &lines[..2] };
        writeln!(self.out, "{}", shown.join("\n"))?;
        self.out.flush()?;
        Ok(match self.syntax_errors + self.failures {
            _ if self.is_cut_short => NOT_RUN,
            0 => 0,
            _ => SOME_FAILED,
        })
    }

    fn print_echo(&mut self, number: &str) -> io::Result<()> {
        for (index, line) in std::mem::take(&mut self.echo).iter().enumerate() {
            let number = if index == 0 { number } else { "" };
            writeln!(self.out, "{number:>6} : {}", Printable(&line.replace('\t', " ")))?;
        }
        Ok(())
    }

    fn command(&mut self, text: Outcome<String>) -> io::Result<bool> {
        let shown = text.as_deref().map_or("...".to_owned(), without_secrets);
        if text.as_ref().ok() != Some(&shown) && !self.options.is_quiet {
            self.echo = vec![shown.clone()];
        }
        self.print_echo(&(self.commands + 1).to_string())?;
        let word = shown.trim_end_matches(';').trim().to_ascii_uppercase();
        if is_among("END|EXIT|QUIT", &word) || word.is_empty() {
            return Ok(word.is_empty());
        }
        self.commands += 1;
        match text.and_then(|text| Statement::parse(&text)).and_then(|it| self.execute(&it)) {
            Ok(blocks) => blocks.iter().try_for_each(|block| writeln!(self.out, "{block}"))?,
            Err(fault) => {
                *if fault.is_syntax { &mut self.syntax_errors } else { &mut self.failures } += 1;
                self.is_cut_short = fault.is_fatal();
                self.fail(&fault)?;
            }
        }
        Ok(!self.is_cut_short)
    }

    fn execute(&mut self, statement: &Statement) -> Outcome {
        let Some(interpreter) = &mut self.interpreter else { return Ok(Vec::new()) };
        if self.options.is_interactive {
            interpreter.forget();
        }
        let outcome = interpreter.execute(statement);
        for note in interpreter.take_notes() {
            self.report.note(note.verdict, &self.at, &note.subject, note.text);
        }
        outcome
    }

    fn fail(&mut self, fault: &Fault) -> io::Result<()> {
        self.report.note(Verdict::Error, &self.at, "", fault.summary());
        writeln!(self.out, "{}{}", fault.block(), if fault.is_syntax { "\n" } else { "" })
    }
}
