//! The settings that belong to one host, as a `baton.toml`.

use std::ops::RangeInclusive;
use std::path::{self, Path};

use baton_model::QueueName;
use baton_model::units::{parse_duration, parse_size, parse_switch};

use super::Configuration;
use crate::ems::url::Endpoint;
use crate::{Location, Report, Verdict};

pub const HOST_PARAMETERS: [&str; 16] = [
    "server",
    "listen",
    "store",
    "max_msg_memory",
    "handshake_timeout",
    "server_timeout_client_connection",
    "ft_active",
    "ft_activation",
    "ssl_server_identity",
    "ssl_server_key",
    "ssl_server_trusted",
    "ssl_trusted",
    "ssl_crl_path",
    "ssl_require_client_cert",
    "ssl_require_route_cert_only",
    "ssl_server_issuer",
];

/// JSON's escapes are TOML's too.
fn string(text: &str) -> String {
    serde_json::Value::from(text).to_string().replace('\u{7f}', "\\u007f")
}

struct Suggestion<'a> {
    configuration: &'a Configuration,
    directory: &'a Path,
    report: &'a mut Report,
    text: String,
}

impl Configuration {
    /// `None` without a main file. A value that is wrong goes to the report.
    pub fn suggested_toml(&self, report: &mut Report) -> Option<String> {
        let directory = self.directory.as_deref()?;
        let mut it = Suggestion { configuration: self, directory, report, text: String::new() };
        it.basics();
        let has_tls = it.tls();
        it.listeners(has_tls);
        Some(it.text)
    }
}

impl<'a> Suggestion<'a> {
    fn all(
        &self,
        name: &'a str,
    ) -> impl DoubleEndedIterator<Item = (&'a Location, &'a str)> + use<'a> {
        let parameters = self.configuration.parameters();
        parameters.filter(move |(_, it)| it.is(name)).map(|(at, it)| (at, it.text()))
    }

    fn last(&self, name: &'a str) -> Option<(&'a Location, &'a str)> {
        self.all(name).next_back()
    }

    fn line(&mut self, line: impl AsRef<str>) {
        self.text += line.as_ref();
        self.text.push('\n');
    }

    fn read<T>(&mut self, name: &'a str, parse: impl Fn(&str) -> Result<T, String>) -> Option<T> {
        let (at, text) = self.last(name)?;
        let parsed = parse(text);
        if let Err(why) = &parsed {
            self.report.note(Verdict::Error, at, "", format!("Invalid value for {name}: {why}"));
        }
        parsed.ok()
    }

    /// To EMS, 0 is no limit. Baton's default is nearer to that than its least value is.
    fn seconds(&mut self, name: &'a str, allowed: RangeInclusive<u64>) -> Option<String> {
        let seconds =
            self.read(name, parse_duration).map(|time| time.as_secs()).filter(|it| *it > 0)?;
        Some(format!("\"{}s\"", seconds.clamp(*allowed.start(), *allowed.end())))
    }

    fn basics(&mut self) {
        if let Some((at, name)) = self.last("server") {
            if QueueName::new(name).is_ok() && !name.contains('/') {
                self.line(format!("name = {}", string(name)));
            } else {
                self.report.note(
                    Verdict::Differs,
                    at,
                    name,
                    "a queue manager cannot have the server's name",
                );
            }
        }
        self.line("# A new directory: Baton cannot read EMS's stores.");
        self.line("data = \"baton-data\"");
        if let Some(bytes @ 1..) = self.read("max_msg_memory", parse_size) {
            self.line(format!("memory_limit = \"{}MiB\"", bytes.div_ceil(1 << 20).min(1 << 30)));
        }
        for (ours, theirs, most) in [
            ("handshake_timeout", "handshake_timeout", 3600),
            ("idle_timeout", "server_timeout_client_connection", 7 * 86_400),
            ("lease", "ft_activation", 3600),
        ] {
            if let Some(time) = self.seconds(theirs, 1..=most) {
                self.line(format!("{ours} = {time}"));
            }
        }
        if let Some((at, _)) = self.last("ft_active").or(self.last("secondary_listens")) {
            self.line(
                "# For the fault-tolerant pair, share `data`, and give each its own address:",
            );
            self.line("# standby = true");
            self.line("# advertise = \"HOST:7222\"");
            let text = "a fault-tolerant pair needs `standby` and `advertise` in each baton.toml, or a replicated group";
            self.report.note(Verdict::Differs, at, "", text);
        }
    }

    fn path(&mut self, key: &str, name: &str) {
        let joined = self.directory.join(name);
        let whole = path::absolute(&joined).unwrap_or(joined);
        self.line(format!("{key} = {}", string(&whole.to_string_lossy())));
    }

    /// Tells whether there is a certificate.
    fn tls(&mut self) -> bool {
        let Some((_, certificate)) = self.last("ssl_server_identity") else { return false };
        self.line("\n[tls]");
        self.path("certificate", certificate);
        for (key, name) in [("key", "ssl_server_key"), ("revoked", "ssl_crl_path")] {
            if let Some((_, file)) = self.last(name) {
                self.path(key, file);
            }
        }
        let trusted: Vec<_> =
            self.all("ssl_server_trusted").chain(self.all("ssl_trusted")).collect();
        if let Some((_, first)) = trusted.first() {
            self.path("client_ca", first);
        }
        let issuers = self.last("ssl_server_issuer");
        for (found, text) in [
            (
                trusted.get(1).copied(),
                "only the first trusted CA is in baton.toml; add the others to its file",
            ),
            (issuers, "the server's issuers must be in its certificate's file"),
            (
                self.last("ssl_crl_path"),
                "`revoked` in baton.toml must name one file that has all the revocation lists",
            ),
            (
                self.last("ssl_password"),
                "the key's password must be put in a file, for `password_file` in baton.toml",
            ),
        ] {
            if let Some((at, _)) = found {
                self.report.note(Verdict::FailsClosed, at, "", text);
            }
        }
        if self.last("ssl_password").is_some() {
            self.line("# password_file = \"tls.password\"");
        }
        let [of_all, of_routes] =
            ["ssl_require_client_cert", "ssl_require_route_cert_only"].map(|name| {
                (self.read(name, parse_switch) == Some(true)).then(|| self.last(name)).flatten()
            });
        if let (None, Some((at, _))) = (of_all, of_routes) {
            let text =
                "a certificate cannot be required of routes alone, so all TLS clients need one";
            self.report.note(Verdict::FailsClosed, at, "", text);
        }
        if of_all.or(of_routes).is_some() {
            self.line("require_client_certificate = true");
        }
        true
    }

    fn listeners(&mut self, has_tls: bool) {
        for (at, url) in
            self.all("listen").flat_map(|(at, urls)| urls.split(',').map(move |url| (at, url)))
        {
            match Endpoint::parse(url) {
                Err(cause) => {
                    self.report.note(Verdict::Error, at, "", cause);
                }
                Ok(Endpoint { is_tls: true, .. }) if !has_tls => {
                    let text = "an ssl:// listener is left out without ssl_server_identity";
                    self.report.note(Verdict::FailsClosed, at, url, text);
                }
                Ok(Endpoint { is_tls, host, port }) => {
                    let host = if host.is_empty() { "0.0.0.0" } else { host };
                    self.line(format!(
                        "\n[[listener]]\naddress = \"{host}:{port}\"\ntls = {is_tls}"
                    ));
                }
            }
        }
    }
}
