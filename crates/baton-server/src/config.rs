//! What belongs to one host: from flags and `BATON_*` variables, else `baton.toml`, else defaults.

use std::net::{SocketAddr, ToSocketAddrs};
use std::path::{Path, PathBuf};
use std::time::Duration;

use baton_alerts::{AlertsConfig, SnmpConfig};
use baton_auth::AuthConfig;
use baton_model::QueueName;
use baton_model::refusal::Printable;
use baton_model::units::{parse_duration, parse_size};
use serde::Deserialize;

use crate::ServerError;
use crate::group::{GroupConfig, GroupOverrides, parse_advertise};
use crate::log_config::{LogConfig, LogOverrides};
use crate::programs::{Programs, ProgramsFile};
use crate::security::{SecurityConfig, SecurityFile, SecurityOverrides, TlsFile};
use crate::standby::{SharingConfig, SharingOverrides};
use crate::stores::placing::Placements;

const DEFAULT_LISTEN: &str = "127.0.0.1:5672";
const DEFAULT_TLS_LISTEN: &str = "127.0.0.1:5671";
const DEFAULT_HTTP: &str = "127.0.0.1:9414";
pub(crate) const MIN_IDLE_TIMEOUT: Duration = Duration::from_millis(500);
const MAX_IDLE_TIMEOUT: Duration = Duration::from_secs(7 * 24 * 3600);
const MIN_MEMORY_LIMIT: u64 = 1 << 20;

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Config {
    pub name: String,
    pub data: PathBuf,
    /// Loopback only; anonymous clients have every right; queues are created on first use.
    pub dev: bool,
    pub listeners: Vec<Listener>,
    pub http: SocketAddr,
    /// The address was asked for, so failing to get it is an error rather than a warning.
    pub http_required: bool,
    /// The names by which HTTP may be reached without TLS, besides addresses and `localhost`.
    pub http_hosts: Vec<String>,
    pub stop_timeout: Duration,
    /// The script, or the directory of them, to run before clients are let in.
    pub init: Option<PathBuf>,
    /// For queued messages and index pages.
    pub memory_limit: usize,
    /// Where stores are now, if not where their definitions say.
    pub stores: Placements,
    /// Where standbys send clients, if not to the first listener.
    pub advertise: Option<String>,
    pub group: Option<GroupConfig>,
    pub sharing: SharingConfig,
    pub security: SecurityConfig,
    /// The keys for encryption at rest.
    pub key_file: Option<PathBuf>,
    pub programs: Programs,
    pub log: LogConfig,
    pub alerts: AlertsConfig,
    pub snmp: SnmpConfig,
}

#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Listener {
    pub address: SocketAddr,
    pub idle_timeout: Duration,
    pub tls: bool,
}

/// Settings that take precedence over the file, as the user wrote them.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    pub config: Option<PathBuf>,
    pub dev: bool,
    pub name: Option<String>,
    pub data: Option<PathBuf>,
    pub listen: Vec<String>,
    pub http: Option<String>,
    pub http_hosts: Vec<String>,
    pub idle_timeout: Option<String>,
    pub stop_timeout: Option<String>,
    pub memory_limit: Option<String>,
    pub init: Option<PathBuf>,
    pub stores: Placements,
    pub advertise: Option<String>,
    pub group: GroupOverrides,
    pub sharing: SharingOverrides,
    pub security: SecurityOverrides,
    pub log: LogOverrides,
    pub key_file: Option<PathBuf>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct File {
    name: Option<String>,
    data: Option<PathBuf>,
    listen: Option<String>,
    http: Option<String>,
    #[serde(default)]
    http_hosts: Vec<String>,
    idle_timeout: Option<Quantity>,
    stop_timeout: Option<Quantity>,
    memory_limit: Option<Quantity>,
    init: Option<PathBuf>,
    advertise: Option<String>,
    node: Option<Quantity>,
    replicas: Option<String>,
    replica_secret: Option<PathBuf>,
    #[serde(default)]
    standby: bool,
    lease: Option<Quantity>,
    database: Option<String>,
    key_file: Option<PathBuf>,
    audit_log: Option<PathBuf>,
    handshake_timeout: Option<Quantity>,
    max_handshakes: Option<Quantity>,
    log_format: Option<String>,
    log_level: Option<String>,
    log_file: Option<PathBuf>,
    log_file_size: Option<Quantity>,
    log_files: Option<Quantity>,
    #[serde(default)]
    alerts: AlertsConfig,
    #[serde(default)]
    snmp: SnmpConfig,
    tls: Option<TlsFile>,
    auth: Option<AuthConfig>,
    #[serde(default)]
    listener: Vec<FileListener>,
    #[serde(default)]
    pub programs: ProgramsFile,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct FileListener {
    address: String,
    idle_timeout: Option<Quantity>,
    tls: Option<bool>,
}

impl FileListener {
    fn at(address: String) -> Self {
        Self { address, idle_timeout: None, tls: None }
    }

    fn load(self, idle_timeout: &str, has_tls: bool, dev: bool) -> Result<Listener, ServerError> {
        let idle_timeout = self.idle_timeout.map_or(idle_timeout.to_owned(), String::from);
        if self.tls == Some(true) && !has_tls {
            let cause =
                format!("the listener on {:?} has tls = true, but no [tls] is set", self.address);
            return Err(ServerError::Setting(cause));
        }
        Ok(Listener {
            address: setting("listen", &self.address, |text| parse_address(text, dev))?,
            idle_timeout: setting("idle_timeout", &idle_timeout, parse_idle)?,
            tls: self.tls.unwrap_or(has_tls),
        })
    }
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a whole number, or text such as \"30s\" or \"64MiB\"")]
pub(crate) enum Quantity {
    Number(u64),
    Text(String),
}

