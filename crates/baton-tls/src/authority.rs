//! A small certificate authority, with ECDSA keys on P-256.

use std::ops::Range;
use std::path::Path;
use std::time::SystemTime;

use p12_keystore::{KeyStore, KeyStoreEntry, PrivateKey, PrivateKeyChain};
use rcgen::{
    BasicConstraints, CertificateParams, CertificateRevocationListParams, DistinguishedName,
    DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyIdMethod, KeyPair, KeyUsagePurpose,
    PublicKeyData, RevokedCertParams, SerialNumber,
};
use rustls::pki_types::ServerName;
use time::OffsetDateTime;
use x509_parser::num_bigint::BigUint;
use x509_parser::parse_x509_crl;

use crate::formats::Contents;
use crate::identity::only_key;
use crate::watched::Reader;
use crate::{Certificate, DEFAULT_PASSWORD, Result, TlsError};

/// The names of the files in an authority's directory.
pub mod layout {
    use std::path::{Path, PathBuf};

    /// The authority's own certificate and key.
    pub const AUTHORITY: &str = "ca";
    /// The certificate and key that a server takes.
    pub const SERVER: &str = "server";
    /// The authority's certificate as PKCS#12.
    pub const TRUST_STORE: &str = "truststore";

    /// `NAME.pem`.
    pub fn certificate(directory: &Path, name: &str) -> PathBuf {
        directory.join(format!("{name}.pem"))
    }

    /// `NAME.key`.
    pub fn key(directory: &Path, name: &str) -> PathBuf {
        directory.join(format!("{name}.key"))
    }

    /// `NAME.p12`.
    pub fn pkcs12(directory: &Path, name: &str) -> PathBuf {
        directory.join(format!("{name}.p12"))
    }

    /// `crl.pem`.
    pub fn revocation_list(directory: &Path) -> PathBuf {
        directory.join("crl.pem")
    }
}

/// A certificate and its key.
pub struct Issued {
    /// The certificate.
    pub certificate: Certificate,
    key: Vec<u8>,
}

impl Issued {
    fn new(made: &rcgen::Certificate, key: &KeyPair) -> Self {
        let certificate = Certificate::from_chain(std::slice::from_ref(made.der()));
        Self { certificate: certificate.expect("it was just made"), key: key.serialize_der() }
    }

    /// The certificate as PEM.
    pub fn certificate_pem(&self) -> String {
        to_pem("CERTIFICATE", self.certificate.der())
    }

    /// The key as PEM, unencrypted.
    pub fn key_pem(&self) -> String {
        to_pem("PRIVATE KEY", &self.key)
    }

    /// Both as PKCS#12.
    pub fn pkcs12(&self, password: &str) -> Result<Vec<u8>> {
        let alias = self.certificate.common_name.as_deref().unwrap_or("key");
        let key = PrivateKey::from_der(&self.key).map_err(failed)?;
        let chain = PrivateKeyChain::new(alias, key, [for_pkcs12(&self.certificate)?]);
        to_pkcs12(alias, KeyStoreEntry::PrivateKeyChain(chain), password)
    }
}

/// Issues and revokes certificates.
pub struct Authority {
    /// Its own certificate and key.
    pub own: Issued,
    issuer: Issuer<'static, KeyPair>,
}

impl Authority {
    /// A new authority. Its name has a part of its key, so that two are never confused.
    pub fn new(validity: Range<SystemTime>) -> Result<Self> {
        let key = KeyPair::generate().map_err(failed)?;
        let mark = key.der_bytes().last_chunk().copied().map_or(0, u32::from_be_bytes);
        let mut params = describe(&format!("Baton CA {mark:08x}"), &[], validity)?;
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        let own = Issued::new(&params.self_signed(&key).map_err(failed)?, &key);
        Ok(Self { own, issuer: Issuer::new(params, key) })
    }

    /// The authority whose files are in a directory.
    pub fn in_directory(directory: &Path) -> Result<Self> {
        let path = layout::certificate(directory, layout::AUTHORITY);
        let key_path = layout::key(directory, layout::AUTHORITY);
        let certificate = Certificate::read(&path)?;
        let keys = Contents::read(&mut Reader::default(), &key_path, None)?.keys;
        let key = (KeyPair::try_from(&only_key(keys, &key_path)?).ok())
            .filter(|key| key.subject_public_key_info() == certificate.parsed().public_key().raw)
            .ok_or_else(|| {
                TlsError::in_file(&key_path, format!("is not the key of {}", path.display()))
            })?;
        let own = Issued { certificate, key: key.serialize_der() };
        let issuer = Issuer::from_ca_cert_der(own.certificate.der(), key).map_err(failed)?;
        Ok(Self { own, issuer })
    }

