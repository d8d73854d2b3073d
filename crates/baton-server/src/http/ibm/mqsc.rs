//! The `mqsc` action.

use axum::http::StatusCode;
use baton_compat::mqsc::{Action, run_command};
use baton_model::limits::CHUNK_BYTES;
use baton_model::{ReasonCode, Refusal};
use tokio::runtime::Handle;
use tokio::sync::Semaphore;

use super::enter_with_csrf_header;
use crate::http::call::Call;
use crate::http::failure::{Answer, Failure, json_answer};

/// Each command has a thread while it runs.
static THREADS: Semaphore = Semaphore::const_new(8);

pub async fn run(call: Call) -> Answer {
    let mut session = enter_with_csrf_header(&call).await?;
    call.query(&[])?;
    let action: Action = call.required_json(CHUNK_BYTES).await?;
    let text = action.to_mqsc().map_err(Failure::bad)?;
    session.require_active()?;
    let (thread, runtime) = (THREADS.acquire().await, Handle::current());
    // It goes on without its client, since one command may take several steps.
    let running = tokio::task::spawn_blocking(move || {
        let mut manager = |request| runtime.block_on(session.ask(request));
        let answer = run_command(&mut manager, &text);
        drop(thread);
        action.reply(&answer)
    });
    let cut_short = |_| Refusal::new(ReasonCode::Q_MGR_STOPPING, "", "the command was cut short");
    // Only a display has an answer that is long enough to be refused.
    call.visit.hold(json_answer(StatusCode::OK, &running.await.map_err(cut_short)?))
}
