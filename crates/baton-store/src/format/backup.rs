//! The backup file: a version, then frames. `docs/backup.md` gives the format.

use std::io::Read;

use baton_model::Timestamp;
use baton_model::record::Record;
use bytes::Bytes;
use crc32fast::Hasher;

use super::BlockBuffer;
use super::fields::{Field, fields};
use super::record::{self, Encoder};
use crate::StoreError;

/// The name, then bytes that no transfer as text leaves alone.
const MAGIC: &[u8; 12] = b"BATONBAK\r\n\x1a\n";
const NAME_BYTES: usize = 8;
const VERSION: u32 = 1;

/// Where and when a backup was taken.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    pub queue_manager: String,
    pub release: String,
    pub taken_at: Timestamp,
}

fields!(Origin { queue_manager, release, taken_at });

/// Makes the bytes of a backup, a piece at a time.
pub struct Writer {
    /// Of all so far but the checksums, so that frames cannot be dropped or change places.
    checksum: Hasher,
}

impl Writer {
    pub fn begin(origin: &Origin) -> (Self, Vec<u8>) {
        let (mut writer, mut out) = (Self { checksum: Hasher::new() }, Vec::new());
        writer.checked(&[&MAGIC[..], &VERSION.to_le_bytes()].concat(), &mut out);
        let mut payload = Vec::new();
        origin.put(&mut payload);
        out.extend(writer.frame(&payload));
        (writer, out)
    }

    pub fn records(&mut self, store: &str, records: &[Record]) -> Vec<u8> {
        let mut batch = BlockBuffer::default();
        store.to_owned().put(batch.tail());
        let mut encoder = Encoder { batch: &mut batch, contents: &mut Vec::new() };
        records.iter().for_each(|record| encoder.record(record));
        self.frame(batch.contents())
    }

    pub fn end(mut self) -> Vec<u8> {
        self.frame(&[])
    }

    fn frame(&mut self, payload: &[u8]) -> Vec<u8> {
        let mut out = Vec::with_capacity(payload.len() + 12);
        self.checked(&(payload.len() as u32).to_le_bytes(), &mut out);
        self.checked(payload, &mut out);
        out
    }

    fn checked(&mut self, bytes: &[u8], out: &mut Vec<u8>) {
        self.checksum.update(bytes);
        out.extend_from_slice(bytes);
        self.checksum.clone().finalize().put(out);
    }
}

/// Reads a backup. It is whole only if [`Reader::next_records`] comes to give `None`.
pub struct Reader<R> {
    input: R,
    path: String,
    offset: u64,
    checksum: Hasher,
}

impl<R: Read> Reader<R> {
    /// `path` is how errors refer to the input.
    pub fn open(input: R, path: String) -> Result<(Self, Origin), StoreError> {
        let mut reader = Self { input, path, offset: 0, checksum: Hasher::new() };
        let magic = reader.up_to(MAGIC.len())?;
        if magic.starts_with(&MAGIC[..NAME_BYTES]) && !MAGIC.starts_with(&magic) {
            let what =
                "it may have been copied as text, which changes line ends; copy it as binary";
            return Err(reader.damaged(NAME_BYTES as u64, what));
        } else if !MAGIC.starts_with(&magic) {
            let what = "it does not begin as a Baton backup does; if it is compressed or encoded, unpack it first";
            return Err(reader.damaged(0, what));
        }
        reader.checksum.update(&magic);
        let found = reader.number()?;
        if found > VERSION {
            return Err(StoreError::NewerFormat { path: reader.path, found, supported: VERSION });
        }
        let (start, payload) = (reader.offset, reader.frame()?);
        match Origin::get_all(&payload) {
            Some(origin) => Ok((reader, origin)),
            None => Err(reader.damaged(start, "the first frame is malformed")),
        }
    }

