"""How each broker is configured, started and addressed."""

import json
import os
import re
import shutil
import signal
import socket
import time
from abc import ABC, abstractmethod
from argparse import Namespace
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import install
import machine
from goals import BACKLOGS, NATS, PLAIN_BACKLOG, SCENARIOS, Backlog
from processes import LOOPBACK, START_SECONDS, BenchError, Command, Server, free_port, output_of
from results import BATON, Limits

# What a broker does just after a run must not be frozen into its next window.
SETTLE_SECONDS = 0.2
SUBSCRIBERS_IN_D = 10


class Broker(ABC):
    """Making one installs it. Once started, it is frozen except while it is `awake`."""

    name: str
    runs_on_jvm = False
    notes: Mapping[str, str] = {}
    unsupported: Mapping[str, str] = {}

    def __init__(self, directory: Path, options: Namespace) -> None:
        self.directory = directory
        self.options = options
        self.servers: list[Server] = []
        self.port = 0
        # What it is launched for.
        self.scenarios: list[str] = options.scenarios
        self.version = ""
        directory.mkdir()
        self.install()

    @abstractmethod
    def install(self) -> None: ...

    @abstractmethod
    def launch(self, limits: Limits) -> None:
        """Has it listen on `port`."""

    def why_unsupported(self, scenario: str) -> str | None:
        if scenario == "S":
            return "it has no strict order over many consumers"
        return self.unsupported.get(scenario)

    def address(self, scenario: str) -> str:
        return f"bench.{scenario}.{{}}"

    def address_options(self, scenario: str) -> Command:
        return ["--address", self.address(scenario)]

    def url(self) -> str:
        return f"amqp://{LOOPBACK}:{self.port}"

    def load_command(self, scenario: str, seconds: float) -> Command:
        return [
            *(self.options.binary, "bench", scenario, "--json", "--marks"),
            *("--url", self.url(), *self.address_options(scenario)),
            *("--warmup", str(self.options.warmup), "--duration", str(seconds)),
            *("--size", str(self.options.size)),
            # A peer that loses order still sets a rate to beat. Baton may not.
            *(() if self.name.startswith(BATON) else ("--allow-overtaking",)),
        ]

    def spawn(self, name: str, command: Command, port: int, **variables: str) -> Server:
        # The user's own broker settings must not reach these brokers.
        foreign = ("BATON_", "RABBITMQ_", "RAMQP_", "ERL_")
        inherited = {key: value for key, value in os.environ.items() if not key.startswith(foreign)}
        server = Server(command, self.directory / f"{name}.log", inherited | variables)
        self.servers.append(server)
        server.wait_for_port(port)
        return server

    def start(self, limits: Limits) -> None:
        self.port = free_port()
        self.launch(limits)
        self.send(signal.SIGSTOP)

    @contextmanager
    def awake(self) -> Iterator[None]:
        os.sync()
        self.send(signal.SIGCONT)
        try:
            yield
            time.sleep(SETTLE_SECONDS)
        finally:
            self.send(signal.SIGSTOP)

    def send(self, number: signal.Signals) -> None:
        for server in self.servers:
            server.send(number)

    def pids(self) -> list[int]:
        return [pid for server in self.servers for pid in server.pids()]

    def stop(self) -> float:
        """Kills it, and returns the time of that."""
        times = [server.stop() for server in reversed(self.servers)]
        self.servers.clear()
        return min(times, default=0)


