//! Where to look, and in which order.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use baton_model::Refusal;
use percent_encoding::percent_decode_str;

use crate::channel::unquoted;
use crate::{Channel, ClientIni, Table, fault};

const MAX_FILE_BYTES: usize = 4 << 20;
const INI_FILE: &str = "mqclient.ini";
const DEFAULT_DATA: &str = "/var/mqm";
const DEFAULT_TABLE: &str = "AMQCLCHL.TAB";
const BINARY_TABLE_MARK: &str = "AMQR";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Found {
    /// The variable or the file.
    pub source: String,
    pub channel: Channel,
}

/// What a search may look at.
pub struct Surroundings<'a> {
    pub variables: &'a dyn Fn(&str) -> Option<String>,
    /// The working directory.
    pub directory: &'a Path,
    /// Orders the entries of a table that have weights.
    pub seed: u64,
}

impl Surroundings<'_> {
    /// The first source that is present decides. A fault in it is an error, since the next might
    /// lead to another queue manager.
    pub fn find(&self, manager: Option<&str>) -> Result<Option<Found>, Refusal> {
        if let Some(text) = self.variable("MQSERVER") {
            let channel = Channel::parse(&text).map_err(|why| fault("MQSERVER", why))?;
            return Ok(Some(Found { source: "MQSERVER".to_owned(), channel }));
        }
        let mut ini = ClientIni::default();
        if let Some(path) = self.ini_path() {
            let source = path.display().to_string();
            ini = ClientIni::parse(&source, &read(&path)?)?;
            if let Some(channel) = ini.channel.take() {
                return Ok(Some(Found { source, channel }));
            }
        }
        let (path, text) = match self.named_table(ini)? {
            Some(path) => read(&path).map(|text| (path, text))?,
            None => {
                // Where IBM MQ is installed, its own binary table may well be here.
                let path = self.data().join(DEFAULT_TABLE);
                match read(&path) {
                    Ok(text) if text.trim_start().starts_with('{') => (path, text),
                    _ => return Ok(None),
                }
            }
        };
        let source = path.display().to_string();
        let channel = Table::parse(&source, &text)?.choose(manager, self.seed)?;
        Ok(Some(Found { source, channel }))
    }

    fn variable(&self, name: &str) -> Option<String> {
        (self.variables)(name).map(|it| unquoted(&it).to_owned()).filter(|it| !it.is_empty())
    }

    fn data(&self) -> PathBuf {
        self.directory.join(self.variable("MQ_DATA_PATH").as_deref().unwrap_or(DEFAULT_DATA))
    }

    fn ini_path(&self) -> Option<PathBuf> {
        if let Some(path) = self.variable("MQCLNTCF") {
            return Some(self.directory.join(path));
        }
        let home = self.variable("HOME").map(PathBuf::from);
        let places = [self.directory.to_owned(), self.data()].into_iter().chain(home);
        places.map(|place| place.join(INI_FILE)).find(|path| path.is_file())
    }

    fn named_table(&self, ini: ClientIni) -> Result<Option<PathBuf>, Refusal> {
        if let Some(url) = self.variable("MQCCDTURL") {
            return Ok(Some(self.directory.join(path_in("MQCCDTURL", &url)?)));
        }
        let file = self.variable("MQCHLTAB").or(ini.table_file);
        let directory = match self.variable("MQCHLLIB").or(ini.table_directory) {
            Some(place) => self.directory.join(path_in("the CCDT's directory", &place)?),
            None if file.is_some() => self.data(),
            None => return Ok(None),
        };
        Ok(Some(directory.join(file.as_deref().unwrap_or(DEFAULT_TABLE))))
    }
}

/// No error quotes the URL, which may have a password.
fn path_in(source: &str, url: &str) -> Result<PathBuf, Refusal> {
    match url.split_once(':') {
        Some((scheme, rest)) if scheme.eq_ignore_ascii_case("file") => {
            let path = rest.strip_prefix("//localhost/").map(|path| format!("/{path}"));
            let path = path.as_deref().or(rest.strip_prefix("//")).unwrap_or(rest);
            Ok(percent_decode_str(path).decode_utf8_lossy().as_ref().into())
        }
        Some((_, rest)) if rest.starts_with("//") => Err(fault(source, "only a file can be read")
            .with_remedy("Fetch the table, and give its path.")),
        _ => Ok(url.into()),
    }
}

fn read(path: &Path) -> Result<String, Refusal> {
    let refuse = |cause: String| fault(&path.display().to_string(), cause);
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| refuse(format!("it cannot be read: {error}")))?;
    // Only comments and descriptions have more than ASCII, so a wrong guess there does no harm.
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    if text.starts_with(BINARY_TABLE_MARK) {
        Err(refuse("it is a binary CCDT".to_owned()).with_remedy("Write it as JSON."))
    } else if bytes.len() > MAX_FILE_BYTES {
        Err(refuse(format!("it is longer than {} MiB", MAX_FILE_BYTES >> 20)))
    } else if text.contains('\0') {
        Err(refuse("it has a NUL, as UTF-16 does".to_owned()).with_remedy("Save it as UTF-8."))
    } else {
        Ok(text.trim_end_matches('\u{1a}').replace("\r\n", "\n").replace('\r', "\n"))
    }
}
