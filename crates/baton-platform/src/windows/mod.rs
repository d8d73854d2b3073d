//! Windows 10, Windows Server 2019 and later.

pub mod children;
pub mod files;
pub mod host;
pub mod process;
pub mod signals;
pub mod terminal;

fn io_error(code: winsafe::co::ERROR) -> std::io::Error {
    std::io::Error::from_raw_os_error(code.raw().cast_signed())
}
