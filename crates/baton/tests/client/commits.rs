//! What becomes of a unit of work when its connection is cut before the commit.

use std::sync::Arc;

use baton_client::{Client, CommitOutcome, UnitOfWork, Wait};

use crate::fixtures::*;
use crate::proxy::Proxy;
use crate::support::Broker;

/// A unit that has moved one message from `IN` to `OUT`, through a proxy.
struct Scene {
    _broker: Broker,
    proxy: Arc<Proxy>,
    client: Client,
    observer: Client,
}

impl Scene {
    async fn new() -> (Self, UnitOfWork) {
        let (broker, observer) = broker_and_client().await;
        observer.put("IN", "order").await.unwrap();
        let proxy = Proxy::to(&broker).await;
        let client = Client::connect(&proxy.url).await.unwrap();
        let unit = client.begin().await.unwrap();
        let order = unit.get("IN", Wait::No).await.unwrap().unwrap();
        unit.put_checked("OUT", order).await.unwrap();
        (Self { _broker: broker, proxy, client, observer }, unit)
    }

    async fn backed_out(&self) {
        eventually("it is backed out", async || show(&self.observer, "IN").await.held == 0).await;
        assert_eq!(contents(&self.observer, "IN").await, ["order"]);
        assert!(contents(&self.observer, "OUT").await.is_empty());
    }
}

#[tokio::test]
async fn cut_before_the_commit_it_is_backed_out_and_never_spans_connections() {
    let (scene, unit) = Scene::new().await;
    let waiting = started(unit.get("EMPTY", Wait::Forever));
    scene.proxy.cut();
    assert_eq!(code(soon(waiting).await), 2003);
    soon(scene.client.connected()).await.unwrap();
    assert_eq!(code(unit.put("OUT", "more").await), 2003);
    assert_eq!(code(unit.get("IN", Wait::No).await), 2003);
    let CommitOutcome::BackedOut(error) = unit.commit().await else { panic!() };
    assert_eq!(error.underlying().unwrap().reason_code().0, 2009);
    scene.backed_out().await;
    put_all(&scene.client, "OUT", ["the next unit works"]).await;
}

#[tokio::test]
async fn a_commit_that_never_left_the_process_is_backed_out() {
    let (scene, unit) = Scene::new().await;
    scene.proxy.requests.lose();
    // The commit waits behind a put whose queue the broker never opens.
    unit.put("UNOPENED", "stuck").await.unwrap();
    let commit = unit.commit();
    scene.proxy.cut();
    assert!(matches!(soon(commit).await, CommitOutcome::BackedOut(_)));
    scene.backed_out().await;
}

#[tokio::test]
async fn a_delivery_from_a_lost_connection_cannot_be_acknowledged() {
    let (scene, unit) = Scene::new().await;
    unit.backout().await;
    let consumer = scene.client.consumer("IN").await.unwrap();
    let stale = consumer.next().await.unwrap();
    scene.proxy.cut();
    let fresh = soon(consumer.next()).await.unwrap();
    assert_eq!(code(stale.ack_confirmed().await), 2009);
    assert_eq!(fresh.delivery_count(), 2);
    fresh.ack_confirmed().await.unwrap();
}
