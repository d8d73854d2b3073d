//! A queue manager for an interpreter to talk to: the real one, or a likeness.

use baton_client::{Client, ClientBuilder, Reconnect};
use baton_compat::{Manager, ask};
use baton_model::admin::{AdminReply, AdminRequest};
use baton_model::clock::wall_clock;
use baton_model::{ReasonCode, Refusal};
use baton_server::Rehearsal;
use tokio::runtime::Runtime;

use crate::context::Context;
use crate::failure::{Failure, Outcome};

/// A connection whose calls block. It keeps its heartbeats going while a prompt waits.
pub struct Remote {
    runtime: Runtime,
    client: Client,
}

impl Remote {
    /// The outer error is of this host, and the inner of the connection.
    pub fn connect(builder: ClientBuilder) -> Outcome<Result<Self, Refusal>> {
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build();
        let runtime = runtime.map_err(Failure::cannot("start"))?;
        let client = runtime.block_on(builder.reconnect(Reconnect::OFF).connect());
        Ok(client.map(|client| Self { runtime, client }).map_err(|error| error.refusal().clone()))
    }

    pub fn is_connected(&self) -> bool {
        self.client.is_connected()
    }

    pub fn client_id(&self) -> &str {
        self.client.client_id()
    }
}

impl Manager for Remote {
    fn ask(&mut self, request: AdminRequest) -> Result<AdminReply, Refusal> {
        let reply = self.runtime.block_on(self.client.admin().request(&request));
        reply.map_err(|error| error.refusal().clone())
    }
}

impl Drop for Remote {
    fn drop(&mut self) {
        // Each command has had its own answer, so a failure to close changes nothing.
        let _ = self.runtime.block_on(self.client.close());
    }
}

/// A likeness of the queue manager, and a sentence that says what it is like. If none is running,
/// and none was named, it is like a new one.
pub fn rehearsal(context: &Context) -> Outcome<(Rehearsal, String)> {
    let now = wall_clock();
    match Remote::connect(context.builder()?)? {
        Ok(mut remote) => {
            let found = ask!(remote, AdminRequest::Definitions, AdminReply::Definitions(it) => it)?;
            let said = format!("Checked against a copy of the definitions of {}.", found.manager);
            Ok((Rehearsal::of(found, now), said))
        }
        Err(refusal)
            if refusal.code == ReasonCode::HOST_NOT_AVAILABLE && !context.target.is_named() =>
        {
            let said = "No queue manager is running, so this was checked against a new one.";
            let name = context.target.manager_name().unwrap_or("QM1");
            Ok((Rehearsal::new(name, now), said.to_owned()))
        }
        Err(refusal) => Err(refusal.into()),
    }
}
