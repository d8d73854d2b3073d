//! `baton serve`.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use baton_model::name::closest;
use baton_platform::signals::Signals;
use baton_server::{
    Config, GroupOverrides, LogOverrides, Overrides, SecurityOverrides, Server, ServerError,
    SharingOverrides,
};
use clap::Args;
use clap::builder::BoolishValueParser;

use crate::backup::moved_stores;
use crate::logging::Log;

const VERSION: &str = env!("CARGO_PKG_VERSION");

const VARIABLES: [&str; 29] = [
    "BATON_ADVERTISE",
    "BATON_AUDIT_LOG",
    "BATON_CONFIG",
    "BATON_DATA",
    "BATON_DATABASE",
    "BATON_HANDSHAKE_TIMEOUT",
    "BATON_HTTP",
    "BATON_HTTP_HOST",
    "BATON_IDLE_TIMEOUT",
    "BATON_INIT",
    "BATON_KEY_FILE",
    "BATON_LEASE",
    "BATON_LISTEN",
    "BATON_LOG_FILE",
    "BATON_LOG_FILES",
    "BATON_LOG_FILE_SIZE",
    "BATON_LOG_FORMAT",
    "BATON_LOG_LEVEL",
    "BATON_MAX_HANDSHAKES",
    "BATON_MEMORY_LIMIT",
    "BATON_NAME",
    "BATON_NODE",
    "BATON_REPLICAS",
    "BATON_REPLICA_SECRET",
    "BATON_REQUIRE_CLIENT_CERTIFICATE",
    "BATON_STANDBY",
    "BATON_STOP_TIMEOUT",
    "BATON_STORE",
    "BATON_TLS",
];

