//! What a start tells the engine: every queue, and a summary of each of its pages.

use std::collections::BTreeMap;

use baton_model::load::{PageSummary, Recovered};
use baton_model::message::NEVER;
use baton_model::record::QueueId;

use super::{Index, PageKey, Pages, seen, summarize};
use crate::StoreError;
use crate::files::Files;
use crate::format::info::Glance;
use crate::format::page::Skimmed;

/// Fewer pages than this are read in less time than a thread takes to start.
const PAGES_WORTH_A_THREAD: usize = 8;

/// A checkpoint's pages by queue. They do not depend on the journal, so a start makes them during
/// the replay.
pub struct Summaries(BTreeMap<QueueId, Vec<PageSummary>>);

impl Summaries {
    pub fn of(pages: &Pages) -> Self {
        let (mut queues, mut saved) = (BTreeMap::new(), pages.all().peekable());
        while let Some(&((queue, _), _)) = saved.peek() {
            let own = std::iter::from_fn(|| saved.next_if(|(key, _)| key.0 == queue));
            queues.insert(queue, own.map(|((_, id), page)| page.summary(id)).collect());
        }
        Self(queues)
    }
}

fn count(summary: &mut PageSummary, Glance { size, due_at }: Glance) {
    summary.messages += 1;
    summary.bytes += u64::from(size);
    summary.first_due = summary.first_due.min(due_at);
}

impl Index {
    /// Outlines every queue, reading only duplicate ids and the pages that have lost messages of
    /// unknown size since the checkpoint.
    pub fn outline(&mut self) -> Result<Recovered, StoreError> {
        self.outline_from(Summaries::of(&self.directory.pages))
    }

    /// Likewise, given the summaries of the last checkpoint.
    pub fn outline_from(
        &mut self,
        Summaries(mut pages): Summaries,
    ) -> Result<Recovered, StoreError> {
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
                match self.summary_by_balance(key, summaries[at]) {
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

    /// Brings a page's summary up to date, if that takes no read.
    fn summary_by_balance(&self, key: PageKey, mut summary: PageSummary) -> Option<PageSummary> {
        let mut saved_due = std::mem::replace(&mut summary.first_due, NEVER);
        for delta in self.deltas() {
            let (gains, loss) = delta.balance(key)?;
            summary.messages = summary.messages.checked_sub(loss.messages)?;
            summary.bytes = summary.bytes.checked_sub(loss.bytes)?;
            saved_due = saved_due.max(loss.first_due);
            gains.for_each(|entry| count(&mut summary, Glance::of(&entry.info)));
        }
        Some(PageSummary { first_due: summary.first_due.min(saved_due), ..summary })
    }

    fn read_summaries(&self, keys: &[PageKey]) -> Result<Vec<PageSummary>, StoreError> {
        let read = |keys: &[PageKey], mut files: Files| -> Result<Vec<_>, StoreError> {
            keys.iter().map(|key| self.read_summary(*key, &mut files)).collect()
        };
        if keys.len() < PAGES_WORTH_A_THREAD {
            return read(keys, self.files.fork());
        }
        let (first, second) = keys.split_at(keys.len() / 2);
        let (first, second) = self.files.overlap(|it| read(first, it), |it| read(second, it));
        Ok([first?, second?].concat())
    }

    fn read_summary(&self, key: PageKey, files: &mut Files) -> Result<PageSummary, StoreError> {
        let mut summary = summarize(key.1, &self.updated(key, Vec::new()));
        let is_purged = self.deltas().any(|delta| delta.clears(key.0));
        if let Some(saved) = self.directory.pages.get(key).filter(|_| !is_purged) {
            let removals: Vec<_> = self.deltas().filter_map(|delta| delta.removals(key)).collect();
            for (slot, glance) in Skimmed::read(files, saved)?.glances() {
                if !removals.iter().any(|slots| slots.contains(slot)) {
                    count(&mut summary, glance);
                }
            }
        }
        Ok(summary)
    }
}
