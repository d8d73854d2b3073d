//! The agents that run gateways: a task for each, while this instance is the active one.

mod amqp;
mod dead_letter;
mod dialling;
mod local;
mod marks;
mod multicast;
mod rendezvous;

use std::sync::Arc;
use std::time::Duration;

use baton_engine::Assignment;
use baton_model::gateway::GatewayType;
use baton_model::{ReasonCode, Refusal};
pub use dialling::{check_url, ping};
use tokio::task::{AbortHandle, JoinSet};

use crate::amqp::Shared;
use crate::board::Board;
use crate::listener::Entrance;

/// What one gateway's task has to work with.
pub struct Agent {
    pub shared: Arc<Shared>,
    pub assignment: Assignment,
    entrance: Arc<Entrance>,
}

impl Agent {
    /// It has reached the far end, so its retries start afresh.
    pub fn running(&self) {
        self.shared.hub.with_engine(|engine, _| engine.gateway_running(&self.assignment));
    }

    /// Takes the engine's lock, so call it once for many messages.
    pub fn count(&self, what: &'static str, more: u64) {
        self.shared
            .hub
            .with_engine(|engine, _| engine.gateway_counted(&self.assignment, what, more));
    }

    /// On an ordered queue, a rejected message that no queue takes comes straight back.
    pub async fn pause_for_reject(&self) {
        tokio::time::sleep(Duration::from_millis(self.assignment.attributes.short_interval)).await;
    }

    pub fn dead_letter_queue(&self) -> String {
        self.shared.hub.ask(baton_engine::Engine::dead_letter_queue_name)
    }

    /// Shows a problem that does not end the attempt, or that it is over.
    pub fn note(&self, problem: Option<Refusal>) {
        self.shared.hub.with_engine(|engine, _| engine.gateway_troubled(&self.assignment, problem));
    }
}

/// Runs a gateway until that fails, and says why.
async fn attempt(agent: &Agent) -> Refusal {
    match agent.assignment.attributes.kind {
        GatewayType::Sender | GatewayType::Route => dialling::attempt(agent).await,
        GatewayType::Multicast => Box::pin(multicast::attempt(agent)).await,
        GatewayType::Amqp => Box::pin(amqp::attempt(agent)).await,
        GatewayType::Tibrv => Box::pin(rendezvous::attempt(agent)).await,
        other => Refusal::new(
            ReasonCode::OPTIONS_ERROR,
            &agent.assignment.name,
            format!("nothing runs type={other}"),
        ),
    }
}

async fn keep_trying(agent: Agent) {
    let Agent { shared, assignment, .. } = &agent;
    loop {
        shared.hub.with_engine(|engine, _| engine.gateway_connecting(assignment));
        let (why, mut pause) = (attempt(&agent).await, None);
        shared.hub.with_engine(|engine, _| pause = engine.gateway_failed(assignment, why));
        let Some(pause) = pause else { return };
        tokio::time::sleep(Duration::from_millis(pause)).await;
    }
}

/// Keeps the agents true to one engine's assignments.
async fn supervise(shared: Arc<Shared>, entrance: &Arc<Entrance>) -> ! {
    let (mut tasks, mut running) = (JoinSet::new(), Vec::<(Assignment, AbortHandle)>::new());
    loop {
        let due = shared.hub.ask(baton_engine::Engine::assignments);
        running.extract_if(.., |(it, _)| !due.contains(it)).for_each(|(_, task)| task.abort());
        for assignment in due {
            if running.iter().all(|(other, _)| other.id != assignment.id) {
                let (shared, entrance) = (shared.clone(), entrance.clone());
                let agent = Agent { shared, assignment: assignment.clone(), entrance };
                running.push((assignment, tasks.spawn(keep_trying(agent))));
            }
        }
        while tasks.try_join_next().is_some() {}
        shared.hub.assignments_changed.notified().await;
    }
}

/// Follows the board from one engine to the next. A standby's has no gateways.
pub async fn run(board: Arc<Board>, entrance: Entrance) {
    let entrance = Arc::new(entrance);
    while let Some(shared) = board.current() {
        tokio::select! {
            () = board.switch_from(&shared) => {}
            never = supervise(shared.clone(), &entrance) => never,
        }
    }
}
