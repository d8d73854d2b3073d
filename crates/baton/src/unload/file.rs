//! The file that messages are unloaded to. It is written off the thread that sends heartbeats.

use std::fs::{File, OpenOptions};
use std::io::{self, BufWriter, ErrorKind, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::Arc;

use baton_client::Bytes;
use baton_compat::messages::{Format, Reader};
use baton_platform::files::{FileExt, OpenOptionsExt, of_stream, open_directory, path_of_stdout};

use super::now;
use crate::failure::{Failure, Outcome};

/// What to do with a file that has something in it.
#[derive(Clone, Copy, PartialEq)]
pub enum Existing {
    Refuse,
    Replace,
    Append,
}

pub struct MessageFile {
    file: Arc<File>,
    name: String,
    format: Format,
    is_on_disk: bool,
}

impl MessageFile {
    /// Without a path, it is standard output.
    pub fn open(path: Option<&Path>, format: Format, existing: Existing) -> Outcome<Self> {
        let name = path.map_or("standard output".to_owned(), |path| path.display().to_string());
        let cannot = || Failure::cannot(format!("write to {name}"));
        let file = match path {
            // Messages are as private as their queue.
            Some(path) => OpenOptions::new().append(true).create(true).mode(0o600).open(path),
            None => of_stream(io::stdout()),
        };
        let file = file.map_err(cannot())?;
        let is_on_disk = file.metadata().map_err(cannot())?.is_file();
        if let Some(path) = path.filter(|_| is_on_disk) {
            prepare(&file, path, format, existing).map_err(cannot())?;
        }
        // A new file survives a power cut only once its directory is synced. One that may be
        // written but not read cannot be.
        if is_on_disk
            && let Some(path) = path.map_or_else(path_of_stdout, |it| it.canonicalize().ok())
            && let Some(Ok(directory)) = path.parent().map(open_directory)
        {
            directory.sync_all().map_err(cannot())?;
        }
        Ok(Self { file: Arc::new(file), name, format, is_on_disk })
    }

    pub fn is_on_disk(&self) -> bool {
        self.is_on_disk
    }

    pub async fn begin(&mut self, manager: String, queue: String) -> Outcome {
        let format = self.format;
        self.append(false, move |out| format.begin(out, &manager, &queue, now())).await
    }

    pub async fn write(&mut self, messages: Vec<Bytes>, syncs: bool) -> Outcome {
        let format = self.format;
        let write = move |out: &mut dyn Write| {
            messages.iter().try_for_each(|encoded| format.write(out, encoded, now()))
        };
        self.append(syncs, write).await
    }

    /// If it fails, a file on disk is cut back to what it was.
    async fn append(
        &mut self,
        syncs: bool,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()> + Send + 'static,
    ) -> Outcome {
        let (file, is_on_disk) = (self.file.clone(), self.is_on_disk);
        let written = tokio::task::spawn_blocking(move || {
            let mut file = &*file;
            let start = is_on_disk.then(|| file.seek(SeekFrom::End(0))).transpose()?;
            let mut out = BufWriter::with_capacity(256 << 10, file);
            let mut result = write(&mut out).and_then(|()| out.flush());
            // Dropping it would write again.
            drop(out.into_parts());
            if syncs && is_on_disk {
                result = result.and_then(|()| file.sync_data());
            }
            if let Some(start) = start.filter(|_| result.is_err()) {
                // Should this fail too, a load will name the part that is left.
                let _ = file.set_len(start);
            }
            result
        });
        let written = written.await.unwrap_or_else(|panic| Err(io::Error::other(panic)));
        written.map_err(Failure::cannot(format_args!("write to {}", self.name)))
    }
}

fn prepare(mut file: &File, path: &Path, format: Format, existing: Existing) -> io::Result<()> {
    let refuse = |cause: &str| Err(io::Error::new(ErrorKind::AlreadyExists, cause));
    // Two unloads would cut into each other's messages.
    if let Err(std::fs::TryLockError::WouldBlock) = file.try_lock() {
        return refuse("another unload is writing to it");
    }
    let length = file.metadata()?.len();
    match existing {
        _ if length == 0 => Ok(()),
        Existing::Refuse => {
            refuse("it exists; add to it with --append, or replace it with --force")
        }
        // Windows does not shorten a file that is open only for appending.
        Existing::Replace => File::create(path).map(drop),
        Existing::Append => {
            let (mut old, mut first, mut last) = (File::open(path)?, [0], [0]);
            old.read_exact_at(&mut first, 0)?;
            old.read_exact_at(&mut last, length - 1)?;
            // On Windows, those reads have moved its position.
            old.rewind()?;
            let found = Reader::new(&old, 0).format();
            // Only a byte-order mark of UTF-16 begins so.
            if first[0] >= 0xfe || !found.is_ok_and(|found| found.is_none_or(|it| it == format)) {
                return refuse("it is in another format or encoding");
            }
            // A load would stop there, and never reach what is added.
            if let Some(start) = format.torn_tail(&mut old)? {
                return refuse(&format!(
                    "its last message is cut short; if an unload was killed, that message is still \
                     queued, so remove it from the file with `truncate -s {start}`"
                ));
            }
            file.write_all(if last == *b"\n" { b"" } else { b"\n" })
        }
    }
}
