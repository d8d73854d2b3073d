"""Measures Baton beside Artemis, RabbitMQ, rAMQP and NATS, and prints a Markdown comparison."""

import argparse
import json
import math
import signal
import sys
import tempfile
from contextlib import ExitStack
from dataclasses import asdict, replace
from datetime import UTC, datetime
from pathlib import Path

import footprint
import install
import latency
import machine
import report
from brokers import BROKERS as ON_FILES
from brokers import BacklogBroker, Broker
from goals import (
    BACKLOGS,
    IDLE,
    NATS,
    PACED,
    PLAIN_BACKLOG,
    REPLICATED,
    SCENARIOS,
    STRAINED,
    best_peer,
)
from groups import GROUPS
from launch import are_positive
from load import EmptyWindowError, measure, measure_limits
from postgres import BatonOnPostgres
from processes import BenchError, progress
from results import BATON, Cell, Results
from strains import STRAINS

BROKERS: dict[str, type[Broker]] = ON_FILES | {"postgres": BatonOnPostgres}
FIRST_WARMUP_SECONDS = 0.5
LONG_WINDOW_SECONDS = 10


def has_footprint(kind: type[Broker], scenario: str) -> bool:
    is_for_all = scenario in (PLAIN_BACKLOG, IDLE)
    sets_goals = kind.name == NATS and any(it.unmixed == scenario for it in BACKLOGS.values())
    return issubclass(kind, BacklogBroker) and (is_for_all or sets_goals or kind.name == BATON)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    option = parser.add_argument
    scenarios = [*SCENARIOS, PACED, STRAINED, *BACKLOGS, IDLE]
    option("--scenarios", nargs="+", type=str.upper, choices=scenarios, default=scenarios)
    option("--brokers", nargs="+", type=str.lower, choices=BROKERS, default=list(BROKERS))
    option("--rounds", type=int, default=5, help="runs of each scenario on each broker (5)")
    option("--duration", type=float, default=1.5, help="seconds in a timed window (1.5)")
    option("--warmup", type=float, default=0.5, help="seconds of load before each window (0.5)")
    option("--jvm-warmup", type=float, default=8, help="seconds a scenario for Artemis, once (8)")
    option("--size", type=int, default=1024, help="bytes in a message's body (1024)")
    option("--depths", nargs="+", type=int, default=[10**6, 10**7], help="backlogs for F (1M 10M)")
    option("--fill-seconds", type=float, default=150, help="the most to reach each depth (150)")
    option("--fill-memory", type=int, default=4096, help="the most MiB while filling (4096)")
    option("--data", type=Path, default=install.WORK, help="where the brokers keep their data")
    option("--binary", type=Path, help="a baton binary to use instead of building one")
    option("--nats-load", type=Path, help="likewise, a binary of the client that drives NATS")
    option("--artemis-nio", action="store_true", help="give Artemis its NIO journal, not libaio")
    options = parser.parse_args()
    times = (options.duration, options.warmup, options.jvm_warmup, options.fill_seconds)
    counts = (options.rounds, options.fill_memory, *options.depths)
    if not are_positive(*times, *counts):
        parser.error("rounds, times, depths and sizes must be above zero")
    options.is_paced = PACED in options.scenarios
    # L takes its pace from B.
    chosen = list(dict.fromkeys([*options.scenarios, *["B"] * options.is_paced]))
    options.is_replicated = REPLICATED in chosen
    options.is_strained = STRAINED in chosen and "baton" in options.brokers
    options.scenarios = [name for name in chosen if name in SCENARIOS and name != REPLICATED]
    options.footprints = [name for name in chosen if name in (*BACKLOGS, IDLE)]
    options.depths = sorted(set(options.depths))
    options.brokers = [
        key
        for key in dict.fromkeys(options.brokers)
        if options.scenarios
        or (options.is_replicated and key in GROUPS)
        or (options.is_strained and key == "baton")
        or any(has_footprint(BROKERS[key], s) for s in options.footprints)
    ]
    if not options.brokers:
        parser.error("none of those brokers runs any of those scenarios")
    return options


def run_once(
    broker: Broker, cell: Cell, options: argparse.Namespace, pace: int | None, *, is_warmup: bool
) -> None:
    """Runs a scenario while every other broker is frozen, and notes the outcome in its cell."""
    if cell.unsupported or cell.failure:
        return
    seconds = options.duration
    if is_warmup:
        seconds = options.jvm_warmup if broker.runs_on_jvm else min(seconds, FIRST_WARMUP_SECONDS)
    try:
        with broker.awake():
            try:
                sample = measure(broker, cell.scenario, seconds, pace)
            except EmptyWindowError:
                sample = measure(broker, cell.scenario, LONG_WINDOW_SECONDS, pace)
    except BenchError as error:
        cell.failure = str(error)
        progress(f"  {cell.scenario} on {broker.name} failed: {error}")
        return
    progress(f"  {cell.scenario} on {broker.name}: {sample.rate:,.0f}/s")
    if not is_warmup:
        cell.samples.append(sample)


