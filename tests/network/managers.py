"""Three queue managers, with logins and grants as a site would have them."""

import secrets
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from harness.client import Client
from history import RunError
from network import CLIENT_PORT, NODES, Network, host
from nodes import DEADLINE_SECONDS, OUTAGES, Nodes

A, B, C = NODES
NAMES = {A: "A", B: "B", C: "C"}
MOST_IDLE_SECONDS = 10


def address(node: int) -> str:
    return f"{host(node)}:{CLIENT_PORT}"


class Managers(Nodes):
    def __init__(self, directory: Path, network: Network) -> None:
        super().__init__(directory, network)
        self.passwords: dict[int, str] = {}
        self.partner_password = secrets.token_hex(16)
        self.clients: dict[int, Client] = {}
        self.used_at: dict[int, float] = {}

    def serve_options(self, node: int) -> Sequence[str | Path]:
        return ["--name", NAMES[node]]

    def revive(self, *nodes: int) -> None:
        self.start(*nodes)
        for node in nodes:
            self.passwords[node] = self.admin_password(node)
            self.clients[node] = self.await_client(node)

    def await_client(self, node: int) -> Client:
        def connect() -> Client | None:
            with suppress(*OUTAGES):
                login = ("admin", self.passwords[node])
                return Client(CLIENT_PORT, *login, host=host(node), patience=DEADLINE_SECONDS)
            return None

        return self.wait(f"{NAMES[node]} to start", connect)

    def kill(self, *nodes: int) -> None:
        super().kill(*nodes)
        for client in (self.clients.pop(node) for node in nodes if node in self.clients):
            client.vanish()

    def url(self, node: int) -> str:
        return f"amqp://admin:{self.passwords[node]}@{address(node)}"

    def baton(self, node: int, words: str) -> str:
        return self.run_baton(self.url(node), *words.split())

    def ask(self, node: int, command: str, **arguments: object) -> Any:
        """Quicker than the command line, for what is asked again and again."""
        # A client that has not been used has sent no heartbeats either.
        if time.monotonic() - self.used_at.get(node, 0) > MOST_IDLE_SECONDS:
            self.clients.pop(node).vanish()
            self.clients[node] = self.await_client(node)
        self.used_at[node] = time.monotonic()
        reply = self.clients[node].admin(command, **arguments)
        if "refused" in reply:
            raise RunError(f"{NAMES[node]} refused {command}: {reply['refused']}")
        return None if reply == "done" else next(iter(reply.values()))

    def depth(self, node: int, queue: str) -> int:
        return int(self.ask(node, "queue_show", name=queue)["depth"])

    def gateways(self, node: int) -> list[dict[str, Any]]:
        families = ("channel", "route")
        return [it for family in families for it in self.ask(node, "gateway_list", family=family)]

    def add_partner(self, node: int, user: str, *grants: str) -> None:
        self.ask(node, "user_create", name=user, attributes={"password": self.partner_password})
        for rights in ("connect", *grants):
            self.baton(node, f"grant {rights} --user {user}")

    def status(self, node: int) -> object:
        if node not in self.clients:
            return "down"
        gateways = [it | {"attributes": "..."} for it in self.gateways(node)]
        return gateways, {it["name"]: it["depth"] for it in self.ask(node, "queue_list")}
