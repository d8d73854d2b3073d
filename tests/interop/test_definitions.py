"""What scripts from other products rely on: some attributes, and defining much at once."""

import json

from proton import Message

from harness.broker import DEAD_LETTER_QUEUE
from harness.errors import refused
from harness.links import bodies
from harness.programs import baton, run_baton
from harness.sources import find_subscription


def test_share_fifo_and_the_managers_attributes_work_before_and_after_a_crash(broker):
    broker.create("ALONE", share="false")
    broker.create("FIFO", fifo="true")
    broker.create("DEAD", max_depth=2, fifo="true")
    broker.admin("manager_alter", attributes={"dead_letter_queue": "DEAD", "max_length": "1KB"})
    for _ in range(2):
        client = broker.connect()
        first = client.receiver("ALONE")
        client.browser("ALONE")
        with refused(2042, about="ALONE"):
            client.receiver("ALONE")
        first.close()
        client.receiver("ALONE")

        client.sender("BIG").send(Message(body=bytes(1024), inferred=True))
        with refused(2031):
            client.sender("BIG").send(Message(body=bytes(1025), inferred=True))

        for queue in ("FIFO", "Q"):
            broker.put(queue, [Message(body=it, priority=it, durable=True) for it in (1, 9, 5)])
        assert bodies(broker.consume("FIFO")) == [1, 9, 5]
        nine, five, one = client.receiver("Q").take(3)
        for each in (one, nine, five):
            each.reject()
        broker.expect("Q", depth=0)
        assert bodies(broker.consume("DEAD")) == [1, 9]
        assert bodies(broker.consume(DEAD_LETTER_QUEUE)) == [5]
        broker.crash_and_restart()


def test_a_created_subscription_collects_for_its_first_consumer(broker):
    broker.admin("topic_create", name="t.>")
    create = ["subscription", "create", "audit", "t.*", "--client-id", "books"]
    for _ in range(2):
        baton(broker, *create, "--selector", "n > 1")
    assert "2100" in run_baton(broker, *create).stderr
    broker.crash_and_restart()
    broker.put("topic://t.a", [Message(body=n, durable=True, properties={"n": n}) for n in (1, 2)])
    broker.crash_and_restart()
    assert bodies(find_subscription(broker.connect(name="books"), "audit").drain()) == [2]


def test_an_apply_of_megabytes_is_whole_or_nothing_and_survives_a_crash(broker):
    def entry(number):
        return {"kind": "namelist", "name": f"N{number:03}", "attributes": {"NAMES": "x" * 60_000}}

    entries = [entry(number) for number in range(160)]
    commands = [{"command": "entry_put", "entry": it} for it in entries]
    commands += [{"command": "queue_create", "name": f"APP.{number}"} for number in range(300)]
    # More than a segment of the journal.
    assert len(json.dumps(commands)) > 9 << 20
    bad = {"command": "queue_create", "name": "BAD", "attributes": {"max_depth": "many"}}
    refusal = broker.connect().admin("apply", commands=[*commands, bad])["refused"]
    assert refusal["cause"].startswith("command 461: ")
    assert broker.admin("entry_list", kind="namelist") == []
    broker.admin("apply", commands=commands)
    for restart in (broker.crash_and_restart, broker.restart):
        restart()
        assert broker.admin("entry_list", kind="namelist") == entries
        assert len(broker.admin("queue_list", pattern="APP.*")) == 300
