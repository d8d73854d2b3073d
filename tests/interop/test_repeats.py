"""Duplicate ids, numbered puts, and asking what became of a commit."""

import pytest
from proton import Message, symbol

from harness.broker import DEAD_LETTER_QUEUE
from harness.errors import RefusedError, refused
from harness.links import bodies
from harness.sources import consumed, subscribe

SEQUENCE = symbol("x-opt-baton-sequence")


def with_id(body, dedup_id):
    return Message(body=body, durable=True, properties={"BATON_DEDUP_ID": dedup_id})


def about(sequence, **more):
    return Message(address="$unit", properties={"session": "s", "sequence": sequence, **more})


def test_a_duplicate_id_is_confirmed_and_dropped_after_a_crash_and_a_get(broker):
    broker.put("Q", [with_id("first", "a"), with_id("second", 7), with_id("again", "a")])
    assert bodies(broker.consume("Q")) == ["first", "second"]
    broker.crash_and_restart()
    broker.put("Q", [with_id("again", "a"), with_id("again", 7), with_id("third", "b")])
    broker.put("OTHER", [with_id("its own window", "a")])
    assert (bodies(broker.consume("Q")), broker.depth("OTHER")) == (["third"], 1)
    assert broker.show("Q")["duplicates"] == 3


def test_the_same_id_from_two_sources_is_no_repeat(broker, client):
    broker.admin("bridge_create", source="queue:in.*", target="queue:ALL")
    subscriber = subscribe(client, "order.>")
    for address in (
        "topic://order.made",
        "topic://order.paid",
        "topic://order/paid",
        "in.a",
        "in.b",
        "in.b",
    ):
        broker.put(address, [with_id(address[-4:], "order-1")])
    assert consumed(subscriber) == ["made", "paid"]
    assert bodies(broker.consume("ALL")) == ["in.a", "in.b"]


def test_a_dead_letter_can_be_put_again_as_it_is(broker, client):
    broker.put("Q", [with_id("x", "a")])
    client.receiver("Q").get().reject()
    dead = client.receiver(DEAD_LETTER_QUEUE).get()
    client.sender("Q").send(dead.encoded)
    assert (dead.message.properties["BATON_DLQ_DEDUP_ID"], broker.depth("Q")) == ("a", 1)


def test_a_numbered_put_is_stored_once(broker, client):
    def numbered(number):
        annotations = {SEQUENCE: b"session" + number.to_bytes(8)}
        return Message(body=number, durable=True, instructions=annotations)

    broker.put("Q", map(numbered, [1, 2, 1, 2, 3]))
    assert bodies(broker.consume("Q")) == [1, 2, 3]
    with refused(2110):
        client.sender("Q").send(numbered(0))


@pytest.mark.parametrize("address", ["$unit", None], ids=["link", "relay"])
def test_a_question_fences_the_unit_or_finds_it_committed(broker, client, address):
    def named_unit(sequence):
        unit = client.transaction()
        client.sender("Q").send(sequence, unit)
        client.sender(address).send(about(sequence), unit)
        return unit

    def ask(sequence, age=0):
        broker.connect().sender(address).send(about(sequence, age=age))

    slow = named_unit(1)
    with refused(2003):
        ask(1)
    with refused(2003):
        slow.commit()
    named_unit(2).commit()
    broker.crash_and_restart()

    ask(2)
    with refused(2549):
        ask(2, age=3_600_000)
    with refused(2110):
        ask("two")
    assert bodies(broker.consume("Q")) == [2]


def test_a_reconnecting_client_ends_its_old_connection(broker):
    broker.put("Q", ["held"])
    instance = {symbol("baton-instance"): "one"}
    old = broker.connect(properties=instance)
    old.receiver("Q").get(old.transaction())

    assert bodies(broker.connect(properties=instance).receiver("Q").drain()) == ["held"]
    with pytest.raises(RefusedError, match="connected again"):
        old.wait_for_close()


def test_the_open_tells_identity_and_settings_which_last(broker):
    def told():
        properties = broker.connect().connection.remote_properties
        return [
            properties[f"baton-{name}"]
            for name in ("manager-id", "npsend-check", "outcome-retention")
        ]

    identity, *settings = told()
    assert settings == ["never", 3_600_000]
    broker.admin(
        "manager_alter", attributes={"npsend_check_mode": "temp_auth", "outcome_retention": "1m"}
    )
    broker.crash_and_restart()
    assert told() == [identity, "temp_dest", 60_000]
