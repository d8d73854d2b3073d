//! One request, and reading its parts.

use std::collections::BTreeMap;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::extract::{FromRequestParts, RawPathParams, Request};
use axum::http::request::Parts;
use axum::http::{Method, StatusCode, header};
use axum::routing::{MethodFilter, MethodRouter, on};
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use encoding_rs::UTF_8;
use futures_util::future::BoxFuture;
use http_body_util::BodyExt;
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;
use serde::de::DeserializeOwned;
use tokio::time::{Instant, timeout_at};

use super::failure::{Answer, Failure};
use super::session::{Claim, FREE_BYTES, Session, Visit};
use crate::amqp::Proof;

pub const JSON: &str = "application/json";
const CHANNEL: &str = "baton-channel";
/// How long a client may take to send a body.
pub const READ_TIME: Duration = Duration::from_secs(60);

pub struct Call {
    pub visit: Arc<Visit>,
    pub head: Parts,
    /// The parameters in the path.
    pub names: BTreeMap<String, String>,
    /// The lock only lets a call be shared.
    body: Mutex<Body>,
}

/// Routes a method to `act`, and turns its failure into an answer.
pub fn handle<F>(
    method: MethodFilter,
    act: impl Fn(Call) -> F + Send + Sync + 'static,
) -> MethodRouter
where
    F: Future<Output = Answer> + Send + 'static,
{
    handle_boxed(method, Arc::new(move |call| Box::pin(act(call))))
}

/// One copy of axum's generic code serves every route.
fn handle_boxed(
    method: MethodFilter,
    act: Arc<dyn Fn(Call) -> BoxFuture<'static, Answer> + Send + Sync>,
) -> MethodRouter {
    on(method, move |request: Request| async move {
        let (mut head, body) = request.into_parts();
        let visit = head.extensions.remove::<Arc<Visit>>().expect("its connection put it there");
        let (uri, only_reads) = (head.uri.clone(), head.method == Method::GET);
        let Ok(names) = RawPathParams::from_request_parts(&mut head, &()).await else {
            return Failure::bad("the path is not UTF-8").render(uri.path());
        };
        let names = names.iter().map(|(name, text)| (name.to_owned(), text.to_owned())).collect();
        let answer = act(Call { visit: visit.clone(), head, names, body: Mutex::new(body) }).await;
        let answer = if only_reads { answer.and_then(|it| visit.hold(it)) } else { answer };
        answer.unwrap_or_else(|failure| match visit.is_anonymous() {
            true => failure.asking_for_login().render(uri.path()),
            false => failure.render(uri.path()),
        })
    })
}

impl Call {
    pub fn name(&self, parameter: &str) -> String {
        self.names.get(parameter).cloned().unwrap_or_default()
    }

    pub fn header(&self, name: &str) -> Result<Option<&str>, Failure> {
        match self.headers(name)?[..] {
            [] => Ok(None),
            [only] => Ok(Some(only)),
            _ => Err(Failure::bad(format!("the header {name} is there twice"))),
        }
    }

    pub fn headers(&self, name: &str) -> Result<Vec<&str>, Failure> {
        let values = self.head.headers.get_all(name).into_iter();
        let texts = values.map(|value| str::from_utf8(value.as_bytes()));
        texts.collect::<Result<_, _>>().map_err(|_| Failure::bad(format!("{name} is not UTF-8")))
    }

    /// In lower case, and without parameters.
    pub fn media_type(&self) -> Result<String, Failure> {
        let whole = self.header(header::CONTENT_TYPE.as_str())?.unwrap_or_default();
        Ok(whole.split(';').next().unwrap_or_default().trim().to_ascii_lowercase())
    }

    /// A misspelt parameter must not turn a get of one message into a get of any.
    pub fn query(&self, known: &[&str]) -> Result<Query, Failure> {
        let decode = |text: &str| {
            let spaced = text.replace('+', " ");
            let decoded = percent_decode_str(&spaced).decode_utf8();
            decoded.map(String::from).map_err(|_| Failure::bad("the query is not UTF-8"))
        };
        let mut query = Vec::new();
        for pair in self.head.uri.query().unwrap_or_default().split('&') {
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            match decode(name)? {
                _ if pair.is_empty() => {}
                name if known.contains(&&*name) => query.push((name, decode(value)?)),
                name => {
                    let cause = format!("the parameter `{name:.64}` is not among {known:?}");
                    return Err(Failure::bad(cause));
                }
            }
        }
        Ok(Query(query))
    }

    /// Whether reading the body may draw on the listener's budget.
    pub fn has_long_body(&self) -> bool {
        self.body.lock().size_hint().upper().is_none_or(|most| most > FREE_BYTES as u64)
    }

