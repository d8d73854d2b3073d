//! The programs that a host allows, from `[programs]` in `baton.toml`.
//!
//! Definitions come from administrators of the queue manager, and trigger messages from whoever may
//! put one. Neither need be trusted with the host, so all that they choose is checked here.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use baton_model::units::parse_duration;
use baton_model::{ReasonCode, Refusal};
use baton_platform::children::least_environment;
use serde::Deserialize;
use tokio::process::Command;

use super::arguments::{Inserts, MQTMC2, Pattern};
use crate::ServerError;
use crate::config::{Quantity, read_file, setting};

/// No other variable is inherited: any might be a secret.
const INHERITED: [&str; 3] = ["LANG", "LC_ALL", "TZ"];

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct ProgramsFile {
    output: Vec<PathBuf>,
    stop_timeout: Option<Quantity>,
    service: Vec<Allowed>,
    trigger: Vec<Allowed>,
}

#[derive(Clone, Debug)]
pub struct Programs {
    /// The `baton.toml` that says so.
    pub(super) file: Option<PathBuf>,
    pub(super) output: Vec<PathBuf>,
    /// How long a program has to end before the next, harsher, measure.
    pub stop_timeout: Duration,
    services: Vec<Allowed>,
    triggers: Vec<Allowed>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Allowed {
    path: PathBuf,
    /// Without this, it may have none.
    arguments: Option<Vec<Pattern>>,
    #[serde(default)]
    environment: BTreeMap<String, String>,
    directory: Option<PathBuf>,
    /// It gets the login of whatever starts it.
    #[serde(default)]
    login: bool,
    mqtmc2: Option<bool>,
}

/// Its environment may have passwords.
impl std::fmt::Debug for Allowed {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.path.fmt(f)
    }
}

/// The variables that lead a program to the queue manager.
#[derive(Clone, Default)]
pub struct Directions {
    pub public: Vec<(&'static str, OsString)>,
    /// These override the others.
    pub login: Vec<(&'static str, OsString)>,
}

impl Programs {
    /// Ignores the file's other settings.
    pub fn read(path: &Path) -> Result<Self, ServerError> {
        Self::load(read_file(path)?.programs, Some(path))
    }

    pub(crate) fn load(given: ProgramsFile, file: Option<&Path>) -> Result<Self, ServerError> {
        let absolute = |path| std::path::absolute(path).map_err(ServerError::file("read", path));
        let file = file.map(absolute).transpose()?;
        let base = file.as_deref().and_then(Path::parent).unwrap_or(Path::new("/"));
        let place = |mut allowed: Allowed| {
            allowed.path = base.join(allowed.path);
            allowed.directory = allowed.directory.map(|directory| base.join(directory));
            allowed
        };
        let stop_timeout = given.stop_timeout.map_or("10s".to_owned(), String::from);
        Ok(Self {
            output: given.output.iter().map(|path| base.join(path)).collect(),
            stop_timeout: setting("programs.stop_timeout", &stop_timeout, parse_duration)?,
            services: given.service.into_iter().map(place).collect(),
            triggers: given.trigger.into_iter().map(place).collect(),
            file,
        })
    }

    /// Whoever defines a service can append to any file in a directory for output.
    pub(crate) fn check_output(&self, data: &Path) -> Result<(), ServerError> {
        let real = |path: &Path| path.canonicalize().or_else(|_| std::path::absolute(path)).ok();
        let programs = self.services.iter().chain(&self.triggers).map(|allowed| &allowed.path);
        let files = self.file.iter().chain(programs);
        // A link and what it leads to may be in different directories.
        let files = Vec::from_iter(files.flat_map(|it| [Some(it.clone()), real(it)]).flatten());
        let places = files.iter().flat_map(|it| it.ancestors().take(2)).chain([data]);
        let guarded = Vec::from_iter(places.filter_map(real));
        match self.output.iter().find(|it| real(it).is_some_and(|it| guarded.contains(&it))) {
            None => Ok(()),
            Some(path) => Err(ServerError::Setting(format!(
                "programs.output has {}, where a service could append to the data, this file or a program; give output a directory of its own",
                path.display()
            ))),
        }
    }

    pub fn allows_triggers(&self) -> bool {
        !self.triggers.is_empty()
    }

    /// Its arguments come `before` and `after` any MQTMC2.
    pub fn for_trigger(
        &self,
        program: &str,
        before: &[String],
        after: &[String],
    ) -> Result<&Allowed, Refusal> {
        let (all, inserts) = ([before, after].concat(), Inserts::default());
        let shown = [before, &[MQTMC2.to_owned()], after].concat();
        let shown = if after.is_empty() { before } else { &shown };
        find((&self.triggers, "trigger"), program, shown, |allowed, pattern| {
            match allowed.takes_mqtmc2() {
                true => pattern.matches_around(before, after),
                false => pattern.matches(&all, &inserts),
            }
        })
    }

    pub(super) fn for_service(
        &self,
        program: &str,
        arguments: &[String],
        inserts: &Inserts,
    ) -> Result<&Allowed, Refusal> {
        find((&self.services, "service"), program, arguments, |_, pattern| {
            pattern.matches(arguments, inserts)
        })
    }
}

fn find<'a>(
    (all, table): (&'a [Allowed], &str),
    program: &str,
    arguments: &[String],
    fits: impl Fn(&Allowed, &Pattern) -> bool,
) -> Result<&'a Allowed, Refusal> {
    let mut named = all.iter().filter(|allowed| allowed.is_named(program)).peekable();
    let (cause, remedy) = match named.peek() {
        None => ("this host does not allow the program".to_owned(), "it"),
        Some(_) => {
            let given = format!("{arguments:?}");
            (format!("this host does not allow it the arguments {given:.400}"), "those `arguments`")
        }
    };
    let takes_them = |allowed: &&Allowed| match &allowed.arguments {
        None => arguments.is_empty(),
        Some(patterns) => patterns.iter().any(|pattern| fits(allowed, pattern)),
    };
    named.find(takes_them).ok_or_else(|| {
        Refusal::new(ReasonCode::NOT_AUTHORIZED, program, cause).with_remedy(format!(
            "List {remedy} under [[programs.{table}]] in the host's baton.toml, and restart."
        ))
    })
}

impl Allowed {
    /// Only the host's own path is ever run, so neither links nor `..` nor PATH are followed.
    fn is_named(&self, program: &str) -> bool {
        self.path == Path::new(program) || self.path.file_name().is_some_and(|it| it == program)
    }

    pub fn takes_mqtmc2(&self) -> bool {
        self.mqtmc2.unwrap_or(true)
    }

    /// It has no arguments yet, and no input.
    pub fn command(&self, directions: &Directions) -> Command {
        let mut command = Command::new(&self.path);
        command.current_dir(self.directory.as_deref().unwrap_or(Path::new("/")));
        command.stdin(Stdio::null()).env_clear().envs(least_environment());
        command.envs(INHERITED.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        let login = directions.login.iter().filter(|_| self.login);
        command.envs(directions.public.iter().chain(login).cloned()).envs(&self.environment);
        command
    }

    pub fn cannot_start(&self, error: std::io::Error) -> Refusal {
        let cause = format!("it cannot be started: {error}");
        Refusal::new(ReasonCode::RESOURCE_PROBLEM, self.path.display(), cause)
            .with_remedy("Check that it, its interpreter and its directory exist on this host.")
    }
}
