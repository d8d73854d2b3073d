//! Whom this end believes: authorities, and their revocation lists.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::RootCertStore;
use rustls::client::{VerifierBuilderError, WebPkiServerVerifier};
use rustls::pki_types::CertificateRevocationListDer;
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::ClientCertVerifier;
use x509_parser::parse_x509_crl;
use x509_parser::time::ASN1Time;

use crate::certificate::Moment;
use crate::formats::Contents;
use crate::watched::Reader;
use crate::{Certificate, Result, TlsError, provider};

#[derive(Clone, Debug, Default)]
pub struct TrustFiles {
    /// Without it, the system's authorities.
    pub authorities: Option<PathBuf>,
    pub revoked: Option<PathBuf>,
}

impl TrustFiles {
    pub fn client_verifier(
        &self,
        reader: &mut Reader,
        is_required: bool,
    ) -> Result<Arc<dyn ClientCertVerifier>> {
        let builder = WebPkiClientVerifier::builder_with_provider(self.roots(reader)?, provider())
            .with_crls(self.revocation_lists(reader)?);
        let builder = if is_required { builder } else { builder.allow_unauthenticated() };
        builder.build().map_err(|error| self.unusable(&error))
    }

    pub fn server_verifier(&self, reader: &mut Reader) -> Result<Arc<WebPkiServerVerifier>> {
        WebPkiServerVerifier::builder_with_provider(self.roots(reader)?, provider())
            .with_crls(self.revocation_lists(reader)?)
            .build()
            .map_err(|error| self.unusable(&error))
    }

    /// Those that are named, rather than the system's.
    pub fn named_authorities(&self, reader: &mut Reader) -> Result<Vec<Certificate>> {
        let Some(path) = &self.authorities else { return Ok(Vec::new()) };
        let certificates = Contents::read(reader, path, None)?.certificates;
        Ok(certificates.chunks(1).filter_map(Certificate::from_chain).collect())
    }

    fn roots(&self, reader: &mut Reader) -> Result<Arc<RootCertStore>> {
        let certificates = match &self.authorities {
            Some(path) => Contents::read(reader, path, None)?.certificates,
            None => rustls_native_certs::load_native_certs().certs,
        };
        let mut roots = RootCertStore::empty();
        let (usable, damaged) = roots.add_parsable_certificates(certificates);
        match &self.authorities {
            Some(path) if damaged > 0 => Err(TlsError::in_file(path, "has a damaged certificate")),
            Some(path) if usable == 0 => Err(TlsError::in_file(path, "has no certificate")),
            None if usable == 0 => Err(TlsError::setup("this system trusts no CA; name one")),
            _ => Ok(Arc::new(roots)),
        }
    }

    fn revocation_lists(
        &self,
        reader: &mut Reader,
    ) -> Result<Vec<CertificateRevocationListDer<'static>>> {
        self.revoked.as_ref().map_or(Ok(Vec::new()), |path| newest_first(reader, path))
    }

    fn unusable(&self, error: &VerifierBuilderError) -> TlsError {
        match (error, &self.revoked) {
            (VerifierBuilderError::InvalidCrl(cause), Some(path)) => TlsError::in_file(
                path,
                format_args!(
                    "has a revocation list that cannot be used ({cause:?}); it must be a complete \
                     list of version 2, with a number"
                ),
            ),
            _ => TlsError::setup(error),
        }
    }
}

/// The verifier heeds only an issuer's first list, and people append new ones.
fn newest_first(
    reader: &mut Reader,
    path: &Path,
) -> Result<Vec<CertificateRevocationListDer<'static>>> {
    let mut dated = Vec::new();
    for der in Contents::read(reader, path, None)?.revocation_lists {
        let (_, list) = parse_x509_crl(&der)
            .map_err(|_| TlsError::in_file(path, "has a damaged revocation list"))?;
        if let Some(due) = list.next_update().filter(|due| *due < ASN1Time::now()) {
            let (path, due) = (path.display(), Moment(due.timestamp()));
            tracing::warn!(
                name: "BTN0215",
                "{path} has a revocation list that was to be renewed by {due}"
            );
        }
        dated.push(((list.last_update().timestamp(), list.crl_number().cloned()), der));
    }
    if dated.is_empty() {
        return Err(TlsError::in_file(path, "has no revocation list"));
    }
    dated.sort_by_key(|(age, _)| Reverse(age.clone()));
    Ok(dated.into_iter().map(|(_, der)| der).collect())
}
