//! Which queue manager a command talks to, and as whom.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use baton_client::{Client, ClientBuilder, SendPassword};
use baton_model::{ReasonCode, Refusal};
use baton_server::programs::Directions;
use clap::parser::ValueSource;
use clap::{ArgMatches, Args, Command};

use crate::arguments::parse_not_blank;
use crate::compat::Home;
use crate::failure::{Failure, Outcome};
use crate::local::{ANNOUNCEMENT, Local};

const DEFAULT_URL: &str = "amqp://127.0.0.1:5672";
const DEFAULT_DATA: &str = "baton-data";
const HEADING: &str = "Connection";
const NOT_THE_OWNER: &str = "Only the owner of a running queue manager's data directory needs no \
    password; others, and those who use --dev, give --url.";

/// Whether a queue manager's name may mean one that `crtmqm` has made on this host.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Binding {
    #[default]
    Local,
    /// Without a name it is the default one, as for IBM's commands.
    LocalOrDefault,
    Client,
}

/// Global options share their values with any argument of the same id, hence the long field names.
#[derive(Args, Clone)]
pub struct Target {
    #[arg(long, global = true, env = "BATON_URL", hide_env_values = true, help_heading = HEADING)]
    #[arg(help = "The queue manager: amqp[s]://[USER:PASSWORD@]HOST:PORT[,HOST:PORT...] \
                  [default: the one in --data, MQSERVER, mqclient.ini or a CCDT, or \
                  amqp://127.0.0.1:5672]")]
    url: Option<String>,
    /// Act as the owner of this data directory [default: baton-data]
    #[arg(long, global = true, env = "BATON_DATA", value_name = "DIR", help_heading = HEADING)]
    data: Option<PathBuf>,
    /// The queue manager's name: one that crtmqm made, or one in a CCDT
    #[arg(long = "qmgr", global = true, env = "BATON_QMGR", value_parser = parse_not_blank)]
    #[arg(value_name = "NAME", help_heading = HEADING)]
    manager_to_find: Option<String>,
    /// The user to log in as, in place of any in the URL
    #[arg(long = "login", global = true, env = "BATON_LOGIN", value_parser = parse_not_blank)]
    #[arg(value_name = "USER", help_heading = HEADING)]
    login_user: Option<String>,
    /// That user's password or token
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
    #[arg(skip)]
    pub binding: Binding,
}

impl Target {
    pub fn builder(&self) -> Outcome<ClientBuilder> {
        let builder = if let Some(home) = self.home() {
            as_owner_of(&home.data()).map_err(|_| not_running(&home))?
        } else if let Some(url) = self.url.as_ref().filter(|_| !self.is_data_typed()) {
            self.with_identity(Client::builder(url))?
        } else if let Some(found) = self.discover()? {
            if self.login_password_file.is_some() && self.login_user.is_none() {
                return Err(Failure::usage("--password-file needs a user; name one with --login"));
            }
            self.with_identity(found)?
        } else {
            self.as_owner()?
        };
        let builder = self.manager_to_find.iter().fold(builder, ClientBuilder::queue_manager);
        Ok(self.login_channel.iter().fold(builder, ClientBuilder::channel))
    }

    /// The same for a command that has a queue manager's name, or IBM's `-c`, among its arguments.
    pub fn for_manager(&self, name: Option<&str>, is_client: bool) -> Self {
        let name = name.filter(|name| !name.trim().is_empty()).map(str::to_owned);
        let manager_to_find = name.or_else(|| self.manager_to_find.clone());
        let binding = if is_client { Binding::Client } else { self.binding };
        Self { manager_to_find, binding, ..self.clone() }
    }

    /// The same, but for this data directory if nothing else says where to go.
    pub fn or_data(&self, data: Option<&Path>) -> Self {
        match data.filter(|_| !self.is_named() && !self.names_identity() && self.data.is_none()) {
            Some(data) => Self { data: Some(data.to_owned()), ..self.clone() },
            None => self.clone(),
        }
    }

