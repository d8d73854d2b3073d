//! Publishing and subscribing.

use baton_client::admin::SubscriptionStatus;
use baton_client::{Client, ConsumerOptions, ErrorKind, Message, Subscription, Wait};

use crate::fixtures::*;
use crate::proxy::Proxy;
use crate::support::Broker;

async fn connect_as(url: &str, id: &str) -> Client {
    Client::builder(url).client_id(id).connect().await.unwrap()
}

async fn subscriptions(client: &Client) -> Vec<SubscriptionStatus> {
    client.admin().subscription_list().await.unwrap()
}

fn audit() -> Subscription {
    Subscription::durable("news", "audit")
}

#[tokio::test]
async fn a_publication_reaches_each_subscription_that_matches() {
    let (_broker, client) = broker_and_client().await;
    client.publish("prices.gold", "too early").await.unwrap();
    let all = client.subscribe("prices.>").await.unwrap();
    let gold = client.subscribe("prices.gold").await.unwrap();
    let options = ConsumerOptions::new().selector("price > 100");
    let dear = client.subscribe_with("prices.*", options).await.unwrap();
    client.publish("prices.tin", Message::text("tin").with_property("price", 3)).await.unwrap();
    let publisher = client.publisher("prices.gold").await.unwrap();
    publisher.put(Message::text("gold").with_property("price", 2410)).await.unwrap();
    assert_eq!(take_all(&all).await, ["tin", "gold"]);
    assert_eq!(take_all(&gold).await, ["gold"]);
    assert_eq!(take_all(&dear).await, ["gold"]);

    assert!(client.publisher("prices.*").await.is_err());
    all.close().await.unwrap();
    drop((gold, dear));
    assert_eq!(subscriptions(&client).await, []);
}

#[tokio::test]
async fn a_queue_and_a_topic_of_one_name_stay_apart() {
    let (_broker, client) = broker_and_client().await;
    let subscriber = client.subscribe("news").await.unwrap();
    client.put("news", "put").await.unwrap();
    client.publish("news", "published").await.unwrap();
    assert_eq!(take_all(&subscriber).await, ["published"]);
    assert_eq!(contents(&client, "news").await, ["put"]);
}

#[tokio::test]
async fn publications_and_gets_are_part_of_a_unit() {
    let (_broker, client) = broker_and_client().await;
    let subscriber = client.subscribe("news").await.unwrap();
    let publisher = client.publisher("news").await.unwrap();
    let unit = client.begin().await.unwrap();
    unit.publish("news", "undone").await.unwrap();
    unit.backout().await;

    let unit = client.begin().await.unwrap();
    unit.put(&publisher, "1").await.unwrap();
    unit.put_checked(&publisher, "2").await.unwrap();
    unit.publish("news", "3").await.unwrap();
    assert!(take_all(&subscriber).await.is_empty());
    unit.commit().await.into_result().unwrap();

    let unit = client.begin().await.unwrap();
    assert_eq!(text(&unit.get(&subscriber, Wait::No).await.unwrap().unwrap()), "1");
    unit.backout().await;
    assert_eq!(take_all(&subscriber).await, ["1", "2", "3"]);
}

#[tokio::test]
async fn no_local_leaves_out_the_clients_own() {
    let (broker, other) = broker_and_client().await;
    let client = connect_as(&broker.url(), "books").await;
    let plain = client.subscribe(Subscription::plain("news").no_local(true)).await.unwrap();
    let durable = client.subscribe(audit().no_local(true)).await.unwrap();
    client.publish("news", "own").await.unwrap();
    connect_as(&broker.url(), "books").await.publish("news", "namesake").await.unwrap();
    other.publish("news", "other").await.unwrap();
    assert_eq!(take_all(&plain).await, ["namesake", "other"]);
    assert_eq!(take_all(&durable).await, ["other"]);
}

#[tokio::test]
async fn only_unsubscribing_ends_a_durable_subscription() {
    let (mut broker, publisher) = broker_and_client().await;
    let client = connect_as(&broker.url(), "books").await;
    client.subscribe(audit()).await.unwrap().close().await.unwrap();
    publisher.publish("news", "after a close").await.unwrap();
    drop(client.subscribe(audit()).await.unwrap());
    publisher.publish("news", "after a drop").await.unwrap();
    let _open = client.subscribe(audit()).await.unwrap();
    client.close().await.unwrap();
    publisher.publish("news", "after the client").await.unwrap();
    broker.kill_and_restart();

    let client = connect_as(&broker.url(), "books").await;
    let subscriber = client.subscribe(audit()).await.unwrap();
    assert_eq!(take_all(&subscriber).await, ["after a close", "after a drop", "after the client"]);
    assert_eq!(code(client.subscribe(audit()).await), 2429);
    assert_eq!(code(client.unsubscribe("audit").await), 2429);
    subscriber.close().await.unwrap();
    assert_eq!(code(connect(&broker).await.unsubscribe("audit").await), 2428);
    client.unsubscribe("audit").await.unwrap();
    broker.kill_and_restart();
    assert_eq!(code(connect_as(&broker.url(), "books").await.unsubscribe("audit").await), 2428);
}

