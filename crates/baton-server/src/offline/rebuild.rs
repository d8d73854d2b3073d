//! Making a new data directory out of exported records, for a restore or a salvage.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use baton_model::attribute::{FAILSAFE_STORE, Settings, StoreAttributes, StoreSpec, StoreType};
use baton_model::clock::wall_clock;
use baton_model::record::{Change, Definition, ObjectKind, QueueId, Record};
use baton_store::StoreError;
use baton_store::export::Import;
use serde::Serialize;

use super::survey::{PreparedBranch, Survey};
use crate::data_dir::{DataDir, store_path};
use crate::encryption::{KeyFile, KeyId};
use crate::stores::placing::{Placements, check_names, placed};
use crate::stores::{Tenancy, open_named};
use crate::{Database, ServerError};

/// What becomes of a store with a path or a database of its own, unless a placement says.
#[derive(Clone, Copy, PartialEq)]
pub enum Elsewhere {
    Kept,
    MovedIn,
}

/// Where a queue manager's stores are, or are to be, and how they are kept.
#[derive(Clone, Copy)]
pub struct Storage<'a> {
    pub data: &'a Path,
    pub database: Option<&'a Database>,
    pub key_file: Option<&'a KeyFile>,
}

#[derive(Serialize)]
pub struct Rebuilt {
    pub data: String,
    /// `None` if it is not encrypted.
    pub key: Option<KeyId>,
    pub epoch: u64,
    /// The stores that have a path or a database of their own.
    pub places: BTreeMap<String, String>,
    pub prepared_branches: Vec<PreparedBranch>,
    /// Each channel and route to another queue manager, as its type and name.
    pub links: Vec<String>,
}

/// Unless it is finished, dropping it removes all that it made.
pub struct Rebuild<'a> {
    target: &'a Path,
    database: Option<&'a Database>,
    key_file: Option<&'a KeyFile>,
    placements: &'a Placements,
    elsewhere: Elsewhere,
    pub survey: Survey,
    /// Present from the first record on.
    made: Option<Made>,
}

struct Made {
    journal: Import,
    named: BTreeMap<String, Named>,
    data: DataDir,
}

struct Named {
    spec: StoreSpec,
    import: Import,
    tenancy: Tenancy,
}

impl<'a> Rebuild<'a> {
    /// Writes nothing yet.
    pub fn new(
        Storage { data: target, database, key_file }: Storage<'a>,
        placements: &'a Placements,
        elsewhere: Elsewhere,
    ) -> Result<Self, ServerError> {
        require_empty(target)?;
        let (survey, made) = Default::default();
        Ok(Self { target, database, key_file, placements, elsewhere, survey, made })
    }

    /// Refuses placements that are wrong, and directories that are taken.
    pub fn check_places(&self, survey: &Survey) -> Result<(), ServerError> {
        let specs: Vec<_> = survey.specs()?.into_iter().map(|(_, spec)| spec).collect();
        check_names(&specs, self.placements, "--store")?;
        specs.iter().try_for_each(|spec| self.place(&spec.name, &spec.attributes).map(drop))
    }

    /// It gets a new identity, so that neither it nor the original ever passes for the other.
    fn place(&self, name: &str, old: &StoreAttributes) -> Result<StoreSpec, ServerError> {
        let no_changes = Settings::new();
        let changes = self.placements.get(name).unwrap_or(&no_changes);
        let is_database = |kind| kind == StoreType::Dbstore;
        let new_type = changes.get("type").and_then(|kind| kind.parse().ok());
        let mut base = old.clone();
        let moves_in = self.elsewhere == Elsewhere::MovedIn;
        if new_type.map_or(moves_in && is_database(old.kind), |new| {
            is_database(new) != is_database(old.kind)
        }) {
            base = StoreAttributes::default();
            base.mode = old.mode;
        } else if moves_in {
            (base.path, base.url) = Default::default();
        }
        let spec = StoreSpec::new(name, random()?, placed(name, &base, changes)?);
        let path = store_path(self.target, &spec);
        if !is_database(spec.attributes.kind) && !is_empty(&path)? {
            return Err(taken(&spec, format!("{} is not empty", path.display())));
        }
        Ok(spec)
    }

    pub fn add(&mut self, store: &str, mut records: Vec<Record>) -> Result<(), ServerError> {
        self.survey.note(store, &records);
        // Other instances do not see `unfinished`, but they refuse a journal without an epoch.
        if store == FAILSAFE_STORE && self.database.is_some() {
            records.retain(|record| !matches!(record, Record::Epoch(_)));
        }
        let import = self.import(store)?;
        // A store that was never used takes no room until it has a record.
        if records != [Record::Epoch(0)] {
            import.add(records)?;
        }
        Ok(())
    }