impl From<Quantity> for String {
    fn from(quantity: Quantity) -> Self {
        match quantity {
            Quantity::Number(number) => number.to_string(),
            Quantity::Text(text) => text,
        }
    }
}

impl Config {
    pub fn load(given: Overrides) -> Result<Self, ServerError> {
        let file = given.config.as_deref().map(read_file).transpose()?.unwrap_or_default();
        let or = |given: Option<String>, file: Option<Quantity>, default: &str| {
            given.or(file.map(String::from)).unwrap_or_else(|| default.to_owned())
        };
        let idle_timeout = or(given.idle_timeout, file.idle_timeout, "30s");
        let data = given.data.or(file.data).unwrap_or_else(|| "baton-data".into());
        let security = SecurityFile {
            tls: file.tls,
            auth: file.auth,
            audit_log: file.audit_log,
            handshake_timeout: file.handshake_timeout.map(String::from),
            max_handshakes: file.max_handshakes.map(String::from),
        };
        let base = given.config.as_deref().and_then(Path::parent).unwrap_or(Path::new(""));
        let security = SecurityConfig::load(given.security, (security, base), &data, given.dev)?;
        let log = LogOverrides {
            format: file.log_format,
            level: file.log_level,
            file: file.log_file.map(|path| base.join(path)),
            file_size: file.log_file_size.map(String::from),
            files: file.log_files.map(String::from),
        };
        let log = LogConfig::load(given.log, log, security.audit_log.as_deref())?;
        let (mut alerts, mut snmp) = (file.alerts, file.snmp);
        let checked = alerts.check(base).and_then(|()| snmp.check(base));
        checked.and_then(|()| alerts.check_with(&snmp)).map_err(|why| {
            let path = given.config.as_deref().unwrap_or(base).display();
            ServerError::Setting(format!("{path}: {}", Printable(&why)))
        })?;
        let programs = Programs::load(file.programs, given.config.as_deref())?;
        programs.check_output(&data)?;
        let has_tls = security.tls.is_some();
        let mut listeners = Vec::from_iter(given.listen.into_iter().map(FileListener::at));
        if listeners.is_empty() {
            listeners.extend(file.listen.map(FileListener::at).into_iter().chain(file.listener));
        }
        if listeners.is_empty() {
            let address = if has_tls { DEFAULT_TLS_LISTEN } else { DEFAULT_LISTEN };
            listeners.push(FileListener::at(address.to_owned()));
        }
        let listeners = listeners.into_iter().map(|it| it.load(&idle_timeout, has_tls, given.dev));
        let http = given.http.or(file.http);
        let hosts = if given.http_hosts.is_empty() { file.http_hosts } else { given.http_hosts };
        let own_host = http.as_deref().and_then(|it| parse_host(it.rsplit_once(':')?.0).ok());
        let http_hosts = hosts.iter().map(|host| setting("http_hosts", host, parse_host));
        let name = given.name.or(file.name).unwrap_or_else(|| "QM1".to_owned());
        let stop_timeout = or(given.stop_timeout, file.stop_timeout, "30s");
        let memory_limit = or(given.memory_limit, file.memory_limit, "64MiB");
        let group = GroupOverrides {
            node: given.group.node.or(file.node.map(String::from)),
            replicas: given.group.replicas.or(file.replicas),
            secret_file: given.group.secret_file.or(file.replica_secret),
        };
        let advertise = given.advertise.or(file.advertise);
        let sharing = SharingOverrides {
            standby: given.sharing.standby || file.standby,
            lease: given.sharing.lease.or(file.lease.map(String::from)),
            database: given.sharing.database.or(file.database),
        };
        let name = setting("name", &name, parse_name)?;
        let config = Self {
            sharing: SharingConfig::load(sharing, &name, group.replicas.is_some())?,
            name,
            data,
            security,
            programs,
            log,
            alerts,
            snmp,
            dev: given.dev,
            listeners: listeners.collect::<Result<_, ServerError>>()?,
            http: setting("http", http.as_deref().unwrap_or(DEFAULT_HTTP), |text| {
                parse_address(text, given.dev)
            })?,
            http_required: http.is_some(),
            http_hosts: http_hosts.chain(own_host.map(Ok)).collect::<Result<_, _>>()?,
            stop_timeout: setting("stop_timeout", &stop_timeout, parse_duration)?,
            memory_limit: setting("memory_limit", &memory_limit, parse_memory)?,
            init: given.init.or(file.init),
            stores: given.stores,
            key_file: given.key_file.or(file.key_file),
            advertise: advertise
                .map(|it| setting("advertise", &it, parse_advertise))
                .transpose()?,
            group: GroupConfig::load(group, given.dev)?,
        };
        let is_reachable = |first: &Listener| !first.address.ip().is_unspecified();
        if config.sharing.standby
            && config.advertise.is_none()
            && !config.listeners.first().is_none_or(is_reachable)
        {
            return Err(ServerError::Setting(
                "it listens on every interface, so say where standbys should send clients with --advertise HOST:PORT".to_owned(),
            ));
        }
        Ok(config)
    }
}

