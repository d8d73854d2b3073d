//! Tests that the fixtures in `tests/formats` have every kind of thing that can be stored.
//!
//! The kinds are not listed here. They are whichever tags the decoders take, and whatever the
//! catalogues of attributes have, so a new one fails this until a fixture has it.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use baton_model::MessageInfo;
use baton_model::admin::{Entry, EntryKind};
use baton_model::attribute::{CATALOGUE, MANAGER_CATALOGUE};
use baton_model::gateway::{Cargo, GatewayAttribute};
use baton_model::record::{Change, Definition, ObjectKind, Record};
use baton_model::xa::{Answer, BranchState, StoredBranch};

use super::fields::Field;
use super::manifest::Manifest;
use super::{page, record};
use crate::disk::OsDisk;
use crate::encryption::copies::is_keychain_name;
use crate::files::{FileId, Files};
use crate::index::{Catalog, QueueState, seen};
use crate::log::{LogStore, payload};
use crate::{Disk, Opening, StoreConfig};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/formats");

/// Whether a decoder gets anywhere with `start` followed by zeroes.
fn is_known(start: &[u8], decode: impl Fn(&mut &[u8]) -> bool) -> bool {
    let zeroes = [0; 256];
    let bytes = [start, &zeroes].concat();
    let mut rest = &bytes[..];
    decode(&mut rest) || rest.len() < zeroes.len()
}

fn decodes<T: Field>(input: &mut &[u8]) -> bool {
    T::get(input).is_some()
}

fn encoded(value: &impl Field) -> Vec<u8> {
    let mut bytes = Vec::new();
    value.put(&mut bytes);
    bytes
}

/// Kinds, each named as a failure should name it.
#[derive(Default)]
struct Kinds(BTreeSet<String>);

impl Kinds {
    fn add(&mut self, family: &str, kind: impl std::fmt::Display) {
        self.0.insert(format!("{family} {kind}"));
    }

    fn add_known_tags(&mut self, family: &str, decode: impl Fn(&mut &[u8]) -> bool) {
        let known: Vec<u8> = (0..=u8::MAX).filter(|tag| is_known(&[*tag], &decode)).collect();
        assert!((1..100).contains(&known.len()), "the tags of {family} seem to be {known:?}");
        known.into_iter().for_each(|tag| self.add(family, tag));
    }

    /// Those that both a journal and a checkpoint can have.
    fn of_values() -> Self {
        let mut all = Self::default();
        all.add_known_tags("definition", decodes::<ObjectKind>);
        all.add_known_tags("branch state", decodes::<BranchState>);
        all.add_known_tags("answer", decodes::<Answer>);
        all.add_known_tags("cargo", decodes::<Cargo>);
        let flags = (0..u16::BITS).map(|bit| 1_u16 << bit);
        for flag in flags.filter(|flag| is_known(&flag.to_le_bytes(), decodes::<MessageInfo>)) {
            all.add("info flag", flag);
        }
        EntryKind::ALL.iter().for_each(|kind| all.add("entry", kind));
        CATALOGUE.iter().for_each(|it| all.add("destination attribute", it.name));
        MANAGER_CATALOGUE.iter().for_each(|it| all.add("manager attribute", it.name));
        GatewayAttribute::all().for_each(|it| all.add("gateway attribute", it.name));
        // An active branch is not stored, and a demand or a dry goes only to the scratch store.
        for passing in ["branch state 0", "cargo 2", "cargo 4"] {
            assert!(all.0.remove(passing));
        }
        all
    }

    fn add_record(&mut self, record: &Record) {
        // By itself, a record begins with its length.
        self.add("record", encoded(record)[4]);
        match record {
            Record::Define { definition, .. } => self.add_definition(definition),
            Record::Commit(changes) | Record::Prepare { changes, .. } => {
                changes.iter().for_each(|change| self.add_change(change));
            }
            _ => {}
        }
    }

    fn add_change(&mut self, change: &Change) {
        self.add("change", encoded(&Record::Commit(vec![change.clone()]))[4 + 1 + 4]);
        match change {
            Change::Put { info, .. } | Change::Move { info, .. } => self.add_info(info),
            Change::Define { definition, .. } => self.add_definition(definition),
            Change::Branch { branch: Some(branch), .. } => self.add_branch(branch),
            _ => {}
        }
    }

    fn add_definition(&mut self, Definition { kind, name, settings }: &Definition) {
        self.add("definition", encoded(kind)[0]);
        let family = match kind {
            ObjectKind::Queue | ObjectKind::Topic => "destination attribute",
            ObjectKind::Manager => "manager attribute",
            ObjectKind::Gateway => "gateway attribute",
            ObjectKind::Entry => {
                return self.add("entry", Entry::from_stored(name, settings).unwrap().kind);
            }
            _ => return,
        };
        settings.keys().for_each(|name| self.add(family, name));
    }

    fn add_info(&mut self, info: &MessageInfo) {
        let flags = u16::get(&mut &encoded(info)[..]).unwrap();
        (0..u16::BITS).for_each(|bit| self.add("info flag", flags & 1 << bit));
        if let Some(transit) = info.transit() {
            self.add("cargo", encoded(&transit.heading.cargo)[0]);
        }
    }

    fn add_branch(&mut self, branch: &StoredBranch) {
        self.add("branch state", encoded(&branch.state)[0]);
        branch.gets.iter().for_each(|get| self.add("answer", encoded(&get.answer)[0]));
    }
}

