//! `baton status`, and asking every node how it is.

use std::collections::VecDeque;
use std::fmt::Display;
use std::time::Duration;

use baton_client::admin::{Role, Status};
use baton_client::{Client, ClientBuilder, ReasonCode, Reconnect};
use baton_model::replica::{GroupStatus, Lag, MemberState, NodeNumber};
use serde::Serialize;

use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::output::{counted, elapsed, fields, word};

/// After this long, a silent address goes behind the others.
const TURN: Duration = Duration::from_millis(500);
const ATTEMPTS: usize = 3;

/// What one node says.
pub struct Answer {
    pub status: Status,
    /// A queue manager that is not replicated refuses.
    pub group: baton_client::Result<GroupStatus>,
}

impl Answer {
    pub async fn from(client: &Client) -> baton_client::Result<Self> {
        let status = client.admin().status().await?;
        Ok(Self { status, group: client.admin().replica_status().await })
    }
}

/// A node that changes its role drops its connections, and is asked again in the new one.
async fn ask(node: ClientBuilder) -> baton_client::Result<Answer> {
    for _ in 1..ATTEMPTS {
        match ask_once(node.clone()).await {
            Err(error) | Ok(Answer { group: Err(error), .. }) if is_cut_off(&error) => {}
            answer => return answer,
        }
    }
    ask_once(node).await
}

fn is_cut_off(error: &baton_client::Error) -> bool {
    [ReasonCode::CONNECTION_BROKEN, ReasonCode::CALL_INTERRUPTED].contains(&error.reason_code())
}

async fn ask_once(node: ClientBuilder) -> baton_client::Result<Answer> {
    let client = node.reconnect(Reconnect::OFF).connect().await?;
    let answer = Answer::from(&client).await;
    let _ = client.close().await;
    answer
}

/// The answer of the first address that is active, or else of the first standby.
pub async fn survey(context: &Context) -> Outcome<Answer> {
    let mut asked: VecDeque<_> = context.nodes()?.into_iter().map(ask).map(tokio::spawn).collect();
    let (mut standby, mut failure) = (None, None::<Failure>);
    while let Some(mut next) = asked.pop_front() {
        let Ok(answer) = tokio::time::timeout(TURN, &mut next).await else {
            asked.push_back(next);
            continue;
        };
        match answer.map_err(Failure::new)? {
            Ok(answer) if answer.status.role == Role::Active => return Ok(answer),
            Ok(answer) => standby = standby.or(Some(answer)),
            Err(error) => {
                let refusal = error.refusal();
                let also = format!("{}: {}.", refusal.object, refusal.cause);
                failure = Some(failure.map_or_else(|| error.into(), |first| first.noting(also)));
            }
        }
    }
    standby.ok_or_else(|| failure.expect("a URL has an address"))
}

#[derive(Serialize)]
struct Report {
    #[serde(flatten)]
    status: Status,
    #[serde(flatten)]
    membership: Option<Membership>,
}

#[derive(Serialize)]
struct Membership {
    node: NodeNumber,
    active_node: Option<NodeNumber>,
    /// A standby's own. The active node gives that of the member furthest behind.
    lag: Option<Lag>,
    trouble: Option<String>,
}

impl Membership {
    fn of(GroupStatus { node, active, trouble, members, .. }: GroupStatus) -> Self {
        let lags = members.iter().filter(|member| match active == Some(node) {
            true => member.state != MemberState::Active,
            false => member.node == node,
        });
        let lag = lags.filter_map(|member| member.lag).max_by_key(|lag| (lag.messages, lag.ms));
        Self { node, active_node: active, lag, trouble }
    }

    fn lines(&self) -> Vec<(&'static str, String)> {
        let lag = |lag: Lag| format!("{}, {}", counted(lag.messages, "message"), elapsed(lag.ms));
        let mut lines = vec![
            ("node", self.node.to_string()),
            ("active_node", self.active_node.map_or("none".to_owned(), |it| it.to_string())),
            ("lag", self.lag.map_or("unknown".to_owned(), lag)),
        ];
        lines.extend(self.trouble.clone().map(|trouble| ("trouble", trouble)));
        lines
    }
}

pub async fn run(context: &Context) -> Outcome {
    let Answer { status, group } = survey(context).await?;
    let report = Report { status, membership: group.ok().map(Membership::of) };
    context.print(&report, || describe(&report))
}

fn describe(Report { status, membership }: &Report) -> String {
    let (role, state, uptime) = (word(status.role), word(status.state), elapsed(status.uptime_ms));
    let mut lines: Vec<(&str, &dyn Display)> = vec![
        ("name", &status.name),
        ("version", &status.version),
        ("role", &role),
        ("state", &state),
        ("uptime", &uptime),
    ];
    let membership = membership.as_ref().map(Membership::lines).unwrap_or_default();
    lines.extend(membership.iter().map(|(name, value)| (*name, value as &dyn Display)));
    // A standby runs no engine, so it has no totals.
    if status.role == Role::Active {
        lines.extend([
            ("epoch", &status.epoch as &dyn Display),
            ("queues", &status.queues),
            ("messages", &status.messages),
            ("connections", &status.connections),
            ("units_of_work", &status.units_of_work),
            ("disk_full", &status.disk_full),
            ("cache_bytes", &status.cache_bytes),
            ("syncs", &status.syncs),
            ("unreported_refusals", &status.unreported_refusals),
        ]);
    }
    fields(&lines)
}
