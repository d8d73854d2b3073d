//! The files of `--init`.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use baton_compat::mqsc::{ALREADY_DEFINED, Options, Session};
use baton_compat::text::{MAX_FILE_BYTES, decode};
use baton_compat::{Finding, Manager, Report, Verdict, ems, export};
use baton_model::ReasonCode;
use baton_model::admin::{AdminReply, AdminRequest};
use baton_model::refusal::Printable;

use super::guard::Guard;
use crate::ServerError;

const ENDINGS: &str = ".mqsc, .mqs or .tst for MQSC, .ems or .scr for EMS, or .json";
/// By verb, the errors that say that what a command wants is already so, as at a second start.
const ALREADY_SO: [(&str, &[&str]); 6] = [
    ("CLEAR", &["AMQ8143"]),
    ("DEF", &["AMQ8150"]),
    ("DELETE", &["AMQ8143", "AMQ8147", "AMQ8459"]),
    ("SET", &["AMQ8883", "AMQ8884"]),
    ("STA", &["AMQ8730", "AMQ8737", "AMQ9514"]),
    ("STOP", &["AMQ8731", "AMQ8738", "AMQ9533"]),
];

pub struct Script {
    file: String,
    contents: Contents,
}

enum Contents {
    Mqsc(String),
    Ems(String),
    Export(Vec<AdminRequest>),
}

impl Script {
    /// A directory's files come in name order.
    pub fn read_all(path: &Path) -> Result<Vec<Self>, ServerError> {
        if !fs::metadata(path).map_err(ServerError::file("read", path))?.is_dir() {
            let cause = format!("--init: the name of {} must end in {ENDINGS}", path.display());
            return Ok(vec![Self::read(path)?.ok_or(ServerError::Setting(cause))?]);
        }
        let entries = fs::read_dir(path).and_then(Iterator::collect::<io::Result<Vec<_>>>);
        let mut entries = entries.map_err(ServerError::file("read", path))?;
        // Editors and Kubernetes leave hidden files beside the real ones.
        entries.retain(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
        entries.sort_by_key(fs::DirEntry::file_name);
        let mut scripts = Vec::new();
        for path in entries.iter().map(fs::DirEntry::path) {
            match Self::read(&path)? {
                Some(script) => scripts.push(script),
                None => {
                    tracing::warn!(
                        name: "BTN0026",
                        "--init passes over {path:?}, which does not end in {ENDINGS}"
                    )
                }
            }
        }
        Ok(scripts)
    }

    /// `None` unless its name says what it is.
    fn read(path: &Path) -> Result<Option<Self>, ServerError> {
        let file = path.display().to_string();
        let wrong = |cause: String| ServerError::Setting(Printable(&cause).to_string());
        let text = || {
            let (mut bytes, limit) = (Vec::new(), MAX_FILE_BYTES as u64 + 1);
            let read = File::open(path).and_then(|it| it.take(limit).read_to_end(&mut bytes));
            read.map_err(ServerError::file("read", path))?;
            decode(&file, &bytes, None).map_err(|cause| {
                // Its own remedy is an option that `serve` lacks.
                let cause = cause.rsplit_once("; ").map_or(&*cause, |(fault, _)| fault);
                wrong(format!("{cause}; --init needs UTF-8, or a byte-order mark"))
            })
        };
        let ending = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let contents = match ending.as_str() {
            "mqsc" | "mqs" | "tst" => Contents::Mqsc(text()?),
            "ems" | "scr" => Contents::Ems(text()?),
            "json" => Contents::Export(export::from_json(&file, &text()?).map_err(wrong)?),
            _ => return Ok(None),
        };
        Ok(Some(Self { file, contents }))
    }

    /// Gives its real errors, each with its place.
    pub fn run(&self, guard: &mut Guard<'_>, report: &mut Report) -> Vec<String> {
        let (file, earlier, out) = (&self.file, report.findings().len(), &mut io::sink());
        let mut lines = Vec::new();
        let ran = match &self.contents {
            Contents::Mqsc(text) => {
                lines.extend(text.lines());
                let options = Options { is_rehearsal: guard.is_rehearsal, ..Options::default() };
                Session::new(Some(guard), file, options, out, report).run(text).map(drop)
            }
            Contents::Ems(text) => {
                // Such a script ends at its first refusal.
                let mut sparing = |request| match guard.ask(request) {
                    Err(it) if it.code == ReasonCode::Q_NOT_EMPTY => Ok(AdminReply::Done),
                    reply => reply,
                };
                ems::run_script(&mut sparing, file, text, out, report).map(drop)
            }
            Contents::Export(commands) => {
                <dyn Manager>::apply(guard, commands.clone()).map_err(io::Error::other)
            }
        };
        let errors = report.findings()[earlier..].iter().filter(|it| it.verdict == Verdict::Error);
        let errors = errors.filter(|error| !is_already_so(error, &lines)).map(Finding::to_string);
        errors.chain(ran.err().map(|error| format!("{}: {error}", Printable(file)))).collect()
    }

    /// The errors of an MQSC script that no definitions could cure.
    pub fn syntax_errors(&self) -> Vec<String> {
        let (mut report, out) = (Report::default(), &mut io::sink());
        if let Contents::Mqsc(text) = &self.contents {
            // Only its output could fail.
            let _ = Session::new(None, &self.file, Options::default(), out, &mut report).run(text);
        }
        report.of(Verdict::Error).map(Finding::to_string).collect()
    }
}

fn is_already_so(error: &Finding, lines: &[&str]) -> bool {
    let line = error.at.line.checked_sub(1).and_then(|index| lines.get(index));
    let command = line.map_or(String::new(), |line| line.trim_start().to_uppercase());
    let mut numbers = ALREADY_SO.iter().filter(|it| command.starts_with(it.0)).flat_map(|it| it.1);
    // A DEFINE also gets that number when another object is in its way.
    let is_its_own = !error.text.starts_with("AMQ8150") || error.text.contains(ALREADY_DEFINED);
    is_its_own && numbers.any(|number| error.text.starts_with(number))
}
