//! A session of `tibemsadmin`.

mod changing;
mod script;

use std::io::{self, Write};
use std::time::Instant;

use baton_model::admin::{AdminReply, AdminRequest};
use baton_model::refusal::Printable;
use baton_model::{ReasonCode, Refusal};

use super::command::{Command, Login};
use super::define::{Answer, Definer, Givers, explain, invalid};
use super::words::sets_secret;
use super::{help, show};
use crate::{Location, Manager, Report, Verdict};

/// A queue manager that a shell connects to, and may leave for another.
pub trait Server: Manager {
    /// Gives the name of what it has reached. What `login` leaves out comes from the flags.
    fn connect(&mut self, login: &Login) -> Result<String, Refusal>;
    fn disconnect(&mut self);
    fn is_connected(&self) -> bool;
    /// Who has logged in, if that is known.
    fn user(&mut self) -> Option<String>;
}

/// A server that no `connect` leads away from.
pub struct OneManager<'a>(pub &'a mut dyn Manager);

impl Manager for OneManager<'_> {
    fn ask(&mut self, request: AdminRequest) -> Result<AdminReply, Refusal> {
        self.0.ask(request)
    }
}

impl Server for OneManager<'_> {
    fn connect(&mut self, _: &Login) -> Result<String, Refusal> {
        Ok("this queue manager, whatever the command names".to_owned())
    }

    fn disconnect(&mut self) {}

    fn is_connected(&self) -> bool {
        true
    }

    fn user(&mut self) -> Option<String> {
        None
    }
}

/// Answers a command's questions.
pub trait Dialogue {
    /// "Are you sure?"
    fn confirm(&mut self) -> bool;
    /// `None` if there is nobody to ask.
    fn ask(&mut self, prompt: &str, is_secret: bool) -> Option<String>;
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// Prints `Command: …` before each result.
    pub echoes: bool,
    /// A script goes on after a command that fails.
    pub ignores_failures: bool,
    /// And after a line that is no command.
    pub ignores_syntax: bool,
    /// It is no failure to create what exists, or to delete what does not.
    pub is_repeatable: bool,
    /// A `connect` without a user asks for one.
    pub asks_login: bool,
    /// A script's next lines answer for a user or a password, as if they were typed.
    pub answers_prompts: bool,
}

/// How a command or a script ended, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ending {
    Done,
    Failed,
    BadSyntax,
    /// There is no queue manager to go on with.
    Disconnected,
}

pub struct Shell<'a> {
    server: &'a mut dyn Server,
    options: Options,
    out: &'a mut dyn Write,
    report: &'a mut Report,
    givers: Givers,
    reached: Option<String>,
    was_disconnected: bool,
    times: bool,
    has_exited: bool,
}

impl<'a> Shell<'a> {
    pub fn new(
        server: &'a mut dyn Server,
        options: Options,
        out: &'a mut dyn Write,
        report: &'a mut Report,
    ) -> Self {
        let (givers, reached) = (Givers::default(), None);
        Self {
            server,
            options,
            out,
            report,
            givers,
            reached,
            was_disconnected: false,
            times: false,
            has_exited: false,
        }
    }

    pub fn has_exited(&self) -> bool {
        self.has_exited
    }

    pub fn has_tried_to_connect(&self) -> bool {
        self.was_disconnected
    }

    pub fn prompt(&self) -> String {
        let reached = self.reached.as_deref().filter(|_| self.server.is_connected());
        format!("{}> ", Printable(reached.unwrap_or_default()))
    }

    /// Connects as the flags say.
    pub fn start(&mut self) -> io::Result<Ending> {
        let connected = self.connect(&Login::default());
        self.tell(&Location::default(), connected, Ending::Disconnected)
    }

    /// Carries out a line from a terminal.
    pub fn typed(&mut self, line: &str, dialogue: &mut dyn Dialogue) -> io::Result<Ending> {
        // Someone else may have changed them meanwhile.
        self.givers = Givers::default();
        self.line(&Location::default(), line, dialogue)
    }

    fn line(
        &mut self,
        at: &Location,
        line: &str,
        dialogue: &mut dyn Dialogue,
    ) -> io::Result<Ending> {
        let Some(parsed) = Command::parse(line).transpose() else { return Ok(Ending::Done) };
        let stays = |it: &Command| {
            matches!(
                it,
                Command::Connect(_) | Command::Disconnect | Command::Help(_) | Command::Exit
            ) || matches!(it, Command::Echo(_) | Command::Time(_))
        };
        if parsed.as_ref().is_ok_and(|it| !stays(it)) && !self.server.is_connected() {
            let connected = match self.was_disconnected {
                true => Err(invalid("Not connected to the server; use connect")),
                false => self.connect(&Login::default()),
            };
            if self.tell(at, connected, Ending::Disconnected)? != Ending::Done {
                return Ok(Ending::Disconnected);
            }
        }
        if self.options.echoes {
            writeln!(self.out, "Command: {}", Printable(&without_secrets(line)))?;
        }
        let command = match parsed {
            Ok(command) => command,
            Err(cause) => {
                return self.tell(
                    at,
                    Err(invalid(format!("Syntax error: {cause}"))),
                    Ending::BadSyntax,
                );
            }
        };
        let (known, began) = (self.report.findings().len(), Instant::now());
        let answer = self.execute(at, &command, dialogue);
        let news = self.report.findings()[known..].iter().filter(|it| it.verdict != Verdict::Works);
        let notes: String = news.map(|it| format!("Note: {}\n", Printable(&it.text))).collect();
        let failure =
            if self.server.is_connected() { Ending::Failed } else { Ending::Disconnected };
        let ending = self.tell(at, answer, failure)?;
        self.out.write_all(notes.as_bytes())?;
        if self.times {
            writeln!(self.out, "Time: {:.3} seconds", began.elapsed().as_secs_f64())?;
        }
        self.out.flush().map(|()| ending)
    }

