//! The syntax of `tibemsadmin`'s commands.

use baton_model::access::{self, Principal};
use baton_model::address::Kind;
use baton_model::name::closest;
use baton_model::units::parse_switch;

use super::definition::{Acl, Bridge, Definition, Noun, Object, Password, parse_end, parse_kind};
use super::help;
use super::words::{Commas, Parsed, Property, Words, value_of, without_comment};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edit {
    Create,
    /// Unsets the properties that it does not list.
    Set,
    Add,
    Remove,
}

/// The words of `connect`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Login {
    pub url: Option<String>,
    pub user: Option<String>,
    pub password: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Command {
    /// `create`, `grant` and `add member`.
    Define(Definition),
    Edit(Edit, Object),
    Revoke(Acl),
    RemoveMembers {
        group: String,
        users: Vec<String>,
    },
    SetPassword {
        user: String,
        password: Option<String>,
    },
    SetServer(Vec<Property>),
    Delete(Object),
    DeleteBridge(Bridge),
    DeleteAll(Noun, Option<String>),
    Purge(Object),
    PurgeAll(Noun, Option<String>),
    /// `showacl` has the subject `acl`.
    Show {
        subject: String,
        arguments: Vec<String>,
    },
    Route {
        name: String,
        runs: bool,
    },
    Transaction {
        xid: String,
        commits: bool,
    },
    Commit,
    Shutdown,
    WhoAmI,
    Connect(Login),
    Disconnect,
    Echo(bool),
    Time(bool),
    Help(Option<String>),
    Exit,
    /// Why there is nothing to do.
    Needless(&'static str),
    /// Why it cannot be done.
    Unsupported(&'static str),
}

pub const CERTIFIED_MESSAGING: &str =
    "Rendezvous certified messaging has no public protocol, so it is not supported";
const MESSAGE_BY_ID: &str = "A message cannot be found by its id alone; use `baton browse` or \
    `baton get` on its queue, with --selector \"JMSMessageID = '…'\"";

impl Command {
    /// `None` for a blank line or a comment.
    pub fn parse(line: &str) -> Parsed<Option<Self>> {
        let words = &mut Words::new(without_comment(line, true))?;
        let Some(verb) = words.optional()? else { return Ok(None) };
        let command = Self::after_verb(&verb.to_lowercase(), words)?;
        match command {
            Self::Needless(_) | Self::Unsupported(_) | Self::Help(_) => Ok(Some(command)),
            _ => words.end().map(|()| Some(command)),
        }
    }

    fn after_verb(verb: &str, words: &mut Words<'_>) -> Parsed<Self> {
        Ok(match verb {
            "create" => create(words)?,
            "delete" => delete(words)?,
            "purge" => purge(words)?,
            "addprop" => edit(Edit::Add, words)?,
            "removeprop" => edit(Edit::Remove, words)?,
            "setprop" => edit(Edit::Set, words)?,
            "grant" => Self::Define(Definition::Acl(acl(words)?)),
            "revoke" => Self::Revoke(acl(words)?),
            "add" | "remove" => members(verb == "add", words)?,
            "set" => match choice(words, &["password", "server"])? {
                "server" => Self::SetServer(some(words.properties(Commas::MayJoin)?, "parameter")?),
                _ => Self::SetPassword { user: words.word("user")?, password: words.optional()? },
            },
            "show" => show(&words.keyword("thing to show")?, words)?,
            "showacl" => Self::Show { subject: "acl".to_owned(), arguments: words.list()? },
            "info" | "i" => show("server", words)?,
            "suspend" | "resume" => {
                choice(words, &["route"])?;
                Self::Route { name: words.word("route's name")?, runs: verb == "resume" }
            }
            "transaction" => {
                let commits = choice(words, &["commit", "rollback"])? == "commit";
                Self::Transaction { xid: words.word("XID")?, commits }
            }
            "commit" => Self::Commit,
            "shutdown" => Self::Shutdown,
            "whoami" => Self::WhoAmI,
            "connect" | "c" => {
                let (url, user) = (words.optional()?, words.optional()?);
                Self::Connect(Login { url, user, password: words.optional()? })
            }
            "disconnect" => Self::Disconnect,
            "echo" => Self::Echo(switch(words)?),
            "time" => Self::Time(switch(words)?),
            "help" | "h" | "?" => Self::Help(words.optional()?),
            "exit" | "quit" | "q" | "bye" | "end" => Self::Exit,
            "autocommit" => Self::Needless("every change is saved as it is made"),
            "timeout" => Self::Needless("a command waits for as long as the connection lasts"),
            "compact" => Self::Needless("stores compact themselves"),
            "rotatelog" => Self::Needless("the log goes to standard error"),
            "updatecrl" => Self::Needless("revocation lists are read again each second"),
            "jaci" => Self::Unsupported("JACI modules are not supported"),
            _ => return Err(invalid("command", verb, help::verbs())),
        })
    }
}

fn invalid<'a>(what: &str, word: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    match closest(word, known) {
        Some(meant) => format!("Invalid {what} '{word:.64}'; did you mean '{meant}'?"),
        None => format!("Invalid {what} '{word:.64}'; type 'help' for the commands"),
    }
}

