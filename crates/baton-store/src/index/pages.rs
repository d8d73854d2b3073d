//! A checkpoint's list of pages. It grows with the backlog and never changes, so it stays as the
//! manifest has it: a third of the memory, and nothing to encode again at the next checkpoint.

use std::ops::Range;
use std::sync::Arc;

use super::{PageKey, PageRef};
use crate::format::fields::Field;
use crate::format::page_row::{
    LEAST_ROW_BYTES, MOST_ROW_BYTES, get_key, get_row, put_row, skip_row,
};

#[derive(Clone, Default)]
pub struct Pages(Arc<Rows>);

/// Sound rows, in the order of their keys.
#[derive(Default)]
struct Rows {
    bytes: Vec<u8>,
    starts: Vec<u32>,
}

impl Rows {
    fn start(&self, number: usize) -> usize {
        self.starts.get(number).map_or(self.bytes.len(), |start| *start as usize)
    }

    fn key_from(&self, start: u32) -> PageKey {
        get_key(&self.bytes[start as usize..]).expect("the rows are sound")
    }

    fn row(&self, number: usize) -> (PageKey, PageRef) {
        get_row(&mut &self.bytes[self.start(number)..]).expect("the rows are sound")
    }

    fn find(&self, key: PageKey) -> Result<usize, usize> {
        self.starts.binary_search_by_key(&key, |start| self.key_from(*start))
    }

    fn push(&mut self, key: PageKey, page: &PageRef) {
        self.starts.push(self.bytes.len() as u32);
        put_row(key, page, &mut self.bytes);
    }

    fn copy(&mut self, from: &Self, numbers: Range<usize>) {
        let (start, end) = (from.start(numbers.start), from.start(numbers.end));
        let moved = |old: &u32| (self.bytes.len() + *old as usize - start) as u32;
        self.starts.extend(from.starts[numbers].iter().map(moved));
        self.bytes.extend_from_slice(&from.bytes[start..end]);
    }
}

impl Pages {
    pub fn count(&self) -> usize {
        self.0.starts.len()
    }

    pub fn key_at(&self, number: usize) -> PageKey {
        self.0.key_from(self.0.starts[number])
    }

    pub fn all(&self) -> impl Iterator<Item = (PageKey, PageRef)> {
        (0..self.count()).map(|number| self.0.row(number))
    }

    pub fn get(&self, key: PageKey) -> Option<PageRef> {
        self.0.find(key).ok().map(|number| self.0.row(number).1)
    }

    /// Every page, beginning at `key` and wrapping round.
    pub fn round_from(&self, key: PageKey) -> impl Iterator<Item = (PageKey, PageRef)> {
        let (Ok(first) | Err(first)) = self.0.find(key);
        (first..self.count()).chain(0..first).map(|number| self.0.row(number))
    }

    /// Begins a copy in which about `changes` pages will differ.
    pub fn edit(&self, changes: usize) -> Edit<'_> {
        let old = &*self.0;
        let new = Rows {
            bytes: Vec::with_capacity(old.bytes.len() + changes * MOST_ROW_BYTES),
            starts: Vec::with_capacity(old.starts.len() + changes),
        };
        Edit { old, new, copied: 0 }
    }

    /// The encoding, after its count.
    pub fn rows(&self) -> &[u8] {
        &self.0.bytes
    }
}

pub struct Edit<'a> {
    old: &'a Rows,
    new: Rows,
    /// How many of the old rows are dealt with.
    copied: usize,
}

impl Edit<'_> {
    /// Replaces, adds or removes a page. The keys must ascend from call to call.
    pub fn set(&mut self, key: PageKey, page: Option<&PageRef>) {
        let found @ (Ok(place) | Err(place)) = self.old.find(key);
        self.new.copy(self.old, self.copied..place);
        self.copied = place + usize::from(found.is_ok());
        page.into_iter().for_each(|page| self.new.push(key, page));
    }

    pub fn finish(self) -> Pages {
        let Self { old, mut new, copied } = self;
        new.copy(old, copied..old.starts.len());
        new.bytes.shrink_to_fit();
        new.starts.shrink_to_fit();
        Pages(new.into())
    }
}

impl Field for Pages {
    fn put(&self, out: &mut Vec<u8>) {
        (self.count() as u32).put(out);
        out.extend_from_slice(&self.0.bytes);
    }

