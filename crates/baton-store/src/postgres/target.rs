//! Where a store is: its URL, read as libpq or the JDBC driver would read it.
//!
//! No message from here quotes the URL, any part of which may be a misplaced password.

use std::error::Error;
use std::time::Duration;

use baton_model::attribute::StoreAttributes;
use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, TargetSessionAttrs};

use super::PostgresStore;
use super::tls::{Mode, Tls};
use crate::StoreError;

const DEFAULT_PATIENCE: Duration = Duration::from_secs(5);
/// PostgreSQL cuts longer names short.
const MAX_IDENTIFIER_BYTES: usize = 63;
const SUFFIX_BYTES: usize = "_0123456789abcdef".len();

const FORM: &str = "expected postgresql://USER@HOST:PORT/DATABASE or jdbc:postgresql://HOST:PORT/DATABASE, with any @, ? or & in a password percent-encoded";
const OPTIONS: &str = "user, password, sslmode, sslrootcert, sslcert, sslkey, ssl, currentSchema, socketTimeout, connect_timeout, channel_binding and options";

#[derive(Clone)]
pub struct Target {
    pub config: Config,
    pub tls: Tls,
    pub schema: String,
    /// The URL named the schema, so it is not ours to drop.
    pub is_schema_given: bool,
    /// How long the database may take to answer.
    pub patience: Duration,
}

impl Target {
    /// Unless the URL names a schema, `name` and `identity` do, so that stores can share a database.
    pub fn new(name: &str, identity: u64, attributes: &StoreAttributes) -> Result<Self, String> {
        let url = attributes.url.strip_prefix("jdbc:").unwrap_or(&attributes.url);
        let (base, options) = url.split_once('?').unwrap_or((url, ""));
        let has_scheme = ["postgresql://", "postgres://"].iter().any(|it| base.starts_with(it));
        if !has_scheme || base.matches('@').count() > 1 {
            return Err(FORM.to_owned());
        }

        let (mut tls, mut schema, mut patience) = (Tls::default(), None, DEFAULT_PATIENCE);
        let mut passed = Vec::new();
        for (index, option) in options.split('&').filter(|it| !it.is_empty()).enumerate() {
            let (key, encoded) = option.split_once('=').unwrap_or((option, "true"));
            let value = percent_decode_str(encoded).decode_utf8().map_err(|_| FORM)?.into_owned();
            let seconds = || match value.parse::<u16>() {
                Ok(seconds @ 1..) => Ok(seconds),
                _ => Err(format!("{key}: expected a number of seconds from 1 to 65535")),
            };
            match key {
                "user" | "password" | "channel_binding" | "options" => {
                    passed.push(format!("{key}={encoded}"));
                }
                "connect_timeout" | "connectTimeout" => {
                    passed.push(format!("connect_timeout={}", seconds()?));
                }
                "socketTimeout" => patience = Duration::from_secs(seconds()?.into()),
                "currentSchema" => schema = Some(checked_schema(&value)?),
                "sslmode" => tls.mode = Some(value.parse()?),
                "ssl" => match &*value {
                    "true" => tls.mode = tls.mode.or(Some(Mode::VerifyFull)),
                    "false" => {}
                    _ => return Err("ssl: expected true or false".to_owned()),
                },
                "sslrootcert" => tls.roots = Some(value),
                "sslcert" => tls.certificate = Some(value),
                "sslkey" => tls.key = Some(value),
                _ => return Err(format!("option {} is none of {OPTIONS}", index + 1)),
            }
        }

        // The parser takes everything before any `@` for the user, even among the options.
        let url = format!("{base}?{}", passed.join("&").replace('@', "%40"));
        let mut config: Config = url.parse().map_err(|error: tokio_postgres::Error| {
            format!("{}; {FORM}", error.source().unwrap_or(&error))
        })?;
        let is_blank = |host: &Host| matches!(host, Host::Tcp(name) if name.is_empty());
        if config.get_hosts().is_empty() || config.get_hosts().iter().any(is_blank) {
            return Err(format!("it names no host; {FORM}"));
        }
        if config.get_dbname().is_some_and(|name| name.contains('=')) {
            return Err(format!("its options must follow a `?`; {FORM}"));
        }
        if !attributes.username.is_empty() {
            config.user(&attributes.username);
        }
        if !attributes.password.is_empty() {
            config.password(&attributes.password);
        }
        if config.get_connect_timeout().is_none() {
            config.connect_timeout(patience);
        }
        config.ssl_mode(tls.negotiation()).target_session_attrs(TargetSessionAttrs::ReadWrite);
        let is_schema_given = schema.is_some();
        let schema = schema.unwrap_or_else(|| own_schema(name, identity));
        Ok(Self { config, tls, schema, is_schema_given, patience })
    }

    /// Like [`new`](Self::new), for a store that is about to be used.
    pub fn of_store(
        name: &str,
        identity: u64,
        attributes: &StoreAttributes,
    ) -> Result<Self, StoreError> {
        Self::new(name, identity, attributes)
            .map_err(|what| StoreError::DatabaseRefused { path: "the url".to_owned(), what })
    }

