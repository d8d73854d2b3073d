"""`baton diagnose` names what holds up a queue, and its commands mend that."""

import tempfile
from pathlib import Path

import pytest
from proton import Message

from harness.broker import DEAD_LETTER_QUEUE
from harness.commands import baton, command
from harness.diagnosis import IMPATIENT, ODD_NAME, evidence, findings, mend, only, running
from harness.errors import refused
from harness.gateways import remote_queue
from harness.sites import Sites
from harness.waiting import DEADLINE_SECONDS, eventually, wait_until


@pytest.fixture(scope="module")
def shared_broker(tmp_path_factory):
    with Sites(tmp_path_factory.mktemp("diagnose")) as sites:
        yield sites.start("A")[0]


@pytest.fixture
def broker(shared_broker):
    yield shared_broker
    while shared_broker.clients:
        shared_broker.clients.pop().vanish()
    for queue in shared_broker.admin("queue_list"):
        if queue["name"].startswith(("$", "SYSTEM.")):
            shared_broker.admin("queue_purge", name=queue["name"])
        else:
            shared_broker.admin("queue_delete", name=queue["name"], purge=True, force=True)


@pytest.fixture
def memory():
    """A data directory whose syncs other tests cannot make slow."""
    with tempfile.TemporaryDirectory(dir="/dev/shm", ignore_cleanup_errors=True) as folder:
        yield Path(folder)


@pytest.mark.parametrize("limit", [{"max_depth": 2}, {"max_bytes": 2500}])
def test_a_full_queue(broker, limit):
    broker.create(ODD_NAME, **limit)
    broker.create("RING", overflow_policy="discard_old", **limit)
    broker.put("RING", ["x" * 1000] * 3)
    sender = broker.connect().sender(ODD_NAME)
    sender.send_all(["x" * 1000] * 2)
    with refused(2053):
        sender.send("x" * 1000)
    finding = only(broker, "full_queue", ODD_NAME)
    assert "refused" in evidence(finding)
    text = baton(broker, "diagnose", "--interval", "50ms", status=1).stdout
    assert "CRITICAL full_queue" in text
    assert f"\n    {finding['commands'][0]['command']}\n" in text
    mend(finding)
    sender.send("x" * 1000)
    assert findings(broker) == []


def test_many_queues_that_discard_old_messages_are_not_full(memory, start_broker):
    broker = start_broker(data=memory)
    with broker.connect() as client:
        for number in range(205):
            name = f"RING.{number}"
            limits = {"max_depth": "1", "overflow_policy": "discard_old"}
            client.admin("queue_create", name=name, attributes=limits)
            client.sender(name).send(Message(body="x", durable=False))
    assert findings(broker) == []


def test_a_queue_that_refuses_puts(broker):
    broker.create("CLOSED", put="disabled")
    assert findings(broker) == []
    with refused(2051):
        broker.put("CLOSED", ["x"])
    mend(only(broker, "disabled_queue", "CLOSED"))
    broker.put("CLOSED", ["x"])
    assert findings(broker) == []


def test_a_transmission_queue_that_no_channel_sends(broker):
    broker.create("FAR", usage="xmit")
    remote_queue(broker, "ORDERS", "FAR")
    broker.put("ORDERS", ["anvil"])
    assert "1 message" in evidence(only(broker, "failed_channel", "FAR", *IMPATIENT))


def test_a_stopped_client_channel(broker):
    baton(broker, "channel", "create", "APPS", "type=client")
    baton(broker, "channel", "stop", "APPS")
    mend(only(broker, "failed_channel", "APPS"))
    assert findings(broker, "--channel", "APPS") == []


def test_a_full_subscription(broker):
    baton(broker, "topic", "create", "prices.>", "max_depth=1")
    subscriber = broker.connect().receiver("topic://prices.gold")
    # The limit is inherited at first, and then the topic's own.
    for _ in range(2):
        broker.put("topic://prices.gold", ["first", "second"])
        [finding] = findings(broker)
        assert finding["summary"].startswith("A subscription to prices.gold is full")
        mend(finding)
        assert findings(broker) == []
    assert len(subscriber.drain()) == 2


def test_a_dead_letter_backlog_comes_after_what_is_worse(broker):
    broker.put("ORDERS", ["a", "b", "c"])
    with broker.connect() as client:
        for each in client.receiver("ORDERS").take(3):
            each.reject()
    broker.expect(DEAD_LETTER_QUEUE, depth=3)
    broker.create("ZULU", max_depth=1)
    broker.put("ZULU", ["z"])
    full, letters = findings(broker)
    assert (full["kind"], letters["kind"]) == ("full_queue", "dead_letter_backlog")
    assert "3 from ORDERS: 65536 REJECTED" in evidence(letters)
    mend(letters)
    assert (broker.depth("ORDERS"), broker.depth(DEAD_LETTER_QUEUE)) == (3, 0)


