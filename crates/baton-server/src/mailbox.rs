//! Where the hub leaves a connection's effects.

use std::sync::{Arc, OnceLock, Weak};
use std::task::{Context, Waker};

use baton_engine::Effect;
use parking_lot::Mutex;

/// Mail of more effects than this is left to the connection's own task.
const LIGHT_MAIL: usize = 16;

#[derive(Default)]
pub struct Mail {
    pub effects: Vec<Effect>,
    /// The stores have caught up, so a paused connection may read again.
    pub resume: bool,
    pub dismissal: Option<Dismissal>,
}

/// Why an engine has nothing more to say to any connection.
#[derive(Clone, Copy)]
pub enum Dismissal {
    Exiting,
    NoLongerActive,
}

/// A connection whose work another thread can do.
pub trait Addressee: Send + Sync {
    /// Does what the connection's task would if woken. `false` if the task must finish that.
    fn stand_in(&self, context: &mut Context<'_>) -> bool;
}

#[derive(Default)]
pub struct Mailbox {
    state: Mutex<(Mail, Option<Waker>)>,
    pub addressee: OnceLock<Weak<dyn Addressee>>,
}

/// A sleeping connection that has mail. Use it only after letting go of every lock.
#[must_use]
pub struct Knock {
    waker: Waker,
    addressee: Option<Arc<dyn Addressee>>,
}

impl Knock {
    pub fn wake(self) {
        self.waker.wake();
    }

    /// Sends light mail from this thread, which is quicker than waking another to do it.
    pub fn deliver_here(self) {
        let mut context = Context::from_waker(&self.waker);
        if !self.addressee.is_some_and(|addressee| addressee.stand_in(&mut context)) {
            self.waker.wake();
        }
    }
}

impl Mailbox {
    pub fn post(&self, add: impl FnOnce(&mut Mail)) -> Option<Knock> {
        let (mail, waker) = &mut *self.state.lock();
        add(mail);
        let addressee =
            || self.addressee.get().filter(|_| mail.effects.len() <= LIGHT_MAIL)?.upgrade();
        waker.take().map(|waker| Knock { waker, addressee: addressee() })
    }

    /// Swaps the mail for the empty `into`, and says whether there was any. If not, the task is
    /// woken when there is.
    pub fn collect(&self, into: &mut Mail, context: &Context<'_>) -> bool {
        let (mail, waker) = &mut *self.state.lock();
        let any = !mail.effects.is_empty() || mail.resume || mail.dismissal.is_some();
        if any {
            std::mem::swap(mail, into);
        } else if !waker.as_ref().is_some_and(|it| it.will_wake(context.waker())) {
            *waker = Some(context.waker().clone());
        }
        any
    }
}
