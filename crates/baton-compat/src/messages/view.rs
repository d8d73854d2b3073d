//! A message as a file shows it, and how its exact bytes survive that.
//!
//! A writer reads its own readable form back. If that gives other bytes than the message's, it adds
//! the **exact** ones: all that comes before the body, and the body too unless that came back
//! right. A reader does the same trip with those, and so can tell what a person has since edited.

use baton_amqp::{Body, DecodeError, Map, MapKey, Message, Preamble, Scan, Value, scan};
use baton_model::limits::CHUNK_BYTES;
use bytes::Bytes;

/// A longer body is shown only if it is plain text or bytes, so that it is never written twice.
const SHORT_BYTES: usize = 1 << 20;

#[derive(Clone, Debug, PartialEq)]
pub enum Content {
    Plain(Body),
    /// The body's sections and any footer, as AMQP has them.
    Encoded(Bytes),
}

#[derive(Clone, Debug)]
pub struct View {
    /// Without a body.
    pub head: Message,
    pub content: Content,
}

/// An encoded message, cut where its body begins.
pub struct Parts {
    head: Bytes,
    body: Bytes,
}

/// Scans a message, or the start of one, as far as its body.
pub fn scan_head(encoded: &[u8]) -> Result<Scan<'_>, DecodeError> {
    scan(&encoded[..encoded.len().min(2 * CHUNK_BYTES)], false).or_else(|_| scan(encoded, true))
}

fn encode_head(head: &Message) -> Vec<u8> {
    let mut encoded = Vec::new();
    head.encode(&mut encoded);
    encoded
}

impl Content {
    pub fn data(bytes: impl Into<Bytes>) -> Self {
        Self::Plain(Body::Data(vec![bytes.into()]))
    }

    pub fn text(text: String) -> Self {
        Self::Plain(Body::Value(Value::String(text)))
    }

    fn of(body: &Bytes) -> Self {
        let length = body.len().saturating_sub(baton_amqp::PREAMBLE_BYTES) as u32;
        let is_lone = |is_text| body.starts_with(&Preamble { is_text, length }.encode());
        let is_shown = body.len() <= SHORT_BYTES || is_lone(true) || is_lone(false);
        match is_shown.then(|| Message::decode(body)) {
            Some(Ok(message)) => Self::Plain(message.body),
            _ => Self::Encoded(body.clone()),
        }
    }

    fn append_to(self, out: &mut Vec<u8>) {
        match self {
            Self::Plain(body) => Message { body, ..Message::default() }.encode(out),
            Self::Encoded(bytes) => out.extend_from_slice(&bytes),
        }
    }

    /// Unlike the content itself, it equals itself even with a NaN inside.
    fn encoded(&self) -> Vec<u8> {
        let mut out = Vec::new();
        self.clone().append_to(&mut out);
        out
    }
}

impl Parts {
    pub fn of(encoded: &Bytes) -> Result<Self, DecodeError> {
        let offset = scan_head(encoded)?.body_offset;
        Ok(Self { head: encoded.slice(..offset), body: encoded.slice(offset..) })
    }

    pub fn body(&self) -> &Bytes {
        &self.body
    }

    /// The broker takes some that cannot be decoded, such as one with a number for a name.
    pub fn head(&self) -> Message {
        Message::decode(&self.head).unwrap_or_else(|_| {
            let header = scan_head(&self.head).ok().map(|scan| scan.header);
            Message { header, ..Message::default() }
        })
    }

    /// The readable form that `show` makes, and any exact bytes that it needs beside it.
    pub fn show<T>(
        &self,
        show: impl Fn(&View) -> T,
        read: impl Fn(&T) -> View,
    ) -> (T, Option<Vec<u8>>) {
        let view = View { head: self.head(), content: Content::of(&self.body) };
        let mut shown = show(&view);
        let mut reread = read(&shown);
        let is_body_right = match self.body.len() <= SHORT_BYTES {
            true => reread.content.encoded() == self.body,
            false if reread.content == view.content => true,
            false => {
                shown = show(&View { content: Content::Encoded(self.body.clone()), ..view });
                reread = read(&shown);
                reread.content == Content::Encoded(self.body.clone())
            }
        };
        let exact = match is_body_right {
            true => (encode_head(&reread.head) != self.head).then(|| self.head.to_vec()),
            false => Some([&self.head[..], &self.body].concat()),
        };
        (shown, exact)
    }
}

impl View {
    /// Encodes what a file shows. `trip` gives what a view becomes when it is written and read.
    pub fn restore(
        self,
        exact: Option<Bytes>,
        trip: impl Fn(&Self) -> Self,
    ) -> Result<Bytes, DecodeError> {
        let Self { head, content } = self;
        let (mut encoded, content) = match exact {
            None => (encode_head(&head), content),
            Some(exact) => {
                let exact = Parts::of(&exact)?;
                let has_body = !exact.body.is_empty();
                let original = Self {
                    head: exact.head(),
                    content: if has_body { Content::of(&exact.body) } else { content.clone() },
                };
                let unedited = trip(&original);
                let head = match encode_head(&unedited.head) == encode_head(&head) {
                    true => exact.head.to_vec(),
                    false => encode_head(&with_edits(original.head, &unedited.head, &head)),
                };
                let keeps_body = has_body && unedited.content.encoded() == content.encoded();
                (head, if keeps_body { Content::Encoded(exact.body) } else { content })
            }
        };
        content.append_to(&mut encoded);
        Ok(encoded.into())
    }
}

/// Makes in `message` the changes that lead from `before` to `after`.
fn with_edits(mut message: Message, before: &Message, after: &Message) -> Message {
    macro_rules! take_changed {
        ($section:ident: $($field:ident)*) => {
            let [old, new] = [before, after].map(|it| it.$section.as_ref().map(ToOwned::to_owned));
            let (old, new) = (old.unwrap_or_default(), new.unwrap_or_default());
            $(if old.$field != new.$field {
                message.$section.get_or_insert_default().$field = new.$field;
            })*
        };
    }
    take_changed!(header: durable priority ttl delivery_count);
    take_changed!(properties: message_id user_id to subject reply_to correlation_id content_type
        content_encoding absolute_expiry_time creation_time group_id group_sequence
        reply_to_group_id);
    edit(&mut message.message_annotations, &before.message_annotations, &after.message_annotations);
    edit(
        &mut message.application_properties,
        &before.application_properties,
        &after.application_properties,
    );
    message
}

fn edit<K: MapKey>(map: &mut Map<K>, before: &Map<K>, after: &Map<K>) {
    let names = before.iter().chain(after.iter()).filter_map(|(key, _)| key.name());
    for name in names.filter(|name| before.get(name) != after.get(name)) {
        match after.get(name) {
            Some(value) => map.insert(name, value.clone()),
            None => drop(map.remove(name)),
        }
    }
}
