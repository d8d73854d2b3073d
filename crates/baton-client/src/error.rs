//! Errors, each with a reason code.

use std::sync::Arc;
use std::{fmt, io};

use baton_amqp::{Value, condition};
use baton_model::{ReasonCode, Refusal, wire};

/// The result of a call to this library.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What an [`Error`] means for the operation that failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The broker said no. The operation did not happen.
    Refused,
    /// There was no connection, or it was lost first. The operation did not happen.
    Disconnected,
    /// The unit of work was backed out (2003).
    BackedOut,
    /// The answer was lost, so the operation may or may not have happened (2549).
    OutcomeUnknown,
    /// The call itself is wrong, such as a bad URL, a closed handle or a body that cannot be read.
    Invalid,
}

/// How a broker answered a put that it did not accept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Answer {
    /// It rejected the message, and said why.
    Rejected,
    /// It handed the message back, as RabbitMQ does with one that reaches no queue.
    Released,
    /// It refused without a cause, as RabbitMQ does when a queue is full.
    Unexplained,
}

/// Why a call failed: a reason code, the object, the cause and the remedy. Cheap to clone.
#[derive(Clone)]
pub struct Error(Arc<Details>);

struct Details {
    kind: ErrorKind,
    refusal: Refusal,
    underlying: Option<Error>,
    io: Option<io::Error>,
    answer: Option<Answer>,
}

impl Error {
    /// What this means for the operation.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The reason code, to compare with constants such as [`ReasonCode::Q_FULL`].
    pub fn reason_code(&self) -> ReasonCode {
        self.0.refusal.code
    }

    /// The code, object, cause and remedy, apart.
    pub fn refusal(&self) -> &Refusal {
        &self.0.refusal
    }

    /// What led to a backout or an unknown outcome, such as a full queue or a lost connection.
    pub fn underlying(&self) -> Option<&Error> {
        self.0.underlying.as_ref()
    }

    /// The failure of the application's own reader or writer (2004).
    pub fn io_error(&self) -> Option<&io::Error> {
        self.0.io.as_ref()
    }

    /// Present if the broker refused this very put, rather than its link or its connection.
    #[doc(hidden)]
    pub fn answer(&self) -> Option<Answer> {
        self.0.answer
    }

    pub(crate) fn answering(self, answer: Answer) -> Self {
        let (kind, refusal, answer) = (self.kind(), self.refusal().clone(), Some(answer));
        Self(Arc::new(Details { kind, refusal, underlying: None, io: None, answer }))
    }

    pub(crate) fn from_io(action: &str, error: io::Error) -> Self {
        let cause = format!("the body cannot be {action}: {error}");
        let refusal = Refusal::new(ReasonCode::BUFFER_ERROR, "", cause);
        let kind = ErrorKind::Invalid;
        Self(Arc::new(Details { kind, refusal, underlying: None, io: Some(error), answer: None }))
    }

    pub(crate) fn new(kind: ErrorKind, refusal: Refusal) -> Self {
        Self(Arc::new(Details { kind, refusal, underlying: None, io: None, answer: None }))
    }

    pub(crate) fn refused(code: ReasonCode, object: &str, cause: impl Into<String>) -> Self {
        Refusal::new(code, object, cause).into()
    }

    pub(crate) fn invalid(code: ReasonCode, object: &str, cause: &str, remedy: &str) -> Self {
        Self::new(ErrorKind::Invalid, Refusal::new(code, object, cause).with_remedy(remedy))
    }

    pub(crate) fn broken(cause: impl fmt::Display) -> Self {
        let refusal = Refusal::new(ReasonCode::CONNECTION_BROKEN, "", cause.to_string());
        Self::new(ErrorKind::Disconnected, refusal)
    }

    pub(crate) fn client_closed() -> Self {
        Self::invalid(ReasonCode::HCONN_ERROR, "", "the client is closed", "Connect again.")
    }

    pub(crate) fn handle_closed(queue: &str) -> Self {
        Self::invalid(ReasonCode::HOBJ_ERROR, queue, "the handle is closed", "Open it again.")
    }

    pub(crate) fn with_cause_added(&self, more: &str) -> Self {
        let mut refusal = self.refusal().clone();
        refusal.cause += &format!(", and {more}");
        Self::new(self.kind(), refusal)
    }

    /// The broker refuses a resent put with 2003 if it refused it the first time.
    pub(crate) fn outside_any_unit(self) -> Self {
        match self.kind() {
            ErrorKind::BackedOut => Self::new(ErrorKind::Refused, self.refusal().clone()),
            _ => self,
        }
    }

    /// The backout that this error causes.
    pub(crate) fn backed_out(&self) -> Self {
        if self.kind() == ErrorKind::BackedOut {
            return self.clone();
        }
        let Refusal { code, object, cause, remedy, .. } = self.refusal();
        let cause = format!("the unit was backed out: {cause} ({code})");
        let refusal = Refusal::new(ReasonCode::BACKED_OUT, object, cause).with_remedy(remedy);
        self.leading_to(ErrorKind::BackedOut, refusal)
    }

    /// The doubt in which this error leaves an operation that had been sent.
    pub(crate) fn in_doubt(&self, operation: &str, object: &str) -> Self {
        let why = &self.refusal().cause;
        let cause = format!("the {operation} may or may not have happened: {why}");
        let refusal = Refusal::new(ReasonCode::CALL_INTERRUPTED, object, cause);
        self.leading_to(ErrorKind::OutcomeUnknown, refusal)
    }