#[derive(Args)]
pub struct Serve {
    /// Loopback only, no passwords, and queues are created on first use; as durable as ever
    #[arg(long)]
    dev: bool,
    /// The data directory [default: baton-data]
    #[arg(long, env = "BATON_DATA", value_name = "DIR")]
    data: Option<PathBuf>,
    /// The queue manager's name [default: QM1]
    #[arg(long, env = "BATON_NAME")]
    name: Option<String>,
    /// Where to accept AMQP connections; may be repeated [default: 127.0.0.1:5672, or :5671 with TLS]
    #[arg(long, env = "BATON_LISTEN", value_name = "HOST:PORT", value_delimiter = ',')]
    listen: Vec<String>,
    /// Where to answer HTTP [default: 127.0.0.1:9414]
    #[arg(long, env = "BATON_HTTP", value_name = "HOST:PORT")]
    http: Option<String>,
    /// A name by which HTTP may be reached without TLS; may be repeated
    #[arg(long = "http-host", env = "BATON_HTTP_HOST", value_name = "NAME", value_delimiter = ',')]
    http_hosts: Vec<String>,
    /// A TOML file with the same settings, which flags override
    #[arg(long, env = "BATON_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// Speak TLS, with the certificates that `baton cert init` has put in this directory
    #[arg(long, env = "BATON_TLS", value_name = "DIR")]
    tls: Option<PathBuf>,
    /// Refuse TLS clients that have no certificate
    #[arg(long, env = "BATON_REQUIRE_CLIENT_CERTIFICATE", value_parser = BoolishValueParser::new())]
    require_client_certificate: bool,
    /// Where to record logins, refusals and changes, or `off` [default: DIR/audit.log; off under --dev]
    #[arg(long, env = "BATON_AUDIT_LOG", value_name = "FILE")]
    audit_log: Option<PathBuf>,
    /// How long a client has to connect and log in [default: 10s]
    #[arg(long, env = "BATON_HANDSHAKE_TIMEOUT", value_name = "TIME")]
    handshake_timeout: Option<String>,
    /// How many connections may be open without having logged in [default: 512]
    #[arg(long, env = "BATON_MAX_HANDSHAKES", value_name = "N")]
    max_handshakes: Option<String>,
    /// Drop a client, and back out its work, after this much silence [default: 30s]
    #[arg(long, env = "BATON_IDLE_TIMEOUT", value_name = "TIME")]
    idle_timeout: Option<String>,
    /// How long a stop waits for units of work in flight [default: 30s]
    #[arg(long, env = "BATON_STOP_TIMEOUT", value_name = "TIME")]
    stop_timeout: Option<String>,
    /// Memory for queued messages; the rest stay on disk [default: 64MiB]
    #[arg(long, env = "BATON_MEMORY_LIMIT", value_name = "SIZE")]
    memory_limit: Option<String>,
    /// MQSC, an EMS script or a JSON export, or a directory of them, to apply at each start
    #[arg(long, env = "BATON_INIT", value_name = "FILE_OR_DIR")]
    init: Option<PathBuf>,
    /// A store's path, url, username or password, if it has changed; may be repeated, and is kept
    #[arg(
        long,
        env = "BATON_STORE",
        hide_env_values = true,
        value_name = "NAME:ATTRIBUTE=VALUE",
        value_delimiter = '\n'
    )]
    store: Vec<String>,
    /// Share the stores with other instances: wait while one is active, and then take over
    #[arg(long, env = "BATON_STANDBY", value_parser = BoolishValueParser::new())]
    standby: bool,
    /// How long this instance may be silent before a standby takes over [default: 10s]
    #[arg(long, env = "BATON_LEASE", value_name = "TIME")]
    lease: Option<String>,
    /// Keep all stores in this PostgreSQL database; other users can see arguments
    #[arg(long, env = "BATON_DATABASE", hide_env_values = true, value_name = "URL")]
    database: Option<String>,
    /// This node's number in --replicas
    #[arg(long, env = "BATON_NODE", value_name = "N")]
    node: Option<String>,
    /// The nodes of a replicated group, with their replication addresses
    #[arg(long, env = "BATON_REPLICAS", value_name = "N=HOST:PORT,...")]
    replicas: Option<String>,
    /// A file that is the same on all nodes, by which they know each other
    #[arg(long, env = "BATON_REPLICA_SECRET", value_name = "FILE")]
    replica_secret: Option<PathBuf>,
    /// Where standbys send clients while this instance is active [default: the first --listen]
    #[arg(long, env = "BATON_ADVERTISE", value_name = "HOST:PORT")]
    advertise: Option<String>,
    /// Encrypt stores, snapshots and backups under the keys in this file
    #[arg(long, env = "BATON_KEY_FILE", hide_env_values = true, value_name = "FILE")]
    key_file: Option<PathBuf>,
    /// The log's format: text or json [default: text]
    #[arg(long, env = "BATON_LOG_FORMAT", value_name = "FORMAT")]
    log_format: Option<String>,
    /// The least that is logged: error, warn, info or debug [default: info]
    #[arg(long, env = "BATON_LOG_LEVEL", value_name = "LEVEL")]
    log_level: Option<String>,
    /// Write the log to this file [default: standard error]
    #[arg(long, env = "BATON_LOG_FILE", value_name = "FILE")]
    log_file: Option<PathBuf>,
    /// Begin a new log file before it grows past this [default: 64MiB]
    #[arg(long, env = "BATON_LOG_FILE_SIZE", value_name = "SIZE")]
    log_file_size: Option<String>,
    /// How many old log files to keep [default: 9]
    #[arg(long, env = "BATON_LOG_FILES", value_name = "N")]
    log_files: Option<String>,
}

impl Serve {
    pub fn run(self) -> ExitCode {
        baton_memory::refuse_unasked_huge_pages();
        let print = |error: &ServerError| drop(writeln!(std::io::stderr(), "baton: {error}"));
        let started = self.config().and_then(|config| Ok((Log::start(&config)?, config)));
        let ended = started.inspect_err(print).and_then(|(log, config)| {
            stop_on_panic(log.clone());
            let ended = serve(&config, &log);
            match &ended {
                Ok(()) => log.flush(),
                Err(error) => {
                    let status = exit_status(error).into();
                    log.last_words(
                        || tracing::error!(name: "BTN0005", "{error}"),
                        || print(error),
                        move || std::process::exit(status),
                    );
                }
            }
            ended
        });
        ended.map_or_else(|error| exit_status(&error).into(), |()| ExitCode::SUCCESS)
    }

