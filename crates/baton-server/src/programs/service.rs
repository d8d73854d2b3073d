//! One service's processes. It has a task of its own, so a slow stop holds up no other.

use std::io;
use std::process::ExitStatus;
use std::sync::Arc;

use baton_engine::Errand;
use baton_model::admin::{AdminReply, Entry, EntryKind, EntryState};
use baton_model::clock::wall_clock;
use baton_model::refusal::Printable;
use baton_model::{ReasonCode, Refusal};
use baton_platform::children::ProcessGroup;
use tokio::process::Child;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::arguments::{SERVER_PID, words};
use super::{Site, has_value, output, value};
use crate::hub::Hub;

/// Of a service with SERVTYPE(COMMAND).
const MAX_PROCESSES: usize = 64;

pub struct Service {
    hub: Arc<Hub>,
    site: Arc<Site>,
    state: EntryState,
    /// It lasts until a stop, since a command may leave a daemon behind.
    group: Option<ProcessGroup>,
    processes: JoinSet<io::Result<ExitStatus>>,
}

fn is_server(entry: &Entry) -> bool {
    has_value(entry, "SERVTYPE", "SERVER")
}

fn failure(name: &str, what: &str, exit: io::Result<ExitStatus>) -> Option<Refusal> {
    let how = match exit {
        Ok(status) if status.success() => return None,
        Ok(status) => status.to_string(),
        Err(error) => error.to_string(),
    };
    let refusal =
        Refusal::new(ReasonCode::RESOURCE_PROBLEM, name, format!("{what} ended with {how}"));
    Some(refusal.with_remedy("Give it a STDERR, and look there."))
}

impl Service {
    pub fn new(hub: Arc<Hub>, site: Arc<Site>, name: String) -> Self {
        let (running, pid, address, problem) = Default::default();
        let state = EntryState { name, running, pid, address, since: wall_clock(), problem };
        Self { hub, site, state, group: None, processes: JoinSet::new() }
    }

    /// An order without an errand is a start that nobody waits for. The end of orders is a stop.
    pub async fn run(mut self, mut orders: mpsc::UnboundedReceiver<Option<Errand>>) {
        loop {
            tokio::select! {
                biased;
                Some(Ok(exit)) = self.processes.join_next() => {
                    self.report(failure(&self.state.name, "its program", exit));
                }
                order = orders.recv() => match order {
                    Some(errand) => self.obey(errand).await,
                    None => break,
                },
            }
        }
        if self.group.is_some() {
            let entry = self.entry().ok().filter(|entry| has_value(entry, "CONTROL", "QMGR"));
            // It is in the log, and nobody is waiting to hear.
            let _ = self.stop(entry).await;
        }
    }

    fn entry(&self) -> Result<Entry, Refusal> {
        self.hub.ask(|engine| engine.entry(EntryKind::Service, &self.state.name))
    }

    async fn obey(&mut self, errand: Option<Errand>) {
        let outcome = match (self.entry(), errand.as_ref().is_none_or(Errand::starts)) {
            (Err(deleted), _) => Err(deleted),
            (Ok(entry), true) => self.start(&entry),
            (Ok(entry), false) => self.stop(Some(entry)).await,
        };
        if let Some(errand) = errand {
            self.hub.with_engine(|engine, _| {
                engine.finish_errand(errand, outcome.map(|()| AdminReply::Done))
            });
        }
    }

    fn report(&mut self, problem: Option<Refusal>) {
        let (state, running) = (&mut self.state, !self.processes.is_empty());
        let name = Printable(&state.name);
        match (&problem, state.pid) {
            (Some(problem), _) => tracing::warn!(name: "BTN0606", "service {name}: {problem}"),
            _ if state.running == running => {}
            (None, Some(pid)) if running => {
                tracing::info!(name: "BTN0604", "service {name} runs as process {pid}")
            }
            (None, _) => tracing::info!(name: "BTN0605", "service {name} has ended"),
        }
        if state.running != running {
            state.since = wall_clock();
        }
        (state.running, state.problem) = (running, problem);
        state.pid.take_if(|_| !running);
        self.hub.with_engine(|engine, _| engine.set_entry_state(EntryKind::Service, state.clone()));
    }