def run_rounds(
    brokers: list[Broker],
    scenarios: list[str],
    results: Results,
    options: argparse.Namespace,
    pace: int | None = None,
) -> None:
    # Paced rounds follow those of B, which have warmed the brokers.
    for number in range(1 if pace else 0, options.rounds + 1):
        progress(f"Round {number} of {options.rounds}" if number else "Warming up")
        # Rotating the order keeps any broker from always inheriting the same one's disk state.
        first = number % len(brokers)
        for scenario in scenarios:
            for broker in brokers[first:] + brokers[:first]:
                cell = results.cell(scenario, broker.name)
                run_once(broker, cell, options, pace, is_warmup=not number)


def run_paced(brokers: list[Broker], results: Results, options: argparse.Namespace) -> None:
    """Baton and the best peer in B. Slower ones could not keep the pace."""
    if not (peer := best_peer(results, "B")):
        progress(f"{PACED} is left out: no peer has run B, which sets its pace")
        return
    results.pace = math.ceil(latency.SHARE_OF_PEERS_RATE * peer.rate)
    brokers = [broker for broker in brokers if broker.name in (BATON, peer.broker)]
    results.paced = [
        Cell("B", it.name, unsupported="its client has no pacing" if it.name == NATS else None)
        for it in brokers
    ]
    progress(f"{PACED}: B at {results.pace:,}/s")
    run_rounds(brokers, ["B"], replace(results, cells=results.paced), options, results.pace)


def run_groups(data: Path, results: Results, options: argparse.Namespace) -> None:
    groups: list[Broker] = []
    with tempfile.TemporaryDirectory(dir=data) as directory, ExitStack() as stack:
        for key in options.brokers:
            cell = Cell(REPLICATED, BROKERS[key].name)
            results.cells.append(cell)
            if key not in GROUPS:
                cell.unsupported = "the benchmark does not set it up on three nodes"
                continue
            group = GROUPS[key](Path(directory) / key, options)
            cell.note = group.notes[REPLICATED]
            stack.callback(group.stop)
            progress(f"Starting three nodes of {group.name}")
            try:
                group.start(results.limits)
            except BenchError as error:
                progress(f"  {error}")
                cell.failure = " ".join(str(error).split())
            groups.append(group)
        if groups:
            run_rounds(groups, [REPLICATED], results, options)


def run_strains(data: Path, results: Results, options: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory(dir=data) as directory, ExitStack() as stack:
        brokers = [kind(Path(directory) / key, options) for key, kind in STRAINS.items()]
        for broker in brokers:
            stack.callback(broker.stop)
            progress(f"Starting {broker.name}")
            broker.start(results.limits)
        results.strains = [Cell("B", broker.name) for broker in brokers]
        run_rounds(brokers, ["B"], replace(results, cells=results.strains), options)


def run_footprints(brokers: list[Broker], results: Results, options: argparse.Namespace) -> None:
    """One broker runs at a time, and its backlog is deleted before the next is made."""
    for scenario in options.footprints:
        for broker in brokers:
            if isinstance(broker, BacklogBroker) and has_footprint(type(broker), scenario):
                progress(f"{scenario} on {broker.name}")
                results.footprints += footprint.measure(broker, scenario, results.limits)


def benchmark(options: argparse.Namespace, stack: ExitStack) -> Results:
    options.binary = (options.binary or install.workspace_binary("baton")).resolve()
    options.data.mkdir(parents=True, exist_ok=True)
    data = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=options.data.resolve())))
    brokers = [BROKERS[key](data / key, options) for key in options.brokers]

    progress("Measuring the limits")
    limits = measure_limits(options.binary, data, options.size)
    for broker in brokers:
        stack.callback(broker.stop)
        if options.scenarios:
            progress(f"Starting {broker.name}")
            broker.start(limits)
    windows = f"; median of {options.rounds} alternating windows of {options.duration:g} s"
    has_windows = options.scenarios or options.is_replicated or options.is_strained
    results = Results(
        command=" ".join(["bench/run", *sys.argv[1:]]),
        method=f"Messages of {options.size:,} bytes{windows if has_windows else ''}",
        hardware=machine.describe(data),
        versions={broker.name: broker.version for broker in brokers},
        limits=limits,
        cells=[
            Cell(
                scenario,
                broker.name,
                note=broker.notes.get(scenario),
                unsupported=broker.why_unsupported(scenario),
            )
            for scenario in options.scenarios
            for broker in brokers
        ],
    )
    if options.scenarios:
        run_rounds(brokers, options.scenarios, results, options)
    if options.is_paced:
        run_paced(brokers, results, options)
    for broker in brokers:
        broker.stop()
    if options.is_replicated:
        run_groups(data, results, options)
    if options.is_strained:
        run_strains(data, results, options)
    run_footprints(brokers, results, options)
    return results


def save(results: Results) -> None:
    path = install.WORK / "results" / f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(asdict(results), indent=2) + "\n")
    progress(f"Raw results: {path}")


def main() -> int:
    options = parse_arguments()
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        with ExitStack() as stack:
            results = benchmark(options, stack)
    except (BenchError, OSError) as error:
        progress(f"bench/run: {error}")
        return 1
    except KeyboardInterrupt:
        progress("bench/run: interrupted")
        return 130
    save(results)
    print(report.markdown(results))
    failures = [cell.failure for cell in results.cells + results.paced + results.strains]
    return int(any(failures) or any(row.failure for row in results.footprints))


if __name__ == "__main__":
    sys.exit(main())
