//! `baton backup`.

use std::fs::{self, File};
use std::io::{self, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};

use baton_model::refusal::Printable;
use baton_platform::files::{of_stream, open_directory};
use baton_server::offline;
use bytes::{Buf, Bytes};
use clap::Args;
use tempfile::NamedTempFile;
use tokio::sync::mpsc;

use super::{failure, report};
use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::signals::Signals;

#[derive(Args)]
#[command(after_help = "The copy has every definition and persistent message as of one moment, \
between units of work. It is verified as it arrives, and replaces FILE only once it is whole.

Examples:
  baton backup qm1.backup
  baton backup - | zstd > qm1.backup.zst")]
pub struct Backup {
    /// Where to write it, on this machine; - for standard output
    file: PathBuf,
}

impl Backup {
    pub async fn run(self, context: &Context) -> Outcome {
        let is_stdout = self.file == Path::new("-");
        let name =
            if is_stdout { "standard output".to_owned() } else { self.file.display().to_string() };
        if is_stdout && io::stdout().is_terminal() {
            return Err(Failure::usage(
                "a backup is not text; name a file, or redirect the output",
            ));
        }
        let mut signals = Signals::catch()?;
        let cannot_write = || Failure::cannot(format!("write to {name}"));
        let (file, unfinished) = open(&self.file, is_stdout).map_err(cannot_write())?;
        let (sender, pieces) = mpsc::channel(8);
        let mut tee = Tee { pieces, piece: Bytes::new(), file, error: None };
        let writing = tokio::task::spawn_blocking(move || {
            (offline::verify(&mut tee, "the backup that was received", None), tee.file, tee.error)
        });
        let receiving = context.with_client(async move |client| {
            let mut backup = client.backup().await?;
            // If the writer has given up, it will say why.
            while let Some(piece) = backup.next().await?
                && sender.send(piece).await.is_ok()
            {}
            Ok(())
        });
        let (verified, file, write_error) = tokio::select! {
            written = async { receiving.await?; writing.await.map_err(Failure::new) } => written?,
            () = signals.next() => return Err(Failure::new("interrupted, so no backup was made")),
        };
        write_error.map_or(Ok(()), Err).map_err(cannot_write())?;
        let backup = verified.map_err(failure)?;
        finish(&file, unfinished).map_err(cannot_write())?;

        let text = || {
            format!(
                "Backed up {} to {}.\n{}",
                Printable(&backup.queue_manager),
                Printable(&name),
                report::backup(&backup)
            )
        };
        if is_stdout {
            let json = serde_json::to_string_pretty(&backup).expect("reports are plain data");
            let _ = writeln!(io::stderr(), "{}", if context.json { json } else { text() });
            return Ok(());
        }
        context.print(&backup, text)
    }
}

/// A file that is deleted unless it is given this name.
type Unfinished = (NamedTempFile, PathBuf);

fn open(path: &Path, is_stdout: bool) -> io::Result<(File, Option<Unfinished>)> {
    if is_stdout {
        return Ok((of_stream(io::stdout())?, None));
    } else if fs::metadata(path).is_ok_and(|found| !found.is_file()) {
        // A pipe or a device is written to, not replaced.
        return Ok((File::options().write(true).open(path)?, None));
    }
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let directory = path.parent().ok_or(io::ErrorKind::IsADirectory)?;
    let temporary =
        tempfile::Builder::new().prefix(".baton-backup-").suffix(".tmp").tempfile_in(directory)?;
    Ok((temporary.as_file().try_clone()?, Some((temporary, path))))
}

fn finish(file: &File, unfinished: Option<Unfinished>) -> io::Result<()> {
    if file.metadata()?.is_file() {
        file.sync_all()?;
    }
    let Some((temporary, path)) = unfinished else { return Ok(()) };
    temporary.persist(&path)?;
    // A directory that may be written but not read cannot be synced.
    path.parent()
        .and_then(|it| open_directory(it).ok())
        .map_or(Ok(()), |directory| directory.sync_all())
}

/// Reads the pieces as they come, and writes each to the file.
struct Tee {
    pieces: mpsc::Receiver<Bytes>,
    piece: Bytes,
    file: File,
    error: Option<io::Error>,
}

impl Read for Tee {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.piece.is_empty() {
            self.piece = self.pieces.blocking_recv().unwrap_or_default();
            if let Err(error) = self.file.write_all(&self.piece) {
                return Err(self.error.insert(error).kind().into());
            }
        }
        (&mut self.piece).reader().read(buffer)
    }
}
