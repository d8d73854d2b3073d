//! Finding the active broker: the list of addresses, redirects, and the pauses between rounds.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::hash::{BuildHasher, RandomState};
use std::path::Path;
use std::pin::Pin;
use std::task::Poll;
use std::time::Duration;

use baton_tls::Connector;
use tokio::time::{Instant, sleep, timeout_at};

use super::handshake::{Dialled, Failure, Handshake, Lead, TLS_REFUSED};
use crate::builder::Settings;
use crate::url::{Endpoint, Url};
use crate::{Error, ErrorKind, ReasonCode, Refusal, Result};

/// A connection that ends sooner counts as a failed attempt, so a broker that accepts and hangs up
/// is not hammered.
const STABLE_AFTER: Duration = Duration::from_secs(1);
/// How long an address has to itself before the next is tried beside it.
const STAGGER: Duration = Duration::from_millis(250);
/// For this long a failover may be under way: pauses stay short, and a first connection that has
/// met a standby goes on trying.
const FAILOVER_TIME: Duration = Duration::from_secs(5);
const FAILOVER_PAUSE: Duration = Duration::from_millis(100);

pub struct Dialler<'a> {
    handshake: Handshake<'a>,
    endpoints: Vec<Endpoint>,
    /// The address to try first.
    next: usize,
    pause: Duration,
    connected_at: Option<Instant>,
}

impl<'a> Dialler<'a> {
    pub fn new(url: Url, tls: Option<Connector>, settings: &'a Settings) -> Self {
        let Url { credentials, endpoints, .. } = url;
        let (handshake, pause) =
            (Handshake::new(credentials, tls, settings), settings.reconnect.first_pause);
        Self { handshake, endpoints, next: 0, pause, connected_at: None }
    }

    /// Connects, trying for as long as the policy allows. With `has_doubts` the lost address
    /// comes first, since the others may be brokers that cannot resolve them.
    pub async fn connect(&mut self, has_doubts: bool) -> Result<Dialled> {
        let (settings, count) = (self.handshake.settings, self.endpoints.len());
        let first = self.next + if has_doubts { count - 1 } else { 0 };
        let policy = settings.reconnect;
        let retries =
            policy.enabled && (self.connected_at.is_some() || settings.retry_first_connect);
        let began = Instant::now();
        match self.connected_at {
            Some(time) if time.elapsed() < STABLE_AFTER => {
                sleep(next_pause(&mut self.pause, policy.longest_pause)).await;
            }
            _ => self.pause = policy.first_pause,
        }
        let mut search = Search::new(&self.handshake);
        let (lead, dialled) = loop {
            if let Some(announced) = settings.address_file.as_deref().and_then(address_in) {
                self.endpoints[0] = announced;
            }
            let listed = |at: usize| Lead::listed(self.endpoints[at % count].clone(), at % count);
            search.leads.extend((first..first + count).map(listed));
            if let Some(found) = search.follow_leads().await? {
                break found;
            } else if search.is_barred(&self.endpoints) {
                return Err(search.failure(&self.endpoints));
            }
            let is_early = began.elapsed() < FAILOVER_TIME;
            let goes_on = |search: &Search<'_>| match retries {
                true => policy.limit.is_none_or(|limit| began.elapsed() < limit),
                false => search.has_met_standby() && began.elapsed() < FAILOVER_TIME,
            };
            let longest = match is_early && (count > 1 || search.has_met_standby()) {
                true => FAILOVER_PAUSE.clamp(policy.first_pause, policy.longest_pause),
                false => policy.longest_pause,
            };
            if !goes_on(&search) {
                if let Some(found) = search.finish(goes_on).await? {
                    break found;
                } else if !goes_on(&search) {
                    return Err(search.failure(&self.endpoints));
                }
            }
            let until = Instant::now() + next_pause(&mut self.pause, longest);
            if let Some(found) = search.pause_until(until).await? {
                break found;
            }
        };
        tracing::debug!(name: "BTN1101", "connected to {}", lead.endpoint);
        self.connected_at = Some(Instant::now());
        // After a loss the others usually come first: this one may be hung, and slow to fail.
        let mut places = (lead.origin..lead.origin + count).map(|at| at % count);
        let place = places.find(|at| self.endpoints[*at] == lead.endpoint);
        self.next = (place.unwrap_or(lead.origin) + 1) % count;
        Ok(dialled)
    }
}

fn address_in(path: &Path) -> Option<Endpoint> {
    let (url, _) = Url::parse(&std::fs::read_to_string(path).ok()?).ok()?;
    url.endpoints.into_iter().next()
}

fn needs_a_person(refusal: &Refusal) -> bool {
    [TLS_REFUSED, ReasonCode::NOT_AUTHORIZED].contains(&refusal.code)
}

fn next_pause(pause: &mut Duration, longest: Duration) -> Duration {
    let this = longest.min(*pause);
    *pause = this.saturating_mul(2);
    // Jitter keeps the clients of a restarted broker from all arriving at once.
    this / 100 * (50 + (RandomState::new().hash_one(()) % 51) as u32)
}

