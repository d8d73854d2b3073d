"""Scenarios F and G: a broker's memory, and how soon it serves, with a backlog and without."""

import select
import statistics
import subprocess
import tempfile
import time
from argparse import Namespace
from contextlib import suppress

from brokers import BacklogBroker
from goals import BACKLOGS, IDLE
from processes import BenchError, last_lines, memory_bytes, progress
from results import Footprint, Limits

IDLE_SECONDS = 2
SETTLE_SECONDS = 20
# Before each kill, so that it does not meet a broker that is still recovering from the last.
RECOVERY_SECONDS = 4
# A broker with expiring messages is never quite at rest, so memory is the median of some readings.
READINGS = 9
READING_SECONDS = 0.23
# Put just before every kill, so that each restart has fresh work to recover, as the first would.
TOP_UP = 20_000
RESTART_SECONDS = 180
# A broker's starts are not repeated once they have taken this long.
REPEAT_SECONDS = 20


def measure(broker: BacklogBroker, scenario: str, limits: Limits) -> list[Footprint]:
    """Runs one scenario from an empty directory, and leaves it empty."""
    depths = [0] if scenario == IDLE else broker.options.depths
    rows = [Footprint(scenario, broker.name, depth) for depth in depths]
    broker.scenarios = [scenario]
    broker.wipe()
    try:
        if scenario == IDLE:
            measure_idle(broker, rows[0], limits)
        else:
            measure_backlogs(broker, rows, limits)
    except BenchError as error:
        progress(f"  {scenario} on {broker.name} failed: {error}")
        for row in rows:
            if not row.is_measured and not row.gave_up:
                row.failure = str(error)
    finally:
        broker.wipe()
    return rows


def wants_more(row: Footprint, options: Namespace) -> bool:
    return len(row.start_seconds) < options.rounds and sum(row.start_seconds) < REPEAT_SECONDS


def resident_bytes(broker: BacklogBroker) -> int:
    readings = []
    for _ in range(READINGS):
        readings.append(memory_bytes(broker.pids()))
        time.sleep(READING_SECONDS)
    return statistics.median_low(readings)


def measure_idle(broker: BacklogBroker, row: Footprint, limits: Limits) -> None:
    while wants_more(row, broker.options):
        broker.wipe()
        began = time.monotonic()
        broker.launch(limits)
        broker.greet()
        row.start_seconds.append(time.monotonic() - began)
    time.sleep(IDLE_SECONDS)
    row.memory_bytes = resident_bytes(broker)
    progress(f"  {row}")


def measure_backlogs(broker: BacklogBroker, rows: list[Footprint], limits: Limits) -> None:
    """Each depth builds on the one before."""
    broker.launch(limits)
    queued = 0
    for row in rows:
        began = time.monotonic()
        added, gave_up = fill(broker, row.scenario, max(row.depth - queued, 1))
        queued += added
        row.fill_rate = added / (time.monotonic() - began)
        row.peak_bytes = memory_bytes(broker.pids(), "VmHWM")
        if gave_up:
            for unreached in rows[rows.index(row) :]:
                unreached.gave_up = f"it had {queued:,} messages when {gave_up}"
            progress(f"  {row}")
            return
        time.sleep(SETTLE_SECONDS)
        memory = resident_bytes(broker)
        row.disk_bytes = broker.disk_bytes()
        while wants_more(row, broker.options):
            time.sleep(RECOVERY_SECONDS if row.start_seconds else 0)
            queued += fill(broker, row.scenario, min(TOP_UP, row.depth))[0]
            row.start_seconds.append(restart(broker, limits))
        time.sleep(IDLE_SECONDS)
        row.restarted_bytes = resident_bytes(broker)
        if (found := broker.count_backlog()) not in (None, queued):
            raise BenchError(f"it has {found:,} of {queued:,} messages after its restarts")
        row.memory_bytes = memory
        progress(f"  {row}")


def fill(broker: BacklogBroker, scenario: str, count: int) -> tuple[int, str | None]:
    """How many messages were confirmed, and why no more if it is not all."""
    options, gave_up = broker.options, None
    deadline = time.monotonic() + options.fill_seconds
    with (
        tempfile.TemporaryFile("w+") as output,
        subprocess.Popen(
            broker.fill_command(BACKLOGS[scenario], count), stdout=output, stderr=output
        ) as client,
    ):
        try:
            while not gave_up and client.poll() is None:
                with suppress(subprocess.TimeoutExpired):
                    client.wait(0.5)
                    break
                if time.monotonic() > deadline:
                    gave_up = f"the {options.fill_seconds:g} s for filling it were up"
                elif memory_bytes(broker.pids()) > options.fill_memory * 2**20:
                    gave_up = f"it passed {options.fill_memory:,} MiB of memory"
        finally:
            client.kill()
            client.wait()
        output.seek(0)
        lines = output.read().splitlines()
    if client.returncode and not gave_up:
        raise BenchError(f"filling failed: {' '.join(lines[-2:])}")
    return max((int(line) for line in lines if line.isdigit()), default=0), gave_up


def restart(broker: BacklogBroker, limits: Limits) -> float:
    """The seconds from `kill -9` to the first delivery."""
    began = broker.stop()
    with subprocess.Popen(
        broker.first_command(), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as client:
        assert client.stdout
        try:
            broker.launch(limits)
            if not select.select([client.stdout], [], [], RESTART_SECONDS)[0]:
                raise BenchError(f"it delivered nothing within {RESTART_SECONDS} s of a restart")
            seconds = time.monotonic() - began
            if (said := client.stdout.read().strip()) != "delivered":
                raise BenchError(last_lines(said))
        finally:
            client.kill()
    return seconds
