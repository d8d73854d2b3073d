"""A unit of work must not commit if one of its puts never reached a queue."""

import pytest
from proton import Message, uint

from harness.links import encoded
from harness.raw_peer import (
    ATTACH,
    DETACH,
    DISPOSITION,
    FLOW,
    SOURCE,
    TARGET,
    TRANSFER,
    composite,
    encode,
)

COORDINATOR, DECLARE, DISCHARGE, TRANSACTIONAL_STATE = 0x30, 0x31, 0x32, 0x34
AMQP_VALUE, REJECTED = 0x77, 0x25
KEPT, DOOMED, CONTROL = range(3)


def attach(peer, handle, target):
    termini = composite(SOURCE), target
    peer.send(
        ATTACH, f"link-{handle}", uint(handle), False, None, None, *termini, None, None, uint(0)
    )
    peer.read_until(FLOW)


def control(peer, delivery_id, request):
    body = b"\x00\x53" + bytes([AMQP_VALUE]) + encode(request)
    peer.send(TRANSFER, uint(CONTROL), uint(delivery_id), b"tag", uint(0), False, payload=body)
    return peer.read_until(DISPOSITION).fields[4]


def put(peer, handle, delivery_id, transaction, more=False):
    state = composite(TRANSACTIONAL_STATE, transaction)
    fields = uint(handle), uint(delivery_id), b"tag", uint(0), True, more, None, state
    peer.send(TRANSFER, *fields, payload=encoded(Message(body="text", durable=True)))


@pytest.mark.parametrize("mishap", ["half sent", "crosses a detach", "half sent, then detached"])
def test_the_commit_fails(broker, peer, mishap):
    peer.open()
    peer.begin()
    attach(peer, KEPT, composite(TARGET, "KEPT"))
    attach(peer, DOOMED, composite(TARGET, "DOOMED"))
    attach(peer, CONTROL, composite(COORDINATOR))
    transaction = bytes(control(peer, 0, composite(DECLARE)).value[0])
    put(peer, KEPT, 1, transaction)

    if mishap != "crosses a detach":
        put(peer, DOOMED, 2, transaction, more=True)
    if mishap != "half sent":
        broker.admin("queue_delete", name="DOOMED", force=True)
        peer.read_until(DETACH)
    if mishap == "crosses a detach":
        put(peer, DOOMED, 2, transaction)

    assert control(peer, 3, composite(DISCHARGE, transaction, False)).descriptor == REJECTED
    assert broker.admin("queue_show", name="KEPT")["depth"] == 0
