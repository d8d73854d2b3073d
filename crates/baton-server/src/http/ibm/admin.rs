//! What IBM's administrative routes say of the installation and the queue manager.

use axum::http::StatusCode;
use baton_model::admin::{AdminReply, AdminRequest};
use serde_json::json;

use super::enter;
use crate::http::call::Call;
use crate::http::failure::{Answer, json_answer};

const INSTALLATION: &str = "Baton";

pub async fn installation(call: Call) -> Answer {
    enter(&call).await?;
    call.query(&["attributes"])?;
    let own =
        json!({"name": INSTALLATION, "platform": "unix", "version": env!("CARGO_PKG_VERSION")});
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
