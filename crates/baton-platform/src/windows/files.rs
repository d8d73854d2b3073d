//! Files and directories.
//!
//! There are no modes: a new file takes the access list of its directory. `File::sync_all` and
//! `sync_data` are `FlushFileBuffers`, which needs a file that is open for writing.

use std::fs::{self, DirBuilder, File, Metadata, OpenOptions, TryLockError};
use std::io::{self, ErrorKind};
use std::os::windows::fs::{FileExt as _, OpenOptionsExt as _};
use std::os::windows::io::AsHandle;
use std::path::{Path, PathBuf};

use same_file::Handle;

use crate::Space;

pub const LOCKS_ARE_ADVISORY: bool = false;

const FILE_FLAG_OPEN_REPARSE_POINT: u32 = 0x0020_0000;
const FILE_FLAG_BACKUP_SEMANTICS: u32 = 0x0200_0000;
const FILE_FLAG_DELETE_ON_CLOSE: u32 = 0x0400_0000;
const ERROR_SHARING_VIOLATION: i32 = 32;

pub trait OpenOptionsExt {
    fn mode(&mut self, _: u32) -> &mut Self {
        self
    }
}

impl OpenOptionsExt for OpenOptions {}

pub trait DirBuilderExt {
    fn mode(&mut self, _: u32) -> &mut Self {
        self
    }
}

impl DirBuilderExt for DirBuilder {}

/// Each call has its own offset, so threads may share a file. But it moves the file's position.
pub trait FileExt {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize>;
    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()>;
    fn write_all_at(&self, bytes: &[u8], offset: u64) -> io::Result<()>;
}

impl FileExt for File {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.seek_read(buffer, offset)
    }

    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        repeat(buffer.len(), ErrorKind::UnexpectedEof, |done| {
            self.seek_read(&mut buffer[done..], offset + done as u64)
        })
    }

    fn write_all_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        repeat(bytes.len(), ErrorKind::WriteZero, |done| {
            self.seek_write(&bytes[done..], offset + done as u64)
        })
    }
}

fn repeat(
    length: usize,
    if_stuck: ErrorKind,
    mut step: impl FnMut(usize) -> io::Result<usize>,
) -> io::Result<()> {
    let mut done = 0;
    while done < length {
        match step(done)? {
            0 => return Err(if_stuck.into()),
            count => done += count,
        }
    }
    Ok(())
}

pub fn open_directory(path: &Path) -> io::Result<File> {
    File::options().write(true).custom_flags(FILE_FLAG_BACKUP_SEMANTICS).open(path)
}

pub fn sync_directory(path: &Path) -> io::Result<()> {
    open_directory(path)?.sync_all()
}

/// A directory cannot be locked, so this holds a file in it that nobody else may open.
pub fn lock_directory(path: &Path) -> Result<File, TryLockError> {
    let mut options = File::options();
    options.write(true).create(true).share_mode(0).custom_flags(FILE_FLAG_DELETE_ON_CLOSE);
    options.open(path.join(".lock")).map_err(|error| match error.raw_os_error() {
        Some(ERROR_SHARING_VIOLATION) => TryLockError::WouldBlock,
        _ => TryLockError::Error(error),
    })
}

pub fn has_entries(directory: &Path) -> bool {
    fs::read_dir(directory).is_ok_and(|mut entries| entries.next().is_some())
}

pub fn space(directory: &Path) -> io::Result<Space> {
    let (name, mut free_bytes, mut total_bytes) = (directory.to_string_lossy(), 0, 0);
    winsafe::GetDiskFreeSpaceEx(Some(&name), Some(&mut free_bytes), Some(&mut total_bytes), None)
        .map_err(super::io_error)?;
    Ok(Space { total_bytes, free_bytes })
}

pub fn is_at(file: &File, path: &Path) -> io::Result<bool> {
    Ok(Handle::from_path(path)? == Handle::from_file(file.try_clone()?)?)
}

pub fn permits_any(_: &Metadata, _: u32) -> bool {
    false
}

pub fn set_mode(_: &File, _: u32) -> io::Result<()> {
    Ok(())
}

/// Whoever could use the one can use the other, by their directory's access list.
pub fn copy_owner(_: &File, _: &File) -> io::Result<()> {
    Ok(())
}

pub fn of_stream(stream: impl AsHandle) -> io::Result<File> {
    stream.as_handle().try_clone_to_owned().map(File::from)
}

pub fn path_of_stdout() -> Option<PathBuf> {
    None
}

pub fn open_for_output(path: &Path, may_be_link: bool) -> io::Result<File> {
    let flags = if may_be_link { 0 } else { FILE_FLAG_OPEN_REPARSE_POINT };
    let file = File::options().create(true).append(true).custom_flags(flags).open(path)?;
    if file.metadata()?.is_symlink() { Err(io::Error::other("it is a link")) } else { Ok(file) }
}

pub fn link_program(_: &Path, _: &Path) -> io::Result<()> {
    let cause =
        "Windows has no stand-ins for IBM's and TIBCO's commands; use `baton mqsc` or `baton ems`";
    Err(io::Error::new(ErrorKind::Unsupported, cause))
}
