"""The scenarios, what Baton aims for in each, and whether it reaches that."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from results import (
    BATON,
    IN_A_CROWD,
    ON_POSTGRES,
    OVER_TLS,
    Cell,
    Footprint,
    Results,
    mebibytes,
    milliseconds,
)

BEST_PEER = "best peer"
EVERY_PEER = "every peer"
LIMIT = "the limit"
NATS = "NATS"
PACED = "L"
REPLICATED = "R"
STRAINED = "X"
SHARES_OF_B = {OVER_TLS: 0.7, IN_A_CROWD: 0.9}
TAKEOVER_SECONDS = 2
# No ratio to a peer asks for more than this share of the physical limit.
CAP = 0.75
# Leaves room for the window's edges in the count of flushes.
FLUSH_TOLERANCE = 0.9


@dataclass(frozen=True)
class Goal:
    factor: float
    basis: str
    # The scenario in which the basis is measured, if it is another.
    scenario: str | None = None

    def __str__(self) -> str:
        if self.scenario:
            return f"{self.factor:g}x {self.basis} in {self.scenario}"
        if self.basis == LIMIT:
            return f"{self.factor:.0%} of {LIMIT}"
        return f"ahead of {self.basis}" if self.factor == 1 else f"{self.factor:g}x {self.basis}"


@dataclass(frozen=True)
class Scenario:
    description: str
    # The most messages that can await one flush, or None if they are not durable.
    in_flight: int | None
    first_step: list[Goal]
    target: list[Goal]


SCENARIOS = {
    "A": Scenario(
        "Durable, one producer waiting for each confirm",
        in_flight=1,
        first_step=[Goal(1.5, BEST_PEER)],
        target=[Goal(0.75, LIMIT)],
    ),
    "B": Scenario(
        "Durable, 4 producers with 256 in flight each, 4 consumers",
        in_flight=4 * 256,
        first_step=[Goal(4, "RabbitMQ"), Goal(1, EVERY_PEER)],
        target=[Goal(10, "RabbitMQ"), Goal(4, BEST_PEER), Goal(0.5, LIMIT)],
    ),
    "C": Scenario(
        "Non-persistent and pre-settled, one to one",
        in_flight=None,
        first_step=[Goal(5, "RabbitMQ")],
        target=[Goal(1, NATS)],
    ),
    "D": Scenario(
        "Non-persistent topic, one to ten; counts publications",
        in_flight=None,
        first_step=[],
        target=[Goal(1, NATS)],
    ),
    "E1": Scenario(
        "Get, put and commit, one client",
        in_flight=1,
        first_step=[Goal(1.5, BEST_PEER)],
        target=[Goal(0.7, LIMIT)],
    ),
    "E8": Scenario(
        "Get, put and commit, eight clients",
        in_flight=8,
        first_step=[Goal(3, BEST_PEER)],
        target=[Goal(6, BEST_PEER)],
    ),
    "T": Scenario(
        "The token pattern, three workers",
        in_flight=1,
        first_step=[Goal(1.5, "Artemis")],
        target=[Goal(0.65, LIMIT)],
    ),
    "S": Scenario(
        "Strict order, three workers, 100 messages a turn and a commit",
        in_flight=100,
        first_step=[],
        target=[Goal(20, BEST_PEER, "T")],
    ),
    REPLICATED: Scenario(
        "B on three nodes, which share the machine and its disk",
        in_flight=4 * 256,
        first_step=[],
        target=[Goal(5, "RabbitMQ")],
    ),
}


@dataclass(frozen=True)
class Backlog:
    description: str
    queues: int
    is_mixed: bool
    # JetStream cannot mix them. This is its backlog in as many queues, which sets the goals.
    unmixed: str


PLAIN_BACKLOG = "F"
BACKLOGS = {
    PLAIN_BACKLOG: Backlog("A backlog in one queue; NATS keeps it in JetStream", 1, False, "F"),
    "FQ": Backlog("In a thousand queues, or streams", 1000, False, "FQ"),
    "FM": Backlog("In one queue, with mixed priorities, expiry times and delays", 1, True, "F"),
    "FQM": Backlog("In a thousand queues, and mixed likewise", 1000, True, "FQ"),
}
IDLE = "G"
RESTART_SPEEDUP = 4
DEPTH_FACTOR = 1.5
IDLE_MEMORY_FACTOR = 1.2
START_SECONDS = 0.05


@dataclass(frozen=True)
class Figure:
    name: str
    of: Callable[[Footprint], float | None]
    shown: Callable[[float | None], str]


MEMORY = Figure("Memory", lambda row: row.memory_bytes, mebibytes)
RESTARTED = Figure("Memory after a restart", lambda row: row.restarted_bytes, mebibytes)
START = Figure("Start", lambda row: row.start, milliseconds)


def verdict_of(holds: bool) -> str:
    return "holds" if holds else "**missed**"


def ceilings(rows: Sequence[Footprint]) -> Iterator[tuple[str, ...]]:
    """For each of Baton's rows and goals: what it may take, what it took, and the verdict."""
    measured = {(row.broker, row.scenario, row.depth): row for row in rows if row.is_measured}
    least_depth = min((row.depth for row in rows if row.depth), default=0)

    def scaled(figure: Figure, factor: float, broker: str, name: str, depth: int) -> float | None:
        row = measured.get((broker, name, depth))
        value = figure.of(row) if row else None
        return None if value is None else factor * value

    for row in (row for row in rows if row.broker == BATON):
        goals: list[tuple[Figure, str, float | None]]
        if row.scenario == IDLE:
            memory = scaled(MEMORY, IDLE_MEMORY_FACTOR, NATS, IDLE, depth=0)
            goals = [(MEMORY, f"within {IDLE_MEMORY_FACTOR}x of NATS's", memory)]
            goals += [(START, "fixed", START_SECONDS)]
        elif row.depth == least_depth:
            unmixed = BACKLOGS[row.scenario].unmixed
            goals = [
                (figure, f"{text} {unmixed}", scaled(figure, factor, NATS, unmixed, row.depth))
                for figure, text, factor in (
                    (MEMORY, "no more than JetStream's", 1),
                    (RESTARTED, "no more than JetStream's", 1),
                    (START, f"{RESTART_SPEEDUP}x faster than JetStream's", 1 / RESTART_SPEEDUP),
                )
            ]
        else:
            text = f"within {DEPTH_FACTOR}x of its own at {least_depth:,}"
            goals = [
                (figure, text, scaled(figure, DEPTH_FACTOR, BATON, row.scenario, depth=least_depth))
                for figure in (MEMORY, RESTARTED, START)
            ]
        for figure, text, most in goals:
            value = figure.of(row) if row.is_measured else None
            if value is None:
                verdict = "**missed**: not measured"
            elif most is None:
                verdict = "unknown: its basis was not measured"
            else:
                verdict = "holds" if value <= most else f"**missed**: {value / most:.0%}"
            goal, figures = f"{figure.name}: {text}", (figure.shown(most), figure.shown(value))
            yield row.scenario, f"{row.depth:,}", goal, *figures, verdict


