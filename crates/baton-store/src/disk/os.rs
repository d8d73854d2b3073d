//! A real directory.

use std::ffi::OsString;
use std::fs::{self, File, OpenOptions};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use baton_platform::files::{self, FileExt, OpenOptionsExt};

use super::{Disk, DiskFile};
use crate::format::{BLOCK, BlockBuffer};

pub struct OsDisk {
    directory: PathBuf,
    durable: bool,
    writable: bool,
}

impl OsDisk {
    /// A directory that must survive a crash. It is created if need be.
    pub fn durable(directory: &Path) -> io::Result<Self> {
        fs::create_dir_all(directory)?;
        // A new directory's own name has to last as well as the files in it.
        for parent in fs::canonicalize(directory)?.ancestors().skip(1).take(2) {
            match files::open_directory(parent) {
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {}
                opened => opened?.sync_all()?,
            }
        }
        Ok(Self { directory: directory.to_owned(), durable: true, writable: true })
    }

    /// A directory that is never synced, because nothing in it outlives the process.
    pub fn scratch(directory: &Path) -> io::Result<Self> {
        fs::create_dir_all(directory)?;
        Ok(Self { directory: directory.to_owned(), durable: false, writable: true })
    }

    /// A directory that is only inspected, and may be on a read-only mount.
    pub fn read_only(directory: &Path) -> Self {
        Self { directory: directory.to_owned(), durable: false, writable: false }
    }

    /// The size of the file system that holds `directory`.
    pub fn capacity(directory: &Path) -> io::Result<u64> {
        Ok(files::space(directory)?.total_bytes)
    }

    fn file(&self, name: &str, options: &mut OpenOptions) -> io::Result<Arc<dyn DiskFile>> {
        let path = self.directory.join(name);
        let file = options.read(true).write(self.writable).mode(0o600).open(&path)?;
        let (direct, uncached) = Default::default();
        Ok(Arc::new(OsFile { file, path, durable: self.durable, direct, uncached }))
    }
}

impl Disk for OsDisk {
    fn list(&self) -> io::Result<Vec<String>> {
        let text =
            |name: OsString| name.into_string().unwrap_or_else(|it| it.display().to_string());
        fs::read_dir(&self.directory)?.map(|entry| Ok(text(entry?.file_name()))).collect()
    }

    fn create(&self, name: &str) -> io::Result<Arc<dyn DiskFile>> {
        self.file(name, OpenOptions::new().create(true).truncate(true))
    }

    fn create_new(&self, name: &str) -> io::Result<Arc<dyn DiskFile>> {
        self.file(name, OpenOptions::new().create_new(true))
    }

    fn open(&self, name: &str) -> io::Result<Arc<dyn DiskFile>> {
        self.file(name, &mut OpenOptions::new())
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        fs::rename(self.directory.join(from), self.directory.join(to))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        fs::remove_file(self.directory.join(name))
    }

    fn sync(&self) -> io::Result<()> {
        if self.durable { files::sync_directory(&self.directory) } else { Ok(()) }
    }

    fn free_bytes(&self) -> io::Result<u64> {
        let space = files::space(&self.directory)?;
        // Some network and user-space file systems report no size at all.
        Ok(if space.total_bytes == 0 { u64::MAX } else { space.free_bytes })
    }

    fn path(&self, name: &str) -> String {
        self.directory.join(name).display().to_string()
    }

    fn overlap(&self, first: &mut dyn FnMut(), second: &mut (dyn FnMut() + Send)) {
        let has_thread = std::thread::scope(|scope| {
            let spawned = std::thread::Builder::new().spawn_scoped(scope, &mut *second);
            first();
            spawned.is_ok()
        });
        if !has_thread {
            second();
        }
    }
}

struct OsFile {
    file: File,
    path: PathBuf,
    durable: bool,
    /// The same file opened for direct I/O, where the file system has it.
    direct: OnceLock<Option<File>>,
    /// Likewise for reading, unless this host's cache sees every write.
    uncached: OnceLock<Option<File>>,
}

