//! Gets, outcomes and browsing.

use std::time::{Duration, Instant};

use baton_client::token::WorkerState::{Away, Waiting};
use baton_client::{ConsumerOptions, DEAD_LETTER_QUEUE, Message, ReasonCode, Wait};

use crate::fixtures::*;

#[tokio::test]
async fn a_get_waits_as_long_as_it_is_told() {
    let (_broker, client) = broker_and_client().await;
    for prefetch in [0, 10] {
        let options = ConsumerOptions::new().prefetch(prefetch);
        let consumer = client.consumer_with("Q", options).await.unwrap();
        assert!(consumer.get(Wait::No).await.unwrap().is_none());
        let (began, wait) = (Instant::now(), Duration::from_millis(50));
        assert!(consumer.get(wait).await.unwrap().is_none());
        assert!(began.elapsed() >= wait);

        let get = started(consumer.get(Wait::Forever));
        client.put("Q", "awaited").await.unwrap();
        assert_eq!(text(&soon(get).await.unwrap().unwrap().ack()), "awaited");
        client.put("Q", "ready").await.unwrap();
        assert_eq!(text(&consumer.get(Wait::No).await.unwrap().unwrap().ack()), "ready");
        consumer.close().await.unwrap();
    }
}

#[tokio::test]
async fn without_prefetch_only_what_is_asked_for_is_held() {
    let (_broker, client) = broker_and_client().await;
    put_all(&client, "Q", numbers(0..5)).await;
    let consumer = client.consumer("Q").await.unwrap();
    let (first, second) = tokio::join!(consumer.next(), consumer.get(Wait::No));
    let (first, second) = (first.unwrap(), second.unwrap().unwrap());
    assert_eq!([text(&first), text(&second)], ["0", "1"]);
    assert_eq!(show(&client, "Q").await.held, 2);
}

#[tokio::test]
async fn each_outcome_has_its_effect() {
    let (_broker, client) = broker_and_client().await;
    put_all(&client, "Q", ["first", "second"]).await;
    let consumer = client.consumer("Q").await.unwrap();
    let next = async |expected: &str, count| {
        let delivery = consumer.get(Wait::No).await.unwrap().unwrap();
        assert_eq!((delivery.as_text(), delivery.delivery_count()), (Some(expected), count));
        delivery
    };
    next("first", 0).await.release();
    next("first", 0).await.fail();
    drop(next("first", 1).await);
    next("first", 2).await.reject("no such customer");
    next("second", 0).await.ack_confirmed().await.unwrap();
    assert_eq!(show(&client, "Q").await.depth, 0);

    let dead = client.get(DEAD_LETTER_QUEUE, Wait::No).await.unwrap().unwrap();
    let why = dead.dead_letter().unwrap();
    assert_eq!((why.reason, why.source), (ReasonCode::REJECTED, "Q"));
    assert!(why.detail.contains("no such customer"));
}

#[tokio::test]
async fn a_dropped_get_leaves_the_brokers_line() {
    let (broker, client) = broker_and_client().await;
    let consumer = client.consumer("Q").await.unwrap();
    let get = started(consumer.next());
    states_become(&client, "Q", &[Waiting]).await;
    drop(get);
    states_become(&client, "Q", &[Away]).await;
    client.put("Q", "for another").await.unwrap();
    assert!(connect(&broker).await.get("Q", Wait::No).await.unwrap().is_some());
}

#[tokio::test]
async fn a_message_that_reached_a_dropped_get_goes_back_unchanged() {
    let (broker, client) = broker_and_client().await;
    client.put("Q", "one").await.unwrap();
    let consumer = client.consumer("Q").await.unwrap();
    let get = started(consumer.next());
    eventually("it is delivered", async || show(&client, "Q").await.held == 1).await;
    drop(get);
    let message = soon(connect(&broker).await.get("Q", Wait::Forever)).await.unwrap().unwrap();
    assert_eq!(message.delivery_count(), 0);
}

