//! Silences, and the file by which they outlast a restart.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use baton_model::Timestamp;
use baton_model::admin::Silence;

use crate::pattern::Pattern;

pub const FILE_NAME: &str = "silences.json";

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
        let saved: Vec<Silence> = match fs::read(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            read => serde_json::from_slice(&read?)?,
        };
        saved.into_iter().for_each(|silence| silences.set(silence));
        Ok(silences)
    }
}

pub fn save(silences: &[Silence], path: &Path) -> io::Result<()> {
    let draft = path.with_extension("new");
    let mut file = File::create(&draft)?;
    file.write_all(&serde_json::to_vec(silences)?)?;
    file.sync_all()?;
    fs::rename(draft, path)
}
