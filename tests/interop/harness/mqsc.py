"""Running `baton mqsc`."""

import subprocess
from pathlib import Path

from harness.broker import BINARY, Broker
from harness.waiting import DEADLINE_SECONDS


def run_mqsc(broker: Broker, script: str, *flags: str | Path) -> subprocess.CompletedProcess[str]:
    target = ["--url", broker.url] if broker.dev else ["--data", broker.data]
    return subprocess.run(
        [BINARY, "mqsc", *target, *flags],
        input=script,
        env={},
        capture_output=True,
        text=True,
        timeout=4 * DEADLINE_SECONDS,
    )


def mqsc(broker: Broker, script: str) -> str:
    """Runs commands that must all succeed, and returns their answers with single spaces."""
    ended = run_mqsc(broker, script, "-e")
    assert ended.returncode == 0, ended.stderr
    return " ".join(ended.stdout.split())
