//! Calling every address at once, for commands that must tell what became of each.

use std::time::Duration;

use baton_client::admin::{Role, Status};
use baton_client::{Client, ClientBuilder, ReasonCode, Reconnect, Refusal};
use tokio::time::{Instant, timeout, timeout_at};

use crate::context::Context;
use crate::failure::{Failure, Outcome};

/// One node that lets us in and then hangs must not hide the others.
const ANSWER_TIME: Duration = Duration::from_secs(7);
const CLOSING_TIME: Duration = Duration::from_millis(250);

pub struct Node {
    pub address: String,
    pub client: Client,
    pub status: Status,
}

#[derive(Default)]
pub struct Roll {
    /// The active one, or else the first standby.
    pub best: Option<Node>,
    /// Each has the address as its object.
    pub absent: Vec<Refusal>,
}

pub async fn call(context: &Context) -> Outcome<Roll> {
    let calls = Vec::from_iter(context.nodes()?.into_iter().map(reach).map(tokio::spawn));
    let (mut present, mut absent) = (Vec::new(), Vec::new());
    for call in calls {
        match call.await.map_err(Failure::new)? {
            Ok(node) => present.push(node),
            Err(refusal) => absent.push(refusal),
        }
    }
    present.sort_by_key(|node| node.status.role != Role::Active);
    let mut present = present.into_iter();
    let best = present.next();
    for other in present {
        let _ = timeout(CLOSING_TIME, other.client.close()).await;
    }
    Ok(Roll { best, absent })
}

async fn reach(builder: ClientBuilder) -> Result<Node, Refusal> {
    let url = builder.url_without_login().unwrap_or_default();
    let address = url.split_once("://").map_or("", |(_, address)| address).to_owned();
    let failed = |error: baton_client::Error| Refusal {
        object: address.clone(),
        ..error.underlying().unwrap_or(&error).refusal().clone()
    };
    let late = |_| {
        let cause = format!("it let us in, but gave no answer within {ANSWER_TIME:?}");
        Refusal::new(ReasonCode::Q_MGR_NOT_AVAILABLE, &address, cause)
    };
    let deadline = Instant::now() + ANSWER_TIME;
    let client = builder.reconnect(Reconnect::OFF).connect().await.map_err(failed)?;
    let status = timeout_at(deadline, client.admin().status()).await;
    let status = status.map_err(late)?.map_err(failed)?;
    Ok(Node { address, client, status })
}