    /// The queue manager that is meant, if it is found by its directory.
    pub fn local(&self) -> Option<Local> {
        if let Some(home) = self.home() {
            return Some(Local { data: home.data(), name: Some(home.name) });
        }
        let is_addressed = self.url.is_some() || self.names_identity();
        let data = self.data.clone().filter(|_| self.is_data_typed() || !is_addressed)?;
        Some(Local { data, name: None })
    }

    /// The options that another command needs to reach the same queue manager, without a password.
    pub fn typed_options(&self) -> Vec<(&'static str, String)> {
        let path = |path: &Option<PathBuf>| path.as_ref().map(|it| it.display().to_string());
        let url = self.url.as_ref().filter(|_| is_typed(&self.url, "BATON_URL"));
        let options = [
            ("data", "BATON_DATA", path(&self.data)),
            ("qmgr", "BATON_QMGR", self.manager_to_find.clone()),
            ("login", "BATON_LOGIN", self.login_user.clone()),
            ("password-file", "BATON_PASSWORD_FILE", path(&self.login_password_file)),
            ("channel", "BATON_CHANNEL", self.login_channel.clone()),
            ("ca", "BATON_CA", path(&self.tls_ca)),
            ("crl", "BATON_CRL", path(&self.tls_crl)),
            ("cert", "BATON_CERT", path(&self.tls_cert)),
            ("cert-key", "BATON_CERT_KEY", path(&self.tls_key)),
            ("cert-password-file", "BATON_CERT_PASSWORD_FILE", path(&self.tls_password_file)),
        ];
        let typed = options.into_iter().filter(|(_, variable, value)| is_typed(value, variable));
        let url = url.map(|url| ("url", without_password(url)));
        url.into_iter().chain(typed.filter_map(|(name, _, value)| Some((name, value?)))).collect()
    }

    pub fn has_manager_name(&self) -> bool {
        self.manager_to_find.is_some()
    }

    /// The name that was given for it, unless that is a group's.
    pub fn manager_name(&self) -> Option<&str> {
        self.manager_to_find.as_deref().filter(|name| !name.starts_with('*'))
    }

