//! Refusals as AMQP errors.

use baton_amqp::{Error, Value, condition};
use baton_model::{ReasonCode, Refusal, wire};

/// What an error ends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    Connection,
    LinkOrDelivery,
}

pub fn to_error(refusal: &Refusal, scope: Scope, is_qpid_jms: bool) -> Error {
    let is_client_id_in_use =
        scope == Scope::Connection && refusal.code == ReasonCode::OBJECT_IN_USE;
    let condition = match refusal.code {
        ReasonCode::UNKNOWN_OBJECT_NAME
        | ReasonCode::UNKNOWN_REMOTE_Q_MGR
        | ReasonCode::UNKNOWN_ALIAS_BASE_Q
        | ReasonCode::XA_UNKNOWN_BRANCH
        | ReasonCode::NO_SUBSCRIPTION => condition::NOT_FOUND,
        ReasonCode::NOT_AUTHORIZED => condition::UNAUTHORIZED_ACCESS,
        _ if is_client_id_in_use => condition::INVALID_FIELD,
        ReasonCode::OBJECT_IN_USE | ReasonCode::SUBSCRIPTION_IN_USE => condition::RESOURCE_LOCKED,
        ReasonCode::Q_DELETED => condition::RESOURCE_DELETED,
        ReasonCode::SYNCPOINT_LIMIT_REACHED
        | ReasonCode::HANDLE_NOT_AVAILABLE
        | ReasonCode::MAX_CONNS_LIMIT_REACHED
        | ReasonCode::Q_FULL
        | ReasonCode::Q_SPACE_NOT_AVAILABLE
        | ReasonCode::RESOURCE_PROBLEM => condition::RESOURCE_LIMIT_EXCEEDED,
        ReasonCode::TRUNCATED_MSG_FAILED
        | ReasonCode::MSG_TOO_BIG_FOR_Q
        | ReasonCode::MSG_TOO_BIG_FOR_Q_MGR => condition::MESSAGE_SIZE_EXCEEDED,
        ReasonCode::GET_INHIBITED
        | ReasonCode::PUT_INHIBITED
        | ReasonCode::Q_TYPE_ERROR
        | ReasonCode::XA_DUPLICATE_BRANCH
        | ReasonCode::XA_WRONG_STATE
        | ReasonCode::XA_READ_ONLY
        | ReasonCode::XA_COMMITTED_BY_HAND
        | ReasonCode::XA_ROLLED_BACK_BY_HAND
        | ReasonCode::ALIAS_BASE_Q_TYPE_ERROR => condition::NOT_ALLOWED,
        ReasonCode::MISSING_REPLY_TO_Q
        | ReasonCode::OPTIONS_ERROR
        | ReasonCode::SELECTOR_SYNTAX_ERROR
        | ReasonCode::OBJECT_NAME_ERROR => condition::INVALID_FIELD,
        ReasonCode::FORMAT_ERROR => condition::DECODE_ERROR,
        // Qpid JMS takes the standard condition to mean that the outcome is in doubt.
        ReasonCode::BACKED_OUT if is_qpid_jms => condition::PRECONDITION_FAILED,
        ReasonCode::BACKED_OUT => condition::TRANSACTION_ROLLBACK,
        ReasonCode::SYNCPOINT_NOT_AVAILABLE => condition::TRANSACTION_UNKNOWN_ID,
        _ if scope == Scope::Connection => condition::CONNECTION_FORCED,
        _ => condition::DETACH_FORCED,
    };
    let mut error = Error::new(condition, refusal.to_string());
    if is_client_id_in_use {
        error.info.insert("invalid-field", Value::symbol("container-id"));
    }
    error
        .with_info(wire::INFO_REASON_CODE, refusal.code.0.cast_signed())
        .with_info(wire::INFO_OBJECT, &*refusal.object)
        .with_info(wire::INFO_CAUSE, &*refusal.cause)
        .with_info(wire::INFO_REMEDY, &*refusal.remedy)
}
