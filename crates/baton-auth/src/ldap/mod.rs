//! Users and groups in an LDAP directory.
//!
//! A login searches for the user's entry, binds as that entry, and searches for its groups. No DN is
//! ever put together from a client's text.

mod ber;
mod filter;
mod session;

use self::session::{Entry, ResultCode, Session};
use baton_tls::read_secret;

use crate::config::LdapConfig;
use crate::endpoint::{Endpoint, Protocol, Settings};
use crate::identity::{Failure, Identity};

const LDAP: Protocol = Protocol { scheme: "ldap", port: 389, tls_port: 636 };
const USER: &str = "{user}";
const DN: &str = "{dn}";

pub struct Directory {
    endpoint: Endpoint,
    start_tls: bool,
    /// The DN and password to search with.
    reader: Option<(String, String)>,
    users: Search,
    groups: Option<Search>,
}

struct Search {
    base: String,
    filter: String,
    /// The one that holds an entry's name.
    attribute: String,
}

struct Person {
    dn: String,
    name: String,
}

/// What a directory that works says of a login. An error of the directory goes around this.
type Verdict<T> = Result<Option<T>, Failure>;

impl Directory {
    pub fn new(config: &LdapConfig) -> Result<Self, String> {
        let settings = Settings {
            url: &config.url,
            start_tls: config.start_tls,
            ca_file: config.ca_file.as_deref(),
            allow_plaintext: config.allow_plaintext,
            timeout_seconds: config.timeout_seconds,
        };
        let endpoint = Endpoint::new(&LDAP, &settings)?;
        if endpoint.uri.path() != "/" || endpoint.uri.query().is_some() {
            return Err("the URL must end after the port; a base goes in user_base".to_owned());
        }
        let reader = match (&config.bind_dn, &config.bind_password_file) {
            (Some(dn), Some(path)) => Some((dn.clone(), read_secret(path)?)),
            (None, None) => None,
            _ => return Err("bind_dn and bind_password_file go together".to_owned()),
        };
        let attribute = config.user_attribute.as_deref().unwrap_or("uid");
        let users = Search {
            base: config.user_base.clone(),
            filter: config.user_filter.clone().unwrap_or_else(|| format!("({attribute}={USER})")),
            attribute: attribute.to_owned(),
        };
        users.check("user", &[USER])?;
        let groups = config.group_base.clone().map(|base| Search {
            base,
            filter: config.group_filter.clone().unwrap_or_else(|| format!("(member={DN})")),
            attribute: config.group_attribute.as_deref().unwrap_or("cn").to_owned(),
        });
        match &groups {
            Some(groups) => groups.check("group", &[DN, USER])?,
            None if config.group_filter.is_some() || config.group_attribute.is_some() => {
                return Err("group_filter and group_attribute need group_base".to_owned());
            }
            None => {}
        }
        Ok(Self { endpoint, start_tls: config.start_tls, reader, users, groups })
    }

    /// `None` if the directory has no such user.
    pub async fn check(&self, user: &str, password: &str) -> Verdict<Identity> {
        self.endpoint.call(self.visit(user, Some(password))).await?
    }

    /// For a user whom another source has proved.
    #[cfg(feature = "kerberos")]
    pub async fn groups_of(&self, user: &str) -> Result<Vec<String>, Failure> {
        let found = self.endpoint.call(self.visit(user, None)).await??;
        Ok(found.map(|identity| identity.groups).unwrap_or_default())
    }

    async fn visit(&self, user: &str, password: Option<&str>) -> Result<Verdict<Identity>, String> {
        let mut session = Session::open(&self.endpoint, self.start_tls).await?;
        let verdict = self.identify(&mut session, user, password).await?;
        session.close().await;
        Ok(verdict)
    }

    async fn identify(
        &self,
        session: &mut Session,
        user: &str,
        password: Option<&str>,
    ) -> Result<Verdict<Identity>, String> {
        self.bind_as_reader(session).await?;
        let person = match self.find(session, user).await? {
            Ok(Some(person)) => person,
            nobody => return Ok(nobody.map(|_| None)),
        };
        if let Some(password) = password {
            let code = session.bind(&person.dn, password).await?;
            if code.blames_the_user() {
                let cause = format!("LDAP refused the password of {:?} with {code}", person.dn);
                return Ok(Err(Failure::Wrong(cause)));
            }
            code.require_success("the user's bind")?;
        }
        let groups = self.find_groups(session, &person).await?;
        Ok(Ok(Some(Identity::new(person.name, "ldap").in_groups(groups))))
    }

    async fn bind_as_reader(&self, session: &mut Session) -> Result<(), String> {
        let Some((dn, password)) = &self.reader else { return Ok(()) };
        session.bind(dn, password).await?.require_success("the bind as bind_dn")
    }

    async fn find(&self, session: &mut Session, user: &str) -> Result<Verdict<Person>, String> {
        let (mut entries, code) = self.users.run(session, &[(USER, user)], 2).await?;
        if entries.len() > 1 {
            return Ok(Err(Failure::wrong("several entries in LDAP match that name")));
        }
        code.require_success("the search for the user")?;
        // A bind without a DN would be anonymous.
        let Some(Entry { dn, values }) = entries.pop().filter(|it| !it.dn.is_empty()) else {
            return Ok(Ok(None));
        };
        // The directory's spelling, or `ANN` would slip past a rule about `ann`.
        let typed = values.iter().find(|name| name.eq_ignore_ascii_case(user));
        Ok(match typed.or(values.iter().min()) {
            Some(name) => Ok(Some(Person { dn, name: name.clone() })),
            None => Err(Failure::Wrong(format!("{dn:?} has no readable {}", self.users.attribute))),
        })
    }

    async fn find_groups(&self, session: &mut Session, of: &Person) -> Result<Vec<String>, String> {
        let Some(groups) = &self.groups else { return Ok(Vec::new()) };
        self.bind_as_reader(session).await?;
        let (entries, code) = groups.run(session, &[(DN, &of.dn), (USER, &of.name)], 0).await?;
        code.require_success("the search for groups")?;
        Ok(entries.into_iter().flat_map(|entry| entry.values).collect())
    }
}

impl Search {
    fn check(&self, kind: &str, placeholders: &[&str]) -> Result<(), String> {
        if filter::name(&self.attribute).is_none() {
            return Err(format!("{kind}_attribute is not the name of an attribute"));
        }
        let values: Vec<_> = placeholders.iter().map(|it| (*it, "")).collect();
        let is_personal = placeholders.iter().any(|it| self.filter.contains(it));
        if !is_personal || filter::encode(&self.filter, &values).is_none() {
            let wanted = placeholders.join(" or ");
            return Err(format!("{kind}_filter must be an LDAP filter with {wanted} in a value"));
        }
        Ok(())
    }

    async fn run(
        &self,
        session: &mut Session,
        values: &filter::Values<'_>,
        limit: u8,
    ) -> Result<(Vec<Entry>, ResultCode), String> {
        let filter = filter::encode(&self.filter, values).expect("checked at the start");
        session.search(&self.base, filter, &self.attribute, limit).await
    }
}
