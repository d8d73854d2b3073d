//! Choosing the files that a checkpoint should empty.

use std::collections::BTreeSet;

use crate::files::FileId;
use crate::index::{Directory, FileUsage};

impl FileUsage {
    /// Small files count as larger than they are, or thousands could pile up.
    fn cost(&self, segment_bytes: u64) -> u64 {
        self.size.max(segment_bytes / 16)
    }

    /// The live bytes, counting once a body that several messages share. It may be too low, but
    /// not in a file that [`is_sparse`](Self::is_sparse).
    fn distinct(&self) -> u64 {
        self.live.saturating_sub(self.repeats)
    }

    pub fn is_sparse(&self, segment_bytes: u64) -> bool {
        2 * self.distinct() < self.cost(segment_bytes)
    }
}

pub struct Candidates {
    /// Sparsest first.
    sparse: Vec<(FileId, FileUsage)>,
    /// The files take more than twice their live data plus two segments.
    is_over: bool,
    segment_bytes: u64,
}

impl Candidates {
    /// `pinned` files cannot be freed yet, so they are left out of the reckoning.
    pub fn new(directory: &Directory, pinned: impl Fn(FileId) -> bool, segment_bytes: u64) -> Self {
        let files = || directory.files.iter().filter(|(id, _)| !pinned(**id));
        let size: u64 = files().map(|(_, usage)| usage.cost(segment_bytes)).sum();
        let live: u64 = files().map(|(_, usage)| usage.distinct()).sum();
        let sparse = files().filter(|(_, usage)| usage.is_sparse(segment_bytes));
        let mut sparse: Vec<_> = sparse.map(|(id, usage)| (*id, *usage)).collect();
        sparse.sort_by_key(|(_, usage)| usage.distinct() * 1024 / usage.cost(segment_bytes));
        Self { sparse, is_over: size > 2 * live + 2 * segment_bytes, segment_bytes }
    }

    /// The sparsest files, holding up to about `budget` live bytes; none while within the bound.
    pub fn over_the_bound(&self, budget: u64) -> BTreeSet<FileId> {
        let mut moved = 0;
        let within_budget = self.sparse.iter().take_while(|(_, usage)| {
            moved += usage.distinct();
            self.is_over && moved - usage.distinct() < budget
        });
        within_budget.map(|(id, _)| *id).collect()
    }

    /// The sparsest files that are worth a checkpoint, and their live bytes: at most `allowance`.
    pub fn at_leisure(&self, allowance: u64) -> (BTreeSet<FileId>, u64) {
        let (mut victims, mut moved) = (BTreeSet::new(), 0);
        for (id, usage) in self.sparse.iter().filter(|(_, it)| it.size >= self.segment_bytes / 2) {
            if moved + usage.distinct() > allowance {
                break;
            }
            victims.insert(*id);
            moved += usage.distinct();
        }
        (victims, moved)
    }
}
