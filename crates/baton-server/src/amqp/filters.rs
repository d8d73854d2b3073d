//! The filters of a source: a selector, and no-local.

use baton_amqp::{Fields, Value};
use baton_engine::ConsumerOptions;
use baton_model::{ReasonCode, Refusal, Selector};

/// Each descriptor as a number and as a name. A filter's key in the map means nothing.
const SELECTOR: (u64, &str) = (0x0000_468C_0000_0004, "apache.org:selector-filter:string");
const NO_LOCAL: (u64, &str) = (0x0000_468C_0000_0003, "apache.org:no-local-filter:list");

/// Clients do not check that a filter was echoed, so one that cannot be applied is refused.
pub fn apply(filters: &Fields, object: &str, options: &mut ConsumerOptions) -> Result<(), Refusal> {
    for (key, filter) in filters.iter().filter(|(_, filter)| **filter != Value::Null) {
        let described = |(number, name)| filter.as_described().filter(|it| it.is(number, name));
        if described(NO_LOCAL).is_some() {
            options.no_local = true;
        } else if let Some(text) = described(SELECTOR).and_then(|it| it.value.as_str())
            && options.selector.is_none()
        {
            let selector = Selector::parse(text).map_err(|error| error.refusal(object))?;
            options.selector = Some(selector).filter(|selector| !selector.as_str().is_empty());
        } else {
            let cause = format!("the filter `{:.64}` is not supported", key.as_str());
            return Err(Refusal::new(ReasonCode::OPTIONS_ERROR, object, cause)
                .with_remedy("Use one JMS selector."));
        }
    }
    Ok(())
}

pub fn describe(selector: Option<&Selector>, no_local: bool) -> Fields {
    let mut filters = Fields::new();
    if let Some(selector) = selector {
        filters.insert("jms-selector", Value::described(SELECTOR.0, selector.as_str()));
    }
    if no_local {
        filters.insert("no-local", Value::described(NO_LOCAL.0, Value::List(Vec::new())));
    }
    filters
}
