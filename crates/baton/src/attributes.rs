//! The `attribute=value` arguments of the commands that create and alter.

use baton_client::admin::Settings;
use baton_model::QueueAttributes;
use baton_model::attribute::{
    Attribute, CATALOGUE, MANAGER_CATALOGUE, ManagerAttribute, ManagerAttributes,
};

use crate::failure::{Failure, Outcome};

pub fn parse_setting(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("expected a setting such as max_depth=5000")?;
    Ok((name.to_owned(), value.to_owned()))
}

pub fn settings(pairs: Vec<(String, String)>) -> Outcome<Settings> {
    let mut settings = Settings::new();
    for (name, value) in pairs {
        if settings.insert(name.clone(), value).is_some() {
            return Err(Failure::usage(format_args!("`{name}` is given twice")));
        }
    }
    Ok(settings)
}

pub fn queue_help(example: &str) -> String {
    help(CATALOGUE.iter(), &format!("queue {example}"))
}

pub fn topic_help(example: &str) -> String {
    help(CATALOGUE.iter().filter(|attribute| attribute.on_topics), &format!("topic {example}"))
}

pub fn manager_help(example: &str) -> String {
    let defaults = ManagerAttributes::default().settings();
    let entry = |ManagerAttribute { name, value, meaning, .. }: &ManagerAttribute| {
        format!("  {name}={value} [default: {}]\n      {meaning}\n", defaults[*name])
    };
    let entries: String = MANAGER_CATALOGUE.iter().map(entry).collect();
    format!("Attributes:\n{entries}\nExample:\n  baton manager {example}")
}

fn help<'a>(attributes: impl Iterator<Item = &'a Attribute>, example: &str) -> String {
    let defaults = QueueAttributes::default();
    let mut help = "Attributes (the value `inherit` unsets one):\n".to_owned();
    for attribute in attributes {
        help += &format!("  {}={}", attribute.name, attribute.value);
        let default = attribute.value_in(&defaults);
        if !default.is_empty() {
            help += &format!(" [default: {default}]");
        }
        for (product, name) in [("MQSC", attribute.mqsc_name), ("EMS", attribute.ems_name)] {
            if let Some(name) = name.filter(|name| *name != attribute.name) {
                help += &format!(" [{product}: {name}]");
            }
        }
        help += &format!("\n      {}\n", attribute.meaning);
    }
    format!("{help}\nExample:\n  baton {example}")
}

/// A value as `show` prints it.
pub fn shown(name: &str, value: &str, inherited: &[String]) -> String {
    let is_inherited = inherited.iter().any(|other| other == name);
    format!("{value}{}", if is_inherited { " (inherited)" } else { "" })
}
