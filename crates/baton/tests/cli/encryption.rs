//! Encryption at rest, with real brokers.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::postgres::server::Postgres;
use crate::run::{Ended, Run, assert_has, baton, numbers};
use crate::support::group::Group;
use crate::support::{Broker, wait_until};

const BODY: &str = "marked-body";
const LARGE: &str = "marked-large";
const PROPERTY: &str = "marked-property";
const QUEUE: &str = "MARKED.QUEUE";
const MARKS: [&str; 4] = [BODY, LARGE, PROPERTY, QUEUE];
const SERVE: &str = "serve --dev --http 127.0.0.1:0 --listen 127.0.0.1:0";

/// A key file.
struct Keys {
    _directory: TempDir,
    path: String,
}

impl Keys {
    fn new() -> Self {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("keys").display().to_string();
        let keys = Self { _directory: directory, path };
        keys.run("init", "").ok();
        keys
    }

    fn run(&self, verb: &str, rest: &str) -> Ended {
        baton(&format!("key {verb} {} {rest}", self.path)).run()
    }

    fn flag(&self) -> String {
        format!("--key-file {}", self.path)
    }

    /// Each key's id and state, oldest first.
    fn list(&self, rest: &str) -> Vec<(String, String)> {
        let listed = self.run("list", &format!("{rest} --json")).ok();
        let text = |key: &Value, name: &str| key[name].as_str().unwrap().to_owned();
        let keys: Vec<Value> = serde_json::from_str(&listed).unwrap();
        keys.iter().map(|key| (text(key, "id"), text(key, "state"))).collect()
    }

    fn current(&self) -> String {
        self.list("").pop().unwrap().0
    }

    /// Rotates, waits until those that `use_it` are done with the old key, and retires that.
    fn replace_key(&self, use_it: &str) {
        let old = self.current();
        self.run("rotate", "").ok();
        wait_until("the old key is unneeded", || self.list(use_it)[0].1 == "unneeded");
        self.run("retire", &format!("{old} {use_it}")).ok();
        assert_eq!(self.list("").len(), 1);
    }

    fn copy(&self) -> Self {
        let copy = Self::new();
        fs::copy(&self.path, &copy.path).unwrap();
        copy
    }

    fn secrets(&self) -> Vec<String> {
        let text = fs::read_to_string(&self.path).unwrap();
        text.split_whitespace().filter(|word| word.len() == 64).map(str::to_owned).collect()
    }
}

fn words(flags: &str) -> Vec<&str> {
    flags.split_whitespace().collect()
}

fn serve(flags: &str) -> Broker {
    Broker::with_flags(&words(&format!("--dev {flags}")))
}

fn data_of(broker: &Broker) -> String {
    format!("--data {}", broker.data().display())
}

fn stop(broker: &mut Broker) {
    broker.ok("stop");
    assert!(broker.wait().success());
}

fn large() -> String {
    LARGE.repeat(60_000)
}

/// Puts every mark on a queue with these attributes.
fn mark(broker: &Broker, attributes: &str) {
    broker.ok(&format!("queue create {QUEUE} {attributes}"));
    broker.ok(&format!("put {QUEUE} {BODY} -p note={PROPERTY}"));
    broker.feed(&format!("put {QUEUE}"), large()).ok();
}

#[track_caller]
fn assert_holds_marks(broker: &Broker) {
    assert_has(&broker.ok(&format!("browse {QUEUE} --json")), &[BODY, PROPERTY, &large()]);
}

/// Those of `marks` that some file at or under `path` has.
fn found_in<'a>(path: &Path, marks: &[&'a str]) -> Vec<&'a str> {
    assert!(path.exists());
    let has = |mark: &&str| {
        // Unoptimised, a search of our own would take seconds.
        let found = Command::new("grep").args(["-rqsaF", mark]).arg(path).env("LC_ALL", "C").run();
        found.code == Some(0)
    };
    marks.iter().copied().filter(has).collect()
}

#[track_caller]
fn assert_hides_marks(path: &Path) {
    assert_eq!(found_in(path, &MARKS), [""; 0]);
}

