"""Measures what Baton spends with N and with 10 N of each kind of object, and prints Markdown."""

import argparse
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median

import install
import machine
from brokers import Baton
from crowd import Crowd, allow_many_sockets
from launch import are_positive, launch
from processes import Command, exact_cpu_seconds, free_port, memory_bytes, output_of, progress
from shapes import BY_GROUP, SHAPES, Shape
from tables import table
from tally import Tally

FACTOR = 10
# A search through all N shows as up to tenfold. The processor's caches alone can make it twofold.
MOST_GROWTH = 2
WARMUP_SECONDS = 0.2


class Trial(Baton):
    """A broker of its own, under one shape at one size. Costs are for each job or object."""

    def __init__(self, directory: Path, options: argparse.Namespace, shape: Shape, n: int) -> None:
        super().__init__(directory, options)
        self.shape, self.n = shape, n
        self.job_seconds: list[float] = []
        self.setup_seconds = self.memory_bytes = self.closing_seconds = 0.0

    def serve_options(self) -> Command:
        return ["--idle-timeout", "1d"]

    def cpu_seconds(self) -> float:
        return exact_cpu_seconds(self.servers[0].process.pid)

    @contextmanager
    def set_up(self) -> Iterator[None]:
        with ExitStack() as stack:
            stack.callback(shutil.rmtree, self.directory)
            stack.callback(self.stop)
            self.port = free_port()
            self.launch_alone()
            create = ["queue", "create", BY_GROUP, "order=group", "--url", self.url()]
            output_of([self.options.binary, *create])
            self.crowd = Crowd(self.port)
            stack.callback(self.crowd.drop)
            pids = self.pids()
            cpu, memory = self.cpu_seconds(), memory_bytes(pids, "RssAnon")
            self.rounds = self.shape.load(Tally(self.crowd, self.options.size), self.n)
            next(self.rounds)
            self.setup_seconds = (self.cpu_seconds() - cpu) / self.n
            self.memory_bytes = (memory_bytes(pids, "RssAnon") - memory) / self.n
            yield

    def work(self, seconds: float) -> float:
        cpu, jobs, deadline = self.cpu_seconds(), 0, time.monotonic() + seconds
        while not jobs or time.monotonic() < deadline:
            jobs += next(self.rounds)
        return (self.cpu_seconds() - cpu) / jobs

    def close(self) -> None:
        cpu = self.cpu_seconds()
        self.crowd.leave()
        self.closing_seconds = (self.cpu_seconds() - cpu) / self.n


def measure(shape: Shape, directory: Path, options: argparse.Namespace) -> list[Trial]:
    sizes = (shape.n * options.scale, shape.n * options.scale * FACTOR)
    trials = [Trial(directory / str(n), options, shape, n) for n in sizes]
    with ExitStack() as stack:
        for trial in trials:
            stack.enter_context(trial.set_up())
            trial.work(min(WARMUP_SECONDS, options.duration))
        for _ in range(options.rounds):
            for trial in trials:
                trial.job_seconds.append(trial.work(options.duration))
        for trial in trials if shape.closes else []:
            trial.close()
    return trials


def micros(seconds: float) -> str:
    return f"{seconds * 1e6:,.{2 if seconds < 1e-6 else 1}f}"


def row(small: Trial, large: Trial) -> list[str]:
    shape, cells, grown = small.shape, [], []
    for name, less, more, shown in (
        ("CPU", median(small.job_seconds), median(large.job_seconds), micros),
        ("set-up", small.setup_seconds, large.setup_seconds, micros),
        ("closing", small.closing_seconds, large.closing_seconds, micros),
        ("memory", small.memory_bytes, large.memory_bytes, "{:,.0f}".format),
    ):
        cells.append(f"{shown(less)} → {shown(more)}" if less > 0 else "")
        if 0 < less < more / MOST_GROWTH:
            grown.append(f"{name} {more / less:.1f}x")
    cells[0] += "" if shape.job == "message" else f" a {shape.job}"
    verdict = f"**grows**: {', '.join(grown)}" if grown else "holds"
    return [shape.description, f"{small.n:,} → {large.n:,}", *cells, verdict]


def run(options: argparse.Namespace, directory: Path) -> int:
    allow_many_sockets()
    rows = []
    for name in options.shapes:
        trials = measure(SHAPES[name], directory, options)
        rows.append(row(*trials))
        progress(f"{name}: {'; '.join(filter(None, rows[-1][1:]))}")
    costs = ["CPU µs a message", "Set-up, CPU µs each", "Closing, CPU µs each", "Bytes each"]
    method = (
        f"Medians of {options.rounds} alternating windows of {options.duration:g} s; durable "
        f"messages of {options.size:,} bytes; a cost grows if it is more than {MOST_GROWTH}x"
    )
    print(
        f"## At {FACTOR} times as many",
        table(["Of what", "How many", *costs, "Verdict"], rows),
        machine.setting("scaling", method, directory, f"{Baton.name} {trials[0].version}"),
        sep="\n\n",
    )
    return 0


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/scaling", description=__doc__)
    option = parser.add_argument
    option("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES), metavar="SHAPE")
    option("--scale", type=int, default=1, help="multiplies every N (1)")
    option("--rounds", type=int, default=3, help="timed windows at each size (3)")
    option("--duration", type=float, default=1, help="seconds in a window (1)")
    option("--size", type=int, default=128, help="bytes in a message's body (128)")
    option("--data", type=Path, default=install.WORK, help="where the brokers keep their data")
    option("--binary", type=Path, help="a baton binary to use instead of building one")
    parser.epilog = f"The shapes are {', '.join(SHAPES)}."
    parser.set_defaults(scenarios=[])
    options = parser.parse_args()
    if not are_positive(options.scale, options.rounds, options.duration):
        parser.error("the scale, rounds and times must be above zero")
    if not 8 <= options.size <= 16384:
        parser.error("the size must be from 8 to 16384")
    return options


def main() -> int:
    options = parse_arguments()
    return launch("bench/scaling", options, lambda directory: run(options, directory))


if __name__ == "__main__":
    sys.exit(main())
