//! The allocator, and giving free memory back to the system. This is Baton's only `unsafe` code.
//!
//! mimalloc is the faster for small blocks. But it keeps longer ones in pages of up to 4 MiB for
//! each size and thread, which stay resident while one block is in use: after a burst, that was
//! more than all the live data. So those go to the C library, which can return any free page.
//!
//! This crate is internal to Baton, and has no stable interface.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering};

use mimalloc::MiMalloc;

/// The longest block that mimalloc keeps in its smallest pages.
const SMALL_BYTES: usize = if cfg!(all(unix, target_env = "gnu")) { 8 << 10 } else { usize::MAX };

pub struct Allocator;

fn is_small(size: usize) -> bool {
    size <= SMALL_BYTES
}

// SAFETY: a block's size alone picks its allocator, and the caller gives the same size each time.
// Every call passes on the caller's own guarantees.
#[allow(clippy::undocumented_unsafe_blocks)]
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        match is_small(layout.size()) {
            // Asking for an alignment, as the library does, is slow from 1 KiB up.
            true if layout.align() <= align_of::<usize>() => mi_malloc(layout.size()).cast(),
            true => unsafe { MiMalloc.alloc(layout) },
            false => unsafe { System.alloc(layout) },
        }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        match is_small(layout.size()) {
            true => unsafe { MiMalloc.alloc_zeroed(layout) },
            false => unsafe { System.alloc_zeroed(layout) },
        }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        match is_small(layout.size()) {
            true => unsafe { MiMalloc.dealloc(block, layout) },
            false => unsafe { System.dealloc(block, layout) },
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        match (is_small(layout.size()), is_small(size)) {
            (true, true) => unsafe { MiMalloc.realloc(block, layout, size) },
            (false, false) => unsafe { System.realloc(block, layout, size) },
            _ => unsafe {
                let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
                if !moved.is_null() {
                    moved.copy_from_nonoverlapping(block, layout.size().min(size));
                    self.dealloc(block, layout);
                }
                moved
            },
        }
    }
}

// SAFETY: these are their C declarations. They take no pointer, and leave blocks in use alone.
unsafe extern "C" {
    safe fn mi_malloc(size: usize) -> *mut std::ffi::c_void;
    safe fn mi_collect(force: bool);
    #[cfg(all(unix, target_env = "gnu"))]
    safe fn malloc_trim(keep: usize) -> std::ffi::c_int;
    #[cfg(all(unix, target_env = "gnu"))]
    safe fn mallopt(parameter: std::ffi::c_int, value: std::ffi::c_int) -> std::ffi::c_int;
}

/// Has the C library keep free blocks until [`release`], so that a busy process reuses them
/// without page faults. Call it before there is a second thread.
pub fn configure() {
    #[cfg(all(unix, target_env = "gnu"))]
    {
        let (trim_threshold, mmap_threshold, arena_max) = (-1, -3, -8);
        mallopt(trim_threshold, 32 << 20);
        mallopt(mmap_threshold, 8 << 20);
        // Only the first arena's end can be trimmed on demand.
        mallopt(arena_max, 1);
    }
}

/// Where the system gives huge pages unasked, they double our memory. Failing costs only that.
pub fn refuse_unasked_huge_pages() {
    #[cfg(target_os = "linux")]
    {
        use std::ffi::{c_int, c_ulong};
        unsafe extern "C" {
            fn prctl(option: c_int, ...) -> c_int;
        }
        let (set_thp_disable, except_advised, on, unused): (_, _, c_ulong, c_ulong) = (41, 2, 1, 0);
        // SAFETY: this option takes only numbers. rustix has it, but without the flag of Linux 6.18.
        let refuse = |flags: c_ulong| unsafe { prctl(set_thp_disable, on, flags, unused, unused) };
        let mode = || std::fs::read_to_string("/sys/kernel/mm/transparent_hugepage/enabled");
        if refuse(except_advised) != 0 && !mode().is_ok_and(|it| it.contains("[madvise]")) {
            refuse(0);
        }
    }
}

/// Gives back what is free in this thread's heap, and in the shared ones.
pub fn release() {
    mi_collect(true);
    #[cfg(all(unix, target_env = "gnu"))]
    malloc_trim(0);
}

static REQUESTS: AtomicU64 = AtomicU64::new(0);

/// Asks every thread that calls [`release_if_asked`], for a pool whose threads cannot be addressed.
pub fn ask_for_release() {
    REQUESTS.fetch_add(1, Ordering::Relaxed);
}

/// Gives back what is free in this thread's heap, once for each request.
pub fn release_if_asked() {
    thread_local!(static ANSWERED: Cell<u64> = const { Cell::new(0) });
    let requests = REQUESTS.load(Ordering::Relaxed);
    if ANSWERED.replace(requests) != requests {
        mi_collect(true);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[global_allocator]
    static ALLOCATOR: Allocator = Allocator;
    /// mimalloc skips a release while another thread is at one.
    static RELEASING: std::sync::Mutex<()> = std::sync::Mutex::new(());

    #[cfg(target_os = "linux")]
    #[test]
    fn freed_blocks_leave_the_process_though_their_neighbours_stay() {
        const BURST: usize = 128 << 20;
        let _alone = RELEASING.lock();
        let resident = || {
            let status = std::fs::read_to_string("/proc/self/status").unwrap();
            let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).unwrap();
            line.split_whitespace().next().unwrap().parse::<usize>().unwrap() << 10
        };
        for size in [1000, 60_000] {
            let mut blocks: Vec<_> = (0..BURST / size).map(|_| vec![1_u8; size]).collect();
            let (full, _kept) = (resident(), std::hint::black_box(&mut blocks).pop());
            drop(blocks);
            release();
            assert!(resident() + BURST / 2 < full, "blocks of {size}");
        }
    }

    #[test]
    fn contents_survive_moving_between_allocators_and_a_release() {
        let _alone = RELEASING.lock();
        let pattern = |length: usize| (0..length).map(|at| (at % 251) as u8);
        let mut bytes = Vec::new();
        for length in [1, 8192, 8193, 3_000_000, 9000, 8192, 100, 70_000] {
            let kept = length.min(bytes.len());
            bytes.truncate(kept);
            bytes.reserve_exact(length - kept);
            bytes.extend(pattern(length).skip(kept));
            bytes.shrink_to_fit();
            release();
            assert!(bytes.iter().copied().eq(pattern(length)));
            assert!(vec![0_u8; length].iter().all(|byte| *byte == 0));
        }
    }
}
