//! The names of IBM's and TIBCO's commands, by which the binary may be called through a link.

mod create;
mod display;
mod dump;
mod exit;
mod flags;
mod home;
mod install;
mod messages;
mod reason;
mod start;
mod stop;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use exit::Ending;
pub use exit::{NO_SUCH_MANAGER, NOT_AVAILABLE};
pub use home::Home;
pub use install::Compat;

use crate::target::Binding;

/// Takes the arguments after the command's name.
type Command = fn(Vec<OsString>) -> Ending<ExitCode>;

const COMMANDS: [(&str, Command); 11] = [
    ("crtmqm", create::crtmqm),
    ("dltmqm", create::dltmqm),
    ("dmpmqcfg", dump::dmpmqcfg),
    ("dmpmqmsg", messages::dmpmqmsg),
    ("dspmq", display::dspmq),
    ("endmqm", stop::endmqm),
    ("mqrc", reason::mqrc),
    ("runmqdlq", messages::runmqdlq),
    ("runmqsc", |arguments| Ok(pass_on("mqsc", arguments, Binding::LocalOrDefault))),
    ("strmqm", start::strmqm),
    ("tibemsadmin", |arguments| Ok(pass_on("ems", arguments, Binding::Local))),
];

/// Runs the command that the binary was called as, if that is one of these.
pub fn run_as_called() -> Option<ExitCode> {
    let mut arguments = std::env::args_os();
    let program = arguments.next()?;
    let called = Path::new(&program).file_name()?;
    let (_, command) = COMMANDS.iter().find(|(name, _)| called == *name)?;
    Some(command(arguments.collect()).unwrap_or_else(|exit| exit.report()))
}

fn pass_on(
    command: &str,
    arguments: impl IntoIterator<Item = impl Into<OsString>>,
    binding: Binding,
) -> ExitCode {
    let words = ["baton".into(), command.into()].into_iter();
    crate::run(words.chain(arguments.into_iter().map(Into::into)).collect(), binding)
}
