//! Runs `baton` and looks at what it did.

use std::fs::{self, File};
use std::io::{Seek, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

use crate::support::{BATON, Broker, wait_until};

/// `baton` with these words, untouched by the developer's own settings.
pub fn baton(words: &str) -> Command {
    let mut command = Command::new(BATON);
    for (name, _) in std::env::vars_os() {
        if name.as_encoded_bytes().starts_with(b"BATON_") {
            command.env_remove(name);
        }
    }
    command.args(words.split_whitespace()).stdin(Stdio::null());
    command
}

impl Broker {
    pub fn command(&self, words: &str) -> Command {
        let mut command = baton(words);
        command.env("BATON_URL", self.url());
        command
    }

    pub fn run(&self, words: &str) -> Ended {
        self.command(words).run()
    }

    pub fn ok(&self, words: &str) -> String {
        self.run(words).ok()
    }

    pub fn json(&self, words: &str) -> Value {
        serde_json::from_str(&self.ok(&format!("{words} --json"))).unwrap()
    }

    pub fn depth(&self, queue: &str) -> u64 {
        self.json(&format!("queue show {queue}"))["depth"].as_u64().unwrap()
    }

    pub fn feed(&self, words: &str, input: impl AsRef<[u8]>) -> Ended {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(input.as_ref()).unwrap();
        file.rewind().unwrap();
        self.command(words).stdin(file).run()
    }

    /// A path for a test's own file.
    pub fn scratch(&self, name: &str) -> PathBuf {
        self.data().with_file_name(name)
    }

    /// Starts `consume` with a command.
    pub fn worker(&self, words: &str, script: &str) -> Running {
        self.command(&format!("consume {words}")).args(["--exec", script]).start()
    }
}

pub trait Run {
    fn start(&mut self) -> Running;

    fn run(&mut self) -> Ended {
        self.start().wait()
    }
}

impl Run for Command {
    fn start(&mut self) -> Running {
        let directory = tempfile::tempdir().unwrap();
        let file = |name| File::create(directory.path().join(name)).unwrap();
        let process = self.stdout(file("out")).stderr(file("err")).spawn().unwrap();
        Running { process, directory }
    }
}

/// Killed when dropped.
pub struct Running {
    process: Child,
    directory: TempDir,
}

impl Running {
    pub fn id(&self) -> u32 {
        self.process.id()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.process), signal).unwrap();
    }

    pub fn stdout(&self) -> String {
        fs::read_to_string(self.directory.path().join("out")).unwrap()
    }

    pub fn stderr(&self) -> String {
        fs::read_to_string(self.directory.path().join("err")).unwrap()
    }

    pub fn await_output(&self, text: &str) {
        wait_until(&format!("it prints {text}"), || self.stdout().contains(text));
    }

    pub fn await_log(&self, text: &str) {
        wait_until(&format!("it logs {text}"), || self.stderr().contains(text));
    }

    pub fn wait(mut self) -> Ended {
        wait_until("the command ends", || self.process.try_wait().unwrap().is_some());
        let stdout = fs::read(self.directory.path().join("out")).unwrap();
        Ended { code: self.process.wait().unwrap().code(), stdout, stderr: self.stderr() }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
        if std::thread::panicking() {
            eprintln!("--- a command's log ---\n{}", self.stderr());
        }
    }
}

#[must_use]
pub struct Ended {
    pub code: Option<i32>,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Ended {
    #[track_caller]
    pub fn bytes(self) -> Vec<u8> {
        assert_eq!(self.code, Some(0), "{}", self.stderr);
        self.stdout
    }

    #[track_caller]
    pub fn ok(self) -> String {
        String::from_utf8(self.bytes()).unwrap()
    }

    /// It ended with this status, and said all of these.
    #[track_caller]
    pub fn ends(&self, code: i32, words: &[&str]) {
        assert_eq!(self.code, Some(code), "{}", self.stderr);
        assert_has(&self.stderr, words);
    }

    /// It ended with status 1, and one line that has all of these.
    #[track_caller]
    pub fn fails(&self, words: &[&str]) {
        self.ends(1, words);
        assert_eq!(self.stderr.lines().count(), 1, "{}", self.stderr);
    }
}

#[track_caller]
pub fn assert_has(text: &str, words: &[&str]) {
    for word in words {
        assert!(text.contains(word), "no `{word}` in: {text}");
    }
}

/// The numbers from 1, a line each.
pub fn numbers(count: u64) -> String {
    (1..=count).map(|number| format!("{number}\n")).collect()
}

/// A zombie counts as gone, since a container may have no one to reap it.
pub fn await_death(id: &str) {
    let path = format!("/proc/{}/stat", id.trim());
    wait_until("the process dies", || {
        !fs::read_to_string(&path).is_ok_and(|stat| !stat.contains(") Z "))
    });
}

/// Shell text that says `held`, then waits until the gate is opened.
pub struct Gate(PathBuf);

impl Gate {
    pub fn new(broker: &Broker) -> Self {
        Self(broker.scratch("gate"))
    }

    pub fn script(&self) -> String {
        format!("echo held; until [ -e '{}' ]; do sleep 0.01; done", self.0.display())
    }

    pub fn open(&self) {
        fs::write(&self.0, "").unwrap();
    }
}
