use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use crate::support::{Server, assert_put_off, assert_refused, proven, web_service};

async fn answering(status: u16, body: impl ToString) -> Server {
    let (url, _) = web_service(vec![(status, body.to_string())]).await;
    Server::new(&format!("callout.url = '{url}'")).await
}

#[tokio::test]
async fn the_service_is_told_who_asks_and_names_the_identity() {
    let answer = json!({"allow": true, "user": "b", "groups": ["z", "", "a", "z"], "expires_in_seconds": 60});
    let (url, mut requests) = web_service(vec![(200, answer.to_string())]).await;
    let token = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&token, "ours\n").unwrap();
    let server =
        Server::new(&format!("callout = {{ url = '{url}', token_file = {:?} }}", token.path()))
            .await;

    let identity = proven(server.plain("\"bob\"", "a\r\nb").await);
    assert_eq!((identity.user.as_str(), identity.source), ("b", "callout"));
    assert_eq!(identity.groups, ["a", "z"]);
    let left = identity.expires_at.unwrap().duration_since(SystemTime::now()).unwrap();
    assert!((Duration::from_secs(30)..=Duration::from_secs(60)).contains(&left));

    let request = requests.recv().await.unwrap();
    let (head, body) = request.split_once("\r\n\r\n").unwrap();
    assert!(head.starts_with("POST /check?key=hunter2 HTTP/1.1\r\n"), "{head}");
    assert!(head.contains("authorization: Bearer ours"), "{head}");
    let expected = json!({
        "user": "\"bob\"", "password": "a\r\nb", "address": "192.0.2.1", "tls": true, "common_name": null,
    });
    assert_eq!(serde_json::from_str::<Value>(body).unwrap(), expected);
}

#[tokio::test]
async fn a_no_and_a_name_that_is_not_the_services_to_give_are_refusals() {
    for (status, body, cause) in [
        (403, json!({"allow": true}), "403"),
        (200, json!({"allow": false}), "did not allow"),
        (200, json!({"allow": true, "user": "admin"}), "reserved"),
        (200, json!({"allow": true, "user": "keyed"}), "a built-in user"),
    ] {
        assert_refused(answering(status, body).await.plain("bob", "hunter2").await, cause);
    }
}

#[tokio::test]
async fn built_in_and_reserved_names_are_not_asked_about() {
    let server = answering(200, json!({"allow": true, "expires_in_seconds": u64::MAX})).await;
    for (user, cause) in [("ann", "is wrong"), ("keyed", "no password"), ("anonymous", "reserved")]
    {
        assert_refused(server.plain(user, "hunter2").await, cause);
    }
    assert_eq!(proven(server.plain("bob", "hunter2").await).user, "bob");
}

#[tokio::test]
async fn a_broken_service_admits_nobody_and_is_not_quoted() {
    for (status, body, cause) in [
        (500, "hunter2", "500"),
        (302, "", "302"),
        (200, "{}", "not the expected JSON"),
        (200, r#"{"allow": "hunter2"}"#, "not the expected JSON"),
        (200, &" ".repeat(300_000), "length limit"),
    ] {
        assert_put_off(answering(status, body).await.plain("bob", "hunter2").await, cause);
    }
}

#[tokio::test(start_paused = true)]
async fn a_silent_service_is_given_up() {
    let (url, _) = web_service(Vec::new()).await;
    let server = Server::new(&format!("callout = {{ url = '{url}', timeout_seconds = 3 }}")).await;
    assert_put_off(server.plain("bob", "hunter2").await, "no answer in 3 s");
}

#[tokio::test]
async fn scram_is_offered_only_where_it_shuts_nobody_out() {
    assert_eq!(Server::new("").await.mechanisms(), ["SCRAM-SHA-256", "PLAIN"]);
    let (url, _) = web_service(Vec::new()).await;
    let forced = Server::new(&format!("always_offer_scram = true\ncallout.url = '{url}'")).await;
    assert_eq!(forced.mechanisms(), ["SCRAM-SHA-256", "PLAIN"]);

    let mut server = Server::new(&format!("callout.url = '{url}'")).await;
    assert_eq!(server.mechanisms(), ["PLAIN"]);
    server.transport.is_local = true;
    assert_eq!(server.mechanisms(), ["SCRAM-SHA-256", "PLAIN"]);
    (server.transport.is_local, server.transport.is_encrypted) = (false, false);
    assert_eq!(server.mechanisms(), ["SCRAM-SHA-256"]);
}
