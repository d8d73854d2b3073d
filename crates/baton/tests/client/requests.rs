//! Request and reply.

use std::time::Duration;

use baton_client::{Client, Message, Value};

use crate::fixtures::*;

async fn next_request(server: &Client) -> Message {
    server.get("Q", PATIENCE).await.unwrap().unwrap()
}

async fn answer(server: &Client, request: &Message, body: &str, id: Option<&Value>) {
    let reply =
        Message::text(body).with_standard_properties(|all| all.correlation_id = id.cloned());
    server.put(request.reply_to().unwrap(), reply).await.unwrap();
}

#[tokio::test]
async fn each_request_gets_its_own_reply() {
    let (broker, client) = broker_and_client().await;
    let server = connect(&broker).await;
    let serving = async {
        let requests = [next_request(&server).await, next_request(&server).await];
        for request in requests.iter().rev() {
            answer(&server, request, "stray", Some(&"another".into())).await;
            answer(&server, request, &text(request).to_uppercase(), request.message_id()).await;
        }
    };
    let ask = async |body| text(&client.request("Q", body, PATIENCE).await.unwrap().unwrap());
    let (first, second, ()) = tokio::join!(ask("a"), ask("b"), serving);
    assert_eq!([first, second], ["A", "B"]);
}

#[tokio::test]
async fn a_reply_may_carry_either_id_or_none() {
    let (broker, client) = broker_and_client().await;
    let server = connect(&broker).await;
    for id in [Some("mine".into()), Some("ours".into()), None] {
        let request = Message::text("?").with_message_id("mine").with_correlation_id("ours");
        let serving =
            async { answer(&server, &next_request(&server).await, "!", id.as_ref()).await };
        let (reply, ()) = tokio::join!(client.request("Q", request, PATIENCE), serving);
        assert_eq!(text(&reply.unwrap().unwrap()), "!");
    }
}

#[tokio::test]
async fn an_unanswered_request_times_out_and_leaves_no_reply_queue() {
    let (_broker, client) = broker_and_client().await;
    let before = client.admin().queue_list(Some("$tmp*")).await.unwrap().len();
    assert!(client.request("Q", "?", Duration::from_millis(50)).await.unwrap().is_none());
    assert_eq!(client.admin().queue_list(Some("$tmp*")).await.unwrap().len(), before);
}

#[tokio::test]
async fn a_lost_connection_leaves_a_request_in_doubt() {
    let (mut broker, client) = broker_and_client().await;
    let server = connect(&broker).await;
    let crash = async {
        next_request(&server).await;
        broker.kill();
    };
    let (reply, ()) = tokio::join!(client.request("Q", "?", PATIENCE), crash);
    assert_eq!(code(reply), 2549);
}
