//! The properties of queues and topics: which values EMS allows, and how it prints them.

use baton_model::address::Kind;
use baton_model::attribute::Attribute;
use baton_model::name::closest;
use baton_model::units::{parse_duration, parse_switch};

use super::{Answer, invalid};
use crate::ems::words::{Property, quoted};

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Flag,
    Size,
    Time,
    Word,
}

pub struct Known {
    pub name: &'static str,
    only_on: Option<Kind>,
    form: Form,
}

const fn known(name: &'static str, only_on: Option<Kind>, form: Form) -> Known {
    Known { name, only_on, form }
}

pub const PROPERTIES: &[Known] = &[
    known("secure", None, Form::Flag),
    known("global", None, Form::Flag),
    known("sender_name", None, Form::Flag),
    known("sender_name_enforced", None, Form::Flag),
    known("exclusive", Some(Kind::Queue), Form::Flag),
    known("import", None, Form::Word),
    known("export", Some(Kind::Topic), Form::Word),
    known("channel", Some(Kind::Topic), Form::Word),
    known("maxbytes", None, Form::Size),
    known("maxmsgs", None, Form::Word),
    known("maxRedelivery", Some(Kind::Queue), Form::Word),
    known("overflowPolicy", None, Form::Word),
    known("flowControl", None, Form::Size),
    known("expiration", None, Form::Time),
    known("redeliveryDelay", Some(Kind::Queue), Form::Time),
    known("prefetch", None, Form::Word),
    known("store", None, Form::Word),
    known("trace", None, Form::Word),
];

impl Known {
    pub fn find(kind: Kind, property: &Property) -> Answer<&'static Self> {
        let name = &property.name;
        match PROPERTIES.iter().find(|known| property.is(known.name)) {
            Some(known) if known.is_on(kind) => Ok(known),
            Some(_) => Err(invalid(format!("Invalid property '{name}' for a {kind}"))),
            None => Err(invalid(match closest(name, PROPERTIES.iter().map(|it| it.name)) {
                Some(meant) => format!("Invalid property '{name:.64}'; did you mean '{meant}'?"),
                None => format!("Invalid property '{name:.64}'"),
            })),
        }
    }

    pub fn is_on(&self, kind: Kind) -> bool {
        self.only_on.is_none_or(|only| only == kind)
    }

    pub fn attribute(&self) -> &'static Attribute {
        Attribute::find(self.name).expect("the catalogue has EMS's names")
    }

    /// The attribute's value, or `None` to inherit. So no input can make a flag, such as `secure`,
    /// false.
    pub fn value(&self, kind: Kind, property: &Property) -> Answer<Option<String>> {
        let (name, text) = (self.name, property.text().trim());
        let wrong = |allowed| invalid(format!("Invalid value '{text:.64}' for {name}: {allowed}"));
        let seconds = || parse_duration(text).map(|time| time.as_secs_f64());
        match name {
            _ if self.form == Form::Flag => {
                let is_on =
                    text.is_empty() || parse_switch(text).map_err(|_| wrong("it takes none"))?;
                Ok(is_on.then(|| "true".to_owned()))
            }
            "flowControl" | "trace" => Ok(Some(text.to_ascii_lowercase())),
            _ if text.is_empty() => Err(invalid(format!("Property '{name}' needs a value"))),
            "prefetch" if text.parse() == Ok(0u32) => Ok(None),
            "prefetch" if kind == Kind::Topic && text.eq_ignore_ascii_case("none") => {
                Err(wrong("a topic needs a number"))
            }
            "maxRedelivery" if !matches!(text.parse::<u8>(), Ok(0 | 2..)) => {
                Err(wrong("expected 0, or 2 to 255"))
            }
            "redeliveryDelay" if !matches!(seconds(), Ok(0.0 | 15.0..=28_800.0)) => {
                Err(wrong("expected 0, or 15sec to 8hour"))
            }
            _ => Ok(Some(text.to_owned())),
        }
    }

    /// As EMS writes it, given the attribute's value.
    pub fn print(&self, value: &str) -> String {
        let scaled = |count: u64, units: &[(u64, &str)]| {
            let unit = units.iter().find(|(unit, _)| count > 0 && count.is_multiple_of(*unit));
            unit.map_or(count.to_string(), |(unit, suffix)| format!("{}{suffix}", count / unit))
        };
        let value = match (self.form, value) {
            (Form::Flag, _) => return self.name.to_owned(),
            (_, "basic") if self.name == "trace" => return self.name.to_owned(),
            (Form::Size, _) => {
                let units = [(1 << 30, "GB"), (1 << 20, "MB"), (1 << 10, "KB")];
                scaled(value.parse().unwrap_or(0), &units)
            }
            (Form::Time, _) => {
                let units = [(3_600_000, "hour"), (60_000, "min"), (1000, "sec"), (1, "msec")];
                scaled(parse_duration(value).map_or(0, |time| time.as_millis() as u64), &units)
            }
            _ if self.name == "overflowPolicy" => value.replace("_o", "O").replace("_i", "I"),
            _ => quoted(value),
        };
        format!("{}={value}", self.name)
    }
}
