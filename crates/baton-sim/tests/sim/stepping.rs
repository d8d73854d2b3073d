//! Threads that run one at a time, and can be held before any call to a disk.

use std::cell::{Cell, OnceCell};
use std::io;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::JoinHandle;

use baton_store::disk::{Disk, DiskFile};

struct Gate {
    steps_left: Cell<u64>,
    granted: Receiver<u64>,
    report_held: Sender<()>,
}

thread_local! {
    static GATE: OnceCell<Gate> = const { OnceCell::new() };
}

/// Waits until the thread may take a step. Any other than a [`Stepped`] one always may.
pub fn step() {
    GATE.with(|gate| {
        let Some(gate) = gate.get() else { return };
        while gate.steps_left.get() == 0 {
            let granted = gate.report_held.send(()).ok().and_then(|()| gate.granted.recv().ok());
            // The test has failed, and this one's message would only hide why.
            let granted = granted.unwrap_or_else(|| std::panic::resume_unwind(Box::new(())));
            gate.steps_left.set(granted);
        }
        gate.steps_left.update(|left| left - 1);
    });
}

pub struct Stepped {
    grant: Sender<u64>,
    held: Receiver<()>,
    thread: Option<JoinHandle<()>>,
}

impl Stepped {
    /// It is held before it does anything.
    pub fn new(work: impl FnOnce() + Send + 'static) -> Self {
        let ((grant, granted), (report_held, held)) = (channel(), channel());
        let thread = std::thread::spawn(move || {
            let gate = Gate { steps_left: Cell::new(0), granted, report_held };
            GATE.with(|it| drop(it.set(gate)));
            step();
            work();
        });
        held.recv().unwrap();
        Self { grant, held, thread: Some(thread) }
    }

    /// Returns once it is held again, or has ended.
    pub fn advance(&mut self, steps: u64) {
        if self.grant.send(steps).is_err() || self.held.recv().is_err() {
            self.thread.take().into_iter().for_each(|thread| thread.join().unwrap());
        }
    }

    pub fn has_ended(&self) -> bool {
        self.thread.is_none()
    }
}

/// Each call to it is a step.
pub struct Gated<T>(pub T);

fn gated(file: Arc<dyn DiskFile>) -> Arc<dyn DiskFile> {
    Arc::new(Gated(file))
}

impl<T> Gated<T> {
    fn pass(&self) -> &T {
        step();
        &self.0
    }
}

impl<D: Disk> Disk for Gated<D> {
    fn list(&self) -> io::Result<Vec<String>> {
        self.pass().list()
    }

    fn create(&self, name: &str) -> io::Result<Arc<dyn DiskFile>> {
        self.pass().create(name).map(gated)
    }

    fn create_new(&self, name: &str) -> io::Result<Arc<dyn DiskFile>> {
        self.pass().create_new(name).map(gated)
    }

    fn open(&self, name: &str) -> io::Result<Arc<dyn DiskFile>> {
        self.pass().open(name).map(gated)
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        self.pass().rename(from, to)
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        self.pass().remove(name)
    }

    fn sync(&self) -> io::Result<()> {
        self.pass().sync()
    }

    fn free_bytes(&self) -> io::Result<u64> {
        self.pass().free_bytes()
    }

    fn path(&self, name: &str) -> String {
        self.0.path(name)
    }
}

impl DiskFile for Gated<Arc<dyn DiskFile>> {
    fn size(&self) -> io::Result<u64> {
        self.pass().size()
    }

    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        self.pass().read_exact_at(buffer, offset)
    }

    fn write_all_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        self.pass().write_all_at(bytes, offset)
    }

    fn sync(&self) -> io::Result<()> {
        self.pass().sync()
    }

    fn forget_cache(&self, from: u64) -> io::Result<()> {
        self.pass().forget_cache(from)
    }
}
