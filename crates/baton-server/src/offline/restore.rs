//! Verifying a backup, and restoring it.

use std::io::{Read, Seek};
use std::path::Path;

use baton_model::Timestamp;
use baton_model::attribute::{FAILSAFE_STORE, check_store_name};
use baton_model::record::Record;
use baton_store::StoreError;
use baton_store::backup::{Origin, Reader};
use serde::Serialize;

use super::Placements;
use super::rebuild::{Elsewhere, Rebuild, Rebuilt, Storage};
use super::survey::{Contents, Survey};
use crate::ServerError;
use crate::encryption::{KeyFile, KeyId};

#[derive(Serialize)]
pub struct Backup {
    pub queue_manager: String,
    pub release: String,
    pub taken_at_ms: Timestamp,
    pub bytes: u64,
    /// `None` if it is not encrypted.
    pub key: Option<KeyId>,
    /// `None` if it is encrypted, and was verified without its key.
    #[serde(flatten)]
    pub contents: Option<Contents>,
}

/// Reads a backup to its end. `name` is how errors refer to it.
pub fn verify(
    input: impl Read,
    name: &str,
    key_file: Option<&KeyFile>,
) -> Result<Backup, ServerError> {
    let (mut reader, origin) = open(input, name, key_file)?;
    if reader.key().is_some() && key_file.is_none() {
        reader.skip_records()?;
        return Ok(describe(&reader, origin, None));
    }
    read((reader, origin), name, |_, _| Ok(())).map(|(backup, _)| backup)
}

/// Makes `target` out of a backup, which `key_file` opens if it is encrypted.
/// Nothing is written until the whole backup is verified.
pub fn restore(
    mut input: impl Read + Seek,
    (name, key_file): (&str, Option<&KeyFile>),
    target: Storage<'_>,
    placements: &Placements,
) -> Result<(Backup, Rebuilt), ServerError> {
    let mut rebuild = Rebuild::new(target, placements, Elsewhere::Kept)?;
    let (backup, survey) = read(open(&mut input, name, key_file)?, name, |_, _| Ok(()))?;
    rebuild.check_places(&survey)?;
    input.rewind().map_err(ServerError::file("read", Path::new(name)))?;
    read(open(input, name, key_file)?, name, |store, records| rebuild.add(store, records))?;
    Ok((backup, rebuild.finish()?))
}

fn open<R: Read>(
    input: R,
    name: &str,
    key_file: Option<&KeyFile>,
) -> Result<(Reader<R>, Origin), StoreError> {
    Reader::open(input, name.to_owned(), key_file.map(KeyFile::keys).as_ref())
}

fn read(
    (mut reader, origin): (Reader<impl Read>, Origin),
    name: &str,
    mut take: impl FnMut(&str, Vec<Record>) -> Result<(), ServerError>,
) -> Result<(Backup, Survey), ServerError> {
    let mut survey = Survey::default();
    while let Some((store, records)) = reader.next_records()? {
        survey.note(&store, &records);
        take(&store, records)?;
    }
    // The names become those of directories.
    let mut specs = survey.specs()?;
    let are_names_sound = specs.iter().all(|(_, spec)| check_store_name(&spec.name).is_ok());
    specs.retain(|(_, spec)| !spec.is_label);
    let is_named = |name: &String| specs.iter().any(|(_, spec)| spec.name == *name);
    let is_sound = are_names_sound
        && survey.stores.keys().filter(|name| !is_named(name)).eq([FAILSAFE_STORE])
        && survey.stores.len() == specs.len() + 1;
    if !is_sound {
        let what = "its stores are not those that it defines".to_owned();
        return Err(
            StoreError::Damaged { path: name.to_owned(), offset: reader.offset(), what }.into()
        );
    }
    Ok((describe(&reader, origin, Some(survey.contents())), survey))
}

fn describe(reader: &Reader<impl Read>, origin: Origin, contents: Option<Contents>) -> Backup {
    Backup {
        queue_manager: origin.queue_manager,
        release: origin.release,
        taken_at_ms: origin.taken_at,
        bytes: reader.offset(),
        key: reader.key(),
        contents,
    }
}