fn files_of(directory: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    let files = |path: PathBuf| match path.is_dir() {
        true => files_of(&path),
        false => [(path.clone(), fs::read(path).unwrap())].into(),
    };
    paths.flat_map(files).collect()
}

#[test]
fn nothing_marked_reaches_a_journal_checkpoint_named_store_or_backup_unless_there_is_no_key() {
    let keys = Keys::new();
    for (flags, expected) in [(keys.flag(), &[][..]), (String::new(), &MARKS)] {
        for attributes in ["", "store=own"] {
            let mut broker = serve(&flags);
            broker.ok("store create own");
            mark(&broker, attributes);
            broker.kill_and_restart();
            assert_holds_marks(&broker);
            assert_eq!(found_in(&broker.back_up("backup"), &MARKS), expected);
            stop(&mut broker);
            assert_eq!(found_in(&broker.data(), &MARKS), expected);
            broker.start();
            assert_holds_marks(&broker);
        }
    }
}

#[test]
fn non_persistent_messages_that_spill_are_hidden_too() {
    let keys = Keys::new();
    let lines = format!("{}\n", BODY.repeat(400)).repeat(1000);
    for (flags, expected) in [(keys.flag(), &[][..]), (String::new(), &[BODY])] {
        let broker = serve(&format!("--memory-limit 1MiB {flags}"));
        broker.feed("put Q --lines --non-persistent", &lines).ok();
        let scratch = broker.data().join("scratch");
        wait_until("they spill", || scratch.join("000000000002.journal").exists());
        assert!(broker.ok("browse Q") == lines);
        assert_eq!(found_in(&scratch, &[BODY]), expected);
    }
}

#[test]
fn a_missing_wrong_or_needless_key_is_refused_and_every_byte_stays() {
    let (keys, other) = (Keys::new(), Keys::new());
    let id = keys.current();
    for sharing in ["", "--standby"] {
        let mut encrypted = serve(&format!("{sharing} {}", keys.flag()));
        let mut plain = serve(sharing);
        for broker in [&mut encrypted, &mut plain] {
            mark(broker, "");
            broker.kill();
        }
        for (broker, flags, cause) in [
            (&encrypted, String::new(), ["journal", &id, "give --key-file"]),
            (&encrypted, other.flag(), ["journal", &id, "not in the key file"]),
            (&encrypted, format!("{}.gone", keys.flag()), ["key file", "keys.gone", "No such"]),
            (&plain, keys.flag(), ["journal", "is not encrypted", "restoring a backup"]),
        ] {
            let (before, data) = (files_of(&broker.data()), data_of(broker));
            let salvage = format!("check --salvage {}", broker.scratch("saved").display());
            for command in [&format!("{SERVE} {sharing}"), "check", &salvage] {
                baton(&format!("{command} {data} {flags}")).run().fails(&cause);
            }
            assert!(files_of(&broker.data()) == before && !broker.scratch("saved").exists());
        }
        encrypted.start();
        assert_holds_marks(&encrypted);
    }
}

#[test]
fn a_key_file_is_private_is_never_overwritten_and_is_never_shown() {
    let keys = Keys::new();
    let mode = || fs::metadata(&keys.path).unwrap().permissions().mode() & 0o777;
    let (first, broker) = (fs::read_to_string(&keys.path).unwrap(), serve(&keys.flag()));
    keys.run("init", "").fails(&["exists", "baton key rotate"]);
    assert_eq!((mode(), fs::read_to_string(&keys.path).unwrap()), (0o600, first));

    let mut shown = keys.run("rotate", "").ok() + &keys.run("list", "").ok();
    assert_eq!(mode(), 0o600);
    wait_until("it has changed keys", || broker.log().contains(&keys.current()));
    shown += &(broker.log() + &broker.ok("status") + &broker.ok("store list --json"));

    fs::set_permissions(&keys.path, Permissions::from_mode(0o640)).unwrap();
    let elsewhere = broker.scratch("elsewhere");
    let start = format!("{SERVE} --data {} {}", elsewhere.display(), keys.flag());
    for refused in [baton(&start).run(), keys.run("rotate", "")] {
        refused.fails(&["open to other users", "chmod 600"]);
    }
    assert!(!elsewhere.exists());

    fs::set_permissions(&keys.path, Permissions::from_mode(0o400)).unwrap();
    let (secrets, broken) = (keys.secrets(), keys.copy());
    fs::set_permissions(&broken.path, Permissions::from_mode(0o600)).unwrap();
    fs::write(&broken.path, format!("baton keys 1\n{}", secrets.join(" "))).unwrap();
    let refused = broken.run("list", "");
    refused.fails(&["line 2"]);
    shown += &refused.stderr;
    assert!(secrets.len() == 2 && secrets.iter().all(|secret| !shown.contains(&secret[..16])));
    assert_eq!(found_in(&broker.data(), &[&secrets[0], &secrets[1]]), [""; 0]);
}

