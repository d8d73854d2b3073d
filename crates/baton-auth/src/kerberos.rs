//! The GSSAPI mechanism (RFC 4752), on the system's Kerberos library.

use std::ops::ControlFlow;
use std::sync::Arc;

use bytes::Bytes;
use libgssapi::context::{CtxFlags, SecurityContext, ServerCtx};
use libgssapi::credential::{Cred, CredUsage};
use libgssapi::error::Error;
use libgssapi::name::Name;
use libgssapi::oid::{GSS_MECH_KRB5, GSS_NT_HOSTBASED_SERVICE, OidSet};
use parking_lot::Mutex;

use crate::config::KerberosConfig;
use crate::identity::{Failure, Identity, check_acting_as, shortened};
use crate::ldap::Directory;
use crate::workers::Workers;

/// Kerberos only proves who the client is. Protecting the connection is left to TLS.
const NO_SECURITY_LAYER: u8 = 1;

pub struct Kerberos(Arc<Acceptor>);

struct Acceptor {
    credential: Cred,
    realm: Option<String>,
    groups_from_ldap: bool,
    workers: Arc<Workers>,
}

pub struct Negotiation {
    acceptor: Arc<Acceptor>,
    /// Never locked. The mutex only makes an exchange `Sync`.
    context: Mutex<ServerCtx>,
    has_offered_layers: bool,
}

impl Kerberos {
    pub fn new(config: &KerberosConfig, workers: Arc<Workers>) -> Result<Self, String> {
        let service = config.service.as_deref().unwrap_or("amqp");
        let credential = acquire(service).map_err(|error| {
            format!("no key for the service {service:?}; name its keytab in KRB5_KTNAME: {error}")
        })?;
        let KerberosConfig { realm, groups_from_ldap, .. } = config.clone();
        Ok(Self(Arc::new(Acceptor { credential, realm, groups_from_ldap, workers })))
    }

    pub fn begin(&self) -> Negotiation {
        let context = Mutex::new(ServerCtx::new(Some(self.0.credential.clone())));
        Negotiation { acceptor: Arc::clone(&self.0), context, has_offered_layers: false }
    }
}

impl Negotiation {
    pub async fn step(
        self,
        response: Bytes,
        directory: Option<&Directory>,
    ) -> Result<ControlFlow<Identity, (Self, Bytes)>, Failure> {
        let acceptor = Arc::clone(&self.acceptor);
        // The library reads the keytab, and writes its replay cache.
        let user = match acceptor.workers.run(move || self.advance(&response)).await?? {
            ControlFlow::Continue(next) => return Ok(ControlFlow::Continue(next)),
            ControlFlow::Break(user) => user,
        };
        let groups = match directory.filter(|_| acceptor.groups_from_ldap) {
            Some(directory) => directory.groups_of(&user).await?,
            None => Vec::new(),
        };
        Ok(ControlFlow::Break(Identity::new(user, "kerberos").in_groups(groups)))
    }

    fn advance(mut self, response: &[u8]) -> Result<ControlFlow<String, (Self, Bytes)>, Failure> {
        if self.has_offered_layers {
            return self.conclude(response).map(ControlFlow::Break);
        }
        let context = self.context.get_mut();
        let token = match context.is_complete() {
            true => None,
            false => context.step(response, None).map_err(refused)?,
        };
        self.has_offered_layers = token.is_none();
        let challenge = match token {
            Some(token) => token,
            None => context.wrap(false, &[NO_SECURITY_LAYER, 0, 0, 0]).map_err(refused)?,
        };
        Ok(ControlFlow::Continue((self, Bytes::copy_from_slice(&challenge))))
    }

    fn conclude(mut self, response: &[u8]) -> Result<String, Failure> {
        let context = self.context.get_mut();
        let choice = context.unwrap(response).map_err(refused)?;
        let [NO_SECURITY_LAYER, _, _, _, acting_as @ ..] = &*choice else {
            return Err(Failure::wrong("it chose a Kerberos security layer, and none is offered"));
        };
        let name = context.source_name().and_then(|it| it.display_name()).map_err(refused)?;
        let principal = str::from_utf8(&name)
            .map_err(|_| Failure::wrong("its Kerberos principal is not UTF-8"))?;
        if context.flags().map_err(refused)?.contains(CtxFlags::GSS_C_ANON_FLAG)
            || principal.starts_with("WELLKNOWN/ANONYMOUS@")
        {
            return Err(Failure::wrong("its Kerberos ticket is anonymous"));
        }
        let user = user_of(principal, self.acceptor.realm.as_deref());
        let acting_as = String::from_utf8_lossy(acting_as);
        check_acting_as(&acting_as, principal).or_else(|_| check_acting_as(&acting_as, user))?;
        Ok(user.to_owned())
    }
}

/// A service without a host stands for every host that the keytab has for it.
fn acquire(service: &str) -> Result<Cred, Error> {
    let name = Name::new(service.as_bytes(), Some(GSS_NT_HOSTBASED_SERVICE))?;
    Cred::acquire(Some(&name), None, CredUsage::Accept, Some(&OidSet::singleton(GSS_MECH_KRB5)?))
}

/// Only the home realm is dropped, so that a trusted realm's `ann` is not ours.
fn user_of<'a>(principal: &'a str, home_realm: Option<&str>) -> &'a str {
    match principal.split_once('@') {
        Some((user, realm)) if Some(realm) == home_realm && !user.ends_with('\\') => user,
        _ => principal,
    }
}

fn refused(error: Error) -> Failure {
    Failure::Wrong(format!("Kerberos refused it: {:?}", shortened(&error.to_string())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_home_realm_is_dropped() {
        assert_eq!(user_of("ann@HOME", Some("HOME")), "ann");
        assert_eq!(user_of("app/host@HOME", Some("HOME")), "app/host");
        assert_eq!(user_of("ann@HOME", None), "ann@HOME");
        for foreign in ["ann@AWAY", "ann@home", "ann@NOT.HOME", r"ann\@HOME@AWAY", r"ann@A\@HOME"] {
            assert_eq!(user_of(foreign, Some("HOME")), foreign);
        }
    }
}