    pub async fn body(&self, limit: usize) -> Result<Vec<u8>, Failure> {
        let too_long = || {
            let cause = format!("this request's body may have at most {limit} bytes");
            Failure::of(StatusCode::PAYLOAD_TOO_LARGE, cause).with_remedy("Send less, or use AMQP.")
        };
        let mut body = std::mem::take(&mut *self.body.lock());
        if body.size_hint().lower() > limit as u64 {
            return Err(too_long());
        }
        let (mut whole, deadline) = (Vec::new(), Instant::now() + READ_TIME);
        let late = |_| {
            let cause = format!("the body did not arrive within {} s", READ_TIME.as_secs());
            Failure::of(StatusCode::REQUEST_TIMEOUT, cause)
        };
        while let Some(frame) = timeout_at(deadline, body.frame()).await.map_err(late)? {
            let frame = frame.map_err(|why| Failure::bad(format!("the body is broken: {why}")))?;
            let bytes = frame.into_data().unwrap_or_default();
            if whole.len() + bytes.len() > limit {
                return Err(too_long());
            }
            self.visit.reserve(bytes.len())?;
            whole.extend_from_slice(&bytes);
        }
        self.visit.on_body_read();
        Ok(whole)
    }

    /// Fields in a body would be passed over in silence, and while it is unread hyper would not
    /// notice that the client has gone.
    pub async fn refuse_body(&self) -> Result<(), Failure> {
        self.body(0).await.map(drop).map_err(|_| {
            Failure::bad(format!("{} takes no body", self.head.method))
                .with_remedy("Give its fields in the query.")
        })
    }

    /// `None` for an empty body. No form can send this type, nor any page without a preflight.
    pub async fn json<T: DeserializeOwned>(&self, limit: usize) -> Result<Option<T>, Failure> {
        let (body, media_type) = (self.body(limit).await?, self.media_type()?);
        if media_type != JSON && !(body.is_empty() && media_type.is_empty()) {
            let cause = format!("the Content-Type must be {JSON}");
            return Err(Failure::of(StatusCode::UNSUPPORTED_MEDIA_TYPE, cause));
        }
        // It follows a byte-order mark, such as PowerShell writes.
        let (text, encoding, is_damaged) = UTF_8.decode(&body);
        if is_damaged {
            return Err(Failure::bad(format!("the body is not {}", encoding.name())));
        }
        let parsed = (!body.is_empty()).then(|| serde_json::from_str(&text)).transpose();
        parsed.map_err(|why| Failure::bad(format!("the body is not the JSON expected: {why}")))
    }

    pub async fn required_json<T: DeserializeOwned>(&self, limit: usize) -> Result<T, Failure> {
        self.json(limit).await?.ok_or_else(|| Failure::bad("the body is empty"))
    }

    /// What the Authorization header gives, if there is one.
    pub fn proof(&self) -> Result<Option<Proof>, Failure> {
        let Some(value) = self.header(header::AUTHORIZATION.as_str())? else { return Ok(None) };
        let (scheme, rest) = value.split_once(' ').unwrap_or((value, ""));
        let basic = || {
            let pair = String::from_utf8(BASE64.decode(rest.trim()).ok()?).ok()?;
            let (user, password) = pair.split_once(':')?;
            Some(Proof::Password { user: user.to_owned(), password: password.to_owned() })
        };
        let proof = match &*scheme.to_ascii_lowercase() {
            "basic" => basic(),
            "bearer" => Some(Proof::Token(rest.trim().to_owned())),
            _ => None,
        };
        proof.map(Some).ok_or_else(|| {
            let cause = "the Authorization header is neither Basic, in UTF-8, nor Bearer";
            Failure::of(StatusCode::UNAUTHORIZED, cause)
        })
    }

    pub async fn log_in(&self) -> Result<Session, Failure> {
        self.log_in_by(self.proof()?.unwrap_or(Proof::Transport)).await
    }

    pub async fn log_in_by(&self, proof: Proof) -> Result<Session, Failure> {
        let channel = self.header(CHANNEL)?.unwrap_or_default().to_owned();
        let agent = self.header(header::USER_AGENT.as_str()).ok().flatten().unwrap_or_default();
        let product = match self.head.headers.contains_key(super::console::HEADER) {
            true => "HTTP Baton console".to_owned(),
            false => format!("HTTP {agent}").trim_end().to_owned(),
        };
        self.visit.log_in(&Claim { proof, channel, product }).await
    }
}

pub struct Query(Vec<(String, String)>);

impl Query {
    pub fn all(&self, name: &str) -> Vec<&str> {
        self.0.iter().filter(|(it, _)| it == name).map(|(_, value)| &**value).collect()
    }

    pub fn text(&self, name: &str) -> Result<Option<&str>, Failure> {
        match self.all(name)[..] {
            [] => Ok(None),
            [only] => Ok(Some(only)),
            _ => Err(Failure::bad(format!("the parameter `{name}` is there twice"))),
        }
    }

    pub fn number(&self, name: &str, most: u64) -> Result<Option<u64>, Failure> {
        self.text(name)?.map(|text| number(name, text, most)).transpose()
    }
}

pub fn number(name: &str, text: &str, most: u64) -> Result<u64, Failure> {
    let number = u64::from_str(text).ok().filter(|number| *number <= most);
    number.ok_or_else(|| Failure::bad(format!("`{name}` must be a whole number from 0 to {most}")))
}
