//! The server's end.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use rustls::ServerConfig;
use rustls::pki_types::UnixTime;
use rustls::server::danger::ClientCertVerifier;
use rustls::server::{NoClientAuth, NoServerSessionStorage};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;

use crate::certificate::Moment;
use crate::error::Kind;
use crate::explain::Scene;
use crate::identity::{Identity, IdentityFiles};
use crate::read_ahead::ReadAhead;
use crate::trust::TrustFiles;
use crate::watched::{Reader, Watched};
use crate::witness::Witness;
use crate::{Certificate, Result, TlsError, layout, provider};

/// How long a refused client has to read why.
const LINGER: Duration = Duration::from_secs(1);
const EXPIRY_WARNING_SECONDS: i64 = 14 * 24 * 60 * 60;

/// A client's connection, after its handshake. What is written to it must be flushed.
pub type ServerStream = tokio_rustls::server::TlsStream<ReadAhead>;

/// Where a server's certificates are.
#[derive(Clone, Debug, Default)]
pub struct ServerFiles {
    /// A PEM chain, which may hold the key too, or PKCS#12.
    pub certificate: PathBuf,
    /// The key, if it is not in `certificate` or beside it with the extension `key`.
    pub key: Option<PathBuf>,
    /// Its first line opens a PKCS#12 file or an encrypted key.
    pub password_file: Option<PathBuf>,
    /// The authorities whose client certificates count. Without it, none is asked for.
    pub client_ca: Option<PathBuf>,
    /// Revocation lists, one from each authority above a client.
    pub revoked: Option<PathBuf>,
    /// Refuses a client that presents no certificate.
    pub requires_client_certificate: bool,
}

impl ServerFiles {
    /// The files that `baton cert init` makes. A client may present a certificate, or not.
    pub fn in_directory(directory: &Path) -> Self {
        Self {
            certificate: layout::certificate(directory, layout::SERVER),
            key: Some(layout::key(directory, layout::SERVER)),
            client_ca: Some(layout::certificate(directory, layout::AUTHORITY)),
            revoked: Some(layout::revocation_list(directory)),
            ..Self::default()
        }
    }
}

/// Makes TLS connections of accepted sockets.
pub struct Acceptor {
    // Apart, so that a fault in the server's own files does not hold up a revocation.
    identity: Watched<Identity>,
    clients: Watched<Clients>,
    trust: TrustFiles,
}

struct Clients {
    verifier: Arc<dyn ClientCertVerifier>,
    authorities: Vec<Certificate>,
    /// No two in a process are the same.
    edition: u64,
}

impl Acceptor {
    /// Reads the files. It blocks.
    pub fn load(files: ServerFiles) -> Result<Self> {
        let ServerFiles { certificate, key, password_file, client_ca, revoked, .. } = files;
        let is_required = files.requires_client_certificate;
        if client_ca.is_none() && (is_required || revoked.is_some()) {
            let cause = "client certificates cannot be required or revoked without a client_ca";
            return Err(TlsError::setup(cause));
        }
        let own = IdentityFiles { certificate, key, password_file };
        let trust = TrustFiles { authorities: client_ca, revoked };
        let theirs = trust.clone();
        Ok(Self {
            identity: Watched::load(move |reader| read_identity(&own, reader))?,
            clients: Watched::load(move |reader| Clients::read(&theirs, reader, is_required))?,
            trust,
        })
    }

    /// Takes the files again if they have changed, and says whether it did. It blocks.
    ///
    /// Files with a fault leave the old ones in use. The fault is reported once, and the next call
    /// takes the files that have none.
    pub fn reload(&self) -> Result<bool> {
        Ok(self.identity.reload()? | self.clients.reload()?)
    }

    /// Those whose expiry would lock clients out: its own, then its clients' authorities. A renewed
    /// authority stands for its older certificates.
    pub fn certificates(&self) -> Vec<Certificate> {
        let mut all = vec![self.identity.get().certificate.clone()];
        let mut authorities = self.clients.get().authorities.clone();
        authorities.sort_by_key(|it| std::cmp::Reverse(it.expiry.0));
        for authority in authorities {
            if all.iter().all(|it| it.subject != authority.subject) {
                all.push(authority);
            }
        }
        all
    }

