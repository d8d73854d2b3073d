"""A receiver's max-message-size."""

import pytest
from proton.reactor import DurableSubscription

from harness.errors import refused
from harness.links import counted
from harness.sources import consumed, subscribe


def at_most(size):
    def configure(link):
        link.max_message_size = size

    return configure


@pytest.mark.parametrize("limit", [1000, 600_000], ids=["short", "chunked"])
def test_a_longer_message_closes_the_link_and_stays_queued(broker, client, limit):
    broker.put("Q", ["fits", "x" * limit, "behind"])
    receiver = client.receiver("Q", at_most(limit))
    receiver.get().accept()

    with refused(2080, "amqp:link:message-size-exceeded", about="Q"):
        receiver.get()

    left = counted(broker.consume("Q"))
    assert [(len(body), count) for body, count in left] == [(limit, 0), (len("behind"), 0)]


def test_the_limit_counts_the_longest_header(broker, client):
    broker.put("Q", ["x" * 1000])
    [browsed] = broker.browse("Q")
    header = 5 + browsed.encoded[4]
    needed = len(browsed.encoded) - header + 20
    with refused(2080):
        client.receiver("Q", at_most(needed - 1)).get()
    assert client.receiver("Q", at_most(needed)).get().encoded == browsed.encoded


def test_a_durable_subscription_outlasts_the_closed_link(broker, client):
    def configure(link):
        DurableSubscription().apply(link)
        link.max_message_size = 100

    narrow = client.receiver("topic://news", configure, name="kept")
    broker.put("topic://news", ["x" * 100])
    with refused(2080):
        narrow.get()
    narrow.close()

    assert consumed(subscribe(client, "news", "kept", durable=True)) == ["x" * 100]
