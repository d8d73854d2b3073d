"""MQ's event queues, and EMS's monitor topics."""

import json
import subprocess

import pytest
from proton import Message

from harness.access import add_user, log_in
from harness.broker import BINARY
from harness.errors import RefusedError, refused
from harness.gateways import route
from harness.mqsc import mqsc
from harness.sources import select, subscribe
from harness.waiting import wait_until

PERFORMANCE = "SYSTEM.ADMIN.PERFM.EVENT"
CHANNEL = "SYSTEM.ADMIN.CHANNEL.EVENT"
MANAGER = "SYSTEM.ADMIN.QMGR.EVENT"
STALLING_SYNC = """
#define _GNU_SOURCE
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>
int fdatasync(int file) {
    while (access(getenv("STALL_WHILE"), F_OK) == 0) usleep(2000);
    return syscall(SYS_fdatasync, file);
}
"""


def fields(deliveries, *names):
    return [tuple(it.message.properties.get(name) for name in names) for it in deliveries]


def topics(deliveries):
    return [it.message.address.removeprefix("$sys.monitor.") for it in deliveries]


def enable(broker, **attributes):
    broker.admin("manager_alter", attributes=attributes)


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


def test_monitor_topics_tell_of_clients_and_commands(broker, client):
    monitor = select(client, "$sys.monitor.*.*", "conn_clientid = 'app'")
    changes = client.receiver("$sys.monitor.admin.change")
    broker.create("Q", max_depth=1)
    with broker.connect(name="app") as app:
        sender = app.sender("Q")
        sender.send("m")
        with refused(2053):
            sender.send("m")
        sender.close()
        app.receiver("Q")
    events = monitor.take(7)
    assert topics(events) == [
        *["connection.connect", "producer.create", "limits.queue", "producer.destroy"],
        *["consumer.create", "consumer.destroy", "connection.disconnect"],
    ]
    assert fields(events[1:2], "event_class", "event_action", "target_dest_name") == [
        ("producer", "create", "Q")
    ]
    broker.admin("user_create", name="u", attributes={"password": "a-secret"})
    commands = [json.loads(command) for (command,) in fields(changes.take(2), "command")]
    assert [it["command"] for it in commands] == ["queue_create", "user_create"]
    assert "a-secret" not in str(commands)
    with refused(2051):
        client.sender("$sys.monitor.admin.change")


def test_monitor_topics_tell_of_messages_but_not_of_their_own(broker, client):
    monitor = select(
        client, "$sys.monitor.>", "event_class IN ('q', 't') AND object NOT LIKE '$tmp%'"
    )
    with broker.connect() as app:
        app.sender("Q").send_all([Message(id="ID:1", body="m"), "rejected"])
        receiver = app.receiver("Q")
        receiver.get().accept()
        receiver.get().reject()
        app.sender("topic://a.b").send("m")
    events = monitor.take(7)
    assert topics(events) == ["q.r.Q", "q.r.Q", "q.s.Q", "q.a.Q", "q.s.Q", "q.p.Q", "t.r.a.b"]
    assert events[0].message.properties["message_id"] == "ID:1"
    for each in events:
        each.accept()
    assert monitor.drain() == []


def test_an_event_waits_until_what_it_tells_of_is_durable(start_broker, tmp_path):
    shim, switch = tmp_path / "stall.so", tmp_path / "stall"
    compiler = ["cc", "-shared", "-fPIC", "-x", "c", "-o", shim, "-"]
    subprocess.run(compiler, input=STALLING_SYNC, text=True, check=True)
    broker = start_broker(launcher=["env", f"LD_PRELOAD={shim}", f"STALL_WHILE={switch}"])
    broker.admin("store_create", name="other")
    broker.create("Q", store="other", max_depth=1, depth_high_event=True)
    enable(broker, performance_events="enabled")
    client = broker.connect()
    client.admin("status")
    held = [client.receiver(f"$sys.monitor.{it}") for it in ("q.r.Q", "admin.*", "queue.create")]
    held.append(client.receiver(PERFORMANCE))
    prompt = client.receiver("$sys.monitor.connection.connect")
    sender, admin = client.sender("Q"), client.sender("$admin")
    for each in held:
        each.grant(1)
    replies = broker.connect().temporary_queue()
    assert held[2].next().message.properties["object"] == replies.address
    held[2].grant(1)
    prompt.get()

    switch.touch()
    sender.start(Message(body="m", durable=True))
    request = json.dumps({"command": "queue_create", "name": "NEW"})
    admin.start(Message(body=request, reply_to=replies.address))
    wait_until(lambda: client.admin("status")["status"]["queues"] == 5, "the commands")
    broker.connect()
    prompt.get()
    assert [it.has_message() for it in held] == [False] * 4
    switch.unlink()
    kinds = fields([it.next() for it in held], "event")
    assert kinds == [("q.r",), ("admin.change",), ("queue.create",), ("queue_depth_high",)]


