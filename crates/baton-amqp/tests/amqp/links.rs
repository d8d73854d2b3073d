use baton_amqp::*;

use crate::support::*;

fn closing(handle: u32) -> Detach {
    Detach { handle, closed: true, error: None }
}

fn small_frame_server() -> Endpoint {
    Endpoint::begun(Config::default(), Open { max_frame_size: 512, ..Open::new("peer") }, begin(9))
}

#[test]
fn a_refusal_is_an_attach_without_terminus_and_then_the_error() {
    let (mut client, mut server, session) = pair(Config::default(), Config::default());
    let link = client.attach(session, consumer(0)).unwrap();
    client.set_credit(link, 5).unwrap();
    let [Event::AttachRequested { link: refused, .. }, Event::Flow { limit: 5, .. }] =
        server.hear_from(&mut client)[..]
    else {
        panic!()
    };
    let error = Error::new(condition::NOT_FOUND, "no such queue");
    server.refuse(refused, error.clone());
    let events = client.hear_from(&mut server);
    assert!(matches!(&events[0], Event::Attached { attach, .. } if attach.is_refusal()));
    assert_eq!(
        events[1],
        Event::Detached { link, closed: true, error: Some(error), answer_owed: true }
    );
    client.detach(link, true, None);
    assert!(matches!(
        server.hear_from(&mut client)[..],
        [Event::Detached { answer_owed: false, .. }]
    ));
    assert_eq!((client.session_of(link), server.session_of(refused)), (None, None));
}

#[test]
fn a_flow_before_our_answer_is_kept_and_its_echo_waits() {
    let mut server = Endpoint::ready();
    let link = server.requested(&consumer(0));
    let events = server.hear(&Flow { echo: true, delivery_count: None, ..credit(0, 0, 7) });
    assert_eq!(events, [Event::Flow { link, limit: 7, drain: false }]);
    assert_eq!(server.said(), []);
    server.accept(link, consumer(0).answer()).unwrap();
    assert!(matches!(
        server.said()[..],
        [Performative::Attach(_), Performative::Flow(Flow { link_credit: Some(7), .. })]
    ));
    assert_eq!(server.credit(link), 7);

    server.hear(&Flow { echo: true, ..window(0, 5) });
    assert!(matches!(
        server.said()[..],
        [Performative::Flow(Flow { handle: None, echo: false, .. })]
    ));
}

#[test]
fn the_peer_may_reuse_a_handle_before_we_answer_its_detach() {
    let mut server = Endpoint::ready();
    let old = server.accepted(&producer(0));
    server.set_credit(old, 1).unwrap();
    server.hear(&transfer(0, 0));
    server.hear(&closing(0));
    let new = server.accepted(&producer(0));
    assert!(server.dispose(old, 0, DeliveryState::ACCEPTED, true));
    server.detach(old, true, None);
    assert!(matches!(
        server.said()[..],
        [Performative::Disposition(_), Performative::Detach(Detach { handle: 0, .. })]
    ));
    server.set_credit(new, 1).unwrap();
    assert_eq!(transfers(server.hear(&transfer(0, 1)))[0].link, new);

    let third = server.requested(&producer(5));
    server.take_output();
    server.accept(third, producer(5).answer()).unwrap();
    assert!(matches!(&server.said()[..], [Performative::Attach(attach)] if attach.handle == 0));
    assert!(old < new && new < third);
}

#[test]
fn frames_that_cross_our_detach_end_or_close_are_dropped() {
    let mut server = Endpoint::ready();
    let link = server.accepted(&producer(0));
    let session = server.session_of(link).unwrap();
    server.detach(link, true, None);
    assert_eq!(server.hear(&transfer(0, 0)), []);
    let txn_id = TxnId::from(7);
    let state = Some(DeliveryState::Transactional { txn_id, outcome: None });
    assert_eq!(
        server.hear(&Transfer { state, ..transfer(0, 1) }),
        [Event::TransferDropped { txn_id }]
    );
    assert_eq!(server.hear(&Flow { echo: true, ..credit(0, 1, 0) }), []);
    server.end(session, None);
    assert_eq!(server.hear(&producer(1)), []);
    assert_eq!(server.hear(&transfer(1, 1)), []);
    let ended = Event::SessionEnded { session, links: vec![link], error: None };
    assert_eq!(server.hear(&End::default()), [ended]);
    server.close(None);
    assert_eq!(server.hear(&begin(1)), []);
    assert!(matches!(
        server.said()[..],
        [Performative::Detach(_), Performative::End(_), Performative::Close(_)]
    ));
}

