"""A body of unknown length, sent as several data sections."""

import random
import struct

import pytest
from proton import Message, symbol

from harness.errors import RefusedError
from harness.links import bodies

SECTION_BYTES = 256 << 10


def to_be_joined(sections):
    head = bytes(Message(durable=True, annotations={symbol("x-opt-baton-join"): True}).encode())
    return head + b"".join(b"\x00\x53\x75\xb0" + struct.pack(">I", len(it)) + it for it in sections)


def test_sections_reach_the_consumer_as_one_if_the_producer_asks(broker):
    generator = random.Random(4)
    sections = [generator.randbytes(length) for length in (SECTION_BYTES, SECTION_BYTES, 5)]
    broker.put("Q", [to_be_joined(sections)])
    broker.crash_and_restart()
    intact = bodies(broker.consume("Q")) == [b"".join(sections)]
    assert intact


def test_uneven_sections_cannot_be_joined(client):
    with pytest.raises(RefusedError, match="2110"):
        client.sender("Q").send(to_be_joined([bytes(SECTION_BYTES), b"short", b"last"]))
