//! Any bytes, as a file of messages and as a message to write to one.

#![no_main]

use baton_compat::dlq::{Letter, fingerprint};
use baton_compat::messages::{Format, Reader};
use bytes::Bytes;
use libfuzzer_sys::fuzz_target;

fn survives_both_formats(encoded: &Bytes) {
    if baton_amqp::scan(encoded, true).is_err() {
        return;
    }
    let _ = (Letter::of(encoded), fingerprint(encoded));
    for format in [Format::Qload, Format::JsonLines] {
        let mut file = Vec::new();
        format.write(&mut file, encoded, 1).expect("any message can be written");
        let loaded = Reader::new(&file[..], 2).read().expect("its own file is read");
        assert_eq!(loaded.expect("it has a message").encoded, encoded);
    }
}

fuzz_target!(|bytes: &[u8]| {
    survives_both_formats(&Bytes::copy_from_slice(bytes));
    // Headers are seldom reached through hexadecimal digits.
    let digits: String = bytes.iter().map(|byte| format!("{byte:02X}")).collect();
    let with_header = ["MQHRF2", "MQDEAD"].map(|format| format!("A FMT {format}\nX {digits}"));
    for file in [bytes, with_header[0].as_bytes(), with_header[1].as_bytes()] {
        let mut reader = Reader::new(file, 0);
        while let Ok(Some(loaded)) = reader.read() {
            survives_both_formats(&loaded.encoded);
        }
    }
});
