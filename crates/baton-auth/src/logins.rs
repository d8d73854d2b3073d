//! What the logins of one server share.

use std::sync::Arc;

use crate::built_in::BuiltIn;
use crate::callout::Callout;
use crate::config::AuthConfig;
use crate::exchange::{EXTERNAL, Exchange, GSSAPI, PLAIN, SCRAM, Transport};
use crate::identity::{Accounts, Failure, Identity, check_outside_name};
use crate::jwt::Tokens;
use crate::kerberos::Kerberos;
use crate::ldap::Directory;
use crate::throttle::Throttle;
use crate::workers::Workers;

/// The configured sources of identity, and the record of failures.
pub struct Logins {
    allow_plaintext_passwords: bool,
    always_offer_scram: bool,
    pub(crate) built_in: BuiltIn,
    pub(crate) throttle: Throttle,
    pub(crate) directory: Option<Directory>,
    pub(crate) kerberos: Option<Kerberos>,
    pub(crate) tokens: Option<Tokens>,
    callout: Option<Callout>,
}

impl Logins {
    /// Checks the settings and reads the files that they name. It calls no other server, so one
    /// that is down does not keep this one from starting.
    pub fn new(config: &AuthConfig) -> Result<Self, String> {
        let workers = Arc::new(Workers::new());
        let AuthConfig { ldap, kerberos, jwt, callout, .. } = config;
        if kerberos.as_ref().is_some_and(|it| it.groups_from_ldap) && ldap.is_none() {
            return Err("[auth.kerberos]: groups_from_ldap needs [auth.ldap]".to_owned());
        }
        Ok(Self {
            allow_plaintext_passwords: config.allow_plaintext_passwords,
            always_offer_scram: config.always_offer_scram,
            directory: source("ldap", ldap, Directory::new)?,
            kerberos: source("kerberos", kerberos, |it| Kerberos::new(it, Arc::clone(&workers)))?,
            tokens: source("jwt", jwt, |it| Tokens::new(it, Arc::clone(&workers)))?,
            callout: source("callout", callout, Callout::new)?,
            built_in: BuiltIn::new(workers)?,
            throttle: Throttle::default(),
        })
    }

    /// What to offer, best first.
    ///
    /// Clients prefer SCRAM and do not fall back, but only built-in users can use it. So it is left
    /// out wherever others may come with PLAIN.
    pub fn mechanisms(&self, transport: &Transport) -> Vec<&'static str> {
        let has_plain = self.allows_plain(transport);
        let needs_plain = has_plain && (self.checks_passwords_outside() || self.tokens.is_some());
        let offers = [
            (EXTERNAL, transport.has_certificate),
            (GSSAPI, self.kerberos.is_some()),
            (SCRAM, !needs_plain || transport.is_local || self.always_offer_scram),
            (PLAIN, has_plain),
        ];
        offers.into_iter().filter_map(|(name, is_offered)| is_offered.then_some(name)).collect()
    }

    /// A mechanism that cannot be used is refused at the first step.
    pub fn begin(
        self: &Arc<Self>,
        mechanism: &str,
        transport: Transport,
        accounts: Arc<dyn Accounts>,
    ) -> Exchange {
        Exchange::new(Arc::clone(self), mechanism, transport, accounts)
    }

    /// The salted verifier to store for a password.
    pub async fn hash(&self, password: String) -> Result<String, String> {
        self.built_in.hash(password).await
    }

    pub(crate) fn allows_plain(&self, transport: &Transport) -> bool {
        transport.is_encrypted
            || transport.address.ip().to_canonical().is_loopback()
            || self.allow_plaintext_passwords
    }

    pub(crate) fn checks_passwords_outside(&self) -> bool {
        self.directory.is_some() || self.callout.is_some()
    }

    /// The callout is asked only about a name that the directory is known not to have.
    pub(crate) async fn check_outside(
        &self,
        user: &str,
        password: &str,
        transport: &Transport,
    ) -> Result<Identity, Failure> {
        check_outside_name(user)?;
        if let Some(directory) = &self.directory
            && let Some(identity) = directory.check(user, password).await?
        {
            return Ok(identity);
        }
        match &self.callout {
            Some(callout) => callout.check(user, password, transport).await,
            None => Err(Failure::wrong("neither a built-in user nor one in LDAP has that name")),
        }
    }
}

fn source<C, S>(
    table: &str,
    config: &Option<C>,
    open: impl FnOnce(&C) -> Result<S, String>,
) -> Result<Option<S>, String> {
    config.as_ref().map(open).transpose().map_err(|problem| format!("[auth.{table}]: {problem}"))
}
