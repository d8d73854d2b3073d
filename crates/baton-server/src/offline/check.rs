//! Checking a data directory, and salvaging it on the way.

use std::fmt;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use baton_model::attribute::{FAILSAFE_STORE, StoreAttributes, StoreSpec, check_store_name};
use baton_model::position::DELAYED_LANE;
use baton_model::record::Record;
use baton_store::disk::OsDisk;
use baton_store::inspect::{self, Fate, Findings, Inspection};
use baton_store::{Export, PostgresStore, StoreError};
use serde::Serialize;

use super::mend;
use super::rebuild::{Elsewhere, Rebuild, Rebuilt, Storage};
use super::survey::{Contents, Survey};
use crate::data_dir::{DataDir, lock_directory};
use crate::encryption::{KeyId, Keyring};
use crate::stores::placing::{Placements, redirect, unopened};
use crate::{Database, ServerError};

#[derive(Serialize)]
pub struct Checked {
    pub data: String,
    /// The journal's, if it is encrypted.
    pub key: Option<KeyId>,
    /// What is intact.
    #[serde(flatten)]
    pub contents: Contents,
    pub damage: Vec<Damage>,
    pub losses: Vec<Loss>,
    /// What else may be wrong, in words.
    pub doubts: Vec<String>,
    pub salvaged: Option<Rebuilt>,
}

#[derive(Serialize)]
pub struct Damage {
    pub file: String,
    /// `None` for a whole file, and in a database.
    pub offset: Option<u64>,
    pub what: String,
}

/// Messages of one queue and priority, among the sequence numbers from `first` to `last`.
#[derive(Serialize)]
pub struct Loss {
    pub queue: String,
    pub store: String,
    /// `None` for those that were delayed.
    pub priority: Option<u8>,
    pub first: u64,
    pub last: u64,
    pub messages: u64,
    pub fate: &'static str,
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.offset {
            Some(offset) => write!(f, "{} is damaged at offset {offset}: {}", self.file, self.what),
            None => write!(f, "{}: {}", self.file, self.what),
        }
    }
}

struct Check<'a> {
    keys: Option<Keyring>,
    survey: Survey,
    rebuild: Option<Rebuild<'a>>,
    findings: Vec<(String, Findings)>,
}

/// Reads every store. With `salvage`, also copies what is intact to that new directory, under the
/// same key file.
/// `moved` says where stores are now, if not where their definitions say.
pub fn check(
    Storage { data: path, database, key_file }: Storage<'_>,
    moved: &Placements,
    salvage: Option<(&Path, &Placements)>,
) -> Result<Checked, ServerError> {
    let data = DataDir::lock_unchanged(path, database, key_file)?;
    let in_files = |data| Storage { data, database: None, key_file };
    let rebuild = salvage
        .map(|(target, it)| Rebuild::new(in_files(target), it, Elsewhere::MovedIn))
        .transpose()?;
    let mut check =
        Check { keys: data.keys(), survey: Survey::default(), rebuild, findings: Vec::new() };
    match database {
        Some(Database { name, attributes, .. }) => {
            let inspection = PostgresStore::inspect(name, attributes, None, check.keys.as_ref())?;
            check.read(FAILSAFE_STORE, inspection)?
        }
        None => check.files(FAILSAFE_STORE, &data.journal_path(), None)?,
    }
    let has_gaps = check.findings[0].1.has_gaps;
    check.rebuild.iter().try_for_each(|rebuild| rebuild.check_places(&check.survey))?;
    let mut specs: Vec<_> = check.survey.specs()?.into_iter().map(|(_, spec)| spec).collect();
    redirect(&mut specs, moved, "--source-store")?;
    for spec in specs.into_iter().filter(|spec| !spec.is_label) {
        check.named(&data, &spec).map_err(|it| unopened(&spec, "--source-store", it))?;
    }
    let mut doubts = Vec::new();
    if has_gaps {
        for (name, directory) in undefined_stores(path, &check.survey) {
            doubts.push(format!(
                "The store {name} has lost its definition, and gets the default attributes."
            ));
            check.files(&name, &directory, None)?;
        }
        let orphans = mend::orphans(&check.survey, &mut doubts);
        check.take(FAILSAFE_STORE, orphans)?;
        doubts.extend(mend::access(&check.survey));
    }
    if check.findings.iter().any(|(_, findings)| findings.damage().next().is_some()) {
        let branches = mend::branches(&check.survey, &mut doubts);
        check.take(FAILSAFE_STORE, branches)?;
    }

    let Check { survey, rebuild, findings, .. } = check;
    let mut checked = Checked {
        data: path.display().to_string(),
        key: data.protection().ok().flatten().and_then(|found| found.key),
        contents: survey.contents(),
        damage: secret_damage(&data.secret_path()).into_iter().collect(),
        losses: Vec::new(),
        doubts,
        salvaged: rebuild.map(Rebuild::finish).transpose()?,
    };
    for (store, findings) in findings {
        let damage = |(file, offset, what): (&str, _, &str)| Damage {
            file: file.into(),
            offset,
            what: what.into(),
        };
        checked.damage.extend(findings.damage().map(damage));
        checked
            .losses
            .extend(findings.losses().into_iter().map(|it| describe(it, &store, &survey)));
        checked
            .doubts
            .extend(findings.doubts.iter().map(|doubt| format!("Store {store}: {doubt}")));
    }
    Ok(checked)
}

