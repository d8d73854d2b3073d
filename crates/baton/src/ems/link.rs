//! The shell's connection, which `connect` may replace.

use baton_client::ClientBuilder;
use baton_compat::ems::{ADMIN_CLIENT_PREFIX, Login, Server, amqp_url};
use baton_compat::{Manager, ask};
use baton_model::access::ADMINISTRATOR;
use baton_model::admin::{AdminReply, AdminRequest};
use baton_model::clock::wall_clock;
use baton_model::{ReasonCode, Refusal};
use baton_server::Rehearsal;

use super::flags::Connection;
use crate::context::Context;
use crate::estate::Remote;
use crate::failure::{Failure, Outcome, without_passwords};

pub struct Link<'a> {
    context: &'a Context,
    flags: &'a Connection,
    /// That of the flags' user.
    pub password: Option<String>,
    remote: Option<Remote>,
    /// Whom it was last asked to log in as.
    user: Option<String>,
}

impl<'a> Link<'a> {
    pub fn new(context: &'a Context, flags: &'a Connection) -> Outcome<Self> {
        if flags.mangle.is_some() {
            return Err(Failure::usage(
                "-mangle is not supported: TIBCO does not publish its method",
            ));
        } else if flags.ssl_password.is_some() {
            return Err(Failure::usage("put the key's password in a file, and give -ssl_pwdfile"));
        } else if flags.ssl_noverifyhostname || flags.ssl_hostname.is_some() {
            eprintln!("baton: the certificate is checked against the URL's host all the same");
        }
        let password = match (&flags.password, &flags.pwdfile) {
            (None, Some(path)) => Some(baton_tls::read_password(path)?),
            (password, _) => password.clone(),
        };
        Ok(Self { context, flags, password, remote: None, user: None })
    }

    pub fn lacks_password(&self) -> bool {
        self.flags.user.is_some() && self.password.is_none()
    }

    fn builder(&self, login: &Login) -> Outcome<ClientBuilder> {
        let flags = self.flags;
        let mut builder = match login.url.as_ref().or(flags.server.as_ref()) {
            Some(url) => self.context.builder_at(&amqp_url(url).map_err(Failure::usage)?)?,
            None => self.context.builder()?,
        };
        let (user, password) = match login.user.is_some() || login.password.is_some() {
            true => (login.user.as_deref(), login.password.as_deref()),
            false => (flags.user.as_deref(), self.password.as_deref()),
        };
        // A new EMS server's admin has no password. Here that means whoever the defaults give.
        let (user, password) = (user.unwrap_or(ADMINISTRATOR), password.unwrap_or_default());
        if user != ADMINISTRATOR || !password.is_empty() {
            builder = builder.credentials(user, password);
        }
        builder = flags.ssl_trusted.iter().fold(builder, ClientBuilder::ca);
        builder = flags.ssl_identity.iter().fold(builder, ClientBuilder::cert);
        builder = flags.ssl_key.iter().fold(builder, ClientBuilder::key);
        builder = flags.ssl_pwdfile.iter().fold(builder, ClientBuilder::cert_password_file);
        Ok(builder.client_id(format!("{ADMIN_CLIENT_PREFIX}{:016x}", fastrand::u64(..))))
    }

    /// A likeness of the queue manager that the flags name, and a sentence that says so.
    pub fn rehearsal(&self) -> Outcome<(Rehearsal, String)> {
        let mut remote = Remote::connect(self.builder(&Login::default())?)??;
        let found = ask!(remote, AdminRequest::Definitions, AdminReply::Definitions(it) => it)?;
        let said = format!("Checked against a copy of the definitions of {}.", found.manager);
        Ok((Rehearsal::of(found, wall_clock()), said))
    }
}

impl Manager for Link<'_> {
    fn ask(&mut self, request: AdminRequest) -> Result<AdminReply, Refusal> {
        let lost = || Refusal::new(ReasonCode::CONNECTION_BROKEN, "", "it is not connected");
        let remote = self.remote.as_mut().ok_or_else(lost)?;
        let reply = remote.ask(request);
        if reply.is_err() && !remote.is_connected() {
            self.remote = None;
        }
        reply
    }
}

impl Server for Link<'_> {
    fn connect(&mut self, login: &Login) -> Result<String, Refusal> {
        let local = |failure: Failure| {
            Refusal::new(ReasonCode::OPTIONS_ERROR, "", failure.to_string()).with_remedy("")
        };
        let remote = self.builder(login).and_then(Remote::connect).map_err(local)??;
        let remote = self.remote.insert(remote);
        self.user = login.user.clone().or_else(|| self.flags.user.clone());
        Ok(match login.url.as_ref().or(self.flags.server.as_ref()) {
            Some(url) => without_passwords(url),
            // Not every user may ask.
            None => ask!(remote, AdminRequest::Status, AdminReply::Status(it) => it.name)
                .unwrap_or("baton".to_owned()),
        })
    }

    fn disconnect(&mut self) {
        self.remote = None;
    }

    fn is_connected(&self) -> bool {
        self.remote.is_some()
    }

    fn user(&mut self) -> Option<String> {
        let remote = self.remote.as_mut()?;
        let all = ask!(remote, AdminRequest::ConnectionList, AdminReply::Connections(all) => all);
        let own =
            all.unwrap_or_default().into_iter().find(|it| it.peer.client_id == remote.client_id());
        own.map(|it| it.peer.user).or_else(|| self.user.clone())
    }
}