    fn tell(
        &mut self,
        at: &Location,
        answer: Answer<String>,
        failure: Ending,
    ) -> io::Result<Ending> {
        let refusal = match answer {
            Ok(text) if text.is_empty() => return Ok(Ending::Done),
            Ok(text) => return writeln!(self.out, "{}", text.trim_end()).map(|()| Ending::Done),
            Err(refusal) => explain(&refusal),
        };
        match at.file.is_empty() {
            true => writeln!(self.out, "Error: {refusal}")?,
            false => writeln!(self.out, "Error: {refusal} ({at})")?,
        }
        self.report.note(Verdict::Error, at, "", refusal);
        Ok(failure)
    }

    fn connect(&mut self, login: &Login) -> Answer<String> {
        self.givers = Givers::default();
        self.server.disconnect();
        // After a failure, later commands must not go to some other server.
        self.was_disconnected = true;
        let reached = self.server.connect(login).map_err(|refusal| {
            let is_local = refusal.code == ReasonCode::OPTIONS_ERROR;
            let cause = if is_local { explain(&refusal) } else { refusal.to_string() };
            invalid(format!("Failed to connect to the server. {cause}"))
        });
        let reached = self.reached.insert(reached?);
        Ok(format!("Connected to: {}", Printable(reached)))
    }

    fn execute(
        &mut self,
        at: &Location,
        command: &Command,
        dialogue: &mut dyn Dialogue,
    ) -> Answer<String> {
        match command {
            Command::Connect(login) => {
                let mut login = login.clone();
                if login.user.is_none() && self.options.asks_login {
                    login.user =
                        dialogue.ask("Login name (admin): ", false).filter(|it| !it.is_empty());
                    login.password = dialogue.ask("Password: ", true).filter(|it| !it.is_empty());
                } else if login.user.is_some() && login.password.is_none() {
                    login.password = dialogue.ask("Password: ", true);
                }
                return self.connect(&login);
            }
            Command::Disconnect => {
                self.server.disconnect();
                self.was_disconnected = true;
            }
            Command::Echo(is_on) => self.options.echoes = *is_on,
            Command::Time(is_on) => self.times = *is_on,
            Command::Exit => {
                self.has_exited = true;
                return Ok("bye".to_owned());
            }
            Command::Help(verb) => return Ok(help::forms(verb.as_deref())),
            Command::WhoAmI => {
                let user = self.server.user().unwrap_or("<unknown>".to_owned());
                return Ok(Printable(&user).to_string());
            }
            Command::Show { subject, arguments } => {
                return show::show(self.server, subject, arguments);
            }
            _ => return self.change(at, command, dialogue),
        }
        Ok(String::new())
    }

    fn change(
        &mut self,
        at: &Location,
        command: &Command,
        dialogue: &mut dyn Dialogue,
    ) -> Answer<String> {
        let mut definer = Definer::new(self.server, &mut self.givers, false);
        let already_so = match command {
            Command::Delete(_) | Command::DeleteBridge(_) => ReasonCode::UNKNOWN_OBJECT_NAME,
            _ => ReasonCode::OBJECT_ALREADY_EXISTS,
        };
        let said = match changing::carry_out(&mut definer, command, dialogue) {
            Err(refusal) if refusal.code == already_so && self.options.is_repeatable => {
                format!("Nothing to do for '{}': {}", refusal.object, refusal.cause)
            }
            said => {
                let said = said?;
                definer.succeed(self.report, at);
                said
            }
        };
        Ok(Printable(&said).to_string())
    }
}

/// The line up to where a password might begin.
fn without_secrets(line: &str) -> String {
    let words: Vec<_> = line.split_whitespace().collect();
    let lower: Vec<_> = words.iter().map(|word| word.to_lowercase()).collect();
    let is_secret = |at: &usize| match words.get(at + 1).filter(|next| next.starts_with('=')) {
        Some(_) => sets_secret(&format!("{}=", words[*at])),
        None => sets_secret(words[*at]),
    };
    let first = (0..words.len()).find(is_secret).unwrap_or(usize::MAX);
    let shown = match lower.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["set", "password", ..] => 3,
        ["create", "user", ..] if Command::parse(line).is_err() => first.min(3),
        ["connect" | "c", ..] => first.min(3),
        _ => first,
    };
    match words.get(..shown).filter(|_| shown < words.len()) {
        Some(shown) => format!("{} ***", shown.join(" ")),
        None => line.trim().replace('\t', " "),
    }
}
