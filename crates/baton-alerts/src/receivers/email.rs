//! A notice as a plain-text mail.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use baton_tls::read_secret;
use lettre::message::header::ContentType;
use lettre::message::{Mailbox, MessageBuilder};
use lettre::transport::smtp::authentication::Credentials;
use lettre::transport::smtp::client::{Certificate, CertificateStore, Tls, TlsParameters};
use lettre::{AsyncSmtpTransport, AsyncTransport, Message, Tokio1Executor};
use serde::Deserialize;

use super::off_thread;
use crate::config::{anchor, split_address};
use crate::notice::{Change, Notice};

type Transport = AsyncSmtpTransport<Tokio1Executor>;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Email {
    server: String,
    from: String,
    to: Vec<String>,
    #[serde(default)]
    tls: Encryption,
    ca_file: Option<PathBuf>,
    user: Option<String>,
    password_file: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Encryption {
    #[default]
    Starttls,
    Implicit,
    None,
}

impl Email {
    pub fn check(&mut self, directory: &Path) -> Result<(), String> {
        anchor(directory, [&mut self.ca_file, &mut self.password_file].into_iter().flatten());
        if self.user.is_some() != self.password_file.is_some() {
            return Err("`user` and `password_file` go together".to_owned());
        }
        if self.tls == Encryption::None && (self.user.is_some() || self.ca_file.is_some()) {
            return Err("`user` and `ca_file` need TLS".to_owned());
        }
        if self.to.is_empty() {
            return Err("`to` names nobody".to_owned());
        }
        self.addressed().and_then(|_| self.transport()).map(drop)
    }

    fn addressed(&self) -> Result<MessageBuilder, String> {
        let mailbox = |text: &str| {
            text.parse::<Mailbox>().map_err(|_| format!("{text:?} is not a mail address"))
        };
        let from = Message::builder().from(mailbox(&self.from)?);
        self.to.iter().try_fold(from, |message, to| Ok(message.to(mailbox(to)?)))
    }

    /// Reads the files, so that new ones need no restart.
    fn transport(&self) -> Result<Transport, String> {
        let (host, port) = split_address(&self.server)?;
        let tls = match self.tls {
            Encryption::Starttls => Tls::Required(self.trust(host)?),
            Encryption::Implicit => Tls::Wrapper(self.trust(host)?),
            Encryption::None => Tls::None,
        };
        let mut transport = Transport::builder_dangerous(host).port(port).tls(tls);
        if let (Some(user), Some(path)) = (&self.user, &self.password_file) {
            transport = transport.credentials(Credentials::new(user.clone(), read_secret(path)?));
        }
        Ok(transport.build())
    }

    fn trust(&self, host: &str) -> Result<TlsParameters, String> {
        let mut trust = TlsParameters::builder(host.to_owned());
        if let Some(path) = &self.ca_file {
            let in_file = |problem: String| format!("{}: {problem}", path.display());
            let pem = std::fs::read(path).map_err(|error| in_file(error.to_string()))?;
            let roots = Certificate::from_pem(&pem).map_err(|error| in_file(error.to_string()))?;
            trust = trust.certificate_store(CertificateStore::None).add_root_certificate(roots);
        }
        trust.build_rustls().map_err(|error| error.to_string())
    }

    pub async fn send(&self, notice: &Notice) -> Result<(), String> {
        let message = (self.addressed()?.subject(format!("{:.200}", notice.text)))
            .message_id(None)
            .header(ContentType::TEXT_PLAIN)
            .body(body(notice))
            .map_err(|error| error.to_string())?;
        let settings = self.clone();
        let transport = off_thread(move || settings.transport()).await?;
        transport.send(message).await.map(drop).map_err(|it| format!("{}: {it}", self.server))
    }
}

fn body(notice: &Notice) -> String {
    let Notice { manager, rule, .. } = notice;
    let mut text = match notice.state {
        Change::Firing => format!("On {manager}, the rule {rule} holds:\n"),
        Change::Escalated => format!("On {manager}, {rule} still holds, unacknowledged:\n"),
        Change::Resolved => format!("On {manager}, {rule} no longer holds. It was:\n"),
    };
    let is_current = notice.state != Change::Resolved;
    for alert in &notice.alerts {
        let since = SystemTime::UNIX_EPOCH + Duration::from_millis(alert.since);
        let since = humantime::format_rfc3339_seconds(since);
        text += &format!("\n{}\n  Since {since}.\n", alert.summary);
        if is_current {
            text += &format!("  {}\n", alert.remedy);
        }
    }
    if notice.count > notice.alerts.len() {
        text += &format!("\nAnd {} more.\n", notice.count - notice.alerts.len());
    }
    if is_current {
        text += &format!("\nTo acknowledge: baton alert acknowledge {rule}\n");
    }
    text
}