    fn import(&mut self, store: &str) -> Result<&mut Import, ServerError> {
        if self.made.is_none() {
            let data = DataDir::lock(self.target, self.database, self.key_file)?;
            require_empty(self.target)?;
            data.mark_unfinished()?;
            let journal = data.open_journal().and_then(|opened| match self.database {
                Some(database) if opened.recovered.epoch > 0 => {
                    Err(StoreError::Occupied { path: database.place.clone() }.into())
                }
                _ => Ok(opened.store),
            });
            if journal.is_err() && !data.has_journal() {
                data.mark_finished()?;
            }
            let journal = Import::new(journal?, self.target.display().to_string());
            self.made = Some(Made { journal, named: BTreeMap::new(), data });
        }
        let is_new =
            store != FAILSAFE_STORE && self.made.iter().all(|it| !it.named.contains_key(store));
        let spec = is_new.then(|| {
            let old = self.survey.specs()?.into_iter().find(|(_, spec)| spec.name == store);
            self.place(store, &old.map(|(_, spec)| spec.attributes).unwrap_or_default())
        });
        let made = self.made.as_mut().expect("made above");
        if let Some(spec) = spec.transpose()? {
            let (opened, tenancy) = open_named(&made.data, &spec).map_err(|it| taken(&spec, it))?;
            let import = Import::new(opened.store, format!("store {store}"));
            made.named.insert(store.to_owned(), Named { spec, import, tenancy });
        }
        Ok(made.named.get_mut(store).map_or(&mut made.journal, |named| &mut named.import))
    }

    pub fn finish(mut self) -> Result<Rebuilt, ServerError> {
        // A group's labels become stores, to which the first start moves their messages.
        for (_, label) in self.survey.specs()?.iter().filter(|(_, spec)| spec.is_label) {
            self.add(&label.name, vec![Record::Epoch(0)])?;
        }
        let Made { journal, named, data } = self.made.as_mut().expect("the journal has records");
        let survey = &self.survey;
        let (mut records, mut places) = (Vec::new(), BTreeMap::new());
        let defined = survey.specs()?;
        let last = survey.depths.keys().chain(survey.definitions.keys()).map(|id| id.0).max();
        let mut unused = (last.unwrap_or(0) + 1..).map(QueueId);
        for (name, Named { spec, import, .. }) in named {
            let (object, decided) = match defined.iter().find(|(_, old)| old.name == *name) {
                Some((object, old)) => (*object, old.decided.unwrap_or(0)),
                None => (unused.next().expect("it is endless"), survey.stores[name].settled),
            };
            if decided.max(survey.stores[name].settled) > 0 {
                import.add(vec![Record::Settle(decided)])?;
            }
            import.finish()?;
            let definition = Definition {
                kind: ObjectKind::Store,
                name: name.clone(),
                settings: spec.settings(),
            };
            records.push(Record::Define { queue: object, definition });
            records.push(Record::Commit(vec![Change::Decide { store: object, number: decided }]));
            places.extend(place_of(self.target, spec).map(|place| (name.clone(), place)));
        }
        // Under its old identity, clients would believe that what they committed since was backed out.
        for (&queue, manager) in
            survey.definitions.iter().filter(|(_, it)| it.kind == ObjectKind::Manager)
        {
            let definition = Definition { name: format!("{:016x}", random()?), ..manager.clone() };
            records.push(Record::Define { queue, definition });
        }
        let epoch = baton_model::epoch::leap(survey.epoch, wall_clock() / 1000);
        records.push(Record::Epoch(epoch));
        journal.add(records)?;
        journal.finish()?;
        data.note_database()?;
        data.mark_finished()?;
        self.made = None;
        let (data, prepared_branches) =
            (self.target.display().to_string(), survey.prepared_branches());
        let key = self.key_file.map(|file| file.keys().current().id());
        Ok(Rebuilt { data, key, epoch, places, prepared_branches, links: survey.links() })
    }
}

impl Drop for Rebuild<'_> {
    fn drop(&mut self) {
        let Some(Made { journal, named, data }) = self.made.take() else { return };
        let mut is_clean = journal.abandon().is_ok();
        for Named { spec, import, tenancy } in named.into_values() {
            is_clean &= import.abandon().is_ok();
            tenancy.vacate();
            let path = store_path(self.target, &spec);
            path.starts_with(self.target).then(|| fs::remove_dir(path));
        }
        // Otherwise it stays marked as unfinished.
        if is_clean {
            for directory in ["stores", "journal"] {
                drop(fs::remove_dir(self.target.join(directory)));
            }
            drop(data.mark_finished());
        }
    }
}

fn random() -> Result<u64, ServerError> {
    getrandom::u64().map_err(ServerError::system("get random numbers"))
}

fn place_of(target: &Path, spec: &StoreSpec) -> Option<String> {
    let path = || store_path(target, spec).display().to_string();
    spec.attributes.shown().remove("url").or_else(|| (!spec.attributes.path.is_empty()).then(path))
}

fn taken(spec: &StoreSpec, cause: impl ToString) -> ServerError {
    let (name, cause) = (spec.name.clone(), cause.to_string());
    let remedy = match spec.attributes.kind {
        StoreType::Dbstore => format!("--store {name}:url=URL, or --store {name}:type=file"),
        _ => format!("--store {name}:path=DIR, where no DIR means under the data directory"),
    };
    ServerError::NoPlace { name, cause, remedy }
}

/// A new file system has `lost+found`, and a failed attempt leaves `lock`.
fn is_empty(directory: &Path) -> Result<bool, ServerError> {
    let is_harmless = |entry: io::Result<fs::DirEntry>| {
        entry.is_ok_and(|it| it.file_name() == "lost+found" || it.file_name() == "lock")
    };
    match fs::read_dir(directory) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(true),
        listed => Ok(listed.map_err(ServerError::file("list", directory))?.all(is_harmless)),
    }
}

fn require_empty(directory: &Path) -> Result<(), ServerError> {
    is_empty(directory)?
        .then_some(())
        .ok_or_else(|| ServerError::NotEmpty(PathBuf::from(directory)))
}