    fn start(&mut self, entry: &Entry) -> Result<(), Refusal> {
        if is_server(entry) && !self.processes.is_empty() {
            return Ok(());
        } else if self.processes.len() >= MAX_PROCESSES {
            let cause = format!("it has {MAX_PROCESSES} processes already");
            return Err(Refusal::new(ReasonCode::OBJECT_IN_USE, &entry.name, cause)
                .with_remedy("Wait for one to end, or stop the service."));
        }
        let started = self.spawn(entry, ["STARTCMD", "STARTARG"], None).map(|mut child| {
            self.state.pid = child.id();
            self.processes.spawn(async move { child.wait().await });
        });
        self.report(started.clone().err());
        started
    }

    /// Runs the STOPCMD of `entry`, and then ends by signals whatever is left.
    async fn stop(&mut self, entry: Option<Entry>) -> Result<(), Refusal> {
        let patience = self.site.programs.stop_timeout;
        let entry = entry.filter(|entry| {
            !value(entry, "STOPCMD").is_empty() && (self.state.running || !is_server(entry))
        });
        let (mut outcome, mut problem) = (Ok(()), None);
        if let Some(entry) = &entry {
            let pid = self.state.pid.filter(|_| is_server(entry));
            match self.spawn(entry, ["STOPCMD", "STOPARG"], pid) {
                Ok(mut child) => {
                    let obeyed = async {
                        problem = failure(&entry.name, "its STOPCMD", child.wait().await);
                        while problem.is_none() && self.processes.join_next().await.is_some() {}
                    };
                    let _ = timeout(patience, obeyed).await;
                }
                Err(refusal) => {
                    let cause = format!("{}, so the service was ended by a signal", refusal.cause);
                    outcome = Err(Refusal { cause, ..refusal });
                }
            }
        }
        if let Some(group) = self.group.take() {
            group.terminate();
            let _ = timeout(patience, self.all_ended()).await;
        }
        // One that has left its group is out of reach.
        let _ = timeout(patience, self.all_ended()).await;
        self.processes = JoinSet::new();
        self.report(outcome.clone().err().or(problem));
        outcome
    }

    async fn all_ended(&mut self) {
        while self.processes.join_next().await.is_some() {}
    }

    fn spawn(
        &mut self,
        entry: &Entry,
        [program, arguments]: [&str; 2],
        server: Option<u32>,
    ) -> Result<Child, Refusal> {
        let Site { programs, inserts, directions, .. } = &*self.site;
        let mut inserts = inserts.clone();
        inserts.0.extend(server.map(|pid| (SERVER_PID, pid.to_string())));
        let wrong = |cause: String| {
            Refusal::new(ReasonCode::OPTIONS_ERROR, &entry.name, cause)
                .with_remedy("Change it with `baton service alter`.")
        };
        if value(entry, program).is_empty() {
            return Err(wrong(format!("it has no {program}")));
        } else if server.is_none() && value(entry, arguments).contains(SERVER_PID) {
            return Err(wrong(format!("only the STOPARG of a running server has {SERVER_PID}")));
        }
        let expanded = |attribute| inserts.expand(value(entry, attribute));
        // Split first, so that an insert with a blank stays one argument.
        let arguments = words(arguments, value(entry, arguments))?;
        let arguments = Vec::from_iter(arguments.iter().map(|word| inserts.expand(word)));
        let allowed = programs.for_service(&expanded(program), &arguments, &inserts)?;
        let mut command = allowed.command(directions);
        command.args(arguments).stdout(output::open(&programs.output, &expanded("STDOUT"))?);
        command.stderr(output::open(&programs.output, &expanded("STDERR"))?);
        let group = self.group.take().map_or_else(ProcessGroup::new, Ok);
        let child = group.and_then(|group| self.group.insert(group).spawn(&mut command));
        child.map_err(|error| allowed.cannot_start(error))
    }
}
