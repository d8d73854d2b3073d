"""Services, and the host's say in what they run."""

import subprocess

import pytest

from harness.access import audit_records
from harness.broker import BINARY, TOKEN
from harness.groups import active, start_group
from harness.links import bodies
from harness.programs import (
    DAEMON,
    Host,
    await_end,
    baton,
    define,
    is_alive,
    refusal_to,
    run_baton,
    state,
)
from harness.waiting import DEADLINE_SECONDS, eventually, wait_until


@pytest.fixture
def host(tmp_path):
    return Host(tmp_path)


def start(broker, name):
    broker.admin("entry_start", kind="service", name=name)


def test_a_service_initialises_a_token_queue_at_each_start(host, start_broker):
    host.allow("service", BINARY, arguments=["token init * --count *"], login=True)
    broker = start_broker("--config", host.config, dev=False)
    attributes = ["startcmd=baton", "startarg=token init +QMNAME+.TOKEN --count 2", "STDOUT=out"]
    baton(broker, "service", "create", "TOKENS", "control=qmgr", *attributes)
    assert baton(broker, "service", "show", "TOKENS")["state"] is None
    baton(broker, "service", "start", "TOKENS")
    assert host.await_lines("out", 1) == ["QM1.TOKEN holds 2 tokens."]
    broker.admin("queue_purge", name="QM1.TOKEN")
    broker.crash_and_restart()
    host.await_lines("out", 2)
    assert bodies(broker.browse("QM1.TOKEN")) == [TOKEN] * 2

    baton(broker, "service", "alter", "TOKENS", "startarg=queue purge QM1.TOKEN")
    assert "2035" in run_baton(broker, "service", "start", "TOKENS").stderr

    def failures():
        starts = (it for it in audit_records(broker) if "entry_start" in str(it.get("request")))
        return [(it["user"], it.get("failure")) for it in starts][-1:]

    eventually(failures, [("admin", "2035 MQRC_NOT_AUTHORIZED")])


def test_a_server_stops_by_its_command_and_else_by_signals(host, start_broker):
    daemon = host.allow("service", host.script("daemon", DAEMON))
    deaf = host.allow("service", host.script("deaf", f"trap '' TERM; {DAEMON}"))
    stopper = host.script("stop", 'echo "$1"; kill "$1"')
    host.allow("service", stopper, arguments=["+MQ_SERVER_PID+"])
    broker = start_broker("--config", host.config)
    server = {"SERVTYPE": "SERVER", "STOPCMD": f"{stopper} ", "STOPARG": "+MQ_SERVER_PID+"}
    define(broker, "service", "A", STARTCMD=daemon, CONTROL="QMGR", **server)
    define(broker, "service", "DEAF", STARTCMD=deaf)
    for name in ("A", "A", "DEAF"):
        start(broker, name)
    pid = state(broker, "service", "A")["pid"]
    assert f"running as process {pid}" in run_baton(broker, "service", "list").stdout
    assert refusal_to(broker, "delete", "service", "A")[0] == 2042
    [first], [stubborn] = host.await_lines("daemon", 1), host.await_lines("deaf", 1)
    for name in ("A", "A", "DEAF"):
        assert not baton(broker, "service", "stop", name)["state"]["running"]
    assert host.lines("stop") == [str(pid)]
    await_end(f"{first} {stubborn}")
    baton(broker, "service", "delete", "DEAF")

    # With the queue manager, only CONTROL(QMGR) has its STOPCMD run, but all end.
    define(broker, "service", "B", STARTCMD=daemon, CONTROL="STARTONLY", **server)
    define(broker, "service", "MANUAL", STARTCMD=daemon, **server)
    broker.restart()
    started = host.await_lines("daemon", 3)[1:]
    eventually(
        lambda: [it["name"] for it in broker.admin("entry_states", kind="service")], ["A", "B"]
    )
    pid = state(broker, "service", "A")["pid"]
    broker.stop()
    assert host.lines("stop")[1:] == [str(pid)]
    await_end(" ".join(started))

    broker.start()
    started = host.await_lines("daemon", 5)[3:]
    assert all(map(is_alive, " ".join(started).split()))
    broker.kill()
    await_end(" ".join(started))


