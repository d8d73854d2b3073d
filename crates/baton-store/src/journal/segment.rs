//! Making a segment ready before the journal reaches it.

use crate::StoreError;
use crate::files::{FileId, Files};
use crate::format::header::FileHeader;
use crate::format::{BLOCK, BlockBuffer};

const FILL_BYTES: usize = 256 << 10;

/// Makes segment `number`, out of the spent segment `recycle` if there is one.
///
/// Every block is written now, so that a later sync has no allocation to commit and cannot find
/// the disk full.
pub fn prepare_segment(
    files: &Files,
    store: u64,
    number: u64,
    size: u64,
    recycle: Option<FileId>,
) -> Result<(), StoreError> {
    let id = FileId::segment(number);
    let name = recycle.map_or_else(|| id.temporary_name(), FileId::name);
    let fill = || {
        let file = match recycle {
            Some(spent) => files.open(spent)?,
            None => files.create(&name)?,
        };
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
        FileHeader { store, file: id, size, manifest: None }.write(&file)?;
        file.sync()
    };
    match fill() {
        Ok(()) => files.publish(&name, id),
        Err(error) => {
            if error.is_disk_full() {
                files.remove(&name)?;
            }
            Err(error)
        }
    }
}
