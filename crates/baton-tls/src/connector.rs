//! The client's end.

use std::path::PathBuf;
use std::sync::Arc;

use rustls::ClientConfig;
use rustls::client::{Resumption, WebPkiServerVerifier};
use rustls::pki_types::ServerName;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use crate::explain::Scene;
use crate::identity::{Identity, IdentityFiles};
use crate::trust::TrustFiles;
use crate::watched::Watched;
use crate::witness::Witness;
use crate::{ClientSession, Result, TlsError, provider};

/// Where a client's certificates are.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ClientFiles {
    /// The authorities that may vouch for a server. Without it, the system's.
    pub ca: Option<PathBuf>,
    /// Revocation lists, one from each authority above the server.
    pub revoked: Option<PathBuf>,
    /// The client's own: a PEM chain, which may hold the key too, or PKCS#12.
    pub certificate: Option<PathBuf>,
    /// The key, if it is not in `certificate` or beside it with the extension `key`.
    pub key: Option<PathBuf>,
    /// Its first line opens a PKCS#12 file or an encrypted key.
    pub password_file: Option<PathBuf>,
}

/// Makes TLS connections of connected sockets. It always verifies the server and its host name.
pub struct Connector {
    identity: Watched<Option<Identity>>,
    verifier: Watched<Arc<WebPkiServerVerifier>>,
    trust: TrustFiles,
}

impl Connector {
    /// Reads the files. It blocks.
    pub fn load(files: ClientFiles) -> Result<Self> {
        let ClientFiles { ca, revoked, certificate, key, password_file } = files;
        if certificate.is_none() && (key.is_some() || password_file.is_some()) {
            return Err(TlsError::setup("a key or its password was given, but no certificate"));
        }
        let own = certificate.map(|certificate| IdentityFiles { certificate, key, password_file });
        let trust = TrustFiles { authorities: ca, revoked };
        let theirs = trust.clone();
        Ok(Self {
            identity: Watched::load(move |reader| {
                own.as_ref().map(|it| it.read(reader)).transpose()
            })?,
            verifier: Watched::load(move |reader| theirs.server_verifier(reader))?,
            trust,
        })
    }

    /// As [`Acceptor::reload`](crate::Acceptor::reload).
    pub fn reload(&self) -> Result<bool> {
        let (identity, verifier) = (self.identity.reload(), self.verifier.reload());
        Ok(identity? | verifier?)
    }

    /// Runs the handshake with the server that should be `host`. The caller limits the time.
    ///
    /// In TLS 1.3 a refusal of the client's certificate comes later, with the first input.
    pub async fn connect(&self, host: &str, socket: &mut TcpStream) -> Result<ClientSession> {
        let name = ServerName::try_from(host.to_owned())
            .map_err(|_| TlsError::setup("the host is not a name that a certificate can have"))?;
        let identity = self.identity.get();
        let witness = Witness::new(Arc::clone(&*self.verifier.get()));
        let builder = ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .expect("ring has ciphers for them")
            .dangerous()
            .with_custom_certificate_verifier(witness.clone());
        let mut config = match &*identity {
            Some(identity) => builder.with_client_cert_resolver(identity.resolver.clone()),
            None => builder.with_no_client_auth(),
        };
        config.resumption = Resumption::disabled();
        let connected = Box::pin(TlsConnector::from(Arc::new(config)).connect(name, socket)).await;
        let ours = (*identity).as_ref().map(|identity| &identity.certificate);
        let scene = Scene { peer: "server", theirs: witness.presented(), ours, trust: &self.trust };
        let (_, connection) = connected.map_err(|error| scene.explain_io(&error))?.into_inner();
        Ok(ClientSession::new(connection, &scene))
    }
}
