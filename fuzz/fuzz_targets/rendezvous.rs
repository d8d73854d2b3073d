//! Reads bytes as a Rendezvous message's fields, and as what a daemon sends.

#![no_main]

use baton_rendezvous::*;
use bytes::{Bytes, BytesMut};

const MARK: [u8; 4] = [0x99, 0x55, 0xee, 0xaa];

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((&choice, data)) = data.split_first() else { return };
    let framed = [&(data.len() as u32 + 8).to_be_bytes(), &MARK, data].concat();
    check_message(framed.clone().into());

    let mut stream = beginning()[..usize::from(choice % 6)].concat();
    stream.extend(if choice & 8 == 0 { &framed } else { data });
    let piece = usize::from(choice >> 4) + 1;
    assert_eq!(events(&stream, piece), events(&stream, stream.len().max(1)));
});

fn check_message(bytes: Bytes) {
    // Bytes are compared, not values, because NaN differs from itself.
    match Message::decode(&bytes).map(|message| message.encode()) {
        Ok(Ok(written)) => {
            assert_eq!(Message::decode(&written.clone().into()).unwrap().encode(), Ok(written));
        }
        Ok(Err(error)) => assert!([FormatError::Nul, FormatError::LongName].contains(&error)),
        Err(_) => {}
    }
}

/// What a daemon sends up to the start of a session.
fn beginning() -> [Vec<u8>; 5] {
    let record = |first, length: usize| [vec![0, 0, 0, first], vec![0; length - 4]].concat();
    let packet = |subject| {
        let host = Message::default().with("ipaddr", Value::Address([127, 0, 0, 1].into()));
        let subject = Value::Subject(Subject::new(subject).unwrap());
        Message::default().with("sub", subject).with("data", Value::Message(host)).encode().unwrap()
    };
    let (host, welcome) = (packet("RVD.INITRESP"), packet("_RV.INFO.SYSTEM.RVD.CONNECTED"));
    [record(0, 12), record(2, 64), record(1, 64), host, welcome]
}

fn events(stream: &[u8], piece: usize) -> Result<Vec<Event>, Failure> {
    let (mut client, mut input) = (Client::new(Login::default()), BytesMut::new());
    let mut events = Vec::new();
    for piece in stream.chunks(piece) {
        input.extend_from_slice(piece);
        while let Some(event) = client.next_event(&mut input)? {
            if let Event::Message(publication) = &event {
                check_message(publication.data.clone());
            }
            events.push(event);
        }
    }
    Ok(events)
}
