//! `baton backup`, `baton restore` and `baton check`.

mod check;
mod report;
mod restore;
mod take;

pub use check::Check;
pub use restore::Restore;
pub use take::Backup;

use std::path::PathBuf;

use baton_server::encryption::KeyFile;
use baton_server::offline::Placements;
use baton_server::{Database, ServerError};
use clap::Args;

use crate::attributes::parse_setting;
use crate::failure::Failure;

const DEFAULT_DATA: &str = "baton-data";

/// For a queue manager that is served with `--database`.
#[derive(Args)]
pub struct InDatabase {
    /// The PostgreSQL database that has all the stores, as for `serve`
    #[arg(long, env = "BATON_DATABASE", hide_env_values = true, value_name = "URL")]
    database: Option<String>,
    /// The queue manager's name, by which it is found in that database
    #[arg(long, env = "BATON_NAME", default_value = "QM1")]
    name: String,
}

impl InDatabase {
    pub fn read(&self) -> Result<Option<Database>, Failure> {
        let database = self.database.as_deref().map(|url| Database::new(self.name.trim(), url));
        database.transpose().map_err(failure)
    }
}

#[derive(Args)]
struct WithKeys {
    /// The keys for encryption at rest, as for `serve`
    #[arg(long, env = "BATON_KEY_FILE", hide_env_values = true, value_name = "FILE")]
    key_file: Option<PathBuf>,
}

impl WithKeys {
    fn read(&self) -> Result<Option<KeyFile>, Failure> {
        self.key_file.as_deref().map(KeyFile::read).transpose().map_err(failure)
    }
}

/// A store's name, and one of its attributes.
type Placement = (String, (String, String));

fn parse_placement(text: &str) -> Result<Placement, String> {
    match text
        .split_once(':')
        .filter(|(store, setting)| !store.contains('=') && setting.contains('='))
    {
        Some((store, setting)) => Ok((store.to_owned(), parse_setting(setting)?)),
        None => Err("expected NAME:ATTRIBUTE=VALUE, such as orders:path=/mnt/orders".to_owned()),
    }
}

fn placements(given: Vec<Placement>) -> Placements {
    let mut placements = Placements::new();
    for (store, (attribute, value)) in given {
        placements.entry(store).or_default().insert(attribute, value);
    }
    placements
}

/// Unlike a parser that clap calls, this does not quote a mistake, which may hold a password.
pub fn moved_stores(flag: &str, given: &[String]) -> Result<Placements, ServerError> {
    let given = given.iter().filter(|it| !it.is_empty()).map(|it| parse_placement(it));
    let given = given.collect::<Result<_, _>>();
    given.map(placements).map_err(|why| ServerError::Setting(format!("{flag}: {why}")))
}

pub fn failure(error: ServerError) -> Failure {
    match error {
        ServerError::Setting(_) => Failure::usage(error),
        _ => Failure::new(error),
    }
}
