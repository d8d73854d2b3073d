//! Reading a store that may be damaged, without changing it.

mod findings;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use baton_model::record::Record;

pub use findings::{Fate, Findings, Loss};

use crate::encryption::{Keyring, copies};
use crate::export::IndexExport;
use crate::files::{FileId, Files};
use crate::format::BLOCK;
use crate::format::header::FileHeader;
use crate::format::manifest::Manifest;
use crate::index::Index;
use crate::journal::{self, Cursor};
use crate::shared::View;
use crate::{Disk, Export, StoreError};

/// An export of all that is intact. Reading it to its end checks every live byte.
pub struct Inspection(Box<dyn Tolerant>);

/// An export that, given findings, notes damage in them and goes on.
pub(crate) trait Tolerant: Export {
    fn findings(&mut self) -> &mut Option<Findings>;
}

impl Inspection {
    pub(crate) fn of(export: impl Tolerant + 'static) -> Self {
        Self(Box::new(export))
    }

    /// Of a file store. `expected` is a named store's identity, and the last of its parts that committed.
    /// Only a newer format and unsuitable `keys` are errors.
    pub fn open(
        disk: Arc<dyn Disk>,
        expected: Option<(u64, u64)>,
        keys: Option<&Keyring>,
    ) -> Result<Self, StoreError> {
        let mut findings = Findings::default();
        findings.directory = disk.path("");
        let mut files = Files::new(Arc::new(sealed_view(disk, &mut findings)?));
        let names = files.list()?;
        let present: BTreeSet<FileId> = names.iter().filter_map(|n| FileId::parse(n)).collect();
        let usual = commonest_identity(&files, &present)?;
        let store = expected.map(|(id, _)| id).or(usual.map(|(id, _)| id)).unwrap_or_default();
        if !unlock(&mut files, usual.map(|(_, is_encrypted)| is_encrypted), keys, &mut findings)? {
            let empty = Index::new(Default::default(), Default::default(), files);
            return Ok(Self::of_index(empty, findings));
        }

        let Manifest { cursor, catalog, directory } =
            newest_manifest(&files, store, &present, &mut findings);
        let tail = present.range(FileId::segment(cursor.segment)..FileId::pack(0)).copied();
        let last = tail.clone().next_back().map_or(cursor.segment, FileId::number);
        let replayed = (cursor.segment..=last).map(FileId::segment);
        for id in directory.files.keys().copied().chain(replayed).collect::<BTreeSet<_>>() {
            let read = files.open(id).and_then(|file| FileHeader::read(&file, id, Some(store)));
            let Err(error) = read else { continue };
            // Only a later batch would show that batches are gone, and there may be none.
            let has_rest =
                files.open(id).and_then(|file| file.size()).is_ok_and(|it| it > BLOCK as u64);
            let is_only_header = has_rest && matches!(error, StoreError::Damaged { offset: 0, .. });
            if !is_only_header && !id.is_pack() && id.number() >= cursor.segment {
                findings.lost_segment(&files.path(id));
            }
            findings.damaged(error);
        }
        let mut index = Index::new(catalog, directory, files);
        let decided = expected.map(|(_, decided)| decided);
        journal::rescue(&mut index, &mut findings, (store, decided), cursor, tail);
        Ok(Self::of_index(index, findings))
    }

    fn of_index(mut index: Index, findings: Findings) -> Self {
        let mut export = IndexExport::new(index.hold());
        export.findings = Some(findings);
        Self::of(export)
    }

    /// What has been found so far.
    pub fn into_findings(mut self) -> Findings {
        self.0.findings().take().unwrap_or_default()
    }
}

impl Export for Inspection {
    fn next(&mut self) -> Result<Vec<Record>, StoreError> {
        self.0.next()
    }
}

