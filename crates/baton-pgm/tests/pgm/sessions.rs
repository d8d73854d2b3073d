use std::time::Duration;

use baton_pgm::*;
use bytes::Bytes;
use fastrand::Rng;

use crate::network::{Faults, Network, RECEIVER, SENDER, SESSION};

const BAD: Faults = Faults { shared_loss: 0.05, loss: 0.15, duplication: 0.1, jitter_ms: 30 };

fn messages(lengths: impl IntoIterator<Item = usize>) -> Vec<Bytes> {
    let message = |(number, length)| {
        let mut bytes = vec![0; length];
        Rng::with_seed(number as u64).fill(&mut bytes);
        Bytes::from(bytes)
    };
    lengths.into_iter().enumerate().map(message).collect()
}

fn whole(messages: &[Bytes]) -> Vec<Option<Bytes>> {
    messages.iter().cloned().map(Some).collect()
}

fn network(sender: SenderConfig, faults: Faults, hosts: usize) -> Network {
    let mut network = Network::new(sender, faults, 7);
    network.join(hosts, RECEIVER);
    network
}

fn encoded(body: Body<'_>) -> Vec<u8> {
    let mut datagram = Vec::new();
    Packet { session: SESSION.id, port: SESSION.port, body }.encode(&mut datagram);
    datagram
}

#[test]
fn every_message_arrives_once_and_in_order_through_loss_reordering_and_duplication() {
    let sent = messages([0, 1, 1447, 1448, 1449, 2856, 2857, 9000].repeat(8));
    for seed in 0..20 {
        let mut network = Network::new(SENDER, BAD, seed);
        network.join(2, RECEIVER);
        network.join(1, ReceiverConfig { max_packets: 16, ..RECEIVER });
        network.publish(&sent);
        network.settle();
        for host in &network.hosts {
            assert!(host.story(SENDER.first) == whole(&sent), "seed {seed}");
        }
    }
}

#[test]
fn what_a_small_window_cannot_repair_is_reported_where_it_is_missing() {
    let sent = messages([8, 4000, 300].repeat(40));
    let limits = [(Duration::from_millis(50), usize::MAX), (Duration::MAX, 20_000)];
    for (seed, (window_time, window_bytes)) in (0..20).zip(limits.into_iter().cycle()) {
        let config = SenderConfig { window_time, window_bytes, ..SENDER };
        let mut network = Network::new(config, BAD, seed);
        network.join(1, RECEIVER);
        network.publish(&sent);
        network.settle();
        let story = network.hosts[0].story(SENDER.first);
        assert!(story.contains(&None) && story.iter().flatten().count() > 10, "seed {seed}");
        let (mut next, mut was_told) = (0, false);
        for told in story {
            if let Some(message) = &told {
                let at = sent.iter().position(|it| it == message).unwrap();
                assert!(at >= next && (at > next) == was_told, "seed {seed}");
                next = at + 1;
            }
            was_told = told.is_none();
        }
        assert_eq!(next < sent.len(), was_told, "seed {seed}");
    }
}

#[test]
fn a_heartbeat_reveals_a_lost_tail() {
    let (mut network, sent) = (network(SENDER, Faults::default(), 1), messages([10]));
    network.run(3000);
    network.faults.loss = 1.0;
    network.publish(&sent);
    network.run(1);
    network.faults.loss = 0.0;
    network.run(50);
    assert_eq!(network.hosts[0].story(SENDER.first), whole(&sent));
    assert_eq!(network.sender.take_counts().repairs, 1);
}

#[test]
fn one_nak_speaks_for_most_receivers_and_one_repair_serves_all() {
    let mut network = network(SENDER, Faults::default(), 20);
    for message in messages([10; 20]) {
        network.faults.shared_loss = 1.0;
        network.publish(&[message]);
        network.run(1);
        network.faults.shared_loss = 0.0;
        network.settle();
    }
    let counts = network.sender.take_counts();
    assert_eq!(counts.repairs, 20);
    assert!(counts.naks < 20 * 5, "{counts:?}");
}

#[test]
fn three_lossy_receivers_cost_little_more_than_one() {
    let traffic = |hosts| {
        let mut network = network(SENDER, Faults { loss: 0.05, ..Faults::default() }, hosts);
        network.publish(&messages([1000; 2000]));
        network.settle();
        network.sender.take_counts().bytes as f64
    };
    assert!((1.03..1.15).contains(&(traffic(3) / traffic(1))));
}

