//! A real broker process on loopback, with a temporary data directory.

// Each test binary uses a different part of this.
#![allow(dead_code)]

pub mod group;

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

pub const BATON: &str = env!("CARGO_BIN_EXE_baton");
const PATIENCE: Duration = Duration::from_secs(30);

pub struct Broker {
    directory: TempDir,
    flags: Vec<String>,
    /// `HOST:PORT`, the same after a restart.
    pub address: String,
    process: Option<Child>,
}

impl Broker {
    pub fn dev() -> Self {
        Self::with_flags(&["--dev"])
    }

    pub fn with_flags(flags: &[&str]) -> Self {
        let mut broker = Self::unstarted(flags);
        broker.start();
        broker
    }

    pub fn unstarted(flags: &[&str]) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let flags = flags.iter().map(ToString::to_string).collect();
        Self { directory, flags, address: "127.0.0.1:0".into(), process: None }
    }

    /// For its next start.
    pub fn set_flags(&mut self, flags: &[&str]) {
        self.flags = flags.iter().map(ToString::to_string).collect();
    }

    pub fn is_running(&self) -> bool {
        self.process.is_some()
    }

    /// Starts it, and waits until it accepts clients.
    pub fn start(&mut self) {
        assert!(self.process.is_none(), "the broker is running");
        // While it was down, a client's outgoing connection may have borrowed its port.
        wait_until("the broker starts", || self.try_start());
    }

    fn try_start(&mut self) -> bool {
        let log = File::options().create(true).append(true).open(self.log_path()).unwrap();
        let mut process = Command::new(BATON)
            .args(["serve", "--http", "127.0.0.1:0", "--listen", &self.address, "--data"])
            .arg(self.data())
            .args(&self.flags)
            .stdout(Stdio::piped())
            .stderr(log)
            .spawn()
            .unwrap();
        let mut line = String::new();
        BufReader::new(process.stdout.take().unwrap()).read_line(&mut line).unwrap();
        let Some((_, address)) = line.trim().split_once("://") else {
            process.wait().unwrap();
            let log = self.log();
            assert!(log.lines().last().is_some_and(|last| last.contains("cannot listen")), "{log}");
            return false;
        };
        (self.address, self.process) = (address.to_owned(), Some(process));
        true
    }

    pub fn url(&self) -> String {
        format!("amqp://{}", self.address)
    }

    pub fn data(&self) -> PathBuf {
        self.directory.path().join("data")
    }

    fn log_path(&self) -> PathBuf {
        self.directory.path().join("log")
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.log_path()).unwrap_or_default()
    }

    /// A thread of its own writes the log, so a line may come after an answer, or never after a kill.
    pub fn await_log(&self, text: &str) {
        wait_until(&format!("the broker logs {text}"), || self.log().contains(text));
    }

    pub fn pid(&self) -> u32 {
        self.process.as_ref().expect("the broker is running").id()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_raw(self.pid().cast_signed()).unwrap(), signal).unwrap();
    }

    /// `kill -9`.
    pub fn kill(&mut self) {
        self.signal(Signal::KILL);
        self.wait();
    }

    pub fn kill_and_restart(&mut self) {
        self.kill();
        self.start();
    }

    /// Waits for it to end by itself.
    pub fn wait(&mut self) -> ExitStatus {
        let process = self.process.as_mut().expect("the broker is running");
        wait_until("the broker ends", || process.try_wait().unwrap().is_some());
        self.process.take().unwrap().wait().unwrap()
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        if let Some(mut process) = self.process.take() {
            let _ = process.kill().and_then(|()| process.wait());
        }
        if std::thread::panicking() {
            eprintln!("--- the broker's log ---\n{}", self.log());
        }
    }
}

/// Polls a condition, and fails the test if it does not come true.
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !condition() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}
