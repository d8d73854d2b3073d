//! All of a queue manager's definitions, as JSON.

use baton_model::Refusal;
use baton_model::admin::{AdminReply, AdminRequest};
use serde::{Deserialize, Serialize};

use crate::text::MAX_FILE_BYTES;
use crate::{Manager, ask};

const FORMAT: &str = "baton-definitions";
/// It grows when a file could be misread by a release that knows only the one before.
const VERSION: u64 = 1;

/// It has no name and no time, so that like queue managers give the same bytes.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    format: String,
    version: u64,
    definitions: Vec<AdminRequest>,
}

/// What can be read of any version.
#[derive(Deserialize)]
#[serde(expecting = "an object")]
struct Header {
    format: Option<String>,
    version: Option<u64>,
}

/// Passwords are left out.
pub fn to_json(manager: &mut dyn Manager) -> Result<String, Refusal> {
    ask!(manager, AdminRequest::Definitions, AdminReply::Definitions(all) => print(all.commands))
}

/// The file that has these definitions.
pub fn print(definitions: Vec<AdminRequest>) -> String {
    let document = Document { format: FORMAT.to_owned(), version: VERSION, definitions };
    serde_json::to_string_pretty(&document).expect("definitions are plain data") + "\n"
}

/// The commands for one `Apply`. The error begins with the file.
pub fn from_json(file: &str, text: &str) -> Result<Vec<AdminRequest>, String> {
    let malformed = |error: serde_json::Error| {
        let (line, cause) = (error.line(), error.to_string());
        let cause = cause.rsplit_once(" at line ").map_or(&*cause, |(cause, _)| cause);
        let what = if error.is_data() { "" } else { "it is not valid JSON: " };
        format!("{file}:{line}: {what}{cause:.300}")
    };
    if text.len() > MAX_FILE_BYTES {
        return Err(format!("{file}: it is longer than {} MiB", MAX_FILE_BYTES >> 20));
    }
    let Header { format, version } = serde_json::from_str(text).map_err(malformed)?;
    if format.as_deref() != Some(FORMAT) {
        return Err(format!(
            "{file}: it lacks \"format\": \"{FORMAT}\", so it is not from `baton export`; \
             EMS's JSON is read by `baton import ems`"
        ));
    } else if let Some(other) = version.filter(|version| *version != VERSION) {
        return Err(format!("{file}: it has version {other}, and this release reads {VERSION}"));
    }
    let Document { definitions, .. } = serde_json::from_str(text).map_err(malformed)?;
    match definitions.iter().position(|command| !command.only_defines()) {
        Some(at) => Err(format!("{file}: command {} does not define anything", at + 1)),
        None => Ok(definitions),
    }
}
