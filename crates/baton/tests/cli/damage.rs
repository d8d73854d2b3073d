//! Damage to a real data directory: what a start does, and `baton check`.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use rustix::process::Signal;
use serde_json::Value;

use crate::run::{Ended, Run, assert_has, baton};
use crate::support::{Broker, wait_until};

const FLIPS: usize = 40;
const QUEUES: [&str; 3] = ["A", "B", "C"];
/// No test writes further into a file than this.
const USED_BYTES: usize = 256 << 10;

/// A directory's files, without the zeroes that end them, and their sizes.
#[derive(Clone, PartialEq)]
pub struct Image(BTreeMap<PathBuf, (Vec<u8>, u64)>);

impl Image {
    pub fn of(directory: &Path) -> Self {
        let mut files = BTreeMap::new();
        for path in fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()) {
            if path.is_dir() {
                files.extend(Self::of(&path).0);
                continue;
            }
            let (file, mut bytes) = (File::open(&path).unwrap(), Vec::new());
            std::io::copy(&mut std::io::Read::take(&file, USED_BYTES as u64), &mut bytes).unwrap();
            bytes.truncate(bytes.iter().rposition(|byte| *byte != 0).map_or(0, |last| last + 1));
            files.insert(path, (bytes, file.metadata().unwrap().len()));
        }
        Self(files)
    }

    pub fn lay_out(&self, directory: &Path) {
        fs::remove_dir_all(directory).unwrap();
        for (path, (bytes, size)) in &self.0 {
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            let mut file = File::create(path).unwrap();
            file.write_all(bytes).and_then(|()| file.set_len(*size)).unwrap();
        }
    }

    /// The file and offset of a message's body.
    pub fn find(&self, body: &str) -> (PathBuf, usize) {
        self.places_of(body).next().unwrap()
    }

    /// The same, in the newest file that has this extension.
    pub fn find_last(&self, text: &str, extension: &str) -> (PathBuf, usize) {
        self.places_of(text)
            .filter(|(path, _)| path.extension().is_some_and(|it| it == extension))
            .last()
            .unwrap()
    }

    fn places_of(&self, text: &str) -> impl Iterator<Item = (PathBuf, usize)> {
        let at = move |bytes: &[u8]| bytes.windows(text.len()).position(|it| it == text.as_bytes());
        self.0.iter().filter_map(move |(path, (bytes, _))| Some((path.clone(), at(bytes)?)))
    }

    pub fn flip(&mut self, (path, at): &(PathBuf, usize)) {
        self.0.get_mut(path).unwrap().0[*at] ^= 1 << (at % 8);
    }
}

/// Three queues in three stores, some of whose messages came by a unit that spanned stores.
fn filled(stop: Signal) -> (Broker, Vec<String>) {
    let mut broker = Broker::dev();
    broker.ok("store create own");
    broker.ok("queue create B store=own");
    broker.ok("queue create C store=$sys.nonfailsafe");
    broker.ok("put SOURCE moved-1 moved-2");
    broker.ok("put C gamma-1 gamma-2");
    broker.ok("move SOURCE C");
    for round in 1..=3 {
        broker.ok(&format!("put A alpha-{round}"));
        broker.ok(&format!("put B beta-{round}"));
    }
    // The commit syncs the asynchronous store too.
    broker.ok("put SOURCE moved-3");
    broker.ok("move SOURCE C");
    broker.ok("put A alpha-4");
    let contents = QUEUES.map(|queue| broker.ok(&format!("browse {queue}")));
    broker.signal(stop);
    broker.wait();
    (broker, contents.into())
}

fn serve(data: &Path) -> std::process::Command {
    let mut command = baton("serve --dev --listen 127.0.0.1:0 --http 127.0.0.1:0 --data");
    command.arg(data);
    command
}

/// What the queues hold, unless the queue manager gives up; and its log.
fn read_all(data: &Path) -> (Option<Vec<String>>, String) {
    let server = serve(data).start();
    let has_given_up = || server.stderr().lines().any(|line| line.starts_with("baton: "));
    wait_until("it starts or gives up", || server.stdout().ends_with('\n') || has_given_up());
    let stdout = server.stdout();
    let contents = stdout.trim().split_once("amqp://").and_then(|(_, address)| {
        let browse = |queue| baton(&format!("browse {queue} --url amqp://{address}")).run();
        QUEUES.iter().map(browse).map(|it| (it.code == Some(0)).then(|| it.ok())).collect()
    });
    if contents.is_none() {
        return (None, server.wait().stderr);
    }
    // What the recovery found comes before this line.
    server.await_log("has started at");
    (contents, server.stderr())
}

fn check(data: &Path, words: &str) -> (Ended, Value) {
    let ended = baton(&format!("check --json {words} --data")).arg(data).run();
    let report = serde_json::from_slice(&ended.stdout).expect(&ended.stderr);
    (ended, report)
}

