//! Where lines go: standard error, or a file that is rotated by size.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use baton_platform::files::OpenOptionsExt;
use baton_server::LogConfig;
use tracing::Level;

use super::Line;

pub struct Sink {
    config: LogConfig,
    /// The lines that were lost, and that no line has yet told of.
    lost: u64,
    is_failing: bool,
}

impl Sink {
    pub fn new(config: &LogConfig) -> Self {
        Self { config: config.clone(), lost: 0, is_failing: false }
    }

    pub fn write(&mut self, mut lines: &str, lost_after: u64) {
        let written = self.own_up().and_then(|()| self.emit(&mut lines));
        self.lost += lines.lines().count() as u64 + lost_after;
        let written = written.and_then(|()| self.own_up());
        if let (Err(error), Some(path), false) = (&written, &self.config.file, self.is_failing) {
            let text = format!("cannot write the log to {}: {error}", path.display());
            let line = Line::new(Level::ERROR, "BTN0007", text).render(self.config.format);
            let _ = io::stderr().write_all(line.as_bytes());
        }
        self.is_failing = written.is_err();
    }

    fn own_up(&mut self) -> io::Result<()> {
        if self.lost > 0 {
            let text = format!("{} lines of the log are lost: it could not take them", self.lost);
            let line = Line::new(Level::ERROR, "BTN0008", text).render(self.config.format);
            self.emit(&mut line.as_str())?;
            self.lost = 0;
        }
        Ok(())
    }

    /// Leaves in `lines` those that it did not write.
    fn emit(&self, lines: &mut &str) -> io::Result<()> {
        let Some(path) = &self.config.file else {
            return io::stderr().write_all(lines.as_bytes()).map(|()| *lines = "");
        };
        while !lines.is_empty() {
            // It is opened each time, so that anyone may move it away.
            let mut file = File::options().create(true).append(true).mode(0o600).open(path)?;
            let (before, most) = (file.metadata()?, self.config.file_bytes);
            // A link may be `/dev/stdout`, which is not ours to rename.
            let rotates = before.is_file() && !path.is_symlink();
            let fitting = match rotates {
                true => whole_lines_within(lines, most.saturating_sub(before.len())),
                false => lines.len(),
            };
            if fitting == 0 && before.len() > 0 {
                self.rotate(path)?;
                continue;
            }
            let first = lines.find('\n').map_or(lines.len(), |at| at + 1);
            let (now, later) = lines.split_at(fitting.max(first));
            // Half a line would spoil the next.
            file.write_all(now.as_bytes()).inspect_err(|_| drop(file.set_len(before.len())))?;
            *lines = later;
        }
        Ok(())
    }

    fn rotate(&self, path: &Path) -> io::Result<()> {
        let old = |number: u32| path.with_added_extension(number.to_string());
        for number in (1..self.config.old_files).rev().filter(|number| old(*number).exists()) {
            fs::rename(old(number), old(number + 1))?;
        }
        match self.config.old_files {
            0 => fs::remove_file(path),
            _ => fs::rename(path, old(1)),
        }
    }
}

/// The length of as many lines as fit.
fn whole_lines_within(lines: &str, room: u64) -> usize {
    let start = &lines.as_bytes()[..room.min(lines.len() as u64) as usize];
    start.iter().rposition(|byte| *byte == b'\n').map_or(0, |at| at + 1)
}