def test_a_slow_consumer_and_then_none(broker):
    broker.put("WORK", ["job"] * 300)
    receiver = (client := broker.connect(name="sloth")).receiver("WORK")
    receiver.get().accept()
    receiver.get()
    assert findings(broker) == []
    finding = only(broker, "slow_consumer", "WORK", *IMPATIENT)
    assert "sloth" in evidence(finding)
    assert "sloth" in mend(finding)
    client.close()
    only(broker, "no_consumer", "WORK", *IMPATIENT)
    broker.alter("WORK", get="disabled")
    mend(only(broker, "disabled_queue", "WORK", *IMPATIENT))
    assert len(broker.consume("WORK")) == 299


def test_a_message_that_is_backed_out_for_ever(broker):
    broker.put("WORK", ["poison"])
    with running(*command(broker, "consume", "WORK", "--exec", "false")):
        mend(only(broker, "poison_message", "WORK", *IMPATIENT, interval="300ms"))
        broker.expect(DEAD_LETTER_QUEUE, depth=1)


def test_a_halted_queue(broker):
    broker.create("STRICT", order="strict", backout_threshold=1)
    broker.put("STRICT", [Message(body="poison", id="ID:bad", durable=True), "good"])
    receiver = broker.connect().receiver("STRICT")
    receiver.get().modify(failed=True)
    finding = only(broker, "halted_queue", "STRICT")
    assert "ID:bad" in evidence(finding)
    mend(finding, step=1)
    assert receiver.get().body == "good"


def test_a_stuck_unit_of_work(broker):
    broker.create("STRICT", order="strict")
    broker.put("STRICT", ["first"])
    stuck = broker.connect(name="stuck")
    stuck.receiver("STRICT").get(stuck.transaction())
    waiting = broker.connect().receiver("STRICT")
    waiting.grant(1)
    waiting.client.admin("status")
    [number] = [it["id"] for it in broker.admin("connection_list") if it["client_id"] == "stuck"]
    finding = only(broker, "stuck_unit", str(number), *IMPATIENT)
    assert finding["severity"] == "critical"
    mend(finding)
    assert waiting.next().body == "first"


def test_a_missing_and_an_extra_token(broker):
    baton(broker, "token", "init", "TOKEN.Q")
    baton(broker, "get", "TOKEN.Q")
    broker.put("WORK", ["job"])
    with running(*command(broker, "consume", "WORK", "--token", "TOKEN.Q", "--count", "1")) as it:
        broker.expect("TOKEN.Q", input_handles=1)
        missing = only(broker, "missing_token", "TOKEN.Q")
        mend(missing)
        assert it.wait(DEADLINE_SECONDS) == 0
    mend(missing)
    mend(only(broker, "extra_token", "TOKEN.Q"))
    assert broker.depth("TOKEN.Q") == 1
    mend(missing)
    mend(only(broker, "extra_token", "TOKEN.Q"), step=1)
    assert (findings(broker), broker.depth("TOKEN.Q")) == ([], 2)


def test_it_agrees_with_the_alert_on_what_an_extra_token_is(broker):
    def alerted():
        return "token_extra" in [it["rule"] for it in broker.admin("alert_list")["alerts"]]

    baton(broker, "token", "init", "TOKEN.Q", "--count", "2")
    # What MQSC gives every queue.
    broker.alter("TOKEN.Q", max_depth=5000)
    finding = only(broker, "extra_token", "TOKEN.Q")
    eventually(alerted, True)
    mend(finding, step=1)
    assert findings(broker) == []
    eventually(alerted, False)


def test_a_branch_in_doubt(broker):
    xid = "1:6f72:6261"
    client = broker.connect()
    control, unit = client.sender("$xa"), client.transaction()
    control.send(Message(properties={"operation": "start", "xid": xid}), unit)
    client.sender("PAID").send("paid", unit)
    unit.commit()
    control.send(Message(properties={"operation": "prepare", "xid": xid}))
    mend(only(broker, "in_doubt_branch", xid, *IMPATIENT))
    assert broker.depth("PAID") == 1


def test_a_healthy_broker_under_load_gets_no_finding(memory, start_broker):
    broker = start_broker(data=memory)
    baton(broker, "token", "init", "TOKEN.Q")
    broker.create("RING", order="strict")
    broker.put("RING", ["job"] * 50)
    broker.put("WORK", ["job"] * 500)
    circling = command(broker, "consume", "RING", "--to", "RING")
    by_token = command(broker, "consume", "WORK", "--to", "WORK", "--token", "TOKEN.Q")
    with running(*circling), running(*circling), running(*by_token), running(*by_token):
        for queue in ("RING", "WORK"):
            wait_until(lambda name=queue: broker.show(name)["dequeued"], "the load")
        before = broker.admin("figures")["dequeued"]
        finished = baton(broker, "diagnose")
        assert broker.admin("figures")["dequeued"] > before
    assert finished.stdout == "QM1: no findings.\n"
