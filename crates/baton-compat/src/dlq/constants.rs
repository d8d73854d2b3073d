//! IBM's names for the numbers and formats that a rule may match.

use baton_model::ReasonCode;

/// Reasons and feedback that IBM MQ gives, beyond Baton's catalogue.
const REASONS: &[(&str, u32)] = &[
    ("MQRC_NONE", 0),
    ("MQFB_NONE", 0),
    ("MQFB_QUIT", 256),
    ("MQFB_EXPIRATION", 258),
    ("MQFB_COA", 259),
    ("MQFB_COD", 260),
    ("MQFB_CHANNEL_COMPLETED", 262),
    ("MQFB_CHANNEL_FAIL_RETRY", 263),
    ("MQFB_CHANNEL_FAIL", 264),
    ("MQFB_APPL_CANNOT_BE_STARTED", 265),
    ("MQFB_TM_ERROR", 266),
    ("MQFB_APPL_TYPE_ERROR", 267),
    ("MQFB_STOPPED_BY_MSG_EXIT", 268),
    ("MQFB_XMIT_Q_MSG_ERROR", 271),
    ("MQFB_PAN", 275),
    ("MQFB_NAN", 276),
    ("MQFB_STOPPED_BY_CHAD_EXIT", 277),
    ("MQFB_STOPPED_BY_PUBSUB_EXIT", 279),
    ("MQFB_NOT_A_REPOSITORY_MSG", 280),
    ("MQFB_BIND_OPEN_CLUSRCVR_DEL", 281),
    ("MQRC_PERSISTENT_NOT_ALLOWED", 2048),
    ("MQRC_STORAGE_NOT_AVAILABLE", 2071),
    ("MQRC_UNKNOWN_OBJECT_Q_MGR", 2086),
    ("MQRC_XMIT_Q_TYPE_ERROR", 2091),
    ("MQRC_OBJECT_DAMAGED", 2101),
    ("MQRC_SOURCE_CCSID_ERROR", 2111),
    ("MQRC_TARGET_CCSID_ERROR", 2115),
    ("MQRC_CONVERTED_MSG_TOO_BIG", 2120),
    ("MQRC_HEADER_ERROR", 2142),
    ("MQRC_REMOTE_Q_NAME_ERROR", 2184),
    ("MQRC_CLUSTER_RESOLUTION_ERROR", 2189),
    ("MQRC_STORAGE_MEDIUM_FULL", 2192),
    ("MQRC_PAGESET_FULL", 2192),
    ("MQRC_UNKNOWN_DEF_XMIT_Q", 2197),
    ("MQRC_MSG_TOO_BIG_FOR_CHANNEL", 2218),
    ("MQRC_CLUSTER_PUT_INHIBITED", 2268),
    ("MQRC_RFH_ERROR", 2334),
    ("MQRC_PUBLICATION_FAILURE", 2502),
];

pub const MESSAGE_TYPES: &[(&str, i32)] =
    &[("MQMT_REQUEST", 1), ("MQMT_REPLY", 2), ("MQMT_REPORT", 4), ("MQMT_DATAGRAM", 8)];

pub const PERSISTENCE: &[(&str, i32)] = &[("MQPER_NOT_PERSISTENT", 0), ("MQPER_PERSISTENT", 1)];

pub const APPLICATION_TYPES: &[(&str, i32)] = &[
    ("MQAT_UNKNOWN", -1),
    ("MQAT_NO_CONTEXT", 0),
    ("MQAT_CICS", 1),
    ("MQAT_MVS", 2),
    ("MQAT_OS390", 2),
    ("MQAT_ZOS", 2),
    ("MQAT_IMS", 3),
    ("MQAT_OS2", 4),
    ("MQAT_DOS", 5),
    ("MQAT_AIX", 6),
    ("MQAT_UNIX", 6),
    ("MQAT_QMGR", 7),
    ("MQAT_OS400", 8),
    ("MQAT_WINDOWS", 9),
    ("MQAT_WINDOWS_NT", 11),
    ("MQAT_BROKER", 26),
    ("MQAT_JAVA", 28),
    ("MQAT_DQM", 29),
    ("MQAT_CHANNEL_INITIATOR", 30),
    ("MQAT_AMQP", 37),
];

pub const FORMATS: &[(&str, &str)] = &[
    ("MQFMT_NONE", ""),
    ("MQFMT_STRING", "MQSTR"),
    ("MQFMT_ADMIN", "MQADMIN"),
    ("MQFMT_CICS", "MQCICS"),
    ("MQFMT_DEAD_LETTER_HEADER", "MQDEAD"),
    ("MQFMT_EVENT", "MQEVENT"),
    ("MQFMT_IMS", "MQIMS"),
    ("MQFMT_PCF", "MQPCF"),
    ("MQFMT_RF_HEADER_2", "MQHRF2"),
    ("MQFMT_TRIGGER", "MQTRIG"),
    ("MQFMT_XMIT_Q_HEADER", "MQXMIT"),
];

pub fn find<T: Copy>(table: &[(&str, T)], name: &str) -> Option<T> {
    table.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, value)| *value)
}

/// Takes any number, or a name of Baton's or IBM's.
pub fn find_reason(text: &str) -> Option<ReasonCode> {
    let number = text.parse().ok().or(find(REASONS, text));
    number.map(ReasonCode).or_else(|| ReasonCode::find(text))
}

/// Its number and name.
pub fn reason_text(reason: ReasonCode) -> String {
    match REASONS.iter().find(|(_, number)| *number == reason.0) {
        Some((name, number)) if reason.explanation().is_none() => format!("{number} {name}"),
        _ => reason.to_string(),
    }
}