fn flip_all_over(stop: Signal) {
    let (broker, expected) = filled(stop);
    let (data, whole) = (broker.data(), Image::of(&broker.data()));
    assert_eq!(check(&data, "").1["messages"], 12);
    let in_use = whole.0.iter().flat_map(|(path, (bytes, _))| {
        (0..bytes.len()).filter(|at| bytes[*at] != 0).map(|at| (path.clone(), at))
    });
    let in_use: Vec<_> = in_use.collect();
    let mut noticed = 0;
    for place @ (path, at) in in_use.iter().step_by(in_use.len() / FLIPS) {
        let mut image = whole.clone();
        image.flip(place);
        image.lay_out(&data);
        let ((ended, report), (contents, log)) = (check(&data, ""), read_all(&data));
        if contents.as_ref() != Some(&expected) {
            let path = path.to_str().unwrap();
            let names_it = |line: &str| line.contains(path) && line.contains("offset");
            let is_cut = |line: &str| line.contains("cut an incomplete last write");
            let is_told = log.lines().any(|it| names_it(it) && (contents.is_none() || is_cut(it)));
            assert!(is_told, "{path} at {at}: {contents:?}\n{log}");
            assert!(stop == Signal::KILL || contents.is_none(), "{path} at {at}: {contents:?}");
            assert_eq!(ended.code, Some(1));
            let is_it =
                |it: &Value| it["file"] == path && it["offset"].as_u64().unwrap() <= *at as u64;
            assert!(
                report["damage"].as_array().unwrap().iter().any(is_it),
                "{path} at {at}: {report}"
            );
            noticed += 1;
        }
    }
    assert!(noticed >= FLIPS / 8, "only {noticed} flips hit anything");
}

#[test]
fn a_flipped_byte_after_a_clean_stop_is_harmless_or_named() {
    flip_all_over(Signal::TERM);
}

#[test]
fn a_flipped_byte_after_a_kill_is_harmless_or_named() {
    flip_all_over(Signal::KILL);
}

#[test]
fn check_names_every_damage_and_salvage_keeps_the_rest() {
    let (mut broker, _) = filled(Signal::TERM);
    let (data, saved) = (broker.data(), broker.scratch("saved"));
    let mut image = Image::of(&data);
    let places = ["alpha-2", "beta-3"].map(|body| image.find(body));
    places.iter().for_each(|place| image.flip(place));
    image.0.retain(|path, _| !path.starts_with(data.join("stores/$sys.nonfailsafe")));
    image.lay_out(&data);

    let ended = baton("check --data").arg(&data).run();
    ended.fails(&["is damaged at offset", "--salvage"]);
    let text = String::from_utf8(ended.stdout).unwrap();
    assert_has(&text, &[places[0].0.to_str().unwrap(), places[1].0.to_str().unwrap(), "partial"]);
    let (ended, report) = check(&data, &format!("--salvage {}", saved.display()));
    ended.fails(&["What is intact is now in"]);
    let losses = report["losses"].as_array().unwrap().iter();
    let losses = losses.map(|it| format!("{} {} {}", it["queue"], it["first"], it["messages"]));
    assert_eq!(losses.collect::<Vec<_>>(), [r#""A" 1 1"#, r#""B" 2 1"#]);
    assert!(Image::of(&data) == image, "the damaged directory was changed");

    assert_eq!(check(&saved, "").0.code, Some(0));
    fs::remove_dir_all(&data).and_then(|()| fs::rename(&saved, &data)).unwrap();
    broker.start();
    baton("check --data").arg(&data).run().fails(&["in use"]);
    broker.ok("move B C");
    broker.kill_and_restart();
    assert_eq!(broker.ok("browse A"), "alpha-1\nalpha-3\nalpha-4\n");
    assert_eq!(broker.ok("browse C"), "beta-1\nbeta-2\n");
}

#[test]
fn salvage_keeps_the_messages_of_queues_whose_definitions_are_lost() {
    let (broker, expected) = filled(Signal::TERM);
    let (data, saved) = (broker.data(), broker.scratch("saved"));
    fs::remove_dir_all(data.join("journal")).unwrap();
    serve(&data).run().fails(&["journal is missing"]);
    let (_, report) = check(&data, &format!("--salvage {}", saved.display()));
    assert_eq!(report["messages"], 8, "{report}");

    let mut broker = broker;
    fs::remove_dir_all(&data).and_then(|()| fs::rename(&saved, &data)).unwrap();
    broker.start();
    let queues = broker.json("queue list SALVAGED.*");
    let browse = |queue: &Value| broker.ok(&format!("browse {}", queue["name"].as_str().unwrap()));
    assert_eq!(queues.as_array().unwrap().iter().map(browse).collect::<Vec<_>>(), expected[1..]);
}

#[test]
fn a_newer_format_in_any_store_is_refused_with_the_directory_untouched() {
    let (broker, _) = filled(Signal::KILL);
    let (data, mut whole) = (broker.data(), Image::of(&broker.data()));
    whole.0.retain(|path, _| path.extension().is_none_or(|it| it != "tmp"));
    whole.0.insert(data.join("scratch/left"), (b"behind".into(), 6));
    let versioned = whole.0.iter().filter(|(_, (bytes, _))| bytes.starts_with(b"BATON\0\r\n"));
    assert_eq!(versioned.clone().count() + 2, whole.0.len(), "only the lock has no version");
    for (path, _) in versioned {
        let mut image = whole.clone();
        let (bytes, _) = image.0.get_mut(path).unwrap();
        bytes[8] += 1;
        bytes.resize(bytes.len().max(512), 0);
        let checksum = crc32fast::hash(&bytes[..508]);
        bytes[508..512].copy_from_slice(&checksum.to_le_bytes());
        image.lay_out(&data);
        let before = Image::of(&data);
        for ended in [serve(&data).run(), baton("check --data").arg(&data).run()] {
            ended.fails(&[path.to_str().unwrap(), "format version 2"]);
        }
        assert!(Image::of(&data) == before, "{path:?}");
    }
}
