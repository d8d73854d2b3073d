//! An index page: the messages in one run of positions, in order.

use super::fields::{Field, fields, put_list};
use crate::StoreError;
use crate::encryption::Cipher;
use crate::files::{Extent, File, Files};
use crate::index::Entry;

fields!(Entry { slot, info, chunks });

pub fn encode(entries: &[Entry]) -> Vec<u8> {
    let mut bytes = Vec::new();
    put_list(entries, &mut bytes);
    bytes
}

/// Adds entries behind the `count` that an encoded page has.
pub fn extend(page: &mut Vec<u8>, count: u16, entries: &[Entry]) {
    let count = u32::from(count) + entries.len() as u32;
    page[..size_of::<u32>()].copy_from_slice(&count.to_le_bytes());
    entries.iter().for_each(|entry| entry.put(page));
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
    let bytes = file.read_extent(extent, cipher)?;
    Field::get_all(&bytes).ok_or_else(|| file.damaged(extent.offset, "the page is malformed"))
}
