"""Running `baton diagnose`, and the commands that it prints."""

import json
import os
import shlex
import subprocess
from contextlib import contextmanager

from harness.broker import BINARY
from harness.waiting import DEADLINE_SECONDS, eventually

ODD_NAME = "-it's;$(true)"
IMPATIENT = ("--patience", "50ms")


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
