//! `baton service`, `baton process` and `baton listener`.

mod attributes;

use std::fmt::Display;

use baton_client::admin::{Admin, Settings};
use baton_client::{ReasonCode, Refusal};
use baton_model::admin::{AdminReply, AdminRequest, Entry, EntryKind, EntryState};
use baton_model::clock::wall_clock;
use clap::Subcommand;
use serde::Serialize;

use crate::attributes::Definition;
use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::output::{Table, elapsed, fields, tell, tell_deleted};

pub fn service_help() -> String {
    let example = "create TOKENS control=qmgr startcmd=baton startarg='token init TOKEN.Q'";
    attributes::help(EntryKind::Service, example)
}

pub fn process_help() -> String {
    attributes::help(EntryKind::Process, "create SHIP applicid=/opt/shop/ship envrdata='&'")
}

pub fn listener_help() -> String {
    attributes::help(EntryKind::Listener, "create MQ port=1414 control=qmgr")
}

#[derive(Subcommand)]
pub enum Defined {
    /// Define one
    Create(Definition<false>),
    /// Change some of its attributes
    Alter(Definition<true>),
    /// Delete one that is not running
    Delete { name: String },
    /// List them all
    List,
    /// Show its attributes
    Show { name: String },
}

#[derive(Subcommand)]
pub enum Startable {
    #[command(flatten)]
    Defined(Defined),
    /// Start it on the active instance
    Start { name: String },
    /// Stop it, and wait until it has
    Stop { name: String },
}

#[derive(Serialize)]
struct Report {
    name: String,
    attributes: Settings,
    /// Absent until it has been started.
    state: Option<EntryState>,
}

impl Report {
    fn value(&self, attribute: &str) -> &str {
        self.attributes.get(attribute).map_or("", String::as_str)
    }

    fn status(&self) -> String {
        let Some(state) = self.state.as_ref().filter(|state| state.running) else {
            return "stopped".to_owned();
        };
        let now = wall_clock();
        let pid = state.pid.map(|pid| format!(" as process {pid}"));
        let place = state.address.as_ref().map(|address| format!(" at {address}")).or(pid);
        let time = elapsed(now.saturating_sub(state.since));
        format!("running{} for {time}", place.unwrap_or_default())
    }

    fn problem(&self) -> Option<&Refusal> {
        self.state.as_ref()?.problem.as_ref()
    }
}

/// The commands for one kind of entry.
struct Entries {
    admin: Admin,
    kind: EntryKind,
}

impl Entries {
    async fn entry(&self, name: &str) -> Result<Option<Entry>, baton_client::Error> {
        let request = AdminRequest::EntryShow { kind: self.kind, name: name.to_owned() };
        match self.admin.request(&request).await {
            Ok(AdminReply::Entry(entry)) => Ok(Some(entry)),
            Err(error) if error.reason_code() != ReasonCode::UNKNOWN_OBJECT_NAME => Err(error),
            _ => Ok(None),
        }
    }

    async fn existing(&self, name: &str) -> Outcome<Entry> {
        let kind = self.kind;
        self.entry(name).await?.ok_or_else(|| {
            Refusal::new(ReasonCode::UNKNOWN_OBJECT_NAME, name, format!("no such {kind}"))
                .with_remedy(format!("See those that exist with `baton {kind} list`."))
                .into()
        })
    }

    async fn reports(&self, entries: Vec<Entry>) -> Outcome<Vec<Report>> {
        let request = AdminRequest::EntryStates { kind: self.kind };
        let AdminReply::States(states) = self.admin.request(&request).await? else {
            return Err(unexpected());
        };
        let report = |Entry { name, attributes, .. }| {
            let state = states.iter().find(|state| state.name == name).cloned();
            Report { name, attributes, state }
        };
        Ok(entries.into_iter().map(report).collect())
    }

    async fn report(&self, name: &str) -> Outcome<Report> {
        self.reports(vec![self.existing(name).await?]).await?.pop().ok_or_else(unexpected)
    }

