//! `baton backup` and `baton restore`.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use baton_client::{Client, Message, Value, Vote, Wait};
use rustix::process::Signal;

use crate::damage::Image;
use crate::run::{Run, assert_has, baton};
use crate::support::{Broker, wait_until};

const RING: [&str; 3] = ["IN.FAILSAFE", "IN.OWN", "IN.ASYNC"];
const TRAVELLERS: u64 = 30;

fn restore(file: &Path, data: &Path, words: &str) -> Command {
    let mut command = baton(&format!("restore {words} --data"));
    command.arg(data).arg(file);
    command
}

impl Broker {
    pub fn back_up(&self, name: &str) -> std::path::PathBuf {
        let file = self.scratch(name);
        self.command("backup").arg(&file).run().ok();
        file
    }

    /// Kills it, and starts it on a directory restored from `file`.
    pub fn replace_from(&mut self, file: &Path, words: &str) -> String {
        self.kill();
        fs::remove_dir_all(self.data()).unwrap();
        let report = restore(file, &self.data(), words).run().ok();
        self.start();
        report
    }

    fn with_large_message() -> Self {
        let broker = Self::dev();
        broker.feed("put BIG", vec![0xfe; 24 << 20]).ok();
        broker
    }
}

/// The first is larger than two chunks.
fn body_of(traveller: u64) -> Vec<u8> {
    (0..if traveller == 0 { 600_000 } else { 50 }).map(|at| (traveller + at % 251) as u8).collect()
}

fn number(message: &Message, name: &str) -> u64 {
    message.property(name).and_then(Value::as_u64).unwrap()
}

fn traveller(id: u64, hops: u64) -> Message {
    Message::bytes(body_of(id)).with_property("id", id).with_property("hops", hops)
}

/// Each unit moves a message on round the ring, and notes that in a fourth store.
async fn keep_moving(url: String, from: usize, moves: Arc<AtomicU64>) {
    let client = Client::connect(&url).await.unwrap();
    loop {
        let unit = client.begin().await.unwrap();
        let message = unit.get(RING[from], Wait::Forever).await.unwrap().unwrap();
        let (id, hops) = (number(&message, "id"), number(&message, "hops"));
        unit.put(RING[(from + 1) % 3], traveller(id, hops + 1)).await.unwrap();
        unit.put("LEDGER", Message::text("").with_property("id", id)).await.unwrap();
        unit.commit().await.into_result().unwrap();
        moves.fetch_add(1, Ordering::Relaxed);
    }
}

/// Returns how many units of work had committed.
async fn assert_units_whole(url: &str) -> u64 {
    let client = Client::connect(url).await.unwrap();
    let browse = async |queue| client.browse(queue).await.unwrap().collect().await.unwrap();
    let mut noted: BTreeMap<u64, u64> = (0..TRAVELLERS).map(|id| (id, 0)).collect();
    let ledger = browse("LEDGER").await;
    ledger.iter().for_each(|entry| *noted.get_mut(&number(entry, "id")).unwrap() += 1);
    for (place, queue) in (0..).zip(RING) {
        for message in browse(queue).await {
            let (id, hops) = (number(&message, "id"), number(&message, "hops"));
            assert_eq!((noted.remove(&id), hops % 3), (Some(hops), place), "traveller {id}");
            assert!(message.as_bytes() == Some(&body_of(id)), "the body of {id} is wrong");
        }
    }
    assert!(noted.is_empty(), "lost: {noted:?}");
    ledger.len() as u64
}

