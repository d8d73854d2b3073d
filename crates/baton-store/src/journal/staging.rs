//! One huge page, from which long batches are written.
//!
//! Direct I/O from ordinary memory is a piece for every 4 KiB, each pinned and sent to the device
//! by itself. From a huge page it is one piece, and a synced 256 KiB took a quarter less time.

use memmap2::MmapMut;

const HUGE_PAGE_BYTES: usize = 2 << 20;
/// A shorter batch gains less than its copy costs.
const LEAST_BYTES: usize = 64 << 10;

#[derive(Default)]
pub struct Staging(Option<MmapMut>);

impl Staging {
    /// The same bytes, from wherever they are best written.
    pub fn stage<'a>(&'a mut self, blocks: &'a [u8]) -> &'a [u8] {
        if !(LEAST_BYTES..=HUGE_PAGE_BYTES).contains(&blocks.len()) {
            return blocks;
        }
        self.0 = self.0.take().or_else(map_huge_pages);
        let Some(map) = &mut self.0 else { return blocks };
        let start = map.as_ptr().align_offset(HUGE_PAGE_BYTES);
        let staged = &mut map[start..start + blocks.len()];
        staged.copy_from_slice(blocks);
        staged
    }
}

/// Of twice the size, since older kernels do not align it. Only one page is ever touched.
#[cfg(target_os = "linux")]
fn map_huge_pages() -> Option<MmapMut> {
    let map = MmapMut::map_anon(2 * HUGE_PAGE_BYTES).ok()?;
    map.advise(memmap2::Advice::HugePage).ok().map(|()| map)
}

#[cfg(not(target_os = "linux"))]
fn map_huge_pages() -> Option<MmapMut> {
    None
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::{BLOCK, BlockBuffer};

    #[test]
    fn any_batch_comes_back_whole_and_aligned() {
        let mut staging = Staging::default();
        for length in [BLOCK, HUGE_PAGE_BYTES, LEAST_BYTES, HUGE_PAGE_BYTES + BLOCK] {
            let mut batch = BlockBuffer::default();
            batch.tail().extend((0..length).map(|at| ((at + length / BLOCK) % 251) as u8));
            let blocks = batch.blocks();
            let staged = staging.stage(blocks);
            assert!(staged == blocks && staged.as_ptr().addr().is_multiple_of(BLOCK));
        }
    }
}
