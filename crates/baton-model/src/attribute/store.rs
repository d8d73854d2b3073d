//! The attributes of a store.

use super::values::{parse_millis, print_millis};
use super::{Settings, StoreMode, StoreType};
use crate::name::closest;
use crate::units::{parse_size, parse_switch};
use crate::{ReasonCode, Refusal};

/// Has the definitions, and decides units of work that span stores.
pub const META_STORE: &str = "$sys.meta";
/// The default for messages. It shares a journal with [`META_STORE`].
pub const FAILSAFE_STORE: &str = "$sys.failsafe";
pub const NONFAILSAFE_STORE: &str = "$sys.nonfailsafe";

const MAX_NAME_BYTES: usize = 64;
const MAX_VALUE_BYTES: usize = 4096;

/// Each attribute with the name that EMS has for it.
const NAMES: [(&str, &str); 10] = [
    ("type", "type"),
    ("mode", "mode"),
    ("path", "file"),
    ("file_minimum", "minimum"),
    ("file_truncate", "mstore_truncate"),
    ("scan_target_interval", "scan_target_interval"),
    ("scan_iter_interval", "scan_iter_interval"),
    ("url", "dbstore_driver_url"),
    ("username", "dbstore_driver_username"),
    ("password", "dbstore_driver_password"),
];

/// Times are in milliseconds.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StoreAttributes {
    pub kind: StoreType,
    pub mode: StoreMode,
    /// Its directory. If empty, one under the data directory is named after the store.
    pub path: String,
    /// This much disk is claimed ahead, and never given back.
    pub file_minimum: u64,
    /// Whether disk past the minimum is given back when it falls free.
    pub file_truncate: bool,
    /// How long a scrub of the whole store should take; 0 for no scrub.
    pub scan_target_interval: u64,
    /// The time between its steps.
    pub scan_iter_interval: u64,
    pub url: String,
    pub username: String,
    pub password: String,
}

impl Default for StoreAttributes {
    fn default() -> Self {
        Self {
            kind: StoreType::File,
            mode: StoreMode::Sync,
            path: String::new(),
            file_minimum: 0,
            file_truncate: true,
            scan_target_interval: 86_400_000,
            scan_iter_interval: 10_000,
            url: String::new(),
            username: String::new(),
            password: String::new(),
        }
    }
}

/// A store's name is also that of its directory, so few characters are allowed.
pub fn check_store_name(name: &str) -> Result<(), String> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
    let is_own = name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.len() <= MAX_NAME_BYTES
        && name.bytes().all(is_plain);
    match is_own || [META_STORE, FAILSAFE_STORE, NONFAILSAFE_STORE].contains(&name) {
        true => Ok(()),
        false => Err(format!(
            "a store's name is up to {MAX_NAME_BYTES} letters, digits, `.`, `_` and `-`, and begins with a letter or digit"
        )),
    }
}

impl StoreAttributes {
    /// These attributes with all of `changes` applied, or the first thing wrong with them.
    pub fn with(&self, store: &str, changes: &Settings) -> Result<Self, Refusal> {
        let refuse = |cause: String| Refusal::new(ReasonCode::OPTIONS_ERROR, store, cause);
        let mut changed = self.clone();
        for (given, value) in changes {
            let given = given.trim().to_ascii_lowercase().replace('-', "_");
            let Some((name, _)) = NAMES.iter().find(|(own, ems)| given == *own || given == *ems)
            else {
                let names = NAMES.map(|(own, _)| own);
                let remedy = match closest(&given, names) {
                    Some(meant) => format!("Did you mean `{meant}`?"),
                    None => format!("Use one of {}.", names.join(", ")),
                };
                return Err(
                    refuse(format!("a store has no attribute `{given:.64}`")).with_remedy(remedy)
                );
            };
            // The value is left out, since it may hold a password.
            changed.set(name, value).map_err(|why| refuse(format!("{name}: {why}")))?;
        }
        changed.contradiction().map_or(Ok(changed), |cause| Err(refuse(cause.to_owned())))
    }

    fn set(&mut self, name: &str, value: &str) -> Result<(), String> {
        if value.len() > MAX_VALUE_BYTES || value.contains('\0') {
            return Err(format!("expected text of at most {MAX_VALUE_BYTES} bytes"));
        }
        match name {
            "type" => self.kind = value.parse()?,
            "mode" => self.mode = value.parse()?,
            "path" => value.trim().clone_into(&mut self.path),
            "file_minimum" => self.file_minimum = parse_size(value)?,
            "file_truncate" => self.file_truncate = parse_switch(value)?,
            "scan_target_interval" => self.scan_target_interval = parse_millis(value)?,
            "scan_iter_interval" => match parse_millis(value)? {
                0 => return Err("expected at least 1ms".to_owned()),
                interval => self.scan_iter_interval = interval,
            },
            "url" => value.trim().clone_into(&mut self.url),
            "username" => value.clone_into(&mut self.username),
            _ => value.clone_into(&mut self.password),
        }
        Ok(())
    }

