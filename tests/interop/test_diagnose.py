"""`baton diagnose` names faults that are really provoked, and its commands mend them."""

import json
import os
import shlex
import signal
import socket
import subprocess
import tarfile
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from proton import Condition, Message

from harness.access import PASSWORD, add_user, log_in
from harness.broker import BINARY, DEAD_LETTER_QUEUE
from harness.commands import baton, command
from harness.errors import RefusedError, refused
from harness.gateways import Gateway, channel, remote_queue, route
from harness.groups import active, start_group
from harness.relay import BACK, OUTWARD
from harness.sites import Sites
from harness.small_disk import SmallDisk
from harness.waiting import DEADLINE_SECONDS, eventually, wait_until

ODD_NAME = "-it's;$(true)"
IMPATIENT = ("--patience", "50ms")
SLOW_SYNC = """
#define _GNU_SOURCE
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>
int fdatasync(int file) {
    if (access(getenv("SLOW_WHILE"), F_OK) == 0) usleep(300000);
    return syscall(SYS_fdatasync, file);
}
"""


def run(*words, **options):
    return subprocess.run(
        words, capture_output=True, text=True, timeout=DEADLINE_SECONDS, **{"env": {}} | options
    )


def place(broker):
    return ("--url", broker.url) if broker.dev else ("--data", broker.data)


def report(*options, interval="50ms"):
    finished = run(BINARY, "diagnose", "--json", "--interval", interval, *options)
    assert finished.stdout, finished.stderr
    shown = json.loads(finished.stdout)
    assert finished.returncode == bool(shown["findings"]), finished.stderr
    return shown


def findings(broker, *options, **timing):
    """The disk is shared with other tests, so that it may really be slow."""
    found = report(*place(broker), *options, **timing)["findings"]
    return [each for each in found if each["kind"] != "slow_disk"]


def named(found):
    return [(each["kind"], each["object"]) for each in found]


def only(broker, kind, name, *options, **timing):
    """Waits until that is the one finding."""
    found = []

    def look():
        found[:] = findings(broker, *options, **timing)
        return named(found)

    eventually(look, [(kind, name)])
    assert found[0]["evidence"]
    return found[0]


def shell_line(finding, step=0):
    return finding["commands"][step]["command"].replace("baton", shlex.quote(str(BINARY)), 1)


def mend(finding, step=0, **options):
    """Pastes the command into a shell, as it was printed."""
    finished = run("/bin/sh", "-c", shell_line(finding, step), **options)
    assert finished.returncode == 0, (finding, finished.stderr)
    return finished.stdout


def evidence(finding):
    return " ".join(finding["evidence"])


@contextmanager
def running(*words):
    process = subprocess.Popen(words, stdout=subprocess.DEVNULL, env={"PATH": os.defpath})
    try:
        yield process
    finally:
        process.kill()
        process.wait()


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


def test_a_missing_grant_failing_logins_and_a_malformed_message(start_broker):
    broker = start_broker(dev=False)
    broker.create(ODD_NAME)
    add_user(broker, "app")
    client = log_in(broker, "app")
    with refused(2035):
        client.sender(ODD_NAME)
    mend(only(broker, "missing_grant", "app"))
    sender = client.sender(ODD_NAME)
    assert findings(broker) == []

    with refused(2110):
        sender.send(b"not a message")
    finding = only(broker, "malformed_message", "app")
    assert f"127.0.0.1:{client.socket.getsockname()[1]}" in evidence(finding)

    for _ in range(3):
        with pytest.raises(RefusedError):
            broker.connect(user="app", password="the-new-password")
    expected = [("failing_logins", "app"), ("malformed_message", "app")]
    eventually(lambda: named(findings(broker)), expected)
    mend(findings(broker)[0], input="the-new-password\n")
    broker.connect(user="app", password="the-new-password")
    assert findings(broker, "--since", "1ms") == []


