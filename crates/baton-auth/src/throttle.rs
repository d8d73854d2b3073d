//! Slows the guessing of passwords.
//!
//! An attempt waits *before* it is checked, since a guesser would not stay for a late refusal. It
//! passes three lanes: that of its address and user together, its address's, and its user's. A lane
//! that has seen too many failures admits one attempt at a time, some while after the last failure.
//!
//! Two rules keep other people's failures from shutting a good user out. Where a user has logged in
//! before, only the first lane applies. And where a user has not failed, an attempt waits out the
//! user's delay, but does not queue behind the guesses from elsewhere.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::mem;
use std::net::{IpAddr, Ipv6Addr};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, sleep_until};

const FREE_FAILURES: u32 = 5;
const FIRST_DELAY: Duration = Duration::from_millis(125);
const MAX_DELAY: Duration = Duration::from_secs(2);
const FORGET_AFTER: Duration = Duration::from_secs(600);
/// How many attempts a lane checks at once while it is not slowed.
const WIDTH: u32 = 4;
/// The most lanes that are kept for their failures alone, and the size of a generation of logins.
const REMEMBERED: usize = 2048;

#[derive(Default)]
pub struct Throttle {
    hasher: RandomState,
    memory: Mutex<Memory>,
}

#[derive(Default)]
struct Memory {
    lanes: HashMap<u64, Arc<Lane>>,
    sweep_at: usize,
    /// The pairs of address and user that have logged in: the newer generation, then the older.
    trusted: [HashSet<u64>; 2],
}

struct Lane {
    /// Keeps the order of arrival while the first in line finds out how much room it needs.
    entrance: tokio::sync::Mutex<()>,
    room: Arc<Semaphore>,
    /// How many failures, and when the last was.
    record: Mutex<(u32, Instant)>,
}

/// Leave to check one attempt. Unless it is excused it counts as a failure, also if the client
/// hangs up before the answer.
pub struct Turn {
    pub began: Instant,
    lanes: Vec<Arc<Lane>>,
    _room: Vec<OwnedSemaphorePermit>,
}

impl Throttle {
    /// `user` is empty if the client named none.
    pub async fn turn(&self, address: IpAddr, user: &str) -> Turn {
        let [pair_key, address_key, user_key] = self.keys(address, user);
        let lane = |key| self.memory.lock().lane(key);
        let pair = lane(pair_key);
        let mut room = vec![pair.enter().await];
        let mut lanes = Vec::new();
        if !self.is_trusted(address, user) {
            let by_address = lane(address_key);
            room.push(by_address.enter().await);
            lanes.push(by_address);
            if !user.is_empty() {
                let by_user = lane(user_key);
                if pair.failures() > 0 {
                    room.push(by_user.enter().await);
                } else if let Some(opening) = by_user.opens_at() {
                    sleep_until(opening).await;
                }
                lanes.push(by_user);
            }
        }
        lanes.push(pair);
        Turn { began: Instant::now(), lanes, _room: room }
    }

    /// Notes a login. It clears no failures, or one good account would cover for any guessing.
    pub fn trust(&self, address: IpAddr, user: &str) {
        let key = self.hasher.hash_one((origin(address), user));
        let [newer, older] = &mut self.memory.lock().trusted;
        if newer.insert(key) && newer.len() >= REMEMBERED {
            *older = mem::take(newer);
        }
    }

    fn is_trusted(&self, address: IpAddr, user: &str) -> bool {
        let key = self.hasher.hash_one((origin(address), user));
        self.memory.lock().trusted.iter().any(|generation| generation.contains(&key))
    }

    fn keys(&self, address: IpAddr, user: &str) -> [u64; 3] {
        let network = origin(address);
        // A directory ignores case, spacing and more, so one user has many spellings.
        let prepared = stringprep::saslprep(user).unwrap_or(user.into());
        let user = prepared.to_lowercase().replace(char::is_whitespace, "");
        [(Some(network), Some(&user)), (Some(network), None), (None, Some(&user))]
            .map(|key| self.hasher.hash_one(key))
    }
}

