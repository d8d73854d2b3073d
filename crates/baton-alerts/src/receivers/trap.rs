//! A notice as one SNMP trap or inform, v2c or v3.

use std::path::{Path, PathBuf};

use async_snmp::{Auth, Client, Retry, UsmConfig};
use baton_tls::read_secret;
use serde::Deserialize;

use super::off_thread;
use crate::config::{anchor, split_address};
use crate::notice::Notice;
use crate::snmp::{Identity, User, notification};

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Trap {
    address: String,
    community_file: Option<PathBuf>,
    user: Option<User>,
    /// The receiver confirms an inform, so its loss is noticed.
    #[serde(default)]
    inform: bool,
}

impl Trap {
    pub fn check(&mut self, directory: &Path) -> Result<(), String> {
        split_address(&self.address)?;
        anchor(directory, &mut self.community_file);
        self.user.iter_mut().try_for_each(|user| user.check(directory))?;
        self.credentials().map(drop)
    }

    /// For an inform, the receiver's engine is the one that counts.
    pub fn needs_engine(&self) -> bool {
        self.user.is_some() && !self.inform
    }

    fn credentials(&self) -> Result<Auth, String> {
        match (&self.community_file, &self.user) {
            (Some(path), None) => Ok(Auth::v2c(read_secret(path)?)),
            (None, Some(user)) => {
                let ((hash, auth), (cipher, privacy)) = user.secrets()?;
                let keyed =
                    UsmConfig::new(user.name.clone()).auth_priv(hash, auth, cipher, privacy);
                keyed.map(Auth::from).map_err(|error| error.to_string())
            }
            _ => Err("a trap needs either `community_file` (v2c) or `user` (v3)".to_owned()),
        }
    }

    pub async fn send(&self, notice: &Notice, identity: &Identity) -> Result<(), String> {
        let settings = self.clone();
        let credentials = off_thread(move || settings.credentials()).await?;
        let address = split_address(&self.address)?;
        let mut builder = Client::builder(address, credentials).retry(Retry::none());
        if self.needs_engine() {
            builder = builder.local_authoritative_engine(identity.engine()?);
        }
        let client = builder.connect().await.map_err(|error| error.to_string())?;
        let ((kind, values), uptime) = (notification(&identity.root, notice), identity.uptime());
        let sent = match self.inform {
            true => client.send_inform(&kind, uptime, values).await,
            false => client.send_trap(&kind, uptime, values).await,
        };
        sent.map_err(|error| error.to_string())
    }
}
