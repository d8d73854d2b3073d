"""A replicated group of three with default settings."""

import secrets
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from proton import symbol

from harness.client import Client
from network import CLIENT_PORT, NODES, REPLICA_PORT, Network, host
from nodes import OUTAGES, Nodes

# After this silence a client tries another node.
PATIENCE_SECONDS = 2.0
MOST_LAG_MS = 500


class Group(Nodes):
    def __init__(self, directory: Path, network: Network) -> None:
        super().__init__(directory, network)
        self.password = ""
        self.secret = directory / "replica.secret"
        self.secret.touch(0o600)
        self.secret.write_text(secrets.token_hex(32))

    def serve_options(self, node: int) -> Sequence[str | Path]:
        replicas = ",".join(f"{it}={host(it)}:{REPLICA_PORT}" for it in NODES)
        return ["--node", str(node), "--replicas", replicas, "--replica-secret", self.secret]

    def found(self) -> None:
        self.start(*NODES)
        self.password = self.admin_password(1)
        self.await_whole()

    def wipe(self, node: int) -> None:
        shutil.rmtree(self.data(node))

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
        self.run_baton(f"amqp://admin:{self.password}@{addresses}", *words)

    def status(self, node: int) -> dict[str, Any]:
        """The group as that node sees it, or nothing if it does not answer."""
        with suppress(*OUTAGES), self.connect(node, any_role=True) as client:
            [status] = client.admin("replica_status").values()
            return dict(status)
        return {}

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
