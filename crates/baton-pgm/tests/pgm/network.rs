//! A sender and its receivers on a simulated network, with a simulated clock.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr};
use std::time::Duration;

use baton_pgm::{Event, Receiver, ReceiverConfig, Sender, SenderConfig, Session};
use bytes::Bytes;
use fastrand::Rng;

pub const SESSION: Session = Session {
    id: 0x0102_0304_0506_0708,
    port: 7500,
    source: IpAddr::V4(Ipv4Addr::new(192, 0, 2, 1)),
    group: IpAddr::V4(Ipv4Addr::new(239, 1, 2, 3)),
};

/// Its numbers soon wrap on the wire.
pub const SENDER: SenderConfig = SenderConfig {
    session: SESSION,
    first: (1 << 32) - 50,
    bytes_per_second: 1_000_000,
    window_time: Duration::from_secs(35),
    window_bytes: 64 << 20,
};

pub const RECEIVER: ReceiverConfig = ReceiverConfig {
    session: SESSION,
    first: SENDER.first,
    max_packets: 4096,
    patience: Duration::from_secs(60),
    seed: 0,
};

const TICK: Duration = Duration::from_millis(1);

#[derive(Clone, Copy, Default)]
pub struct Faults {
    /// The chances that a packet is lost to all receivers, lost on one's own line, or doubled.
    pub shared_loss: f64,
    pub loss: f64,
    pub duplication: f64,
    pub jitter_ms: u32,
}

pub struct Host {
    pub receiver: Receiver,
    pub events: Vec<Event>,
}

pub struct Network {
    pub now: Duration,
    pub faults: Faults,
    pub sender: Sender,
    pub hosts: Vec<Host>,
    pub random: Rng,
    /// By time of arrival, to a host or else to the sender.
    flying: BTreeMap<Duration, Vec<(Option<usize>, Bytes)>>,
}

impl Network {
    pub fn new(sender: SenderConfig, faults: Faults, seed: u64) -> Self {
        let (sender, random) = (Sender::new(sender), Rng::with_seed(seed));
        let (now, hosts, flying) = Default::default();
        Self { now, faults, sender, hosts, random, flying }
    }

    pub fn join(&mut self, count: usize, config: ReceiverConfig) {
        for _ in 0..count {
            let config = ReceiverConfig { seed: self.random.u64(..), ..config };
            self.hosts.push(Host { receiver: Receiver::new(config, self.now), events: Vec::new() });
        }
    }

    pub fn publish(&mut self, messages: &[Bytes]) {
        for message in messages {
            while !self.sender.has_room() {
                self.tick();
            }
            self.sender.push(message.clone()).unwrap();
        }
    }

    pub fn run(&mut self, millis: u32) {
        (0..millis).for_each(|_| self.tick());
    }

    /// Runs until every host has had a message or a loss for all that was published.
    pub fn settle(&mut self) {
        let (end, limit) = (self.sender.next_sequence(), self.now + Duration::from_secs(100));
        while !self.hosts.iter().all(|host| host.reached() == Some(end)) {
            assert!(self.now < limit, "a receiver is stuck");
            self.tick();
        }
    }

    fn carry(&mut self, to: Option<usize>, datagram: &[u8]) {
        for _ in 0..1 + usize::from(self.random.f64() < self.faults.duplication) {
            if self.random.f64() >= self.faults.loss {
                let at = self.now + TICK * self.random.u32(1..=1 + self.faults.jitter_ms);
                self.flying.entry(at).or_default().push((to, Bytes::copy_from_slice(datagram)));
            }
        }
    }

    fn tick(&mut self) {
        self.now += TICK;
        let (now, mut datagram) = (self.now, Vec::new());
        let mut is_woken: Vec<bool> =
            self.hosts.iter().map(|host| host.receiver.deadline() <= now).collect();
        for (to, datagram) in self.flying.remove(&now).unwrap_or_default() {
            match to {
                Some(host) => {
                    is_woken[host] = true;
                    // A test may have given it another session's.
                    let _ = self.hosts[host].receiver.receive(&datagram, now);
                }
                None => drop(self.sender.receive(&datagram, now)),
            }
        }
        while self.sender.deadline() <= now && self.sender.transmit(&mut datagram, now) {
            if self.random.f64() >= self.faults.shared_loss {
                (0..self.hosts.len()).for_each(|host| self.carry(Some(host), &datagram));
            }
        }
        for at in (0..is_woken.len()).filter(|at| is_woken[*at]) {
            let Host { receiver, events } = &mut self.hosts[at];
            events.extend(std::iter::from_fn(|| receiver.event(now)));
            while self.hosts[at].receiver.transmit(&mut datagram, now) {
                self.carry(None, &datagram);
            }
        }
    }
}

impl Host {
    fn reached(&self) -> Option<u64> {
        self.events.iter().rev().find_map(|event| match event {
            Event::Message { sequences, .. } | Event::Lost(sequences) => Some(sequences.end),
            Event::Silence => None,
        })
    }

    /// Its messages, with `None` for each loss. They must cover every number from `first`.
    pub fn story(&self, first: u64) -> Vec<Option<Bytes>> {
        let mut next = first;
        let told = self.events.iter().filter_map(|event| {
            let (sequences, bytes) = match event {
                Event::Message { sequences, bytes } => (sequences, Some(bytes.clone())),
                Event::Lost(sequences) => (sequences, None),
                Event::Silence => return None,
            };
            assert_eq!(std::mem::replace(&mut next, sequences.end), sequences.start);
            Some(bytes)
        });
        told.collect()
    }
}