def test_only_what_the_host_allows_is_run(host, start_broker, monkeypatch):
    monkeypatch.setenv("DATABASE_PASSWORD", "secret")
    tool = host.script("tool", 'printf "%s\\n" "$@"')
    other = host.script("other", "echo ran")
    host.allow("service", tool, arguments=["--queue APP.*", "*", "free **"])
    host.allow("service", host.script("env", "env; ls /proc/$$/fd; echo end"))
    host.allow("service", host.script("fails", "exit 3"))
    host.allow("service", host.folder / "bin/missing")
    host.allow("trigger", other)
    (host.logs / "link").symlink_to(host.config)
    broker = start_broker("--config", host.config)
    for code, cause, attributes in [
        (2035, "the program", {"STARTCMD": other}),
        (2035, "the program", {"STARTCMD": f"{host.logs}/../bin/tool"}),
        (2035, "the program", {"STARTCMD": f"{tool} a"}),
        (2035, "the arguments", {"STARTCMD": "env", "STARTARG": "a"}),
        *(
            (2035, "the arguments", {"STARTARG": text})
            for text in ("", "-x", "a b", "../a", "a/b", "'a;b'", "--queue OTHER", "--queue APP.")
        ),
        (2046, "quotation", {"STARTARG": "'a"}),
        (2046, "+MQ_SERVER_PID+", {"STARTARG": "+MQ_SERVER_PID+"}),
        *(
            (2035, "output", {"STDERR": path})
            for path in (host.config, "../baton.toml", f"{host.logs}/../baton.toml", "..", "a/b")
        ),
        (2102, "cannot be written", {"STDOUT": "link"}),
        (2102, "No such file", {"STARTCMD": "missing", "STARTARG": ""}),
    ]:
        define(broker, "service", "S", **{"STARTCMD": tool, "STARTARG": "a"} | attributes)
        refusal = refusal_to(broker, "start", "service", "S")
        assert (refusal[0], cause in refusal[1]) == (code, True), (attributes, refusal)
        assert state(broker, "service", "S")["problem"]["code"] == code
    assert host.lines("tool") + host.lines("other") == []

    define(broker, "service", "S", STARTCMD=tool, STARTARG="free 'a b' $(id) ; * >c +QMNAME+")
    start(broker, "S")
    assert host.await_lines("tool", 7) == ["free", "a b", "$(id)", ";", "*", ">c", "QM1"]

    define(broker, "service", "ENV", STARTCMD="env")
    start(broker, "ENV")
    wait_until(lambda: "end" in host.lines("env"), "its output")
    names = {line.partition("=")[0] for line in host.lines("env")}
    of_the_shell = {"PWD", "OLDPWD", "SHLVL", "_", "end", "0", "1", "2", "10", "255"}
    assert names - of_the_shell - {"LANG", "LC_ALL", "TZ"} == {"PATH", "BATON_URL", "BATON_CONFIG"}

    define(broker, "service", "FAILS", STARTCMD="fails")
    start(broker, "FAILS")
    assert "exit status: 3" in wait_until(
        lambda: state(broker, "service", "FAILS")["problem"], "its end"
    ).get("cause")


@pytest.mark.parametrize("output", ["baton.toml", "bin", "bin/tool"])
def test_output_may_not_reach_the_list_or_a_program_behind_a_link(host, output):
    (host.logs / "tool").symlink_to(host.script("tool", "true"))
    host.config.write_text(f"[programs]\noutput = ['{output}']\n")
    host.allow("service", host.logs / "tool")
    ports = ["--listen", "127.0.0.1:0", "--http", "127.0.0.1:0"]
    serve = [BINARY, "serve", "--config", host.config, "--data", host.folder / "data", *ports]
    ended = subprocess.run(serve, env={}, capture_output=True, text=True, timeout=DEADLINE_SECONDS)
    assert "a directory of its own" in ended.stderr


def test_without_a_list_nothing_runs_and_mistakes_are_named(broker):
    baton(broker, "service", "create", "S", f"startcmd={BINARY}")
    baton(broker, "process", "create", "P", "applicid=app", "userdata=a")
    assert baton(broker, "process", "alter", "P", "userdata=")["attributes"] == {"APPLICID": "app"}
    assert refusal_to(broker, "start", "process", "P")[0] == 2045
    for status, expected, words in [
        (1, "[[programs.service]]", "service start S"),
        (1, "2085", "service stop NONE"),
        (1, "2085", "process alter NONE userdata=a"),
        (1, "2100", "service create S"),
        (2, "startcmd", "service create T command=a"),
        (2, "MANUAL|QMGR", "service create T control=always"),
        (2, "65535", "listener create L port=70000"),
        (2, "[[programs.trigger]]", "trigger-monitor --config /dev/null"),
    ]:
        finished = run_baton(broker, *words.split())
        assert (finished.returncode, expected in finished.stderr) == (status, True), finished


def follower(host):
    """A service that is slow to end, and says for which instance it runs."""
    text = "trap 'sleep 0.2; echo down; exit' TERM; echo \"$BATON_URL\"; sleep 600 & wait"
    return {"STARTCMD": host.allow("service", host.script("follower", text)), "CONTROL": "QMGR"}


def test_a_service_follows_the_active_one_of_a_standby_pair(host, start_broker):
    service = follower(host)
    first, second = (start_broker("--standby", "--config", host.config) for _ in range(2))
    define(first, "service", "S", **service)
    start(first, "S")
    host.await_lines("follower", 1)
    first.stop()
    assert host.await_lines("follower", 3) == [first.url, "down", second.url]


def test_a_service_follows_the_active_node_of_a_group(host, sites):
    service = follower(host)
    nodes = start_group(sites, "G", "--config", host.config)
    first = active(nodes)
    define(first, "service", "S", **service)
    start(first, "S")
    host.await_lines("follower", 1)
    baton(first, "replica", "transfer")
    second = active([node for node in nodes if node is not first])
    assert host.await_lines("follower", 3) == [first.url, "down", second.url]
    second.kill()
    third = active([node for node in nodes if node is not second])
    assert host.await_lines("follower", 4)[3:] == [third.url]