    fn leading_to(&self, kind: ErrorKind, refusal: Refusal) -> Self {
        Self(Arc::new(Details {
            kind,
            refusal,
            underlying: Some(self.clone()),
            io: None,
            answer: None,
        }))
    }

    /// Rebuilds Baton's refusal from the info map, or makes one from another broker's condition.
    pub(crate) fn from_wire(error: Option<&baton_amqp::Error>, object: &str) -> Self {
        let Some(error) = error else {
            return Self::refused(ReasonCode::UNEXPECTED_ERROR, object, "the broker gave no cause");
        };
        let text = |key| error.info.get(key).and_then(Value::as_str);
        let code = stated_code(error).unwrap_or_else(|| code_for(&error.condition));
        let cause = text(wire::INFO_CAUSE).map_or_else(|| error.to_string(), str::to_owned);
        let refusal = Refusal::new(code, text(wire::INFO_OBJECT).unwrap_or(object), cause);
        match text(wire::INFO_REMEDY) {
            Some(remedy) => refusal.with_remedy(remedy).into(),
            None => refusal.into(),
        }
    }

    /// Why the broker closed the connection or the session.
    pub(crate) fn from_close(error: Option<&baton_amqp::Error>) -> Self {
        let refusal = match error {
            None => return Self::broken("the broker closed the connection"),
            Some(error) if stated_code(error).is_none() && !is_unauthorized(error) => {
                return Self::broken(format_args!("the broker closed the connection: {error}"));
            }
            Some(_) => Self::from_wire(error, "").refusal().clone(),
        };
        match refusal.code {
            ReasonCode::NOT_AUTHORIZED => refusal.into(),
            _ => Self::new(ErrorKind::Disconnected, refusal),
        }
    }

    /// Whether connecting again would defy a decision that a person has to change.
    pub(crate) fn forbids_reconnecting(&self) -> bool {
        matches!(self.reason_code(), ReasonCode::NOT_AUTHORIZED | ReasonCode::CONNECTION_QUIESCING)
    }
}

/// The reason code in the error's info map, which only Baton sets.
pub(crate) fn stated_code(error: &baton_amqp::Error) -> Option<ReasonCode> {
    let number = error.info.get(wire::INFO_REASON_CODE)?.as_u64()?;
    number.try_into().ok().map(ReasonCode)
}

fn is_unauthorized(error: &baton_amqp::Error) -> bool {
    error.condition == condition::UNAUTHORIZED_ACCESS
}

fn code_for(name: &str) -> ReasonCode {
    match name {
        condition::NOT_FOUND => ReasonCode::UNKNOWN_OBJECT_NAME,
        condition::UNAUTHORIZED_ACCESS => ReasonCode::NOT_AUTHORIZED,
        condition::RESOURCE_LOCKED => ReasonCode::OBJECT_IN_USE,
        condition::RESOURCE_DELETED => ReasonCode::Q_DELETED,
        condition::RESOURCE_LIMIT_EXCEEDED => ReasonCode::RESOURCE_PROBLEM,
        condition::MESSAGE_SIZE_EXCEEDED => ReasonCode::MSG_TOO_BIG_FOR_Q_MGR,
        condition::INVALID_FIELD | condition::NOT_IMPLEMENTED => ReasonCode::OPTIONS_ERROR,
        condition::DECODE_ERROR => ReasonCode::FORMAT_ERROR,
        condition::DETACH_FORCED | condition::LINK_STOLEN => ReasonCode::HOBJ_ERROR,
        condition::CONNECTION_FORCED => ReasonCode::CONNECTION_BROKEN,
        condition::TRANSACTION_ROLLBACK
        | condition::TRANSACTION_TIMEOUT
        | condition::TRANSACTION_UNKNOWN_ID => ReasonCode::BACKED_OUT,
        _ => ReasonCode::UNEXPECTED_ERROR,
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        let kind = match refusal.code {
            ReasonCode::BACKED_OUT => ErrorKind::BackedOut,
            ReasonCode::CALL_INTERRUPTED => ErrorKind::OutcomeUnknown,
            _ => ErrorKind::Refused,
        };
        Self::new(kind, refusal)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.refusal().fmt(f)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}({self})", self.kind())
    }
}

impl std::error::Error for Error {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_info_map_wins_over_the_condition() {
        let plain = baton_amqp::Error::new(condition::RESOURCE_LIMIT_EXCEEDED, "no room");
        let error = Error::from_wire(Some(&plain), "Q");
        assert_eq!(error.reason_code(), ReasonCode::RESOURCE_PROBLEM);
        assert!(error.to_string().contains("Q: no room"));

        let detailed = (plain.with_info(wire::INFO_REASON_CODE, 2053))
            .with_info(wire::INFO_OBJECT, "ORDERS")
            .with_info(wire::INFO_CAUSE, "it is full")
            .with_info(wire::INFO_REMEDY, "Wait.");
        let error = Error::from_wire(Some(&detailed), "Q");
        assert_eq!(error.to_string(), "2053 MQRC_Q_FULL: ORDERS: it is full. Wait.");
    }
}
