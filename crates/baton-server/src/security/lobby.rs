//! The connections that have not logged in. They are limited, yet cannot keep a newcomer out.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use baton_auth::origin;
use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};
use tokio::time::Instant;

/// Nobody is turned out sooner, or a crowd of good clients would turn each other out.
const GRACE: Duration = Duration::from_secs(1);
const WARNING_INTERVAL: Duration = Duration::from_secs(10);

pub struct Lobby {
    limit: usize,
    state: Mutex<State>,
    vacancy: Notify,
}

#[derive(Default)]
struct State {
    /// By origin, then in order of arrival. Dropping the sender turns one out.
    waiting: BTreeMap<IpAddr, BTreeMap<u64, (Instant, oneshot::Sender<()>)>>,
    count: usize,
    last: u64,
    warned_at: Option<Instant>,
}

/// A place in the lobby, until it is dropped.
pub struct Ticket {
    lobby: Arc<Lobby>,
    place: (IpAddr, u64),
    /// Completes if its holder is turned out.
    pub turned_out: oneshot::Receiver<()>,
}

impl State {
    fn remove(&mut self, (origin, number): (IpAddr, u64)) {
        let Some(places) = self.waiting.get_mut(&origin) else { return };
        self.count -= usize::from(places.remove(&number).is_some());
        if places.is_empty() {
            self.waiting.remove(&origin);
        }
    }

    /// Turns out the oldest of the busiest origin, or says when it may.
    fn make_room(&mut self, now: Instant) -> Result<(), Instant> {
        let oldest = self.waiting.iter().filter_map(|(origin, places)| {
            let (number, (since, _)) = places.first_key_value()?;
            Some((places.len(), std::cmp::Reverse(*number), *origin, *since))
        });
        let Some((count, number, origin, since)) = oldest.max() else { return Ok(()) };
        if now < since + GRACE {
            return Err(since + GRACE);
        }
        self.remove((origin, number.0));
        if self.warned_at.is_none_or(|then| now >= then + WARNING_INTERVAL) {
            self.warned_at = Some(now);
            tracing::warn!(
                name: "BTN0103",
                "too many connections have not logged in, {count} of them from {origin}; \
                 closing the oldest to make room"
            );
        }
        Ok(())
    }
}

impl Lobby {
    pub fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self { limit, state: Mutex::default(), vacancy: Notify::new() })
    }

    pub async fn enter(self: &Arc<Self>, address: IpAddr) -> Ticket {
        loop {
            match self.try_enter(origin(address), Instant::now()) {
                Ok(ticket) => return ticket,
                Err(later) => drop(tokio::time::timeout_at(later, self.vacancy.notified()).await),
            }
        }
    }

    fn try_enter(self: &Arc<Self>, origin: IpAddr, now: Instant) -> Result<Ticket, Instant> {
        let mut state = self.state.lock();
        if state.count >= self.limit {
            state.make_room(now)?;
        }
        let ((sender, turned_out), number) = (oneshot::channel(), state.last + 1);
        (state.count, state.last) = (state.count + 1, number);
        state.waiting.entry(origin).or_default().insert(number, (now, sender));
        Ok(Ticket { lobby: self.clone(), place: (origin, number), turned_out })
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.lobby.state.lock().remove(self.place);
        self.lobby.vacancy.notify_one();
    }
}

#[cfg(test)]
mod tests {
    use tokio::sync::oneshot::error::TryRecvError;

    use super::*;

    #[test]
    fn the_oldest_of_the_busiest_origin_makes_room_once_it_has_had_its_time() {
        let (lobby, start) = (Lobby::new(3), Instant::now());
        let enter = |address: &str, at| lobby.try_enter(origin(address.parse().unwrap()), at);
        let mut tickets = ["10.0.0.1", "fd00::1", "fd00::2"].map(|it| enter(it, start).unwrap());
        assert_eq!(enter("10.0.0.2", start).err(), Some(start + GRACE));
        let newcomer = enter("10.0.0.2", start + GRACE).unwrap();
        let out =
            tickets.each_mut().map(|it| it.turned_out.try_recv() == Err(TryRecvError::Closed));
        assert_eq!(out, [false, true, false]);
        drop((tickets, newcomer));
        let state = lobby.state.lock();
        assert_eq!((state.count, state.waiting.len()), (0, 0));
    }
}
