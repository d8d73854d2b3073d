//! Finding the selectors that a message may match, without trying the others.

use std::collections::{BTreeMap, BTreeSet};

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::parser::{Comparison, Expression};
use super::{Field, Operand, Selector};

/// A condition that would be filed by more values than this is tried on every message instead.
const MAX_VALUES: usize = 1024;

/// The hashes of the values that some fields must all have.
type Demand<'a> = BTreeMap<&'a Field, u64>;

/// Items filed by the values that their selectors demand, with `=` or `IN` under `AND` and `OR`.
pub struct SelectorIndex<T> {
    /// Those that demand none, in order.
    unfiled: Vec<T>,
    /// For each set of fields that some selector names, its items by the hash of their values.
    filed: BTreeMap<Vec<Field>, BTreeSet<(u64, Option<T>)>>,
}

impl<T> Default for SelectorIndex<T> {
    fn default() -> Self {
        Self { unfiled: Vec::new(), filed: BTreeMap::new() }
    }
}

impl<T: Copy + Ord> SelectorIndex<T> {
    /// Whether the selector is tried only on messages that have what it demands.
    pub fn can_file(selector: &Selector) -> bool {
        demands(&selector.0.1).is_some()
    }

    /// An item without a selector is a candidate for every message.
    pub fn insert(&mut self, item: T, selector: Option<&Selector>) {
        let Some(places) = selector.and_then(places) else {
            return self.unfiled.insert(self.unfiled.partition_point(|it| *it < item), item);
        };
        for (fields, hash) in places {
            self.filed.entry(fields).or_default().insert((hash, Some(item)));
        }
    }

    /// `selector` is the one that it was inserted with.
    pub fn remove(&mut self, item: T, selector: Option<&Selector>) {
        if let Ok(at) = self.unfiled.binary_search(&item) {
            self.unfiled.remove(at);
        }
        for (fields, hash) in selector.and_then(places).into_iter().flatten() {
            let Some(items) = self.filed.get_mut(&fields) else { continue };
            items.remove(&(hash, Some(item)));
            if items.is_empty() {
                self.filed.remove(&fields);
            }
        }
    }

    /// Every item whose selector matches the message that `read` reads, and perhaps others. Each
    /// comes once.
    pub fn candidates<'a>(&self, read: impl Fn(&Field) -> Operand<'a>) -> impl Iterator<Item = T> {
        let mut found = Vec::new();
        for (fields, items) in &self.filed {
            let hashes = fields.iter().map(|field| hash_of(&read(field)));
            let Some(hash) = combine(hashes) else { continue };
            let alike = items.range((hash, None)..).take_while(|(other, _)| *other == hash);
            found.extend(alike.filter_map(|(_, item)| *item));
        }
        found.sort_unstable();
        found.dedup();
        self.unfiled.iter().copied().chain(found)
    }
}

fn places(selector: &Selector) -> Option<Vec<(Vec<Field>, u64)>> {
    let place = |demand: Demand<'_>| {
        let hash = combine(demand.values().copied().map(Some))?;
        Some((demand.into_keys().cloned().collect(), hash))
    };
    demands(&selector.0.1)?.into_iter().map(place).collect()
}

/// A message that meets the condition meets one of these.
fn demands(condition: &Expression) -> Option<Vec<Demand<'_>>> {
    use Expression::Literal;
    let found: Vec<Demand<'_>> = match condition {
        Expression::Compare(sides, Comparison::Equal) => match &**sides {
            [Expression::Field(field), Literal(value)]
            | [Literal(value), Expression::Field(field)] => vec![[(field, hash_of(value)?)].into()],
            _ => return None,
        },
        Expression::In(value, strings, false) => {
            let Expression::Field(field) = &**value else { return None };
            strings.iter().map(|text| [(field, hash_of_text(text))].into()).collect()
        }
        Expression::Any(parts) => {
            parts.iter().map(demands).collect::<Option<Vec<_>>>()?.into_iter().flatten().collect()
        }
        Expression::All(parts) => parts.iter().filter_map(demands).reduce(both)?,
        _ => return None,
    };
    (values_in(&found) <= MAX_VALUES).then_some(found)
}

/// If they would make too many together, one side will do. So will one of two values for a field.
fn both<'a>(left: Vec<Demand<'a>>, right: Vec<Demand<'a>>) -> Vec<Demand<'a>> {
    if values_in(&left) * right.len() + values_in(&right) * left.len() > MAX_VALUES {
        return left;
    }
    let pairs = left.iter().flat_map(|one| right.iter().map(move |other| one.iter().chain(other)));
    pairs.map(|pair| pair.map(|(field, hash)| (*field, *hash)).collect()).collect()
}

