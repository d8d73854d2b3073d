//! The filters of a source, in the form that JMS brokers know.

use baton_amqp::{Source, Value};

/// `apache.org:selector-filter:string`.
const SELECTOR: u64 = 0x0000_468C_0000_0004;
/// `apache.org:no-local-filter:list`.
const NO_LOCAL: u64 = 0x0000_468C_0000_0003;

/// An empty selector takes every message, as in JMS.
pub fn add_selector(source: &mut Source, selector: &str) {
    if !selector.is_empty() {
        source.filter.insert("jms-selector", Value::described(SELECTOR, selector));
    }
}

pub fn add_no_local(source: &mut Source) {
    source.filter.insert("no-local", Value::described(NO_LOCAL, Value::List(Vec::new())));
}
