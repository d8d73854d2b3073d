//! What the two directions share: how JMS's fields look in each product.

use baton_amqp::{Body, Value};
use time::{Date, OffsetDateTime, Time};

use super::descriptor::ID_BYTES;
use super::folders;

pub const BODY_TYPE: &str = "x-opt-jms-msg-type";
pub const DESTINATION_KIND: &str = "x-opt-jms-dest";
pub const REPLY_KIND: &str = "x-opt-jms-reply-to";
pub const TOPIC_KIND: i8 = 1;
pub const TOPIC_PREFIX: &str = "topic://";
pub const OBJECT_TYPE: &str = "application/x-java-serialized-object";

/// The property that has the body's type, if that is none of JMS's.
pub const DOMAIN: &str = "mcd.Msd";
/// Each at the index that [`BODY_TYPE`] has for it.
pub const DOMAINS: [&str; 6] = [NONE, OBJECT, MAP, BYTES, STREAM, TEXT];
pub const NONE: &str = "jms_none";
pub const OBJECT: &str = "jms_object";
pub const MAP: &str = "jms_map";
pub const BYTES: &str = "jms_bytes";
pub const STREAM: &str = "jms_stream";
pub const TEXT: &str = "jms_text";

const MAX_BODY_ELEMENTS: usize = 1 << 20;

/// The properties that ask for reports, and their bits in the descriptor.
pub const REPORTS: [(&str, i32); 9] = [
    ("JMS_IBM_Report_PAN", 0x1),
    ("JMS_IBM_Report_NAN", 0x2),
    ("JMS_IBM_Report_Pass_Correl_ID", 0x40),
    ("JMS_IBM_Report_Pass_Msg_ID", 0x80),
    ("JMS_IBM_Report_COA", 0x700),
    ("JMS_IBM_Report_COD", 0x3800),
    ("JMS_IBM_Report_Expiration", 0xe0_0000),
    ("JMS_IBM_Report_Exception", 0x700_0000),
    ("JMS_IBM_Report_Discard_Msg", 0x800_0000),
];

/// An identifier as IBM's JMS client shows it, unless it is unset.
pub fn id_text(bytes: &[u8]) -> Option<String> {
    bytes.iter().any(|byte| *byte != 0).then(|| format!("ID:{}", hex::encode(bytes)))
}

/// The bytes of one that has that form.
pub fn id_bytes(text: &str) -> Option<Vec<u8>> {
    hex::decode(text.strip_prefix("ID:")?).ok().filter(|bytes| bytes.len() == ID_BYTES)
}

/// Reads `YYYYMMDD` and `HHMMSSTH`, in UTC.
pub fn put_millis(date: &str, time: &str) -> Option<i64> {
    let pair = |text: &str, at: usize| text.get(at..at + 2)?.parse::<u8>().ok();
    let year = date.get(..4)?.parse().ok()?;
    let date =
        Date::from_calendar_date(year, pair(date, 4)?.try_into().ok()?, pair(date, 6)?).ok()?;
    let clock = Time::from_hms(pair(time, 0)?, pair(time, 2)?, pair(time, 4)?).ok()?;
    Some(
        date.with_time(clock).assume_utc().unix_timestamp() * 1000 + i64::from(pair(time, 6)?) * 10,
    )
}

pub fn put_date_and_time(millis: i64) -> Option<(String, String)> {
    let at = OffsetDateTime::from_unix_timestamp(millis / 1000).ok().filter(|_| millis > 0)?;
    let ((hour, minute, second), hundredths) = (at.to_hms(), millis % 1000 / 10);
    let date = format!("{:04}{:02}{:02}", at.year(), u8::from(at.month()), at.day());
    Some((date, format!("{hour:02}{minute:02}{second:02}{hundredths:02}")))
}

/// The XML of a map or a stream, if JMS has all its types.
pub fn body_xml(body: &Body) -> Option<(&'static str, String)> {
    match body {
        Body::Value(Value::Map(entries)) => {
            let entry =
                |(key, value): &(Value, Value)| folders::element("elt", Some(key.as_str()?), value);
            let xml: String = entries.iter().map(entry).collect::<Option<_>>()?;
            Some((MAP, format!("<map>{xml}</map>")))
        }
        Body::Sequence(lists) => {
            let items = lists.iter().flatten().map(|item| folders::element("elt", None, item));
            Some((STREAM, format!("<stream>{}</stream>", items.collect::<Option<String>>()?)))
        }
        _ => None,
    }
}

pub fn parse_body(domain: &str, xml: &str) -> Result<Body, String> {
    let leaves = folders::parse(xml, MAX_BODY_ELEMENTS)?.into_iter();
    if domain == STREAM {
        return Ok(Body::Sequence(vec![leaves.map(|leaf| leaf.value).collect()]));
    }
    // Old clients name the element after the key.
    let entry = |folders::Leaf { path, label, value }| {
        let name = path.split_once('.').map_or("", |(_, name)| name);
        (label.unwrap_or_else(|| name.to_owned()).into(), value)
    };
    Ok(Body::Value(Value::Map(leaves.map(entry).collect())))
}
