//! A value that is made from files, and made again when they change.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};
use ring::digest::{SHA256, digest};

use crate::{Result, TlsError};

const MOST_BYTES: u64 = 64 << 20;

/// Reads files, and remembers what each held.
///
/// It compares contents, since a time of change can be preserved, or too coarse to show.
#[derive(Default)]
pub struct Reader {
    seen: Vec<(PathBuf, Option<Vec<u8>>)>,
}

impl Reader {
    pub fn read(&mut self, path: &Path) -> Result<Vec<u8>> {
        let contents = read_bounded(path);
        self.seen.push((path.to_owned(), fingerprint(&contents)));
        contents.map_err(|error| TlsError::in_file(path, format_args!("cannot be read: {error}")))
    }

    fn is_current(&self) -> bool {
        self.seen.iter().all(|(path, seen)| fingerprint(&read_bounded(path)) == *seen)
    }
}

fn read_bounded(path: &Path) -> io::Result<Vec<u8>> {
    let mut contents = Vec::new();
    match File::open(path)?.take(MOST_BYTES + 1).read_to_end(&mut contents)? as u64 {
        ..=MOST_BYTES => Ok(contents),
        _ => Err(io::Error::other(format!("it is larger than {} MiB", MOST_BYTES >> 20))),
    }
}

fn fingerprint(contents: &io::Result<Vec<u8>>) -> Option<Vec<u8>> {
    contents.as_ref().ok().map(|contents| digest(&SHA256, contents).as_ref().to_vec())
}

type Make<T> = Box<dyn Fn(&mut Reader) -> Result<T> + Send + Sync>;

pub struct Watched<T> {
    make: Make<T>,
    current: RwLock<Arc<T>>,
    /// What the latest attempt read, and its error if it failed.
    latest: Mutex<(Reader, Option<TlsError>)>,
}

impl<T> Watched<T> {
    pub fn load(make: impl Fn(&mut Reader) -> Result<T> + Send + Sync + 'static) -> Result<Self> {
        let mut reader = Reader::default();
        let current = RwLock::new(Arc::new(make(&mut reader)?));
        Ok(Self { make: Box::new(make), current, latest: Mutex::new((reader, None)) })
    }

    pub fn get(&self) -> Arc<T> {
        self.current.read().clone()
    }

    /// Whether it took new files. An error leaves the old value, and is not repeated.
    pub fn reload(&self) -> Result<bool> {
        let (reader, reported) = &mut *self.latest.lock();
        if reader.is_current() {
            return Ok(false);
        }
        *reader = Reader::default();
        match (self.make)(reader) {
            Ok(value) => {
                *self.current.write() = Arc::new(value);
                *reported = None;
                Ok(true)
            }
            Err(error) if reported.as_ref() == Some(&error) => Ok(false),
            Err(error) => Err(reported.insert(error).clone()),
        }
    }
}
