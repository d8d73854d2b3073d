//! The audit log: a JSON object to a line. It has a thread, so that its disk holds up no message.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::time::SystemTime;

use baton_model::access::{AuditEvent, AuditRecord};
use baton_platform::files::OpenOptionsExt;
use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::oneshot;

use crate::ServerError;

const MAX_WAITING: usize = 16_384;
/// Logins and refusals wait only so many at a time, so that a flood of them hides no change.
const MAX_ROUTINE_WAITING: u64 = 8192;
const MAX_REQUEST_BYTES: usize = 2048;
const FILE_BYTES: u64 = 64 << 20;
const OLD_FILES: u32 = 9;

pub struct Audit {
    queue: SyncSender<Work>,
    counts: Arc<Counts>,
}

#[derive(Default)]
struct Counts {
    waiting: AtomicU64,
    lost: AtomicU64,
}

enum Work {
    Write { line: Vec<u8>, syncs: bool },
    Flush(oneshot::Sender<()>),
}

#[derive(Serialize)]
struct Line<T> {
    time: String,
    #[serde(flatten)]
    record: T,
}

impl Audit {
    pub fn start(path: &Path) -> Result<Self, ServerError> {
        let directory = path.parent().filter(|it| !it.as_os_str().is_empty());
        directory.map(fs::read_dir).transpose().map_err(ServerError::file("write", path))?;
        let ((queue, work), counts) = (sync_channel(MAX_WAITING), Arc::<Counts>::default());
        let log = Log { path: path.to_owned(), most_bytes: FILE_BYTES, counts: counts.clone() };
        let thread = std::thread::Builder::new().name("audit".into()).spawn(move || log.run(&work));
        thread.map_err(ServerError::system("start a thread"))?;
        Ok(Self { queue, counts })
    }

    pub fn record(&self, record: AuditRecord) {
        let Counts { waiting, lost } = &*self.counts;
        let is_routine = matches!(record.event, AuditEvent::Login | AuditEvent::Refusal(_));
        let is_late = waiting.fetch_add(1, Ordering::Relaxed) >= MAX_ROUTINE_WAITING;
        let mut line = Vec::new();
        add_line(&mut line, SystemTime::now(), abridged(&record));
        let work = Work::Write { line, syncs: matches!(record.event, AuditEvent::Change { .. }) };
        if (is_routine && is_late) || self.queue.try_send(work).is_err() {
            waiting.fetch_sub(1, Ordering::Relaxed);
            lost.fetch_add(1, Ordering::Relaxed);
        }
    }

    /// Returns once all that was recorded is written.
    pub async fn flush(&self) {
        let (done, written) = oneshot::channel();
        // If the queue is full, that drops `done`.
        drop(self.queue.try_send(Work::Flush(done)));
        let _ = written.await;
    }
}

struct Log {
    path: PathBuf,
    most_bytes: u64,
    counts: Arc<Counts>,
}

/// A few huge commands must not push all else out of the log.
fn abridged(record: &AuditRecord) -> Value {
    let mut record = serde_json::to_value(record).expect("a record is plain data");
    if let Some(request) = record.get_mut("request")
        && let Some(text) = Some(request.to_string()).filter(|it| it.len() > MAX_REQUEST_BYTES)
    {
        let name = request["name"].as_str().map(|name| format!("{name:.256}"));
        let begins = &text[..text.floor_char_boundary(MAX_REQUEST_BYTES / 2)];
        *request = json!({ "command": request["command"], "name": name, "begins": begins });
    }
    record
}

fn add_line(text: &mut Vec<u8>, at: SystemTime, record: impl Serialize) {
    let line = Line { time: humantime::format_rfc3339_millis(at).to_string(), record };
    // JSON leaves DEL and the C1 controls as they are, and a terminal would obey them.
    for c in serde_json::to_string(&line).expect("a record is plain data").chars() {
        let _ = match c.is_control() {
            true => write!(text, "\\u{:04x}", u32::from(c)),
            false => write!(text, "{c}"),
        };
    }
    text.push(b'\n');
}

impl Log {
    fn run(self, queue: &Receiver<Work>) {
        let mut is_failing = false;
        while let Ok(first) = queue.recv() {
            let (mut text, mut count, mut syncs, mut waiters) = (Vec::new(), 0, false, Vec::new());
            let lost = self.counts.lost.swap(0, Ordering::Relaxed);
            if lost > 0 {
                let gap = json!({ "event": "gap", "records": lost });
                add_line(&mut text, SystemTime::now(), gap);
            }
            for work in [first].into_iter().chain(queue.try_iter()).take(256) {
                match work {
                    Work::Write { line, syncs: is_change } => {
                        (syncs, count) = (syncs || is_change, count + 1);
                        text.extend(line);
                    }
                    Work::Flush(done) => waiters.push(done),
                }
            }
            let written = if text.is_empty() { Ok(()) } else { self.append(&text, syncs) };
            self.counts.waiting.fetch_sub(count, Ordering::Relaxed);
            if let Err(error) = &written {
                self.counts.lost.fetch_add(lost + count, Ordering::Relaxed);
                if !is_failing {
                    tracing::warn!(
                        name: "BTN0206",
                        "cannot write {}: {error}",
                        self.path.display()
                    );
                }
            }
            is_failing = written.is_err();
        }
    }

    /// The file is opened each time, so that anyone may move it away.
    fn append(&self, text: &[u8], syncs: bool) -> io::Result<()> {
        if fs::metadata(&self.path).is_ok_and(|it| it.is_file() && it.len() >= self.most_bytes) {
            self.rotate()?;
        }
        let mut file = File::options().create(true).append(true).mode(0o600).open(&self.path)?;
        let before = file.metadata()?;
        // Half a line would spoil the next.
        file.write_all(text).inspect_err(|_| drop(file.set_len(before.len())))?;
        if syncs && before.is_file() { file.sync_data() } else { Ok(()) }
    }

    fn rotate(&self) -> io::Result<()> {
        let old = |number: u32| self.path.with_added_extension(number.to_string());
        for number in (1..OLD_FILES).rev().filter(|number| old(*number).exists()) {
            fs::rename(old(number), old(number + 1))?;
        }
        fs::rename(&self.path, old(1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_keeps_the_newest_files() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("audit.log");
        let log = Log { path: path.clone(), most_bytes: 1, counts: Arc::default() };
        (0..12).for_each(|number| log.append(number.to_string().as_bytes(), false).unwrap());
        let read = |name| fs::read_to_string(directory.path().join(name)).unwrap();
        assert_eq!(["audit.log", "audit.log.1", "audit.log.9"].map(read), ["11", "10", "2"]);
        assert_eq!(fs::read_dir(&directory).unwrap().count(), 10);
    }

    #[test]
    fn a_line_has_no_control_characters_and_reads_back() {
        let (mut text, user) = (Vec::new(), "a\n\u{9b}2J\u{7f}é");
        add_line(&mut text, SystemTime::UNIX_EPOCH, serde_json::json!({ "user": user }));
        assert!(!str::from_utf8(&text).unwrap().trim_end().contains(char::is_control));
        let read: serde_json::Value = serde_json::from_slice(&text).unwrap();
        assert_eq!(read, serde_json::json!({ "time": "1970-01-01T00:00:00.000Z", "user": user }));
    }
}
