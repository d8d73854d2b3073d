use baton_amqp::*;

use crate::support::*;

fn settled_cookies(server: &mut Endpoint, first: u32, last: u32) -> (Vec<u64>, u64) {
    let [Event::SentUpdated(update)] = &server.hear(&accepting(first, last))[..] else { panic!() };
    (update.deliveries.iter().map(|delivery| delivery.cookie).collect(), update.unmatched)
}

fn send_unsettled(server: &mut Endpoint, link: LinkId, cookies: std::ops::Range<u64>) {
    for cookie in cookies {
        assert!(server.send(link, Outgoing::unsettled(cookie), &[b"m"], true).unwrap().complete);
    }
}

#[test]
fn p08_a_drain_gives_back_unused_credit() {
    let (mut client, mut server, receiver, link) =
        receiving_pair(Config::default(), Config::default());
    for (available, limit) in [(3, 10), (0, 20)] {
        client.drain(receiver, 10).unwrap();
        assert_eq!(server.hear_from(&mut client), [Event::Flow { link, limit, drain: true }]);
        send_unsettled(&mut server, link, 0..available);
        server.finish_drain(link, limit).unwrap();
        let mut events = client.feed(server.output()).unwrap();
        assert_eq!(events.pop(), Some(Event::Drained { link: receiver }));
        assert_eq!(transfers(events).len() as u64, available);
        let Some(Performative::Flow(flow)) = server.said().pop() else { panic!() };
        assert_eq!(
            (flow.delivery_count, flow.link_credit, flow.drain),
            (Some(limit), Some(0), true)
        );
    }
    client.set_credit(receiver, 1).unwrap();
    assert_eq!(server.hear_from(&mut client), [Event::Flow { link, limit: 21, drain: false }]);
    send_unsettled(&mut server, link, 3..4);
    assert_eq!(transfers(client.hear_from(&mut server)).len(), 1);

    client.drain(receiver, 0).unwrap();
    server.hear_from(&mut client);
    assert_eq!(client.hear_from(&mut server), [Event::Drained { link: receiver }]);
}

#[test]
fn p09_ranges_wrap_and_cost_only_what_is_outstanding() {
    let config = Config { initial_delivery_id: u32::MAX - 2, ..Config::default() };
    let mut server = Endpoint::begun(config, Open::new("peer"), begin(100));
    let link = server.accepted(&consumer(0));
    send_unsettled(&mut server, link, 0..7);
    assert_eq!(settled_cookies(&mut server, 4_294_967_294, 1), (vec![1, 2, 3, 4], 0));
    assert_eq!(settled_cookies(&mut server, 0, 1), (vec![], 2));
    assert_eq!(settled_cookies(&mut server, 0, u32::MAX), (vec![5, 6, 0], (1 << 32) - 3));
}

#[test]
fn p15_a_large_message_follows_the_frame_size_and_the_window() {
    let narrow = Config { max_frame_size: 4096, incoming_window: 10, ..Config::default() };
    let wrapping = Config { initial_transfer_id: u32::MAX - 100, ..Config::default() };
    let (mut client, mut server, receiver, link) = receiving_pair(narrow, wrapping);
    client.set_credit(receiver, 2).unwrap();
    server.hear_from(&mut client);
    let mut message = vec![0; 10 << 20];
    fastrand::Rng::with_seed(15).fill(&mut message);

    let mut sent =
        server.send(link, Outgoing::unsettled(1), &[&message[..9], &message[9..]], true).unwrap();
    let (mut offset, mut received) = (sent.taken, Vec::new());
    loop {
        // The client would fail on any frame over its 4096 bytes.
        let frames = transfers(client.hear_from(&mut server));
        frames.iter().for_each(|frame| received.extend_from_slice(&frame.payload));
        assert_eq!(frames.last().unwrap().more, !sent.complete);
        if sent.complete {
            break;
        }
        assert_eq!(frames.len(), 10);
        assert_eq!(
            server.send_more(link, &[&message[offset..]], true),
            Err(CallError::WindowClosed)
        );
        assert!(matches!(server.hear_from(&mut client)[..], [Event::WindowOpened { .. }]));
        sent = server.send_more(link, &[&message[offset..]], true).unwrap();
        offset += sent.taken;
    }
    assert!(received == message);
    assert_eq!((server.credit(link), client.credit(receiver)), (1, 1));
}

