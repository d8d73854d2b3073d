//! Who may connect and what they may do: users, groups, grants and client channels.

mod accounts;
mod audit;
mod channel;
mod grant;
mod rights;
mod rule;

pub use accounts::{Group, GroupMembers, PASSWORD, User, UserStatus, VERIFIER};
pub use audit::{AuditEvent, AuditRecord, Denial};
pub use channel::{Channel, ChannelStatus, DEFAULT_CHANNEL};
pub use grant::{Decision, Grant, Object, Principal};
pub use rights::{Right, Rights};
pub use rule::{Rule, RuleAction};

use crate::attribute::Settings;
use crate::{ReasonCode, Refusal};

/// The built-in user who has every right.
pub const ADMINISTRATOR: &str = "admin";
/// The user of a connection that has not authenticated.
pub const ANONYMOUS: &str = "anonymous";
/// The group of every user but [`ANONYMOUS`].
pub const EVERYONE: &str = "all";

/// The longest name of a user, group or channel, in characters.
const MAX_NAME_CHARS: usize = 256;

/// Checks the name of a user, group or channel.
pub fn check_name(name: &str) -> Result<(), Refusal> {
    let cause = if name.is_empty() {
        "the name is empty".to_owned()
    } else if name.chars().count() > MAX_NAME_CHARS {
        format!("the name is longer than {MAX_NAME_CHARS} characters")
    } else if name.trim() != name {
        "the name begins or ends with a space".to_owned()
    } else if let Some(c) = name.chars().find(|c| c.is_control() || ",*".contains(*c)) {
        format!("the name contains {c:?}")
    } else {
        return Ok(());
    };
    Err(Refusal::new(ReasonCode::OBJECT_NAME_ERROR, name, cause)
        .with_remedy("Choose another name."))
}

/// Gives `set` each attribute under its plain name. An error never repeats the value, which may be
/// a password under a misspelt name.
fn apply(
    object: &str,
    changes: &Settings,
    mut set: impl FnMut(&str, &str) -> Result<(), String>,
) -> Result<(), Refusal> {
    changes.iter().try_for_each(|(name, value)| {
        set(&name.trim().to_ascii_lowercase().replace('-', "_"), value).map_err(|why| {
            Refusal::new(ReasonCode::OPTIONS_ERROR, object, format!("{name:.64}: {why}"))
                .with_remedy("See the attributes with --help.")
        })
    })
}

fn settings<const N: usize>(pairs: [(&str, String); N]) -> Settings {
    let given = pairs.into_iter().filter(|(_, value)| !value.is_empty());
    given.map(|(name, value)| (name.to_owned(), value)).collect()
}
