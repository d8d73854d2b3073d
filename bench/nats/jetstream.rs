//! Scenario F on JetStream: what `baton bench fill` and `baton bench first` do, with their output.

use std::net::SocketAddr;
use std::time::Instant;

use serde_json::json;

use crate::Result;
use crate::connection::{Connection, SUBJECT};

const STREAM: &str = "backlog";
const CONSUMER: &str = "first";
const INBOX: &str = "inbox";
const IN_FLIGHT: u64 = 4096;
const BATCH: u64 = 256;
const REPORT_EVERY: u64 = 10_000;

pub fn body(size: u32) -> Vec<u8> {
    (0..=u8::MAX).cycle().take(size as usize).collect()
}

pub fn request(subject: &str, inbox: &str, payload: &[u8]) -> Vec<u8> {
    [format!("PUB {subject} {inbox} {}\r\n", payload.len()).as_bytes(), payload, b"\r\n"].concat()
}

pub async fn open(server: SocketAddr, inbox: &str) -> Result<Connection> {
    Connection::open(server, &format!("SUB {inbox} 1\r\n")).await
}

pub async fn ask(
    connection: &mut Connection,
    inbox: &str,
    subject: &str,
    payload: &str,
) -> Result<Vec<u8>> {
    connection.write(&request(subject, inbox, payload.as_bytes())).await?;
    let mut answers = Vec::new();
    while answers.is_empty() {
        let keep = |answer: &[u8], _: &[u8]| {
            answers.push(answer.to_vec());
            Ok(())
        };
        connection.read(keep).await?;
    }
    Ok(answers.swap_remove(0))
}

pub fn check(answer: &[u8]) -> Result<()> {
    match answer.windows(7).any(|window| window == b"\"error\"") {
        true => Err(format!("the server said {}", answer.escape_ascii()).into()),
        false => Ok(()),
    }
}

/// Makes work queues in files, and a consumer of the first, unless they exist. Then deals them
/// `count` messages.
pub async fn fill(server: SocketAddr, size: u32, count: u64, queues: u64) -> Result<()> {
    let mut connection = open(server, INBOX).await?;
    let mut frames = Vec::new();
    for number in 0..queues {
        let (name, subject) = (format!("{STREAM}{number}"), format!("{SUBJECT}.{number}"));
        let stream = json!({"name": name, "subjects": [subject], "storage": "file", "retention": "workqueue"});
        let create = format!("$JS.API.STREAM.CREATE.{name}");
        check(&ask(&mut connection, INBOX, &create, &stream.to_string()).await?)?;
        frames.push(request(&subject, INBOX, &body(size)));
    }
    let config = json!({"durable_name": CONSUMER, "ack_policy": "explicit"});
    let consumer = json!({"stream_name": format!("{STREAM}0"), "config": config});
    let create = format!("$JS.API.CONSUMER.DURABLE.CREATE.{STREAM}0.{CONSUMER}");
    let known = format!("$JS.API.CONSUMER.INFO.{STREAM}0.{CONSUMER}");
    if check(&ask(&mut connection, INBOX, &known, "").await?).is_err() {
        check(&ask(&mut connection, INBOX, &create, &consumer.to_string()).await?)?;
    }

    let (mut frames, mut batch) = (frames.iter().cycle(), Vec::new());
    let (mut sent, mut confirmed) = (0, 0);
    while confirmed < count {
        while sent < count && sent + BATCH <= confirmed + IN_FLIGHT {
            let more = BATCH.min(count - sent);
            batch.clear();
            frames.by_ref().take(more as usize).for_each(|frame| batch.extend_from_slice(frame));
            connection.write(&batch).await?;
            sent += more;
        }
        let confirm = |answer: &[u8], _: &[u8]| {
            check(answer)?;
            confirmed += 1;
            if confirmed % REPORT_EVERY == 0 || confirmed == count {
                println!("{confirmed}");
            }
            Ok(())
        };
        connection.read(confirm).await?;
    }
    Ok(())
}

/// Waits for the server to start, then for a message, which it does not acknowledge.
pub async fn first(server: SocketAddr, size: u32) -> Result<()> {
    let began = Instant::now();
    let mut connection = loop {
        match open(server, INBOX).await {
            Ok(connection) => break connection,
            Err(error) if began.elapsed().as_secs() >= 300 => return Err(error),
            Err(_) => tokio::time::sleep(began.elapsed() / 50).await,
        }
    };
    let next = format!("$JS.API.CONSUMER.MSG.NEXT.{STREAM}0.{CONSUMER}");
    if ask(&mut connection, INBOX, &next, "1").await? != body(size) {
        return Err("a message arrived that `fill` did not put, or that was altered".into());
    }
    println!("delivered");
    Ok(())
}
