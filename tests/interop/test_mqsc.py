"""`baton mqsc`: its command line, and that what it defines takes effect."""

import json
import os
import pty
import select
import socket
import subprocess
import time

import pytest
from proton import Message

from harness.broker import BINARY
from harness.client import Client
from harness.errors import refused
from harness.links import bodies
from harness.mqsc import mqsc, run_mqsc
from harness.programs import Host, is_alive, run_baton
from harness.sites import Sites, arrivals
from harness.waiting import DEADLINE_SECONDS, wait_until


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    with Sites(tmp_path_factory.mktemp("mqsc")) as sites:
        yield sites.start("AB")


@pytest.fixture
def near(pair):
    return pair[0]


def test_exit_statuses_and_streams(near, tmp_path):
    script = tmp_path / "a.mqsc"
    script.write_text("def ql(cli) defpsist(yes) descr('订单')\r\ndef ql(cli)", encoding="utf-16")
    ended = run_mqsc(near, "", "-f", script, "A")
    assert ended.returncode == 10
    assert ended.stdout.endswith("One valid MQSC command could not be processed.\n")
    assert f"{script}:1: DEFPSIST" in ended.stderr
    assert f"{script}:2: AMQ8150E" in ended.stderr
    assert near.show("CLI")["description"] == "订单"

    other = run_mqsc(near, "DELETE QLOCAL(CLI)", "OTHER")
    assert (other.returncode, "AMQ8118E" in other.stdout) == (20, True)
    assert run_mqsc(near, "DELETE QLOCAL(CLI)", "-v").returncode == 0
    assert run_mqsc(near, "", "-f", tmp_path / "none").returncode == 20
    assert run_mqsc(near, "", "-z").returncode == 20
    assert near.depth("CLI") == 0


def test_a_check_changes_nothing(near):
    mqsc(near, "DEFINE QLOCAL(THERE)")
    before = near.admin("definitions")
    script = "DEFINE QLOCAL(NEW) CLUSTER(C)\nALTER QLOCAL(THERE) DEFPRTY(3)\nDEFINE QLOCAL(THERE)"
    ended = run_mqsc(near, script, "--check", "--json")
    findings = json.loads(ended.stdout)["findings"]
    lines = {each["verdict"]: each["at"]["line"] for each in findings if each["verdict"] != "works"}
    assert (ended.returncode, lines) == (10, {"unsupported": 1, "without_effect": 2, "error": 3})
    assert "Kept, without effect" in run_mqsc(near, script, "--check").stdout
    assert near.admin("definitions") == before


def test_an_export_says_when_it_lacks_something(start_broker):
    broker = start_broker()
    assert run_baton(broker, "export").stderr == ""
    broker.create("STRICT", order="strict")
    assert "--format json" in run_baton(broker, "export").stderr


def test_a_terminal_has_completion_and_history(near, tmp_path):
    ours, theirs = pty.openpty()
    settings = {"HOME": str(tmp_path), "TERM": "xterm"}
    command = [BINARY, "mqsc", "--url", near.url]
    shell = subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=settings)

    def expect(words):
        seen = b""
        # The editor turns bracketed paste on once it is ready for keys.
        while b"\x1b[?2004h" not in seen.partition(words)[2]:
            assert select.select([ours], [], [], DEADLINE_SECONDS)[0], seen
            seen += os.read(ours, 4096)

    try:
        expect(b"Starting MQSC")
        os.write(ours, b"defi\t ql(typed) maxd\t7)\r")
        expect(b"AMQ8006I")
        os.write(ours, b"\x1b[A\r")
        expect(b"AMQ8150E")
        os.write(ours, b"end\r")
        assert shell.wait(DEADLINE_SECONDS) == 10
    finally:
        shell.kill()
        os.close(ours)
        os.close(theirs)
    assert near.show("TYPED")["max_depth"] == 7


