//! What a worker listens for while it waits: operators' words, shutdown and its idle limit.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::time::{Sleep, sleep};

use super::worker::Observer;
use super::{Ending, Event, PAUSE, RESUME, STOP};

pub type Shutdown<'a> = Pin<&'a mut (dyn Future<Output = ()> + Send + 'a)>;

pub struct Attention<'a> {
    words: mpsc::UnboundedReceiver<String>,
    shutdown: Shutdown<'a>,
    max_idle: Option<Duration>,
    idle_timer: Option<Pin<Box<Sleep>>>,
    observer: Observer,
    pub paused: bool,
    pub ending: Option<Ending>,
}

impl<'a> Attention<'a> {
    pub fn new(
        words: mpsc::UnboundedReceiver<String>,
        shutdown: Shutdown<'a>,
        max_idle: Option<Duration>,
        observer: Observer,
    ) -> Self {
        Self { words, shutdown, max_idle, idle_timer: None, observer, paused: false, ending: None }
    }

    pub fn report(&mut self, event: Event) {
        (self.observer)(event);
    }

    /// Whether an operator's word is waiting to be heard.
    pub fn has_word(&self) -> bool {
        !self.words.is_empty()
    }

    pub fn restart_idle_time(&mut self) {
        self.idle_timer = self.max_idle.map(|time| Box::pin(sleep(time)));
    }

    /// Waits for `future`, unless the worker is to pause or end first.
    pub async fn wait_for<T>(&mut self, future: impl Future<Output = T>) -> Option<T> {
        let mut future = pin!(future);
        poll_fn(|context| {
            self.listen(context);
            if self.paused || self.ending.is_some() {
                return Poll::Ready(None);
            } else if let Poll::Ready(value) = future.as_mut().poll(context) {
                return Poll::Ready(Some(value));
            }
            let timer = self.idle_timer.as_mut();
            if timer.is_some_and(|timer| timer.as_mut().poll(context).is_ready()) {
                self.ending = Some(Ending::IdleLimit);
                return Poll::Ready(None);
            }
            Poll::Pending
        })
        .await
    }

    /// Like [`wait_for`](Self::wait_for), but the time is not idle time.
    pub async fn rest_until<T>(&mut self, future: impl Future<Output = T>) -> Option<T> {
        self.idle_timer = None;
        let value = self.wait_for(future).await;
        self.restart_idle_time();
        value
    }

    /// Waits until the worker is to end.
    pub async fn until_ending(&mut self) {
        poll_fn(|context| {
            self.listen(context);
            if self.ending.is_some() { Poll::Ready(()) } else { Poll::Pending }
        })
        .await;
    }

    /// Waits until the worker is to resume or end, or `failure` comes.
    pub async fn sit_out_pause<T>(&mut self, failure: impl Future<Output = T>) -> Option<T> {
        self.report(Event::Paused);
        let mut failure = pin!(failure);
        let failure = poll_fn(|context| {
            self.listen(context);
            match self.paused && self.ending.is_none() {
                true => failure.as_mut().poll(context).map(Some),
                false => Poll::Ready(None),
            }
        })
        .await;
        if !self.paused {
            self.restart_idle_time();
            self.report(Event::Resumed);
        }
        failure
    }

    fn listen(&mut self, context: &mut Context<'_>) {
        while self.ending.is_none()
            && let Poll::Ready(Some(word)) = self.words.poll_recv(context)
        {
            match word.as_str() {
                PAUSE => self.paused = true,
                RESUME => self.paused = false,
                STOP => self.ending = Some(Ending::Stopped),
                _ => self.report(Event::Word(word)),
            }
        }
        if self.ending.is_none() && self.shutdown.as_mut().poll(context).is_ready() {
            self.ending = Some(Ending::Shutdown);
        }
    }
}
