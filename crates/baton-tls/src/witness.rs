//! Verifiers that remember what the peer presented, which rustls leaves out of its errors.

use std::sync::{Arc, OnceLock};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::{CertificateError, DigitallySignedStruct, DistinguishedName, Error, SignatureScheme};

use crate::Certificate;

/// Serves one handshake, and leaves every decision to the verifier inside.
#[derive(Debug)]
pub struct Witness<V: ?Sized> {
    verifier: Arc<V>,
    presented: OnceLock<Certificate>,
}

impl<V: ?Sized> Witness<V> {
    pub fn new(verifier: Arc<V>) -> Arc<Self> {
        Arc::new(Self { verifier, presented: OnceLock::new() })
    }

    /// It is proven only once the handshake has succeeded.
    pub fn presented(&self) -> Option<&Certificate> {
        self.presented.get()
    }

    fn note(&self, own: &CertificateDer<'_>, issuers: &[CertificateDer<'_>]) -> Result<(), Error> {
        let chain = [std::slice::from_ref(own), issuers].concat();
        let certificate = Certificate::from_chain(&chain).ok_or(CertificateError::BadEncoding)?;
        self.presented.set(certificate).map_err(|_| Error::General("a second certificate".into()))
    }
}

/// The two traits have these in common.
macro_rules! delegate_signatures {
    () => {
        fn verify_tls12_signature(
            &self,
            message: &[u8],
            certificate: &CertificateDer<'_>,
            signed: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            self.verifier.verify_tls12_signature(message, certificate, signed)
        }

        fn verify_tls13_signature(
            &self,
            message: &[u8],
            certificate: &CertificateDer<'_>,
            signed: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            self.verifier.verify_tls13_signature(message, certificate, signed)
        }

        fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
            self.verifier.supported_verify_schemes()
        }
    };
}

impl ClientCertVerifier for Witness<dyn ClientCertVerifier> {
    fn offer_client_auth(&self) -> bool {
        self.verifier.offer_client_auth()
    }

    fn client_auth_mandatory(&self) -> bool {
        self.verifier.client_auth_mandatory()
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        self.verifier.root_hint_subjects()
    }

    fn verify_client_cert(
        &self,
        own: &CertificateDer<'_>,
        issuers: &[CertificateDer<'_>],
        now: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        self.note(own, issuers)?;
        self.verifier.verify_client_cert(own, issuers, now)
    }

    delegate_signatures!();
}

impl<V: ServerCertVerifier> ServerCertVerifier for Witness<V> {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        issuers: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        self.note(own, issuers)?;
        self.verifier.verify_server_cert(own, issuers, name, ocsp_response, now)
    }

    delegate_signatures!();
}
