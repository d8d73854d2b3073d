//! Listeners that are entries. They choose a port; the host's first listener gives all else.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Arc;

use baton_model::admin::{Entry, EntryKind, EntryState};
use baton_model::clock::wall_clock;
use baton_model::refusal::Printable;
use baton_model::{ReasonCode, Refusal};
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use super::{Site, has_value, value};
use crate::amqp::Shared;
use crate::listener::accept;

/// MQ's, which it also takes 0 for.
const DEFAULT_PORT: u16 = 1414;

pub struct Listeners {
    shared: Arc<Shared>,
    site: Arc<Site>,
    /// Those that are running.
    named: BTreeMap<String, SocketAddr>,
    /// Each has one task, and may serve several names.
    sockets: BTreeMap<SocketAddr, JoinSet<()>>,
}

/// IPADDR may narrow the host's address, and never widens it.
fn address_of(entry: &Entry, first: SocketAddr) -> Result<SocketAddr, Refusal> {
    let wrong = |cause: String| {
        Refusal::new(ReasonCode::OPTIONS_ERROR, &entry.name, cause)
            .with_remedy("Change it with `baton listener alter`.")
    };
    if !value(entry, "TRPTYPE").is_empty() && !has_value(entry, "TRPTYPE", "TCP") {
        return Err(wrong("only TRPTYPE(TCP) can be started".to_owned()));
    }
    let port = match value(entry, "PORT") {
        "" => 0,
        text => text.parse().map_err(|_| wrong(format!("PORT({text:.64}) is not 0 to 65535")))?,
    };
    let asked: IpAddr = match value(entry, "IPADDR") {
        "" => first.ip(),
        _ if has_value(entry, "IPADDR", "localhost") => Ipv4Addr::LOCALHOST.into(),
        text => text.parse().map_err(|_| wrong(format!("IPADDR({text:.64}) is no IP address")))?,
    };
    let mut address = first;
    address.set_port(if port == 0 { DEFAULT_PORT } else { port });
    if asked.is_unspecified() || asked == first.ip() {
        Ok(address)
    } else if first.ip().is_unspecified() && (first.is_ipv6() || asked.is_ipv4()) {
        Ok(SocketAddr::new(asked, address.port()))
    } else {
        let cause = format!("this host lets listeners use only {}, and not {asked}", first.ip());
        Err(Refusal::new(ReasonCode::NOT_AUTHORIZED, &entry.name, cause)
            .with_remedy("Clear its IPADDR, or change the first --listen."))
    }
}

impl Listeners {
    pub fn new(shared: Arc<Shared>, site: Arc<Site>) -> Self {
        Self { shared, site, named: BTreeMap::new(), sockets: BTreeMap::new() }
    }

    pub async fn start(&mut self, entry: &Entry) -> Result<(), Refusal> {
        let wanted = address_of(entry, self.site.addresses[0]);
        if let Some(current) = self.named.get(&entry.name) {
            let cause = format!("it is still running at {current}");
            return (wanted?.port() == current.port()).then_some(()).ok_or_else(|| {
                Refusal::new(ReasonCode::OBJECT_IN_USE, &entry.name, cause)
                    .with_remedy("Stop it first, with `baton listener stop`.")
            });
        }
        let opened = match wanted {
            Ok(address) => self.open(&entry.name, address).await,
            refused => refused,
        };
        self.report(&entry.name, opened.clone().ok(), opened.clone().err());
        opened.map(drop)
    }

    async fn open(&mut self, name: &str, address: SocketAddr) -> Result<SocketAddr, Refusal> {
        let mut ours = self.site.addresses.iter().chain(self.sockets.keys());
        if let Some(same) = ours.find(|other| other.port() == address.port()) {
            return Ok(*same);
        }
        let socket = TcpListener::bind(address).await.map_err(|error| {
            let cause = format!("cannot listen on {address}: {error}");
            Refusal::new(ReasonCode::RESOURCE_PROBLEM, name, cause)
                .with_remedy("Choose another PORT, or end whatever has this one.")
        })?;
        let (entrance, seats) = (self.site.entrance.clone(), vec![self.site.seats.clone()]);
        let accepting = accept(socket, entrance, self.shared.board.clone(), seats);
        self.sockets.entry(address).or_default().spawn(accepting);
        Ok(address)
    }

    /// The connections that it has accepted go on.
    pub async fn stop(&mut self, name: &str) {
        let Some(address) = self.named.remove(name) else { return };
        let is_shared = self.named.values().any(|other| *other == address);
        let mut problem = None;
        if is_shared || self.site.addresses.contains(&address) {
            let owner = if is_shared { "another listener" } else { "--listen" };
            let cause = format!("it has stopped, but {address} stays open for {owner}");
            let refusal = Refusal::new(ReasonCode::OBJECT_IN_USE, name, cause);
            problem = Some(refusal.with_remedy("To close the port, remove that too."));
        } else if let Some(mut task) = self.sockets.remove(&address) {
            task.shutdown().await;
        }
        self.report(name, None, problem);
    }

    pub async fn close(self) {
        for mut task in self.sockets.into_values() {
            task.shutdown().await;
        }
    }

    fn report(&mut self, name: &str, address: Option<SocketAddr>, problem: Option<Refusal>) {
        match (address, &problem) {
            (_, Some(problem)) => {
                tracing::warn!(name: "BTN0603", "listener {}: {problem}", Printable(name))
            }
            (Some(address), _) => {
                tracing::info!(name: "BTN0601", "listener {} is at {address}", Printable(name))
            }
            (None, None) => {
                tracing::info!(name: "BTN0602", "listener {} has stopped", Printable(name))
            }
        }
        self.named.extend(address.map(|address| (name.to_owned(), address)));
        let state = EntryState {
            name: name.to_owned(),
            running: address.is_some(),
            pid: None,
            address: address.map(|address| address.to_string()),
            since: wall_clock(),
            problem,
        };
        self.shared.hub.with_engine(|engine, _| engine.set_entry_state(EntryKind::Listener, state));
    }
}
