//! What MQ and EMS users expect: delivery modes, compression, reports, bridges and model queues.

use std::time::Duration;

use baton_client::admin::NO_ATTRIBUTES;
use baton_client::{Client, DEAD_LETTER_QUEUE, Destination, Message, MoveOptions};
use baton_client::{Report, ReportData, Value, Wait};

use crate::fixtures::*;
use crate::proxy::Proxy;

fn fleeting(text: &str) -> Message {
    Message::text(text).with_persistence(false)
}

#[tokio::test]
async fn a_duplicate_id_is_confirmed_and_dropped_also_after_a_kill() {
    let (mut broker, client) = broker_and_client().await;
    client.admin().queue_create("Q", [("dedup_window", "1h")]).await.unwrap();
    let with_id = |text, id| Message::text(text).with_dedup_id(id);
    client.put("Q", with_id("first", "a")).await.unwrap();
    let unit = client.begin().await.unwrap();
    unit.put_checked("Q", with_id("backed out", "b")).await.unwrap();
    unit.backout().await;
    broker.kill_and_restart();
    let client = connect(&broker).await;
    put_all(&client, "Q", [with_id("repeat", "a"), with_id("second", "b")]).await;
    assert_eq!(contents(&client, "Q").await, ["first", "second"]);
}

#[tokio::test]
async fn a_dead_letter_that_is_moved_back_is_no_duplicate() {
    let (_broker, client) = broker_and_client().await;
    client.admin().queue_create("Q", [("dedup_window", "1h")]).await.unwrap();
    client.put("Q", Message::text("order").with_dedup_id("a")).await.unwrap();
    client.consumer("Q").await.unwrap().next().await.unwrap().reject("not yet");
    depth_reaches(&client, DEAD_LETTER_QUEUE, 1).await;
    client.move_messages(DEAD_LETTER_QUEUE, "Q", MoveOptions::new()).await.unwrap();
    assert_eq!(contents(&client, "Q").await, ["order"]);
}

#[tokio::test]
async fn a_compressed_body_is_stored_small_and_read_whole() {
    let (_broker, client) = broker_and_client().await;
    let long = "anvil ".repeat(20_000);
    let map = Value::Map(vec![("order".into(), long.as_str().into())]);
    for sent in [Message::text(&long), Message::bytes(long.clone()), Message::value(map)] {
        client.put("A", sent.clone().with_compression(true)).await.unwrap();
        assert!(show(&client, "A").await.bytes < 1000);
        let got = client.get("A", Wait::No).await.unwrap().unwrap();
        assert!(got.body() == sent.body());

        put_all(&client, "B", [got.clone(), got.clone().with_priority(4)]).await;
        assert!(show(&client, "B").await.bytes < 2000);
        client.put("B", got.with_compression(false)).await.unwrap();
        assert!(show(&client, "B").await.bytes > 120_000);
        for _ in 0..3 {
            assert!(client.get("B", Wait::No).await.unwrap().unwrap().body() == sent.body());
        }
        client.close_queue("B").await.unwrap();
    }
}

#[tokio::test]
async fn refusals_of_reliable_messages_are_counted_and_stop_nothing() {
    let (_broker, client) = broker_and_client().await;
    client.admin().queue_create("FULL", [("max_depth", "1")]).await.unwrap();
    let (full, news) = (client.producer("FULL").await.unwrap(), client.subscribe("news").await);
    for text in ["fits", "does not"] {
        client.send_reliable(&full, text).await.unwrap();
    }
    client.send_reliable("no spaces", "lost").await.unwrap();
    client.send_reliable("news", "to the queue").await.unwrap();
    client.send_reliable(Destination::Topic("news"), "to the topic").await.unwrap();

    let published = soon(news.unwrap().next()).await.unwrap().ack();
    assert_eq!((published.as_text(), published.is_persistent()), (Some("to the topic"), false));
    assert_eq!(contents(&client, "news").await, ["to the queue"]);
    assert_eq!(client.admin().status().await.unwrap().unreported_refusals, 2);
    full.close().await.unwrap();
}

#[tokio::test]
async fn npsend_check_mode_says_which_non_persistent_puts_wait() {
    let (broker, setup) = broker_and_client().await;
    setup.admin().queue_create("Q", [("max_length", "1")]).await.unwrap();
    let temporary = setup.temporary_queue().await.unwrap();
    for (mode, waits) in
        [("always", [true, true]), ("temp_dest", [false, true]), ("never", [false; 2])]
    {
        setup.admin().manager_alter([("npsend_check_mode", mode)]).await.unwrap();
        let proxy = Proxy::to(&broker).await;
        let client = Client::connect(&proxy.url).await.unwrap();
        let queue = client.producer("Q").await.unwrap();
        assert_eq!(code(queue.put("persistent").await), 2030);
        assert_eq!(code(queue.put_checked(fleeting("checked")).await), 2030);
        let producers = [queue, client.producer(&temporary.address()).await.unwrap()];
        proxy.replies.lose();
        for (producer, waits) in producers.iter().zip(waits) {
            let confirmation = producer.start_put(fleeting(mode)).await.unwrap();
            assert_eq!(confirmation.is_ready(), !waits, "{mode} to {producer:?}");
        }
        assert_eq!(text(&soon(temporary.next()).await.unwrap().ack()), mode);
    }
}