    /// Runs the handshake, and gives the client's verified certificate if it presented one. The
    /// caller limits the time.
    pub async fn accept(&self, socket: TcpStream) -> Result<(ServerStream, Option<Certificate>)> {
        let mut opening = [0; 4];
        if let Ok(0) | Err(_) = socket.peek(&mut opening).await {
            return Err(self.scene(None, None).hang_up());
        }
        let (identity, clients) = (self.identity.get(), self.clients.get());
        let witness = Witness::new(clients.verifier.clone());
        let acceptor = TlsAcceptor::from(configure(&identity, witness.clone()));
        // Boxed, since the caller's future lives as long as the connection.
        match Box::pin(acceptor.accept(ReadAhead::new(socket)).into_fallible()).await {
            Ok(stream) => {
                let certificate = witness.presented().cloned();
                certificate.iter().for_each(|it| it.note_pass(clients.edition));
                Ok((stream, certificate))
            }
            Err((error, socket)) => {
                let _ = tokio::time::timeout(LINGER, see_off(socket)).await;
                let scene = self.scene(witness.presented(), Some(&identity.certificate));
                Err(mistaken_protocol(opening).unwrap_or_else(|| scene.explain_io(&error)))
            }
        }
    }

    /// Whether a client's certificate is still trusted, unexpired and unrevoked. Until the files
    /// change or it expires, this costs a look at the clock.
    pub fn recheck(&self, certificate: &Certificate) -> Result<()> {
        let clients = self.clients.get();
        if certificate.has_passed_under(clients.edition) && Moment::now() <= certificate.expiry {
            return Ok(());
        }
        if !clients.verifier.offer_client_auth() {
            return Err(TlsError::new(Kind::Refusal, "no client certificate is trusted here"));
        }
        (clients.verifier)
            .verify_client_cert(certificate.der(), certificate.issuers(), UnixTime::now())
            .map_err(|error| self.scene(Some(certificate), None).explain(&error))?;
        certificate.note_pass(clients.edition);
        Ok(())
    }

    fn scene<'a>(
        &'a self,
        theirs: Option<&'a Certificate>,
        ours: Option<&'a Certificate>,
    ) -> Scene<'a> {
        Scene { peer: "client", theirs, ours, trust: &self.trust }
    }
}

impl fmt::Debug for Acceptor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Acceptor").field("trust", &self.trust).finish_non_exhaustive()
    }
}

impl Clients {
    fn read(trust: &TrustFiles, reader: &mut Reader, is_required: bool) -> Result<Self> {
        static EDITIONS: AtomicU64 = AtomicU64::new(1);
        let verifier = match trust.authorities {
            Some(_) => trust.client_verifier(reader, is_required)?,
            None => Arc::new(NoClientAuth),
        };
        let authorities = trust.named_authorities(reader)?;
        Ok(Self { verifier, authorities, edition: EDITIONS.fetch_add(1, Ordering::Relaxed) })
    }
}

/// An expired certificate does not stop the server, whose owner can still reach it without TLS.
fn read_identity(files: &IdentityFiles, reader: &mut Reader) -> Result<Identity> {
    let identity = files.read(reader)?;
    let (path, expiry) = (files.certificate.display(), identity.certificate.expiry);
    match expiry.0 - Moment::now().0 {
        ..0 => {
            tracing::warn!(
                name: "BTN0213",
                "{path} expired on {expiry}, and clients will refuse it"
            )
        }
        0..EXPIRY_WARNING_SECONDS => tracing::warn!(name: "BTN0214", "{path} expires on {expiry}"),
        _ => {}
    }
    Ok(identity)
}

fn configure(identity: &Identity, verifier: Arc<dyn ClientCertVerifier>) -> Arc<ServerConfig> {
    let mut config = ServerConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .expect("ring has ciphers for them")
        .with_client_cert_verifier(verifier)
        .with_cert_resolver(identity.resolver.clone());
    config.session_storage = Arc::new(NoServerSessionStorage {});
    config.send_tls13_tickets = 0;
    Arc::new(config)
}

/// Closing with input unread would reset the connection, and could cost the client our alert.
async fn see_off(mut socket: ReadAhead) -> std::io::Result<()> {
    socket.shutdown().await?;
    while socket.read(&mut [0; 512]).await? > 0 {}
    Ok(())
}

fn mistaken_protocol(opening: [u8; 4]) -> Option<TlsError> {
    let (protocol, scheme) = match &opening {
        b"AMQP" => ("AMQP", "amqps"),
        b"GET " | b"HEAD" | b"POST" | b"PUT " => ("HTTP", "https"),
        _ => return None,
    };
    let text = format!("the client spoke plain {protocol} to a TLS port; it needs {scheme}://");
    Some(TlsError::new(Kind::Refusal, text))
}
