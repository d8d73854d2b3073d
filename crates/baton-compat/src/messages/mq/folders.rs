//! The XML of an RFH2 header's folders, and of the bodies of JMS maps and streams.

use std::collections::BTreeMap;

use baton_amqp::Value;
use quick_xml::escape::{escape, partial_escape, unescape};
use quick_xml::events::{BytesStart, Event};

const MAX_DEPTH: usize = 32;
/// As in IBM MQ. It holds for the names of an element and its parents together.
const MAX_NAME_BYTES: usize = 4095;

/// An element that has no others inside.
pub struct Leaf {
    /// Its name, after those of its parents and a dot each: `usr.region`.
    pub path: String,
    /// Its attribute `name`, which the entries of a map have.
    pub label: Option<String>,
    pub value: Value,
}

struct Open {
    path: String,
    label: Option<String>,
    kind: Option<String>,
    is_nil: bool,
    has_children: bool,
    text: String,
}

impl Open {
    fn new(start: &BytesStart<'_>, parent: Option<&mut Self>) -> Result<Self, String> {
        let attribute = |name: &str| -> Result<Option<String>, String> {
            let found = start.try_get_attribute(name).map_err(|why| why.to_string())?;
            let value = found.map(|it| unescape(&it.value).map(String::from));
            value.transpose().map_err(|why| why.to_string())
        };
        let mut path = start.name().0.to_owned();
        if let Some(parent) = parent {
            parent.has_children = true;
            path = format!("{}.{path}", parent.path);
        }
        if path.len() > MAX_NAME_BYTES {
            return Err(format!("a name is longer than {MAX_NAME_BYTES} bytes"));
        }
        let is_nil = matches!(attribute("xsi:nil")?.as_deref(), Some("true" | "1"));
        let (label, kind) = (attribute("name")?, attribute("dt")?);
        Ok(Self { path, label, kind, is_nil, has_children: false, text: String::new() })
    }

    fn into_leaf(self) -> Result<Leaf, String> {
        let Self { path, label, kind, is_nil, text, .. } = self;
        let kind = kind.unwrap_or_default().to_ascii_lowercase();
        let value = if is_nil { Some(Value::Null) } else { parse_value(&kind, text) };
        let value = value.ok_or_else(|| format!("{path:.64} is no value of type `{kind:.16}`"))?;
        Ok(Leaf { path, label, value })
    }
}

fn parse_value(kind: &str, text: String) -> Option<Value> {
    let word = text.trim();
    Some(match kind {
        "" | "string" => text.into(),
        "boolean" => match word.to_ascii_lowercase().as_str() {
            "1" | "true" => true.into(),
            "0" | "false" => false.into(),
            _ => return None,
        },
        "i1" => Value::Byte(word.parse().ok()?),
        "i2" => Value::Short(word.parse().ok()?),
        "i4" => Value::Int(word.parse().ok()?),
        "i8" | "int" => Value::Long(word.parse().ok()?),
        "r4" => Value::Float(word.parse().ok()?),
        "r8" => Value::Double(word.parse().ok()?),
        "char" => Value::Char(text.parse().ok()?),
        "bin.hex" => Value::Binary(hex::decode(word).ok()?.into()),
        _ => return None,
    })
}

