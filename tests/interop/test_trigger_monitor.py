"""The trigger monitor, and the host's say in what it runs."""

import signal
import subprocess

import pytest
from proton import Message

from harness.broker import BINARY
from harness.programs import (
    DAEMON,
    Host,
    await_end,
    clean_environment,
    command_line,
    define,
    run_baton,
    state,
)
from harness.sites import dead_letters
from harness.waiting import DEADLINE_SECONDS

INITIATION = "SYSTEM.DEFAULT.INITIATION.QUEUE"


@pytest.fixture
def host(tmp_path):
    return Host(tmp_path)


def test_the_monitor_runs_what_is_allowed_and_dead_letters_the_rest(host, broker, request):
    app = host.script("app", 'printf "%s\\n" "$@" "$BATON_TRIGGER_DATA" "$BATON_URL"')
    host.allow("trigger", app, arguments=["-v +MQTMC2+ last"])
    host.allow("trigger", "/bin/sh", arguments=["-c true", "-c true **"])
    daemon = host.allow("trigger", host.script("daemon", DAEMON))
    forbidden = host.allow("service", host.script("forbidden", "echo ran"))
    command = command_line(broker, "trigger-monitor", "--config", host.config)
    command[2] = broker.url.replace("//", "//user:secret@")
    monitor = subprocess.Popen(command, env=clean_environment())
    request.addfinalizer(monitor.kill)

    def trigger(queue, **process):
        define(broker, "process", f"{queue}.P", **process)
        rules = {"initiation_queue": INITIATION, "process": f"{queue}.P", "trigger_data": "$(id)"}
        broker.create(queue, trigger="true", **rules)
        broker.put(queue, ["m"])

    trigger("A", APPLICID=daemon, ENVRDATA="&")
    [background] = host.await_lines("daemon", 1)
    trigger("B", APPLICID=f"{app} -v", ENVRDATA="last", USERDATA="u")
    fields = [("B", 48), ("B.P", 48), ("$(id)", 64), ("", 4), (f"{app} -v", 256), ("last", 128)]
    mqtmc2 = "TMC    2" + "".join(text.ljust(width) for text, width in fields)
    mqtmc2 += "u".ljust(128) + "QM1".ljust(48)
    assert len(mqtmc2) == 732
    assert host.await_lines("app", 5) == ["-v", mqtmc2, "last", "$(id)", broker.url]

    trigger("C", APPLICID=forbidden)
    trigger("D", APPLICID=f"{app} -v", ENVRDATA="last > file")
    forged = Message(body="forged", properties={"ApplId": daemon, "QName": "a\0b"})
    # Their arguments are allowed, but the MQTMC2 would stand where the host has not put it.
    shifted = [
        Message(
            body=first, properties={"ApplId": first, "EnvData": rest, "UserData": f";{forbidden};"}
        )
        for first, rest in (("sh -c", "true"), ("app", "-v last"), ("app -v last", ""))
    ]
    broker.put(INITIATION, ["junk", forged, *shifted])
    assert dead_letters(broker, 7) == [
        (it, 65536, INITIATION)
        for it in ("C", "D", "junk", "forged", "sh -c", "app", "app -v last")
    ]
    assert host.lines("forbidden") == []

    for queue in "BCD":
        broker.admin("queue_purge", name=queue)
    broker.crash_and_restart()
    again = host.await_lines("daemon", 2)[1]
    monitor.send_signal(signal.SIGTERM)
    assert monitor.wait(DEADLINE_SECONDS) == 0
    await_end(f"{background} {again}")


def test_the_monitor_as_a_service_has_a_queue_worked_off(host, start_broker):
    host.allow("service", BINARY, arguments=["trigger-monitor"], login=True)
    host.allow("trigger", BINARY, arguments=["move * DONE"], login=True, mqtmc2=False)
    daemon = host.allow("trigger", host.script("daemon", DAEMON))
    broker = start_broker("--config", host.config, dev=False)
    script = host.folder / "estate.mqsc"
    script.write_text(f"""
DEFINE SERVICE(TM) SERVTYPE(SERVER) STARTCMD('{BINARY}') STARTARG('trigger-monitor')
DEFINE PROCESS(MOVE) APPLICID('baton move Q DONE')
DEFINE PROCESS(STAY) APPLICID('{daemon}')
DEFINE QLOCAL(DONE)
DEFINE QLOCAL(Q) TRIGGER INITQ({INITIATION}) PROCESS(MOVE)
DEFINE QLOCAL(SLOW) LIKE(Q) PROCESS(STAY)
START SERVICE(TM)
""")
    finished = run_baton(broker, "mqsc", "-f", script)
    assert finished.returncode == 0, finished.stdout
    for total in (2, 4):
        broker.put("Q", ["a", "b"])
        broker.expect("DONE", depth=total)
    broker.put("SLOW", ["m"])
    [grandchildren] = host.await_lines("daemon", 1)
    pid = state(broker, "service", "TM")["pid"]
    broker.kill()
    await_end(f"{pid} {grandchildren}")
