//! The lines that wait to be written. When there are too many, new ones are only counted.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

const MAX_WAITING_BYTES: usize = 2 << 20;
const FLUSH_PATIENCE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Queue {
    state: Mutex<State>,
    added: Condvar,
    written: Condvar,
}

#[derive(Default)]
struct State {
    lines: String,
    /// How many came after those, and found no room.
    lost: u64,
    is_writing: bool,
}

impl Queue {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn add(&self, line: &str) {
        let mut state = self.lock();
        let is_awaited = state.lines.is_empty() && !state.is_writing;
        match state.lines.len() < MAX_WAITING_BYTES {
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
        let taken = State { is_writing: true, ..State::default() };
        let State { lines, lost, .. } =
            std::mem::replace(&mut *waited.unwrap_or_else(PoisonError::into_inner), taken);
        write(&lines, lost);
        self.lock().is_writing = false;
        self.written.notify_all();
    }

    pub fn flush(&self) -> bool {
        let is_behind = |state: &mut State| state.is_writing || !state.lines.is_empty();
        let waited = self.written.wait_timeout_while(self.lock(), FLUSH_PATIENCE, is_behind);
        waited.is_ok_and(|(_, wait)| !wait.timed_out())
    }
}