fn choice(words: &mut Words<'_>, known: &[&'static str]) -> Parsed<&'static str> {
    let word = words.optional()?.unwrap_or_default();
    let found = known.iter().copied().find(|it| it.eq_ignore_ascii_case(&word));
    found.ok_or_else(|| format!("Expected {}, not '{word:.64}'", known.join(" or ")))
}

fn noun(words: &mut Words<'_>, known: &[&'static str]) -> Parsed<Noun> {
    let word = choice(words, known)?;
    Ok(Noun::find(word).or(Noun::find_plural(word)).expect("only nouns are offered"))
}

fn some<T>(items: Vec<T>, what: &str) -> Parsed<Vec<T>> {
    if items.is_empty() { Err(format!("No {what} is given")) } else { Ok(items) }
}

fn switch(words: &mut Words<'_>) -> Parsed<bool> {
    let word = words.optional()?;
    word.map_or(Ok(true), |it| parse_switch(&it).map_err(|_| "Expected on or off".to_owned()))
}

fn create(words: &mut Words<'_>) -> Parsed<Command> {
    let word = words.keyword("kind of object")?;
    Ok(Command::Define(match Noun::find(&word) {
        Some(Noun::Bridge) => Definition::Bridge(bridge(words)?),
        Some(Noun::Durable) => Definition::parse_durable(words)?,
        Some(Noun::Factory) => {
            let mut factory = Object::parse(Noun::Factory, words)?;
            if let Some(first) = factory.properties.first_mut().filter(|it| it.value.is_none()) {
                *first = Property::new("type", first.key());
            }
            Definition::Object(factory)
        }
        Some(Noun::JndiName) => {
            let name = words.word("JNDI name")?;
            let noun = noun(words, &["queue", "topic", "jndiname"])?;
            Definition::JndiName { name, noun, target: words.word("name that it stands for")? }
        }
        Some(Noun::User) => user(words)?,
        Some(Noun::Group) => {
            let name = words.word("group's name")?;
            Definition::Group { name, description: words.optional()?.unwrap_or_default() }
        }
        None if word == "rvcmlistener" => return Ok(Command::Unsupported(CERTIFIED_MESSAGING)),
        Some(Noun::Connection) | None => {
            return Err(invalid("object", &word, help::subjects("create")));
        }
        Some(noun) => Definition::Object(Object::parse(noun, words)?),
    }))
}

fn user(words: &mut Words<'_>) -> Parsed<Definition> {
    let (name, mut description, mut password) = (words.word("user's name")?, None, None);
    while !words.is_empty() {
        if words.is_at_setting("password") && password.is_none() {
            password = words.property(Commas::MayJoin)?.and_then(|it| it.value);
        } else if description.is_none() && password.is_none() {
            description = words.optional()?;
        } else {
            break;
        }
    }
    let password = password.filter(|it| !it.is_empty()).map_or(Password::Empty, Password::Plain);
    Ok(Definition::User { name, description: description.unwrap_or_default(), password })
}

