//! Units of work on a connection that holds.

use std::sync::Arc;
use std::time::Duration;

use baton_client::{Client, CommitOutcome, ConsumerOptions, ErrorKind, ReasonCode, Wait};
use tokio::sync::oneshot;

use crate::fixtures::*;
use crate::proxy::Proxy;
use crate::support::Broker;

#[tokio::test]
async fn a_commit_applies_every_get_and_put_together() {
    let (_broker, client) = broker_and_client().await;
    client.put("IN", "order").await.unwrap();
    let unit = client.begin().await.unwrap();
    let order = unit.get("IN", Wait::No).await.unwrap().unwrap();
    assert!(unit.get("IN", Wait::No).await.unwrap().is_none());
    unit.put("A", &order).await.unwrap();
    unit.put_checked("B", order).await.unwrap();
    assert!(contents(&client, "B").await.is_empty());
    assert!(unit.commit().await.is_committed());
    for (queue, depth) in [("IN", 0), ("A", 1), ("B", 1)] {
        assert_eq!(show(&client, queue).await.depth, depth);
    }
}

#[tokio::test]
async fn a_backout_or_a_drop_returns_messages_to_their_places() {
    let (_broker, client) = broker_and_client().await;
    put_all(&client, "IN", ["first", "second"]).await;
    for backouts in 0..3 {
        let unit = client.begin().await.unwrap();
        let message = unit.get("IN", Wait::No).await.unwrap().unwrap();
        assert_eq!((message.as_text(), message.delivery_count()), (Some("first"), backouts));
        unit.put_checked("OUT", message).await.unwrap();
        if backouts == 0 { unit.backout().await } else { drop(unit) }
    }
    assert_eq!(contents(&client, "IN").await, ["first", "second"]);
    assert!(contents(&client, "OUT").await.is_empty());
}

#[tokio::test]
async fn a_refused_put_fails_the_commit_with_its_cause() {
    let (_broker, client) = broker_and_client().await;
    client.admin().queue_create("SMALL", [("max_depth", "1")]).await.unwrap();
    for (queue, cause) in [("SMALL", ReasonCode::Q_FULL), ("a b", ReasonCode::OBJECT_NAME_ERROR)] {
        let unit = client.begin().await.unwrap();
        unit.put("SMALL", "fits").await.unwrap();
        unit.put(queue, "does not").await.unwrap();
        let CommitOutcome::BackedOut(error) = soon(unit.commit()).await else { panic!() };
        assert_eq!(error.reason_code(), ReasonCode::BACKED_OUT);
        assert_eq!(error.underlying().unwrap().reason_code(), cause);
        assert_eq!(show(&client, "SMALL").await.depth, 0);
    }
    let unit = client.begin().await.unwrap();
    unit.put_checked("SMALL", "fits").await.unwrap();
    assert_eq!(code(unit.put_checked("SMALL", "does not").await), 2053);
    assert_eq!(unit.put("OTHER", "too late").await.unwrap_err().kind(), ErrorKind::BackedOut);
}

#[tokio::test]
async fn a_put_behind_a_refused_presettled_message_fails_the_commit() {
    let broker = Broker::dev();
    // On this runtime, so that the commit leaves before the link's end is heard of.
    let client = Client::builder(&broker.url()).on_current_runtime(true).connect().await.unwrap();
    client.admin().queue_create("SMALL", [("max_depth", "1")]).await.unwrap();
    let producer = client.producer("SMALL").await.unwrap();
    producer.put("fits").await.unwrap();
    let unit = client.begin().await.unwrap();
    unit.put_checked("OUT", "undone").await.unwrap();
    producer.send_presettled("ends the link").await.unwrap();
    unit.put(&producer, "crosses its end").await.unwrap();
    let CommitOutcome::BackedOut(error) = soon(unit.commit()).await else { panic!() };
    assert_eq!(error.underlying().unwrap().reason_code(), ReasonCode::Q_FULL);
    assert!(contents(&client, "OUT").await.is_empty());
}

