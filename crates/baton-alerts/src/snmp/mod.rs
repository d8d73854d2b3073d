//! SNMP: the `[snmp]` table of `baton.toml`, and what the agent and traps share.

mod agent;
mod mib;
mod table;

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Instant;

use async_snmp::{
    AuthProtocol, AuthoritativeEngine, Oid, PersistedAuthoritativeEngine, PrivProtocol,
};
use baton_model::clock::wall_clock;
use baton_tls::read_secret;
use serde::Deserialize;

pub use self::agent::Agent;
pub use self::mib::notification;
use crate::config::anchor;

/// Under Net-SNMP's playpen, which is for those without an enterprise number.
const DEFAULT_ROOT: &str = "1.3.6.1.4.1.8072.9999.9999.9414";
const ENTERPRISES: [u32; 6] = [1, 3, 6, 1, 4, 1];
/// Leaves room for the longest index within an OID's 128 arcs.
const MAX_ROOT_ARCS: usize = 20;
const SECONDS_TO_2025: u64 = 1_735_689_600;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SnmpConfig {
    listen: Option<SocketAddr>,
    community_file: Option<PathBuf>,
    users: Vec<User>,
    engine_id: Option<String>,
    root: Option<String>,
}

impl SnmpConfig {
    /// Finds every mistake that needs no network, and anchors relative paths.
    pub fn check(&mut self, directory_of_file: &Path) -> Result<(), String> {
        let identity = self.identity()?;
        anchor(directory_of_file, &mut self.community_file);
        if let Some(path) = &self.community_file {
            read_secret(path).map_err(|problem| format!("snmp.community_file: {problem}"))?;
        }
        let mut names = BTreeSet::new();
        for user in &mut self.users {
            identity.engine()?;
            user.check(directory_of_file).map_err(|problem| format!("snmp.users: {problem}"))?;
            if !names.insert(user.name.clone()) {
                return Err(format!("snmp.users: {:?} is there twice", user.name));
            }
        }
        match (self.listen, self.community_file.is_some() || !self.users.is_empty()) {
            (Some(_), false) => Err("snmp.listen needs `community_file` or `users`".to_owned()),
            (None, true) => Err("snmp: `community_file` and `users` need `listen`".to_owned()),
            _ => Ok(()),
        }
    }

    pub(crate) fn identity(&self) -> Result<Identity, String> {
        let root = Oid::parse(self.root.as_deref().unwrap_or(DEFAULT_ROOT)).ok().filter(|root| {
            root.arcs().starts_with(&ENTERPRISES) && (7..=MAX_ROOT_ARCS).contains(&root.len())
        });
        Ok(Identity {
            root: root
                .ok_or("snmp.root: expected an OID under 1.3.6.1.4.1, of up to 20 numbers")?,
            engine: self.engine_id.as_deref().map(start_engine).transpose()?,
            started_at: Instant::now(),
        })
    }
}

/// The count of boots has only to grow. Taken from the clock, it does so even after a restore.
fn start_engine(id: &str) -> Result<AuthoritativeEngine, String> {
    let malformed = || "snmp.engine_id: expected 5 to 32 bytes in hexadecimal".to_owned();
    let id = hex::decode(id.trim_start_matches("0x")).map_err(|_| malformed())?;
    let seconds = (wall_clock() / 1000).saturating_sub(SECONDS_TO_2025);
    let boots = seconds.clamp(1, i32::MAX as u64 - 2) as u32;
    let before = PersistedAuthoritativeEngine::new(id, boots).map_err(|_| malformed())?;
    AuthoritativeEngine::restart(before, |_| Ok::<(), Infallible>(())).map_err(|it| it.to_string())
}

#[derive(Clone)]
pub struct Identity {
    pub root: Oid,
    engine: Option<AuthoritativeEngine>,
    started_at: Instant,
}

impl Identity {
    pub fn engine(&self) -> Result<AuthoritativeEngine, String> {
        let problem =
            "SNMP v3 needs snmp.engine_id, in hexadecimal and different for each instance";
        self.engine.clone().ok_or_else(|| problem.to_owned())
    }

    /// In hundredths of a second. It wraps, as time ticks do.
    pub fn uptime(&self) -> u32 {
        (self.started_at.elapsed().as_millis() / 10) as u32
    }
}

/// A v3 user, whose every message is authenticated and encrypted.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct User {
    pub name: String,
    auth: Option<String>,
    auth_password_file: PathBuf,
    privacy: Option<String>,
    privacy_password_file: PathBuf,
}

/// Each protocol with its password.
type Secrets = ((AuthProtocol, String), (PrivProtocol, String));

impl User {
    pub fn check(&mut self, directory: &Path) -> Result<(), String> {
        anchor(directory, [&mut self.auth_password_file, &mut self.privacy_password_file]);
        if !(1..=32).contains(&self.name.len()) {
            return Err("a user's name has 1 to 32 bytes".to_owned());
        }
        self.secrets().map(drop)
    }

    pub fn secrets(&self) -> Result<Secrets, String> {
        let hash = match self.auth.as_deref().unwrap_or("sha256") {
            "sha1" => AuthProtocol::Sha1,
            "sha256" => AuthProtocol::Sha256,
            "sha512" => AuthProtocol::Sha512,
            other => return Err(format!("auth is sha1, sha256 or sha512, not {other:?}")),
        };
        let cipher = match self.privacy.as_deref().unwrap_or("aes128") {
            "aes128" => PrivProtocol::Aes128,
            "aes256" => PrivProtocol::Aes256Blumenthal,
            other => return Err(format!("privacy is aes128 or aes256, not {other:?}")),
        };
        let password = |path: &Path| match read_secret(path)? {
            short if short.len() < 8 => Err(format!("{}: SNMP needs 8 characters", path.display())),
            password => Ok(password),
        };
        let auth = (hash, password(&self.auth_password_file)?);
        Ok((auth, (cipher, password(&self.privacy_password_file)?)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mistake_is_named() {
        let user = "name = 'u', auth_password_file = 'a', privacy_password_file = 'p'";
        let cases = [
            ("lissen = '127.0.0.1:0'".to_owned(), "lissen"),
            ("listen = '127.0.0.1:0'".into(), "`community_file` or `users`"),
            ("root = '1.3.6.1.2.1.1'".into(), "snmp.root"),
            ("engine_id = '80001f'".into(), "snmp.engine_id"),
            (format!("users = [{{ {user} }}]"), "needs snmp.engine_id"),
            (format!("engine_id = '80001f880441'\nusers = [{{ {user}, auth = 'md5' }}]"), "md5"),
        ];
        for (text, expected) in cases {
            let read = toml::from_str::<SnmpConfig>(&text).map_err(|it| it.message().to_owned());
            let problem = read.and_then(|mut it| it.check(Path::new("nowhere"))).unwrap_err();
            assert!(problem.contains(expected), "{text}: {problem}");
        }
    }
}
