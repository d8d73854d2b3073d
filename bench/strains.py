"""Row X: B over TLS, and B in a crowd of idle connections and queues, each beside plain B."""

import json
import resource
import socket
import struct
import time
from collections.abc import Iterator
from contextlib import contextmanager

from brokers import Baton, Broker
from processes import LOOPBACK, START_SECONDS, BenchError, Command, output_of
from results import IN_A_CROWD, OVER_TLS, Limits

CROWD = 10_000
OPEN, BEGIN, ATTACH, FLOW, SOURCE = 0x10, 0x11, 0x12, 0x13, 0x28
NULL, TRUE = b"\x40", b"\x41"


class BatonOverTls(Baton):
    """As in production: no --dev, and a client with a certificate and grants."""

    name = OVER_TLS

    def url(self) -> str:
        tls = self.directory / "tls"
        return f"amqps://{LOOPBACK}:{self.port}?ca={tls}/ca.pem&cert={tls}/app.pem"

    def launch(self, limits: Limits) -> None:
        binary, queues = self.options.binary, self.address("B")
        output_of([binary, "cert", "init", "--host", "localhost"], cwd=self.directory)
        listeners = ["--listen", f"{LOOPBACK}:{self.port}", "--http", f"{LOOPBACK}:0"]
        tls = ["--tls", "tls", "--require-client-certificate"]
        self.spawn("baton", [binary, "serve", *tls, *listeners], self.port)
        deadline = time.monotonic() + START_SECONDS
        while not (self.directory / "baton-data/local.url").exists():
            if time.monotonic() > deadline:
                raise BenchError("Baton did not become ready")
            time.sleep(0.05)
        for words in (
            ["queue", "create", queues.format("work")],
            ["grant", "connect", "--user", "app"],
            ["grant", "send,receive,browse", "--queue", queues.format(">"), "--user", "app"],
        ):
            output_of([binary, *words], cwd=self.directory)


def number(value: int) -> bytes:
    return struct.pack(">BI", 0x70, value)


def text(value: str) -> bytes:
    return bytes([0xA1, len(value)]) + value.encode()


def described(code: int, *fields: bytes) -> bytes:
    items = b"".join(fields)
    return bytes([0, 0x53, code, 0xC0, len(items) + 1, len(fields)]) + items


def waiting_consumer(name: str) -> bytes:
    """All that an AMQP client says to wait for a message on the queue of that name."""
    zero, window = number(0), number(100)
    bodies = [
        described(OPEN, text(name)),
        described(BEGIN, NULL, zero, window, window),
        described(ATTACH, text(name), zero, TRUE, NULL, NULL, described(SOURCE, text(name))),
        described(FLOW, NULL, window, zero, window, zero, zero, number(1)),
    ]
    frames = (struct.pack(">IBBH", len(body) + 8, 2, 0, 0) + body for body in bodies)
    return b"AMQP\x00\x01\x00\x00" + b"".join(frames)


class BatonInACrowd(Baton):
    """Each idle connection waits for a message on a queue of its own."""

    name = IN_A_CROWD

    def install(self) -> None:
        super().install()
        self.crowd: list[socket.socket] = []

    def serve_options(self) -> Command:
        # The crowd sends no heartbeats.
        return ["--idle-timeout", "1d"]

    def launch(self, limits: Limits) -> None:
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
        super().launch(limits)
        for name in (f"idle.{index}." for index in range(CROWD)):
            self.crowd.append(socket.create_connection((LOOPBACK, self.port), START_SECONDS))
            self.crowd[-1].sendall(waiting_consumer(name + "q"))
            heard = b""
            while name.encode() not in heard:
                if not (more := self.crowd[-1].recv(4096)):
                    raise BenchError(f"it ended connection {len(self.crowd)} of the crowd")
                heard += more

    @contextmanager
    def awake(self) -> Iterator[None]:
        with super().awake():
            yield
            ask: Command = [self.options.binary, "status", "--json", "--url", self.url()]
            status = json.loads(output_of(ask))
            if min(status["connections"], status["queues"]) < CROWD:
                raise BenchError("the crowd has thinned")

    def stop(self) -> float:
        stopped_at = super().stop()
        while self.crowd:
            self.crowd.pop().close()
        return stopped_at


STRAINS: dict[str, type[Broker]] = {"plain": Baton, "tls": BatonOverTls, "crowd": BatonInACrowd}
