//! Making a segment ready before the journal reaches it.

use crate::StoreError;
use crate::files::{FileId, Files};
use crate::format::batch::{BATCH_HEADER_BYTES, Site};
use crate::format::header::FileHeader;
use crate::format::{BLOCK, BlockBuffer};

const FILL_BYTES: usize = 256 << 10;

/// Makes segment `number`, out of the unused file named `reused` if there is one.
pub fn prepare_segment(
    files: &Files,
    store: u64,
    number: u64,
    size: u64,
    reused: Option<&str>,
) -> Result<(), StoreError> {
    let header = header(files, store, number, size);
    prepare(files, &header, reused, &header.file.name())
}

/// Makes a file for a later segment to be made out of. Its header calls it segment 0.
pub fn prepare_stock(files: &Files, store: u64, name: &str, size: u64) -> Result<(), StoreError> {
    prepare(files, &header(files, store, 0, size), None, name)
}

fn header(files: &Files, store: u64, number: u64, size: u64) -> FileHeader {
    let (file, is_encrypted) = (FileId::segment(number), files.is_encrypted());
    FileHeader { store, file, size, manifest: None, is_encrypted }
}

/// Every block is written now, so that a later sync has no allocation to commit and cannot find
/// the disk full.
fn prepare(
    files: &Files,
    header: &FileHeader,
    reused: Option<&str>,
    final_name: &str,
) -> Result<(), StoreError> {
    let name = reused.map_or_else(|| header.file.temporary_name(), str::to_owned);
    let size = header.size;
    let fill = || {
        let file = if reused.is_some() { files.open_named(&name) } else { files.create(&name) }?;
        let mut offset = file.size()? / BLOCK as u64 * BLOCK as u64;
        if offset < size {
            // As much again is left for checkpoints, which alone can free anything.
            files.require_room(&name, 2 * size)?;
            let mut zeroes = BlockBuffer::zeroes(FILL_BYTES);
            while offset < size {
                let length = (size - offset).min(FILL_BYTES as u64);
                file.write(offset, &zeroes.blocks()[..length as usize])?;
                offset += length;
            }
        }
        header.write(&file)?;
        let site =
            Site { store: header.store, segment: header.file.number(), offset: BLOCK as u64 };
        let mut block = BlockBuffer::zeroes(BLOCK);
        block.contents()[..BATCH_HEADER_BYTES].copy_from_slice(&site.spare_mark());
        file.write(site.offset, block.blocks())?;
        file.sync()
    };
    match fill() {
        Ok(()) => files.publish(&name, final_name),
        Err(error) => {
            if error.is_disk_full() {
                files.remove(&name)?;
            }
            Err(error)
        }
    }
}
