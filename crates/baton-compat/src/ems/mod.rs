//! TIBCO EMS: the commands of `tibemsadmin`, and the files of `tibemsd`.
//!
//! Scripts and files are both read into [`Definition`]s, which `define` turns into admin commands.

mod command;
mod config;
mod define;
mod definition;
mod help;
mod shell;
mod show;
mod url;
mod words;

use std::io::{self, Write};

pub use command::{Command, Edit, Login};
pub use config::{Configuration, FileKind, Statement};
pub use definition::{Acl, Bridge, Definition, Noun, Object, Password};
pub use help::complete;
pub use shell::{Dialogue, Ending, OneManager, Options, Server, Shell};
pub use show::ADMIN_CLIENT_PREFIX;
pub use url::amqp_url;
pub use words::{MAX_LINE_BYTES, Property, quoted};

use crate::{Manager, Report};

/// Runs a script up to its first error, and tells whether it had none. It may be run again: what
/// it would create is left as it is if that exists.
pub fn run_script(
    manager: &mut dyn Manager,
    file: &str,
    text: &str,
    out: &mut dyn Write,
    report: &mut Report,
) -> io::Result<bool> {
    let options = Options { echoes: true, is_repeatable: true, ..Options::default() };
    let ending = Shell::new(&mut OneManager(manager), options, out, report).script(file, text)?;
    Ok(ending == Ending::Done)
}
