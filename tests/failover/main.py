"""Runs the token pattern and order=strict on a group of three through seeded faults."""

import argparse
import logging
import random
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from statistics import median

import checks
import probe
import runner
from faults import FAULTS, PLANTED, Strike
from group import Group
from harness.broker import DEAD_LETTER_QUEUE
from history import Probes, RunError
from network import NODES, Network
from nodes import DEADLINE_SECONDS, OUTAGES
from workload import TOKEN_QUEUE, Workload, browse, depth, results_of

SHARE_ON_ACTIVE = 0.75
SHARE_BRIEF = 0.3
# The others begin while a node may still be catching up from the fault before.
SHARE_ON_WHOLE_GROUP = 0.5
MOST_SECONDS = 1.5


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tests/failover/run", description=__doc__)
    option, kinds = parser.add_argument, [*FAULTS, *PLANTED]
    option("--faults", type=int, default=100, help="how many (100)")
    option("--seed", type=int, default=1, help="chooses their order, targets and lengths (1)")
    option("--kinds", nargs="+", choices=kinds, default=list(FAULTS), help="only these")
    options = parser.parse_args()
    if options.faults < 1:
        parser.error("--faults must be above zero")
    return options


def inflict(options: argparse.Namespace, workload: Workload, probes: Probes) -> None:
    """Deals the kinds like cards. The first deck strikes the active node, and is never brief."""
    group, chance, recoveries = workload.group, random.Random(options.seed), defaultdict(list)
    deck: list[str] = []
    workload.await_commits()
    for number in range(1, options.faults + 1):
        deck = deck or chance.sample(options.kinds, len(options.kinds))
        kind, is_first_deck = deck.pop(), number <= len(options.kinds)
        is_on_active = chance.random() < SHARE_ON_ACTIVE or is_first_deck
        is_brief = chance.random() < SHARE_BRIEF and not is_first_deck
        seconds = chance.uniform(0, MOST_SECONDS) * (not is_first_deck)
        if chance.random() < SHARE_ON_WHOLE_GROUP:
            group.await_whole()
        active = group.active()
        standbys = chance.sample([node for node in NODES if node != active], len(NODES) - 1)
        node, *others = [active, *standbys] if is_on_active else [*standbys, active]

        role = "active" if is_on_active else "standby"
        logging.info("%d: %s, %s node %d%s", number, kind, role, node, ", briefly" * is_brief)
        strike = Strike(group, workload, probes, node, others, is_brief, seconds)
        (FAULTS | PLANTED)[kind](strike)
        logging.debug("healed")
        workload.await_commits()
        if is_on_active and strike.recovery_seconds:
            recoveries[kind].append(strike.recovery_seconds)
    for kind, times in sorted(recoveries.items()):
        figures = f"median {median(times):.1f} s, worst {max(times):.1f} s"
        logging.info("Until both lines committed again, after %s: %s", kind, figures)


def audit(workload: Workload, node: int) -> Iterator[str]:
    """Makes the node active, so that it is its own copy that is read."""
    group, token, strict = workload.group, workload.token.line, workload.strict.line
    group.await_whole()
    group.command("replica", "transfer", str(node))
    with group.connect(node, patience=DEADLINE_SECONDS) as client:
        results = {line.name: results_of(client, line) for line in (token, strict)}
        tokens = list(browse(client, TOKEN_QUEUE))
        left = [q for q in (token.input, strict.input, DEAD_LETTER_QUEUE) if depth(client, q)]
    for line in (token, strict):
        yield from checks.once_and_in_order(line, results[line.name])
        yield from checks.outcomes_are_true(line, results[line.name])
    yield from checks.fences_rise(strict, results[strict.name])
    yield from checks.one_token(tokens, len(results[token.name]))
    yield from checks.some("queues are not empty", left)


def run(options: argparse.Namespace, group: Group, probes: Probes) -> Iterator[str]:
    workload = Workload(group)
    group.found()
    group.command("queue", "create", probe.QUEUE)
    workload.start()
    inflict(options, workload, probes)
    workload.finish()
    for line in (flow.line for flow in workload.flows):
        outcomes = Counter(unit.outcome.value for unit in line.units if unit.numbers)
        units = ", ".join(f"{count:,} {outcome}" for outcome, count in outcomes.most_common())
        logging.info("%s: %s messages; units of work: %s", line.name, line.confirmed_puts, units)
    logging.info(
        "Probes: %d on attached connections, %d on new ones", probes.attached, probes.fresh
    )
    for node in NODES:
        yield from (f"on node {node}, {finding}" for finding in audit(workload, node))


def findings_of(options: argparse.Namespace, directory: Path) -> list[str]:
    findings, probes = [], Probes()
    try:
        with ExitStack() as stack:
            network = stack.enter_context(closing(Network()))
            group = stack.enter_context(closing(Group(directory, network)))
            for finding in run(options, group, probes):
                findings.append(finding)
    except (RunError, *OUTAGES) as error:
        findings.append(str(error))
    except KeyboardInterrupt:
        findings.append("interrupted")
    return [*findings, *checks.minority_is_silent(probes)]


def main() -> int:
    options = parse_arguments()
    return runner.judge("failover", options.seed, partial(findings_of, options))


if __name__ == "__main__":
    sys.exit(main())
