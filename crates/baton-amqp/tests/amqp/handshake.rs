use std::time::Duration;

use baton_amqp::frame::{self, AMQP_HEADER, HEARTBEAT, Layer, SASL_HEADER};
use baton_amqp::*;

use crate::support::*;

fn sasl_server(required: bool) -> Endpoint {
    let offer = SaslOffer { mechanisms: vec!["PLAIN".into()], required };
    Endpoint::new(Connection::server(Config::default(), offer, START))
}

/// A client and a server that owes its verdict on the client's init.
fn awaiting_verdict() -> (Endpoint, Endpoint) {
    let mut client = Endpoint::new(Connection::client(Config::default(), true, START));
    let mut server = sasl_server(true);
    assert_eq!(server.hear_from(&mut client), []);
    assert_eq!(client.hear_from(&mut server), [Event::SaslMechanisms(vec!["PLAIN".into()])]);
    let init = SaslInit::plain("ann", &"token".repeat(1000));
    client.sasl_init(init.clone()).unwrap();
    assert_eq!(server.hear_from(&mut client), [Event::SaslInit(init)]);
    (client, server)
}

fn timed_server(peer_idle_millis: Option<u32>, idle: IdleTimeout) -> Endpoint {
    let mut server = Endpoint::server(Config::default());
    server.feed(&AMQP_HEADER).unwrap();
    server.hear(&Open { idle_time_out: peer_idle_millis, ..Open::new("peer") });
    server.open(Open::new("server"), idle, START).unwrap();
    server
}

#[test]
fn sasl_with_a_challenge_leads_to_open_and_close() {
    let (mut client, mut server) = awaiting_verdict();
    assert!(client.open(Open::new("early"), IdleTimeout::NONE, START).is_err());
    assert!(client.sasl_outcome(SaslCode::Ok, None).is_err());
    server.sasl_challenge("c".into()).unwrap();
    assert_eq!(client.hear_from(&mut server), [Event::SaslChallenge("c".into())]);
    client.sasl_response("r".into()).unwrap();
    assert_eq!(server.hear_from(&mut client), [Event::SaslResponse("r".into())]);
    server.sasl_outcome(SaslCode::Ok, None).unwrap();
    assert!(matches!(client.hear_from(&mut server)[..], [Event::SaslOutcome(_)]));

    client.open(Open::new("client"), IdleTimeout::NONE, START).unwrap();
    assert!(matches!(server.hear_from(&mut client)[..], [Event::Opened(_)]));
    server.open(Open::new("server"), IdleTimeout::NONE, START).unwrap();
    assert!(matches!(client.hear_from(&mut server)[..], [Event::Opened(_)]));

    client.close(None);
    assert_eq!(server.hear_from(&mut client), [Event::Closed { error: None }]);
    assert!(!server.is_finished() && !client.is_finished());
    server.close(None);
    assert_eq!(client.hear_from(&mut server), [Event::Closed { error: None }]);
    assert!(server.is_finished() && client.is_finished());
    assert_eq!(server.next_deadline(), None);
}

#[test]
fn failed_authentication_finishes_both_ends() {
    let (mut client, mut server) = awaiting_verdict();
    server.sasl_outcome(SaslCode::Auth, None).unwrap();
    let outcome = SaslOutcome { code: SaslCode::Auth, additional_data: None };
    assert_eq!(client.hear_from(&mut server), [Event::SaslOutcome(outcome)]);
    assert!(server.is_finished() && client.is_finished());
    assert_eq!(server.feed(&AMQP_HEADER), Ok(vec![]));
}

#[test]
fn a_close_during_a_login_gives_no_verdict_on_it() {
    let (mut client, mut server) = awaiting_verdict();
    server.close(None);
    assert_eq!(client.hear_from(&mut server), []);
    assert!(server.is_finished());
}

#[test]
fn pipelined_input_waits_for_each_decision() {
    let mut bytes = SASL_HEADER.to_vec();
    frame::write(&mut bytes, Layer::Sasl, 0, &SaslInit::anonymous(), &[]);
    bytes.extend(AMQP_HEADER);
    bytes.extend(framed(0, &Open::new("peer"), &[]));
    bytes.extend(framed(0, &begin(1), &[]));
    bytes.extend(framed(0, &producer(0), &[]));

    let mut server = sasl_server(true);
    assert!(matches!(server.feed(&bytes).unwrap()[..], [Event::SaslInit(_)]));
    server.sasl_outcome(SaslCode::Ok, None).unwrap();
    assert!(matches!(server.feed(&[]).unwrap()[..], [Event::Opened(_)]));
    server.open(Open::new("server"), IdleTimeout::NONE, START).unwrap();
    assert!(matches!(server.feed(&[]).unwrap()[..], [Event::AttachRequested { .. }]));
}