#[test]
fn rotations_at_the_same_time_lose_no_key() {
    let keys = Keys::new();
    let rotations = [(); 8].map(|()| baton(&format!("key rotate {} --json", keys.path)).start());
    let made = rotations.map(|it| serde_json::from_str::<Value>(&it.wait().ok()).unwrap());
    let kept: BTreeSet<String> = keys.list("").into_iter().map(|(id, _)| id).collect();
    assert!(kept.len() == 9 && made.iter().all(|it| kept.contains(it["key"].as_str().unwrap())));
    assert_eq!(fs::read_dir(Path::new(&keys.path).parent().unwrap()).unwrap().count(), 1);
}

#[test]
fn a_running_queue_manager_follows_a_rotation_and_then_the_old_key_opens_nothing() {
    let keys = Keys::new();
    let (old, mut broker) = (keys.copy(), serve(&keys.flag()));
    broker.ok("store create own");
    mark(&broker, "store=own");
    broker.feed("put Q --lines", numbers(100)).ok();
    keys.replace_key(&data_of(&broker));
    broker.ok("put Q 101");
    broker.ok("store create later");

    broker.kill();
    let start = format!("{SERVE} {} {}", data_of(&broker), old.flag());
    baton(&start).run().fails(&[&keys.current(), "not in the key file"]);
    broker.start();
    assert_holds_marks(&broker);
    assert_eq!(broker.ok("get Q --all"), numbers(101));
}

#[test]
fn a_key_is_retired_only_once_a_stopped_queue_manager_has_run_with_the_next() {
    let keys = Keys::new();
    let (old, mut broker) = (keys.current(), serve(&keys.flag()));
    mark(&broker, "");
    broker.kill();
    let data = data_of(&broker);
    let retire = format!("{old} {data}");
    keys.run("retire", &retire).fails(&["is the current key"]);
    keys.run("rotate", "").ok();
    keys.run("retire", &old).ends(2, &["--data"]);
    keys.run("retire", &format!("00000000 {data}")).fails(&["has no key 00000000"]);
    keys.run("retire", &retire).fails(&["is still under key", &old]);
    assert_eq!(keys.list(&data)[0], (old.clone(), "needed".to_owned()));

    // A kill may come at any point of the change.
    (0..3).for_each(|_| {
        broker.start();
        broker.kill();
    });
    broker.start();
    wait_until("the key is retired", || keys.run("retire", &retire).code == Some(0));
    broker.kill_and_restart();
    assert_holds_marks(&broker);
}

#[test]
fn a_key_file_that_is_replaced_by_a_strangers_is_not_followed() {
    let keys = Keys::new();
    let (own, mut broker) = (keys.copy(), serve(&keys.flag()));
    fs::copy(&Keys::new().path, &keys.path).unwrap();
    wait_until("it complains", || broker.log().contains("no longer has key"));
    mark(&broker, "");
    broker.kill();
    fs::copy(&own.path, &keys.path).unwrap();
    broker.start();
    assert_holds_marks(&broker);
}

