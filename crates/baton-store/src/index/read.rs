//! Reads through the index's layers.

use std::collections::BTreeMap;
use std::sync::Arc;

use baton_model::Position;
use baton_model::load::{Load, Loaded, PageSummary, Recovered, StoredMessage};
use baton_model::record::{Place, QueueId};

use super::delta::{Lookup, key_of};
use super::{Entry, Index, PageKey, PageRef, seen, summarize};
use crate::StoreError;
use crate::files::Files;
use crate::format::page;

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
            None => {
                let saved = self.saved_page(key_of(at))?;
                saved.iter().find(|entry| usize::from(entry.slot) == at.position.slot()).cloned()
            }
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
        let saved = self.saved_page(key)?.to_vec();
        Ok(self.updated(key, saved))
    }

    /// A page of the last checkpoint, with the changes since.
    pub fn updated(&self, key: PageKey, mut entries: Vec<Entry>) -> Vec<Entry> {
        self.deltas().for_each(|delta| delta.update(key, &mut entries));
        entries
    }

    fn saved_page(&mut self, key: PageKey) -> Result<Arc<[Entry]>, StoreError> {
        let Some(PageRef { extent, .. }) = self.directory.pages.get(key) else {
            return Ok(Arc::default());
        };
        if let Some((_, entries)) = self.recent.iter().find(|(known, _)| *known == extent) {
            return Ok(entries.clone());
        }
        let entries: Arc<[Entry]> = page::read(&mut self.files, &extent)?.into();
        self.active.reads += 1;
        self.recent.truncate(RECENT_PAGES - 1);
        self.recent.push_front((extent, entries.clone()));
        Ok(entries)
    }

    /// Brings up to date the summary of a page that has only gained messages, which takes no read.
    fn summary_of_grown(&self, key: PageKey, mut summary: PageSummary) -> Option<PageSummary> {
        for delta in self.deltas() {
            for Entry { info, .. } in delta.additions(key)? {
                summary.messages += 1;
                summary.bytes += u64::from(info.size);
                summary.first_due = summary.first_due.min(info.due_at());
            }
        }
        Some(summary)
    }

    fn read_summaries(&self, keys: &[PageKey]) -> Result<Vec<PageSummary>, StoreError> {
        let read = |keys: &[PageKey], mut files: Files| -> Result<Vec<_>, StoreError> {
            let summary = |&key: &PageKey| {
                let saved = self.directory.pages.get(key);
                let saved = saved.map(|it| page::read(&mut files, &it.extent)).transpose()?;
                Ok(summarize(key.1, &self.updated(key, saved.unwrap_or_default())))
            };
            keys.iter().map(summary).collect()
        };
        let (first, second) = keys.split_at(keys.len() / 2);
        if first.is_empty() {
            return read(second, self.files.fork());
        }
        let (first, second) = self.files.overlap(|it| read(first, it), |it| read(second, it));
        Ok([first?, second?].concat())
    }

    /// Outlines every queue, reading only duplicate ids and the pages that have lost messages since
    /// the checkpoint.
    pub fn outline(&mut self) -> Result<Recovered, StoreError> {
        let mut pages: BTreeMap<QueueId, Vec<PageSummary>> = BTreeMap::new();
        let mut saved = self.directory.pages.all().peekable();
        while let Some(&((queue, _), _)) = saved.peek() {
            let own = std::iter::from_fn(|| saved.next_if(|(key, _)| key.0 == queue));
            pages.insert(queue, own.map(|((_, id), page)| page.summary(id)).collect());
        }
        drop(saved);
        pages.retain(|queue, _| !self.deltas().any(|delta| delta.clears(*queue)));
        let mut changed: Vec<PageKey> = self.deltas().flat_map(|delta| delta.keys()).collect();
        changed.sort_unstable();
        changed.dedup();
        let mut unread = Vec::new();
        for keys in changed.chunk_by(|a, b| a.0 == b.0) {
            let summaries = pages.entry(keys[0].0).or_default();
            let saved = summaries.len();
            for &key @ (_, id) in keys {
                let found = summaries[..saved].binary_search_by_key(&id, |page| page.id);
                let at = found.unwrap_or_else(|_| {
                    summaries.push(summarize(id, &[]));
                    summaries.len() - 1
                });
                match self.summary_of_grown(key, summaries[at]) {
                    Some(summary) => summaries[at] = summary,
                    None => unread.push((key, at)),
                }
            }
        }
        let keys: Vec<PageKey> = unread.iter().map(|(key, _)| *key).collect();
        for (((queue, _), at), summary) in unread.into_iter().zip(self.read_summaries(&keys)?) {
            pages.get_mut(&queue).expect("entered above")[at] = summary;
        }
        pages.values_mut().for_each(|summaries| summaries.retain(|page| page.messages > 0));
        self.catalog.clone().outline(|id| {
            let mut seen_ids = Vec::new();
            for page in pages.remove(&seen::shadow(id)).unwrap_or_default() {
                let entries = self.page((seen::shadow(id), page.id))?;
                seen_ids.extend(entries.iter().map(|entry| seen::from_entry(page.id, entry)));
            }
            Ok((pages.remove(&id).unwrap_or_default(), seen_ids))
        })
    }
}
