//! Which queue manager a command talks to, and as whom.

use std::ffi::OsStr;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use baton_client::{Client, ClientBuilder, SendPassword};
use baton_server::programs::Directions;
use clap::parser::ValueSource;
use clap::{ArgMatches, Args, Command};

use crate::arguments::parse_not_blank;
use crate::failure::{Failure, Outcome};

const DEFAULT_URL: &str = "amqp://127.0.0.1:5672";
const DEFAULT_DATA: &str = "baton-data";
const HEADING: &str = "Connection";
const NOT_THE_OWNER: &str = "Only the owner of a running queue manager's data directory needs no \
    password; others, and those who use --dev, give --url.";

/// Global options share their values with any argument of the same id, hence the long field names.
#[derive(Args)]
pub struct Target {
    #[arg(long, global = true, env = "BATON_URL", hide_env_values = true, help_heading = HEADING)]
    #[arg(help = "The queue manager: amqp[s]://[USER:PASSWORD@]HOST:PORT[,HOST:PORT...] \
                  [default: the one in --data, or amqp://127.0.0.1:5672]")]
    url: Option<String>,
    /// Act as the owner of this data directory [default: baton-data]
    #[arg(long, global = true, env = "BATON_DATA", value_name = "DIR", help_heading = HEADING)]
    data: Option<PathBuf>,
    /// The password or token of the URL's user
    #[arg(long = "password-file", global = true, env = "BATON_PASSWORD_FILE")]
    #[arg(value_name = "FILE", help_heading = HEADING)]
    login_password_file: Option<PathBuf>,
    /// The client channel to enter by
    #[arg(long = "channel", global = true, env = "BATON_CHANNEL", value_parser = parse_not_blank)]
    #[arg(value_name = "NAME", help_heading = HEADING)]
    login_channel: Option<String>,
    /// The CA of an amqps:// queue manager [default: the system's]
    #[arg(long = "ca", global = true, env = "BATON_CA")]
    #[arg(value_name = "FILE", help_heading = HEADING)]
    tls_ca: Option<PathBuf>,
    /// That CA's revocation list
    #[arg(long = "crl", global = true, env = "BATON_CRL")]
    #[arg(value_name = "FILE", help_heading = HEADING)]
    tls_crl: Option<PathBuf>,
    /// A client certificate, as PEM or PKCS#12
    #[arg(long = "cert", global = true, env = "BATON_CERT")]
    #[arg(value_name = "FILE", help_heading = HEADING)]
    tls_cert: Option<PathBuf>,
    /// Its key, if that is not in the same file or beside it as NAME.key
    #[arg(long = "cert-key", global = true, env = "BATON_CERT_KEY")]
    #[arg(value_name = "FILE", help_heading = HEADING)]
    tls_key: Option<PathBuf>,
    /// The password of a PKCS#12 file or an encrypted key
    #[arg(long = "cert-password-file", global = true, env = "BATON_CERT_PASSWORD_FILE")]
    #[arg(value_name = "FILE", help_heading = HEADING)]
    pub tls_password_file: Option<PathBuf>,
}

impl Target {
    pub fn builder(&self) -> Outcome<ClientBuilder> {
        let builder = match &self.url {
            Some(url) if !self.is_data_typed() => self.at_url(url)?,
            _ => self.as_owner()?,
        };
        Ok(self.login_channel.iter().fold(builder, ClientBuilder::channel))
    }

    /// Whether a queue manager was asked for, rather than the default one.
    pub fn is_named(&self) -> bool {
        self.url.is_some() || self.is_data_typed()
    }