#[test]
fn a_link_can_be_detached_before_the_peer_answers() {
    let (mut client, mut server, session) = pair(Config::default(), Config::default());
    let link = client.attach(session, producer(0)).unwrap();
    client.detach(link, true, None);
    let [Event::AttachRequested { .. }, Event::Detached { link: theirs, .. }] =
        server.hear_from(&mut client)[..]
    else {
        panic!()
    };
    server.detach(theirs, true, None);
    let detached = Event::Detached { link, closed: true, error: None, answer_owed: false };
    assert_eq!(client.hear_from(&mut server), [detached]);
}

#[test]
fn an_end_gives_one_event_and_leaves_ids_harmless() {
    let mut server = Endpoint::ready();
    let links = vec![server.accepted(&producer(0)), server.requested(&consumer(1))];
    let session = server.session_of(links[0]).unwrap();
    let ended = Event::SessionEnded { session, links: links.clone(), error: None };
    assert_eq!(server.hear(&End::default()), [ended]);
    assert_eq!(server.said(), [Performative::End(End::default())]);

    server.hear(&begin(1));
    server.accepted(&producer(0));
    for link in links {
        let gone = Err(CallError::Gone);
        assert_eq!(server.accept(link, Attach::default()), gone);
        assert_eq!(server.set_credit(link, 1), gone);
        assert_eq!(server.finish_drain(link, 1), gone);
        assert_eq!(server.abort(link), gone);
        assert_eq!(server.send(link, Outgoing::settled(0), &[], true).map(drop), gone);
        assert!(!server.dispose(link, 0, None, true) && !server.settle_sent(link, 0, None));
        server.detach(link, true, None);
    }
    server.end(session, None);
    assert_eq!(server.attach(session, producer(0)), Err(CallError::Gone));
    assert_eq!(server.said(), []);
}

#[test]
fn errors_are_shortened_to_fit_the_peers_frames() {
    let long = Error::new(condition::NOT_FOUND, "é".repeat(2000)).with_info("reason-code", 2085);
    let mut server = small_frame_server();
    let link = server.accepted(&producer(0));
    server.set_credit(link, 1).unwrap();
    server.hear(&transfer(0, 0));
    server.dispose(link, 0, DeliveryState::from(Outcome::rejected(long.clone())), true);
    server.detach(link, true, Some(long.clone()));
    server.close(Some(Error::new("c".repeat(600), "x").with_info("large", "y".repeat(600))));

    let frames = server.written();
    assert!(frames.len() == 4 && frames.iter().all(|frame| frame.size <= 512));
    let Performative::Detach(Detach { error: Some(error), .. }) = &frames[2].body else { panic!() };
    assert_eq!(error.info, long.info);
    assert!(error.description.as_ref().unwrap().len() > 400);
}

#[test]
fn an_answer_that_does_not_fit_can_still_be_refused() {
    let mut server = small_frame_server();
    let attach = Attach::receiver("n".repeat(464), Source::new("Q".repeat(600)));
    let link = server.requested(&attach);
    assert!(matches!(server.accept(link, attach.answer()), Err(CallError::FrameTooLarge { .. })));
    server.refuse(link, Error::new(condition::FRAME_SIZE_TOO_SMALL, "too large"));
    assert!(matches!(server.said()[..], [Performative::Attach(_), Performative::Detach(_)]));
}

#[test]
fn we_keep_to_the_peers_limits() {
    let strict = Config { channel_max: 0, handle_max: 0, ..Config::default() };
    let (mut client, _, session) = pair(Config::default(), strict);
    assert_eq!(client.begin(), Err(CallError::LimitReached("channel-max")));
    client.attach(session, producer(0)).unwrap();
    assert_eq!(client.attach(session, producer(1)), Err(CallError::LimitReached("handle-max")));
}