#[test]
fn repairs_and_data_together_keep_to_the_rate_and_use_it() {
    let mut network = network(SENDER, BAD, 3);
    network.publish(&messages([1000; 1000]));
    let (counts, allowed) = (network.sender.take_counts(), network.now.as_micros() as u64);
    assert!(counts.repairs > 100);
    assert!((allowed - 2000..allowed + 7000).contains(&counts.bytes), "{counts:?} of {allowed}");
}

#[test]
fn a_flood_of_naks_leaves_new_data_a_share() {
    let mut network = network(SENDER, Faults::default(), 0);
    network.publish(&messages([1000; 63]));
    network.run(100);
    network.sender.take_counts();
    network.publish(&messages([1000; 100]));
    let sequences = (SENDER.first..).take(MAX_REQUESTED).map(|it| it as u32).collect();
    let nak = Body::Nak(Request { sequences, source: SESSION.source, group: SESSION.group });
    for _ in 0..400 {
        (0..5).for_each(|_| network.sender.receive(&encoded(nak.clone()), network.now).unwrap());
        network.run(1);
    }
    assert_eq!(network.sender.take_counts().originals, 100);
}

#[test]
fn a_late_receiver_begins_where_it_is_told_and_hears_of_what_is_gone() {
    let config = SenderConfig { window_time: Duration::from_secs(1), ..SENDER };
    let (mut network, sent) = (network(config, Faults::default(), 0), messages([3000; 6]));
    network.publish(&sent[..2]);
    network.run(2000);
    network.publish(&sent[2..4]);
    let first = network.sender.next_sequence();
    network.publish(&sent[4..]);
    network.run(100);
    network.join(1, RECEIVER);
    network.join(1, ReceiverConfig { first, ..RECEIVER });
    network.settle();
    assert_eq!(network.hosts[0].story(SENDER.first), [vec![None], whole(&sent[2..])].concat());
    assert_eq!(network.hosts[1].story(first), whole(&sent[4..]));
}

#[test]
fn a_new_session_is_not_taken_for_the_old_whose_silence_is_told_once() {
    let (mut network, sent) = (network(SENDER, Faults::default(), 0), messages([10; 4]));
    network.join(1, ReceiverConfig { patience: Duration::from_secs(2), ..RECEIVER });
    network.publish(&sent[..1]);
    network.run(5000);
    assert_eq!(network.hosts[0].events.len(), 1);
    let session = Session { id: 9, ..SESSION };
    network.sender = Sender::new(SenderConfig { session, ..SENDER });
    network.join(1, ReceiverConfig { session, ..RECEIVER });
    network.publish(&sent[1..]);
    network.run(9000);
    assert_eq!(network.hosts[0].events[1..], [Event::Silence]);
    assert_eq!(network.hosts[1].story(SENDER.first), whole(&sent[1..]));
}

#[test]
fn the_longest_message_arrives_and_a_sender_refuses_what_it_has_no_room_for() {
    let (mut network, sent) = (network(SENDER, BAD, 1), messages([MAX_MESSAGE_BYTES]));
    assert_eq!(network.sender.push(vec![0; MAX_MESSAGE_BYTES + 1].into()), Err(Refused::TooLong));
    network.publish(&sent);
    assert_eq!(network.sender.push(Bytes::new()), Err(Refused::Full));
    network.settle();
    assert!(network.hosts[0].story(SENDER.first) == whole(&sent));
}

#[test]
fn a_receiver_stays_bounded_whatever_arrives() {
    for seed in 0..40 {
        let (mut random, mut next) = (Rng::with_seed(seed), RECEIVER.first);
        let mut receiver =
            Receiver::new(ReceiverConfig { max_packets: 50, ..RECEIVER }, Duration::ZERO);
        for now in (0..300).map(Duration::from_millis) {
            let mut number = || match random.u8(..50) {
                0 => random.u32(..),
                _ => (next as u32).wrapping_add_signed(random.i32(-60..70)),
            };
            let (sequence, trail, first) = (number(), number(), number());
            let fragment = Fragment { first, offset: 4 * random.u32(..2), length: 8 };
            let fragment = random.bool().then_some(fragment);
            let body = match random.u8(..4) {
                0 => Body::Spm(Spm { number: 0, trail, lead: sequence, path: SESSION.source }),
                _ => {
                    Body::Data(Data { is_repair: false, sequence, trail, fragment, bytes: b"1234" })
                }
            };
            receiver.receive(&encoded(body), now).unwrap();
            while let Some(Event::Lost(sequences) | Event::Message { sequences, .. }) =
                receiver.event(now)
            {
                assert_eq!(std::mem::replace(&mut next, sequences.end), sequences.start);
            }
            while receiver.transmit(&mut Vec::new(), now) {}
            assert!(receiver.load().0 <= 50 && receiver.deadline() > now, "seed {seed}");
        }
    }
}
