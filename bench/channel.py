"""Runs scenario B on one queue manager and through a channel, and prints both as Markdown."""

import argparse
import json
import os
import sys
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import install
import load
import machine
from brokers import Baton
from launch import are_positive, launch
from processes import LOOPBACK, Command, free_port, output_of, progress
from relay import Relay
from results import Cell
from tables import table

SCENARIO, CHANNEL = "B", "A.TO.B"
GOAL_SHARE = 0.5
# As many as MQ sends before it waits for their confirmation.
SMALL_WINDOW = 50
# Those of B's producers.
IN_FLIGHT = 4 * 256
SETTLE_SECONDS = 0.5


class Alone(Baton):
    """It idles while the others are measured, since a frozen channel would miss heartbeats."""

    def __init__(self, directory: Path, options: argparse.Namespace, label: str) -> None:
        super().__init__(directory, options)
        self.cell = Cell(SCENARIO, label)

    def serve(self, name: str) -> int:
        port = free_port()
        listeners = ["--listen", f"{LOOPBACK}:{port}", "--http", f"{LOOPBACK}:0"]
        command = [self.options.binary, "serve", "--dev", "--name", name, "--data", name]
        self.spawn(name, [*command, *listeners], port)
        return port

    def begin(self) -> None:
        self.port = self.serve("A")

    def measure(self) -> None:
        os.sync()
        self.cell.samples.append(load.measure(self, SCENARIO, self.options.duration))
        time.sleep(SETTLE_SECONDS)


class Linked(Alone):
    """The producers are on A, and the consumers on B."""

    def __init__(
        self,
        directory: Path,
        options: argparse.Namespace,
        label: str,
        round_trip_ms: float = 0,
        window: int | None = None,
    ) -> None:
        super().__init__(directory, options, label)
        self.round_trip_ms = round_trip_ms
        self.window = window
        self.far_port = 0

    def ask(self, port: int, words: str) -> Any:
        url = f"amqp://{LOOPBACK}:{port}"
        return json.loads(output_of([self.options.binary, *words.split(), "--json", "--url", url]))

    def begin(self) -> None:
        super().begin()
        dialled = self.far_port = self.serve("B")
        if self.round_trip_ms:
            dialled = Relay(self.far_port, self.round_trip_ms / 1000).port
        queue = self.address(SCENARIO).format("work")
        self.ask(self.far_port, f"queue create {queue}")
        self.ask(self.far_port, f"channel create {CHANNEL} type=receiver")
        self.ask(self.port, "queue create B usage=xmit")
        remote = f"type=remote remote_name={queue} remote_manager=B"
        self.ask(self.port, f"queue create {queue} {remote}")
        sender = f"type=sender xmit_queue=B url=amqp://{LOOPBACK}:{dialled}"
        window = f"window={self.window}" if self.window else ""
        created = self.ask(self.port, f"channel create {CHANNEL} {sender} {window}")
        self.window = int(created["attributes"]["window"])

    def load_command(self, scenario: str, seconds: float) -> Command:
        assert self.window
        # Enough to keep the window full, and too few for a backlog to build up.
        gap = 2 * (self.window + IN_FLIGHT)
        far = ("--consumer-url", f"amqp://{LOOPBACK}:{self.far_port}", "--max-gap", str(gap))
        return [*super().load_command(scenario, seconds), *far]

    def ping_ms(self) -> float:
        return float(self.ask(self.port, f"channel ping {CHANNEL}")["round_trip_us"] / 1000)

    def received(self) -> tuple[int, int]:
        """The receiver's counts of messages and of batches."""
        counts = Counter(self.ask(self.far_port, f"channel status {CHANNEL}")["counts"])
        return counts["received"], counts["batches"]

    def batches_a_round_trip(self) -> float:
        messages, batches = self.received()
        return self.cell.rate * self.round_trip_ms / 1000 * batches / messages


