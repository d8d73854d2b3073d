//! Users: what the server knows of them, what a login proves, and which names may come from outside.

use std::time::{Duration, SystemTime};

pub const ADMINISTRATOR: &str = "admin";
const ANONYMOUS: &str = "anonymous";
pub const MAX_NAME_CHARS: usize = 256;
/// Keeps an absurd expiry from overflowing a clock.
const MAX_LIFETIME: Duration = Duration::from_secs(10 * 365 * 86_400);

/// The built-in users, as one connection sees them.
pub trait Accounts: Send + Sync {
    fn account(&self, user: &str) -> Account;

    /// The built-in user whose `subject` matches this connection's certificate.
    fn certificate_user(&self) -> Option<String>;
}

/// What the server holds under a name.
#[derive(Clone)]
pub enum Account {
    Unknown,
    /// From [`Logins::hash`](crate::Logins::hash), or empty for a user without a password.
    Verifier(String),
    /// The administrator's random secret, in clear.
    Secret(String),
    /// This is a standby, which does not know the users.
    Unavailable,
}

/// Whom a client has proved to be.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    pub user: String,
    /// Those that the source named, sorted. Built-in groups are not among them.
    pub groups: Vec<String>,
    /// `password`, `certificate`, `ldap`, `kerberos`, `jwt` or `callout`.
    pub source: &'static str,
    /// When the connection must end.
    pub expires_at: Option<SystemTime>,
}

/// Why a login failed, in words for the log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Failure {
    Wrong(String),
    /// Nothing is known against the client, which may try again.
    Unavailable(String),
}

impl Failure {
    pub fn wrong(cause: impl Into<String>) -> Self {
        Self::Wrong(cause.into())
    }

    pub fn standby() -> Self {
        Self::Unavailable("a standby does not know the users".to_owned())
    }

    pub fn into_cause(self) -> String {
        let (Self::Wrong(cause) | Self::Unavailable(cause)) = self;
        cause
    }
}

impl Identity {
    pub(crate) fn new(user: impl Into<String>, source: &'static str) -> Self {
        Self { user: user.into(), groups: Vec::new(), source, expires_at: None }
    }

    /// Leaves out a group that no grant could name.
    pub(crate) fn in_groups(mut self, mut groups: Vec<String>) -> Self {
        groups.retain(|group| is_name(group));
        groups.sort_unstable();
        groups.dedup();
        self.groups = groups;
        self
    }

    pub(crate) fn lasting(mut self, lifetime: Duration, now: SystemTime) -> Self {
        self.expires_at = Some(now + lifetime.min(MAX_LIFETIME));
        self
    }

    /// Refuses an outside source's word for a name that is not its to give. Even a built-in user
    /// without a password is not: any certificate with that common name would pass for its subject.
    pub(crate) fn vetted(self, accounts: &dyn Accounts) -> Result<Self, Failure> {
        check_outside_name(&self.user)?;
        match accounts.account(&self.user) {
            Account::Unknown => Ok(self),
            Account::Verifier(_) | Account::Secret(_) => Err(Failure::Wrong(format!(
                "the source {} names {:?}, a built-in user, who must use its own credentials",
                self.source, self.user
            ))),
            Account::Unavailable => Err(Failure::standby()),
        }
    }
}

pub fn check_outside_name(user: &str) -> Result<(), Failure> {
    if !is_name(user) {
        return Err(Failure::Wrong(format!(
            "a user's name needs 1 to {MAX_NAME_CHARS} characters, and no control characters"
        )));
    }
    match [ADMINISTRATOR, ANONYMOUS].iter().any(|it| user.trim().eq_ignore_ascii_case(it)) {
        true => Err(Failure::Wrong(format!("the name {user:?} is reserved"))),
        false => Ok(()),
    }
}

/// SASL lets a client ask to act as someone else. Baton does not.
pub fn check_acting_as(requested: &str, user: &str) -> Result<(), Failure> {
    match requested.is_empty() || requested == user {
        true => Ok(()),
        false => Err(Failure::wrong("it asked to act as another user")),
    }
}

/// As much of a stranger's text as is worth keeping for the log.
pub fn shortened(text: &str) -> String {
    text.chars().take(MAX_NAME_CHARS).collect()
}

fn is_name(text: &str) -> bool {
    (1..=MAX_NAME_CHARS).contains(&text.chars().count()) && !text.contains(char::is_control)
}