    async fn put(&self, mut entry: Entry, changes: Vec<(String, String)>) -> Outcome {
        attributes::amend(self.kind, &mut entry.attributes, changes)?;
        Ok(self.admin.request(&AdminRequest::EntryPut { entry }).await.map(drop)?)
    }

    async fn obey(&self, command: Startable, context: &Context) -> Outcome {
        let kind = self.kind;
        let (done, name) = match command {
            Startable::Defined(Defined::Create(Definition { name, attributes })) => {
                if self.entry(&name).await?.is_some() {
                    let cause = format!("the {kind} exists");
                    return Err(Refusal::new(ReasonCode::OBJECT_ALREADY_EXISTS, name, cause)
                        .with_remedy(format!("Change it with `baton {kind} alter`."))
                        .into());
                }
                let entry = Entry { kind, name: name.clone(), attributes: Settings::new() };
                self.put(entry, attributes).await?;
                ("Created", name)
            }
            Startable::Defined(Defined::Alter(Definition { name, attributes })) => {
                self.put(self.existing(&name).await?, attributes).await?;
                ("Altered", name)
            }
            Startable::Start { name } => {
                self.admin.request(&AdminRequest::EntryStart { kind, name: name.clone() }).await?;
                ("Started", name)
            }
            Startable::Stop { name } => {
                self.admin.request(&AdminRequest::EntryStop { kind, name: name.clone() }).await?;
                ("Stopped", name)
            }
            Startable::Defined(Defined::Delete { name }) => {
                self.admin.request(&AdminRequest::EntryDelete { kind, name: name.clone() }).await?;
                return tell_deleted(context, kind.as_str(), &name);
            }
            Startable::Defined(Defined::List) => {
                let request = AdminRequest::EntryList { kind };
                let AdminReply::Entries(all) = self.admin.request(&request).await? else {
                    return Err(unexpected());
                };
                let reports = self.reports(all).await?;
                return context.print(&reports, || list(kind, &reports));
            }
            Startable::Defined(Defined::Show { name }) => {
                let report = self.report(&name).await?;
                return context.print(&report, || show(kind, &report));
            }
        };
        let report = self.report(&name).await?;
        tell(context, &report, &format!("{done} {kind}"), &name)?;
        if let Some(problem) = report.problem().filter(|_| done == "Stopped") {
            eprintln!("baton: {problem}");
        }
        Ok(())
    }
}

fn unexpected() -> Failure {
    Failure::new("the queue manager answered another command")
}

impl Startable {
    pub async fn run(self, kind: EntryKind, context: &Context) -> Outcome {
        context
            .with_client(async |client| {
                Entries { admin: client.admin(), kind }.obey(self, context).await
            })
            .await
    }
}

fn list(kind: EntryKind, reports: &[Report]) -> String {
    if kind == EntryKind::Process {
        let mut table = Table::new(["NAME", "APPLICID", "ENVRDATA"]);
        for it in reports {
            table.row([&it.name, &it.value("APPLICID"), &it.value("ENVRDATA")]);
        }
        return table.render();
    }
    let main = if kind == EntryKind::Service { "STARTCMD" } else { "PORT" };
    let mut table = Table::new(["NAME", main, "CONTROL", "STATE", "PROBLEM"]);
    for it in reports {
        let control = Some(it.value("CONTROL")).filter(|it| !it.is_empty()).unwrap_or("MANUAL");
        let problem = it.problem().map_or("", |problem| &problem.cause);
        table.row([&it.name, &it.value(main), &control, &it.status(), &problem]);
    }
    table.render()
}

fn show(kind: EntryKind, report: &Report) -> String {
    let status = report.status();
    let names = Vec::from_iter(report.attributes.keys().map(|name| name.to_lowercase()));
    let mut lines: Vec<(&str, &dyn Display)> = vec![("name", &report.name)];
    if kind != EntryKind::Process {
        lines.push(("state", &status));
    }
    lines.extend(report.problem().map(|problem| ("problem", problem as &dyn Display)));
    let values = report.attributes.values().map(|value| value as &dyn Display);
    lines.extend(names.iter().map(String::as_str).zip(values));
    fields(&lines)
}
