//! The records of a batch in an encrypted store.
//!
//! Each piece of message content is sealed by itself, so that it can be read alone and its damage
//! costs nothing else. Before those comes the outline, sealed too: the records without their
//! content, and the places where it was taken out.

use std::ops::Range;

use super::fields::Field;
use crate::encryption::{Binding, Cipher, OVERHEAD, Sealer};
use crate::files::FileId;

const NUMBER_BYTES: usize = size_of::<u32>();

/// How much longer sealing makes records that have so many pieces of content.
pub fn growth(contents: usize) -> usize {
    2 * NUMBER_BYTES + OVERHEAD + contents * (NUMBER_BYTES + OVERHEAD)
}

/// Appends the sealed records, which will lie at `offset` of `file`. They fill `batch` from `start`
/// on, and `contents` are ranges of `batch`.
pub fn seal(
    sealer: &mut Sealer,
    (file, offset): (FileId, u64),
    (batch, start): (&[u8], usize),
    contents: &[Range<usize>],
    out: &mut Vec<u8>,
) {
    let first = out.len();
    let mut seal_from = |from: usize, out: &mut Vec<u8>| {
        sealer.seal_tail(file.at(offset + (from - first) as u64), out, from);
    };
    out.reserve(batch.len() - start + growth(contents.len()));
    out.extend([0; NUMBER_BYTES]);
    (contents.len() as u32).put(out);
    let mut taken = start;
    for content in contents {
        ((content.start - taken) as u32).put(out);
        taken += content.len();
    }
    let mut from = start;
    for content in contents {
        out.extend_from_slice(&batch[from..content.start]);
        from = content.end;
    }
    out.extend_from_slice(&batch[from..]);
    seal_from(first + NUMBER_BYTES, out);
    let outline_bytes = (out.len() - first - NUMBER_BYTES) as u32;
    out[first..][..NUMBER_BYTES].copy_from_slice(&outline_bytes.to_le_bytes());
    for content in contents {
        let from = out.len();
        out.extend_from_slice(&batch[content.clone()]);
        seal_from(from, out);
    }
}

/// The records as they were before sealing.
pub struct Unsealed {
    pub records: Vec<u8>,
    /// If not, zeroes stand for the content that did not open.
    pub is_whole: bool,
}

/// `None` if the outline does not open.
pub fn open(cipher: &Cipher, (file, offset): (FileId, u64), sealed: &[u8]) -> Option<Unsealed> {
    let (mut opener, mut input) = (cipher.opener(), sealed);
    let place = |rest: &[u8]| -> Binding { file.at(offset + (sealed.len() - rest.len()) as u64) };
    let length = u32::get(&mut input)? as usize;
    let (binding, mut outline) = (place(input), input.split_off(..length)?.to_vec());
    opener.open_tail(binding, &mut outline, 0)?;
    let mut rest = &outline[..];
    let cuts = Vec::<u32>::get(&mut rest)?;

    let (mut records, mut is_whole, mut from) = (Vec::with_capacity(sealed.len()), true, 0);
    for cut in cuts {
        let before = rest.get(from..cut as usize)?;
        records.extend_from_slice(before);
        from = cut as usize;
        // In a record, content follows its length.
        let (start, length) = (records.len(), u32::from_le_bytes(*before.last_chunk()?) as usize);
        let binding = place(input);
        records.extend_from_slice(input.split_off(..length + OVERHEAD)?);
        if opener.open_tail(binding, &mut records, start).is_none() {
            records.truncate(start);
            records.resize(start + length, 0);
            is_whole = false;
        }
    }
    records.extend_from_slice(&rest[from..]);
    Some(Unsealed { records, is_whole: is_whole && input.is_empty() })
}

#[cfg(test)]
mod tests {
    use baton_model::record::{BodyId, Record};

    use super::*;
    use crate::encryption::{Keychain, Keyring};
    use crate::format::BlockBuffer;
    use crate::format::record::Encoder;

    #[test]
    fn damage_to_one_content_leaves_the_rest_readable_and_none_goes_unnoticed() {
        let cipher = Keychain::new(&Keyring::generate(0).unwrap()).unwrap().cipher();
        let (mut batch, mut contents) = (BlockBuffer::default(), Vec::new());
        batch.tail().extend(b"head");
        let chunk = |bytes: &'static str| Record::Chunk { body: BodyId(1), bytes: bytes.into() };
        for record in [chunk("first"), chunk(""), Record::Epoch(7), chunk("last")] {
            Encoder { batch: &mut batch, contents: &mut contents }.record(&record);
        }
        let (at, plain, mut sealed) = ((FileId::segment(3), 9000), batch.contents(), Vec::new());
        seal(&mut cipher.sealer().unwrap(), at, (plain, 4), &contents, &mut sealed);
        let plain = &plain[4..];
        assert_eq!(sealed.len(), plain.len() + growth(3));
        let opened = open(&cipher, at, &sealed).unwrap();
        assert!(opened.is_whole && opened.records == plain);
        assert!(open(&cipher, (FileId::segment(4), 9000), &sealed).is_none());

        for index in 0..sealed.len() {
            let mut flipped = sealed.clone();
            flipped[index] ^= 1;
            let opened = open(&cipher, at, &flipped);
            if index >= sealed.len() - "last".len() - OVERHEAD {
                let expected = [&plain[..plain.len() - 4], &[0; 4]].concat();
                assert_eq!(opened.as_ref().unwrap().records, expected);
            }
            assert!(opened.is_none_or(|it| !it.is_whole));
            assert!(open(&cipher, at, &sealed[..index]).is_none());
        }
    }
}
