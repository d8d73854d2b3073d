"""Each check passes a sound history, and names what is wrong with a doctored one."""

from collections.abc import Callable, Iterable

import pytest

from history import RunError
from soak.accounts import (
    Fences,
    Flow,
    Ledger,
    Rounds,
    Tally,
    any_order,
    by_priority,
    in_steps,
)
from soak.audit import leftovers
from soak.clock import Clock
from soak.levels import Level


def flow_of(offered: int) -> Flow:
    return Flow("F", batch=1, offered=offered, confirmed=offered)


def consume(ledger: Ledger, numbers: Iterable[int]) -> list[str]:
    """All that is found, as they come and at the end."""
    try:
        for number in numbers:
            ledger.deliver(number, 0)
            ledger.consume(number)
    except RunError as error:
        return [str(error)]
    return list(ledger.shortfall())


@pytest.mark.parametrize(
    ("numbers", "findings"),
    [
        ([0, 1, 2], []),
        ([0, 1], ["L: missing: 2 (1 in all)"]),
        ([0, 2], ["L: 2 came before 1"]),
        ([0, 1, 1, 2], ["L: 1 was consumed twice"]),
        ([0, 1, 2, 3], ["L: 3 was never put there"]),
        ([], ["L: missing: 0, 1, 2 (3 in all)", "L: nothing was consumed"]),
    ],
)
def test_each_message_comes_once_and_in_order(numbers: list[int], findings: list[str]) -> None:
    assert consume(Ledger("L", flow_of(3)), numbers) == findings


@pytest.mark.parametrize(
    ("numbers", "findings"),
    [
        ([2, 0, 1], []),
        ([2, 0], ["L: missing: 1 (1 in all)"]),
        ([2, 2], ["L: 2 was consumed twice"]),
    ],
)
def test_without_order_each_still_comes_once(numbers: list[int], findings: list[str]) -> None:
    assert consume(Ledger("L", flow_of(3), any_order), numbers) == findings


def test_a_unit_that_reached_only_one_of_its_queues_is_found() -> None:
    flow = flow_of(2)
    assert consume(Ledger("A", flow), [0, 1]) == []
    assert consume(Ledger("B", flow), [0]) == ["B: missing: 1 (1 in all)"]


def test_groups_may_pass_each_other_but_not_themselves() -> None:
    assert consume(Ledger("L", flow_of(4), in_steps(2)), [1, 3, 0, 2]) == []
    assert consume(Ledger("L", flow_of(4), in_steps(2)), [0, 3]) == ["L: 3 came before 1"]


def test_priority_comes_before_the_order_of_commits() -> None:
    interleaved = [unit + priority for priority in range(9, -1, -1) for unit in (0, 10)]
    assert consume(Ledger("L", flow_of(20), by_priority), interleaved) == []
    assert consume(Ledger("L", flow_of(20), by_priority), [9, 7]) == ["L: 7 came before 8"]
    assert consume(Ledger("L", flow_of(20), by_priority), [19]) == ["L: 19 came before 9"]


def test_a_selector_takes_its_share_and_no_more() -> None:
    def odd() -> Ledger:
        return Ledger("L", flow_of(5), in_steps(2), lambda number: number % 2 == 1)

    assert consume(odd(), [1, 3]) == []
    assert consume(odd(), [1, 2]) == ["L: 2 was never put there"]


def test_a_redelivery_must_say_so() -> None:
    ledger = Ledger("L", flow_of(1))
    ledger.deliver(0, 0)
    ledger.deliver(0, 1)
    with pytest.raises(RunError, match="0 came again, and did not say so"):
        ledger.deliver(0, 0)


