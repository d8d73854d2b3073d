//! libpq's `sslmode` and certificate files, as a rustls configuration.

use std::str::FromStr;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::verify_server_cert_signed_by_trust_anchor;
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

const SYSTEM_ROOTS: &str = "system";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Disable,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

impl FromStr for Mode {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(match text {
            "disable" => Self::Disable,
            "allow" | "prefer" => Self::Prefer,
            "require" => Self::Require,
            "verify-ca" => Self::VerifyCa,
            "verify-full" => Self::VerifyFull,
            _ => {
                return Err("sslmode: expected disable, prefer, require, verify-ca or verify-full");
            }
        })
    }
}

/// The files are read for each connection, so they can be renewed without a restart.
#[derive(Clone, Default)]
pub struct Tls {
    pub mode: Option<Mode>,
    pub roots: Option<String>,
    pub certificate: Option<String>,
    pub key: Option<String>,
}

impl Tls {
    fn mode(&self) -> Mode {
        // Whoever names an authority expects it to be used.
        self.mode.unwrap_or(if self.roots.is_some() { Mode::VerifyFull } else { Mode::Prefer })
    }

    pub fn negotiation(&self) -> SslMode {
        match self.mode() {
            Mode::Disable => SslMode::Disable,
            Mode::Prefer => SslMode::Prefer,
            _ => SslMode::Require,
        }
    }

    pub fn connector(&self) -> Result<MakeRustlsConnect, String> {
        #[allow(deprecated, reason = "it lacks post-quantum key exchange, but builds in seconds")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let algorithms = provider.signature_verification_algorithms;
        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(|error| error.to_string())?;
        let builder = match (self.mode(), self.roots.as_deref()) {
            (Mode::VerifyFull, None | Some(SYSTEM_ROOTS)) => {
                builder.with_root_certificates(system_roots()?)
            }
            (Mode::VerifyFull, Some(path)) => builder.with_root_certificates(roots_in(path)?),
            // Anybody can have a certificate from a public authority, so the name must be checked.
            (Mode::VerifyCa, None) | (_, Some(SYSTEM_ROOTS)) => {
                return Err("use sslmode=verify-full, or name a file with sslrootcert".to_owned());
            }
            (mode, path) => {
                let roots = path.filter(|_| mode != Mode::Disable).map(roots_in).transpose()?;
                let verifier = Arc::new(AnyName { roots, algorithms });
                builder.dangerous().with_custom_certificate_verifier(verifier)
            }
        };
        let config = match (&self.certificate, &self.key) {
            (None, None) => builder.with_no_client_auth(),
            (Some(certificate), Some(key)) => {
                let key = PrivateKeyDer::from_pem_file(key)
                    .map_err(|error| format!("cannot read sslkey {key}: {error}"))?;
                builder
                    .with_client_auth_cert(certificates_in("sslcert", certificate)?, key)
                    .map_err(|error| format!("cannot use sslcert with sslkey: {error}"))?
            }
            _ => return Err("sslcert and sslkey go together".to_owned()),
        };
        Ok(MakeRustlsConnect::new(config))
    }
}

fn certificates_in(option: &str, path: &str) -> Result<Vec<CertificateDer<'static>>, String> {
    match CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(found) if found.is_empty() => Err(format!("{option} {path} has no PEM certificate")),
        Ok(found) => Ok(found),
        Err(error) => Err(format!("cannot read {option} {path}: {error}")),
    }
}

fn roots_in(path: &str) -> Result<RootCertStore, String> {
    trusting(certificates_in("sslrootcert", path)?)
        .ok_or_else(|| format!("sslrootcert {path} has no usable certificate"))
}

fn system_roots() -> Result<RootCertStore, String> {
    trusting(rustls_native_certs::load_native_certs().certs)
        .ok_or_else(|| "this system trusts no authority; name one with sslrootcert".to_owned())
}

fn trusting(certificates: Vec<CertificateDer<'static>>) -> Option<RootCertStore> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(certificates);
    (!roots.is_empty()).then_some(roots)
}

/// For the modes below `verify-full`: checks the chain if there are roots, and never the name.
#[derive(Debug)]
struct AnyName {
    roots: Option<RootCertStore>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for AnyName {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if let Some(roots) = &self.roots {
            let parsed = ParsedCertificate::try_from(certificate)?;
            let algorithms = self.algorithms.all;
            verify_server_cert_signed_by_trust_anchor(&parsed, roots, chain, now, algorithms)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
