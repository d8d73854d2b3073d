"""Ways of opening a queue, and the attributes that restrict it."""

import pytest
from proton import Message, symbol

from harness.errors import refused
from harness.links import bodies, counted


def test_browsing_takes_nothing(broker, client):
    broker.put("Q", range(5))
    browser = client.browser("Q")
    assert bodies(browser.drain()) == [0, 1, 2, 3, 4]
    broker.put("Q", [5])
    assert bodies(browser.drain()) == [5]
    assert counted(broker.consume("Q")) == [(number, 0) for number in range(6)]


def test_drain_stops_at_the_credit_and_leaves_none(broker, client):
    broker.put("Q", range(5))
    receiver = client.receiver("Q")
    assert bodies(receiver.drain(3)) == [0, 1, 2]
    assert bodies(receiver.drain(3)) == [3, 4]
    assert receiver.link.credit == 0
    broker.put("Q", ["for someone else"])
    assert bodies(broker.consume("Q")) == ["for someone else"]


def test_the_longest_waiting_consumer_is_served_first(broker, client):
    receivers = [client.receiver("Q") for _ in range(3)]
    for position in (2, 0, 1):
        receivers[position].grant(1)
    client.sender("Q").send_all(["a", "b", "c"])
    assert [receiver.next().body for receiver in receivers] == ["b", "c", "a"]


def test_the_anonymous_relay_routes_by_each_messages_address(broker, client):
    assert "ANONYMOUS-RELAY" in list(client.connection.remote_offered_capabilities)
    relay = client.sender(None)
    relay.send(Message(address="A", body=1))
    with refused(2087, "amqp:not-found"):
        relay.send(Message(address="queue://ELSEWHERE/A", body=2))
    relay.send(Message(address="queue://B", body=3))

    assert (bodies(broker.browse("A")), bodies(broker.browse("B"))) == ([1], [3])


def test_anyone_may_put_to_a_temporary_queue_but_only_its_owner_reads(broker, client):
    temporary = client.temporary_queue()
    assert temporary.address.startswith("$tmp.")
    broker.put(temporary.address, ["reply"])
    with refused(2035, "amqp:unauthorized-access"):
        broker.connect().receiver(temporary.address)
    assert temporary.get().body == "reply"


def test_a_temporary_queue_goes_with_its_link(broker, client):
    temporary = client.temporary_queue()
    address = temporary.address
    broker.put(address, ["unread"])
    temporary.close()
    with refused(2085, "amqp:not-found"):
        client.sender(address)
    with refused(2085, "amqp:not-found"):
        client.receiver(address)


def open_by_option(client):
    return client.receiver("queue:///Q?exclusive=true")


def open_by_capability(client):
    return client.receiver(
        "Q", lambda link: link.source.capabilities.put_symbol(symbol("exclusive"))
    )


@pytest.mark.parametrize("open_exclusively", [open_by_option, open_by_capability])
def test_exclusive_input_excludes_in_both_directions(broker, client, open_exclusively):
    other = broker.connect()
    shared = other.receiver("Q")
    with refused(2042, "amqp:resource-locked", about="Q"):
        open_exclusively(client)

    shared.close()
    exclusive = open_exclusively(client)
    with refused(2042, "amqp:resource-locked", about="Q"):
        other.receiver("Q")

    exclusive.close()
    broker.put("Q", ["free again"])
    assert other.receiver("Q").get().body == "free again"


def test_exclusive_input_is_refused_while_a_unit_of_work_holds_a_message(broker, client):
    broker.put("Q", ["held"])
    receiver = client.receiver("Q")
    receiver.get(client.transaction())
    receiver.close()
    with refused(2042):
        open_by_option(broker.connect())


def test_a_standby_takes_over_an_exclusive_queue_in_order(broker, client):
    broker.create("Q", exclusive="true")
    active = client.receiver("Q")
    standby = broker.connect().receiver("Q")
    broker.put("Q", range(4))
    assert standby.drain() == []

    standby.grant(10)
    first, _ = active.take(2)
    first.accept()
    broker.expect("Q", depth=3, held=1)
    client.vanish()

    assert counted(standby.next() for _ in range(3)) == [(1, 1), (2, 0), (3, 0)]


def test_put_inhibit_applies_to_an_open_producer(broker, client):
    sender = client.sender("Q")
    broker.alter("Q", put="disabled")
    with refused(2051, "amqp:not-allowed", about="Q"):
        sender.send("refused")
    broker.alter("Q", put="enabled")
    sender.send("allowed")
    assert bodies(broker.browse("Q")) == ["allowed"]


def test_get_inhibit_wakes_a_waiting_get_and_refuses_new_ones(broker, client):
    waiting = client.receiver("Q")
    waiting.grant(1)
    broker.alter("Q", get="disabled")
    broker.put("Q", ["kept"])

    with refused(2016, "amqp:not-allowed", about="Q"):
        waiting.next()
    with refused(2016):
        client.receiver("Q").get()
    with refused(2016):
        client.browser("Q").get()

    broker.alter("Q", get="enabled")
    assert client.receiver("Q").get().body == "kept"


def test_max_depth_counts_uncommitted_puts(broker, client):
    broker.create("Q", max_depth=2)
    sender = client.sender("Q")
    sender.send("committed")
    transaction = client.transaction()
    sender.send("uncommitted", transaction)
    with refused(2053, "amqp:resource-limit-exceeded", about="Q"):
        sender.send("one too many")

    transaction.rollback()
    sender.send("fits now")
    assert bodies(broker.browse("Q")) == ["committed", "fits now"]


@pytest.mark.parametrize("limit", [1000, 600_000], ids=["short", "chunked"])
def test_max_length_limits_the_body(broker, client, limit):
    broker.create("Q", max_length=limit)
    sender = client.sender("Q")
    with refused(2030, "amqp:link:message-size-exceeded", about="Q"):
        sender.send(Message(body=bytes(limit + 1), inferred=True))
    sender.send(Message(body=bytes(limit), inferred=True, subject="not part of the body"))
    assert [len(body) for body in bodies(broker.browse("Q"))] == [limit]


def test_handles_are_counted_until_they_close_or_vanish(broker, client):
    receiver, sender = client.receiver("Q"), client.sender("Q")
    other = broker.connect()
    other.receiver("Q")
    other.browser("Q")
    other.sender("Q")
    other.sender("Q")
    broker.expect("Q", input_handles=2, output_handles=3)

    other.vanish()
    broker.expect("Q", input_handles=1, output_handles=1)
    receiver.close()
    sender.close()
    broker.expect("Q", input_handles=0, output_handles=0)


def test_deleting_an_open_queue_needs_force_and_tells_its_consumers(broker, client):
    receiver = client.receiver("Q")
    assert client.admin("queue_delete", name="Q")["refused"]["code"] == 2042
    broker.admin("queue_delete", name="Q", force=True)
    with refused(2052, "amqp:resource-deleted", about="Q"):
        receiver.get()