impl Check<'_> {
    fn named(&mut self, data: &DataDir, spec: &StoreSpec) -> Result<(), ServerError> {
        let expected = (spec.identity, spec.decided.unwrap_or(0));
        if let Some(attributes) = data.database_of(spec) {
            return self.database(spec, attributes, expected);
        }
        let path = data.store_path(spec);
        let _lock: Option<File> = path.is_dir().then(|| lock_directory(&path)).transpose()?;
        self.files(&spec.name, &path, Some(expected))
    }

    /// A database that cannot be reached may well be sound, so that is an error and not damage.
    fn database(
        &mut self,
        spec: &StoreSpec,
        attributes: &StoreAttributes,
        expected: (u64, u64),
    ) -> Result<(), ServerError> {
        use StoreError::{DatabaseDamaged, Foreign, Missing};
        match PostgresStore::inspect(&spec.name, attributes, Some(expected), self.keys.as_ref()) {
            Err(damage @ (DatabaseDamaged { .. } | Foreign { .. } | Missing { .. })) => {
                let mut findings = Findings::default();
                findings.damaged(damage);
                findings.doubts.push(
                    "Nothing in it can be read, so every message that it held is lost.".into(),
                );
                self.findings.push((spec.name.clone(), findings));
                self.take(&spec.name, vec![Record::Epoch(0)])
            }
            inspection => self.read(&spec.name, inspection?),
        }
    }

    fn files(
        &mut self,
        name: &str,
        path: &Path,
        expected: Option<(u64, u64)>,
    ) -> Result<(), ServerError> {
        let disk = Arc::new(OsDisk::read_only(path));
        self.read(name, Inspection::open(disk, expected, self.keys.as_ref())?)
    }

    fn read(&mut self, name: &str, mut inspection: Inspection) -> Result<(), ServerError> {
        loop {
            let records = inspection.next()?;
            if records.is_empty() {
                self.findings.push((name.to_owned(), inspection.into_findings()));
                return Ok(());
            }
            self.take(name, records)?;
        }
    }

    fn take(&mut self, store: &str, records: Vec<Record>) -> Result<(), ServerError> {
        self.survey.note(store, &records);
        self.rebuild.as_mut().map_or(Ok(()), |rebuild| rebuild.add(store, records))
    }
}

fn undefined_stores(data: &Path, survey: &Survey) -> Vec<(String, PathBuf)> {
    let entries = fs::read_dir(data.join("stores")).into_iter().flatten().flatten();
    let named =
        entries.filter_map(|entry| Some((entry.file_name().into_string().ok()?, entry.path())));
    let is_store = |name: &str, path: &Path| check_store_name(name).is_ok() && path.is_dir();
    named.filter(|(name, path)| is_store(name, path) && !survey.stores.contains_key(name)).collect()
}

/// Any text is a password, so only what a start would refuse is damage.
fn secret_damage(path: &Path) -> Option<Damage> {
    let bytes = fs::read(path).ok()?;
    let offset = match str::from_utf8(&bytes) {
        Ok(text) => text.trim().is_empty().then_some(0)?,
        Err(error) => error.valid_up_to() as u64,
    };
    let what = "it is not a password; delete it to have a new one made".to_owned();
    Some(Damage { file: path.display().to_string(), offset: Some(offset), what })
}

fn describe(loss: inspect::Loss, store: &str, survey: &Survey) -> Loss {
    let inspect::Loss { queue, first, last, messages, fate } = loss;
    let name = survey.definitions.get(&queue).map(|definition| definition.name.clone());
    Loss {
        queue: name.unwrap_or_else(|| Survey::orphan_name(queue)),
        store: store.to_owned(),
        priority: (first.lane() != DELAYED_LANE).then(|| first.priority().get()),
        first: first.sequence(),
        last: last.sequence(),
        messages,
        fate: match fate {
            Fate::Lost => "lost",
            Fate::ProbablyLost => "probably_lost",
            Fate::MayRepeat => "may_repeat",
        },
    }
}
