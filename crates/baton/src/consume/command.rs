//! Runs the user's command for one message.

use std::ffi::OsStr;
use std::io;
use std::process::Stdio;

use baton_client::Message;
use baton_model::limits::MAX_MESSAGE_LENGTH;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStdin, Command};

use crate::failure::{Failure, Outcome};
use crate::output::message::{body, properties, value_text};
use crate::process_group::ProcessGroup;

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

impl Invocation<'_> {
    /// Gives the command's output, if it is captured, or why it failed.
    /// Cancelling this kills the command and all that it started.
    pub async fn run(&self, captures: bool) -> io::Result<Outcome<Vec<u8>>> {
        let mut shell = Command::new("/bin/sh");
        shell.arg("-c").arg(self.command).stdin(Stdio::piped());
        shell.stdout(if captures { Stdio::piped() } else { Stdio::inherit() });
        self.describe_message(&mut shell);

        let group = ProcessGroup::new()?;
        let mut child = group.spawn(&mut shell)?;
        let (input, body) = (child.stdin.take(), body(self.message));
        let verdict = tokio::select! {
            verdict = collect(&mut child) => verdict?,
            never = feed(input, &body) => match never {},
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
                None => tracing::warn!("{name:.80} is left unset: it is too long or has a NUL"),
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

/// Never ends: only the command's exit does, whether or not it has read the body.
async fn feed(input: Option<ChildStdin>, body: &[u8]) -> std::convert::Infallible {
    if let Some(mut input) = input {
        let _ = input.write_all(body).await;
    }
    std::future::pending().await
}

async fn collect(child: &mut Child) -> io::Result<Outcome<Vec<u8>>> {
    let mut output = Vec::new();
    if let Some(pipe) = child.stdout.take() {
        pipe.take(MAX_MESSAGE_LENGTH + 1).read_to_end(&mut output).await?;
    }
    if output.len() as u64 > MAX_MESSAGE_LENGTH {
        return Ok(Err(Failure::new("the command wrote more than the 512 MiB of a message")));
    }
    let status = child.wait().await?;
    Ok(match status.success() {
        true => Ok(output),
        false => Err(Failure::new(format_args!("the command ended with {status}"))),
    })
}
