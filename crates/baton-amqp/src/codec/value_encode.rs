//! Encoding a [`Value`]: in its shortest form alone, in its widest as an array element.

use super::{Array, Encode, Value, ValueType, code, writer};

impl Encode for Value {
    fn encode(&self, out: &mut Vec<u8>) {
        match self {
            Self::Bool(value) => value.encode(out),
            Self::Uint(number) => number.encode(out),
            Self::Ulong(number) => number.encode(out),
            Self::Int(small @ -128..=127) => out.extend([code::SMALL_INT, *small as u8]),
            Self::Long(small @ -128..=127) => out.extend([code::SMALL_LONG, *small as u8]),
            Self::Binary(bytes) => bytes.encode(out),
            Self::String(text) => text.encode(out),
            Self::Symbol(symbol) => symbol.encode(out),
            Self::List(items) => items.encode(out),
            Self::Map(map) => writer::compound(out, code::MAP8, |out| write_entries(out, map)),
            Self::Array(array) => {
                writer::compound(out, code::ARRAY8, |out| write_array(out, array))
            }
            _ => {
                out.push(widest_code(self.value_type()));
                write_widest_body(out, self);
            }
        }
    }
}

impl Encode for Vec<Value> {
    fn encode(&self, out: &mut Vec<u8>) {
        writer::compound(out, code::LIST8, |out| write_items(out, self));
    }
}

fn write_items(out: &mut Vec<u8>, items: &[Value]) -> usize {
    items.iter().for_each(|item| item.encode(out));
    items.len()
}

fn write_entries(out: &mut Vec<u8>, entries: &[(Value, Value)]) -> usize {
    for (key, value) in entries {
        key.encode(out);
        value.encode(out);
    }
    entries.len() * 2
}

fn write_array(out: &mut Vec<u8>, array: &Array) -> usize {
    for descriptor in &array.descriptors {
        out.push(code::DESCRIBED);
        descriptor.encode(out);
    }
    out.push(widest_code(array.item_type));
    array.items.iter().for_each(|item| write_widest_body(out, item));
    array.items.len()
}

fn write_widest_body(out: &mut Vec<u8>, value: &Value) {
    match value {
        Value::Null => {}
        Value::Bool(value) => out.push(u8::from(*value)),
        Value::Ubyte(number) => out.push(*number),
        Value::Ushort(number) => out.extend(number.to_be_bytes()),
        Value::Uint(number) => out.extend(number.to_be_bytes()),
        Value::Ulong(number) => out.extend(number.to_be_bytes()),
        Value::Byte(number) => out.extend(number.to_be_bytes()),
        Value::Short(number) => out.extend(number.to_be_bytes()),
        Value::Int(number) => out.extend(number.to_be_bytes()),
        Value::Long(number) => out.extend(number.to_be_bytes()),
        Value::Float(number) => out.extend(number.to_be_bytes()),
        Value::Double(number) => out.extend(number.to_be_bytes()),
        Value::Decimal32(bytes) => out.extend(bytes),
        Value::Decimal64(bytes) => out.extend(bytes),
        Value::Decimal128(bytes) | Value::Uuid(bytes) => out.extend(bytes),
        Value::Char(character) => out.extend(u32::from(*character).to_be_bytes()),
        Value::Timestamp(time) => out.extend(time.0.to_be_bytes()),
        Value::Binary(bytes) => write_wide_variable(out, bytes),
        Value::String(text) => write_wide_variable(out, text.as_bytes()),
        Value::Symbol(symbol) => write_wide_variable(out, symbol.as_bytes()),
        Value::List(items) => write_wide_compound(out, |out| write_items(out, items)),
        Value::Map(entries) => write_wide_compound(out, |out| write_entries(out, entries)),
        Value::Array(array) => write_wide_compound(out, |out| write_array(out, array)),
        Value::Described(described) => {
            described.descriptor.encode(out);
            described.value.encode(out);
        }
    }
}

fn write_wide_variable(out: &mut Vec<u8>, bytes: &[u8]) {
    out.extend(writer::wide(bytes.len()));
    out.extend_from_slice(bytes);
}

fn write_wide_compound(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>) -> usize) {
    let start = out.len();
    out.extend([0; 8]);
    let count = write(out);
    let size = out.len() - start - 4;
    out[start..start + 4].copy_from_slice(&writer::wide(size));
    out[start + 4..start + 8].copy_from_slice(&writer::wide(count));
}

fn widest_code(value_type: ValueType) -> u8 {
    match value_type {
        ValueType::Null => code::NULL,
        ValueType::Bool => code::BOOLEAN,
        ValueType::Ubyte => code::UBYTE,
        ValueType::Ushort => code::USHORT,
        ValueType::Uint => code::UINT,
        ValueType::Ulong => code::ULONG,
        ValueType::Byte => code::BYTE,
        ValueType::Short => code::SHORT,
        ValueType::Int => code::INT,
        ValueType::Long => code::LONG,
        ValueType::Float => code::FLOAT,
        ValueType::Double => code::DOUBLE,
        ValueType::Decimal32 => code::DECIMAL32,
        ValueType::Decimal64 => code::DECIMAL64,
        ValueType::Decimal128 => code::DECIMAL128,
        ValueType::Char => code::CHAR,
        ValueType::Timestamp => code::TIMESTAMP,
        ValueType::Uuid => code::UUID,
        ValueType::Binary => code::BINARY32,
        ValueType::String => code::STRING32,
        ValueType::Symbol => code::SYMBOL32,
        ValueType::List => code::LIST32,
        ValueType::Map => code::MAP32,
        ValueType::Array => code::ARRAY32,
        ValueType::Described => code::DESCRIBED,
    }
}
