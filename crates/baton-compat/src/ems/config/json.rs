//! The JSON form. TIBCO publishes no schema, so several spellings of a key are read, and a key that
//! is not understood is an error.

use baton_model::access::{self, Principal};
use baton_model::address::Kind;
use baton_model::units::parse_switch;
use serde_json::{Map, Value};

use super::Reader;
use super::json_lines::Lines;
use crate::Verdict;
use crate::ems::command::CERTIFIED_MESSAGING;
use crate::ems::definition::{Acl, Bridge, Definition, Noun, Object, Password, parse_kind};
use crate::ems::words::{Parsed, Property};

/// They describe the file, or the tool that manages it.
const ABOUT_THE_FILE: [&str; 4] = ["model_version", "displayName", "emsca", "locally_modified"];
/// No file that EMS wrote has confirmed the keys of these.
const UNCONFIRMED: [&str; 4] = ["acls", "bridges", "durables", "routes"];

pub fn read(reader: &mut Reader<'_>, text: &str) {
    let sections: Map<String, Value> = match serde_json::from_str(text) {
        Ok(sections) => sections,
        Err(error) => {
            reader.check(error.line(), Err(format!("Invalid JSON: {error}")));
            return;
        }
    };
    let lines = Lines::of(text);
    if let Some((line, key)) = lines.repeated {
        reader.check(line, Err(format!("Invalid JSON: the key '{key:.64}' is given twice")));
        return;
    }
    for (section, value) in sections {
        let line = lines.of_key(&section, "");
        if UNCONFIRMED.contains(&section.as_str()) && !is_blank(&value) {
            let text =
                "TIBCO publishes no schema for a section; compare what `show` gives with EMS";
            let at = reader.at(line);
            reader.report.note(Verdict::Differs, &at, &section, text);
        }
        let goes_on = match (section.as_str(), value) {
            (name, value) if ABOUT_THE_FILE.contains(&name) || is_blank(&value) => true,
            ("tibemsd", Value::Object(parameters)) => parameters
                .into_iter()
                .filter(|it| !ABOUT_THE_FILE.contains(&it.0.as_str()))
                .all(|(key, value)| {
                    let (line, mut flat) = (lines.of_key(&section, &key), Vec::new());
                    flatten(&key, &value, &mut flat);
                    flat.into_iter().for_each(|it| reader.add(line, Definition::Server(it)));
                    reader.check(line, Ok(()))
                }),
            (_, Value::Array(items)) => items.into_iter().enumerate().all(|(index, item)| {
                let line = lines.of_object(&section, index);
                let found = Fields::of(item).and_then(|fields| definitions(&section, fields));
                let outcome = found.map(|all| all.into_iter().for_each(|it| reader.add(line, it)));
                reader.check(line, outcome)
            }),
            (name, _)
                if Noun::find_plural(name).is_some() || ["tibemsd", "acls"].contains(&name) =>
            {
                reader.check(line, Err(format!("Invalid JSON: '{name}' has the wrong type")))
            }
            (name, _) => {
                let at = reader.at(line);
                reader.report.note(
                    Verdict::Unsupported,
                    &at,
                    name,
                    "a section that is not known is not read",
                );
                true
            }
        };
        if !goes_on {
            break;
        }
    }
}

fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.values().all(is_blank),
        _ => false,
    }
}

