//! Calling every address at once, for commands that must tell what became of each.

use baton_client::admin::{Role, Status};
use baton_client::{Client, ClientBuilder, Reconnect, Refusal};

use crate::context::Context;
use crate::failure::{Failure, Outcome};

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
        let _ = other.client.close().await;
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
    let client = builder.reconnect(Reconnect::OFF).connect().await.map_err(failed)?;
    let status = client.admin().status().await.map_err(failed)?;
    Ok(Node { address, client, status })
}
