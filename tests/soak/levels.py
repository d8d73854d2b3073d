"""Memory, descriptors, threads and disk, which must not grow once they have warmed up."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

MIB = 1 << 20
QUARTERS = 4
SHARE_OF_GROWTH = 0.1
# What may be added to that share: for each process, and on disk for each store.
SLACK = {"memory": 4, "descriptors": 8, "threads": 3, "disk": 16}
UNITS = {"memory": " (MiB)", "disk": " (MiB)"}
LEAST_SAMPLES = 3


@dataclass
class Level:
    owner: str
    resource: str
    # It gives nothing while a process is down.
    measure: Callable[[], float | None]
    shares: int = 1
    quarters: list[list[float]] = field(default_factory=lambda: [[] for _ in range(QUARTERS)])

    @property
    def name(self) -> str:
        return f"{self.owner}: {self.resource}{UNITS.get(self.resource, '')}"

    def sample(self, share_of_run: float) -> float | None:
        if (value := self.measure()) is not None:
            self.quarters[min(int(share_of_run * QUARTERS), QUARTERS - 1)].append(value)
        return value

    def medians(self) -> list[float | None]:
        return [median(it) if len(it) >= LEAST_SAMPLES else None for it in self.quarters]

    def limit(self) -> float | None:
        """The first quarter is for warming up, so the second sets it."""
        if (base := self.medians()[1]) is None:
            return None
        return base * (1 + SHARE_OF_GROWTH) + SLACK[self.resource] * self.shares

    def growth(self) -> Iterator[str]:
        (_, base, _, last), limit = self.medians(), self.limit()
        if limit is None or last is None:
            yield f"{self.name} was sampled too seldom"
        elif last > limit:
            yield f"{self.name} grew from {base:.0f} to {last:.0f}, past {limit:.0f}"


def memory(pid: int) -> float:
    pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / MIB


def descriptors(pid: int) -> float:
    return len(os.listdir(f"/proc/{pid}/fd"))


def threads(pid: int) -> float:
    return len(os.listdir(f"/proc/{pid}/task"))


def disk(*directories: Path) -> float:
    blocks = 0
    for folder, _, names in (entry for it in directories for entry in os.walk(it)):
        for name in names:
            with suppress(FileNotFoundError):
                blocks += os.stat(os.path.join(folder, name)).st_blocks
    return blocks * 512 / MIB


def of_processes(owner: str, pids: Callable[[], Sequence[int | None]]) -> Iterator[Level]:
    """Each is their sum, which stays the same when they change roles."""

    def level(measure: Callable[[int], float]) -> Level:
        def total() -> float | None:
            now = pids()
            with suppress(FileNotFoundError, ProcessLookupError):
                return sum(measure(pid) for pid in now if pid) if all(now) else None
            return None

        return Level(owner, measure.__name__, total, len(pids()))

    return map(level, (memory, descriptors, threads))
