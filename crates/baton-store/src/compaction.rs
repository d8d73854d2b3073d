//! Choosing the files that a checkpoint should empty.

use std::collections::BTreeSet;

use crate::files::FileId;
use crate::index::{Directory, FileUsage};

/// The sparsest files, holding up to about `budget` live bytes; none while the files take no more
/// than twice their live data plus two segments.
///
/// `pinned` files cannot be freed yet, so they are left out of the reckoning.
pub fn choose_victims(
    directory: &Directory,
    pinned: impl Fn(FileId) -> bool,
    segment_bytes: u64,
    budget: u64,
) -> BTreeSet<FileId> {
    // Small files count as larger than they are, or thousands could pile up.
    let cost = |usage: &FileUsage| usage.size.max(segment_bytes / 16);
    let mut files: Vec<_> = directory.files.iter().filter(|(id, _)| !pinned(**id)).collect();
    let size: u64 = files.iter().map(|(_, usage)| cost(usage)).sum();
    let live: u64 = files.iter().map(|(_, usage)| usage.live).sum();
    if size <= 2 * live + 2 * segment_bytes {
        return BTreeSet::new();
    }
    files.retain(|(_, usage)| 2 * usage.live < cost(usage));
    files.sort_by_key(|(_, usage)| usage.live * 1024 / cost(usage));
    let mut moved = 0;
    let within_budget = files.into_iter().take_while(|(_, usage)| {
        moved += usage.live;
        moved - usage.live < budget
    });
    within_budget.map(|(id, _)| *id).collect()
}
