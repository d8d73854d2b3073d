//! Linux and macOS.

pub mod children;
pub mod files;
pub mod host;
pub mod process;
pub mod signals;
pub mod terminal;
