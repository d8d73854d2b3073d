//! Refusals as HTTP answers.

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use baton_model::{ReasonCode, Refusal};
use serde_json::{Value as Json, json};

use super::ibm;

pub type Answer = Result<Response, Failure>;

pub struct Failure {
    status: StatusCode,
    refusal: Box<Refusal>,
}

pub fn json_answer(status: StatusCode, content: &Json) -> Response {
    json_text_answer(status, content.to_string())
}

pub fn json_text_answer(status: StatusCode, text: String) -> Response {
    (status, [(header::CONTENT_TYPE, "application/json")], text).into_response()
}

impl Failure {
    pub fn new(status: StatusCode, refusal: Refusal) -> Self {
        Self { status, refusal: Box::new(refusal) }
    }

    /// For what HTTP refuses by itself.
    pub fn of(status: StatusCode, cause: impl Into<String>) -> Self {
        let code = match status {
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => ReasonCode::NOT_AUTHORIZED,
            StatusCode::PAYLOAD_TOO_LARGE => ReasonCode::MSG_TOO_BIG_FOR_Q_MGR,
            StatusCode::UNSUPPORTED_MEDIA_TYPE => ReasonCode::FORMAT_ERROR,
            StatusCode::SERVICE_UNAVAILABLE => ReasonCode::RESOURCE_PROBLEM,
            _ => ReasonCode::OPTIONS_ERROR,
        };
        // The cause may repeat a client's bad input.
        let cause = format!("{:.2000}", cause.into());
        Self::new(status, Refusal::new(code, "", cause).with_remedy("Mend the request."))
    }

    pub fn bad(cause: impl Into<String>) -> Self {
        Self::of(StatusCode::BAD_REQUEST, cause)
    }

    pub fn with_cause(mut self, cause: &str) -> Self {
        cause.clone_into(&mut self.refusal.cause);
        self
    }

    pub fn with_remedy(mut self, remedy: &str) -> Self {
        remedy.clone_into(&mut self.refusal.remedy);
        self
    }

    /// For a client that has proved nothing, and so may do better by logging in.
    pub fn asking_for_login(mut self) -> Self {
        if self.status != StatusCode::FORBIDDEN {
            return self;
        }
        self.status = StatusCode::UNAUTHORIZED;
        self.with_remedy("Log in with a valid password, token or certificate.")
    }

    pub fn is_failed_login(&self) -> bool {
        self.status == StatusCode::UNAUTHORIZED
    }

    /// In the form of the API that has this path.
    pub fn render(self, path: &str) -> Response {
        let Refusal { code, object, cause, remedy } = &*self.refusal;
        let content = match path.starts_with(ibm::PREFIX) {
            true => ibm::error(&self.refusal),
            false => json!({"error": {
                "code": code.0,
                "name": code.name(),
                "object": object,
                "cause": cause,
                "remedy": remedy,
            }}),
        };
        let mut response = json_answer(self.status, &content);
        let (name, value) = match self.status {
            StatusCode::UNAUTHORIZED => {
                (header::WWW_AUTHENTICATE, r#"Basic realm="Baton", charset="UTF-8""#)
            }
            StatusCode::SERVICE_UNAVAILABLE => (header::RETRY_AFTER, "1"),
            _ => return response,
        };
        response.headers_mut().insert(name, HeaderValue::from_static(value));
        response
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        let status = match refusal.code {
            ReasonCode::OPTIONS_ERROR
            | ReasonCode::FORMAT_ERROR
            | ReasonCode::OBJECT_NAME_ERROR
            | ReasonCode::MISSING_REPLY_TO_Q
            | ReasonCode::SELECTOR_SYNTAX_ERROR => StatusCode::BAD_REQUEST,
            ReasonCode::NOT_AUTHORIZED => StatusCode::FORBIDDEN,
            ReasonCode::UNKNOWN_OBJECT_NAME
            | ReasonCode::UNKNOWN_REMOTE_Q_MGR
            | ReasonCode::UNKNOWN_CHANNEL_NAME
            | ReasonCode::HCONN_ERROR
            | ReasonCode::XA_UNKNOWN_BRANCH
            | ReasonCode::NO_SUBSCRIPTION => StatusCode::NOT_FOUND,
            ReasonCode::MSG_TOO_BIG_FOR_Q | ReasonCode::MSG_TOO_BIG_FOR_Q_MGR => {
                StatusCode::PAYLOAD_TOO_LARGE
            }
            ReasonCode::CONNECTION_BROKEN
            | ReasonCode::MAX_CONNS_LIMIT_REACHED
            | ReasonCode::Q_SPACE_NOT_AVAILABLE
            | ReasonCode::Q_MGR_NOT_AVAILABLE
            | ReasonCode::Q_MGR_QUIESCING
            | ReasonCode::Q_MGR_STOPPING
            | ReasonCode::CHANNEL_NOT_AVAILABLE
            | ReasonCode::STANDBY_Q_MGR
            | ReasonCode::CALL_INTERRUPTED => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::CONFLICT,
        };
        Self::new(status, refusal)
    }
}
