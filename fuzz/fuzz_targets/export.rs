//! Any text, as a JSON export.

#![no_main]

use baton_compat::export::{from_json, print};
use libfuzzer_sys::fuzz_target;

fuzz_target!(|text: &str| {
    let wrapped = format!(r#"{{"format":"baton-definitions","version":1,"definitions":[{text}]}}"#);
    for commands in [text, &wrapped].into_iter().flat_map(|text| from_json("file", text)) {
        assert!(commands.iter().all(|command| command.only_defines()));
        assert_eq!(from_json("file", &print(commands.clone())), Ok(commands));
    }
});
