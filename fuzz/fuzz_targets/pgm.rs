//! Any datagrams, for the decoder, a receiver and a sender.

#![no_main]

use std::net::{IpAddr, Ipv4Addr};
use std::time::Duration;

use baton_pgm::*;
use libfuzzer_sys::fuzz_target;

const ADDRESS: IpAddr = IpAddr::V4(Ipv4Addr::UNSPECIFIED);
const SESSION: Session = Session { id: 0, port: 0, source: ADDRESS, group: ADDRESS };
const MAX_PACKETS: usize = 100;
const WINDOW: Duration = Duration::from_secs(1);

/// Gives a datagram our session, and the checksum that a fuzzer would never find.
fn mend(datagram: &mut [u8]) {
    if datagram.len() >= 16 {
        datagram[..4].fill(0);
        datagram[6..14].fill(0);
        let word = |pair: &[u8]| u64::from(pair[0]) << 8 | u64::from(*pair.get(1).unwrap_or(&0));
        let checksum = 0xffff - datagram.chunks(2).map(word).sum::<u64>() % 0xffff;
        datagram[6..8].copy_from_slice(&(checksum as u16).to_be_bytes());
    }
}

fn check_codec(datagram: &[u8]) {
    if let Ok(packet) = Packet::decode(datagram) {
        let mut again = Vec::new();
        packet.encode(&mut again);
        assert_eq!(Packet::decode(&again), Ok(packet));
    }
}

fuzz_target!(|input: &[u8]| {
    check_codec(input);
    let (session, first, mut now) = (SESSION, 1, Duration::ZERO);
    let mut receiver = Receiver::new(
        ReceiverConfig { session, first, max_packets: MAX_PACKETS, patience: WINDOW, seed: 0 },
        now,
    );
    let mut sender = Sender::new(SenderConfig {
        session,
        first,
        bytes_per_second: 1 << 20,
        window_time: WINDOW,
        window_bytes: 1 << 16,
    });
    sender.push(vec![0; 4000].into()).expect("it is empty");
    let (mut rest, mut next, mut output) = (input, first, Vec::new());
    // Each datagram follows a pause and its length.
    while let [pause, length, after @ ..] = rest {
        let (datagram, later) = after.split_at(after.len().min((*length).into()));
        (rest, now) = (later, now + Duration::from_millis((*pause).into()));
        let mut datagram = datagram.to_vec();
        mend(&mut datagram);
        check_codec(&datagram);
        assert_eq!(receiver.receive(&datagram, now), sender.receive(&datagram, now));
        while let Some(event) = receiver.event(now) {
            if let Event::Lost(sequences) | Event::Message { sequences, .. } = event {
                assert!(sequences.start == next && !sequences.is_empty());
                next = sequences.end;
            }
        }
        while receiver.transmit(&mut output, now) || sender.transmit(&mut output, now) {
            Packet::decode(&output).expect("what they send is well formed");
        }
        let (packets, unfinished_bytes) = receiver.load();
        assert!(packets <= MAX_PACKETS && unfinished_bytes <= MAX_MESSAGE_BYTES);
        assert!(receiver.deadline() > now && sender.deadline() > now);
    }
});