class BacklogBroker(Broker):
    """One that runs F and G too."""

    # What a client says first, and how the answer of a broker that is ready begins.
    greeting = (b"AMQP\x03\x01\x00\x00", b"AMQP")

    def wipe(self) -> None:
        self.stop()
        shutil.rmtree(self.directory)
        self.directory.mkdir()
        os.sync()
        self.port = free_port()

    def greet(self) -> None:
        said, expected = self.greeting
        with socket.create_connection((LOOPBACK, self.port), timeout=START_SECONDS) as connection:
            connection.sendall(said)
            if connection.recv(len(expected), socket.MSG_WAITALL) != expected:
                raise BenchError("it did not answer in its protocol")

    def bench_command(self, *arguments: str) -> Command:
        common = ("--url", self.url(), "--size", str(self.options.size))
        return [self.options.binary, "bench", *arguments, *common]

    def fill_command(self, backlog: Backlog, count: int) -> Command:
        shape = ["--queues", str(backlog.queues), *(["--mixed"] if backlog.is_mixed else [])]
        address = self.address(PLAIN_BACKLOG)
        return self.bench_command("fill", address, "--count", str(count), *shape)

    def first_command(self) -> Command:
        return self.bench_command("first", self.address(PLAIN_BACKLOG).format(0))

    def count_backlog(self) -> int | None:
        """The messages that it has or has let expire, if it can be asked."""
        return None

    def disk_bytes(self) -> int:
        return machine.disk_bytes(self.directory)


class Baton(BacklogBroker):
    name = BATON

    def install(self) -> None:
        self.version = output_of([self.options.binary, "--version"]).split()[-1]

    def why_unsupported(self, scenario: str) -> str | None:
        return None

    def address_options(self, scenario: str) -> Command:
        # S needs a queue with attributes, which the load generator makes itself.
        return [] if scenario == "S" else super().address_options(scenario)

    def count_backlog(self) -> int | None:
        command = ["queue", "list", "--json", "--url", self.url()]
        queues = json.loads(output_of([self.options.binary, *command]))
        return sum(queue["depth"] + queue["expired"] for queue in queues)

    def serve_options(self) -> Command:
        return []

    def launch(self, limits: Limits) -> None:
        self.launch_alone()

    def launch_alone(self) -> None:
        listeners = ["--listen", f"{LOOPBACK}:{self.port}", "--http", f"{LOOPBACK}:0"]
        command = [self.options.binary, "serve", "--dev", "--data", "data", *listeners]
        self.spawn("baton", [*command, *self.serve_options()], self.port)


class Artemis(Broker):
    name = "Artemis"
    runs_on_jvm = True

    def install(self) -> None:
        self.class_path = install.java_project("artemis")
        self.libraries: dict[str, str] = {}
        if not self.options.artemis_nio:
            self.libraries["LD_LIBRARY_PATH"] = str(install.artemis_libaio(self.class_path))

    def launch(self, limits: Limits) -> None:
        # The flags of the profile that `artemis create` writes.
        jvm = ["java", "-XX:AutoBoxCacheMax=20000", "-XX:+UseG1GC", "-XX:+UseStringDeduplication"]
        jvm += ["-Xms512M", "-Xmx2G", "-cp", ":".join(map(str, self.class_path))]
        # Its distribution turns the audit log off; left on, it logs every message.
        jvm += ["-Dorg.slf4j.simpleLogger.log.org.apache.activemq.audit=off"]
        journal = "NIO" if self.options.artemis_nio else "ASYNCIO"
        sync_nanos = round(limits.sync_seconds * 1e9)
        command = [*jvm, "ArtemisLauncher", "data", str(self.port), journal, str(sync_nanos)]
        server = self.spawn("artemis", command, self.port, **self.libraries)
        self.version = re.findall(r"^Version: (.*)", server.log.read_text(), re.MULTILINE)[0]


