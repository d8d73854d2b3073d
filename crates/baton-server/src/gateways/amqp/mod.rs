//! A transport to any AMQP 1.0 broker.
//!
//! Each import and each export is a flow with a connection of its own. Some brokers answer a bad
//! address by ending the session, and allow only a few sessions, so nothing less keeps one broken
//! destination from stopping the others. One more connection tells whether the broker is there.

mod arrival;
mod export;
mod flow;
mod import;
mod outstanding;
mod rewrite;
mod setting_aside;

use baton_model::Refusal;
use baton_model::address::Kind;
use futures_util::FutureExt;
use futures_util::stream::{FuturesUnordered, StreamExt};

use super::Agent;
use flow::{Flow, Problems};

pub async fn attempt(agent: &Agent) -> Refusal {
    let watch = match flow::dial(agent).await {
        Ok(client) => client,
        Err(refusal) => return refusal,
    };
    agent.running();
    let (assignment, problems) = (&agent.assignment, Problems::default());
    let flow = |title| Flow::new(agent, &problems, title);
    let mut flows = FuturesUnordered::new();
    for (kind, name) in &assignment.imports {
        flows.push(import::run(flow(format!("importing {kind} {name}")), *kind, name).boxed());
    }
    for queue in &assignment.exports {
        let flow = flow(format!("exporting queue {queue}"));
        flows.push(export::run(flow, Kind::Queue, queue).boxed());
    }
    if let Some(queue) = &assignment.queue {
        flows.push(export::run(flow("exporting topics".to_owned()), Kind::Topic, queue).boxed());
    }
    tokio::select! {
        biased;
        error = watch.ended() => error.refusal().clone(),
        Some(never) = flows.next() => match never {},
    }
}
