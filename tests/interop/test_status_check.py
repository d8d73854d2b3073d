"""`baton status --check`, the plug-in for Nagios."""

import json
import re
import subprocess

from harness.broker import BINARY
from harness.commands import baton
from harness.waiting import eventually


def check(*words):
    finished = subprocess.run(
        [BINARY, "status", "--check", *words], capture_output=True, text=True, env={}
    )
    [line] = finished.stdout.splitlines()
    return finished.returncode, line


def test_the_plug_in_follows_alerts_and_their_silences(start_broker, tmp_path):
    (config := tmp_path / "baton.toml").write_text("""
        [alerts]
        interval = '50ms'
        default_rules = false
        rules.deep = { figure = 'queue_depth', above = 0 }
        rules.deeper = { figure = 'queue_depth', above = 1, severity = 'critical' }
        rules.later = { figure = 'connections', above = 0, for = '1h', severity = 'critical' }
    """)
    broker = start_broker("--config", config)
    here = ("--url", broker.url)

    def becomes(status):
        eventually(lambda: check(*here)[0], status)
        return check(*here)[1]

    assert re.fullmatch(r"BATON OK - QM1 [^|]+ \|( \w+=\d+c?)+", becomes(0))
    broker.put("A|B", ["x"])
    assert re.fullmatch(r"BATON WARNING - [^|]*A/B[^|]* \| messages=1 [^|]*", becomes(1))
    broker.put("A|B", ["x"])
    assert becomes(2).endswith("critical=1 warning=1")

    baton(broker, "alert", "acknowledge", "deeper", "A|B")
    assert re.search(
        r"critical +deeper +A\|B .* acknowledged", baton(broker, "alert", "list").stdout
    )
    assert check(*here)[0] == 2
    baton(broker, "alert", "silence", "deeper", "--for", "1h")
    becomes(1)
    [silence] = json.loads(baton(broker, "alert", "list", "--json").stdout)["silences"]
    assert silence["rule"] == "deeper"
    baton(broker, "alert", "silence", "deeper", "--for", "0")
    becomes(2)

    broker.stop()
    status, line = check(*here)
    assert (status, "2538" in line) == (2, True)


def test_the_plug_in_says_unknown_when_the_fault_is_its_own(start_broker):
    broker = start_broker(dev=False)
    for words in (["--url", f"amqp://x:hush@127.0.0.1:{broker.port}"], ["--url", "x"], ["--wrong"]):
        status, line = check(*words)
        assert (status, line[:16], "hush" in line) == (3, "BATON UNKNOWN - ", False)
    for words in (["status", "--check=yes"], ["--check", "status"]):
        assert subprocess.run([BINARY, *words], capture_output=True, env={}).returncode == 3
    broker.stop()
    assert check("--data", broker.data)[0] == 2