def test_queue_attributes_take_effect(near):
    mqsc(
        near,
        """DEFINE QLOCAL(FIFO) MSGDLVSQ(FIFO) MAXDEPTH(2) MAXMSGL(50) NOSHARE
           DEFINE QLOCAL(NONE) MAXDEPTH(0)
           DEFINE QALIAS(SHUT) TARGET(FIFO) PUT(DISABLED)
           DEFINE QALIAS(AIMLESS)
           DEFINE QREMOTE(HOME) RNAME(FIFO)""",
    )
    with refused(2030):
        near.put("FIFO", ["x" * 51])
    near.put("HOME", [Message(body="low", priority=1), Message(body="high", priority=9)])
    for queue, code in [("FIFO", 2053), ("NONE", 2053), ("SHUT", 2051), ("AIMLESS", 2082)]:
        with refused(code):
            near.put(queue, [""])
    with near.connect() as client:
        assert bodies(client.receiver("FIFO").drain()) == ["low", "high"]
        with refused(2042):
            client.receiver("FIFO")
        assert "CURDEPTH(2) IPPROCS(1)" in mqsc(near, "DISPLAY QSTATUS(FIFO) IPPROCS")
        assert f"APPLTAG({client.name})" in mqsc(near, "DISPLAY QSTATUS(FIFO) TYPE(HANDLE)")
        assert "AMQ8148E" in run_mqsc(near, "CLEAR QLOCAL(FIFO)").stdout
        shown = mqsc(near, "DISPLAY CONN(*) TYPE(HANDLE) WHERE(OBJNAME EQ FIFO)")
        mqsc(near, f"STOP CONN({shown.partition('CONN(')[2][:16]})")
        with refused(2202):
            client.wait_for_close()
        client.vanish()
    assert "AMQ8143E" in run_mqsc(near, "DELETE QLOCAL(FIFO)").stdout
    mqsc(near, "CLEAR QLOCAL(FIFO)\nDELETE QLOCAL(FIFO)")


