//! MQSC, IBM MQ's command language, as `runmqsc` reads and answers it.
//!
//! Lines become a command's text (`lines`), then words (`words`), then a statement that has been
//! checked against the `catalogue` (`statement`), which the `interpreter` carries out.

mod action;
mod answer;
mod catalogue;
mod completion;
mod control;
mod defining;
mod display;
mod export;
mod filter;
mod grammar;
mod interpreter;
mod lines;
mod objects;
mod security;
mod session;
mod statement;
mod status;
mod words;

use std::io::{self, Write};

pub use action::Action;
pub use answer::{Answer, Block, unavailable};
pub use completion::complete;
pub use defining::ALREADY_DEFINED;
pub use export::{Exported, INEXPRESSIBLE, export, export_commands};
pub use session::{NOT_RUN, Options, Session};

use crate::{Manager, Report};

/// Runs a script, writes what `runmqsc` would, and gives its exit status: 0, 10 or 20.
pub fn run_script(
    manager: &mut dyn Manager,
    file: &str,
    text: &str,
    out: &mut dyn Write,
    report: &mut Report,
) -> io::Result<u8> {
    Session::new(Some(manager), file, Options::default(), out, report).run(text)
}

/// Runs one command, which may be continued over lines. What differs here follows its answer, in
/// blocks of their own.
pub fn run_command(manager: &mut dyn Manager, text: &str) -> Answer {
    let mut interpreter = interpreter::Interpreter::new(manager);
    let parsed = lines::only_command(text).and_then(|text| statement::Statement::parse(&text));
    match parsed.and_then(|statement| interpreter.execute(&statement)) {
        Ok(mut blocks) => {
            blocks.extend(interpreter.take_notes().iter().filter_map(interpreter::Note::block));
            Answer { refusal: None, blocks }
        }
        Err(fault) => Answer { blocks: vec![fault.block()], refusal: Some(fault.refusal) },
    }
}