    /// A certificate for `CN=name`: a server's if it has hosts, and otherwise a client's. It ends
    /// no later than the authority's own.
    pub fn issue(
        &self,
        name: &str,
        hosts: &[String],
        validity: Range<SystemTime>,
    ) -> Result<Issued> {
        let mut params = describe(name, hosts, validity)?;
        if self.end() < OffsetDateTime::now_utc() {
            return Err(TlsError::setup(format!(
                "the CA expired on {}",
                self.own.certificate.expiry
            )));
        }
        params.not_after = params.not_after.min(self.end());
        params.is_ca = IsCa::ExplicitNoCa;
        params.use_authority_key_identifier_extension = true;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![match hosts {
            [] => ExtendedKeyUsagePurpose::ClientAuth,
            _ => ExtendedKeyUsagePurpose::ServerAuth,
        }];
        let key = KeyPair::generate().map_err(failed)?;
        Ok(Issued::new(&params.signed_by(&key, &self.issuer).map_err(failed)?, &key))
    }

    /// Its certificate as PKCS#12, marked so that Java trusts it, under the [`DEFAULT_PASSWORD`].
    pub fn trust_store(&self) -> Result<Vec<u8>> {
        let entry = KeyStoreEntry::Certificate(for_pkcs12(&self.own.certificate)?);
        to_pkcs12("baton-ca", entry, DEFAULT_PASSWORD)
    }

    /// A revocation list that revokes nothing, as PEM.
    pub fn first_revocation_list(&self) -> Result<String> {
        self.sign_list(&1u8.into(), Vec::new())
    }

    /// The list at `path` with a certificate added, as PEM, or `None` if it is there already.
    pub fn revoke(&self, path: &Path, certificate: &Certificate) -> Result<Option<String>> {
        let (own, target) = (self.own.certificate.parsed(), certificate.parsed());
        if target.is_ca() || target.verify_signature(Some(own.public_key())).is_err() {
            let (subject, issuer) = (&certificate.subject, &self.own.certificate.subject);
            return Err(TlsError::setup(format!("{subject} was not issued by {issuer}")));
        }
        let lists = Contents::read(&mut Reader::default(), path, None)?.revocation_lists;
        let list = match lists.as_slice() {
            [only] => parse_x509_crl(only).ok().map(|(_, list)| list),
            _ => None,
        };
        let list = (list.filter(|list| list.verify_signature(own.public_key()).is_ok()))
            .ok_or_else(|| TlsError::in_file(path, "is not this CA's revocation list alone"))?;
        if list.iter_revoked_certificates().any(|entry| *entry.serial() == target.serial) {
            return Ok(None);
        }
        let entries = (list.iter_revoked_certificates())
            .map(|entry| (entry.raw_serial(), entry.revocation_date.to_datetime()))
            .chain([(target.raw_serial(), OffsetDateTime::now_utc())])
            .map(|(serial, revocation_time)| RevokedCertParams {
                serial_number: SerialNumber::from_slice(serial),
                revocation_time,
                reason_code: None,
                invalidity_date: None,
            });
        let number = list.crl_number().cloned().unwrap_or_default() + 1u8;
        self.sign_list(&number, entries.collect()).map(Some)
    }

    /// It lasts as long as the authority, since nothing renews it on a schedule.
    fn sign_list(&self, number: &BigUint, revoked_certs: Vec<RevokedCertParams>) -> Result<String> {
        let params = CertificateRevocationListParams {
            this_update: OffsetDateTime::now_utc(),
            next_update: self.end(),
            crl_number: SerialNumber::from_slice(&number.to_bytes_be()),
            issuing_distribution_point: None,
            revoked_certs,
            key_identifier_method: KeyIdMethod::Sha256,
        };
        Ok(to_pem("X509 CRL", params.signed_by(&self.issuer).map_err(failed)?.der()))
    }

    fn end(&self) -> OffsetDateTime {
        self.own.certificate.parsed().validity().not_after.to_datetime()
    }
}

/// Whether a certificate can be for this: a DNS name, which may start with `*.`, or an IP address.
pub fn is_host(text: &str) -> bool {
    ServerName::try_from(text.strip_prefix("*.").unwrap_or(text)).is_ok()
}

fn describe(
    name: &str,
    hosts: &[String],
    validity: Range<SystemTime>,
) -> Result<CertificateParams> {
    if let Some(host) = hosts.iter().find(|host| !is_host(host)) {
        return Err(TlsError::setup(format!("`{host}` is not a host name or an IP address")));
    }
    let mut params = CertificateParams::new(hosts).map_err(failed)?;
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, name);
    (params.not_before, params.not_after) = (validity.start.into(), validity.end.into());
    Ok(params)
}

fn to_pem(label: &str, der: &[u8]) -> String {
    let config = pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF);
    pem::encode_config(&pem::Pem::new(label, der), config)
}

fn for_pkcs12(certificate: &Certificate) -> Result<p12_keystore::Certificate> {
    p12_keystore::Certificate::from_der(certificate.der()).map_err(failed)
}

fn to_pkcs12(alias: &str, entry: KeyStoreEntry, password: &str) -> Result<Vec<u8>> {
    // Work spent on a password that everybody knows would only slow each reader.
    let iterations = if password == DEFAULT_PASSWORD { 1 } else { 100_000 };
    let mut store = KeyStore::new();
    store.add_entry(alias, entry);
    let writer = store.writer(password).encryption_iterations(iterations);
    writer.mac_iterations(iterations).write().map_err(failed)
}

fn failed(error: impl std::fmt::Display) -> TlsError {
    TlsError::setup(format!("the certificate cannot be made: {error}"))
}