/// What limits count a client under. One IPv6 host may have a whole network of addresses.
pub fn origin(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}

impl Memory {
    fn lane(&mut self, key: u64) -> Arc<Lane> {
        if self.lanes.len() >= self.sweep_at {
            self.sweep();
        }
        Arc::clone(self.lanes.entry(key).or_insert_with(|| Arc::new(Lane::new())))
    }

    /// Keeps the lanes in use, and those with the most failures: single failures under many names
    /// must not wipe out the record of a sustained attack.
    fn sweep(&mut self) {
        let idle = self.lanes.iter().filter(|(_, lane)| Arc::strong_count(lane) == 1);
        let mut idle: Vec<(u32, u64)> = idle.map(|(key, lane)| (lane.failures(), *key)).collect();
        idle.sort_unstable();
        let clean = idle.partition_point(|(failures, _)| *failures == 0);
        for (_, key) in &idle[..clean.max(idle.len().saturating_sub(REMEMBERED))] {
            self.lanes.remove(key);
        }
        self.sweep_at = 2 * self.lanes.len() + 16;
    }
}

impl Lane {
    fn new() -> Self {
        Self {
            entrance: tokio::sync::Mutex::new(()),
            room: Arc::new(Semaphore::new(WIDTH as usize)),
            record: Mutex::new((0, Instant::now())),
        }
    }

    async fn enter(&self) -> OwnedSemaphorePermit {
        let take = async |count| {
            let taken = Arc::clone(&self.room).acquire_many_owned(count).await;
            taken.expect("a lane is never closed")
        };
        let _first_in_line = self.entrance.lock().await;
        let mut room = take(1).await;
        if self.opens_at().is_some() {
            room.merge(take(WIDTH - 1).await);
        }
        if let Some(opening) = self.opens_at() {
            sleep_until(opening).await;
        }
        room
    }

    fn failures(&self) -> u32 {
        remembered(*self.record.lock())
    }

    /// `None` unless the lane is slowed.
    fn opens_at(&self) -> Option<Instant> {
        let record = *self.record.lock();
        let doublings = remembered(record).checked_sub(FREE_FAILURES)?;
        Some(record.1 + FIRST_DELAY.saturating_mul(2u32.saturating_pow(doublings)).min(MAX_DELAY))
    }

    fn fail(&self) {
        let mut record = self.record.lock();
        *record = (remembered(*record).saturating_add(1), Instant::now());
    }
}

fn remembered((failures, last): (u32, Instant)) -> u32 {
    if last.elapsed() < FORGET_AFTER { failures } else { 0 }
}

impl Turn {
    pub fn excuse(mut self) {
        self.lanes.clear();
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.lanes.iter().for_each(|lane| lane.fail());
    }
}

#[cfg(test)]
mod tests {
    use tokio::task::JoinSet;
    use tokio::time::sleep;

    use super::*;

    const CHECK: Duration = Duration::from_millis(10);

    fn host(number: u32) -> IpAddr {
        IpAddr::V4(number.into())
    }

    async fn fail(throttle: &Throttle, address: IpAddr, user: &str) -> Duration {
        let asked = Instant::now();
        throttle.turn(address, user).await.began - asked
    }

    async fn log_in(throttle: &Throttle, address: IpAddr, user: &str) -> Duration {
        let asked = Instant::now();
        throttle.turn(address, user).await.excuse();
        throttle.trust(address, user);
        asked.elapsed()
    }

    /// Starts 200 guesses at once, and lets them run for 20 seconds.
    async fn attack(throttle: &Arc<Throttle>, guess: fn(u32) -> (IpAddr, String)) -> JoinSet<()> {
        let mut guesses = JoinSet::new();
        for (address, user) in (0..200).map(guess) {
            let throttle = Arc::clone(throttle);
            guesses.spawn(async move {
                let _turn = throttle.turn(address, &user).await;
                sleep(CHECK).await;
            });
        }
        sleep(Duration::from_secs(20)).await;
        guesses
    }

