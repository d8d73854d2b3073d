//! The `attribute=value` arguments of the commands that create and alter.

use std::ffi::OsStr;
use std::io::Read;
use std::path::{Path, PathBuf};

use baton_client::admin::Settings;
use baton_model::QueueAttributes;
use baton_model::access::PASSWORD;
use baton_model::attribute::{
    Attribute, CATALOGUE, MANAGER_CATALOGUE, ManagerAttribute, ManagerAttributes,
};
use clap::builder::TypedValueParser;
use clap::error::ErrorKind;
use clap::{Arg, ArgGroup, Args, Command};

use crate::failure::{Failure, Outcome};

const MAX_PASSWORD_BYTES: u64 = 4096;

// A change needs at least one attribute.
#[derive(Args)]
pub struct Definition<const IS_CHANGE: bool> {
    pub name: String,
    /// See below
    #[arg(value_name = "ATTRIBUTE=VALUE", value_parser = Unquoted, required = IS_CHANGE)]
    pub attributes: Vec<(String, String)>,
}

#[derive(Args)]
#[command(group = ArgGroup::new("change")
    .args(["attributes", "password_from"]).multiple(true).required(IS_CHANGE))]
pub struct WithPassword<const IS_CHANGE: bool> {
    #[command(flatten)]
    definition: Definition<false>,
    /// Take the password from a file of one line, or from standard input if it is -
    #[arg(long, value_name = "FILE")]
    password_from: Option<PathBuf>,
}

impl<const IS_CHANGE: bool> WithPassword<IS_CHANGE> {
    pub fn name(&self) -> &str {
        &self.definition.name
    }

    /// Reads the password, which standard input gives only once.
    pub fn settings(&self) -> Outcome<Settings> {
        let mut pairs = self.definition.attributes.clone();
        if let Some(path) = &self.password_from {
            pairs.push((PASSWORD.to_owned(), read_password(path)?));
        }
        settings(pairs)
    }
}

fn read_password(path: &Path) -> Outcome<String> {
    let cannot = || Failure::cannot(format!("read {}", path.display()));
    let source: Box<dyn Read> = match path == Path::new("-") {
        true => Box::new(std::io::stdin()),
        false => Box::new(std::fs::File::open(path).map_err(cannot())?),
    };
    let text = std::io::read_to_string(source.take(MAX_PASSWORD_BYTES)).map_err(cannot())?;
    match text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']) {
        line if !line.is_empty() && !line.contains(char::is_control) => Ok(line.to_owned()),
        _ => Err(Failure::usage(format_args!("{} must hold one line of text", path.display()))),
    }
}

/// Parses a setting. clap's own error would quote a password that lacks its `password=`.
#[derive(Clone)]
struct Unquoted;

impl TypedValueParser for Unquoted {
    type Value = (String, String);

    fn parse_ref(
        &self,
        _: &Command,
        _: Option<&Arg>,
        text: &OsStr,
    ) -> Result<Self::Value, clap::Error> {
        let setting = text.to_str().ok_or("it is not UTF-8").and_then(parse_setting);
        setting.map_err(|why| {
            clap::Error::raw(ErrorKind::ValueValidation, format!("invalid attribute: {why}\n"))
        })
    }
}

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
