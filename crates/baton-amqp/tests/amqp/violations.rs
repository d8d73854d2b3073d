use baton_amqp::condition::*;
use baton_amqp::frame::AMQP_HEADER;
use baton_amqp::*;

use crate::support::*;

/// Checks that `bytes` finish the connection, and that caller and peer both learn why.
#[track_caller]
fn assert_closes(mut server: Endpoint, bytes: &[u8], condition: &str, words: &str) {
    let error = server.feed(bytes).unwrap_err();
    assert!(error.condition == condition && error.description.contains(words), "{error}");
    let close = Close { error: Some(Error::new(condition, error.description)) };
    assert_eq!(server.said().pop(), Some(Performative::Close(close)));
    assert!(server.is_finished());
    assert_eq!(server.feed(bytes), Ok(vec![]));
    assert!(server.input.is_empty() && server.output_len() == 0);
}

fn limited(config: Config) -> Endpoint {
    Endpoint::begun(config, Open::new("peer"), begin(10))
}

fn on_channel_0(body: impl Encode) -> Vec<u8> {
    framed(0, &body, &[])
}

#[test]
fn malformed_frames() {
    for (text, condition, words) in [
        ("00020001", FRAMING_ERROR, "max-frame-size of 131072"),
        ("00000000", FRAMING_ERROR, "shorter than 8"),
        ("00000008 01000000", FRAMING_ERROR, "data offset"),
        ("00000008 03000000", FRAMING_ERROR, "data offset"),
        ("00000008 02070000", FRAMING_ERROR, "type"),
        ("00000008 02010000", FRAMING_ERROR, "SASL"),
        ("0000000c 02000000 00539945", DECODE_ERROR, "performative"),
        ("0000000c 02000000 00531445", DECODE_ERROR, "Transfer.handle"),
    ] {
        assert_closes(Endpoint::ready(), &hex(text), condition, words);
    }
    let deep = Attach { properties: Map::new().with("x", nested_lists(65)), ..producer(0) };
    assert_closes(Endpoint::ready(), &on_channel_0(deep), DECODE_ERROR, "64 levels");
}

#[test]
fn violations_before_open() {
    for (bytes, condition, words) in [
        (hex("00004001"), FRAMING_ERROR, "handshake frame size limit of 16384"),
        (on_channel_0(begin(1)), ILLEGAL_STATE, "open"),
        (on_channel_0(Open { max_frame_size: 511, ..Open::new("peer") }), INVALID_FIELD, "512"),
    ] {
        let bytes = [&AMQP_HEADER[..], &bytes].concat();
        assert_closes(Endpoint::server(Config::default()), &bytes, condition, words);
    }
}

#[test]
fn frames_out_of_place() {
    let unfinished = on_channel_0(Transfer { more: true, ..transfer(0, 0) });
    for (bytes, condition, words) in [
        (on_channel_0(Open::new("again")), ILLEGAL_STATE, "already open"),
        (on_channel_0(begin(1)), ILLEGAL_STATE, "already has a session"),
        (framed(1, &Begin { remote_channel: Some(0), ..begin(1) }, &[]), ILLEGAL_STATE, "no begin"),
        (framed(1, &End::default(), &[]), ILLEGAL_STATE, "no session"),
        (framed(1, &producer(2), &[]), ILLEGAL_STATE, "no session"),
        (on_channel_0(producer(0)), HANDLE_IN_USE, "handle 0"),
        (on_channel_0(transfer(9, 0)), UNATTACHED_HANDLE, "handle 9"),
        (on_channel_0(credit(9, 0, 0)), UNATTACHED_HANDLE, "handle 9"),
        (on_channel_0(Detach { handle: 9, ..Detach::default() }), UNATTACHED_HANDLE, "handle 9"),
        (on_channel_0(transfer(1, 0)), ILLEGAL_STATE, "receiving end"),
        (on_channel_0(Transfer::default()), INVALID_FIELD, "without a delivery-id"),
        (on_channel_0(transfer(0, 0)).repeat(2), INVALID_FIELD, "already in use"),
        ([unfinished, on_channel_0(transfer(0, 1))].concat(), ILLEGAL_STATE, "was complete"),
    ] {
        let mut server = Endpoint::ready();
        let link = server.accepted(&producer(0));
        server.accepted(&consumer(1));
        server.set_credit(link, 10).unwrap();
        assert_closes(server, &bytes, condition, words);
    }
}

#[test]
fn each_limit_names_itself() {
    let config = Config { channel_max: 1, handle_max: 5, max_links: 1, ..Config::default() };
    let two_links = [on_channel_0(producer(0)), on_channel_0(producer(1))].concat();
    let named = |len| on_channel_0(Attach { name: "n".repeat(len), ..producer(0) });
    for (bytes, condition, words) in [
        (framed(2, &begin(1), &[]), FRAMING_ERROR, "channel-max of 1"),
        (on_channel_0(producer(6)), FRAMING_ERROR, "handle-max of 5"),
        (two_links.clone(), RESOURCE_LIMIT_EXCEEDED, "1 links per connection"),
        (named(4097), RESOURCE_LIMIT_EXCEEDED, "4096 bytes"),
    ] {
        assert_closes(limited(config.clone()), &bytes, condition, words);
    }

    let open = Open { max_frame_size: 512, channel_max: 0, ..Open::new("peer") };
    for (bytes, condition, words) in [
        (framed(1, &begin(1), &[]), RESOURCE_LIMIT_EXCEEDED, "channel-max of 0"),
        (two_links, RESOURCE_LIMIT_EXCEEDED, "own handle-max"),
        (named(500), FRAME_SIZE_TOO_SMALL, "max-frame-size of 512"),
    ] {
        let one_handle = Begin { handle_max: 0, ..begin(1) };
        let server = Endpoint::begun(Config::default(), open.clone(), one_handle);
        assert_closes(server, &bytes, condition, words);
    }
}

#[test]
fn a_peer_that_asks_must_also_read() {
    let mut server = limited(Config { max_unread_reply_bytes: 1000, ..Config::default() });
    let echo = on_channel_0(Flow { echo: true, ..window(0, 1) });
    for _ in 0..100 {
        server.feed(&echo).unwrap();
        server.take_output();
    }
    assert_closes(server, &echo.repeat(100), RESOURCE_LIMIT_EXCEEDED, "1000 bytes");
}
