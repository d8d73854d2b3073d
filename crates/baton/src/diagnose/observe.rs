//! Asking a queue manager for all that the judging needs. It changes nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use baton_client::admin::{
    Admin, BranchStatus, ConnectionStatus, Decision, Object, QueueStatus, Right, Role, TopicStatus,
    UserStatus,
};
use baton_client::{Client, ReasonCode, Result, Wait};
use baton_compat::dlq::Letter;
use baton_model::admin::{Figures, QueuePurpose, RecentRefusal};
use tokio::time::{Instant, sleep, timeout_at};

use super::judge::{self, Limits};

/// For each of the two rounds of questions after the looks. A stalled disk may hold up answers.
const QUESTIONS_TIME: Duration = Duration::from_secs(8);
/// The most topics, refusals or dead-letter queues that are asked about one by one.
const MOST_ASKED: usize = 200;
const MOST_LETTERS: usize = 1000;

/// Counts by reason and source.
pub type Letters = BTreeMap<(ReasonCode, String), u64>;

pub struct Observation {
    pub before: Figures,
    pub now: Figures,
    /// Without our own.
    pub connections: Vec<ConnectionStatus>,
    pub branches: Vec<BranchStatus>,
    /// Of those queues whose figures look wrong.
    pub queues: BTreeMap<String, QueueStatus>,
    /// Of the subscriptions that hold messages, whose limits are their topic's.
    pub topics: BTreeMap<String, TopicStatus>,
    /// The first letters of each dead-letter queue.
    pub letters: BTreeMap<String, Letters>,
    /// What would be decided now, by user and by what was lacking.
    pub decisions: BTreeMap<(String, (String, String)), Decision>,
    pub users: Option<Vec<UserStatus>>,
    /// What could not be asked, and why.
    pub gaps: Vec<String>,
}

impl Observation {
    pub fn of(before: Figures, now: Figures) -> Self {
        let (connections, branches, queues, topics, letters, decisions, users, gaps) =
            Default::default();
        Self { before, now, connections, branches, queues, topics, letters, decisions, users, gaps }
    }

    pub fn interval_ms(&self) -> u64 {
        self.now.status.uptime_ms.saturating_sub(self.before.status.uptime_ms).max(1)
    }

    pub fn recent<'a>(
        &'a self,
        limits: &Limits,
    ) -> impl Iterator<Item = &'a RecentRefusal> + use<'a> {
        let since = self.now.at.saturating_sub(limits.recent_ms);
        self.now.refusals.iter().flat_map(|it| &it.recent).filter(move |it| it.at >= since)
    }
}

pub async fn observe(client: &Client, interval: Duration, limits: &Limits) -> Result<Observation> {
    let admin = client.admin();
    let before = admin.figures(false).await?;
    sleep(interval).await;
    let mut seen = Observation::of(before, admin.figures(false).await?);
    if seen.now.status.role == Role::Active {
        let deadline = Instant::now() + QUESTIONS_TIME;
        let mut inquiry = Inquiry { client, admin, deadline, gaps: Vec::new() };
        inquiry.complete(&mut seen, limits).await;
        inquiry.deadline = Instant::now() + QUESTIONS_TIME;
        inquiry.show_suspects(&mut seen, limits).await;
        seen.gaps = inquiry.gaps;
    }
    Ok(seen)
}

struct Inquiry<'a> {
    client: &'a Client,
    admin: Admin,
    deadline: Instant,
    gaps: Vec<String>,
}

