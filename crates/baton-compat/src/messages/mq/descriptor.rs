//! The message descriptor, MQMD.

use std::ops::RangeInclusive;

use baton_amqp::Value;

use super::charset::Charset;

#[derive(Clone)]
enum Kind {
    /// Its range, and its default.
    Number(RangeInclusive<i32>, i32),
    /// Its length, and the byte that pads it.
    Hex(usize, u8),
    /// Its length.
    Text(usize),
}

const ANY: RangeInclusive<i32> = i32::MIN..=i32::MAX;
pub const ID_BYTES: usize = 24;

macro_rules! fields {
    ($($field:ident $key:literal $property:literal $kind:expr,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Field { $($field),* }

        impl Field {
            /// In a file's order.
            pub const ALL: &[Self] = &[$(Self::$field),*];

            fn key(self) -> &'static str {
                match self { $(Self::$field => $key),* }
            }

            /// The property that keeps a value for which AMQP has no place.
            pub fn property(self) -> Option<&'static str> {
                Some(match self { $(Self::$field => $property),* }).filter(|it| !it.is_empty())
            }

            fn kind(self) -> Kind {
                use Kind::*;
                match self { $(Self::$field => $kind),* }
            }
        }
    };
}

fields! {
    Version "VER" "JMS_IBM_MQMD_Version" Number(1..=2, 2),
    Report "RPT" "JMS_IBM_MQMD_Report" Number(ANY, 0),
    MessageType "MST" "JMS_IBM_MsgType" Number(ANY, 8),
    Expiry "EXP" "" Number(-1..=i32::MAX, -1),
    Feedback "FDB" "JMS_IBM_Feedback" Number(ANY, 0),
    Encoding "ENC" "JMS_IBM_Encoding" Number(ANY, 546),
    CharacterSet "CCS" "JMS_IBM_Character_Set" Number(ANY, 1208),
    Format "FMT" "JMS_IBM_Format" Text(8),
    Priority "PRI" "" Number(-2..=i32::MAX, -1),
    Persistence "PER" "" Number(-1..=2, 2),
    MessageId "MSI" "" Hex(ID_BYTES, 0),
    CorrelationId "COI" "JMS_IBM_MQMD_CorrelId" Hex(ID_BYTES, 0),
    BackoutCount "BOC" "" Number(ANY, 0),
    ReplyQueue "RTQ" "JMS_IBM_MQMD_ReplyToQ" Text(48),
    ReplyManager "RTM" "JMS_IBM_MQMD_ReplyToQMgr" Text(48),
    User "USR" "" Text(12),
    AccountingToken "ACC" "JMS_IBM_MQMD_AccountingToken" Hex(32, 0),
    IdentityData "AIX" "JMS_IBM_MQMD_ApplIdentityData" Hex(32, b' '),
    ApplicationType "PAT" "JMS_IBM_PutApplType" Number(ANY, 0),
    ApplicationName "PAN" "JMSXAppID" Text(28),
    PutDate "PTD" "JMS_IBM_PutDate" Text(8),
    PutTime "PTT" "JMS_IBM_PutTime" Text(8),
    OriginData "AOX" "JMS_IBM_MQMD_ApplOriginData" Hex(4, b' '),
    GroupId "GRP" "JMS_IBM_MQMD_GroupId" Hex(ID_BYTES, 0),
    Sequence "MSQ" "JMS_IBM_MQMD_MsgSeqNumber" Number(ANY, 1),
    Offset "OFF" "JMS_IBM_MQMD_Offset" Number(ANY, 0),
    Flags "MSF" "JMS_IBM_MQMD_MsgFlags" Number(ANY, 0),
    OriginalLength "ORL" "JMS_IBM_MQMD_OriginalLength" Number(ANY, -1),
}

/// Each field as a file has it, without the blanks that pad text.
#[derive(Clone, Debug)]
pub struct Descriptor(Vec<String>);

impl Default for Descriptor {
    fn default() -> Self {
        let default = |field: &Field| match field.kind() {
            Kind::Number(_, default) => default.to_string(),
            Kind::Hex(length, pad) => hex::encode_upper(vec![pad; length]),
            Kind::Text(_) => String::new(),
        };
        Self(Field::ALL.iter().map(default).collect())
    }
}

/// The start of `text` that fits in a fixed field, and on a line.
pub fn fitted(text: &str, length: usize) -> String {
    let text = text[..text.floor_char_boundary(length)].replace(char::is_control, " ");
    text.trim_end_matches(' ').to_owned()
}

