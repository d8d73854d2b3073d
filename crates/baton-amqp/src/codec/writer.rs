//! Building blocks for encoders.

use super::{Encode, code};

/// Writes one of the standard descriptors, all of which fit a byte.
#[inline]
pub fn descriptor(out: &mut Vec<u8>, descriptor: u64) {
    out.extend_from_slice(&[code::DESCRIBED, code::SMALL_ULONG, descriptor as u8]);
}

/// Writes a binary, string or symbol, given the code of its short form.
#[inline]
pub fn variable(out: &mut Vec<u8>, short_code: u8, bytes: &[u8]) {
    match u8::try_from(bytes.len()) {
        Ok(len) => out.extend_from_slice(&[short_code, len]),
        Err(_) => {
            out.push(short_code | code::WIDE);
            out.extend_from_slice(&wide(bytes.len()));
        }
    }
    out.extend_from_slice(bytes);
}

/// A size or count in four bytes.
#[inline]
pub fn wide(length: usize) -> [u8; 4] {
    u32::try_from(length).expect("an AMQP value is smaller than 4 GiB").to_be_bytes()
}

/// Writes a list, map or array, given the code of its short form. `write` returns the count.
#[inline]
pub fn compound(out: &mut Vec<u8>, short_code: u8, write: impl FnOnce(&mut Vec<u8>) -> usize) {
    let start = out.len();
    out.extend_from_slice(&[short_code, 0, 0]);
    let count = write(out);
    let contents_len = out.len() - start - 3;
    if count == 0 && short_code == code::LIST8 {
        out.truncate(start);
        out.push(code::LIST0);
    } else if let (Ok(size), Ok(count)) = (u8::try_from(contents_len + 1), u8::try_from(count)) {
        out[start + 1] = size;
        out[start + 2] = count;
    } else {
        widen(out, start, contents_len, count);
    }
}

fn widen(out: &mut Vec<u8>, start: usize, contents_len: usize, count: usize) {
    out[start] |= code::WIDE;
    out.splice(start + 1..start + 3, wide(contents_len + 4).into_iter().chain(wide(count)));
}

/// Writes the fields of a composite type, leaving out trailing nulls.
pub struct FieldWriter<'a> {
    out: &'a mut Vec<u8>,
    written: usize,
    nulls_owed: usize,
}

impl FieldWriter<'_> {
    #[inline]
    pub fn null(&mut self) {
        self.nulls_owed += 1;
    }

    #[inline]
    pub fn value(&mut self, value: &impl Encode) {
        for _ in 0..self.nulls_owed {
            self.out.push(code::NULL);
        }
        self.written += self.nulls_owed + 1;
        self.nulls_owed = 0;
        value.encode(self.out);
    }

    #[inline]
    pub fn optional(&mut self, value: Option<&impl Encode>) {
        match value {
            Some(value) => self.value(value),
            None => self.null(),
        }
    }
}

/// Writes a described list of fields.
#[inline]
pub fn composite(out: &mut Vec<u8>, number: u64, write: impl FnOnce(&mut FieldWriter<'_>)) {
    descriptor(out, number);
    compound(out, code::LIST8, |out| {
        let mut fields = FieldWriter { out, written: 0, nulls_owed: 0 };
        write(&mut fields);
        fields.written
    });
}