@pytest.mark.parametrize(
    ("numbers", "is_allowed", "findings"),
    [
        ([0, 2, 2, *range(3, 9)], True, []),
        ([0, 2], False, ["L: 2 came before 1"]),
        ([0, 0], False, ["L: 0 was consumed twice"]),
        ([*range(7), 8], True, ["L: 8 came before 7"]),
        ([*range(8), 7], True, ["L: 7 was consumed twice"]),
        ([*range(8)], True, ["L: missing: 8 (1 in all)"]),
    ],
)
def test_a_fault_excuses_only_what_is_allowed_and_near_it(
    numbers: list[int], is_allowed: bool, findings: list[str]
) -> None:
    flow = flow_of(2)
    ledger = Ledger("L", flow, may_lose=is_allowed, may_repeat=is_allowed)
    flow.disturb()
    flow.offered = 9
    assert consume(ledger, numbers) == findings


def test_an_altered_foreign_or_backed_out_body_is_found() -> None:
    flow = flow_of(8)
    assert flow.number_of(flow.body(7)) == flow.number_of(flow.body(7).encode()) == 7
    for body in (flow.body(7)[:-1], Flow("other").body(7), "backed out", None):
        with pytest.raises(RunError, match="never committed, or was altered"):
            flow.number_of(body)


def test_a_missing_message_holds_the_producer_back_so_the_ledger_stays_small() -> None:
    flow = flow_of(0)
    ledger = Ledger("L", flow, any_order)
    while not flow.is_held_back():
        flow.offered += 1
        consume(ledger, {flow.offered - 1} - {5})
    assert flow.offered == 5 + flow.lead


def test_a_count_must_be_exact() -> None:
    tally = Tally("T", flow_of(3))
    tally.observe(2)
    assert list(tally.shortfall()) == ["T: 2 are counted, of 3 put"]
    tally.observe(3)
    assert list(tally.shortfall()) == []
    with pytest.raises(RunError, match="4 are counted, of 3 put"):
        tally.observe(4)


def test_a_fence_must_rise() -> None:
    fences = Fences("F")
    for number, fence in ((0, 5), (1, 6), (0, 5)):
        fences.observe(number, fence)
    with pytest.raises(RunError, match="did not rise at 2"):
        fences.observe(2, 6)


@pytest.mark.parametrize(("tokens", "letters", "found"), [(1, 0, 0), (0, 0, 1), (2, 1, 2)])
def test_what_is_left_on_the_queues_is_found(tokens: int, letters: int, found: int) -> None:
    queues = [{"name": "TOKEN", "depth": tokens}, {"name": "DEAD", "depth": letters}]
    assert len(list(leftovers("S", queues, {("S", "TOKEN"): 1}))) == found


def test_a_stall_is_found_and_a_pause_of_the_test_is_none() -> None:
    real, rounds = [0.0], Rounds("R")
    clock = Clock(lambda: real[0])

    def stalls_after(ticks: int, seconds: float) -> list[str]:
        for _ in range(ticks):
            real[0] += seconds
            clock.now()
        return list(rounds.stalls(clock.now(), limit=60))

    rounds.done = 1
    assert stalls_after(1, 0.5) == []
    assert (stalls_after(1, 300), clock.pauses) == ([], 1)
    assert stalls_after(122, 0.5) == ["R: no progress for 61 s"]
    rounds.done = 2
    assert stalls_after(1, 0.5) == []


@pytest.mark.parametrize(
    ("curve", "findings"),
    [
        (lambda _: 50, []),
        (lambda minute: min(50, 4 * minute), []),
        (lambda minute: 50 + 30 * (minute % 3), []),
        (lambda minute: 500 if minute == 55 else 50, []),
        (lambda minute: 28 + minute, ["P: memory (MiB) grew from 50 to 80, past 59"]),
        (lambda minute: 50 if minute < 45 else 60, ["P: memory (MiB) grew from 50 to 60, past 59"]),
        (lambda minute: 50 if minute < 45 else None, ["P: memory (MiB) was sampled too seldom"]),
    ],
    ids=["flat", "warming up", "sawtooth", "spike", "leak", "late step", "unseen"],
)
def test_growth_is_found(curve: Callable[[int], float | None], findings: list[str]) -> None:
    values = map(curve, range(60))
    level = Level("P", "memory", lambda: next(values))
    for minute in range(60):
        level.sample(minute / 60)
    assert list(level.growth()) == findings
