//! Token workers at work.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use baton_client::admin::StopMode;
use baton_client::token::WorkerState::{Away, Holding, HoldingIdle, Waiting};
use baton_client::token::{self, Ending, Event, Worker};
use baton_client::{DEAD_LETTER_QUEUE, ReasonCode, Wait};
use tokio::sync::{Semaphore, oneshot};

use crate::fixtures::*;

#[tokio::test]
async fn ten_workers_share_the_token_evenly_and_keep_order() {
    let (broker, client) = broker_with_tokens(1).await;
    let mut workers = Vec::new();
    for _ in 0..10 {
        workers.push(Running::forwarding(&broker).await);
    }
    states_become(&client, TOKENS, &[&[HoldingIdle][..], &[Waiting; 9]].concat()).await;
    put_all(&client, "IN", numbers(0..200)).await;
    depth_reaches(&client, "OUT", 200).await;
    token::send(&client, TOKENS, token::STOP, PATIENCE).await.unwrap();
    for worker in workers {
        let summary = worker.summary().await;
        // On a busy machine, a connection's thread can be held up for a whole round.
        assert!(
            summary.ending == Ending::Stopped && summary.committed.abs_diff(20) <= 2,
            "{summary:?}"
        );
    }
    assert_eq!(contents(&client, "OUT").await, numbers(0..200));
    assert_eq!(contents(&client, TOKENS).await, ["BATON-TOKEN\n"]);
}

#[tokio::test]
async fn three_tokens_allow_three_messages_at_a_time() {
    let (broker, client) = broker_with_tokens(3).await;
    let (gate, entered) = (Arc::new(Semaphore::new(0)), Arc::new(AtomicUsize::new(0)));
    for _ in 0..5 {
        let worker = Worker::new(&connect(&broker).await, TOKENS, "IN");
        let (gate, entered) = (gate.clone(), entered.clone());
        tokio::spawn(worker.run(async move |work| {
            entered.fetch_add(1, SeqCst);
            gate.acquire().await?.forget();
            forward(work).await
        }));
    }
    put_all(&client, "IN", numbers(0..20)).await;
    states_become(&client, TOKENS, &[Holding, Holding, Holding, Waiting, Waiting]).await;
    eventually("three are handled", async || entered.load(SeqCst) == 3).await;
    assert_eq!(show(&client, "IN").await.held, 3);
    gate.add_permits(20);
    depth_reaches(&client, "OUT", 20).await;
    assert_eq!(token::status(&client, TOKENS).await.unwrap().tokens, 3);
}

#[tokio::test]
async fn a_failed_handler_backs_out_the_message_and_the_tokens_data() {
    let (_broker, client) = broker_with_tokens(1).await;
    token::init(&client, TOKENS, 1, "seen:").await.unwrap();
    put_all(&client, "IN", ["a", "b"]).await;
    let worker = Worker::new(&client, TOKENS, "IN").max_messages(2);
    let run = worker.run(async |work| {
        work.set_token_data(&format!("{}{}", work.token_data(), text(work.message())));
        forward(work).await?;
        if work.message().delivery_count() == 0 { Err("not yet".into()) } else { Ok(()) }
    });
    let summary = soon(run).await.unwrap();
    assert_eq!((summary.ending, summary.committed), (Ending::MessageLimit, 2));
    assert_eq!(summary.backed_out, 2);
    assert_eq!(contents(&client, "OUT").await, ["a", "b"]);
    let token = client.get(TOKENS, Wait::No).await.unwrap().unwrap();
    assert_eq!((token::data_of(&token), token.is_persistent()), (Some("seen:ab"), true));
}

#[tokio::test]
async fn a_worker_pausing_after_a_failure_leaves_the_token_and_still_listens() {
    for ending in [Ending::Stopped, Ending::Shutdown] {
        let (broker, client) = broker_with_tokens(1).await;
        client.put("IN", "work").await.unwrap();
        let (worker, events) = Running::prepare(&broker).await;
        let (signal, shutdown) = oneshot::channel();
        let run = worker
            .pause_after_failure(|_| Duration::MAX)
            .run_until(shutdown, async |_| Err("never".into()));
        let mut failing = Running::watch(tokio::spawn(run), events).await;
        failing.event(|event| matches!(event, Event::HandlerFailed(_))).await;
        states_become(&client, TOKENS, &[Away]).await;
        let other = Worker::new(&client, TOKENS, "IN").max_messages(1);
        assert_eq!(soon(other.run(forward)).await.unwrap().committed, 1);

        token::send(&client, TOKENS, "reload", PATIENCE).await.unwrap();
        failing.event(|event| matches!(event, Event::Word(_))).await;
        if ending == Ending::Stopped {
            token::send(&client, TOKENS, token::STOP, PATIENCE).await.unwrap();
        } else {
            signal.send(()).unwrap();
        }
        let summary = failing.summary().await;
        assert_eq!((summary.ending, summary.backed_out), (ending, 1));
    }
}

