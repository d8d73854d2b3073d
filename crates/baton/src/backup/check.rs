//! `baton check`.

use std::path::PathBuf;

use baton_model::refusal::Printable;
use baton_server::offline::{self, Storage};
use clap::Args;

use super::{
    DEFAULT_DATA, InDatabase, Placement, WithKeys, failure, moved_stores, parse_placement,
    placements, report, restore,
};
use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::output::counted;

#[derive(Args)]
#[command(after_help = "It reads every store and every message, and changes nothing in the data \
directory. No queue manager may be running there. The exit status is 1 if anything is damaged, \
also after a salvage.

Examples:
  baton check --data /var/lib/baton
  baton check --data /var/lib/baton --salvage /var/lib/baton-saved
  baton check --backup qm1.backup")]
pub struct Check {
    /// The data directory
    #[arg(long, env = "BATON_DATA", value_name = "DIR", default_value = DEFAULT_DATA)]
    data: PathBuf,
    #[command(flatten)]
    database: InDatabase,
    #[command(flatten)]
    keys: WithKeys,
    /// Copy what is intact, of every store, to this new data directory
    #[arg(long, value_name = "NEWDIR")]
    salvage: Option<PathBuf>,
    /// Give a salvaged store another attribute, such as a path; may be repeated
    #[arg(long, value_name = "NAME:ATTRIBUTE=VALUE", value_parser = parse_placement, requires = "salvage")]
    store: Vec<Placement>,
    /// A store's present path, url, username or password, as for `serve --store`; may be repeated
    #[arg(
        long,
        env = "BATON_STORE",
        hide_env_values = true,
        value_name = "NAME:ATTRIBUTE=VALUE",
        value_delimiter = '\n'
    )]
    source_store: Vec<String>,
    /// Verify this backup instead; - for standard input
    #[arg(long, value_name = "FILE", conflicts_with = "salvage")]
    backup: Option<PathBuf>,
}

impl Check {
    pub fn run(self, context: &Context) -> Outcome {
        let key_file = self.keys.read()?;
        if let Some(path) = &self.backup {
            let (file, name) = restore::open(path)?;
            let backup = offline::verify(file, &name, key_file.as_ref()).map_err(failure)?;
            let manager = Printable(&backup.queue_manager);
            let text = || format!("The backup of {manager} is whole.\n{}", report::backup(&backup));
            return context.print(&backup, text);
        }
        let placements = placements(self.store);
        let salvage = self.salvage.as_deref().map(|target| (target, &placements));
        let moved = moved_stores("--source-store", &self.source_store).map_err(failure)?;
        let database = self.database.read()?;
        let storage =
            Storage { data: &self.data, database: database.as_ref(), key_file: key_file.as_ref() };
        let checked = offline::check(storage, &moved, salvage).map_err(failure)?;
        context.print(&checked, || report::checked(&checked))?;
        let Some(first) = checked.damage.first() else { return Ok(()) };
        let others = checked.damage.len() as u64 - 1;
        let more = if others > 0 {
            format!(", and {}", counted(others, "more fault"))
        } else {
            String::new()
        };
        Err(Failure::new(format!("{first}{more}")).noting(match &self.salvage {
            Some(target) => format!("What is intact is now in {}.", target.display()),
            None => "Restore a backup, or copy what is intact with --salvage NEWDIR.".to_owned(),
        }))
    }
}
