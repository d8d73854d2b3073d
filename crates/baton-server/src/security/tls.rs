//! The listeners' certificates, which follow their files.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use baton_model::refusal::Printable;
use baton_tls::{Acceptor, Certificate, ServerFiles, ServerStream, TlsError};
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio::time::{Instant, timeout, timeout_at};

use super::Ticket;
use crate::ServerError;

const RELOAD_INTERVAL: Duration = Duration::from_secs(1);
/// How soon a connection ends after its certificate has expired.
const RECHECK_INTERVAL: Duration = Duration::from_secs(60);

pub struct Tls {
    acceptor: Acceptor,
    reloaded: watch::Sender<()>,
}

impl Tls {
    pub fn load(files: &ServerFiles) -> Result<Arc<Self>, ServerError> {
        let acceptor = Acceptor::load(files.clone());
        let acceptor = acceptor.map_err(|error| ServerError::Setting(error.to_string()))?;
        Ok(Arc::new(Self { acceptor, reloaded: watch::Sender::new(()) }))
    }

    pub async fn follow_files(self: Arc<Self>) {
        loop {
            tokio::time::sleep(RELOAD_INTERVAL).await;
            let tls = self.clone();
            match tokio::task::spawn_blocking(move || tls.acceptor.reload()).await {
                Ok(Ok(true)) => {
                    tracing::info!(name: "BTN0210", "loaded the new TLS files");
                    self.reloaded.send_replace(());
                }
                Ok(Err(error)) => {
                    tracing::warn!(name: "BTN0211", "keeping the TLS files from before: {error}")
                }
                _ => {}
            }
        }
    }

    /// Gives up at the deadline, or if the ticket's holder is turned out.
    pub async fn accept(
        &self,
        (socket, address): (TcpStream, SocketAddr),
        ticket: &mut Ticket,
        deadline: Instant,
    ) -> Result<(ServerStream, Option<Certificate>), Option<String>> {
        let cause = tokio::select! {
            accepted = timeout_at(deadline, self.acceptor.accept(socket)) => match accepted {
                Ok(Ok(accepted)) => return Ok(accepted),
                Ok(Err(error)) if error.is_hang_up() => return Err(None),
                Ok(Err(error)) => return Err(Some(error.to_string())),
                Err(_) => "TLS was not set up within the handshake timeout",
            },
            _ = &mut ticket.turned_out => return Err(None),
        };
        tracing::warn!(name: "BTN0212", "closed a connection from {address}: {}", Printable(cause));
        Err(None)
    }

    pub fn certificates(&self) -> Vec<Certificate> {
        self.acceptor.certificates()
    }

    /// Whether a certificate that a handshake accepted is still good.
    pub fn recheck(&self, certificate: &Certificate) -> Result<(), TlsError> {
        self.acceptor.recheck(certificate)
    }

    /// Completes once a client's certificate is no longer good.
    pub async fn loss_of_trust(&self, certificate: &Certificate) -> TlsError {
        let mut reloaded = self.reloaded.subscribe();
        loop {
            if let Err(error) = self.recheck(certificate) {
                return error;
            }
            let _ = timeout(RECHECK_INTERVAL, reloaded.changed()).await;
        }
    }
}
