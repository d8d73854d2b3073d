//! The fields in which EMS carries JMS over Rendezvous, and how Qpid JMS marks a message.

pub const HEADERS: &str = "JMSHeaders";
pub const PROPERTIES: &str = "JMSProperties";

pub const TEXT: &str = "JMSText";
pub const BYTES: &str = "JMSBytes";
pub const OBJECT: &str = "JMSObject";
pub const STREAM: &str = "JMSStream";

pub const MESSAGE_ID: &str = "JMSMessageID";
pub const CORRELATION_ID: &str = "JMSCorrelationID";
pub const TYPE: &str = "JMSType";
pub const TIMESTAMP: &str = "JMSTimestamp";
pub const PRIORITY: &str = "JMSPriority";
pub const GROUP_ID: &str = "JMSXGroupID";
pub const GROUP_SEQUENCE: &str = "JMSXGroupSeq";

/// Lets Baton's JMS client give nested messages as messages.
pub const EXTENDED: &str = "JMS_TIBCO_MSG_EXT";

pub const DESTINATION_KIND: &str = "x-opt-jms-dest";
pub const REPLY_KIND: &str = "x-opt-jms-reply-to";
pub const JAVA_OBJECT: &str = "application/x-java-serialized-object";

/// The values of `x-opt-jms-msg-type`.
pub mod body {
    pub const OBJECT: i8 = 1;
    pub const MAP: i8 = 2;
    pub const BYTES: i8 = 3;
    pub const STREAM: i8 = 4;
    pub const TEXT: i8 = 5;
}