#[test]
fn kills_in_the_midst_of_puts_and_rotations_lose_nothing() {
    const COUNT: u64 = 6000;
    let keys = Keys::new();
    let mut broker = serve(&keys.flag());
    broker.ok("queue create Q");
    fs::write(broker.scratch("input"), numbers(COUNT)).unwrap();
    let input = fs::File::open(broker.scratch("input")).unwrap();
    let producer = broker.command("put Q --lines").stdin(input).start();
    for reached in [1, COUNT / 3, COUNT / 2] {
        wait_until("more has been put", || broker.depth("Q") >= reached);
        keys.run("rotate", "").ok();
        broker.kill_and_restart();
    }
    producer.wait().ok();
    assert_eq!(broker.ok("get Q --all"), numbers(COUNT));
}

#[test]
fn a_backup_needs_its_key_and_a_restore_encrypts_or_decrypts() {
    let (keys, other) = (Keys::new(), Keys::new());
    let (id, mut broker) = (keys.current(), serve(""));
    mark(&broker, "");
    let plain = broker.back_up("plain");
    broker.set_flags(&words(&format!("--dev {}", keys.flag())));
    assert_has(&broker.replace_from(&plain, &keys.flag()), &["stores are encrypted", &id]);
    assert_hides_marks(&broker.data());

    let file = broker.scratch("encrypted");
    assert_has(&broker.ok(&format!("backup {}", file.display())), &["is encrypted", &id]);
    let check = |flags: &str| baton(&format!("check --backup {} {flags}", file.display())).run();
    assert_has(&check("").ok(), &["is whole", "--key-file"]);
    assert_has(&check(&keys.flag()).ok(), &["is whole", "2 messages"]);
    check(&other.flag()).fails(&[&id, "not in the key file"]);
    let target = broker.scratch("target");
    for (flags, cause) in [(String::new(), "give --key-file"), (other.flag(), "not in the key")] {
        let restore = format!("restore {} --data {} {flags}", file.display(), target.display());
        baton(&restore).run().fails(&[&id, cause]);
        assert!(!target.exists());
    }

    keys.run("rotate", "").ok();
    assert_has(&broker.replace_from(&file, &keys.flag()), &[&id, &keys.current()]);
    assert_holds_marks(&broker);
    assert_hides_marks(&broker.data());
    broker.set_flags(&["--dev"]);
    broker.replace_from(&file, &format!("{} --decrypt", keys.flag()));
    assert_holds_marks(&broker);
}

#[test]
fn damage_is_named_and_what_is_salvaged_stays_encrypted() {
    let keys = Keys::new();
    let mut broker = serve(&keys.flag());
    mark(&broker, "");
    broker.ok(&format!("put {QUEUE} last"));
    stop(&mut broker);
    let check = format!("check {} {}", data_of(&broker), keys.flag());
    assert_has(&baton(&check).run().ok(), &["is sound", &keys.current(), "3 messages"]);

    // The large message takes up most of the first segment.
    let segment = broker.data().join("journal/000000000001.journal");
    let mut bytes = fs::read(&segment).unwrap();
    bytes[150_000] ^= 1;
    fs::write(&segment, bytes).unwrap();
    let mut saved = Broker::unstarted(&words(&format!("--dev {}", keys.flag())));
    let salvaged = baton(&format!("{check} --salvage {}", saved.data().display())).run();
    salvaged.fails(&["000000000001.journal is damaged at offset", "does not decrypt"]);
    assert_has(&String::from_utf8(salvaged.stdout).unwrap(), &[QUEUE, "lost"]);
    assert_hides_marks(&saved.data());
    saved.start();
    assert_eq!(saved.ok(&format!("get {QUEUE} --all")), format!("{BODY}\nlast\n"));
}

#[test]
fn a_standby_with_the_wrong_key_is_refused_at_once_and_one_with_the_right_key_takes_over() {
    let keys = Keys::new();
    let flags = format!("--dev --standby --lease 1h {}", keys.flag());
    let mut active = Broker::with_flags(&words(&flags));
    let mut standby = Broker::unstarted(&words(&flags));
    symlink(active.data(), standby.data()).unwrap();
    let other = Keys::new();
    let stranger = format!("{SERVE} --standby {} {}", data_of(&active), other.flag());
    baton(&stranger).run().fails(&["not in the key file"]);

    standby.start();
    mark(&active, "");
    keys.replace_key(&data_of(&active));
    active.kill();
    wait_until("the standby is active", || standby.log().contains("now active"));
    assert_holds_marks(&standby);
    assert_hides_marks(&active.data());
}

