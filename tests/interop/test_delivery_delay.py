"""Messages that may not be delivered yet."""

import time

import pytest
from proton import Message, symbol, timestamp

from harness.broker import Broker
from harness.links import bodies, counted
from harness.sources import subscribe
from harness.waiting import wait_until

DELIVERY_TIME = symbol("x-opt-delivery-time")
HOUR = 3600


def after(seconds):
    """A delivery time, which is in milliseconds since the epoch."""
    return int((time.time() + seconds) * 1000)


def has_come(due):
    # The broker rounds to whole milliseconds.
    return after(0.005) >= due


def delayed(body, due, durable=True, **fields):
    return Message(body=body, durable=durable, annotations={DELIVERY_TIME: due}, **fields)


def test_a_delayed_message_counts_but_cannot_be_got_or_browsed(broker):
    broker.put("Q", [delayed("later", after(HOUR)), "now", delayed("overdue", after(-5))])

    assert broker.depth("Q") == 3
    assert bodies(broker.browse("Q")) == ["now", "overdue"]
    assert bodies(broker.consume("Q")) == ["now", "overdue"]
    assert broker.admin("queue_purge", name="Q") == 1


@pytest.mark.parametrize("durable", [True, False], ids=["persistent", "non-persistent"])
def test_messages_with_one_delivery_time_keep_their_order(broker, client, durable):
    receiver = client.receiver("Q")
    due = after(1)
    broker.put("Q", [delayed(number, due, durable) for number in range(1200)])

    first = receiver.get()
    assert has_come(due)
    assert counted([first, *receiver.take(1199)]) == [(number, 0) for number in range(1200)]


def test_unequal_delays_come_due_in_order_of_time(client):
    receiver = client.receiver("Q")
    distant, second, first = after(HOUR), after(1), after(0.3)
    client.sender("Q").send_all(delayed(due, timestamp(due)) for due in (distant, second, first))

    for due in (first, second):
        assert receiver.get().body == due
        assert has_come(due)
        assert not has_come(due + 3000)


def test_a_message_that_comes_due_joins_the_back_of_its_priority(broker, client):
    due = after(1)
    messages = [delayed("due", due), delayed("urgent", due, priority=9), "waiting"]
    client.sender("Q").send_all([*messages, Message(body="humble", priority=0)])
    client.browser("Q").take(4)

    assert bodies(broker.consume("Q")) == ["urgent", "waiting", "due", "humble"]


def test_a_forwarded_message_is_not_delayed_again(broker):
    broker.put("Q", [delayed("forwarded", after(-1), creation_time=time.time() - HOUR)])
    assert bodies(broker.consume("Q")) == ["forwarded"]


def test_time_to_live_runs_from_the_put(broker, client):
    due = after(1)
    client.sender("Q").send_all([delayed("stale", due, ttl=0.2), delayed("fresh", due, ttl=HOUR)])

    assert client.receiver("Q").get().body == "fresh"
    broker.expect("Q", depth=1, expired=1)


@pytest.mark.parametrize("restart", [Broker.restart, Broker.crash_and_restart])
def test_delays_and_their_order_survive_a_restart(broker, restart):
    with broker.connect(name="app") as client:
        subscribe(client, "news", "kept", durable=True)
    due = after(1.5)
    messages = [delayed("distant", after(HOUR)), *(delayed(number, due) for number in range(20))]
    for address in ("Q", "topic://news"):
        broker.put(address, messages)

    restart(broker)

    with broker.connect(name="app") as client:
        for receiver in (client.receiver("Q"), subscribe(client, "news", "kept", durable=True)):
            deliveries = receiver.take(20)
            assert has_come(due)
            assert bodies(deliveries) == list(range(20))
            for each in deliveries:
                each.accept()
    restart(broker)
    assert (broker.depth("Q"), broker.subscriptions("depth")) == (1, [(1,)])
    assert broker.browse("Q") == []


def test_messages_that_came_due_during_an_outage_are_in_order_of_time(broker):
    early, late = after(1), after(1.2)
    broker.put("Q", [delayed("third", late), delayed("first", early), delayed("second", early)])
    broker.kill()
    wait_until(lambda: has_come(late), "the delays to pass")
    broker.start()

    assert bodies(broker.connect().receiver("Q").take(3)) == ["first", "second", "third"]
