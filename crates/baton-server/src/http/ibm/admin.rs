//! IBM's administrative routes.

use axum::http::StatusCode;
use baton_compat::rest::{Action, action_reply};
use baton_model::admin::{AdminReply, AdminRequest};
use baton_model::limits::CHUNK_BYTES;
use baton_model::{ReasonCode, Refusal};
use serde_json::json;
use tokio::runtime::Handle;
use tokio::sync::Semaphore;

use super::{enter, enter_with_csrf_header};
use crate::http::call::Call;
use crate::http::failure::{Answer, Failure, json_answer};

const INSTALLATION: &str = "Baton";
/// Each MQSC command has a thread while it runs.
static MQSC_THREADS: Semaphore = Semaphore::const_new(8);

pub async fn installation(call: Call) -> Answer {
    enter(&call).await?;
    call.query(&["attributes"])?;
    let own = json!({"name": INSTALLATION, "platform": "unix", "version": env!("CARGO_PKG_VERSION")});
    Ok(json_answer(StatusCode::OK, &json!({"installation": [own]})))
}

pub async fn manager(call: Call) -> Answer {
    let mut session = enter(&call).await?;
    let query = call.query(&["attributes", "status"])?;
    let state = if session.is_standby() { "runningAsStandby" } else { "running" };
    let mut own = json!({"name": session.shared().name, "state": state});
    if query.text("attributes")?.is_some() {
        own["extended"] = json!({"installationName": INSTALLATION, "isDefaultQmgr": true});
    }
    if query.text("status")?.is_some()
        && let AdminReply::Status(status) = session.ask(AdminRequest::Status).await?
    {
        own["status"] = json!({"connectionCount": status.connections});
    }
    Ok(json_answer(StatusCode::OK, &json!({"qmgr": [own]})))
}

pub async fn mqsc(call: Call) -> Answer {
    let mut session = enter_with_csrf_header(&call).await?;
    call.query(&[])?;
    let action: Action = call.required_json(CHUNK_BYTES).await?;
    let text = action.to_mqsc().map_err(Failure::bad)?;
    session.require_active()?;
    let (thread, runtime) = (MQSC_THREADS.acquire().await, Handle::current());
    // It goes on without its client, since one command may take several steps.
    let running = tokio::task::spawn_blocking(move || {
        let mut manager = |request| runtime.block_on(session.ask(request));
        let answer = baton_compat::mqsc::run_command(&mut manager, &text);
        drop(thread);
        action_reply(&action, &answer)
    });
    let cut_short = |_| Refusal::new(ReasonCode::Q_MGR_STOPPING, "", "the command was cut short");
    Ok(json_answer(StatusCode::OK, &running.await.map_err(cut_short)?))
}
