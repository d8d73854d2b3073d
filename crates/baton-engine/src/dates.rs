//! When a queue was created and last altered. They are stored among its settings, but are none.

use baton_model::Timestamp;
use baton_model::attribute::Settings;

const KEYS: [&str; 2] = ["$created", "$altered"];

#[derive(Clone, Copy, Default)]
pub struct Dates {
    pub created: Option<Timestamp>,
    pub altered: Option<Timestamp>,
}

impl Dates {
    pub fn take_from(stored: &mut Settings) -> Self {
        let [created, altered] = KEYS.map(|key| stored.remove(key)?.parse().ok());
        Self { created, altered }
    }

    pub fn add_to(self, mut settings: Settings) -> Settings {
        let known = KEYS.into_iter().zip([self.created, self.altered]);
        settings.extend(known.filter_map(|(key, at)| Some((key.to_owned(), at?.to_string()))));
        settings
    }
}
