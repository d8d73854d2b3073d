//! Any text, as a selector.

#![no_main]

use baton_model::Selector;
use baton_model::selector::{Field, Operand};
use libfuzzer_sys::fuzz_target;

/// A property's name picks its type.
fn read(field: &Field) -> Operand<'static> {
    let Field::Property(name) = field else { return Operand::Exact(4) };
    match name.bytes().next().unwrap_or(0) % 6 {
        0 => Operand::Null,
        1 => Operand::Bool(true),
        2 => Operand::Exact(i64::MIN.into()),
        3 => Operand::Approximate(f64::NAN),
        4 => Operand::Text(name.to_string().into()),
        _ => Operand::Opaque,
    }
}

fuzz_target!(|text: &str| {
    match Selector::parse(text) {
        Err(error) => assert!((1..=text.chars().count() + 1).contains(&error.position)),
        Ok(selector) => {
            let selects = |selector: &Selector| selector.matches(&|field| read(field));
            // A durable subscription stores the text.
            let stored = Selector::parse(selector.as_str()).expect("its own text parses");
            assert_eq!(selects(&stored), selects(&selector));
            if let Ok(negation) = Selector::parse(&format!("NOT ({text})")) {
                assert!(!(selects(&selector) && selects(&negation)));
            }
        }
    }
});
