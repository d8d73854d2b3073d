//! `baton man`: a manual page for each command, from the same definitions as `--help`.

use std::fs;
use std::io;
use std::path::PathBuf;

use clap::{Arg, Args, Command};
use clap_mangen::roff::{Roff, bold, roman};
use serde_json::json;

use crate::context::Context;
use crate::failure::{Failure, Outcome};

#[derive(Args)]
#[command(after_help = "Examples:
  baton man --out ~/.local/share/man/man1
  man baton-queue-create")]
pub struct Man {
    /// Where to write them; it is created if need be
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

impl Man {
    pub fn run(self, baton: Command, context: &Context) -> Outcome {
        let place = self.out.to_string_lossy();
        fs::create_dir_all(&self.out).map_err(Failure::cannot(format!("create {place}")))?;
        let mut baton = baton.disable_help_subcommand(true);
        baton.build();
        let pages = self.write_pages(&baton, &[])?;
        let report = json!({ "directory": place, "pages": pages });
        context.print(&report, || format!("Wrote {pages} pages in {place}."))
    }

    /// Of `command` and all under it. Returns how many they are.
    fn write_pages(&self, command: &Command, parents: &[&str]) -> Outcome<usize> {
        let name = command.get_display_name().unwrap_or(command.get_name());
        let path = self.out.join(format!("{name}.1"));
        let written = page(command, name, parents).and_then(|page| fs::write(&path, page));
        written.map_err(Failure::cannot(format!("write {}", path.display())))?;
        let parents = [parents, &[name]].concat();
        let mut shown = command.get_subcommands().filter(|it| !it.is_hide_set());
        shown.try_fold(1, |pages, it| Ok(pages + self.write_pages(it, &parents)?))
    }
}

fn page(command: &Command, name: &str, parents: &[&str]) -> io::Result<Vec<u8>> {
    // The options that all commands share are on the first page alone.
    let hide_if_shared = |option: Arg| match option.is_global_set() && !parents.is_empty() {
        true => option.hide(true),
        false => option,
    };
    let man = clap_mangen::Man::new(command.clone().mut_args(hide_if_shared))
        .title(name.to_uppercase())
        // An empty date would be left out, and the source taken for it.
        .date("\"\"")
        .source(concat!("Baton ", env!("CARGO_PKG_VERSION")))
        .manual("Baton Manual");
    let mut page = Vec::new();
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    man.render_synopsis_section(&mut page)?;
    man.render_description_section(&mut page)?;
    man.render_options_section(&mut page)?;
    if command.has_subcommands() {
        man.render_subcommands_section(&mut page)?;
    }
    ending(command, parents).to_writer(&mut page)?;
    Ok(page)
}

fn ending(command: &Command, parents: &[&str]) -> Roff {
    let mut roff = Roff::new();
    if let Some(notes) = command.get_after_long_help().or(command.get_after_help()) {
        // Filling would run examples and tables together.
        roff.control("SH", ["NOTES"]).control("nf", []);
        for line in notes.to_string().lines() {
            roff.text([roman(line)]);
        }
        roff.control("fi", []);
    }
    if let Some((baton, others)) = parents.split_first() {
        roff.control("SH", ["SEE ALSO"]);
        for other in others {
            roff.text([bold(*other), roman("(1),")]);
        }
        roff.text([bold(*baton), roman("(1) for the options that commands share")]);
    }
    roff
}
