"""The paths of traced messages."""

import json

from proton import Message

from harness.broker import DEAD_LETTER_QUEUE
from harness.commands import baton
from harness.errors import refused


def path(broker, message_id):
    return [(it["step"], it["queue"]) for it in broker.admin("trace", message_id=message_id)]


def traced(message_id, **fields):
    return Message(id=message_id, body="m", properties={"JMS_TIBCO_MSG_TRACE": "on"}, **fields)


def test_a_publication_is_followed_through_every_copy(broker):
    broker.admin("bridge_create", source="topic:t", target="queue:Q")
    with broker.connect() as client:
        subscriber = client.receiver("topic://t")
        client.sender("topic://t").send_all([traced("ID:1"), Message(id="ID:2", body="m")])
        subscriber.get().accept()
        receiver, unit = client.receiver("Q"), client.transaction()
        receiver.get(unit)
        unit.rollback()
        receiver.get().reject()
    broker.admin("messages_retry", queue=DEAD_LETTER_QUEUE, positions=["4.0"])
    broker.admin("messages_delete", queue="Q", positions=["4.2"])
    on_queue = ["delivered", "backed_out", "delivered", "backed_out", "dead_lettered"]
    assert path(broker, "ID:1") == [
        *[("published", "t"), ("copied", "t"), ("bridged", "Q")],
        *[("delivered", "t"), ("consumed", "t")],
        *[(step, "Q") for step in on_queue],
        *[("retried", DEAD_LETTER_QUEUE), ("put", "Q"), ("deleted", "Q")],
    ]
    steps = broker.admin("trace", message_id="ID:1")
    assert (steps[7]["detail"], steps[7]["user"]) == ("delivery 2", "anonymous")
    assert DEAD_LETTER_QUEUE in steps[9]["detail"]
    assert path(broker, "ID:2") == []


def test_a_queue_traces_what_it_refuses_and_what_expires(broker):
    broker.create("Q", trace="basic", max_length=1)
    broker.put("Q", [Message(id="plain", body="m", ttl=0.01)])
    with refused(2030):
        broker.put("Q", [Message(id="ID:long", body="long")])
    broker.expect("Q", expired=1)
    for spelling in ("plain", "ID:AMQP_NO_PREFIX:plain"):
        assert path(broker, spelling) == [("put", "Q"), ("expired", "Q")]
    assert path(broker, "ID:long") == [("refused", "Q")]


def test_only_the_latest_steps_are_kept(broker, client):
    for _ in range(99):
        client.receiver("topic://t")
    broker.put("topic://t", [traced(f"ID:{number}") for number in range(101)])
    assert [len(path(broker, f"ID:{number}")) for number in (0, 1, 100)] == [0, 100, 100]


def test_the_command_line_shows_a_path(broker):
    broker.create("ORDERS", trace="basic")
    broker.put("ORDERS", [Message(body="anvil", id="ID:17", durable=True)])
    with broker.connect() as client:
        receiver = client.receiver("ORDERS")
        receiver.get().modify(failed=True)
        receiver.get().accept()
    steps = [line.split()[1] for line in baton(broker, "trace", "ID:17").stdout.splitlines()[1:]]
    assert steps == ["put", "delivered", "backed_out", "delivered", "consumed"]
    assert json.loads(baton(broker, "trace", "ID:17", "--json").stdout)[0]["queue"] == "ORDERS"
    assert "trace=basic" in baton(broker, "trace", "ID:18", status=1).stderr
