//! A long body in a file, where it can be measured, checked and read more than once.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};

use baton_client::{Download, Error, Upload};
use baton_model::limits::{CHUNK_BYTES, MAX_MESSAGE_LENGTH};
use baton_model::utf8::Validator;
use baton_platform::files::FileExt;
use tokio::io::{AsyncRead, AsyncReadExt};

use crate::failure::{Failure, Outcome};
use crate::progress::Progress;

/// A body of at most this length is simply held in memory.
pub const SHORT_BYTES: u64 = 1 << 20;

pub struct Spool {
    file: File,
    start: u64,
    pub length: u64,
    /// It is valid UTF-8, and is to be taken for text.
    pub is_text: bool,
}

/// Fills a temporary file that has no name, and so goes with the process however that ends.
struct Spooler {
    spool: Spool,
    text: Validator,
    progress: Progress,
}

impl Spooler {
    fn new(progress: Progress) -> Outcome<Self> {
        let file = tempfile::tempfile().map_err(failure)?;
        let spool = Spool { file, start: 0, length: 0, is_text: false };
        Ok(Self { spool, text: Validator::default(), progress })
    }

    fn push(&mut self, piece: &[u8], expected: Option<u64>) -> Outcome {
        self.spool.file.write_all(piece).map_err(failure)?;
        self.spool.length += piece.len() as u64;
        self.text.push(piece);
        self.progress.show(self.spool.length, expected);
        Ok(())
    }

    fn finish(self) -> Spool {
        Spool { is_text: self.text.is_valid(), ..self.spool }
    }
}

fn failure(error: io::Error) -> Failure {
    let directory = std::env::temp_dir();
    Failure::cannot(format_args!("keep a long body in {}", directory.display()))(error)
        .noting("Set TMPDIR to a directory that has room for it.")
}

impl Spool {
    /// A part of the user's own file. It is read through now unless it `is_binary`.
    pub fn in_place(file: File, start: u64, length: u64, is_binary: bool) -> io::Result<Self> {
        let spool = Self { file, start, length, is_text: false };
        if is_binary {
            return Ok(spool);
        }
        let mut text = Validator::default();
        for piece in spool.pieces() {
            if !text.push(&piece?) {
                break;
            }
        }
        Ok(Self { is_text: text.is_valid(), ..spool })
    }

    /// Stops one byte past the longest message. The inner error is the reader's.
    pub async fn of_reader(
        reader: impl AsyncRead + Unpin,
        progress: Progress,
    ) -> Outcome<io::Result<Self>> {
        let (mut spooler, mut reader) =
            (Spooler::new(progress)?, reader.take(MAX_MESSAGE_LENGTH + 1));
        let mut buffer = vec![0; CHUNK_BYTES];
        loop {
            match reader.read(&mut buffer).await {
                Ok(0) => return Ok(Ok(spooler.finish())),
                Ok(count) => spooler.push(&buffer[..count], None)?,
                Err(error) => return Ok(Err(error)),
            }
        }
    }

    /// The inner error is the download's.
    pub async fn of_download(download: &mut Download) -> Outcome<Result<Self, Error>> {
        let mut spooler = Spooler::new(Progress::new("Getting"))?;
        loop {
            match download.chunk().await {
                Ok(None) => return Ok(Ok(spooler.finish())),
                Ok(Some(chunk)) => spooler.push(&chunk, download.expected_length())?,
                Err(error) => return Ok(Err(error)),
            }
        }
    }

    pub fn pieces(&self) -> impl Iterator<Item = io::Result<Vec<u8>>> {
        (0..self.length).step_by(CHUNK_BYTES).map(|offset| {
            let mut piece = vec![0; (self.length - offset).min(CHUNK_BYTES as u64) as usize];
            self.file.read_exact_at(&mut piece, self.start + offset).map(|()| piece)
        })
    }

    /// Reads it from the start. Uploads share a position in the file, so make one at a time.
    pub fn upload(&self) -> Outcome<Upload<'static>> {
        let rewound = self.file.try_clone().and_then(|mut file| {
            file.seek(SeekFrom::Start(self.start)).map(|_| tokio::fs::File::from_std(file))
        });
        let file = rewound.map_err(Failure::cannot("read the body"))?;
        let upload = match self.is_text {
            true => Upload::text(file, self.length),
            false => Upload::bytes(file).with_length(self.length),
        };
        Ok(upload.on_progress(Progress::new("Putting").observer(Some(self.length))))
    }
}
