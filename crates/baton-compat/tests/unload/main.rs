//! Files of messages, and dead-letter rules tables.

mod from_ibm;
mod round_trip;
mod rules;

use baton_compat::messages::{Fault, Format, Loaded, Reader};
use bytes::Bytes;
use proptest::test_runner::{Config, RngSeed};

const NOW: i64 = 1_800_000_000_000;

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(8), failure_persistence: None, ..Config::default() }
}

fn encode(message: &baton_amqp::Message) -> Bytes {
    let mut encoded = Vec::new();
    message.encode(&mut encoded);
    encoded.into()
}

fn write(format: Format, encoded: &Bytes) -> String {
    let mut file = Vec::new();
    format.write(&mut file, encoded, NOW).unwrap();
    String::from_utf8(file).unwrap()
}

/// Reads an hour after the writing.
fn read_all(file: impl AsRef<[u8]>) -> Result<Vec<Loaded>, Fault> {
    let mut reader = Reader::new(file.as_ref(), NOW + 3_600_000);
    std::iter::from_fn(|| reader.read().transpose()).collect()
}

fn read_one(file: impl AsRef<[u8]>) -> Loaded {
    let [loaded] = read_all(file).unwrap().try_into().unwrap();
    loaded
}

fn decoded(file: impl AsRef<[u8]>) -> baton_amqp::Message {
    baton_amqp::Message::decode(&read_one(file).encoded).unwrap()
}
