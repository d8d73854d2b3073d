//! A running worker.
//!
//! A message costs three exchanges: the token arrives, the message is asked for and arrives, and
//! the commit leaves with the request for the next token behind it.

use std::pin::Pin;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::time::{Sleep, sleep};

use super::attention::Attention;
use super::control::Control;
use super::worker::FailurePause;
use super::{Ending, Event, HandlerError, Summary, Work, data_of, stray};
use crate::get::Get;
use crate::{Client, CommitOutcome, Consumer, ConsumerOptions, Error, ErrorKind, Message};
use crate::{Commit, Download, Producer, ReasonCode, Result, UnitOfWork, Wait, consumer};

pub struct Shift<'a> {
    client: Client,
    token_queue: String,
    tokens: Consumer,
    token_return: Producer,
    messages: Consumer,
    streaming: bool,
    control: Control,
    attention: Attention<'a>,
    /// The request that rode behind the last commit.
    next_token: Option<Get>,
    failure_pause: FailurePause,
    failures_in_a_row: u32,
    /// The pause after a failure. It is kept here so that it outlasts an operator's pause.
    rest: Option<Pin<Box<Sleep>>>,
    has_started: bool,
    committed: u64,
    backed_out: u64,
    unknown: u64,
}

impl<'a> Shift<'a> {
    pub fn new(
        client: Client,
        token_queue: &str,
        queue: &str,
        streaming: bool,
        control: Control,
        attention: Attention<'a>,
        failure_pause: FailurePause,
    ) -> Self {
        let owner = client.owner();
        let open = |name, streaming| {
            let options = ConsumerOptions::new().streaming(streaming);
            Consumer::attach(owner, consumer::from_queue(name), &options)
        };
        Self {
            token_queue: token_queue.to_owned(),
            tokens: open(token_queue, false),
            token_return: Producer::attach(owner, token_queue),
            messages: open(queue, streaming),
            streaming,
            client,
            control,
            attention,
            next_token: None,
            failure_pause,
            failures_in_a_row: 0,
            rest: None,
            has_started: false,
            committed: 0,
            backed_out: 0,
            unknown: 0,
        }
    }

    pub async fn run(
        mut self,
        max_messages: Option<u64>,
        mut handler: impl AsyncFnMut(&mut Work) -> Result<(), HandlerError>,
    ) -> Result<Summary> {
        self.attention.restart_idle_time();
        let mut generation = 0;
        let ending = loop {
            let remaining = max_messages.map_or(u64::MAX, |limit| limit - self.committed);
            if let Some(ending) = self.attention.ending {
                break Ok(ending);
            } else if remaining == 0 {
                break Ok(Ending::MessageLimit);
            }
            // A refusal of a request that is already out is no news about a later connection.
            if self.next_token.is_none() {
                generation = self.client.owner().lock().generation;
            }
            let result = match self.next_work().await {
                Ok(Some(mut work)) => {
                    let verdict = handler(&mut work).await;
                    work.download = None;
                    self.finish(work, verdict, remaining > 1).await
                }
                Ok(None) => Ok(()),
                Err(error) => Err(error),
            };
            if let Err(error) = result
                && let Err(error) = self.recover(error, generation).await
            {
                break Err(error);
            }
        };
        let (committed, backed_out, unknown) = (self.committed, self.backed_out, self.unknown);
        self.close().await;
        Ok(Summary { ending: ending?, committed, backed_out, unknown })
    }

    /// A token and a message in one unit of work, or `None` if something else came first.
    async fn next_work(&mut self) -> Result<Option<Work>> {
        if self.attention.paused {
            self.next_token = None;
            let ended = self.client.owner().until(|state| state.check_usable().err());
            return self.attention.sit_out_pause(ended).await.map_or(Ok(None), Err);
        } else if !self.has_started {
            return self.start().await.map(|()| None);
        } else if let Some(rest) = &mut self.rest {
            let ended = self.client.owner().until(|state| state.check_usable().err());
            let over = async {
                tokio::select! { () = rest => Ok(()), error = ended => Err(error) }
            };
            if self.attention.rest_until(over).await.transpose()?.is_some() {
                self.rest = None;
            }
            return Ok(None);
        }
        let request = match self.next_token.take() {
            Some(request) => request,
            None => Get::begin(&self.tokens.link, Wait::Forever, None)?,
        };
        let Some(token) = self.attention.wait_for(request).await.transpose()?.flatten() else {
            return Ok(None);
        };
        if data_of(&token).is_none()
            && let Err(error) = stray::require_token_queue(&self.client, &self.token_queue).await
        {
            token.release();
            return Err(error);
        }
        let Some(unit) = self.attention.wait_for(self.client.begin()).await.transpose()? else {
            token.release();
            return Ok(None);
        };
        let token = unit.accept(token)?;
        if data_of(&token).is_none() {
            return self.set_aside(unit, token).await.map(|()| None);
        }
        let token = if token.is_persistent() { token } else { token.with_persistence(true) };

        // Bound to the token's connection, so that it is never repeated without the token.
        let mut request = Get::begin(&self.messages.link, Wait::Forever, Some(unit.generation))?;
        if let Some(delivery) = self.attention.wait_for(&mut request).await.transpose()?.flatten() {
            let (message, download) = if self.streaming {
                let download = unit.accept_stream(Download::new(delivery))?;
                (download.head().clone(), Some(download))
            } else {
                (unit.accept(delivery)?, None)
            };
            return Ok(Some(Work { message, download, unit, token }));
        }
        // A message on its way must be back in its place before the next holder asks for it.
        request.expire();
        if let Some(delivery) = request.await? {
            delivery.release();
        }
        unit.put(&self.token_return, token).await?;
        self.outcome_of(unit.commit()).await.into_result().map(|()| None)
    }

