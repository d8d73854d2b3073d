"""MQ's event queues."""

import json
import subprocess

import pytest

from harness.access import add_user, log_in
from harness.broker import BINARY
from harness.errors import RefusedError, refused
from harness.events import PERFORMANCE, enable, fields
from harness.mqsc import mqsc
from harness.waiting import wait_until

CHANNEL = "SYSTEM.ADMIN.CHANNEL.EVENT"
MANAGER = "SYSTEM.ADMIN.QMGR.EVENT"


def take(broker, count):
    with broker.connect() as client:
        for each in client.receiver("Q").take(count):
            each.accept()


def overfill(broker, name):
    with refused(2053):
        broker.put(name, ["m"])


def test_depth_events_disarm_themselves_and_arm_each_other(broker):
    def events():
        return fields(broker.consume(PERFORMANCE), "event", "reason_code", "depth")

    def armed():
        shown = mqsc(broker, "DISPLAY QLOCAL(Q) QDPHIEV QDPLOEV QDPMAXEV")
        return [it for it in ("HI", "LO", "MAX") if f"QDP{it}EV(ENABLED)" in shown]

    mqsc(broker, "DEFINE QLOCAL(Q) MAXDEPTH(10) QDEPTHHI(70) QDEPTHLO(30) QDPHIEV(ENABLED)")
    broker.put("Q", ["m"] * 7)
    take(broker, 7)
    mqsc(broker, "ALTER QMGR PERFMEV(ENABLED)")
    broker.put("Q", ["m"] * 6)
    assert events() == []
    broker.put("Q", ["m"])
    broker.put("Q", ["m"] * 3)
    assert (events(), armed()) == ([("queue_depth_high", 2224, 7)], ["LO", "MAX"])
    overfill(broker, "Q")
    overfill(broker, "Q")
    assert events() == [("queue_full", 2053, 10)]
    broker.restart()
    take(broker, 6)
    assert (events(), armed()) == ([], ["LO"])
    take(broker, 1)
    take(broker, 1)
    [low] = broker.consume(PERFORMANCE)
    body = json.loads(low.body)
    assert (body["kind"], body["object"], body["details"]["depth"]) == ("queue_depth_low", "Q", "3")
    assert armed() == ["HI", "MAX"]


def test_a_full_event_queue_loses_events_and_nothing_else(broker):
    broker.create(PERFORMANCE, max_depth=1, depth_high_event=True)
    enable(broker, performance_events="enabled")
    for name in ("A", "B"):
        broker.create(name, max_depth=1, depth_high_event=True)
        broker.put(name, ["m"])
    assert fields(broker.browse(PERFORMANCE), "object") == [("A",)]
    assert broker.depth("B") == 1
    wait_until(lambda: "dropped an event message, 1 in all" in broker.log, "the log")


def test_a_queue_gets_no_event_about_itself(broker):
    broker.create("Q", max_depth=10, depth_high=0, depth_low=100, depth_high_event=True)
    broker.create(PERFORMANCE, type="alias", target="Q")
    enable(broker, performance_events="enabled")
    broker.put("Q", ["m"])
    take(broker, 1)
    assert broker.show("Q")["enqueued"] == 1


def test_an_event_queue_may_be_remote(broker):
    broker.create("HQ", usage="xmit")
    broker.create(PERFORMANCE, type="remote", remote_manager="HQ", remote_name="EVENTS")
    broker.create("Q", max_depth=1, depth_high_event=True)
    enable(broker, performance_events="enabled")
    broker.put("Q", ["m"])
    assert fields(broker.browse("HQ"), "server", "BATON_XMIT_TO") == [("QM1", "queue://HQ/EVENTS")]


def test_channel_events(broker):
    def expect(*expected):
        wait_until(lambda: broker.depth(CHANNEL) >= len(expected), "the events")
        assert sorted(fields(broker.consume(CHANNEL), "object", "event", "qualifier")) == [
            *expected
        ]

    gateway = {"family": "channel", "name": "C"}
    broker.create("XMIT", usage="xmit")
    sender = {"type": "sender", "xmit_queue": "XMIT", "url": broker.url, "short_interval": "1h"}
    mqsc(broker, "ALTER QMGR CHLEV(EXCEPTION)")
    # It dials its own queue manager, which has no such receiver.
    broker.admin("gateway_create", **gateway, attributes=sender)
    expect(("C", "channel_stopped", "retry"))
    broker.admin("gateway_stop", **gateway)
    expect(("C", "channel_stopped_by_user", None))
    broker.admin("channel_create", name="APPS")
    for setting, started in [("exception", []), ("enabled", [("APPS", "channel_started", None)])]:
        enable(broker, channel_events=setting)
        broker.admin("channel_stop", name="APPS")
        broker.admin("channel_start", name="APPS")
        expect(*started, ("APPS", "channel_stopped_by_user", None))


def test_a_channel_between_two_queue_managers_starts_and_ends(start_broker, tmp_path):
    here, there = start_broker(), start_broker(data=tmp_path / "there", name="QM2")
    gateway = {"family": "channel", "name": "C"}
    enable(there, channel_events="enabled")
    there.admin("gateway_create", **gateway, attributes={"type": "receiver"})
    here.create("XMIT", usage="xmit")
    sender = {"type": "sender", "xmit_queue": "XMIT", "url": there.url}
    here.admin("gateway_create", **gateway, attributes=sender)
    events = there.connect().receiver(CHANNEL)
    assert fields([events.get()], "event", "reason_code", "partner") == [
        ("channel_started", 2282, "QM1")
    ]
    here.admin("gateway_stop", **gateway)
    assert fields([events.get()], "event", "qualifier") == [("channel_stopped", "ok")]


def test_authority_events(start_broker):
    broker = start_broker(dev=False)
    add_user(broker, "app")
    mqsc(broker, "ALTER QMGR AUTHOREV(ENABLED)")
    with pytest.raises(RefusedError):
        broker.connect(user="app", password="wrong")
    client = log_in(broker, "app")
    for _ in range(2):
        with refused(2035) as caught:
            client.sender("Q")
    events = broker.consume(MANAGER)
    found = fields(events, "object", "qualifier", "right", "target_dest_name")
    assert found == [("app", "connect", None, None), ("app", "use", "send", "Q")]
    assert events[1].message.properties["reference"] in caught.value.description


def test_an_export_defines_the_same_events_elsewhere(start_broker, tmp_path):
    def exported(broker):
        command = [BINARY, "--url", broker.url, "export", "--format", "mqsc"]
        return subprocess.check_output(command, text=True, env={})

    original, copy = start_broker(), start_broker(data=tmp_path / "copy")
    mqsc(original, "ALTER QMGR PERFMEV(ENABLED) CHLEV(EXCEPTION)")
    original.create("Q", max_depth=1, depth_high=50, depth_high_event=True)
    original.put("Q", ["m"])
    script = exported(original)
    assert "cannot express" not in script
    mqsc(copy, script)
    assert exported(copy) == script
    assert (copy.show("Q")["depth_high"], copy.show("Q")["depth_low_event"]) == (50, True)
