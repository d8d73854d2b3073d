//! Where the hub leaves a connection's effects.

use std::task::{Context, Waker};

use baton_engine::Effect;
use parking_lot::Mutex;

#[derive(Default)]
pub struct Mail {
    pub effects: Vec<Effect>,
    /// The stores have caught up, so a paused connection may read again.
    pub resume: bool,
    /// The process is about to end.
    pub exit: bool,
}

#[derive(Default)]
pub struct Mailbox(Mutex<(Mail, Option<Waker>)>);

impl Mailbox {
    /// Adds to the mail. The caller wakes the connection, once it has let go of its own locks.
    #[must_use]
    pub fn post(&self, add: impl FnOnce(&mut Mail)) -> Option<Waker> {
        let (mail, waker) = &mut *self.0.lock();
        add(mail);
        waker.take()
    }

    /// Swaps the mail for the empty `into`, and says whether there was any. If not, the task is
    /// woken when there is.
    pub fn collect(&self, into: &mut Mail, context: &Context<'_>) -> bool {
        let (mail, waker) = &mut *self.0.lock();
        let any = !mail.effects.is_empty() || mail.resume || mail.exit;
        if any {
            std::mem::swap(mail, into);
        } else if waker.is_none() {
            *waker = Some(context.waker().clone());
        }
        any
    }
}
