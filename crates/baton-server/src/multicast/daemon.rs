//! The daemon's settings, and its listener.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use baton_client::{ClientBuilder, bare};
use baton_model::{ReasonCode, Refusal};
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::guest;
use super::station::Tuner;

/// More wait to be accepted.
const MAX_CONNECTIONS: usize = 1024;
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_STOP: Duration = Duration::from_secs(2);

pub struct DaemonConfig {
    /// How to reach the queue manager. Each subscriber adds its own login.
    pub manager: ClientBuilder,
    pub listen: SocketAddr,
    /// A name or an address. If it is empty, the interface that leads to the sender.
    pub interface: String,
    /// The most bytes that wait for one subscriber.
    pub max_backlog: usize,
    pub on_loss: OnLoss,
}

/// How a subscriber is told that it has missed messages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnLoss {
    Notice,
    Close,
}

/// What all of a daemon's connections have in common.
pub(super) struct Host {
    pub config: DaemonConfig,
    pub has_certificate: bool,
    pub tuner: Tuner,
}

/// Serves one host's subscribers from multicast channels.
pub struct Daemon {
    listener: TcpListener,
    address: SocketAddr,
    host: Arc<Host>,
}

impl Daemon {
    pub async fn bind(config: DaemonConfig) -> Result<Self, Refusal> {
        let proofs = bare::proofs(&config.manager).map_err(|error| error.refusal().clone())?;
        if proofs.has_user {
            let cause = "the daemon has no login of its own: each subscriber brings one";
            return Err(Refusal::new(ReasonCode::OPTIONS_ERROR, "", cause)
                .with_remedy("Give --url, without a user."));
        }
        let failed = |error| {
            Refusal::new(
                ReasonCode::RESOURCE_PROBLEM,
                config.listen,
                format!("cannot listen: {error}"),
            )
            .with_remedy("Choose another address with --listen.")
        };
        let listener = TcpListener::bind(config.listen).await.map_err(failed)?;
        let address = listener.local_addr().map_err(failed)?;
        if !address.ip().is_loopback() {
            tracing::warn!(
                name: "BTN1001",
                "{address} is not loopback, and passwords reach it unencrypted"
            );
        }
        let host =
            Host { config, has_certificate: proofs.has_certificate, tuner: Tuner::default() };
        Ok(Self { listener, address, host: Arc::new(host) })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Serves until `stop`, and then tells its subscribers.
    pub async fn run(self, stop: impl Future<Output = ()>) {
        let (running, stopped) = watch::channel(());
        let (mut guests, mut stop) = (JoinSet::new(), std::pin::pin!(stop));
        loop {
            tokio::select! {
                () = &mut stop => break,
                Some(_) = guests.join_next() => {}
                accepted = self.listener.accept(), if guests.len() < MAX_CONNECTIONS => {
                    match accepted {
                        Ok((socket, _)) => {
                            guests.spawn(guest::serve(socket, self.host.clone(), stopped.clone()));
                        }
                        Err(error) => {
                            tracing::warn!(name: "BTN1002", "cannot accept a connection: {error}");
                            tokio::time::sleep(ACCEPT_PAUSE).await;
                        }
                    }
                }
            }
        }
        drop(running);
        let all_gone = async { while guests.join_next().await.is_some() {} };
        let _ = tokio::time::timeout(LONGEST_STOP, all_gone).await;
    }
}
