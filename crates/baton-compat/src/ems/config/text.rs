//! The syntax of the `.conf` files.

use baton_model::access::{self, Principal};
use baton_model::address::Kind;

use super::{FileKind, Reader};
use crate::ems::command::CERTIFIED_MESSAGING;
use crate::ems::definition::{
    Acl, Bridge, Definition, Noun, Object, Password, parse_end, parse_kind,
};
use crate::ems::words::{Commas, Parsed, Property, Words, unquoted, without_comment};

/// What the lines above have begun.
#[derive(Default)]
enum Heading {
    #[default]
    None,
    /// It was wrong, so its lines cannot be judged.
    Broken,
    /// The last statement is its object.
    Section,
    Source(Kind, String),
    /// With the indentation of its line.
    Group(String, usize),
}

pub fn read(reader: &mut Reader<'_>, kind: FileKind, text: &str) {
    let mut heading = Heading::default();
    for (raw, number) in text.lines().zip(1..) {
        let line = without_comment(raw, matches!(kind, FileKind::Users | FileKind::Groups));
        let outcome = Words::new(line).and_then(|words| match kind {
            _ if line.is_empty() => Ok(()),
            FileKind::Main | FileKind::Json => parameter(reader, number, line),
            FileKind::Queues => destination(reader, number, Noun::Queue, line),
            FileKind::Topics => destination(reader, number, Noun::Topic, line),
            FileKind::Stores => section(reader, number, Noun::Store, line, &mut heading),
            FileKind::Routes => section(reader, number, Noun::Route, line, &mut heading),
            FileKind::Factories => section(reader, number, Noun::Factory, line, &mut heading),
            FileKind::Channels => section(reader, number, Noun::Channel, line, &mut heading),
            FileKind::Transports => section(reader, number, Noun::Transport, line, &mut heading),
            FileKind::Bridges => bridge(reader, number, line, &mut heading),
            FileKind::Groups => {
                let indent = raw.len() - raw.trim_start().len();
                group(reader, number, (line, indent), &mut heading)
            }
            FileKind::Durables => {
                Definition::parse_durable(&mut { words }).map(|it| reader.add(number, it))
            }
            FileKind::Users => user(line).map(|it| reader.add(number, it)),
            FileKind::Acl => acl(words).map(|it| reader.add(number, Definition::Acl(it))),
            FileKind::Rvcm => Err(CERTIFIED_MESSAGING.to_owned()),
        });
        if !reader.check(number, outcome) {
            break;
        }
    }
}

/// `name = value`. The error does not repeat the line, which may have a password.
fn setting(line: &str) -> Parsed<Property> {
    let is_name = |name: &str| !name.is_empty() && !name.contains(char::is_whitespace);
    match line.split_once('=').map(|(name, value)| (name.trim(), value)) {
        Some((name, value)) if is_name(name) => Ok(Property::new(name, unquoted(value)?)),
        _ => Err("Invalid line; expected NAME = VALUE".to_owned()),
    }
}

fn parameter(reader: &mut Reader<'_>, number: usize, line: &str) -> Parsed<()> {
    let parameter = setting(line)?;
    if !parameter.text().is_empty() {
        reader.add(number, Definition::Server(parameter));
    }
    Ok(())
}

/// What is between a line's first `[` and its `]`, and what follows.
fn bracketed(line: &str) -> Parsed<Option<(&str, &str)>> {
    let Some(rest) = line.strip_prefix('[') else { return Ok(None) };
    let (inside, after) = rest.split_once(']').ok_or("A closing ] is missing")?;
    Ok(Some((inside.trim(), after)))
}

fn heading_in(line: &str) -> Parsed<Option<&str>> {
    match bracketed(line)? {
        Some((name, after)) if name.is_empty() || !after.is_empty() => {
            Err("Invalid heading; expected [NAME] alone".to_owned())
        }
        found => Ok(found.map(|(name, _)| name)),
    }
}

fn destination(reader: &mut Reader<'_>, number: usize, noun: Noun, line: &str) -> Parsed<()> {
    let (jndi_names, rest) = bracketed(line)?.unwrap_or(("", line));
    let object = Object::parse(noun, &mut Words::new(rest)?)?;
    if object.name.contains([',', '=']) {
        return Err(format!(
            "Invalid name '{:.64}'; a blank comes before the properties",
            object.name
        ));
    }
    for name in Words::new(jndi_names)?.list()? {
        reader.add(number, Definition::JndiName { name, noun, target: object.name.clone() });
    }
    reader.add(number, Definition::Object(object));
    Ok(())
}

