//! `--init`: scripts that run whenever this instance becomes active, before any client is let in.

mod guard;
mod line;
mod script;

use std::sync::Arc;

use baton_compat::{Finding, Manager, Report, Verdict, ask};
use baton_engine::Rehearsal;
use baton_model::Refusal;
use baton_model::admin::{AdminReply, AdminRequest, Definitions};
use baton_model::clock::wall_clock;
use guard::Guard;
use line::Line;
use script::Script;

use crate::board::attend;
use crate::stores::Stores;
use crate::{Config, ServerError};

const ERRORS_LOGGED: usize = 10;

#[derive(Clone, Copy, PartialEq)]
pub enum Occasion {
    Start,
    /// Clients are waiting, so a script's error must not turn a failover into an outage.
    Takeover,
}

pub struct Init {
    scripts: Vec<Script>,
}

impl Init {
    pub fn read(config: &Config) -> Result<Option<Arc<Self>>, ServerError> {
        let Some(path) = &config.init else { return Ok(None) };
        let scripts = Script::read_all(path)?;
        // Or a standby would learn of a misspelt word only when it was needed.
        if config.sharing.standby || config.group.is_some() {
            let errors = Vec::from_iter(scripts.iter().flat_map(Script::syntax_errors));
            check(&errors, "nothing was applied")?;
        }
        Ok(Some(Arc::new(Self { scripts })))
    }

    /// After an error the engine has stopped.
    pub async fn run(
        self: Arc<Self>,
        stores: &mut Stores,
        occasion: Occasion,
    ) -> Result<(), ServerError> {
        let (mut line, _hang_up) = Line::open(stores.hub.clone());
        let applying = tokio::task::spawn_blocking(move || self.apply(&mut line, occasion));
        let applied = tokio::select! {
            applied = applying => applied.map_err(ServerError::system("apply --init"))?,
            ended = attend(stores) => return ended,
        };
        if applied.is_err() {
            stores.hub.with_engine(|engine, now| engine.stop(true, None, now));
            attend(stores).await?;
        }
        applied
    }

    fn apply(&self, line: &mut Line, occasion: Occasion) -> Result<(), ServerError> {
        let before = definitions(line)?;
        let mut new = Rehearsal::of(Definitions { commands: Vec::new(), ..before.clone() }, 0);
        // A group's first election is no failover.
        let is_new = definitions(&mut |request| new.ask(request))? == before;
        let Err(error) = self.rehearse_and_apply(line, before) else { return Ok(()) };
        // Only a queue manager that has started can be emptied.
        let is_full = ask!(line, AdminRequest::Status, AdminReply::Status(it) => it.disk_full);
        if (occasion == Occasion::Takeover && !is_new) || is_full == Ok(true) {
            tracing::error!(name: "BTN0024", "{error}; going on all the same");
            return Ok(());
        }
        Err(error)
    }

    fn rehearse_and_apply(&self, line: &mut Line, before: Definitions) -> Result<(), ServerError> {
        let mut rehearsal = Rehearsal::of(before, wall_clock());
        let mut likeness = |request| rehearsal.ask(request);
        let errors = self.run_on(&mut Guard::new(&mut likeness, true), &mut Report::default());
        check(&errors, "nothing was applied")?;

        let (mut guard, mut report) = (Guard::new(line, false), Report::default());
        let errors = self.run_on(&mut guard, &mut report);
        // They are carried out once clients are let in, and each logs its own failure.
        guard.put_off.into_iter().for_each(|request| line.send(request));
        let is_news = |it: &&Finding| ![Verdict::Works, Verdict::Error].contains(&it.verdict);
        for finding in report.findings().iter().filter(is_news) {
            tracing::warn!(name: "BTN0022", "--init: {}: {finding}", finding.verdict.title());
        }
        check(&errors, "the rest was applied")?;
        match report.of(Verdict::Error).count() {
            0 => tracing::info!(name: "BTN0020", "--init has been applied"),
            count => tracing::info!(
                name: "BTN0021",
                "--init has been applied, but for {count} commands that had nothing to do; \
                 without REPLACE, a DEFINE changes nothing that exists"
            ),
        }
        Ok(())
    }

    fn run_on(&self, guard: &mut Guard<'_>, report: &mut Report) -> Vec<String> {
        self.scripts.iter().flat_map(|script| script.run(guard, report)).collect()
    }
}

fn definitions(manager: &mut dyn Manager) -> Result<Definitions, ServerError> {
    ask!(manager, AdminRequest::Definitions, AdminReply::Definitions(all) => all)
        .map_err(ServerError::system::<Refusal>("read the definitions for --init"))
}

fn check(errors: &[String], outcome: &'static str) -> Result<(), ServerError> {
    let Some((first, others)) = errors.split_first() else { return Ok(()) };
    others
        .iter()
        .take(ERRORS_LOGGED)
        .for_each(|error| tracing::error!(name: "BTN0023", "--init: {error}"));
    let more = match others.len() {
        0 => String::new(),
        count => format!(" (and {count} more)"),
    };
    Err(ServerError::Init { outcome, cause: format!("{first}{more}") })
}
