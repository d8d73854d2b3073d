//! A transport to TIBCO Rendezvous, as a client of its daemon.
//!
//! Imports and exports share one session, since only that can tell its own publications when the
//! daemon gives them back.

mod export;
mod from_jms;
mod import;
mod names;
mod replies;
mod session;
mod subjects;
mod to_jms;
mod troubles;

use std::convert::Infallible;

use baton_model::Refusal;
use baton_model::address::Kind;
use baton_rendezvous::Subject;
use futures_util::future::join_all;
use parking_lot::Mutex;

use super::Agent;
use import::Import;
use replies::Replies;
use session::Session;
use subjects::Imports;
use troubles::Troubles;

/// What the import and the exports of one attempt share.
struct Transport<'a> {
    agent: &'a Agent,
    session: Session<'a>,
    imports: Imports,
    replies: Mutex<Replies>,
    troubles: Troubles<'a>,
}

pub async fn attempt(agent: &Agent) -> Refusal {
    let Err(refusal) = run(agent).await;
    refusal
}

async fn run(agent: &Agent) -> Result<Infallible, Refusal> {
    let (imports, misnamed) = Imports::new(&agent.assignment.imports);
    let subjects: Vec<Subject> = imports.subjects().cloned().collect();
    let (session, reader, writer) = Session::open(&agent.assignment.attributes, &subjects).await?;
    let (replies, troubles) = (Mutex::default(), Troubles::new(agent));
    let transport = Transport { agent, session, imports, replies, troubles };
    let import = Import::open(&transport).await?;
    let exports = async {
        transport.session.first_receipt().await?;
        transport.troubles.begin_running(misnamed);
        let assignment = &agent.assignment;
        let queues = assignment.exports.iter().map(|queue| (Kind::Queue, queue));
        let all = queues.chain(assignment.queue.iter().map(|queue| (Kind::Topic, queue)));
        join_all(all.map(|(kind, queue)| export::run(&transport, kind, queue))).await;
        std::future::pending().await
    };
    tokio::select! {
        biased;
        ended = exports => ended,
        ended = import.run(reader) => ended,
        ended = transport.session.keep_writing(writer) => ended,
    }
}
