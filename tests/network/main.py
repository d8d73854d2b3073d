"""Carries numbered messages over channels and routes, through seeded faults."""

import argparse
import logging
import random
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

import runner
import verdicts
from history import RunError
from managers import Managers
from network import NODES, Network
from nodes import OUTAGES
from scenarios import HEARTBEAT_SECONDS, SCENARIOS, Scenario
from strikes import PLANTED, Fault, Strike, faults_of
from traffic import Traffic

MOST_CALM_SECONDS = 0.6
MOST_FAULT_SECONDS = HEARTBEAT_SECONDS * 1.2


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tests/network/run", description=__doc__)
    option, names = parser.add_argument, list(SCENARIOS)
    option("--messages", type=int, default=10**6, help="at least so many in each scenario (1M)")
    option("--rate", type=int, default=30_000, help="the most that are put in a second (30,000)")
    option("--seed", type=int, default=1, help="chooses the faults' order and lengths (1)")
    option("--scenarios", nargs="+", choices=names, default=names, help="only these")
    option("--plant", nargs="+", choices=list(PLANTED), help="these, which must fail the run")
    options = parser.parse_args()
    if min(options.messages, options.rate) < 1:
        parser.error("--messages and --rate must be above zero")
    if options.plant:
        options.scenarios = ["channels"]
    return options


def inflict(faults: dict[str, Fault], traffic: Traffic, seed: int) -> dict[str, list[Strike]]:
    """Deals the kinds like cards while messages arrive. The first deck is as brief as can be."""
    chance = random.Random(seed)
    strikes: dict[str, list[Strike]] = {kind: [] for kind in faults}
    deck: list[str] = []
    while traffic.await_arrivals():
        deck = deck or chance.sample(list(faults), len(faults))
        kind, scale = deck.pop(), all(strikes.values())
        calm, length = (chance.uniform(0, it) for it in (MOST_CALM_SECONDS, MOST_FAULT_SECONDS))
        time.sleep(calm * scale)
        if traffic.has_ended():
            break
        strike = Strike(traffic, length * scale)
        logging.debug("%s, with %d arrived", kind, traffic.arrived())
        faults[kind](strike)
        logging.debug("healed")
        strikes[kind].append(strike)
        if all(strikes.values()):
            traffic.may_end.set()
    return strikes


def carry(name: str, scenario: Scenario, options: argparse.Namespace) -> Iterator[str]:
    began = time.monotonic()
    scenario.managers.revive(*NODES)
    scenario.define()
    faults = {it: PLANTED[it] for it in options.plant or []} or faults_of(scenario.links)
    with closing(Traffic(scenario, options.messages, options.rate)) as traffic:
        strikes = inflict(faults, traffic, options.seed)
        traffic.finish()
    yield from scenario.audit(traffic.sent)
    lines = scenario.read().splitlines()
    yield from verdicts.each_once_and_in_order(traffic.sent, lines)
    yield from verdicts.faults_were_real(strikes)
    counts = {kind: sum(it.under_way > 0 for it in its) for kind, its in strikes.items()}
    logging.info(
        "%s: %s put and %s read in %.0f s, through %d faults with messages under way: %s",
        *(name, f"{traffic.sent:,}", f"{len(lines):,}", time.monotonic() - began),
        *(sum(counts.values()), ", ".join(f"{count} {kind}" for kind, count in counts.items())),
    )


def findings_of(options: argparse.Namespace, directory: Path) -> list[str]:
    findings: list[str] = []
    name = "the network"
    try:
        with closing(Network()) as network:
            for name in options.scenarios:
                (directory / name).mkdir()
                with closing(Managers(directory / name, network)) as managers:
                    for finding in carry(name, SCENARIOS[name](managers), options):
                        findings.append(f"{name}: {finding}")
                if not findings:
                    for node in NODES:
                        shutil.rmtree(managers.data(node))
    except (RunError, subprocess.TimeoutExpired, *OUTAGES) as error:
        findings.append(f"{name}: {error}")
    except KeyboardInterrupt:
        findings.append("interrupted")
    return findings


def main() -> int:
    options = parse_arguments()
    options.scenarios = list(dict.fromkeys(options.scenarios))
    return runner.judge("network", options.seed, partial(findings_of, options))


if __name__ == "__main__":
    sys.exit(main())