#[tokio::test]
async fn the_sender_is_named_by_the_broker_alone() {
    let (broker, setup) = broker_and_client().await;
    setup.admin().queue_create("NAMED", [("sender_name", "true")]).await.unwrap();
    let client = Client::connect(&format!("amqp://ada:any@{}", broker.address)).await.unwrap();
    for (queue, expected) in [("NAMED", Some("ada")), ("PLAIN", None)] {
        client
            .put(queue, Message::text("x").with_property("JMS_TIBCO_SENDER", "eve"))
            .await
            .unwrap();
        assert_eq!(client.get(queue, Wait::No).await.unwrap().unwrap().sender(), expected);
    }
}

#[tokio::test]
async fn each_kind_of_report_comes_with_the_data_that_was_asked_for() {
    let (_broker, client) = broker_and_client().await;
    client.admin().queue_create("REPORTS", NO_ATTRIBUTES).await.unwrap();
    let consumer = client.consumer("Q").await.unwrap();
    for (kind, data, length) in [
        (Report::Arrival, ReportData::None, 0),
        (Report::Delivery, ReportData::Start, 100),
        (Report::Exception, ReportData::Full, 500),
        (Report::Expiry, ReportData::Full, 500),
    ] {
        let order = Message::bytes(vec![7; 500]).with_message_id("id").with_report(kind, data);
        assert_eq!((order.report(), code(client.put("Q", &order).await)), (None, 2027));
        let order = order.with_reply_to("REPORTS");
        if kind == Report::Expiry {
            client.put("Q", order.with_time_to_live(Duration::from_millis(1))).await.unwrap();
        } else {
            client.put("Q", order).await.unwrap();
            let delivery = consumer.next().await.unwrap();
            if kind == Report::Exception { delivery.reject("no") } else { drop(delivery.ack()) }
        }
        let report = soon(client.get("REPORTS", Wait::Forever)).await.unwrap().unwrap();
        assert_eq!((report.report(), report.correlation_id()), (Some(kind), Some(&"id".into())));
        assert_eq!(report.as_bytes().unwrap(), vec![7; length]);
    }
    assert_eq!(show(&client, "REPORTS").await.depth, 0);
}

#[tokio::test]
async fn a_bridge_copies_what_matches_within_the_unit() {
    let (_broker, client) = broker_and_client().await;
    let admin = client.admin();
    admin.topic_create("orders", NO_ATTRIBUTES).await.unwrap();
    admin.queue_create("LARGE", NO_ATTRIBUTES).await.unwrap();
    admin.bridge_create("topic:orders", "queue:LARGE", Some("n > 1")).await.unwrap();
    assert_eq!(admin.bridge_list().await.unwrap()[0].selector.as_deref(), Some("n > 1"));
    let numbered = |number: i32| Message::text(number.to_string()).with_property("n", number);
    let unit = client.begin().await.unwrap();
    for number in 1..=2 {
        unit.put_checked(Destination::Topic("orders"), numbered(number)).await.unwrap();
    }
    assert_eq!(show(&client, "LARGE").await.depth, 0);
    unit.commit().await.into_result().unwrap();
    admin.bridge_delete("topic:orders", "queue:LARGE").await.unwrap();
    client.publish("orders", numbered(3)).await.unwrap();
    assert_eq!(contents(&client, "LARGE").await, ["2"]);
}

#[tokio::test]
async fn a_queue_made_from_a_model_is_kept_or_replaced_by_its_type() {
    for (kind, is_kept) in [("permanent", true), ("temporary", false)] {
        let (mut broker, client) = broker_and_client().await;
        let attributes = [("type", "model"), ("definition_type", kind)];
        client.admin().queue_create("MODEL", attributes).await.unwrap();
        let consumer = client.consumer("MODEL").await.unwrap();
        let (address, producer) = (consumer.address(), client.producer("MODEL").await.unwrap());
        assert!(![&address, &producer.address()].contains(&&"MODEL".to_owned()));
        assert_ne!(producer.address(), address);
        client.put(&address, "reply").await.unwrap();

        broker.kill();
        disconnected(&client).await;
        broker.start();
        let got = soon(consumer.get(Wait::No)).await.unwrap();
        assert_eq!((got.is_some(), consumer.address() == address), (is_kept, is_kept), "{kind}");
    }
}
