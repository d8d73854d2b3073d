//! A file store's keychain. It is kept in two files, since without it nothing else can be read.

use super::{KeyId, Wrapped};
use crate::StoreError;
use crate::files::Files;

pub const NAMES: [&str; 2] = ["1.keychain", "2.keychain"];
const UNFINISHED: &str = "keychain.tmp";
/// Two million data keys. A longer file is damaged, and is not worth reading.
const MOST_BYTES: u64 = 64 << 20;

pub fn is_keychain_name(name: &str) -> bool {
    NAMES.contains(&name) || name == UNFINISHED
}

#[derive(Default)]
pub struct Copies {
    /// The later of those that are sound.
    pub best: Option<Wrapped>,
    /// Both have it. A crash during a rotation leaves one behind, which is no damage.
    pub agree: bool,
    /// The key of a sound copy that is behind.
    pub older_key: Option<KeyId>,
    pub damage: Vec<StoreError>,
}

impl Copies {
    /// Fails if there should be a keychain, and neither copy is sound.
    pub fn or_damage(mut self) -> Result<Self, StoreError> {
        match self.best.is_none() && !self.damage.is_empty() {
            true => Err(self.damage.swap_remove(0)),
            false => Ok(self),
        }
    }
}

/// `names` is the directory's listing. A store that is not encrypted has neither copy nor damage.
pub fn read(files: &Files, names: &[String]) -> Result<Copies, StoreError> {
    let mut copies = Copies::default();
    if !names.iter().any(|name| NAMES.contains(&name.as_str())) {
        return Ok(copies);
    }
    for name in NAMES {
        match (read_one(files, name), &copies.best) {
            (Ok(found), Some(best)) if !found.is_later_than(best) => {
                copies.agree = found == *best;
                copies.older_key = (!copies.agree).then_some(found.key);
            }
            (Ok(found), _) => copies.older_key = copies.best.replace(found).map(|it| it.key),
            (Err(damage @ (StoreError::Damaged { .. } | StoreError::Missing { .. })), _) => {
                copies.damage.push(damage);
            }
            (Err(error), _) => return Err(error),
        }
    }
    Ok(copies)
}

fn read_one(files: &Files, name: &str) -> Result<Wrapped, StoreError> {
    let file = files.open_named(name)?;
    let bytes = file.read(0, file.size()?.min(MOST_BYTES) as usize)?;
    let wrapped = Wrapped::decode(&bytes, &file.path())?;
    wrapped.ok_or_else(|| file.damaged(0, "the checksum does not match"))
}

/// Replaces one copy after the other. No new data key may be used before this has returned.
pub fn write(files: &Files, wrapped: &Wrapped) -> Result<(), StoreError> {
    NAMES.into_iter().try_for_each(|name| {
        let file = files.create(UNFINISHED)?;
        file.write(0, &wrapped.encode())?;
        file.sync()?;
        files.publish(UNFINISHED, name)
    })
}
