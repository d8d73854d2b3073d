"""`order=strict` and `order=group`, and groups on ordinary queues, through an ordinary client."""

import pytest
from proton import Link, Message

from harness.broker import DEAD_LETTER_QUEUE
from harness.errors import refused
from harness.links import bodies, counted
from harness.sources import select
from harness.waiting import eventually


def grouped(body, group):
    return Message(body=body, durable=True, group_id=group, id=f"ID:{body}")


def fence(delivery):
    return delivery.message.properties["BATON_FENCE"]


def test_the_fence_grows_through_a_crash_and_replaces_a_producers(broker):
    broker.create("Q", order="strict", turn=2)
    broker.put(
        "Q", [Message(body=n, durable=True, properties={"BATON_FENCE": 2**62}) for n in "ab"]
    )
    before = broker.connect().receiver("Q").take(2)
    broker.crash_and_restart()
    after = broker.connect().receiver("Q").take(2)

    fences = [fence(each) for each in before + after]
    assert fences == sorted(set(fences))
    assert fences[0] > 0
    assert fences[-1] < 2**62
    assert counted(after) == [("a", 1), ("b", 1)]


def test_a_rollback_with_prefetch_keeps_order_or_ends_the_connection(broker, client):
    broker.create("Q", order="strict", turn=3)
    broker.put("Q", range(5))
    first, second, _ = client.receiver("Q").take(3)
    unit = client.transaction()
    first.accept(unit)
    unit.rollback()
    waiter = broker.connect().receiver("Q")
    assert waiter.drain() == []

    second.accept()
    with refused(65537, "amqp:connection:forced", about="Q"):
        client.wait_for_close()
    assert bodies(waiter.take(3)) == [0, 1, 2]
    broker.await_log("65537 OUT_OF_ORDER")


def test_a_holder_past_its_timeout_is_closed_and_its_unit_backed_out(broker, client):
    broker.create("Q", order="strict", hold_timeout="300ms")
    broker.put("Q", ["slow"])
    unit = client.transaction()
    client.sender("OUT").send("result", unit)
    client.receiver("Q").get(unit)
    with refused(65538, about="Q"):
        client.wait_for_close()
    assert (counted(broker.consume("Q")), broker.depth("OUT")) == ([("slow", 1)], 0)


def test_presettled_consumers_and_selectors_are_refused(broker, client):
    def presettled(link):
        link.snd_settle_mode = Link.SND_SETTLED

    broker.create("Q", order="group")
    with refused(2046, about="Q"):
        client.receiver("Q", presettled)
    with refused(2046, about="Q"):
        select(client, "Q", "a = 1")
    assert select(client, "Q", "a = 1", browse=True).drain() == []


@pytest.mark.parametrize(("order", "group"), [("strict", None), ("group", "A")])
def test_a_halt_names_its_message_and_consumer_after_a_restart(broker, order, group):
    broker.create("Q", order=order, backout_threshold=1)
    broker.put("Q", [grouped("poison", "A"), grouped("next", "A"), grouped("other", "B")])
    with broker.connect(name="worker-7") as client:
        client.receiver("Q").get().modify(failed=True)
    broker.crash_and_restart()

    [halt] = broker.show("Q")["halts"]
    assert (halt["message_id"], halt["group"], halt["deliveries"]) == ("ID:poison", group, 1)
    assert "worker-7" in halt["last_consumer"]
    assert bodies(broker.consume("Q")) == (["other"] if group else [])
    assert broker.admin("queue_resume", name="Q", action="dead_letter", group=group)["halts"] == []
    assert bodies(broker.consume("Q")) == ["next"]
    assert bodies(broker.consume(DEAD_LETTER_QUEUE)) == ["poison"]


def test_p17_each_group_goes_in_order_to_one_of_ten_consumers(broker):
    receivers = [broker.connect().receiver("Q") for _ in range(10)]
    for receiver in receivers:
        receiver.grant(100)
    broker.put("Q", [grouped(number, "ABC"[number % 3]) for number in range(60)])

    shares = [bodies(receiver.drain(0)) for receiver in receivers]
    assert sorted(filter(None, shares)) == [list(range(first, 60, 3)) for first in range(3)]


def test_p18_a_group_waits_for_its_owner_while_the_next_is_delivered(broker):
    broker.put("Q", [grouped(f"{group}{n}", group) for group in "AB" for n in range(3)])
    owner, other = (broker.connect().receiver("Q") for _ in range(2))
    owner.get().accept()

    assert bodies(other.drain()) == ["B0", "B1", "B2"]
    other.grant(10)
    eventually(broker.is_asleep, True)
    assert bodies(owner.take(2)) == ["A1", "A2"]
