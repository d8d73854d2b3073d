//! The host's figures. Those that can be slow to get are taken by a thread of their own, so that a
//! disk that hangs holds up nobody.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use baton_model::admin::HostFigures;
use baton_platform::process::{open_file_limit, processor_time};
use parking_lot::{Condvar, Mutex};

use super::process;

/// An older sample is renewed for whoever asks next,
const FRESH: Duration = Duration::from_millis(500);
/// and past this age, the asker waits for the new one. Whoever asks each second never waits.
const USABLE: Duration = Duration::from_millis(2500);
const PATIENCE: Duration = Duration::from_millis(20);
const FIRST_PATIENCE: Duration = Duration::from_millis(250);

pub struct Machine {
    data: PathBuf,
    state: Mutex<State>,
    sampled: Condvar,
}

#[derive(Default)]
struct State {
    sample: HostFigures,
    taken_at: Option<Instant>,
    /// Until when the sample that is being taken is worth waiting for.
    sampling: Option<Instant>,
}

impl Machine {
    pub fn new(data: &Path) -> Arc<Self> {
        Arc::new(Self { data: data.to_owned(), state: Mutex::default(), sampled: Condvar::new() })
    }

    pub fn figures(self: &Arc<Self>) -> HostFigures {
        let sample = self.sample(take_sample);
        HostFigures {
            cpu_ms: Some(processor_time().as_millis() as u64),
            max_open_files: open_file_limit(),
            ..sample
        }
    }

    fn sample(self: &Arc<Self>, take: fn(&Path) -> HostFigures) -> HostFigures {
        let mut state = self.state.lock();
        let age = state.taken_at.map_or(Duration::MAX, |at| at.elapsed());
        if age > FRESH && state.sampling.is_none() {
            let this = self.clone();
            let thread = std::thread::Builder::new().name("sample".into()).spawn(move || {
                let (sample, taken_at) = (take(&this.data), Some(Instant::now()));
                *this.state.lock() = State { sample, taken_at, sampling: None };
                this.sampled.notify_all();
            });
            let patience = if state.taken_at.is_some() { PATIENCE } else { FIRST_PATIENCE };
            state.sampling = thread.ok().map(|_| Instant::now() + patience);
        }
        if let Some(until) = state.sampling.filter(|_| age > USABLE) {
            self.sampled.wait_while_until(&mut state, |it| it.sampling.is_some(), until);
        }
        state.sample.clone()
    }
}

fn take_sample(data: &Path) -> HostFigures {
    let disk = baton_platform::files::space(data).ok();
    HostFigures {
        cores: std::thread::available_parallelism().map_or(1, |cores| cores.get() as u64),
        resident_bytes: process::resident_bytes(),
        memory_bytes: process::memory_bytes(),
        open_files: process::open_files(),
        disk_bytes: disk.map(|it| it.total_bytes),
        disk_free_bytes: disk.map(|it| it.free_bytes),
        ..HostFigures::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_disk_that_hangs_is_waited_for_only_once() {
        fn hang(_: &Path) -> HostFigures {
            loop {
                std::thread::park();
            }
        }
        let (machine, began) = (Machine::new(Path::new(".")), Instant::now());
        for _ in 0..100 {
            assert_eq!(machine.sample(hang), HostFigures::default());
        }
        assert!(began.elapsed() < 50 * FIRST_PATIENCE);
        assert_eq!(Arc::strong_count(&machine), 2, "one thread has it");
    }
}
