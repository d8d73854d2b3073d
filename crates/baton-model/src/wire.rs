//! The names that Baton adds to AMQP 1.0, shared by the broker and its clients.

/// Takes a JSON [`AdminRequest`](crate::admin::AdminRequest) and answers to its `reply-to`.
pub const ADMIN_ADDRESS: &str = "$admin";

/// Gives a receiving link a backup file, as data messages of which the last is empty.
pub const BACKUP_ADDRESS: &str = "$backup";

/// Takes what no backout queue does. It always exists.
pub const DEAD_LETTER_QUEUE: &str = "SYSTEM.DEAD.LETTER.QUEUE";

/// Takes the expired and poison messages that ask for it. It always exists.
pub const UNDELIVERED_QUEUE: &str = "$sys.undelivered";

/// Takes the events of queues' depths.
pub const PERFORMANCE_EVENT_QUEUE: &str = "SYSTEM.ADMIN.PERFM.EVENT";
/// Takes the events of channels, routes and transports.
pub const CHANNEL_EVENT_QUEUE: &str = "SYSTEM.ADMIN.CHANNEL.EVENT";
/// Takes the events of refusals with 2035.
pub const MANAGER_EVENT_QUEUE: &str = "SYSTEM.ADMIN.QMGR.EVENT";
/// Begins the names of the topics on which the queue manager tells what it does.
pub const MONITOR_PREFIX: &str = "$sys.monitor.";

/// The wildcard entry that temporary queues, or temporary topics, inherit from.
pub const TEMPORARY_PATTERN: &str = "$TMP$.>";

/// Takes the marker that names a unit of work, and the question of what became of one.
pub const UNIT_ADDRESS: &str = "$unit";
/// Application property on [`UNIT_ADDRESS`]: the client's session, as a string or binary.
pub const UNIT_SESSION: &str = "session";
/// Application property on [`UNIT_ADDRESS`]: the unit's number in its session.
pub const UNIT_SEQUENCE: &str = "sequence";
/// Application property of a question: the milliseconds since the commit was sent.
pub const UNIT_AGE: &str = "age";

/// Takes the requests of a transaction manager.
pub const XA_ADDRESS: &str = "$xa";
/// Application property on [`XA_ADDRESS`]: what is asked for, such as `prepare`.
pub const XA_OPERATION: &str = "operation";
/// Application property on [`XA_ADDRESS`]: the branch, as [`Xid`](crate::xa::Xid) writes it.
pub const XA_XID: &str = "xid";
/// Application property of a `start`: the milliseconds within which the branch must be prepared.
pub const XA_TIMEOUT: &str = "timeout";

/// Takes messages from another queue manager, whose attach has [`LINK_HELLO`].
pub const LINK_ADDRESS: &str = "$link";
/// Takes adverts from a neighbour on a route.
pub const ROUTE_ADDRESS: &str = "$route";
/// Property of an attach to [`LINK_ADDRESS`]: a [`Hello`](crate::gateway::Hello) in JSON.
pub const LINK_HELLO: &str = "baton-hello";
/// Property of its answer: a [`Standing`](crate::gateway::Standing) in JSON.
pub const LINK_STANDING: &str = "baton-standing";
/// Property of an attach to either address: it only asks whether it would be taken.
pub const LINK_PING: &str = "baton-ping";
/// Property of an attach to [`LINK_ADDRESS`]: its payloads are one deflate stream.
pub const LINK_DEFLATE: &str = "baton-deflate";
/// Application property of a message read from a transmission queue: where it is going.
pub const XMIT_TO: &str = "BATON_XMIT_TO";

/// Connection capability: the queue manager takes [`SEQUENCE`] and [`UNIT_ADDRESS`].
pub const CAPABILITY_SEQUENCES: &str = "BATON-SEQUENCES";
/// Annotation that numbers a put or a discharge: a session, then a big-endian 8-byte number.
pub const SEQUENCE: &str = "x-opt-baton-sequence";
/// Message annotation of a settled put whose refusal is only counted and logged.
pub const RELIABLE: &str = "x-opt-baton-reliable";
/// Message annotation of a body in data sections of 256 KiB, which are to be delivered as one.
pub const JOIN_SECTIONS: &str = "x-opt-baton-join";

/// Content encoding of a body that holds the original body sections in zlib's format.
pub const DEFLATE_ENCODING: &str = "x-baton-deflate";
/// Message annotation of a compressed message: its original `x-opt-jms-msg-type`.
pub const ORIGINAL_TYPE: &str = "x-opt-baton-msg-type";

