//! What services and listeners need to know of this host.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::Path;
use std::sync::Arc;

use baton_model::access::ADMINISTRATOR;
use tokio::sync::Semaphore;

use super::arguments::Inserts;
use super::{Directions, Programs};
use crate::listener::Entrance;
use crate::{Config, ServerError};

pub struct Site {
    pub(super) programs: Programs,
    pub(super) inserts: Inserts,
    pub(super) directions: Directions,
    /// Those of `--listen`.
    pub(super) addresses: Vec<SocketAddr>,
    /// That of the first.
    pub(super) entrance: Entrance,
    pub(super) seats: Arc<Semaphore>,
}

/// MQ's paths end in a slash.
fn as_insert(directory: &Path) -> String {
    directory.join("").display().to_string()
}

fn reachable(mut address: SocketAddr) -> SocketAddr {
    match address {
        _ if !address.ip().is_unspecified() => {}
        SocketAddr::V4(_) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
        SocketAddr::V6(_) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
    }
    address
}

impl Site {
    /// `local` is the owner's listener, with the file that has the administrator's password.
    pub fn new(
        config: &Config,
        addresses: &[SocketAddr],
        local: Option<(SocketAddr, &Path)>,
        (entrance, seats): (Entrance, Arc<Semaphore>),
    ) -> Result<Self, ServerError> {
        let absolute = |path| std::path::absolute(path).map_err(ServerError::file("open", path));
        let data = as_insert(&absolute(&config.data)?);
        let mut inserts = vec![
            ("+QMNAME+", config.name.clone()),
            ("+MQ_DATA_PATH+", data.clone()),
            ("+MQ_Q_MGR_DATA_PATH+", data),
        ];
        let binary = std::env::current_exe().ok();
        let prefix = binary.as_deref().and_then(|binary| binary.ancestors().nth(2));
        inserts.extend(prefix.map(|prefix| ("+MQ_INSTALL_PATH+", as_insert(prefix))));

        let scheme = if entrance.tls.is_some() { "amqps" } else { "amqp" };
        let url = format!("{scheme}://{}", reachable(addresses[0]));
        let mut directions = Directions { public: vec![("BATON_URL", url.into())], login: vec![] };
        let file = config.programs.file.clone();
        directions.public.extend(file.map(|file| ("BATON_CONFIG", file.into())));
        if let Some((address, secret)) = local {
            directions.login = vec![
                ("BATON_URL", format!("amqp://{ADMINISTRATOR}@{address}").into()),
                ("BATON_PASSWORD_FILE", absolute(secret)?.into()),
            ];
        }
        let (programs, addresses) = (config.programs.clone(), addresses.to_vec());
        Ok(Self { programs, inserts: Inserts(inserts), directions, addresses, entrance, seats })
    }
}
