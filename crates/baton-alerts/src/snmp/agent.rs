//! The read-only agent.

use std::net::UdpSocket;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_snmp::{
    AgentBuilder, BoxFuture, GetNextResult, GetResult, HandlerResult, MibHandler, Oid,
    RequestContext, SecurityLevel, SecurityModel,
};
use baton_tls::read_secret;
use tokio::sync::Mutex;
use tokio::task::spawn_blocking;

use super::table::Subtree;
use super::{Identity, SnmpConfig, mib};
use crate::Watch;

const INTERNET: [u32; 4] = [1, 3, 6, 1];
/// A walk is thousands of requests, which share one look at the figures.
const FRESH_FOR: Duration = Duration::from_secs(1);
const MAX_REQUESTS_AT_ONCE: usize = 4;

pub struct Agent {
    /// The library binds by itself, later. This finds a taken port at the start, and keeps it.
    reservation: UdpSocket,
    builder: AgentBuilder,
    identity: Identity,
}

impl Agent {
    pub fn bind(config: &SnmpConfig, identity: Identity) -> Result<Option<Self>, String> {
        let Some(address) = config.listen else { return Ok(None) };
        let reservation = UdpSocket::bind(address)
            .map_err(|error| format!("snmp.listen: cannot listen on {address}: {error}"))?;
        let mut builder = AgentBuilder::new().max_concurrent_requests(Some(MAX_REQUESTS_AT_ONCE));
        let mut readers = Vec::new();
        if let Some(path) = &config.community_file {
            let community = read_secret(path)?;
            builder = builder.community(&community);
            readers.push((community, SecurityModel::V2c));
        }
        for user in &config.users {
            let ((hash, auth), (cipher, privacy)) = user.secrets()?;
            builder = (builder.authoritative_engine(identity.engine()?))
                .usm_user(user.name.clone(), |it| it.auth_priv(hash, auth, cipher, privacy))
                .map_err(|error| format!("snmp.users: {error}"))?;
            readers.push((user.name.clone(), SecurityModel::Usm));
        }
        // Without this, anyone who knew a user's name could ask with no password.
        let builder = builder.vacm(|access| {
            (readers.into_iter())
                .fold(access, |access, (name, model)| access.group(name, model, "readers"))
                .access("readers", SecurityModel::V2c, SecurityLevel::NoAuthNoPriv, |it| {
                    it.read_view("all")
                })
                .access("readers", SecurityModel::Usm, SecurityLevel::AuthPriv, |it| {
                    it.read_view("all")
                })
                .view("all", |view| view.include(Oid::from(INTERNET)))
        });
        Ok(Some(Self { reservation, builder, identity }))
    }

    pub async fn serve(self, watch: Arc<Watch>) {
        if let Err(problem) = Box::pin(self.answer_requests(watch)).await {
            tracing::error!(name: "BTN0921", "the SNMP agent has stopped: {problem}");
        }
    }

    async fn answer_requests(self, watch: Arc<Watch>) -> Result<(), String> {
        let Self { reservation, builder, identity } = self;
        let address = reservation.local_addr().map_err(|error| error.to_string())?;
        let handler = Arc::new(Handler { watch, identity, tree: Mutex::new(None) });
        let builder = builder.bind(address.to_string()).handler(Oid::from(INTERNET), handler);
        drop(reservation);
        let agent = builder.build().await.map_err(|error| error.to_string())?;
        tracing::info!(name: "BTN0920", "the SNMP agent is at udp:{address}");
        agent.run().await.map_err(|error| error.to_string())
    }
}

type Tree = Vec<Box<dyn Subtree>>;

struct Handler {
    watch: Arc<Watch>,
    identity: Identity,
    tree: Mutex<Option<(Instant, Tree)>>,
}

impl Handler {
    async fn find<T>(&self, search: impl Fn(&dyn Subtree) -> Option<T>) -> Option<T> {
        let mut kept = self.tree.lock().await;
        if kept.as_ref().is_none_or(|(made_at, _)| made_at.elapsed() > FRESH_FOR) {
            let (watch, identity) = (Arc::clone(&self.watch), self.identity.clone());
            let make = move || mib::tree(&identity, watch.figures(), watch.alerts().alerts);
            *kept = spawn_blocking(make).await.ok().map(|tree| (Instant::now(), tree));
        }
        kept.as_ref()?.1.iter().find_map(|subtree| search(subtree.as_ref()))
    }
}

impl MibHandler for Handler {
    fn get<'a>(
        &'a self,
        _: &'a RequestContext,
        oid: &'a Oid,
    ) -> BoxFuture<'a, HandlerResult<GetResult>> {
        Box::pin(async {
            Ok(self.find(|it| it.get(oid.arcs())).await.unwrap_or(GetResult::NoSuchObject))
        })
    }

    fn get_next<'a>(
        &'a self,
        _: &'a RequestContext,
        oid: &'a Oid,
    ) -> BoxFuture<'a, HandlerResult<GetNextResult>> {
        Box::pin(async {
            let next = self.find(|subtree| subtree.next(oid.arcs())).await;
            Ok(next.map_or(GetNextResult::EndOfMibView, GetNextResult::Value))
        })
    }
}
