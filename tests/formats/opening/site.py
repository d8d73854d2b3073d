"""The processes that run on one fixture's directories."""

import fcntl
import socket
import subprocess
from contextlib import ExitStack
from pathlib import Path
from tempfile import gettempdir

from harness.broker import BINARY, Broker
from harness.groups import active
from harness.sites import at_once
from harness.waiting import DEADLINE_SECONDS

# Every password and secret in a fixture is this one.
PASSWORD = "not-a-secret-only-a-test-fixture"
KEY_FILE = "test-only.keys"
REPLICA_SECRET = "test-only.secret"
# A group stores its members' addresses. These ports are below those that the system hands out.
REPLICAS = {1: "127.0.0.1:25681", 2: "127.0.0.1:25682", 3: "127.0.0.1:25683"}
NETWORK = ("QMA", "QMB", "QMC")
WITH_DATABASE = ("postgres", "database")


def offline(*words: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [BINARY, *words], capture_output=True, text=True, env={}, timeout=DEADLINE_SECONDS
    )


class Site:
    """`kind` is the name of the archive, which says how its directories are served."""

    def __init__(self, kind: str, folder: Path, logs: Path, database: str = "") -> None:
        self.kind = kind
        self.folder = folder
        self.logs = logs
        self.database = database
        self.held = ExitStack()
        # What every command on the directory must be given.
        self.access: list[str | Path] = []
        if kind in ("encrypted", "database"):
            self.access += ["--key-file", folder / KEY_FILE]
        if kind == "database":
            self.access += ["--database", database]

        if kind == "group":
            self.brokers = [self._node(node) for node in REPLICAS]
        elif kind == "network":
            self.brokers = [self._broker(name, name) for name in NETWORK]
        else:
            standby = ["--standby"] if kind in ("shared", "database") else []
            self.brokers = [self._broker("data", "QM1", *standby)]

    def __enter__(self) -> "Site":
        if self.kind == "group":
            self._claim_replica_ports()
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        for broker in self.brokers:
            broker.discard()
        self.held.close()
        for broker in (it for it in self.brokers if it.log_path.exists()):
            if error_type:
                print(f"{broker.data.name}:\n{broker.log[-3000:]}")
            assert "panicked" not in broker.log

    def manager(self, name: str) -> Broker:
        if self.kind == "group":
            return active([it for it in self.brokers if it.process and it.process.poll() is None])
        return next(it for it in self.brokers if it.name == name)

    def start(self) -> None:
        at_once(Broker.start, self.brokers)

    def stop(self) -> None:
        at_once(Broker.stop, self.brokers)

    def kill(self) -> None:
        """Their clients see no more of them, and so cannot tidy up."""
        at_once(Broker.kill, self.brokers)

    def _broker(self, directory: str, name: str, *options: str | Path) -> Broker:
        log = self.logs / f"{self.kind}-{directory}.log"
        every = ["--audit-log", "off", *self.access, *options]
        return Broker(self.folder / directory, log, every, dev=False, name=name)

    def _node(self, node: int) -> Broker:
        replicas = ",".join(f"{number}={address}" for number, address in REPLICAS.items())
        options = ["--node", str(node), "--replicas", replicas, "--replica-secret"]
        return self._broker(f"node{node}", "QM1", *options, self.folder / REPLICA_SECRET)

    def _claim_replica_ports(self) -> None:
        """Waits for any other run of these tests, and fails if something else has a port."""
        lock = self.held.enter_context((Path(gettempdir()) / "baton-formats.lock").open("a"))
        fcntl.flock(lock, fcntl.LOCK_EX)
        for address in REPLICAS.values():
            host, port = address.split(":")
            socket.create_server((host, int(port))).close()