#[tokio::test]
async fn gets_cancelled_at_any_moment_lose_nothing() {
    let (_broker, client) = broker_and_client().await;
    put_all(&client, "Q", numbers(0..200)).await;
    let consumer = client.consumer("Q").await.unwrap();
    let mut got = Vec::new();
    for spins in 0..200 {
        let mut get = Box::pin(consumer.next());
        tokio::select! {
            delivery = &mut get => got.push(text(&delivery.unwrap().ack())),
            () = async { for _ in 0..spins { tokio::task::yield_now().await } } => {}
        }
    }
    while let Some(delivery) = soon(consumer.get(Wait::No)).await.unwrap() {
        got.push(text(&delivery.ack()));
    }
    got.sort_by_key(|number| number.parse::<u32>().unwrap());
    assert_eq!(got, numbers(0..200));
}

#[tokio::test]
async fn closing_returns_prefetched_messages_unflagged() {
    let (_broker, client) = broker_and_client().await;
    put_all(&client, "Q", numbers(0..5)).await;
    let consumer = client.consumer_with("Q", ConsumerOptions::new().prefetch(10)).await.unwrap();
    consumer.next().await.unwrap().ack_confirmed().await.unwrap();
    let clone = consumer.clone();
    consumer.close().await.unwrap();
    assert_eq!(code(clone.get(Wait::No).await), 2019);
    let counts: Vec<_> = messages(&client, "Q").await.iter().map(Message::delivery_count).collect();
    assert_eq!(counts, [0; 4]);
}

#[tokio::test]
async fn an_exclusive_consumer_keeps_others_out() {
    let (_broker, client) = broker_and_client().await;
    let exclusive = ConsumerOptions::new().exclusive(true);
    let only = client.consumer_with("Q", exclusive.clone()).await.unwrap();
    assert_eq!(code(client.get("Q", Wait::No).await), 2042);
    only.close().await.unwrap();
    assert!(client.get("Q", Wait::No).await.unwrap().is_none());
    assert_eq!(code(client.consumer_with("Q", exclusive.clone()).await), 2042);
    client.close_queue("Q").await.unwrap();
    client.consumer_with("Q", exclusive).await.unwrap();
}

#[tokio::test]
async fn a_presettled_consumer_needs_no_acknowledgement() {
    let (_broker, client) = broker_and_client().await;
    put_all(&client, "Q", numbers(0..2)).await;
    let consumer =
        client.consumer_with("Q", ConsumerOptions::new().presettled(true)).await.unwrap();
    drop(consumer.next().await.unwrap());
    assert_eq!(code(client.begin().await.unwrap().get(&consumer, Wait::No).await), 2046);
    assert_eq!(contents(&client, "Q").await, ["1"]);
}

#[tokio::test]
async fn a_temporary_queue_carries_a_reply() {
    let (broker, client) = broker_and_client().await;
    let replies = client.temporary_queue().await.unwrap();
    client.put("Q", Message::text("question").with_reply_to(replies.address())).await.unwrap();
    let server = connect(&broker).await;
    let request = server.get("Q", Wait::No).await.unwrap().unwrap();
    server.put(request.reply_to().unwrap(), "answer").await.unwrap();
    assert_eq!(text(&soon(replies.next()).await.unwrap().ack()), "answer");
    replies.close().await.unwrap();
    assert!(client.admin().queue_list(Some(request.reply_to().unwrap())).await.unwrap().is_empty());
}

#[tokio::test]
async fn browsing_consumes_nothing_and_can_wait_for_more() {
    let (_broker, client) = broker_and_client().await;
    put_all(&client, "Q", numbers(0..100)).await;
    let mut browser = client.browse("Q").await.unwrap();
    while browser.next().await.unwrap().is_some() {}
    client.put("Q", "100").await.unwrap();
    assert_eq!(text(&soon(browser.get(Wait::Forever)).await.unwrap().unwrap()), "100");
    assert_eq!(contents(&client, "Q").await, numbers(0..101));
}

#[tokio::test]
async fn a_consumer_recovers_from_an_inhibited_queue() {
    let (_broker, client) = broker_and_client().await;
    let consumer = client.consumer("Q").await.unwrap();
    let get = started(consumer.next());
    client.admin().queue_alter("Q", [("get", "disabled")]).await.unwrap();
    assert_eq!(code(soon(get).await), 2016);
    client.admin().queue_alter("Q", [("get", "enabled")]).await.unwrap();
    assert!(consumer.get(Wait::No).await.unwrap().is_none());
}
