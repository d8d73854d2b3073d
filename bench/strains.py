"""Row X: B over TLS, and B in a crowd of idle connections and queues, each beside plain B."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager

from brokers import Baton, Broker
from crowd import Crowd, allow_many_sockets
from processes import LOOPBACK, START_SECONDS, BenchError, Command, output_of
from results import IN_A_CROWD, OVER_TLS, Limits

CROWD = 10_000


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


class BatonInACrowd(Baton):
    """Each idle connection waits for a message on a queue of its own."""

    name = IN_A_CROWD
    crowd: Crowd | None = None

    def serve_options(self) -> Command:
        # The crowd sends no heartbeats.
        return ["--idle-timeout", "1d"]

    def launch(self, limits: Limits) -> None:
        allow_many_sockets()
        super().launch(limits)
        self.crowd = Crowd(self.port)
        for index in range(CROWD):
            self.crowd.connect().consumer(f"idle.{index}", prefetch=1)
        self.crowd.settle()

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
        if self.crowd:
            self.crowd.drop()
        return stopped_at


STRAINS: dict[str, type[Broker]] = {"plain": Baton, "tls": BatonOverTls, "crowd": BatonInACrowd}
