//! Preparing a unit of work, and settling it.

use std::pin::pin;

use baton_client::admin::{DeleteOptions, NO_ATTRIBUTES, StopMode};
use baton_client::{Client, ErrorKind, Message, ReasonCode, Vote, Wait, Xid};

use crate::fixtures::*;
use crate::proxy::Proxy;
use crate::support::Broker;

fn xid(name: &str) -> Xid {
    Xid::new(1, name.as_bytes(), b"").unwrap()
}

async fn forward_in(client: &Client, branch: &Xid) {
    let unit = client.begin().await.unwrap();
    let message = soon(unit.get("IN", Wait::Forever)).await.unwrap().unwrap();
    unit.put("OUT", message).await.unwrap();
    assert_eq!(unit.prepare(branch).await.unwrap(), Vote::Prepared);
}

#[tokio::test]
async fn prepared_branches_outlast_their_client_a_quiesce_and_a_crash() {
    let (mut broker, client) = broker_and_client().await;
    put_all(&client, "IN", ["a", "b", "c"]).await;
    let (a, b) = (xid("a"), xid("b"));
    forward_in(&client, &a).await;
    forward_in(&client, &b).await;
    client.admin().stop(StopMode::QuiesceWithin(10 * PATIENCE)).await.unwrap();
    assert!(broker.wait().success());
    broker.start();
    broker.kill_and_restart();

    let client = connect(&broker).await;
    let branches = client.branches();
    assert_eq!(branches.recover().await.unwrap(), [a.clone(), b.clone()]);
    assert_eq!(contents(&client, "IN").await, ["c"]);
    assert!(contents(&client, "OUT").await.is_empty());
    for queue in ["IN", "OUT"] {
        let anyway = DeleteOptions::new().purge(true).force(true);
        assert_eq!(code(client.admin().queue_delete(queue, anyway).await), 2042);
    }
    branches.rollback(&a).await.unwrap();
    branches.commit(&b).await.unwrap();
    assert_eq!(code(branches.commit(&b).await), ReasonCode::XA_UNKNOWN_BRANCH.0);
    let left = messages(&client, "IN").await;
    assert_eq!(left.iter().map(text).collect::<Vec<_>>(), ["a", "c"]);
    assert_eq!(left.iter().map(Message::delivery_count).collect::<Vec<_>>(), [1, 0]);
    assert_eq!(contents(&client, "OUT").await, ["b"]);
}

#[tokio::test]
async fn a_unit_that_cannot_be_prepared_is_backed_out() {
    let (_broker, client) = broker_and_client().await;
    let empty = client.begin().await.unwrap();
    assert_eq!(empty.prepare(&xid("a")).await.unwrap(), Vote::ReadOnly);
    put_all(&client, "IN", ["a"]).await;
    forward_in(&client, &xid("a")).await;

    let repeat = client.begin().await.unwrap();
    repeat.put("OUT", "repeat").await.unwrap();
    assert_eq!(code(repeat.prepare(&xid("a")).await), ReasonCode::XA_DUPLICATE_BRANCH.0);
    client.admin().queue_create("TINY", [("max_length", "1")]).await.unwrap();
    let refused = client.begin().await.unwrap();
    refused.put("OUT", "refused").await.unwrap();
    refused.put("TINY", "too long").await.unwrap();
    assert_eq!(code(refused.prepare(&xid("b")).await), 2003);

    client.branches().commit(&xid("a")).await.unwrap();
    assert_eq!(contents(&client, "OUT").await, ["a"]);
    eventually("no branch is left", async || {
        client.admin().transaction_list().await.unwrap().is_empty()
    })
    .await;
}

#[tokio::test]
async fn a_prepare_that_loses_its_connection_never_commits_and_says_if_it_is_in_doubt() {
    let (broker, direct) = broker_and_client().await;
    direct.admin().queue_create("OUT", NO_ATTRIBUTES).await.unwrap();
    let proxy = Proxy::to(&broker).await;
    let client = Client::connect(&proxy.url).await.unwrap();
    let (mut backed_out, mut in_doubt) = (0, 0);
    for passed in 0.. {
        let (unit, branch) = (soon(client.begin()).await.unwrap(), xid(&passed.to_string()));
        unit.put_checked("OUT", "message").await.unwrap();
        proxy.replies.lose_after(2 * passed);
        let mut preparing = pin!(unit.prepare(&branch));
        let has_lost = async || proxy.replies.has_lost_something();
        let vote = tokio::select! {
            vote = &mut preparing => vote,
            () = eventually("an answer is lost", has_lost) => {
                proxy.cut();
                soon(preparing).await
            }
        };
        let was_prepared = !direct.branches().recover().await.unwrap().is_empty();
        assert!(contents(&direct, "OUT").await.is_empty());
        match vote.map_err(|error| error.kind()) {
            Ok(vote) => {
                assert!(vote == Vote::Prepared && was_prepared);
                break;
            }
            Err(ErrorKind::OutcomeUnknown) => in_doubt += usize::from(was_prepared),
            Err(_) => {
                assert!(!was_prepared);
                backed_out += 1;
            }
        }
        if was_prepared {
            direct.branches().rollback(&branch).await.unwrap();
        }
    }
    assert!(backed_out > 0 && in_doubt > 0, "{backed_out} backed out, {in_doubt} in doubt");
}

#[tokio::test]
async fn malformed_requests_are_refused() {
    let (_broker, client) = broker_and_client().await;
    let requests = client.producer("$xa").await.unwrap();
    for (operation, xid, expected) in [
        ("", "1:00:", 2110),
        ("start", "1:00:", 2110),
        ("prepare", "1:0g:", 2046),
        ("recover", "", 2027),
    ] {
        let request = Message::text("").with_persistence(false);
        let request = request.with_property("operation", operation).with_property("xid", xid);
        assert_eq!(code(requests.put_checked(request).await), expected, "{operation}");
    }
}

#[tokio::test]
async fn another_queue_managers_ignorance_is_not_taken_for_a_settled_branch() {
    let (mut first, second) = (Broker::dev(), Broker::dev());
    let client = Client::connect(&format!("{},{}", first.url(), second.address)).await.unwrap();
    put_all(&client, "IN", ["a"]).await;
    forward_in(&client, &xid("a")).await;
    first.kill();
    while client.admin().status().await.is_err() {}
    let error = client.branches().commit(&xid("a")).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::OutcomeUnknown);
    assert!(error.to_string().contains("another queue manager"), "{error}");
}