#[tokio::test]
async fn subscribers_resume_after_a_reconnection() {
    let (broker, publisher) = broker_and_client().await;
    let proxy = Proxy::to(&broker).await;
    let client = connect_as(&proxy.url, "books").await;
    let durable = client.subscribe(audit()).await.unwrap();
    let plain = client.subscribe("news").await.unwrap();
    let waiting = started(durable.next());
    let unit = client.begin().await.unwrap();
    proxy.replies.lose();
    publisher.publish("news", "lost on the way").await.unwrap();
    eventually("it is sent", async || proxy.replies.has_lost_something()).await;
    proxy.cut();
    soon(unit.lost()).await;

    assert_eq!(text(&soon(waiting).await.unwrap().ack()), "lost on the way");
    assert!(take_all(&plain).await.is_empty());
    publisher.publish("news", "later").await.unwrap();
    assert_eq!(take_all(&durable).await, ["later"]);
    assert_eq!(take_all(&plain).await, ["later"]);
}

#[tokio::test]
async fn a_subscription_that_cannot_be_is_explained() {
    let (_broker, client) = broker_and_client().await;
    for (subscription, words) in [
        (audit(), "ClientBuilder::client_id"),
        (Subscription::shared("news", ""), "empty"),
        (Subscription::shared("news", "a|b"), "`|`"),
        (Subscription::shared("news", "pool").no_local(true), "no-local"),
    ] {
        let error = client.subscribe(subscription).await.unwrap_err();
        assert_eq!((error.kind(), error.reason_code().0), (ErrorKind::Invalid, 2046));
        assert!(error.to_string().contains(words), "{error}");
    }
}

#[tokio::test]
async fn a_shared_subscription_divides_its_messages_while_it_has_a_consumer() {
    let (broker, client) = broker_and_client().await;
    let pool = || Subscription::shared("jobs", "pool");
    let (first, second) =
        tokio::try_join!(client.subscribe(pool()), client.subscribe(pool())).unwrap();
    let third = connect(&broker).await.subscribe(pool()).await.unwrap();
    let apart = connect_as(&broker.url(), "books").await.subscribe(pool()).await.unwrap();
    for number in numbers(0..3) {
        client.publish("jobs", number).await.unwrap();
    }
    assert_eq!(take_all(&apart).await, numbers(0..3));
    apart.close().await.unwrap();
    for (consumer, number) in [first, second, third].into_iter().zip(numbers(0..3)) {
        assert_eq!(text(&soon(consumer.next()).await.unwrap().ack()), number);
        consumer.close().await.unwrap();
    }
    assert_eq!(subscriptions(&client).await, []);
}

#[tokio::test]
async fn a_shared_durable_subscription_outlasts_its_consumers() {
    let (broker, nameless) = broker_and_client().await;
    for client in [nameless, connect_as(&broker.url(), "books").await] {
        let pool = || Subscription::shared_durable("jobs", "pool");
        let first = client.subscribe(pool()).await.unwrap();
        client.subscribe(pool()).await.unwrap().close().await.unwrap();
        first.close().await.unwrap();
        client.publish("jobs", "kept").await.unwrap();
        assert_eq!(take_all(&client.subscribe(pool()).await.unwrap()).await, ["kept"]);
        client.unsubscribe("pool").await.unwrap();
        assert_eq!(subscriptions(&client).await, []);
    }
}

#[tokio::test]
async fn topics_and_subscriptions_are_administered() {
    let broker = Broker::with_flags(&[]);
    let secret = std::fs::read_to_string(broker.data().join("admin.secret")).unwrap();
    let url = format!("amqp://admin:{}@{}", secret.trim(), broker.address);
    let client = connect_as(&url, "books").await;
    let admin = client.admin();
    assert_eq!(code(client.publish("news", "x").await), 2085);
    assert_eq!(code(client.subscribe(audit()).await), 2085);
    admin.topic_create("news", baton_client::admin::NO_ATTRIBUTES).await.unwrap();
    client.subscribe(audit()).await.unwrap().close().await.unwrap();
    client.publish("news", "x").await.unwrap();

    let topic = admin.topic_list().await.unwrap().remove(0);
    assert_eq!((&*topic.name, topic.defined, topic.subscriptions), ("news", true, 1));
    let listed = subscriptions(&client).await.remove(0);
    assert_eq!((listed.name.as_deref(), listed.durable, listed.depth), (Some("audit"), true, 1));
    assert_eq!(code(admin.topic_delete("news").await), 2042);
    assert_eq!(code(admin.subscription_delete("audit", None).await), 2428);
    admin.subscription_delete("audit", Some("books")).await.unwrap();
    admin.topic_delete("news").await.unwrap();
    assert_eq!(code(client.publish("news", "x").await), 2085);
}

#[tokio::test]
async fn a_temporary_topic_takes_publications_and_goes_with_its_consumer() {
    let (broker, client) = broker_and_client().await;
    let (topic, other) = (client.temporary_topic().await.unwrap(), connect(&broker).await);
    let address = topic.address();
    other.publish(&address, "published").await.unwrap();
    assert_eq!(take_all(&topic).await, ["published"]);
    assert_eq!(code(other.subscribe(&address).await), 2035);
    topic.close().await.unwrap();
    assert_eq!(subscriptions(&client).await, []);
}
