//! What imports and exports have in common: a connection, retries, and a problem to show.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::pin::pin;
use std::time::Duration;

use baton_client::Client;
use baton_model::gateway::GatewayAttributes;
use baton_model::refusal::Printable;
use baton_model::{ReasonCode, Refusal};
use parking_lot::Mutex;
use tokio::time::{sleep, timeout};

use crate::gateways::Agent;
use crate::gateways::dialling::dialler;

/// A flow that has had nothing to do for this long has no problem any more.
const CALM: Duration = Duration::from_millis(250);
const MAX_NAMED_FLOWS: usize = 8;

/// By the title of the flow.
pub type Problems = Mutex<BTreeMap<String, Refusal>>;

pub async fn dial(agent: &Agent) -> Result<Client, Refusal> {
    let (assignment, manager) = (&agent.assignment, &agent.shared.name);
    let id = format!("baton-{manager}-{}", assignment.name);
    dialler(assignment, manager).client_id(id).connect().await.map_err(from_far)
}

pub fn from_far(error: baton_client::Error) -> Refusal {
    at_far_broker(error.refusal().clone())
}

/// A far queue manager's words would otherwise read as this one's.
pub fn at_far_broker(mut refusal: Refusal) -> Refusal {
    refusal.cause = format!("at the far broker: {:.1024}", refusal.cause);
    refusal
}

pub struct Flow<'a> {
    pub agent: &'a Agent,
    problems: &'a Problems,
    title: String,
    client: Option<Client>,
    has_problem: bool,
    retries: u64,
}

impl<'a> Flow<'a> {
    pub fn new(agent: &'a Agent, problems: &'a Problems, title: String) -> Self {
        Self { agent, problems, title, client: None, has_problem: false, retries: 0 }
    }

    pub fn attributes(&self) -> &'a GatewayAttributes {
        &self.agent.assignment.attributes
    }

    pub fn is_connected(&self) -> bool {
        self.client.as_ref().is_some_and(Client::is_connected)
    }

    /// The flow's connection, which is made anew if it has been lost.
    pub async fn connect(&mut self) -> Result<Client, Refusal> {
        match &self.client {
            Some(client) if client.is_connected() => Ok(client.clone()),
            _ => Ok(self.client.insert(dial(self.agent).await?).clone()),
        }
    }

    /// Waits for what the far broker does, and says so if that takes long.
    pub async fn watch<T>(&mut self, far_work: impl Future<Output = T>) -> T {
        let mut far_work = pin!(far_work);
        if let Ok(done) = timeout(self.patience(), &mut far_work).await {
            return done;
        }
        self.report_silence();
        far_work.await
    }

    pub fn patience(&self) -> Duration {
        Duration::from_millis(self.attributes().heartbeat)
    }

    pub fn report_silence(&mut self) {
        let cause = "the far broker is slow to take the next message";
        let remedy = "See whether its queue, memory or disk is full.";
        self.report(Refusal::new(ReasonCode::RESOURCE_PROBLEM, "", cause).with_remedy(remedy));
    }

    pub fn report(&mut self, problem: Refusal) {
        self.has_problem = true;
        let mut problems = self.problems.lock();
        if problems.get(&self.title) != Some(&problem) {
            problems.insert(self.title.clone(), problem);
            self.agent.note(summary(&problems));
        }
    }

    pub fn warn(&self, what: &str, why: &dyn Display) {
        let (transport, title) = (&self.agent.assignment.name, Printable(&self.title));
        tracing::warn!(name: "BTN0701", "transport {transport}, {title}: {what}: {why}");
    }

    pub fn note_dead_letter(&self, why: &dyn Display) {
        self.warn("dead-lettering a message", why);
        self.agent.count("dead_lettered", 1);
    }

    pub fn clear_problem(&mut self) {
        if std::mem::take(&mut self.has_problem) {
            self.retries = 0;
            let mut problems = self.problems.lock();
            problems.remove(&self.title);
            self.agent.note(summary(&problems));
        }
    }

    /// Race this against the next message: the one that caused a problem may have been removed.
    pub fn calm(&self) -> impl Future<Output = ()> + use<> {
        let has_problem = self.has_problem;
        async move {
            match has_problem {
                true => sleep(CALM).await,
                false => std::future::pending().await,
            }
        }
    }

    /// How long to wait before the next retry. A flow never gives up.
    pub fn next_pause(&mut self) -> Duration {
        let attributes = self.attributes();
        self.retries += 1;
        Duration::from_millis(match self.retries <= attributes.short_retries {
            true => attributes.short_interval,
            false => attributes.long_interval,
        })
    }

    pub async fn report_and_pause(&mut self, problem: Refusal) {
        self.report(problem);
        sleep(self.next_pause()).await;
    }
}

/// The first problem in full, and which other flows have one.
fn summary(problems: &BTreeMap<String, Refusal>) -> Option<Refusal> {
    let (title, first) = problems.first_key_value()?;
    let mut cause = format!("{title}: {}", first.cause);
    let others = problems.iter().skip(1).take(MAX_NAMED_FLOWS);
    let others: Vec<_> = others.map(|(title, it)| format!("{title} ({})", it.code)).collect();
    if !others.is_empty() {
        cause += &format!("; {} more held up: {}", problems.len() - 1, others.join(", "));
    }
    Some(Refusal { cause, ..first.clone() })
}
