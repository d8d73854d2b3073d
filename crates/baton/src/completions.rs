//! `baton completions`.

use clap::{Args, Command};
use clap_complete::Shell;

use crate::failure::Outcome;
use crate::output;

#[derive(Args)]
#[command(after_help = "Examples:
  baton completions bash > ~/.local/share/bash-completion/completions/baton
  baton completions zsh > ~/.zfunc/_baton    # a directory in $fpath
  baton completions fish > ~/.config/fish/completions/baton.fish")]
pub struct Completions {
    /// The shell that is to read it
    shell: Shell,
}

impl Completions {
    pub fn run(self, baton: Command) -> Outcome {
        // Under `help`, every command would be listed again.
        let (mut baton, mut script) = (baton.disable_help_subcommand(true), Vec::new());
        clap_complete::generate(self.shell, &mut baton, "baton", &mut script);
        output::print(String::from_utf8_lossy(&script).trim_end())
    }
}
