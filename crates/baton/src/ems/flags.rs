//! `tibemsadmin`'s options, which have one dash.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Args, Command};

use super::Ems;

#[derive(Args)]
pub struct Connection {
    /// The queue manager, as tcp://HOST:PORT, ssl://HOST:PORT or an AMQP URL [default: --url]
    #[arg(long, value_name = "URL")]
    pub server: Option<String>,
    /// The user to log in as
    #[arg(long, value_name = "NAME")]
    pub user: Option<String>,
    /// Its password; other users can see arguments
    #[arg(long)]
    pub password: Option<String>,
    /// A file that has its password
    #[arg(long, value_name = "FILE")]
    pub pwdfile: Option<PathBuf>,
    /// The CA of an ssl:// server
    #[arg(long = "ssl_trusted", value_name = "FILE")]
    pub ssl_trusted: Option<PathBuf>,
    /// A client certificate
    #[arg(long = "ssl_identity", value_name = "FILE")]
    pub ssl_identity: Option<PathBuf>,
    /// Its key
    #[arg(long = "ssl_key", value_name = "FILE")]
    pub ssl_key: Option<PathBuf>,
    /// A file that has the key's password
    #[arg(long = "ssl_pwdfile", value_name = "FILE")]
    pub ssl_pwdfile: Option<PathBuf>,
    /// Not supported: use -ssl_pwdfile
    #[arg(long = "ssl_password", hide = true)]
    pub ssl_password: Option<String>,
    /// Not supported
    #[arg(long, hide = true, num_args = 0..=1)]
    pub mangle: Option<Vec<String>>,
    /// Without effect: the certificate is always checked against the URL's host
    #[arg(long = "ssl_hostname", hide = true)]
    pub ssl_hostname: Option<String>,
    /// Likewise
    #[arg(long = "ssl_noverifyhostname", alias = "ssl_noverifyhost", hide = true)]
    pub ssl_noverifyhostname: bool,
    /// Without effect
    #[arg(long = "module_path", hide = true)]
    module_path: Option<String>,
    /// Without effect
    #[arg(long = "ssl_trace", aliases = ["ssl_debug_trace", "noprompt"], hide = true)]
    ssl_trace: bool,
}

impl Connection {
    pub fn is_given(&self) -> bool {
        self.server.is_some() || self.user.is_some() || self.has_password()
    }

    pub fn has_password(&self) -> bool {
        self.password.is_some() || self.pwdfile.is_some()
    }
}

/// In `baton ems`, turns `-script FILE` into `--script=FILE`. Other commands' arguments stay.
pub fn with_long_flags(arguments: Vec<OsString>) -> Vec<OsString> {
    let (mut rest, mut all) = (arguments.into_iter(), Vec::new());
    all.extend(rest.next());
    // Every option that may come before the command takes a value, but for --json.
    while let Some(argument) = rest.next() {
        let text = argument.to_string_lossy().into_owned();
        all.push(argument);
        if text == "ems" {
            break;
        } else if !text.starts_with("--") {
            return all.into_iter().chain(rest).collect();
        } else if text != "--json" && !text.contains('=') {
            all.extend(rest.next());
        }
    }
    let options = Ems::augment_args(Command::new("ems"));
    while let Some(argument) = rest.next() {
        let name = argument
            .to_str()
            .and_then(|it| it.strip_prefix('-'))
            .unwrap_or_default()
            .to_ascii_lowercase();
        let option = options.get_arguments().find(|it| {
            it.get_long() == Some(&name)
                || it.get_all_aliases().is_some_and(|all| all.contains(&&*name))
        });
        let mut long = OsString::from(format!("--{name}"));
        match option {
            None if name != "help" => long = argument,
            // Joined, a password may begin with a dash.
            Some(option) if option.get_action().takes_values() => {
                rest.next()
                    .iter()
                    .flat_map(|value| ["=".as_ref(), value.as_os_str()])
                    .for_each(|it| long.push(it));
            }
            _ => {}
        }
        all.push(long);
    }
    all
}