    /// A worker that is told to end does not wait out an outage to learn how a commit went.
    async fn outcome_of(&mut self, mut commit: Commit) -> CommitOutcome {
        let owner = self.client.owner();
        let outage = || owner.until(|state| (!state.is_connected()).then(|| state.last_loss()));
        let ending_in_outage = async {
            outage().await;
            self.attention.until_ending().await;
            outage().await
        };
        tokio::select! {
            biased;
            outcome = &mut commit => outcome,
            loss = ending_in_outage => CommitOutcome::Unknown(loss.in_doubt("commit", "")),
        }
    }

    /// Opens every queue, so that a wrong name fails before the worker has held a token.
    async fn start(&mut self) -> Result<()> {
        let links = [
            &self.control.queue.link,
            &self.tokens.link,
            &self.token_return.link,
            &self.messages.link,
        ];
        for link in links {
            if self.attention.wait_for(link.opened()).await.transpose()?.is_none() {
                return Ok(());
            }
        }
        self.has_started = true;
        self.attention.report(Event::Started);
        Ok(())
    }

    async fn finish(
        &mut self,
        Work { unit, token, .. }: Work,
        verdict: Result<(), HandlerError>,
        wants_more: bool,
    ) -> Result<()> {
        let discharge = if verdict.is_ok() {
            // A put that fails dooms the unit, so the commit reports it.
            let _ = unit.put(&self.token_return, token).await;
            unit.commit()
        } else {
            unit.start_backout()
        };
        // After a failure there may be a pause, which is no time to be given the token.
        if wants_more
            && verdict.is_ok()
            && self.failures_in_a_row == 0
            && !self.attention.has_word()
        {
            self.next_token = Get::begin(&self.tokens.link, Wait::Forever, None).ok();
        }
        let mut result = Ok(());
        let event = match (self.outcome_of(discharge).await, verdict) {
            (_, Err(error)) => {
                self.backed_out += 1;
                Event::HandlerFailed(error)
            }
            (CommitOutcome::Committed, _) => {
                self.committed += 1;
                self.control.messages.store(self.committed, Ordering::Relaxed);
                Event::Committed
            }
            (CommitOutcome::BackedOut(error), _) => {
                self.backed_out += 1;
                // If the token cannot go back, going on would only run up the message's backouts.
                let cause = error.underlying();
                let cause = cause.filter(|cause| cause.refusal().object == self.token_queue);
                result = cause.cloned().map_or(Ok(()), Err);
                Event::BackedOut(error)
            }
            (CommitOutcome::Unknown(error), _) => {
                self.unknown += 1;
                Event::CommitUnknown(error)
            }
        };
        let pause =
            self.pause_after(matches!(event, Event::HandlerFailed(_) | Event::BackedOut(_)));
        if !pause.is_zero() {
            self.next_token = None;
        }
        self.attention.report(event);
        self.attention.restart_idle_time();
        self.rest = (!pause.is_zero()).then(|| Box::pin(sleep(pause)));
        result
    }

    fn pause_after(&mut self, failed: bool) -> Duration {
        if !failed {
            self.failures_in_a_row = 0;
            return Duration::ZERO;
        }
        self.failures_in_a_row = self.failures_in_a_row.saturating_add(1);
        (self.failure_pause)(self.failures_in_a_row)
    }

    async fn set_aside(&mut self, unit: UnitOfWork, stray: Message) -> Result<()> {
        stray::set_aside(&self.client, &unit, &self.token_queue, &stray).await?;
        self.outcome_of(unit.commit()).await.into_result()?;
        self.attention.report(Event::Stray(stray));
        Ok(())
    }

    /// Returns the error unless the next connection will mend it.
    async fn recover(&mut self, error: Error, generation: u64) -> Result<()> {
        self.next_token = None;
        let owner = self.client.owner();
        owner.lock().check_usable()?;
        let cause = error.underlying().unwrap_or(&error);
        let is_stopping =
            matches!(cause.reason_code(), ReasonCode::Q_MGR_QUIESCING | ReasonCode::Q_MGR_STOPPING);
        if !is_stopping && cause.kind() != ErrorKind::Disconnected {
            return Err(error);
        }
        self.attention.report(Event::Interrupted(cause.clone()));
        if cause.kind() == ErrorKind::Refused {
            // A stopping broker refuses gets until it is done, and then closes the connection.
            let lost = owner.until(|state| (state.generation != generation).then_some(()));
            self.attention.wait_for(lost).await;
        }
        Ok(())
    }

    /// Waits for the broker, so that the token queue is free for `init` once the worker has ended.
    async fn close(mut self) {
        self.next_token = None;
        let (messages, tokens) = (self.messages.close(), self.tokens.close());
        // A failure means that the connection is gone, which closes them as well.
        let _ = tokio::join!(messages, tokens, self.token_return.close(), self.control.stop());
    }
}
