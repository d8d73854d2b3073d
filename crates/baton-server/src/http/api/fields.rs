//! The types of the routes' fields.

use baton_model::admin::EntryKind;
use baton_model::replica::NodeNumber;
use serde_json::{Value as Json, json};

use super::messages::MAX_CUT_BYTES;
use crate::http::Failure;
use crate::http::call::number;
use crate::http::messaging::{MAX_BROWSED, MAX_WAIT_MS};

pub struct Field {
    pub name: &'static str,
    /// With a `?` if it is optional.
    pub written: &'static str,
    shape: Shape,
}

enum Shape {
    Text,
    Flag,
    /// From 0 to this.
    Number(u64),
    Choice(&'static [&'static str]),
    /// One of the document's schemas, and a list of such.
    Named(&'static str),
    List(&'static str),
}

pub fn reference(name: &str) -> Json {
    json!({"$ref": format!("#/components/schemas/{name}")})
}

impl Field {
    /// With few exceptions, a name has the same type in every route.
    pub fn of(route: &str, written: &'static str) -> Self {
        let name = written.trim_end_matches('?');
        let shape = match name {
            "to" if route == "messages_move" => Shape::Text,
            "rule" if route.starts_with("alert_") => Shape::Text,
            "latency" | "confirmed" | "topics" => Shape::Flag,
            "immediate" | "purge" | "force" | "no_local" | "shared" => Shape::Flag,
            "timeout_ms" | "duration_ms" | "id" | "sequence" => Shape::Number(u64::MAX),
            "number" => Shape::Number(u32::MAX.into()),
            "node" => Shape::Number(NodeNumber::MAX.into()),
            "limit" => Shape::Number(MAX_BROWSED),
            "body_bytes" => Shape::Number(MAX_CUT_BYTES),
            "wait_ms" => Shape::Number(MAX_WAIT_MS),
            "action" if route == "queue_resume" => Shape::Choice(&["retry", "dead_letter"]),
            "action" => Shape::Choice(&["commit", "backout"]),
            "duty" => Shape::Choice(&["voter", "recovery"]),
            "family" => Shape::Choice(&["channel", "route", "transport"]),
            "attributes" => Shape::Named("Attributes"),
            "entry" => Shape::Named("Entry"),
            "grant" => Shape::Named("Grant"),
            "kind" => Shape::Named("EntryKind"),
            "on" => Shape::Named("Object"),
            "right" => Shape::Named("Right"),
            "rule" => Shape::Named("Rule"),
            "xid" => Shape::Named("Xid"),
            "commands" => Shape::List("Command"),
            "groups" | "positions" => Shape::List("Name"),
            "rules" => Shape::List("Rule"),
            "to" => Shape::List("Node"),
            _ => Shape::Text,
        };
        Self { name, written, shape }
    }

    /// From the text of a path or a query.
    pub fn read(&self, text: &str) -> Result<Json, Failure> {
        Ok(match (&self.shape, text) {
            (Shape::Flag, "true" | "") => true.into(),
            (Shape::Flag, "false") => false.into(),
            (Shape::Flag, _) => {
                return Err(Failure::bad(format!("`{}` is true or false", self.name)));
            }
            (Shape::Number(most), _) => number(self.name, text, *most)?.into(),
            _ => text.into(),
        })
    }

    /// For a value in a body. The reader of commands would not say which field is wrong.
    pub fn check(&self, value: &Json) -> Result<(), Failure> {
        let expected = match self.shape {
            _ if value.is_null() && self.is_nullable() => return Ok(()),
            Shape::Number(most) => return number(self.name, &value.to_string(), most).map(drop),
            Shape::Text | Shape::Choice(_) if !value.is_string() => "a string",
            Shape::Flag if !value.is_boolean() => "true or false",
            Shape::List(_) if !value.is_array() => "an array",
            Shape::Named("Attributes") if !value.is_object() => "an object",
            _ => return Ok(()),
        };
        Err(Failure::bad(format!("`{}` is {expected}", self.name)))
    }

    fn is_nullable(&self) -> bool {
        self.name != self.written && matches!(self.shape, Shape::Text | Shape::Number(_))
    }

    /// As an entry of [`object`].
    pub fn in_body(&self) -> (&'static str, Json) {
        (self.written, if self.is_nullable() { or_null(self.schema()) } else { self.schema() })
    }

    pub fn schema(&self) -> Json {
        match self.shape {
            Shape::Text => json!({"type": "string"}),
            Shape::Flag => json!({"type": "boolean"}),
            Shape::Number(most) => json!({"type": "integer", "minimum": 0, "maximum": most}),
            Shape::Choice(words) => json!({"type": "string", "enum": words}),
            Shape::Named(name) => reference(name),
            Shape::List(name) => json!({"type": "array", "items": reference(name)}),
        }
    }
}

pub fn or_null(schema: Json) -> Json {
    json!({"anyOf": [schema, {"type": "null"}]})
}

/// An object with just these fields, of which those that end in `?` are optional.
pub fn object<'a>(fields: impl IntoIterator<Item = (&'a str, Json)>) -> Json {
    let (mut properties, mut required) = (serde_json::Map::new(), Vec::new());
    for (written, schema) in fields {
        let name = written.trim_end_matches('?');
        required.extend((name == written).then_some(name));
        properties.insert(name.to_owned(), schema);
    }
    json!({
        "type": "object",
        "properties": properties,
        "required": required,
        "additionalProperties": false,
    })
}

/// The schemas that fields name, but for `Command`.
pub fn schemas() -> [(&'static str, Json); 10] {
    use baton_model::access::Object::{Manager, Queue, Topic};
    let text = || json!({"type": "string"});
    let named = |key| object([(key, text())]);
    let objects = [Manager, Queue(String::new()), Topic(String::new())];
    let rights = objects.iter().fold(objects[0].rights(), |all, on| all.with(on.rights()));
    let action = json!({"oneOf": [{"enum": ["allow", "block"]}, named("map")]});
    let conditions = ["address?", "user?", "subject?"].map(|name| (name, or_null(text())));
    let attribute = json!({"type": ["string", "integer", "boolean"]});
    let grant = [
        ("to", json!({"oneOf": [named("user"), named("group")]})),
        ("on", reference("Object")),
        ("rights", json!({"type": "array", "items": reference("Right")})),
    ];
    let entry = [
        ("kind", reference("EntryKind")),
        ("name", text()),
        ("attributes", reference("Attributes")),
    ];
    [
        ("Attributes", json!({"type": "object", "additionalProperties": attribute})),
        ("Entry", object(entry)),
        ("EntryKind", json!({"type": "string", "enum": EntryKind::ALL})),
        ("Grant", object(grant)),
        ("Name", text()),
        ("Node", Field::of("", "node").schema()),
        ("Object", json!({"oneOf": [{"enum": ["manager"]}, named("queue"), named("topic")]})),
        ("Right", json!({"type": "string", "enum": rights})),
        ("Rule", object([("action", action)].into_iter().chain(conditions))),
        (
            "Xid",
            json!({
                "type": "string",
                "pattern": "^-?[0-9]{1,10}:([0-9a-fA-F]{2}){1,64}:([0-9a-fA-F]{2}){0,64}$",
                "examples": ["1:01:02"],
            }),
        ),
    ]
}
