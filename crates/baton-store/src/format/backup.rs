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
use crate::encryption::{Binding, Cipher, Key, KeyId, Keyring};

/// The name, then bytes that no transfer as text leaves alone.
const MAGIC: &[u8; 12] = b"BATONBAK\r\n\x1a\n";
const NAME_BYTES: usize = 8;
const VERSION: u32 = 1;
const MORE_FOLLOWS: &str = "more follows the end of the backup";

/// Where and when a backup was taken.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    pub queue_manager: String,
    pub release: String,
    pub taken_at: Timestamp,
}

fields!(Origin { queue_manager, release, taken_at });

/// Seals the frames after the first, each for its place in this very backup.
struct Sealing {
    cipher: Cipher,
    frames: u64,
}

impl Sealing {
    fn new(key: &Key, first_frame: &[u8]) -> Self {
        Self { cipher: key.cipher(&[b"baton backup", first_frame].concat()), frames: 0 }
    }

    fn next(&mut self) -> Binding {
        self.frames += 1;
        Binding::Frame { number: self.frames }
    }
}

/// Makes the bytes of a backup, a piece at a time.
pub struct Writer {
    /// Of all so far but the checksums, so that frames cannot be dropped or change places.
    checksum: Hasher,
    sealing: Option<Sealing>,
}

impl Writer {
    /// Given `keys`, the backup is encrypted under the current one.
    pub fn begin(origin: &Origin, keys: Option<&Keyring>) -> (Self, Vec<u8>) {
        let (key, mut payload) = (keys.map(Keyring::current), Vec::new());
        origin.put(&mut payload);
        key.map(Key::id).put(&mut payload);
        let sealing = key.map(|key| Sealing::new(key, &payload));
        let (mut writer, mut out) = (Self { checksum: Hasher::new(), sealing }, Vec::new());
        writer.checked(&[&MAGIC[..], &VERSION.to_le_bytes()].concat(), &mut out);
        out.extend(writer.frame(&payload));
        (writer, out)
    }

    pub fn records(&mut self, store: &str, records: &[Record]) -> Result<Vec<u8>, StoreError> {
        let mut batch = BlockBuffer::default();
        store.to_owned().put(batch.tail());
        let mut encoder = Encoder { batch: &mut batch, contents: &mut Vec::new() };
        records.iter().for_each(|record| encoder.record(record));
        self.later_frame(batch.contents())
    }

    pub fn end(mut self) -> Result<Vec<u8>, StoreError> {
        // Anyone can write an empty frame, so an encrypted backup first seals its end.
        let sealed = self.sealing.is_some().then(|| self.later_frame(&[])).transpose()?;
        Ok([sealed.unwrap_or_default(), self.frame(&[])].concat())
    }

    fn later_frame(&mut self, payload: &[u8]) -> Result<Vec<u8>, StoreError> {
        let Some(sealing) = &mut self.sealing else { return Ok(self.frame(payload)) };
        let sealed = sealing.cipher.sealer()?.seal(sealing.next(), payload);
        Ok(self.frame(&sealed))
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
    key: Option<KeyId>,
    sealing: Option<Sealing>,
}

impl<R: Read> Reader<R> {
    /// `path` is how errors refer to the input. A backup that is not encrypted ignores `keys`.
    pub fn open(
        input: R,
        path: String,
        keys: Option<&Keyring>,
    ) -> Result<(Self, Origin), StoreError> {
        let (checksum, key, sealing) = Default::default();
        let mut reader = Self { input, path, offset: 0, checksum, key, sealing };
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
        let Some((origin, key)) = <(Origin, Option<KeyId>)>::get_all(&payload) else {
            return Err(reader.damaged(start, "the first frame is malformed"));
        };
        reader.key = key;
        if let Some(key) = key.filter(|_| keys.is_some()) {
            reader.sealing = Some(Sealing::new(Keyring::find(keys, key, &reader.path)?, &payload));
        }
        Ok((reader, origin))
    }

    /// The key that it is encrypted under, if it is.
    pub fn key(&self) -> Option<KeyId> {
        self.key
    }

    /// Reads to the end, and checks all that can be checked without a key.
    pub fn skip_records(&mut self) -> Result<(), StoreError> {
        while !self.frame()?.is_empty() {}
        self.expect_end()
    }

