//! The little that a store needs from a file system.

mod os;

use std::io;
use std::sync::Arc;

pub use os::OsDisk;

/// One flat directory. A change to its names is durable only after [`Disk::sync`].
pub trait Disk: Send + Sync {
    fn list(&self) -> io::Result<Vec<String>>;
    /// Makes an empty file, replacing any of that name.
    fn create(&self, name: &str) -> io::Result<Arc<dyn DiskFile>>;
    /// Fails if the name is taken. Only a disk that instances share needs it.
    fn create_new(&self, _name: &str) -> io::Result<Arc<dyn DiskFile>> {
        Err(io::ErrorKind::Unsupported.into())
    }
    fn open(&self, name: &str) -> io::Result<Arc<dyn DiskFile>>;
    /// Atomic; replaces any file named `to`.
    fn rename(&self, from: &str, to: &str) -> io::Result<()>;
    fn remove(&self, name: &str) -> io::Result<()>;
    fn sync(&self) -> io::Result<()>;
    fn free_bytes(&self) -> io::Result<u64>;
    /// How messages refer to the file.
    fn path(&self, name: &str) -> String;
    /// Runs each job once. A disk that must see its calls in a repeatable order has them take turns.
    fn overlap(&self, first: &mut dyn FnMut(), second: &mut (dyn FnMut() + Send)) {
        first();
        second();
    }
}

/// Until [`DiskFile::sync`] returns, a crash may keep any of the written sectors and lose the rest.
pub trait DiskFile: Send + Sync {
    fn size(&self) -> io::Result<u64>;
    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()>;
    /// Reads the start of a file, within its first block, as another host may just have left it.
    /// On a real disk, it fails once the file's name has gone.
    fn read_fresh(&self, buffer: &mut [u8]) -> io::Result<()> {
        self.read_exact_at(buffer, 0)
    }
    fn write_all_at(&self, bytes: &[u8], offset: u64) -> io::Result<()>;
    fn sync(&self) -> io::Result<()>;
    /// Makes the next reads past `from` reach the medium. After a failed sync, Linux goes on serving
    /// from its cache data that never reached the disk.
    fn forget_cache(&self, from: u64) -> io::Result<()>;
}
