//! What is printed parses back the same, and nothing makes a parser panic.

use baton_compat::Report;
use baton_compat::ems::{
    Command, Configuration, Definition, FileKind, Noun, Object, Options, Property, quoted,
};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Map, Value, json};

use crate::site::Site;

fn seeded() -> Config {
    Config {
        cases: 200,
        rng_seed: RngSeed::Fixed(8),
        failure_persistence: None,
        ..Config::default()
    }
}

fn properties() -> impl Strategy<Value = Vec<Property>> {
    let all = prop::collection::btree_map("x[a-z_]{0,6}", "[a-c订 ,=#\"'“:\\\\]{1,12}", 0..5);
    all.prop_map(|all| all.into_iter().map(|(name, value)| Property::new(name, value)).collect())
}

fn parsed(kind: FileKind, text: &str) -> Vec<Definition> {
    let (mut configuration, mut report) = (Configuration::default(), Report::default());
    configuration.parse(kind, "f", text, &mut report);
    assert!(!report.has_errors(), "{text}\n{report}");
    configuration.statements.into_iter().map(|it| it.definition).collect()
}

fn destination_properties() -> impl Strategy<Value = Vec<String>> {
    let forms = [
        "maxmsgs=[1-9][0-9]{0,5}",
        "maxbytes=[1-9][0-9]{0,3}(KB|MB|GB|)",
        "expiration=[1-9][0-9]{0,3}(msec|sec|min|hour|day|)",
        "flowControl(=[1-9]KB)?",
        "overflowPolicy=(discardOld|rejectIncoming)",
        "prefetch=(none|[1-46-9])",
        "trace(=body)?",
        "exclusive",
        "sender_name_enforced",
    ];
    forms.map(prop::option::of).prop_map(|all| all.into_iter().flatten().collect())
}

const WORDS: &str = "((create|delete|show|grant|revoke|setprop|removeprop|set|purge|add) )?\
    ((queue|topic|user|bridge|route|durable|factory|server|all|admin|member) )?\
    ((a|a\\.>|\\*|a@b|\\$sys.monitor.a|\"|#|=|,|\\[|\\]|:|订|user=|prefetch=|url=|source=queue:|selector|all|\n) ?){0,8}";

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn an_object_reads_back_from_every_form(name in "[a-c][a-c.*订#$]{0,8}", properties in properties(), between in ", ?|[ \t]", equals in "=| = ") {
        let print = |it: &Property| format!("{}{equals}{}", it.name, quoted(it.text()));
        let printed: Vec<_> = properties.iter().map(print).collect();
        let object = |noun| Definition::Object(Object { noun, name: name.clone(), properties: properties.clone() });
        let line = format!("{} {}", quoted(&name), printed.join(&between));
        prop_assert_eq!(Command::parse(&format!("create queue {line}")), Ok(Some(Command::Define(object(Noun::Queue)))));
        prop_assert_eq!(parsed(FileKind::Topics, &line), [object(Noun::Topic)]);
        prop_assert_eq!(parsed(FileKind::Stores, &format!("[{name}]\n{}", printed.join("\n"))), [object(Noun::Store)]);
        let mut fields: Map<_, _> = properties.iter().map(|it| (it.name.clone(), Value::from(it.text()))).collect();
        fields.insert("name".to_owned(), name.clone().into());
        prop_assert_eq!(parsed(FileKind::Json, &json!({ "routes": [fields] }).to_string()), [object(Noun::Route)]);
    }

    #[test]
    fn the_properties_that_are_shown_define_the_same_queue(properties in destination_properties()) {
        let mut site = Site::new();
        let shown = site.run(&format!("create queue a {}\nshow queue a", properties.join(",")));
        let line = shown.lines().find_map(|line| line.strip_prefix(" Properties:")).unwrap();
        site.run(&format!("create queue b {}", line.replace('*', "")));
        prop_assert_eq!(site.queue("a"), site.queue("b"));
    }

    #[test]
    fn no_text_causes_a_panic(lines in prop::collection::vec(WORDS, 1..8)) {
        let (text, mut site) = (lines.join("\n"), Site::new());
        site.attempt(&text, Options { echoes: true, ignores_failures: true, ignores_syntax: true, ..Options::default() });
        for kind in FileKind::all() {
            let (mut configuration, mut report) = (Configuration::default(), Report::default());
            configuration.parse(kind, "f", &text, &mut report);
            configuration.suggested_toml(&mut report);
            prop_assert!(report.findings().iter().all(|it| it.at.line <= text.lines().count() + 1));
        }
    }
}
