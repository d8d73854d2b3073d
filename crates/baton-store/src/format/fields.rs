//! The encoding of the values that records, pages and manifests have in common.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use baton_model::message::{Attempts, Delay, Extras, Traits};
use baton_model::record::{
    BodyId, Definition, Halt, ObjectKind, Place, Progress, QueueId, Removed, SeenId,
};
use baton_model::report::{Report, ReportOptions, ReportRequest};
use baton_model::{DeadLetter, PageId, Position, Priority, QueueName, ReasonCode};
use smallvec::SmallVec;

use crate::files::{Extent, FileId};

/// A value with one encoding. `get` returns `None` for bytes that `put` could not have written.
pub trait Field: Sized {
    fn put(&self, out: &mut Vec<u8>);
    fn get(input: &mut &[u8]) -> Option<Self>;

    /// Decodes a value that must fill `input`.
    fn get_all(mut input: &[u8]) -> Option<Self> {
        Self::get(&mut input).filter(|_| input.is_empty())
    }
}

/// Encodes a struct as its fields, in the order given.
macro_rules! fields {
    ($type:ty { $($field:tt),* }) => {
        impl $crate::format::fields::Field for $type {
            fn put(&self, out: &mut Vec<u8>) {
                $($crate::format::fields::Field::put(&self.$field, out);)*
            }

            fn get(input: &mut &[u8]) -> Option<Self> {
                Some(Self { $($field: $crate::format::fields::Field::get(input)?),* })
            }
        }
    };
}
pub(crate) use fields;

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl Field for $type {
            fn put(&self, out: &mut Vec<u8>) {
                out.extend_from_slice(&self.to_le_bytes());
            }

            fn get(input: &mut &[u8]) -> Option<Self> {
                let (bytes, rest) = input.split_first_chunk()?;
                *input = rest;
                Some(Self::from_le_bytes(*bytes))
            }
        }
    )*};
}

integers!(u8, u16, u32, u64, u128);
fields!(QueueId { 0 });
fields!(BodyId { 0 });
fields!(FileId { 0 });
fields!(ReasonCode { 0 });
fields!(Place { queue, position });
fields!(Extent { file, offset, length, checksum });
fields!(Attempts { backouts, losses, seen });
fields!(Removed { expired, purged, dead_lettered, discarded, duplicates });
fields!(Definition { kind, name, settings });
fields!(Delay { until, priority });
fields!(DeadLetter { reason, source, detail });
fields!(Traits { 0 });
fields!(ReportOptions { 0 });
fields!(ReportRequest { options, reply_to, manager });
fields!(Report { feedback, options, serial });
fields!(Extras { sender, reports, report, transit });
fields!(Halt { position, since, deliveries, group, message_id, last_consumer });
fields!(SeenId { number, id, until });
fields!(Progress { last, gaps, known_from });

pub fn put_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    (bytes.len() as u32).put(out);
    out.extend_from_slice(bytes);
}

pub fn get_bytes<'a>(input: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = u32::get(input)?;
    input.split_off(..length as usize)
}

pub fn put_list<T: Field>(items: &[T], out: &mut Vec<u8>) {
    (items.len() as u32).put(out);
    items.iter().for_each(|item| item.put(out));
}

fn get_list<T: Field, C: FromIterator<T>>(input: &mut &[u8]) -> Option<C> {
    (0..u32::get(input)?).map(|_| T::get(input)).collect()
}

/// Encodes a type as another that it converts to and from.
macro_rules! converted {
    ($($type:ty as $stored:ty: $to:expr, $from:expr;)*) => {$(
        impl Field for $type {
            fn put(&self, out: &mut Vec<u8>) {
                let convert: fn(&Self) -> $stored = $to;
                convert(self).put(out);
            }

            fn get(input: &mut &[u8]) -> Option<Self> {
                <$stored>::get(input).and_then($from)
            }
        }
    )*};
}
pub(super) use converted;

