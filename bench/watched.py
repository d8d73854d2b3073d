"""Runs scenario B with and without an open console and a scraper, and prints both as Markdown."""

import argparse
import json
import os
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass, field
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from statistics import median

import install
import load
import machine
from brokers import Baton
from launch import are_positive, launch
from processes import LOOPBACK, BenchError, free_port, progress
from results import Cell
from tables import spread, table

SCENARIO = "B"
GOAL_SHARE = 0.97
SETTLE_SECONDS = 0.5
HTTP_SECONDS = 30


@dataclass
class Watcher:
    """It makes its requests one after the other, on one connection."""

    period: float
    paths: tuple[str, ...]
    headers: dict[str, str] = field(default_factory=dict)
    # By path: the seconds and bytes of each answer.
    answers: dict[str, list[tuple[float, int]]] = field(default_factory=dict)

    def watch(self, port: int, stop: threading.Event) -> None:
        with closing(HTTPConnection(LOOPBACK, port, timeout=HTTP_SECONDS)) as connection:
            due = time.monotonic()
            while not stop.wait(max(due - time.monotonic(), 0)):
                due += self.period
                for path in self.paths:
                    began = time.monotonic()
                    size = len(ask(connection, path, self.headers))
                    self.answers.setdefault(path, []).append((time.monotonic() - began, size))


def ask(
    connection: HTTPConnection, path: str, headers: dict[str, str], body: str | None = None
) -> bytes:
    try:
        connection.request("POST" if body else "GET", path, body, headers)
        response = connection.getresponse()
        answer = response.read()
    except HTTPException as error:
        raise BenchError(f"{path}: {error!r}") from error
    if response.status >= 300:
        raise BenchError(f"{path} answered {response.status}: {answer[:200]!r}")
    return answer


class Watched(Baton):
    def __init__(self, directory: Path, options: argparse.Namespace) -> None:
        super().__init__(directory, options)
        self.http_port = 0
        overview = ("/api/v1/figures/brief?limit=8", "/api/v1/alerts")
        self.watchers = (Watcher(1, ("/metrics",)), Watcher(2, overview, {"Baton-Console": "1"}))

    def begin(self) -> None:
        self.port, self.http_port = free_port(), free_port()
        listeners = [
            "--listen",
            f"{LOOPBACK}:{self.port}",
            "--http",
            f"{LOOPBACK}:{self.http_port}",
        ]
        command = [self.options.binary, "serve", "--dev", "--data", "data", *listeners]
        self.spawn("baton", command, self.port).wait_for_port(self.http_port)
        idle = [
            {"command": "queue_create", "name": f"IDLE.{n}"} for n in range(self.options.queues)
        ]
        script = json.dumps({"command": "apply", "commands": idle})
        with closing(HTTPConnection(LOOPBACK, self.http_port, timeout=HTTP_SECONDS)) as connection:
            if idle:
                ask(connection, "/api/v1/commands", {"Content-Type": "application/json"}, script)

    @contextmanager
    def being_watched(self) -> Iterator[None]:
        stop = threading.Event()
        with ThreadPoolExecutor(len(self.watchers)) as pool:
            running = [pool.submit(it.watch, self.http_port, stop) for it in self.watchers]
            try:
                yield
            finally:
                stop.set()
            for each in running:
                each.result()

    def measure(self, cell: Cell, is_watched: bool) -> None:
        os.sync()
        with self.being_watched() if is_watched else nullcontext():
            cell.samples.append(load.measure(self, SCENARIO, self.options.duration))
        time.sleep(SETTLE_SECONDS)


def report(plain: Cell, watched: Cell, watchers: tuple[Watcher, ...]) -> str:
    def row(cell: Cell) -> list[str]:
        rates = spread([sample.rate for sample in cell.samples])
        return [cell.broker, rates, f"{cell.cpu_seconds_per_million:.2f}"]

    def request_row(path: str, answers: list[tuple[float, int]]) -> list[str]:
        seconds, sizes = zip(*answers, strict=True)
        return [f"`{path}`", f"{len(sizes)}", f"{median(seconds) * 1000:.1f}", f"{max(sizes):,}"]

    pairs = zip(watched.samples, plain.samples, strict=True)
    shares = [with_it.rate / without.rate for with_it, without in pairs]
    found = f"{median(shares):.1%} (rounds from {min(shares):.1%} to {max(shares):.1%})"
    verdict = "holds" if median(shares) >= GOAL_SHARE else "**missed**"
    requests = [request_row(*each) for it in watchers for each in it.answers.items()]
    tables = (
        table(["Scenario B", "Messages a second", "CPU µs a message"], [row(plain), row(watched)]),
        table(["Request", "Answers", "Median, ms", "Most bytes"], requests),
        table(["Goal", "Measured", "Verdict"], [[f"{GOAL_SHARE:.0%} of B", found, verdict]]),
    )
    return "\n\n".join(tables)


def run(options: argparse.Namespace, directory: Path) -> int:
    broker = Watched(directory / "baton", options)
    plain, watched = Cell(SCENARIO, "Unwatched"), Cell(SCENARIO, "With the console and a scraper")
    try:
        broker.begin()
        broker.measure(Cell(SCENARIO, "Warm-up"), is_watched=True)
        for number in range(1, options.rounds + 1):
            # Or whatever drifts within a round would always favour the same one.
            for cell in (plain, watched) if number % 2 else (watched, plain):
                broker.measure(cell, is_watched=cell is watched)
                progress(f"Round {number}: {cell.broker}: {cell.samples[-1].rate:,.0f}/s")
    finally:
        broker.stop()
    method = (
        f"Medians of {options.rounds} windows of {options.duration:g} s; "
        f"messages of {options.size:,} bytes; {options.queues:,} idle queues"
    )
    markdown = report(plain, watched, broker.watchers)
    print(
        markdown,
        machine.setting("watched", method, directory, f"{broker.name} {broker.version}"),
        sep="\n\n",
    )
    return 0


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/watched", description=__doc__)
    option = parser.add_argument
    option("--rounds", type=int, default=10, help="timed windows of each (10)")
    option("--duration", type=float, default=4, help="seconds in a window (4)")
    option("--queues", type=int, default=0, help="idle queues to define first (0)")
    option("--size", type=int, default=1024, help="bytes in a message's body (1024)")
    option("--data", type=Path, default=install.WORK, help="where the broker keeps its data")
    option("--binary", type=Path, help="a baton binary to use instead of building one")
    parser.set_defaults(scenarios=[SCENARIO], warmup=1)
    options = parser.parse_args()
    numbers = (options.rounds, options.duration, options.size, options.queues + 1)
    if not are_positive(*numbers):
        parser.error("rounds, times and sizes must be above zero, and queues not below")
    return options


def main() -> int:
    options = parse_arguments()
    return launch("bench/watched", options, lambda directory: run(options, directory))


if __name__ == "__main__":
    sys.exit(main())
