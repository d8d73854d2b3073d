//! Where a message on a transmission queue is going.

use baton_model::gateway::{Cargo, Heading, Transit};

use super::fields::{Field, fields};

fields!(Transit { number, seen, heading });
fields!(Heading { cargo, name, managers, origin, hops, is_copy });

impl Field for Cargo {
    fn put(&self, out: &mut Vec<u8>) {
        match self {
            Self::Put => out.push(0),
            Self::Publication => out.push(1),
            Self::Demand { into, count, is_more } => {
                out.push(2);
                into.put(out);
                (*count, *is_more).put(out);
            }
            Self::Supply => out.push(3),
            Self::Dry { refusal } => {
                out.push(4);
                refusal.put(out);
            }
            Self::Return => out.push(5),
        }
    }

    fn get(input: &mut &[u8]) -> Option<Self> {
        Some(match u8::get(input)? {
            0 => Self::Put,
            1 => Self::Publication,
            2 => Self::Demand {
                into: Field::get(input)?,
                count: Field::get(input)?,
                is_more: Field::get(input)?,
            },
            3 => Self::Supply,
            4 => Self::Dry { refusal: Field::get(input)? },
            5 => Self::Return,
            _ => return None,
        })
    }
}