    /// What the URL says by itself.
    fn of_url(url: &str) -> Result<Self, String> {
        let mut attributes = StoreAttributes::default();
        url.clone_into(&mut attributes.url);
        Self::new("", 0, &attributes)
    }

    /// How messages refer to the store.
    pub fn place(&self) -> String {
        let address = |(host, port): (&Host, &u16)| match host {
            Host::Tcp(name) if name.contains(':') => format!("[{name}]:{port}"),
            Host::Tcp(name) => format!("{name}:{port}"),
            #[cfg(unix)]
            Host::Unix(directory) => format!("{}:{port}", directory.display()),
        };
        let Self { config, schema, .. } = self;
        let hosts: Vec<_> =
            config.get_hosts().iter().zip(config.get_ports()).map(address).collect();
        let database = config.get_dbname().unwrap_or_default();
        format!("schema {schema} of postgresql://{}/{database}", hosts.join(","))
    }
}

impl PostgresStore {
    /// What is wrong with the form of a URL, without quoting it.
    pub fn check_url(url: &str) -> Result<(), String> {
        Target::of_url(url).map(drop)
    }

    /// Whether a well-formed URL has a user or a password in it.
    pub fn url_has_credentials(url: &str) -> bool {
        Target::of_url(url)
            .is_ok_and(|it| it.config.get_user().is_some() || it.config.get_password().is_some())
    }

    /// Whether a well-formed URL names the schema, which then holds only one store.
    pub fn url_has_schema(url: &str) -> bool {
        Target::of_url(url).is_ok_and(|it| it.is_schema_given)
    }

    /// How messages refer to the store that [`Opening::Any`] finds.
    pub fn place_of(name: &str, attributes: &StoreAttributes) -> Result<String, String> {
        Target::new(name, suffix_of(name), attributes).map(|it| it.place())
    }
}

/// A store whose identity is not known beforehand is found by its name alone.
pub fn suffix_of(name: &str) -> u64 {
    crc32fast::hash(name.as_bytes()).into()
}

fn own_schema(name: &str, identity: u64) -> String {
    let plain = |it: char| if it.is_ascii_alphanumeric() { it.to_ascii_lowercase() } else { '_' };
    let mut stem: String = "baton_".chars().chain(name.chars().map(plain)).collect();
    stem.truncate(MAX_IDENTIFIER_BYTES - SUFFIX_BYTES);
    format!("{stem}_{identity:016x}")
}

/// Like any name that SQL is given without quotes, it is folded to lower case.
fn checked_schema(name: &str) -> Result<String, String> {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    match is_plain && (1..=MAX_IDENTIFIER_BYTES).contains(&name.len()) {
        true => Ok(name.to_ascii_lowercase()),
        false => Err(format!(
            "currentSchema: expected up to {MAX_IDENTIFIER_BYTES} letters, digits and `_`"
        )),
    }
}

#[cfg(test)]
mod tests {
    use tokio_postgres::config::SslMode;

    use super::*;

    fn target(url: &str) -> Result<Target, String> {
        let mut attributes = StoreAttributes::default();
        attributes.url = url.to_owned();
        Target::new("My.Store", 0xab, &attributes)
    }

    #[test]
    fn both_forms_of_url_mean_the_same() {
        for url in [
            "postgresql://me:a%40b@one,[::1]:6000/db?sslmode=verify-full",
            "jdbc:postgresql://one,[::1]:6000/db?user=me&password=a@b&ssl=true",
        ] {
            let target = target(url).unwrap();
            let place =
                "schema baton_my_store_00000000000000ab of postgresql://one:5432,[::1]:6000/db";
            assert_eq!(target.place(), place);
            assert_eq!(target.config.get_user(), Some("me"));
            assert_eq!(target.config.get_password(), Some(&b"a@b"[..]));
            assert_eq!(target.config.get_ssl_mode(), SslMode::Require);
            assert_eq!(target.tls.mode, Some(Mode::VerifyFull));
        }
    }

    #[test]
    fn mistakes_name_their_cause_and_no_password() {
        for (url, cause) in [
            ("jdbc:oracle:thin:me/secret@host", "expected postgresql://"),
            ("postgresql://me:a@secret@host/db", "percent-encoded"),
            ("postgresql://me:1?secret@host/db", "option 1 is none of"),
            ("postgresql://host/db?password=a&secret=b", "option 2 is none of"),
            ("postgresql://me:secret/db", "port"),
            ("postgresql://host/db;password=secret", "must follow"),
            ("postgresql:///db", "no host"),
            ("postgresql://host/db?sslmode=secret", "verify-full"),
            ("postgresql://host/db?socketTimeout=0", "seconds"),
            ("postgresql://host/db?currentSchema=a%22;secret", "letters"),
        ] {
            let error = target(url).err().unwrap();
            assert!(error.contains(cause) && !error.contains("secret"), "{url}: {error}");
        }
    }
}
