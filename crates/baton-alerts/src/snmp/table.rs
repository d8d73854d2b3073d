//! Rows and columns in the order of their OIDs. A value is made only when it is asked for.

use async_snmp::{GetResult, Oid, Value, VarBind};

const MAX_KEY_BYTES: usize = 48;

pub type Column<T> = fn(&T) -> Value;

pub trait Subtree: Send + Sync {
    /// `None` if the OID is in none of its columns.
    fn get(&self, oid: &[u32]) -> Option<GetResult>;
    fn next(&self, oid: &[u32]) -> Option<VarBind>;
}

pub struct Table<T: 'static> {
    /// Columns are numbered under this, from `first_column`.
    entry: Vec<u32>,
    first_column: u32,
    columns: &'static [Column<T>],
    rows: Vec<(Vec<u32>, T)>,
}

impl<T: Send + Sync> Table<T> {
    pub fn boxed(
        entry: Vec<u32>,
        first_column: u32,
        columns: &'static [Column<T>],
        rows: impl IntoIterator<Item = (Vec<u32>, T)>,
    ) -> Box<dyn Subtree> {
        let mut rows: Vec<_> = rows.into_iter().collect();
        rows.sort_by(|a, b| a.0.cmp(&b.0));
        Box::new(Self { entry, first_column, columns, rows })
    }
}

impl<T: Send + Sync> Subtree for Table<T> {
    fn get(&self, oid: &[u32]) -> Option<GetResult> {
        let (number, index) = oid.strip_prefix(self.entry.as_slice())?.split_first()?;
        let column = self.columns.get(number.checked_sub(self.first_column)? as usize)?;
        Some(match self.rows.binary_search_by(|row| row.0.as_slice().cmp(index)) {
            Ok(at) => GetResult::Value(column(&self.rows[at].1)),
            Err(_) => GetResult::NoSuchInstance,
        })
    }

    fn next(&self, oid: &[u32]) -> Option<VarBind> {
        self.columns.iter().zip(self.first_column..).find_map(|(column, number)| {
            let start = [self.entry.as_slice(), &[number]].concat();
            let at = match oid.strip_prefix(start.as_slice()) {
                Some(index) => self.rows.partition_point(|row| row.0.as_slice() <= index),
                None if oid < start.as_slice() => 0,
                None => return None,
            };
            let (index, row) = self.rows.get(at)?;
            Some(VarBind::new(Oid::new(start.iter().chain(index).copied()), column(row)))
        })
    }
}

/// A name as an index: its length, then its bytes. An OID is short, so a long name ends in a hash.
pub fn key(name: &str) -> Vec<u32> {
    let bytes = match name.as_bytes() {
        short if short.len() <= MAX_KEY_BYTES => short.to_vec(),
        long => {
            let hash = format!("~{:016x}", xxhash_rust::xxh3::xxh3_64(long));
            [&long[..MAX_KEY_BYTES - hash.len()], hash.as_bytes()].concat()
        }
    };
    std::iter::once(bytes.len() as u32).chain(bytes.into_iter().map(u32::from)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_next_value_is_found_from_anywhere() {
        const COLUMNS: &[Column<i32>] = &[|it| Value::Integer(*it), |it| Value::Integer(-*it)];
        let table = Table::boxed(vec![1, 5], 2, COLUMNS, [(key("AA"), 2), (key("B"), 1)]);
        let cases: [(&[u32], Option<i32>); 8] = [
            (&[], Some(1)),
            (&[1, 5, 1, 9], Some(1)),
            (&[1, 5, 2, 1], Some(1)),
            (&[1, 5, 2, 1, 66], Some(2)),
            (&[1, 5, 2, 1, u32::MAX], Some(2)),
            (&[1, 5, 2, 2, 65, 65], Some(-1)),
            (&[1, 5, 3, 2, 65, 65], None),
            (&[1, 6], None),
        ];
        for (oid, expected) in cases {
            assert_eq!(table.next(oid).map(|it| it.value), expected.map(Value::Integer), "{oid:?}");
        }
        assert!(matches!(table.get(&[1, 5, 3, 1, 66]), Some(GetResult::Value(Value::Integer(-1)))));
        assert!(matches!(table.get(&[1, 5, 3, 1, 67]), Some(GetResult::NoSuchInstance)));
        assert!(table.get(&[1, 5, 1, 1, 66]).is_none());
    }
}
