//! A client with several addresses: through failovers, and the subscriptions that wait for it.

use std::time::Duration;

use baton_client::admin::{Role, RunState, StopMode};
use baton_client::{Client, CommitOutcome, ErrorKind, Message, Subscription, Wait};
use rustix::process::Signal;

use crate::fixtures::*;
use crate::proxy::Proxy;
use crate::support::group::Group;
use crate::support::{BATON, Broker};

fn twice(url: &str) -> String {
    format!("{url},{}", url.trim_start_matches("amqp://"))
}

/// The depth of each.
async fn subscriptions(client: &Client) -> Vec<u64> {
    soon(client.connected()).await.unwrap();
    client.admin().subscription_list().await.unwrap().iter().map(|it| it.depth).collect()
}

#[tokio::test]
async fn a_standby_turns_a_client_to_the_active_node_or_says_that_there_is_none() {
    let mut group = Group::of(3);
    let (active, standby) = (group.active(), group.standby());
    let url = group[standby].url();
    let client = Client::connect(&url).await.unwrap();
    assert_eq!(client.admin().replica_status().await.unwrap().node, active as u16);
    let visitor = Client::builder(&url).any_role(true).connect().await.unwrap();
    assert_eq!(visitor.admin().status().await.unwrap().role, Role::Standby);
    assert_eq!(code(visitor.put("Q", "refused").await), 2543);

    // The first connection waits for the election.
    group[active].kill();
    Client::connect(&group.url()).await.unwrap().put("Q", "elected").await.unwrap();

    let (active, standby) = (group.active(), group.standby());
    group[active].kill();
    let error = soon(Client::connect(&group.url())).await.unwrap_err();
    assert_eq!((error.kind(), error.reason_code().0), (ErrorKind::Disconnected, 2543));
    assert_eq!(error.refusal().object, group[standby].address);
}

#[tokio::test]
async fn a_first_connection_that_a_takeover_cuts_off_tries_again() {
    // Its login is held up, or else its open.
    for frames_sent in [1, 3] {
        let flags = ["--dev", "--standby"];
        let (mut active, mut standby) = (Broker::with_flags(&flags), Broker::unstarted(&flags));
        std::os::unix::fs::symlink(active.data(), standby.data()).unwrap();
        standby.start();
        let proxy = Proxy::to(&standby).await;
        proxy.requests.lose_after(2 * frames_sent);
        let take_over = async {
            eventually("a frame is held up", async || proxy.requests.has_lost_something()).await;
            active.kill();
        };
        let (client, ()) = tokio::join!(soon(Client::connect(&proxy.url)), take_over);
        client.unwrap().put("Q", "served").await.unwrap();
    }
}

