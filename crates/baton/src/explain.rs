//! `baton explain`.

use baton_model::ReasonCode;
use baton_model::name::closest;
use baton_model::reason::CATALOGUE;
use clap::Args;

use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::output::Table;

#[derive(Args)]
#[command(after_help = "Examples:\n  baton explain 2053\n  baton explain MQRC_Q_FULL")]
pub struct Explain {
    /// A number or a name; without one, every code is listed
    code: Option<String>,
}

impl Explain {
    pub fn run(self, context: &Context) -> Outcome {
        let Some(text) = self.code else { return context.print(&CATALOGUE, list) };
        let entry = ReasonCode::find(&text).and_then(ReasonCode::explanation);
        let entry = entry.ok_or_else(|| unknown(&text))?;
        context.print(entry, || format!("{}\n{}\n{}", entry.code, entry.meaning, entry.remedy))
    }
}

fn list() -> String {
    let mut table = Table::new([">CODE", "NAME", "MEANING"]);
    for entry in CATALOGUE {
        table.row([&entry.code.0, &entry.name, &entry.meaning]);
    }
    table.render()
}

fn unknown(text: &str) -> Failure {
    let failure = Failure::new(format_args!("Baton gives no reason code `{text}`"));
    let name = text.to_ascii_uppercase();
    match closest(name.trim_start_matches("MQRC_"), CATALOGUE.iter().map(|entry| entry.name)) {
        Some(meant) => failure.noting(format_args!("Did you mean {meant}?")),
        None => failure.noting("List them with `baton explain`."),
    }
}
