"""Runs the load generator, and reads the broker's costs over its timed window."""

import json
import os
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import machine
from brokers import Broker
from goals import REPLICATED
from processes import BenchError, cpu_seconds, output_of
from results import Latency, Limits, Sample

MARKS = ("window opens", "window closes")
# Beyond the warm-up and the window: connecting, preloading, and consuming what is left.
GRACE_SECONDS = 90


class EmptyWindowError(BenchError):
    """On a slow disk, a broker that syncs for each message may answer in bursts seconds apart."""


def measure_limits(binary: Path, directory: Path, size: int) -> Limits:
    os.sync()
    command = ["bench", "limits", "--json", "--size", str(size), "--dir", str(directory)]
    found = json.loads(output_of([binary, *command], timeout=GRACE_SECONDS))
    return Limits(
        sync_seconds=found["sync_seconds"],
        bytes_per_second=found["bytes_per_second"],
        round_trip_seconds=found["round_trip_seconds"],
        # Three nodes each write every message to the one disk.
        rates=found["rates"] | {REPLICATED: found["rates"]["B"] / 3},
        sync_p99_seconds=found.get("sync_p99_seconds"),
    )


class Meter:
    """It is read as a window opens and as it closes."""

    def __init__(self, broker: Broker, client_pid: int) -> None:
        self.pids, self.disk = broker.pids(), machine.flushed_disk(broker.directory)
        self.client_pid = client_pid
        self.readings: list[tuple[float, ...]] = []

    def read(self) -> None:
        flushes = machine.flushes(self.disk) if self.disk else 0
        cpu = (cpu_seconds(self.pids), cpu_seconds([self.client_pid]))
        self.readings.append((flushes, machine.stolen_seconds_a_core(), *cpu))

    def sample(self, output: str) -> Sample:
        """`output` is that of `baton bench --json`."""
        (run,) = json.loads(output)
        if not run["messages"]:
            raise EmptyWindowError("no message was completed within the window")
        flushes, stolen, cpu, client_cpu = (b - a for a, b in zip(*self.readings, strict=True))
        return Sample(
            rate=run["messages"] / run["seconds"],
            messages=run["messages"],
            seconds=run["seconds"],
            checked=run["checked"],
            overtakes=run.get("overtakes", 0),
            stolen_share=stolen / run["seconds"],
            cpu_seconds=cpu,
            client_cpu_seconds=client_cpu,
            flushes=round(flushes) if self.disk else None,
            latency=Latency(**run["latency"]) if "latency" in run else None,
        )


@contextmanager
def watchdog(process: subprocess.Popen[str], seconds: float) -> Iterator[None]:
    timer = threading.Timer(seconds, process.kill)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


def measure(broker: Broker, scenario: str, seconds: float, pace: int | None = None) -> Sample:
    command = [*broker.load_command(scenario, seconds), *(["--rate", str(pace)] if pace else [])]
    complaints = []
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as generator:
        assert generator.stdout
        assert generator.stderr
        try:
            meter = Meter(broker, generator.pid)
            with watchdog(generator, broker.options.warmup + seconds + GRACE_SECONDS):
                for line in map(str.strip, generator.stderr):
                    if line in MARKS:
                        meter.read()
                    else:
                        complaints.append(line)
                output = generator.stdout.read()
                generator.wait()
        finally:
            generator.kill()

    if generator.returncode:
        raise BenchError(" ".join(complaints[:3]) or "the load generator did not end in time")
    return meter.sample(output)