def test_a_client_cannot_have_a_sweeping_grant_or_a_control_code_printed(start_broker):
    broker = start_broker(dev=False)
    add_user(broker, "app")
    client = log_in(broker, "app")
    for address in ("topic://>", "$sys.undelivered", DEAD_LETTER_QUEUE, "a\x1b[2J\x9b2J\nb"):
        with refused(2035):
            client.receiver(address)
    found = findings(broker)
    assert [it["commands"][0]["command"].split()[-2:] for it in found] == [["grant", "list"]] * 4
    for form in ([], ["--json"]):
        text = run(BINARY, "diagnose", "--interval", "50ms", *place(broker), *form).stdout
        assert ("2J" in text, "\x1b" in text, "\x9b" in text) == (True, False, False)


def test_a_disabled_user_and_a_queue_manager_that_is_stopping(start_broker):
    broker = start_broker("--stop-timeout", "10m", dev=False)
    add_user(broker, "app")
    broker.admin("user_alter", name="app", attributes={"enabled": "false"})
    for _ in range(3):
        with pytest.raises(RefusedError):
            log_in(broker, "app")
    finding = only(broker, "failing_logins", "app")
    assert "disabled" in evidence(finding)
    mend(finding)
    log_in(broker, "app")

    broker.create("WORK")
    busy = broker.connect()
    busy.sender("WORK").send("job", busy.transaction())
    broker.quiesce()
    finding = only(broker, "manager_down", "QM1", "--since", "1ms")
    assert "1 unit of work" in evidence(finding)
    mend(finding)
    assert broker.wait_for_exit() == 0


def test_a_frozen_queue_manager_on_this_host_is_no_network_break(start_broker):
    broker = start_broker(dev=False)
    broker.process.send_signal(signal.SIGSTOP)
    with running(BINARY, "status", "--check", *place(broker)) as plugin:
        [finding] = findings(broker)
        assert plugin.wait(DEADLINE_SECONDS) == 2
    assert (finding["kind"], finding["commands"]) == ("manager_down", [])
    assert "hangs" in finding["summary"]


def test_a_viewer_learns_what_it_was_not_shown_and_no_password_is_printed(start_broker):
    broker = start_broker(dev=False)
    add_user(broker, "ops", "view")
    broker.put(DEAD_LETTER_QUEUE, ["stray"])
    shown = report("--url", f"amqp://ops:{PASSWORD}@127.0.0.1:{broker.port}")
    assert ("dead_letter_backlog", DEAD_LETTER_QUEUE) in named(shown["findings"])
    assert "only administrators" in shown["unexamined"][0]
    assert PASSWORD not in json.dumps(shown)
    only(broker, "dead_letter_backlog", DEAD_LETTER_QUEUE)
    [wrong] = report("--url", f"amqp://ops:wrong@127.0.0.1:{broker.port}")["findings"]
    assert wrong["kind"] == "connection_refused"


def test_its_own_connection_tells_a_break_from_a_queue_manager_that_is_down(sites):
    [broker] = sites.start("A", dev=False)
    relay = sites.relay(broker)
    relay.cut()
    assert named(report("--url", relay.url)["findings"]) == [("network_break", relay.url[7:])]
    broker.kill()
    assert named(report("--url", broker.url)["findings"]) == [("manager_down", broker.url[7:])]
    assert [each["kind"] for each in findings(broker)] == ["manager_down"]


def test_a_bad_configuration_and_a_stopped_queue_manager(start_broker, tmp_path):
    broker = start_broker(dev=False)
    config = tmp_path / "baton.toml"
    good = "data = 'data'\nlisten = '127.0.0.1:0'\nhttp = '127.0.0.1:0'\n"
    for wrong, cause in [
        ("idle_timout = '5s'", "baton.toml:4: unknown field `idle_timout`"),
        ("memory_limit = 'lots'", "memory_limit"),
        ("[tls]\ncertificate = 'gone.pem'", "gone.pem"),
    ]:
        config.write_text(good + wrong)
        assert cause in evidence(only(broker, "bad_configuration", str(config), "--config", config))
    config.write_text(good)
    broker.stop()
    [down] = report("--config", config)["findings"]
    assert down["kind"] == "manager_down"
    with running("/bin/sh", "-c", f"exec {shell_line(down)}"):
        wait_until((broker.data / "local.url").exists, "the start")
        assert findings(broker, "--config", config) == []


