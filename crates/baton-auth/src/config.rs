//! The `[auth]` table of `baton.toml`. It names the files that hold secrets, and holds none.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::Deserialize;

/// The `[auth]` table. The default is built-in users and client certificates alone.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AuthConfig {
    /// Whether PLAIN may be used without TLS from another host.
    pub allow_plaintext_passwords: bool,
    /// Whether to offer SCRAM even beside a source whose users can only use PLAIN.
    pub(crate) always_offer_scram: bool,
    pub(crate) ldap: Option<LdapConfig>,
    pub(crate) kerberos: Option<KerberosConfig>,
    pub(crate) jwt: Option<JwtConfig>,
    pub(crate) callout: Option<CalloutConfig>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LdapConfig {
    pub url: Url,
    #[serde(default)]
    pub start_tls: bool,
    pub ca_file: Option<PathBuf>,
    #[serde(default)]
    pub allow_plaintext: bool,
    pub timeout_seconds: Option<u32>,
    pub bind_dn: Option<String>,
    pub bind_password_file: Option<PathBuf>,
    pub user_base: String,
    pub user_filter: Option<String>,
    pub user_attribute: Option<String>,
    pub group_base: Option<String>,
    pub group_filter: Option<String>,
    pub group_attribute: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
#[cfg_attr(not(feature = "kerberos"), expect(dead_code))]
pub struct KerberosConfig {
    pub service: Option<String>,
    pub realm: Option<String>,
    #[serde(default)]
    pub groups_from_ldap: bool,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct JwtConfig {
    pub issuer: String,
    pub audience: String,
    pub keys_file: Option<PathBuf>,
    pub keys_url: Option<Url>,
    pub ca_file: Option<PathBuf>,
    #[serde(default)]
    pub allow_plaintext: bool,
    pub timeout_seconds: Option<u32>,
    pub user_claim: Option<String>,
    pub groups_claim: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CalloutConfig {
    pub url: Url,
    pub ca_file: Option<PathBuf>,
    #[serde(default)]
    pub allow_plaintext: bool,
    pub timeout_seconds: Option<u32>,
    pub token_file: Option<PathBuf>,
}

impl AuthConfig {
    /// Takes each relative path to start at `directory`.
    pub fn relative_to(mut self, directory: &Path) -> Self {
        let ldap = self.ldap.as_mut().map(|it| [&mut it.ca_file, &mut it.bind_password_file]);
        let jwt = self.jwt.as_mut().map(|it| [&mut it.ca_file, &mut it.keys_file]);
        let callout = self.callout.as_mut().map(|it| [&mut it.ca_file, &mut it.token_file]);
        for path in [ldap, jwt, callout].into_iter().flatten().flatten().flatten() {
            *path = directory.join(&path);
        }
        self
    }
}

/// A URL as it was written. It is not shown, since someone may have put a secret in it.
#[derive(Clone, Deserialize)]
pub struct Url(pub String);

impl fmt::Debug for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Url(..)")
    }
}
