//! Puts, and what a message carries.

use std::time::Duration;

use baton_client::{ConsumerOptions, ErrorKind, Message, Value, Wait};

use crate::fixtures::*;

#[tokio::test]
async fn every_part_of_a_message_arrives_and_can_be_put_again() {
    let (_broker, client) = broker_and_client().await;
    let sent = Message::value(vec![Value::from(1), Value::from("two")])
        .with_priority(7)
        .with_time_to_live(Duration::from_secs(600))
        .with_message_id("id")
        .with_correlation_id(9_u64)
        .with_reply_to("REPLIES")
        .with_property("count", 3_i64)
        .with_property("urgent", true);
    client.put("A", &sent).await.unwrap();
    client.put("B", client.get("A", Wait::No).await.unwrap().unwrap()).await.unwrap();

    let got = client.get("B", Wait::No).await.unwrap().unwrap();
    assert_eq!(got.body(), sent.body());
    assert!(got.is_persistent() && got.time_to_live().unwrap() > Duration::from_secs(500));
    assert_eq!((got.priority(), got.delivery_count()), (7, 0));
    assert_eq!(got.standard_properties(), sent.standard_properties());
    assert!(got.properties().eq(sent.properties()));
}

#[tokio::test]
async fn messages_are_persistent_unless_told_otherwise() {
    let (mut broker, client) = broker_and_client().await;
    client.put("Q", Message::text("lost").with_persistence(false)).await.unwrap();
    client.put("Q", b"kept".to_vec()).await.unwrap();
    broker.kill_and_restart();
    assert_eq!(contents(&connect(&broker).await, "Q").await, ["kept"]);
}

#[tokio::test]
async fn pipelined_puts_keep_their_order() {
    let (_broker, client) = broker_and_client().await;
    let producer = client.producer("Q").await.unwrap();
    let mut confirmations = Vec::new();
    for number in numbers(0..20_000) {
        confirmations.push(producer.start_put(number).await.unwrap());
    }
    for confirmation in confirmations {
        soon(confirmation).await.unwrap();
    }
    let consumer = client.consumer_with("Q", ConsumerOptions::new().prefetch(500)).await.unwrap();
    for number in numbers(0..20_000) {
        assert_eq!(text(&soon(consumer.next()).await.unwrap().ack()), number);
    }
    consumer.close().await.unwrap();
    assert_eq!(show(&client, "Q").await.depth, 0);
}

#[tokio::test]
async fn closing_delivers_what_was_queued() {
    let (broker, client) = broker_and_client().await;
    let producer = client.producer("Q").await.unwrap();
    let message = Message::bytes(vec![0; 1024]).encoded();
    for _ in 0..5000 {
        producer.send_presettled(&message).await.unwrap();
    }
    client.close().await.unwrap();
    assert_eq!(show(&connect(&broker).await, "Q").await.depth, 5000);
    assert_eq!(code(producer.put("late").await), 2018);
}

#[tokio::test]
async fn a_producer_waits_for_a_broker_that_is_behind() {
    let broker = crate::support::Broker::dev();
    let proxy = crate::proxy::Proxy::to(&broker).await;
    let client = baton_client::Client::connect(&proxy.url).await.unwrap();
    let producer = client.producer("Q").await.unwrap();
    proxy.requests.lose();
    let message = Message::bytes(vec![0; 1024]).encoded();
    let mut sent = 0;
    let pause = Duration::from_millis(200);
    while tokio::time::timeout(pause, producer.send_presettled(&message)).await.is_ok() {
        sent += 1;
        assert!(sent < 200_000, "nothing held the producer back");
    }
}

#[tokio::test]
async fn a_refusal_is_typed_and_leaves_the_producer_usable() {
    let (_broker, client) = broker_and_client().await;
    client.admin().queue_create("Q", [("max_depth", "1"), ("max_length", "100")]).await.unwrap();
    assert_eq!(code(soon(client.put("Q", vec![0; 8 << 20])).await), 2030);
    client.put("Q", "first").await.unwrap();
    let error = client.put("Q", "second").await.unwrap_err();
    assert_eq!((error.kind(), error.reason_code().0), (ErrorKind::Refused, 2053));
    assert_eq!(error.refusal().object, "Q");
    assert!(error.refusal().remedy.contains("max_depth"));
    client.get("Q", Wait::No).await.unwrap().unwrap();
    client.put("Q", "third").await.unwrap();
    assert_eq!(code(client.producer("no spaces").await), 2152);
}

#[tokio::test]
async fn a_refused_presettled_message_fails_the_close() {
    let (_broker, client) = broker_and_client().await;
    client.admin().queue_create("Q", [("max_depth", "1")]).await.unwrap();
    let producer = client.producer("Q").await.unwrap();
    producer.put("fits").await.unwrap();
    producer.send_presettled("does not").await.unwrap();
    assert_eq!(code(producer.close().await), 2053);
}

#[tokio::test]
async fn a_10_mib_message_passes_whole_beside_small_ones() {
    let (_broker, client) = broker_and_client().await;
    let body: Vec<u8> = (0..10 << 20).map(|index: u32| (index % 251) as u8).collect();
    let (large, small) = tokio::join!(client.put("A", body.clone()), client.put("B", "small"));
    large.and(small).unwrap();

    let unit = client.begin().await.unwrap();
    let message = soon(unit.get("A", Wait::No)).await.unwrap().unwrap();
    unit.put("B", message).await.unwrap();
    soon(unit.commit()).await.into_result().unwrap();
    assert_eq!(text(&client.get("B", Wait::No).await.unwrap().unwrap()), "small");
    assert!(client.get("B", Wait::No).await.unwrap().unwrap().as_bytes() == Some(&body));
}
