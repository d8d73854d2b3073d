//! The certificate that this end presents, with its key.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use x509_parser::parse_x509_certificate;

use crate::formats::{Contents, password_in};
use crate::watched::Reader;
use crate::{Certificate, Result, TlsError, provider};

pub struct IdentityFiles {
    pub certificate: PathBuf,
    /// Without it, the key is in the certificate's file, or beside it with the extension `key`.
    pub key: Option<PathBuf>,
    pub password_file: Option<PathBuf>,
}

pub struct Identity {
    pub certificate: Certificate,
    pub resolver: Arc<SingleCertAndKey>,
}

impl IdentityFiles {
    pub fn read(&self, reader: &mut Reader) -> Result<Identity> {
        let path = &self.certificate;
        let password = self.password_file.as_ref().map(|file| password_in(reader, file));
        let password = password.transpose()?;
        let Contents { certificates, mut keys, .. } =
            Contents::read(reader, path, password.as_deref())?;
        if certificates.is_empty() {
            return Err(TlsError::in_file(path, "has no certificate"));
        }
        let key_path = match &self.key {
            Some(key) => key.clone(),
            None if keys.is_empty() => path.with_extension("key"),
            None => path.clone(),
        };
        if key_path != *path {
            let beside = Contents::read(reader, &key_path, password.as_deref());
            keys = beside.map_err(|error| self.explain_search(error))?.keys;
        }
        let key = provider().key_provider.load_private_key(only_key(keys, &key_path)?);
        let key = key.map_err(|_| TlsError::in_file(&key_path, UNSUPPORTED_KEY))?;
        let public_key = key.public_key().map(|public| public.to_vec()).unwrap_or_default();
        let chain = chain_for(&public_key, certificates).ok_or_else(|| {
            let fault = format!("has no certificate for the key in {}", key_path.display());
            TlsError::in_file(path, fault)
        })?;
        let certificate = Certificate::from_chain(&chain).expect("its key has just been read");
        let resolver = Arc::new(CertifiedKey::new(chain, key).into());
        Ok(Identity { certificate, resolver })
    }

    fn explain_search(&self, error: TlsError) -> TlsError {
        match self.key {
            Some(_) => error,
            None => TlsError::in_file(&self.certificate, format_args!("has no key, and {error}")),
        }
    }
}

const UNSUPPORTED_KEY: &str = "has a key that is damaged or unsupported; use RSA of 2,048 to \
    4,096 bits, ECDSA on P-256 or P-384, or Ed25519";

pub fn only_key(keys: Vec<PrivateKeyDer<'static>>, path: &Path) -> Result<PrivateKeyDer<'static>> {
    match <[_; 1]>::try_from(keys) {
        Ok([key]) => Ok(key),
        Err(keys) if keys.is_empty() => Err(TlsError::in_file(path, "has no private key")),
        Err(keys) => Err(TlsError::in_file(path, format!("has {} keys, not one", keys.len()))),
    }
}

/// The key's certificate and then its issuers. A file may have them in any order, among others.
fn chain_for(
    public_key: &[u8],
    mut pool: Vec<CertificateDer<'static>>,
) -> Option<Vec<CertificateDer<'static>>> {
    let has_key = |der: &CertificateDer<'_>| {
        parse_x509_certificate(der).is_ok_and(|(_, parsed)| parsed.public_key().raw == public_key)
    };
    let mut chain = vec![pool.remove(pool.iter().position(has_key)?)];
    while let Some(next) = pool.iter().position(|der| names_issuer(&chain[chain.len() - 1], der)) {
        chain.push(pool.remove(next));
    }
    Some(chain)
}

fn names_issuer(certificate: &[u8], issuer: &[u8]) -> bool {
    match (parse_x509_certificate(certificate), parse_x509_certificate(issuer)) {
        (Ok((_, certificate)), Ok((_, issuer))) => {
            certificate.issuer().as_raw() == issuer.subject().as_raw()
        }
        _ => false,
    }
}
