//! What a selector can ask of a message, and the answers.

use std::borrow::Cow;

/// A header as its JMS getter returns it, or an application property.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Field {
    CorrelationId,
    DeliveryCount,
    DeliveryMode,
    DeliveryTime,
    Expiration,
    GroupId,
    GroupSequence,
    MessageId,
    Priority,
    Redelivered,
    Timestamp,
    Type,
    UserId,
    Property(Box<str>),
}

impl Field {
    pub(super) fn named(name: &str) -> Self {
        match name {
            "JMSCorrelationID" => Self::CorrelationId,
            "JMSXDeliveryCount" => Self::DeliveryCount,
            "JMSDeliveryMode" => Self::DeliveryMode,
            "JMSDeliveryTime" => Self::DeliveryTime,
            "JMSExpiration" => Self::Expiration,
            "JMSXGroupID" => Self::GroupId,
            "JMSXGroupSeq" => Self::GroupSequence,
            "JMSMessageID" => Self::MessageId,
            "JMSPriority" => Self::Priority,
            "JMSRedelivered" => Self::Redelivered,
            "JMSTimestamp" => Self::Timestamp,
            "JMSType" => Self::Type,
            "JMSXUserID" => Self::UserId,
            _ => Self::Property(name.into()),
        }
    }
}

/// A value in a selector.
#[derive(Clone, Debug, PartialEq)]
pub enum Operand<'a> {
    /// Absent, or unknown.
    Null,
    Bool(bool),
    /// Wide enough for every AMQP integer, signed or not.
    Exact(i128),
    Approximate(f64),
    Text(Cow<'a, str>),
    /// Present, but of a type that JMS does not have, so it compares with nothing.
    Opaque,
}
