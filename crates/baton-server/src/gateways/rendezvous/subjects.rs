//! Which subjects stand for which queues and topics.

use baton_model::address::Kind;
use baton_model::{ReasonCode, Refusal};
use baton_rendezvous::Subject;

/// A topic's levels may be written as in MQ. A queue's name is taken as it is.
fn dotted(kind: Kind, name: &str) -> String {
    if kind == Kind::Queue {
        return name.to_owned();
    }
    let words = name.split(['.', '/']).map(|word| if word == "+" { "*" } else { word });
    words.collect::<Vec<_>>().join(".")
}

/// The subject that a destination's messages are sent on.
pub fn subject_of(kind: Kind, name: &str) -> Result<Subject, String> {
    match Subject::new(&dotted(kind, name)) {
        Ok(subject) if subject.is_system() => Err("the subject is Rendezvous's own".to_owned()),
        other => other.map_err(|why| why.to_string()),
    }
}

/// The subjects that a destination or a pattern listens to.
fn listeners(kind: Kind, name: &str) -> Result<Vec<Subject>, String> {
    let name = dotted(kind, name);
    let words: Vec<&str> = name.split('.').collect();
    let names = match words.iter().position(|word| kind == Kind::Topic && *word == "#") {
        None => vec![name.clone()],
        Some(at) if at + 1 < words.len() => return Err("it has a # before its end".to_owned()),
        Some(0) => vec![">".to_owned()],
        Some(at) => vec![words[..at].join("."), words[..at].join(".") + ".>"],
    };
    names.iter().map(|name| subject_of(kind, name)).collect()
}

pub struct Imports(Vec<(Kind, Subject)>);

impl Imports {
    /// Also says which destinations cannot import.
    pub fn new(destinations: &[(Kind, String)]) -> (Self, Vec<Refusal>) {
        let (mut all, mut misnamed) = (Vec::new(), Vec::new());
        for (kind, name) in destinations {
            match listeners(*kind, name) {
                Ok(subjects) => all.extend(subjects.into_iter().map(|subject| (*kind, subject))),
                Err(why) => misnamed.push(
                    Refusal::new(
                        ReasonCode::OBJECT_NAME_ERROR,
                        name,
                        format!("it cannot import: {why}"),
                    )
                    .with_remedy(format!("Import to a {kind} whose name is a valid subject.")),
                ),
            }
        }
        (Self(all), misnamed)
    }

    pub fn subjects(&self) -> impl Iterator<Item = &Subject> {
        self.0.iter().map(|(_, subject)| subject)
    }

    pub fn feeds(&self, kind: Kind, subject: &Subject) -> bool {
        self.0.iter().any(|(its_kind, pattern)| *its_kind == kind && pattern.matches(subject))
    }
}
