//! How the engine and its caller refer to stores.

/// A store's number while the queue manager runs. It is never stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct StoreId(u8);

impl StoreId {
    /// `$sys.meta` and `$sys.failsafe`: definitions, and persistent messages by default.
    pub const JOURNAL: Self = Self(0);
    /// Non-persistent messages that do not fit in memory. It starts empty every time.
    pub const SCRATCH: Self = Self(1);
    pub const COUNT: usize = 64;

    /// The stores that have a definition and a place of their own, in the order of their numbers.
    pub fn named() -> impl Iterator<Item = Self> {
        (2..Self::COUNT as u8).map(Self)
    }

    pub fn index(self) -> usize {
        self.0.into()
    }

    pub(crate) fn is_durable(self) -> bool {
        self != Self::SCRATCH
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct StoreSet(u64);

impl StoreSet {
    pub const EMPTY: Self = Self(0);

    pub const fn of(store: StoreId) -> Self {
        Self(1 << store.0)
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn has_several(self) -> bool {
        self.0 & self.0.wrapping_sub(1) != 0
    }

    pub fn contains(self, store: StoreId) -> bool {
        self.0 & Self::of(store).0 != 0
    }

    pub fn insert(&mut self, store: StoreId) {
        self.0 |= Self::of(store).0;
    }

    pub fn without(self, store: StoreId) -> Self {
        Self(self.0 & !Self::of(store).0)
    }

    pub fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn common(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    pub fn durable(self) -> Self {
        self.without(StoreId::SCRATCH)
    }

    /// Lowest first, so the journal leads.
    pub fn iter(mut self) -> impl Iterator<Item = StoreId> {
        std::iter::from_fn(move || {
            let first = (!self.is_empty()).then(|| StoreId(self.0.trailing_zeros() as u8))?;
            self = self.without(first);
            Some(first)
        })
    }
}

impl FromIterator<StoreId> for StoreSet {
    fn from_iter<I: IntoIterator<Item = StoreId>>(stores: I) -> Self {
        stores.into_iter().map(Self::of).fold(Self::EMPTY, Self::union)
    }
}