def test_a_queues_dates_follow_native_changes_and_outlast_a_crash(start_broker):
    broker, began = start_broker(), int(time.time() * 1000)
    mqsc(broker, "DEFINE QLOCAL(Q)")
    created = broker.show("Q")["created_at"]
    assert began - 1000 <= created <= time.time() * 1000 + 1000

    def is_later():
        broker.alter("Q", max_depth=3)
        return broker.show("Q")["altered_at"] > created

    wait_until(is_later, "a later alteration")
    altered = broker.show("Q")["altered_at"]
    broker.crash_and_restart()
    assert [broker.show("Q")[key] for key in ("created_at", "altered_at")] == [created, altered]
    shown = mqsc(broker, "DISPLAY QLOCAL(Q)")
    for form, at in [("CRDATE(%F) CRTIME(%H.%M.%S)", created), ("ALTTIME(%H.%M.%S)", altered)]:
        assert time.strftime(form, time.gmtime(at // 1000)) in shown
    older = "DISPLAY QLOCAL(*) WHERE(ALTDATE LT '2000-01-01')"
    assert "AMQ8147E" in run_mqsc(broker, older).stdout


def test_failed_messages_go_to_boqname_or_deadq(near):
    mqsc(
        near,
        """ALTER QMGR DEADQ(DLQ)
           DEFINE QLOCAL(DLQ)
           DEFINE QLOCAL(BOQ)
           DEFINE QLOCAL(WITH) BOTHRESH(1) BOQNAME(BOQ)
           DEFINE QLOCAL(WITHOUT) BOTHRESH(1)""",
    )
    for queue, aside in [("WITH", "BOQ"), ("WITHOUT", "DLQ")]:
        near.put(queue, [queue])
        with near.connect() as client:
            unit = client.transaction()
            client.receiver(queue).get(unit)
            unit.rollback()
        assert bodies(arrivals(near, aside, 1)) == [queue]


def test_subscriptions_and_streams_copy_messages(near):
    mqsc(
        near,
        """DEFINE QLOCAL(SOURCE) STREAMQ(COPIES)
           DEFINE QLOCAL(COPIES)
           DEFINE QALIAS(NEWS.IN) TARGET(EU) TARGTYPE(TOPIC)
           DEFINE TOPIC(EU) TOPICSTR('news/eu')
           DEFINE TOPIC(SHUT) TOPICSTR('shut') PUB(DISABLED)
           DEFINE SUB(ALL) TOPICSTR('news/#') DEST(COPIES) SELECTOR('n IS NULL')""",
    )
    near.put("SOURCE", ["streamed"])
    near.put("NEWS.IN", ["aliased"])
    near.put("topic://news/eu/fr", ["published", Message(body="other", properties={"n": 1})])
    assert bodies(near.consume("COPIES")) == ["streamed", "aliased", "published"]
    with refused(2051):
        near.put("topic://shut/below", ["x"])


@pytest.mark.parametrize("start", ["START CHANNEL({0})", "ALTER QLOCAL({0}) TRIGGER", None])
def test_a_sender_dials_only_once_it_is_started_or_triggered(pair, start):
    near, far = pair
    name = (start or "TRIGGERED").split()[0]
    mqsc(far, f"DEFINE QLOCAL({name})\nDEFINE CHANNEL({name}) CHLTYPE(RCVR)")
    trigger = "NOTRIGGER" if start else "TRIGGER"
    mqsc(
        near,
        f"""DEFINE QLOCAL({name}) USAGE(XMITQ) INITQ(SYSTEM.CHANNEL.INITQ) {trigger}
            DEFINE QREMOTE({name}.R) RNAME({name}) RQMNAME(B) XMITQ({name})""",
    )
    if start:
        near.put(f"{name}.R", ["waiting"])
    address = f"127.0.0.1({far.port})"
    mqsc(near, f"DEFINE CHANNEL({name}) CHLTYPE(SDR) XMITQ({name}) CONNAME('{address}') DISCINT(0)")
    assert "AMQ8020I" in mqsc(near, f"PING CHANNEL({name})")
    assert "AMQ8420I" in run_mqsc(near, f"DISPLAY CHSTATUS({name})").stdout
    assert far.depth(name) == 0
    if start:
        mqsc(near, start.format(name))
    else:
        near.put(f"{name}.R", ["waiting"])
    assert bodies(arrivals(far, name, 1)) == ["waiting"]
    wait_until(lambda: "MSGS(1)" in mqsc(near, f"DISPLAY CHSTATUS({name}) MSGS"), "the count")
    assert "STATUS(STOPPED)" in mqsc(near, f"STOP CHANNEL({name})\nDISPLAY CHSTATUS({name})")


def test_a_back_stop_leaves_dev_usable(pair):
    far = pair[1]
    mqsc(
        far,
        """SET CHLAUTH('*') TYPE(ADDRESSMAP) ADDRESS('*') USERSRC(NOACCESS)
           DEFINE CHANNEL(NAMED) CHLTYPE(SVRCONN)
           DEFINE QLOCAL(AFTER)""",
    )
    far.put("AFTER", ["x"])
    with refused(2035):
        far.connect(channel="NAMED")


def test_a_listener_takes_clients_while_it_runs(near):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    mqsc(near, f"DEFINE LISTENER(L) TRPTYPE(TCP) PORT({port})\nSTART LISTENER(L)")
    assert f"PORT({port})" in mqsc(near, "DISPLAY LSSTATUS(L)")
    Client(port).close()
    for command, number in [("START", "AMQ8730W"), ("DELETE", "AMQ8148E"), ("STOP", "AMQ8706I")]:
        assert number in run_mqsc(near, f"{command} LISTENER(L)").stdout
    assert "AMQ8731W" in run_mqsc(near, "STOP LISTENER(L)").stdout
    mqsc(near, "STOP LISTENER(L) IGNSTATE(YES)\nDELETE LISTENER(L)")
    ended = run_mqsc(near, "DEFINE SERVICE(S) STARTCMD('/bin/true')\nSTART SERVICE(S)")
    assert (ended.returncode, "AMQ8135E" in ended.stdout) == (10, True)


def test_a_service_is_started_displayed_and_stopped(start_broker, tmp_path):
    host = Host(tmp_path)
    daemon = host.allow("service", host.script("daemon", 'echo "$$"; exec sleep 600'))
    broker = start_broker("--config", host.config)
    mqsc(broker, f"DEFINE SERVICE(S) SERVTYPE(SERVER) STARTCMD('{daemon}')\nSTART SERVICE(S)")
    [pid] = host.await_lines("daemon", 1)
    assert f"SERVICE(S) STATUS(RUNNING) PID({pid})" in mqsc(broker, "DISPLAY SVSTATUS(*)")
    assert f"STARTCMD({daemon})" in mqsc(broker, "DISPLAY SVSTATUS(S)")
    for command, number in [("START", "AMQ8737W"), ("DELETE", "AMQ8148E"), ("STOP", "AMQ8732I")]:
        assert number in run_mqsc(broker, f"{command} SERVICE(S)").stdout
    wait_until(lambda: not is_alive(pid), "the service's end")
    assert "AMQ8147E" in run_mqsc(broker, "DISPLAY SVSTATUS(S)").stdout
    assert "AMQ8738W" in run_mqsc(broker, "STOP SERVICE(S)").stdout
