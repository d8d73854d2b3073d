//! `baton auth check`.

use baton_client::admin::{Decision, Object, Right};
use baton_model::refusal::Printable;
use clap::Subcommand;

use crate::context::Context;
use crate::failure::{Failure, Outcome};

#[derive(Subcommand)]
pub enum Auth {
    /// Say whether a user has a right, by which rule, and how to grant it
    #[command(after_help = "The exit status is 1 if the answer is no.

Examples:
  baton auth check app send ORDERS
  baton auth check ann view topic:prices.eu --group traders
  baton auth check app connect")]
    Check {
        user: String,
        /// A right, as in `baton grant --help`
        action: Right,
        /// NAME, queue:NAME or topic:NAME [default: the queue manager]
        object: Option<String>,
        /// A group that LDAP, a token or a callout would give the user; may be repeated
        #[arg(long, value_name = "NAME")]
        group: Vec<String>,
    },
}

/// A bare name is a queue's, unless the right is not.
fn object(right: Right, text: &str) -> Object {
    let after =
        |kind| text.strip_prefix(kind).map(|it: &str| it.trim_start_matches("//").to_owned());
    let queue = Object::Queue(text.to_owned());
    match (after("queue:"), after("topic:")) {
        (Some(name), _) => Object::Queue(name),
        (_, Some(name)) => Object::Topic(name),
        _ if right == Right::Connect => Object::Manager,
        _ if queue.rights().contains(right) => queue,
        _ => Object::Topic(text.to_owned()),
    }
}

impl Auth {
    pub async fn run(self, context: &Context) -> Outcome {
        let Self::Check { user, action, object: name, group } = self;
        let on = name.map_or(Object::Manager, |name| object(action, &name));
        let asked = context.with_client(async |client| {
            Ok(client.admin().auth_check(&user, &group, action, on.clone()).await?)
        });
        let decision = asked.await?;
        let Decision { allowed, rule, command } = &decision;
        let verb = if *allowed { "has" } else { "lacks" };
        let remedy = command.as_ref().map(|it| format!("To allow it: {it}"));
        let lines = [format!("{user} {verb} {action} on {on}: {rule}.")].into_iter().chain(remedy);
        context.print(&decision, || {
            Vec::from_iter(lines.map(|it| Printable(&it).to_string())).join("\n")
        })?;
        if *allowed { Ok(()) } else { Err(Failure::new("it would be refused with 2035")) }
    }
}
