//! What is still to arrive of a long message.

use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;

use crate::Result;
use crate::handle::LinkHandle;
use crate::state::{Inflow, Rest};

/// Reading it, or dropping it, lets the broker send more.
pub struct Remainder {
    link: Arc<LinkHandle>,
    rest: Rest,
}

impl Remainder {
    pub fn new(link: &Arc<LinkHandle>, rest: Rest) -> Box<Self> {
        Box::new(Self { link: link.clone(), rest })
    }

    pub fn inflow(&self) -> Inflow {
        self.rest.0.clone()
    }

    /// The next bytes, or `None` after the last.
    pub fn poll(&self, context: &mut Context<'_>) -> Poll<Result<Option<Bytes>>> {
        let budget = ready!(tokio::task::coop::poll_proceed(context));
        let next = ready!(self.rest.poll(context.waker()));
        budget.made_progress();
        self.link.owner.lock().adjust_credit(self.link.key);
        Poll::Ready(next)
    }
}

impl Drop for Remainder {
    fn drop(&mut self) {
        self.rest.abandon();
        self.link.owner.lock().adjust_credit(self.link.key);
    }
}