    /// Some records, and the name of the store that they are of.
    pub fn next_records(&mut self) -> Result<Option<(String, Vec<Record>)>, StoreError> {
        let (start, payload) = (self.offset, Bytes::from(self.frame()?));
        if payload.is_empty() {
            let end = self.offset;
            return match self.up_to(1)?.is_empty() {
                true => Ok(None),
                false => Err(self.damaged(end, "more follows the end of the backup")),
            };
        }
        let mut rest = &payload[..];
        let store = String::get(&mut rest);
        let records = record::decode(&payload, payload.len() - rest.len(), &mut Vec::new());
        store.zip(records).map(Some).ok_or_else(|| self.damaged(start, "a record is malformed"))
    }

    /// How many bytes have been read.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    fn frame(&mut self) -> Result<Vec<u8>, StoreError> {
        let length = self.number()?;
        self.checked(length as usize)
    }

    fn number(&mut self) -> Result<u32, StoreError> {
        Ok(u32::get_all(&self.checked(4)?).expect("four bytes"))
    }

    fn checked(&mut self, length: usize) -> Result<Vec<u8>, StoreError> {
        let (start, mut bytes) = (self.offset, self.up_to(length + 4)?);
        if bytes.len() < length + 4 {
            return Err(self.damaged(self.offset, "it ends too soon, so the backup is incomplete"));
        }
        let written = u32::get_all(&bytes.split_off(length));
        self.checksum.update(&bytes);
        match written == Some(self.checksum.clone().finalize()) {
            true => Ok(bytes),
            false => Err(self.damaged(start, "the checksum does not match")),
        }
    }

    fn up_to(&mut self, length: usize) -> Result<Vec<u8>, StoreError> {
        // No more is claimed than a usual frame needs until the bytes have really come.
        let mut bytes = Vec::with_capacity(length.min(2 << 20));
        let read = self.input.by_ref().take(length as u64).read_to_end(&mut bytes);
        read.map_err(|source| StoreError::Io { action: "read", path: self.path.clone(), source })?;
        self.offset += bytes.len() as u64;
        Ok(bytes)
    }

    fn damaged(&self, offset: u64, what: &str) -> StoreError {
        StoreError::Damaged { path: self.path.clone(), offset, what: what.to_owned() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pieces() -> Vec<Vec<u8>> {
        let origin = Origin { queue_manager: "QM1".into(), release: "1".into(), taken_at: 7 };
        let (mut writer, head) = Writer::begin(&origin);
        let mut store = |name, epoch| writer.records(name, &[Record::Epoch(epoch)]);
        vec![head, store("a", 1), store("b", 2), writer.end()]
    }

    fn read(bytes: &[u8]) -> Result<Vec<(String, Vec<Record>)>, StoreError> {
        let (mut reader, _) = Reader::open(bytes, "b".into())?;
        std::iter::from_fn(|| reader.next_records().transpose()).collect()
    }

    fn damage_at(bytes: &[u8]) -> usize {
        match read(bytes) {
            Err(StoreError::Damaged { offset, .. }) => offset as usize,
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn only_the_whole_backup_reads_back() {
        let (pieces, whole) = (pieces(), pieces().concat());
        let expected = [("a".into(), vec![Record::Epoch(1)]), ("b".into(), vec![Record::Epoch(2)])];
        assert_eq!(read(&whole).unwrap(), expected);
        for at in 0..whole.len() {
            assert_eq!(damage_at(&whole[..at]), at);
            for bit in 0..8 {
                let mut flipped = whole.clone();
                flipped[at] ^= 1 << bit;
                assert!(damage_at(&flipped) <= at);
            }
        }
        assert_eq!(damage_at(&[&whole[..], b"\n"].concat()), whole.len());
        for order in [&[0, 2, 1, 3][..], &[0, 1, 3], &[0, 1, 1, 2, 3]] {
            damage_at(&order.iter().flat_map(|index| pieces[*index].clone()).collect::<Vec<_>>());
        }
    }

    #[test]
    fn a_newer_backup_is_refused() {
        let mut bytes = [&MAGIC[..], &(VERSION + 1).to_le_bytes()].concat();
        crc32fast::hash(&bytes).put(&mut bytes);
        assert!(matches!(read(&bytes), Err(StoreError::NewerFormat { found: 2, .. })));
    }
}
