//! Other programs that this one runs.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::process::CommandExt;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, Command};

/// For [`shell`]: it writes what it reads.
pub const COPY_INPUT: &str = "cat";

/// Its input ends when this process does, even by SIGKILL. A line first dismisses it.
const WATCHDOG: &str = "trap '' HUP INT TERM; read -r line || kill -s KILL 0";

pub fn shell(line: &OsStr) -> Command {
    let mut shell = Command::new("/bin/sh");
    shell.arg("-c").arg(line);
    shell
}

/// What a program needs that inherits no variables.
pub fn least_environment() -> Vec<(&'static str, OsString)> {
    vec![("PATH", "/usr/local/bin:/usr/bin:/bin".into())]
}

/// Spares a program the terminal's Ctrl-C and hang-up, and tells it that it was called as `name`.
pub fn detach<'a>(
    command: &'a mut std::process::Command,
    name: &str,
) -> &'a mut std::process::Command {
    command.arg0(name).process_group(0)
}

/// A process group that is killed, descendants and all, when this is dropped or this process dies.
///
/// Ctrl-C at the terminal does not reach it, so its owner decides what that means.
pub struct ProcessGroup {
    /// Leads the group. While it is unreaped, no one else can have the group's id.
    watchdog: Child,
}

impl ProcessGroup {
    pub fn new() -> io::Result<Self> {
        let mut shell = shell(WATCHDOG.as_ref());
        shell.env_clear().process_group(0);
        shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        Ok(Self { watchdog: shell.spawn()? })
    }

    pub fn spawn(&self, command: &mut Command) -> io::Result<Child> {
        let id = self.id().ok_or(io::ErrorKind::NotFound)?;
        command.process_group(id.as_raw_nonzero().get()).spawn()
    }

    /// Asks all that is in the group to end.
    pub fn terminate(&self) {
        if let Some(id) = self.id() {
            let _ = kill_process_group(id, Signal::TERM);
        }
    }

    /// Lets whatever is left in the group run on.
    pub async fn release(mut self) {
        if let Some(input) = &mut self.watchdog.stdin
            && input.write_all(b"\n").await.is_ok()
        {
            let _ = self.watchdog.wait().await;
        }
    }

    fn id(&self) -> Option<Pid> {
        Pid::from_raw(self.watchdog.id()?.cast_signed())
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        if let Some(id) = self.id() {
            let _ = kill_process_group(id, Signal::KILL);
        }
    }
}