fn bridge(words: &mut Words<'_>) -> Parsed<Bridge> {
    let properties = words.properties(Commas::Separate)?;
    let is_known = |it: &&Property| ["source", "target", "selector"].iter().any(|name| it.is(name));
    if let Some(other) = properties.iter().find(|it| !is_known(it)) {
        return Err(format!("Invalid bridge parameter '{:.64}'", other.name));
    }
    let end = |name| match properties.iter().filter(|it| it.is(name)).collect::<Vec<_>>()[..] {
        [only] => parse_end(only.text()),
        _ => Err(format!("A bridge needs one {name}=TYPE:NAME")),
    };
    let selector = value_of(&properties, "selector").map(str::to_owned);
    Ok(Bridge { source: end("source")?, target: end("target")?, selector })
}

/// Only a durable's name is followed by anything.
fn named(noun: Noun, words: &mut Words<'_>) -> Parsed<Object> {
    let object = Object::parse(noun, words)?;
    match object.properties.iter().find(|it| noun != Noun::Durable || !it.is("clientid")) {
        Some(other) => Err(format!("Unexpected '{:.64}' after the name", other.name)),
        None => Ok(object),
    }
}

fn delete(words: &mut Words<'_>) -> Parsed<Command> {
    let word = words.keyword("kind of object")?;
    Ok(match (Noun::find(&word), word.as_str()) {
        (Some(Noun::Bridge), _) => Command::DeleteBridge(bridge(words)?),
        (Some(noun), _) => Command::Delete(named(noun, words)?),
        (_, "all") => {
            let noun = noun(words, &["queues", "topics", "durables", "users", "groups"])?;
            let takes_pattern = ![Noun::User, Noun::Group].contains(&noun);
            Command::DeleteAll(noun, if takes_pattern { words.optional()? } else { None })
        }
        (_, "message") => Command::Unsupported(MESSAGE_BY_ID),
        (_, "rvcmlistener") => Command::Unsupported(CERTIFIED_MESSAGING),
        _ => return Err(invalid("object", &word, help::subjects("delete"))),
    })
}

fn purge(words: &mut Words<'_>) -> Parsed<Command> {
    Ok(match Noun::find(choice(words, &["queue", "topic", "durable", "all"])?) {
        Some(noun) => Command::Purge(named(noun, words)?),
        None => Command::PurgeAll(noun(words, &["queues", "topics"])?, words.optional()?),
    })
}

fn edit(edit: Edit, words: &mut Words<'_>) -> Parsed<Command> {
    let object = Object::parse(noun(words, &["queue", "topic", "route", "factory"])?, words)?;
    match object.properties.is_empty() && edit != Edit::Set {
        true => Err("No property is given".to_owned()),
        false => Ok(Command::Edit(edit, object)),
    }
}

fn members(adds: bool, words: &mut Words<'_>) -> Parsed<Command> {
    choice(words, &["member"])?;
    let (group, users) = (words.word("group's name")?, some(words.list()?, "user")?);
    Ok(match adds {
        true => Command::Define(Definition::Members { group, users }),
        false => Command::RemoveMembers { group, users },
    })
}

fn acl(words: &mut Words<'_>) -> Parsed<Acl> {
    let on = match parse_kind(choice(words, &["queue", "topic", "admin"])?) {
        Ok(Kind::Queue) => access::Object::Queue(words.word("queue's name")?),
        Ok(Kind::Topic) => access::Object::Topic(words.word("topic's name")?),
        Err(_) => access::Object::Manager,
    };
    let to = match words.property(Commas::Separate)?.ok_or("The user or group is missing")? {
        Property { name, value: None } => Principal::User(name),
        who if who.is("user") => Principal::User(who.text().to_owned()),
        who if who.is("group") => Principal::Group(who.text().to_owned()),
        _ => return Err("Expected user=NAME or group=NAME".to_owned()),
    };
    let permissions = some(words.list()?, "permission")?;
    Ok(Acl { to, on, permissions: permissions.iter().map(|it| it.to_lowercase()).collect() })
}

fn show(subject: &str, words: &mut Words<'_>) -> Parsed<Command> {
    let subject = match subject {
        "configuration" => "config",
        "message" | "messages" => return Ok(Command::Unsupported(MESSAGE_BY_ID)),
        _ if subject.starts_with("rvcm") => return Ok(Command::Unsupported(CERTIFIED_MESSAGING)),
        _ if help::subjects("show").any(|known| known == subject) => subject,
        _ => return Err(invalid("thing to show", subject, help::subjects("show"))),
    };
    Ok(Command::Show { subject: subject.to_owned(), arguments: words.list()? })
}
