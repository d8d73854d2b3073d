//! `baton restore`.

use std::fs::File;
use std::io::{self, Seek};
use std::path::{Path, PathBuf};

use baton_model::refusal::Printable;
use baton_platform::files::of_stream;
use baton_server::offline::{self, Storage};
use clap::Args;
use serde_json::json;

use super::{
    DEFAULT_DATA, InDatabase, Placement, WithKeys, failure, parse_placement, placements, report,
};
use crate::context::Context;
use crate::failure::{Failure, Outcome};

#[derive(Args)]
#[command(
    after_help = "It needs no queue manager. The whole backup is verified first, and nothing \
that exists is overwritten. A store with a path or a database of its own is restored there, unless \
--store says otherwise; an empty path means under the data directory. With --key-file, the new \
stores are encrypted, whether or not the backup is.

Examples:
  baton restore qm1.backup --data /var/lib/baton
  baton restore qm1.backup --data trial --store orders:path= --store audit:type=file
  zstd -dc qm1.backup.zst | baton restore - --data /var/lib/baton"
)]
pub struct Restore {
    /// The backup; - for standard input
    file: PathBuf,
    /// The data directory to make, which must be empty or absent
    #[arg(long, env = "BATON_DATA", value_name = "DIR", default_value = DEFAULT_DATA)]
    data: PathBuf,
    #[command(flatten)]
    database: InDatabase,
    #[command(flatten)]
    keys: WithKeys,
    /// Use --key-file only to read the backup, and make stores that are not encrypted
    #[arg(long, requires = "key_file")]
    decrypt: bool,
    /// Change an attribute of a store, such as its path or url; may be repeated
    #[arg(long, value_name = "NAME:ATTRIBUTE=VALUE", value_parser = parse_placement)]
    store: Vec<Placement>,
}

impl Restore {
    pub fn run(self, context: &Context) -> Outcome {
        let (database, keys) = (self.database.read()?, self.keys.read()?);
        let (file, name) = open(&self.file)?;
        let file = rereadable(file, &self.data).map_err(Failure::cannot(format!("read {name}")))?;
        let key_file = keys.as_ref().filter(|_| !self.decrypt);
        let target = Storage { data: &self.data, database: database.as_ref(), key_file };
        let restored =
            offline::restore(file, (&name, keys.as_ref()), target, &placements(self.store));
        let (backup, rebuilt) = restored.map_err(failure)?;
        let mut json = json!(backup);
        json["data"] = json!(self.data.to_string_lossy());
        json["restored_under"] = json!(rebuilt.key);
        (json["epoch"], json["places"]) = (json!(rebuilt.epoch), json!(rebuilt.places));
        context.print(&json, || {
            let (manager, data) = (Printable(&backup.queue_manager), self.data.to_string_lossy());
            let (contents, next) = (report::backup(&backup), report::settling(&rebuilt));
            format!("Restored {manager} to {}.\n{contents}\n{next}", Printable(&data))
        })
    }
}

/// A backup, and how errors refer to it.
pub fn open(path: &Path) -> Outcome<(File, String)> {
    let (file, name) = match path == Path::new("-") {
        true => (of_stream(io::stdin()), "standard input".into()),
        false => (File::open(path), path.display().to_string()),
    };
    Ok((file.map_err(Failure::cannot(format!("read {name}")))?, name))
}

/// A backup is read twice, so a pipe's is kept in a nameless file on the disk that it is bound for.
fn rereadable(mut file: File, data: &Path) -> io::Result<File> {
    if file.stream_position().is_ok_and(|position| position == 0) {
        return Ok(file);
    }
    let data = std::path::absolute(data)?;
    let near = data.ancestors().find(|it| it.is_dir()).ok_or(io::ErrorKind::NotFound)?;
    let mut copy = tempfile::tempfile_in(near)?;
    io::copy(&mut file, &mut copy)?;
    copy.rewind().map(|()| copy)
}
