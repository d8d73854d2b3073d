//! How a client connects.

use std::path::PathBuf;
use std::time::Duration;

use crate::security::{Security, SendPassword};
use crate::url::{Credentials, Url};
use crate::{Client, Error, ReasonCode, Result, driver};

/// When a client tries again after losing its connection.
///
/// Each attempt goes through every address. The pause between attempts doubles, with jitter. While
/// a failover may be under way, in the first 5 s, it grows no longer than 100 ms.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reconnect {
    pub(crate) enabled: bool,
    pub(crate) first_pause: Duration,
    pub(crate) longest_pause: Duration,
    pub(crate) limit: Option<Duration>,
}

impl Reconnect {
    /// Tries for ever, with pauses from 20 ms to 1 s. This is the default.
    pub const FOREVER: Self = Self {
        enabled: true,
        first_pause: Duration::from_millis(20),
        longest_pause: Duration::from_secs(1),
        limit: None,
    };

    /// The client ends with its first connection.
    pub const OFF: Self = Self { enabled: false, ..Self::FOREVER };

    /// Gives up, and ends the client, once an outage has lasted this long.
    pub const fn for_at_most(limit: Duration) -> Self {
        Self { limit: Some(limit), ..Self::FOREVER }
    }

    /// Sets the first and the longest pause between attempts.
    #[must_use]
    pub fn with_pauses(self, first: Duration, longest: Duration) -> Self {
        let first_pause = first.max(Duration::from_millis(1));
        Self { first_pause, longest_pause: longest.max(first_pause), ..self }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Settings {
    pub client_id: String,
    /// The application set it, so it can name subscriptions from one run to the next.
    pub is_client_id_chosen: bool,
    pub connect_timeout: Duration,
    pub idle_timeout: Duration,
    pub reconnect: Reconnect,
    pub retry_first_connect: bool,
    pub on_current_runtime: bool,
    pub any_role: bool,
    pub has_several_addresses: bool,
    pub security: Security,
    pub address_file: Option<PathBuf>,
    /// The name that the broker must have.
    pub queue_manager: Option<String>,
    /// The variable or the file that gave the addresses, if no URL did.
    pub found_in: Option<String>,
}

impl Settings {
    pub fn new(addresses: usize) -> Self {
        Self {
            client_id: default_client_id(),
            is_client_id_chosen: false,
            connect_timeout: Duration::from_secs(10),
            // With somewhere else to go, it pays to give up sooner.
            idle_timeout: Duration::from_secs(if addresses > 1 { 3 } else { 5 }),
            reconnect: Reconnect::FOREVER,
            retry_first_connect: false,
            on_current_runtime: false,
            any_role: false,
            has_several_addresses: addresses > 1,
            security: Security::default(),
            address_file: None,
            queue_manager: None,
            found_in: None,
        }
    }

    pub fn is_fault_tolerant(&self) -> bool {
        self.has_several_addresses && self.reconnect.enabled
    }
}

/// Sets up a [`Client`]. Made by [`Client::builder`].
#[derive(Clone, Debug)]
#[must_use]
pub struct ClientBuilder {
    pub(crate) url: Result<Url>,
    pub(crate) settings: Settings,
}

impl ClientBuilder {
    pub(crate) fn new(url: &str) -> Self {
        match Url::parse(url) {
            Ok((url, security)) => {
                let settings = Settings { security, ..Settings::new(url.endpoints.len()) };
                Self { url: Ok(url), settings }
            }
            Err(error) => Self { url: Err(error), settings: Settings::new(1) },
        }
    }

    /// Logs in as this user, whatever the URL says.
    pub fn credentials(mut self, user: impl Into<String>, password: impl Into<String>) -> Self {
        if let Ok(url) = &mut self.url {
            url.credentials = Some(Credentials { user: user.into(), password: password.into() });
        }
        self
    }

    /// The password, or the token, of the URL's user.
    pub fn password(self, password: impl Into<String>) -> Self {
        match self.url.as_ref().map(|url| url.credentials.clone()) {
            Ok(Some(known)) => self.credentials(known.user, password),
            Ok(None) => {
                let (cause, remedy) = ("a password was given, but no user", "Use USER@HOST:PORT.");
                let error = Error::invalid(ReasonCode::OPTIONS_ERROR, "", cause, remedy);
                Self { url: Err(error), ..self }
            }
            Err(_) => self,
        }
    }

    /// When the password itself may be sent. The default is [`SendPassword::IfProtected`].
    pub fn send_password(mut self, policy: SendPassword) -> Self {
        self.settings.security.send_password = policy;
        self
    }

    /// The file of the authorities that may vouch for an `amqps://` broker, in place of the
    /// system's. This file and those below are read again for each connection.
    pub fn ca(mut self, path: impl Into<PathBuf>) -> Self {
        self.settings.security.files.ca = Some(path.into());
        self
    }

    /// The file of their revocation lists.
    pub fn crl(mut self, path: impl Into<PathBuf>) -> Self {
        self.settings.security.files.revoked = Some(path.into());
        self
    }

    /// The client's certificate, as PEM or PKCS#12. It is the login, unless there is a user.
    pub fn cert(mut self, path: impl Into<PathBuf>) -> Self {
        self.settings.security.files.certificate = Some(path.into());
        self
    }

    /// The certificate's key, if it is not in that file or beside it with the extension `key`.
    pub fn key(mut self, path: impl Into<PathBuf>) -> Self {
        self.settings.security.files.key = Some(path.into());
        self
    }

    /// A file whose first line opens a PKCS#12 file or an encrypted key.
    pub fn cert_password_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.settings.security.files.password_file = Some(path.into());
        self
    }

    /// The client channel to enter by. A broker that has none of that name uses `DEFAULT`.
    pub fn channel(mut self, name: impl Into<String>) -> Self {
        self.settings.security.channel = Some(name.into());
        self
    }

    /// Refuses (2058) a broker that has another name. One that begins with `*` allows any.
    pub fn queue_manager(mut self, name: impl Into<String>) -> Self {
        let is_exact = |name: &String| !name.is_empty() && !name.starts_with('*');
        self.settings.queue_manager = Some(name.into()).filter(is_exact);
        self
    }

    /// Takes the first address anew, for each attempt, from the URL in this file. A data
    /// directory's `local.url` is such a file: its port changes at each start.
    pub fn address_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.settings.address_file = Some(path.into());
        self
    }

