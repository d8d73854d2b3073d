//! Waiting for a message.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::time::{Sleep, sleep};

use crate::handle::LinkHandle;
use crate::stream;
use crate::{Delivery, Result};

/// How long a get waits for a message. A [`Duration`] converts to one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    /// Only asks whether the queue has a message now.
    No,
    /// Waits at most this long.
    For(Duration),
    /// Waits until a message comes, so the get never gives `None`.
    Forever,
}

impl From<Duration> for Wait {
    fn from(time: Duration) -> Self {
        Self::For(time)
    }
}

/// A get that has its place in a consumer's line. Dropping it gives the place up.
pub(crate) struct Get {
    link: Arc<LinkHandle>,
    /// Absent once the get has ended.
    id: Option<u64>,
    has_expired: bool,
    /// First the wait itself; after that, how long to go without a connection.
    timer: Option<Pin<Box<Sleep>>>,
}

impl Get {
    /// Asks for a message now. With `bound_to`, the get fails if that connection is lost.
    pub fn begin(link: &Arc<LinkHandle>, wait: Wait, bound_to: Option<u64>) -> Result<Self> {
        let has_expired = matches!(wait, Wait::No | Wait::For(Duration::ZERO));
        let timer = match wait {
            Wait::For(time) if !has_expired => Some(Box::pin(sleep(time))),
            _ => None,
        };
        let id = link.owner.lock().begin_get(link.key, bound_to, has_expired)?;
        Ok(Self { link: link.clone(), id: Some(id), has_expired, timer })
    }

    /// Takes a prefetched message, or else begins a get and waits for it.
    pub async fn run(
        link: &Arc<LinkHandle>,
        wait: Wait,
        bound_to: Option<u64>,
    ) -> Result<Option<Delivery>> {
        match Self::run_for_front(link, wait, bound_to).await {
            Ok(Some(front)) if front.remainder.is_some() => {
                Box::pin(stream::gather(front)).await.map(Some)
            }
            whole => whole,
        }
    }

    /// [`run`](Self::run), which on a streaming consumer does not wait for a long message's end.
    pub async fn run_for_front(
        link: &Arc<LinkHandle>,
        wait: Wait,
        bound_to: Option<u64>,
    ) -> Result<Option<Delivery>> {
        // A loop over prefetched messages must still let the connection's task run.
        tokio::task::coop::consume_budget().await;
        let prefetched = link.owner.lock().take_prefetched(link.key, bound_to.is_some());
        match prefetched {
            Some(arrival) => Ok(Some(Delivery::new(link, arrival))),
            None => Self::begin(link, wait, bound_to)?.await,
        }
    }

    /// Ends the wait. A message that is already on its way is still returned.
    pub fn expire(&mut self) {
        (self.has_expired, self.timer) = (true, None);
        if let Some(id) = self.id {
            self.link.owner.lock().expire_get(self.link.key, id);
        }
    }

    fn timer_has_fired(&mut self, context: &mut Context<'_>) -> bool {
        self.timer.as_mut().is_some_and(|timer| timer.as_mut().poll(context).is_ready())
    }
}

impl Future for Get {
    type Output = Result<Option<Delivery>>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let this = &mut *self;
        let id = this.id.expect("a get is not polled after it has ended");
        if !this.has_expired && this.timer_has_fired(context) {
            this.expire();
        }
        let mut state = this.link.owner.lock();
        if let Poll::Ready(result) = state.poll_get(this.link.key, id, context.waker()) {
            this.id = None;
            return Poll::Ready(Ok(result?.map(|arrival| Delivery::new(&this.link, arrival))));
        }
        // Only the broker can say that the queue is empty, but it is not waited for without end.
        if this.has_expired && !state.is_connected() {
            let grace = this.link.owner.settings.connect_timeout;
            let timer = this.timer.get_or_insert_with(|| Box::pin(sleep(grace)));
            if timer.as_mut().poll(context).is_ready() {
                state.cancel_get(this.link.key, id);
                this.id = None;
                return Poll::Ready(Err(state.last_loss()));
            }
        }
        Poll::Pending
    }
}

impl Drop for Get {
    fn drop(&mut self) {
        if let Some(id) = self.id {
            self.link.owner.lock().cancel_get(self.link.key, id);
        }
    }
}
