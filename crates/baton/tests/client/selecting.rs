//! Selectors, delays and moves.

use std::time::{Duration, Instant};

use baton_client::{Client, ConsumerOptions, Message, MoveOptions, Wait};

use crate::fixtures::*;

const HOUR: Duration = Duration::from_secs(3600);

async fn put_numbered(client: &Client, count: i32) {
    let numbered = |number: i32| Message::text(number.to_string()).with_property("n", number);
    put_all(client, "Q", (0..count).map(numbered)).await;
}

#[tokio::test]
async fn consumers_and_browsers_see_only_what_matches() {
    let (_broker, client) = broker_and_client().await;
    put_numbered(&client, 5).await;
    let browsed = client.browse_matching("Q", "n > 2").await.unwrap().collect().await.unwrap();
    assert_eq!(browsed.iter().map(text).collect::<Vec<_>>(), ["3", "4"]);
    let options = ConsumerOptions::new().selector("n BETWEEN 1 AND 3");
    assert_eq!(take_all(&client.consumer_with("Q", options).await.unwrap()).await, numbers(1..4));
    assert_eq!(contents(&client, "Q").await, ["0", "4"]);

    assert_eq!(code(client.browse_matching("Q", "n >").await), 2459);
    assert_eq!(code(client.consumer_with("Q", ConsumerOptions::new().selector("(")).await), 2459);
}

#[tokio::test]
async fn a_delayed_message_comes_only_when_it_is_due() {
    let (_broker, client) = broker_and_client().await;
    let (delay, began) = (Duration::from_millis(150), Instant::now());
    client.put("Q", Message::text("late").with_delay(HOUR)).await.unwrap();
    client.put("Q", Message::text("never").with_delay(Duration::MAX)).await.unwrap();
    client
        .put("Q", Message::text("now").with_delay(HOUR).with_delay(Duration::ZERO))
        .await
        .unwrap();
    client.put("Q", Message::text("soon").with_delay(delay)).await.unwrap();
    for expected in ["now", "soon"] {
        assert_eq!(text(&client.get("Q", PATIENCE).await.unwrap().unwrap()), expected);
    }
    // The broker's clock counts whole milliseconds.
    assert!(began.elapsed() >= delay - Duration::from_millis(2));
    assert!(client.get("Q", Wait::No).await.unwrap().is_none());
    assert_eq!(show(&client, "Q").await.depth, 2);
}

#[tokio::test]
async fn a_move_takes_what_was_chosen_and_leaves_the_rest_unchanged() {
    let (_broker, client) = broker_and_client().await;
    put_numbered(&client, 1000).await;
    let options = MoveOptions::new().selector("n >= 400").limit(300);
    assert_eq!(client.move_messages("Q", "TO", options).await.unwrap(), 300);
    assert_eq!(contents(&client, "TO").await, numbers(400..700));
    assert_eq!(contents(&client, "Q").await, [numbers(0..400), numbers(700..1000)].concat());
    assert!(messages(&client, "Q").await.iter().all(|message| message.delivery_count() == 0));
}

#[tokio::test]
async fn a_refused_move_blames_no_message() {
    let (_broker, client) = broker_and_client().await;
    client.admin().queue_create("Q", [("backout_threshold", "1")]).await.unwrap();
    put_numbered(&client, 500).await;
    for (to, room) in [("TINY", "1"), ("NEARLY", "499")] {
        client.admin().queue_create(to, [("max_depth", room)]).await.unwrap();
        assert_eq!(code(client.move_messages("Q", to, MoveOptions::new()).await), 2053);
        assert_eq!(show(&client, to).await.depth, 0);
        assert_eq!(contents(&client, "Q").await, numbers(0..500));
    }
    assert!(messages(&client, "Q").await.iter().all(|message| message.delivery_count() == 0));
}

#[tokio::test]
async fn a_move_is_limited_to_what_a_unit_holds() {
    let (_broker, client) = broker_and_client().await;
    put_all(&client, "Q", numbers(0..50_001)).await;
    assert_eq!(code(client.move_messages("Q", "TO", MoveOptions::new()).await), 2024);
    let most = MoveOptions::new().limit(50_000);
    assert_eq!(client.move_messages("Q", "TO", most).await.unwrap(), 50_000);
    assert_eq!(contents(&client, "Q").await, ["50000"]);
}