    /// Some records, and the name of the store that they are of.
    pub fn next_records(&mut self) -> Result<Option<(String, Vec<Record>)>, StoreError> {
        let (start, payload) = (self.offset, Bytes::from(self.later_frame()?));
        if payload.is_empty() {
            let end = self.offset;
            if self.sealing.is_some() && !self.frame()?.is_empty() {
                return Err(self.damaged(end, MORE_FOLLOWS));
            }
            return self.expect_end().map(|()| None);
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

    fn expect_end(&mut self) -> Result<(), StoreError> {
        let end = self.offset;
        if self.up_to(1)?.is_empty() { Ok(()) } else { Err(self.damaged(end, MORE_FOLLOWS)) }
    }

    fn later_frame(&mut self) -> Result<Vec<u8>, StoreError> {
        let (start, stored) = (self.offset, self.frame()?);
        let opened = match (self.key, &mut self.sealing) {
            (None, _) => Some(stored),
            (Some(key), None) => return Err(StoreError::NoKey { path: self.path.clone(), key }),
            (Some(_), Some(sealing)) => {
                let binding = sealing.next();
                sealing.cipher.open(binding, stored)
            }
        };
        opened.ok_or_else(|| self.damaged(start, "it does not decrypt"))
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

    fn pieces(keys: Option<&Keyring>) -> Vec<Vec<u8>> {
        let origin = Origin { queue_manager: "QM1".into(), release: "1".into(), taken_at: 7 };
        let (mut writer, head) = Writer::begin(&origin, keys);
        let mut store = |name, epoch| writer.records(name, &[Record::Epoch(epoch)]).unwrap();
        vec![head, store("a", 1), store("b", 2), writer.end().unwrap()]
    }

    fn read(
        bytes: &[u8],
        keys: Option<&Keyring>,
    ) -> Result<Vec<(String, Vec<Record>)>, StoreError> {
        let (mut reader, _) = Reader::open(bytes, "b".into(), keys)?;
        std::iter::from_fn(|| reader.next_records().transpose()).collect()
    }

    #[test]
    fn only_the_whole_backup_reads_back() {
        for keys in [None, Some(&Keyring::generate(0).unwrap())] {
            let damage_at = |bytes: &[u8]| match read(bytes, keys) {
                Err(StoreError::Damaged { offset, .. }) => offset as usize,
                other => panic!("{other:?}"),
            };
            let pieces = pieces(keys);
            let whole = pieces.concat();
            let expected =
                [("a".into(), vec![Record::Epoch(1)]), ("b".into(), vec![Record::Epoch(2)])];
            assert_eq!(read(&whole, keys).unwrap(), expected);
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
                damage_at(&order.iter().flat_map(|at| pieces[*at].clone()).collect::<Vec<_>>());
            }
        }
    }

    #[test]
    fn an_encrypted_backup_with_sound_checksums_still_cannot_be_shortened_or_rearranged() {
        let keys = Keyring::generate(0).unwrap();
        let whole = pieces(Some(&keys)).concat();
        assert!(matches!(read(&whole, None), Err(StoreError::NoKey { .. })));
        let other = Keyring::generate(0).unwrap();
        assert!(matches!(read(&whole, Some(&other)), Err(StoreError::WrongKey { .. })));

        let (mut reader, origin) = Reader::open(&whole[..], "b".into(), None).unwrap();
        let frames = [(); 4].map(|()| reader.frame().unwrap());
        let rebuilt = |origin: &Origin, order: &[usize]| {
            let (mut writer, mut bytes) = Writer::begin(origin, Some(&keys));
            bytes.extend(order.iter().flat_map(|at| writer.frame(&frames[*at])));
            let (mut keyless, _) = Reader::open(&bytes[..], "b".into(), None).unwrap();
            keyless.skip_records().unwrap();
            read(&bytes, Some(&keys)).map_err(|error| error.to_string())
        };
        assert_eq!(rebuilt(&origin, &[0, 1, 2, 3]).unwrap().len(), 2);
        for order in [&[0, 3][..], &[0, 1, 3], &[0, 2, 3], &[1, 0, 2, 3]] {
            assert!(rebuilt(&origin, order).unwrap_err().ends_with("it does not decrypt"));
        }
        assert!(rebuilt(&Origin { taken_at: 8, ..origin }, &[0, 1, 2, 3]).is_err());
    }

    #[test]
    fn a_newer_backup_is_refused() {
        let mut bytes = [&MAGIC[..], &(VERSION + 1).to_le_bytes()].concat();
        crc32fast::hash(&bytes).put(&mut bytes);
        assert!(matches!(read(&bytes, None), Err(StoreError::NewerFormat { found: 2, .. })));
    }
}