#[tokio::test]
async fn lost_resolves_once_the_unit_cannot_commit() {
    for cause in [ReasonCode::Q_FULL, ReasonCode::CONNECTION_BROKEN] {
        let (mut broker, client) = broker_and_client().await;
        client.admin().queue_create("SMALL", [("max_depth", "1")]).await.unwrap();
        let unit = Arc::new(client.begin().await.unwrap());
        unit.put_checked("SMALL", "fits").await.unwrap();
        // In a task of its own, so that only the client can wake it.
        let (watched, (waits, waiting)) = (unit.clone(), oneshot::channel());
        let watcher = tokio::spawn(async move {
            let lost = started(watched.lost());
            waits.send(()).unwrap();
            lost.await
        });
        waiting.await.unwrap();
        if cause == ReasonCode::Q_FULL {
            unit.put("SMALL", "does not").await.unwrap();
        } else {
            broker.kill();
        }
        for error in [soon(watcher).await.unwrap(), soon(unit.lost()).await] {
            assert_eq!(error.kind(), ErrorKind::BackedOut);
            assert_eq!(error.underlying().unwrap().reason_code(), cause);
        }
        let outcome = soon(Arc::into_inner(unit).unwrap().commit()).await;
        assert!(matches!(outcome, CommitOutcome::BackedOut(_)));
    }
}

#[tokio::test]
async fn units_on_one_client_are_independent() {
    let (broker, client) = broker_and_client().await;
    let (kept, undone) = tokio::try_join!(client.begin(), client.begin()).unwrap();
    undone.put("Q", "undone").await.unwrap();
    kept.put("Q", "kept").await.unwrap();
    let foreign = connect(&broker).await.producer("Q").await.unwrap();
    assert_eq!(code(kept.put(&foreign, "never").await), 2019);
    undone.backout().await;
    assert!(kept.commit().await.is_committed());
    assert_eq!(contents(&client, "Q").await, ["kept"]);
}

#[tokio::test]
async fn get_put_and_commit_take_one_write() {
    const UNITS: usize = 50;
    let broker = Broker::dev();
    let proxy = Proxy::to(&broker).await;
    let client = Client::builder(&proxy.url).on_current_runtime(true).connect().await.unwrap();
    put_all(&client, "IN", numbers(0..UNITS)).await;
    let consumer = client.consumer_with("IN", ConsumerOptions::new().prefetch(10)).await.unwrap();
    let producer = client.producer("OUT").await.unwrap();
    let before = proxy.requests.reads();
    for _ in 0..UNITS {
        let unit = client.begin().await.unwrap();
        let message = unit.get(&consumer, Wait::Forever).await.unwrap().unwrap();
        unit.put(&producer, message).await.unwrap();
        assert!(unit.commit().await.is_committed());
    }
    // A heartbeat or an early flow may come between.
    assert!(proxy.requests.reads() - before <= UNITS + 5, "{}", proxy.requests.reads() - before);
    assert_eq!(contents(&client, "OUT").await, numbers(0..UNITS));
}

#[tokio::test]
async fn a_blocked_runtime_keeps_its_unit_unless_it_runs_the_connection() {
    let broker = Broker::dev();
    let idle_timeout = Duration::from_secs(1);
    let builder = Client::builder(&broker.url()).idle_timeout(idle_timeout);
    let mut units = Vec::new();
    for on_current_runtime in [false, true] {
        let client =
            builder.clone().on_current_runtime(on_current_runtime).connect().await.unwrap();
        let unit = client.begin().await.unwrap();
        unit.put_checked("Q", on_current_runtime.to_string()).await.unwrap();
        units.push(unit);
    }
    // This is the slow work, not a wait for something to happen.
    std::thread::sleep(idle_timeout * 3);
    assert!(!units.pop().unwrap().commit().await.is_committed());
    assert!(units.pop().unwrap().commit().await.is_committed());
    assert_eq!(contents(&connect(&broker).await, "Q").await, ["false"]);
}