fn section(
    reader: &mut Reader<'_>,
    number: usize,
    noun: Noun,
    line: &str,
    heading: &mut Heading,
) -> Parsed<()> {
    if line.starts_with('[') {
        *heading = Heading::Broken;
        let name = heading_in(line)?.unwrap_or_default().to_owned();
        reader.add(number, Definition::Object(Object { noun, name, properties: Vec::new() }));
        *heading = Heading::Section;
        return Ok(());
    }
    let statement = match heading {
        Heading::Section => reader.statements.last_mut().expect("a section has a statement"),
        Heading::Broken => return Ok(()),
        _ => return Err(format!("Invalid line; expected a {noun}'s [NAME] before it")),
    };
    let words = Words::new(line)?;
    let properties =
        match ["incoming_topic", "outgoing_topic"].iter().any(|it| words.is_at_setting(it)) {
            true => { words }.properties(Commas::Separate)?,
            false => vec![setting(line)?],
        };
    for property in properties.into_iter().filter(|it| it.value.as_deref() != Some("")) {
        statement.lines.push((property.key(), number));
        if let Definition::Object(object) = &mut statement.definition {
            object.properties.push(property);
        }
    }
    match statement.lines.len() {
        ..=super::MAX_PROPERTIES => Ok(()),
        _ => Err(format!("A section may have {} parameters", super::MAX_PROPERTIES)),
    }
}

fn bridge(reader: &mut Reader<'_>, number: usize, line: &str, heading: &mut Heading) -> Parsed<()> {
    if line.starts_with('[') {
        *heading = Heading::Broken;
        let (kind, name) = parse_end(heading_in(line)?.unwrap_or_default())?;
        *heading = Heading::Source(kind, name);
        return Ok(());
    }
    let source = match heading {
        Heading::Source(kind, name) => (*kind, name.clone()),
        Heading::Broken => return Ok(()),
        _ => return Err("Invalid line; expected [queue:NAME] or [topic:NAME] before it".to_owned()),
    };
    let (target, selector) = match &Words::new(line)?.properties(Commas::Separate)?[..] {
        [target] => (target.clone(), None),
        [target, selector] if selector.is("selector") => (target.clone(), selector.value.clone()),
        _ => {
            return Err(
                "Invalid bridge; expected TYPE=NAME, and then perhaps selector=\"…\"".to_owned()
            );
        }
    };
    let target = (parse_kind(&target.name)?, target.text().to_owned());
    reader.add(number, Definition::Bridge(Bridge { source, target, selector }));
    Ok(())
}

fn user(line: &str) -> Parsed<Definition> {
    let (name, rest) =
        line.split_once(':').ok_or("Invalid user; expected NAME:PASSWORD:\"DESCRIPTION\"")?;
    let (password, description) = rest.split_once(':').unwrap_or((rest, ""));
    let password =
        if password.trim().is_empty() { Password::Empty } else { Password::ServerWritten };
    Ok(Definition::User { name: unquoted(name)?, description: unquoted(description)?, password })
}

fn group(
    reader: &mut Reader<'_>,
    number: usize,
    (line, indent): (&str, usize),
    heading: &mut Heading,
) -> Parsed<()> {
    let is_indented = matches!(heading, Heading::Group(_, above) if indent > *above);
    let is_description = |text: &str| text.is_empty() || text.trim_start().starts_with('"');
    match (line.split_once(':'), &*heading) {
        (Some((name, description)), _) if !is_indented || is_description(description) => {
            *heading = Heading::Broken;
            let (name, description) = (unquoted(name)?, unquoted(description)?);
            reader.add(number, Definition::Group { name: name.clone(), description });
            *heading = Heading::Group(name, indent);
        }
        (None, Heading::Group(group, _)) if is_indented => {
            reader.add(
                number,
                Definition::Members { group: group.clone(), users: vec![unquoted(line)?] },
            );
        }
        (None, Heading::Broken) => {}
        // Were it taken for a member, those below it would join the group above.
        _ => {
            *heading = Heading::Broken;
            return Err("It could be a group or a member: end a group's name with a colon, and indent a member under its group".to_owned());
        }
    }
    Ok(())
}

fn acl(mut words: Words<'_>) -> Parsed<Acl> {
    let (mut on, mut to, mut permissions) = (Vec::new(), Vec::new(), Vec::new());
    for Property { name, value } in words.properties(Commas::Separate)? {
        match (name.to_ascii_lowercase().as_str(), value) {
            ("admin", None) => on.push(access::Object::Manager),
            ("queue", Some(name)) => on.push(access::Object::Queue(name)),
            ("topic", Some(name)) => on.push(access::Object::Topic(name)),
            ("user", Some(name)) => to.push(Principal::User(name)),
            ("group", Some(name)) => to.push(Principal::Group(name)),
            ("perm", Some(first)) => permissions.extend(Words::new(&first.to_lowercase())?.list()?),
            (another, None) if !permissions.is_empty() => permissions.push(another.to_owned()),
            _ => return Err(format!("Invalid word '{name:.64}' in an ACL")),
        }
    }
    match (<[_; 1]>::try_from(on), <[_; 1]>::try_from(to)) {
        (Ok([on]), Ok([to])) if !permissions.is_empty() => Ok(Acl { to, on, permissions }),
        _ => Err("Invalid ACL; expected QUEUE=, TOPIC= or ADMIN, then USER= or GROUP=, then PERM="
            .to_owned()),
    }
}