#[test]
fn each_node_of_a_group_hides_its_log_and_the_copy_that_it_is_sent_under_its_own_key() {
    let (mut group, keys) = (Group::unstarted(3, &[]), [(); 3].map(|()| Keys::new()));
    for (node, keys) in (1..).zip(&keys) {
        group.set_flags(node, &words(&format!("--dev {}", keys.flag())));
        group[node].start();
    }
    group.await_whole();
    mark(&group[group.active()], "");
    let emptied = group.standby();
    group[emptied].kill();
    fs::remove_dir_all(group[emptied].data()).unwrap();
    group[emptied].start();
    group.await_whole();

    let rotations = (1..).zip(&keys).map(|(node, keys)| (keys, data_of(&group[node])));
    std::thread::scope(|scope| {
        rotations.for_each(|(keys, data)| drop(scope.spawn(move || keys.replace_key(&data))));
    });
    (1..=3).for_each(|node| group[node].kill());
    (1..=3).for_each(|node| assert_hides_marks(&group[node].data()));
    // It must not pass for damage, for which a node drops its copy.
    let before = files_of(&group[1].data());
    let replicas = format!("--node 1 --replicas {}", group.member(1));
    let start = format!("{SERVE} {} {replicas} {}", data_of(&group[1]), keys[1].flag());
    baton(&start).run().fails(&["not in the key file"]);
    assert!(files_of(&group[1].data()) == before);
    (1..=3).for_each(|node| group[node].start());
    group.activate(emptied);
    assert_holds_marks(&group[emptied]);
    assert_hides_marks(&group[emptied].back_up("backup"));

    let bare = group.grow();
    group.run(&format!("replica add {}", group.member(bare))).ok();
    group.await_whole();
    assert_eq!(found_in(&group[bare].data(), &MARKS), MARKS);
    wait_until("the others warn", || group[emptied].log().contains("node 4 has no key file"));
}

#[test]
fn what_a_superseded_node_saves_is_encrypted() {
    let (mut group, keys) = (Group::unstarted(1, &[]), Keys::new());
    let flags = format!("--dev {}", keys.flag());
    group.set_flags(1, &words(&flags));
    group[1].start();
    group.await_whole();
    let far = group.grow();
    group.run(&format!("replica add {} --recovery", group.member(far))).ok();
    group.await_whole();
    stop(&mut group[far]);
    mark(&group[1], "");
    group[1].kill();
    group[far].start();
    group[far].ok("replica promote");
    group[1].start();
    group.await_trouble(1, "replica rejoin");

    let file = PathBuf::from(group[1].json("replica rejoin")["file"].as_str().unwrap());
    assert_hides_marks(&file);
    let mut saved = Broker::with_flags(&words(&flags));
    saved.replace_from(&file, &keys.flag());
    assert_holds_marks(&saved);
}

