//! Files and directories.
//!
//! `File::sync_all` and `sync_data` need no help: on macOS both issue `F_FULLFSYNC`, and fail where
//! a file system lacks it. A bare `fsync`, as in `rustix`, would leave data in the drive's cache.

use std::fs::{self, File, Metadata, Permissions, TryLockError};
use std::io;
use std::os::fd::AsFd;
pub use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use rustix::fs::{Dir, DirEntry, Mode, OFlags, fcntl_setfl};

use crate::Space;

/// Whether one process can read a file that another has locked.
pub const LOCKS_ARE_ADVISORY: bool = true;

/// So that it can be synced, which makes the names in it survive a power cut.
pub fn open_directory(path: &Path) -> io::Result<File> {
    File::open(path)
}

pub fn sync_directory(path: &Path) -> io::Result<()> {
    open_directory(path)?.sync_all()
}

/// The lock lasts until the file is dropped, or the process dies.
pub fn lock_directory(path: &Path) -> Result<File, TryLockError> {
    let directory = File::open(path).map_err(TryLockError::Error)?;
    directory.try_lock().map(|()| directory)
}

/// False if it cannot be opened.
pub fn has_entries(directory: &Path) -> bool {
    // `read_dir` would fetch hundreds of names to give the first.
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
    let entries = rustix::fs::open(directory, flags, Mode::empty()).and_then(Dir::new);
    let is_file = |entry: DirEntry| ![c".", c".."].contains(&entry.file_name());
    entries.is_ok_and(|mut entries| entries.any(|entry| entry.map_or(true, is_file)))
}

#[cfg(not(target_os = "macos"))]
pub fn space(directory: &Path) -> io::Result<Space> {
    let stats = rustix::fs::statvfs(directory)?;
    let bytes = |blocks: u64| blocks.saturating_mul(stats.f_frsize);
    Ok(Space { total_bytes: bytes(stats.f_blocks), free_bytes: bytes(stats.f_bavail) })
}

/// There, `statvfs` counts blocks in 32 bits.
#[cfg(target_os = "macos")]
pub fn space(directory: &Path) -> io::Result<Space> {
    let stats = rustix::fs::statfs(directory)?;
    let bytes = |blocks: u64| blocks.saturating_mul(stats.f_bsize.into());
    Ok(Space { total_bytes: bytes(stats.f_blocks), free_bytes: bytes(stats.f_bavail) })
}

/// Whether `path` still names this open file.
pub fn is_at(file: &File, path: &Path) -> io::Result<bool> {
    Ok(fs::metadata(path)?.ino() == file.metadata()?.ino())
}

/// Whether a file's mode has any of these bits.
pub fn permits_any(file: &Metadata, bits: u32) -> bool {
    file.mode() & bits != 0
}

pub fn set_mode(file: &File, mode: u32) -> io::Result<()> {
    file.set_permissions(Permissions::from_mode(mode))
}

/// Durably gives `file` the owner of `model`.
pub fn copy_owner(model: &File, file: &File) -> io::Result<()> {
    let model = model.metadata()?;
    if file.metadata()?.uid() == model.uid() {
        return Ok(());
    }
    fchown(file, Some(model.uid()), Some(model.gid())).and_then(|()| file.sync_all())
}

/// A standard stream as a file, which hides no error and can be synced.
pub fn of_stream(stream: impl AsFd) -> io::Result<File> {
    stream.as_fd().try_clone_to_owned().map(File::from)
}

/// Where standard output is, if it is a file and the system tells.
#[cfg(not(target_os = "macos"))]
pub fn path_of_stdout() -> Option<PathBuf> {
    fs::canonicalize("/dev/stdout").ok()
}

/// There, `/dev/stdout` leads only as far as `/dev/fd`.
#[cfg(target_os = "macos")]
pub fn path_of_stdout() -> Option<PathBuf> {
    rustix::fs::getpath(io::stdout()).ok()?.into_string().ok().map(PathBuf::from)
}

/// Opens or makes a private file, for another program to append to.
pub fn open_for_output(path: &Path, may_be_link: bool) -> io::Result<File> {
    let links = if may_be_link { OFlags::empty() } else { OFlags::NOFOLLOW };
    // A pipe without a reader must not block this thread, but may block the program.
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::CLOEXEC | OFlags::NONBLOCK | links;
    let file = rustix::fs::open(path, flags | OFlags::NOCTTY, Mode::RUSR | Mode::WUSR)?;
    fcntl_setfl(&file, OFlags::APPEND)?;
    Ok(file.into())
}

/// Makes `link` another name by which `program` can be run.
pub fn link_program(program: &Path, link: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(program, link)
}
