//! This process, and whether others live.

use std::ffi::OsString;
use std::time::Duration;

use winsafe::{HPROCESS, co};

const STILL_ACTIVE: u32 = 259;

pub fn processor_time() -> Duration {
    let (_, _, kernel, user) = HPROCESS::GetCurrentProcess().GetProcessTimes().unwrap_or_default();
    Duration::from_nanos((u64::from(kernel) + u64::from(user)) * 100)
}

pub fn open_file_limit() -> Option<u64> {
    None
}

pub fn raise_open_file_limit() -> Option<u64> {
    None
}

pub fn is_alive(id: u32) -> bool {
    match HPROCESS::OpenProcess(co::PROCESS::QUERY_LIMITED_INFORMATION, false, id) {
        Ok(process) => process.GetExitCodeProcess() == Ok(STILL_ACTIVE),
        Err(error) => error == co::ERROR::ACCESS_DENIED,
    }
}

/// In UTF-8.
pub fn argument_bytes(argument: OsString) -> Vec<u8> {
    argument.to_string_lossy().into_owned().into_bytes()
}

/// Baton is a console program, and no service manager waits for one.
pub fn announce_ready() {}