class RabbitMq(BacklogBroker):
    name = "RabbitMQ"
    QUEUE_TYPES: Mapping[str, str] = {
        "A": "quorum",
        "B": "quorum",
        "C": "classic",
        "E1": "quorum",
        "E8": "quorum",
        PLAIN_BACKLOG: "quorum",
    }
    CLIENTS_OVER_0_9_1: Mapping[str, int] = {"E1": 1, "E8": 8}
    notes: Mapping[str, str] = dict.fromkeys(
        CLIENTS_OVER_0_9_1,
        "driven over AMQP 0-9-1 by its own Java client, since it has no AMQP 1.0 transactions",
    ) | {"D": "a fanout exchange, and a classic queue for each subscriber"}
    unsupported: Mapping[str, str] = {"T": "it has no AMQP 1.0 transactions"}

    def install(self) -> None:
        self.prefix = install.rabbitmq()
        self.class_path = install.java_project("rabbitmq")
        packages = self.prefix / "conda-meta"
        rabbitmq, erlang = (
            json.loads(next(packages.glob(f"{name}-*.json")).read_text())["version"]
            for name in ("rabbitmq-server", "erlang")
        )
        self.version = f"{rabbitmq} on Erlang {erlang}; quorum queues, and classic ones for C and D"

    def url(self) -> str:
        return f"amqp://bench:bench@{LOOPBACK}:{self.port}"

    def queue(self, scenario: str) -> str:
        return super().address(scenario).format(0 if scenario == PLAIN_BACKLOG else "work")

    def address(self, scenario: str) -> str:
        return f"/{'exchanges' if scenario == 'D' else 'queues'}/{super().address(scenario)}"

    def address_options(self, scenario: str) -> Command:
        subscribers = ["--subscriber-address", "/queues/bench.D.{}"] if scenario == "D" else []
        return [*super().address_options(scenario), *subscribers]

    def load_command(self, scenario: str, seconds: float) -> Command:
        if scenario not in self.CLIENTS_OVER_0_9_1:
            return super().load_command(scenario, seconds)
        # The quick compiler is done within the warm-up; the full one would compete with the broker.
        jvm = ["java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
        jvm += ["-cp", ":".join(map(str, self.class_path))]
        numbers = (self.CLIENTS_OVER_0_9_1[scenario], self.options.size, self.options.warmup)
        arguments = [self.url(), self.queue(scenario), *map(str, numbers), str(seconds)]
        return [*jvm, "RabbitTransactions", *arguments]

    def definitions(self) -> Mapping[str, object]:
        rights = dict.fromkeys(("configure", "write", "read"), ".*")
        lasting = {"vhost": "/", "durable": True, "auto_delete": False}
        subscribers = [f"bench.D.{n}" for n in range(SUBSCRIBERS_IN_D) if "D" in self.scenarios]
        queues = {
            self.queue(s): kind for s, kind in self.QUEUE_TYPES.items() if s in self.scenarios
        }
        queues |= dict.fromkeys(subscribers, "classic")
        topic = "bench.D.topic"
        binding = {"vhost": "/", "source": topic, "destination_type": "queue", "routing_key": ""}
        return {
            "vhosts": [{"name": "/"}],
            "users": [{"name": "bench", "password": "bench", "tags": []}],
            "permissions": [{"user": "bench", "vhost": "/", **rights}],
            "queues": [
                {"name": name, "arguments": {"x-queue-type": kind}, **lasting}
                for name, kind in queues.items()
            ],
            "exchanges": [{"name": topic, "type": "fanout", "arguments": {}, **lasting}],
            "bindings": [{"destination": name, "arguments": {}, **binding} for name in subscribers],
        }

    def launch(self, limits: Limits) -> None:
        variables = self.launch_epmd()
        self.launch_node("bench@localhost", self.port, self.definition_settings(), variables)

    def definition_settings(self) -> list[str]:
        path = self.directory / "definitions.json"
        path.write_text(json.dumps(self.definitions()))
        return ["definitions.import_backend = local_filesystem", f"definitions.local.path = {path}"]

    def launch_epmd(self) -> dict[str, str]:
        """Left to itself, RabbitMQ starts one that outlives it. Gives the variables for its use."""
        port = free_port()
        variables = {
            "PATH": f"{self.prefix / 'bin'}:{os.environ['PATH']}",
            "HOME": str(self.directory),
            "ERL_EPMD_ADDRESS": LOOPBACK,
            "ERL_EPMD_PORT": str(port),
            "ERL_AFLAGS": "-kernel inet_dist_use_interface {127,0,0,1}",
        }
        self.spawn("epmd", [self.prefix / "bin/epmd"], port, **variables)
        return variables

    def launch_node(
        self, name: str, port: int, settings: list[str], variables: dict[str, str]
    ) -> None:
        home, config = self.directory, self.directory / f"{name}.conf"
        listeners = [
            f"listeners.tcp.1 = {LOOPBACK}:{port}",
            f"distribution.listener.interface = {LOOPBACK}",
        ]
        config.write_text("".join(f"{line}\n" for line in listeners + settings))
        variables = variables | {
            "RABBITMQ_NODENAME": name,
            "RABBITMQ_DIST_PORT": str(free_port()),
            "RABBITMQ_CONFIG_FILE": str(config),
            "RABBITMQ_ENABLED_PLUGINS_FILE": str(home / "plugins"),
            "RABBITMQ_MNESIA_BASE": str(home / "data"),
            "RABBITMQ_LOG_BASE": str(home / "log"),
            # Makes the script become the broker instead of putting it in the background.
            "RUNNING_UNDER_SYSTEMD": "true",
        }
        self.spawn(name, [self.prefix / "bin/rabbitmq-server"], port, **variables)


class Ramqp(Broker):
    name = "rAMQP"
    unsupported: Mapping[str, str] = {"D": "it has no topics"}

    def install(self) -> None:
        self.binary = install.ramqp()
        self.version = f"{install.RAMQP_VERSION} with its redb store"

    def address(self, scenario: str) -> str:
        return f"/{'queues' if scenario == 'C' else 'durable'}/{super().address(scenario)}"

    def launch(self, limits: Limits) -> None:
        listen = f"{LOOPBACK}:{self.port}"
        self.spawn("ramqp", [self.binary, "--listen", listen, "--data-dir", "data"], self.port)


class Nats(BacklogBroker):
    name = NATS
    greeting = (b"", b"INFO")
    SUBSCRIBERS: Mapping[str, int] = {"C": 1, "D": SUBSCRIBERS_IN_D}
    PAIRS: Mapping[str, int] = {"A": 1, "B": 4}
    notes: Mapping[str, str] = dict.fromkeys(
        SUBSCRIBERS,
        "core NATS, driven over its own protocol, by a client that only checks and counts",
    ) | dict.fromkeys(PAIRS, "a JetStream work queue with `sync_interval: always`")

    def install(self) -> None:
        self.binary = install.nats()
        self.load_client = self.options.nats_load or install.workspace_binary("nats-load")
        self.version = output_of([self.binary, "--version"]).split()[-1].removeprefix("v")

    def why_unsupported(self, scenario: str) -> str | None:
        return None if scenario in self.notes else "it has no transactions"

    def bench_command(self, *arguments: str) -> Command:
        common = ("--server", f"{LOOPBACK}:{self.port}", "--size", str(self.options.size))
        return [self.load_client, *common, *arguments]

    def load_command(self, scenario: str, seconds: float) -> Command:
        timing = ("--warmup", str(self.options.warmup), "--duration", str(seconds))
        if pairs := self.PAIRS.get(scenario):
            in_flight = (SCENARIOS[scenario].in_flight or 0) // pairs
            shape = ["durable", "--pairs", str(pairs), "--in-flight", str(in_flight)]
        else:
            shape = ["fan-out", "--subscribers", str(self.SUBSCRIBERS[scenario])]
        return self.bench_command(*shape, *timing)

    def fill_command(self, backlog: Backlog, count: int) -> Command:
        return self.bench_command("fill", str(count), "--queues", str(backlog.queues))

    def first_command(self) -> Command:
        return self.bench_command("first")

    def launch(self, limits: Limits) -> None:
        command: Command = [self.binary, "--addr", LOOPBACK, "--port", str(self.port)]
        has_backlog = any(scenario in BACKLOGS for scenario in self.scenarios)
        storage = ["--jetstream", "--store_dir", "data"] if has_backlog else []
        if any(scenario in self.PAIRS for scenario in self.scenarios):
            config = self.directory / "nats.conf"
            config.write_text("jetstream { store_dir: data, sync_interval: always }\n")
            storage = ["--config", config.name]
        self.spawn("nats", [*command, *storage], self.port)


BROKERS: dict[str, type[Broker]] = {
    "baton": Baton,
    "artemis": Artemis,
    "rabbitmq": RabbitMq,
    "ramqp": Ramqp,
    "nats": Nats,
}
