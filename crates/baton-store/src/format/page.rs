//! An index page: the messages in one run of positions, in order.

use super::fields::{Field, fields, put_list};
use crate::StoreError;
use crate::files::{Extent, Files};
use crate::index::Entry;

fields!(Entry { slot, info, chunks });

pub fn encode(entries: &[Entry]) -> Vec<u8> {
    let mut bytes = Vec::new();
    put_list(entries, &mut bytes);
    bytes
}

pub fn read(files: &mut Files, extent: &Extent) -> Result<Vec<Entry>, StoreError> {
    match Field::get_all(&files.read(extent)?) {
        Some(entries) => Ok(entries),
        None => Err(files.get(extent.file)?.damaged(extent.offset, "the page is malformed")),
    }
}
