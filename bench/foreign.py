"""Measures each AMQP broker under Qpid Proton C and Qpid JMS, and prints a Markdown comparison.

Each client stays running, so that the JVM stays warm. It reads a job a line:

    SCENARIO WORK_QUEUE TOKEN_QUEUE SIZE WARMUP DURATION HOST PORT [USER PASSWORD]

and writes what `baton bench --json --marks` would, or else says why not and exits.
"""

import argparse
import subprocess
import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlsplit

import install
import machine
import report
from brokers import BROKERS, Broker, RabbitMq
from goals import SCENARIOS, skips_syncs
from launch import are_positive, launch
from load import GRACE_SECONDS, MARKS, Meter, measure_limits, watchdog
from processes import BenchError, Command, progress
from results import BATON, Cell, Sample
from tables import table

CHOICES = ["A", "B", "C", "E1", "T"]
AMQP_BROKERS = [key for key in BROKERS if key != "nats"]
FIRST_WARMUP_SECONDS = 0.3


class Client:
    def __init__(self, name: str, command: Command, version: str, *, runs_on_jvm: bool) -> None:
        self.name, self.command, self.version = name, command, version
        self.runs_on_jvm = runs_on_jvm
        self.process: subprocess.Popen[str] | None = None
        self.cells: dict[tuple[str, str], Cell] = {}

    def measure(self, broker: Broker, scenario: str, seconds: float) -> Sample:
        pipe, merged = subprocess.PIPE, subprocess.STDOUT
        self.process = self.process or subprocess.Popen(
            self.command, stdin=pipe, stdout=pipe, stderr=merged, text=True
        )
        assert self.process.stdin
        assert self.process.stdout
        url, options = urlsplit(broker.url()), broker.options
        queues = (broker.address(scenario).format(role) for role in ("work", "token"))
        login = [url.username, url.password] if url.username else []
        job = [scenario, *queues, options.size, options.warmup, seconds, url.hostname, url.port]
        meter, complaints = Meter(broker, self.process.pid), []
        print(*job, *login, file=self.process.stdin, flush=True)
        with watchdog(self.process, options.warmup + seconds + GRACE_SECONDS):
            for line in map(str.strip, self.process.stdout):
                if line in MARKS:
                    meter.read()
                elif line.startswith("[{"):
                    return meter.sample(line)
                else:
                    complaints.append(line)
        self.stop()
        raise BenchError(" ".join(complaints[-2:]) or "the client did not end in time")

    def stop(self) -> None:
        if self.process:
            self.process.kill()
            self.process.communicate()
        self.process = None


def proton() -> Client:
    binary, version = install.proton_client()
    return Client("Qpid Proton C", [binary], version, runs_on_jvm=False)


def jms() -> Client:
    class_path = install.java_project("jms", install.ROOT / "examples/java/pom.xml")
    jar = next(it for it in class_path if it.name.startswith("qpid-jms-client"))
    # The full compiler would outlast the warm-up, and compete with the broker.
    jvm = ["java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xms512M"]
    jvm += ["-Dorg.slf4j.simpleLogger.defaultLogLevel=error"]
    command = [*jvm, "-cp", ":".join(map(str, class_path)), "JmsLoad"]
    return Client("Qpid JMS", command, jar.stem.rpartition("-")[2], runs_on_jvm=True)


CLIENTS = {"proton": proton, "jms": jms}


def run_once(client: Client, broker: Broker, scenario: str, seconds: float) -> Sample | None:
    cell = client.cells[scenario, broker.name]
    if cell.unsupported or cell.failure:
        return None
    try:
        with broker.awake():
            sample = client.measure(broker, scenario, seconds)
        if sample.overtakes and broker.name == BATON:
            raise BenchError(f"{sample.overtakes} messages overtook an earlier one")
    except BenchError as error:
        cell.failure = str(error)
        progress(f"  {scenario} on {broker.name} under {client.name} failed: {error}")
        return None
    progress(f"  {scenario} on {broker.name} under {client.name}: {sample.rate:,.0f}/s")
    return sample


def run_rounds(clients: list[Client], brokers: list[Broker], options: argparse.Namespace) -> None:
    progress("Warming up")
    # Where a client and a broker are both on a JVM, one long run warms the two.
    on_jvm = max(clients, key=lambda it: it.runs_on_jvm)
    other = min(clients, key=lambda it: it.runs_on_jvm)
    partner = max(brokers, key=lambda it: it.runs_on_jvm)
    for scenario in options.scenarios:
        run_once(on_jvm, partner, scenario, options.jvm_warmup)
        for broker in (it for it in brokers if it is not partner):
            run_once(other, broker, scenario, FIRST_WARMUP_SECONDS)
    for number in range(1, options.rounds + 1):
        progress(f"Round {number} of {options.rounds}")
        first = number % len(brokers)
        for scenario in options.scenarios:
            for client in clients:
                for broker in brokers[first:] + brokers[:first]:
                    if sample := run_once(client, broker, scenario, options.duration):
                        client.cells[scenario, broker.name].samples.append(sample)