impl Inquiry<'_> {
    async fn complete(&mut self, seen: &mut Observation, limits: &Limits) {
        let admin = self.admin.clone();
        let all = self.ask("connections", admin.connection_list()).await.unwrap_or_default();
        let is_ours = |it: &ConnectionStatus| it.peer.client_id == self.client.client_id();
        let (ours, others): (Vec<_>, _) = all.into_iter().partition(is_ours);
        seen.connections = others;
        seen.branches = self.ask("XA branches", admin.transaction_list()).await.unwrap_or_default();

        let behind = seen.now.queues.iter().filter(|it| it.depth > 0);
        let topics = BTreeSet::from_iter(behind.filter_map(|it| it.topic.as_ref()));
        // A subscription may end meanwhile, and its topic with it.
        for topic in topics.into_iter().take(MOST_ASKED) {
            if let Ok(Ok(shown)) = timeout_at(self.deadline, admin.topic_show(topic)).await {
                seen.topics.insert(topic.clone(), shown);
            }
        }
        let recent = Vec::from_iter(seen.recent(limits).take(MOST_ASKED).cloned());
        if recent.iter().any(|it| it.is_login) {
            seen.users = self.ask("users", admin.user_list()).await;
        }
        for RecentRefusal { user, lacked, .. } in recent {
            let Some(lacked) = lacked else { continue };
            let Some((right, on)) = judge::right_and_object(&lacked) else { continue };
            let groups = groups_of(&user, &seen.connections);
            if let Some(now) = self.ask("grants", admin.auth_check(&user, groups, right, on)).await
            {
                seen.decisions.insert((user, lacked), now);
            }
        }

        let Some(ours) = ours.first() else { return };
        if !self.may(ours, Right::Administer, Object::Manager).await {
            self.gaps.push("refusals and logins: only administrators see them".to_owned());
        }
        let dead = seen.now.queues.iter().filter(|it| it.purpose == QueuePurpose::DeadLetter);
        for queue in dead.filter(|it| it.depth > 0).take(MOST_ASKED) {
            // A refusal of ours would be the next diagnosis's finding.
            if self.may(ours, Right::Browse, Object::Queue(queue.name.clone())).await
                && let Some(letters) = self.ask("letters", sample(self.client, &queue.name)).await
            {
                seen.letters.insert(queue.name.clone(), letters);
            }
        }
    }

    /// There may be thousands, so only the deadline bounds them.
    async fn show_suspects(&mut self, seen: &mut Observation, limits: &Limits) {
        let admin = self.admin.clone();
        let closed = seen.recent(limits).filter(|it| it.refusal.code == ReasonCode::PUT_INHIBITED);
        let closed = BTreeSet::from_iter(closed.map(|it| it.refusal.object.clone()));
        let suspects = seen.now.queues.iter();
        let suspects =
            suspects.filter(|it| judge::is_suspect(it, limits) || closed.contains(&it.name));
        for queue in suspects {
            if Instant::now() >= self.deadline {
                return self
                    .gaps
                    .push("the attributes of some queues: no time was left".to_owned());
            }
            if let Some(shown) = self.ask("attributes", admin.queue_show(&queue.name)).await {
                seen.queues.insert(queue.name.clone(), shown);
            }
        }
    }

    async fn may(&mut self, ours: &ConnectionStatus, right: Right, on: Object) -> bool {
        let (admin, peer) = (self.admin.clone(), &ours.peer);
        let decision = admin.auth_check(&peer.user, &peer.login.groups, right, on);
        self.ask("rights", decision).await.is_some_and(|it| it.allowed)
    }

    async fn ask<T>(&mut self, what: &str, question: impl Future<Output = Result<T>>) -> Option<T> {
        let gap = match timeout_at(self.deadline, question).await {
            Ok(Ok(answer)) => return Some(answer),
            Ok(Err(error)) => format!("{what}: {}", error.refusal().cause),
            Err(_) => format!("{what}: no answer in time"),
        };
        if !self.gaps.contains(&gap) {
            self.gaps.push(gap);
        }
        None
    }
}

/// Those that LDAP or a token gave are known only while the user is connected.
fn groups_of<'a>(user: &str, connections: &'a [ConnectionStatus]) -> &'a [String] {
    let found = connections.iter().rfind(|it| it.peer.user == user);
    found.map_or(&[], |it| &it.peer.login.groups)
}

/// A letter's detail is left out, since a consumer may have quoted the body in it.
async fn sample(client: &Client, queue: &str) -> Result<Letters> {
    let (mut browser, mut letters) = (client.browse(queue).await?, Letters::new());
    for _ in 0..MOST_LETTERS {
        let Some(mut download) = browser.get_stream(Wait::No).await? else { break };
        if let Some(letter) = Letter::of(&download.begin_encoding()?.0) {
            *letters.entry((letter.reason, letter.source)).or_default() += 1;
        }
    }
    browser.close().await?;
    Ok(letters)
}
