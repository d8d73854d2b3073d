//! The administrator's secret, which `--dev` does without.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::Path;

use baton_model::access::ADMINISTRATOR;
use baton_platform::files::{OpenOptionsExt, permits_any, sync_directory};

use crate::ServerError;

pub enum Authenticator {
    Anyone,
    Administrator { secret: String },
}

impl Authenticator {
    /// Reads the administrator's secret, making one on the first start unless the nodes of a group
    /// have one in `common`.
    pub fn administrator(path: &Path, common: Option<String>) -> Result<Self, ServerError> {
        if !path.exists() {
            let mut random = [0; 24];
            getrandom::fill(&mut random).map_err(ServerError::system("get random numbers"))?;
            let fresh = || random.iter().map(|byte| format!("{byte:02x}")).collect();
            let secret = common.clone().unwrap_or_else(fresh);
            write_private(path, &secret).map_err(ServerError::file("write", path))?;
            tracing::info!(
                name: "BTN0202",
                "created the user {ADMINISTRATOR}, whose password is in {}",
                path.display()
            );
        }
        let secret = fs::read_to_string(path).map_err(ServerError::file("read", path))?;
        let file = fs::metadata(path).map_err(ServerError::file("read", path))?;
        if common.is_some_and(|common| common != secret.trim()) {
            tracing::warn!(
                name: "BTN0203",
                "{} does not come from --replica-secret; every node needs the same one",
                path.display()
            );
        }
        let problem = match secret.trim() {
            "" => "is empty; delete it to have a new one made",
            _ if permits_any(&file, 0o077) => "is open to other users; run chmod 600 on it",
            secret => return Ok(Self::Administrator { secret: secret.to_owned() }),
        };
        Err(ServerError::Setting(format!("{} {problem}", path.display())))
    }

    /// Like [`Self::administrator`], but `agree` is given the secret, and returns the one to keep.
    pub fn agreed(
        path: &Path,
        agree: impl FnOnce(&str) -> Result<String, ServerError>,
    ) -> Result<Self, ServerError> {
        let mut auth = Self::administrator(path, None)?;
        if let Self::Administrator { secret } = &mut auth {
            let agreed = agree(secret)?;
            if agreed != *secret {
                write_private(path, &agreed).map_err(ServerError::file("write", path))?;
                tracing::info!(
                    name: "BTN0204",
                    "put the password of the other instances in {}",
                    path.display()
                );
            }
            *secret = agreed;
        }
        Ok(auth)
    }

    /// `None` under `--dev`, where nobody is asked for proof.
    pub fn secret(&self) -> Option<&str> {
        match self {
            Self::Anyone => None,
            Self::Administrator { secret } => Some(secret),
        }
    }
}

pub fn write_private(path: &Path, secret: &str) -> io::Result<()> {
    let unfinished = path.with_extension("tmp");
    let mut options = OpenOptions::new();
    let mut file = options.write(true).create(true).truncate(true).mode(0o600).open(&unfinished)?;
    writeln!(file, "{secret}")?;
    file.sync_all()?;
    fs::rename(&unfinished, path)?;
    path.parent().map_or(Ok(()), sync_directory)
}
