//! `baton compat`.

use std::fs;
use std::path::{Path, PathBuf};

use clap::Subcommand;
use serde_json::json;

use super::COMMANDS;
use crate::context::Context;
use crate::failure::{Failure, Outcome};

#[derive(Subcommand)]
pub enum Compat {
    /// Make links named runmqsc, crtmqm, tibemsadmin and so on, which run this binary
    #[command(after_help = "Example:
  baton compat install ~/.local/bin
  crtmqm QM1 && strmqm QM1 && runmqsc QM1 < queues.mqsc")]
    Install {
        /// Where to make them; it is created if need be
        #[arg(value_name = "DIR")]
        directory: PathBuf,
    },
}

impl Compat {
    pub fn run(self, context: &Context) -> Outcome {
        let Self::Install { directory } = self;
        let program = std::env::current_exe().map_err(Failure::cannot("find this binary"))?;
        let names = COMMANDS.map(|(name, _)| name);
        let links = names.map(|name| directory.join(name));
        if let Some(taken) = links.iter().find(|link| !is_free(link, &program)) {
            return Err(Failure::new(format_args!("{} is another program", taken.display()))
                .noting("Nothing was changed; choose another directory."));
        }
        let created = fs::create_dir_all(&directory);
        created.map_err(Failure::cannot(format!("create {}", directory.display())))?;
        for link in &links {
            // If an old one cannot go, making the new one says so.
            let _ = fs::remove_file(link);
            let made = baton_platform::files::link_program(&program, link);
            made.map_err(Failure::cannot(format!("make {}", link.display())))?;
        }
        let place = directory.to_string_lossy();
        let report = json!({ "directory": place, "links": names });
        context.print(&report, || format!("Linked {} in {place}.", names.join(", ")))
    }
}

/// Whether nothing is there, or only a link to some release of Baton.
fn is_free(link: &Path, program: &Path) -> bool {
    match fs::read_link(link) {
        Ok(target) => target == program || target.file_name().is_some_and(|name| name == "baton"),
        Err(_) => fs::symlink_metadata(link).is_err(),
    }
}
