//! `baton backup`, `baton restore` and `baton check`.

mod check;
mod report;
mod restore;
mod take;

pub use check::Check;
pub use restore::Restore;
pub use take::Backup;

use baton_server::ServerError;
use baton_server::offline::Placements;

use crate::attributes::parse_setting;
use crate::failure::Failure;

const DEFAULT_DATA: &str = "baton-data";

/// A store's name, and one of its attributes.
type Placement = (String, (String, String));

fn parse_placement(text: &str) -> Result<Placement, String> {
    match text
        .split_once(':')
        .filter(|(store, setting)| !store.contains('=') && setting.contains('='))
    {
        Some((store, setting)) => Ok((store.to_owned(), parse_setting(setting)?)),
        None => Err("expected NAME:ATTRIBUTE=VALUE, such as orders:path=/mnt/orders".to_owned()),
    }
}

fn placements(given: Vec<Placement>) -> Placements {
    let mut placements = Placements::new();
    for (store, (attribute, value)) in given {
        placements.entry(store).or_default().insert(attribute, value);
    }
    placements
}

fn failure(error: ServerError) -> Failure {
    match error {
        ServerError::Setting(_) => Failure::usage(error),
        _ => Failure::new(error),
    }
}
