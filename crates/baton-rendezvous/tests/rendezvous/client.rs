use baton_rendezvous::*;
use bytes::{Bytes, BytesMut};

use crate::{observed, subject};

const GREETING: [&str; 3] = ["version", "offer", "agreement"];

fn new_client() -> Client {
    let (user, service) = ("baton".to_owned(), "7500".to_owned());
    Client::new(Login { user, service, network: ";239.1.1.1".to_owned(), nonce: 0xabc })
}

fn feed(client: &mut Client, bytes: &[u8], piece: usize) -> Result<Vec<Event>, Failure> {
    let (mut input, mut events) = (BytesMut::new(), Vec::new());
    for piece in bytes.chunks(piece) {
        input.extend_from_slice(piece);
        while let Some(event) = client.next_event(&mut input)? {
            events.push(event);
        }
        assert!(input.len() < 2048);
    }
    Ok(events)
}

fn hear(client: &mut Client, bytes: &[u8]) -> Vec<Event> {
    feed(client, bytes, 1 << 16).unwrap()
}

fn greeting_and(names: &[&str]) -> Vec<u8> {
    GREETING.iter().chain(names).flat_map(|name| observed(name)).collect()
}

fn connected() -> Client {
    let mut client = new_client();
    assert_eq!(hear(&mut client, &greeting_and(&["host", "welcome"])), [Event::Connected]);
    client.listen(&subject("a.>")).unwrap();
    client.output().clear();
    client
}

fn packets(mut bytes: Bytes) -> Vec<Message> {
    let next = || {
        let length = u32::from_be_bytes(*bytes.first_chunk()?);
        Some(Message::decode(&bytes.split_to(length as usize)).unwrap())
    };
    std::iter::from_fn(next).collect()
}

fn publication(on: &str, text: &str) -> Publication {
    Publication::new(subject(on), None, &Message::default().with("x", text.into())).unwrap()
}

fn packet(on: &str, data: Value) -> Vec<u8> {
    let envelope = Message::default().with("sub", Value::Subject(subject(on)));
    envelope.with("mtype", "A".into()).with("data", data).encode().unwrap()
}

#[test]
fn a_session_begins_however_the_bytes_are_cut() {
    for piece in [1, 5, 1000] {
        let mut client = new_client();
        let events = feed(&mut client, &greeting_and(&["host", "welcome"]), piece);
        assert_eq!(events, Ok(vec![Event::Connected]));
        let mut sent = client.output().split().freeze();
        assert_eq!(sent.split_to(12), observed("version"));
        assert_eq!(sent.split_to(64), [&[0, 0, 0, 3], &observed("offer")[4..]].concat());
        let sent = packets(sent);
        let text = |index: usize, name| sent[index].get(name).and_then(Value::as_str);
        assert_eq!((text(0, "network"), text(0, "session")), (Some(";239.1.1.1"), None));
        assert_eq!(text(1, "control"), Some("_INBOX.7F000001.0000000000000ABC.1"));
        let inbox = Value::Subject(subject("_INBOX.7F000001.0000000000000ABC.>"));
        assert_eq!((text(2, "mtype"), sent[2].get("sub")), (Some("L"), Some(&inbox)));
    }
}

#[test]
fn a_refusal_and_a_stranger_are_explained() {
    let refused = feed(&mut new_client(), &greeting_and(&["refusal"]), 9).unwrap_err();
    assert!(refused.to_string().ends_with("error 5: the service is in use on another network"));
    for bytes in [b"SSH-2.0-OpenSSH_9.2\r\n".to_vec(), greeting_and(&["echo"])] {
        assert!(matches!(feed(&mut new_client(), &bytes, 9), Err(Failure::Protocol(_))));
    }
    assert!(matches!(feed(&mut connected(), b"no packet", 9), Err(Failure::Protocol(_))));
}

