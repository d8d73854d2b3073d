//! Long bodies through each command.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::process::Stdio;

use base64::Engine;
use baton_client::{BodyKind, Client, Wait};

use crate::run::*;
use crate::support::Broker;

const MIB: usize = 1 << 20;
/// More than a consumer, a pipe and the broker's socket hold between them.
const LONG: usize = 24 * MIB;

fn binary(length: usize) -> Vec<u8> {
    let pattern: Vec<u8> = (0..65_521_u32).map(|index| (index * 31 + index / 256) as u8).collect();
    let mut body = pattern.repeat(length.div_ceil(pattern.len()));
    body.truncate(length);
    body
}

fn words() -> Vec<u8> {
    "één \"€\"\n".repeat(120_000).into_bytes()
}

/// Runs a command with `input` coming through a pipe.
fn pipe(broker: &Broker, words: &str, input: &[u8]) -> Ended {
    let (reader, mut writer) = std::io::pipe().unwrap();
    let running = broker.command(words).stdin(reader).start();
    // A command that fails stops reading.
    let _ = writer.write_all(input);
    drop(writer);
    running.wait()
}

#[tokio::test]
async fn files_and_pipes_keep_their_bytes_and_their_kind() {
    let broker = Broker::dev();
    let client = Client::connect(&broker.url()).await.unwrap();
    let almost_text = [words(), vec![0xff]].concat();
    for (options, body, kind) in [
        ("", binary(3 * MIB + 1), BodyKind::Bytes),
        ("", words(), BodyKind::Text),
        ("", almost_text, BodyKind::Bytes),
        ("--binary --non-persistent", words(), BodyKind::Bytes),
        ("--compress", words(), BodyKind::Text),
        ("--reliable", binary(2 * MIB), BodyKind::Bytes),
    ] {
        let put = format!("put Q {options}");
        for ended in [broker.feed(&put, &body), pipe(&broker, &put, &body)] {
            assert_eq!(ended.stderr, "", "no bar without a terminal");
            assert_eq!(ended.ok(), "Put 1 message on Q.\n");
        }
        let mut browser = client.browse("Q").await.unwrap();
        for _ in 0..2 {
            assert_eq!(browser.get_stream(Wait::No).await.unwrap().unwrap().kind(), kind);
        }
        let file = broker.scratch("out");
        broker.ok(&format!("get Q --output {}", file.display()));
        assert!(fs::read(file).unwrap() == body && broker.run("get Q").bytes() == body);
    }
}

#[test]
fn a_long_body_is_repeated_numbered_and_printed_among_short_ones() {
    let (broker, body) = (Broker::dev(), binary(MIB + 1));
    broker.ok("put Q first");
    for options in ["--atomic", ""] {
        pipe(&broker, &format!("put Q --count 2 --dedup-id scan {options}"), &body).ok();
    }
    broker.feed("put Q -p page:int=1", words()).ok();
    broker.ok("put Q last");

    let shown = broker.json("browse Q");
    let base64 = base64::engine::general_purpose::STANDARD.encode(&body);
    assert!(shown[2]["body"] == base64 && shown[2]["body_encoding"] == "base64");
    assert!(shown[3]["body"].as_str().unwrap().as_bytes() == words());
    assert_eq!(shown[3]["properties"]["page"], 1);
    let lines = [&b"first"[..], &body, &body, &words(), b"last", b""].join(&b'\n');
    assert!(broker.run("browse Q").bytes() == lines);
    assert_eq!(broker.ok("move Q R"), "Moved 5 messages from Q to R.\n");
    broker.ok("consume R --to S --count 5");
    assert!(broker.run("consume S --to Q --count 5 --exec cat").bytes().is_empty());
    broker.ok("move Q R --count 2");
    let printed = [broker.run("consume R --count 2").bytes(), broker.run("get Q --all").bytes()];
    assert!(printed.concat() == lines);
}

#[test]
fn a_publication_and_a_token_worker_stream() {
    let (broker, body) = (Broker::dev(), binary(3 * MIB));
    let subscribe = "subscribe scans --durable all --client-id me --wait 0";
    broker.ok(subscribe);
    pipe(&broker, "publish scans", &body).ok();
    assert!(broker.run(subscribe).bytes() == [&body[..], b"\n"].concat());

    broker.ok("token init T");
    broker.feed("put Q --count 2", binary(LONG)).ok();
    assert_eq!(
        broker.worker("Q --token T --count 1", "wc -c").wait().ok().trim(),
        LONG.to_string()
    );
    broker.worker("Q --token T --count 1", "true").wait().ok();
    assert_eq!(broker.depth("Q"), 0);
}

#[test]
fn a_file_that_is_too_long_is_refused_without_a_broker() {
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len(512 * MIB as u64 + 1).unwrap();
    let mut broker = Broker::dev();
    broker.kill();
    broker.command("put Q --file").arg(file.path()).run().fails(&["2031", "512 MiB"]);
    broker.command("put Q").stdin(File::open(file.path()).unwrap()).run().fails(&["2031"]);
}

#[test]
fn a_get_that_cannot_finish_says_so_and_leaves_the_message() {
    let (mut broker, body) = (Broker::dev(), binary(LONG));
    broker.feed("put Q", &body).ok();
    broker.run("get Q --output /dev/full").fails(&["cannot write", "stay queued"]);

    let mut command = broker.command("get Q");
    let mut get = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    get.stdout.as_mut().unwrap().read_exact(&mut [0; 1]).unwrap();
    broker.kill_and_restart();
    let ended = get.wait_with_output().unwrap();
    assert!(ended.status.code() == Some(1) && ended.stdout.len() < LONG - 1);
    assert_has(&String::from_utf8(ended.stderr).unwrap(), &["2009", "only a part"]);
    assert!(broker.run("get Q").bytes() == body);
}

#[test]
fn a_piped_put_that_loses_its_broker_puts_nothing() {
    let mut broker = Broker::dev();
    let (reader, mut writer) = std::io::pipe().unwrap();
    let put = broker.command("put Q").stdin(reader).start();
    writer.write_all(&binary(4 * MIB)).unwrap();
    broker.kill_and_restart();
    put.wait().fails(&["2009", "Put 0 messages"]);
    assert_eq!(broker.depth("Q"), 0);
}

#[test]
fn a_command_never_sees_the_end_of_a_body_that_broke_off() {
    let mut broker = Broker::dev();
    broker.feed("put Q", binary(LONG)).ok();
    let gate = Gate::new(&broker);
    let worker = broker.worker("Q --count 1", &format!("{}; wc -c", gate.script()));
    worker.await_output("held");
    broker.kill_and_restart();
    gate.open();
    let printed = worker.wait().ok();
    assert_eq!(printed.split_whitespace().collect::<Vec<_>>(), ["held", "held", &LONG.to_string()]);
}

#[test]
fn a_part_that_filled_the_file_is_cut_from_it() {
    let broker = Broker::dev();
    broker.feed("put Q", binary(3 * MIB)).ok();
    let file = broker.scratch("out");
    let script = r#"trap '' XFSZ; ulimit -f 2048; exec "$0" get Q --url "$1" --output "$2""#;
    let mut limited = std::process::Command::new("/bin/sh");
    limited.args(["-c", script, crate::support::BATON, &broker.url()]).arg(&file);
    limited.run().fails(&["cannot write", "stay queued"]);
    assert_eq!((fs::metadata(file).unwrap().len(), broker.depth("Q")), (0, 1));
}
