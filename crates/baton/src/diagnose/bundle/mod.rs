//! The support archive.

mod redact;

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use baton_client::Client;
use baton_client::admin::Role;
use baton_model::admin::{AdminReply, AdminRequest};
use baton_model::clock::wall_clock;
use baton_model::refusal::Printable;
use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};
use tempfile::NamedTempFile;
use tokio::time::timeout;

use super::Diagnosis;
use super::observe::Observation;
use crate::failure::{Failure, Outcome};
use crate::nodes::Node;
use redact::Redactor;

const FOLDER: &str = "baton-support";
const LOG_TAIL_BYTES: u64 = 1 << 20;
const ANSWER_TIME: Duration = Duration::from_secs(10);

pub struct Bundle {
    path: PathBuf,
    /// Only its owner can read it, and it gets its name when it is whole.
    file: NamedTempFile,
    redactor: Redactor,
    parts: Vec<(&'static str, String)>,
    missing: Vec<String>,
}

impl Bundle {
    pub fn begin(path: &Path) -> Outcome<Self> {
        if path.symlink_metadata().is_ok() {
            return Err(Failure::new(format_args!("{} exists; name a new file", path.display())));
        }
        let folder = path.parent().filter(|it| *it != Path::new("")).unwrap_or(Path::new("."));
        let file = NamedTempFile::new_in(folder)
            .map_err(Failure::cannot(format!("write {}", path.display())))?;
        let (redactor, parts, missing) = Default::default();
        Ok(Self { path: path.to_owned(), file, redactor, parts, missing })
    }

    pub(super) async fn gather(
        &mut self,
        diagnosis: &Diagnosis,
        examined: Option<&(Node, Observation)>,
        config: Option<&Path>,
        log: Option<&Path>,
    ) {
        // The file comes first, so that its secrets are known wherever else they appear.
        let settings = config.ok_or_else(|| "name it with --config".to_owned()).and_then(read_toml);
        let settings = settings.map(|it| self.redactor.settings(it));
        self.add("configuration.json", settings);
        self.add("findings.json", Ok(json!(diagnosis)));
        self.parts.push(("findings.txt", self.redactor.text(&diagnosis.text()) + "\n"));
        let system = baton_platform::host::system();
        let versions = json!({
            "command": env!("CARGO_PKG_VERSION"),
            "queue_manager": examined.map(|(node, _)| &node.status.version),
            "system": system.name,
            "release": system.release,
            "machine": system.machine,
        });
        self.add("versions.json", Ok(versions));
        match examined {
            Some((node, seen)) => self.gather_from(node, seen).await,
            None => self.missing.push("figures and definitions: it did not answer".to_owned()),
        }
        let tail = log.ok_or_else(|| "name it with --log".to_owned()).and_then(|path| {
            tail_of(path).map_err(|error| format!("cannot read {}: {error}", path.display()))
        });
        match tail {
            Ok(tail) => self.parts.push(("log.txt", self.redactor.log(&tail))),
            Err(why) => self.missing.push(format!("log.txt: {why}")),
        }
    }

    async fn gather_from(&mut self, Node { client, status, .. }: &Node, seen: &Observation) {
        self.add("figures.json", Ok(json!([seen.before, seen.now])));
        self.add("alerts.json", ask(client, AdminRequest::AlertList).await);
        if status.role == Role::Active {
            self.add("connections.json", Ok(json!(seen.connections)));
            self.add("definitions.json", ask(client, AdminRequest::Definitions).await);
        }
    }

    fn add(&mut self, name: &'static str, content: Result<Value, String>) {
        match content {
            Ok(value) => self.parts.push((name, format!("{:#}\n", self.redactor.report(value)))),
            Err(why) => self.missing.push(format!("{name}: {why}")),
        }
    }

    pub fn write(mut self) -> Outcome {
        let missing =
            String::from_iter(self.missing.iter().map(|it| format!("{}\n", Printable(it))));
        let missing = self.redactor.text(&missing);
        if !missing.is_empty() {
            self.parts.push(("missing.txt", missing.clone()));
        }
        let name = self.path.display().to_string();
        self.pack().map_err(Failure::cannot(format!("write {name}")))?;
        let lacks = String::from_iter(missing.lines().map(|it| format!("baton: it lacks {it}\n")));
        let _ = write!(io::stderr(), "baton: wrote {}\n{lacks}", Printable(&name));
        Ok(())
    }

    fn pack(self) -> io::Result<()> {
        let mut archive = tar::Builder::new(GzEncoder::new(self.file, Compression::default()));
        for (name, content) in &self.parts {
            let mut header = tar::Header::new_gnu();
            header.set_size(content.len() as u64);
            header.set_mode(0o600);
            header.set_mtime(wall_clock() / 1000);
            archive.append_data(&mut header, format!("{FOLDER}/{name}"), content.as_bytes())?;
        }
        let file = archive.into_inner()?.finish()?;
        file.as_file().sync_all()?;
        file.persist_noclobber(&self.path)?;
        Ok(())
    }
}

async fn ask(client: &Client, request: AdminRequest) -> Result<Value, String> {
    let reply = timeout(ANSWER_TIME, client.admin().request(&request)).await;
    match reply.map_err(|_| "no answer in time")?.map_err(|error| error.to_string())? {
        AdminReply::Definitions(all) => {
            Ok(json!(Vec::from_iter(all.commands.iter().map(AdminRequest::without_secrets))))
        }
        AdminReply::Alerts(alerts) => Ok(json!(alerts)),
        _ => Err("the reply answers another command".to_owned()),
    }
}

fn read_toml(path: &Path) -> Result<Value, String> {
    let text = fs::read_to_string(path).map_err(|error| format!("cannot read it: {error}"))?;
    toml::from_str(&text).map_err(|_| "it is not TOML, so its secrets cannot be found".to_owned())
}

/// Only whole lines: a part of one could be the rest of a body.
fn tail_of(path: &Path) -> io::Result<String> {
    let mut file = File::open(path)?;
    let start = file.metadata()?.len().saturating_sub(LOG_TAIL_BYTES);
    if start > 0 {
        file.seek(SeekFrom::Start(start))?;
    }
    let mut bytes = Vec::new();
    file.take(LOG_TAIL_BYTES).read_to_end(&mut bytes)?;
    let text = String::from_utf8_lossy(&bytes);
    Ok(match start {
        0 => text.into_owned(),
        _ => text.split_once('\n').unwrap_or_default().1.to_owned(),
    })
}
