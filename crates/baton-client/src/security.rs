//! How a client protects its connection and proves who it is.

use std::path::PathBuf;

use baton_tls::{ClientFiles, Connector};

use crate::{Error, ReasonCode, Result};

/// The names of a URL's options.
pub(crate) const OPTIONS: [&str; 7] =
    ["ca", "crl", "cert", "key", "cert_password_file", "channel", "allow_plaintext_password"];

/// When the password itself may be sent, by SASL PLAIN. Otherwise it is proven by SCRAM-SHA-256,
/// which serves only the broker's built-in users.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum SendPassword {
    /// The broker must also prove that it knows the password.
    Never,
    /// Over TLS, or to a loopback address.
    #[default]
    IfProtected,
    /// Also over plain TCP to another host, where anyone on the way can read it.
    Always,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Security {
    pub files: ClientFiles,
    pub channel: Option<String>,
    pub send_password: SendPassword,
}

impl Security {
    /// Takes one of a URL's options, or says what is wrong without quoting it.
    pub fn set(&mut self, name: &str, value: String) -> Result<(), String> {
        let path = || Some(PathBuf::from(&value));
        match (name, value.as_str()) {
            _ if !OPTIONS.contains(&name) => {
                return Err(format!("the URL has options other than {}", OPTIONS.join(", ")));
            }
            (_, "") => return Err(format!("the URL's option {name} has no value")),
            ("ca", _) => self.files.ca = path(),
            ("crl", _) => self.files.revoked = path(),
            ("cert", _) => self.files.certificate = path(),
            ("key", _) => self.files.key = path(),
            ("cert_password_file", _) => self.files.password_file = path(),
            ("channel", _) => self.channel = Some(value),
            (_, "true") => self.send_password = SendPassword::Always,
            (_, "false") => self.send_password = SendPassword::IfProtected,
            _ => return Err(format!("the URL's option {name} must be true or false")),
        }
        Ok(())
    }

    /// Reads the certificates. Whoever names some expects TLS, and must not silently go without.
    pub fn connector(&self, is_tls: bool) -> Result<Option<Connector>> {
        if !is_tls && self.files != ClientFiles::default() {
            let cause = "certificates were given, but an amqp:// URL has no TLS";
            return Err(Error::invalid(ReasonCode::OPTIONS_ERROR, "", cause, "Use amqps://."));
        }
        is_tls.then(|| Connector::load(self.files.clone())).transpose().map_err(|error| {
            let remedy = "Check the files of the CA, the certificate and its key.";
            Error::invalid(ReasonCode::KEY_REPOSITORY_ERROR, "", &error.to_string(), remedy)
        })
    }
}