#[test]
fn a_subject_is_listened_to_and_cancelled_once() {
    let mut client = connected();
    for act in [Client::listen, Client::listen, Client::cancel, Client::cancel] {
        act(&mut client, &subject("b.*")).unwrap();
    }
    let sent = packets(client.output().split().freeze());
    let types: Vec<_> = sent.iter().map(|it| it.get("mtype").unwrap().as_str()).collect();
    assert_eq!(types, [Some("L"), Some("C")]);
}

#[test]
fn an_echo_is_dropped_and_its_twin_is_not() {
    let mut client = connected();
    client.publish(&publication("a.b", "y")).unwrap();
    assert_eq!(client.output().split(), observed("echo"));
    let events = hear(&mut client, &["request", "echo", "echo"].map(observed).concat());
    let [Event::Message(request), Event::Message(twin)] = &events[..] else { panic!("{events:?}") };
    assert!(request.reply.as_ref().unwrap().starts_with("_INBOX.7F000001."));
    assert_eq!(*twin, publication("a.b", "y"));
}

#[test]
fn a_receipt_ends_the_wait_for_echoes_before_it() {
    let mut client = connected();
    client.publish(&publication("a.b", "y")).unwrap();
    client.output().clear();
    assert_eq!(client.ask_receipt(), Ok(1));
    let receipt = client.output().split();
    client.publish(&publication("a.c", "later")).unwrap();
    let later = client.output().split();
    let events = hear(&mut client, &[&receipt[..], &observed("echo"), &later].concat());
    assert_eq!(events, [Event::Receipt(1), Event::Message(publication("a.b", "y"))]);
    assert_eq!(hear(&mut connected(), &receipt), [], "it was never asked for");
}

#[test]
fn a_reply_names_its_inbox_and_bare_data_gets_a_field() {
    let mut client = connected();
    let inbox = client.reply_inbox(0).unwrap();
    let events = hear(&mut client, &packet(inbox.as_str(), "bare".into()));
    let [Event::Reply(0, reply)] = &events[..] else { panic!("{events:?}") };
    assert_eq!(reply.message(), Ok(Message::default().with("_data_", "bare".into())));
}

#[test]
fn errors_are_advisories_and_news_is_not() {
    let mut client = connected();
    assert_eq!(hear(&mut client, &observed("listen_start")), []);
    let fields = Message::default().with("ADV_CLASS", "ERROR".into()).with("lost", Value::U32(3));
    for (class, name, trouble) in [
        ("ERROR", "DATALOSS.INBOUND.BCAST", Trouble::DataLoss),
        ("ERROR", "CLIENT.SLOWCONSUMER", Trouble::SlowConsumer),
        ("WARN", "CLIENT.FASTPRODUCER", Trouble::Other),
    ] {
        let bytes = packet(&format!("_RV.{class}.SYSTEM.{name}"), Value::Message(fields.clone()));
        let events = hear(&mut client, &bytes);
        let [Event::Advisory(it)] = &events[..] else { panic!("{events:?}") };
        assert_eq!((it.trouble, it.to_string()), (trouble, format!("{name} (lost=3)")));
    }
}

#[test]
fn the_connection_outlives_long_broken_and_empty_packets() {
    let resized = |length: usize, filler| {
        let mut bytes = observed("echo");
        bytes[..4].copy_from_slice(&(length as u32).to_be_bytes());
        bytes.resize(length, filler);
        bytes
    };
    let (long, broken) = (resized(MAX_MESSAGE_BYTES + 2000, 0), resized(60, 9));
    let bytes = [long, broken.clone(), resized(8, 0), observed("echo")].concat();
    let on = || Some(subject("a.b"));
    let expected = [
        Event::Unreadable { subject: on(), packet: None, error: FormatError::TooLong },
        Event::Unreadable {
            subject: on(),
            packet: Some(broken.into()),
            error: FormatError::Length,
        },
        Event::Message(publication("a.b", "y")),
    ];
    assert_eq!(hear(&mut connected(), &bytes), expected);
}
