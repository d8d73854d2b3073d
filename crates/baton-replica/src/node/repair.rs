//! What a node does about damage to its copy. Damaged messages are fetched from any node that has
//! them. Anything else takes a whole new copy.

use std::time::Duration;

use baton_store::StoreError;
use baton_store::log::Wound;
use bytes::Bytes;
use openraft::AsyncRuntime;

use super::Node;
use crate::keeper::{Failed, View};
use crate::line::Line;
use crate::message::Request;
use crate::{Host, PATIENCE, TICK};

/// Past this, a new copy is the safer cure.
const MOST_WOUNDS: usize = 4096;

#[derive(Clone)]
pub struct Damage {
    pub cause: String,
    file: Option<String>,
    since: Duration,
    next_try: Duration,
}

impl Damage {
    pub fn new(error: &StoreError, now: Duration) -> Self {
        let file = match error {
            StoreError::Damaged { path, .. } => Some(path.clone()),
            _ => None,
        };
        Self { cause: error.to_string(), file, since: now, next_try: now }
    }
}

impl<H: Host> Node<H> {
    pub(super) async fn repair(&self, view: &View) -> Result<(), Failed> {
        let Some(damage) = self.damage.lock().clone().filter(|it| it.next_try <= self.now()) else {
            return Ok(());
        };
        let (lineage, random) = (view.state.lineage, self.host.random());
        // A node that is active this long after it went silent has a majority without it.
        let heard_at = self.survey.lock().last_active(lineage).map(|heard| heard.at);
        let is_spare = heard_at.is_some_and(|at| at > damage.since + PATIENCE + 10 * TICK);
        let next_try = self.now() + PATIENCE / 2;
        *self.damage.lock() = Some(Damage { next_try, ..damage.clone() });

        if let Some(file) = damage.file
            && let Some(count) = self.mend(file.clone(), view).await?
        {
            tracing::info!(
                name: "BTN0514",
                "repaired {count} damaged records in {file} from other nodes"
            );
        } else if is_spare && view.state.superseded_by.is_none() {
            self.desk.call_alone(move |keeper| keeper.start_afresh(lineage, random)).await?;
            tracing::info!(name: "BTN0515", "dropped the damaged copy, to take a new one");
        } else {
            return Ok(());
        }
        *self.damage.lock() = None;
        Ok(())
    }

    /// Says how many chunks it mended, if that was all the damage in the file.
    async fn mend(&self, file: String, view: &View) -> Result<Option<usize>, Failed> {
        if view.state.charter.is_none() {
            return Ok(None);
        }
        let wounds = self.desk.call_alone(move |keeper| keeper.wounds(&file)).await?;
        let count = wounds.len();
        if !(1..=MOST_WOUNDS).contains(&count) {
            return Ok(None);
        }
        let is_there = |node: &u16| {
            let survey = self.survey.lock();
            let mut reports = survey.recent(self.now());
            reports.any(|it| it.id.node() == *node && it.lineage == view.state.lineage)
        };
        let addresses = self.addresses().into_iter().filter(|(node, _)| is_there(node));
        let mut lines: Vec<_> = addresses.map(|(_, it)| Line::new(self.host.clone(), it)).collect();
        for wound in wounds {
            let Some(bytes) = fetch(&mut lines, &wound).await else { return Ok(None) };
            self.desk.call(move |keeper| keeper.mend(wound, &bytes)).await?;
        }
        self.desk.call_alone(|keeper| keeper.reopen()).await.map(|()| Some(count))
    }
}

async fn fetch<H: Host>(lines: &mut [Line<H>], wound: &Wound) -> Option<Bytes> {
    let Wound { at, chunk, .. } = *wound;
    for line in lines {
        let request = Request::Chunk { queue: at.queue.0, position: at.position.bits(), chunk };
        if let Ok(Ok((_, mut bodies))) =
            H::Runtime::timeout(PATIENCE, line.exchange(request, Vec::new())).await
            && let Some(bytes) = bodies.pop().filter(|bytes| wound.is_mended_by(bytes))
        {
            return Some(bytes);
        }
    }
    None
}