def row(setup: Alone, plain: Alone) -> list[str]:
    rates = [sample.rate for sample in setup.cell.samples]
    cells = [
        setup.cell.broker,
        f"{setup.cell.rate:,.0f} ({min(rates):,.0f} to {max(rates):,.0f})",
        f"{setup.cell.rate / plain.cell.rate:.0%}",
        f"{setup.cell.cpu_seconds_per_million:.1f}",
    ]
    if not isinstance(setup, Linked):
        return [*cells, *[""] * 5]
    messages, batches = setup.received()
    return [
        *(*cells, f"{setup.window:,}", f"{setup.ping_ms():.1f}"),
        *(f"{batches:,}", f"{messages / batches:,.0f}"),
        f"{setup.batches_a_round_trip():.1f}" if setup.round_trip_ms else "",
    ]


def report(plain: Alone, near: Linked, far: Linked, narrow: Linked) -> str:
    header = ["Scenario B", "Messages a second", "Share", "CPU µs a message", "Window", "Ping, ms"]
    header += ["Batches", "Messages a batch", "Batches a round trip"]
    share, batches = near.cell.rate / plain.cell.rate, far.batches_a_round_trip()
    goals = [
        (f"{GOAL_SHARE:.0%} of B on loopback", f"{share:.0%}", share >= GOAL_SHARE),
        ("More than one batch a round trip", f"{batches:.1f}", batches > 1),
    ]
    verdicts = [[goal, found, "holds" if holds else "**missed**"] for goal, found, holds in goals]
    rows = [row(setup, plain) for setup in (plain, near, far, narrow)]
    return f"{table(header, rows)}\n\n{table(['Goal', 'Measured', 'Verdict'], verdicts)}"


def run(options: argparse.Namespace, directory: Path) -> None:
    delay, label = options.round_trip, f"With a round trip of {options.round_trip:g} ms"
    setups = (
        Alone(directory / "plain", options, "One queue manager"),
        Linked(directory / "near", options, "Through a channel"),
        Linked(directory / "far", options, label, delay),
        Linked(directory / "narrow", options, f"{label}, and a small window", delay, SMALL_WINDOW),
    )
    with ExitStack() as stack:
        for setup in setups:
            stack.callback(setup.stop)
            setup.begin()
        for number in range(options.rounds + 1):
            for setup in setups:
                setup.measure()
                stage = f"Round {number}" if number else "Warm-up"
                progress(f"{stage}: {setup.cell.broker}: {setup.cell.samples[-1].rate:,.0f}/s")
                if not number:
                    setup.cell.samples.clear()
        markdown = report(*setups)
    method = (
        f"Medians of {options.rounds} windows of {options.duration:g} s; "
        f"messages of {options.size:,} bytes"
    )
    print(
        markdown,
        machine.setting("channel", method, directory, f"{setups[0].name} {setups[0].version}"),
        sep="\n\n",
    )


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/channel", description=__doc__)
    option = parser.add_argument
    option("--rounds", type=int, default=5, help="timed windows of each (5)")
    option("--duration", type=float, default=3, help="seconds in a window (3)")
    option("--round-trip", type=float, default=20, help="milliseconds on the long line (20)")
    option("--size", type=int, default=1024, help="bytes in a message's body (1024)")
    option("--data", type=Path, default=install.WORK, help="where the brokers keep their data")
    option("--binary", type=Path, help="a baton binary to use instead of building one")
    parser.set_defaults(scenarios=[SCENARIO], warmup=1)
    options = parser.parse_args()
    numbers = (options.rounds, options.duration, options.round_trip, options.size)
    if not are_positive(*numbers):
        parser.error("rounds, times and sizes must be above zero")
    return options


def main() -> int:
    options = parse_arguments()

    def measure(directory: Path) -> int:
        run(options, directory)
        return 0

    return launch("bench/channel", options, measure)


if __name__ == "__main__":
    sys.exit(main())
