//! `baton trigger-monitor`: MQ's runmqtrm, without its shell.

use std::path::PathBuf;

use baton_client::admin::NO_ATTRIBUTES;
use baton_client::{Client, Consumer, Error, Message, ReasonCode, Refusal, Value};
use baton_model::refusal::Printable;
use baton_platform::children::ProcessGroup;
use baton_server::programs::{Directions, Programs, trigger, words};
use clap::Args;
use tokio::process::Child;
use tokio::task::JoinSet;

use crate::consume::{connect, persist};
use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::signals::Signals;

const DEFAULT_QUEUE: &str = "SYSTEM.DEFAULT.INITIATION.QUEUE";
const MAX_RUNNING: usize = 64;

/// After its identifier and version. MQTMC2's ApplType is always blank.
const MQTMC2: [(&str, usize); 8] = [
    (trigger::QUEUE, 48),
    (trigger::PROCESS, 48),
    (trigger::DATA, 64),
    ("", 4),
    (trigger::APPLICATION, 256),
    (trigger::ENVIRONMENT_DATA, 128),
    (trigger::USER_DATA, 128),
    (trigger::MANAGER, 48),
];

const VARIABLES: [(&str, &str); 4] = [
    ("BATON_TRIGGER_QUEUE", trigger::QUEUE),
    ("BATON_TRIGGER_PROCESS", trigger::PROCESS),
    ("BATON_TRIGGER_DATA", trigger::DATA),
    ("BATON_TRIGGER_USER_DATA", trigger::USER_DATA),
];

#[derive(Args)]
#[command(
    after_help = "For each trigger message it runs the process's APPLICID, with an MQTMC2 and \
then ENVRDATA as arguments, and waits for it unless ENVRDATA ends with &. There is no shell, and only \
what [[programs.trigger]] allows is run. Any other message is dead-lettered.

Example:
  baton process create SHIP applicid=/opt/shop/ship
  baton queue create ORDERS trigger=true process=SHIP initiation_queue=SYSTEM.DEFAULT.INITIATION.QUEUE
  baton trigger-monitor --config baton.toml"
)]
pub struct TriggerMonitor {
    /// The initiation queue
    #[arg(long, short, default_value = DEFAULT_QUEUE)]
    queue: String,
    /// The baton.toml that lists the programs which this host allows
    #[arg(long, env = "BATON_CONFIG", value_name = "FILE")]
    config: PathBuf,
}

struct Launcher {
    programs: Programs,
    directions: Directions,
    group: ProcessGroup,
    running: JoinSet<()>,
}

impl TriggerMonitor {
    pub async fn run(self, context: &Context) -> Outcome {
        let programs = Programs::read(&self.config).map_err(Failure::usage)?;
        if !programs.allows_triggers() {
            return Err(Failure::usage(format_args!(
                "{} has no [[programs.trigger]], so every trigger would be dead-lettered",
                self.config.display()
            )));
        }
        let log = tracing_subscriber::fmt().with_writer(std::io::stderr).with_target(false);
        log.log_internal_errors(false).init();
        let mut signals = Signals::catch()?;
        let client = tokio::select! {
            client = connect(context.builder()?) => client?,
            () = signals.next() => return Ok(()),
        };
        let group = ProcessGroup::new().map_err(Failure::cannot("start a process group"))?;
        let directions = context.target.directions();
        let mut launcher = Launcher { programs, directions, group, running: JoinSet::new() };
        let outcome = tokio::select! {
            outcome = self.watch(&client, &mut launcher) => outcome,
            () = signals.next() => Ok(()),
        };
        launcher.group.terminate();
        let ending = async { tokio::join!(client.close(), launcher.running.join_all()) };
        let ending = tokio::time::timeout(launcher.programs.stop_timeout, ending);
        tokio::select! { _ = ending => {}, () = signals.next() => {} }
        outcome
    }

