//! What a file holds, whether it is PEM, DER or PKCS#12. No error here quotes a file's contents.

use std::path::Path;

use p12_keystore::Pkcs12Archive;
use p12_keystore::error::Error as Pkcs12Error;
use pkcs8::EncryptedPrivateKeyInfoRef;
use rustls::pki_types::{
    CertificateDer, CertificateRevocationListDer, PrivateKeyDer, PrivatePkcs1KeyDer,
    PrivatePkcs8KeyDer, PrivateSec1KeyDer,
};

use crate::watched::Reader;
use crate::{Result, TlsError};

/// The password of a PKCS#12 file that needs none. Java wants one, and this is its custom.
pub const DEFAULT_PASSWORD: &str = "changeit";
const PEM_MARK: &[u8] = b"-----BEGIN ";
const DER_SEQUENCE: u8 = 0x30;

#[derive(Default)]
pub struct Contents {
    pub certificates: Vec<CertificateDer<'static>>,
    pub keys: Vec<PrivateKeyDer<'static>>,
    pub revocation_lists: Vec<CertificateRevocationListDer<'static>>,
}

/// The first line of a file, without its line ending.
pub fn read_password(path: &Path) -> Result<String> {
    password_in(&mut Reader::default(), path)
}

/// The same for a setting whose file must hold something, with the error as text.
pub fn read_secret(path: &Path) -> Result<String, String> {
    match read_password(path).map_err(|error| error.to_string())? {
        secret if secret.is_empty() => Err(format!("{}: its first line is empty", path.display())),
        secret => Ok(secret),
    }
}

pub fn password_in(reader: &mut Reader, path: &Path) -> Result<String> {
    let text = String::from_utf8(reader.read(path)?)
        .map_err(|_| TlsError::in_file(path, "is not UTF-8 text"))?;
    Ok(text.trim_start_matches('\u{feff}').lines().next().unwrap_or_default().to_owned())
}

impl Contents {
    pub fn read(reader: &mut Reader, path: &Path, password: Option<&str>) -> Result<Self> {
        Self::decode(&reader.read(path)?, password).map_err(|fault| TlsError::in_file(path, fault))
    }

    fn decode(bytes: &[u8], password: Option<&str>) -> Result<Self, &'static str> {
        let sections = bytes.windows(PEM_MARK.len()).filter(|window| *window == PEM_MARK).count();
        match bytes {
            _ if sections > 0 => Self::from_pem(bytes, sections, password),
            [] => Err("is empty"),
            [DER_SEQUENCE, ..] => Self::from_der(bytes, password),
            [0xfe, 0xed, 0xfe, 0xed, ..] => Err("is a JKS key store; convert it with \
                `keytool -importkeystore -deststoretype pkcs12`"),
            [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => Err("is UTF-16 text; save it as ASCII or UTF-8"),
            _ => Err("is not PEM, DER or PKCS#12"),
        }
    }

    fn from_pem(bytes: &[u8], count: usize, password: Option<&str>) -> Result<Self, &'static str> {
        // The parser passes over an unfinished section, which may be a list half written.
        let sections = pem::parse_many(bytes).ok().filter(|sections| sections.len() == count);
        let mut contents = Self::default();
        for section in sections.ok_or("has a PEM section that is damaged or cut short")? {
            if section.headers().get("DEK-Info").is_some() {
                return Err("has a key in OpenSSL's old encrypted form; convert it with \
                    `openssl pkcs8 -topk8`");
            }
            let der = section.contents().to_vec();
            match section.tag() {
                "CERTIFICATE" => contents.certificates.push(der.into()),
                "X509 CRL" => contents.revocation_lists.push(der.into()),
                "PRIVATE KEY" => contents.keys.push(PrivatePkcs8KeyDer::from(der).into()),
                "RSA PRIVATE KEY" => contents.keys.push(PrivatePkcs1KeyDer::from(der).into()),
                "EC PRIVATE KEY" => contents.keys.push(PrivateSec1KeyDer::from(der).into()),
                "ENCRYPTED PRIVATE KEY" => contents.keys.push(decrypt_key(&der, password)?),
                _ => {}
            }
        }
        Ok(contents)
    }

    fn from_der(bytes: &[u8], password: Option<&str>) -> Result<Self, &'static str> {
        let mut contents = Self::default();
        if let Ok(([], _)) = x509_parser::parse_x509_certificate(bytes) {
            contents.certificates.push(bytes.to_vec().into());
        } else if let Ok(([], _)) = x509_parser::parse_x509_crl(bytes) {
            contents.revocation_lists.push(bytes.to_vec().into());
        } else if let (false, Ok(key)) = (is_pkcs12(bytes), PrivateKeyDer::try_from(bytes)) {
            contents.keys.push(key.clone_key());
        } else {
            let Pkcs12Archive { keys, certs, .. } = open_pkcs12(bytes, password)?;
            let keys = keys.iter().map(|bag| PrivatePkcs8KeyDer::from(bag.key.as_der().to_vec()));
            contents.keys.extend(keys.map(PrivateKeyDer::from));
            contents.certificates.extend(certs.iter().map(|bag| bag.cert.as_der().to_vec().into()));
        }
        Ok(contents)
    }
}

/// Like a key it begins with a version, which in its case is 3.
fn is_pkcs12(der: &[u8]) -> bool {
    let header_bytes = match der.get(1) {
        Some(length @ 0x80..) => 2 + usize::from(length - 0x80),
        _ => 2,
    };
    der.get(header_bytes..).is_some_and(|fields| fields.starts_with(&[2, 1, 3]))
}

fn decrypt_key(der: &[u8], password: Option<&str>) -> Result<PrivateKeyDer<'static>, &'static str> {
    let encrypted = EncryptedPrivateKeyInfoRef::try_from(der).map_err(
        |_| "has a key with an unsupported cipher; convert it with `openssl pkcs8 -topk8`",
    )?;
    let password = password.ok_or("has an encrypted key, and no password was given")?;
    let key = encrypted.decrypt(password).map_err(|_| "does not open with that password")?;
    Ok(PrivatePkcs8KeyDer::from(key.as_bytes().to_vec()).into())
}

fn open_pkcs12(bytes: &[u8], password: Option<&str>) -> Result<Pkcs12Archive, &'static str> {
    let open = |password| Pkcs12Archive::from_pkcs12(bytes, password);
    let opened = match password {
        Some(password) => open(password),
        None => open(DEFAULT_PASSWORD).or_else(|_| open("")),
    };
    opened.map_err(|error| match error {
        Pkcs12Error::MacError(_) | Pkcs12Error::UnpadError | Pkcs12Error::Pkcs5Error(_) => {
            match password {
                Some(_) => "does not open with that password",
                None => "is PKCS#12 with a password, and none was given",
            }
        }
        Pkcs12Error::DerError(_) => "is damaged, or is not PEM, DER or PKCS#12",
        _ => "is PKCS#12 of an unsupported kind; export it again with `openssl pkcs12 -export`",
    })
}