#[tokio::test]
async fn a_pause_ends_and_a_success_resets_the_count_of_failures() {
    let (_broker, client) = broker_with_tokens(1).await;
    put_all(&client, "IN", ["a", "b"]).await;
    let (record, counts) = std::sync::mpsc::channel();
    let worker = Worker::new(&client, TOKENS, "IN").max_messages(2).pause_after_failure(move |n| {
        record.send(n).unwrap();
        Duration::from_millis(u64::from(n) - 1)
    });
    let run = worker.run(async |work| match work.message().delivery_count() {
        0..3 => Err("not yet".into()),
        _ => Ok(()),
    });
    assert_eq!(soon(run).await.unwrap().committed, 2);
    assert_eq!(counts.try_iter().collect::<Vec<_>>(), [1, 2, 3, 1, 2, 3]);
}

#[tokio::test]
async fn workers_outlast_a_crash_and_a_quiesce() {
    let (mut broker, client) = broker_with_tokens(1).await;
    let mut workers = Vec::new();
    for _ in 0..3 {
        workers.push(Running::forwarding(&broker).await);
    }
    put_all(&client, "IN", numbers(0..600)).await;
    for round in 1..=4 {
        depth_reaches(&client, "OUT", round * 100).await;
        if round % 2 == 1 {
            broker.kill();
        } else {
            soon(connect(&broker).await.admin().stop_and_wait(StopMode::Quiesce)).await.unwrap();
            assert!(broker.wait().success());
        }
        broker.start();
    }
    depth_reaches(&client, "OUT", 600).await;
    states_become(&client, TOKENS, &[HoldingIdle, Waiting, Waiting]).await;
    assert_eq!(contents(&client, "OUT").await, numbers(0..600));
    assert_eq!(token::status(&client, TOKENS).await.unwrap().tokens, 1);
    token::send(&client, TOKENS, token::STOP, PATIENCE).await.unwrap();
    for worker in workers {
        assert_eq!(worker.summary().await.ending, Ending::Stopped);
    }
}

#[tokio::test]
async fn an_idle_holder_delays_no_quiesce() {
    let (mut broker, client) = broker_with_tokens(1).await;
    let mut worker = Running::forwarding(&broker).await;
    states_become(&client, TOKENS, &[HoldingIdle]).await;
    soon(client.admin().stop_and_wait(StopMode::QuiesceWithin(PATIENCE * 2))).await.unwrap();
    let event = worker.event(|event| matches!(event, Event::Interrupted(_))).await;
    assert!(matches!(event, Event::Interrupted(error) if error.reason_code().0 == 2161));
    broker.wait();
    broker.start();
    connect(&broker).await.put("IN", "after").await.unwrap();
    worker.event(|event| matches!(event, Event::Committed)).await;
}

#[tokio::test]
async fn shutdown_and_the_idle_limit_end_a_waiting_worker() {
    let (mut broker, client) = broker_with_tokens(1).await;
    let idle = Worker::new(&client, TOKENS, "IN").max_idle(Duration::from_millis(50));
    assert_eq!(soon(idle.run(forward)).await.unwrap().ending, Ending::IdleLimit);
    assert_eq!(show(&client, TOKENS).await.input_handles, 0);

    for during_outage in [false, true] {
        let (signal, shutdown) = oneshot::channel();
        let task = tokio::spawn(Worker::new(&client, TOKENS, "IN").run_until(shutdown, forward));
        states_become(&client, TOKENS, &[HoldingIdle]).await;
        if during_outage {
            broker.kill();
        }
        signal.send(()).unwrap();
        assert_eq!(soon(task).await.unwrap().unwrap().ending, Ending::Shutdown);
    }
}

#[tokio::test]
async fn a_stray_message_is_set_aside() {
    let (broker, client) = broker_with_tokens(1).await;
    let stray = baton_client::Message::text("an order").with_priority(9).with_property("n", 1);
    client.put(TOKENS, stray).await.unwrap();
    client.put("IN", "work").await.unwrap();
    let mut worker = Running::forwarding(&broker).await;
    worker.event(|event| matches!(event, Event::Stray(_))).await;
    worker.event(|event| matches!(event, Event::Committed)).await;

    let dead = client.get(DEAD_LETTER_QUEUE, Wait::No).await.unwrap().unwrap();
    assert_eq!((dead.as_text(), dead.property("n")), (Some("an order"), Some(&1.into())));
    let why = dead.dead_letter().unwrap();
    assert_eq!((why.reason, why.source), (ReasonCode::FORMAT_ERROR, TOKENS));
    assert_eq!(token::status(&client, TOKENS).await.unwrap().tokens, 1);
}

#[tokio::test]
async fn a_worker_fails_on_what_waiting_cannot_mend() {
    let (_broker, client) = broker_with_tokens(1).await;
    assert_eq!(code(soon(Worker::new(&client, TOKENS, "bad name").run(forward)).await), 2152);
    assert_eq!(code(Worker::new(&client, TOKENS, TOKENS).run(forward).await), 2046);

    let first = started(Worker::new(&client, TOKENS, "IN").run(forward));
    assert_eq!(code(Worker::new(&client, TOKENS, "IN").run(forward).await), 2042);
    client.admin().queue_alter(TOKENS, [("put", "disabled")]).await.unwrap();
    client.put("IN", "work").await.unwrap();
    assert_eq!(code(soon(first).await), 2051);
    assert_eq!(contents(&client, "IN").await, ["work"]);
}