/// Open property: names a client over its reconnections. A new connection ends the old one.
pub const OPEN_INSTANCE: &str = "baton-instance";
/// Open property: if true, the client reconnects after a failover, and expects its subscriptions.
pub const OPEN_FAULT_TOLERANT: &str = "baton-fault-tolerant";
/// Open property: if true, a standby takes the connection too, for `$admin` alone.
pub const OPEN_ANY_ROLE: &str = "baton-any-role";
/// The queue manager's open property: `always`, `never` or `temp_dest`.
pub const OPEN_NPSEND_CHECK: &str = "baton-npsend-check";
/// The queue manager's open property: a string that tells it from any other of the same name.
pub const OPEN_MANAGER_ID: &str = "baton-manager-id";
/// The queue manager's open property: how long it keeps sessions, in milliseconds.
pub const OPEN_OUTCOME_RETENTION: &str = "baton-outcome-retention";
/// Property of the queue manager's attach: the destination's `prefetch`, with 0 for `none`.
pub const LINK_PREFETCH: &str = "baton-prefetch";

/// Property of a multicast daemon's attach: true. Of its answer: the
/// [`Carrier`](crate::multicast::Carrier)s in JSON.
pub const LINK_MULTICAST: &str = "baton-multicast";
/// Application property of a multicast daemon's notice: the most messages that are missing, or -1.
pub const LOST: &str = "BATON_LOST";

/// Key in an error's info map: the reason code, as an int.
pub const INFO_REASON_CODE: &str = "reason-code";
/// Key in an error's info map: the object that the refusal is about.
pub const INFO_OBJECT: &str = "object";
/// Key in an error's info map: what went wrong.
pub const INFO_CAUSE: &str = "cause";
/// Key in an error's info map: what to do about it.
pub const INFO_REMEDY: &str = "remedy";

/// Open property: milliseconds of silence after which the client wants to be taken for dead.
/// It can only shorten the listener's idle timeout.
pub const OPEN_IDLE_TIMEOUT: &str = "baton-idle-timeout";

/// Source capability that opens a queue for exclusive input.
pub const CAPABILITY_EXCLUSIVE: &str = "exclusive";

/// Property of a receiving link with a dynamic source: the token queue whose worker takes its
/// control messages there.
pub const LINK_TOKEN_QUEUE: &str = "baton-token-queue";

/// Application property of a dead letter: the reason's number and name.
pub const DLQ_REASON: &str = "BATON_DLQ_REASON";
/// Application property of a dead letter: the queue that it came from.
pub const DLQ_SOURCE: &str = "BATON_DLQ_SOURCE";
/// Application property of a dead letter: the cause in words.
pub const DLQ_DETAIL: &str = "BATON_DLQ_DETAIL";

/// Application property of a dead letter: its duplicate id, renamed so that it can be put again.
pub const DLQ_DEDUP_ID: &str = "BATON_DLQ_DEDUP_ID";

/// Application property: a later put with the same value is confirmed and dropped.
pub const DEDUP_ID: &str = "BATON_DEDUP_ID";
/// Application property of a delivery from an ordered queue: a long that only grows.
pub const FENCE: &str = "BATON_FENCE";

/// Application property: the user who put the message. Only the queue manager sets it.
pub const SENDER: &str = "JMS_TIBCO_SENDER";
/// Application property: true on what a transport has imported.
pub const IMPORTED: &str = "JMS_TIBCO_IMPORTED";
/// Application property: the AMQP transports that the message has crossed.
pub const VIA: &str = "BATON_VIA";
/// Application property: opts out of [`SENDER`].
pub const DISABLE_SENDER: &str = "JMS_TIBCO_DISABLE_SENDER";
/// Application property: opts in to [`UNDELIVERED_QUEUE`].
pub const PRESERVE_UNDELIVERED: &str = "JMS_TIBCO_PRESERVE_UNDELIVERED";
/// Application property: logs the message's progress, and with the value `body` its body.
pub const MSG_TRACE: &str = "JMS_TIBCO_MSG_TRACE";

/// Begins the names of the application properties that ask for reports.
pub const REPORT_PREFIX: &str = "JMS_IBM_Report_";
/// Application property of a report: what happened, as a reason code.
pub const FEEDBACK: &str = "JMS_IBM_Feedback";
/// Application property: 4 on a report.
pub const MSG_TYPE: &str = "JMS_IBM_MsgType";