def section(client: Client, brokers: list[str], scenarios: list[str]) -> str:
    def by_broker(figure: Callable[[Cell], str]) -> str:
        rows = []
        for scenario in scenarios:
            cells = (client.cells[scenario, broker] for broker in brokers)
            shown = (figure(it) if it.is_measured else report.absence(it) for it in cells)
            rows.append([scenario, *shown])
        return table(["Scenario", *brokers], rows)

    def shares(cell: Cell) -> str:
        return f"{cell.client_share:.0%} and {cell.broker_share:.0%}"

    return "\n\n".join(
        (
            f"## {client.name}: messages a second",
            by_broker(report.rate),
            "The client's and the broker's CPU time, as shares of one core:",
            by_broker(shares),
            *filter(None, ["\n".join(report.remarks(list(client.cells.values())))]),
        )
    )


def why_unsupported(broker: Broker, scenario: str) -> str | None:
    # `bench/run` drives its transactions with another protocol.
    has_none = isinstance(broker, RabbitMq) and scenario in broker.CLIENTS_OVER_0_9_1
    return broker.why_unsupported("T" if has_none else scenario)


def run(options: argparse.Namespace, directory: Path) -> int:
    clients = [CLIENTS[key]() for key in options.clients]
    brokers = [BROKERS[key](directory / key, options) for key in options.brokers]
    limits = measure_limits(options.binary, directory, options.size)
    with ExitStack() as stack:
        for broker in brokers:
            stack.callback(broker.stop)
            progress(f"Starting {broker.name}")
            broker.start(limits)
        for client in clients:
            stack.callback(client.stop)
            client.cells = {
                (name, it.name): Cell(name, it.name, unsupported=why_unsupported(it, name))
                for name in options.scenarios
                for it in brokers
            }
        run_rounds(clients, brokers, options)
    method = (
        f"Messages of {options.size:,} bytes; "
        f"median of {options.rounds} alternating windows of {options.duration:g} s"
    )
    versions = [f"{it.name} {it.version}" for it in brokers]
    versions += [f"{it.name} {it.version}" for it in clients]
    print(
        *(section(it, [broker.name for broker in brokers], options.scenarios) for it in clients),
        "\n".join(f"- {name}: {SCENARIOS[name].description}." for name in options.scenarios),
        machine.setting("foreign", method, directory, *versions),
        sep="\n\n",
    )
    cells = [cell for client in clients for cell in client.cells.values()]
    return int(any(it.failure or (it.broker == BATON and skips_syncs(it)) for it in cells))


def parse_arguments() -> argparse.Namespace:
    description = (__doc__ or "").partition("\n")[0]
    parser = argparse.ArgumentParser(prog="bench/foreign", description=description)
    option = parser.add_argument
    option("--scenarios", nargs="+", type=str.upper, choices=CHOICES, default=CHOICES)
    option("--brokers", nargs="+", type=str.lower, choices=AMQP_BROKERS, default=AMQP_BROKERS)
    option("--clients", nargs="+", type=str.lower, choices=CLIENTS, default=list(CLIENTS))
    option("--rounds", type=int, default=3, help="runs of each client, scenario and broker (3)")
    option("--duration", type=float, default=1, help="seconds in a timed window (1)")
    option("--warmup", type=float, default=0.4, help="seconds of load before each window (0.4)")
    option("--jvm-warmup", type=float, default=6, help="seconds a scenario for the JVMs, once (6)")
    option("--size", type=int, default=1024, help="bytes in a message's body (1024)")
    option("--data", type=Path, default=install.WORK, help="where the brokers keep their data")
    option("--binary", type=Path, help="a baton binary to use instead of building one")
    option("--artemis-nio", action="store_true", help="give Artemis its NIO journal, not libaio")
    options = parser.parse_args()
    numbers = (options.rounds, options.duration, options.warmup, options.jvm_warmup)
    if not are_positive(*numbers):
        parser.error("rounds and times must be above zero")
    for name in ("scenarios", "brokers", "clients"):
        setattr(options, name, list(dict.fromkeys(getattr(options, name))))
    return options


def main() -> int:
    options = parse_arguments()
    return launch("bench/foreign", options, lambda directory: run(options, directory))


if __name__ == "__main__":
    sys.exit(main())