fn values_in(demands: &[Demand<'_>]) -> usize {
    demands.iter().map(Demand::len).sum()
}

fn combine(mut hashes: impl Iterator<Item = Option<u64>>) -> Option<u64> {
    hashes.try_fold(0, |so_far, hash| Some(xxh3_64_with_seed(&hash?.to_le_bytes(), so_far)))
}

/// The same for values that compare as equal, and `None` for one that equals nothing.
fn hash_of(value: &Operand<'_>) -> Option<u64> {
    match value {
        Operand::Null | Operand::Opaque => None,
        Operand::Bool(truth) => Some((*truth).into()),
        Operand::Exact(number) => Some((*number as f64).to_bits()),
        // The sum makes -0 into 0.
        Operand::Approximate(number) => Some((number + 0.0).to_bits()),
        Operand::Text(text) => Some(hash_of_text(text)),
    }
}

fn hash_of_text(text: &str) -> u64 {
    xxh3_64_with_seed(text.as_bytes(), 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reader<'a>(a: &Operand<'a>, b: &Operand<'a>) -> impl Fn(&Field) -> Operand<'a> {
        move |field| if *field == Field::named("a") { a.clone() } else { b.clone() }
    }

    #[test]
    fn every_match_is_a_candidate_once_and_removal_leaves_nothing() {
        let terms = [
            "a = 0",
            "1 = a",
            "a = 1.0",
            "b = -1",
            "a = 9007199254740993",
            "b = 'x'",
            "a = TRUE",
            "a = b",
            "a <> 1",
            "NOT a = 1",
            "a IS NULL",
            "a IN ('x', 'y')",
            "b NOT IN ('x')",
            "(a = 1 OR b = 1)",
            "(a = 0 AND b > 0)",
        ];
        let joined = |one| terms.map(|other| ["AND", "OR"].map(|by| [one, by, other].join(" ")));
        let texts = terms.map(joined).into_iter().flatten().flatten();
        let selectors: Vec<_> = texts.map(|text| Selector::parse(&text).unwrap()).collect();
        let mut values = vec![Operand::Null, Operand::Opaque, Operand::Bool(true)];
        values.extend([0, 1, -1, (1 << 53) + 1].map(Operand::Exact));
        values.extend([-0.0, 1.0, f64::NAN, 2_f64.powi(53)].map(Operand::Approximate));
        values.extend(["x", "y", "1"].map(|text| Operand::Text(text.into())));
        let mut index = SelectorIndex::default();
        selectors.iter().enumerate().for_each(|(n, selector)| index.insert(n, Some(selector)));

        for (a, b) in values.iter().flat_map(|a| values.iter().map(move |b| (a, b))) {
            let is_match = |n: &usize| selectors[*n].matches(&reader(a, b));
            let mut found: Vec<_> = index.candidates(reader(a, b)).filter(is_match).collect();
            found.sort_unstable();
            assert_eq!(found, Vec::from_iter((0..selectors.len()).filter(is_match)), "{a:?} {b:?}");
        }

        selectors.iter().enumerate().for_each(|(n, selector)| index.remove(n, Some(selector)));
        assert!(index.unfiled.is_empty() && index.filed.is_empty());
    }

    #[test]
    fn selectors_that_demand_other_values_are_no_candidates() {
        for template in ["a = 'x' AND b = '#' AND a > 0", "b IN ('#', 'z')", "b = '#' OR a = #"] {
            let mut index = SelectorIndex::default();
            for n in 0..100 {
                let selector = Selector::parse(&template.replace('#', &n.to_string())).unwrap();
                index.insert(n, Some(&selector));
            }
            let [a, b] = ["x", "7"].map(|text| Operand::Text(text.into()));
            assert_eq!(Vec::from_iter(index.candidates(reader(&a, &b))), [7], "{template}");
        }
    }

    #[test]
    fn a_condition_with_many_combinations_takes_bounded_room() {
        let lists: Vec<_> = (0..200).map(|n| format!("f{n} IN ('x', 'y', 'z')")).collect();
        let selector = Selector::parse(&lists.join(" AND ")).unwrap();
        let mut index = SelectorIndex::default();
        index.insert((), Some(&selector));
        assert!(index.filed.values().map(BTreeSet::len).sum::<usize>() <= MAX_VALUES);
        assert_eq!(index.candidates(|_| Operand::Text("y".into())).count(), 1);
    }
}
