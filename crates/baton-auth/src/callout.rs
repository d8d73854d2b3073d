//! Asks the user's own HTTP service about a name and a password.

use std::time::{Duration, SystemTime};

use baton_tls::read_secret;
use hyper::header::{AUTHORIZATION, CONTENT_TYPE, HeaderValue};
use hyper::{Method, StatusCode};
use serde::Deserialize;
use serde_json::json;

use crate::config::CalloutConfig;
use crate::endpoint::{Endpoint, Settings};
use crate::exchange::Transport;
use crate::http::{self, HTTP, JSON};
use crate::identity::{Failure, Identity};

const BUSY: [StatusCode; 2] = [StatusCode::REQUEST_TIMEOUT, StatusCode::TOO_MANY_REQUESTS];

pub struct Callout {
    endpoint: Endpoint,
    authorization: Option<HeaderValue>,
}

/// `allow` is required, so that a URL which answers 200 to anything admits nobody.
#[derive(Deserialize)]
struct Verdict {
    allow: bool,
    user: Option<String>,
    groups: Option<Vec<String>>,
    expires_in_seconds: Option<u64>,
}

impl Callout {
    pub fn new(config: &CalloutConfig) -> Result<Self, String> {
        let settings = Settings {
            url: &config.url,
            start_tls: false,
            ca_file: config.ca_file.as_deref(),
            allow_plaintext: config.allow_plaintext,
            timeout_seconds: config.timeout_seconds,
        };
        let token = config.token_file.as_deref().map(read_secret).transpose()?;
        let authorization = token.map(|token| format!("Bearer {token}").try_into()).transpose();
        let authorization = authorization.map_err(|_| "token_file must hold one line of text")?;
        Ok(Self { endpoint: Endpoint::new(&HTTP, &settings)?, authorization })
    }

    pub async fn check(
        &self,
        user: &str,
        password: &str,
        transport: &Transport,
    ) -> Result<Identity, Failure> {
        let question = json!({
            "user": user,
            "password": password,
            "address": transport.address.ip().to_canonical(),
            "tls": transport.is_encrypted,
            "common_name": transport.common_name,
        });
        let mut request =
            http::request(&self.endpoint).method(Method::POST).header(CONTENT_TYPE, JSON);
        if let Some(authorization) = &self.authorization {
            request = request.header(AUTHORIZATION, authorization);
        }
        let verdict = match http::send(&self.endpoint, request, question.to_string().into()).await?
        {
            (StatusCode::OK, body) => http::parse_json::<Verdict>(&body),
            // However it says no, guesses must be slowed.
            (status, _) if status.is_client_error() && !BUSY.contains(&status) => {
                return Err(Failure::Wrong(format!("the callout answered {status}")));
            }
            (status, _) => Err(format!("it answered {status}")),
        };
        let verdict = verdict.map_err(|problem| self.endpoint.unavailable(&problem))?;
        if !verdict.allow {
            return Err(Failure::wrong("the callout did not allow it"));
        }
        let identity = Identity::new(verdict.user.as_deref().unwrap_or(user), "callout")
            .in_groups(verdict.groups.unwrap_or_default());
        Ok(match verdict.expires_in_seconds {
            Some(seconds) => identity.lasting(Duration::from_secs(seconds), SystemTime::now()),
            None => identity,
        })
    }
}
