//! A replicated group of real processes.

use std::fs;
use std::io::{ErrorKind, Read};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;

use rustix::process::Signal;

use crate::damage::Image;
use crate::run::{Ended, Run, baton, numbers};
use crate::support::group::Group;
use crate::support::{Broker, wait_until};

impl Group {
    pub fn run(&self, words: &str) -> Ended {
        baton(words).env("BATON_URL", self.url()).run()
    }

    pub fn await_trouble(&self, node: usize, words: &str) {
        wait_until(&format!("node {node} says {words}"), || {
            self.status(node)["trouble"].as_str().is_some_and(|trouble| trouble.contains(words))
        });
    }

    /// Makes a node active, so that what it serves comes from its own copy.
    pub fn activate(&self, node: usize) {
        self.await_whole();
        if self.active() != node {
            self.run(&format!("replica transfer {node}")).ok();
        }
        assert_eq!(self.active(), node);
    }

    fn stop_all(&mut self) {
        for node in self.running().collect::<Vec<_>>() {
            self[node].ok("stop");
            assert!(self[node].wait().success());
        }
    }
}

#[test]
fn a_standby_takes_over_with_the_definitions_and_messages() {
    let mut group = Group::of(3);
    let first = group.active();
    group[first].ok("queue create Q order=strict");
    group[first].feed("put Q --lines", numbers(20)).ok();
    assert_eq!(group[group.standby()].json("status")["role"], "standby");
    let epoch = group[first].json("status")["epoch"].as_u64().unwrap();

    group[first].kill();
    assert_eq!(group.run("get Q --count 20").ok(), numbers(20));
    let second = &group[group.active()];
    assert_eq!(second.json("queue show Q")["order"], "strict");
    assert!(second.json("status")["epoch"].as_u64().unwrap() > epoch);
}

#[test]
fn a_minority_confirms_nothing_and_a_frozen_node_is_deposed() {
    let group = Group::of(3);
    let first = group.active();
    group[first].ok("put Q before");
    let others: Vec<_> = group.running().filter(|node| *node != first).collect();
    others.iter().for_each(|node| group[*node].signal(Signal::STOP));
    let put = group[first].command("put Q alone").start();
    group.await_trouble(first, "a majority");
    assert!(!(put.stdout() + &put.stderr()).contains("Put 1 message"));
    drop(put);

    group[first].signal(Signal::STOP);
    others.iter().for_each(|node| group[*node].signal(Signal::CONT));
    let second = group.active_among(&others);
    group[second].ok("put Q after");
    group[first].signal(Signal::CONT);
    group.activate(first);
    // The put that was never confirmed may have been on its way.
    assert_eq!(group[first].ok("browse Q").replace("alone\n", ""), "before\nafter\n");
}

#[test]
fn a_wiped_node_and_a_new_one_catch_up_and_can_lead() {
    let mut group = Group::of(3);
    group[group.active()].feed("put Q --lines", numbers(2000)).ok();
    let wiped = group.standby();
    group[wiped].kill();
    fs::remove_dir_all(group[wiped].data()).unwrap();
    group[wiped].start();
    group.activate(wiped);

    let new = group.grow();
    group.await_trouble(new, "no member");
    group.run(&format!("replica add {}", group.member(new))).ok();
    group.activate(new);
    group.run(&format!("replica remove {new}")).fails(&["2042", "replica transfer"]);
    group.run(&format!("replica remove {wiped}")).ok();
    assert_eq!(group.status(new)["members"].as_array().unwrap().len(), 3);
    assert_eq!(group[new].ok("get Q --count 2000"), numbers(2000));
}

/// A stopped group in which some nodes have a flipped bit where `find` says.
fn damaged(nodes: &[usize], find: impl Fn(&Image, usize) -> (std::path::PathBuf, usize)) -> Group {
    let mut group = Group::of(3);
    group.run("put Q body-1 body-2 body-3").ok();
    group.await_whole();
    group.stop_all();
    for &node in nodes {
        let directory = group[node].data();
        let mut image = Image::of(&directory);
        image.flip(&find(&image, node));
        image.lay_out(&directory);
    }
    (1..=3).for_each(|node| group[node].start());
    group
}

#[test]
fn a_different_damaged_message_on_every_node_is_repaired_from_the_others() {
    let group = damaged(&[1, 2, 3], |image, node| image.find(&format!("body-{node}")));
    for node in 1..=3 {
        wait_until("the node repairs itself", || {
            drop(group.run(&format!("replica transfer {node}")));
            drop(group.run("browse Q"));
            group[node].log().contains("repaired 1 damaged")
        });
        group[node].await_log(".journal is damaged at offset");
    }
    assert_eq!(group.run("get Q --count 3").ok(), "body-1\nbody-2\nbody-3\n");
}

#[test]
fn a_damaged_checkpoint_is_replaced_by_a_new_copy() {
    let group = damaged(&[2], |image, _| image.find_last("SYSTEM.DEAD.LETTER.QUEUE", "pack"));
    wait_until("it drops its copy", || group[2].log().contains("dropped the damaged copy"));
    group.activate(2);
    assert_eq!(group[2].ok("get Q --count 3"), "body-1\nbody-2\nbody-3\n");
}

