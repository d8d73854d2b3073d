//! Logging what the engine has noticed, and the messages that it traces.

use std::fmt::Write;

use baton_engine::{Notice, TraceEvent, Traced};
use baton_model::refusal::Printable;

use super::fields::{body_start, jms_id, scan_head};
use crate::security::Audit;

const TRACED_BODY_BYTES: usize = 8 << 10;

pub fn log(notice: Notice, audit: Option<&Audit>) {
    match notice {
        Notice::Warning { id, text } => tracing::warn!(id, "{text}"),
        Notice::Traced(traced) => {
            tracing::info!(name: "BTN0111", "{}", Printable(&describe(&traced)))
        }
        Notice::Audit(record) => {
            record
                .log_line()
                .into_iter()
                .for_each(|line| tracing::warn!(name: "BTN0201", "{line}"));
            if let Some(audit) = audit {
                audit.record(*record);
            }
        }
    }
}

fn describe(traced: &Traced) -> String {
    let Traced { event, destination, sequence, connection, .. } = traced;
    let happened = match event {
        TraceEvent::Arrived => "arrived from",
        TraceEvent::Bridged => "was bridged from",
        TraceEvent::Delivered => "was delivered to",
        TraceEvent::Consumed => "was acknowledged by",
    };
    let mut line =
        format!("trace: {destination} message {sequence} {happened} connection {}", connection.0);
    if let Some((head, scan)) = traced.head.as_ref().and_then(|head| Some((head, scan_head(head)?)))
    {
        if let Some(id) = scan.message_id().and_then(|id| jms_id(id, "")) {
            let _ = write!(line, ", id {id:.256}");
        }
        if traced.with_body {
            let body = String::from_utf8_lossy(body_start(head, &scan, TRACED_BODY_BYTES));
            let _ = write!(line, ", body: {body}");
        }
    }
    line
}