pub(crate) fn setting<T>(
    name: &str,
    text: &str,
    parse: impl FnOnce(&str) -> Result<T, String>,
) -> Result<T, ServerError> {
    parse(text.trim()).map_err(|why| ServerError::Setting(format!("{name} = {text:?}: {why}")))
}

pub(crate) fn parse_address(text: &str, dev: bool) -> Result<SocketAddr, String> {
    let found = text.to_socket_addrs().map_err(|why| format!("expected HOST:PORT ({why})"))?;
    match found.min_by_key(SocketAddr::is_ipv6).ok_or("the host has no address")? {
        address if dev && !address.ip().is_loopback() => {
            Err("--dev lets anyone do anything, so it listens on loopback only".to_owned())
        }
        address => Ok(address),
    }
}

fn parse_host(text: &str) -> Result<String, String> {
    match !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || ".-_".contains(c)) {
        true => Ok(text.to_ascii_lowercase()),
        false => Err("expected a host's name, without a scheme, port or wildcard".to_owned()),
    }
}

fn parse_idle(text: &str) -> Result<Duration, String> {
    Some(parse_duration(text)?)
        .filter(|timeout| (MIN_IDLE_TIMEOUT..=MAX_IDLE_TIMEOUT).contains(timeout))
        .ok_or_else(|| "expected between 500ms and 7d".to_owned())
}

fn parse_memory(text: &str) -> Result<usize, String> {
    match parse_size(text)? {
        bytes @ MIN_MEMORY_LIMIT.. => Ok(usize::try_from(bytes).unwrap_or(usize::MAX)),
        _ => Err("expected at least 1MiB".to_owned()),
    }
}

fn parse_name(text: &str) -> Result<String, String> {
    match QueueName::new(text) {
        Ok(_) if text.contains('/') => Err("the name contains '/'".to_owned()),
        Ok(_) => Ok(text.to_owned()),
        Err(refusal) => Err(refusal.cause),
    }
}