    /// The name that operators see, and to which named [subscriptions](crate::Subscription)
    /// belong. The default is `PROGRAM-HOST-PID`, which has none.
    pub fn client_id(mut self, id: impl Into<String>) -> Self {
        self.settings.client_id = id.into();
        self.settings.is_client_id_chosen = true;
        self
    }

    /// How long one address has to accept and open a connection. The default is 10 s.
    pub fn connect_timeout(mut self, timeout: Duration) -> Self {
        self.settings.connect_timeout = timeout;
        self
    }

    /// The silence after which either end takes the other for dead. The default is 5 s, or 3 s
    /// with several addresses, and the least 500 ms.
    pub fn idle_timeout(mut self, timeout: Duration) -> Self {
        self.settings.idle_timeout = timeout.max(Duration::from_millis(500));
        self
    }

    /// What to do when the connection is lost. The default is [`Reconnect::FOREVER`].
    pub fn reconnect(mut self, policy: Reconnect) -> Self {
        self.settings.reconnect = policy;
        self
    }

    /// Applies the reconnect policy to the first connection too. By default
    /// [`connect`](Self::connect) tries each address once, or for 5 s if it finds only standbys.
    pub fn retry_first_connect(mut self, retry: bool) -> Self {
        self.settings.retry_first_connect = retry;
        self
    }

    /// Runs the connection as a task of the caller's runtime, instead of on a thread of its own.
    ///
    /// That saves a thread hop per round trip. But heartbeats stop while the runtime is blocked,
    /// and after the idle timeout the broker backs out the client's work.
    pub fn on_current_runtime(mut self, enabled: bool) -> Self {
        self.settings.on_current_runtime = enabled;
        self
    }

    /// Has a standby take the connection, instead of turning the client to the active node. It
    /// answers only the admin commands about itself, and refuses the rest with 2543.
    #[doc(hidden)]
    pub fn any_role(mut self, enabled: bool) -> Self {
        self.settings.any_role = enabled;
        self
    }

    /// Whether the URL has several addresses, or one twice. If such a client reconnects it is
    /// fault-tolerant: its subscriptions wait for it, and a quiesce is only a pause.
    #[doc(hidden)]
    pub fn has_several_addresses(&self) -> bool {
        self.settings.has_several_addresses
    }

    /// Its scheme and addresses, for telling another program. `None` if the URL is bad.
    #[doc(hidden)]
    pub fn url_without_login(&self) -> Option<String> {
        let url = self.url.as_ref().ok()?;
        let scheme = if url.is_tls || self.implies_tls() { "amqps" } else { "amqp" };
        let addresses = Vec::from_iter(url.endpoints.iter().map(ToString::to_string));
        Some(format!("{scheme}://{}", addresses.join(",")))
    }

    /// The client channel that it will enter by, if it names one.
    #[doc(hidden)]
    pub fn channel_name(&self) -> Option<&str> {
        self.settings.security.channel.as_deref()
    }

    /// `MQSERVER` has no other way to ask for it.
    fn implies_tls(&self) -> bool {
        self.settings.found_in.is_some() && self.settings.security.files != Default::default()
    }

    /// A builder like this one for each different address in the URL.
    #[doc(hidden)]
    pub fn each_address(self) -> Result<Vec<Self>> {
        let url = self.url?;
        let endpoints = &url.endpoints;
        let different =
            endpoints.iter().enumerate().filter(|(at, it)| !endpoints[..*at].contains(it));
        let alone = different.map(|(_, endpoint)| Self {
            url: Ok(Url { endpoints: vec![endpoint.clone()], ..url.clone() }),
            settings: self.settings.clone(),
        });
        Ok(alone.collect())
    }

    /// Connects to the first address that answers, or to the active node that it names.
    pub async fn connect(self) -> Result<Client> {
        let (implies_tls, found_in) = (self.implies_tls(), self.settings.found_in.clone());
        let mut url = self.url?;
        url.is_tls |= implies_tls;
        let owner = driver::start(url, self.settings)?;
        let connected = owner.until(|state| state.connected().transpose()).await;
        connected.map_err(|error| match found_in {
            Some(source) => error.with_cause_added(&format!("the address is from {source}")),
            None => error,
        })?;
        Ok(Client::new(owner))
    }

    /// Opens a connection on which a queue manager speaks AMQP itself.
    #[doc(hidden)]
    pub async fn dial(self) -> Result<crate::bare::Bare> {
        driver::dial(self.url?, self.settings).await
    }
}

fn default_client_id() -> String {
    let path = std::env::current_exe().unwrap_or_default();
    let program = path.file_stem().map_or("rust".into(), |name| name.to_string_lossy());
    let files = ["/proc/sys/kernel/hostname", "/etc/hostname"].into_iter();
    let variables = ["HOSTNAME", "COMPUTERNAME"].into_iter();
    let host = (files.filter_map(|file| std::fs::read_to_string(file).ok()))
        .chain(variables.filter_map(|name| std::env::var(name).ok()))
        .next();
    format!("{program}-{}-{}", host.as_deref().map_or("localhost", str::trim), std::process::id())
}
