"""The pitfalls that show only in the frames: credit, windows and numbers that wrap."""

import random

from proton import Message

from harness.links import ACCEPTED, bodies, encoded
from harness.raw_peer import DISPOSITION, FLOW, TRANSFER, WIDE_WINDOW, serial

FLOW_HANDLE, FLOW_DELIVERY_COUNT, FLOW_CREDIT = 4, 5, 6
TRANSFER_MORE = 5


def read_link_flow(peer):
    """Returns the transfers before the link's next flow, then its delivery count and credit."""
    transfers = []
    while (frame := peer.read()).kind != FLOW or frame.fields[FLOW_HANDLE] is None:
        assert frame.kind in (TRANSFER, FLOW), frame
        if frame.kind == TRANSFER:
            transfers.append(frame)
    return transfers, frame.fields[FLOW_DELIVERY_COUNT], frame.fields[FLOW_CREDIT]


def accepted_ids(disposition):
    _, first, last, settled, outcome = disposition.fields[:5]
    assert settled
    assert outcome.descriptor == ACCEPTED
    length = 1 if last is None else serial(last - first) + 1
    assert length <= 5000
    return [serial(first + offset) for offset in range(length)]


def test_p08_drain_uses_up_the_credit(broker, peer):
    broker.put("Q", range(3))
    peer.open()
    first_id = peer.begin()
    start = peer.attach_receiver("Q")

    peer.flow(first_id, WIDE_WINDOW, start, credit=10, drain=True)
    transfers, delivery_count, credit = read_link_flow(peer)
    assert (len(transfers), delivery_count, credit) == (3, serial(start + 10), 0)

    peer.flow(first_id + 3, WIDE_WINDOW, start + 10, credit=10, drain=True)
    assert read_link_flow(peer) == ([], serial(start + 20), 0)

    peer.flow(first_id + 3, WIDE_WINDOW, start + 20, credit=1)
    broker.put("Q", ["afterwards"])
    assert peer.read_until(TRANSFER).payload.endswith(b"afterwards")


def test_p09_a_producers_delivery_ids_wrap(broker, peer):
    delivery_ids = [4294967294, 4294967295, 0, 1]
    peer.open()
    peer.begin(next_outgoing_id=delivery_ids[0])
    peer.attach_sender("Q")
    read_link_flow(peer)
    for delivery_id in delivery_ids:
        peer.transfer(delivery_id, encoded(delivery_id))

    settled = []
    while len(settled) < 4:
        settled += accepted_ids(peer.read_until(DISPOSITION))

    assert settled == delivery_ids
    assert bodies(broker.browse("Q")) == delivery_ids


def test_p10_credit_keeps_coming_when_the_delivery_count_wraps(broker, peer):
    start, total = 4294967290, 5000
    peer.open()
    peer.begin()
    peer.attach_sender("Q", initial_delivery_count=start)

    sent = accepted = 0
    while accepted < total:
        frame = peer.read()
        assert frame.kind in (FLOW, DISPOSITION), frame
        if frame.kind == DISPOSITION:
            accepted += len(accepted_ids(frame))
        elif frame.fields[FLOW_HANDLE] is not None:
            seen = serial(frame.fields[FLOW_DELIVERY_COUNT] - start)
            assert seen <= sent
            while sent < min(seen + frame.fields[FLOW_CREDIT], total):
                peer.transfer(sent, encoded(sent))
                sent += 1

    assert bodies(broker.browse("Q")) == list(range(total))


def test_p15_a_large_message_through_small_frames_and_a_narrow_window(broker, peer):
    frame_size, window = 4096, 10
    body = random.Random(15).randbytes(10 << 20)
    broker.put("Q", [Message(body=body, durable=True, inferred=True), "has no credit"])
    peer.open(max_frame_size=frame_size)
    first_id = peer.begin(incoming_window=window)
    start = peer.attach_receiver("Q")

    frames = []
    while not frames or frames[-1].fields[TRANSFER_MORE]:
        if len(frames) == window:
            # Any frame beyond the closed window would come before the echo.
            peer.flow(first_id + window, 0, start, credit=1, echo=True)
            assert read_link_flow(peer)[0] == []
        if len(frames) % window == 0:
            peer.flow(first_id + len(frames), window, start, credit=1)
        frames.append(peer.read_until(TRANSFER))

    assert max(frame.size for frame in frames) <= frame_size
    message = Message()
    message.decode(b"".join(frame.payload for frame in frames))
    intact = message.body == body
    assert intact
    peer.flow(first_id + len(frames), window, start + 1, credit=0, echo=True)
    assert read_link_flow(peer) == ([], serial(start + 1), 0)
