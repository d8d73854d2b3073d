//! The client's side of SASL: which mechanism, and what the verdict means.

use baton_amqp::{SaslCode, SaslInit, SaslOutcome, Symbol};
use bytes::Bytes;

use super::scram::Scram;
use crate::security::{Security, SendPassword};
use crate::url::Credentials;
use crate::{Error, ReasonCode, Refusal, Result, random};

const ANONYMOUS: &str = "ANONYMOUS";
const EXTERNAL: &str = "EXTERNAL";
const PLAIN: &str = "PLAIN";
const SCRAM: &str = "SCRAM-SHA-256";
const NO_ANONYMOUS: &str = "the broker does not take anonymous clients";

/// One connection's login.
pub struct Login<'a> {
    credentials: Option<&'a Credentials>,
    security: &'a Security,
    /// It is encrypted, or does not leave this host.
    is_protected: bool,
    mechanism: &'static str,
    scram: Option<Scram>,
}

impl<'a> Login<'a> {
    pub fn new(
        credentials: Option<&'a Credentials>,
        security: &'a Security,
        is_protected: bool,
    ) -> Self {
        Self { credentials, security, is_protected, mechanism: "", scram: None }
    }

    /// A user in the URL comes before a certificate. PLAIN comes before SCRAM where it is allowed,
    /// since only the password itself will do for a directory or as a token.
    pub fn begin(&mut self, offer: &[Symbol]) -> Result<SaslInit> {
        let wanted: &[_] = match (self.credentials, &self.security.files.certificate) {
            (Some(_), _) if self.may_send_password() => &[PLAIN, SCRAM],
            (Some(_), _) => &[SCRAM],
            (None, Some(_)) => &[EXTERNAL, ANONYMOUS],
            (None, None) => &[ANONYMOUS],
        };
        let is_offered = |name: &str| offer.iter().any(|offered| offered == name);
        let chosen = wanted.iter().find(|name| is_offered(name));
        self.mechanism = chosen.ok_or_else(|| self.nothing_suits(is_offered(PLAIN)))?;
        let initial_response = match (self.mechanism, self.credentials) {
            (PLAIN, Some(known)) => return Ok(SaslInit::plain(&known.user, &known.password)),
            (SCRAM, Some(known)) => {
                let scram =
                    Scram::new(&known.user, &known.password, format!("{:032x}", random::id()));
                Some(self.scram.insert(scram).first().into())
            }
            (EXTERNAL, _) => Some(Bytes::new()),
            _ => None,
        };
        Ok(SaslInit { mechanism: self.mechanism.into(), initial_response, hostname: None })
    }

    pub fn answer(&mut self, challenge: &[u8]) -> Result<Bytes> {
        match &mut self.scram {
            Some(scram) => scram.answer(challenge).map(Bytes::from).map_err(unproven),
            None if challenge.is_empty() && self.mechanism == EXTERNAL => Ok(Bytes::new()),
            None => Err(unavailable("it sent a challenge, and the mechanism has none")),
        }
    }

    pub fn finish(&mut self, outcome: &SaslOutcome) -> Result<()> {
        match (outcome.code, &mut self.scram) {
            (SaslCode::Ok, Some(scram)) if !scram.is_verified() => {
                let last = outcome.additional_data.as_deref();
                let verified = last.map(|last| scram.answer(last)).transpose().map_err(unproven)?;
                let is_proven = verified.is_some() && scram.is_verified();
                is_proven.then_some(()).ok_or_else(|| unproven("it sent no signature"))
            }
            (SaslCode::Ok, _) => Ok(()),
            (SaslCode::Auth, _) => Err(self.rejection().into()),
            _ => Err(unavailable("it could not check the credentials")),
        }
    }

    fn may_send_password(&self) -> bool {
        match self.security.send_password {
            SendPassword::Never => false,
            SendPassword::IfProtected => self.is_protected,
            SendPassword::Always => true,
        }
    }

