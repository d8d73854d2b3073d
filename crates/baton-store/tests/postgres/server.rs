//! A real PostgreSQL on loopback, in a temporary directory.

// The command line's tests use a part of this too.
#![allow(dead_code)]

use std::fs::{self, File, Permissions};
use std::net::TcpListener;
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, geteuid, kill_process};
use tempfile::TempDir;

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;
const PATIENCE: Duration = Duration::from_secs(60);
/// The user `baton` needs no password, and every other does.
const ACCESS: &str = "host all baton 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n";

pub struct Postgres {
    programs: PathBuf,
    directory: TempDir,
    /// The same after a restart.
    pub port: u16,
    /// For the next start, each as `name=value`.
    pub settings: Vec<String>,
    process: Option<Child>,
}

impl Postgres {
    pub fn running() -> Self {
        let mut postgres = Self::stopped();
        postgres.start();
        postgres
    }

    pub fn stopped() -> Self {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/postgres-bin");
        let programs = output_of(&mut Command::new(script)).into();
        let directory = tempfile::tempdir().unwrap();
        if geteuid().is_root() {
            chown(directory.path(), Some(NOBODY), Some(NOBODY)).unwrap();
        }
        let postgres = Self { programs, directory, port: 0, settings: Vec::new(), process: None };
        let options = ["--no-sync", "--no-locale", "--encoding=UTF8", "--username=baton", "data"];
        output_of(postgres.program("initdb").args(options));
        postgres.write("pg_hba.conf", ACCESS);
        postgres
    }

    /// Waits until it accepts clients.
    pub fn start(&mut self) {
        assert!(self.process.is_none(), "PostgreSQL is running");
        let (is_first, deadline) = (self.port == 0, Instant::now() + PATIENCE);
        loop {
            // It ends at once if another process has taken the port meanwhile.
            if self.process.as_mut().is_none_or(|it| it.try_wait().unwrap().is_some()) {
                if is_first {
                    let free = TcpListener::bind("127.0.0.1:0").unwrap();
                    self.port = free.local_addr().unwrap().port();
                }
                self.process = Some(self.spawn());
            }
            let status = fs::read_to_string(self.path("postmaster.pid")).unwrap_or_default();
            let pid = self.process.as_ref().unwrap().id().to_string();
            if status.lines().next() == Some(&pid) && status.trim_end().ends_with("ready") {
                return;
            }
            assert!(Instant::now() < deadline, "PostgreSQL did not start");
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    fn spawn(&self) -> Child {
        let log = File::options().create(true).append(true).open(self.log_path()).unwrap();
        let own = ["shared_buffers=16MB"];
        let settings = own.into_iter().chain(self.settings.iter().map(String::as_str));
        self.program("postgres")
            .args(["-D", "data", "-h", "127.0.0.1", "-k", "", "-p", &self.port.to_string()])
            .args(settings.flat_map(|setting| ["-c", setting]))
            .stdout(Stdio::null())
            .stderr(log)
            .spawn()
            .unwrap()
    }

    /// Ends it without a checkpoint, so that the next start has to recover.
    pub fn crash(&mut self) {
        self.end(Signal::QUIT);
    }

    pub fn stop(&mut self) {
        self.end(Signal::INT);
    }

    fn end(&mut self, signal: Signal) {
        if let Some(mut process) = self.process.take()
            && process.try_wait().unwrap().is_none()
        {
            kill_process(Pid::from_child(&process), signal).unwrap();
            process.wait().unwrap();
        }
    }

    pub fn url(&self) -> String {
        format!("postgresql://baton@127.0.0.1:{}/postgres", self.port)
    }

    /// The rows, a line each.
    pub fn sql(&self, statements: &str) -> String {
        output_of(self.program("psql").args(["-XAtq", "-c", statements, &self.url()]))
    }

    /// Puts a private file in its data directory, and gives the path.
    pub fn write(&self, name: &str, contents: &str) -> String {
        let path = self.path(name);
        fs::write(&path, contents).unwrap();
        fs::set_permissions(&path, Permissions::from_mode(0o600)).unwrap();
        if geteuid().is_root() {
            chown(&path, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        path.display().to_string()
    }

    fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join("data").join(name)
    }

    fn log_path(&self) -> PathBuf {
        self.directory.path().join("log")
    }

    fn program(&self, name: &str) -> Command {
        let mut command = Command::new(self.programs.join(name));
        command.current_dir(self.directory.path()).env_clear().stdin(Stdio::null());
        if geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.crash();
        if std::thread::panicking() {
            let log = fs::read_to_string(self.log_path()).unwrap_or_default();
            let tail = &log[log.floor_char_boundary(log.len().saturating_sub(4000))..];
            eprintln!("--- the end of PostgreSQL's log ---\n{tail}");
        }
    }
}

fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}