/// The leaves inside the outermost element, in order. More than `most` are refused.
pub fn parse(xml: &str, most: usize) -> Result<Vec<Leaf>, String> {
    let mut reader = quick_xml::Reader::from_str(xml.trim_end_matches(['\0', ' ']));
    reader.config_mut().expand_empty_elements = true;
    let (mut open, mut leaves) = (Vec::<Open>::new(), Vec::new());
    loop {
        match (reader.read_event().map_err(|why| why.to_string())?, open.len()) {
            (Event::Start(_), MAX_DEPTH) => return Err("its elements nest too deeply".into()),
            (Event::Start(_), _) if leaves.len() == most => {
                return Err(format!("it has more than {most} elements"));
            }
            (Event::Start(start), _) => {
                let element = Open::new(&start, open.last_mut())?;
                open.push(element);
            }
            (Event::End(_), depth) => {
                let leaf = open.pop().filter(|it| depth > 1 && !it.has_children);
                leaves.extend(leaf.map(Open::into_leaf).transpose()?);
            }
            (Event::Eof, 0) => return Ok(leaves),
            (Event::Eof, _) => return Err("an element is not closed".into()),
            (Event::Text(text), 0) if !text.trim().is_empty() => return Err("it is not XML".into()),
            (_, 0) => {}
            (Event::Text(text), depth) => open[depth - 1].text.push_str(&text),
            (Event::CData(text), depth) => open[depth - 1].text.push_str(&text),
            (Event::GeneralRef(name), depth) => {
                let reference = format!("&{};", &*name);
                let text = unescape(&reference).map_err(|why| why.to_string())?;
                open[depth - 1].text.push_str(&text);
            }
            _ => {}
        }
    }
}

fn is_name(name: &str) -> bool {
    name.starts_with(|first: char| first.is_alphabetic() || first == '_')
        && name.chars().all(|it| it.is_alphanumeric() || "_-".contains(it))
}

/// Gives `None` for a type that JMS lacks, and that is like none of its own.
pub fn element(name: &str, label: Option<&str>, value: &Value) -> Option<String> {
    // As Java reads and writes it.
    let real = |text: String| text.replace("inf", "Infinity");
    let (kind, text) = match value {
        Value::Null => ("xsi:nil='true'", String::new()),
        Value::String(_) | Value::Symbol(_) => ("", value.as_str()?.to_owned()),
        Value::Bool(truth) => ("dt='boolean'", u8::from(*truth).to_string()),
        Value::Byte(number) => ("dt='i1'", number.to_string()),
        Value::Short(number) => ("dt='i2'", number.to_string()),
        Value::Int(number) => ("dt='i4'", number.to_string()),
        Value::Float(number) => ("dt='r4'", real(format!("{number:?}"))),
        Value::Double(number) => ("dt='r8'", real(format!("{number:?}"))),
        Value::Char(character) => ("dt='char'", character.to_string()),
        Value::Binary(bytes) => ("dt='bin.hex'", hex::encode_upper(bytes)),
        Value::Timestamp(time) => ("dt='i8'", time.0.to_string()),
        _ => ("dt='i8'", value.as_i64()?.to_string()),
    };
    let label = label.map(|label| format!(" name=\"{}\"", escape(label))).unwrap_or_default();
    let space = if kind.is_empty() { "" } else { " " };
    Some(format!("<{name}{label}{space}{kind}>{}</{name}>", partial_escape(text)))
}

/// The folders of a header that is to be written.
#[derive(Default)]
pub struct Folders(BTreeMap<String, String>);

impl Folders {
    /// Leaves out a value that XML cannot name or JMS cannot hold.
    pub fn add(&mut self, path: &str, value: impl Into<Value>) {
        let names: Vec<_> = path.split('.').collect();
        let [folder, groups @ .., name] = &names[..] else { return };
        let fits = path.len() <= MAX_NAME_BYTES && names.len() <= MAX_DEPTH;
        let is_named = fits && names.iter().copied().all(is_name);
        let value = match value.into() {
            Value::Char(character) => character.to_string().into(),
            other => other,
        };
        if let Some(leaf) = element(name, None, &value).filter(|_| is_named) {
            let xml = groups.iter().rfold(leaf, |xml, group| format!("<{group}>{xml}</{group}>"));
            self.0.entry((*folder).to_owned()).or_default().push_str(&xml);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// IBM's JMS client wants its own folders first.
    pub fn into_xml(mut self) -> Vec<String> {
        let own = ["mcd", "jms", "usr"].map(|name| self.0.remove_entry(name));
        let wrap = |(name, xml): (String, String)| match name.as_str() {
            "mcd" | "jms" | "usr" | "mqext" | "mqps" => format!("<{name}>{xml}</{name}>"),
            _ => format!("<{name} content='properties'>{xml}</{name}>"),
        };
        own.into_iter().flatten().chain(self.0).map(wrap).collect()
    }
}
