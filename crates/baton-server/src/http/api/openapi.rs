//! The OpenAPI document, made from the routes each time that it is asked for.

use serde_json::{Value as Json, json};

use super::fields::{self, Field, object, reference};
use super::messages::BYTES;
use super::routes::{Action, ROUTES, Reply, Route};
use super::{PREFIX, message_json, replies};
use crate::http::call::JSON;
use crate::http::ibm;

pub fn document() -> Json {
    let mut paths = ibm::paths();
    for route in ROUTES {
        paths[format!("{PREFIX}{}", route.path)][route.method.word()] = operation(route);
    }
    let own = [("Command", any_command()), ("Error", error()), ("IbmError", ibm::error_schema())];
    let schemas = fields::schemas().into_iter().chain(replies::schemas());
    let schemas = schemas.chain(message_json::schemas()).chain(own);
    json!({
        "openapi": "3.1.0",
        "info": {
            "title": "Baton",
            "version": env!("CARGO_PKG_VERSION"),
            "description": "The header Baton-Channel picks a client channel.",
        },
        "paths": paths,
        "security": [{"password": []}, {"token": []}, {"certificate": []}, {}],
        "components": {
            "schemas": Json::from_iter(schemas),
            "responses": {"Refused": response("It was refused", reference("Error"))},
            "securitySchemes": {
                "password": {"type": "http", "scheme": "basic"},
                "token": {"type": "http", "scheme": "bearer", "bearerFormat": "JWT"},
                "certificate": {"type": "mutualTLS"},
                "cookie": {"type": "apiKey", "in": "cookie", "name": ibm::COOKIE},
            },
        },
    })
}

fn operation(route: &Route) -> Json {
    let parameter = |place, field: Field| {
        let required = field.name == field.written;
        json!({"name": field.name, "in": place, "required": required, "schema": field.schema()})
    };
    let in_query = route.fields().filter(|_| !route.method.has_body());
    let parameters = (route.path_fields().map(|field| parameter("path", field)))
        .chain(in_query.map(|field| parameter("query", field)));
    let mut operation = json!({
        "operationId": route.name,
        "summary": route.summary,
        "tags": [route.path.split('/').nth(1)],
        "parameters": Json::from_iter(parameters),
        "responses": responses(route.action),
    });
    if let Some(body) = request_body(route) {
        operation["requestBody"] = body;
    }
    operation
}

fn request_body(route: &Route) -> Option<Json> {
    let (content, required) = match route.action {
        Action::Put | Action::Publish => {
            let bytes = json!({"schema": {"type": "string", "format": "binary"}});
            (json!({JSON: {"schema": reference("NewMessage")}, BYTES: bytes}), true)
        }
        Action::AnyCommand => (json!({JSON: {"schema": reference("Command")}}), true),
        _ if route.method.has_body() && route.fields().next().is_some() => {
            let schema = object(route.fields().map(|field| field.in_body()));
            (json!({JSON: {"schema": schema}}), route.fields().any(|it| it.name == it.written))
        }
        _ => return None,
    };
    Some(json!({"content": content, "required": required}))
}

fn responses(action: Action) -> Json {
    let list = |items: Json| json!({"type": "array", "items": items});
    let done = json!({"description": "It is done"});
    let mut responses = match action {
        Action::Command(reply)
        | Action::Peek(reply)
        | Action::DeadLetters(reply)
        | Action::BriefFigures(reply)
        | Action::Mqsc(reply)
        | Action::Ems(reply)
        | Action::LogIn(reply)
        | Action::ShowLogin(reply)
        | Action::LogOut(reply) => match reply {
            Reply::Done => json!({"204": done}),
            Reply::One(name) => json!({"200": response("It", reference(name))}),
            Reply::List(name) => json!({"200": response("Those found", list(reference(name)))}),
        },
        Action::Describe => json!({"200": response("It", json!({"type": "object"}))}),
        Action::AnyCommand => {
            let either = json!({"type": ["object", "array"]});
            json!({"200": response("As its own route answers", either), "204": done})
        }
        Action::Put | Action::Publish => {
            let receipt = object([("message_id", json!({"type": "string"}))]);
            json!({"201": response("It is accepted, and durable if persistent", receipt)})
        }
        Action::Browse => json!({"200": response("In order", list(reference("BrowsedMessage")))}),
        Action::Get => json!({
            "200": response("The message", reference("Message")),
            "204": {"description": "None came in time"},
        }),
    };
    for range in ["4XX", "503"] {
        responses[range] = json!({"$ref": "#/components/responses/Refused"});
    }
    responses
}

fn response(description: &str, schema: Json) -> Json {
    json!({"description": description, "content": {JSON: {"schema": schema}}})
}

fn any_command() -> Json {
    let commands = ROUTES.iter().filter(|route| matches!(route.action, Action::Command(_)));
    let each = commands.map(|route| {
        let fields = route.path_fields().chain(route.fields()).map(|it| it.in_body());
        object([("command", json!({"const": route.name}))].into_iter().chain(fields))
    });
    json!({"anyOf": Json::from_iter(each)})
}

fn error() -> Json {
    let texts = ["name", "object", "cause", "remedy"].map(|it| (it, json!({"type": "string"})));
    object([("error", object([("code", json!({"type": "integer"}))].into_iter().chain(texts)))])
}