impl DiskFile for OsFile {
    fn size(&self) -> io::Result<u64> {
        Ok(self.file.metadata()?.len())
    }

    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        self.file.read_exact_at(buffer, offset)
    }

    fn read_fresh(&self, buffer: &mut [u8]) -> io::Result<()> {
        // A file that is deleted, moved or replaced can still be read, but nobody else writes it.
        if !files::is_at(&self.file, &self.path)? {
            return Err(io::ErrorKind::NotFound.into());
        }
        if self.uncached.get().is_none() {
            let opened = (!is_local(&self.file)?).then(|| open_direct(&self.path)).transpose();
            let opened = opened.map_err(|error| match error.kind() {
                io::ErrorKind::InvalidInput => {
                    io::Error::other("its file system has no direct I/O, which a standby needs")
                }
                _ => error,
            })?;
            self.uncached.get_or_init(|| opened);
        }
        match self.uncached.get() {
            Some(Some(uncached)) => read_first_block(uncached, buffer),
            _ => self.read_exact_at(buffer, 0),
        }
    }

    /// Whole, aligned blocks bypass the page cache, which halves the processor time of a sync.
    fn write_all_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        let aligned = [bytes.as_ptr().addr() as u64, bytes.len() as u64, offset]
            .iter()
            .all(|value| value.is_multiple_of(BLOCK as u64));
        if aligned
            && self.durable
            && let Some(direct) = self.direct.get_or_init(|| open_direct(&self.path).ok())
        {
            match direct.write_all_at(bytes, offset) {
                // The device wants a larger alignment than ours.
                Err(error) if error.kind() == io::ErrorKind::InvalidInput => {}
                written => return written,
            }
        }
        self.file.write_all_at(bytes, offset)
    }

    /// On macOS the standard library issues `F_FULLFSYNC` here.
    fn sync(&self) -> io::Result<()> {
        if self.durable { self.file.sync_data() } else { Ok(()) }
    }

    #[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
    fn forget_cache(&self, from: u64) -> io::Result<()> {
        #[cfg(target_os = "linux")]
        rustix::fs::fadvise(&self.file, from, None, rustix::fs::Advice::DontNeed)?;
        Ok(())
    }
}

fn read_first_block(direct: &File, buffer: &mut [u8]) -> io::Result<()> {
    let mut block = BlockBuffer::zeroes(BLOCK);
    let length = direct.read_at(block.contents(), 0)?;
    let read = block.contents()[..length].get(..buffer.len());
    buffer.copy_from_slice(read.ok_or(io::ErrorKind::UnexpectedEof)?);
    Ok(())
}

#[cfg(target_os = "linux")]
fn open_direct(path: &Path) -> io::Result<File> {
    let flags = rustix::fs::OFlags::DIRECT.bits().cast_signed();
    OpenOptions::new().read(true).write(true).custom_flags(flags).open(path)
}

#[cfg(not(target_os = "linux"))]
fn open_direct(_: &Path) -> io::Result<File> {
    Err(io::ErrorKind::Unsupported.into())
}

#[cfg(target_os = "linux")]
fn is_local(file: &File) -> io::Result<bool> {
    /// ext4, XFS, Btrfs, ZFS, F2FS, tmpfs and overlayfs.
    const LOCAL: [u32; 7] =
        [0xef53, 0x5846_5342, 0x9123_683e, 0x2fc1_2fc1, 0xf2f5_2010, 0x0102_1994, 0x794c_7630];
    Ok(LOCAL.contains(&(rustix::fs::fstatfs(file)?.f_type as u32)))
}

/// Elsewhere, instances can share only a local directory.
#[cfg(not(target_os = "linux"))]
fn is_local(_: &File) -> io::Result<bool> {
    Ok(true)
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    /// What a network file system gets. The build directory has direct I/O, which `/tmp` may not.
    #[test]
    fn a_direct_read_sees_a_short_file_as_it_was_last_written() {
        let beside = std::env::current_exe().unwrap().with_file_name("");
        let file = tempfile::NamedTempFile::new_in(beside).unwrap();
        let (direct, mut found) = (open_direct(file.path()).unwrap(), [0; 4]);
        assert!(read_first_block(&direct, &mut found).is_err());
        for text in [b"held", b"lost"] {
            file.as_file().write_all_at(text, 0).unwrap();
            read_first_block(&direct, &mut found).unwrap();
            assert_eq!(&found, text);
        }
    }
}
