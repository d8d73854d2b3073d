//! Admin commands.

use baton_client::admin::{DeleteOptions, NO_ATTRIBUTES, RunState, StopMode};
use baton_client::{Client, Wait};

use crate::fixtures::*;

#[tokio::test]
async fn a_queue_is_managed_from_creation_to_deletion() {
    let (_broker, client) = broker_and_client().await;
    let admin = client.admin();
    assert_eq!(admin.queue_create("A.1", NO_ATTRIBUTES).await.unwrap().name, "A.1");
    assert_eq!(code(admin.queue_create("A.1", NO_ATTRIBUTES).await), 2100);
    let altered = admin.queue_alter("A.1", [("max_depth", "5")]).await.unwrap();
    assert_eq!(altered.attribute("max_depth").as_deref(), Some("5"));
    assert_eq!(altered.attribute("colour"), None);
    assert_eq!(admin.queue_list(Some("A.*")).await.unwrap().len(), 1);

    put_all(&client, "A.1", numbers(0..3)).await;
    assert_eq!(code(admin.queue_delete("A.1", DeleteOptions::new()).await), 2055);
    assert_eq!(admin.queue_purge("A.1").await.unwrap(), 3);
    client.put("A.1", "one more").await.unwrap();
    admin.queue_delete("A.1", DeleteOptions::new().purge(true)).await.unwrap();
    assert_eq!(code(admin.queue_show("A.1").await), 2085);
}

#[tokio::test]
async fn any_command_goes_as_json() {
    let (_broker, client) = broker_and_client().await;
    let admin = client.admin();
    let create = r#"{"command": "channel_create", "name": "APPS"}"#;
    let reply: serde_json::Value = admin.command(create).await.unwrap().parse().unwrap();
    assert_eq!(reply["channel"]["name"], "APPS");
    assert_eq!(code(admin.command(create).await), 2100);
    let delete = r#"{"command": "channel_delete", "name": "APPS"}"#;
    assert_eq!(admin.command(delete).await.unwrap(), r#""done""#);
    for bad in ["", "{", r#"{"command": "dance"}"#] {
        let error = admin.command(bad).await.unwrap_err();
        assert_eq!(error.kind(), baton_client::ErrorKind::Refused, "{error}");
    }
}

#[tokio::test]
async fn a_cancelled_command_does_not_answer_the_next() {
    let (_broker, client) = broker_and_client().await;
    let admin = client.admin();
    admin.status().await.unwrap();
    let mut cancelled = Box::pin(admin.connection_list());
    tokio::select! { biased; _ = &mut cancelled => {}, () = async {} => {} }
    drop(cancelled);
    assert_eq!(admin.status().await.unwrap().state, RunState::Running);
}

#[tokio::test]
async fn a_stopped_connection_is_backed_out_and_stays_away() {
    let (broker, operator) = broker_and_client().await;
    operator.put("Q", "held").await.unwrap();
    let stuck = Client::builder(&broker.url()).client_id("stuck").connect().await.unwrap();
    let unit = stuck.begin().await.unwrap();
    unit.get("Q", Wait::No).await.unwrap().unwrap();
    let mut id = None;
    eventually("its unit is listed", async || {
        let all = operator.admin().connection_list().await.unwrap();
        let holder = all.iter().find(|connection| !connection.units_of_work.is_empty());
        id = holder.filter(|holder| holder.peer.client_id == "stuck").map(|holder| holder.id);
        id.is_some()
    })
    .await;
    assert!(operator.client_id().ends_with(&format!("-{}", std::process::id())));

    operator.admin().connection_stop(id.unwrap()).await.unwrap();
    assert!(operator.get("Q", Wait::No).await.unwrap().is_some());
    disconnected(&stuck).await;
    assert_eq!(code(unit.commit().await.into_result()), 2003);
    assert_eq!(code(stuck.connected().await), 2202);
}

#[tokio::test]
async fn a_quiesce_waits_for_a_unit_and_an_immediate_stop_does_not() {
    for (mode, commits) in [(StopMode::Quiesce, true), (StopMode::Immediate, false)] {
        let (mut broker, operator) = broker_and_client().await;
        let client = connect(&broker).await;
        let unit = client.begin().await.unwrap();
        unit.put_checked("Q", "in flight").await.unwrap();
        operator.admin().stop(mode).await.unwrap();
        let commit = unit.commit();
        assert!(broker.wait().success());
        // A commit that crossed the stop has its answer only once the broker is back.
        broker.start();
        assert_eq!(soon(commit).await.is_committed(), commits);
        assert_eq!(contents(&client, "Q").await.len(), usize::from(commits));
    }
}

/// The request may be read by the store's thread, as that sends a confirmation.
#[tokio::test]
async fn a_backup_can_be_asked_for_between_puts_on_the_same_connection() {
    let (_broker, client) = broker_and_client().await;
    let producer = client.producer("Q").await.unwrap();
    for _ in 0..20 {
        for _ in 0..20 {
            producer.put("quick").await.unwrap();
        }
        let confirmation = producer.start_put("under way").await.unwrap();
        tokio::task::yield_now().await;
        let mut backup = client.backup().await.unwrap();
        while backup.next().await.unwrap().is_some() {}
        confirmation.await.unwrap();
    }
    assert_eq!(show(&client, "Q").await.depth, 20 * 21);
}
