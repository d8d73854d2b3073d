//! Any text, as a `tibemsadmin` script and as each of `tibemsd`'s files.

#![no_main]

use baton_compat::Report;
use baton_compat::ems::{Configuration, FileKind, OneManager, Options, Shell};
use baton_engine::Rehearsal;
use baton_model::admin::{AdminReply, AdminRequest};
use libfuzzer_sys::fuzz_target;

fuzz_target!(|input: (u8, &str)| {
    let (text, mut engine, mut report) = (input.1, Rehearsal::new("QM1", 0), Report::default());
    if let Some(kind) = FileKind::all().nth(usize::from(input.0 % 32)) {
        let mut configuration = Configuration::default();
        configuration.parse(kind, "file", text, &mut report);
        configuration.suggested_toml(&mut report);
        let mut likeness = |request: AdminRequest| match request.is_query() {
            true => engine.ask(request),
            false => engine.ensure(request).map(|()| AdminReply::Done),
        };
        let commands = configuration.plan(&mut likeness, &mut report);
        assert!(commands.iter().all(AdminRequest::only_defines));
    } else {
        let (mut out, manager) = (Vec::new(), &mut |request| engine.ask(request));
        let options = Options {
            echoes: true,
            ignores_failures: true,
            ignores_syntax: true,
            ..Options::default()
        };
        let server = &mut OneManager(manager);
        Shell::new(server, options, &mut out, &mut report).script("file", text).unwrap();
        let printed = String::from_utf8(out).unwrap();
        assert!(!printed.contains(|c: char| c.is_control() && c != '\n'));
    }
    assert!(report.findings().iter().all(|it| it.at.line <= text.lines().count() + 1));
});
