//! Any text, as a dead-letter rules table.

#![no_main]

use baton_compat::dlq::Table;
use libfuzzer_sys::fuzz_target;

fuzz_target!(|text: &str| {
    match Table::parse(text) {
        Err(faults) => assert!(faults.iter().all(|fault| fault.line <= text.lines().count())),
        // Quotes and defaults could take a longer one past the limit of an entry.
        Ok(table) if text.len() < 4000 => {
            let printed = table.to_string();
            assert_eq!(Table::parse(&printed).expect("its own text parses").to_string(), printed);
        }
        Ok(_) => {}
    }
});
