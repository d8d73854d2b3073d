//! The `$unit` address: the marker that names a unit of work, and the question about one.

use baton_amqp::{Message, Value};
use baton_engine::{Command, Sequence};
use baton_model::{ReasonCode, Refusal, wire};
use bytes::Bytes;

use super::client::{Client, to_engine};
use super::facts::sequence;
use super::inbound::PutContext;

fn malformed(cause: impl Into<String>) -> Refusal {
    Refusal::new(ReasonCode::FORMAT_ERROR, wire::UNIT_ADDRESS, cause)
}

impl Client {
    pub(super) fn unit_name(&self, message: &Message) -> Result<Sequence, Refusal> {
        let property = |name| message.application_properties.get(name);
        let session = match property(wire::UNIT_SESSION) {
            Some(Value::Binary(bytes)) => bytes,
            other => other.and_then(Value::as_str).unwrap_or_default().as_bytes(),
        };
        (property(wire::UNIT_SEQUENCE).and_then(Value::as_u64))
            .and_then(|number| sequence(&self.peer.user, session, number))
            .ok_or_else(|| {
                malformed("it needs a `session` of 1 to 64 bytes and a `sequence` from 1")
            })
    }

    pub(super) fn unit_request(
        &mut self,
        context: PutContext,
        bytes: &Bytes,
    ) -> Result<(), Refusal> {
        let message = Message::decode(bytes).map_err(|error| malformed(error.to_string()))?;
        let property = |name| message.application_properties.get(name);
        let name = self.unit_name(&message)?;
        let (link, age) =
            (to_engine(context.link), property(wire::UNIT_AGE).and_then(Value::as_u64));
        self.commands.push(match (context.unit, context.tag, age) {
            (Some(unit), tag, _) => Command::NameUnit { link, tag, unit, name },
            (None, Some(tag), Some(age)) => Command::Resolve { link, tag, name, age },
            _ => return Err(malformed("a question must be sent unsettled, and needs an `age`")),
        });
        Ok(())
    }
}
