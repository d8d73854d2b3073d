"""EMS's monitor topics."""

import json
import subprocess

import pytest
from proton import Message

from harness.access import add_user, log_in
from harness.broker import BINARY
from harness.errors import RefusedError, refused
from harness.events import PERFORMANCE, enable, fields
from harness.gateways import route
from harness.sources import select, subscribe
from harness.waiting import wait_until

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


def topics(deliveries):
    return [it.message.address.removeprefix("$sys.monitor.") for it in deliveries]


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
