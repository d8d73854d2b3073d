//! Counting and showing what goes wrong while the session goes on.

use std::collections::HashMap;
use std::time::Duration;

use baton_model::refusal::Printable;
use baton_model::{ReasonCode, Refusal};
use baton_rendezvous::{Advisory, Trouble};
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::gateways::Agent;

/// Showing a problem also logs it, and a publisher can cause any number.
const SHOWING_INTERVAL: Duration = Duration::from_secs(1);
const WHERE_TO_LOOK: &str = "Find it on the backout queue or the dead-letter queue.";

pub struct Troubles<'a> {
    agent: &'a Agent,
    /// By the kind of trouble.
    shown_at: Mutex<HashMap<&'static str, Instant>>,
    shown: Mutex<Option<Refusal>>,
}

impl<'a> Troubles<'a> {
    pub fn new(agent: &'a Agent) -> Self {
        Self { agent, shown_at: Mutex::default(), shown: Mutex::default() }
    }

    /// That clears the problem, so any that this attempt has had is shown again.
    pub fn begin_running(&self, misnamed: Vec<Refusal>) {
        self.agent.running();
        let earlier = self.shown.lock().take();
        earlier.into_iter().chain(misnamed).for_each(|problem| self.show(problem));
    }

    /// It stays until another takes its place.
    pub fn show(&self, mut problem: Refusal) {
        problem.object = Printable(&problem.object).to_string();
        problem.cause = Printable(&problem.cause).to_string();
        *self.shown.lock() = Some(problem.clone());
        self.agent.note(Some(problem));
    }

    /// Ends the problem that is shown, if it is about this object.
    pub fn clear(&self, object: &str) {
        if self.shown.lock().take_if(|problem| problem.object == object).is_some() {
            self.agent.note(None);
        }
    }

    fn show_sparingly(&self, what: &'static str, problem: Refusal) {
        let (now, mut shown_at) = (Instant::now(), self.shown_at.lock());
        if shown_at.get(what).is_none_or(|then| now - *then >= SHOWING_INTERVAL) {
            shown_at.insert(what, now);
            self.show(problem);
        }
    }

    fn count(&self, what: &'static str, problem: Refusal) {
        self.show_sparingly(what, problem);
        self.agent.count(what, 1);
    }

    /// The engine counts it as dead-lettered, or shows that no queue takes it.
    pub fn unfit(&self, why: Refusal) {
        let cause = format!("a message cannot be exported: {}", why.cause);
        self.show_sparingly("unfit", Refusal { cause, ..why }.with_remedy(WHERE_TO_LOOK));
    }

    pub fn dead_lettered(&self, why: Refusal) {
        let cause = format!("a message was dead-lettered: {}", why.cause);
        self.count("dead_lettered", Refusal { cause, ..why }.with_remedy(WHERE_TO_LOOK));
    }

    pub fn lost(&self, why: Refusal) {
        self.count("lost", Refusal { cause: format!("an import was lost: {}", why.cause), ..why });
    }

    pub fn advised(&self, advisory: &Advisory) {
        let (what, remedy) = match advisory.trouble {
            Trouble::DataLoss => ("data_loss_advisories", "Check the network between the daemons."),
            Trouble::SlowConsumer => {
                ("slow_consumer_advisories", "Import fewer subjects, or import as non_persistent.")
            }
            Trouble::Other => ("other_advisories", "Look it up in the daemon's manual."),
        };
        let daemon = &self.agent.assignment.attributes.transport.daemon;
        let cause = format!("the Rendezvous daemon reports {advisory}");
        self.count(
            what,
            Refusal::new(ReasonCode::RESOURCE_PROBLEM, daemon, cause).with_remedy(remedy),
        );
    }
}
