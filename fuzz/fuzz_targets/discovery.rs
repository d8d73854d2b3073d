//! Any text, as `MQSERVER`, as `mqclient.ini` and as a CCDT.

#![no_main]

use baton_discovery::{Channel, ClientIni, Table};
use libfuzzer_sys::fuzz_target;

fuzz_target!(|text: &str| {
    let from_ini = ClientIni::parse("ini", text).ok().and_then(|ini| ini.channel);
    let from_table = Table::parse("ccdt", text).and_then(|table| table.choose(None, 0));
    for channel in [Channel::parse(text).ok(), from_ini, from_table.ok()].into_iter().flatten() {
        assert_eq!(Channel::parse(&channel.to_string()), Ok(Channel { is_tls: false, ..channel }));
    }
});
