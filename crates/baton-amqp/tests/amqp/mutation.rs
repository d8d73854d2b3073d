//! Damaged input never panics. The fuzz targets do the same at length.

use baton_amqp::*;
use fastrand::Rng;

use crate::support::*;

fn mutate(rng: &mut Rng, bytes: &mut Vec<u8>) {
    for _ in 0..rng.u8(1..4) {
        let at = rng.usize(..bytes.len());
        match rng.u8(..8) {
            0 => drop(bytes.remove(at)),
            1 => bytes.insert(at, rng.u8(..)),
            2 | 3 => bytes[at] = rng.choice([0x00, 0x40, 0x45, 0xc0, 0xd1, 0xf0, 0xff]).unwrap(),
            _ => bytes[at] ^= 1 << rng.u8(..8),
        }
    }
}

fn random_frame(rng: &mut Rng) -> Vec<u8> {
    let (handle, small) = (rng.u32(..2), rng.u32(..4));
    let body = match rng.u8(..24) {
        0 => return [framed(0, &End::default(), &[]), framed(0, &begin(small), &[])].concat(),
        1 | 2 => {
            let attach = if handle == 0 { producer(0) } else { consumer(1) };
            let detach = Detach { handle, ..Detach::default() };
            return [framed(0, &detach, &[]), framed(0, &attach, &[])].concat();
        }
        3..10 => {
            let (drain, echo) = (rng.bool(), rng.bool());
            Performative::Flow(Flow {
                drain,
                echo,
                incoming_window: rng.u32(..30),
                ..credit(handle, small, 3)
            })
        }
        10..14 => Performative::Disposition(accepting(small, rng.u32(..))),
        _ => Performative::Transfer(Transfer {
            more: rng.bool(),
            aborted: small == 0,
            ..transfer(0, 0)
        }),
    };
    framed(0, &body, b"payload")
}

fn answer(server: &mut Connection, event: Event) {
    match event {
        Event::AttachRequested { link, attach, .. } => {
            let _ = server.accept(link, attach.answer());
            let _ = server.set_credit(link, 100);
        }
        Event::Flow { link, limit, drain } => {
            let _ = server.send(link, Outgoing::unsettled(0), &[&[0; 1200]], true);
            let _ = if drain { server.finish_drain(link, limit) } else { server.abort(link) };
        }
        Event::Transfer(transfer) => {
            server.dispose(transfer.link, transfer.delivery_id, DeliveryState::ACCEPTED, true);
        }
        Event::Detached { link, closed, .. } => server.detach(link, closed, None),
        _ => {}
    }
}

#[test]
fn damaged_conversations_leave_our_output_well_formed() {
    let mut events = 0;
    for seed in 0..2000 {
        let rng = &mut Rng::with_seed(seed);
        let mut bytes = [framed(0, &producer(0), &[]), framed(0, &consumer(1), &[])].concat();
        (0..20).for_each(|_| bytes.extend(random_frame(rng)));
        mutate(rng, &mut bytes);
        let open = Open { max_frame_size: 512, ..Open::new("peer") };
        let mut server = Endpoint::begun(Config::default(), open, begin(5));
        for chunk in bytes.chunks(rng.usize(1..100)) {
            server.input.extend_from_slice(chunk);
            while let Ok(Some(event)) = server.connection.poll_event(&mut server.input, START) {
                answer(&mut server, event);
                events += 1;
            }
        }
        assert!(server.written().iter().all(|frame| frame.size <= 512), "seed {seed}");
    }
    assert!(events > 10_000, "only {events} events: the damage stops conversations too early");
}

#[test]
fn damaged_messages_that_decode_also_scan_and_splice() {
    let original = encoded(&Message { body: Body::Value(nested_lists(3)), ..full_message() });
    for seed in 0..20_000 {
        let mut bytes = original.clone();
        mutate(&mut Rng::with_seed(seed), &mut bytes);
        let _ = (Control::decode(&bytes), scan(&bytes, false));
        let scanned = scan(&bytes, true).is_ok();
        let spliced = splice(&bytes, &[("size", 1.into())], true).is_ok();
        let decoded = Message::decode(&bytes.into()).is_ok();
        assert!(decoded <= scanned && scanned <= spliced, "seed {seed}");
    }
}
