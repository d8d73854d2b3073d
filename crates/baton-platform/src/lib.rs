//! What differs between operating systems. This crate is internal to Baton, and its interface may
//! change in any release.
//!
//! `unix` and `windows` have the same modules and the same names in them. The first says what each
//! name means, and the second only what is different. `scripts/check-platforms` compiles both.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
pub use unix::*;
#[cfg(windows)]
pub use windows::*;

/// Of a file system. Some network and user-space ones report zeroes.
#[derive(Clone, Copy)]
pub struct Space {
    pub total_bytes: u64,
    /// What this user may still take.
    pub free_bytes: u64,
}

pub struct System {
    pub name: String,
    pub release: String,
    pub machine: String,
}
