//! The lines that wait to be written. When there are too many, new ones are only counted.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

const MAX_WAITING_BYTES: usize = 2 << 20;
/// So that a flood of lesser lines cannot crowd out the cause of an exit.
const ERRORS_EXTRA_BYTES: usize = 256 << 10;
pub const FLUSH_PATIENCE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Queue {
    state: Mutex<State>,
    added: Condvar,
    written: Condvar,
}

#[derive(Default)]
struct State {
    lines: String,
    /// How many found no room among those.
    lost: u64,
    is_writing: bool,
    batches_written: u64,
}

impl Queue {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn add(&self, line: &str, is_error: bool) {
        let room = MAX_WAITING_BYTES + if is_error { ERRORS_EXTRA_BYTES } else { 0 };
        let mut state = self.lock();
        let is_awaited = state.lines.is_empty() && !state.is_writing;
        match state.lines.len() < room {
            true => state.lines.push_str(line),
            false => state.lost += 1,
        }
        drop(state);
        if is_awaited {
            self.added.notify_one();
        }
    }

    /// Waits for lines, and has them written along with the count of those lost after them.
    pub fn serve(&self, write: impl FnOnce(&str, u64)) {
        let waited = self.added.wait_while(self.lock(), |state| state.lines.is_empty());
        let mut state = waited.unwrap_or_else(PoisonError::into_inner);
        let (lines, lost) = (std::mem::take(&mut state.lines), std::mem::take(&mut state.lost));
        state.is_writing = true;
        drop(state);
        write(&lines, lost);
        let mut state = self.lock();
        state.is_writing = false;
        state.batches_written += 1;
        self.written.notify_all();
    }

    /// Waits for the lines that are here now, and not for any that other threads go on adding.
    pub fn flush(&self) {
        let state = self.lock();
        let ahead = u64::from(state.is_writing) + u64::from(!state.lines.is_empty());
        let goal = state.batches_written + ahead;
        drop(
            self.written.wait_timeout_while(state, FLUSH_PATIENCE, |it| it.batches_written < goal),
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_finds_room_after_a_flood() {
        let queue = Queue::default();
        queue.add(&"x".repeat(MAX_WAITING_BYTES), false);
        queue.add("lesser", false);
        queue.add("fatal", true);
        queue.serve(|lines, lost| assert_eq!((&lines[MAX_WAITING_BYTES..], lost), ("fatal", 1)));
    }
}
