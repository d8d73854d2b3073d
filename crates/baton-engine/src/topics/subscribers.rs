//! Finding a publication's subscriptions, by its topic and by what their selectors demand.

use std::cell::Cell;

use baton_model::TopicName;
use baton_model::record::QueueId;
use baton_model::selector::SelectorIndex;

use super::{Subscription, Tree};
use crate::selection::View;

#[derive(Default)]
pub struct Subscribers(Tree<Audience>);

/// The subscriptions of one pattern. The tree has one for each pattern that has any.
#[derive(Default)]
struct Audience {
    /// In order.
    all: Vec<QueueId>,
    index: SelectorIndex<QueueId>,
}

impl Subscribers {
    pub fn insert(&mut self, id: QueueId, subscription: &Subscription) {
        self.0.edit(&subscription.topic, |audiences| {
            audiences.reserve_exact(1 - audiences.len());
            audiences.resize_with(1, Audience::default);
            let Audience { all, index } = &mut audiences[0];
            all.insert(all.partition_point(|other| *other < id), id);
            index.insert(id, subscription.selector.as_ref());
        });
    }

    pub fn remove(&mut self, id: QueueId, subscription: &Subscription) {
        self.0.edit(&subscription.topic, |audiences| {
            audiences.retain_mut(|audience| {
                if let Ok(at) = audience.all.binary_search(&id) {
                    audience.all.remove(at);
                }
                audience.index.remove(id, subscription.selector.as_ref());
                !audience.all.is_empty()
            });
        });
    }

    /// The subscriptions of this very pattern, however its levels are spelt.
    pub fn exactly(&self, pattern: &TopicName) -> &[QueueId] {
        self.0.exactly(pattern).first().map_or(&[], |audience| &audience.all)
    }

    pub fn hits(&self, pattern: &TopicName) -> Option<&Cell<u64>> {
        self.0.hits(pattern)
    }

    /// Those whose patterns match, whatever their selectors.
    pub fn matching(&self, topic: &TopicName) -> impl Iterator<Item = &QueueId> {
        self.0.matching(topic).flat_map(|audience| &audience.all)
    }

    /// Counts a publication, and finds at least those of them whose selectors it passes.
    pub fn hit(&self, topic: &TopicName, message: &View<'_>) -> impl Iterator<Item = QueueId> {
        self.0.hit(topic).flat_map(|audience| audience.index.candidates(|it| message.field(it)))
    }
}