    /// The variables by which another `baton` finds the same queue manager, from any directory.
    pub fn directions(&self) -> Directions {
        let paths = |pairs: &[(&'static str, &Option<PathBuf>)]| {
            let absolute = |path: &Option<PathBuf>| std::path::absolute(path.as_ref()?).ok();
            Vec::from_iter(
                pairs.iter().filter_map(|(name, it)| Some((*name, absolute(it)?.into()))),
            )
        };
        let mut public = paths(&[("BATON_CA", &self.tls_ca), ("BATON_CRL", &self.tls_crl)]);
        public.extend(self.login_channel.iter().map(|name| ("BATON_CHANNEL", name.into())));
        let Some(url) = self.url.as_ref().filter(|_| !self.is_data_typed()) else {
            let data = self.data.clone().or(Some(DEFAULT_DATA.into()));
            return Directions { public, login: paths(&[("BATON_DATA", &data)]) };
        };
        let (scheme, rest) = url.split_once("://").unwrap_or(("amqp", url));
        let hosts = rest.rsplit_once('@').map_or(rest, |(_, hosts)| hosts);
        let hosts = hosts.split_once('?').map_or(hosts, |(hosts, _)| hosts);
        public.push(("BATON_URL", format!("{scheme}://{hosts}").into()));
        let mut login = paths(&[
            ("BATON_PASSWORD_FILE", &self.login_password_file),
            ("BATON_CERT", &self.tls_cert),
            ("BATON_CERT_KEY", &self.tls_key),
            ("BATON_CERT_PASSWORD_FILE", &self.tls_password_file),
        ]);
        login.push(("BATON_URL", url.into()));
        Directions { public, login }
    }

    fn at_url(&self, url: &str) -> Outcome<ClientBuilder> {
        let mut builder = Client::builder(url);
        if let Some(path) = &self.login_password_file {
            builder = builder.password(baton_tls::read_password(path)?);
        }
        builder = self.tls_ca.iter().fold(builder, ClientBuilder::ca);
        builder = self.tls_crl.iter().fold(builder, ClientBuilder::crl);
        builder = self.tls_cert.iter().fold(builder, ClientBuilder::cert);
        builder = self.tls_key.iter().fold(builder, ClientBuilder::key);
        Ok(self.tls_password_file.iter().fold(builder, ClientBuilder::cert_password_file))
    }

    /// With another URL in place of its own.
    pub fn builder_at(&self, url: &str) -> Outcome<ClientBuilder> {
        Ok(self.login_channel.iter().fold(self.at_url(url)?, ClientBuilder::channel))
    }

    fn as_owner(&self) -> Outcome<ClientBuilder> {
        // Whoever names an identity must not be taken for the administrator.
        if self.is_data_typed() {
            if is_typed(&self.url, "BATON_URL") || is_typed(&self.tls_cert, "BATON_CERT") {
                return Err(Failure::usage(
                    "--data logs in as the owner; leave out --url and --cert",
                ));
            }
        } else if self.tls_cert.is_some() || self.login_password_file.is_some() {
            return Err(Failure::usage("--cert and --password-file need --url, or BATON_URL"));
        }
        let data = self.data.as_deref().unwrap_or(Path::new(DEFAULT_DATA));
        let announcement = data.join("local.url");
        let url = match fs::read_to_string(&announcement) {
            Ok(url) => url,
            // Under --dev there is no such file, and no need of one.
            Err(error) if error.kind() == ErrorKind::NotFound && !self.is_data_typed() => {
                return Ok(Client::builder(DEFAULT_URL));
            }
            Err(error) => {
                let failure = Failure::cannot(format!("read {}", announcement.display()))(error);
                return Err(failure.noting(NOT_THE_OWNER));
            }
        };
        let secret = baton_tls::read_password(&data.join("admin.secret"))
            .map_err(|error| Failure::new(error).noting(NOT_THE_OWNER))?;
        let builder = Client::builder(&url).address_file(announcement).credentials("admin", secret);
        // If the queue manager has gone, anything may be listening on its port.
        Ok(builder.send_password(SendPassword::Never))
    }

    /// The variable may be there for `serve --dev`, while the flag asks for this very directory.
    fn is_data_typed(&self) -> bool {
        is_typed(&self.data, "BATON_DATA")
    }

    /// The first of these options that was typed, but for those with the ids in `used`.
    pub fn typed_option(matches: &ArgMatches, used: &[&str]) -> Option<String> {
        let options = Self::augment_args(Command::new(""));
        let mut unused = options.get_arguments().filter(|it| !used.contains(&it.get_id().as_str()));
        let was_typed = |id: &str| matches.value_source(id) == Some(ValueSource::CommandLine);
        Some(format!("--{}", unused.find(|it| was_typed(it.get_id().as_str()))?.get_long()?))
    }
}

/// Whether the value came from its flag, as far as that makes a difference.
fn is_typed(value: &Option<impl AsRef<OsStr>>, variable: &str) -> bool {
    value.as_ref().is_some_and(|it| Some(it.as_ref()) != std::env::var_os(variable).as_deref())
}