    fn contradiction(&self) -> Option<&'static str> {
        let names_database =
            [&self.url, &self.username, &self.password].iter().any(|it| !it.is_empty());
        match self.kind {
            StoreType::Dbstore if self.url.is_empty() => {
                Some("a dbstore needs a url, such as postgresql://USER@HOST/DATABASE")
            }
            StoreType::Dbstore if !self.path.is_empty() || self.file_minimum > 0 => {
                Some("a dbstore has no path or file_minimum")
            }
            StoreType::File | StoreType::Mstore if names_database => {
                Some("only a store with type=dbstore has a url, username or password")
            }
            _ => None,
        }
    }

    /// Every value that a store of its type has, the password included.
    pub fn settings(&self) -> Settings {
        let mut values = vec![("type", self.kind.to_string()), ("mode", self.mode.to_string())];
        match self.kind {
            StoreType::Dbstore => values.extend([
                ("url", self.url.clone()),
                ("username", self.username.clone()),
                ("password", self.password.clone()),
            ]),
            _ => values.extend([
                ("path", self.path.clone()),
                ("file_minimum", self.file_minimum.to_string()),
                ("file_truncate", self.file_truncate.to_string()),
                ("scan_target_interval", print_millis(&self.scan_target_interval)),
                ("scan_iter_interval", print_millis(&self.scan_iter_interval)),
            ]),
        }
        values.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
    }

    /// The same without secrets.
    pub fn shown(&self) -> Settings {
        let password = if self.password.is_empty() { "" } else { "***" }.to_owned();
        Self { url: without_secrets(&self.url), password, ..self.clone() }.settings()
    }
}

/// A password may follow the user's name, or be among the options.
fn without_secrets(url: &str) -> String {
    let (scheme, rest) = url.split_once("://").unwrap_or(("", url));
    let options_at = rest.to_ascii_lowercase().find("password");
    let (rest, hidden) = options_at.map_or((rest, ""), |at| (&rest[..at], "***"));
    let separator = if scheme.is_empty() { "" } else { "://" };
    match (rest.split_once(':'), rest.rsplit_once('@')) {
        (Some((user, _)), Some((before, host))) if user.len() < before.len() => {
            format!("{scheme}{separator}{user}:***@{host}{hidden}")
        }
        (Some((user, _)), None) if options_at.is_some() && url[scheme.len()..].contains('@') => {
            format!("{scheme}{separator}{user}:***")
        }
        _ => format!("{scheme}{separator}{rest}{hidden}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn store(text: &str) -> Result<StoreAttributes, Refusal> {
        let pairs = text.split_whitespace().map(|pair| pair.split_once('=').unwrap());
        let settings = pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        StoreAttributes::default().with("s", &settings)
    }

    #[test]
    fn settings_read_back_the_same_under_either_name() {
        let ems =
            store("type=mstore file=/a mode=async mstore_truncate=false scan_iter_interval=5sec")
                .unwrap();
        assert_eq!((&*ems.path, ems.file_truncate, ems.scan_iter_interval), ("/a", false, 5000));
        assert_eq!(StoreAttributes::default().with("s", &ems.settings()), Ok(ems));
    }

    #[test]
    fn mistakes_name_their_cause() {
        for (text, cause) in [
            ("mode=fast", "one of sync, async"),
            ("pth=/a", "no attribute `pth`"),
            ("type=dbstore", "needs a url"),
            ("url=postgresql://h", "type=dbstore"),
            ("scan_iter_interval=0", "at least"),
        ] {
            assert!(store(text).unwrap_err().cause.contains(cause), "{text}");
        }
        for name in ["", ".", "..", "../a", "a/b", "$sys.other"] {
            assert!(check_store_name(name).is_err(), "{name}");
        }
    }

    #[test]
    fn no_form_of_password_is_shown() {
        for url in [
            "postgresql://me:secret@host:5432/db",
            "postgresql://me:secret@secret@host/db",
            "postgresql://me:secretpassword@host/db",
            "jdbc:postgresql://host:5432/db?user=me&password=secret",
            "postgresql://me@host/db?Password=secret",
        ] {
            let shown = store(&format!("type=dbstore password=secret url={url}")).unwrap().shown();
            assert!(!format!("{shown:?}").contains("secret"), "{shown:?}");
        }
        assert_eq!(without_secrets("postgresql://me@host:1/db"), "postgresql://me@host:1/db");
    }
}
