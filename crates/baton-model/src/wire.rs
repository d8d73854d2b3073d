//! The names that Baton adds to AMQP 1.0, shared by the broker and its clients.

/// Takes a JSON [`AdminRequest`](crate::admin::AdminRequest) and answers to its `reply-to`.
pub const ADMIN_ADDRESS: &str = "$admin";

/// Takes what no backout queue does. It always exists.
pub const DEAD_LETTER_QUEUE: &str = "SYSTEM.DEAD.LETTER.QUEUE";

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