#[test]
fn a_backup_under_load_restores_with_every_unit_whole() {
    let (mut broker, runtime) = (Broker::dev(), tokio::runtime::Runtime::new().unwrap());
    broker.ok(&format!("store create own path={}", broker.scratch("own").display()));
    broker.ok("store create ledger");
    for queue in ["IN.OWN store=own", "IN.ASYNC store=$sys.nonfailsafe", "LEDGER store=ledger"] {
        broker.ok(&format!("queue create {queue}"));
    }
    runtime.block_on(async {
        let client = Client::connect(&broker.url()).await.unwrap();
        for id in 0..TRAVELLERS {
            client.put(RING[0], traveller(id, 0)).await.unwrap();
        }
    });
    let moves = Arc::new(AtomicU64::new(0));
    let workers = [0, 1, 2, 0, 1, 2]
        .map(|from| runtime.spawn(keep_moving(broker.url(), from, moves.clone())));
    let backups = ["first", "second", "third"].map(|name| {
        let wanted = moves.load(Ordering::Relaxed) + 100;
        wait_until("units commit", || moves.load(Ordering::Relaxed) >= wanted);
        (wanted, broker.back_up(name))
    });
    for worker in workers {
        worker.abort();
        assert!(runtime.block_on(worker).unwrap_err().is_cancelled());
    }
    for (confirmed, file) in backups {
        broker.replace_from(&file, "--store own:path=");
        assert!(runtime.block_on(assert_units_whole(&broker.url())) >= confirmed);
    }
}

#[test]
fn a_restore_brings_back_the_state_under_a_later_fence() {
    let mut broker = Broker::dev();
    broker.ok("queue create STRICT order=strict description=kept");
    broker.ok("bridge create queue:SOURCE queue:STRICT");
    broker.ok("put STRICT one --dedup-id 1");
    broker.ok("put STRICT two");
    broker.ok("put FLEETING x --non-persistent");
    let (file, bridges) = (broker.back_up("backup"), broker.json("bridge list"));
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
    let fence = |broker: &Broker| {
        let got = broker.json("get STRICT");
        let message = got.get(0).unwrap_or(&got);
        assert_eq!(message["body"], "one");
        message["properties"]["BATON_FENCE"].as_u64().unwrap()
    };
    (0..3).for_each(|_| broker.kill_and_restart());
    let last_fence = fence(&broker);

    assert_has(&broker.replace_from(&file, ""), &["Restored QM1", "2 messages"]);
    assert!(fence(&broker) > last_fence);
    broker.ok("put STRICT again --dedup-id 1");
    assert_eq!((broker.depth("STRICT"), broker.depth("FLEETING")), (1, 0));
    assert_has(&broker.ok("queue show STRICT"), &["kept"]);
    assert_eq!(broker.json("bridge list"), bridges);
}

#[test]
fn a_backup_goes_through_a_pipe() {
    let mut broker = Broker::dev();
    broker.ok("put Q x");
    let mut taking = broker
        .command("backup - --json")
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let copy = broker.scratch("copy");
    let report =
        restore(Path::new("-"), &copy, "--json").stdin(taking.stdout.take().unwrap()).run().ok();
    assert!(taking.wait().unwrap().success());
    assert_eq!(serde_json::from_str::<serde_json::Value>(&report).unwrap()["messages"], 1);
    broker.kill();
    fs::remove_dir_all(broker.data()).unwrap();
    fs::rename(copy, broker.data()).unwrap();
    broker.start();
    assert_eq!(broker.ok("get Q"), "x");
}

#[test]
fn a_restore_overwrites_nothing_and_takes_only_a_whole_backup() {
    let broker = Broker::dev();
    let (own, target) = (broker.scratch("own"), broker.scratch("target"));
    broker.ok(&format!("store create own path={}", own.display()));
    broker.ok("store create other");
    broker.ok("put Q x");
    let file = broker.back_up("backup");
    restore(&file, &broker.data(), "").run().fails(&["is not empty"]);
    restore(&file, &target, "").run().fails(&[own.to_str().unwrap(), "--store own:path="]);
    restore(&file, &target, "--store onw:path=").run().ends(2, &["onw", "own"]);
    restore(&file, &target, "--store own:pth=").run().ends(2, &["Did you mean `path`"]);

    let (whole, bad) = (fs::read(&file).unwrap(), broker.scratch("bad"));
    let mut flipped = whole.clone();
    flipped[whole.len() - 20] ^= 1;
    for (bytes, cause) in [
        (&whole[..whole.len() - 12], "incomplete"),
        (&flipped[..], "checksum"),
        (&b"DEFINE QLOCAL(Q)\n"[..], "Baton backup"),
    ] {
        fs::write(&bad, bytes).unwrap();
        restore(&bad, &target, "--store own:path=")
            .run()
            .fails(&["bad is damaged at offset", cause]);
        baton("check --backup").arg(&bad).run().fails(&[cause]);
    }
    assert!(!target.exists());

    // This fails half way, and takes back what it made.
    restore(&file, &target, "--store own:path=both --store other:path=both").run().fails(&["both"]);
    assert_eq!(fs::read_dir(target.join("both")).map_or(0, Iterator::count), 0);
    restore(&file, &target, "--store own:path=").run().ok();
    assert_eq!(broker.ok("get Q"), "x");
}

