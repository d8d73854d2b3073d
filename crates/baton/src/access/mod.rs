//! The commands that say who may connect, and do what.

mod channel;
mod check;
mod grant;
mod group;
mod user;

pub use channel::{CLIENT_CHANNEL_HELP, ClientChannel, RuleCommand};
pub use check::Auth;
pub use grant::{Grant, Revoke};
pub use group::Group;
pub use user::User;

use crate::output::{tell, tell_deleted};

fn yes_or_no(it_is: bool) -> &'static str {
    if it_is { "yes" } else { "no" }
}