#[tokio::test]
async fn a_first_login_that_gets_no_outcome_tries_again() {
    let broker = Broker::dev();
    let proxy = Proxy::to(&broker).await;
    proxy.requests.lose_after(2);
    let hang_up = async {
        eventually("the login is held up", async || proxy.requests.has_lost_something()).await;
        proxy.cut();
    };
    let (client, ()) = tokio::join!(soon(Client::connect(&proxy.url)), hang_up);
    client.unwrap().put("Q", "served").await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn replica_status_asks_again_wherever_an_open_connection_is_cut() {
    const HANDSHAKE_FRAMES: usize = 5;
    let group = Group::of(1);
    let proxy = Proxy::to(&group[group.active()]).await;
    for frames in HANDSHAKE_FRAMES.. {
        proxy.replies.lose_after(2 * frames);
        let mut command = std::process::Command::new(BATON);
        command.args(["replica", "status", "--url", &proxy.url]);
        let run = tokio::task::spawn_blocking(move || command.output().unwrap());
        let is_due = async || run.is_finished() || proxy.replies.has_lost_something();
        eventually("a frame is lost, or it ends", is_due).await;
        if !proxy.replies.has_lost_something() {
            return assert!(frames > HANDSHAKE_FRAMES + 4, "only {frames} frames came");
        }
        proxy.cut();
        let output = soon(run).await.unwrap();
        assert!(output.status.success(), "after {frames} frames: {output:?}");
    }
}

/// Moves messages from `IN` to `OUT`, one to a unit.
async fn forward_all(client: Client, count: usize) {
    let mut committed = 0;
    while committed < count {
        let unit = client.begin().await;
        let outcome = async {
            let unit = unit?;
            let message = unit.get("IN", Wait::Forever).await?.unwrap();
            unit.put("OUT", message).await?;
            Ok::<_, baton_client::Error>(unit.commit().await)
        };
        match outcome.await {
            Ok(CommitOutcome::Committed) => committed += 1,
            Ok(CommitOutcome::BackedOut(_)) => {}
            Err(error) if [2003, 2009, 2161].contains(&error.reason_code().0) => {
                assert_ne!(error.kind(), ErrorKind::Refused, "{error}");
            }
            other => panic!("{other:?}"),
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn puts_units_and_a_subscription_go_on_through_a_kill_a_freeze_and_a_transfer() {
    const EACH: usize = 20;
    let mut group = Group::of(3);
    let url = group.url();
    let producer = Client::connect(&url).await.unwrap();
    let subscriber = Client::connect(&url).await.unwrap().subscribe("news").await.unwrap();
    let worker = tokio::spawn(forward_all(Client::connect(&url).await.unwrap(), 4 * EACH));
    let mut frozen = 0;
    for (round, texts) in numbers(0..4 * EACH).chunks(EACH).enumerate() {
        match round {
            1 => {
                let active = group.active();
                group[active].kill_and_restart();
            }
            2 => {
                group.await_whole();
                frozen = group.active();
                group[frozen].signal(Signal::STOP);
            }
            3 => {
                group[frozen].signal(Signal::CONT);
                group.await_whole();
                producer.admin().replica_transfer(&[], None).await.unwrap();
            }
            _ => {}
        }
        for text in texts {
            soon(producer.put("IN", text.as_str())).await.unwrap();
            soon(producer.publish("news", text.as_str())).await.unwrap();
        }
    }
    soon(worker).await.unwrap();
    assert_eq!(contents(&producer, "OUT").await, numbers(0..4 * EACH));
    assert_eq!(take_all(&subscriber).await, numbers(0..4 * EACH));
    subscriber.close().await.unwrap();
    assert_eq!(subscriptions(&producer).await, [0; 0]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_commit_whose_answer_went_with_the_active_node_is_resolved_by_the_next() {
    let mut group = Group::of(3);
    let observer = Client::connect(&group.url()).await.unwrap();
    for (queue, is_killed, arrives) in [("A", true, true), ("B", true, false), ("C", false, true)] {
        let active = group.active();
        let proxy = Proxy::to(&group[active]).await;
        let others = (1..=3).filter(|node| *node != active).map(|node| &*group[node].address);
        let url = format!("{},{}", proxy.url, others.collect::<Vec<_>>().join(","));
        // If the proxy is slow to answer, a standby's redirect leads past it.
        let client = loop {
            let client = Client::builder(&url).idle_timeout(PATIENCE).connect().await.unwrap();
            let reads = proxy.replies.reads();
            client.admin().status().await.unwrap();
            if proxy.replies.reads() > reads {
                break client;
            }
        };
        let unit = client.begin().await.unwrap();
        unit.put_checked(queue, "once").await.unwrap();
        let direction = if arrives { &proxy.replies } else { &proxy.requests };
        direction.lose();
        let commit = tokio::spawn(unit.commit());
        match arrives {
            true => durable_depth_reaches(&observer, queue, 1).await,
            false => eventually("it is sent", async || direction.has_lost_something()).await,
        }
        match is_killed {
            true => group[active].kill_and_restart(),
            false => observer.admin().replica_transfer(&[], None).await.unwrap(),
        }
        match soon(commit).await.unwrap() {
            CommitOutcome::Committed => assert!(arrives),
            CommitOutcome::BackedOut(error) => assert!(!arrives, "{error}"),
            CommitOutcome::Unknown(error) => panic!("{error}"),
        }
        assert_eq!(contents(&client, queue).await, ["once"][..usize::from(arrives)]);
        group.await_whole();
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_transfer_backs_out_only_the_unit_that_is_open_at_its_deadline() {
    let group = Group::of(3);
    let (active, url) = (group.active(), group.url());
    let connect = async || Client::connect(&url).await.unwrap();
    let (operator, prompt, late) = (connect().await, connect().await, connect().await);
    put_all(&operator, "IN", ["prompt", "late"]).await;
    let (finishing, stuck) = (prompt.begin().await.unwrap(), late.begin().await.unwrap());
    for unit in [&finishing, &stuck] {
        let message = unit.get("IN", Wait::Forever).await.unwrap().unwrap();
        unit.put_checked("OUT", message).await.unwrap();
    }
    let (more, bystander) =
        (prompt.consumer("MORE").await.unwrap(), prompt.consumer("OTHER").await.unwrap());
    let unrelated_get = started(bystander.next());

    operator.admin().replica_transfer(&[], Some(Duration::from_secs(3))).await.unwrap();
    assert_eq!(operator.admin().status().await.unwrap().state, RunState::Quiescing);
    assert_eq!(code(finishing.get(&more, Wait::Forever).await), 2161);
    finishing.commit().await.into_result().unwrap();
    // New work waits for the next node.
    soon(operator.put("OTHER", "new")).await.unwrap();
    assert_ne!(group.active(), active);
    assert!(matches!(soon(stuck.commit()).await, CommitOutcome::BackedOut(_)));
    assert_eq!(text(&soon(unrelated_get).await.unwrap().ack()), "new");
    assert_eq!(contents(&operator, "OUT").await, ["prompt"]);
    assert_eq!(contents(&operator, "IN").await, ["late"]);
}

#[tokio::test]
async fn a_quiesce_lets_a_unit_finish_and_only_delays_a_fault_tolerant_clients_new_work() {
    let (mut broker, operator) = broker_and_client().await;
    let url = twice(&broker.url());
    let (busy, idle) = (Client::connect(&url).await.unwrap(), Client::connect(&url).await.unwrap());
    let (consumer, producer) =
        (idle.consumer("Q").await.unwrap(), idle.producer("Q").await.unwrap());
    let get = started(consumer.next());
    let unit = busy.begin().await.unwrap();
    unit.put("Q", "in flight").await.unwrap();
    eventually("the unit has begun", async || {
        operator.admin().status().await.unwrap().units_of_work == 1
    })
    .await;
    operator.admin().stop(StopMode::Quiesce).await.unwrap();
    let put = producer.start_put("new").await.unwrap();
    unit.commit().await.into_result().unwrap();
    assert!(broker.wait().success());
    broker.start();
    soon(put).await.unwrap();
    assert_eq!(text(&soon(get).await.unwrap().ack()), "in flight");
    assert_eq!(take_all(&consumer).await, ["new"]);
}

#[tokio::test]
async fn a_quiesce_wakes_a_units_get_from_a_consumer_that_was_already_waiting() {
    let (mut broker, operator) = broker_and_client().await;
    let client = Client::connect(&twice(&broker.url())).await.unwrap();
    let consumer = client.consumer("IDLE").await.unwrap();
    let _waiting = started(consumer.next());
    let unit = client.begin().await.unwrap();
    unit.put("Q", "in flight").await.unwrap();
    eventually("the unit has begun", async || {
        operator.admin().status().await.unwrap().units_of_work == 1
    })
    .await;
    operator.admin().stop(StopMode::Quiesce).await.unwrap();
    // Its answer comes behind the end of the consumer's link.
    client.admin().status().await.unwrap();
    let refusal = soon(unit.get(&consumer, Wait::Forever)).await.unwrap_err();
    assert!(refusal.to_string().contains("2161"), "{refusal}");
    unit.commit().await.into_result().unwrap();
    assert!(broker.wait().success());
}

#[tokio::test]
async fn only_a_fault_tolerant_subscriber_keeps_its_persistent_messages() {
    let (mut broker, plain) = broker_and_client().await;
    let tolerant = Client::connect(&twice(&broker.url())).await.unwrap();
    let forgotten = plain.subscribe("news").await.unwrap();
    let kept = tolerant.subscribe(Subscription::plain("news").no_local(true)).await.unwrap();
    let shared = tolerant.subscribe(Subscription::shared("news", "pool")).await.unwrap();
    plain.publish("news", "kept").await.unwrap();
    plain.publish("news", Message::text("fleeting").with_persistence(false)).await.unwrap();
    broker.kill();
    disconnected(&tolerant).await;
    disconnected(&plain).await;
    broker.start();
    assert_eq!(take_all(&forgotten).await, [""; 0]);
    soon(tolerant.publish("news", "its own")).await.unwrap();
    assert_eq!(take_all(&kept).await, ["kept"]);
    assert_eq!(take_all(&shared).await, ["kept", "its own"]);

    // The shared one still waits for any others that it had.
    tolerant.close().await.unwrap();
    assert_eq!(subscriptions(&plain).await.len(), 2);
    plain.admin().manager_alter([("ft_reconnect_timeout", "1ms")]).await.unwrap();
    eventually("its time is up", async || subscriptions(&plain).await.len() == 1).await;
}

#[tokio::test]
async fn a_subscription_collects_while_its_subscriber_is_away_until_the_timeout() {
    let (mut broker, observer) = broker_and_client().await;
    let proxy = Proxy::to(&broker).await;
    let builder = Client::builder(&twice(&proxy.url)).idle_timeout(PATIENCE);
    let subscriber = builder.connect().await.unwrap().subscribe("news").await.unwrap();
    proxy.replies.lose();
    observer.publish("news", "missed").await.unwrap();
    proxy.strand();
    assert_eq!(text(&soon(subscriber.next()).await.unwrap().ack()), "missed");

    // Dropped in an outage, it cannot say goodbye.
    observer.admin().manager_alter([("ft_reconnect_timeout", "2s")]).await.unwrap();
    proxy.requests.lose();
    drop(subscriber);
    broker.kill();
    disconnected(&observer).await;
    proxy.cut();
    broker.start();
    assert_eq!(subscriptions(&observer).await.len(), 1);
    eventually("its time is up", async || subscriptions(&observer).await.is_empty()).await;
    broker.kill();
    disconnected(&observer).await;
    broker.start();
    assert_eq!(subscriptions(&observer).await, [0; 0]);
}
