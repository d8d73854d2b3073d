//! The schemas of what admin commands answer. A test compares them with `AdminReply`.

use baton_model::QueueAttributes;
use baton_model::admin::Histogram;
use serde_json::{Value as Json, json};

use super::fields::{object, or_null, reference};

/// A field is `name:type`, or only `name` for a count. A type is `text`, `flag`, `count`, words with
/// `|` between them, a schema's name, `[type]`, `{type}` for a map, `(type,type)` for a pair, or
/// `type?` if it may be null.
#[rustfmt::skip]
const REPLIES: &[(&str, &str)] = &[
    ("Status", "name:text version:text role:active|standby state:running|quiescing epoch uptime_ms \
        queues messages connections units_of_work disk_full:flag cache_bytes syncs \
        unreported_refusals"),
    ("Manager", ""),
    ("Definitions", "manager:text dev:flag replicated:flag commands:[Command]"),
    ("Queue", "name:text type:local|alias|remote|model temporary:flag dynamic:flag depth bytes held \
        awaiting_redelivery uncommitted_puts input_handles output_handles enqueued dequeued expired \
        purged dead_lettered discarded duplicates prefetch:count? inherited:[text] holder:count? \
        halts:[Halt] created_at:count? altered_at:count?"),
    ("Halt", "group:text? message_id:text? sequence deliveries last_consumer:text age_ms"),
    ("Purged", "purged"),
    ("Token", "queue:text is_token_queue:flag tokens workers:[Worker]"),
    ("Worker", "connection state:holding|holding_idle|waiting|away since_ms control_address:text?"),
    ("Topic", "name:text defined:flag subscriptions attributes:{text} inherited:[text]"),
    ("Subscription", "name:text? client_id:text? topic:text selector:text? durable:flag shared:flag \
        no_local:flag fault_tolerant:flag consumers depth queue:text"),
    ("Bridge", "source:text target:text selector:text?"),
    ("Store", "name:text state:ready|full|unavailable trouble:text? messages bytes moving_out \
        disk_bytes"),
    ("Connection", "id age_ms consuming:[text] unacknowledged units_of_work:[Unit]"),
    ("Login", "user:text source:text? groups:[text] tls:flag subject:text? common_name:text?"),
    ("Unit", "age_ms gets puts queues:[text] idle:flag"),
    ("Transaction", "xid:Xid state:active|prepared|committed|rolled_back user:text client_id:text \
        age_ms gets puts queues:[text]"),
    ("Replicas", "node active:count? term generation format trouble:text? members:[Replica]"),
    ("Replica", "node address:text client_address:text? duty:voter|recovery \
        state:active|standby|joining|damaged|superseded|unreachable lag:Lag? silent_ms:count? \
        release:text? newest_format:count?"),
    ("Lag", "messages ms"),
    ("Promoted", "generation heard_at:count? lag:Lag"),
    ("Rejoined", "file:text messages"),
    ("User", "name:text description:text has_password:flag subject:text? enabled:flag groups:[text] \
        connections"),
    ("Group", "name:text description:text members:[text]"),
    ("Decision", "allowed:flag rule:text command:text?"),
    ("Channel", "name:text connections description:text max_connections require_tls:flag user:text? \
        map_anonymous:flag stopped:flag rules:[Rule]"),
    ("Gateway", "name:text type:sender|receiver|multicast|route|amqp|tibrv \
        state:inactive|connecting|running|retrying|stopped since problem:Problem? partner:text? \
        backlog sequence:count? in_doubt:count? counts:{count} reaches:[Reach] attributes:{text}"),
    ("Reach", "server:text path:[text] interests:[Interest]"),
    ("Interest", "topic:text selector:text? durable:flag"),
    ("Pinged", "manager:text round_trip_us"),
    ("EntryState", "name:text running:flag pid:count? address:text? since problem:Problem?"),
    ("Problem", "code object:text cause:text remedy:text"),
    ("Handled", "done left:[(text,Problem)]"),
    ("TraceStep", "at step:text queue:text connection:count? user:text detail:text"),
    ("LogLevel", "log_level:text"),
    ("Figures", "at status:Status enqueued dequeued latency:Histogram max_connections failed_logins \
        oldest_unit:OldestUnit? refusals:[RefusalFigures] queues:[QueueFigures] \
        topics:[TopicFigures] channels:[ChannelFigures] gateways:[GatewayFigures] \
        stores:[StoreFigures] host:HostFigures? group:Replicas?"),
    ("Histogram", "counts:[count] sum_us"),
    ("OldestUnit", "connection client_id:text age_ms"),
    ("RefusalFigures", "code count recent:[RecentRefusal]"),
    ("RecentRefusal", "at count refusal:Problem user:text address:text is_login:flag \
        lacked:(text,text)?"),
    ("QueueFigures", "name:text purpose:plain|ordered|token|dead_letter|transmission|subscription|events \
        topic:text? subscription:text? depth bytes max_depth max_bytes held enqueued dequeued \
        backouts expired dead_lettered consumers producers oldest_ms:count? halts holder:count? \
        waiters latency:Histogram?"),
    ("TopicFigures", "name:text published subscriptions"),
    ("ChannelFigures", "name:text connections stopped:flag"),
    ("GatewayFigures", "family:channel|route|transport status:Gateway"),
    ("StoreFigures", "name:text state:ready|full|unavailable trouble:text? messages bytes disk_bytes \
        syncs:Histogram writing_ms"),
    ("HostFigures", "cores cpu_ms:count? resident_bytes:count? memory_bytes:count? open_files:count? \
        max_open_files:count? disk_bytes:count? disk_free_bytes:count? \
        certificates:[CertificateFigures]"),
    ("CertificateFigures", "subject:text expires_at"),
    ("Alerts", "alerts:[Alert] silences:[Silence] receivers:[Receiver]"),
    ("Alert", "rule:text object:text severity:info|warning|critical summary:text remedy:text since \
        pending:flag acknowledged_by:text? escalated:flag silenced_until:count?"),
    ("Silence", "rule:text object:text until by:text"),
    ("Receiver", "name:text sent dropped problem:text?"),
    ("DeadLetters", "complete:flag groups:[DeadLetterGroup]"),
    ("DeadLetterGroup", "reason:text? source:text? count detail:text meaning:text remedy:text"),
    ("Output", "output:text failed:flag needs_confirmation:flag"),
    ("Whoami", "user:text manager:text administrator:flag dev:flag by_cookie:flag"),
];
const PEER: &str = "user:text client_id:text address:text product:text fault_tolerant:flag channel:text login:Login";

