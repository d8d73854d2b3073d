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

#[cfg(test)]
mod tests {
    use super::*;

    const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/reason-codes.md");
    const HEAD: &str = "# Reason codes

Every refusal has one of these codes, with its object, its cause and a remedy. `baton explain CODE` prints an entry.
Those below 65,536 are IBM MQ's, which has `MQRC_` before the names from 2000 to 2999.

This page is made from the catalogue in `crates/baton-model/src/reason.rs`. After a change there, run
`UPDATE_DOCS=1 cargo test --bin baton reason_codes`.

| Code | Name | Meaning | Remedy |
|---|---|---|---|
";

    #[test]
    fn the_page_of_reason_codes_is_current() {
        let rows = CATALOGUE.iter().map(|entry| {
            let (meaning, remedy) =
                (entry.meaning.replace('|', r"\|"), entry.remedy.replace('|', r"\|"));
            format!("| {} | `{}` | {meaning} | {remedy} |\n", entry.code.0, entry.name)
        });
        let page = HEAD.to_owned() + &String::from_iter(rows);
        if std::env::var_os("UPDATE_DOCS").is_some() {
            std::fs::write(PAGE, &page).unwrap();
        }
        assert!(std::fs::read_to_string(PAGE).unwrap() == page, "run this with UPDATE_DOCS=1");
    }
}
