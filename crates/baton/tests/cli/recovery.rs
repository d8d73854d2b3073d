//! Disaster recovery between two sites, there and back.

use serde_json::Value;

use crate::run::{Run, assert_has, baton};
use crate::support::group::Group;
use crate::support::{Broker, wait_until};

fn member(group: &Group, asked: usize, node: usize) -> Value {
    let members = group.status(asked)["members"].as_array().cloned().unwrap_or_default();
    members.into_iter().find(|member| member["node"] == node).unwrap_or_default()
}

/// A group, and its recovery replica.
fn two_sites(voters: usize) -> (Group, usize) {
    let mut group = Group::of(voters);
    group.run("put Q first").ok();
    let far = group.grow();
    group.run(&format!("replica add {} --recovery", group.member(far))).ok();
    group.await_whole();
    (group, far)
}

#[test]
fn after_a_promotion_the_old_site_stops_saves_what_it_alone_has_and_takes_over_again() {
    let (mut group, far) = two_sites(1);
    assert_eq!(group[far].json("status")["role"], "standby");
    group[far].run("replica promote").fails(&["another node is active", "replica transfer"]);
    group[far].ok("stop");
    group[far].wait();
    group[1].ok("put Q stranded-1 stranded-2");
    wait_until("the lag shows", || {
        let lag = &member(&group, 1, far)["lag"];
        lag["messages"] == 2 && lag["ms"].as_u64() > Some(0)
    });
    let epoch = group[1].json("status")["epoch"].as_u64().unwrap();
    group[1].await_log("now active");
    group[1].kill();

    group[far].start();
    let promotion = group[far].json("replica promote");
    assert!(promotion["generation"] == 1 && promotion["heard_at"].is_u64(), "{promotion}");
    group[far].ok("put Q second");
    assert!(group[far].json("status")["epoch"].as_u64().unwrap() > epoch + 100);

    group[1].start();
    group.await_trouble(1, "replica rejoin");
    assert_eq!(group[1].log().matches("now active").count(), 1, "{}", group[1].log());
    let rejoined = group[1].json("replica rejoin");
    assert_eq!(rejoined["messages"], 2);
    let mut saved = Broker::unstarted(&["--dev"]);
    baton("restore")
        .arg(rejoined["file"].as_str().unwrap())
        .arg("--data")
        .arg(saved.data())
        .run()
        .ok();
    saved.start();
    assert_eq!(saved.ok("browse Q"), "stranded-1\nstranded-2\n");

    group.await_whole();
    group[far].ok("put Q third");
    group.activate(1);
    assert_eq!(group[1].ok("browse Q"), "first\nsecond\nthird\n");
    assert_eq!(member(&group, 1, far)["duty"], "recovery");
}

#[test]
fn a_planned_switch_loses_nothing_and_the_new_site_grows_into_a_group() {
    let (mut group, far) = two_sites(3);
    group.run("put Q second").ok();
    assert_has(&group.run("replica status").ok(), &["recovery"]);
    group.activate(far);
    // The old site is now needed for nothing.
    (1..=3).for_each(|node| group[node].kill());
    group[far].ok("put Q third");
    for _ in 0..2 {
        let node = group.grow();
        group[far].ok(&format!("replica add {}", group.member(node)));
    }
    group.await_whole();
    group[far].kill();
    group[group.active()].ok("put Q fourth");

    (1..=far).for_each(|node| group[node].start());
    group.await_whole();
    group.run("replica transfer 1,2,3").ok();
    assert_eq!(group.active(), 1);
    (far..=far + 2).chain([1]).for_each(|node| group[node].kill());
    assert_eq!(group[group.active()].ok("browse Q"), "first\nsecond\nthird\nfourth\n");
}
