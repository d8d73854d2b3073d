"""A queue manager, of one or more instances, and the ways to reach it."""

import shlex
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from proton import symbol

from harness.access import PASSWORD
from harness.broker import BINARY
from harness.client import Client
from history import RunError
from nodes import OUTAGES
from soak.clock import Clock
from soak.programs import Program, SetbackError, Words, output_of, run

LOOPBACK = "127.0.0.1"
USER = "app"
PATIENCE_SECONDS = 30
MOST_LAG_MS = 500
# The bulk queue reaches this at once, and the slower ones within an hour.
REMEMBERED_IDS = 4000


class Instance(Program):
    def __init__(self, name: str, port: int, data: Path, logs: Path, options: Words) -> None:
        self.port, self.data = port, data
        # The audit log grows by design, to 640 MiB, so it is kept out of what is measured.
        places = ["--data", str(data), "--audit-log", str(logs / f"{name}.audit")]
        super().__init__(name, [BINARY, "serve", *places, *options], logs)


class Site:
    def __init__(
        self,
        name: str,
        clock: Clock,
        instances: Sequence[Instance],
        *,
        spare: Instance | None = None,
        keys: Path | None = None,
    ) -> None:
        """The `spare` is a recovery replica, which takes no clients."""
        self.name, self.clock, self.spare, self.keys = name, clock, spare, keys
        self.instances = list(instances)
        self.members = [*instances, spare] if spare else self.instances
        self.address = "amqp://" + ",".join(f"{LOOPBACK}:{it.port}" for it in instances)
        self.password = ""
        self.variables: dict[str, str] = {}
        self._likeliest = instances[0]

    @property
    def key_options(self) -> Words:
        return ["--key-file", self.keys] if self.keys else []

    def url(self, user: str = USER) -> str:
        return self.address.replace("//", f"//{user}:{self._password_of(user)}@")

    def connect(self, user: str = USER, name: str | None = None) -> Client:
        """A client with a name replaces its last connection."""
        properties = {symbol("baton-instance"): name} if name else None
        refusals = []
        for instance in sorted(self.instances, key=lambda it: it is not self._likeliest):
            try:
                client = self._dial(instance, user, name=name, properties=properties)
            except OUTAGES as error:
                refusals.append(f"{instance.name}: {error}")
            else:
                self._likeliest = instance
                return client
        raise SetbackError("; ".join(refusals))

    def ask(self, command: str, **arguments: object) -> Any:
        with self.connect("admin") as client:
            return answer(client, command, **arguments)

    def attempt(self, words: str, stdin: str = "") -> subprocess.CompletedProcess[str]:
        variables = self.variables | {"BATON_URL": self.url("admin")}
        return run(self.clock, [BINARY, *shlex.split(words)], stdin, variables)

    def baton(self, words: str, stdin: str = "") -> str:
        return output_of(self.attempt(words, stdin))

    def queue(self, name: str, *, deduplicates: bool = False, **attributes: object) -> str:
        """Unless it is asked to, it drops no duplicates, since that would hide them."""
        usual = {"dedup_max_ids": REMEMBERED_IDS} if deduplicates else {"dedup_window": 0}
        settings = {key.rstrip("_"): str(it) for key, it in (usual | attributes).items()}
        self.ask("queue_create", name=name, attributes=settings)
        return name

    def active(self) -> Instance | None:
        roles = ((it, self._view(it, "status").get("role")) for it in self.instances)
        return next((it for it, role in roles if role == "active"), None)

    def is_whole(self) -> bool:
        """One instance is active, and the others could take over."""
        if self.spare:
            return all(self._sees_group_whole(it) for it in self.members)
        roles = [self._view(it, "status").get("role") for it in self.instances]
        return all(roles) and "active" in roles

    def check(self, data: Path) -> None:
        done = run(self.clock, [BINARY, "check", "--data", data, *self.key_options])
        if done.returncode:
            raise RunError(f"`baton check` of {data.name} failed: {done.stdout}{done.stderr}")

    def _sees_group_whole(self, instance: Instance) -> bool:
        states = [
            it["state"]
            for it in self._view(instance, "replica_status").get("members", [])
            if it["lag"] and it["lag"]["ms"] < MOST_LAG_MS
        ]
        return sorted(states) == ["active"] + ["standby"] * (len(self.members) - 1)

    def _password_of(self, user: str) -> str:
        return self.password if user == "admin" else PASSWORD

    def _dial(self, instance: Instance, user: str, **options: object) -> Client:
        login = user, self._password_of(user)
        return Client(instance.port, *login, patience=PATIENCE_SECONDS, **options)

    def _view(self, instance: Instance, command: str) -> dict[str, Any]:
        """That very instance's answer, or nothing if it is down."""
        any_role = {symbol("baton-any-role"): True}
        with (
            suppress(SetbackError, *OUTAGES),
            self._dial(instance, "admin", properties=any_role) as client,
        ):
            return dict(answer(client, command))
        return {}


def answer(client: Client, command: str, **arguments: object) -> Any:
    reply = client.admin(command, **arguments)
    if "refused" in reply:
        raise SetbackError(f"{command} {arguments} was refused: {reply['refused']}")
    return None if reply == "done" else next(iter(reply.values()))
