//! Composite types: described lists whose fields are read and written in place.

use super::{Decode, DecodeError, Reader, code};

/// The fields of a composite type that are still to be read.
pub struct FieldReader<'r, 'a> {
    reader: &'r mut Reader<'a>,
    left: usize,
}

impl<'a> FieldReader<'_, 'a> {
    /// The reader at the next field, unless that field is null or absent.
    #[inline]
    pub fn present(&mut self) -> Option<&mut Reader<'a>> {
        self.left = self.left.checked_sub(1)?;
        (!self.reader.take_code(code::NULL)).then_some(self.reader)
    }

    #[inline]
    pub fn optional<T: Decode>(&mut self) -> Result<Option<T>, DecodeError> {
        self.present().map(T::read).transpose()
    }

    #[inline]
    pub fn required<T: Decode>(&mut self, name: &'static str) -> Result<T, DecodeError> {
        T::read(self.present().ok_or(DecodeError::MissingField(name))?)
    }

    pub fn skip(&mut self, count: usize) -> Result<(), DecodeError> {
        (0..count).try_for_each(|_| self.present().map_or(Ok(()), Reader::skip))
    }
}

/// Reads the list that follows a descriptor. Fields that `read` leaves are skipped.
#[inline]
pub fn read_fields<'a, T>(
    reader: &mut Reader<'a>,
    read: impl FnOnce(&mut FieldReader<'_, 'a>) -> Result<T, DecodeError>,
) -> Result<T, DecodeError> {
    reader.list(|reader, count| {
        let mut fields = FieldReader { reader, left: count };
        let value = read(&mut fields)?;
        fields.reader.skip_many(fields.left)?;
        Ok(value)
    })
}

/// Defines a struct with its encoder and decoder from its fields in wire order.
///
/// A field is `name: Type => required`, or else has a default that travels as null: either
/// `name: Type = default` or the type's own.
macro_rules! composite {
    (
        $(#[$meta:meta])*
        pub struct $name:ident = $descriptor:ident {
            $($(#[$doc:meta])* $field:ident: $type:ty $(= $default:expr)? $(=> $required:ident)?,)*
        }
    ) => {
        $(#[$meta])*
        #[derive(Debug, Clone, PartialEq)]
        pub struct $name {
            $($(#[$doc])* pub $field: $type,)*
        }

        impl Default for $name {
            #[inline]
            fn default() -> Self {
                Self { $($field: composite!(@default $type $(, $default)?),)* }
            }
        }

        impl $name {
            /// Reads the list that follows the descriptor.
            #[inline]
            pub(crate) fn read_list(
                reader: &mut $crate::Reader<'_>,
            ) -> Result<Self, $crate::DecodeError> {
                $crate::codec::composite::read_fields(reader, |fields| {
                    Ok(Self {
                        $($field: composite!(
                            @read fields, concat!(stringify!($name), ".", stringify!($field)),
                            composite!(@default $type $(, $default)?) $(, $required)?
                        ),)*
                    })
                })
            }
        }

        impl $crate::Decode for $name {
            fn read(reader: &mut $crate::Reader<'_>) -> Result<Self, $crate::DecodeError> {
                if reader.descriptor()? != $crate::codec::descriptor::$descriptor {
                    return Err($crate::DecodeError::Expected(stringify!($name)));
                }
                Self::read_list(reader)
            }
        }

        impl $crate::Encode for $name {
            fn encode(&self, out: &mut Vec<u8>) {
                let number = $crate::codec::descriptor::$descriptor;
                $crate::codec::writer::composite(out, number, |fields| {
                    $(composite!(
                        @write fields, self.$field,
                        composite!(@default $type $(, $default)?) $(, $required)?
                    );)*
                });
            }
        }
    };
    (@default $type:ty) => { <$type>::default() };
    (@default $type:ty, $default:expr) => { $default };
    (@read $fields:ident, $label:expr, $default:expr, required) => { $fields.required($label)? };
    (@read $fields:ident, $label:expr, $default:expr) => {
        match $fields.present() {
            Some(reader) => $crate::Decode::read(reader)?,
            None => $default,
        }
    };
    (@write $fields:ident, $value:expr, $default:expr, required) => { $fields.value(&$value) };
    (@write $fields:ident, $value:expr, $default:expr) => {
        if $value == $default { $fields.null() } else { $fields.value(&$value) }
    };
}

/// Defines an enum that travels as one of a few values of a primitive type.
macro_rules! choices {
    (
        $(#[$meta:meta])*
        pub enum $name:ident: $wire:ty { $($(#[$doc:meta])* $variant:ident = $value:expr,)* }
    ) => {
        $(#[$meta])*
        #[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $name {
            $($(#[$doc])* $variant,)*
        }

        impl $crate::Encode for $name {
            #[inline]
            fn encode(&self, out: &mut Vec<u8>) {
                match self {
                    $(Self::$variant => <$wire>::from($value).encode(out),)*
                }
            }
        }

        impl $crate::Decode for $name {
            #[inline]
            fn read(reader: &mut $crate::Reader<'_>) -> Result<Self, $crate::DecodeError> {
                let wire = <$wire>::read(reader)?;
                [$((Self::$variant, $value),)*]
                    .into_iter()
                    .find_map(|(choice, value)| (wire == value).then_some(choice))
                    .ok_or($crate::DecodeError::Expected(concat!("a valid ", stringify!($name))))
            }
        }
    };
}

pub(crate) use {choices, composite};
