//! Queues with `order=strict` and `order=group`.

use std::cell::Cell;

use baton_client::admin::ResumeAction;
use baton_client::{Client, CommitOutcome, Consumer, ConsumerOptions, Message, Producer};
use baton_client::{UnitOfWork, Wait};

use crate::faults::{Fault, at_every_step, with_each_fault};
use crate::fixtures::*;

with_each_fault!(strict_order_holds, group_order_holds);

/// Moves up to two messages a unit, with more than that prefetched.
struct Mover {
    client: Client,
    input: Consumer,
    output: Producer,
}

impl Mover {
    async fn open(client: Client, from: &str, to: &str) -> Self {
        let input = prefetching(&client, from).await;
        Self { input, output: client.producer(to).await.unwrap(), client }
    }

    /// Tells how many it is sure to have moved.
    async fn fill_and_commit(&self, unit: UnitOfWork) -> usize {
        let mut count = 0;
        for wait in [Wait::Forever, Wait::No] {
            if let Ok(Some(message)) = unit.get(&self.input, wait).await {
                count += usize::from(unit.put(&self.output, message).await.is_ok());
            }
        }
        match unit.commit().await {
            CommitOutcome::Committed => count,
            CommitOutcome::BackedOut(_) => 0,
            CommitOutcome::Unknown(error) => panic!("{error}"),
        }
    }

    async fn go_on(&self, moved: &Cell<usize>) {
        loop {
            let count = self.fill_and_commit(self.client.begin().await.unwrap()).await;
            moved.set(moved.get() + count);
        }
    }
}

async fn prefetching(client: &Client, queue: &str) -> Consumer {
    client.consumer_with(queue, ConsumerOptions::new().prefetch(4)).await.unwrap()
}

async fn strict_order_holds(fault: Fault) {
    order_holds(fault, "strict", 1).await;
}

async fn group_order_holds(fault: Fault) {
    order_holds(fault, "group", 2).await;
}

async fn order_holds(fault: Fault, order: &str, groups: usize) {
    const TOTAL: usize = 12;
    at_every_step(fault, async |trial| {
        let (from, to) = (trial.name("IN"), trial.name("OUT"));
        trial
            .observer
            .admin()
            .queue_create(&from, [("order", order), ("turn", "3")])
            .await
            .unwrap();
        let grouped = |n: usize| Message::text(n.to_string()).with_group((n % groups).to_string());
        put_all(&trial.observer, &from, (0..TOTAL).map(grouped)).await;
        // The victim has the first turn, and the rival waits for the next.
        let victim = Mover::open(trial.client.clone(), &from, &to).await;
        eventually("it holds", async || show(&trial.observer, &from).await.held > 0).await;
        let rival = Mover::open(trial.connect().await, &from, &to).await;

        let (unit, moved) = (victim.client.begin().await.unwrap(), Cell::new(0));
        let disturbed = async {
            let count = trial.disturb(victim.fill_and_commit(unit)).await;
            moved.set(moved.get() + count);
            tokio::select! {
                () = victim.go_on(&moved) => {}
                () = eventually("all are moved", async || moved.get() >= TOTAL) => {}
            }
        };
        tokio::select! { () = disturbed => {}, () = rival.go_on(&moved) => {} }

        let results = messages(&trial.observer, &to).await;
        assert_eq!((moved.get(), results.len()), (TOTAL, TOTAL));
        for group in 0..groups {
            let name = group.to_string();
            let members: Vec<_> = results.iter().filter(|it| it.group() == Some(&name)).collect();
            let expected: Vec<_> = numbers(group..TOTAL).into_iter().step_by(groups).collect();
            assert_eq!(members.iter().copied().map(text).collect::<Vec<_>>(), expected);
            assert!(members.iter().map(|it| it.fence().unwrap()).is_sorted());
        }
    })
    .await;
}

