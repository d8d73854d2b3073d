//! Reads through the index's layers.

use std::sync::Arc;

use baton_model::Position;
use baton_model::load::{Load, Loaded, StoredMessage};
use baton_model::record::{Place, QueueId};

use super::delta::{Lookup, key_of};
use super::{Entry, Index, PageKey};
use crate::StoreError;
use crate::format::page::Skimmed;

const RECENT_PAGES: usize = 4;

impl Index {
    pub fn load(&mut self, load: Load) -> Result<Loaded, StoreError> {
        match load {
            Load::Page { queue, heads_from, head_bytes } => {
                self.load_page(queue, heads_from, head_bytes).map(Loaded::Page)
            }
            Load::Chunk { at, index } => {
                let chunk = self.find(at)?.and_then(|e| e.chunks.get(index as usize).copied());
                let bytes = chunk.map(|chunk| self.files.read(&chunk)).transpose()?;
                Ok(Loaded::Chunk(bytes.map(Into::into)))
            }
        }
    }

    fn load_page(
        &mut self,
        queue: QueueId,
        heads_from: Position,
        mut head_bytes: usize,
    ) -> Result<Vec<StoredMessage>, StoreError> {
        let entries = self.page((queue, heads_from.page()))?;
        let first = entries.partition_point(|entry| usize::from(entry.slot) < heads_from.slot());
        let mut wanted = Vec::new();
        for entry in &entries[first..] {
            if head_bytes == 0 {
                break;
            }
            wanted.push(entry.chunks[0]);
            head_bytes = head_bytes.saturating_sub(self.files.content_bytes(&entry.chunks[0]));
        }
        let mut heads = self.files.read_many(&wanted)?.into_iter();
        let messages = entries.into_iter().enumerate().map(|(index, entry)| StoredMessage {
            position: heads_from.page().position(entry.slot.into()),
            info: entry.info,
            head: if index >= first { heads.next().map(Into::into) } else { None },
        });
        Ok(messages.collect())
    }

    pub fn find(&mut self, at: Place) -> Result<Option<Entry>, StoreError> {
        let newest = self.deltas().rev().find_map(|delta| match delta.lookup(at) {
            Lookup::Found(entry) => Some(Some(entry.clone())),
            Lookup::Gone => Some(None),
            Lookup::Older => None,
        });
        let mut entry = match newest {
            Some(entry) => entry,
            None => match self.saved_page(key_of(at))? {
                Some(saved) => saved.entry(at.position.slot(), &mut self.files)?,
                None => None,
            },
        };
        // An entry is added with the attempts of that moment, which hide those of older layers.
        for delta in self.deltas().rev() {
            if let (Some(entry), Some(attempts)) = (&mut entry, delta.attempts(at)) {
                entry.info.attempts = attempts;
                break;
            }
            if !matches!(delta.lookup(at), Lookup::Older) {
                break;
            }
        }
        Ok(entry)
    }

    pub fn page(&mut self, key: PageKey) -> Result<Vec<Entry>, StoreError> {
        let saved = self.saved_page(key)?.map(|it| it.entries(&mut self.files)).transpose()?;
        Ok(self.updated(key, saved.unwrap_or_default()))
    }

    /// A page of the last checkpoint, with the changes since.
    pub fn updated(&self, key: PageKey, mut entries: Vec<Entry>) -> Vec<Entry> {
        self.deltas().for_each(|delta| delta.update(key, &mut entries));
        entries
    }

    /// While a page that has just lost a message is at hand, works out when it is next due.
    pub(super) fn note_first_due(&mut self, at: Place) {
        let key = key_of(at);
        // A running checkpoint may add messages that are due sooner than any that is saved.
        if self.frozen.as_ref().is_some_and(|it| it.clears(key.0) || it.removals(key).is_some()) {
            return;
        }
        let saved = self.directory.pages.get(key).map(|page| page.extent);
        if let Some(page) = self.recent.iter().find(|page| Some(page.extent) == saved) {
            self.active.note_first_due(key, page.glances().map(|(slot, it)| (slot, it.due_at)));
        }
    }

    fn saved_page(&mut self, key: PageKey) -> Result<Option<Arc<Skimmed>>, StoreError> {
        let Some(saved) = self.directory.pages.get(key) else { return Ok(None) };
        if let Some(page) = self.recent.iter().find(|page| page.extent == saved.extent) {
            return Ok(Some(page.clone()));
        }
        let page = Arc::new(Skimmed::read(&mut self.files, saved)?);
        self.active.reads += 1;
        self.recent.truncate(RECENT_PAGES - 1);
        self.recent.push_front(page.clone());
        Ok(Some(page))
    }
}