def test_a_channel_that_fails_is_cut_off_or_has_no_far_end(sites):
    near, far = sites.start("AB")
    relay = sites.relay(far)
    sender, receiver = channel(near, far, url=relay.url)
    sender.expect(state="running")
    assert findings(near) == []
    relay.cut()
    only(near, "network_break", "A.B")
    sender.alter(url=far.url, short_retries=0, long_retries=0)
    sender.ask("start")
    sender.expect(state="running")

    receiver.ask("delete")
    sender.expect(state="stopped")
    sender.ask("start")
    sender.expect(state="stopped", code=2540)
    remote_queue(near, "ORDERS", "B")
    near.put("ORDERS", ["anvil"])
    finding = only(near, "failed_channel", "A.B")
    assert "backlog of 1 message" in evidence(finding)
    far.create("ORDERS")
    mend(finding, step=0)
    mend(finding, step=1)
    far.expect("ORDERS", depth=1)
    eventually(lambda: findings(near), [])

    sender.ask("stop")
    mend(only(near, "failed_channel", "A.B"))
    sender.expect(state="running")


def test_a_route_tells_silence_from_a_far_end_that_is_down(sites):
    near, far = sites.start("AB")
    relay = sites.relay(far)
    route(near, far, relay.url, heartbeat="500ms")
    relay.lose(OUTWARD, BACK)
    only(near, "network_break", "B")
    far.kill()
    Gateway(near, "route", "B").alter(url=far.url)
    finding = only(near, "manager_down", "B")
    far.start()
    mend(finding)
    eventually(lambda: findings(near), [])


def test_the_end_that_is_dialled_tells_of_its_backlog(sites):
    near, far = sites.start("AB")
    dialling, dialled = route(near, far)
    remote_queue(far, "ORDERS", "A")
    dialling.ask("stop")
    dialled.expect(state="inactive")
    assert findings(far, *IMPATIENT) == []
    far.put("ORDERS", ["anvil"])
    finding = only(far, "failed_channel", "A", *IMPATIENT)
    assert "backlog of 1 message" in evidence(finding)
    assert "inactive" in mend(finding)


def test_a_full_disk(start_broker, tmp_path, request):
    disk = SmallDisk(tmp_path / "disk", 80)
    request.addfinalizer(disk.unmount)
    broker = start_broker(data=disk.mount_point / "data", launcher=disk.launcher)
    disk.occupy_the_rest()
    sender = broker.connect().sender("Q")
    with refused(2056):
        for _ in range(80):
            sender.send(Message(body=bytes(1 << 20), durable=True))
    found = findings(broker)
    assert ("full_disk", "$sys.failsafe") in named(found)
    assert "Q" in mend(found[0]).split()


def test_a_slow_disk(start_broker, tmp_path):
    shim, switch = tmp_path / "slow.so", tmp_path / "slow"
    compiler = ["cc", "-shared", "-fPIC", "-x", "c", "-o", shim, "-"]
    subprocess.run(compiler, input=SLOW_SYNC, text=True, check=True)
    broker = start_broker(launcher=["env", f"LD_PRELOAD={shim}", f"SLOW_WHILE={switch}"])
    broker.put("Q", ["job"] * 100)
    switch.touch()
    with running(*command(broker, "consume", "Q", "--to", "DONE")):
        found = wait_until(lambda: report(*place(broker), interval="700ms")["findings"], "one")
    assert named(found) == [("slow_disk", "$sys.failsafe")]
    assert "took" in evidence(found[0]) or "has taken" in evidence(found[0])
    assert "$sys.failsafe" in mend(found[0])


def test_an_expiring_certificate(start_broker, tmp_path):
    assert run(BINARY, "cert", "init", "--dir", tmp_path / "tls", "--days", "2").returncode == 0
    broker = start_broker("--tls", tmp_path / "tls", dev=False)
    [finding] = findings(broker)
    assert (finding["kind"], finding["severity"]) == ("expiring_certificate", "critical")


def test_a_group_that_loses_a_node_and_then_its_majority(sites):
    nodes = start_group(sites, "G")
    leader = active(nodes)
    first, second = (node for node in nodes if node is not leader)
    every = ",".join(node.url[7:] for node in nodes)

    def seen():
        return set(named(report("--url", f"amqp://{every}")["findings"]))

    standby = baton(first, "diagnose", "--interval", "50ms", status=1)
    assert "is a standby" in standby.stdout
    first.kill()
    lost = {("manager_down", first.url[7:]), ("unwell_replica", f"node {nodes.index(first) + 1}")}
    wait_until(lambda: lost <= seen(), "the lost node")
    second.kill()
    wait_until(lambda: ("manager_down", "G") in seen(), "the lost majority")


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