fn text_of(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// A list's item is text, or an object around it.
fn item_text(item: &Value) -> Option<String> {
    let inner = item.as_object().map_or(Some(item), |fields| {
        let named = fields.get("name").or(fields.get("url"));
        named.or_else(|| fields.values().find(|value| value.is_string()))
    });
    inner.filter(|value| !is_blank(value)).map(text_of)
}

/// As the `.conf` files would have it.
fn flatten(key: &str, value: &Value, flat: &mut Vec<Property>) {
    match value {
        _ if is_blank(value) => {}
        Value::Object(fields) => {
            let prefix = if key == "ft_ssl" { "ft_" } else { "" };
            fields.iter().for_each(|(key, value)| flatten(&format!("{prefix}{key}"), value, flat));
        }
        Value::Array(items) => {
            let key =
                if key == "primary_listens" { "listen" } else { key.trim_end_matches("_list") };
            flat.extend(items.iter().filter_map(item_text).map(|text| Property::new(key, text)));
        }
        _ => flat.push(Property::new(key, text_of(value))),
    }
}

/// An object's keys that have not been taken yet.
struct Fields(Map<String, Value>);

impl Fields {
    fn of(value: Value) -> Parsed<Self> {
        match value {
            Value::Object(fields) if fields.len() <= super::MAX_PROPERTIES => {
                Ok(Self(fields.into_iter().filter(|(_, value)| !is_blank(value)).collect()))
            }
            _ => Err(format!(
                "Invalid JSON: expected an object, of at most {} keys",
                super::MAX_PROPERTIES
            )),
        }
    }

    fn take(&mut self, keys: &[&str]) -> Option<Value> {
        keys.iter().find_map(|key| self.0.remove(*key))
    }

    fn text(&mut self, keys: &[&str]) -> Option<String> {
        self.take(keys).as_ref().map(text_of)
    }

    fn needed(&mut self, keys: &[&str]) -> Parsed<String> {
        self.text(keys).ok_or_else(|| format!("The key '{}' is missing", keys[0]))
    }

    fn list(&mut self, keys: &[&str]) -> Vec<Value> {
        match self.take(keys) {
            Some(Value::Array(items)) => items,
            other => other.into_iter().collect(),
        }
    }

    fn names(&mut self, keys: &[&str]) -> Vec<String> {
        self.list(keys).iter().filter_map(item_text).collect()
    }

    fn kind(&mut self, keys: &[&str]) -> Parsed<Kind> {
        parse_kind(&self.needed(keys)?)
    }

    fn properties(self) -> Vec<Property> {
        let mut flat = Vec::new();
        self.0.iter().for_each(|(key, value)| flatten(key, value, &mut flat));
        flat
    }

    fn end(self) -> Parsed<()> {
        self.0.keys().next().map_or(Ok(()), |key| Err(format!("Invalid key '{key:.64}'")))
    }
}

fn definitions(section: &str, mut fields: Fields) -> Parsed<Vec<Definition>> {
    let found = match (section, Noun::find_plural(section)) {
        ("acls", _) => return acl(fields),
        ("tibrvcm", _) => return Err(CERTIFIED_MESSAGING.to_owned()),
        (_, Some(Noun::Bridge)) => bridges(&mut fields)?,
        (_, Some(Noun::Durable)) => {
            let topic = fields.needed(&["topic", "topic_name"])?;
            let name = fields.needed(&["name", "durable_name"])?;
            let mut properties = fields.properties();
            properties.retain(|it| it.text() != "false" || it.is("clientid") || it.is("selector"));
            return Ok(vec![Definition::Durable {
                topic,
                durable: Object { noun: Noun::Durable, name, properties },
            }]);
        }
        (_, Some(Noun::User)) => {
            let (name, description) = (fields.needed(&["name"])?, fields.text(&["description"]));
            let password =
                fields.take(&["password"]).map_or(Password::Empty, |_| Password::ServerWritten);
            vec![Definition::User { name, description: description.unwrap_or_default(), password }]
        }
        (_, Some(Noun::Group)) => {
            let (name, users) = (fields.needed(&["name"])?, fields.names(&["members"]));
            let description = fields.text(&["description"]).unwrap_or_default();
            vec![
                Definition::Group { name: name.clone(), description },
                Definition::Members { group: name, users },
            ]
        }
        (_, Some(Noun::JndiName | Noun::Connection) | None) => {
            return Err(format!("Invalid section '{section:.64}'"));
        }
        (_, Some(noun)) => return object(noun, fields),
    };
    fields.end().map(|()| found)
}

fn object(noun: Noun, mut fields: Fields) -> Parsed<Vec<Definition>> {
    let (name, mut listed) = (fields.needed(&["name"])?, Vec::new());
    let aliases = fields.names(&["jndinames", "jndi_names"]);
    for keys in [["import", "import_transports"], ["export", "export_transports"]] {
        let names = fields.names(&keys);
        listed.extend((!names.is_empty()).then(|| Property::new(keys[0], names.join(","))));
    }
    for filter in fields.list(&["selectors"]) {
        let mut filter = Fields::of(filter)?;
        let direction = filter.needed(&["type", "direction"])?.to_ascii_lowercase();
        let key = match direction.trim_end_matches("_topic") {
            "incoming" | "in" => "incoming_topic",
            "outgoing" | "out" => "outgoing_topic",
            other => return Err(format!("Invalid selector type '{other:.64}'")),
        };
        listed.push(Property::new(key, filter.needed(&["topic", "topic_name", "name"])?));
        listed.push(Property::new("selector", filter.needed(&["selector"])?));
        filter.end()?;
    }
    let mut properties = fields.properties();
    if noun.kind().is_some() {
        properties.retain(|it| it.text() != "false");
    }
    properties.extend(listed);
    let of = if noun == Noun::Factory { Noun::JndiName } else { noun };
    let aliases = aliases.into_iter().filter(|alias| noun != Noun::Factory || *alias != name);
    let mut found: Vec<_> = aliases
        .map(|alias| Definition::JndiName { name: alias, noun: of, target: name.clone() })
        .collect();
    found.push(Definition::Object(Object { noun, name, properties }));
    Ok(found)
}

fn bridges(fields: &mut Fields) -> Parsed<Vec<Definition>> {
    let source = (
        fields.kind(&["source_type", "type"])?,
        fields.needed(&["source_name", "source", "name"])?,
    );
    let bridge = |target| {
        let mut fields = Fields::of(target)?;
        let kind = fields.kind(&["type", "to_type", "target_type"])?;
        let target = (kind, fields.needed(&["name", "to_name", "target_name"])?);
        let bridge =
            Bridge { source: source.clone(), target, selector: fields.text(&["selector"]) };
        fields.end().map(|()| Definition::Bridge(bridge))
    };
    match fields.list(&["targets"]) {
        none if none.is_empty() => Err("The key 'targets' is missing".to_owned()),
        targets => targets.into_iter().map(bridge).collect(),
    }
}

fn acl(mut fields: Fields) -> Parsed<Vec<Definition>> {
    let on = match fields.needed(&["type"])?.to_ascii_lowercase().as_str() {
        "admin" => access::Object::Manager,
        "queue" => access::Object::Queue(fields.needed(&["destination", "queue", "name"])?),
        "topic" => access::Object::Topic(fields.needed(&["destination", "topic", "name"])?),
        other => return Err(format!("Invalid ACL type '{other:.64}'")),
    };
    let to = match (fields.text(&["user"]), fields.text(&["group"])) {
        (Some(user), None) => Principal::User(user),
        (None, Some(group)) => Principal::Group(group),
        _ => return Err("An ACL needs either a 'user' or a 'group'".to_owned()),
    };
    let mut permissions = Vec::new();
    for property in fields.properties() {
        let is_given = parse_switch(property.text());
        if is_given.map_err(|why| format!("Invalid permission '{:.64}': {why}", property.name))? {
            permissions
                .push(property.key().replace('_', "-").replace("use-durable", "use_durable"));
        }
    }
    Ok(Vec::from_iter((!permissions.is_empty()).then_some(Definition::Acl(Acl {
        to,
        on,
        permissions,
    }))))
}
