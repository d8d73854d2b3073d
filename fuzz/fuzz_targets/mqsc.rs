//! Any text, as an MQSC script.

#![no_main]

use std::io::sink;

use baton_compat::Report;
use baton_compat::mqsc::{self, Options, Session};
use baton_engine::Rehearsal;
use baton_model::admin::AdminRequest;
use libfuzzer_sys::fuzz_target;

fuzz_target!(|text: &str| {
    let mut rehearsal = Rehearsal::new("QM1", 0);
    let mut manager = |request: AdminRequest| rehearsal.ask(request);
    mqsc::complete(text);
    mqsc::run_script(&mut manager, "fuzz", text, &mut sink(), &mut Report::default()).unwrap();
    let script = mqsc::export(&mut manager).expect("whatever was defined can be exported");
    let mut report = Report::default();
    let status =
        Session::new(None, "export", Options::default(), &mut sink(), &mut report).run(&script);
    assert_eq!(status.unwrap(), 0, "{report}");
});