    fn nothing_suits(&self, is_plain_offered: bool) -> Error {
        match (self.credentials, self.security.send_password) {
            (None, _) => refusal(NO_ANONYMOUS),
            (Some(_), SendPassword::IfProtected) if is_plain_offered => {
                refusal("the broker wants the password itself, and the connection has no TLS")
                    .with_remedy(
                        "Use amqps://, or end the URL with ?allow_plaintext_password=true.",
                    )
            }
            (Some(_), _) if is_plain_offered => refusal("the broker does not offer SCRAM-SHA-256"),
            (Some(_), _) => refusal("the broker does not take a user and password"),
        }
        .into()
    }

    fn rejection(&self) -> Refusal {
        let wrong = refusal("the user or password is wrong");
        match self.mechanism {
            ANONYMOUS => refusal(NO_ANONYMOUS),
            EXTERNAL => refusal("the broker takes the certificate for no user")
                .with_remedy("Give a user its subject with `baton user create NAME subject=...`."),
            SCRAM if !self.is_protected => {
                wrong.with_remedy("Check them. A token, or a user of a directory, needs amqps://.")
            }
            _ => wrong,
        }
    }
}

fn refusal(cause: &str) -> Refusal {
    Refusal::new(ReasonCode::NOT_AUTHORIZED, "", cause)
}

fn unproven(why: &str) -> Error {
    refusal(&format!("the broker did not prove that it knows the password: {why}"))
        .with_remedy("Check that the address is that of your queue manager.")
        .into()
}

fn unavailable(cause: &str) -> Error {
    Error::refused(ReasonCode::Q_MGR_NOT_AVAILABLE, "", cause)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn credentials() -> Credentials {
        Credentials { user: "app".into(), password: "secret".into() }
    }

    fn offer(names: &[&'static str]) -> Vec<Symbol> {
        names.iter().map(|name| (*name).into()).collect()
    }

    #[test]
    fn the_password_is_sent_only_where_it_may_be() {
        use SendPassword::*;
        let known = credentials();
        for (send_password, is_protected, offered, expected) in [
            (IfProtected, true, &[EXTERNAL, SCRAM, PLAIN][..], PLAIN),
            (IfProtected, true, &[SCRAM, ANONYMOUS], SCRAM),
            (IfProtected, false, &[PLAIN, SCRAM], SCRAM),
            (IfProtected, false, &[PLAIN, ANONYMOUS], "allow_plaintext_password"),
            (Always, false, &[SCRAM, PLAIN], PLAIN),
            (Never, true, &[PLAIN, SCRAM], SCRAM),
            (Never, true, &[PLAIN, ANONYMOUS], "does not offer SCRAM"),
        ] {
            let security = Security { send_password, ..Security::default() };
            match Login::new(Some(&known), &security, is_protected).begin(&offer(offered)) {
                Ok(init) => assert_eq!(init.mechanism, Symbol::from(expected)),
                Err(error) => assert!(
                    ![PLAIN, SCRAM].contains(&expected) && error.to_string().contains(expected),
                    "{error}"
                ),
            }
        }
    }

    #[test]
    fn a_broker_cannot_skip_its_part_of_scram() {
        let (known, security) = (credentials(), Security::default());
        let mut login = Login::new(Some(&known), &security, false);
        let first = login.begin(&offer(&[SCRAM])).unwrap().initial_response.unwrap();
        let nonce = str::from_utf8(&first).unwrap().rsplit_once("r=").unwrap().1;
        let challenge = Bytes::from(format!("r={nonce}more,s=c2FsdA==,i=4096"));
        for additional_data in [None, Some(challenge), None, Some("v=AAAA".into())] {
            let error = login.finish(&SaslOutcome { code: SaslCode::Ok, additional_data });
            assert!(error.unwrap_err().to_string().contains("did not prove"));
        }
    }
}