#[test]
fn a_lone_queue_manager_becomes_a_group_and_a_backup_makes_it_alone_again() {
    let mut group = Group::unstarted(3, &["--dev"]);
    group[2].set_flags(&["--dev"]);
    group[2].start();
    group[2].ok("put Q kept");
    group[2].ok("queue create FAST store=$sys.nonfailsafe");
    group[2].ok("put FAST quick");
    group[2].ok("stop");
    group[2].wait();
    let data = group[2].data();
    let serve = |flags: &str| {
        let words = format!("serve --dev --listen 127.0.0.1:0 --http 127.0.0.1:0 {flags} --data");
        baton(&words).arg(&data).run()
    };
    serve(&format!("--node 2 --replicas {}", group.member(2)))
        .ends(2, &["$sys.nonfailsafe holds messages"]);
    group[2].start();
    group[2].ok("queue alter FAST store=$sys.failsafe");
    wait_until("they move", || group[2].json("store show $sys.nonfailsafe")["messages"] == 0);
    group[2].ok("stop");
    group[2].wait();

    group.set_flags(2, &["--dev"]);
    group[1].start();
    group[2].start();
    group.await_trouble(2, "node 3 is silent");
    group[3].start();
    group.activate(3);
    group[3].ok("queue alter FAST store=$sys.nonfailsafe");
    group[3].ok("put FAST labelled");
    group[3].run("store create DB type=dbstore url=postgres://127.0.0.1/x").fails(&["replicated"]);
    let (file, mut alone) = (group[3].scratch("backup"), Broker::unstarted(&["--dev"]));
    group[3].ok(&format!("backup {}", file.display()));
    group.stop_all();
    serve("").ends(2, &["belongs to a node of a group"]);
    serve(&format!("--node 1 --replicas {}", group.member(1))).ends(1, &["belongs to node 2"]);
    baton("check --data").arg(&data).run().ok();

    baton("restore").arg(file).arg("--data").arg(alone.data()).run().ok();
    alone.start();
    assert_eq!(alone.ok("browse Q") + &alone.ok("browse FAST"), "kept\nquick\nlabelled\n");
    alone.run("replica status").fails(&["not replicated"]);
}

#[test]
fn nodes_need_the_same_secret_which_gives_them_one_password() {
    let directory = tempfile::tempdir().unwrap();
    let secret = |name: &str, text: &str, mode| {
        let path = directory.path().join(name);
        fs::write(&path, text).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(mode)).unwrap();
        path.display().to_string()
    };
    let right = secret("right", "0123456789abcdef\n", 0o600);
    let mut group = Group::unstarted(3, &["--replica-secret", &right]);
    let serve = |more: &str| {
        let words = format!(
            "serve --listen 127.0.0.1:0 --node 1 --replicas {} {more} --data",
            group.member(1)
        );
        baton(&words).arg(directory.path().join("data")).run()
    };
    serve("").ends(2, &["--replica-secret"]);
    serve(&format!("--replica-secret {}", secret("short", "abc", 0o600))).ends(2, &["at least 16"]);
    serve(&format!("--replica-secret {}", secret("open", "0123456789abcdef", 0o644)))
        .ends(2, &["chmod"]);

    group.set_flags(3, &["--replica-secret", &secret("wrong", "fedcba9876543210", 0o600)]);
    (1..=3).for_each(|node| group[node].start());
    wait_until("it says why", || group[1].log().contains("another --replica-secret"));
    group.await_trouble(1, "node 3 is silent");
    group[3].kill();
    fs::remove_dir_all(group[3].data()).unwrap();
    group.set_flags(
        3,
        &["--replica-secret", &secret("edited", "\u{feff}0123456789abcdef\r\n", 0o640)],
    );
    group[3].start();
    group.await_whole();
    let password =
        |node: usize| fs::read_to_string(group[node].data().join("admin.secret")).unwrap();
    assert_eq!([password(2), password(3)], [password(1), password(1)]);
    group[group.standby()].run("status").fails(&["2543"]);
    group[group.standby()].run("queue list").fails(&["2035"]);
}

#[test]
fn silent_sockets_on_the_replication_port_keep_out_no_election() {
    let mut group = Group::of(3);
    let (active, standby) = (group.active(), group.standby());
    let address = group.member(standby).split_once('=').unwrap().1.to_owned();
    let mut silent: Vec<_> = (0..200).map(|_| TcpStream::connect(&address).unwrap()).collect();
    // The oldest is turned out, and the newest has a seat.
    assert_eq!(silent[0].read(&mut [0]).unwrap(), 0);
    silent[199].set_nonblocking(true).unwrap();
    assert_eq!(silent[199].read(&mut [0]).unwrap_err().kind(), ErrorKind::WouldBlock);
    group[active].kill();
    group[group.active()].ok("put Q after");
}

#[test]
fn a_founder_that_knows_no_other_member_warns_of_it() {
    let mut group = Group::of(1);
    let node = group.grow();
    group.run(&format!("replica add {}", group.member(node))).ok();
    group.await_trouble(1, "list every member");
}