/// Encodes an enum as a byte. The numbers are given, so that its variants may change places.
macro_rules! tags {
    ($type:ident { $($variant:ident = $tag:literal),* $(,)? }) => {
        impl Field for $type {
            fn put(&self, out: &mut Vec<u8>) {
                out.push(match self { $(Self::$variant => $tag),* });
            }

            fn get(input: &mut &[u8]) -> Option<Self> {
                match u8::get(input)? {
                    $($tag => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }
    };
}
pub(super) use tags;

tags!(ObjectKind {
    Queue = 0,
    Topic = 1,
    Subscription = 2,
    DynamicQueue = 3,
    Bridge = 4,
    Manager = 5,
    Store = 6,
    User = 7,
    Group = 8,
    Grant = 9,
    Channel = 10,
    Gateway = 11,
    Advert = 12,
    Entry = 13,
});

converted! {
    bool as u8: |flag| u8::from(*flag), |byte| (byte <= 1).then_some(byte == 1);
    Priority as u8: |priority| priority.get(), Priority::new;
    Position as u64: |position| position.bits(), Position::from_bits;
    PageId as Position: |page| page.position(0), |position| Some(position.page());
    QueueName as String: ToString::to_string, |name| Some(QueueName::trusted(&name));
}

impl Field for String {
    fn put(&self, out: &mut Vec<u8>) {
        put_bytes(self.as_bytes(), out);
    }

    fn get(input: &mut &[u8]) -> Option<Self> {
        Self::from_utf8(get_bytes(input)?.to_vec()).ok()
    }
}

macro_rules! pointers {
    ($($pointer:ident),*) => {$(
        impl<T: Field> Field for $pointer<T> {
            fn put(&self, out: &mut Vec<u8>) {
                T::put(self, out);
            }

            fn get(input: &mut &[u8]) -> Option<Self> {
                T::get(input).map(Self::new)
            }
        }
    )*};
}

pointers!(Arc, Box);

impl<T: Field> Field for Option<T> {
    fn put(&self, out: &mut Vec<u8>) {
        self.is_some().put(out);
        self.iter().for_each(|value| value.put(out));
    }

    fn get(input: &mut &[u8]) -> Option<Self> {
        if bool::get(input)? { T::get(input).map(Some) } else { Some(None) }
    }
}

impl<A: Field, B: Field> Field for (A, B) {
    fn put(&self, out: &mut Vec<u8>) {
        self.0.put(out);
        self.1.put(out);
    }

    fn get(input: &mut &[u8]) -> Option<Self> {
        Some((A::get(input)?, B::get(input)?))
    }
}

impl<const N: usize> Field for [u64; N] {
    fn put(&self, out: &mut Vec<u8>) {
        self.iter().for_each(|value| value.put(out));
    }

    fn get(input: &mut &[u8]) -> Option<Self> {
        let mut values = [0; N];
        for value in &mut values {
            *value = u64::get(input)?;
        }
        Some(values)
    }
}

impl<T: Field> Field for Vec<T> {
    fn put(&self, out: &mut Vec<u8>) {
        put_list(self, out);
    }

    fn get(input: &mut &[u8]) -> Option<Self> {
        get_list(input)
    }
}

impl<T: Field> Field for SmallVec<[T; 1]> {
    fn put(&self, out: &mut Vec<u8>) {
        put_list(self, out);
    }

    fn get(input: &mut &[u8]) -> Option<Self> {
        // Nearly every entry of every page has one chunk.
        let Some(rest) = input.strip_prefix(&1_u32.to_le_bytes()) else { return get_list(input) };
        *input = rest;
        T::get(input).map(|only| Self::from_buf([only]))
    }
}

impl<T: Field + Ord> Field for BTreeSet<T> {
    fn put(&self, out: &mut Vec<u8>) {
        (self.len() as u32).put(out);
        self.iter().for_each(|item| item.put(out));
    }

    fn get(input: &mut &[u8]) -> Option<Self> {
        get_list(input)
    }
}

impl<K: Field + Ord, V: Field> Field for BTreeMap<K, V> {
    fn put(&self, out: &mut Vec<u8>) {
        (self.len() as u32).put(out);
        for (key, value) in self {
            key.put(out);
            value.put(out);
        }
    }

    fn get(input: &mut &[u8]) -> Option<Self> {
        get_list::<(K, V), _>(input)
    }
}
