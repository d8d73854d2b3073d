//! Any text, as the header `ibm-mq-usr`.

#![no_main]

use baton_compat::user_properties::{parse, print};
use libfuzzer_sys::fuzz_target;

fuzz_target!(|text: &str| {
    if let Ok(properties) = parse(text) {
        assert_eq!(parse(&print(&properties)), Ok(properties));
    }
});
