use baton_pgm::DecodeError::{Checksum, Malformed, TooLong, Truncated, Unsupported};
use baton_pgm::*;

use crate::network::SESSION;

fn packets() -> Vec<Packet<'static>> {
    let request = |count| Request {
        sequences: (0..count as u32).collect(),
        source: SESSION.source,
        group: "ff08::1".parse().unwrap(),
    };
    let data = Data { is_repair: false, sequence: 9, trail: 2, fragment: None, bytes: b"odd" };
    let fragment = Some(Fragment { first: 8, offset: 5, length: 8 });
    let bodies = [
        Body::Spm(Spm { number: 1, trail: 2, lead: 3, path: SESSION.source }),
        Body::Data(data),
        Body::Data(Data { is_repair: true, fragment, ..data }),
        Body::Nak(request(1)),
        Body::Nak(request(MAX_REQUESTED)),
        Body::Ncf(request(2)),
        Body::SpmRequest,
    ];
    bodies.map(|body| Packet { session: SESSION.id, port: SESSION.port, body }).into()
}

fn encoded(packet: &Packet<'_>) -> Vec<u8> {
    let mut datagram = Vec::new();
    packet.encode(&mut datagram);
    datagram
}

/// An SPM with these options. It needs no checksum.
fn spm_with(options: &[u8]) -> Result<(), DecodeError> {
    let mut datagram = encoded(&packets()[0]);
    datagram[5..8].copy_from_slice(&[1, 0, 0]);
    datagram.extend([0, 4, 0, 4 + options.len() as u8].iter().chain(options));
    Packet::decode(&datagram).map(drop)
}

#[test]
fn packets_read_back_and_no_cut_or_flipped_bit_passes() {
    for packet in packets() {
        let datagram = encoded(&packet);
        assert_eq!(Packet::decode(&datagram), Ok(packet));
        for bit in 0..8 * datagram.len() {
            let mut damaged = datagram.clone();
            damaged[bit / 8] ^= 1 << (bit % 8);
            assert_eq!(Packet::decode(&damaged), Err(Checksum));
            assert!(Packet::decode(&datagram[..bit / 8]).is_err());
        }
    }
}

#[test]
fn a_request_travels_with_its_ports_swapped() {
    assert_eq!(encoded(&packets()[0])[..4], [0x07, 0x08, 0x1d, 0x4c]);
    assert_eq!(encoded(&packets()[3])[..4], [0x1d, 0x4c, 0x07, 0x08]);
}

#[test]
fn options_are_limited_and_unknown_ones_are_passed_over_if_they_allow_it() {
    let unknown = |count: usize| [[0x0d, 4, 0, 0].repeat(count - 1), vec![0x8d, 4, 0, 0]].concat();
    assert_eq!(spm_with(&unknown(16)), Ok(()));
    assert_eq!(spm_with(&unknown(17)), Err(Malformed("more than 16 options")));
    assert!(matches!(spm_with(&[0x8d, 4, 2, 0]), Err(Unsupported(_))));
    assert!(matches!(spm_with(&[0x81, 4, 0, 0]), Err(Malformed(_))));
    for endless in [[0x0d, 0, 0, 0], [0x0d, 4, 0, 0], [0x8d, 200, 0, 0]] {
        assert_eq!(spm_with(&endless), Err(Truncated));
    }
}

#[test]
fn data_needs_a_checksum_and_must_lie_within_the_limits() {
    let mut unchecked = encoded(&packets()[1]);
    unchecked[6..8].fill(0);
    assert_eq!(Packet::decode(&unchecked), Err(Checksum));
    assert_eq!(Packet::decode(&[0; MAX_PACKET_BYTES + 1]), Err(TooLong));
    for (offset, length) in [(6, 8), (u32::MAX, 8), (0, MAX_MESSAGE_BYTES as u32 + 1)] {
        let mut packet = packets().remove(2);
        let Body::Data(data) = &mut packet.body else { panic!("it is data") };
        data.fragment = Some(Fragment { first: 8, offset, length });
        assert!(matches!(Packet::decode(&encoded(&packet)), Err(Malformed(_) | Unsupported(_))));
    }
}
