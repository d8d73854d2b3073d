"""Three `baton serve` processes with default settings, each in its own network namespace."""

import os
import secrets
import shutil
import signal
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from proton import symbol

from harness.broker import BINARY
from harness.client import Client
from harness.errors import RefusedError
from history import RunError
from network import CLIENT_PORT, NODES, REPLICA_PORT, Network, host

DEADLINE_SECONDS = 60
POLL_SECONDS = 0.05
# After this silence a client tries another node.
PATIENCE_SECONDS = 2.0
MOST_LAG_MS = 500
OUTAGES = (RefusedError, OSError)

T = TypeVar("T")


class Group:
    def __init__(self, directory: Path, network: Network) -> None:
        self.directory = directory
        self.network = network
        self.processes: dict[int, subprocess.Popen[bytes]] = {}
        self.environment = {k: v for k, v in os.environ.items() if not k.startswith("BATON_")}
        self.password = ""
        self.secret = directory / "replica.secret"
        self.secret.touch(0o600)
        self.secret.write_text(secrets.token_hex(32))
        self.settings = directory / "baton.toml"
        self.settings.write_text("auth.allow_plaintext_passwords = true\n")

    def data(self, node: int) -> Path:
        return self.directory / f"data{node}"

    def log(self, node: int) -> Path:
        return self.directory / f"node{node}.log"

    def found(self) -> None:
        self.start(*NODES)
        path = self.data(1) / "admin.secret"
        self.password = self.wait(
            "a password", lambda: path.read_text().strip() if path.exists() else None
        )
        self.await_whole()

    def start(self, *nodes: int) -> None:
        replicas = ",".join(f"{node}={host(node)}:{REPLICA_PORT}" for node in NODES)
        for node in nodes:
            command: list[str | Path] = [
                *self.network.launcher(node),
                # It must not outlive a test that is itself killed.
                *("setpriv", "--pdeathsig", "KILL"),
                *(BINARY, "serve", "--data", self.data(node)),
                *("--listen", f"0.0.0.0:{CLIENT_PORT}", "--replica-secret", self.secret),
                *("--config", self.settings),
                *("--node", str(node), "--replicas", replicas),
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

    def wipe(self, node: int) -> None:
        shutil.rmtree(self.data(node))

    def close(self) -> None:
        self.kill(*self.processes)

    def connect(
        self, node: int, patience: float = PATIENCE_SECONDS, *, any_role: bool = False
    ) -> Client:
        """A standby turns a client away unless it asks for any role."""
        return Client(
            CLIENT_PORT,
            "admin",
            self.password,
            properties={symbol("baton-any-role"): True} if any_role else None,
            host=host(node),
            patience=patience,
        )

    def command(self, *words: str) -> None:
        addresses = ",".join(f"{host(node)}:{CLIENT_PORT}" for node in NODES)
        done = subprocess.run(
            [BINARY, *words],
            env=self.environment | {"BATON_URL": f"amqp://admin:{self.password}@{addresses}"},
            capture_output=True,
            text=True,
            timeout=DEADLINE_SECONDS,
        )
        if done.returncode:
            raise RunError(f"baton {' '.join(words)} failed: {done.stderr.strip()}")

    def status(self, node: int) -> dict[str, Any]:
        """The group as that node sees it, or nothing if it does not answer."""
        with suppress(*OUTAGES), self.connect(node, any_role=True) as client:
            [status] = client.admin("replica_status").values()
            return dict(status)
        return {}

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

    def active(self) -> int:
        def find() -> int | None:
            return next((node for node in NODES if self.status(node).get("active") == node), None)

        return self.wait("an active node", find)

    def await_whole(self) -> None:
        """Waits until each node sees that all three vote and keep up."""

        def sees_it_whole(node: int) -> bool:
            status = self.status(node)
            members = [
                member
                for member in status.get("members", [])
                if member["state"] in ("active", "standby")
                and member["lag"]
                and member["lag"]["ms"] < MOST_LAG_MS
            ]
            return len(members) == len(NODES) and status["active"] is not None

        self.wait("the group to be whole", lambda: all(map(sees_it_whole, NODES)))
