"""When a queue puts a trigger message on its initiation queue."""

import time

import pytest
from proton import Message, symbol

from harness.broker import DEAD_LETTER_QUEUE
from harness.links import bodies
from harness.programs import define
from harness.waiting import wait_until


@pytest.fixture
def monitor(broker):
    broker.create("INIT")
    define(broker, "process", "P", APPLICID="/bin/app -v", ENVRDATA="&", USERDATA="用户")
    return broker.connect().receiver("INIT")


def triggered(broker, name="Q", **attributes):
    defaults = {"trigger": "true", "initiation_queue": "INIT", "process": "P"}
    broker.create(name, **defaults | attributes)


def triggers(monitor):
    """The queues that have triggered since the last call."""
    deliveries = monitor.drain()
    for each in deliveries:
        each.accept()
    return bodies(deliveries)


def test_first_triggers_once_for_each_time_that_the_queue_fills(broker, client, monitor):
    triggered(broker, trigger_data="data")
    unit = client.transaction()
    client.sender("Q").send_all(["a", "b"], unit)
    assert triggers(monitor) == []
    unit.commit()
    [trigger] = monitor.drain()
    trigger.accept()
    assert not trigger.message.durable
    assert trigger.message.properties == {
        "QMgrName": "QM1",
        "QName": "Q",
        "ProcessName": "P",
        "TriggerData": "data",
        "ApplType": "UNIX",
        "ApplId": "/bin/app -v",
        "EnvData": "&",
        "UserData": "用户",
    }
    broker.put("Q", ["c"])
    assert triggers(monitor) == []
    broker.admin("queue_purge", name="Q")
    broker.put("Q", ["d"])
    assert triggers(monitor) == ["Q"]


def test_the_last_consumer_to_leave_messages_behind_triggers_again(broker, client, monitor):
    triggered(broker)
    first, second = client.receiver("Q"), client.receiver("Q")
    client.browser("Q")
    broker.put("Q", ["a"])
    first.close()
    assert triggers(monitor) == []
    second.close()
    assert triggers(monitor) == ["Q"]
    # What a unit of work holds is left behind only if that is backed out.
    for end, expected in (("rollback", ["Q"]), ("commit", [])):
        unit, link = client.transaction(), client.receiver("Q")
        link.get(unit)
        link.close()
        assert triggers(monitor) == []
        getattr(unit, end)()
        assert triggers(monitor) == expected


def test_every_triggers_for_each_message_of_enough_priority(broker, client, monitor):
    triggered(broker, trigger_type="every", trigger_priority=5)
    consumer = client.receiver("Q")
    broker.put("Q", [Message(body="m", priority=priority) for priority in (5, 4, 9, 0, 5)])
    assert triggers(monitor) == ["Q"] * 3
    consumer.close()
    assert triggers(monitor) == []


def test_depth_triggers_once_and_turns_triggering_off_for_good(broker, monitor):
    triggered(broker, trigger_type="depth", trigger_depth=600, trigger_priority=4)
    broker.put("Q", [*["m"] * 599, Message(body="low", priority=3)])
    assert triggers(monitor) == []
    broker.put("Q", ["m", "m"])
    assert triggers(monitor) == ["Q"]
    broker.crash_and_restart()
    broker.expect("Q", trigger=False, depth=601)
    monitor = broker.connect().receiver("INIT")
    assert triggers(monitor) == []
    broker.alter("Q", trigger="true")
    assert triggers(monitor) == ["Q"]


def test_depth_stays_on_while_its_trigger_message_has_no_place(broker, monitor):
    broker.alter("INIT", max_depth=1)
    broker.alter(DEAD_LETTER_QUEUE, put="disabled")
    broker.put("INIT", ["filler"])
    triggered(broker, trigger_type="depth")
    broker.put("Q", ["a"])
    assert triggers(monitor) == ["filler"]
    broker.expect("INIT", depth=0)
    broker.put("Q", ["b"])
    assert triggers(monitor) == ["Q"]


def test_a_monitor_hears_of_what_came_while_there_was_none(broker, monitor):
    for name, kind in (("A", "first"), ("B", "every"), ("C", "none"), ("EMPTY", "every")):
        triggered(broker, name, trigger_type=kind)
    monitor.close()
    for name in "ABC":
        broker.put(name, ["a", "b"])
    assert broker.depth("INIT") == 0
    for _ in range(2):
        assert sorted(triggers(broker.connect().receiver("INIT"))) == ["A", "B"]
        assert triggers(broker.connect().receiver("INIT")) == []
        broker.crash_and_restart()


def test_a_trigger_comes_once_what_held_it_back_is_mended(broker, monitor):
    triggered(broker, "A", process="LATE")
    triggered(broker, "B", get="disabled")
    triggered(broker, "C")
    broker.put("A", ["m"])
    broker.put("B", ["m"])
    assert triggers(monitor) == []
    wait_until(lambda: "A cannot trigger: its `process`" in broker.log, "the warning")
    define(broker, "process", "LATE")
    broker.alter("B", get="enabled")
    assert triggers(monitor) == ["A", "B"]
    for name in "AB":
        broker.admin("queue_delete", name=name, purge=True)
    broker.alter("INIT", put="disabled")
    broker.put("C", ["m"])
    assert triggers(monitor) == []
    broker.alter("INIT", put="enabled")
    assert triggers(monitor) == ["C"]


def test_a_delayed_message_triggers_when_it_is_due(broker, monitor):
    triggered(broker)
    due = int(time.time() * 1000) + 300
    broker.put("Q", [Message(body="m", annotations={symbol("x-opt-delivery-time"): due})])
    assert monitor.get().body == "Q"
    assert time.time() * 1000 >= due


def test_no_trigger_message_leads_to_ever_more(broker, monitor):
    broker.alter("INIT", max_depth=1)
    rules = {"trigger": "true", "trigger_type": "every", "initiation_queue": "INIT", "process": "P"}
    broker.alter(DEAD_LETTER_QUEUE, **rules)
    triggered(broker, trigger_type="every")
    broker.put("Q", ["a", "b"])
    [letter] = broker.browse(DEAD_LETTER_QUEUE)
    assert letter.message.properties["BATON_DLQ_REASON"] == "2053 MQRC_Q_FULL"
    monitor.get().reject()
    broker.expect(DEAD_LETTER_QUEUE, depth=2)
    assert triggers(monitor) == []
    broker.alter("INIT", max_depth=0, **rules)
    broker.put("INIT", ["its own"])
    assert triggers(monitor) == ["its own"]


def test_trigger_data_is_bounded(client):
    reply = client.admin("queue_create", name="Q", attributes={"trigger_data": "x" * 4097})
    assert "4096 bytes" in reply["refused"]["cause"]
