"""What a run must show. Each check yields the ways in which it does not."""

from collections.abc import Iterator, Mapping, Sequence

import checks
from strikes import Strike


def each_once_and_in_order(sent: int, lines: Sequence[str]) -> Iterator[str]:
    yield from checks.some("changed", [line for line in lines if not line.isdecimal()])
    yield from checks.numbers_are_whole(sent, [int(line) for line in lines if line.isdecimal()])


def faults_were_real(strikes: Mapping[str, Sequence[Strike]]) -> Iterator[str]:
    """Messages were arriving just before each strike. It must have had its effect, too."""
    idle = [kind for kind, its in strikes.items() if not any(it.under_way for it in its)]
    leaky = [kind for kind, its in strikes.items() if any(it.dropped == 0 for it in its)]
    stuck = [
        kind
        for kind, its in strikes.items()
        if kind.startswith("detour") and not any(it.took_spare_path for it in its)
    ]
    yield from checks.some("no message was under way at", idle)
    yield from checks.some("no packet was dropped by", leaky)
    yield from checks.some("no message took the spare path in", stuck)
