"""`baton serve` processes, each in its own network namespace."""

import os
import signal
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from harness.broker import BINARY
from harness.errors import RefusedError
from history import RunError
from network import CLIENT_PORT, NODES, Network

DEADLINE_SECONDS = 60
POLL_SECONDS = 0.05
OUTAGES = (RefusedError, OSError)
# Nothing may outlive a test that is itself killed.
MORTAL = ("setpriv", "--pdeathsig", "KILL")

T = TypeVar("T")


class Nodes(ABC):
    def __init__(self, directory: Path, network: Network) -> None:
        self.directory = directory
        self.network = network
        self.processes: dict[int, subprocess.Popen[bytes]] = {}
        self.environment = {k: v for k, v in os.environ.items() if not k.startswith("BATON_")}
        self.settings = directory / "baton.toml"
        self.settings.write_text("auth.allow_plaintext_passwords = true\n")

    @abstractmethod
    def serve_options(self, node: int) -> Sequence[str | Path]: ...

    @abstractmethod
    def status(self, node: int) -> object:
        """What to tell of it when a wait has been in vain."""

    def data(self, node: int) -> Path:
        return self.directory / f"data{node}"

    def log(self, node: int) -> Path:
        return self.directory / f"node{node}.log"

    def admin_password(self, node: int) -> str:
        path = self.data(node) / "admin.secret"
        return self.wait("a password", lambda: path.read_text().strip() if path.exists() else None)

    def start(self, *nodes: int) -> None:
        for node in nodes:
            command: list[str | Path] = [
                *(*self.network.launcher(node), *MORTAL),
                *(BINARY, "serve", "--data", self.data(node), "--config", self.settings),
                *("--listen", f"0.0.0.0:{CLIENT_PORT}", *self.serve_options(node)),
            ]
            with self.log(node).open("a") as log:
                self.processes[node] = subprocess.Popen(
                    command, stdout=log, stderr=log, env=self.environment
                )

    def send(self, node: int, number: signal.Signals) -> None:
        self.processes[node].send_signal(number)

    def kill(self, *nodes: int) -> None:
        for node in nodes:
            self.send(node, signal.SIGKILL)
        for node in nodes:
            self.processes.pop(node).wait()

    def close(self) -> None:
        self.kill(*self.processes)

    def run_baton(self, url: str, *words: str) -> str:
        done = subprocess.run(
            [BINARY, *words],
            env=self.environment | {"BATON_URL": url},
            capture_output=True,
            text=True,
            timeout=DEADLINE_SECONDS,
        )
        if done.returncode:
            raise RunError(f"baton {' '.join(words)} failed: {done.stderr.strip()}")
        return done.stdout

    def wait(self, what: str, condition: Callable[[], T | None]) -> T:
        deadline = time.monotonic() + DEADLINE_SECONDS
        while True:
            for node, process in self.processes.items():
                if process.poll() is not None:
                    raise RunError(f"node {node} ended by itself, with status {process.returncode}")
            if value := condition():
                return value
            if time.monotonic() > deadline:
                views = "".join(f"\n  node {node}: {self.status(node)}" for node in NODES)
                raise RunError(f"waited {DEADLINE_SECONDS} s for {what}{views}")
            time.sleep(POLL_SECONDS)
