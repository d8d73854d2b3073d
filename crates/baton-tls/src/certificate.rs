//! A certificate, as far as Baton needs to know it.

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use rustls::pki_types::CertificateDer;
use time::OffsetDateTime;
use x509_parser::certificate::X509Certificate;
use x509_parser::parse_x509_certificate;

use crate::formats::Contents;
use crate::watched::Reader;
use crate::{Result, TlsError, name};

/// An X.509 certificate, and the issuers that came with it.
#[derive(Clone)]
pub struct Certificate {
    /// By RFC 4514, as in `CN=app,O=Acme`.
    pub subject: String,
    /// The subject's most specific `CN`, unescaped.
    pub common_name: Option<String>,
    /// The earliest end of validity in the chain.
    pub(crate) expiry: Moment,
    shared: Arc<Shared>,
}

struct Shared {
    chain: Vec<CertificateDer<'static>>,
    /// The edition of an acceptor's files under which it last passed, or 0.
    passed_under: AtomicU64,
}

impl Certificate {
    /// The first certificate in a file.
    pub fn read(path: &Path) -> Result<Self> {
        let certificates = Contents::read(&mut Reader::default(), path, None)?.certificates;
        Self::from_chain(&certificates).ok_or_else(|| TlsError::in_file(path, "has no certificate"))
    }

    /// `None` if there is no first certificate, or it is damaged.
    pub(crate) fn from_chain(chain: &[CertificateDer<'_>]) -> Option<Self> {
        let (_, first) = parse_x509_certificate(chain.first()?).ok()?;
        let parsed = chain.iter().filter_map(|der| parse_x509_certificate(der).ok());
        let expiry = parsed.map(|(_, it)| it.validity().not_after.timestamp()).min()?;
        let chain = chain.iter().map(|der| der.clone().into_owned()).collect();
        Some(Self {
            subject: name::to_text(first.subject()),
            common_name: name::common_name(first.subject()),
            expiry: Moment(expiry),
            shared: Arc::new(Shared { chain, passed_under: AtomicU64::new(0) }),
        })
    }

    /// When it ends, as in `2030-01-31 23:59:59 UTC`.
    pub fn expiry(&self) -> impl fmt::Display + use<> {
        self.expiry
    }

    /// The same, in milliseconds since 1970.
    pub fn expires_at_ms(&self) -> u64 {
        u64::try_from(self.expiry.0).map_or(0, |seconds| seconds.saturating_mul(1000))
    }

    pub(crate) fn der(&self) -> &CertificateDer<'static> {
        &self.shared.chain[0]
    }

    pub(crate) fn issuers(&self) -> &[CertificateDer<'static>] {
        &self.shared.chain[1..]
    }

    pub(crate) fn parsed(&self) -> X509Certificate<'_> {
        parse_x509_certificate(self.der()).expect("it was parsed before").1
    }

    pub(crate) fn has_passed_under(&self, edition: u64) -> bool {
        self.shared.passed_under.load(Ordering::Relaxed) == edition
    }

    pub(crate) fn note_pass(&self, edition: u64) {
        self.shared.passed_under.store(edition, Ordering::Relaxed);
    }
}

impl fmt::Debug for Certificate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Certificate").field("subject", &self.subject).finish_non_exhaustive()
    }
}

/// Seconds since 1970.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub struct Moment(pub i64);

impl Moment {
    pub fn now() -> Self {
        Self(OffsetDateTime::now_utc().unix_timestamp())
    }
}

impl fmt::Display for Moment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Ok(time) = OffsetDateTime::from_unix_timestamp(self.0) else {
            return f.write_str("an impossible date");
        };
        let (hour, minute, second) = time.to_hms();
        write!(f, "{} {hour:02}:{minute:02}:{second:02} UTC", time.date())
    }
}