pub fn schemas() -> impl Iterator<Item = (&'static str, Json)> {
    REPLIES.iter().map(|&(name, written)| {
        let mut schema = object(fields(written));
        match name {
            "Connection" | "Worker" => schema = object(fields(written).chain(fields(PEER))),
            "Queue" => add_queue_attributes(&mut schema),
            "Histogram" => {
                let buckets = json!(Histogram::default().counts.len());
                schema["properties"]["counts"]["minItems"] = buckets.clone();
                schema["properties"]["counts"]["maxItems"] = buckets;
            }
            // Their attributes are among their fields.
            "Manager" | "Store" => schema["additionalProperties"] = of("text"),
            _ => {}
        }
        (name, schema)
    })
}

fn fields(written: &str) -> impl Iterator<Item = (&str, Json)> {
    let each = written.split_whitespace().map(|it| it.split_once(':').unwrap_or((it, "count")));
    each.map(|(name, kind)| (name, of(kind)))
}

fn of(kind: &str) -> Json {
    let inner = || of(&kind[1..kind.len() - 1]);
    match kind {
        "text" => json!({"type": "string"}),
        "flag" => json!({"type": "boolean"}),
        "count" => json!({"type": "integer", "minimum": 0}),
        _ if kind.ends_with('?') => or_null(of(kind.trim_end_matches('?'))),
        _ if kind.starts_with('[') => json!({"type": "array", "items": inner()}),
        _ if kind.starts_with('{') => json!({"type": "object", "additionalProperties": inner()}),
        _ if kind.starts_with('(') => {
            let both = Json::from_iter(kind[1..kind.len() - 1].split(',').map(of));
            json!({"type": "array", "prefixItems": both, "minItems": 2, "maxItems": 2})
        }
        _ if kind.contains('|') => {
            json!({"type": "string", "enum": Vec::from_iter(kind.split('|'))})
        }
        name => reference(name),
    }
}

