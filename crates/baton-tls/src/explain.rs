//! The failures of rustls, in words that say what to mend.

use std::io::{self, ErrorKind};
use std::net::IpAddr;

use rustls::pki_types::UnixTime;
use rustls::{AlertDescription, CertificateError, Error, InvalidMessage};
use x509_parser::extensions::GeneralName;
use x509_parser::x509::X509Version;

use crate::certificate::Moment;
use crate::error::Kind;
use crate::trust::TrustFiles;
use crate::{Certificate, TlsError, name};

/// What this end knows about a connection that failed.
pub struct Scene<'a> {
    /// `client` or `server`.
    pub peer: &'static str,
    pub theirs: Option<&'a Certificate>,
    pub ours: Option<&'a Certificate>,
    pub trust: &'a TrustFiles,
}

impl Scene<'_> {
    pub fn explain_io(&self, error: &io::Error) -> TlsError {
        use ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};
        let peer = self.peer;
        match (error.get_ref().and_then(|inner| inner.downcast_ref()), error.kind()) {
            (Some(error), _) => self.explain(error),
            (None, BrokenPipe | ConnectionAborted | ConnectionReset | UnexpectedEof) => {
                self.hang_up()
            }
            _ => TlsError::new(Kind::Broken, format!("TLS with the {peer} failed: {error}")),
        }
    }

    pub fn hang_up(&self) -> TlsError {
        TlsError::new(Kind::HangUp, format!("the {} hung up during the TLS handshake", self.peer))
    }

    pub fn explain(&self, error: &Error) -> TlsError {
        let peer = self.peer;
        let theirs = || {
            let subject = self.theirs.map(|it| format!(" {}", it.subject)).unwrap_or_default();
            format!("the {peer}'s certificate{subject}")
        };
        let text = match error {
            Error::InvalidCertificate(fault) => format!("{} {}", theirs(), self.fault(fault)),
            Error::InvalidCertRevocationList(fault) => format!(
                "{} cannot be checked: its issuer's list in {} is not valid ({fault:?})",
                theirs(),
                self.revoked()
            ),
            Error::NoCertificatesPresented => {
                format!("the {peer} presented no certificate, and one is required")
            }
            Error::AlertReceived(alert) => return self.alert(*alert),
            Error::PeerIncompatible(why) => {
                format!("the {peer} has no version or cipher of TLS in common with us ({why:?})")
            }
            Error::InvalidMessage(InvalidMessage::InvalidContentType) if self.theirs.is_none() => {
                format!("the {peer} does not speak TLS on this port")
            }
            _ => {
                return TlsError::new(Kind::Broken, format!("TLS with the {peer} failed: {error}"));
            }
        };
        TlsError::new(Kind::Refusal, text)
    }

    /// What is wrong with the peer's certificate.
    fn fault(&self, fault: &CertificateError) -> String {
        use CertificateError::*;
        let parsed = self.theirs.map(Certificate::parsed);
        let issuer = parsed.as_ref().map(|it| name::to_text(it.issuer())).unwrap_or_default();
        let at = |time: &UnixTime| Moment(time.as_secs().cast_signed());
        let (authorities, revoked) = (self.authorities(), self.revoked());
        match fault {
            ExpiredContext { not_after, .. } => format!("expired on {}", at(not_after)),
            NotValidYetContext { not_before, .. } => {
                format!("is not valid until {}; check the clocks", at(not_before))
            }
            Revoked => format!("is revoked in {revoked}"),
            UnknownIssuer => format!("is not trusted: its issuer {issuer} is not in {authorities}"),
            BadSignature => format!(
                "is not trusted: it was not signed by the {issuer} in {authorities}, or the {} \
                 lacks its key",
                self.peer
            ),
            UnknownRevocationStatus => format!(
                "cannot be checked: {revoked} needs a revocation list from its issuer {issuer}, \
                 and from each CA above that"
            ),
            NotValidForNameContext { expected, .. } => {
                let hosts = self.theirs.map(hosts).filter(|hosts| !hosts.is_empty());
                let hosts =
                    hosts.map_or("no host in its subjectAltName".into(), |it| it.join(", "));
                format!("is not for the host {}: it names {hosts}", expected.to_str())
            }
            InvalidPurpose | InvalidPurposeContext { .. } => {
                format!("is not for use by a {}: see its extended key usage", self.peer)
            }
            BadEncoding => "is damaged".to_owned(),
            _ if parsed.as_ref().is_some_and(|it| it.version() != X509Version::V3) => {
                "is of X.509 version 1; issue it again with extensions".to_owned()
            }
            Other(_) if parsed.as_ref().is_some_and(|it| it.is_ca()) => {
                "is not trusted: it is a CA's own; use one that the CA has issued".to_owned()
            }
            UnsupportedSignatureAlgorithmContext { .. }
            | UnsupportedSignatureAlgorithmForPublicKeyContext { .. } => {
                format!(
                    "is not trusted: {issuer} is not in {authorities}, or signs in an \
                     unsupported way, as with SHA-1"
                )
            }
            _ => format!("is not valid: {fault}"),
        }
    }

    /// Why the peer broke off.
    fn alert(&self, alert: AlertDescription) -> TlsError {
        use AlertDescription::*;
        let peer = self.peer;
        let refused = |why: &str| {
            let subject = self.ours.map(|it| format!(" {}", it.subject)).unwrap_or_default();
            format!("the {peer} refused our certificate{subject}: {why}")
        };
        let text = match alert {
            CertificateExpired => match self.ours.filter(|ours| ours.expiry < Moment::now()) {
                Some(ours) => refused(&format!("it expired on {}", ours.expiry)),
                None => refused("it has expired or is not yet valid; check the clocks"),
            },
            CertificateRevoked => refused("it is revoked"),
            UnknownCA => refused("its issuer is not trusted, or has no revocation list there"),
            DecryptError => refused("its signature is not trusted"),
            UnsupportedCertificate => refused("it is not for this use"),
            BadCertificate | CertificateUnknown if peer == "client" => {
                refused("it is not trusted there, or is for another host")
            }
            BadCertificate | CertificateUnknown | AccessDenied => refused("its log says why"),
            CertificateRequired => format!("the {peer} requires a client certificate"),
            HandshakeFailure | ProtocolVersion | InsufficientSecurity => format!(
                "the {peer} has no version or cipher of TLS in common with us, or wants a \
                 certificate"
            ),
            CloseNotify | UserCanceled => return self.hang_up(),
            _ => return TlsError::new(Kind::Broken, format!("the {peer} ended TLS: {alert:?}")),
        };
        TlsError::new(Kind::Refusal, text)
    }

    fn authorities(&self) -> String {
        let path = self.trust.authorities.as_ref();
        path.map_or("the system's CAs".into(), |path| path.display().to_string())
    }

    fn revoked(&self) -> String {
        self.trust.revoked.as_ref().map(|path| path.display().to_string()).unwrap_or_default()
    }
}

fn hosts(certificate: &Certificate) -> Vec<String> {
    const MOST: usize = 10;
    let parsed = certificate.parsed();
    let Ok(Some(names)) = parsed.subject_alternative_name() else { return Vec::new() };
    let host = |name: &GeneralName<'_>| match *name {
        GeneralName::DNSName(host) => Some(host.to_owned()),
        GeneralName::IPAddress(bytes) => (<[u8; 4]>::try_from(bytes).map(IpAddr::from))
            .or_else(|_| <[u8; 16]>::try_from(bytes).map(IpAddr::from))
            .ok()
            .map(|address| address.to_string()),
        _ => None,
    };
    names.value.general_names.iter().filter_map(host).take(MOST).collect()
}
