//! `baton transaction`.

use baton_client::{Client, ReasonCode, Vote, Wait, Xid};
use serde_json::json;

use crate::run::assert_has;
use crate::support::Broker;

#[tokio::test]
async fn branches_in_doubt_are_listed_and_settled_by_hand() {
    let broker = Broker::dev();
    let client = Client::builder(&broker.url()).client_id("payments").connect().await.unwrap();
    let xids: [Xid; 2] = ["-2:0a:01", "7:0b:"].map(|text| text.parse().unwrap());
    for (xid, body) in xids.iter().zip(["first", "second"]) {
        client.put("IN", body).await.unwrap();
        let unit = client.begin().await.unwrap();
        unit.put("OUT", unit.get("IN", Wait::Forever).await.unwrap().unwrap()).await.unwrap();
        assert_eq!(unit.prepare(xid).await.unwrap(), Vote::Prepared);
    }
    let mut listed = broker.json("transaction list")[0].take();
    assert!(listed["age_ms"].take().is_u64());
    let expected = json!({
        "xid": "-2:0a:01", "state": "prepared", "user": "anonymous", "client_id": "payments",
        "age_ms": null, "gets": 1, "puts": 1, "queues": ["IN", "OUT"],
    });
    assert_eq!(listed, expected);
    broker.run("transaction forget 7:0b:").fails(&["65552"]);
    broker.run("transaction commit 7:ff:").fails(&["65550"]);
    broker.run("transaction commit nonsense").ends(2, &["expected an XID"]);

    assert_eq!(broker.ok("transaction commit -2:0a:01"), "Committed branch -2:0a:01.\n");
    let report = broker.json("transaction rollback 7:0b:");
    assert_eq!(report, json!({ "xid": "7:0b:", "rolled_back": true }));
    assert_eq!([broker.ok("browse OUT"), broker.ok("browse IN")], ["first\n", "second\n"]);
    assert_has(&broker.ok("transaction list"), &["rolled back by hand"]);
    broker.await_log("asked to commit branch -2:0a:01 by hand");
    broker.run("transaction commit 7:0b:").fails(&["65555"]);

    let told = client.branches().rollback(&xids[0]).await.unwrap_err();
    assert_eq!(told.reason_code(), ReasonCode::XA_COMMITTED_BY_HAND);
    client.branches().forget(&xids[0]).await.unwrap();
    broker.ok("transaction forget 7:0b:");
    assert_eq!(broker.json("transaction list"), json!([]));
}