/// Those that are not written out have the type of their default.
fn add_queue_attributes(schema: &mut Json) {
    let defaults = json!(QueueAttributes::default());
    for (name, default) in defaults.as_object().into_iter().flatten() {
        if schema["properties"].get(name).is_some() {
            continue;
        }
        schema["properties"][name] = of(match default {
            Json::Bool(_) => "flag",
            Json::Number(_) => "count",
            Json::Array(_) => "[text]",
            Json::Null => "text?",
            _ => "text",
        });
        schema["properties"][name]["default"] = default.clone();
        schema["required"].as_array_mut().expect("an object has it").push(name.as_str().into());
    }
}

#[cfg(test)]
mod tests {
    use baton_model::admin::AdminReply;

    use super::super::openapi::document;
    use super::*;

    /// Successive turns give each of a choice's words, and null where that is allowed.
    fn example(all: &Json, schema: &Json, turn: usize) -> Json {
        let pick = |key: &str| schema[key].as_array().map(|it| &it[turn % it.len()]);
        if let Some(name) = schema["$ref"].as_str().and_then(|it| it.rsplit('/').next()) {
            return match name {
                "Command" => json!({"command": "status"}),
                _ => example(all, &all[name], turn),
            };
        } else if let Some(choice) = pick("anyOf").or(pick("oneOf")) {
            return example(all, choice, turn);
        } else if let Some(value) = pick("enum").or(pick("examples")) {
            return value.clone();
        }
        match schema["type"].as_str().expect("it has one type") {
            "object" => (schema["properties"].as_object().into_iter().flatten())
                .map(|(name, schema)| (name, example(all, schema, turn)))
                .collect(),
            "array" => (0..schema["minItems"].as_u64().unwrap_or(1) as usize)
                .map(|at| schema["prefixItems"].get(at).unwrap_or(&schema["items"]))
                .map(|item| example(all, item, turn))
                .collect(),
            "string" => schema.get("default").cloned().unwrap_or(json!("x")),
            "integer" => json!(1),
            "boolean" => json!(true),
            _ => Json::Null,
        }
    }

    #[test]
    fn what_fits_a_schema_is_a_reply_with_just_those_fields() {
        let all = &document()["components"]["schemas"];
        let replies = "status:Status manager:Manager definitions:Definitions queue:Queue token:Token \
            topic:Topic subscriptions:[Subscription] bridges:[Bridge] store:Store \
            connections:[Connection] transactions:[Transaction] group:Replicas promoted:Promoted \
            rejoined:Rejoined user:User members:Group grant:Grant decision:Decision channel:Channel \
            gateway:Gateway pinged:Pinged entry:Entry states:[EntryState] figures:Figures \
            alerts:Alerts trace:[TraceStep] handled:Handled";
        for (variant, schema) in fields(replies) {
            for turn in 0..14 {
                let written = json!({variant: example(all, &schema, turn)});
                let reply: AdminReply = serde_json::from_str(&written.to_string())
                    .unwrap_or_else(|why| panic!("{written}: {why}"));
                assert_eq!(json!(reply), written);
            }
        }
    }
}
