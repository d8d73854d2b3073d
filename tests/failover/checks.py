"""The promises. Each check yields the ways in which its promise was broken."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

from history import Line, Outcome, Probes, Result

TOKEN = "BATON-TOKEN\n"


def some(finding: str, cases: Sequence[object]) -> Iterator[str]:
    if cases:
        yield f"{finding}: {', '.join(map(str, cases[:5]))} ({len(cases):,} in all)"


def numbers_are_whole(count: int, numbers: Sequence[int]) -> Iterator[str]:
    """They must be 0, 1, 2 and so on, `count` of them."""
    counts, put = Counter(numbers), range(count)
    if not put:
        yield "no put was confirmed"
    yield from some("lost", [n for n in put if n not in counts])
    yield from some("never put", [n for n in counts if n not in put])
    yield from some("committed twice", [n for n in counts if counts[n] > 1])
    yield from some("out of order", [b for a, b in pairwise(numbers) if b < a])


def once_and_in_order(line: Line, results: Sequence[Result]) -> Iterator[str]:
    numbers = [result.number for result in results]
    return (f"{line.name}: {it}" for it in numbers_are_whole(line.confirmed_puts, numbers))


def outcomes_are_true(line: Line, results: Sequence[Result]) -> Iterator[str]:
    """A lost commit leaves no gap, since another worker repeats it. Only its unit's id tells."""
    found = Counter(result.unit for result in results)
    units = [unit for unit in line.units if unit.numbers]
    forgotten = [u.id for u in units if u.outcome is Outcome.COMMITTED and not found[u.id]]
    revived = [u.id for u in units if u.outcome is Outcome.BACKED_OUT and found[u.id]]
    torn = [u.id for u in units if found[u.id] not in (0, len(u.numbers))]
    yield from some(f"{line.name}: confirmed commits were forgotten", forgotten)
    yield from some(f"{line.name}: backed-out units were committed", revived)
    yield from some(f"{line.name}: units were committed in part", torn)


def fences_rise(line: Line, results: Sequence[Result]) -> Iterator[str]:
    """A deposed node may deliver late, so they rise in the order of commits, and not of arrival."""
    fences = {
        Result(number, unit.id): fence
        for unit in line.units
        for number, fence in zip(unit.numbers, unit.fences, strict=True)
    }
    committed = {result.number: fences[result] for result in results}
    fell = [b.number for a, b in pairwise(results) if fences[b] <= fences[a]]
    stale = [it.number for it, fence in fences.items() if fence > committed.get(it.number, fence)]
    repeated = [fence for fence, count in Counter(fences.values()).items() if count > 1]
    yield from some(f"{line.name}: the fence did not rise at", fell)
    yield from some(f"{line.name}: a backed-out delivery had the higher fence at", stale)
    yield from some(f"{line.name}: fences were given twice", repeated)


def one_token(tokens: Sequence[str], turns: int) -> Iterator[str]:
    """The token counts the turns that were committed."""
    if list(tokens) != [f"{TOKEN}{turns}"]:
        yield f"the tokens are {list(tokens)}, and should be one that has counted {turns} turns"


def minority_is_silent(probes: Probes) -> Iterator[str]:
    yield from some("a minority confirmed", probes.confirmed)
