//! Runs the user's command for one message.

use std::ffi::OsStr;
use std::io::{self, Cursor};
use std::process::Stdio;

use baton_client::{Download, Error, Message};
use baton_model::limits::MAX_MESSAGE_LENGTH;
use baton_platform::children::{self, ProcessGroup};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStdin, Command};

use crate::failure::{Failure, Outcome};
use crate::output::message::{body, properties, value_text};
use crate::progress::Progress;
use crate::spool::{SHORT_BYTES, Spool};

const PREFIX: &str = "BATON_MESSAGE_";
const TOKEN_DATA: &str = "BATON_TOKEN_DATA";
const FENCE: &str = "BATON_FENCE";
/// Well within what any system allows, so that no message can keep the command from starting.
const ENVIRONMENT_BYTES: usize = 64 << 10;

pub struct Invocation<'a> {
    pub command: &'a OsStr,
    pub queue: &'a str,
    pub message: &'a Message,
    pub token_data: Option<&'a str>,
}

/// What the command wrote.
pub enum Output {
    Short(Vec<u8>),
    Long(Spool),
}

impl Invocation<'_> {
    /// Gives the command's output, if it is captured, or why it failed. The outer failure is the
    /// worker's. Cancelling this kills the command and all that it started.
    pub async fn run(&self, body: &mut Download, captures: bool) -> Outcome<Outcome<Output>> {
        let mut shell = children::shell(self.command);
        shell.stdin(Stdio::piped());
        shell.stdout(if captures { Stdio::piped() } else { Stdio::inherit() });
        self.describe_message(&mut shell);

        // Declared first, so that it is dropped last: a command whose body breaks off is killed
        // before it can see the end of its input.
        let mut input;
        let group = ProcessGroup::new().map_err(cannot_run)?;
        let mut child = group.spawn(&mut shell).map_err(cannot_run)?;
        input = child.stdin.take();
        let verdict = tokio::select! {
            verdict = collect(&mut child) => verdict?,
            error = feed(&mut input, body) => Err(Failure::from(error).noting("The command was killed.")),
        };
        if verdict.is_ok() {
            group.release().await;
        }
        Ok(verdict)
    }

    fn describe_message(&self, shell: &mut Command) {
        // If another worker started this one, its message must not show through.
        for (name, _) in std::env::vars_os() {
            let is_of_a_message = name.as_encoded_bytes().starts_with(PREFIX.as_bytes());
            if is_of_a_message || name == TOKEN_DATA || name == FENCE {
                shell.env_remove(name);
            }
        }
        let mut room = ENVIRONMENT_BYTES;
        for (name, value) in self.variables() {
            match room.checked_sub(name.len() + value.len()).filter(|_| !value.contains('\0')) {
                Some(left) => {
                    room = left;
                    shell.env(name, value);
                }
                None => {
                    tracing::warn!(name: "BTN1120", "{name:.80} is left unset: it is too long or has a NUL")
                }
            }
        }
    }

    fn variables(&self) -> Vec<(String, String)> {
        let message = self.message;
        let standard = [
            ("QUEUE", Some(self.queue.to_owned())),
            ("PRIORITY", Some(message.priority().to_string())),
            ("PERSISTENT", Some(message.is_persistent().to_string())),
            ("DELIVERY_COUNT", Some(message.delivery_count().to_string())),
            ("ID", message.message_id().map(value_text)),
            ("CORRELATION_ID", message.correlation_id().map(value_text)),
            ("REPLY_TO", message.reply_to().map(str::to_owned)),
            ("GROUP", message.group().map(str::to_owned)),
        ];
        let mut variables: Vec<_> = (standard.into_iter())
            .filter_map(|(name, value)| Some((format!("{PREFIX}{name}"), value?)))
            .collect();
        // Ahead of whatever a producer can make long, so that it is never left out.
        let fence = message.fence().map(|fence| (FENCE.to_owned(), fence.to_string()));
        variables.splice(..0, fence);
        variables.extend(self.token_data.map(|data| (TOKEN_DATA.to_owned(), data.to_owned())));
        for (name, value) in message.properties() {
            let name = name.replace(|character: char| !character.is_ascii_alphanumeric(), "_");
            variables.push((format!("{PREFIX}PROPERTY_{name}"), value_text(value)));
        }
        variables.push((format!("{PREFIX}PROPERTIES"), properties(message).to_string()));
        variables
    }
}

fn cannot_run(error: io::Error) -> Failure {
    Failure::cannot("run the command")(error)
}

/// Ends only if the body breaks off. Otherwise the command's exit decides, whether or not it has
/// read the body.
async fn feed(input: &mut Option<ChildStdin>, download: &mut Download) -> Error {
    match (input.as_mut(), download.whole()) {
        (None, _) => {}
        (Some(pipe), Some(message)) => drop(pipe.write_all(&body(message)).await),
        (Some(pipe), None) => {
            let (progress, mut done) = (Progress::new("Getting"), 0);
            loop {
                match download.chunk().await {
                    Ok(Some(chunk)) if pipe.write_all(&chunk).await.is_ok() => done += chunk.len(),
                    Ok(_) => break,
                    Err(error) => return error,
                }
                progress.show(done as u64, download.expected_length());
            }
        }
    }
    *input = None;
    std::future::pending().await
}

async fn collect(child: &mut Child) -> Outcome<Outcome<Output>> {
    let mut output = Output::Short(Vec::new());
    if let Some(mut pipe) = child.stdout.take() {
        let mut start = Vec::new();
        (&mut pipe).take(SHORT_BYTES + 1).read_to_end(&mut start).await.map_err(cannot_run)?;
        output = if start.len() as u64 <= SHORT_BYTES {
            Output::Short(start)
        } else {
            // The input's bar has the line.
            let reader = Cursor::new(start).chain(pipe);
            Output::Long(Spool::of_reader(reader, Progress::hidden()).await?.map_err(cannot_run)?)
        };
    }
    if matches!(&output, Output::Long(spool) if spool.length > MAX_MESSAGE_LENGTH) {
        return Ok(Err(Failure::new("the command wrote more than the 512 MiB of a message")));
    }
    let status = child.wait().await.map_err(cannot_run)?;
    Ok(match status.success() {
        true => Ok(output),
        false => Err(Failure::new(format_args!("the command ended with {status}"))),
    })
}