pub(crate) fn read_file(path: &Path) -> Result<File, ServerError> {
    let bytes = std::fs::read(path).map_err(ServerError::file("read", path))?;
    let bad = |place: String, why: &str| {
        ServerError::Setting(format!("{}{place}: {}", path.display(), Printable(why.trim())))
    };
    let text = String::from_utf8(bytes)
        .ok()
        .filter(|text| !text.contains('\0'))
        .ok_or_else(|| bad(String::new(), "it is not UTF-8; save it in that encoding"))?;
    let mut file: File = toml::from_str(&text).map_err(|error| {
        let line =
            error.span().map(|span| text.bytes().take(span.start).filter(|b| *b == b'\n').count());
        bad(line.map_or_else(String::new, |line| format!(":{}", line + 1)), error.message())
    })?;
    // The file means the same wherever the broker is started from.
    let beside = |relative| path.parent().unwrap_or(path).join::<PathBuf>(relative);
    (file.data, file.replica_secret) = (file.data.map(beside), file.replica_secret.map(beside));
    (file.key_file, file.init) = (file.key_file.map(beside), file.init.map(beside));
    Ok(file)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load(text: &str, given: Overrides) -> Result<Config, String> {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("baton.toml");
        std::fs::write(&path, text).unwrap();
        Config::load(Overrides { config: Some(path), ..given }).map_err(|error| error.to_string())
    }

    #[test]
    fn a_standby_on_every_interface_needs_an_address_for_clients() {
        let text = "standby = true\nlisten = '0.0.0.0:1'\n";
        let error = load(text, Overrides::default()).unwrap_err().to_string();
        assert!(error.contains("--advertise"), "{error}");
        load(&format!("{text}advertise = 'a:1'"), Overrides::default()).unwrap();
    }

    #[test]
    fn each_listener_may_have_its_own_idle_timeout() {
        let text = "\u{feff}idle_timeout = 10\r\n[[listener]]\naddress = '127.0.0.1:1'\n\
                    [[listener]]\naddress = 'localhost:2'\nidle_timeout = '2m'";
        let listeners = load(text, Overrides::default()).unwrap().listeners;
        let seconds: Vec<_> = listeners.iter().map(|l| l.idle_timeout.as_secs()).collect();
        assert_eq!(seconds, [10, 120]);
    }

    #[test]
    fn flags_beat_the_file_which_beats_the_defaults() {
        let given = Overrides { name: Some("FLAG".into()), ..Overrides::default() };
        let config = load("name = 'FILE'\nmemory_limit = '2MiB'", given).unwrap();
        assert_eq!((&*config.name, config.memory_limit), ("FLAG", 2 << 20));
        assert_eq!(config.listeners[0].address.port(), 5672);
    }

    #[test]
    fn each_mistake_gives_one_line_with_its_cause() {
        for (text, expected) in [
            ("name = 'A'\nidle_timout = '5s'", "baton.toml:2: unknown field `idle_timout`"),
            ("stop_timeout = 'soon'", "stop_timeout = \"soon\": expected a duration"),
            ("memory_limit = 1.5", "expected a whole number"),
            ("listen = '5672'", "expected HOST:PORT"),
            ("listen = '0.0.0.0:5672'", "loopback only"),
            ("http = '0.0.0.0:80'", "loopback only"),
            ("http_hosts = ['mq:80']", "without a scheme, port or wildcard"),
            ("node = 1", "needs both --node and --replicas"),
            ("node = 2\nreplicas = '1=127.0.0.1:1'", "one of the numbers in --replicas"),
            ("node = 1\nreplicas = '127.0.0.1:1'", "expected N=HOST:PORT"),
            ("node = 1\nreplicas = '1=127.0.0.1'", "expected HOST:PORT"),
            ("node = 1\nreplicas = '1=127.0.0.1:1,1=127.0.0.1:2'", "node 1 is there twice"),
            ("node = 1\nreplicas = '1=127.0.0.1:1,2=127.0.0.1:1'", "127.0.0.1:1 is there twice"),
            ("node = 1\nreplicas = '1=127.0.0.1:1,2=0.0.0.0:2'", "loopback only"),
            ("standby = true\nnode = 1\nreplicas = '1=127.0.0.1:1'", "shares no storage"),
            ("lease = '10ms'", "between 500ms and 1h"),
            ("database = 'mysql://db'", "database: expected postgresql://"),
            ("database = 'postgresql://db/a?currentSchema=b'", "leave out currentSchema"),
            ("[tls]\nkey = 'a.key'", "a directory or certificate in [tls]"),
            ("[[listener]]\naddress = '127.0.0.1:1'\ntls = true", "no [tls] is set"),
            ("[auth]", "--dev checks no passwords"),
            ("handshake_timeout = '1ms'", "between 100ms and 1h"),
            ("max_handshakes = 0", "a whole number from 1"),
            ("[programs]\noutput = ['.']", "a directory of its own"),
            ("[[programs.service]]\npath = 'a'\narguments = ['** b']", "baton.toml:3: * may only"),
            ("[[programs.trigger]]\npath = 'a'\narguments = ['\"b']", "inside a quotation"),
            ("[[programs.trigger]]\nprogram = 'a'", "unknown field `program`"),
            ("advertise = 'a b:1'", "expected HOST:PORT"),
            ("log_format = 'xml'", "expected text or json"),
            ("log_level = 'loud'", "expected error, warn, info or debug"),
            ("log_file_size = 100", "at least 4KiB"),
            ("log_files = 1000", "up to 999"),
            ("log_file = 'a.log'\naudit_log = './a.log'", "a file of its own"),
            ("[alerts]\nnothing = 1", "baton.toml:2: unknown field `nothing`"),
            ("[snmp]\nnothing = 1", "baton.toml:2: unknown field `nothing`"),
        ] {
            let error = load(text, Overrides { dev: true, ..Overrides::default() }).unwrap_err();
            assert!(error.contains(expected) && !error.contains('\n'), "{error}");
        }
    }
}
