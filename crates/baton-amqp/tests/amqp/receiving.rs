use baton_amqp::*;

use crate::support::*;

fn with_credit(server: &mut Endpoint, handle: u32, credit: u32) -> LinkId {
    let link = server.accepted(&producer(handle));
    server.set_credit(link, credit).unwrap();
    server.take_output();
    link
}

#[test]
fn interleaved_deliveries_stream_with_their_details_carried_over() {
    let mut server = Endpoint::ready();
    let (a, b) = (with_credit(&mut server, 0, 1), with_credit(&mut server, 1, 1));
    let state = Some(DeliveryState::Transactional { txn_id: 5.into(), outcome: None });
    let bytes = [
        framed(0, &Transfer { more: true, state: state.clone(), ..transfer(0, 7) }, b"a1"),
        framed(0, &Transfer { more: true, ..transfer(1, 8) }, b"b1"),
        framed(0, &Transfer { handle: 0, ..Transfer::default() }, b"a2"),
        framed(0, &Transfer { handle: 1, more: true, aborted: true, ..Transfer::default() }, b"b2"),
    ];
    let frames: Vec<_> =
        bytes.concat().iter().flat_map(|byte| transfers(server.feed(&[*byte]).unwrap())).collect();
    let summary: Vec<_> = (frames.iter())
        .map(|t| (t.link, t.delivery_id, t.first, t.more, t.aborted, &t.payload[..]))
        .collect();
    assert_eq!(
        summary,
        [
            (a, 7, true, true, false, &b"a1"[..]),
            (b, 8, true, true, false, b"b1"),
            (a, 7, false, false, false, b"a2"),
            (b, 8, false, false, true, b""),
        ]
    );
    assert_eq!(frames[2].state, state);
    assert!(!server.dispose(b, 7, DeliveryState::ACCEPTED, true));
    assert!(!server.dispose(b, 8, DeliveryState::ACCEPTED, true));
    assert!(server.dispose(a, 7, DeliveryState::ACCEPTED, true));
}

#[test]
fn deliveries_in_flight_survive_lowered_credit_but_no_more() {
    let mut server = Endpoint::ready();
    let link = with_credit(&mut server, 0, 2);
    server.set_credit(link, 0).unwrap();
    server.hear(&transfer(0, 0));
    server.hear(&transfer(0, 1));
    assert_eq!(server.credit(link), 0);
    let error = server.feed(&framed(0, &transfer(0, 2), &[])).unwrap_err();
    assert_eq!(error.condition, condition::TRANSFER_LIMIT_EXCEEDED);
}

#[test]
fn p09_equal_outcomes_share_a_disposition_across_the_wrap() {
    let mut server = Endpoint::ready();
    let link = with_credit(&mut server, 0, 10);
    for id in [u32::MAX - 1, u32::MAX, 0, 1, 2] {
        server.hear(&transfer(0, id));
        let state = if id == 2 { DeliveryState::RELEASED } else { DeliveryState::ACCEPTED };
        assert!(server.dispose(link, id, state, true));
        assert!(server.output_len() > 0);
    }
    server.set_credit(link, 10).unwrap();
    let said = server.said();
    assert_eq!(said[0], Performative::Disposition(accepting(u32::MAX - 1, 1)));
    assert!(matches!(
        said[1..],
        [
            Performative::Disposition(Disposition { first: 2, last: None, .. }),
            Performative::Flow(_)
        ]
    ));
}

#[test]
fn p10_credit_counts_from_the_producers_initial_delivery_count() {
    let initial = 4_294_967_290;
    let config = Config { incoming_window: 16, ..Config::default() };
    let first_frame = Begin { next_outgoing_id: initial, ..begin(1) };
    let mut server = Endpoint::begun(config, Open::new("peer"), first_frame);
    let link = server.accepted(&Attach { initial_delivery_count: Some(initial), ..producer(0) });
    let (mut limit, mut window_end) = (initial, initial.wrapping_add(16));
    for count in (0..5000).map(|sent| initial.wrapping_add(sent)) {
        if server.credit(link) < 50 {
            server.set_credit(link, 100).unwrap();
        }
        for said in server.said() {
            let Performative::Flow(flow) = said else { panic!("{said:?}") };
            assert_eq!(flow.next_incoming_id, Some(count));
            window_end = count.wrapping_add(flow.incoming_window);
            if let Some(credit) = flow.link_credit {
                assert_eq!(flow.delivery_count, Some(count));
                limit = count.wrapping_add(credit);
            }
        }
        assert!(count != limit && count != window_end, "the producer is blocked at {count}");
        let frame = Transfer { settled: Some(true), ..transfer(0, count) };
        assert_eq!(transfers(server.hear(&frame))[0].delivery_id, count);
    }
}

#[test]
fn a_receiver_can_wait_for_the_sender_to_settle_first() {
    let (mut client, mut server, receiver, sender) =
        receiving_pair(Config::default(), Config::default());
    client.set_credit(receiver, 2).unwrap();
    server.hear_from(&mut client);
    for cookie in [70, 71] {
        server.send(sender, Outgoing::unsettled(cookie), &[b"m"], true).unwrap();
    }
    for transfer in transfers(client.hear_from(&mut server)) {
        assert!(client.dispose(receiver, transfer.delivery_id, DeliveryState::ACCEPTED, false));
    }
    let [Event::SentUpdated(update)] = &server.hear_from(&mut client)[..] else { panic!() };
    assert!(!update.settled);
    for delivery in &update.deliveries {
        assert!(server.settle_sent(delivery.link, delivery.id, DeliveryState::ACCEPTED));
    }
    let [Event::ReceivedUpdated(update)] = &client.hear_from(&mut server)[..] else { panic!() };
    assert!(update.settled && update.deliveries.len() == 2);
    assert!(!client.dispose(receiver, 0, None, true));
}

#[test]
fn a_drain_ends_with_the_last_frame_of_the_last_credit() {
    let mut server = Endpoint::ready();
    let link = server.accepted(&producer(0));
    server.drain(link, 1).unwrap();
    assert_eq!(server.hear(&Transfer { more: true, ..transfer(0, 0) }).len(), 1);
    assert_eq!(server.hear(&credit(0, 1, 0)), []);
    assert_eq!(server.hear(&transfer(0, 0))[1], Event::Drained { link });

    server.drain(link, 1).unwrap();
    assert_eq!(server.hear(&credit(0, 1, 0)), [], "a late answer does not end the next drain");
    assert_eq!(server.hear(&credit(0, 2, 0)), [Event::Drained { link }]);
}
