//! The handles behind calls that name a queue.

use std::collections::HashMap;

/// Past this many, the handle that was used longest ago is closed.
const CAPACITY: usize = 128;

pub struct Cache<T> {
    /// Each with the time of its last use.
    handles: HashMap<String, (T, u64)>,
    clock: u64,
}

impl<T> Default for Cache<T> {
    fn default() -> Self {
        Self { handles: HashMap::new(), clock: 0 }
    }
}

impl<T: Clone> Cache<T> {
    pub fn get_or_open(&mut self, queue: &str, open: impl FnOnce() -> T) -> T {
        self.clock += 1;
        if let Some((handle, used_at)) = self.handles.get_mut(queue) {
            *used_at = self.clock;
            return handle.clone();
        }
        if self.handles.len() >= CAPACITY {
            let oldest = self.handles.values().map(|(_, used_at)| *used_at).min();
            self.handles.retain(|_, (_, used_at)| Some(*used_at) != oldest);
        }
        let handle = open();
        self.handles.insert(queue.to_owned(), (handle.clone(), self.clock));
        handle
    }

    pub fn remove(&mut self, queue: &str) -> Option<T> {
        self.handles.remove(queue).map(|(handle, _)| handle)
    }
}
