//! One command of MQSC or of `tibemsadmin`, answered in text as its own shell would.

use axum::http::StatusCode;
use baton_compat::ems::{Dialogue, Ending, OneManager, Options, Shell};
use baton_compat::{Report, mqsc};
use baton_model::limits::CHUNK_BYTES;
use serde::Deserialize;
use serde_json::json;

use crate::http::call::Call;
use crate::http::failure::{Answer, Failure, json_answer};
use crate::http::scripting::interpret;
use crate::http::session::Session;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Mqsc {
    text: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Ems {
    text: String,
    #[serde(default)]
    confirmed: bool,
}

/// The request's word stands in for the user's.
struct Consent {
    is_given: bool,
    was_lacking: bool,
}

impl Dialogue for Consent {
    fn confirm(&mut self) -> bool {
        self.was_lacking = !self.is_given;
        self.is_given
    }

    fn ask(&mut self, _: &str, _: bool) -> Option<String> {
        None
    }
}

pub async fn mqsc(session: Session, call: &Call) -> Answer {
    let Mqsc { text } = call.required_json(CHUNK_BYTES).await?;
    let answer = interpret(session, move |manager| mqsc::run_command(manager, &text)).await?;
    let output = String::from_iter(answer.blocks.iter().map(|block| format!("{block}\n")));
    reply(call, &output, answer.refusal.is_some(), false)
}

pub async fn ems(session: Session, call: &Call) -> Answer {
    let Ems { text, confirmed } = call.required_json(CHUNK_BYTES).await?;
    if text.trim_end().contains('\n') {
        return Err(Failure::bad("`text` is one command, on one line"));
    }
    let running = interpret(session, move |manager| {
        let (mut output, mut report) = (Vec::new(), Report::default());
        let mut consent = Consent { is_given: confirmed, was_lacking: false };
        let ending =
            Shell::new(&mut OneManager(manager), Options::default(), &mut output, &mut report)
                .typed(text.trim_end(), &mut consent);
        (output, !matches!(ending, Ok(Ending::Done)), consent.was_lacking)
    });
    let (output, failed, needs_confirmation) = running.await?;
    reply(call, &String::from_utf8_lossy(&output), failed, needs_confirmation)
}

fn reply(call: &Call, output: &str, failed: bool, needs_confirmation: bool) -> Answer {
    let all = json!({"output": output, "failed": failed, "needs_confirmation": needs_confirmation});
    // Only a display has an answer that is long enough to be refused.
    call.visit.hold(json_answer(StatusCode::OK, &all))
}
