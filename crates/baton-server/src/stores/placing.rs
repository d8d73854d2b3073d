//! Telling a store that it is somewhere other than its definition says.

use std::collections::BTreeMap;

use baton_model::attribute::{Settings, StoreAttributes, StoreSpec, StoreType};
use baton_model::{ReasonCode, Refusal};
use baton_store::{PostgresStore, StoreError};

use crate::ServerError;

/// Attributes to change, by store.
pub type Placements = BTreeMap<String, Settings>;

/// Refuses changes with a malformed URL, which the engine would keep unread.
pub fn check_url(store: &str, changes: &Settings) -> Result<(), Refusal> {
    for (name, value) in changes {
        // The attribute has several spellings, and only the model knows them.
        let alone = [("type".to_owned(), "dbstore".to_owned()), (name.clone(), value.clone())];
        if let Ok(attributes) = StoreAttributes::default().with(store, &alone.into())
            && !attributes.url.is_empty()
            && let Err(why) = PostgresStore::check_url(&attributes.url)
        {
            return Err(Refusal::new(ReasonCode::OPTIONS_ERROR, store, format!("url: {why}")));
        }
    }
    Ok(())
}

/// `old` with `changes`. A new URL with credentials of its own gets none of the old ones, which
/// would override them and be sent to another server.
pub fn placed(
    store: &str,
    old: &StoreAttributes,
    changes: &Settings,
) -> Result<StoreAttributes, ServerError> {
    let refused = |refusal: Refusal| ServerError::Setting(refusal.to_string());
    check_url(store, changes).map_err(refused)?;
    let mut new = old.with(store, changes).map_err(refused)?;
    if new.url != old.url && PostgresStore::url_has_credentials(&new.url) {
        (new.username, new.password) = Default::default();
        new = new.with(store, changes).map_err(refused)?;
    }
    Ok(new)
}

/// Refuses placements, given with `flag`, of stores that are not among `specs`.
pub fn check_names(
    specs: &[StoreSpec],
    placements: &Placements,
    flag: &str,
) -> Result<(), ServerError> {
    let names: Vec<&str> = specs.iter().map(|spec| &*spec.name).collect();
    match placements.keys().find(|name| !names.contains(&name.as_str())) {
        Some(unknown) => Err(ServerError::Setting(format!(
            "{flag} names {unknown:.64}, which is none of {}",
            names.join(", ")
        ))),
        None => Ok(()),
    }
}

/// Points existing stores to where they are now, and changes nothing else about them.
pub fn redirect(
    specs: &mut [StoreSpec],
    placements: &Placements,
    flag: &str,
) -> Result<(), ServerError> {
    check_names(specs, placements, flag)?;
    for StoreSpec { name, attributes, .. } in specs {
        let Some(changes) = placements.get(name) else { continue };
        let new = placed(name, attributes, changes)?;
        attributes.path.clone_from(&new.path);
        attributes.url.clone_from(&new.url);
        attributes.username.clone_from(&new.username);
        attributes.password.clone_from(&new.password);
        if *attributes != new {
            let cause = format!("{flag} sets only the path, url, username or password of {name}");
            return Err(ServerError::Setting(cause));
        }
    }
    Ok(())
}

/// Names the store that did not open, and `flag` if that may help.
pub fn unopened(spec: &StoreSpec, flag: &str, error: ServerError) -> ServerError {
    use StoreError::{DatabaseRefused, Foreign, Missing, Unavailable};
    let name = spec.name.clone();
    let ServerError::Store(
        DatabaseRefused { .. } | Foreign { .. } | Missing { .. } | Unavailable(_),
    ) = error
    else {
        return ServerError::in_store(&name)(error);
    };
    let remedy = match spec.attributes.kind {
        StoreType::Dbstore => format!(
            "If its address or password has changed, give {flag} {name}:url=URL or {flag} {name}:password=PASSWORD"
        ),
        _ => format!("If it has moved, give {flag} {name}:path=DIR"),
    };
    ServerError::NotFound { name, source: Box::new(error), remedy }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settings(text: &str) -> Settings {
        let pairs = text.split_whitespace().map(|pair| pair.split_once('=').unwrap());
        pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
    }

    #[test]
    fn a_new_url_with_credentials_inherits_none() {
        let old = settings("type=dbstore url=postgresql://old/db username=me password=secret");
        let old = StoreAttributes::default().with("s", &old).unwrap();
        for (changes, expected) in [
            ("url=postgresql://new/db", ("me", "secret")),
            ("url=postgresql://test:pw@new/db", ("", "")),
            ("dbstore_driver_url=jdbc:postgresql://new/db?password=pw", ("", "")),
            ("url=postgresql://test@new/db password=pw", ("", "pw")),
            ("password=pw", ("me", "pw")),
        ] {
            let new = placed("s", &old, &settings(changes)).unwrap();
            assert_eq!((&*new.username, &*new.password), expected, "{changes}");
        }
    }
}
