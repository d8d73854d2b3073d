//! The commands that say who may connect, and do what.

mod channel;
mod check;
mod grant;
mod group;
mod user;

use baton_model::refusal::Printable;
pub use channel::Channel;
pub use check::Auth;
pub use grant::{Grant, Revoke};
pub use group::Group;
use serde_json::json;
pub use user::User;

use crate::context::Context;
use crate::failure::Outcome;

/// Prints `report`, or a sentence such as "Created user app."
fn tell(context: &Context, report: &impl serde::Serialize, what: &str, name: &str) -> Outcome {
    context.print(report, || format!("{what} {}.", Printable(name)))
}

fn tell_deleted(context: &Context, kind: &str, name: &str) -> Outcome {
    tell(context, &json!({ "name": name, "deleted": true }), &format!("Deleted {kind}"), name)
}

fn yes_or_no(it_is: bool) -> &'static str {
    if it_is { "yes" } else { "no" }
}
