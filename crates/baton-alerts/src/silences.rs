//! Silences, and the file by which they outlast a restart.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use baton_model::Timestamp;
use baton_model::admin::Silence;
use serde::{Deserialize, Serialize};

use crate::pattern::Pattern;

pub const FILE_NAME: &str = "silences.json";
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Saved<T> {
    version: u32,
    #[serde(default)]
    silences: T,
}

#[derive(Default)]
pub struct Silences(Vec<(Silence, Pattern, Pattern)>);

impl Silences {
    /// Takes the place of one with the same patterns.
    pub fn set(&mut self, new: Silence) {
        self.0.retain(|(old, ..)| (&old.rule, &old.object) != (&new.rule, &new.object));
        let (rule, object) = (Pattern::new(&new.rule), Pattern::new(&new.object));
        self.0.push((new, rule, object));
    }

    pub fn expire(&mut self, now: Timestamp) {
        self.0.retain(|(silence, ..)| silence.until > now);
    }

    pub fn until(&self, rule: &str, object: &str) -> Option<Timestamp> {
        let matching = self.0.iter().filter(|it| it.1.matches(rule) && it.2.matches(object));
        matching.map(|(silence, ..)| silence.until).max()
    }

    pub fn list(&self) -> Vec<Silence> {
        self.0.iter().map(|(silence, ..)| silence.clone()).collect()
    }

    pub fn load(path: &Path) -> io::Result<Self> {
        let mut silences = Self::default();
        let saved = match fs::read(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            read => decode(&read?)?,
        };
        saved.into_iter().for_each(|silence| silences.set(silence));
        Ok(silences)
    }
}

fn decode(bytes: &[u8]) -> io::Result<Vec<Silence>> {
    let Saved::<serde_json::Value> { version, silences } = serde_json::from_slice(bytes)?;
    if version > VERSION {
        return Err(io::Error::other(format!(
            "it has format version {version}, but this release reads only up to {VERSION}"
        )));
    }
    Ok(serde_json::from_value(silences)?)
}

pub fn save(silences: &[Silence], path: &Path) -> io::Result<()> {
    let draft = path.with_extension("new");
    let mut file = File::create(&draft)?;
    file.write_all(&serde_json::to_vec(&Saved { version: VERSION, silences })?)?;
    file.sync_all()?;
    fs::rename(draft, path)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A silence lapses within a year, so no fixture can keep one.
    #[test]
    fn a_file_of_version_1_is_read_and_a_newer_one_is_not() {
        let old = br#"{"version":1,"silences":[{"rule":"r*","object":"Q","until":7,"by":"ann"}]}"#;
        let [Silence { rule, object, until, by }] = &decode(old).unwrap()[..] else { panic!() };
        assert_eq!((&**rule, &**object, *until, &**by), ("r*", "Q", 7, "ann"));

        let refused = decode(br#"{"version":2,"other":0}"#).unwrap_err();
        assert!(refused.to_string().contains("format version 2"), "{refused}");
    }
}
