//! The daemon's own messages about trouble.

use std::fmt;

use crate::{Publication, Value};

/// The subjects to listen to.
pub const SUBJECTS: [&str; 2] = ["_RV.ERROR.SYSTEM.>", "_RV.WARN.SYSTEM.>"];
const MAX_DETAILS: usize = 8;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Advisory {
    /// Such as `DATALOSS.INBOUND.BCAST`.
    pub name: String,
    pub trouble: Trouble,
    /// Its first few fields, such as `lost=3`. They are the network's text.
    pub details: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trouble {
    /// Messages were lost between daemons.
    DataLoss,
    /// The daemon discarded messages that this client did not read in time.
    SlowConsumer,
    Other,
}

impl Advisory {
    /// `None` for anything but the daemon's errors and warnings.
    pub(crate) fn of(publication: &Publication) -> Option<Self> {
        let subject = publication.subject.as_str();
        let name = SUBJECTS.iter().find_map(|it| subject.strip_prefix(it.trim_end_matches('>')))?;
        let trouble = match name {
            "CLIENT.SLOWCONSUMER" => Trouble::SlowConsumer,
            _ if name.starts_with("DATALOSS") => Trouble::DataLoss,
            _ => Trouble::Other,
        };
        let fields = publication.message().unwrap_or_default().fields.into_iter();
        let details = fields
            .filter(|field| !["ADV_CLASS", "ADV_SOURCE", "ADV_NAME"].contains(&&*field.name))
            .filter_map(|field| Some(format!("{:.32}={:.80}", field.name, shown(field.value)?)));
        Some(Self { name: name.to_owned(), trouble, details: details.take(MAX_DETAILS).collect() })
    }
}

fn shown(value: Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text),
        Value::Address(address) => Some(address.to_string()),
        other => other.as_u64().map(|number| number.to_string()),
    }
}

impl fmt::Display for Advisory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.details.is_empty() {
            true => f.write_str(&self.name),
            false => write!(f, "{} ({})", self.name, self.details.join(", ")),
        }
    }
}