def test_monitor_topics_tell_of_queues_and_flow_control(broker, client):
    selector = "object = 'Q' AND event_class IN ('queue', 'flow')"
    monitor = select(client, "$sys.monitor.*.*", selector)
    broker.create("Q", flow_control=10)
    client.sender("Q").send("m" * 20)
    broker.consume("Q")
    broker.admin("queue_delete", name="Q", force=True)
    expected = ["queue.create", "flow.engaged", "flow.disengaged", "queue.delete"]
    assert topics(monitor.take(4)) == expected


def test_monitor_topics_tell_of_limits_and_failed_logins(start_broker):
    broker = start_broker(dev=False)
    add_user(broker, "app")
    limited = {"max_depth": "1", "overflow_policy": "reject_incoming"}
    broker.admin("topic_create", name="t", attributes=limited)
    enable(broker, max_connections_per_user="1")
    client = broker.connect()
    monitor = select(client, "$sys.monitor.*.*", "reason_code > 0")
    subscribe(client, "t")
    with refused(2053):
        client.sender("topic://t").send_all(["m", "m"])
    log_in(broker, "app")
    with refused(2025):
        log_in(broker, "app")
    with pytest.raises(RefusedError):
        broker.connect(user="app", password="wrong")
    assert fields(monitor.take(3), "event", "object", "reason_code") == [
        ("limits.topic", "t", 2053),
        ("limits.connection", "app", 2025),
        ("connection.error", "app", 2035),
    ]


def test_monitor_topics_tell_of_routes(sites):
    near, far = sites.start("AB")
    monitor = near.connect().receiver("$sys.monitor.route.*")
    route(near, far)
    far.kill()
    assert fields(monitor.take(2), "event", "object") == [
        ("route.connect", "B"),
        ("route.disconnect", "B"),
    ]
    near.admin("gateway_create", family="route", name="C", attributes={"url": far.url})
    assert fields([monitor.get()], "event", "object") == [("route.error", "C")]


def test_monitor_topics_tell_of_a_subscription_under_its_own_topic(broker, client):
    monitor = client.receiver("$sys.monitor.t.>")
    subscriber = subscribe(client, "a.*")
    broker.put("topic://a.b", ["accepted", "rejected"])
    subscriber.get().accept()
    subscriber.get().reject()
    expected = ["t.r.a.b", "t.r.a.b", "t.s.a.*", "t.a.a.*", "t.s.a.*", "t.p.a.*"]
    assert topics(monitor.take(6)) == expected


def test_a_flood_of_monitor_events_is_bounded_and_spares_others(broker, client):
    enable(broker, performance_events="enabled")
    broker.create("Q", max_depth=20_000, depth_high=50, depth_high_event=True)
    client.receiver("$sys.monitor.q.r.Q")
    # One commit, and so one step.
    put = [BINARY, "--url", broker.url, "put", "Q", "--lines", "--atomic"]
    subprocess.run(put, input="m\n" * 10_001, text=True, check=True, env={})
    broker.put("Q", ["m"])
    assert broker.subscriptions("depth") == [(10_000,)]
    assert fields(broker.browse(PERFORMANCE), "event", "depth") == [("queue_depth_high", 10_001)]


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
