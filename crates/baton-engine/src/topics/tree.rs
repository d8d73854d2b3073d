//! Finding the patterns that match a topic, at a cost that does not grow with those that do not.

use std::cell::Cell;
use std::collections::BTreeMap;

use baton_model::TopicName;
use baton_model::topic::Level;
use smallvec::SmallVec;

/// Values filed under topic names that may have wildcards.
pub struct Tree<T> {
    values: Vec<T>,
    /// The publications that have matched it.
    hits: Cell<u64>,
    literals: BTreeMap<Box<str>, Self>,
    one: Option<Box<Self>>,
    any: Option<Box<Self>>,
}

/// The nodes that a topic's levels so far lead to, and whether each may take further levels itself.
type Reached<'a, T> = SmallVec<[(&'a Tree<T>, bool); 4]>;

impl<T> Default for Tree<T> {
    fn default() -> Self {
        let (values, hits, literals) = Default::default();
        Self { values, hits, literals, one: None, any: None }
    }
}

impl<T> Tree<T> {
    pub fn insert(&mut self, pattern: &TopicName, value: T) {
        self.edit(pattern, |values| values.push(value));
    }

    pub fn remove(&mut self, pattern: &TopicName, value: &T)
    where
        T: PartialEq,
    {
        self.edit(pattern, |values| values.retain(|other| other != value));
    }

    /// Changes the values that are filed under a pattern.
    pub(crate) fn edit(&mut self, pattern: &TopicName, change: impl FnOnce(&mut Vec<T>)) {
        let node = pattern.levels().fold(&mut *self, |node, level| match level {
            Level::Literal(word) => node.literals.entry(word.into()).or_default(),
            Level::One => node.one.get_or_insert_default(),
            Level::Any => node.any.get_or_insert_default(),
        });
        change(&mut node.values);
        if node.values.is_empty() {
            self.prune(&mut pattern.levels());
        }
    }

    /// Removes the empty nodes along a pattern, and returns whether this one is left empty.
    fn prune<'a>(&mut self, levels: &mut impl Iterator<Item = Level<'a>>) -> bool {
        match levels.next() {
            None => {}
            Some(Level::One) => drop(self.one.take_if(|node| node.prune(levels))),
            Some(Level::Any) => drop(self.any.take_if(|node| node.prune(levels))),
            Some(Level::Literal(word)) => {
                let child = self.literals.get_mut(word);
                if child.is_some_and(|node| node.prune(levels)) {
                    self.literals.remove(word);
                }
            }
        }
        self.values.is_empty()
            && self.literals.is_empty()
            && self.one.is_none()
            && self.any.is_none()
    }

    /// The values filed under this very pattern, however its levels are spelt.
    pub fn exactly(&self, pattern: &TopicName) -> &[T] {
        self.node(pattern).map_or(&[], |node| &node.values)
    }

    /// The counter of a pattern that has values.
    pub(crate) fn hits(&self, pattern: &TopicName) -> Option<&Cell<u64>> {
        self.node(pattern).filter(|node| !node.values.is_empty()).map(|node| &node.hits)
    }

    fn node(&self, pattern: &TopicName) -> Option<&Self> {
        pattern.levels().try_fold(self, |node, level| match level {
            Level::Literal(word) => node.literals.get(word),
            Level::One => node.one.as_deref(),
            Level::Any => node.any.as_deref(),
        })
    }

    /// The values of every pattern that matches, each once.
    pub fn matching(&self, topic: &TopicName) -> impl Iterator<Item = &T> {
        self.reached_by(topic).into_iter().flat_map(|(node, _)| &node.values)
    }

    /// The same, counting a publication on each of those patterns.
    pub fn hit(&self, topic: &TopicName) -> impl Iterator<Item = &T> {
        let reached = self.reached_by(topic);
        for (node, _) in reached.iter().filter(|(node, _)| !node.values.is_empty()) {
            node.hits.set(node.hits.get() + 1);
        }
        reached.into_iter().flat_map(|(node, _)| &node.values)
    }

    #[inline]
    fn reached_by(&self, topic: &TopicName) -> Reached<'_, T> {
        let mut reached = Reached::new();
        let mut words = topic.words();
        if !topic.is_reserved() {
            self.reach(false, &mut reached);
        } else if let Some(node) = words.next().and_then(|word| self.literals.get(word)) {
            node.reach(false, &mut reached);
        }
        for word in words {
            for (node, repeats) in std::mem::take(&mut reached) {
                let children = node.literals.get(word).into_iter().chain(node.one.as_deref());
                children.for_each(|child| child.reach(false, &mut reached));
                if repeats {
                    node.reach(true, &mut reached);
                }
            }
        }
        reached
    }

    fn reach<'a>(&'a self, repeats: bool, reached: &mut Reached<'a, T>) {
        // Only a node that repeats can be reached twice, and it alone is then followed twice.
        if !(repeats && reached.iter().any(|(other, _)| std::ptr::eq(*other, self))) {
            reached.push((self, repeats));
            self.any.iter().for_each(|any| any.reach(true, reached));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_matching_pattern_is_found_once_and_removal_leaves_nothing() {
        let name = |text| TopicName::new(text).unwrap();
        let patterns =
            ["a.b", "a/b", "a.*", "+/b", "a.>", ">", "a/#", "#", "#/c", "#/b/#", "a/#/#", "$x.*"];
        let mut tree = Tree::default();
        patterns.into_iter().for_each(|pattern| tree.insert(&name(pattern), pattern));
        for (topic, expected) in [
            ("a", "# > a/# a/#/#"),
            ("a/b", "# #/b/# +/b > a.* a.> a.b a/# a/#/# a/b"),
            ("a.b.b.c", "# #/b/# #/c > a.> a/# a/#/#"),
            ("c", "# #/c >"),
            ("$x.b", "$x.*"),
        ] {
            let mut found: Vec<_> = tree.matching(&name(topic)).copied().collect();
            found.sort_unstable();
            assert_eq!(found.join(" "), expected, "{topic}");
        }
        assert_eq!(tree.exactly(&name("a/+")), ["a.*"]);
        patterns.into_iter().for_each(|pattern| tree.remove(&name(pattern), &pattern));
        assert!(tree.literals.is_empty() && tree.one.is_none() && tree.any.is_none());
    }
}
