//! The `mqsc` action.

use axum::http::StatusCode;
use baton_compat::mqsc::{Action, run_command};
use baton_model::limits::CHUNK_BYTES;

use super::enter_with_csrf_header;
use crate::http::call::Call;
use crate::http::failure::{Answer, Failure, json_answer};
use crate::http::scripting::interpret;

pub async fn run(call: Call) -> Answer {
    let session = enter_with_csrf_header(&call).await?;
    call.query(&[])?;
    let action: Action = call.required_json(CHUNK_BYTES).await?;
    let text = action.to_mqsc().map_err(Failure::bad)?;
    let reply = interpret(session, move |manager| action.reply(&run_command(manager, &text)));
    // Only a display has an answer that is long enough to be refused.
    call.visit.hold(json_answer(StatusCode::OK, &reply.await?))
}
