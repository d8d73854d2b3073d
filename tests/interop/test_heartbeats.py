"""A silent client loses its unit of work, and one that sends heartbeats keeps it."""

import subprocess
import sys
import time

import pytest
from proton import uint

from harness.broker import REPOSITORY
from harness.links import bodies
from harness.waiting import DEADLINE_SECONDS, wait_until

SCHEDULING_SLACK_SECONDS = 1


@pytest.mark.parametrize(
    ("options", "properties", "timeout_seconds"),
    [(["--idle-timeout", "2s"], None, 2), ([], {"baton-idle-timeout": uint(1000)}, 1)],
    ids=["the listener's timeout", "the client's own timeout"],
)
def test_a_silent_clients_unit_is_backed_out(start_broker, options, properties, timeout_seconds):
    broker = start_broker(*options)
    broker.put("Q", ["message"])
    silent = broker.connect(properties=properties)
    silent.receiver("Q").get(silent.transaction())
    silent_since = time.monotonic()

    redelivered = broker.connect().receiver("Q").get()

    waited = time.monotonic() - silent_since
    assert timeout_seconds * 0.75 < waited < timeout_seconds + SCHEDULING_SLACK_SECONDS
    assert (redelivered.body, redelivered.count) == ("message", 1)
    wait_until(lambda: "heartbeat" in broker.log, "a log line that names the remedy")


def test_the_broker_sends_the_heartbeats_that_a_client_asks_for(broker):
    client = broker.connect(heartbeat=2)
    frames_before = client.transport.frames_input
    client.wait(lambda: client.transport.frames_input >= frames_before + 4, "heartbeats")
    assert client.admin("status")["status"]["state"] == "running"


def test_the_long_handler_example_keeps_its_unit_of_work(start_broker):
    broker = start_broker("--idle-timeout", "2s")
    broker.put("IN", ["message"])
    example = REPOSITORY / "examples/python/long_handler.py"

    finished = subprocess.run(
        [sys.executable, example, broker.url, "IN", "OUT", "--seconds", "4"],
        stdout=subprocess.PIPE,
        text=True,
        timeout=DEADLINE_SECONDS,
    )

    assert (finished.returncode, finished.stdout) == (0, "committed\n")
    assert broker.depth("IN") == 0
    assert bodies(broker.browse("OUT")) == ["message"]
