//! Operators and their workers: init, ping and send.

use std::time::Duration;

use baton_client::Wait;
use baton_client::token::WorkerState::{Away, Holding, HoldingIdle, Waiting};
use baton_client::token::{self, Answer, Ending, Event, Response, Vitals, Worker};

use crate::fixtures::*;
use crate::proxy::Proxy;

fn vitals(responses: &[Response]) -> Vec<Vitals> {
    let reached = |response: &Response| match response.answer {
        Answer::Reached(vitals) => vitals,
        other => panic!("{other:?}"),
    };
    responses.iter().map(reached).collect()
}

#[tokio::test]
async fn init_replaces_the_contents_unless_the_queue_is_in_use() {
    let (broker, client) = broker_and_client().await;
    put_all(&client, TOKENS, ["old", "older"]).await;
    assert_eq!(code(token::init(&client, TOKENS, 3, "data").await), 2046);
    assert_eq!(contents(&client, TOKENS).await, ["old", "older"]);
    client.admin().queue_alter(TOKENS, [("token", "true")]).await.unwrap();
    token::init(&client, TOKENS, 3, "data").await.unwrap();
    assert_eq!(contents(&client, "SYSTEM.DEAD.LETTER.QUEUE").await, ["old", "older"]);
    assert_eq!(contents(&client, TOKENS).await, ["BATON-TOKEN\ndata"; 3]);
    assert!(show(&client, TOKENS).await.attributes.token);
    assert_eq!(code(token::init(&client, TOKENS, 0, "").await), 2046);

    let worker = Running::forwarding(&broker).await;
    assert_eq!(code(token::init(&client, TOKENS, 1, "").await), 2042);
    token::send(&client, TOKENS, token::STOP, PATIENCE).await.unwrap();
    worker.summary().await;

    let holder = connect(&broker).await;
    let unit = holder.begin().await.unwrap();
    unit.get(TOKENS, Wait::No).await.unwrap().unwrap();
    holder.close_queue(TOKENS).await.unwrap();
    assert_eq!(code(token::init(&client, TOKENS, 1, "").await), 2042);
    unit.backout().await;
    token::init(&client, TOKENS, 1, "").await.unwrap();
    assert_eq!(show(&client, TOKENS).await.depth, 1);
}

#[tokio::test]
async fn paused_workers_hand_the_token_on_and_resume_in_order() {
    let (broker, client) = broker_with_tokens(1).await;
    let mut workers = Vec::new();
    for _ in 0..3 {
        workers.push(Running::forwarding(&broker).await);
    }
    states_become(&client, TOKENS, &[HoldingIdle, Waiting, Waiting]).await;
    let responses = token::send(&client, TOKENS, token::PAUSE, PATIENCE).await.unwrap();
    assert_eq!(vitals(&responses).iter().filter(|vitals| vitals.paused).count(), 3);
    put_all(&client, "IN", numbers(0..400)).await;
    for worker in &mut workers {
        worker.event(|event| matches!(event, Event::Paused)).await;
    }
    states_become(&client, TOKENS, &[Away; 3]).await;
    assert_eq!(show(&client, "OUT").await.depth, 0);

    // Words that fall at any point of a worker's cycle.
    for word in [token::RESUME, token::PAUSE].repeat(50).into_iter().chain([token::RESUME]) {
        assert_eq!(vitals(&token::send(&client, TOKENS, word, PATIENCE).await.unwrap()).len(), 3);
    }
    depth_reaches(&client, "OUT", 400).await;
    assert_eq!(contents(&client, "OUT").await, numbers(0..400));
}

#[tokio::test]
async fn any_other_word_reaches_the_application_and_keeps_the_line() {
    let (broker, client) = broker_with_tokens(1).await;
    let mut workers = [Running::forwarding(&broker).await, Running::forwarding(&broker).await];
    states_become(&client, TOKENS, &[HoldingIdle, Waiting]).await;
    let before = token::send(&client, TOKENS, "reload", PATIENCE).await.unwrap();
    for worker in &mut workers {
        worker.event(|event| matches!(event, Event::Word(word) if word == "reload")).await;
    }
    let after = token::status(&client, TOKENS).await.unwrap().workers;
    assert_eq!((after[0].connection, after[0].state), (before[0].worker.connection, HoldingIdle));

    token::send(&client, TOKENS, token::PAUSE, PATIENCE).await.unwrap();
    token::send(&client, TOKENS, token::STOP, PATIENCE).await.unwrap();
    for worker in workers {
        assert_eq!(worker.summary().await.ending, Ending::Stopped);
    }
}

#[tokio::test]
async fn a_worker_answers_while_its_handler_blocks_and_stops_after_it() {
    let (broker, client) = broker_with_tokens(1).await;
    put_all(&client, "IN", ["quick", "slow", "never"]).await;
    let (release, blocked) = std::sync::mpsc::channel();
    let worker = Worker::new(&connect(&broker).await, TOKENS, "IN");
    let thread = std::thread::spawn(move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(worker.run(async |work| match work.message().as_text() {
            Some("slow") => Ok(blocked.recv()?),
            _ => Ok(()),
        }))
    });
    eventually("the slow one is in hand", async || {
        let all = client.admin().connection_list().await.unwrap();
        let has_both = all.iter().flat_map(|one| &one.units_of_work).any(|unit| unit.gets == 2);
        has_both && show(&client, "IN").await.depth == 2
    })
    .await;
    states_become(&client, TOKENS, &[Holding]).await;
    eventually("it has counted the first", async || {
        vitals(&token::ping(&client, TOKENS, PATIENCE).await.unwrap())[0].messages == 1
    })
    .await;
    assert_eq!(
        vitals(&token::send(&client, TOKENS, token::STOP, PATIENCE).await.unwrap()).len(),
        1
    );
    release.send(()).unwrap();
    assert_eq!(thread.join().unwrap().unwrap().committed, 2);
    assert_eq!(contents(&client, "IN").await, ["never"]);
}

#[tokio::test]
async fn ping_names_those_that_cannot_answer() {
    let (broker, client) = broker_with_tokens(1).await;
    let proxy = Proxy::to(&broker).await;
    let deaf = baton_client::Client::connect(&proxy.url).await.unwrap();
    tokio::spawn(Worker::new(&deaf, TOKENS, "IN").run(forward));
    states_become(&client, TOKENS, &[HoldingIdle]).await;
    let _by_hand = connect(&broker).await.consumer(TOKENS).await.unwrap();
    proxy.replies.lose();
    let responses = token::ping(&client, TOKENS, Duration::from_millis(100)).await.unwrap();
    let answers: Vec<_> = responses.iter().map(|response| response.answer).collect();
    assert_eq!(answers, [Answer::Silent, Answer::NoControlAddress]);
}
