//! Users, grants and channels go wherever the queues go.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use baton_client::{Client, SendPassword};

use crate::run::{Ended, Run, baton};
use crate::support::Broker;
use crate::support::group::Group;

fn as_owner(broker: &Broker, words: &str) -> Ended {
    baton(words).env("BATON_DATA", broker.data()).run()
}

fn as_app(broker: &Broker, words: &str) -> Ended {
    baton(words).env("BATON_URL", format!("amqp://app:sesame@{}", broker.address)).run()
}

fn define_app(broker: &Broker) {
    for words in [
        "queue create Q",
        "user create app password=sesame",
        "group create apps members=app",
        "grant connect --group apps",
        "grant send,receive --queue Q --user app",
        "revoke receive --queue Q --user app",
        "channel create CLOSED",
        "channel rule add CLOSED --block",
    ] {
        as_owner(broker, words).ok();
    }
}

fn assert_app_only_sends(broker: &Broker) {
    as_app(broker, "put Q text").ok();
    as_app(broker, "get Q").fails(&["2035", "`receive`"]);
    as_app(broker, "put Q text --channel CLOSED").fails(&["2035"]);
}

#[test]
fn through_a_standby_and_a_failover() {
    let directory = tempfile::tempdir().unwrap();
    let secret = directory.path().join("secret");
    fs::write(&secret, "0123456789abcdef").unwrap();
    fs::set_permissions(&secret, fs::Permissions::from_mode(0o600)).unwrap();
    let mut group = Group::unstarted(3, &["--replica-secret", secret.to_str().unwrap()]);
    (1..=3).for_each(|node| group[node].start());
    group.await_whole();
    let (active, standby) = (group.active(), group.standby());
    define_app(&group[standby]);
    assert_app_only_sends(&group[standby]);
    // A standby cannot check a proof, so the client goes on to the next address.
    let url = format!("amqp://app:sesame@{},{}", group[standby].address, group[active].address);
    let by_scram = Client::builder(&url).send_password(SendPassword::Never).connect();
    tokio::runtime::Runtime::new().unwrap().block_on(by_scram).unwrap();
    for node in [active, standby] {
        as_app(&group[node], "replica promote --force").ends(1, &[]);
        as_app(&group[node], "stop").ends(1, &[]);
    }
    assert_eq!(group.active_among(&[active]), active);

    group[active].kill();
    assert_app_only_sends(&group[group.active()]);
}

#[test]
fn through_a_backup() {
    let (first, mut second) = (Broker::with_flags(&[]), Broker::unstarted(&[]));
    define_app(&first);
    let file = first.scratch("backup");
    as_owner(&first, &format!("backup {}", file.display())).ok();
    baton("restore").arg(file).arg("--data").arg(second.data()).run().ok();
    second.start();
    assert_app_only_sends(&second);
    second.kill();
    baton("check --data").arg(second.data()).run().ok();
}
