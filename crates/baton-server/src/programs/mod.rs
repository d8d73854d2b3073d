//! What the active instance runs beside its engine: services and listeners. A trigger monitor
//! shares the rules for programs.

mod arguments;
mod config;
mod listeners;
mod output;
mod service;
mod site;
mod supervisor;
pub mod trigger;

pub use arguments::words;
use baton_model::admin::Entry;
pub(crate) use config::ProgramsFile;
pub use config::{Allowed, Directions, Programs};
pub(crate) use site::Site;
pub(crate) use supervisor::{Orders, run};

/// MQSC pads with blanks, and takes a blank for nothing.
fn value<'a>(entry: &'a Entry, attribute: &str) -> &'a str {
    entry.attributes.get(attribute).map_or("", |value| value.trim())
}

fn has_value(entry: &Entry, attribute: &str, word: &str) -> bool {
    value(entry, attribute).eq_ignore_ascii_case(word)
}
