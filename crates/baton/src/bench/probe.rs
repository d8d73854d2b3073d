//! Times the disk and the loopback network, with no broker in between.

use std::fs::File;
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::Path;
use std::time::{Duration, Instant};

use baton_platform::files::FileExt;
use serde::Serialize;
use tempfile::NamedTempFile;

use super::ledger::noise;

const BLOCK_BYTES: usize = 4096;
const CHUNK_BYTES: usize = 1 << 20;
const FILE_BYTES: usize = 64 << 20;
const SAMPLING_TIME: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, Serialize)]
pub struct Disk {
    /// A write of one block and its `fdatasync`.
    pub sync_seconds: f64,
    pub sync_p99_seconds: f64,
    /// Sequential writes of 1 MiB, each synced.
    pub bytes_per_second: f64,
}

/// A file whose blocks all exist, so that syncing it writes no metadata. It goes when dropped.
pub struct ScratchFile(NamedTempFile);

impl ScratchFile {
    pub fn create(directory: &Path) -> io::Result<Self> {
        let file = NamedTempFile::with_prefix_in("baton-bench-", directory)?;
        // Larger writes would be cached as large folios, which a one-block write dirties whole.
        let block = noise(BLOCK_BYTES);
        for offset in (0..FILE_BYTES).step_by(BLOCK_BYTES) {
            file.as_file().write_all_at(&block, offset as u64)?;
        }
        file.as_file().sync_all()?;
        Ok(Self(file))
    }

    pub fn buffered(&self) -> io::Result<Disk> {
        time_disk(self.0.as_file())
    }

    /// Gives `None` where the system or the file system has no direct I/O.
    pub fn direct(&self) -> io::Result<Option<Disk>> {
        match open_direct(self.0.path()).and_then(|file| time_disk(&file)) {
            Err(error) if error.kind() == io::ErrorKind::InvalidInput => Ok(None),
            timed => timed.map(Some),
        }
    }
}

#[cfg(target_os = "linux")]
fn open_direct(path: &Path) -> io::Result<File> {
    use rustix::fs::{Mode, OFlags, open};

    Ok(open(path, OFlags::WRONLY | OFlags::DIRECT | OFlags::CLOEXEC, Mode::empty())?.into())
}

#[cfg(not(target_os = "linux"))]
fn open_direct(_: &Path) -> io::Result<File> {
    Err(io::ErrorKind::InvalidInput.into())
}

fn time_disk(file: &File) -> io::Result<Disk> {
    let buffer = noise(CHUNK_BYTES + BLOCK_BYTES);
    let aligned = &buffer[buffer.as_ptr().align_offset(BLOCK_BYTES)..];
    let synced_write = |length: usize| {
        quantiles(|index| {
            file.write_all_at(&aligned[..length], (index * length % FILE_BYTES) as u64)?;
            file.sync_data()
        })
    };
    let [sync_seconds, sync_p99_seconds] = synced_write(BLOCK_BYTES)?;
    let [chunk_seconds, _] = synced_write(CHUNK_BYTES)?;
    Ok(Disk {
        sync_seconds,
        sync_p99_seconds,
        bytes_per_second: CHUNK_BYTES as f64 / chunk_seconds,
    })
}

/// The time to send this many bytes to another thread over TCP and to get one back.
pub fn round_trip_seconds(size: usize) -> io::Result<f64> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let mut client = TcpStream::connect(listener.local_addr()?)?;
    let (mut server, _) = listener.accept()?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    // It ends when the client's socket is dropped.
    std::thread::spawn(move || {
        let mut request = vec![0; size];
        while server.read_exact(&mut request).and_then(|()| server.write_all(&[0])).is_ok() {}
    });
    let request = noise(size);
    Ok(quantiles(|_| client.write_all(&request).and_then(|()| client.read_exact(&mut [0])))?[0])
}

/// The median and the 99th percentile of its seconds.
fn quantiles(mut operation: impl FnMut(usize) -> io::Result<()>) -> io::Result<[f64; 2]> {
    let deadline = Instant::now() + SAMPLING_TIME;
    let mut samples = Vec::new();
    while samples.is_empty() || Instant::now() < deadline {
        let started = Instant::now();
        operation(samples.len())?;
        samples.push(started.elapsed());
    }
    samples.sort_unstable();
    Ok([50, 99].map(|percent| samples[samples.len() * percent / 100].as_secs_f64()))
}