/// Takes six messages, each of which `give_back` has returned once first.
async fn nothing_overtakes(give_back: impl AsyncFn(&Client, &Consumer) -> String) {
    for order in ["strict", "group"] {
        let (_broker, client) = broker_and_client().await;
        client.admin().queue_create("Q", [("order", order), ("turn", "4")]).await.unwrap();
        client.admin().queue_create("CLOSED", [("max_length", "1")]).await.unwrap();
        put_all(&client, "Q", numbers(0..6).into_iter().map(|n| Message::text(n).with_group("g")))
            .await;
        // This would be replaced if the broker had to close the connection.
        let witness = client.temporary_queue().await.unwrap();
        let (address, consumer) = (witness.address(), prefetching(&client, "Q").await);
        for number in numbers(0..6) {
            assert_eq!(soon(give_back(&client, &consumer)).await, number);
            assert_eq!(text(&soon(consumer.next()).await.unwrap().ack()), number);
        }
        consumer.close().await.unwrap();
        assert_eq!((show(&client, "Q").await.depth, witness.address()), (0, address));
    }
}

#[tokio::test]
async fn prefetched_messages_go_back_with_one_that_is_released_or_failed() {
    for answer in [baton_client::Delivery::release, baton_client::Delivery::fail] {
        nothing_overtakes(async |_, consumer| {
            let delivery = consumer.next().await.unwrap();
            let body = text(&delivery);
            answer(delivery);
            body
        })
        .await;
    }
}

#[tokio::test]
async fn prefetched_messages_go_back_with_a_unit_that_is_dropped() {
    nothing_overtakes(async |client, consumer| {
        let unit = client.begin().await.unwrap();
        text(&unit.get(consumer, Wait::Forever).await.unwrap().unwrap())
    })
    .await;
}

#[tokio::test]
async fn prefetched_messages_go_back_with_a_commit_that_fails() {
    nothing_overtakes(async |client, consumer| {
        let unit = client.begin().await.unwrap();
        let message = unit.get(consumer, Wait::Forever).await.unwrap().unwrap();
        unit.put("CLOSED", "too long").await.unwrap();
        assert!(matches!(unit.commit().await, CommitOutcome::BackedOut(_)));
        text(&message)
    })
    .await;
}

#[tokio::test]
async fn one_consumer_holds_a_strict_queue_and_each_group() {
    let (broker, client) = broker_and_client().await;
    let rival = connect(&broker).await;
    for (order, meanwhile) in [("strict", None), ("group", Some("b1"))] {
        client.admin().queue_create(order, [("order", order)]).await.unwrap();
        let grouped = |body: &str| Message::text(body).with_group(&body[..1]);
        put_all(&client, order, ["a1", "a2", "b1"].map(grouped)).await;
        let held = client.consumer(order).await.unwrap().next().await.unwrap();
        let other = rival.get(order, Wait::No).await.unwrap();
        assert_eq!(other.as_ref().and_then(Message::as_text), meanwhile);
        let first_fence = held.ack().fence().unwrap();
        let next = soon(rival.get(order, Wait::Forever)).await.unwrap().unwrap();
        assert_eq!((next.as_text(), next.group()), (Some("a2"), Some("a")));
        assert!(next.fence().unwrap() > first_fence);
        let presettled = ConsumerOptions::new().presettled(true);
        assert_eq!(code(client.consumer_with(order, presettled).await), 2046);
    }
}

#[tokio::test]
async fn a_lone_consumer_that_does_not_wait_gets_every_message() {
    let (_broker, client) = broker_and_client().await;
    client.admin().queue_create("Q", [("order", "strict")]).await.unwrap();
    put_all(&client, "Q", numbers(0..50)).await;
    assert_eq!(take_all(&client.consumer("Q").await.unwrap()).await, numbers(0..50));
}

#[tokio::test]
async fn a_halted_queue_goes_on_in_order_when_it_is_resumed() {
    let (_broker, client) = broker_and_client().await;
    let admin = client.admin();
    admin.queue_create("Q", [("order", "strict"), ("backout_threshold", "1")]).await.unwrap();
    put_all(&client, "Q", ["poison", "next"]).await;
    let consumer = prefetching(&client, "Q").await;
    for action in [ResumeAction::Retry, ResumeAction::DeadLetter] {
        assert_eq!(text(&soon(consumer.next()).await.unwrap()), "poison");
        eventually("it halts", async || show(&client, "Q").await.halts.len() == 1).await;
        assert!(consumer.get(Wait::No).await.unwrap().is_none());
        admin.queue_resume("Q", action, None).await.unwrap();
    }
    assert_eq!(text(&soon(consumer.next()).await.unwrap().ack()), "next");
    assert_eq!(contents(&client, baton_client::DEAD_LETTER_QUEUE).await, ["poison"]);
}