type Attempt<'a> = Pin<Box<dyn Future<Output = Result<Dialled, Failure>> + Send + 'a>>;
/// An error here is final.
type Found = Result<Option<(Lead, Dialled)>>;

/// The attempts of one outage. An address has at most one under way, which may outlast its round.
struct Search<'a> {
    handshake: &'a Handshake<'a>,
    leads: VecDeque<Lead>,
    attempts: Vec<(Lead, Attempt<'a>)>,
    /// The latest of each listed address, and of where it led.
    failures: Vec<(Lead, Refusal)>,
}

impl<'a> Search<'a> {
    fn new(handshake: &'a Handshake<'a>) -> Self {
        Self { handshake, leads: VecDeque::new(), attempts: Vec::new(), failures: Vec::new() }
    }

    /// Starts each lead once the one before has failed or has had its head start.
    async fn follow_leads(&mut self) -> Found {
        while let Some(lead) = self.leads.pop_front() {
            let is_under_way =
                |search: &Self| search.attempts.iter().any(|(it, _)| it.endpoint == lead.endpoint);
            if is_under_way(self) {
                continue;
            }
            let (handshake, own) = (self.handshake, lead.clone());
            self.attempts
                .push((lead.clone(), Box::pin(async move { handshake.attempt(&own).await })));
            let until = Instant::now() + STAGGER;
            while is_under_way(self)
                && let Ok(ended) = timeout_at(until, self.next_end()).await
            {
                if let Some(found) = ended? {
                    return Ok(Some(found));
                }
            }
        }
        Ok(None)
    }

    async fn pause_until(&mut self, until: Instant) -> Found {
        while let Ok(ended) = timeout_at(until, self.next_end()).await {
            if let Some(found) = ended? {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    /// Sees the slow attempts to their end, unless one gives a reason to go on.
    async fn finish(&mut self, goes_on: impl Fn(&Self) -> bool) -> Found {
        while !self.attempts.is_empty() && !goes_on(self) {
            if let Some(found) = self.next_end().await? {
                return Ok(Some(found));
            } else if let Some(found) = self.follow_leads().await? {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    /// Waits until an attempt ends: for ever, if there is none.
    async fn next_end(&mut self) -> Found {
        let (index, outcome) = poll_fn(|context| {
            for (index, (_, attempt)) in self.attempts.iter_mut().enumerate() {
                if let Poll::Ready(outcome) = attempt.as_mut().poll(context) {
                    return Poll::Ready((index, outcome));
                }
            }
            Poll::Pending
        })
        .await;
        let (lead, _) = self.attempts.remove(index);
        let Failure { error, redirect } = match outcome {
            Ok(dialled) => return Ok(Some((lead, dialled))),
            Err(failure) => failure,
        };
        // A wrong redirect must not end a client whose list would have served it.
        if error.forbids_reconnecting() && lead.redirects == 0 {
            return Err(error);
        }
        tracing::debug!(name: "BTN1102", "cannot connect to {}: {error}", lead.endpoint);
        redirect.into_iter().for_each(|next| self.leads.push_front(next));
        let mut refusal = error.refusal().clone();
        refusal.object = lead.endpoint.to_string();
        self.failures.retain(|(it, _)| it.origin != lead.origin || it.redirects < lead.redirects);
        self.failures.push((lead, refusal));
        Ok(None)
    }

    /// A standby that takes over ends the handshakes that are under way, so that counts too.
    fn has_met_standby(&self) -> bool {
        let signs = [ReasonCode::STANDBY_Q_MGR, ReasonCode::CONNECTION_BROKEN];
        self.failures.iter().any(|(_, refusal)| signs.contains(&refusal.code))
    }

    /// Whether each of the listed addresses ends at a certificate or a login that a person has to
    /// mend. One node's must not end a client that another would serve.
    fn is_barred(&self, listed: &[Endpoint]) -> bool {
        let barred = self.failures.iter().filter(|(_, it)| needs_a_person(it));
        let is_barred = |it: &Endpoint| barred.clone().any(|(lead, _)| listed[lead.origin] == *it);
        listed.iter().all(is_barred)
    }

    /// A refused certificate or login leads, and then a standby's answer, since they say the most.
    fn failure(mut self, listed: &[Endpoint]) -> Error {
        let kind = match self.is_barred(listed) {
            true => ErrorKind::Refused,
            false => ErrorKind::Disconnected,
        };
        self.failures.sort_by_key(|(lead, it)| {
            (!needs_a_person(it), it.code != ReasonCode::STANDBY_Q_MGR, lead.origin)
        });
        let mut refusals = self.failures.into_iter().map(|(_, refusal)| refusal);
        let mut refusal = refusals.next().expect("every address has failed");
        let mut named = vec![refusal.object.clone()];
        for Refusal { object, cause, .. } in refusals {
            if !named.contains(&object) {
                refusal.cause += &format!("; {object}: {cause}");
                named.push(object);
            }
        }
        Error::new(kind, refusal)
    }
}
