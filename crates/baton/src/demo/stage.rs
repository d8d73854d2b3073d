//! The demo's processes and their directory.

use std::fs::{self, File};
use std::process::Stdio;
use std::time::Duration;

use baton_platform::children::{COPY_INPUT, ProcessGroup};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use super::{INPUT, OUTPUT, TOKENS};
use crate::failure::{Failure, Outcome};

const START_ATTEMPTS: u32 = 50;

pub struct Stage {
    group: ProcessGroup,
    broker: Option<Child>,
    workers: Vec<Child>,
    /// The same after a restart, so that the workers find the broker again.
    address: String,
    directory: TempDir,
}

impl Stage {
    pub fn new() -> Outcome<Self> {
        let directory = TempDir::with_prefix("baton-demo-");
        Ok(Self {
            directory: directory.map_err(Failure::cannot("make a temporary directory"))?,
            group: ProcessGroup::new().map_err(Failure::cannot("start a shell"))?,
            broker: None,
            workers: Vec::new(),
            address: "127.0.0.1:0".to_owned(),
        })
    }

    pub fn url(&self) -> String {
        format!("amqp://{}", self.address)
    }

    /// Starts the broker, after killing any that is running.
    pub async fn replace_broker(&mut self) -> Outcome {
        for _ in 0..START_ATTEMPTS {
            if let Some(broker) = &mut self.broker {
                broker.kill().await.map_err(Failure::cannot("kill the broker"))?;
            }
            let flags = ["serve", "--dev", "--http", "127.0.0.1:0", "--listen", &self.address];
            let broker = self.spawn(&flags, Stdio::piped(), "broker.log")?;
            let output = self.broker.insert(broker).stdout.take().expect("it is piped");
            let line = BufReader::new(output).lines().next_line().await.ok().flatten();
            if let Some((_, address)) = line.as_ref().and_then(|line| line.split_once("amqp://")) {
                self.address = address.to_owned();
                return Ok(());
            }
            // While it was down, an outgoing connection may have borrowed its port.
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        Err(self.failure("the broker did not start", "broker.log"))
    }

    pub fn add_worker(&mut self) -> Outcome {
        let url = self.url();
        let job = ["consume", INPUT, "--token", TOKENS, "--exec", COPY_INPUT, "--to", OUTPUT];
        let worker =
            self.spawn(&[&job[..], &["--url", &url]].concat(), Stdio::null(), "workers.log");
        self.workers.push(worker?);
        Ok(())
    }

    /// Kills the worker with this process id, or else the oldest, and starts another.
    pub async fn replace_worker(&mut self, id: Option<u32>) -> Outcome {
        let index = self.workers.iter().position(|worker| worker.id() == id).unwrap_or(0);
        self.workers[index].kill().await.map_err(Failure::cannot("kill a worker"))?;
        self.workers.remove(index);
        self.add_worker()
    }

    pub fn check_workers(&mut self) -> Outcome {
        match self.workers.iter_mut().all(|worker| matches!(worker.try_wait(), Ok(None))) {
            true => Ok(()),
            false => Err(self.failure("a worker ended by itself", "workers.log")),
        }
    }

    /// Waits for every process to die, so that none writes to the directory as it is removed.
    pub async fn clear(mut self) -> Outcome {
        for process in self.workers.iter_mut().chain(&mut self.broker) {
            let _ = process.kill().await;
        }
        self.directory.close().map_err(Failure::cannot("remove the temporary directory"))
    }

    fn spawn(&self, arguments: &[&str], output: Stdio, log: &str) -> Outcome<Child> {
        let spawn = || {
            let directory = self.directory.path();
            let log = File::options().create(true).append(true).open(directory.join(log))?;
            let mut command = Command::new(std::env::current_exe()?);
            command.args(arguments).current_dir(directory);
            for (name, _) in std::env::vars_os() {
                if name.as_encoded_bytes().starts_with(b"BATON_") {
                    command.env_remove(name);
                }
            }
            self.group.spawn(command.stdin(Stdio::null()).stdout(output).stderr(log))
        };
        spawn().map_err(Failure::cannot("start a process"))
    }

    fn failure(&self, what: &str, log: &str) -> Failure {
        let log = fs::read_to_string(self.directory.path().join(log)).unwrap_or_default();
        Failure::new(format_args!("{what}: {}", log.lines().last().unwrap_or("its log is empty")))
    }
}
