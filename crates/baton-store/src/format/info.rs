//! A message's metadata: flags, then only the fields that it has.

use baton_model::MessageInfo;
use baton_model::keys::Keys;
use baton_model::message::{Attempts, NEVER, Traits};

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
