"""Bad input closes its own connection with a clear error, and disturbs no other."""

import struct

import pytest
from proton import uint

from harness.links import bodies
from harness.raw_peer import BEGIN, CLOSE, PROTOCOL_HEADER, TRANSFER, composite, encode, frame

FRAMING_ERROR = "amqp:connection:framing-error"
DECODE_ERROR = "amqp:decode-error"


def list32(count, items):
    return b"\xd0" + struct.pack(">II", len(items) + 4, count) + items


def flow_with_property(value):
    """A session's flow that is valid but for this encoded value in its properties."""
    entry = b"\xa3\x01k" + value
    properties = b"\xd1" + struct.pack(">II", len(entry) + 4, 2) + entry
    return frame(b"\x00\x53\x13" + list32(11, b"\x43" * 4 + b"\x40" * 6 + properties))


def nested_lists(depth):
    value = b"\x45"
    for _ in range(depth):
        value = list32(1, value)
    return value


BAD_FRAMES = {
    "garbage": (frame(b"\xff" * 40), DECODE_ERROR, "malformed"),
    "4 GiB frame": (frame(b"", size=0xFFFFFFFF), FRAMING_ERROR, "4294967295"),
    "one byte too long": (frame(b"", size=(128 << 10) + 1), FRAMING_ERROR, "131072"),
    "shorter than its header": (frame(b"", size=4), FRAMING_ERROR, "frame"),
    "body inside its header": (frame(b"", data_offset=1), FRAMING_ERROR, "offset"),
    "65 nested lists": (flow_with_property(nested_lists(65)), DECODE_ERROR, "64"),
    "5000 nested lists": (flow_with_property(nested_lists(5000)), DECODE_ERROR, "64"),
    "nested descriptors": (flow_with_property(bytes(5000) + b"\x40" * 5001), DECODE_ERROR, "64"),
    "4 GiB string": (flow_with_property(b"\xb1\xff\xff\xff\xff"), DECODE_ERROR, "malformed"),
    "4 billion items": (flow_with_property(list32(0xFFFFFFFF, b"")), DECODE_ERROR, "malformed"),
    "unknown handle": (
        frame(encode(composite(TRANSFER, uint(7), uint(0), b"tag"))),
        "amqp:session:unattached-handle",
        "7",
    ),
}


@pytest.fixture
def bystander(broker, client):
    """A unit of work on another connection; calling this checks that it can still commit."""
    transaction = client.transaction()
    client.sender("Q").send("undisturbed", transaction)

    def finish():
        transaction.commit()
        assert bodies(broker.browse("Q")) == ["undisturbed"]

    return finish


def read_close(peer):
    error = peer.read_until(CLOSE).fields[0]
    peer.send(CLOSE)
    assert peer.has_hung_up()
    return error.value[:2]


@pytest.mark.parametrize("name", BAD_FRAMES)
def test_a_bad_frame_closes_only_its_connection(peer, bystander, name):
    bad_frame, expected_condition, expected_words = BAD_FRAMES[name]
    peer.open()
    peer.begin()

    peer.write(bad_frame)

    condition, description = read_close(peer)
    assert condition == expected_condition, description
    assert expected_words in description
    bystander()


def test_nesting_within_the_limit_is_no_error(peer):
    peer.open()
    peer.begin()
    peer.write(flow_with_property(nested_lists(50)))
    peer.send(CLOSE)
    assert peer.read_until(CLOSE).fields[0] is None


def test_frames_are_limited_to_16_kib_before_the_open(peer, bystander):
    peer.write(PROTOCOL_HEADER + frame(b"", size=(16 << 10) + 1))

    assert peer.input.read(8) == PROTOCOL_HEADER
    condition, description = read_close(peer)
    assert condition == FRAMING_ERROR
    assert "16384" in description
    bystander()


def test_a_session_before_the_open_is_refused(peer, bystander):
    peer.write(PROTOCOL_HEADER)
    peer.send(BEGIN, None, uint(0), uint(1), uint(1))

    assert peer.input.read(8) == PROTOCOL_HEADER
    _, description = read_close(peer)
    assert "open" in description
    bystander()


@pytest.mark.parametrize(
    "greeting", [b"GET / HTTP/1.1\r\n\r\n", b"AMQP\x00\x00\x09\x01"], ids=["HTTP", "AMQP 0-9-1"]
)
def test_another_protocol_is_answered_with_ours(peer, bystander, greeting):
    peer.write(greeting)

    assert peer.input.read(8) in (PROTOCOL_HEADER, b"AMQP\x03\x01\x00\x00")
    assert peer.has_hung_up()
    bystander()
