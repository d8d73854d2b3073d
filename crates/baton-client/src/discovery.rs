//! Finding a queue manager from IBM MQ's client configuration.

use std::path::Path;

use baton_discovery::{Found, Surroundings};

use crate::builder::Settings;
use crate::url::{Endpoint, Url};
use crate::{Client, ClientBuilder, Error, ErrorKind, Result, random};

impl Client {
    /// Starts to set up a client from the first of `MQSERVER`, `mqclient.ini` and a JSON CCDT.
    /// `None` if there is none of them.
    ///
    /// The `manager`'s name picks a CCDT's entries, and the broker must have it. With a leading `*`
    /// it names a group, of which any member will do. A [`ca`](ClientBuilder::ca) or a
    /// [`cert`](ClientBuilder::cert) turns TLS on, as a CCDT's cipher specification does.
    pub fn discover(manager: Option<&str>) -> Result<Option<ClientBuilder>> {
        let variables = |name: &str| Some(std::env::var_os(name)?.to_string_lossy().into_owned());
        let (directory, seed) = (Path::new(""), random::id() as u64);
        let found = Surroundings { variables: &variables, directory, seed }.find(manager);
        let found = found.map_err(|refusal| Error::new(ErrorKind::Invalid, refusal))?;
        Ok(found.map(|Found { source, channel }| {
            let endpoints = channel.addresses.into_iter();
            let endpoints =
                Vec::from_iter(endpoints.map(|it| Endpoint { host: it.host, port: it.port }));
            let settings = Settings { found_in: Some(source), ..Settings::new(endpoints.len()) };
            let url = Ok(Url { is_tls: channel.is_tls, credentials: None, endpoints });
            let builder = ClientBuilder { url, settings }.channel(channel.name);
            manager.into_iter().fold(builder, ClientBuilder::queue_manager)
        }))
    }
}
