//! Decoding a [`Value`]. Collections grow as items are read, never by a declared count.

use super::code::{self, Layout};
use super::{Array, Decode, DecodeError, Reader, Timestamp, Value, ValueType};

impl Decode for Value {
    fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        match reader.byte()? {
            code::DESCRIBED => reader
                .nested(|reader| Ok(Self::described(Self::read(reader)?, Self::read(reader)?))),
            code => read_body(reader, code),
        }
    }
}

impl Decode for Vec<Value> {
    fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        reader.list(read_items)
    }
}

fn read_body(reader: &mut Reader<'_>, code: u8) -> Result<Value, DecodeError> {
    match code {
        code::LIST0 => Ok(Value::List(Vec::new())),
        code::LIST8 | code::LIST32 => reader.compound(code, read_items).map(Value::List),
        code::MAP8 | code::MAP32 => reader.compound(code, read_entries).map(Value::Map),
        code::ARRAY8 | code::ARRAY32 => reader.compound(code, read_array).map(Value::from),
        _ => read_scalar(reader, code),
    }
}

fn read_scalar(reader: &mut Reader<'_>, code: u8) -> Result<Value, DecodeError> {
    Ok(match code {
        code::NULL => Value::Null,
        code::TRUE => Value::Bool(true),
        code::FALSE => Value::Bool(false),
        code::BOOLEAN => Value::Bool(reader.byte()? != 0),
        code::UBYTE => Value::Ubyte(reader.byte()?),
        code::USHORT => Value::Ushort(u16::from_be_bytes(reader.fixed()?)),
        code::UINT0 => Value::Uint(0),
        code::SMALL_UINT => Value::Uint(reader.byte()?.into()),
        code::UINT => Value::Uint(u32::from_be_bytes(reader.fixed()?)),
        code::ULONG0 => Value::Ulong(0),
        code::SMALL_ULONG => Value::Ulong(reader.byte()?.into()),
        code::ULONG => Value::Ulong(u64::from_be_bytes(reader.fixed()?)),
        code::BYTE => Value::Byte(reader.byte()?.cast_signed()),
        code::SHORT => Value::Short(i16::from_be_bytes(reader.fixed()?)),
        code::SMALL_INT => Value::Int(reader.byte()?.cast_signed().into()),
        code::INT => Value::Int(i32::from_be_bytes(reader.fixed()?)),
        code::SMALL_LONG => Value::Long(reader.byte()?.cast_signed().into()),
        code::LONG => Value::Long(i64::from_be_bytes(reader.fixed()?)),
        code::FLOAT => Value::Float(f32::from_be_bytes(reader.fixed()?)),
        code::DOUBLE => Value::Double(f64::from_be_bytes(reader.fixed()?)),
        code::DECIMAL32 => Value::Decimal32(reader.fixed()?),
        code::DECIMAL64 => Value::Decimal64(reader.fixed()?),
        code::DECIMAL128 => Value::Decimal128(reader.fixed()?),
        code::CHAR => char::from_u32(u32::from_be_bytes(reader.fixed()?))
            .ok_or(DecodeError::Invalid("a char is not a Unicode scalar value"))?
            .into(),
        code::TIMESTAMP => Timestamp(i64::from_be_bytes(reader.fixed()?)).into(),
        code::UUID => Value::Uuid(reader.fixed()?),
        code::BINARY8 | code::BINARY32 => {
            let slice = reader.variable(code)?;
            Value::Binary(reader.share(slice))
        }
        code::STRING8 | code::STRING32 => reader.utf8(code)?.into(),
        code::SYMBOL8 | code::SYMBOL32 => Value::symbol(reader.utf8(code)?),
        _ => return Err(DecodeError::UnknownFormatCode(code)),
    })
}

fn read_items(reader: &mut Reader<'_>, count: usize) -> Result<Vec<Value>, DecodeError> {
    (0..count).map(|_| Value::read(reader)).collect()
}

fn read_entries(reader: &mut Reader<'_>, count: usize) -> Result<Vec<(Value, Value)>, DecodeError> {
    (0..count / 2).map(|_| Ok((Value::read(reader)?, Value::read(reader)?))).collect()
}

fn read_array(reader: &mut Reader<'_>, count: usize) -> Result<Array, DecodeError> {
    let code = reader.element_code(count)?;
    if code == code::DESCRIBED {
        return reader.nested(|reader| {
            let descriptor = Value::read(reader)?;
            Ok(read_array(reader, count)?.described_by(descriptor))
        });
    }
    if code::layout(code)? == Layout::Fixed(0) {
        reader.charge_empty_elements(count)?;
    }
    let items = (0..count).map(|_| read_body(reader, code)).collect::<Result<_, _>>()?;
    Ok(Array { descriptors: Vec::new(), item_type: type_of(code)?, items })
}

fn type_of(code: u8) -> Result<ValueType, DecodeError> {
    Ok(match code {
        code::LIST0 | code::LIST8 | code::LIST32 => ValueType::List,
        code::MAP8 | code::MAP32 => ValueType::Map,
        code::ARRAY8 | code::ARRAY32 => ValueType::Array,
        // Zeros are a valid body for every scalar, which spares a second table of codes.
        _ => read_scalar(&mut Reader::new(&[0; 16]), code)?.value_type(),
    })
}
