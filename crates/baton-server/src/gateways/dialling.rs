//! Dialling the far end of a sender channel or a route.

use std::sync::Arc;
use std::time::Duration;

use baton_amqp::Event;
use baton_client::bare::{Bare, refusal_in};
use baton_client::{Client, ClientBuilder, Reconnect};
use baton_engine::Assignment;
use baton_model::admin::AdminReply;
use baton_model::attribute::Settings;
use baton_model::gateway::{GatewayType, Hello, dialling_id};
use baton_model::{ReasonCode, Refusal, wire};
use bytes::BytesMut;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::{Instant, timeout};

use super::Agent;
use crate::amqp::{self, Shared};
use crate::listener::Arrival;

/// Refuses changes with a malformed URL, which the engine would keep unread.
pub fn check_url(name: &str, changes: &Settings) -> Result<(), Refusal> {
    let urls = changes.iter().filter(|(name, _)| name.trim().eq_ignore_ascii_case("url"));
    urls.map(|(_, url)| url.trim()).filter(|url| !["", "inherit"].contains(url)).try_for_each(
        |url| {
            let parsed = Client::builder(url).each_address();
            parsed
                .map(drop)
                .map_err(|error| Refusal { object: name.to_owned(), ..error.refusal().clone() })
        },
    )
}

/// A client of the far end that makes one connection. The caller tries again.
pub(super) fn dialler(
    Assignment { name, attributes, .. }: &Assignment,
    manager: &str,
) -> ClientBuilder {
    let heartbeat = Duration::from_millis(attributes.heartbeat);
    let builder = Client::builder(&attributes.url)
        .client_id(manager)
        .idle_timeout(heartbeat)
        .connect_timeout(heartbeat.clamp(Duration::from_secs(2), Duration::from_secs(10)))
        .reconnect(Reconnect::OFF)
        .on_current_runtime(true);
    match (&*attributes.user, &*attributes.password) {
        ("", "") => builder,
        ("", password) if attributes.kind == GatewayType::Sender => {
            builder.credentials(name, password)
        }
        ("", password) => builder.credentials(manager, password),
        (user, password) => builder.credentials(user, password),
    }
}

async fn dial(assignment: &Assignment, manager: &str) -> Result<Bare, Refusal> {
    let random = getrandom::u64().map_err(|error| {
        Refusal::new(ReasonCode::RESOURCE_PROBLEM, &assignment.name, error.to_string())
    })?;
    let builder = dialler(assignment, manager).client_id(dialling_id(manager, random));
    let dialled = Box::pin(builder.dial()).await;
    dialled.map_err(|error| error.refusal().clone())
}

pub async fn attempt(Agent { shared, assignment, entrance }: &Agent) -> Refusal {
    match dial(assignment, &shared.name).await {
        Ok(bare) => {
            let (address, entrance) = (bare.address, entrance.clone());
            let arrival =
                Arrival { address, entrance, certificate: None, time_left: Duration::ZERO };
            amqp::serve_dialled(bare, assignment.id, arrival, shared.clone()).await
        }
        Err(refusal) => refusal,
    }
}

/// Asks the far end whether it would take a channel's link, or a route without `hello`.
pub async fn ping(
    shared: Arc<Shared>,
    assignment: Assignment,
    hello: Option<Hello>,
) -> Result<AdminReply, Refusal> {
    let mut bare = dial(&assignment, &shared.name).await?;
    let (manager, asked_at) = (format!("{:.256}", bare.name), Instant::now());
    if hello.is_none() && manager != assignment.name {
        let cause = format!("its url leads to {manager}");
        return Err(Refusal::new(ReasonCode::UNKNOWN_REMOTE_Q_MGR, &assignment.name, cause)
            .with_remedy("A route has the --name of the server at its far end."));
    }
    let broken =
        |cause: String| Refusal::new(ReasonCode::CONNECTION_BROKEN, &assignment.name, cause);
    let mut attach = amqp::attach_to_partner("ping".to_owned(), hello.as_ref());
    attach.properties.insert(wire::LINK_PING, true);
    bare.amqp.attach(bare.session, attach).map_err(|error| broken(error.to_string()))?;
    let patience =
        Duration::from_millis(assignment.attributes.heartbeat).min(Duration::from_secs(10));
    let answer = timeout(patience, answer_to_ping(&mut bare)).await;
    let round_trip_us = asked_at.elapsed().as_micros() as u64;
    bare.amqp.close(None);
    let _ = timeout(patience, bare.stream.write_all(bare.amqp.output())).await;
    match answer.unwrap_or_else(|_| Err(std::io::ErrorKind::TimedOut.into())) {
        Ok(None) => Ok(AdminReply::Pinged { manager, round_trip_us }),
        Ok(Some(refusal)) => Err(refusal),
        Err(error) => Err(broken(format!("{manager} gave no answer: {error}"))),
    }
}

async fn answer_to_ping(
    Bare { amqp, stream, started, .. }: &mut Bare,
) -> std::io::Result<Option<Refusal>> {
    let mut input = BytesMut::new();
    loop {
        match amqp.poll_event(&mut input, started.elapsed()).map_err(std::io::Error::other)? {
            Some(Event::Detached { error: None, .. }) => return Ok(None),
            Some(
                Event::Detached { error: Some(error), .. } | Event::Closed { error: Some(error) },
            ) => {
                return Ok(Some(refusal_in(&error)));
            }
            Some(Event::Attached { attach, .. }) if !attach.is_refusal() => {
                return Err(std::io::Error::other("it is not a Baton queue manager"));
            }
            Some(_) => {}
            None => {
                stream.write_all(amqp.output()).await?;
                stream.flush().await?;
                amqp.advance_output(amqp.output_len());
                if stream.read_buf(&mut input).await? == 0 {
                    return Err(std::io::ErrorKind::UnexpectedEof.into());
                }
            }
        }
    }
}