#[test]
fn a_killed_restore_leaves_nothing_that_starts() {
    let broker = Broker::with_large_message();
    let (file, target) = (broker.back_up("backup"), broker.scratch("target"));
    wait_until("a restore is caught at work", || {
        drop(fs::remove_dir_all(&target));
        let restoring = restore(&file, &target, "").start();
        wait_until("it has begun to write", || target.join("journal").exists());
        restoring.signal(Signal::KILL);
        restoring.wait().code.is_none() && target.join("unfinished").exists()
    });
    for words in ["serve --dev --listen 127.0.0.1:0 --http 127.0.0.1:0 --data", "check --data"] {
        baton(words).arg(&target).run().fails(&["did not finish"]);
    }
}

#[test]
fn backups_that_are_abandoned_let_go() {
    let broker = Broker::with_large_message();
    let unread = || broker.command("backup -").stdout(Stdio::piped()).spawn().unwrap();
    let stalled = [unread(), unread(), unread(), unread()];
    wait_until("all have begun", || broker.log().matches("began a backup").count() == 4);
    let file = broker.scratch("backup");
    fs::write(&file, "older").unwrap();
    broker.command("backup").arg(&file).run().fails(&["2042"]);
    assert_eq!(fs::read(&file).unwrap(), b"older");
    for mut process in stalled {
        process.kill().and_then(|()| process.wait()).unwrap();
    }
    wait_until("all have let go", || broker.log().matches("was abandoned").count() == 4);
    assert_has(&baton("check --backup").arg(broker.back_up("backup")).run().ok(), &["1 message"]);
    let names =
        fs::read_dir(file.parent().unwrap()).unwrap().map(|entry| entry.unwrap().file_name());
    assert_eq!(names.filter(|name| name.to_string_lossy().ends_with(".tmp")).count(), 0);
}

#[tokio::test]
async fn prepared_branches_are_listed_and_can_be_settled_after_a_restore_or_a_salvage() {
    let mut broker = Broker::dev();
    broker.ok("store create own");
    broker.ok("queue create OUT store=own");
    broker.ok("put IN taken-1 taken-2");
    let client = Client::connect(&broker.url()).await.unwrap();
    let unit = client.begin().await.unwrap();
    for body in ["given-1", "given-2"] {
        unit.get("IN", Wait::Forever).await.unwrap().unwrap();
        unit.put("OUT", body).await.unwrap();
    }
    assert_eq!(unit.prepare(&"1:0a:".parse().unwrap()).await.unwrap(), Vote::Prepared);
    let file = broker.back_up("backup");

    assert_has(&broker.replace_from(&file, ""), &["1:0a:", "baton transaction commit"]);
    assert_eq!(broker.ok("browse IN"), "");
    broker.ok("transaction commit 1:0a:");
    assert_eq!((broker.depth("IN"), broker.ok("browse OUT")), (0, "given-1\ngiven-2\n".into()));

    broker.replace_from(&file, "");
    broker.kill();
    let (data, saved, mut image) =
        (broker.data(), broker.scratch("saved"), Image::of(&broker.data()));
    ["taken-1", "given-2"].map(|body| image.find(body)).iter().for_each(|place| image.flip(place));
    image.lay_out(&data);
    let ended = baton("check --data").arg(&data).arg("--salvage").arg(&saved).run();
    assert_has(&String::from_utf8(ended.stdout).unwrap(), &["1:0a: is partial: 2 of"]);
    fs::remove_dir_all(&data).and_then(|()| fs::rename(saved, &data)).unwrap();
    broker.start();
    broker.ok("transaction commit 1:0a:");
    assert_eq!((broker.depth("IN"), broker.ok("browse OUT")), (0, "given-1\n".into()));
}