    async fn open(&self, client: &Client) -> Result<Consumer, Error> {
        match client.consumer(&self.queue).await {
            Err(error)
                if error.reason_code() == ReasonCode::UNKNOWN_OBJECT_NAME
                    && self.queue == DEFAULT_QUEUE =>
            {
                // If it cannot be made, it is found missing again.
                let _ = client.admin().queue_create(DEFAULT_QUEUE, NO_ATTRIBUTES).await;
                client.consumer(&self.queue).await
            }
            opened => opened,
        }
    }

    async fn watch(&self, client: &Client, launcher: &mut Launcher) -> Outcome {
        let consumer = persist(client, async || self.open(client).await).await?;
        tracing::info!(name: "BTN1130", "waiting for trigger messages on {}", Printable(&self.queue));
        loop {
            let delivery = persist(client, async || consumer.next().await).await?;
            match launcher.launch(&delivery) {
                Ok((child, in_background)) => {
                    launcher
                        .attend(child, field(&delivery.ack(), trigger::QUEUE), in_background)
                        .await;
                }
                Err(refusal) => {
                    tracing::warn!(name: "BTN1131", "dead-lettered a trigger message: {refusal}");
                    delivery.reject(refusal.to_string());
                }
            }
        }
    }
}

fn field<'a>(message: &'a Message, name: &str) -> &'a str {
    message.property(name).and_then(Value::as_str).filter(|_| !name.is_empty()).unwrap_or_default()
}

/// A value that does not fit is left out: a part of a name could be another's name.
fn mqtmc2(message: &Message) -> String {
    MQTMC2.iter().fold("TMC    2".to_owned(), |text, &(name, width)| {
        let value = Some(field(message, name)).filter(|it| it.len() <= width).unwrap_or_default();
        text + value + &" ".repeat(width - value.len())
    })
}

impl Launcher {
    /// Also says whether the program is to run in the background.
    fn launch(&self, message: &Message) -> Result<(Child, bool), Refusal> {
        let wrong = |cause| {
            Refusal::new(ReasonCode::FORMAT_ERROR, field(message, trigger::PROCESS), cause)
                .with_remedy("Check the process, and who puts on the initiation queue.")
        };
        if MQTMC2.iter().any(|(name, _)| field(message, name).contains(char::is_control)) {
            return Err(wrong("the trigger message has a control character"));
        }
        let first = words("APPLICID", field(message, trigger::APPLICATION))?;
        let Some((program, before)) = first.split_first() else {
            return Err(wrong("it is no trigger message, or its process has no APPLICID"));
        };
        let rest = field(message, trigger::ENVIRONMENT_DATA).trim_end();
        let after = words("ENVRDATA", rest.strip_suffix('&').unwrap_or(rest))?;
        let allowed = self.programs.for_trigger(program, before, &after)?;
        let mut command = allowed.command(&self.directions);
        command.args(before).args(allowed.takes_mqtmc2().then(|| mqtmc2(message))).args(after);
        command.envs(VARIABLES.map(|(variable, name)| (variable, field(message, name))));
        let child = self.group.spawn(&mut command).map_err(|error| allowed.cannot_start(error))?;
        Ok((child, rest.ends_with('&')))
    }

    /// Returns when the next program may be started.
    async fn attend(&mut self, mut child: Child, queue: &str, in_background: bool) {
        let (pid, queue) = (child.id().unwrap_or_default(), format!("{queue:.256}"));
        let what = format!("process {pid} for {}", Printable(&queue));
        tracing::info!(name: "BTN1132", "started {what}");
        let task = self.running.spawn(async move {
            match child.wait().await {
                Ok(status) if status.success() => {
                    tracing::info!(name: "BTN1133", "{what} has ended")
                }
                Ok(status) => tracing::warn!(name: "BTN1134", "{what} ended with {status}"),
                Err(error) => tracing::warn!(name: "BTN1135", "cannot wait for {what}: {error}"),
            }
        });
        while (!in_background && !task.is_finished()) || self.running.len() >= MAX_RUNNING {
            self.running.join_next().await;
        }
    }
}
