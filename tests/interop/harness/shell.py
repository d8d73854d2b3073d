"""A user's shell, with a home of its own and the links of `baton compat install` on its path."""

import contextlib
import fcntl
import os
import signal
import subprocess
from pathlib import Path

from harness.broker import BINARY
from harness.waiting import DEADLINE_SECONDS


class Shell:
    def __init__(self, home: Path) -> None:
        self.home = home
        self.root = home / "mqm/qmgrs"
        self.variables = {
            "HOME": str(home),
            "MQ_DATA_PATH": str(home / "mqm"),
            "PATH": f"{home / 'bin'}:{os.environ['PATH']}",
        }
        self.run(f"{BINARY} compat install bin && ln -s {BINARY} bin/baton")

    def run(self, script: str, status: int = 0, given: str = "", **variables: object) -> str:
        """Runs it with `sh -e`, and returns both of its outputs."""
        finished = subprocess.run(
            ["sh", "-ec", script],
            cwd=self.home,
            env=self.variables | {name: str(value) for name, value in variables.items()},
            input=given,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=DEADLINE_SECONDS,
        )
        assert finished.returncode == status, finished.stdout
        return finished.stdout

    def write(self, name: str, text: str) -> Path:
        path = self.home / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
        return path

    def kill_managers(self) -> None:
        """Ends whatever `strmqm` has started here, and waits until it has gone."""
        for path in self.root.glob("*/data/lock"):
            with path.open() as lock:
                try:
                    fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
                except BlockingIOError:
                    with contextlib.suppress(ProcessLookupError):
                        os.kill(int(lock.read()), signal.SIGKILL)
                    fcntl.flock(lock, fcntl.LOCK_SH)