def skips_syncs(cell: Cell) -> bool:
    """Whether it flushed too rarely to have synced every message before confirming it."""
    in_flight, flushes = SCENARIOS[cell.scenario].in_flight, cell.flushes_per_message
    return in_flight is not None and flushes is not None and flushes * in_flight < FLUSH_TOLERANCE


def peers(results: Results, scenario: str) -> list[Cell]:
    cells = results.measured(scenario).items()
    return [cell for name, cell in cells if name not in (BATON, ON_POSTGRES)]


def best_peer(results: Results, scenario: str) -> Cell | None:
    syncing = (cell for cell in peers(results, scenario) if not skips_syncs(cell))
    return max(syncing, key=lambda cell: cell.rate, default=None)


def basis_rate(results: Results, scenario: str, basis: str) -> float | None:
    if basis == LIMIT:
        return results.limits.rates[scenario]
    if basis == EVERY_PEER:
        return max((cell.rate for cell in peers(results, scenario)), default=None)
    is_best = basis == BEST_PEER
    cell = best_peer(results, scenario) if is_best else results.measured(scenario).get(basis)
    return cell.rate if cell else None


def judge_postgres(results: Results) -> tuple[str, str, str]:
    """The database store's goal in B, the rate that it asks for, and the verdict."""
    most, share, cells = 5000, 0.25, results.measured("B")
    goal = f"{most:,}/s or {share:.0%} of the file store, whichever is less"
    needed = min(most, share * cells[BATON].rate) if BATON in cells else most
    cell = cells[ON_POSTGRES]
    if skips_syncs(cell):
        verdict = "**missed**: too few flushes"
    else:
        verdict = "holds" if cell.rate >= needed else f"**missed**: {cell.rate / needed:.0%}"
    return goal, f"{needed:,.0f}", verdict


def judge(results: Results, scenario: str, goal: Goal) -> tuple[str, str]:
    """The rate that the goal asks for, and the verdict."""
    basis = basis_rate(results, goal.scenario or scenario, goal.basis)
    if basis is None:
        return "", f"unknown: {goal.basis} was not measured"
    needed = goal.factor * basis
    limit = results.limits.rates.get(scenario)
    remark = ""
    if limit is not None and needed > CAP * limit:
        needed, remark = CAP * limit, f" (capped at {CAP:.0%} of the limit)"
    baton = results.measured(scenario).get(BATON)
    if baton is None:
        verdict = f"unknown: {BATON} was not measured"
    elif skips_syncs(baton):
        verdict = "**missed**: too few flushes"
    else:
        verdict = "holds" if baton.rate >= needed else f"**missed**: {baton.rate / needed:.0%}"
    return f"{needed:,.0f}{remark}", verdict
