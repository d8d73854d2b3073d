"""What a producer sends is what a consumer gets."""

import random
import struct
import time
import uuid

import pytest
from proton import Described, Message, symbol, ulong

from harness.errors import refused
from harness.links import bodies, encoded
from harness.raw_peer import composite, encode

HEADER, DELIVERY_ANNOTATIONS, MESSAGE_ANNOTATIONS, PROPERTIES = 0x70, 0x71, 0x72, 0x73
APPLICATION_PROPERTIES, DATA, SEQUENCE, VALUE, FOOTER = 0x74, 0x75, 0x76, 0x77, 0x78

# Every constructor of the type system. Many are wider than need be, so re-encoding would show.
ENCODINGS = {
    "null": "40",
    "true": "41",
    "false": "42",
    "boolean": "56 01",
    "ubyte": "50 ff",
    "ushort": "60 ffff",
    "uint": "70 00000001",
    "smalluint": "52 00",
    "uint0": "43",
    "ulong": "80 0000000000000001",
    "smallulong": "53 00",
    "ulong0": "44",
    "byte": "51 80",
    "short": "61 8000",
    "int": "71 ffffffff",
    "smallint": "54 80",
    "long": "81 ffffffffffffffff",
    "smalllong": "55 80",
    "float with a NaN payload": "72 7fc00123",
    "double minus zero": "82 8000000000000000",
    "decimal32": "74 22500001",
    "decimal64": "84 2238000000000001",
    "decimal128": "94 22080000000000000000000000000001",
    "char": "73 0001f3c3",
    "timestamp": "83 0000018bcfe56800",
    "uuid": "98 00112233445566778899aabbccddeeff",
    "vbin8": "a0 02 00ff",
    "vbin32": "b0 00000002 00ff",
    "str8": "a1 02 c3a9",
    "str32": "b1 00000002 c3a9",
    "sym8": "a3 01 61",
    "sym32": "b3 00000001 61",
    "list0": "45",
    "list8": "c0 03 02 41 40",
    "list32": "d0 00000006 00000002 41 40",
    "map8": "c1 09 04 a10162 41 a10161 42",
    "map32": "d1 00000008 00000002 a10161 41",
    "array8": "e0 04 02 50 01 02",
    "array32": "f0 00000007 00000002 50 01 02",
    "described array": "e0 07 02 00 5301 50 01 02",
    "described": "00 a30178 a10179",
}


def section(descriptor, value):
    return encode(Described(ulong(descriptor), value))


DURABLE = encode(composite(HEADER, True))


def without_header(message):
    """The header is the broker's to rewrite."""
    if not message.startswith(bytes([0, 0x53, HEADER])):
        return message
    match message[3]:
        case 0x45:
            return message[4:]
        case 0xC0:
            return message[5 + message[4] :]
        case _:
            return message[8 + struct.unpack_from(">I", message, 4)[0] :]


def through_a_restart(broker, messages):
    broker.put("Q", [DURABLE + message for message in messages])
    broker.crash_and_restart()
    return [without_header(each.encoded) for each in broker.consume("Q")]


def test_every_encoding_of_every_type_arrives_byte_for_byte(broker):
    sent = {name: bytes([0, 0x53, VALUE]) + bytes.fromhex(text) for name, text in ENCODINGS.items()}
    received = through_a_restart(broker, sent.values())
    assert dict(zip(sent, received, strict=True)) == sent


def test_every_section_arrives_byte_for_byte(broker):
    preamble = (
        section(MESSAGE_ANNOTATIONS, {symbol("x-opt-note"): 1})
        + encode(composite(PROPERTIES, uuid.UUID(int=7), None, "to", "subject", "reply", b"id"))
        + section(APPLICATION_PROPERTIES, {"z": 1.5, "a": None, "m": "text"})
    )
    footer = section(FOOTER, {symbol("x-opt-digest"): b"\x01\x02"})
    sent = [
        preamble,
        preamble + section(DATA, b"one") + section(DATA, b"") + section(DATA, b"three") + footer,
        preamble + section(SEQUENCE, [1, "a"]) + section(SEQUENCE, []) + footer,
    ]
    assert through_a_restart(broker, sent) == sent


def test_delivery_annotations_end_at_the_broker(broker):
    body = section(VALUE, "text")
    annotations = section(DELIVERY_ANNOTATIONS, {symbol("x-opt-hop"): 1})
    assert through_a_restart(broker, [annotations + body]) == [body]


@pytest.mark.parametrize("durable", [True, False], ids=["persistent", "non-persistent"])
def test_a_backlog_beyond_the_memory_limit_arrives_intact(start_broker, durable):
    broker = start_broker("--memory-limit", "8MiB")
    chance = random.Random(1)
    sent = [chance.randbytes(size) for size in [50_000] * 200 + [256 << 10, 12 << 20, 1]]
    broker.put("Q", [Message(body=body, durable=durable, inferred=True) for body in sent])

    intact = bodies(broker.consume("Q")) == sent
    assert intact


@pytest.mark.parametrize("length", [100, 1 << 20], ids=["short", "chunked"])
def test_an_aborted_transfer_leaves_nothing(broker, client, length):
    sender = client.sender("Q")
    sender.send("before")
    delivery = sender.link.delivery("aborted")
    sender.link.stream(encoded("x" * 2 * length)[:length])
    client.wait(lambda: client.flush() or delivery.pending == 0, "the first part to leave")
    delivery.abort()
    sender.send("after")

    broker.expect("Q", depth=2, uncommitted_puts=0)
    assert bodies(broker.consume("Q")) == ["before", "after"]


def test_a_malformed_message_is_refused_and_its_link_carries_on(broker, client):
    sender = client.sender("Q")
    with refused(2110, "amqp:decode-error"):
        sender.send(b"not a message")
    sender.send("well formed")
    assert bodies(broker.browse("Q")) == ["well formed"]


def test_higher_priority_comes_first_and_above_nine_counts_as_nine(broker):
    priorities = [4, 0, 9, 200, 4, 9, 1]
    broker.put("Q", [Message(body=n, priority=level) for n, level in enumerate(priorities)])
    assert bodies(broker.consume("Q")) == [2, 3, 5, 0, 4, 6, 1]


def test_an_absolute_expiry_time_applies_without_a_ttl(broker):
    now = time.time()
    brief, lasting = (Message(body=seconds, expiry_time=now + seconds) for seconds in (0.3, 600))
    broker.put("Q", [brief, lasting])
    broker.expect("Q", expired=1)
    assert bodies(broker.browse("Q")) == [600]


def test_address_options_are_imposed_on_each_message(broker):
    broker.put("queue:///Q?persistence=2&priority=7&targetClient=1", [Message(body="plain")])
    broker.crash_and_restart()
    [received] = broker.consume("queue://QM1/Q")
    assert (received.message.durable, received.message.priority) == (True, 7)