#[test]
fn payloads_of_every_length_around_the_frame_size_arrive_whole() {
    let open = Open { max_frame_size: 512, ..Open::new("peer") };
    let mut server = Endpoint::begun(Config::default(), open, begin(u32::MAX));
    let link = server.accepted(&consumer(0));
    let bytes: Vec<u8> = (0..1100).map(|index| index as u8).collect();
    for len in 0..bytes.len() {
        let (head, tail) = bytes[..len].split_at(len / 3);
        let state = (len % 2 == 0).then_some(DeliveryState::ACCEPTED);
        let (delivery, at_once) = (Outgoing { cookie: 0, settled: true, state }, len % 5 != 0);
        let sent = server.send(link, delivery, &[head, &[], tail], at_once).unwrap();
        assert_eq!((sent.taken, sent.complete), (len, at_once));
        assert!(at_once || server.send_more(link, &[], true).unwrap().complete);

        let frames = server.written();
        for (index, frame) in frames.iter().enumerate() {
            let Performative::Transfer(transfer) = &frame.body else { panic!() };
            assert!(frame.size <= 512 && transfer.more == (index + 1 < frames.len()));
        }
        assert!(frames.iter().flat_map(|frame| &frame.payload).eq(&bytes[..len]));
    }
}

#[test]
fn credit_is_counted_but_never_negative_or_enforced() {
    let mut server = Endpoint::ready();
    let link = server.accepted(&consumer(0));
    server.hear(&credit(0, 0, 5));
    send_unsettled(&mut server, link, 0..3);
    assert_eq!(server.hear(&credit(0, 0, 1)), [Event::Flow { link, limit: 1, drain: false }]);
    assert_eq!(server.credit(link), 0);
    send_unsettled(&mut server, link, 3..5);
    server.hear(&credit(0, 5, u32::MAX));
    assert_eq!(server.credit(link), i32::MAX as u32);
}

#[test]
fn an_abort_waits_for_the_window() {
    let mut server = Endpoint::begun(Config::default(), Open::new("peer"), begin(1));
    let link = server.accepted(&consumer(0));
    server.send(link, Outgoing::unsettled(1), &[b"part"], false).unwrap();
    assert!(matches!(
        server.send(link, Outgoing::settled(2), &[], true),
        Err(CallError::WrongState(_))
    ));
    server.abort(link).unwrap();
    assert_eq!(server.send(link, Outgoing::settled(2), &[], true), Err(CallError::WindowClosed));
    assert_eq!(server.said().len(), 1);
    assert_eq!(server.hear(&window(0, 1)), [], "the frame in flight fills that window");

    assert!(matches!(server.hear(&window(1, 2))[..], [Event::WindowOpened { .. }]));
    assert!(matches!(server.said()[..], [Performative::Transfer(Transfer { aborted: true, .. })]));
    assert_eq!(server.send(link, Outgoing::settled(2), &[], true).unwrap().delivery_id, 1);
    assert_eq!(settled_cookies(&mut server, 0, 1), (vec![], 2));
}

#[test]
fn a_link_keeps_its_deliveries_until_both_ends_have_detached() {
    let mut server = Endpoint::ready();
    let (going, staying) = (server.accepted(&consumer(0)), server.accepted(&consumer(1)));
    send_unsettled(&mut server, going, 0..2);
    send_unsettled(&mut server, staying, 2..3);
    server.detach(going, true, None);
    assert_eq!(settled_cookies(&mut server, 0, 0), (vec![0], 0));
    server.hear(&Detach { handle: 0, closed: true, error: None });
    assert_eq!(settled_cookies(&mut server, 1, 2), (vec![2], 1));
}

#[test]
fn one_unsettled_delivery_does_not_pin_later_ones() {
    let mut server = Endpoint::ready();
    let link = server.accepted(&consumer(0));
    send_unsettled(&mut server, link, 0..1);
    server.take_output();
    let state_size = |server: &Endpoint| format!("{:?}", server.connection).len();
    let before = state_size(&server);
    for id in 1..5000 {
        send_unsettled(&mut server, link, 1..2);
        assert_eq!(settled_cookies(&mut server, id, id), (vec![1], 0));
        server.take_output();
    }
    assert!(state_size(&server) < before + 100);
    assert_eq!(settled_cookies(&mut server, 0, 0), (vec![0], 0));
}

#[test]
fn output_can_be_written_a_little_at_a_time() {
    let (mut client, mut server, receiver, link) =
        receiving_pair(Config::default(), Config::default());
    client.set_credit(receiver, 50).unwrap();
    let mut wire = Vec::new();
    for cookie in 0..50 {
        send_unsettled(&mut server, link, cookie..cookie + 1);
        wire.extend_from_slice(&server.output()[..17]);
        server.advance_output(17);
    }
    wire.extend(server.take_output());
    let tags = transfers(client.feed(&wire).unwrap()).into_iter().map(|frame| frame.tag.to_u64());
    assert!(tags.eq((0..50).map(Some)));
}
