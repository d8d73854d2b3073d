//! `baton key`.

use std::path::{Path, PathBuf};

use baton_model::clock::wall_clock;
use baton_model::refusal::Printable;
use baton_server::encryption::{self, KeyFile, KeyId, Keyring};
use clap::{Args, Subcommand};
use serde::Serialize;
use serde_json::json;

use crate::backup::{InDatabase, failure};
use crate::context::Context;
use crate::failure::Outcome;
use crate::output::{Table, elapsed};

#[derive(Subcommand)]
pub enum Key {
    /// Make a key file, for `serve --key-file`
    #[command(after_help = "Example:\n  baton key init /etc/baton/qm1.keys")]
    Init {
        /// The key file to make
        file: PathBuf,
    },
    /// Add a key, which running queue managers change to within seconds
    #[command(after_help = "Example:\n  baton key rotate /etc/baton/qm1.keys")]
    Rotate {
        /// The key file
        file: PathBuf,
    },
    /// List the keys, and with --data which of them the stores still need
    #[command(after_help = "Example:\n  baton key list /etc/baton/qm1.keys --data /var/lib/baton")]
    List {
        /// The key file
        file: PathBuf,
        #[command(flatten)]
        users: Users,
    },
    /// Remove a key that the stores no longer need; backups taken under it still do
    #[command(mut_arg("data", |data| data.required(true)))]
    #[command(after_help = "Example:\n  \
        baton key retire /etc/baton/qm1.keys 5f0c2a91 --data /var/lib/baton")]
    Retire {
        /// The key file
        file: PathBuf,
        /// The key's id, as `baton key list` shows it
        key: KeyId,
        #[command(flatten)]
        users: Users,
    },
}

/// The queue managers that use a key file. They may be running.
#[derive(Args)]
pub struct Users {
    /// A data directory that uses the file; repeat it for each that does
    #[arg(long, env = "BATON_DATA", value_name = "DIR")]
    data: Vec<PathBuf>,
    #[command(flatten)]
    database: InDatabase,
}

#[derive(Serialize)]
struct Listed {
    id: KeyId,
    made_at_ms: u64,
    state: &'static str,
}

impl Key {
    pub fn run(self, context: &Context) -> Outcome {
        let report = |file: &Path, key: KeyId, text: &str| {
            let file = file.to_string_lossy();
            let text = || format!("{}: {text}", Printable(&file));
            context.print(&json!({ "file": file, "key": key }), text)
        };
        match self {
            Self::Init { file } => {
                let key = encryption::init(&file).map_err(failure)?.current().id();
                report(&file, key, &format!("made, with key {key}. {KEEP_A_COPY}"))
            }
            Self::Rotate { file } => {
                let key = encryption::rotate(&file).map_err(failure)?.current().id();
                report(&file, key, &format!("key {key} is now current. {KEEP_A_COPY}"))
            }
            Self::Retire { file, key, users } => {
                let database = users.database.read()?;
                encryption::retire(&file, key, (&users.data, database.as_ref()))
                    .map_err(failure)?;
                let text =
                    format!("key {key} is gone. Backups that were taken under it still need it.");
                report(&file, key, &text)
            }
            Self::List { file, users } => {
                let keys = KeyFile::read(&file).map_err(failure)?.keys();
                let listed = list(&keys, &users)?;
                context.print(&listed, || table(&listed))
            }
        }
    }
}

const KEEP_A_COPY: &str = "Keep a copy away from the data, which is lost without it.";

fn list(keys: &Keyring, users: &Users) -> Outcome<Vec<Listed>> {
    let (current, database) = (keys.current().id(), users.database.read()?);
    let key_of = |data: &PathBuf| encryption::key_of(data, database.as_ref(), keys);
    let in_use: Vec<_> =
        users.data.iter().map(key_of).collect::<Result<_, _>>().map_err(failure)?;
    let state_of_old = match in_use.iter().all(|key| *key == current) {
        _ if in_use.is_empty() => "old",
        true => "unneeded",
        false => "needed",
    };
    let listed = keys.keys().iter().map(|key| Listed {
        id: key.id(),
        made_at_ms: key.made_at() * 1000,
        state: if key.id() == current { "current" } else { state_of_old },
    });
    Ok(listed.collect())
}

fn table(listed: &[Listed]) -> String {
    let mut table = Table::new(["KEY", ">AGE", "STATE"]);
    for key in listed {
        let age = wall_clock().saturating_sub(key.made_at_ms);
        table.row([&key.id, &elapsed(age), &key.state]);
    }
    table.render()
}