    fn get(input: &mut &[u8]) -> Option<Self> {
        let count = u32::get(input)? as usize;
        let (rows, mut last) = (*input, None);
        let mut starts = Vec::with_capacity(count.min(rows.len() / LEAST_ROW_BYTES));
        for _ in 0..count {
            starts.push((rows.len() - input.len()).try_into().ok()?);
            let key = skip_row(input)?;
            if last.replace(key) >= Some(key) {
                return None;
            }
        }
        let bytes = rows[..rows.len() - input.len()].to_vec();
        Some(Self(Rows { bytes, starts }.into()))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use baton_model::Position;
    use baton_model::record::QueueId;

    use super::*;
    use crate::files::{Extent, FileId};

    fn key(number: u64) -> PageKey {
        (QueueId(number), Position::new(10, number >> 8).page())
    }

    fn page(number: u64) -> PageRef {
        let length = number as u32;
        let base = Extent { file: FileId(!number), offset: !number, length: !length, checksum: 9 };
        PageRef {
            base: (number % 3 == 1).then_some(base),
            extent: Extent { file: FileId(number), offset: number, length, checksum: 7 },
            messages: number as u16,
            last_slot: !number as u16,
            bytes: number,
            first_due: number,
            segments: (number, !number),
            packs: (!number, number),
        }
    }

    fn edited(pages: &Pages, changes: &[(PageKey, Option<PageRef>)]) -> Pages {
        let mut edit = pages.edit(changes.len());
        changes.iter().for_each(|(key, page)| edit.set(*key, page.as_ref()));
        edit.finish()
    }

    fn encoded(pages: &Pages) -> Vec<u8> {
        let mut bytes = Vec::new();
        pages.put(&mut bytes);
        bytes
    }

    #[test]
    fn pages_read_back_whatever_their_numbers_and_not_when_cut_short() {
        let rows = [0, 127, 128, 1 << 35, 1 << 63, u64::MAX].map(|it| (key(it), page(it)));
        let pages = edited(&Pages::default(), &rows.map(|(key, page)| (key, Some(page))));
        let bytes = encoded(&pages);
        assert_eq!(Pages::get_all(&bytes).unwrap().all().collect::<Vec<_>>(), rows);
        assert!((0..bytes.len()).all(|length| Pages::get_all(&bytes[..length]).is_none()));
    }

    #[test]
    fn a_row_is_skipped_to_its_end_whatever_its_length_and_whatever_follows() {
        for (bits, filler) in (0..64).flat_map(|bits| [(bits, 0), (bits, 0xff)]) {
            let (number, mut row) = (1 << bits, Vec::new());
            put_row(key(number), &page(number), &mut row);
            for following in 0..10 {
                let bytes = [row.clone(), vec![filler; following]].concat();
                let mut rest = &bytes[..];
                assert_eq!((skip_row(&mut rest), rest.len()), (Some(key(number)), following));
            }
        }
    }

    #[test]
    fn rows_must_ascend() {
        for (first, second, is_sound) in [(1, 2, true), (2, 2, false), (2, 1, false)] {
            let mut bytes = 2_u32.to_le_bytes().to_vec();
            [first, second].into_iter().for_each(|it| put_row(key(it), &page(it), &mut bytes));
            assert_eq!(Pages::get_all(&bytes).is_some(), is_sound);
        }
    }

    #[test]
    fn updates_leave_what_they_would_in_a_map() {
        let (mut pages, mut model) = (Pages::default(), BTreeMap::new());
        for round in 1..60_u64 {
            let mixed = |number: u64| (round * 64 + number).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            let change = |it| (key(it), (mixed(it) >> 40 & 1 == 0).then(|| page(mixed(it) >> it)));
            let changes: Vec<_> = (0..40).filter(|it| mixed(*it) >> 62 == 0).map(change).collect();
            pages = edited(&pages, &changes);
            for (key, page) in changes {
                model.remove(&key);
                model.extend(page.map(|page| (key, page)));
            }
            pages = Pages::get_all(&encoded(&pages)).filter(|_| round % 3 == 0).unwrap_or(pages);
            assert!((0..41).all(|it| pages.get(key(it)) == model.get(&key(it)).copied()));
            let round_from = model.range(key(round)..).chain(model.range(..key(round)));
            assert!(pages.round_from(key(round)).eq(round_from.map(|(key, page)| (*key, *page))));
        }
    }
}