    /// Whether a queue manager was asked for, rather than the default one.
    pub fn is_named(&self) -> bool {
        self.url.is_some()
            || self.is_data_typed()
            || self.home().is_some()
            || !matches!(self.discover(), Ok(None))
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
        let home = self.home();
        let given = self.url.clone().filter(|_| !self.is_data_typed() && home.is_none());
        let may_be_found = given.is_none() && home.is_none();
        let found = self.discover().ok().flatten().filter(|_| may_be_found);
        let found = found.and_then(|it| self.with_identity(it).ok());
        let channel = self.login_channel.as_deref().or_else(|| found.as_ref()?.channel_name());
        public.extend(channel.map(|name| ("BATON_CHANNEL", name.into())));
        let Some(url) = &given.or_else(|| found.as_ref()?.url_without_login()) else {
            let data = home.map(|it| it.data()).or(self.data.clone()).or(Some(DEFAULT_DATA.into()));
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
        login.extend(self.login_user.iter().map(|name| ("BATON_LOGIN", name.into())));
        Directions { public, login }
    }

    /// The queue manager of `crtmqm`'s that is meant, if one is.
    fn home(&self) -> Option<Home> {
        let is_addressed = self.is_data_typed() || is_typed(&self.url, "BATON_URL");
        let has_variable = self.url.is_some() || self.data.is_some();
        match (&self.manager_to_find, self.binding) {
            _ if is_addressed || self.names_identity() => None,
            (_, Binding::Client) => None,
            (Some(name), _) => Home::find(name),
            (None, Binding::LocalOrDefault) if !has_variable => Home::find_default(),
            (None, _) => None,
        }
    }

    /// What is found this way is never given the owner's secret.
    fn discover(&self) -> Outcome<Option<ClientBuilder>> {
        match self.data {
            Some(_) => Ok(None),
            None => Ok(Client::discover(self.manager_to_find.as_deref())?),
        }
    }

    /// Whoever names an identity must not be taken for the administrator.
    fn names_identity(&self) -> bool {
        self.tls_cert.is_some() || self.login_user.is_some() || self.login_password_file.is_some()
    }

    fn with_identity(&self, mut builder: ClientBuilder) -> Outcome<ClientBuilder> {
        let password = self.login_password_file.as_deref().map(baton_tls::read_password);
        builder = match (&self.login_user, password.transpose()?) {
            (Some(user), Some(password)) => builder.credentials(user, password),
            (Some(_), None) => return Err(Failure::usage("--login needs --password-file")),
            (None, Some(password)) => builder.password(password),
            (None, None) => builder,
        };
        builder = self.tls_ca.iter().fold(builder, ClientBuilder::ca);
        builder = self.tls_crl.iter().fold(builder, ClientBuilder::crl);
        builder = self.tls_cert.iter().fold(builder, ClientBuilder::cert);
        builder = self.tls_key.iter().fold(builder, ClientBuilder::key);
        Ok(self.tls_password_file.iter().fold(builder, ClientBuilder::cert_password_file))
    }

    /// With another URL in place of its own.
    pub fn builder_at(&self, url: &str) -> Outcome<ClientBuilder> {
        Ok(self
            .login_channel
            .iter()
            .fold(self.with_identity(Client::builder(url))?, ClientBuilder::channel))
    }

    fn as_owner(&self) -> Outcome<ClientBuilder> {
        if self.is_data_typed() {
            if is_typed(&self.url, "BATON_URL")
                || is_typed(&self.tls_cert, "BATON_CERT")
                || is_typed(&self.login_user, "BATON_LOGIN")
            {
                return Err(Failure::usage(
                    "--data logs in as the owner; leave out --url and --cert, and any --login",
                ));
            }
        } else if self.names_identity() {
            return Err(Failure::usage(
                "--login, --cert and --password-file need --url, or BATON_URL",
            ));
        }
        let data = self.data.as_deref().unwrap_or(Path::new(DEFAULT_DATA));
        match data.join(ANNOUNCEMENT).try_exists() {
            // Under --dev there is no such file, and no need of one.
            Ok(false) if !self.is_data_typed() => Ok(Client::builder(DEFAULT_URL)),
            _ => as_owner_of(data),
        }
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

pub fn as_owner_of(data: &Path) -> Outcome<ClientBuilder> {
    let announcement = data.join(ANNOUNCEMENT);
    let url = fs::read_to_string(&announcement).map_err(|error| {
        Failure::cannot(format!("read {}", announcement.display()))(error).noting(NOT_THE_OWNER)
    })?;
    let secret = baton_tls::read_password(&data.join("admin.secret"))
        .map_err(|error| Failure::new(error).noting(NOT_THE_OWNER))?;
    let builder = Client::builder(&url).address_file(announcement).credentials("admin", secret);
    // If the queue manager has gone, anything may be listening on its port.
    Ok(builder.send_password(SendPassword::Never))
}

fn without_password(url: &str) -> String {
    let Some((login, hosts)) = url.rsplit_once('@') else { return url.to_owned() };
    let (scheme, login) = login.split_once("://").unwrap_or(("amqp", login));
    format!("{scheme}://{}@{hosts}", login.split(':').next().unwrap_or_default())
}

fn not_running(Home { name, .. }: &Home) -> Refusal {
    Refusal::new(ReasonCode::Q_MGR_NOT_AVAILABLE, name, "it is not running")
        .with_remedy(format!("Start it with `strmqm {name}`."))
}

/// Whether the value came from its flag, as far as that makes a difference.
fn is_typed(value: &Option<impl AsRef<OsStr>>, variable: &str) -> bool {
    value.as_ref().is_some_and(|it| Some(it.as_ref()) != std::env::var_os(variable).as_deref())
}