#[test]
fn a_database_holds_nothing_marked_follows_a_rotation_and_is_untouched_by_a_wrong_key() {
    let (postgres, keys, other) = (Postgres::running(), Keys::new(), Keys::new());
    // Its write-ahead log is there too, with all that was ever written.
    let files = PathBuf::from(postgres.sql("SHOW data_directory"));
    let database = format!("--database {}", postgres.url());
    let mut broker = serve(&format!("{database} {}", keys.flag()));
    broker.ok(&format!("store create pg type=dbstore url={}", postgres.url()));
    mark(&broker, "store=pg");
    keys.replace_key(&format!("{} {database}", data_of(&broker)));
    broker.ok("put Q after");
    assert_hides_marks(&broker.back_up("backup"));
    broker.kill();

    let tables = "SELECT string_agg(query_to_xml(format('TABLE %I.%I', schemaname, tablename), \
        true, true, '')::text, '' ORDER BY schemaname, tablename) \
        FROM pg_tables WHERE schemaname ~ '^baton'";
    let before = postgres.sql(tables);
    for (flags, cause) in [(String::new(), "give --key-file"), (other.flag(), "not in the key")] {
        for command in [SERVE, "check"] {
            let command = format!("{command} {} {database} {flags}", data_of(&broker));
            baton(&command).run().fails(&[&keys.current(), cause]);
        }
    }
    assert!(before.contains("<keychain>") && postgres.sql(tables) == before);
    let check = format!("check {} {database} {}", data_of(&broker), keys.flag());
    assert_has(&baton(&check).run().ok(), &["is sound", "3 messages"]);
    broker.start();
    assert_holds_marks(&broker);
    assert_eq!(broker.ok("get Q"), "after");
    assert_hides_marks(&files);

    let mut plain = serve(&format!("{database} --name PLAIN"));
    mark(&plain, "");
    assert_eq!(found_in(&files, &MARKS), MARKS);
    plain.kill();
    let start = format!("{SERVE} {} {database} --name PLAIN {}", data_of(&plain), keys.flag());
    baton(&start).run().fails(&["is not encrypted"]);
}

fn keychains(broker: &Broker) -> [PathBuf; 2] {
    ["1.keychain", "2.keychain"].map(|name| broker.data().join("journal").join(name))
}

#[test]
fn keychains_that_are_lost_while_it_runs_are_written_again_as_it_stops() {
    let keys = Keys::new();
    let mut broker = serve(&keys.flag());
    mark(&broker, "");
    let [first, second] = keychains(&broker);
    fs::write(first, "damaged").and_then(|()| fs::remove_file(second)).unwrap();
    stop(&mut broker);
    assert_has(&broker.log(), &["writing the keychain again"]);
    broker.start();
    assert_holds_marks(&broker);
}

#[test]
fn a_keychain_from_before_a_rotation_is_not_taken_for_a_finished_rotation_or_a_torn_write() {
    let keys = Keys::new();
    let mut broker = serve(&keys.flag());
    let (old_key, [first, second]) = (keys.current(), keychains(&broker));
    let (old_keychain, data) = (fs::read(&first).unwrap(), data_of(&broker));
    keys.run("rotate", "").ok();
    wait_until("it follows", || keys.list(&data)[0].1 == "unneeded");
    broker.ok("put Q after");
    broker.kill();

    fs::write(second, &old_keychain).unwrap();
    keys.run("retire", &format!("{old_key} {data}")).fails(&["still under key"]);
    fs::write(first, &old_keychain).unwrap();
    let checked = baton(&format!("check {data} {}", keys.flag())).run();
    let said = String::from_utf8(checked.stdout).unwrap();
    assert!(said.contains("from before a rotation") && !said.contains("incomplete"), "{said}");
}

#[test]
fn a_key_is_not_retired_while_a_backup_in_the_data_directory_needs_it() {
    let keys = Keys::new();
    let broker = serve(&keys.flag());
    let (old_key, data) = (keys.current(), data_of(&broker));
    fs::rename(broker.back_up("backup"), broker.data().join("unreplicated-1.backup")).unwrap();
    keys.run("rotate", "").ok();
    wait_until("it follows", || keys.list(&data)[0].1 == "unneeded");
    keys.run("retire", &format!("{old_key} {data}")).fails(&["unreplicated-1.backup needs key"]);
}

#[test]
fn a_key_files_text_in_place_of_its_path_is_not_repeated() {
    let (keys, broker) = (Keys::new(), Broker::unstarted(&[]));
    let text = fs::read_to_string(&keys.path).unwrap();
    for words in [SERVE, "check", "check --help"] {
        let ended =
            baton(&format!("{words} {}", data_of(&broker))).env("BATON_KEY_FILE", &text).run();
        let said = ended.stderr + str::from_utf8(&ended.stdout).unwrap();
        assert!(!said.is_empty() && !said.contains(&keys.secrets()[0]), "{words}");
    }
}
