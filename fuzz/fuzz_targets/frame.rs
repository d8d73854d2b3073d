//! Feeds a server connection that agrees to everything and sends a little.

#![no_main]

use std::time::Duration;

use baton_amqp::frame::{self, AMQP_HEADER, Layer};
use baton_amqp::*;
use bytes::BytesMut;

const PEER_FRAME_SIZE: u32 = 512;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let [mode, piece_len, rest @ ..] = data else { return };
    let mut server = Server::new();
    let shortcut = mode & 3 != 0;
    if shortcut {
        server.feed(&handshake(mode & 2 != 0));
        let handshake_len = server.connection.output().len();
        server.connection.advance_output(handshake_len);
    }
    let wire = if shortcut && mode & 4 != 0 { with_envelopes(rest) } else { rest.to_vec() };
    for piece in wire.chunks(usize::from(*piece_len) + 1) {
        server.feed(piece);
    }
    if shortcut {
        check_frames(server.connection.output());
    }
});

/// An open and a begin, and perhaps a link each way and a coordinator link.
fn handshake(with_links: bool) -> Vec<u8> {
    let mut out = AMQP_HEADER.to_vec();
    let open =
        Open { max_frame_size: PEER_FRAME_SIZE, idle_time_out: Some(2000), ..Open::new("peer") };
    frame::write(&mut out, Layer::Amqp, 0, &open, &[]);
    frame::write(&mut out, Layer::Amqp, 0, &Begin { incoming_window: 4, ..Begin::default() }, &[]);
    let links = [
        Attach::sender("in", Target::new("Q")),
        Attach::receiver("out", Source::new("Q")),
        Attach::sender("control", Coordinator::local()),
    ];
    for (attach, handle) in links.into_iter().zip(0..).filter(|_| with_links) {
        frame::write(&mut out, Layer::Amqp, 0, &Attach { handle, ..attach }, &[]);
    }
    out
}

/// Turns records of kind, field count, length and fields into frames, so that mutations need not
/// keep several sizes in step.
fn with_envelopes(mut records: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    while let [kind, count, len, rest @ ..] = records {
        let (contents, later) = rest.split_at(usize::from(len % 128).min(rest.len()));
        let (mut count_found, mut fields_len) = (0, 0);
        while count_found < count % 16
            && let Ok(len) = skip_value(&contents[fields_len..])
        {
            (count_found, fields_len) = (count_found + 1, fields_len + len);
        }
        out.extend([0, 0, 0, 14 + contents.len() as u8, 2, 0, 0, kind >> 7]);
        out.extend([0x00, 0x53, 0x10 + kind % 9, 0xc0, 1 + fields_len as u8, count_found]);
        out.extend(contents);
        records = later;
    }
    out
}

fn check_frames(mut output: &[u8]) {
    while !output.is_empty() {
        let size = frame::size(output).unwrap();
        assert!(size <= PEER_FRAME_SIZE as usize);
        let body = frame::parse(&output[..size]).unwrap().body;
        if !body.is_empty() {
            Performative::read(&mut Reader::new(body)).unwrap();
        }
        output = &output[size..];
    }
}

struct Server {
    connection: Connection,
    input: BytesMut,
    now: Duration,
    unfinished: Vec<LinkId>,
}

impl Server {
    fn new() -> Self {
        let config = Config {
            channel_max: 3,
            handle_max: 7,
            max_links: 6,
            incoming_window: 4,
            initial_transfer_id: u32::MAX - 1,
            initial_delivery_id: u32::MAX - 1,
            ..Config::default()
        };
        let sasl = SaslOffer { mechanisms: vec!["PLAIN".into()], required: false };
        let connection = Connection::server(config, sasl, Duration::ZERO);
        Self { connection, input: BytesMut::new(), now: Duration::ZERO, unfinished: Vec::new() }
    }

    fn feed(&mut self, bytes: &[u8]) {
        self.input.extend_from_slice(bytes);
        self.now += Duration::from_millis(20);
        loop {
            match self.connection.poll_event(&mut self.input, self.now) {
                // Calls may fail, as when the peer has already detached; they must not panic.
                Ok(Some(event)) => drop(self.answer(event)),
                Ok(None) => break,
                Err(_) => assert!(self.connection.is_finished()),
            }
        }
        if self.connection.next_deadline().is_some_and(|deadline| deadline <= self.now) {
            let _ = self.connection.handle_timeout(self.now);
        }
    }

    fn answer(&mut self, event: Event) -> Result<(), CallError> {
        let connection = &mut self.connection;
        match event {
            Event::SaslInit(SaslInit { initial_response: None, .. }) => {
                connection.sasl_challenge("?".into())?;
            }
            Event::SaslInit(_) | Event::SaslResponse(_) => {
                connection.sasl_outcome(SaslCode::Ok, None)?;
            }
            Event::Opened(_) => {
                let idle = IdleTimeout::after(Duration::from_secs(30));
                connection.open(Open::new("server"), idle, self.now)?;
            }
            Event::AttachRequested { link, attach, .. } => {
                if attach.name.is_empty() || connection.accept(link, attach.answer()).is_err() {
                    connection.refuse(link, Error::new(condition::NOT_FOUND, "é".repeat(400)));
                }
                connection.drain(link, 3)?;
            }
            Event::Drained { link } => connection.set_credit(link, 3)?,
            Event::Transfer(transfer) => {
                let _ =
                    (scan(&transfer.payload, !transfer.more), Control::decode(&transfer.payload));
                let settled = transfer.delivery_id % 2 == 0;
                connection.dispose(transfer.link, transfer.delivery_id, transfer.state, settled);
            }
            Event::Flow { link, limit, drain: true } => connection.finish_drain(link, limit)?,
            Event::Flow { link, limit, .. } if limit % 4 == 3 => connection.abort(link)?,
            Event::Flow { link, limit, .. } => {
                let body = &[0; 1200][..limit as usize % 4 * 600];
                let delivery = Outgoing::unsettled(limit.into());
                if !connection.send(link, delivery, &[b"head", body], true)?.complete {
                    self.unfinished.push(link);
                }
            }
            Event::WindowOpened { .. } => {
                for link in self.unfinished.drain(..) {
                    connection.send_more(link, &[b"rest"], true)?;
                }
            }
            Event::SentUpdated(update) => {
                for delivery in update.deliveries {
                    connection.settle_sent(delivery.link, delivery.id, update.state.clone());
                }
            }
            Event::Detached { link, closed, error, .. } => connection.detach(link, closed, error),
            Event::Closed { error } => connection.close(error),
            _ => {}
        }
        Ok(())
    }
}
