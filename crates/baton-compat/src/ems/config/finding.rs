//! Which files make up a configuration. They are only ever read.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use super::Configuration;
use crate::ems::definition::Definition;
use crate::text::{MAX_FILE_BYTES, decode};
use crate::{Location, Report, Verdict};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    Main,
    Json,
    Queues,
    Topics,
    Stores,
    Bridges,
    Routes,
    Durables,
    Factories,
    Users,
    Groups,
    Acl,
    Channels,
    Transports,
    Rvcm,
}

/// Each with its file's stem, which for most is also its parameter in the main file.
const KINDS: [(FileKind, &str); 15] = [
    (FileKind::Main, "tibemsd"),
    (FileKind::Json, "json"),
    (FileKind::Queues, "queues"),
    (FileKind::Topics, "topics"),
    (FileKind::Stores, "stores"),
    (FileKind::Bridges, "bridges"),
    (FileKind::Routes, "routes"),
    (FileKind::Durables, "durables"),
    (FileKind::Factories, "factories"),
    (FileKind::Users, "users"),
    (FileKind::Groups, "groups"),
    (FileKind::Acl, "acl"),
    (FileKind::Channels, "channels"),
    (FileKind::Transports, "transports"),
    (FileKind::Rvcm, "tibrvcm"),
];

impl FromStr for FileKind {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let found = KINDS.iter().find(|(_, stem)| stem.eq_ignore_ascii_case(text));
        found
            .map(|it| it.0)
            .ok_or_else(|| format!("expected one of {}", KINDS.map(|it| it.1).join(", ")))
    }
}

impl FileKind {
    pub fn all() -> impl Iterator<Item = Self> {
        KINDS.into_iter().map(|it| it.0)
    }

    fn is_whole(self) -> bool {
        matches!(self, Self::Main | Self::Json)
    }

    /// The file that a parameter of the main file names.
    fn named_by(parameter: &str) -> Option<Self> {
        let stem = if parameter == "acl_list" { "acl" } else { parameter };
        stem.parse().ok().filter(|kind: &Self| !kind.is_whole())
    }

    /// From a name such as `queues.conf` or `prod-queues.conf`.
    fn of(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_string_lossy().to_lowercase();
        let words = name.split(|c: char| !c.is_ascii_alphabetic());
        match words.filter_map(|word| word.parse().ok()).collect::<Vec<Self>>()[..] {
            [.., Self::Json] => Some(Self::Json),
            [only] | [Self::Main, only] => Some(only),
            _ => None,
        }
    }
}

fn whole_file(path: &Path) -> Location {
    Location { file: path.display().to_string(), line: 0 }
}

/// Those whose names tell what they are, in name order.
fn files_in(folder: &Path) -> Result<Vec<(FileKind, PathBuf)>, String> {
    let folder = if folder.as_os_str().is_empty() { Path::new(".") } else { folder };
    let entries =
        fs::read_dir(folder).and_then(|entries| entries.map(|it| Ok(it?.path())).collect());
    let mut paths: Vec<PathBuf> =
        entries.map_err(|error| format!("Cannot read the folder: {error}"))?;
    paths.sort();
    paths.retain(|path| {
        let has = |wanted: &str| path.extension().is_some_and(|it| it.eq_ignore_ascii_case(wanted));
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        !name.starts_with('.') && (has("conf") || (has("json") && name.contains("tibemsd")))
    });
    Ok(paths.into_iter().filter_map(|path| Some((FileKind::of(&path)?, path))).collect())
}

struct Search<'a> {
    configuration: Configuration,
    encoding: Option<&'a str>,
    report: &'a mut Report,
}

impl Configuration {
    /// Reads a main file with those that it names, any other file alone, or a folder. A file's name
    /// tells its `kind` if that is not given.
    pub fn read(
        path: &Path,
        kind: Option<FileKind>,
        encoding: Option<&str>,
        report: &mut Report,
    ) -> Self {
        let mut search = Search { configuration: Self::default(), encoding, report };
        let outcome = match (path.is_dir(), kind.or_else(|| FileKind::of(path))) {
            (true, _) if kind.is_some() => {
                Err("It is a folder, and --as is for one file".to_owned())
            }
            (true, _) => search.folder(path),
            (false, Some(kind)) => search.file(kind, path),
            (false, None) => Err(match fs::metadata(path) {
                Err(error) => format!("Cannot read it: {error}"),
                Ok(_) => {
                    "Its name does not tell what it holds; give --as, such as --as queues, or \
                          run a script with `baton ems -script`"
                        .to_owned()
                }
            }),
        };
        if let Err(cause) = outcome {
            search.report.note(Verdict::Error, &whole_file(path), "", cause);
        }
        search.configuration
    }
}

impl Search<'_> {
    fn folder(&mut self, folder: &Path) -> Result<(), String> {
        let files = files_in(folder)?;
        let mains: Vec<_> = files.iter().filter(|(kind, _)| kind.is_whole()).collect();
        let names = || mains.iter().map(|(_, path)| path.display().to_string()).collect::<Vec<_>>();
        match mains[..] {
            [] if files.is_empty() => {
                Err("It has no tibemsd.conf, queues.conf or the like".to_owned())
            }
            [] => files.iter().try_for_each(|(kind, path)| self.file(*kind, path)),
            [(kind, path)] => self.file(*kind, path),
            _ => Err(format!(
                "It has several servers' configurations; name one of {}",
                names().join(", ")
            )),
        }
    }

    fn file(&mut self, kind: FileKind, path: &Path) -> Result<(), String> {
        let (name, mut bytes) = (path.display().to_string(), Vec::new());
        let read = File::open(path)
            .and_then(|it| it.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes));
        read.map_err(|error| format!("Cannot read {name}: {error}"))?;
        self.configuration.parse(kind, &name, &decode(&name, &bytes, self.encoding)?, self.report);
        if kind == FileKind::Main {
            self.named_files(path.parent().unwrap_or(Path::new("")));
        }
        Ok(())
    }

    fn named_files(&mut self, folder: &Path) {
        let mut named: Vec<(FileKind, String, Location)> = Vec::new();
        self.configuration.statements.retain(|statement| {
            let Definition::Server(parameter) = &statement.definition else { return true };
            let Some(kind) = FileKind::named_by(&parameter.key()) else { return true };
            named.retain(|(earlier, ..)| *earlier != kind);
            named.push((kind, parameter.text().to_owned(), statement.at.clone()));
            false
        });
        for (kind, name, at) in &named {
            if let Err(cause) =
                self.locate(folder, name, at).and_then(|path| self.file(*kind, &path))
            {
                self.report.note(Verdict::Error, at, "", cause);
            }
        }
        for (kind, path) in files_in(folder).unwrap_or_default() {
            if !kind.is_whole() && named.iter().all(|(named, ..)| *named != kind) {
                let (at, text) =
                    (whole_file(&path), "a file that the main file does not name is not read");
                self.report.note(Verdict::Differs, &at, &at.file, text);
            }
        }
    }

    /// A configuration that was copied from its host still has that host's paths.
    fn locate(&mut self, folder: &Path, name: &str, at: &Location) -> Result<PathBuf, String> {
        let beside = folder.join(name.rsplit(['/', '\\']).next().unwrap_or(name));
        match folder.join(name.replace('\\', "/")) {
            given if given.is_file() => Ok(given),
            _ if beside.is_file() => {
                let text = "a file that is not at its path was read from beside the main file";
                self.report.note(Verdict::Differs, at, name, text);
                Ok(beside)
            }
            _ => Err(format!(
                "Failed to open '{name}': there is no such file, nor one beside this one"
            )),
        }
    }
}
