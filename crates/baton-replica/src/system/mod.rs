//! The real host: a thread with a runtime of its own, and TLS over TCP.
//!
//! Busy clients therefore cannot delay a heartbeat.

mod accepting;
mod framing;
mod secret;

use std::io;
use std::sync::Arc;

use baton_model::{Timestamp, clock};
use baton_store::Disk;
use futures_util::future::BoxFuture;
use openraft::impls::TokioRuntime;
use rustls::pki_types::ServerName;
pub use secret::Secret;
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Builder, Handle};
use tokio::sync::{mpsc, oneshot};
use tokio_rustls::TlsConnector;

use crate::{Host, Link, Replica, ReplicaError, Settings};

pub struct Network {
    pub listener: std::net::TcpListener,
    pub secret: Secret,
    /// For a secret that everybody knows.
    pub loopback_only: bool,
}

/// How a node's run ended.
pub type Ended = oneshot::Receiver<Result<(), ReplicaError>>;

struct System {
    connector: TlsConnector,
    loopback_only: bool,
    runtime: Handle,
    /// Each thread holds one, since it needs the runtime's timers until it ends.
    lease: mpsc::WeakSender<()>,
}

impl Host for System {
    type Runtime = TokioRuntime;

    async fn connect(&self, address: &str) -> io::Result<Link> {
        let found: Vec<_> = tokio::net::lookup_host(address).await?.collect();
        if self.loopback_only && found.iter().any(|it| !it.ip().is_loopback()) {
            return Err(io::Error::other("--dev stays on loopback"));
        }
        let socket = TcpStream::connect(&found[..]).await?;
        socket.set_nodelay(true)?;
        let name = ServerName::from(socket.peer_addr()?.ip());
        let stream = self.connector.connect(name, socket).await.map_err(explain_handshake)?;
        Ok(framing::link(stream))
    }

    fn run_apart(&self, name: &'static str, work: BoxFuture<'static, ()>) {
        let (runtime, Some(lease)) = (self.runtime.clone(), self.lease.upgrade()) else { return };
        let run = move || {
            runtime.block_on(work);
            drop(lease);
        };
        std::thread::Builder::new().name(name.to_owned()).spawn(run).expect("a thread can start");
    }

    fn random(&self) -> u64 {
        getrandom::u64().expect("the system has random numbers")
    }

    fn wall_clock(&self) -> Timestamp {
        clock::wall_clock()
    }
}

fn explain_handshake(error: io::Error) -> io::Error {
    match error.get_ref().and_then(|inner| inner.downcast_ref()) {
        Some(rustls::Error::InvalidCertificate(_)) => {
            io::Error::other("it has another --replica-secret, or another --name")
        }
        Some(_) => io::Error::other(format!("that is no replication address ({error})")),
        None => error,
    }
}

/// Recovers the node on `disk`, and leaves it running.
pub async fn start(
    disk: Arc<dyn Disk>,
    settings: Settings,
    Network { listener, secret, loopback_only }: Network,
) -> Result<(Replica, Ended), ReplicaError> {
    let cannot = |cause: &dyn ToString| ReplicaError::Consensus(cause.to_string());
    let (client, server) = secret.tls().map_err(|it| cannot(&it))?;
    let ((started, replica), (report_end, ended)) = (oneshot::channel(), oneshot::channel());
    let live = async move {
        let ((lease, mut leases), (links, accepted)) = (mpsc::channel(1), mpsc::channel(16));
        let (connector, runtime) = (Arc::new(client).into(), Handle::current());
        let host = System { connector, loopback_only, runtime, lease: lease.downgrade() };
        let listener =
            listener.set_nonblocking(true).and_then(|()| TcpListener::from_std(listener));
        let begun = listener.map_err(|it| cannot(&it)).and_then(|listener| {
            crate::start(host, disk, settings, accepted).map(|node| (listener, node))
        });
        let (listener, (replica, run)) = match begun {
            Ok(begun) => begun,
            Err(error) => return drop(started.send(Err(error))),
        };
        drop(started.send(Ok(replica)));
        tokio::select! {
            outcome = run => drop(report_end.send(outcome)),
            () = accepting::accept(listener, Arc::new(server).into(), links) => {}
        }
        drop(lease);
        leases.recv().await;
    };
    let runtime = Builder::new_current_thread().enable_all().build().map_err(|it| cannot(&it))?;
    let thread = std::thread::Builder::new().name("replica".into());
    thread.spawn(move || runtime.block_on(live)).map_err(|it| cannot(&it))?;
    Ok((replica.await.map_err(|it| cannot(&it))??, ended))
}
