"""The command line, against a broker under --dev."""

import subprocess
from pathlib import Path

from harness.broker import BINARY, Broker
from harness.waiting import DEADLINE_SECONDS


def command(broker: Broker, *words: str | Path) -> list[str | Path]:
    return [BINARY, *words, "--url", broker.url]


def baton(
    broker: Broker, *words: str | Path, stdin: str = "", status: int = 0
) -> subprocess.CompletedProcess[str]:
    """Runs a command to its end, and asserts its exit status."""
    finished = subprocess.run(
        command(broker, *words),
        input=stdin,
        capture_output=True,
        text=True,
        env={},
        timeout=DEADLINE_SECONDS,
    )
    assert finished.returncode == status, finished.stdout + finished.stderr
    return finished