impl Descriptor {
    pub fn text(&self, field: Field) -> &str {
        &self.0[field as usize]
    }

    pub fn number(&self, field: Field) -> i32 {
        self.text(field).parse().unwrap_or(0)
    }

    pub fn bytes(&self, field: Field) -> Vec<u8> {
        hex::decode(self.text(field)).unwrap_or_default()
    }

    pub fn set_number(&mut self, field: Field, number: i32) {
        self.0[field as usize] = number.to_string();
    }

    pub fn set_text(&mut self, field: Field, text: &str) {
        self.set_bytes(field, text.as_bytes());
    }

    /// Cuts or pads them to the field's length.
    pub fn set_bytes(&mut self, field: Field, bytes: &[u8]) {
        self.0[field as usize] = match field.kind() {
            Kind::Hex(length, pad) => {
                let padded = bytes.iter().copied().chain(std::iter::repeat(pad));
                hex::encode_upper(padded.take(length).collect::<Vec<_>>())
            }
            // A file does not say which character set its descriptors are in.
            Kind::Text(length) => match Charset::Utf8.decode(bytes) {
                Some(text) => fitted(&text, length),
                None => fitted(&bytes.iter().copied().map(char::from).collect::<String>(), length),
            },
            Kind::Number(..) => return,
        };
    }

    /// The field as its property.
    pub fn value(&self, field: Field) -> Value {
        match field.kind() {
            Kind::Number(..) => self.number(field).into(),
            _ => self.text(field).into(),
        }
    }

    /// Sets the field from its property, if it can hold that exactly.
    pub fn take_value(&mut self, field: Field, value: &Value) -> bool {
        let text = match value {
            Value::Int(number) => number.to_string(),
            Value::String(text) => text.clone(),
            _ => return false,
        };
        let mut changed = self.clone();
        let fits = changed.parse(field, text.as_bytes()).is_ok() && changed.value(field) == *value;
        if fits {
            *self = changed;
        }
        fits
    }

    /// Takes an `A` line, and gives the key of its field.
    pub fn read(&mut self, key: &[u8], value: &[u8]) -> Result<&'static str, String> {
        let key = String::from_utf8_lossy(&key[..key.len().min(16)]).to_ascii_uppercase();
        let as_text = match key.as_str() {
            "AID" => Some(Field::IdentityData),
            "AOD" => Some(Field::OriginData),
            _ => None,
        };
        if let Some(field) = as_text {
            self.set_bytes(field, value);
            return Ok(field.key());
        }
        let field = Field::ALL.iter().copied().find(|field| field.key() == key);
        let field = field.ok_or_else(|| format!("a message descriptor has no field `{key}`"))?;
        self.parse(field, value).map_err(|why| format!("{key} {why}"))?;
        Ok(field.key())
    }

    fn parse(&mut self, field: Field, value: &[u8]) -> Result<(), String> {
        match field.kind() {
            Kind::Number(..) if value.trim_ascii().is_empty() => {}
            Kind::Number(range, _) => {
                let number = String::from_utf8_lossy(value).trim().parse().ok();
                let (low, high) = (*range.start(), *range.end());
                let number = (number.filter(|number| range.contains(number)))
                    .ok_or_else(|| format!("must be a whole number from {low} to {high}"))?;
                self.set_number(field, number);
            }
            Kind::Hex(length, _) => {
                let bytes = hex::decode(value.trim_ascii()).ok().filter(|it| it.len() <= length);
                let wrong = || format!("must be at most {length} pairs of hexadecimal digits");
                self.set_bytes(field, &bytes.ok_or_else(wrong)?);
            }
            Kind::Text(length) if value.trim_ascii_end().len() > length => {
                return Err(format!("must be at most {length} bytes"));
            }
            Kind::Text(_) => self.set_bytes(field, value.trim_ascii_end()),
        }
        Ok(())
    }

    /// The keys and values of its `A` lines.
    pub fn lines(&self) -> impl Iterator<Item = (&'static str, String)> {
        let is_new = self.number(Field::Version) > 1;
        let defaults = Self::default();
        let is_written = move |field: &Field| {
            is_new || *field < Field::GroupId || self.text(*field) != defaults.text(*field)
        };
        Field::ALL.iter().copied().filter(is_written).map(|field| {
            let text = self.text(field);
            let length = if let Kind::Text(length) = field.kind() { length } else { 0 };
            (field.key(), format!("{text}{}", " ".repeat(length.saturating_sub(text.len()))))
        })
    }
}
