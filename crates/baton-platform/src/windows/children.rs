//! Other programs that this one runs.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::windows::process::CommandExt;
use std::path::PathBuf;

use tokio::process::{Child, Command};
use win32job::{ExtendedLimitInfo, Job};

/// It may add a line end.
pub const COPY_INPUT: &str = "findstr .";

const DETACHED_PROCESS: u32 = 0x0008;
const CREATE_NEW_PROCESS_GROUP: u32 = 0x0200;

fn system_root() -> PathBuf {
    std::env::var_os("SystemRoot").map_or_else(|| r"C:\Windows".into(), PathBuf::from)
}

/// `/V:ON` permits `!NAME!`, whose value, unlike that of `%NAME%`, is not read as commands.
pub fn shell(line: &OsStr) -> Command {
    let mut shell = Command::new(system_root().join(r"System32\cmd.exe"));
    shell.raw_arg(format!("/D /V:ON /S /C \"{}\"", line.display()));
    shell
}

/// Without `SystemRoot`, a program cannot even open a socket.
pub fn least_environment() -> Vec<(&'static str, OsString)> {
    vec![("PATH", system_root().join("System32").into()), ("SystemRoot", system_root().into())]
}

/// A program's name cannot be chosen.
pub fn detach<'a>(
    command: &'a mut std::process::Command,
    _: &str,
) -> &'a mut std::process::Command {
    command.creation_flags(DETACHED_PROCESS | CREATE_NEW_PROCESS_GROUP)
}

/// A job object. A child joins it just after its start, and what it has started by then does not.
pub struct ProcessGroup(Job);

impl ProcessGroup {
    pub fn new() -> io::Result<Self> {
        Ok(Self(Job::create_with_limit_info(ExtendedLimitInfo::new().limit_kill_on_job_close())?))
    }

    pub fn spawn(&self, command: &mut Command) -> io::Result<Child> {
        let mut child = command.creation_flags(CREATE_NEW_PROCESS_GROUP).spawn()?;
        let handle = child.raw_handle().expect("nobody has waited for it");
        match self.0.assign_process(handle as isize) {
            // One that has ended already cannot join.
            Err(error) if child.try_wait()?.is_none() => child.start_kill().and(Err(error.into())),
            _ => Ok(child),
        }
    }

    /// Windows has no way to ask any program to end, so they run until this is dropped.
    pub fn terminate(&self) {}

    pub async fn release(self) {
        let _ = self.0.set_extended_limit_info(&ExtendedLimitInfo::new());
    }
}