#[derive(Default)]
struct Census {
    journal: Kinds,
    checkpoint: Kinds,
    /// The parts of a checkpoint that were looked for in [`Self::checkpoint`].
    parts: Kinds,
}

impl Census {
    fn add_part(&mut self, part: &str, is_there: bool) {
        self.parts.add("part", part);
        if is_there {
            self.checkpoint.add("part", part);
        }
    }

    /// Takes in every store under `directory` that is neither encrypted nor shared.
    fn add_stores(&mut self, directory: &Path) {
        entries(directory).filter(|it| it.is_dir()).for_each(|it| self.add_stores(&it));
        let disk: Arc<dyn Disk> = Arc::new(OsDisk::durable(directory).unwrap());
        let names = disk.list().unwrap();
        let is_plain = !names.iter().any(|it| is_keychain_name(it) || it.ends_with("-seal"));
        let newest = names.iter().filter_map(|name| FileId::parse(name)).max();
        if let Some(pack) = newest.filter(|it| it.is_pack() && is_plain) {
            self.add_checkpoint(Files::new(disk.clone()), pack);
            self.add_journal(disk);
        }
    }

    /// Only what a start would replay.
    fn add_journal(&mut self, disk: Arc<dyn Disk>) {
        let opening = Opening::Any { new_id: 0 };
        let (mut log, _) = LogStore::open(disk, StoreConfig::default(), opening, None).unwrap();
        for index in log.applied().index + 1..=log.last().index {
            let batch = log.read(index).unwrap();
            if payload::read_note(&batch).is_some() {
                self.journal.add("record", record::NOTE);
            }
            payload::decode(&batch).unwrap().iter().for_each(|it| self.journal.add_record(it));
        }
    }

    fn add_checkpoint(&mut self, mut files: Files, pack: FileId) {
        let (_, Manifest { cursor: _, catalog, directory }) = Manifest::read(&files, pack).unwrap();
        self.add_catalog(catalog);
        self.add_part("shared body", directory.files.values().any(|it| it.repeats > 0));
        for ((queue, _), page) in directory.pages.all() {
            self.add_part("duplicate id", seen::owner(queue).is_some());
            self.add_part("page in two parts", page.base.is_some());
            for entry in page.parts().flat_map(|part| page::read(&mut files, &part).unwrap()) {
                self.add_part("several chunks", entry.chunks.len() > 1);
                self.add_part("moved chunk", entry.chunks.iter().any(|it| it.file.is_pack()));
                if seen::owner(queue).is_none() {
                    self.checkpoint.add_info(&entry.info);
                }
            }
        }
    }

    /// The patterns leave nothing out, so a new field has to be added here.
    fn add_catalog(&mut self, catalog: Catalog) {
        let Catalog {
            epoch,
            queues,
            staged,
            sessions,
            forgotten_age,
            kept,
            prepared,
            settled,
            decided,
            branches,
            puts,
        } = catalog;
        self.add_part("epoch", epoch > 0);
        self.add_part("staged", !staged.is_empty());
        self.add_part("sessions", !sessions.is_empty());
        self.add_part("forgotten_age", forgotten_age.is_some());
        self.add_part("kept", !kept.is_empty());
        self.add_part("prepared", prepared.is_some());
        self.add_part("settled", settled > 0);
        self.add_part("decided", !decided.is_empty());
        self.add_part("puts", puts > 0);
        branches.values().for_each(|branch| self.checkpoint.add_branch(branch));
        for queue in queues.into_values() {
            let QueueState { definition, removed, next_sequence, marks, halts } = *queue;
            definition.iter().for_each(|it| self.checkpoint.add_definition(it));
            self.add_part("removed", removed != Default::default());
            self.add_part("next_sequence", next_sequence.iter().any(|it| *it > 0));
            self.add_part("marks", marks.iter().any(|it| *it > 0));
            self.add_part("halts", !halts.is_empty());
        }
    }
}

fn entries(directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path())
}

#[test]
fn every_kind_of_record_and_of_saved_state_is_in_a_fixture() {
    let mut census = Census::default();
    let sets = entries(Path::new(FIXTURES)).filter(|it| it.is_dir());
    for archive in sets.flat_map(|set| entries(&set)) {
        if archive.extension().is_some_and(|it| it == "gz") {
            let copy = tempfile::tempdir().unwrap();
            let mut tar = Command::new("tar");
            assert!(
                tar.arg("-xzf")
                    .arg(&archive)
                    .arg("-C")
                    .arg(copy.path())
                    .status()
                    .unwrap()
                    .success()
            );
            census.add_stores(copy.path());
        }
    }

    let (mut for_journal, mut for_checkpoint) = (Kinds::of_values(), Kinds::of_values());
    for_journal.add_known_tags("record", |input| record::skip(false, input));
    for_journal.add_known_tags("change", |input| record::skip(true, input));
    for_journal.add("record", record::NOTE);
    // A return takes longer to come about than a journal waits for its checkpoint.
    assert!(for_journal.0.remove("cargo 5"));
    for_checkpoint.0.extend(census.parts.0);

    let unreplayed = Vec::from_iter(for_journal.0.difference(&census.journal.0));
    let unsaved = Vec::from_iter(for_checkpoint.0.difference(&census.checkpoint.0));
    assert!(
        unreplayed.is_empty() && unsaved.is_empty(),
        "no fixture's journal has {unreplayed:?}, and no checkpoint has {unsaved:?}; \
         see tests/formats/README.md"
    );
}
