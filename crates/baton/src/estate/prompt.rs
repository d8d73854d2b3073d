//! Reading commands at a terminal, with history and completion.

use std::path::PathBuf;

use rustyline::completion::Completer;
use rustyline::error::ReadlineError;
use rustyline::highlight::Highlighter;
use rustyline::hint::Hinter;
use rustyline::history::FileHistory;
use rustyline::validate::Validator;
use rustyline::{CompletionType, Config, Editor, Helper};

use crate::failure::{Failure, Outcome};

/// Given the line up to the cursor: where its last word begins, and what that could become.
type Complete = Box<dyn Fn(&str) -> (usize, Vec<String>)>;

struct Words(Complete);

impl Completer for Words {
    type Candidate = String;

    fn complete(
        &self,
        line: &str,
        cursor: usize,
        _: &rustyline::Context<'_>,
    ) -> rustyline::Result<(usize, Vec<String>)> {
        Ok(self.0(&line[..cursor]))
    }
}

impl Hinter for Words {
    type Hint = String;
}

impl Highlighter for Words {}

impl Validator for Words {}

impl Helper for Words {}

pub struct Prompt {
    editor: Editor<Words, FileHistory>,
    history: Option<PathBuf>,
}

impl Prompt {
    /// Its history is kept in `~/.baton_SHELL_history`.
    pub fn new(
        shell: &str,
        complete: impl Fn(&str) -> (usize, Vec<String>) + 'static,
    ) -> Outcome<Self> {
        let config = Config::builder().completion_type(CompletionType::List).build();
        let mut editor = Editor::with_config(config).map_err(Failure::new)?;
        editor.set_helper(Some(Words(Box::new(complete))));
        let history = std::env::home_dir().map(|home| home.join(format!(".baton_{shell}_history")));
        // There is none at first, and a shell works without.
        history.iter().for_each(|path| drop(editor.load_history(path)));
        Ok(Self { editor, history })
    }

    /// `None` at the end of input. Ctrl-C gives an empty line.
    pub fn read(&mut self, prompt: &str) -> Outcome<Option<String>> {
        match self.editor.readline(prompt) {
            Ok(line) => {
                self.remember(&line);
                Ok(Some(line))
            }
            Err(ReadlineError::Interrupted) => Ok(Some(String::new())),
            Err(ReadlineError::Eof) => Ok(None),
            Err(error) => Err(Failure::new(format!("cannot read the terminal: {error}"))),
        }
    }

    fn remember(&mut self, line: &str) {
        let lower = line.to_lowercase();
        let may_have_secret = ["passw", "pwd", "initkey", "sslkeyp", "connect ", "://"]
            .iter()
            .any(|it| lower.contains(it))
            || lower.trim_start().starts_with("c ");
        if !may_have_secret && self.editor.add_history_entry(line).is_ok() {
            self.history.iter().for_each(|path| drop(self.editor.append_history(path)));
        }
    }
}
