//! Finding the damaged messages in a file, and writing sound bytes over them.

use std::sync::Arc;

use baton_model::record::Place;

use super::LogStore;
use crate::encryption::Cipher;
use crate::files::{Extent, Files};
use crate::{Disk, StoreError};

/// A chunk of a queued message that fails its checksum. Every replica has it at the same place.
#[derive(Clone)]
pub struct Wound {
    pub at: Place,
    pub chunk: u32,
    extent: Extent,
    cipher: Option<Cipher>,
}

impl Wound {
    pub fn is_mended_by(&self, bytes: &[u8]) -> bool {
        let found = Extent::of(bytes, self.extent.file, self.extent.offset);
        self.extent == if self.cipher.is_some() { found.sealed() } else { found }
    }

    pub fn mend(&self, disk: Arc<dyn Disk>, bytes: &[u8]) -> Result<(), StoreError> {
        let file = Files::new(disk).open(self.extent.file)?;
        file.verify(&self.extent, bytes)?;
        let Extent { file: id, offset, .. } = self.extent;
        match &self.cipher {
            Some(cipher) => file.write(offset, &cipher.sealer()?.seal(id.at(offset), bytes))?,
            None => file.write(offset, bytes)?,
        }
        file.sync()
    }
}

impl LogStore {
    /// Those of the last checkpoint's messages, in the file at `path`.
    pub fn wounds(&mut self, path: &str) -> Result<Vec<Wound>, StoreError> {
        let index = &mut self.store.index;
        let (directory, mut wounds) = (index.directory.clone(), Vec::new());
        let Some(&file) = directory.files.keys().find(|file| index.files.path(**file) == path)
        else {
            return Ok(wounds);
        };
        index.files.open(file)?.forget_cache()?;
        for ((queue, page), _) in directory.pages.all().filter(|(_, page)| page.may_need(file)) {
            for entry in index.page((queue, page))? {
                let at = Place { queue, position: page.position(entry.slot.into()) };
                for (chunk, extent) in (0..).zip(entry.chunks).filter(|(_, it)| it.file == file) {
                    match index.files.read(&extent) {
                        Err(StoreError::Damaged { .. }) => {
                            let cipher = index.files.cipher.clone();
                            wounds.push(Wound { at, chunk, extent, cipher });
                        }
                        read => drop(read?),
                    }
                }
            }
        }
        Ok(wounds)
    }
}
