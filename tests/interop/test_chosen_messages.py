"""Deleting, moving and retrying messages by their positions."""

import random

from proton import Message

from harness.broker import DEAD_LETTER_QUEUE
from harness.links import bodies, counted
from harness.sources import subscribe

CHUNK = 256 << 10


def handle(broker, verb, queue, numbers, **more):
    """Gives how many were done, and the reason code of each that was left."""
    positions = [f"4.{number}" for number in numbers]
    handled = broker.admin(f"messages_{verb}", queue=queue, positions=positions, **more)
    return handled["done"], {position: why["code"] for position, why in handled["left"]}


def reject_all(broker, address):
    with broker.connect() as client:
        for each in client.receiver(address).drain():
            each.reject()


def test_a_deletion_is_counted_and_spares_what_is_held(broker, client):
    broker.put("Q", ["held", "a", "b", "c"])
    client.receiver("Q").get()
    assert handle(broker, "delete", "Q", [3, 0, 1, 1, 9]) == (2, {"4.0": 2042, "4.9": 2033})
    broker.crash_and_restart()
    assert (bodies(broker.browse("Q")), broker.show("Q")["purged"]) == (["held", "b"], 2)


def test_messages_that_are_only_on_disk_move_to_another_store_in_order(broker):
    broker.admin("store_create", name="other")
    broker.create("TO", store="other")
    broker.put("Q", [str(number) for number in range(600)])
    broker.restart()
    assert handle(broker, "move", "Q", [599, 3, 512], to="TO") == (3, {})
    assert handle(broker, "delete", "Q", [0]) == (1, {})
    broker.crash_and_restart()
    assert bodies(broker.browse("TO")) == ["3", "512", "599"]
    assert (broker.depth("Q"), broker.admin("store_show", name="other")["messages"]) == (596, 3)


def test_a_message_that_its_target_refuses_stays(broker):
    broker.create("SMALL", max_depth=1, max_length=3)
    broker.put("Q", ["long", "one", "two"])
    assert handle(broker, "move", "Q", [0, 1, 2], to="SMALL") == (1, {"4.0": 2030, "4.2": 2053})
    assert handle(broker, "move", "Q", [0], to="Q") == (0, {"4.0": 2046})
    assert handle(broker, "retry", "Q", [0]) == (0, {"4.0": 2085})
    assert bodies(broker.browse("Q")) == ["long", "two"]


def test_a_move_is_a_put_like_any_other(broker, client):
    subscriber = client.receiver("topic://t")
    broker.admin("bridge_create", source="topic:t", target="queue:COPY")
    broker.put("Q", [Message(body="m", priority=7)])
    assert broker.admin("messages_move", queue="Q", positions=["7.0"], to="topic://t")["done"] == 1
    assert subscriber.get().message.priority == 7
    assert (bodies(broker.browse("COPY")), broker.depth("Q")) == (["m"], 0)


def test_bad_commands_do_nothing(broker, client):
    broker.put("Q", ["m"])
    broker.create("CLOSED", get=False)
    for queue, positions, code in [
        ("Q", ["4.0", "first"], 2046),
        ("Q", ["4.0"] * 10_001, 2046),
        ("NONE", ["4.0"], 2085),
        ("CLOSED", ["4.0"], 2016),
        (broker.connect().temporary_queue().address, ["4.0"], 2035),
    ]:
        reply = client.admin("messages_delete", queue=queue, positions=positions)
        assert reply["refused"]["code"] == code
    last = 2**60 - 1
    assert handle(broker, "delete", "Q", [last]) == (0, {f"4.{last}": 2033})
    assert broker.depth("Q") == 1


def test_a_retry_starts_afresh_at_any_size(broker):
    generator = random.Random(9)
    # Renaming the duplicate id takes some of these past the end of a chunk.
    sizes = [1, *range(CHUNK - 72, CHUNK - 40, 4), 3 * CHUNK + 5]
    contents = [generator.randbytes(size) for size in sizes]
    broker.put(
        "Q",
        [
            Message(body=body, durable=True, properties={"BATON_DEDUP_ID": f"{number:02}"})
            for number, body in enumerate(contents)
        ],
    )
    reject_all(broker, "Q")
    broker.restart()
    assert handle(broker, "retry", DEAD_LETTER_QUEUE, range(len(sizes))) == (len(sizes), {})
    broker.crash_and_restart()
    retried = broker.browse("Q")
    assert counted(retried) == [(body, 0) for body in contents]
    assert retried[-1].message.properties == {"BATON_DLQ_DEDUP_ID": f"{len(sizes) - 1:02}"}
    assert broker.depth(DEAD_LETTER_QUEUE) == 0


def test_a_letter_goes_back_to_the_source_that_it_names(broker):
    written = {"BATON_DLQ_REASON": "2053 MQRC_Q_FULL", "BATON_DLQ_SOURCE": "HOME", "own": 1}
    broker.put(DEAD_LETTER_QUEUE, [Message(body="loaded", durable=True, properties=written)])
    with broker.connect(name="app") as client:
        subscriber = subscribe(client, "topic://t", "kept", durable=True)
        broker.put("topic://t", ["published"])
        subscriber.get().reject()
        subscriber.detach()
    # It is still a dead letter there.
    assert handle(broker, "move", DEAD_LETTER_QUEUE, [0, 1], to="PARKED") == (2, {})
    assert handle(broker, "retry", "PARKED", [0, 1]) == (2, {})
    assert [it.message.properties for it in broker.browse("HOME")] == [{"own": 1}]
    assert broker.subscriptions("name", "depth") == [("kept", 1)]


def test_deleting_the_poison_message_ends_a_halt(broker, client):
    broker.create("Q", order="strict", backout_threshold=1)
    broker.put("Q", ["poison", "next"])
    receiver = client.receiver("Q")
    receiver.get().modify(failed=True)
    broker.expect("Q", held=0)
    assert len(broker.show("Q")["halts"]) == 1
    receiver.grant(1)
    assert handle(broker, "delete", "Q", [0]) == (1, {})
    assert receiver.next().body == "next"


def test_a_message_for_another_queue_manager_moves_on_and_off_its_transmission_queue(broker):
    broker.create("QM2", usage="xmit")
    broker.put("Q", ["m"])
    assert handle(broker, "move", "Q", [0], to="queue://QM2/FAR") == (1, {})
    [waiting] = broker.browse("QM2")
    assert waiting.message.properties == {"BATON_XMIT_TO": "queue://QM2/FAR"}
    assert handle(broker, "move", "QM2", [0], to="Q") == (1, {})
    assert [(it.body, it.message.properties) for it in broker.browse("Q")] == [("m", None)]
