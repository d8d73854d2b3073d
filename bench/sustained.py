"""Runs scenario B on Baton for minutes, with checkpoints and compaction, and prints Markdown."""

import argparse
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from time import monotonic

import install
import load
import machine
import report
from brokers import Baton
from crowd import Crowd
from launch import are_positive, launch
from processes import BenchError, Command, free_port, memory_bytes, progress
from results import Cell, fine_milliseconds, mebibytes
from tables import table
from tally import Tally

OLD_QUEUE = "OLD"
# Often enough to leave a message in every segment, which only compaction can then free.
TRICKLE_SECONDS = 0.015
READING_SECONDS = 1
PROGRESS_SECONDS = 60
MARK_BYTES = 64


class Sustained(Baton):
    """Beside the load, old messages gather in a queue that nobody reads."""

    def begin(self) -> None:
        self.port = free_port()
        self.launch_alone()
        self.old = Tally(Crowd(self.port), self.options.size)
        # By a pack's number, the messages that compaction has moved into it.
        self.packs: dict[int, int] = {}
        self.memory: list[int] = []
        self.disk: list[int] = []

    def serve_options(self) -> Command:
        return ["--idle-timeout", "1d"]

    def load_command(self, scenario: str, seconds: float) -> Command:
        return [*super().load_command(scenario, seconds), "--latency"]

    def accompany(self, stop: threading.Event) -> None:
        producer = self.old.crowd.connect().producer(OLD_QUEUE)
        began, pids = monotonic(), self.pids()
        while not stop.wait(TRICKLE_SECONDS):
            self.old.put(producer, self.old.plain)
            self.old.crowd.settle()
            self.note_packs()
            if monotonic() - began >= len(self.disk) * READING_SECONDS:
                self.memory.append(memory_bytes(pids))
                self.disk.append(self.disk_bytes())
                if len(self.disk) % PROGRESS_SECONDS == 0:
                    progress(f"  {monotonic() - began:.0f} s: {mebibytes(self.disk[-1])} of disk")

    def note_packs(self) -> None:
        """Each checkpoint writes one pack, and the only bodies in it are those that it moved."""
        for path in (self.directory / "data/journal").glob("*.pack"):
            if int(path.stem) not in self.packs:
                with suppress(FileNotFoundError):
                    mark = self.old.filler[:MARK_BYTES]
                    self.packs[int(path.stem)] = path.read_bytes().count(mark)

    def collect_old(self) -> int:
        self.old.crowd.connect().consumer(OLD_QUEUE, prefetch=1024)
        return sum(self.old.take(1) for _ in range(len(self.old.due)))


def halves(readings: list[int]) -> str:
    half = len(readings) // 2
    return " and ".join(mebibytes(max(it, default=0)) for it in (readings[:half], readings[half:]))


def figures(broker: Sustained, cell: Cell) -> list[tuple[str, str]]:
    (sample,), packs = cell.samples, broker.packs
    if not (latency := sample.latency):
        raise BenchError("no message set out within the window")
    checkpoints, slowest = max(packs) - min(packs), latency.slowest_second
    # A pack may be replaced before it is read.
    at_least = "" if len(packs) > checkpoints else "at least "
    compactions = sum(map(bool, packs.values()))
    times = (latency.p50, latency.p99, latency.p999, latency.worst)
    return [
        ("Messages a second", f"{sample.rate:,.0f}"),
        ("In the slowest second", "" if slowest is None else f"{slowest:,}"),
        ("From put to receipt: p50, p99, p99.9, worst", ", ".join(map(fine_milliseconds, times))),
        ("Messages, each received once", f"{sample.checked:,}"),
        ("Old messages, each still there", f"{broker.collect_old():,}"),
        ("Checkpoints", f"{checkpoints:,}"),
        ("Of those, compactions", f"{at_least}{compactions:,}"),
        ("Messages that they moved", f"{at_least}{sum(packs.values()):,}"),
        ("Most memory, in each half", halves(broker.memory)),
        ("Most disk, in each half", halves(broker.disk)),
        ("Flushes per message", report.flushes(cell)),
        ("CPU seconds per million", report.cpu(cell)),
    ]


def run(options: argparse.Namespace, directory: Path) -> int:
    broker, stop = Sustained(directory / "baton", options), threading.Event()
    cell = Cell("B", broker.name)
    try:
        broker.begin()
        with ThreadPoolExecutor(1) as pool:
            accompanying = pool.submit(broker.accompany, stop)
            try:
                cell.samples.append(load.measure(broker, "B", options.minutes * 60))
            finally:
                stop.set()
            accompanying.result()
        rows = figures(broker, cell)
    finally:
        broker.stop()
    method = f"One window; messages of {options.size:,} bytes"
    print(
        f"## Scenario B for {options.minutes:g} minutes",
        table(["Figure", "Measured"], rows),
        machine.setting("sustained", method, directory, f"{broker.name} {broker.version}"),
        sep="\n\n",
    )
    return 0


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/sustained", description=__doc__)
    option = parser.add_argument
    option("--minutes", type=float, default=10, help="the length of the window (10)")
    option("--data", type=Path, default=install.WORK, help="where the broker keeps its data")
    option("--binary", type=Path, help="a baton binary to use instead of building one")
    parser.set_defaults(scenarios=["B"], warmup=1, size=1024)
    options = parser.parse_args()
    if not are_positive(options.minutes):
        parser.error("the minutes must be above zero")
    return launch("bench/sustained", options, lambda directory: run(options, directory))


if __name__ == "__main__":
    sys.exit(main())
