//! IBM's routes in the OpenAPI document.

use serde_json::{Value as Json, json};

use super::descriptor::{HEADERS, MESSAGE_ID};
use super::routes::{Action, ROUTES, VERSIONS};
use super::{CSRF_HEADER, PREFIX};
use crate::http::api::{object, reference};
use crate::http::call::JSON;

const TEXT: &str = "text/plain";

fn text() -> Json {
    json!({"type": "string"})
}

fn count() -> Json {
    json!({"type": "integer", "minimum": 0})
}

fn list(items: Json) -> Json {
    json!({"type": "array", "items": items})
}

pub fn paths() -> Json {
    let mut paths = json!({});
    for (method, path, name, action) in ROUTES {
        let path = path.replace("{*rest}", "{topic}/message");
        let (summary, query) = summary_and_query(action);
        let mut operation = json!({
            "operationId": format!("ibm_{name}"),
            "summary": summary,
            "tags": ["ibm"],
            "security": [{"password": []}, {"token": []}, {"cookie": []}, {"certificate": []}, {}],
            "parameters": parameters(action, &path, query),
            "responses": responses(action),
        });
        if let Some((media_type, schema)) = request_body(action) {
            let content = json!({media_type: {"schema": schema}});
            operation["requestBody"] = json!({"content": content, "required": true});
        }
        paths[format!("{PREFIX}/{{version}}/{path}")][method.word()] = operation;
    }
    paths
}

fn summary_and_query(action: Action) -> (&'static str, &'static str) {
    match action {
        Action::LogIn => ("Get a cookie that stands for a password", ""),
        Action::ShowLogin => ("Show the user", ""),
        Action::LogOut => ("End a cookie's login", ""),
        Action::Installation => ("Show the installation", "attributes"),
        Action::Manager => ("Show the queue manager", "attributes status"),
        Action::Mqsc => ("Run a command of MQSC", ""),
        Action::Put => ("Put a text message", ""),
        Action::Publish => ("Publish a text message", ""),
        Action::Browse => ("Show a message without consuming it", "messageId correlationId"),
        Action::Get => ("Consume one message", "messageId correlationId wait"),
        Action::List => ("List messages' identifiers", "messageId correlationId limit"),
    }
}

fn parameters(action: Action, path: &str, query: &str) -> Vec<Json> {
    let parameter = |name: &str, place: &str, schema: Json| {
        let required = place == "path" || name == CSRF_HEADER;
        json!({"name": name, "in": place, "required": required, "schema": schema})
    };
    let versions = json!({"type": "string", "enum": VERSIONS.map(|(word, _)| word)});
    let mut all = vec![parameter("version", "path", versions)];
    let in_path = path.split('/').filter_map(|it| it.strip_prefix('{')?.strip_suffix('}'));
    all.extend(in_path.map(|name| parameter(name, "path", text())));
    all.extend(query.split_whitespace().map(|name| {
        parameter(name, "query", if matches!(name, "wait" | "limit") { count() } else { text() })
    }));
    if matches!(action, Action::Put | Action::Publish) {
        all.extend(HEADERS.map(|name| parameter(name, "header", text())));
    }
    if !matches!(action, Action::LogIn | Action::ShowLogin | Action::Installation | Action::Manager)
    {
        all.push(parameter(CSRF_HEADER, "header", text()));
    }
    all
}

fn request_body(action: Action) -> Option<(&'static str, Json)> {
    match action {
        Action::LogIn => Some((JSON, object([("username", text()), ("password", text())]))),
        Action::Put | Action::Publish => Some((TEXT, text())),
        Action::Mqsc => {
            let fields = [
                ("type", json!({"type": "string", "enum": ["runCommand", "runCommandJSON"]})),
                ("command?", text()),
                ("qualifier?", text()),
                ("name?", text()),
                ("parameters?", json!({"type": "object"})),
                ("responseParameters?", list(text())),
            ];
            Some((JSON, object(fields)))
        }
        _ => None,
    }
}

fn responses(action: Action) -> Json {
    let in_json = |description: &str, schema: Json| json!({"description": description, "content": {JSON: {"schema": schema}}});
    let listing = |key, item| json!({"200": in_json("It", object([(key, list(item))]))});
    let headers =
        |names: &[&str]| Json::from_iter(names.iter().map(|it| (*it, json!({"schema": text()}))));
    let mut responses = match action {
        Action::LogIn | Action::LogOut => {
            json!({"204": {"description": "It is done", "headers": headers(&["Set-Cookie"])}})
        }
        Action::ShowLogin => listing("user", object([("name", text()), ("role", list(text()))])),
        Action::Installation => {
            listing("installation", object(["name", "platform", "version"].map(|it| (it, text()))))
        }
        Action::Manager => listing("qmgr", manager()),
        Action::Mqsc => json!({"200": in_json("Its outcome, which may be failure", outcome())}),
        Action::Put | Action::Publish => {
            json!({"201": {"description": "It is accepted", "headers": headers(&[MESSAGE_ID])}})
        }
        Action::Browse | Action::Get => json!({
            "200": {
                "description": "The message",
                "headers": headers(&HEADERS),
                "content": {TEXT: {"schema": text()}},
            },
            "204": {"description": "There is none"},
        }),
        Action::List => {
            let fields = ["messageId?", "correlationId?", "format"].map(|it| (it, text()));
            listing("messages", object(fields))
        }
    };
    for range in ["4XX", "503"] {
        responses[range] = in_json("It was refused", reference("IbmError"));
    }
    responses
}

fn manager() -> Json {
    let extended = [("installationName", text()), ("isDefaultQmgr", json!({"type": "boolean"}))];
    object([
        ("name", text()),
        ("state", json!({"type": "string", "enum": ["running", "runningAsStandby"]})),
        ("extended?", object(extended)),
        ("status?", object([("connectionCount", count())])),
    ])
}

fn outcome() -> Json {
    let response = object([
        ("completionCode", count()),
        ("reasonCode", count()),
        ("text?", list(text())),
        ("message?", list(text())),
        ("parameters?", json!({"type": "object"})),
    ]);
    object([
        ("commandResponse", list(response)),
        ("overallCompletionCode", count()),
        ("overallReasonCode", count()),
    ])
}

pub fn error_schema() -> Json {
    let texts = ["type", "msgId", "message", "explanation", "action"].map(|it| (it, text()));
    let codes = ["completionCode", "reasonCode"].map(|it| (it, count()));
    object([("error", list(object(texts.into_iter().chain(codes))))])
}
