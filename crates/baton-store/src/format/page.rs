//! An index page: the messages in one run of positions, in order.

use std::borrow::Cow;

use baton_model::position::PAGE_SLOTS;

use super::fields::{Field, fields, put_list};
use super::info::Glance;
use crate::StoreError;
use crate::encryption::Cipher;
use crate::files::{Extent, File, Files};
use crate::index::{Entry, PageRef};

/// A file, an offset, a length and a checksum.
const EXTENT_BYTES: usize = 24;
const COUNT_BYTES: usize = size_of::<u32>();

fields!(Entry { slot, info, chunks });

pub fn encode(entries: &[Entry]) -> Vec<u8> {
    let mut bytes = Vec::new();
    put_list(entries, &mut bytes);
    bytes
}

/// Encodes as one page the entries of `parts`, and then those of the encoded `last`.
pub fn join(
    files: &mut Files,
    parts: impl Iterator<Item = Extent>,
    last: &[u8],
) -> Result<Vec<u8>, StoreError> {
    let mut page = Vec::new();
    for part in parts {
        let bytes = files.read(&part)?;
        if bytes.len() < COUNT_BYTES {
            return Err(malformed(files.get(part.file)?, &part));
        }
        append(&mut page, bytes.into());
    }
    if !last.is_empty() {
        append(&mut page, last.into());
    }
    Ok(page)
}

fn append(page: &mut Vec<u8>, more: Cow<'_, [u8]>) {
    if page.is_empty() {
        return *page = more.into_owned();
    }
    let count = |mut bytes: &[u8]| u32::get(&mut bytes).expect("its length was checked");
    let total = count(page).wrapping_add(count(&more));
    page[..COUNT_BYTES].copy_from_slice(&total.to_le_bytes());
    page.extend_from_slice(&more[COUNT_BYTES..]);
}

pub fn read(files: &mut Files, extent: &Extent) -> Result<Vec<Entry>, StoreError> {
    let cipher = files.cipher.clone();
    read_from(files.get(extent.file)?, extent, cipher.as_ref())
}

pub fn read_from(
    file: &File,
    extent: &Extent,
    cipher: Option<&Cipher>,
) -> Result<Vec<Entry>, StoreError> {
    decode(&file.read_extent(extent, cipher)?).ok_or_else(|| malformed(file, extent))
}

fn malformed(file: &File, extent: &Extent) -> StoreError {
    file.damaged(extent.offset, "the page is malformed")
}

fn decode(mut bytes: &[u8]) -> Option<Vec<Entry>> {
    let count = u32::get(&mut bytes)? as usize;
    let mut entries = Vec::with_capacity(count.min(PAGE_SLOTS));
    for _ in 0..count {
        entries.push(Entry::get(&mut bytes)?);
    }
    bytes.is_empty().then_some(entries)
}

/// A page as it is stored, for readers that need only one entry, or little of each.
pub struct Skimmed {
    pub extent: Extent,
    bytes: Vec<u8>,
    /// Each entry's slot, where it begins, and what a summary needs.
    rows: Vec<(u16, u32, Glance)>,
}

impl Skimmed {
    pub fn read(files: &mut Files, page: PageRef) -> Result<Self, StoreError> {
        let (extent, bytes) = (page.extent, join(files, page.parts(), &[])?);
        match skim(&bytes) {
            Some(rows) => Ok(Self { extent, bytes, rows }),
            None => Err(malformed(files.get(extent.file)?, &extent)),
        }
    }

    pub fn glances(&self) -> impl Iterator<Item = (usize, Glance)> {
        self.rows.iter().map(|&(slot, _, glance)| (slot.into(), glance))
    }

    pub fn entry(&self, slot: usize, files: &mut Files) -> Result<Option<Entry>, StoreError> {
        let found = self.rows.binary_search_by_key(&slot, |row| row.0.into()).ok();
        let decoded = found.map(|row| Entry::get(&mut &self.bytes[self.rows[row].1 as usize..]));
        decoded.map(|entry| self.unless_malformed(entry, files)).transpose()
    }

    pub fn entries(&self, files: &mut Files) -> Result<Vec<Entry>, StoreError> {
        self.unless_malformed(decode(&self.bytes), files)
    }

    fn unless_malformed<T>(&self, decoded: Option<T>, files: &mut Files) -> Result<T, StoreError> {
        match decoded {
            Some(decoded) => Ok(decoded),
            None => Err(malformed(files.get(self.extent.file)?, &self.extent)),
        }
    }
}

fn skim(page: &[u8]) -> Option<Vec<(u16, u32, Glance)>> {
    let mut rest = page;
    let count = u32::get(&mut rest)? as usize;
    let mut rows = Vec::with_capacity(count.min(PAGE_SLOTS));
    for _ in 0..count {
        let start = (page.len() - rest.len()) as u32;
        rows.push((u16::get(&mut rest)?, start, Glance::take(&mut rest)?));
        let chunks = u32::get(&mut rest)? as usize;
        rest = rest.get(chunks.checked_mul(EXTENT_BYTES)?..)?;
    }
    rest.is_empty().then_some(rows)
}