def unpacked(path):
    with tarfile.open(path) as archive:
        return {Path(it.name).name: archive.extractfile(it).read().decode() for it in archive}


@pytest.mark.parametrize("log_format", ["text", "json"])
def test_a_bundle_has_no_secret_and_no_body(start_broker, tmp_path, request, log_format):
    hook = socket.create_server(("127.0.0.1", 0))
    request.addfinalizer(hook.close)
    config, archive = tmp_path / "baton.toml", tmp_path / "support.tar.gz"
    config.write_text(f"""
        # The password was PLANTED-comment.
        log_file = 'baton.log'
        log_format = '{log_format}'
        memory_limit = '32MiB'
        [alerts.receivers.chat]
        rules = ['store_full']
        webhook = {{ url = 'http://127.0.0.1:{hook.getsockname()[1]}/PLANTED-path?PLANTED-key' }}
        [[programs.service]]
        path = '/bin/true'
        environment = {{ DB = 'PLANTED-variable' }}
    """)
    broker = start_broker("--config", config, dev=False)
    broker.admin("user_create", name="app", attributes={"password": "PLANTED-password"})
    service = {"STARTCMD": "/bin/true", "STARTARG": "--key PLANTED-argument"}
    broker.admin("entry_put", entry={"kind": "service", "name": "S", "attributes": service})
    exits = "DEFINE CHANNEL(C) CHLTYPE(SVRCONN) SCYDATA('PLANTED-exit') SENDDATA('PLANTED-exit')"
    assert run(BINARY, "mqsc", *place(broker), input=exits).returncode == 0
    Gateway(broker, "route", "FAR").create(password="PLANTED-route")
    broker.create("ORDERS", trace="body", description="see amqp://u:PLANTED-url@example:1")
    broker.put("ORDERS", ['PLANTED-body "\nPLANTED-second-line'])
    with broker.connect() as client:
        client.receiver("ORDERS").get().reject(Condition("bad", "cannot read PLANTED-quoted"))
    broker.expect(DEAD_LETTER_QUEUE, depth=1)
    wait_until(lambda: "PLANTED-body" in (tmp_path / "baton.log").read_text(), "the trace")

    report(*place(broker), "--config", config, "--bundle", archive)
    parts = unpacked(archive)
    for name, kept in {
        "findings.txt": "dead_letter_backlog",
        "figures.json": "ORDERS",
        "definitions.json": "/bin/true",
        "versions.json": broker.admin("status")["version"],
        "configuration.json": "32MiB",
        "log.txt": "trace: ORDERS",
    }.items():
        assert kept in parts[name]
    for name, text in parts.items():
        assert [it for it in text.splitlines() if "PLANTED" in it or broker.secret in it] == [], (
            name
        )
    assert archive.stat().st_mode & 0o077 == 0
    again = run(BINARY, "diagnose", *place(broker), "--bundle", archive)
    assert ("exists" in again.stderr, unpacked(archive)) == (True, parts)


@pytest.mark.parametrize(
    "text",
    [
        "database = 'postgresql://u:PLANTED@db/a'\npassword = 'PLANTED",
        "database = 'host=db password=PLANTED'",
        "[alerts.receivers]\nchat = 'PLANTED-key'",
        "[alerts.receivers.chat.webhook]\nurl = 'http://127.0.0.1:1'\nheaders = 'PLANTED\"'",
        "[[programs.service]]\npath = '/bin/true'\nenvironment = 'DB=PLANTED'",
    ],
)
def test_a_bundle_of_a_bad_file_has_no_secret(broker, tmp_path, text):
    (config := tmp_path / "baton.toml").write_text(text)
    report(*place(broker), "--config", config, "--bundle", tmp_path / "support.tar.gz")
    parts = unpacked(tmp_path / "support.tar.gz")
    assert "bad_configuration" in parts["findings.txt"]
    assert "PLANTED" not in "".join(parts.values())
    assert "log.txt" in parts["missing.txt"]
