//! The `mqsc` action of IBM's REST API: a command as JSON, and its answer.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Map, Value as Json, json};

use super::answer::{Answer, Block};
use super::catalogue::Noun;
use super::catalogue::attribute::{Attribute, Form, is_among, items};
use super::catalogue::records::{AUTHREC, CHLAUTH};
use super::grammar::PRODUCTIONS;
use super::words::quote;

const FAILED: u8 = 2;
const COMMAND_FAILED: u32 = 3008;
/// The numbers and lists among what is only displayed.
const COUNTS: &str = "CURDEPTH|IPPROCS|OPPROCS|MSGAGE|CONNS|PID|BATCHES|BYTSRCVD|BYTSSENT|CURMSGS|\
                      CURSEQNO|LSTSEQNO|MSGS|XQMSGSA|SHORTRTS|LONGRTS|CMDLEVEL|NAMCOUNT";
const LISTS: &str = "AUTHLIST";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Action {
    #[serde(rename = "type")]
    kind: Kind,
    command: Option<String>,
    qualifier: Option<String>,
    name: Option<String>,
    #[serde(default)]
    parameters: Map<String, Json>,
    #[serde(default)]
    response_parameters: Vec<String>,
}

#[derive(Deserialize, PartialEq)]
enum Kind {
    #[serde(rename = "runCommand")]
    Text,
    #[serde(rename = "runCommandJSON")]
    Json,
}

/// Those of that keyword, whatever has them.
fn forms(keyword: &str) -> impl Iterator<Item = Form> {
    let own = Noun::ALL.into_iter().flat_map(|noun| noun.class().attributes);
    let options = PRODUCTIONS.iter().flat_map(|it| it.options).chain(AUTHREC).chain(CHLAUTH);
    let is_it = move |attribute: &&Attribute| attribute.is_called(keyword);
    own.chain(options).filter(is_it).map(|attribute| attribute.form)
}

fn keyword(text: &str) -> Result<String, String> {
    match !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric()) {
        true => Ok(text.to_ascii_uppercase()),
        false => Err(format!("`{text:.64}` is not a keyword of MQSC")),
    }
}

/// Always in quotes, so that it keeps its case and cannot add to the command.
fn item(name: &str, value: &Json) -> Result<String, String> {
    match value {
        Json::String(text) if !text.contains(char::is_control) => Ok(quote(text)),
        Json::Number(number) => Ok(quote(&number.to_string())),
        _ => Err(format!("{name} takes text on one line, a number, or a list of those")),
    }
}

fn parameter(name: &str, value: &Json) -> Result<String, String> {
    let name = keyword(name)?;
    if forms(&name).any(|form| form == Form::Flag) {
        return match value.as_str().map(str::to_ascii_lowercase).as_deref() {
            Some("yes") => Ok(name),
            Some("no") => Ok(name.strip_prefix("NO").map_or(format!("NO{name}"), str::to_owned)),
            _ => Err(format!("{name} takes \"yes\" or \"no\"")),
        };
    }
    let inside = match value {
        Json::String(condition) if name == "WHERE" => filter(condition)?,
        Json::Array(all) => {
            all.iter().map(|it| item(&name, it)).collect::<Result<Vec<_>, _>>()?.join(",")
        }
        _ => item(&name, value)?,
    };
    Ok(format!("{name}({inside})"))
}

fn filter(condition: &str) -> Result<String, String> {
    let split = || {
        let (attribute, rest) = condition.trim().split_once(' ')?;
        rest.trim().split_once(' ').map(|(operator, operand)| (attribute, operator, operand.trim()))
    };
    let (attribute, operator, operand) =
        split().ok_or("WHERE takes an attribute, an operator and a value")?;
    let operand = match operand.strip_prefix('\'').and_then(|it| it.strip_suffix('\'')) {
        Some(quoted) => quoted.replace("''", "'"),
        None => operand.to_ascii_uppercase(),
    };
    let operand = item("WHERE", &operand.into())?;
    Ok(format!("{} {} {operand}", keyword(attribute)?, keyword(operator)?))
}

#[derive(Clone, Copy)]
struct Shape {
    is_number: bool,
    is_list: bool,
}

fn shape(keyword: &str) -> Shape {
    let is = |wanted: fn(Form) -> bool| forms(keyword).any(wanted);
    Shape {
        is_number: is_among(COUNTS, keyword) || is(|form| matches!(form, Form::Number(..))),
        is_list: is_among(LISTS, keyword)
            || is(|it| matches!(it, Form::List(_) | Form::Choices(_))),
    }
}

fn displayed(keyword: &str, value: &str, Shape { is_number, is_list }: Shape) -> (String, Json) {
    let (keyword, value): (&str, Json) = match (value, keyword.strip_prefix("NO")) {
        ("", Some(flag)) => (flag, "NO".into()),
        ("", None) => (keyword, "YES".into()),
        (text, _) if is_list => (keyword, items(text.trim()).collect()),
        (" ", _) => (keyword, "".into()),
        (text, _) => {
            let number = text.parse::<i64>().ok().filter(|_| is_number);
            (keyword, number.map_or(text.into(), Json::from))
        }
    };
    (keyword.to_ascii_lowercase(), value)
}

impl Action {
    /// The command, or what is wrong with it.
    pub fn to_mqsc(&self) -> Result<String, String> {
        if self.kind == Kind::Text {
            let text = self.parameters.get("command").and_then(Json::as_str);
            return Ok(text.ok_or("runCommand needs the text parameters.command")?.to_owned());
        }
        let (Some(verb), Some(object)) = (&self.command, &self.qualifier) else {
            return Err("runCommandJSON needs command and qualifier".to_owned());
        };
        let name = self.name.as_deref().map(|name| item("name", &name.into())).transpose()?;
        let name = name.map_or(String::new(), |name| format!("({name})"));
        let mut words = vec![keyword(verb)?, keyword(object)? + &name];
        for (name, value) in &self.parameters {
            words.push(parameter(name, value)?);
        }
        for wanted in &self.response_parameters {
            words.push(keyword(wanted)?);
        }
        Ok(words.join(" "))
    }

    pub fn reply(&self, answer: &Answer) -> Json {
        let reason = answer.refusal.as_ref().map_or(0, |refusal| refusal.code.0);
        let (completion, overall) = if reason == 0 { (0, 0) } else { (FAILED, COMMAND_FAILED) };
        // A display may have the same keywords for thousands of objects.
        let mut shapes = BTreeMap::<String, Shape>::new();
        let response = |block: &Block| {
            let parameters = block.attributes.iter().map(|(keyword, value)| {
                let known = shapes.entry(keyword.clone()).or_insert_with(|| shape(keyword));
                displayed(keyword, value, *known)
            });
            let (key, content) = match self.kind {
                Kind::Text => ("text", json!([block.to_string()])),
                Kind::Json if block.attributes.is_empty() => ("message", json!([block.message])),
                Kind::Json => ("parameters", parameters.collect()),
            };
            json!({"completionCode": completion, "reasonCode": reason, key: content})
        };
        let responses: Json = answer.blocks.iter().map(response).collect();
        json!({
            "commandResponse": responses,
            "overallCompletionCode": completion,
            "overallReasonCode": overall,
        })
    }
}
