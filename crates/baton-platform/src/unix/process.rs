//! This process, and whether others live.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::time::Duration;

use rustix::io::Errno;
use rustix::process::{Pid, Resource, Rlimit, getrlimit, setrlimit, test_kill_process};
use rustix::time::{ClockId, clock_gettime};

/// `OPEN_MAX` of macOS, whose hard limit is by default none at all, and cannot be asked for.
const OPEN_FILES_IF_UNLIMITED: u64 = 10_240;

pub fn processor_time() -> Duration {
    clock_gettime(ClockId::ProcessCPUTime).try_into().unwrap_or_default()
}

/// `None` if there is no limit.
pub fn open_file_limit() -> Option<u64> {
    getrlimit(Resource::Nofile).current
}

/// Raises it as far as it may, and says what it then is.
pub fn raise_open_file_limit() -> Option<u64> {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum.or(current.map(|current| current.max(OPEN_FILES_IF_UNLIMITED)));
    // Where that is not allowed, the old limit stands.
    let _ = setrlimit(Resource::Nofile, Rlimit { current: wanted, maximum });
    open_file_limit()
}

pub fn is_alive(id: u32) -> bool {
    let id = i32::try_from(id).ok().and_then(Pid::from_raw);
    id.is_some_and(|id| test_kill_process(id) != Err(Errno::SRCH))
}

/// An argument as a message's body.
pub fn argument_bytes(argument: OsString) -> Vec<u8> {
    argument.into_vec()
}

/// Tells a service manager that waits for it, as systemd does with `Type=notify`. One that does not
/// hear it reports that itself.
pub fn announce_ready() {
    let Some(name) = std::env::var_os("NOTIFY_SOCKET") else { return };
    let send = |address| UnixDatagram::unbound()?.send_to_addr(b"READY=1", &address);
    let _ = socket_address(&name).and_then(send);
}

fn socket_address(name: &OsStr) -> io::Result<SocketAddr> {
    #[cfg(target_os = "linux")]
    if let Some(name) = name.as_encoded_bytes().strip_prefix(b"@") {
        use std::os::linux::net::SocketAddrExt;

        return SocketAddr::from_abstract_name(name);
    }
    SocketAddr::from_pathname(name)
}
