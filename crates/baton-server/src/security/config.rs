//! The settings for TLS, authentication, handshakes and the audit log.

use std::path::{Path, PathBuf};
use std::time::Duration;

use baton_auth::AuthConfig;
use baton_model::units::parse_duration;
use baton_tls::ServerFiles;
use serde::Deserialize;

use crate::ServerError;
use crate::config::setting;

const AUDIT_FILE: &str = "audit.log";

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SecurityConfig {
    pub tls: Option<ServerFiles>,
    pub auth: AuthConfig,
    pub audit_log: Option<PathBuf>,
    /// How long a client has for TLS, its login and its open.
    pub handshake_timeout: Duration,
    /// How many clients may be at that stage.
    pub max_handshakes: usize,
}

#[derive(Clone, Debug, Default)]
pub struct SecurityOverrides {
    /// A directory as `baton cert init` makes it.
    pub tls: Option<PathBuf>,
    pub require_client_certificate: bool,
    /// A file, or `off`.
    pub audit_log: Option<PathBuf>,
    pub handshake_timeout: Option<String>,
    pub max_handshakes: Option<String>,
}

/// The same settings as `baton.toml` has them.
pub struct SecurityFile {
    pub tls: Option<TlsFile>,
    pub auth: Option<AuthConfig>,
    pub audit_log: Option<PathBuf>,
    pub handshake_timeout: Option<String>,
    pub max_handshakes: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TlsFile {
    directory: Option<PathBuf>,
    certificate: Option<PathBuf>,
    key: Option<PathBuf>,
    password_file: Option<PathBuf>,
    client_ca: Option<PathBuf>,
    revoked: Option<PathBuf>,
    #[serde(default)]
    require_client_certificate: bool,
}

impl TlsFile {
    /// A named file takes the place of the directory's.
    fn files(self) -> Result<ServerFiles, ServerError> {
        let mut files =
            self.directory.as_deref().map(ServerFiles::in_directory).unwrap_or_default();
        match self.certificate {
            Some(certificate) => (files.certificate, files.key) = (certificate, None),
            None if self.directory.is_some() => {}
            None => {
                return Err(wrong("TLS needs --tls DIR, or a directory or certificate in [tls]"));
            }
        }
        if self.client_ca.is_some() {
            (files.client_ca, files.revoked) = (self.client_ca, None);
        }
        files.key = self.key.or(files.key);
        files.revoked = self.revoked.or(files.revoked);
        files.password_file = self.password_file.or(files.password_file);
        files.requires_client_certificate = self.require_client_certificate;
        Ok(files)
    }

    fn relative_to(mut self, base: &Path) -> Self {
        let Self { directory, certificate, key, password_file, client_ca, revoked, .. } = &mut self;
        for path in [directory, certificate, key, password_file, client_ca, revoked] {
            *path = path.take().map(|path| base.join(path));
        }
        self
    }
}

fn wrong(cause: &str) -> ServerError {
    ServerError::Setting(cause.to_owned())
}

impl SecurityConfig {
    /// `base` is the directory of the file.
    pub(crate) fn load(
        given: SecurityOverrides,
        (file, base): (SecurityFile, &Path),
        data: &Path,
        dev: bool,
    ) -> Result<Self, ServerError> {
        if dev && file.auth.is_some() {
            return Err(wrong("--dev checks no passwords; leave it out, or the [auth] settings"));
        }
        let mut tls = file.tls.map(|tls| tls.relative_to(base));
        if let Some(directory) = given.tls {
            let require_client_certificate = tls.is_some_and(|it| it.require_client_certificate);
            let directory = Some(directory);
            tls = Some(TlsFile { directory, require_client_certificate, ..TlsFile::default() });
        }
        if given.require_client_certificate {
            tls.get_or_insert_default().require_client_certificate = true;
        }
        let is_off = |path: &PathBuf| path == Path::new("off");
        let in_file = file.audit_log.map(|path| if is_off(&path) { path } else { base.join(path) });
        let audit_log = given.audit_log.or(in_file).or((!dev).then(|| data.join(AUDIT_FILE)));
        let timeout = given.handshake_timeout.or(file.handshake_timeout);
        let most = given.max_handshakes.or(file.max_handshakes);
        Ok(Self {
            tls: tls.map(TlsFile::files).transpose()?,
            auth: file.auth.unwrap_or_default().relative_to(base),
            audit_log: audit_log.filter(|path| !is_off(path)),
            handshake_timeout: setting(
                "handshake_timeout",
                timeout.as_deref().unwrap_or("10s"),
                parse_timeout,
            )?,
            max_handshakes: setting("max_handshakes", most.as_deref().unwrap_or("512"), |text| {
                text.parse().ok().filter(|n| *n > 0).ok_or("expected a whole number from 1".into())
            })?,
        })
    }
}

fn parse_timeout(text: &str) -> Result<Duration, String> {
    let allowed = Duration::from_millis(100)..=Duration::from_secs(3600);
    Some(parse_duration(text)?)
        .filter(|time| allowed.contains(time))
        .ok_or_else(|| "expected between 100ms and 1h".to_owned())
}