    fn checked(guesses: &mut JoinSet<()>) -> usize {
        std::iter::from_fn(|| guesses.try_join_next()).count()
    }

    #[tokio::test(start_paused = true)]
    async fn the_delay_doubles_to_a_limit_and_is_forgotten() {
        let throttle = Throttle::default();
        let mut waits = Vec::new();
        for _ in 0..11 {
            waits.push(fail(&throttle, host(1), "ann").await.as_millis());
        }
        assert_eq!(waits, [0, 0, 0, 0, 0, 125, 250, 500, 1000, 2000, 2000]);
        sleep(FORGET_AFTER).await;
        for _ in 0..FREE_FAILURES {
            assert_eq!(fail(&throttle, host(1), "ann").await, Duration::ZERO);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn parallel_guesses_gain_next_to_nothing() {
        let one_user = |_| (host(1), "ann".to_owned());
        let many_users = |number| (host(1), format!("user{number}"));
        let one_network = |number: u32| {
            (Ipv6Addr::from_bits(1 << 127 | u128::from(number)).into(), format!("user{number}"))
        };
        for guess in [one_user, many_users, one_network] {
            let count = checked(&mut attack(&Arc::default(), guess).await);
            assert!((15..=20).contains(&count), "{count}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn many_addresses_and_spellings_share_one_users_lane() {
        let guess = |number| (host(number % 5), format!("Ann{}", " ".repeat(number as usize)));
        let throttle = Arc::default();
        let count = checked(&mut attack(&throttle, guess).await);
        assert!(count <= 5 * WIDTH as usize + 15, "{count}");
        assert!(fail(&throttle, host(99), "\u{ff41}nn").await > Duration::ZERO);
    }

    #[tokio::test(start_paused = true)]
    async fn an_attack_on_a_user_does_not_shut_that_user_out() {
        let throttle = Arc::default();
        log_in(&throttle, host(100), "ann").await;
        let _going_on = attack(&throttle, |number| (host(number % 20), "ann".to_owned())).await;
        assert_eq!(log_in(&throttle, host(100), "ann").await, Duration::ZERO);
        assert!(log_in(&throttle, host(101), "ann").await <= MAX_DELAY);
        assert_eq!(log_in(&throttle, host(102), "bob").await, Duration::ZERO);
    }

    #[tokio::test(start_paused = true)]
    async fn a_neighbour_with_a_stale_password_does_not_shut_a_user_out() {
        let throttle = Arc::default();
        let _going_on = attack(&throttle, |_| (host(1), "stale".to_owned())).await;
        assert!(log_in(&throttle, host(1), "ann").await <= 2 * MAX_DELAY);
        assert_eq!(log_in(&throttle, host(1), "ann").await, Duration::ZERO);
    }

    #[tokio::test(start_paused = true)]
    async fn a_good_account_does_not_cover_for_guesses() {
        let throttle = Throttle::default();
        for number in 0..10 {
            log_in(&throttle, host(1), "mallory").await;
            fail(&throttle, host(1), &format!("user{number}")).await;
        }
        assert_eq!(fail(&throttle, host(1), "ann").await, MAX_DELAY);
    }

    #[tokio::test(start_paused = true)]
    async fn memory_is_bounded_and_keeps_the_worst() {
        let throttle = Throttle::default();
        for _ in 0..10 {
            fail(&throttle, host(0), "ann").await;
        }
        for number in 1..3 * REMEMBERED as u32 {
            fail(&throttle, host(number), &number.to_string()).await;
            throttle.trust(host(number), "bob");
        }
        assert_eq!(fail(&throttle, host(0), "ann").await, MAX_DELAY);
        let memory = throttle.memory.lock();
        assert!(memory.lanes.len() < 3 * REMEMBERED);
        assert!(memory.trusted.iter().all(|generation| generation.len() <= REMEMBERED));
    }
}