    fn config(self) -> Result<Config, ServerError> {
        check_variables()?;
        let Self {
            dev,
            data,
            name,
            listen,
            http,
            http_hosts,
            config,
            idle_timeout,
            stop_timeout,
            memory_limit,
            init,
            store,
            standby,
            lease,
            database,
            node,
            replicas,
            replica_secret,
            advertise,
            key_file,
            tls,
            require_client_certificate,
            audit_log,
            handshake_timeout,
            max_handshakes,
            log_format,
            log_level,
            log_file,
            log_file_size,
            log_files,
        } = self;
        Config::load(Overrides {
            config,
            dev,
            name,
            data,
            listen,
            http,
            http_hosts,
            idle_timeout,
            stop_timeout,
            memory_limit,
            init,
            stores: moved_stores("--store", &store)?,
            advertise,
            key_file,
            security: SecurityOverrides {
                tls,
                require_client_certificate,
                audit_log,
                handshake_timeout,
                max_handshakes,
            },
            sharing: SharingOverrides { standby, lease, database },
            group: GroupOverrides { node, replicas, secret_file: replica_secret },
            log: LogOverrides {
                format: log_format,
                level: log_level,
                file: log_file,
                file_size: log_file_size,
                files: log_files,
            },
        })
    }
}

fn exit_status(error: &ServerError) -> u8 {
    if matches!(error, ServerError::Setting(_)) { 2 } else { 1 }
}

/// A misspelt variable would otherwise be ignored in silence.
fn check_variables() -> Result<(), ServerError> {
    let suffixes = VARIABLES.map(|known| &known["BATON_".len()..]);
    for (name, _) in std::env::vars_os() {
        if let Some(suffix) = name.to_str().and_then(|name| name.strip_prefix("BATON_"))
            && !suffixes.contains(&suffix)
            && let Some(meant) = closest(suffix, suffixes).filter(|_| suffix.len() > 4)
        {
            let cause = format!("BATON_{suffix} is not a setting; did you mean BATON_{meant}?");
            return Err(ServerError::Setting(cause));
        }
    }
    Ok(())
}

/// After a broken invariant nothing in memory can be trusted, but the journal can.
fn stop_on_panic(log: Log) {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        log.last_words(
            || tracing::error!(name: "BTN0009", "{panic}"),
            || report(panic),
            || std::process::abort(),
        );
        std::process::abort();
    }));
}

fn urls(config: &Config, server: &Server) -> String {
    let url = |(scheme, tls): (&str, bool)| {
        let listeners = server.addresses().iter().zip(&config.listeners);
        let addresses = listeners.filter(|(_, it)| it.tls == tls).map(|(it, _)| it.to_string());
        let addresses = Vec::from_iter(addresses).join(",");
        (!addresses.is_empty()).then(|| format!("{scheme}://{addresses}"))
    };
    Vec::from_iter([("amqps", true), ("amqp", false)].into_iter().filter_map(url)).join(" and ")
}

fn serve(config: &Config, log: &Log) -> Result<(), ServerError> {
    let system = |action| {
        move |error: std::io::Error| ServerError::System { action, cause: error.to_string() }
    };
    let served = baton_server::run_threads(async {
        let mut signals = Signals::stop().map_err(system("catch signals"))?;
        let server = Server::start(config).await?;
        let (name, urls) = (&config.name, urls(config, &server));
        tracing::info!(name: "BTN0001", "{name} has started at {urls}, as Baton {VERSION}");
        log.flush();
        // Whoever started us may not be reading.
        let _ = writeln!(std::io::stdout(), "{name} is ready at {urls}");
        baton_platform::process::announce_ready();

        let stopper = server.stopper();
        tokio::spawn(async move {
            signals.next().await;
            tracing::info!(
                name: "BTN0003",
                "quiescing; signal again to back out units of work and stop at once"
            );
            stopper.quiesce();
            signals.next().await;
            stopper.stop_now();
        });
        server.wait().await?;
        tracing::info!(name: "BTN0004", "{} has stopped", config.name);
        Ok(())
    });
    served.map_err(system("start threads"))?
}