#[test]
fn a_wrong_header_is_answered_with_ours() {
    for (mut server, header, answer) in [
        (sasl_server(true), AMQP_HEADER, SASL_HEADER),
        (sasl_server(false), *b"GET / HT", SASL_HEADER),
        (Endpoint::server(Config::default()), SASL_HEADER, AMQP_HEADER),
        (Endpoint::server(Config::default()), *b"AMQP\0\0\x09\x01", AMQP_HEADER),
    ] {
        assert!(server.feed(&header).is_err());
        assert_eq!(server.take_output(), answer);
        assert!(server.is_finished());
    }
    let mut optional = sasl_server(false);
    assert_eq!(optional.feed(&AMQP_HEADER), Ok(vec![]));
    assert_eq!(optional.take_output(), AMQP_HEADER);
}

#[test]
fn sasl_cannot_be_bypassed() {
    let mut out_of_turn = Vec::new();
    let outcome = SaslOutcome { code: SaslCode::Ok, additional_data: None };
    frame::write(&mut out_of_turn, Layer::Sasl, 0, &outcome, &[]);
    for bytes in [framed(0, &Open::new("peer"), &[]), out_of_turn, AMQP_HEADER.to_vec()] {
        let mut server = sasl_server(true);
        assert!(server.feed(&[&SASL_HEADER[..], &bytes].concat()).is_err());
        assert!(server.is_finished());
    }
}

#[test]
fn a_refused_connection_gets_an_open_and_then_the_cause() {
    let mut server = Endpoint::server(Config::default());
    server.feed(&AMQP_HEADER).unwrap();
    server.hear(&Open::new("peer"));
    let error = Some(Error::new(condition::UNAUTHORIZED_ACCESS, "no"));
    server.close(error.clone());
    let [Performative::Open(open), Performative::Close(close)] = &server.said()[..] else {
        panic!()
    };
    assert!(open.properties.get("amqp:connection-establishment-failed").is_some());
    assert_eq!(close.error, error);
    assert!(server.is_finished());
}

#[test]
fn heartbeats_go_at_half_the_peers_timeout_unless_there_is_traffic() {
    let mut server = timed_server(Some(10_000), IdleTimeout::NONE);
    server.take_output();
    assert_eq!(server.next_deadline(), Some(seconds(5)));
    server.handle_timeout(seconds(4)).unwrap();
    assert_eq!(server.output_len(), 0);
    server.handle_timeout(seconds(5)).unwrap();
    server.handle_timeout(seconds(10)).unwrap();
    assert_eq!(server.take_output(), HEARTBEAT);

    server.now = seconds(12);
    server.hear(&begin(1));
    server.take_output();
    assert_eq!(server.next_deadline(), Some(seconds(17)));

    let floor = Some(Duration::from_millis(50));
    assert_eq!(timed_server(Some(1), IdleTimeout::NONE).next_deadline(), floor);
    assert_eq!(timed_server(Some(0), IdleTimeout::NONE).next_deadline(), None);
}

#[test]
fn silence_counts_only_while_we_read() {
    let mut server = timed_server(None, IdleTimeout::after(seconds(30)));
    assert!(
        matches!(&server.said()[..], [Performative::Open(o)] if o.idle_time_out == Some(15_000))
    );
    server.now = seconds(20);
    server.feed(&HEARTBEAT[..3]).unwrap();
    server.now = seconds(25);
    server.feed(&[]).unwrap();
    assert_eq!(server.next_deadline(), Some(seconds(50)));

    server.set_reading(false, seconds(40));
    server.handle_timeout(seconds(100)).unwrap();
    server.set_reading(true, seconds(100));
    server.set_reading(true, seconds(120));
    server.handle_timeout(seconds(129)).unwrap();
    let error = server.handle_timeout(seconds(130)).unwrap_err();
    assert!(error.description.contains("idle timeout of 30s"), "{error}");
    assert!(matches!(server.said()[..], [Performative::Close(Close { error: Some(_) })]));
}

#[test]
fn a_handshake_that_drags_on_is_cut_off() {
    let mut server = sasl_server(true);
    server.now = seconds(29);
    server.feed(b"AMQ").unwrap();
    assert_eq!(server.next_deadline(), Some(seconds(30)));
    assert!(server.handle_timeout(seconds(30)).unwrap_err().description.contains("handshake"));
    assert!(server.is_finished());
}