/// Without what former owners wrote after a takeover.
fn sealed_view(disk: Arc<dyn Disk>, findings: &mut Findings) -> Result<View, StoreError> {
    let listed = Files::new(disk.clone()).list();
    let listing = listed.map_err(|error| findings.damaged(error)).unwrap_or_default();
    match View::open(disk.clone(), &listing, None) {
        Err(newer @ StoreError::NewerFormat { .. }) => Err(newer),
        Err(error) => {
            findings.damaged(error);
            findings.doubts.push(
                "Its seal is unreadable, so what a former owner wrote late may have been read."
                    .to_owned(),
            );
            Ok(View::ignoring_seals(disk, &listing))
        }
        view => view,
    }
}

/// Gives `files` the cipher that they need, and says whether they can be read.
/// `is_encrypted` is what their headers say, if any is sound.
fn unlock(
    files: &mut Files,
    is_encrypted: Option<bool>,
    keys: Option<&Keyring>,
    findings: &mut Findings,
) -> Result<bool, StoreError> {
    let copies::Copies { best, mut damage, .. } = copies::read(files, &files.list()?)?;
    let path = files.directory();
    files.cipher = best.map(|it| it.open(keys, &path)).transpose()?.map(|it| it.cipher());
    if !files.is_encrypted() && damage.is_empty() {
        match is_encrypted {
            Some(true) => damage.extend(copies::NAMES.map(|name| files.missing(name))),
            Some(false) if keys.is_some() => return Err(StoreError::NotEncrypted { path }),
            _ => return Ok(true),
        }
    }
    damage.into_iter().for_each(|it| findings.damaged(it));
    if !files.is_encrypted() {
        findings.has_gaps = true;
        findings.doubts.push(
            "Without its keychain nothing in it can be read. Put one back from a copy of the store since its last rotation."
                .to_owned(),
        );
    }
    Ok(files.is_encrypted())
}

/// Also says whether that store is encrypted.
fn commonest_identity(
    files: &Files,
    present: &BTreeSet<FileId>,
) -> Result<Option<(u64, bool)>, StoreError> {
    let mut counts = BTreeMap::<_, usize>::new();
    for &id in present {
        match files.open(id).and_then(|file| FileHeader::read(&file, id, None)) {
            Ok(header) => *counts.entry((header.store, header.is_encrypted)).or_default() += 1,
            Err(newer @ StoreError::NewerFormat { .. }) => return Err(newer),
            // That matters only if the file is needed.
            Err(_) => {}
        }
    }
    Ok(counts.into_iter().max_by_key(|(_, count)| *count).map(|(store, _)| store))
}

/// Failing every checkpoint, the empty one that a store begins with.
fn newest_manifest(
    files: &Files,
    store: u64,
    present: &BTreeSet<FileId>,
    findings: &mut Findings,
) -> Manifest {
    let mut packs = present.range(FileId::pack(0)..).rev().copied().peekable();
    if packs.peek().is_none() {
        findings.damaged(files.missing("*.pack"));
    }
    let mut is_newest = packs.peek().is_some();
    let found = packs.find_map(|pack| {
        let manifest = match Manifest::read(files, pack) {
            Ok((owner, manifest)) if owner == store => Some(manifest),
            Ok(_) => {
                findings.damaged(StoreError::Foreign { path: files.path(pack) });
                None
            }
            Err(error) => {
                findings.damaged(error);
                Manifest::read_despite_header(files, pack)
            }
        };
        is_newest &= manifest.is_some();
        manifest
    });
    if !is_newest {
        (findings.is_rebuilt, findings.has_gaps) = (true, true);
        findings.doubts.push(
            "The newest checkpoint is unreadable, so the store was rebuilt from older files. \
             Messages that only it held are lost unlisted, consumed ones may come again, and any \
             unit of work may be partial."
                .to_owned(),
        );
    }
    found.unwrap_or_else(|| Manifest {
        cursor: Cursor::START,
        catalog: Default::default(),
        directory: Default::default(),
    })
}
