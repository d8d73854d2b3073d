"""A queue manager on the bridge, and daemons and subscribers on the hosts around it."""

import ctypes
import json
import os
import select
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from proton import Described, Link, Message, symbol, ulong

from harness.access import PASSWORD, add_user
from harness.broker import BINARY
from harness.client import Client
from harness.links import Receiver
from harness.waiting import DEADLINE_SECONDS, eventually
from network import CLIENT_PORT, CLIENTS, Network, host
from nodes import MORTAL

GROUP = "233.252.0.1"
PORT = 7500
DAEMON_PORT = 7444
MANAGER = f"amqp://{host(CLIENTS)}:{CLIENT_PORT}"
SELECTOR_FILTER = ulong(0x0000468C00000004)
CLONE_NEWNET = 0x40000000
DATAGRAMS = "meta l4proto udp"
ONE_IN_TWENTY = "numgen random mod 100 < 5"


def next_line(process: subprocess.Popen[bytes]) -> str:
    assert process.stdout
    is_ready = select.select([process.stdout], [], [], DEADLINE_SECONDS)[0]
    assert is_ready, f"{process.args!r} is silent"
    return process.stdout.readline().decode().strip()


def subscribe(client: Client, topic: str, selector: str = "", credit: int = 1 << 30) -> Receiver:
    def configure(link: Link) -> None:
        link.snd_settle_mode = Link.SND_SETTLED
        if selector:
            link.source.filter.put_dict({symbol("s"): Described(SELECTOR_FILTER, selector)})

    receiver: Receiver = client.receiver(topic, configure)
    receiver.grant(credit)
    return receiver


def take(receiver: Receiver, count: int) -> list[Any]:
    """The next bodies."""
    taken = []
    for _ in range(count):
        received = receiver.next()
        taken.append(received.body)
        received.delivery.settle()
    return taken


def loss(receiver: Receiver) -> tuple[int, str]:
    """The next message, which must be a notice: its count, and its words."""
    message = receiver.next().message
    assert "BATON_LOST" in (message.properties or {}), message
    return message.properties["BATON_LOST"], message.body


class Hosts:
    """Host CLIENTS is this process's own namespace."""

    def __init__(self, network: Network, directory: Path) -> None:
        self.network = network
        self.directory = directory
        self.cleanup = ExitStack()
        self.environment = {k: v for k, v in os.environ.items() if not k.startswith("BATON_")}

    def close(self) -> None:
        self.cleanup.close()

    def start(self, node: int, *command: str | Path) -> subprocess.Popen[bytes]:
        launcher = [] if node == CLIENTS else self.network.launcher(node)
        with (self.directory / f"host{node}.log").open("a") as log:
            process = subprocess.Popen(
                [*launcher, *MORTAL, *command],
                stdout=subprocess.PIPE,
                stderr=log,
                bufsize=0,
                env=self.environment,
            )
        self.cleanup.enter_context(process)
        self.cleanup.callback(process.kill)
        return process

    def daemon(self, node: int, *options: str, url: str = MANAGER) -> subprocess.Popen[bytes]:
        process = self.start(node, BINARY, "multicast-daemon", "--url", url, *options)
        assert next_line(process).endswith(f"ready at amqp://127.0.0.1:{DAEMON_PORT}")
        return process

    @contextmanager
    def inside(self, node: int) -> Iterator[None]:
        """A socket that is made meanwhile stays on that host."""

        def enter(namespace: int) -> None:
            assert ctypes.CDLL(None).setns(namespace, CLONE_NEWNET) == 0

        pid = os.getpid() if node == CLIENTS else self.network.holders[node].pid
        with open("/proc/self/ns/net") as home, open(f"/proc/{pid}/ns/net") as away:
            enter(away.fileno())
            try:
                yield
            finally:
                enter(home.fileno())

    def connect(self, node: int, user: str | None = "reader", password: str = PASSWORD) -> Client:
        """To that host's daemon."""
        with self.inside(node):
            client = Client(DAEMON_PORT, user, password)
        self.cleanup.callback(client.vanish)
        return client


class Site:
    """The topics `prices.>` are on the channel FEED, and `reader` may subscribe to all."""

    def __init__(self, hosts: Hosts) -> None:
        self.hosts = hosts
        data, settings = hosts.directory / "data", hosts.directory / "baton.toml"
        settings.write_text("auth.allow_plaintext_passwords = true\n")
        options: list[str | Path] = ["--data", data, "--config", settings]
        next_line(hosts.start(CLIENTS, BINARY, "serve", *options, "--listen", "0.0.0.0:5672"))
        secret = (data / "admin.secret").read_text().strip()
        self.client = Client(CLIENT_PORT, "admin", secret, host=host(CLIENTS))
        hosts.cleanup.callback(self.client.vanish)
        add_user(self, "reader", "subscribe topic >")
        self.create_channel("FEED", f"{GROUP}:{PORT}")
        self.admin("topic_create", name="prices.>", attributes={"channel": "FEED"})
        self.publisher = self.client.sender(None)

    def admin(self, command: str, **arguments: object) -> Any:
        reply = self.client.admin(command, **arguments)
        assert "refused" not in reply, reply
        return reply

    def baton(self, *words: str) -> str:
        command: list[str | Path] = [BINARY, *words, "--data", self.hosts.directory / "data"]
        return subprocess.check_output(
            command, text=True, env=self.hosts.environment, timeout=DEADLINE_SECONDS
        )

    def status(self, channel: str = "FEED") -> Any:
        [status] = self.admin("gateway_show", family="channel", name=channel).values()
        return status

    def create_channel(self, name: str, address: str) -> None:
        settings = {"type": "multicast", "address": address, "interface": "hub"}
        self.admin("gateway_create", family="channel", name=name, attributes=settings)
        eventually(lambda: self.status(name)["state"], "running")

    def alter(self, **attributes: str) -> None:
        self.admin("gateway_alter", family="channel", name="FEED", attributes=attributes)
        eventually(lambda: self.status()["state"], "running")

    def publish(self, bodies: Iterable[str], topic: str = "prices.eu", **fields: Any) -> None:
        to = f"topic://{topic}"
        self.publisher.send_all(Message(address=to, body=body, **fields) for body in bodies)

    def subscriber(self, node: int, *options: str) -> Receiver:
        """Of `prices.eu`, at a daemon of its own."""
        self.hosts.daemon(node, *options)
        return subscribe(self.hosts.connect(node), "prices.eu")

    def bytes_sent(self) -> int:
        """All that the queue manager's host has put on the wire, as the kernel counts it."""
        [link] = json.loads(subprocess.check_output(["ip", "-s", "-json", "link", "show", "hub"]))
        return int(link["stats64"]["tx"]["bytes"])
