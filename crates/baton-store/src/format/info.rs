//! A message's metadata: flags, then only the fields that it has.

use baton_model::keys::Keys;
use baton_model::message::{Attempts, NEVER, Traits};
use baton_model::{MessageInfo, Timestamp};

use super::fields::Field;

// Each but the first announces an optional field.
const DURABLE: u16 = 1;
const EXPIRES: u16 = 2;
const ATTEMPTED: u16 = 4;
const DEAD_LETTER: u16 = 8;
const DELAYED: u16 = 16;
const MESSAGE_ID: u16 = 32;
const CORRELATION_ID: u16 = 64;
const GROUP: u16 = 128;
const TRAITS: u16 = 256;
const EXTRAS: u16 = 512;

/// Writes a field if there is one, and returns its flag if so.
fn put_some(flag: u16, field: Option<&impl Field>, out: &mut Vec<u8>) -> u16 {
    field.map_or(0, |field| {
        field.put(out);
        flag
    })
}

fn unless<T: PartialEq>(field: &T, usual: T) -> Option<&T> {
    (*field != usual).then_some(field)
}

/// The outer `None` is for bad input, and the inner for a field that is absent.
fn get_if<T: Field>(flag: u16, input: &mut &[u8]) -> Option<Option<T>> {
    if flag == 0 { Some(None) } else { T::get(input).map(Some) }
}

impl Field for MessageInfo {
    fn put(&self, out: &mut Vec<u8>) {
        let start = out.len();
        0_u16.put(out);
        self.size.put(out);
        self.put_at.put(out);
        let flags = if self.durable { DURABLE } else { 0 }
            | put_some(EXPIRES, unless(&self.expires_at, NEVER), out)
            | put_some(ATTEMPTED, unless(&self.attempts, Attempts::default()), out)
            | put_some(DEAD_LETTER, self.dead_letter.as_ref(), out)
            | put_some(DELAYED, self.delay.as_ref(), out)
            | put_some(MESSAGE_ID, unless(&self.keys.message_id, 0), out)
            | put_some(CORRELATION_ID, unless(&self.keys.correlation_id, 0), out)
            | put_some(GROUP, unless(&self.keys.group, 0), out)
            | put_some(TRAITS, unless(&self.traits, Traits::default()), out)
            | put_some(EXTRAS, self.extras.as_ref(), out);
        out[start..start + 2].copy_from_slice(&flags.to_le_bytes());
    }

    fn get(input: &mut &[u8]) -> Option<Self> {
        let flags = u16::get(input).filter(|flags| *flags < EXTRAS << 1)?;
        Some(Self {
            durable: flags & DURABLE != 0,
            size: Field::get(input)?,
            put_at: Field::get(input)?,
            expires_at: get_if(flags & EXPIRES, input)?.unwrap_or(NEVER),
            attempts: get_if(flags & ATTEMPTED, input)?.unwrap_or_default(),
            dead_letter: get_if(flags & DEAD_LETTER, input)?,
            delay: get_if(flags & DELAYED, input)?,
            keys: Keys {
                message_id: get_if(flags & MESSAGE_ID, input)?.unwrap_or(0),
                correlation_id: get_if(flags & CORRELATION_ID, input)?.unwrap_or(0),
                group: get_if(flags & GROUP, input)?.unwrap_or(0),
            },
            traits: get_if(flags & TRAITS, input)?.unwrap_or_default(),
            extras: get_if(flags & EXTRAS, input)?,
        })
    }
}

/// What a page's summary needs of a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Glance {
    pub size: u32,
    pub due_at: Timestamp,
}

impl Glance {
    pub fn of(info: &MessageInfo) -> Self {
        Self { size: info.size, due_at: info.due_at() }
    }

    /// Passes over an encoded [`MessageInfo`], without building it if its fields have fixed lengths.
    #[inline]
    pub fn take(input: &mut &[u8]) -> Option<Self> {
        const FIXED: u16 =
            DURABLE | EXPIRES | ATTEMPTED | DELAYED | MESSAGE_ID | CORRELATION_ID | GROUP | TRAITS;
        let mut rest = *input;
        let flags = u16::get(&mut rest)?;
        if flags & !FIXED != 0 {
            return MessageInfo::get(input).as_ref().map(Self::of);
        }
        let bytes_if = |flag: u16, bytes: usize| if flags & flag == 0 { 0 } else { bytes };
        let size = u32::get(&mut rest)?;
        let expiry = size_of::<Timestamp>();
        let delay = expiry + bytes_if(EXPIRES, 8) + bytes_if(ATTEMPTED, 7);
        let keys = bytes_if(MESSAGE_ID, 4) + bytes_if(CORRELATION_ID, 4) + bytes_if(GROUP, 8);
        let fields;
        (fields, *input) =
            rest.split_at_checked(delay + bytes_if(DELAYED, 9) + keys + bytes_if(TRAITS, 1))?;
        let due_at = match flags & (DELAYED | EXPIRES) {
            0 => NEVER,
            EXPIRES => u64::get(&mut &fields[expiry..])?,
            _ => u64::get(&mut &fields[delay..])?,
        };
        Some(Self { size, due_at })
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use baton_model::message::Delay;
    use baton_model::{DeadLetter, Priority, QueueName, ReasonCode};

    use super::*;

    #[test]
    fn a_glance_agrees_with_a_full_read_whichever_fields_there_are() {
        for flags in 0..EXTRAS << 1 {
            let has = |flag: u16| flags & flag != 0;
            let (reason, source) = (ReasonCode::EXPIRED, QueueName::trusted("Q"));
            let info = MessageInfo {
                size: 3,
                durable: has(DURABLE),
                put_at: 4,
                expires_at: if has(EXPIRES) { 5 } else { NEVER },
                attempts: Attempts { backouts: has(ATTEMPTED).into(), ..Attempts::default() },
                dead_letter: has(DEAD_LETTER)
                    .then(|| Arc::new(DeadLetter { reason, source, detail: "why".into() })),
                delay: has(DELAYED)
                    .then(|| Box::new(Delay { until: 6, priority: Priority::DEFAULT })),
                keys: Keys {
                    message_id: has(MESSAGE_ID).into(),
                    correlation_id: has(CORRELATION_ID).into(),
                    group: has(GROUP).into(),
                },
                traits: if has(TRAITS) { Traits::TRACE } else { Traits::default() },
                extras: has(EXTRAS).then(Arc::default),
            };
            let mut bytes = Vec::new();
            info.put(&mut bytes);
            assert_eq!(u16::get(&mut &bytes[..]), Some(flags));
            assert!((0..bytes.len()).all(|end| Glance::take(&mut &bytes[..end]).is_none()));
            let mut rest = &bytes[..];
            assert_eq!((Glance::take(&mut rest), rest.len()), (Some(Glance::of(&info)), 0));
        }
    }
}
